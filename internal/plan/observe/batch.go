package observe

import (
	"maps"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// Batch allocations fail for their input too. So one failure on a new server is a reason to wait, and only many are its fault.

const (
	// failuresToBlame is how many the new servers must have for each allocation that speaks for them, and at least.
	failuresToBlame = 5
	// These bound the memory where each run is a job of its own.
	mostRuns, mostRunsOfGroup = 16, 256
)

// watchBatch notes the batch jobs that complete on the server, since Nomad's list of those is too long to read.
func watchBatch(g *state.Group, s *state.Server, stopped []*fleet.Alloc) {
	m := s.Memory
	for _, alloc := range stopped {
		if alloc.TaskGroup.Type == fleet.Batch && s.Node.Status == fleet.NodeReady && !s.Node.Lists(alloc.ID) {
			run := memory.Run{Key: alloc.TaskGroup.Key.Parent(), At: g.Now}
			m.Completed, g.Memory.Completed = withRun(m.Completed, run, mostRuns), withRun(g.Memory.Completed, run, mostRunsOfGroup)
		}
	}
	// A day outlasts a night without batch work.
	old := func(run memory.Run) bool { return g.Now.Sub(run.At) >= unstableFor }
	m.Completed = slices.DeleteFunc(slices.Clone(m.Completed), old)
	m.FailedRuns = slices.DeleteFunc(slices.Clone(m.FailedRuns), func(run memory.Run) bool {
		return old(run) || !run.At.After(g.Memory.Waived) || hasRun(m.Completed, run.Key)
	})
	if len(m.FailedRuns) > 0 {
		s.FailedBatch = m.FailedRuns[0].Key.String()
	}
}

func hasRun(runs []memory.Run, key fleet.TaskGroupKey) bool {
	return slices.ContainsFunc(runs, func(run memory.Run) bool { return run.Key == key })
}

// withRun puts the run last, in place of an earlier one of its job, whose blame it keeps.
func withRun(runs []memory.Run, run memory.Run, most int) []memory.Run {
	others := slices.DeleteFunc(slices.Clone(runs), func(other memory.Run) bool {
		run.Blamed = run.Blamed || other.Key == run.Key && other.Blamed
		return other.Key == run.Key
	})
	return append(others[max(0, len(others)+1-most):], run)
}

// untried reports whether a failure of the job on the server may be the server's fault.
func untried(g *state.Group, s *state.Server, key fleet.TaskGroupKey) bool {
	isNew := (g.InFirstDay(s) || s.Extra()) && s.Outdated == ""
	return (isNew || hasRun(s.Memory.FailedRuns, key)) && !hasRun(s.Memory.Completed, key)
}

// blameForBatch finds the new servers that a job fails on, while it completes on others.
func blameForBatch(g *state.Group) {
	if g.Memory.Watched.IsZero() && g.State.Nomad.Cluster != nil {
		g.Memory.Watched = g.Now
	}
	for len(g.Memory.Completed) > 0 && g.Now.Sub(g.Memory.Completed[0].At) >= unstableFor {
		g.Memory.Completed = g.Memory.Completed[1:]
	}
	failedOn, inFavour := weighRuns(g)
	if len(failedOn) == 0 {
		return
	}
	completed := map[fleet.TaskGroupKey]time.Time{}
	for _, run := range g.Memory.Completed {
		completed[run.Key] = run.At
	}
	for _, key := range slices.SortedFunc(maps.Keys(failedOn), fleet.TaskGroupKey.Compare) {
		last := completed[key]
		completes := last.After(g.Memory.Waived) // or retry could not end the wait for a job that now fails everywhere
		blamed := g.Now.Sub(last) < fleet.FailedWithin && len(failedOn[key]) >= failuresToBlame*max(1, inFavour[key])
		for _, s := range slices.Compact(failedOn[key]) {
			if completes {
				s.Memory.FailedRuns = withRun(s.Memory.FailedRuns, memory.Run{Key: key, At: g.Now, Blamed: blamed}, mostRuns)
			}
			// A new leader does not know yet what completes.
			if completes || g.Now.Sub(g.Memory.Watched) < fleet.FailedWithin {
				s.FailedBatch = key.String()
			}
		}
	}
}

// weighRuns returns for each job the untried servers that it has failed on, once for each failure, and how many allocations speak for them.
func weighRuns(g *state.Group) (failedOn map[fleet.TaskGroupKey][]*state.Server, inFavour map[fleet.TaskGroupKey]int) {
	failedOn, inFavour = map[fleet.TaskGroupKey][]*state.Server{}, map[fleet.TaskGroupKey]int{}
	for _, s := range g.Servers {
		for _, alloc := range s.Node.Failures() {
			if key := alloc.Key.Parent(); !untried(g, s, key) {
				inFavour[key]++
			} else if alloc.At.After(state.Later(g.Memory.Waived, g.SettledAt(s))) {
				failedOn[key] = append(failedOn[key], s)
			}
		}
	}
	if len(failedOn) == 0 {
		return nil, nil
	}
	for _, s := range g.Servers {
		// Failures come sooner than successes, so those that are still under way count too.
		for alloc := range s.Node.Allocations() {
			if key := alloc.TaskGroup.Key.Parent(); failedOn[key] != nil && untried(g, s, key) {
				inFavour[key]++
			}
		}
	}
	return failedOn, inFavour
}
