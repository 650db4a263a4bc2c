package observe

import (
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// judgeTrial goes by age too, for a daemon that did not see the server arrive.
func judgeTrial(g *state.Group, s *state.Server) {
	old := s.Replaces
	s.OnTrial = !s.Proven && !s.Memory.Passed && !s.Memory.WasProven && (s.Memory.IsNew() || !g.PastTrialAge(s) || old != nil)
	// An old server that is faulty or has begun to leave does not wait for its replacement's trial.
	trusted := !s.OnTrial || old != nil && s.Works() && (old.Leaving() || old.Faulty())
	s.Dependable = s.Phase == fleet.Serving && trusted && !s.Distrusted && (s.Proven || g.Now.Sub(s.Memory.Down) >= g.Trial)
	s.Standing = standingOf(g, s)
}

func standingOf(g *state.Group, s *state.Server) state.Standing {
	m := s.Memory
	flawed := s.Flaw != "" || !m.Flawed.IsZero() && g.InFirstDay(s)
	switch {
	case s.Phase.Arriving() && !m.Joined && s.Lookalike == "":
		return state.Awaited // its join_timeout may have begun again under a new leader
	case s.Works() && flawed:
		return state.Failed
	case s.Works() && (s.OnTrial || s.FailedBatch != "" || m.IsNew() && (!m.Passed || m.Worked < g.Memory.Outlast() || !g.Now.After(g.SettledAt(s)))):
		return state.Promising
	case s.Works() || !flawed && (m.Passed || m.WasProven && !m.IsNew()):
		return state.Established
	case (s.Phase.InSize() || s.Phase == fleet.Cordoned) && (!g.PastTrialAge(s) || s.Flaw == "" && g.Now.Sub(m.Answered) < g.JoinTimeout):
		return state.Awaited
	}
	return state.Failed
}
