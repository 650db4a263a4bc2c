package fleet

import (
	"cmp"
	"time"
)

// Tally is a task group that should be running, with its allocations counted.
type Tally struct {
	*TaskGroup
	// Placed are not stopping, Serving also run with no fault found, and Healthy are past Nomad's checks too.
	// Passed leaves out those of the Healthy for which no verdict will come.
	Placed, Serving, Healthy, Passed int
	// Trusted is Healthy, and those of the Serving that were until a change of the job took their verdict away.
	Trusted int
	Pending int
	// Updated are the Healthy of the present version, and Progress is when that or their number last rose.
	Updated  int
	Progress time.Time
}

// Census has a Tally for each of a read's TaskGroups.
type Census map[TaskGroupKey]*Tally

// Census counts the allocations, given the census of the read before. Either may be nil.
func (n *Nomad) Census(last Census, now time.Time) Census {
	if n == nil {
		return nil
	}
	census, tallies := make(Census, len(n.TaskGroups)), make([]Tally, len(n.TaskGroups))
	for i, job := range n.TaskGroups {
		tallies[i].TaskGroup, census[job.Key] = job, &tallies[i]
	}
	for _, p := range n.Pending {
		if tally := census[p.TaskGroup.Key]; tally != nil {
			tally.Pending += p.Count
		}
	}
	for _, node := range n.Nodes {
		for i := range node.Allocs {
			if alloc := &node.Allocs[i]; alloc.TaskGroup.Type == Service && !alloc.Stopping {
				census[alloc.TaskGroup.Key].add(alloc)
			}
		}
	}
	for key, tally := range census {
		was := cmp.Or(last[key], tally)
		tally.Trusted, tally.Progress = max(tally.Healthy, min(was.Trusted, tally.Serving)), was.Progress
		if tally.Version > was.Version || tally.Updated > was.Updated {
			tally.Progress = now
		}
	}
	return census
}

func (t *Tally) add(alloc *Alloc) {
	if t == nil {
		return
	}
	t.Placed++
	if !alloc.Serves() {
		return
	}
	t.Serving++
	if alloc.Health.Good() {
		t.Healthy++
		if alloc.Version == t.Version {
			t.Updated++
		}
	}
	if alloc.Health == Healthy {
		t.Passed++
	}
}
