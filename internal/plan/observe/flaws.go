package observe

import (
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// findFlaws says what is wrong with each new server, and times that.
func findFlaws(g *state.Group) {
	compareSetUps(g)
	mending := recovering(g)
	for _, s := range g.Servers {
		if s.Health == state.Unknown && !s.Memory.Flawed.IsZero() {
			s.Memory.Flawed = s.Memory.Flawed.Add(g.State.Elapsed) // it stands still while nobody can tell
		} else if !s.Leaving() {
			fails := s.Faulty() && slices.ContainsFunc(g.LoadBalancers, func(b state.Balancer) bool { return failsIn(b, s) })
			since(&s.Memory.Flawed, fails && !mending || s.Shortfall != "" || s.Blamed, g.Now)
		}
		if g.InFirstDay(s) {
			s.Flaw = flawOf(g, s)
		}
	}
}

// flawOf leaves out a balancer that is full, which has room again after a shrink.
func flawOf(g *state.Group, s *state.Server) string {
	m := s.Memory
	switch {
	case s.Shortfall != "":
		return s.Shortfall
	case s.Phase.Departing() || superseded(g, s):
	case brokeEarly(s):
		how, _ := breakOf(g, s)
		return how
	case s.FailsIn != "" && (g.LongFlawed(s) || m.Worked == 0 && !m.Flawed.IsZero()): // one that never passed has had join_timeout already
		return "is not healthy in balancer " + s.FailsIn
	case s.FailsIn != "" && m.Failing(status.Register) && m.Backoff.Persistent() && m.Backoff.Kind != fleet.OverQuota:
		return "is refused by balancer " + s.FailsIn
	// The cause need not be known. A new leader did not see one with a lookalike arrive.
	case (m.IsNew() && !m.WasProven && !m.Passed || s.Lookalike != "" && !m.Joined) && g.PastTrialAge(s) &&
		(s.Health == state.NotReady || s.Health == state.Sick) && !s.Bystander && !slices.ContainsFunc(g.LoadBalancers, isFull):
		return "has yet to work for " + text.Duration(g.Trial)
	}
	return ""
}

// superseded reports whether the server has earlier settings, and one of the present ones has been proven.
func superseded(g *state.Group, s *state.Server) bool {
	return s.Drifted && slices.ContainsFunc(g.Servers, func(other *state.Server) bool { return other.Memory.WasProven && !other.Drifted && !other.Adopted() })
}

// brokeEarly leaves out a failed create, which raises a doubt of its own. It goes by age too, for one that we found without a node.
func brokeEarly(s *state.Server) bool {
	young := s.Memory.IsNew() || s.Memory.Failure == memory.Late || s.Memory.Since.Sub(s.Created) < memory.LongestJoinBackoff
	return s.Phase == fleet.Broken && young && s.Memory.Failure != memory.CreateFailed
}

// failsIn also holds for a new server that has never passed, and that a balancer with room leaves out. Any other that is left out has failed no check.
func failsIn(b state.Balancer, s *state.Server) bool {
	if b.Has(s) {
		return !b.Health[s.ID].Good()
	}
	return s.Memory.IsNew() && s.Memory.Worked == 0 && !isFull(b)
}

func isFull(b state.Balancer) bool {
	return b.Read.MaxMembers > 0 && len(b.Read.Members) >= b.Read.MaxMembers
}

// compareSetUps finds the Shortfall of each new server against half of the sound ones before it.
// On an older server, a driver is more likely down for a moment.
func compareSetUps(g *state.Group) {
	var young []*state.Server
	sound, matching, having, roomiest := 0, 0, map[string]int{}, map[string]int{}
	running := map[fleet.TaskGroupKey]int{}
	count := func(s *state.Server) {
		sound, matching = sound+1, matching+state.Rank(!g.Mismatches(s))
		roomiest[s.Type] = max(roomiest[s.Type], s.Node.Allocatable.MemoryMB)
		for _, driver := range s.Node.Drivers {
			having[driver]++
		}
		for _, job := range s.Memory.System {
			running[job.Key] += state.Rank(job.Steady.Equal(g.Now))
		}
	}
	for _, s := range g.Servers {
		switch {
		case s.Phase != fleet.Serving || s.Node == nil || s.Protected != "" && !s.Memory.FellShort:
		// Neither age nor an edit fixes a shortfall, and such servers must not outvote the sound ones.
		case !s.Memory.FellShort && (!g.InFirstDay(s) || g.Moved(s) || s.Adopted()):
			count(s)
		case g.Now.After(g.SettledAt(s)):
			young = append(young, s)
		}
	}
	slices.SortStableFunc(young, func(a, b *state.Server) int { return a.Created.Compare(b.Created) })
	for _, s := range young {
		lacksDriver := false
		for driver := range g.Memory.Drivers {
			lacksDriver = lacksDriver || 2*having[driver] >= max(sound, 1) && !slices.Contains(s.Node.Drivers, driver)
		}
		// Only one that Nomad has placed here counts, and not for a restart or a slow start.
		stalls := slices.ContainsFunc(s.Memory.System, func(job memory.SystemJob) bool {
			return 2*running[job.Key] >= max(sound, 1) && job.Stalled.After(job.Steady) && g.Now.Sub(state.Later(job.Steady, s.Memory.Since)) >= g.Trial
		})
		switch {
		case lacksDriver:
			s.Shortfall = "lacks a task driver that the others have"
		case g.Mismatches(s) && 2*matching >= max(sound, 1):
			s.Shortfall = "does not match the group's nomad keys, which the others do"
		case s.Node.Allocatable.MemoryMB < roomiest[s.Type] && ranBetween(g, s.Node.Allocatable.MemoryMB, roomiest[s.Type]):
			s.Shortfall = "has too little memory for a job that another of its type can run"
		case stalls:
			s.Shortfall = "does not keep a system job running that the others do"
		default:
			count(s)
		}
		s.Memory.FellShort = s.Shortfall != ""
	}
}

// ranBetween goes by what has run lately, since a job may be at zero just when its group shrinks or rolls.
func ranBetween(g *state.Group, aboveMB, mostMB int) bool {
	for mb := range g.Memory.Sizes {
		if aboveMB < mb && mb <= mostMB {
			return true
		}
	}
	return false
}
