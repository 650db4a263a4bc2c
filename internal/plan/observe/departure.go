package observe

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

func findBalancers(g *state.Group) {
	for _, settings := range g.State.Config.Balancers {
		if slices.Contains(g.Balancers, settings.Name) {
			g.LoadBalancers = append(g.LoadBalancers, balancer(g, settings))
		}
	}
}

func balancer(g *state.Group, settings *config.Balancer) state.Balancer {
	b := state.Balancer{Balancer: settings, Read: g.Account.Balancers[settings.Name], Health: map[string]fleet.Health{}}
	for _, member := range b.Read.Members {
		if member.ServerID != "" {
			b.Health[member.ServerID] = member.Health
		}
	}
	return b
}

// watchDeparture notes how far a leaving or broken server has come.
func watchDeparture(g *state.Group, s *state.Server) {
	departure, removal := &s.Memory.Departure, s.Marks.Leaving
	if removal != departure.Removal || s.Phase == fleet.Serving && removal == "" {
		*departure = memory.Departure{Removal: removal}
	}
	switch {
	case s.Seen == fleet.Leaving || s.Seen == fleet.Broken || g.State.Decommission != nil && s.Memory.Failure != "":
		watchBalancers(g, s)
	case s.Seen == fleet.Draining:
		if s.Node == nil {
			return // Nomad has not been read, and its phase is the remembered one
		}
		if s.Node.Draining() {
			departure.Deadline = s.Node.Drain.Deadline // a new leader's setting may differ from the one that it began with
		}
		if deadline := cmp.Or(departure.Deadline, g.ScaleIn.DrainDeadline); deadline > 0 {
			s.Deadline = s.Node.Drain.Started.Add(deadline)
		}
		if g.NomadDoubt() == "" {
			since(&departure.Empty, s.Node.Drained(g.Mark(s.Server), g.ScaleIn.IgnoreSystemJobs), g.Now)
			since(&departure.Idle, s.Node.DrainIdle(), g.Now)
		}
	}
}

// watchBalancers finds one that the server is not known to have left, among them those that its group no longer lists.
func watchBalancers(g *state.Group, s *state.Server) {
	departure, balancers := &s.Memory.Departure, slices.Clip(g.LoadBalancers)
	departure.Grace = max(departure.Grace, g.Grace())
	for _, settings := range g.State.Config.Balancers {
		if !slices.Contains(g.Balancers, settings.Name) &&
			slices.ContainsFunc(g.Account.Balancers[settings.Name].Members, func(m fleet.Member) bool { return m.ServerID == s.ID }) {
			balancers, departure.Grace = append(balancers, balancer(g, settings)), max(departure.Grace, settings.ConnectionGrace)
		}
	}
	for i := range balancers {
		b := &balancers[i]
		if b.Selects(s) || b.Has(s) && b.Read.Current() {
			s.Inside, departure.Deregistered = b, time.Time{}
			return
		}
		if !b.Read.Current() || b.Read.Settling || s.Doing(status.Deregister) {
			s.Inside = b
			return
		}
	}
	since(&departure.Deregistered, true, g.Now)
}

// since keeps when something began to be so, and zero while it is not.
func since(began *time.Time, so bool, now time.Time) {
	if !so {
		*began = time.Time{}
	} else if began.IsZero() {
		*began = now
	}
}
