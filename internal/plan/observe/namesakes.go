package observe

import (
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// findNamesakes finds the servers that one create has made twice. Adopted servers may share a name on purpose.
func findNamesakes(g *state.Group) {
	for rest := g.Servers; len(rest) > 1; {
		n := 1
		for n < len(rest) && rest[n].Name == rest[0].Name {
			n++
		}
		same := rest[:n]
		rest = rest[n:]
		if n == 1 || slices.ContainsFunc(same, (*state.Server).Adopted) {
			continue
		}
		for i, s := range same {
			s.Namesakes = slices.Concat(same[:i], same[i+1:])
		}
		if g.Nomad.Enabled && !g.PhasesGuessed() {
			shareOutNodes(g, same)
		}
	}
}

// shareOutNodes gives each namesake one node, so that all of them can be drained: by address where that tells, and else by a guess that lasts.
func shareOutNodes(g *state.Group, same []*state.Server) {
	var nodes []*fleet.Node
	servers := slices.SortedStableFunc(slices.Values(same), func(a, b *state.Server) int { return a.Created.Compare(b.Created) })
	servers = slices.DeleteFunc(servers, func(s *state.Server) bool { return s.Status == fleet.CreateFailed || s.Status == fleet.Unfinished })
	for _, node := range g.State.Nomad.Cluster.Nodes {
		if node.ServerName != same[0].Name || !slices.ContainsFunc(same, func(s *state.Server) bool { return !s.Disowns(node) }) {
			continue
		}
		owners := slices.DeleteFunc(slices.Clone(same), func(s *state.Server) bool { return !slices.ContainsFunc(node.Addresses, s.HasAddress) })
		if len(owners) == 1 && owners[0] == g.State.ServerOf[node] {
			servers = slices.DeleteFunc(servers, func(s *state.Server) bool { return s == owners[0] })
		} else {
			nodes = append(nodes, node)
			delete(g.State.ServerOf, node)
		}
	}
	// With a live node for each, those that are down belong to namesakes that are gone.
	if live := slices.DeleteFunc(slices.Clone(nodes), func(node *fleet.Node) bool { return node.Status == fleet.NodeDown }); len(live) >= len(servers) {
		nodes = live
	}
	slices.SortStableFunc(nodes, func(a, b *fleet.Node) int { return a.Registered.Compare(b.Registered) })
	for _, s := range servers {
		s.Node, s.Twin, s.Tangled = nil, false, len(servers) > 1 && len(nodes) > 0
	}
	for _, likely := range []func(*state.Server, *fleet.Node) bool{
		func(s *state.Server, node *fleet.Node) bool { return node.DrainOf(g.Mark(s.Server)) != nil },
		func(s *state.Server, node *fleet.Node) bool { return s.Memory.Node == node.ID },
		func(s *state.Server, node *fleet.Node) bool {
			return node.Drain != nil && node.Drain.Mark.ServerID == s.ID
		},
		func(s *state.Server, node *fleet.Node) bool { return s.Marked() && !node.Eligible },
		func(_ *state.Server, node *fleet.Node) bool { return node.Status != fleet.NodeDown },
		func(*state.Server, *fleet.Node) bool { return true },
	} {
		for _, s := range servers {
			if i := slices.IndexFunc(nodes, func(node *fleet.Node) bool { return likely(s, node) && !s.Disowns(node) }); i >= 0 && s.Node == nil {
				s.Node, g.State.ServerOf[nodes[i]] = nodes[i], s
				nodes = slices.Delete(nodes, i, i+1)
			}
		}
	}
	for _, s := range servers {
		s.Twin = slices.ContainsFunc(nodes, func(node *fleet.Node) bool { return node.Status != fleet.NodeDown })
		// While it alone was listed it took another's node. Remembering that, it would pass for cordoned once that is drained.
		if m := s.Memory; s.Node == nil && slices.ContainsFunc(s.Namesakes, func(other *state.Server) bool { return other.Node != nil && other.Node.ID == m.Node }) {
			m.Node, m.Eligible = "", false
		}
	}
}

// duplicate reports whether a server is to go for the sake of a namesake: one that is protected, or older, or that cannot be told from it.
func duplicate(s *state.Server) bool {
	return s.Tangled || slices.ContainsFunc(s.Namesakes, func(other *state.Server) bool {
		older := other.Created.Before(s.Created) || other.Created.Equal(s.Created) && other.ID < s.ID
		return other.Phase == fleet.Serving && (older || s.Leaving() || other.Protected != "")
	})
}
