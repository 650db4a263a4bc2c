package policy

import (
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/text"
)

func schedule(policy *config.Policy, now time.Time) opinion {
	switch start := WindowStart(&policy.Window, now); {
	case start.IsZero():
		return recommend(0, "is outside its window")
	case start.After(now):
		return recommend(0, "is outside its window until %s", start.Format(text.DayAndTime))
	default:
		return recommend(policy.Servers, "asks for %d until %s", policy.Servers, start.Add(policy.Duration).Format(text.DayAndTime))
	}
}

// WindowStart returns when the window opened if it is open, and otherwise when it next opens; zero if not within five years.
func WindowStart(w *config.Window, now time.Time) time.Time {
	// No zone moves its clocks by more than this, bar a change of the date line.
	const largestShift = 2 * time.Hour
	wall := wallClock(now.Add(-w.Duration), w.TimeZone).Add(-largestShift)
	for {
		wall = w.Start.Next(wall)
		if wall.IsZero() {
			return wall
		}
		if start := instant(wall, w.TimeZone); start.Add(w.Duration).After(now) {
			return start
		}
	}
}

// wallClock returns what the zone's clocks show at t, as a time in UTC, where every time occurs exactly once.
func wallClock(t time.Time, zone *time.Location) time.Time { return t.UTC().Add(offset(t, zone)) }

// instant returns when the zone's clocks show wall: the first time if they show
// it twice, and as if they had not changed yet if they skip it.
func instant(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour
	early := wall.Add(-offset(wall.Add(-day), zone))
	late := wall.Add(-offset(wall.Add(day), zone))
	if !wallClock(early, zone).Equal(wall) && wallClock(late, zone).Equal(wall) {
		return late.In(zone)
	}
	return early.In(zone)
}

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
