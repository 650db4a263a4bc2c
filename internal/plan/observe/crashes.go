package observe

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// An image may let allocations turn healthy and then kill them, which neither the node nor a balancer shows.
// One crash on a replacement starts its trial again. With two in the group, those on which they happened do not work.

const (
	// crashesCount is for how long a replacement is watched, and for how long after its job has recovered a crash counts.
	crashesCount = time.Hour
	// unstableFor is for how long a job that has crashed on an older server says nothing of a new one.
	unstableFor = 24 * time.Hour
)

func watchCrashes(g *state.Group, stopped map[*state.Server][]*fleet.Alloc) {
	g.Memory.Unstable = slices.DeleteFunc(slices.Clone(g.Memory.Unstable), func(c memory.Crash) bool { return g.Now.Sub(c.At) >= unstableFor })
	for _, s := range g.Servers {
		for _, alloc := range stopped[s] {
			if crashed(g, s, alloc) {
				noteCrash(g, s, memory.Crash{Key: alloc.TaskGroup.Key, At: g.Now})
			}
		}
	}

	crashes := 0
	for _, s := range g.Servers {
		m := s.Memory
		if m.Crashes > 0 && !recovered(g, s, m.Crash.Key) {
			m.Crash.At = g.Now
		}
		if m.Crashes > 0 && (g.Now.Sub(m.Crash.At) >= crashesCount || unstable(g, m.Crash.Key)) {
			m.Crashes, m.Crash = 0, memory.Crash{}
		}
		crashes += m.Crashes
	}
	// With no other server to compare with, it is as likely the job's own fault.
	if crashes < 2 || !slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Phase == fleet.Serving && !suspect(g, s) }) {
		return
	}
	for _, s := range g.Servers {
		if s.Memory.Crashes > 0 && s.Phase == fleet.Serving {
			s.Crashing = true
			s.Detail = "job " + s.Memory.Crash.Key.String() + " has crashed on it, and on no older server"
		}
	}
}

// crashed rules out what else may have stopped an allocation: a new version, a drain, a lost node, or a start before its node was set up.
func crashed(g *state.Group, s *state.Server, alloc *fleet.Alloc) bool {
	job, watched := g.State.Jobs[alloc.TaskGroup.Key], g.Now.Sub(g.State.Nomad.Since) >= state.PlacementLag
	return watched && job != nil && job.Version == alloc.Version && alloc.Health.Good() && s.Node.Schedulable() &&
		(job.Type.Moves() || g.Now.After(g.SettledAt(s)))
}

func noteCrash(g *state.Group, s *state.Server, crash memory.Crash) {
	m := s.Memory
	alike := func(other *state.Server) bool { return suspect(g, other) && other.Type == s.Type }
	switch {
	case suspect(g, s):
		if !unstable(g, crash.Key) {
			m.Crashes, m.Crash, m.Working, m.Broke = m.Crashes+1, crash, time.Time{}, g.Now
		}
	case s.Outdated != "" || !slices.ContainsFunc(g.Servers, alike):
		g.Memory.Unstable = append(slices.DeleteFunc(g.Memory.Unstable, func(known memory.Crash) bool { return known.Key == crash.Key }), crash)
	}
}

func suspect(g *state.Group, s *state.Server) bool {
	return s.Memory.Crashes > 0 || s.Labels[fleet.LabelReplaces] != "" && g.Now.Sub(s.Created) < crashesCount
}

func unstable(g *state.Group, key fleet.TaskGroupKey) bool {
	return slices.ContainsFunc(g.Memory.Unstable, func(c memory.Crash) bool { return c.Key == key })
}

func recovered(g *state.Group, s *state.Server, key fleet.TaskGroupKey) bool {
	switch job := g.State.Jobs[key]; {
	case job == nil:
		return true
	case job.Type == fleet.System:
		return s.Memory.SystemJob(key).Steady.Equal(g.Now)
	default:
		return job.Healthy+job.Pending >= job.Count
	}
}
