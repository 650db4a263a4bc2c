package jobs

import (
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

const (
	// unseen is the remembered count of a task group that has not been seen before.
	unseen = -1
	// startUp is how long an allocation that no deployment judges is left out of readings.
	startUp = 30 * time.Second
	// restoreWithin is how long a restore waits for room, a pause or a daemon. After that, the count from before says little.
	restoreWithin = 15 * time.Minute
	// secondChance is how long one that was once called unhealthy has to run on. Nomad never takes that back, even for a slow start.
	secondChance = 5 * time.Minute
)

// watch notes what has become of the task group since the last pass.
func (j *Job) watch() {
	m, now := j.Memory, j.st.Now
	j.countReady()
	j.watchDown()
	if j.crashed() > 0 {
		m.Watch.Crashed = now
	}
	if j.Deployment.Active() {
		m.Watch.Locked = now
	}
	// Until the scheduler has run, a scale call may not have its event yet, and would pass for a redeploy.
	if j.Deployment == fleet.Scheduling {
		j.Wakes = append(j.Wakes, now.Add(2*time.Second))
	} else {
		j.watchCount()
	}
	if len(j.Events) > 0 {
		j.Scaled = j.when(j.Events[0])
	}
	if j.redeploying() || j.st.Nomad.Err != nil || m.RestoreBy.IsZero() {
		m.RestoreBy = now.Add(restoreWithin)
	}
	if j.Pin != nil {
		m.Restore = min(m.Restore, j.Pin.Size)
	}
	if min(m.Restore, j.Max) <= j.Count || now.After(m.RestoreBy) {
		m.Restore, m.RestoreBy = 0, time.Time{}
	}
	if m.Backoff.Lapsed(now) || m.Backoff.Until.Sub(now) > m.Backoff.Pause {
		m.Backoff = memory.Backoff{}
	}
}

// watchCount finds a count that has fallen with no scale call: submitting a job sets it to the file's.
func (j *Job) watchCount() {
	m, now := j.Memory, j.st.Now
	before := m.Count
	if len(j.Events) > 0 {
		newest := j.Events[0]
		if !newest.At.Equal(m.Event) {
			justRedeployed := j.Deployment != fleet.Settled || now.Sub(j.Submitted) < restoreWithin
			if m.Count != unseen || justRedeployed && j.Before == newest.To {
				before = newest.To
			}
			if !newest.Note.Owed { // an owed one may be the part of the restore that had room
				m.Restore = 0
			}
			// It came after the count was last seen, whatever Nomad's clock says.
			m.Event, m.Skew = newest.At, newest.At.Sub(state.Later(newest.At, m.Watch.Seen))
		}
		m.Skew = max(m.Skew, newest.At.Sub(now))
	}
	if j.WasStopped {
		m.Restore = 0
	} else if j.Count < before {
		m.Restore = max(m.Restore, before)
	}
	m.Count, m.Watch.Seen = j.Count, j.st.Nomad.Began
}

// rest forgets the count of a job that is not scaled now. When it is again, it starts from the count that it has.
func (j *Job) rest() {
	*j.Memory = memory.Job{Block: j.Memory.Block}
	if len(j.Events) > 0 {
		j.Memory.Event = j.Events[0].At
	}
	j.countReady()
	j.Wakes = nil
}

// when returns the time of a scaling event by our clock.
func (j *Job) when(event fleet.ScalingEvent) time.Time {
	return state.Earlier(event.At.Add(-j.Memory.Skew), j.st.Now)
}

func (j *Job) restoring() bool { return j.Memory.Restore > 0 }

// redeploying reports whether a deployment has yet to end, or a failed release to be replaced.
func (j *Job) redeploying() bool { return j.Deployment.Active() || j.Deployment == fleet.FailedRelease }

func (j *Job) countReady() {
	w, now := &j.Memory.Watch, j.st.Now
	last, replicas, exchanged := w.ReadyFrom, j.st.Nomad.Cluster.Scaling.Replicas[j.Key], false
	unjudged := startUp
	if j.Deployment == fleet.TimedOut {
		unjudged = secondChance // its deployment never called it healthy
	}
	w.ReadyFrom = readyFrom(replicas, last, now, unjudged)
	for _, replica := range replicas {
		j.Placed += state.Rank(!replica.Canary)
		if from, ok := w.ReadyFrom[replica.ID]; from.After(now) {
			j.Wakes = append(j.Wakes, from)
		} else if ok {
			_, known := last[replica.ID]
			j.Ready, exchanged = j.Ready+1, exchanged || !known
		}
	}
	j.Placed = min(j.Placed, j.Count) // one on a disconnected node is listed beside its replacement
	if tally := j.st.Jobs[j.Key]; tally != nil {
		j.Pending = tally.Pending
	}
	// An allocation that takes the place of another is no growth.
	if j.Count != w.Count {
		w.Count, w.Most = j.Count, min(w.Ready, j.Count)
	}
	switch {
	case last == nil:
		j.guessChanges(replicas)
	case j.Ready > w.Most:
		w.Grew, w.Changed = now, now
	case j.Ready != w.Ready || exchanged:
		w.Changed = now
	}
	w.Ready, w.Most = j.Ready, max(w.Most, j.Ready)
}

// guessChanges notes when the ready allocations may last have changed and grown, for a daemon that did not see that.
func (j *Job) guessChanges(replicas []fleet.Replica) {
	w := &j.Memory.Watch
	for _, replica := range replicas {
		w.Changed = state.Later(w.Changed, state.Earlier(replica.Changed, j.st.Now))
	}
	scaledIn := len(j.Events) > 0 && j.Events[0].To == j.Count && j.Count < j.Events[0].From
	if j.Ready > 0 && !scaledIn {
		w.Grew = w.Changed
	}
	if len(j.Events) > 0 {
		w.Changed = state.Later(w.Changed, j.when(j.Events[0]))
	}
	if j.Ready < j.Count {
		w.Changed = j.st.Now // those that are gone do not say since when
	}
}

// readyFrom returns when each allocation was or will be ready, as far as is known. One that was
// stays so while it runs: a scale call takes every verdict away, and makes each look new. One with no verdict runs for unjudged first.
func readyFrom(replicas []fleet.Replica, last map[string]time.Time, now time.Time, unjudged time.Duration) map[string]time.Time {
	from := make(map[string]time.Time, len(replicas))
	for _, replica := range replicas {
		switch known, ok := last[replica.ID]; {
		case !replica.Running || replica.Canary:
		case replica.Health == fleet.Unhealthy:
			from[replica.ID] = replica.Changed.Add(secondChance)
		case replica.Health == fleet.Healthy:
			from[replica.ID] = time.Time{}
		case ok && (!known.After(now) || replica.Health == fleet.Unchecked):
			from[replica.ID] = known
		case replica.Health == fleet.Unchecked:
			from[replica.ID] = state.Earlier(replica.Changed, now).Add(unjudged)
		}
	}
	return from
}
