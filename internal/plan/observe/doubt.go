package observe

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// watchDoubt ends the doubt about new servers once one that is newer than its cause is proven, and raises it for one that has a flaw.
func watchDoubt(g *state.Group) {
	m, lacking, mending := g.Memory, lackingADriver(g), recovering(g)
	var newest *state.Server
	for _, s := range g.Servers {
		if s.Health == state.Unknown && !s.Memory.Flawed.IsZero() {
			s.Memory.Flawed = s.Memory.Flawed.Add(g.State.Elapsed) // it stands still while nobody can tell
		} else if !s.Leaving() {
			fails := s.Faulty() && slices.ContainsFunc(g.LoadBalancers, func(b state.Balancer) bool { return failsIn(b, s) })
			since(&s.Memory.Flawed, fails && !mending || lacking[s] || s.Blamed, g.Now)
		}
		if s.Phase != fleet.Serving && !brokeEarly(s) && !unproven(g, s) || s.Adopted() {
			continue
		}
		sound := s.Memory.Passed || s.Proven && s.Memory.Worked >= m.Outlast()
		hasDrivers := s.Node == nil || g.Now.After(g.SettledAt(s)) && !lacking[s]
		if m.Doubt.Why != "" && sound && hasDrivers && g.Answers(s) {
			m.Doubt, m.Tests, m.Cleared = memory.Doubt{}, memory.Backoff{}, s.Created
		}
		// One that has shown nothing yet must not hide the flaw of the one before it.
		if (sound || s.Memory.WasProven || flawOf(g, s, lacking) != "") && (newest == nil || s.Created.After(newest.Created)) {
			newest = s
		}
	}
	// Set-up fails by chance too, so only the newest server speaks for the next, and not once a newer one has ended a doubt.
	if flaw := flawOf(g, newest, lacking); flaw != "" && !newest.Created.Before(m.Cleared) {
		m.DistrustServer("the new server "+newest.Name+" "+flaw, newest.Created, g.Now)
		m.Lasted = max(m.Lasted, lasted(newest))
	}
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

// unproven reports whether a new server has had time to prove itself, and does not work. The cause need not be known.
func unproven(g *state.Group, s *state.Server) bool {
	m := s.Memory
	untried := m.IsNew() && !m.WasProven && !m.Passed || s.Lookalike != "" && !m.Joined // a new leader did not see that one arrive
	return untried && g.Now.Sub(s.Created) > g.JoinTimeout+g.Trial &&
		(s.Health == state.NotReady || s.Health == state.Sick) && !s.Phase.Departing() && !s.Bystander && !slices.ContainsFunc(g.LoadBalancers, isFull)
}

// lasted is the age at which a server that had worked failed, if that was in its first hour or may have been.
func lasted(s *state.Server) time.Duration {
	m := s.Memory
	if age := cmp.Or(m.Flawed, m.Since).Sub(s.Created); !s.Works() && m.Worked > 0 && (m.IsNew() || age < memory.LongestJoinBackoff) {
		return age
	}
	return 0
}

// brokeEarly leaves out a failed create, which raises a doubt of its own. It goes by age too, for one that we found without a node.
func brokeEarly(s *state.Server) bool {
	young := s.Memory.IsNew() || s.Memory.Failure == memory.Late || s.Memory.Since.Sub(s.Created) < memory.LongestJoinBackoff
	return s.Phase == fleet.Broken && young && s.Memory.Failure != memory.CreateFailed
}

// flawOf says what is wrong with a new server, which may be nil. A balancer that is full has room again after a shrink.
func flawOf(g *state.Group, s *state.Server, lacking map[*state.Server]bool) string {
	switch {
	case lacking[s]:
		return "lacks a task driver that the others have"
	case s == nil || !g.InFirstDay(s):
	case s.Drifted && slices.ContainsFunc(g.Servers, func(other *state.Server) bool { return other.Memory.WasProven && !other.Drifted && !other.Adopted() }):
	case brokeEarly(s):
		how, _ := breakOf(g, s)
		return how
	case s.FailsIn != "" && (g.LongFlawed(s) || s.Memory.Worked == 0 && !s.Memory.Flawed.IsZero()): // one that never passed has had join_timeout already
		return "is not healthy in balancer " + s.FailsIn
	case s.FailsIn != "" && s.Memory.Failing(status.Register) && s.Memory.Backoff.Persistent() && s.Memory.Backoff.Kind != fleet.OverQuota:
		return "is refused by balancer " + s.FailsIn
	case unproven(g, s):
		return "has yet to work for " + text.Duration(g.Trial)
	}
	return ""
}

// lackingADriver returns the new servers without a driver that jobs use, and that half of the sound servers before them have.
// On an older server, a driver is more likely down for a moment.
func lackingADriver(g *state.Group) (lacking map[*state.Server]bool) {
	var young []*state.Server
	sound, having := 0, map[string]int{}
	count := func(s *state.Server) {
		sound++
		for _, driver := range s.Node.Drivers {
			having[driver]++
		}
	}
	for _, s := range g.Servers {
		switch {
		case s.Phase != fleet.Serving || s.Node == nil || s.Protected != "":
		case !g.InFirstDay(s) || s.Drifted || s.Adopted():
			count(s)
		case g.Now.After(g.SettledAt(s)):
			young = append(young, s)
		}
	}
	slices.SortStableFunc(young, func(a, b *state.Server) int { return a.Created.Compare(b.Created) })
	for _, s := range young {
		for driver := range g.Memory.Drivers {
			if 2*having[driver] >= max(sound, 1) && !slices.Contains(s.Node.Drivers, driver) {
				memory.Put(&lacking, s, true)
			}
		}
		if !lacking[s] {
			count(s)
		}
	}
	return lacking
}
