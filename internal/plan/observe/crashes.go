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
	m.Crashes = latest(m.Crashes)
}

// latest keeps two crashes of each job on new servers, and two on older ones.
func latest(crashes []memory.Crash) []memory.Crash {
	seen := map[memory.Crash]int{}
	for i, c := range slices.Backward(crashes) {
		kind := memory.Crash{Key: c.Key, Suspect: c.Suspect}
		if seen[kind]++; seen[kind] > 2 {
			crashes = slices.Delete(crashes, i, i+1)
		}
	}
	return crashes
}

// blame takes one crash for a reason to be wary, and three, or two of one job, for the fault of the new servers,
// unless the job then crashes on the old ones too.
func blame(g *state.Group, suspicious []memory.Crash) {
	m := g.Memory
	enough := len(suspicious) > 2 || len(suspicious) == 2 && suspicious[0].Key == suspicious[1].Key
	if enough && m.Crashing.At.IsZero() {
		m.Crashing = suspicious[len(suspicious)-1]
	}
	mistaken := excused(m, m.Crashing)
	if mistaken || len(suspicious) == 0 && g.Now.Sub(m.Crashing.At) >= unstableFor {
		m.Crashing = memory.Crash{}
	}
	if m.CrashesStand(g.Now) {
		m.Wary = g.Now.Add(memory.LongestCycle)
	}
	g.Wary = len(suspicious) > 0 || g.Now.Before(m.Wary)
	for _, s := range g.Servers {
		if mistaken {
			s.Memory.Killed = time.Time{}
		}
		blameServer(g, s, suspicious)
	}
}

// blameServer remembers where the crashes were for longer than the group is held back, so that those servers still leave first.
func blameServer(g *state.Group, s *state.Server, suspicious []memory.Crash) {
	m, crashing := s.Memory, g.Memory.Crashing.At
	here := slices.ContainsFunc(suspicious, func(c memory.Crash) bool { return c.Server == s.ID })
	if here && !crashing.IsZero() {
		m.Killed = g.Now
	}
	if here || !m.Kills() {
		m.Sound = 0
	} else if s.Node.ServesWell() {
		m.Sound += g.State.Elapsed
	}
	if m.Sound >= unstableFor {
		m.Killed = time.Time{}
	}
	s.Blamed = !crashing.IsZero() && !m.Killed.Before(crashing)
	s.Distrusted = s.Suspect && !crashing.IsZero() || m.Killed.After(g.Memory.Waived)
	g.Distrusted += state.Rank(s.Distrusted)
}

// findSuspects marks the servers that may differ from older ones, and returns the oldest that has served. A protected one may be unlike all others.
func findSuspects(g *state.Group) (oldest *state.Server) {
	firstDrifted := g.Now
	for _, s := range g.Servers {
		longOut := s.Phase != fleet.Serving && !s.Leaving() && g.Now.Sub(s.Memory.Since) >= suspicion
		if !s.Memory.Joined || s.Phase == fleet.Deleting || longOut || s.Protected != "" {
			continue
		}
		if oldest == nil || s.Created.Before(oldest.Created) {
			oldest = s
		}
		if s.Drifted {
			firstDrifted = state.Earlier(firstDrifted, s.Created)
		}
	}
	for _, s := range g.Servers {
		if oldest == nil || s == oldest || s.Outdated != "" || s.Adopted() {
			continue
		}
		// An image may change under its name, and so may what user data installs.
		mayDiffer := oldest.Adopted() || s.Cheaper() && s.Choice() != oldest.Choice() || s.Created.Sub(oldest.Created) > suspicion
		s.Suspect = !s.Drifted && s.Created.After(firstDrifted) || mayDiffer && g.InFirstDay(s) || s.Memory.Kills()
	}
	return oldest
}

// isYardstick reports whether a crash on the server says that the job is at fault. The oldest may be nil.
func isYardstick(g *state.Group, s, oldest *state.Server) bool {
	return oldest != nil && !s.Memory.Kills() && (!g.InFirstDay(s) || s.Marks.Spec == oldest.Marks.Spec)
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

// noteCrash counts a service's allocation once, however often it restarts.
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
	m.Crashes = append(slices.DeleteFunc(m.Crashes, func(c memory.Crash) bool { return crash.Alloc != "" && c.Alloc == crash.Alloc }), crash)
}

// excused reports whether the job has crashed on the older servers too: twice, or at about the same time.
func excused(m *memory.Group, crash memory.Crash) bool {
	theirs, together := 0, false
	for _, c := range m.Crashes {
		if !c.Suspect && c.Key == crash.Key {
			theirs, together = theirs+1, together || c.At.Sub(crash.At).Abs() < time.Minute
		}
	}
	return theirs > 1 || together
}
