package observe

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// An image may let allocations turn healthy and then kill them, which neither the node nor a balancer shows.
// Only a comparison does: they crash on servers of the present settings, and not on those like the oldest.

const (
	// Two crashes within suspicion are enough, and as long without one ends it.
	suspicion = time.Hour
	// A job that has crashed twice on the older servers within unstableFor says nothing of the new ones.
	unstableFor = 24 * time.Hour
)

func watchCrashes(g *state.Group, stopped map[*state.Server][]*fleet.Alloc) {
	m, oldest := g.Memory, findSuspects(g)
	m.Crashes = slices.DeleteFunc(slices.Clone(m.Crashes), func(c memory.Crash) bool {
		return g.Now.Sub(c.At) >= unstableFor || c.Suspect && g.Now.Sub(c.At) >= suspicion
	})
	for _, s := range g.Servers {
		for _, alloc := range stopped[s] {
			if oldest != nil && (s.Suspect || s.Labels[fleet.LabelSpec] == oldest.Labels[fleet.LabelSpec]) && crashed(g, s, alloc) {
				noteCrash(g, s, alloc)
			}
		}
	}

	suspicious := slices.DeleteFunc(slices.Clone(m.Crashes), func(c memory.Crash) bool { return !c.Suspect || unstable(m, c.Key) })
	if len(suspicious) > 0 {
		last := suspicious[len(suspicious)-1]
		m.Wary = state.Later(m.Wary, last.At.Add(suspicion))
		if len(suspicious) > 1 {
			m.Crashing, m.Wary = last, g.Now.Add(unstableFor)
		}
	}
	if m.Crashing.At.IsZero() {
		return
	}
	// It stands until the job has shown that it can run there.
	if !slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Suspect && runsWell(g, s, m.Crashing.Key) }) {
		m.Crashing.At = g.Now
	}
	if g.Now.Sub(m.Crashing.At) >= suspicion || unstable(m, m.Crashing.Key) {
		m.Crashing = memory.Crash{}
	}
	for _, s := range g.Servers {
		if s.Suspect {
			s.Memory.Kills = !m.Crashing.At.IsZero() && (s.Memory.Kills || slices.ContainsFunc(suspicious, func(c memory.Crash) bool { return c.Server == s.ID }))
		}
	}
}

// findSuspects marks the servers that may differ from the oldest one that serves, which it returns.
func findSuspects(g *state.Group) (oldest *state.Server) {
	for _, s := range g.Servers {
		if s.Phase == fleet.Serving && (oldest == nil || s.Created.Before(oldest.Created)) {
			oldest = s
		}
	}
	for _, s := range g.Servers {
		switch {
		case oldest == nil || s == oldest || s.Drifted || s.Outdated != "" || s.Labels[fleet.LabelSpec] == "":
		case oldest.Drifted || oldest.Labels[fleet.LabelSpec] == "":
			s.Suspect = true
		case s.Cheaper():
			s.Suspect = s.Choice() != oldest.Choice()
		default: // an image may change under its name
			s.Suspect = oldest.Outdated != "" && s.Labels[fleet.LabelReplaces] != "" && s.Created.After(oldest.Created.Add(suspicion))
		}
	}
	return oldest
}

// crashed rules out what else may have stopped an allocation: a new version, a drain, a lost node, an operator, or a node that was not set up yet.
func crashed(g *state.Group, s *state.Server, alloc *fleet.Alloc) bool {
	job := g.State.Jobs[alloc.TaskGroup.Key]
	switch {
	case job == nil || job.Version != alloc.Version || !alloc.Health.Good() || !s.Node.Schedulable() || g.Now.Sub(g.State.Nomad.Since) < state.PlacementLag:
		return false
	case job.Type.PerNode():
		return g.Now.After(g.SettledAt(s))
	}
	// Its task restarts in place, or it waits to be rescheduled. One that was told to stop is replaced at once.
	return s.Node.Keeps(alloc.ID) || job.Placed+job.Pending < job.Count
}

// noteCrash keeps two of a job on each side. A service's allocation counts once, however often it restarts.
func noteCrash(g *state.Group, s *state.Server, alloc *fleet.Alloc) {
	m, crash := g.Memory, memory.Crash{Key: alloc.TaskGroup.Key, Server: s.ID, At: g.Now, Suspect: s.Suspect}
	if alloc.TaskGroup.Type.Moves() {
		crash.Alloc = alloc.ID
	}
	alike := 0
	for i, known := range slices.Backward(m.Crashes) {
		if known.Key != crash.Key || known.Suspect != crash.Suspect {
			continue
		}
		alike++
		if alike > 1 || crash.Alloc != "" && known.Alloc == crash.Alloc {
			m.Crashes = slices.Delete(m.Crashes, i, i+1)
			break
		}
	}
	m.Crashes = append(m.Crashes, crash)
}

func unstable(m *memory.Group, key fleet.TaskGroupKey) bool {
	crashes := 0
	for _, c := range m.Crashes {
		crashes += state.Rank(c.Key == key && !c.Suspect)
	}
	return crashes > 1
}

func runsWell(g *state.Group, s *state.Server, key fleet.TaskGroupKey) bool {
	job := g.State.Jobs[key]
	return job != nil && s.Node.Runs(key) && (job.Type.Moves() && job.Healthy >= job.Count || s.Memory.SystemJob(key).Steady.Equal(g.Now))
}
