package observe

import (
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// findFlaws says what is wrong with each new server, and times that.
func findFlaws(g *state.Group) {
	findShortfalls(g)
	mending := recovering(g)
	for _, s := range g.Servers {
		if s.Health == state.Unknown && !s.Memory.Flawed.IsZero() {
			s.Memory.Flawed = s.Memory.Flawed.Add(g.State.Elapsed) // it stands still while nobody can tell
		} else if !s.Leaving() {
			failing := s.Faulty() && slices.ContainsFunc(g.LoadBalancers, func(b state.Balancer) bool { return failsIn(b, s) })
			since(&s.Memory.Flawed, failing && !mending || s.Shortfall != "" || s.Blamed, g.Now)
		}
		if g.InFirstDay(s) || s.Shortfall != "" {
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
	case cordonedEarly(s) && m.WasProven:
		return "was cordoned in its first hour"
	case s.FailsIn != "" && (g.LongFlawed(s) || m.Worked == 0 && !m.Flawed.IsZero()): // one that never passed has had join_timeout already
		return "is not healthy in balancer " + s.FailsIn
	case s.FailsIn != "" && m.Failing(status.Register) && m.Backoff.Persistent() && m.Backoff.Kind != fleet.OverQuota:
		return "is refused by balancer " + s.FailsIn
	// The cause need not be known. A new leader did not see one with a lookalike arrive.
	case (m.IsNew() && !m.WasProven && !m.Passed || s.Lookalike != "" && !m.Joined) && g.PastTrialAge(s) &&
		(s.Health == state.NotReady || s.Health == state.Sick) && !s.Bystander && !slices.ContainsFunc(g.LoadBalancers, isFull):
		return "was not proven in time, and does not work"
	}
	return ""
}

// superseded reports whether the server has earlier settings, and one of the present ones has been proven.
func superseded(g *state.Group, s *state.Server) bool {
	return s.Drifted && slices.ContainsFunc(g.Servers, func(other *state.Server) bool { return other.Memory.WasProven && !other.Drifted && !other.Adopted() })
}

// fails reports whether the server is of no use now, in any way that a roll or a swap should heed. A cordon does not hide a break.
func fails(s *state.Server) bool {
	m := s.Memory
	hidden := s.Phase == fleet.Cordoned && m.Working.IsZero() && !m.Broke.IsZero()
	return s.Health == state.Broken && m.Failure != memory.CreateFailed || s.Faulty() || s.Shortfall != "" || cordonedEarly(s) || hidden
}

// cordonedEarly is a sign of its own: Nomad or a health script may have done that, for a fault that nothing else shows.
func cordonedEarly(s *state.Server) bool {
	return s.Phase == fleet.Cordoned && (s.Memory.IsNew() || s.Memory.Since.Sub(s.Created) < memory.LongestJoinBackoff)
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
