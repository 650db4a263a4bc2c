package memory

import (
	"strconv"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// Alarms returns the value of fleet.LabelAlarms, such as "spec-nvz4cnuaqu.roll.outage-1798273104"; empty with no alarm.
// The time of a doubt is rounded down, but never to before notBefore.
func (g *Group) Alarms(now, notBefore time.Time) string {
	const longestLabel = 63
	spec := "spec-" + g.Spec
	label := spec
	add := func(raised bool, alarm string) {
		if raised && len(label)+len(alarm) <= longestLabel {
			label += alarm
		}
	}
	addSince := func(since time.Time, alarm string) {
		if !since.IsZero() {
			add(true, alarm+fleet.Stamp(since))
		}
	}
	// The gravest come first, and always fit.
	add(g.RollStopped != "", ".roll")
	add(g.JoinsFailing(), ".joins")
	addSince(g.Outage, ".outage-")
	addSince(g.Crashing.At, ".crashes-")
	if now.Before(g.Doubt.Until) {
		since := g.Doubt.Until.Add(-longestDoubt).Truncate(time.Hour) // or each failure would be written
		if since.Before(notBefore) {
			since = notBefore
		}
		addSince(since, ".doubt-")
	}
	addSince(g.ChecksFailing, ".checks-") // a new leader can see this one for itself
	if label == spec {
		return ""
	}
	add(g.Lasted >= time.Minute, ".lasted-"+strconv.Itoa(int(g.Lasted.Minutes())))
	return label
}

// RestoreAlarms is the reverse of Alarms, for a memory that has been lost.
func (g *Group) RestoreAlarms(label string) {
	for alarm := range strings.SplitSeq(label, ".") {
		switch name, value, _ := strings.Cut(alarm, "-"); name {
		case "spec":
			g.Spec = value
		case "crashes":
			g.Crashing = Crash{At: fleet.StampTime(value)}
		case "doubt":
			g.Distrust("a create or a new server failed before this daemon started", fleet.StampTime(value))
		case "roll":
			g.RollStopped = "a replacement failed before this daemon started"
		case "joins":
			g.JoinFailures, g.JoinCause = JoinFailuresAllowed, "failed before this daemon started"
		case "lasted":
			minutes, _ := strconv.Atoi(value)
			g.Lasted = time.Duration(minutes) * time.Minute
		case "outage":
			g.Outage = fleet.StampTime(value)
		case "checks":
			g.ChecksFailing = fleet.StampTime(value)
		}
	}
}

var alarmWords = map[string]string{
	"roll": "a stopped roll", "joins": "failed joins", "outage": "an outage", "checks": "failing health checks",
	"crashes": "crashes on new servers", "doubt": "a failed create or new server",
}

// DescribeAlarms says in words what a value of fleet.LabelAlarms holds.
func DescribeAlarms(label string) string {
	var all []string
	for alarm := range strings.SplitSeq(label, ".") {
		if name, _, _ := strings.Cut(alarm, "-"); alarmWords[name] != "" {
			all = append(all, alarmWords[name])
		}
	}
	return text.List(all, len(all))
}
