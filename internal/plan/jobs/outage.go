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
	// longestAverage is for how long a reading may still show what has ended.
	longestAverage = 5 * time.Minute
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
	if service := drainedService(st); service != "" {
		last.Moved, last.Service = st.Now, service
	}
	last.Watched = st.Now
	return last
}

// extended returns the outage, or the next one, once it is known to have lasted between those times.
// The rest after a relapse doubles each time that it has not been enough.
func extended(o memory.Outage, from, to time.Time) memory.Outage {
	const longestRest = 24 * time.Hour
	switch calm := from.Sub(o.To); {
	case calm <= shortestCalm:
	case calm >= o.Rest+relapse:
		o.From, o.Rest = from, 0
	case calm >= o.Rest:
		o.From, o.Rest = from, min(max(relapse, 2*o.Rest), longestRest)
	default:
		o.From = from
	}
	o.To = to
	return o
}

// drainedService names one of which a drain of ours has left no allocation, such as a database for which other jobs then wait.
func drainedService(st *state.State) string {
	const longest = 6 * time.Hour // by then it is more likely that nobody misses it
	for _, g := range st.Groups {
		for _, s := range g.Servers {
			for _, left := range s.Memory.Left {
				tally, scaled := st.Jobs[left.Key], st.Memory.Jobs[status.JobName(left.Key)]
				ready := scaled != nil && scaled.Watch.Ready > 0 // though a scale call has taken their verdicts away
				if left.Drained && st.Now.Sub(left.At) < longest && tally != nil && tally.Healthy == 0 && !ready {
					return left.Key.String()
				}
			}
		}
	}
	return ""
}

// watchDown notes the loss of all ready allocations. Those that a drain or a release moves are neither crashed nor pending.
// A job that waits for its first servers has lost nothing.
func (j *Job) watchDown() {
	m, now := j.Memory, j.st.Now
	woken := len(j.Events) > 0 && j.Events[0].From == 0 && now.Sub(j.when(j.Events[0])) < state.LongestShortage
	starting := m.Watch.Most == 0 && (j.Deployment.Active() || woken)
	lost := j.crashed() > 0 || j.Pending > 0 && !starting
	if j.Ready == 0 && j.Count > 0 && (lost || now.Sub(m.Down.To) < shortestCalm) {
		m.Down = extended(m.Down, now, now)
	}
}

// outages returns the last of the installation, and the job's own.
func (j *Job) outages() [2]memory.Outage {
	return [2]memory.Outage{j.st.Memory.Outages.Last, j.Memory.Down}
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
	}
	lag := longestAverage + j.longestWindow()
	for _, last := range j.outages() {
		if last.Rest > lag {
			j.wait(last.To.Add(last.Rest), status.LimitOutage, "it does not shrink while outages recur")
		}
		j.wait(last.To.Add(lag), status.LimitOutage, "its readings may still show an outage, or a time in which none could be seen")
	}
	j.wait(p.Memory.Outages.Moved.Add(lag), status.LimitDrain, "its readings may show that a drain has had job "+p.Memory.Outages.Service+" down")
}

// longestWindow is how far back a block's checks count samples. A long offset is no delay, but a look at another day.
func (j *Job) longestWindow() (window time.Duration) {
	if j.Rules != nil {
		for _, c := range j.Rules.Checks {
			window = max(window, c.Window)
			if c.Offset <= longestAverage {
				window = max(window, c.Window+c.Offset)
			}
		}
	}
	return window
}

// beforeOutage returns how many allocations were ready before the scale-ins that an outage may have caused while it was
// still unseen; zero with none. Only a block makes those, since it has no hold.
func (j *Job) beforeOutage() (count int) {
	// A deployment in which nothing can start would time out, and one in a crash loop is ready for a moment each time.
	if j.Rules == nil || j.Ready == 0 || j.st.Now.Sub(j.Memory.Watch.Crashed) < time.Minute {
		return 0
	}
	for _, seen := range j.outages() {
		if j.st.Now.Sub(seen.To) < longestAverage && len(j.Rules.Due(j.st.Now)) > 0 {
			count = max(count, j.readyBefore(seen.From))
		}
	}
	return count
}

func (j *Job) readyBefore(began time.Time) (count int) {
	for _, event := range j.Events {
		at, lowered := j.when(event), event.To < event.From
		ordered := event.Note.Owner != j.st.Config.Name || event.Note.Owed && lowered
		watched := lowered && at.Sub(began) > shortestCalm // by a daemon that saw no outage
		if ordered || watched || began.Sub(at) > outageLag {
			break
		}
		count = max(count, min(event.From, event.Note.Ready))
	}
	return count
}
