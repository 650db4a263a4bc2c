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

// observeHealth finds which servers work and which are proven, and counts the new ones that break.
func observeHealth(g *state.Group) {
	for _, s := range g.Servers {
		s.Health, s.FailsIn = healthOf(g, s)
		timeHealth(g, s)
	}
	watchChecks(g)
	for _, s := range g.Servers {
		// A replacement stops its roll even if we did not see it arrive.
		if (s.Memory.IsNew() || s.Replaces != nil) && !s.Phase.Departing() && !s.Drifted {
			judgeNew(g, s)
		}
	}
}

func healthOf(g *state.Group, s *state.Server) (_ state.Health, failsIn string) {
	m := s.Memory
	switch {
	case s.Phase == fleet.Deleting || s.Seen == fleet.Broken && !g.PhasesGuessed():
		return state.Broken, ""
	case s.Leaving() && m.Sick:
		return state.Sick, ""
	case s.Leaving():
		return state.Working, ""
	case s.Phase != fleet.Serving:
		return state.NotReady, ""
	case !g.NomadReadable():
		return state.Unknown, ""
	case m.Lacks != "":
		return state.Sick, ""
	}
	health := state.Working
	for _, b := range g.LoadBalancers {
		verdict, worked := b.Health[s.ID], !m.Working.IsZero()
		// A member gets join_timeout to pass, in which its balancer could be read, and twice that while checks have not decided.
		entered := m.Since
		if m.IsNew() || verdict != fleet.Unhealthy {
			entered = state.Later(entered, state.Earlier(b.Read.Since, g.Now.Add(-m.Awaited)))
		}
		deadline := entered.Add(g.JoinTimeout * time.Duration(1+state.Rank(verdict == fleet.Untested)))
		switch {
		case b.Read.Err != nil || b.Read.Began.IsZero() || b.Read.Missing:
			health = state.Unknown
		case verdict.Good():
		case verdict == fleet.Untested && worked && m.Answered.After(m.Since) && g.Now.Sub(m.Answered) < g.JoinTimeout:
			health = state.Unknown // some balancers forget every verdict when their members change
		case verdict == fleet.Unhealthy && (m.Worked > 0 || !m.Broke.IsZero()):
			return state.Sick, b.Name
		// A stale read may have been made before the server was listed, and so could not recognise it.
		case g.Now.After(deadline) && !m.Failing(status.Register) && (verdict != fleet.Untested || !worked) && (verdict != "" || !b.Read.Stale):
			return state.Sick, b.Name
		case health == state.Working:
			health, failsIn = state.NotReady, b.Name
			if s.Replaces != nil {
				s.Detail, s.Deadline = "waiting to be healthy in balancer "+b.Name, deadline
			}
		}
	}
	return health, failsIn
}

func timeHealth(g *state.Group, s *state.Server) {
	m := s.Memory
	if slices.ContainsFunc(g.LoadBalancers, func(b state.Balancer) bool { return b.Health[s.ID] == fleet.Healthy }) {
		m.Answered = g.Now
	}
	if s.Health == state.Working || s.Phase != fleet.Serving {
		m.Awaited = 0
	} else if s.Health == state.NotReady {
		m.Awaited += g.State.Elapsed
	}
	switch {
	case s.Health == state.Working && m.Working.IsZero():
		m.Working = g.Now
		// An old server needs no memory to be proven.
		if m.Broke.IsZero() && (!m.IsNew() || m.Worked > 0) && g.PastTrialAge(s) {
			m.Working = s.Created
		}
		learnChecked(g, s)
	case (s.Health == state.Sick || s.Health == state.Broken) && !s.Phase.Departing(),
		m.Failure == memory.Rebooted && !m.WasProven && !m.Working.IsZero(): // its node may be back before Nomad calls it down
		m.Lapses += state.Rank(m.IsNew() && !m.Working.IsZero())
		m.Working, m.Broke, m.Passed = time.Time{}, g.Now, false
	case !m.WasProven && !m.Working.IsZero() && (s.Health == state.Unknown || g.State.Elapsed == 0):
		m.Working = g.Now.Add(-m.Worked) // a trial stands still while nobody could see it fail
	}
	// One that was chosen to leave before it was proven must not be called back for having become so since.
	if s.Health == state.Working && (!s.Leaving() || m.Worked == 0) {
		m.Worked = max(g.Now.Sub(m.Working), time.Nanosecond)
	}
	s.Proven = s.Works() && m.Worked >= g.TrialOf(s)
	m.WasProven = m.WasProven || s.Proven || !m.IsNew() && s.Replaces == nil && g.PastTrialAge(s)
	// One that comes back from a drain fails its checks until its allocations have too. One that has drifted is never judged.
	if s.Phase == fleet.Draining || s.Drifted && s.Proven && g.Now.Sub(s.Created) >= memory.LongestJoinBackoff {
		m.New = fleet.Choice{}
	}
}

// judgeNew counts a new server that has broken as a failed join, and ends that count with one that has proved itself.
func judgeNew(g *state.Group, s *state.Server) {
	m := s.Memory
	var worked time.Duration
	switch {
	case s.Bystander, s.Phase == fleet.Serving && m.Failing(status.Register) && m.Backoff.Kind == fleet.OverQuota:
		worked = g.Now.Sub(m.Since) // it cannot show more than that its node is ready
	case s.Works():
		worked = m.Worked
	}
	if m.IsNew() && !m.Passed && worked > 0 && worked >= max(g.Trial, g.Memory.Outlast()) {
		pass(g, s)
	}
	if m.Passed && g.Now.Sub(s.Created) >= memory.LongestJoinBackoff {
		m.New = fleet.Choice{}
	}
	if m.Counted || m.Failure == memory.CreateFailed || s.Health != state.Broken && s.Health != state.Sick {
		return
	}
	// One that had been proven, or has taken over, may only be rebooting. It counts once it is due for repair, has long been sick, or breaks again.
	mayReboot := m.Worked > 0 && (m.Worked >= g.Trial || s.Marks.Replaces != "") && (s.Replaces == nil || !m.IsNew())
	lasts := g.LongFlawed(s) || m.Condemned || m.Waited >= cmp.Or(g.RepairAfter, g.JoinTimeout)
	if mayReboot && !lasts && m.Lapses < 2 {
		return
	}
	how, ownFault := breakOf(g, s)
	// A replacement that never passes, or fails while others pass, can replace nothing, whoever is at fault.
	useless := m.Worked == 0 || s.Bystander && slices.ContainsFunc(g.Servers, passes)
	if !ownFault && (s.Replaces == nil || !useless || g.ChecksFailing != "" || recovering(g)) {
		return
	}
	m.Counted = true
	// A swap that fails has a back-off of its own, and must not slow growth.
	if m.IsNew() && ownFault && (s.Replaces == nil || !s.Cheaper()) {
		g.Memory.JoinFailed(m, how, g.Now)
	}
	if s.Cheaper() {
		g.Memory.SwapFailed(g.Now)
	} else if s.Marks.Replaces != "" {
		g.Memory.RollStopped = "the replacement " + s.Name + " " + how
	}
}

// pass ends the count of failed joins, and shows a catalog wrong that calls the server sold out.
func pass(g *state.Group, s *state.Server) {
	m := g.Memory
	s.Memory.Passed = true
	if g.Answers(s) {
		m.Lasted = 0 // one from before the failures says nothing of the next
		m.EndJoinFailures()
	}
	m.FailedJoins = slices.DeleteFunc(m.FailedJoins, func(f memory.FailedJoin) bool { return f.Choice == s.Memory.New })
	if g.Scarce(s.Choice(), time.Hour) {
		m.InStock = g.Now
	}
}

// recovering reports whether a server has just begun to pass again, so that others may be about to.
func recovering(g *state.Group) bool {
	return slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Works() && g.Now.Sub(s.Memory.Broke) < 2*time.Minute })
}

// breakOf says how a server broke, as a phrase that follows its name, and whether that can be blamed on the server.
func breakOf(g *state.Group, s *state.Server) (how string, ownFault bool) {
	m, after := s.Memory, " before it joined"
	if m.Joined {
		after = " after working for " + text.Duration(m.Worked)
	}
	switch {
	case m.Failure == memory.Late:
		return "never joined", true
	case m.Failure == memory.Ineligible:
		return "joined ineligible, and was never marked eligible", true
	case m.Failure == memory.Off:
		return "powered off" + after, true
	case m.Failure != "":
		return "had its node go down" + after, true
	case m.Lacks != "":
		return "joined without " + m.Lacks, true
	case m.Worked == 0 && s.Bystander:
		return "did not turn healthy in balancer " + s.FailsIn + ", perhaps since Nomad has no allocation of the checked service to spare for it", false
	case m.Worked == 0:
		return "did not turn healthy in balancer " + s.FailsIn, olderPass(g, s)
	}
	return "failed the checks of balancer " + s.FailsIn + after, !s.Bystander && olderPass(g, s)
}

// olderPass reports whether the servers that came before this one pass their checks, and have for a moment.
func olderPass(g *state.Group, of *state.Server) (pass bool) {
	for _, s := range g.Servers {
		m := s.Memory
		older := s != of && (!m.IsNew() || m.Worked > 0 && s.Created.Before(of.Created))
		if older && (s.Phase == fleet.Serving || s.Leaving()) && !s.Bystander && !m.Counted {
			if g.Now.Sub(m.Broke) < time.Minute {
				return false
			}
			pass = pass || s.Works()
		}
	}
	return pass
}
