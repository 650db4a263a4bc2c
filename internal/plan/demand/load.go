package demand

import (
	"cmp"
	"math"
	"slices"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// amount is CPU and memory, the two things that an allocation policy's target is about.
type amount struct{ cpu, memory float64 }

func (a amount) plus(r fleet.Resources, times int) amount {
	return amount{a.cpu + float64(times*r.CPU), a.memory + float64(times*r.MemoryMB)}
}

// plusNode adds what the node's system jobs leave for other allocations.
func (a amount) plusNode(node *fleet.Node, times int) amount {
	a = a.plus(node.Allocatable, times)
	for alloc := range node.Allocations() {
		if alloc.TaskGroup.Type.PerNode() {
			a = a.plus(alloc.Uses, -times)
		}
	}
	return a
}

// share returns how much of the whole it takes, by whichever of the two is scarcer.
func (a amount) share(whole amount) float64 {
	return max(a.cpu/max(1, whole.cpu), a.memory/max(1, whole.memory))
}

// load returns placed and pending allocations as a number of full servers of the group's average size,
// or of that of its busy servers if that is larger, lest a small one that is empty keeps itself.
// The servers that are coming for the pending ones count too, or one large job would be taken for many small servers.
func (t *Target) load(k *packer, nodes []*fleet.Node, coming []*fit.Shape, pending []fleet.Pending) float64 {
	var allocatable, ofBusy amount
	coreMHz, servers, busy := 0, 0, 0
	someStay := slices.ContainsFunc(nodes, (*fleet.Node).Schedulable)
	t.used, t.allocatable = amount{}, amount{}
	for _, node := range nodes {
		for alloc := range node.Allocations() {
			if !alloc.Stopping && !alloc.TaskGroup.Type.PerNode() {
				t.used = t.used.plus(alloc.Uses, 1)
			}
		}
		if someStay && !node.Schedulable() && node.BatchAllocs() == 0 {
			continue // the size of one that leaves says nothing of those that take its allocations, but batch ones stay
		}
		allocatable, coreMHz, servers = allocatable.plusNode(node, 1), node.CoreMHz, servers+1
		if !node.Idle() {
			ofBusy, busy = ofBusy.plusNode(node, 1), busy+1
		}
		if node.Schedulable() {
			t.allocatable = t.allocatable.plusNode(node, 1)
		}
	}
	if len(nodes) == 0 || len(pending) == 0 {
		coming = nil
	}
	for _, shape := range coming {
		has := shape.Allocatable
		has.CPU = cmp.Or(has.CPU, has.Cores*coreMHz)
		allocatable, servers = allocatable.plus(has, 1).plus(shape.System, -1), servers+1
		ofBusy, busy = ofBusy.plus(has, 1).plus(shape.System, -1), busy+1
	}
	if i := slices.IndexFunc(k.onSale, func(c fleet.Choice) bool { return k.Memory.Templates[c.Type] != nil }); servers == 0 && i >= 0 && len(pending) > 0 {
		shape := k.shape(k.onSale[i])
		allocatable, coreMHz, servers = allocatable.plus(shape.Allocatable, 1).plus(shape.System, -1), shape.CoreMHz, 1
	}
	used := t.used
	for _, p := range pending {
		ask := p.TaskGroup.Ask
		ask.CPU += ask.Cores * coreMHz
		used = used.plus(ask, p.Count)
	}
	if busy == 0 {
		return float64(servers) * used.share(allocatable)
	}
	return min(float64(servers)*used.share(allocatable), float64(busy)*used.share(ofBusy))
}

// Headroom follows what a group's allocations would fill as its servers are chosen to leave.
type Headroom struct{ used, allocatable amount }

// Headroom starts from the nodes that serve.
func (t *Target) Headroom() Headroom { return Headroom{t.used, t.allocatable} }

// Without returns what is left without the server.
func (h Headroom) Without(s *state.Server) Headroom {
	if s.Node != nil {
		h.allocatable = h.allocatable.plusNode(s.Node, -1)
	}
	return h
}

// Swapped returns what there is once the server's node has other resources.
func (h Headroom) Swapped(s *state.Server, allocatable fleet.Resources) Headroom {
	if s.Node != nil {
		h.allocatable = h.allocatable.plus(s.Node.Allocatable, -1).plus(allocatable, 1)
	}
	return h
}

// Over names an allocation policy whose target is exceeded. A pin overrides them all.
// Its recommendation counts average servers, so losing a large one could have it ask for another at once.
func (h Headroom) Over(g *state.Group) string {
	const roundingError = 1e-9
	for _, rule := range g.Policies {
		if rule.Kind == config.Allocation && g.Pin == nil && 100*h.used.share(h.allocatable) > rule.Target+roundingError {
			return rule.Name
		}
	}
	return ""
}

// spareRoom is what the nodes of no group have free, up to a target. Groups of one target share it.
type spareRoom struct {
	*state.State
	spaces map[float64]*fit.Space
}

func targetOf(g *state.Group) float64 {
	target := 100.0
	for _, rule := range g.Policies {
		if rule.Kind == config.Allocation {
			target = min(target, rule.Target)
		}
	}
	return target
}

// keptFor returns how many of the nodes are needed once the absent allocations are back, and one of their jobs.
// They buy nothing, but without their room every back-off of a crashing job would delete servers, and its end buy them again.
func (r *spareRoom) keptFor(k *packer, nodes []*fleet.Node) (servers int, job string) {
	absent := r.Absent()
	if len(nodes) == 0 || len(absent) == 0 {
		return 0, ""
	}
	space, filled, next := fit.NewSpace(r.Nomad.Cluster, nodes), slices.Clone(nodes), 0
	slices.SortStableFunc(filled, func(a, b *fleet.Node) int { return state.Rank(b.Idle()) - state.Rank(a.Idle()) })
	for _, p := range absent {
		if spare := r.upTo(targetOf(k.Group)); spare != nil {
			p.Count -= spare.Place(p)
		}
		for range space.Place(p) {
			node := *filled[next]
			node.Allocs = append(slices.Clip(node.Allocs), fleet.Alloc{TaskGroup: p.TaskGroup, Uses: p.TaskGroup.Ask})
			filled[next], next, job = &node, (next+1)%len(filled), p.TaskGroup.Key.String()
		}
	}
	if job == "" {
		return 0, ""
	}
	servers, _ = fit.Repack(filled)
	return min(k.Size, max(servers, int(math.Ceil(new(Target).load(k, filled, nil, nil)*100/targetOf(k.Group))))), job
}

// relieve returns the group's nodes, without the services that would fit in the spare room.
func (r *spareRoom) relieve(g *state.Group) (nodes []*fleet.Node) {
	space := r.upTo(targetOf(g))
	if len(g.LoadBalancers) > 0 {
		space = nil // those nodes get no traffic
	}
	for _, s := range g.Servers {
		if s.Node == nil || s.Phase != fleet.Serving && !s.Leaving() {
			continue
		}
		node := s.Node
		if space != nil {
			node = new(*node)
			node.Allocs = slices.DeleteFunc(slices.Clone(node.Allocs), func(a fleet.Alloc) bool {
				return a.TaskGroup.Type.Moves() && !a.Stopping && a.TaskGroup.Opaque == "" && !a.WritesToHost() &&
					space.Place(fleet.Pending{TaskGroup: a.TaskGroup, Count: 1, CSIVolumes: a.CSIVolumes}) > 0
			})
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// upTo returns nil where every node is a group's.
func (r *spareRoom) upTo(target float64) *fit.Space {
	if space, known := r.spaces[target]; known {
		return space
	}
	var nodes []*fleet.Node
	for _, node := range r.Nomad.Cluster.Nodes {
		if r.ServerOf[node] == nil && node.Schedulable() {
			node = new(*node)
			node.Allocatable.CPU = int(float64(node.Allocatable.CPU) * target / 100)
			node.Allocatable.MemoryMB = int(float64(node.Allocatable.MemoryMB) * target / 100)
			nodes = append(nodes, node)
		}
	}
	r.spaces[target] = nil
	if len(nodes) > 0 {
		r.spaces[target] = fit.NewSpace(r.Nomad.Cluster, nodes)
	}
	return r.spaces[target]
}
