package state

import (
	"cmp"
	"slices"

	"autoscaled/internal/fleet"
)

// Match finds the node of each server, and returns the server of each node. Names are not unique: a reinstalled
// server leaves a down node behind, and some clouds let servers share a name, which only their addresses then tell apart.
func Match(servers []*Server, nodes []*fleet.Node) map[*fleet.Node]*Server {
	named := make(map[string][]*Server, len(servers))
	for i, s := range servers {
		if same, ok := named[s.Name]; ok {
			named[s.Name] = append(same, s)
		} else {
			named[s.Name] = servers[i : i+1 : i+1]
		}
	}
	serverOf := make(map[*fleet.Node]*Server, len(nodes))
	for _, node := range nodes {
		for _, s := range named[node.ServerName] {
			if len(named[s.Name]) > 1 && !slices.ContainsFunc(node.Addresses, s.HasAddress) || s.Disowns(node) {
				continue
			}
			if other := serverOf[node]; other != nil {
				other.Twin, s.Twin = true, true
			}
			serverOf[node] = s
			s.Twin = s.Twin || s.Node != nil && s.Node.Status != fleet.NodeDown && node.Status != fleet.NodeDown
			if s.Node == nil || s.likelier(node, s.Node) {
				s.Node = node
			}
		}
	}
	return serverOf
}

// Disowns reports whether the server is one that we bought, and we have drained the node as another's.
func (s *Server) Disowns(node *fleet.Node) bool {
	return !node.Eligible && node.Drain != nil && !s.Adopted() &&
		node.Drain.Mark.Owner == s.Labels[fleet.LabelOwner] && node.Drain.Mark.ServerID != s.ID &&
		(s.Memory == nil || s.Memory.Node != node.ID) // a drain's meta outlasts its cancellation
}

// likelier reports whether a is more likely than b to be the node on which the server runs now.
func (s *Server) likelier(a, b *fleet.Node) bool {
	signs := func(node *fleet.Node) []int {
		live, addressed := node.Status != fleet.NodeDown, slices.ContainsFunc(node.Addresses, s.HasAddress)
		// If nothing tells which of two down nodes is its own, a cordon on either keeps it.
		cordoned := !live && !addressed && !node.Eligible && (node.Drain == nil || node.Drain.Mark.Owner == "")
		return []int{Rank(live), Rank(addressed), Rank(live && s.Marked() && !node.Eligible), Rank(cordoned)}
	}
	return cmp.Or(slices.Compare(signs(a), signs(b)), a.Registered.Compare(b.Registered)) > 0
}
