package jobs

import (
	"time"

	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// Load that falls during an outage says nothing of the load after it.

const (
	// outageLag is how long Nomad or a balancer may take to show an outage, while traffic has fallen already.
	outageLag = 2 * time.Minute
	// aftermath is for how long an average may still show one that has ended.
	aftermath = 5 * time.Minute
)

// outage names a group that has one, or all of whose members fail their checks.
func outage(st *state.State) string {
	for _, g := range st.Groups {
		if g.Outage != "" || g.ChecksFailing != "" {
			return g.Name
		}
	}
	return ""
}

// noOutage is a brake. A group that is not read yet may have one too.
func noOutage(p *pass, j *Job) {
	if j.To >= j.owed {
		return
	}
	for _, g := range p.Groups {
		// A cloud that fails may do so for long, and must not hold every job.
		if g.Unread != "" && g.Nomad.Enabled && (g.Account.Awaited || g.Account.Err == nil) {
			j.slow(j.owed, status.LimitNoReading, "it does not shrink until group "+g.Name+" has been read", time.Time{})
		}
	}
	if group := outage(p.State); group != "" {
		j.slow(j.owed, status.LimitOutage, "it does not shrink during an outage of group "+group, time.Time{})
	} else if over := j.Memory.Watch.Outage.To.Add(aftermath); p.Now.Before(over) {
		j.slow(j.owed, status.LimitOutage, "its readings may still show an outage that has just ended", over)
	}
}

// beforeOutage returns the count from before the scale-ins that an outage may have caused while it was still unseen; zero with none.
// Only a block makes those, since it has no hold.
func (j *Job) beforeOutage() (count int) {
	seen := j.Memory.Watch.Outage
	if j.Rules == nil || j.st.Now.Sub(seen.To) >= aftermath {
		return 0
	}
	for _, event := range j.Events {
		ordered := event.Note.Owner != j.st.Config.Name || event.Note.Owed && event.To < event.From
		if ordered || j.when(event).Before(seen.From.Add(-outageLag)) {
			break
		}
		count = max(count, event.From)
	}
	return count
}
