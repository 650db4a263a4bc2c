package jobs

import (
	"time"

	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// Load that falls during an outage says nothing of the load after it.

const (
	// outageLag is how long Nomad may take to show an outage while traffic has fallen already: five minutes, if it has lost its leader too.
	outageLag = 6 * time.Minute
	// aftermath is for how long an average may still show one that has ended.
	aftermath = 5 * time.Minute
	// One that follows the last within relapse is likely to do so again.
	relapse = time.Hour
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

// watchOutages also counts the times in which nobody could have seen one.
func watchOutages(st *state.State, last memory.Outages) memory.Outages {
	// A memory may be saved a minute late.
	const longestGap = 2 * time.Minute
	if last.Watched.After(st.Now) {
		last = memory.Outages{} // the clock has been set back
	}
	unwatched := !last.Watched.IsZero() && st.Now.Sub(last.Watched) > longestGap+st.Elapsed
	unreadable := st.Nomad.Err != nil && !st.Nomad.Awaited && st.Now.Sub(st.Nomad.Since) > time.Minute
	if calm := st.Now.Sub(last.Last.To); outage(st) != "" || unwatched || unreadable {
		last.Relapsed = calm < relapse && (last.Relapsed || calm > aftermath/2)
		last.Last.Extend(st.Now, aftermath/2)
	}
	last.Watched = st.Now
	return last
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
	outages := p.Memory.Outages
	over := state.Later(outages.Last.To, j.Memory.Watch.Down).Add(aftermath + j.longestWindow())
	switch group := outage(p.State); {
	case group != "":
		j.slow(j.owed, status.LimitOutage, "it does not shrink during an outage of group "+group, time.Time{})
	case outages.Relapsed && p.Now.Sub(outages.Last.To) < relapse:
		j.slow(j.owed, status.LimitOutage, "it does not shrink while outages recur", outages.Last.To.Add(relapse))
	case p.Now.Before(over):
		j.slow(j.owed, status.LimitOutage, "its readings may still show an outage, or a time in which none could be seen", over)
	}
}

// longestWindow is how far back a block's checks count samples.
func (j *Job) longestWindow() (window time.Duration) {
	if j.Rules != nil {
		for _, c := range j.Rules.Checks {
			window = max(window, c.Window+c.Offset)
		}
	}
	return window
}

// beforeOutage returns how many allocations were ready before the scale-ins that an outage may have caused while it was
// still unseen; zero with none. Only a block makes those, since it has no hold.
func (j *Job) beforeOutage() (count int) {
	seen := j.st.Memory.Outages.Last
	if j.Rules == nil || j.st.Now.Sub(seen.To) >= aftermath {
		return 0
	}
	for _, event := range j.Events {
		ordered := event.Note.Owner != j.st.Config.Name || event.Note.Owed && event.To < event.From
		if ordered || j.when(event).Before(seen.From.Add(-outageLag)) {
			break
		}
		count = max(count, min(event.From, event.Note.Ready))
	}
	return count
}
