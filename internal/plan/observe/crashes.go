package observe

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// An image may kill allocations, which neither the node nor a balancer shows.
// Only a comparison does: they crash on new servers, and not on older ones.

const (
	// suspicion is for how long a crash on a new server counts.
	suspicion = time.Hour
	// unstableFor is the same for the older servers, and the least time for which new ones are blamed.
	unstableFor = 24 * time.Hour
)

func watchCrashes(g *state.Group, stopped stoppedAllocs) {
	m, oldest := g.Memory, findSuspects(g)
	m.Crashes = slices.DeleteFunc(slices.Clone(m.Crashes), func(c memory.Crash) bool {
		return g.Now.Sub(c.At) >= unstableFor || c.Suspect && g.Now.Sub(c.At) >= suspicion
	})
	for _, s := range g.Servers {
		for _, alloc := range stopped[s.Node] {
			if (s.Suspect || isYardstick(g, s, oldest)) && crashed(g, s, alloc) {
				noteCrash(g, s, alloc)
			}
		}
	}

	blame(g, slices.DeleteFunc(slices.Clone(m.Crashes), func(c memory.Crash) bool { return !c.Suspect || excused(m, c) }))
}

// blame takes one crash for a reason to be wary, and three, or two of one job, for the fault of the new servers,
// unless the job then crashes on the old ones too.
func blame(g *state.Group, suspicious []memory.Crash) {
	m := g.Memory
	enough := len(suspicious) > 2 || len(suspicious) == 2 && suspicious[0].Key == suspicious[1].Key
	if enough && m.Crashing.At.IsZero() {
		m.Crashing = suspicious[len(suspicious)-1]
	}
	if excused(m, m.Crashing) || len(suspicious) == 0 && g.Now.Sub(m.Crashing.At) >= unstableFor {
		m.Crashing = memory.Crash{}
	}
	if m.CrashesStand(g.Now) {
		m.Wary = g.Now.Add(memory.LongestCycle)
	}
	g.Wary = len(suspicious) > 0 || g.Now.Before(m.Wary)
	for _, s := range g.Servers {
		if s.Suspect {
			s.Memory.Kills = !m.Crashing.At.IsZero() && (s.Memory.Kills || slices.ContainsFunc(suspicious, func(c memory.Crash) bool { return c.Server == s.ID }))
		}
	}
}

// findSuspects marks the servers that may differ from the oldest one that serves, which it returns. A protected one may be unlike all others.
func findSuspects(g *state.Group) (oldest *state.Server) {
	for _, s := range g.Servers {
		if s.Phase == fleet.Serving && s.Protected == "" && (oldest == nil || s.Created.Before(oldest.Created)) {
			oldest = s
		}
	}
	for _, s := range g.Servers {
		if oldest == nil || s == oldest || s.Drifted || s.Outdated != "" || s.Labels[fleet.LabelSpec] == "" {
			continue
		}
		// An image may change under its name, and so may what user data installs.
		differs := oldest.Drifted || oldest.Labels[fleet.LabelSpec] == "" || s.Cheaper() && s.Choice() != oldest.Choice() || s.Created.Sub(oldest.Created) > suspicion
		s.Suspect = differs && inFirstDay(g, s) || s.Memory.Kills
	}
	return oldest
}

func inFirstDay(g *state.Group, s *state.Server) bool { return g.Now.Sub(s.Created) < 24*time.Hour }

// isYardstick reports whether a crash on the server says that the job is at fault. The oldest may be nil.
func isYardstick(g *state.Group, s, oldest *state.Server) bool {
	return oldest != nil && !s.Memory.Kills && (!inFirstDay(g, s) || s.Labels[fleet.LabelSpec] == oldest.Labels[fleet.LabelSpec])
}

// crashed rules out what else may have stopped an allocation: a new version, a drain, a lost node, an operator, or a node that was not set up yet.
func crashed(g *state.Group, s *state.Server, alloc *fleet.Alloc) bool {
	job := g.State.Jobs[alloc.TaskGroup.Key]
	switch {
	case job == nil || job.Version != alloc.Version || !s.Node.Schedulable() || g.Now.Sub(g.State.Nomad.Since) < state.PlacementLag:
		return false
	case !alloc.Health.Good() && job.Updated == 0: // its version is healthy nowhere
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
	// One incident, such as a restart of Docker, counts once, by a job that is not excused.
	sameIncident := func(c memory.Crash) bool { return c.Server == s.ID && g.Now.Sub(c.At) < time.Minute && !excused(m, c) }
	if s.Suspect && slices.ContainsFunc(m.Crashes, sameIncident) {
		return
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

// excused reports whether the job has crashed on the older servers too: twice, or at about the same time.
func excused(m *memory.Group, crash memory.Crash) bool {
	theirs := slices.DeleteFunc(slices.Clone(m.Crashes), func(c memory.Crash) bool { return c.Key != crash.Key || c.Suspect })
	return len(theirs) > 1 || len(theirs) == 1 && theirs[0].At.Sub(crash.At).Abs() < time.Minute
}
