package observe

import (
	"maps"
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// Batch allocations fail for their input too, so only many failures with no success speak against a server.

const (
	// failuresToBlame is how many the new servers must have for each allocation that speaks for them, and at least.
	failuresToBlame = 5
	// mostCompleted bounds the memory where each run is a job of its own.
	mostCompleted = 16
)

// watchBatch notes the batch jobs that complete on the server, since Nomad's list of those is too long to read.
func watchBatch(g *state.Group, s *state.Server, stopped []*fleet.Alloc) {
	m := s.Memory
	for len(m.Completed) > 0 && g.Now.Sub(m.Completed[0].At) >= unstableFor {
		m.Completed = m.Completed[1:]
	}
	for _, alloc := range stopped {
		if alloc.TaskGroup.Type != fleet.Batch || s.Node.Status != fleet.NodeReady || s.Node.Lists(alloc.ID) {
			continue
		}
		key := alloc.TaskGroup.Key.Parent()
		others := slices.DeleteFunc(slices.Clone(m.Completed), func(run memory.Run) bool { return run.Key == key })
		m.Completed = append(others[max(0, len(others)+1-mostCompleted):], memory.Run{Key: key, At: g.Now})
	}
	// A failure outlasts a night without batch work.
	if run := m.FailedRun; completes(s, run.Key) || g.Now.Sub(run.At) >= unstableFor || !run.At.After(g.Memory.Waived) {
		m.FailedRun, m.CannotRun = memory.Run{}, false
	} else {
		s.FailedBatch = run.Key.String()
	}
}

func completes(s *state.Server, key fleet.TaskGroupKey) bool {
	return slices.ContainsFunc(s.Memory.Completed, func(run memory.Run) bool { return run.Key == key })
}

// blameForBatch finds the new servers that a job fails on, while it completes on others.
func blameForBatch(g *state.Group) {
	if g.Memory.Watched.IsZero() && g.State.Nomad.Cluster != nil {
		g.Memory.Watched = g.Now
	}
	untried := func(s *state.Server, key fleet.TaskGroupKey) bool {
		return ((g.InFirstDay(s) || s.Extra()) && s.Outdated == "" || s.Memory.FailedRun.Key == key) && !completes(s, key)
	}
	failedOn, inFavour := map[fleet.TaskGroupKey][]*state.Server{}, map[fleet.TaskGroupKey]int{}
	nodes := slices.DeleteFunc(slices.Clone(g.Servers), func(s *state.Server) bool { return s.Node == nil })
	for _, s := range nodes {
		for _, alloc := range s.Node.Failed {
			if key := alloc.Key.Parent(); !untried(s, key) {
				inFavour[key]++
			} else if alloc.At.After(state.Later(g.Memory.Waived, g.SettledAt(s))) {
				failedOn[key] = append(failedOn[key], s)
			}
		}
	}
	if len(failedOn) == 0 {
		return
	}
	completed := map[fleet.TaskGroupKey]bool{}
	for _, s := range nodes {
		for _, run := range s.Memory.Completed {
			completed[run.Key] = completed[run.Key] || g.Now.Sub(run.At) < fleet.FailedWithin
		}
		// Failures come sooner than successes, so those that are still under way count too.
		for alloc := range s.Node.Allocations() {
			if key := alloc.TaskGroup.Key.Parent(); failedOn[key] != nil && untried(s, key) {
				inFavour[key]++
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(failedOn), fleet.TaskGroupKey.Compare) {
		often := len(failedOn[key]) >= failuresToBlame*max(1, inFavour[key])
		for _, s := range failedOn[key] {
			switch m := s.Memory; {
			case m.CannotRun && m.FailedRun.Key != key:
			case completed[key]:
				m.FailedRun, m.CannotRun, s.FailedBatch = memory.Run{Key: key, At: g.Now}, m.CannotRun || often, key.String()
			case g.Now.Sub(g.Memory.Watched) < fleet.FailedWithin:
				s.FailedBatch = key.String() // a new leader does not know yet what completes
			}
		}
	}
}
