package demand

import (
	"slices"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// Nomad has not tried planned allocations anywhere, so all free room counts for them, unlike for pending ones.

// leftToGroups returns the planned allocations that do not fit on nodes outside the groups that would buy for them.
func leftToGroups(st *state.State, groups []*state.Group, planned []state.Planned) (left []state.Planned) {
	outside := map[bool]*fit.Space{}
	for _, p := range planned {
		if outside[p.Dry] == nil {
			buying := map[string]bool{}
			for _, g := range groups {
				buying[g.Name] = g.Has(config.Allocation) && (g.Dry || !p.Dry)
			}
			outside[p.Dry] = fit.NewSpace(st.Nomad.Cluster, slices.DeleteFunc(slices.Clone(st.Nomad.Cluster.Nodes), func(node *fleet.Node) bool {
				return !node.Schedulable() || st.ServerOf[node] != nil && buying[st.ServerOf[node].Group()]
			}))
		}
		p.Count -= outside[p.Dry].Place(p.Pending)
		if p.Count > 0 {
			left = append(left, p)
		}
	}
	return left
}

// expectPlanned takes from the queue the planned allocations for which the nodes have room.
func (k *packer) expectPlanned(nodes []*fleet.Node) {
	var space *fit.Space
	for _, p := range k.queue {
		if !p.planned || p.Count == 0 {
			continue
		}
		if space == nil {
			space = fit.NewSpace(k.State.Nomad.Cluster, nodes)
		}
		if placed := space.Place(p.Pending); p.displaced {
			p.Count -= placed
		} else if placed > 0 {
			k.expect(p, placed)
		}
	}
}
