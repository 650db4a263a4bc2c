package importer

import (
	"time"

	"github.com/robfig/cron/v3"

	"autoscaled/internal/config"
)

// addWindow adds a policy that recommends that size within a schedule
// or, with none, always. It reports whether the schedule could be read.
func (s *scaled) addWindow(schedule *block, name string, size int) bool {
	start, length := "0 0 * * *", 24*time.Hour
	if schedule != nil {
		start, length = readWindow(schedule)
		if length <= 0 {
			schedule.gap("", "this schedule needs start and either end or duration, in five-field cron with Sunday as 0; it is not carried over%s", s.remedy)
			return false
		}
	}
	p := s.addPolicy(name, config.Schedule)
	p.window = schedule
	p.set("start", start)
	p.set("duration", length)
	p.set(s.sizeKey, size)
	return true
}

// readWindow gives no length when the schedule cannot be used.
func readWindow(b *block) (string, time.Duration) {
	defer b.finish()
	written, length := b.word("start"), b.duration("duration", 0)
	start, err := config.ParseCron(written)
	if err != nil || b.has("end") == b.has("duration") {
		return "", 0
	}
	if b.has("duration") {
		return written, length
	}
	end, err := config.ParseCron(b.word("end"))
	if err != nil {
		return "", 0
	}
	shortest, longest := lengths(start, end)
	if shortest != longest {
		b.gap("end", "these windows last from %s to %s, and a schedule has one duration; the longest is used, so split it",
			formatDuration(shortest), formatDuration(longest))
	}
	return written, longest
}

// lengths returns the extremes of the time from a start to the next end.
func lengths(start, end cron.Schedule) (shortest, longest time.Duration) {
	const windows = 400 // over a year of daily ones
	at := time.Unix(0, 0).UTC()
	for range windows {
		at = start.Next(at)
		if at.IsZero() {
			break
		}
		length := end.Next(at).Sub(at)
		longest = max(longest, length)
		if shortest == 0 || length < shortest {
			shortest = length
		}
	}
	return shortest, longest
}
