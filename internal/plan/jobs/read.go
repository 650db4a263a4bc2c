package jobs

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy/block"
)

// reader hands out the snapshot's readings, and collects the requests for the next ones.
type reader struct {
	*state.State
	jobs     map[fleet.TaskGroupKey]*Job
	requests []state.Request
}

func newReader(st *state.State, jobs []*Job) *reader {
	r := &reader{State: st, jobs: make(map[fleet.TaskGroupKey]*Job, len(jobs))}
	for _, j := range jobs {
		r.jobs[j.Key] = j
	}
	return r
}

// take returns the last reading, and whether it is too old to act on.
// One from before the ready allocations changed says nothing of those that are ready now.
func (r *reader) take(j *Job, request state.Request) (_ state.Reading, stale bool) {
	request.After = j.Memory.Watch.Changed
	r.requests = append(r.requests, request)
	reading, ok := r.Readings[request.Probe]
	switch {
	case ok && !reading.Awaited:
	case request.Query == "":
		j.Unread = "Waiting for the first statistics from Nomad."
	default:
		j.Unread = "Waiting for the first answer from Prometheus."
	}
	if reading.Err == nil && !reading.Began.IsZero() {
		j.read = state.Earlier(j.read, reading.Began)
	}
	return reading, reading.Err == nil && (reading.Stale || reading.Began.Before(request.After))
}

// watchGap notes a query that has been failing for a minute. One that has failed ever since the start may have done so for long.
func (j *Job) watchGap(reading state.Reading) {
	if reading.Err != nil && !reading.Awaited && (reading.Began.IsZero() || j.st.Now.Sub(reading.Since) > time.Minute) {
		j.Memory.Gap = j.st.Now
	}
}

func (r *reader) check(j *Job, c *block.Check) (_ block.Reading, stale bool) {
	switch {
	case c.Kind == block.FixedValue:
		return block.Reading{}, false
	case c.Stats != nil:
		return r.stats(j, c)
	}
	reading, stale := r.take(j, state.Request{Probe: state.Probe{Query: c.Query, Window: c.Window, Offset: c.Offset}, Every: j.Rules.Interval})
	j.watchGap(reading)
	if reading.Samples == nil {
		reading.Samples = []float64{reading.Value}
	}
	return block.Reading{Samples: reading.Samples, Err: reading.Err}, stale
}

func (r *reader) stats(j *Job, c *block.Check) (_ block.Reading, stale bool) {
	var reading state.Reading
	if ready := r.ready(c.Stats.Key); len(ready) > 0 {
		reading, stale = r.take(j, state.Request{Probe: state.Probe{Stats: c.Stats.Key}, Every: j.Rules.Interval, Replicas: ready})
	} else if c.ReadsOwn(j.Key) {
		reading.Err = block.ErrNotReady
	}
	if reading.Err != nil {
		return block.Reading{Err: reading.Err}, false
	}
	value, err := c.Stats.Of(reading.Usage)
	return block.Reading{Samples: []float64{value}, Err: err}, stale
}

// ready returns the allocations of any service that readings are about.
func (r *reader) ready(key fleet.TaskGroupKey) []fleet.Replica {
	replicas := r.Nomad.Cluster.Scaling.Replicas[key]
	var from map[string]time.Time
	if j := r.jobs[key]; j != nil {
		from = j.Memory.Watch.ReadyFrom
	} else {
		from = readyFrom(replicas, nil, r.Now, startUp)
	}
	return slices.DeleteFunc(slices.Clone(replicas), func(replica fleet.Replica) bool {
		at, ok := from[replica.ID]
		return !ok || at.After(r.Now)
	})
}
