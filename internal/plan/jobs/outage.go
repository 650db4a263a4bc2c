package jobs

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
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
	// One that follows the last within shortestCalm is the same, and within relapse it is likely to do so again.
	shortestCalm, relapse = 150 * time.Second, time.Hour
)

// outage names a group that has one, or all of whose members fail their checks. One that cannot be read is as it was.
func outage(st *state.State) string {
	for _, g := range st.Groups {
		if m := g.Memory; !m.Outage.IsZero() || st.Now.Sub(m.ChecksFailing) < memory.LongestChecksOutage {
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
	began := st.Now
	if !last.Watched.IsZero() && st.Now.Sub(last.Watched) > longestGap+st.Elapsed {
		began = last.Watched
	}
	unreadable := st.Nomad.Err != nil && !st.Nomad.Awaited && st.Now.Sub(st.Nomad.Since) > time.Minute
	if outage(st) != "" || unreadable || began.Before(st.Now) {
		last.Last = extended(last.Last, began, st.Now)
	}
	if movesOnlyAllocation(st) {
		last.Moved = st.Now
	}
	last.Watched = st.Now
	return last
}

// extended returns the outage, or the next one, once it is known to have lasted between those times.
func extended(o memory.Outage, from, to time.Time) memory.Outage {
	if calm := from.Sub(o.To); calm > shortestCalm {
		o = memory.Outage{Span: memory.Span{From: from}, Relapsed: calm < relapse}
	}
	o.To = to
	return o
}

// movesOnlyAllocation reports whether a drain of ours has a service down, such as a database for which other jobs then wait.
func movesOnlyAllocation(st *state.State) bool {
	only := func(key fleet.TaskGroupKey) bool { return st.Jobs[key] != nil && st.Jobs[key].Count == 1 }
	return slices.ContainsFunc(st.Groups, func(g *state.Group) bool {
		return slices.ContainsFunc(g.Servers, func(s *state.Server) bool {
			return s.Phase == fleet.Draining && s.Memory.Departure.Empty.IsZero() && slices.ContainsFunc(s.Memory.Departure.Carried, only) ||
				s.Leaving() && slices.ContainsFunc(s.Memory.Left, func(left memory.Left) bool { return only(left.Key) })
		})
	})
}

// lastOutage is that of the installation or, if it is later, the job's own loss of all allocations.
func (j *Job) lastOutage() memory.Outage {
	if all := j.st.Memory.Outages.Last; all.To.After(j.Memory.Down.To) {
		return all
	}
	return j.Memory.Down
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
	last, moved := j.lastOutage(), p.Memory.Outages.Moved.Add(longestAverage)
	over := last.To.Add(aftermath + j.longestWindow())
	switch group := outage(p.State); {
	case group != "":
		j.slow(j.owed, status.LimitOutage, "it does not shrink during an outage of group "+group, time.Time{})
	case last.Relapsed && p.Now.Sub(last.To) < relapse:
		j.slow(j.owed, status.LimitOutage, "it does not shrink while outages recur", last.To.Add(relapse))
	case p.Now.Before(over):
		j.slow(j.owed, status.LimitOutage, "its readings may still show an outage, or a time in which none could be seen", over)
	case j.Rules != nil && p.Now.Before(moved):
		j.slow(j.owed, status.LimitDrain, "its readings may show that a drain has moved a service's only allocation", moved)
	}
}

// longestWindow is how far back a block's checks count samples.
func (j *Job) longestWindow() (window time.Duration) {
	if j.Rules != nil {
		for _, c := range j.Rules.Checks {
			if c.Window > 0 {
				window = max(window, c.Window+c.Offset)
			}
		}
	}
	return window
}

// beforeOutage returns how many allocations were ready before the scale-ins that an outage may have caused while it was
// still unseen; zero with none. Only a block makes those, since it has no hold.
func (j *Job) beforeOutage() (count int) {
	seen := j.lastOutage()
	if j.Rules == nil || j.st.Now.Sub(seen.To) >= aftermath || len(j.Rules.Due(j.st.Now)) == 0 {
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
