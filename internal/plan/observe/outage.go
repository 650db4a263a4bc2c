package observe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/text"
)

// Servers that fail one after another, or again, are one outage if they do so within this time.
const window = time.Hour

// census is how many servers are lost, of those that there were when that began.
type census struct{ lost, of, groups int }

func (c census) plus(group census) census {
	return census{c.lost + group.lost, c.of + group.of, c.groups + state.Rank(group.lost > 0)}
}

// tooMany reports whether the fault is more likely Nomad's, the network's or the cloud's than the servers' own.
func (c census) tooMany() bool { return c.lost >= 2 && 3*c.lost > c.of }

func observeOutages(st *state.State) {
	began, returned := st.Now, false
	for _, g := range st.Groups {
		for _, s := range g.Servers {
			// After an earlier return, a delete or a protection would be enough to end it.
			returned = returned || hasReturned(g, s) && s.Memory.Since.Equal(st.Now)
			s.Lost = counts(g, s) && isLost(s)
			if s.Lost {
				began = state.Earlier(began, state.Later(s.Memory.Since, st.Now.Add(-window)))
			}
		}
	}
	// Plain servers must not dilute an outage of Nomad, so its groups are also counted apart.
	var whole, clients census
	groups := make([]census, len(st.Groups))
	for i, g := range st.Groups {
		groups[i] = takeCensus(g, began)
		if g.Nomad.Enabled {
			clients = clients.plus(groups[i])
		}
		whole = whole.plus(groups[i])
	}
	for i, g := range st.Groups {
		const lost = " off, or without a ready node"
		switch own := groups[i]; {
		case g.Unread != "" || !g.NomadReadable():
			continue
		case own.lost == 0:
		case own.tooMany():
			g.Outage = fmt.Sprintf("%d of %d servers are"+lost, own.lost, own.of)
		case whole.groups >= 2 && whole.tooMany(), g.Nomad.Enabled && clients.groups >= 2 && clients.tooMany():
			g.Outage = fmt.Sprintf("%d servers in several groups are"+lost, whole.lost)
		case g.Nomad.Enabled && nomadEmpty(g):
			g.Outage = "Nomad has no ready node"
		case !g.Memory.Outage.IsZero() && !returned:
			// Only a server that returns shows that it is over, not one that is deleted, protected or bought.
			g.Outage = "the outage has left " + text.Count(own.lost, "server") + lost
		}
		if g.Outage == "" && !g.Memory.Outage.IsZero() {
			endOutage(g)
		}
		since(&g.Memory.Outage, g.Outage != "", start(g, began))
	}
}

func counts(g *state.Group, s *state.Server) bool {
	protected := s.Protected != "" && !s.Tangled // or the node may be another's
	return !s.Unlisted && !s.NeverJoined() && !protected && s.Phase != fleet.Cordoned && s.Phase != fleet.Deleting &&
		s.Memory.Failure != memory.CreateFailed && (s.Memory.Failure != memory.Off || g.RepairAfter > 0)
}

func isLost(s *state.Server) bool {
	switch s.Memory.Failure {
	case memory.Down, memory.Disconnected, memory.Off, memory.Late:
		return !s.Memory.Excused
	}
	return false
}

func hasReturned(g *state.Group, s *state.Server) bool {
	return s.Phase == fleet.Serving && s.Created.Before(g.Memory.Outage) && !s.Memory.Down.Before(g.Memory.Outage)
}

// start is when the group's outage began, if it has one. A relapse is the same outage.
func start(g *state.Group, otherwise time.Time) time.Time {
	if m := g.Memory; g.Now.Sub(m.LastOutage.To) < window {
		return cmp.Or(m.Outage, m.LastOutage.From)
	}
	return cmp.Or(g.Memory.Outage, otherwise)
}

// takeCensus leaves out the sound servers that were bought since, so that replacements do not dilute an outage.
func takeCensus(g *state.Group, began time.Time) (c census) {
	began = start(g, began)
	for _, s := range g.Servers {
		c.lost += state.Rank(s.Lost)
		c.of += state.Rank(s.Lost || counts(g, s) && s.Created.Before(began))
	}
	return c
}

// nomadEmpty reports whether Nomad has lost its state or all of its clients, going by the nodes that no census counts too.
func nomadEmpty(g *state.Group) bool {
	nodes := g.State.Nomad.Cluster.Nodes
	others := slices.ContainsFunc(nodes, func(node *fleet.Node) bool {
		s := g.State.ServerOf[node]
		return node.Eligible && (s == nil || s.Protected != "")
	})
	return !slices.ContainsFunc(nodes, func(node *fleet.Node) bool { return node.Status == fleet.NodeReady }) &&
		slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Lost && s.Status == fleet.Running && (s.Node == nil || others) })
}

// endOutage starts repair_after again, since the servers that are still lost may be about to return.
// If some have returned, the new servers that failed meanwhile say nothing of the settings.
func endOutage(g *state.Group) {
	m := g.Memory
	m.OffDeleted, m.LastOutage = time.Time{}, memory.Span{From: m.Outage, To: g.Now}
	for _, s := range g.Servers {
		switch {
		case s.Lost && s.Memory.Failure == memory.Late && s.Seen == fleet.Broken:
			s.Memory.Waited = g.JoinTimeout // or it would count as joining again
		case s.Lost:
			s.Memory.Waited = 0
		}
		first := len(m.FailedJoins) - m.JoinFailures
		if hasReturned(g, s) && m.JoinFailures > 0 && (first < 0 || !m.FailedJoins[first].At.Before(m.Outage)) {
			m.EndJoinFailures()
		}
	}
}
