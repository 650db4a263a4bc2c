package fit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
)

// adversary is a scheduler that tries every order and every node in order to strand an allocation.
// It shares no code with the packer, and knows only the features that randomCluster uses.
type adversary struct {
	nodes  []*fleet.Node
	open   []bool
	allocs []simulatedAlloc
	seen   map[string]bool
}

type simulatedAlloc struct {
	group *fleet.TaskGroup
	node  int // -1 while it is nowhere
	// pending is true until it has been placed; mustRun is false for one that was pending anyway.
	pending, mustRun bool
}

func canStrand(c *fleet.Nomad, victims []int) bool {
	a := adversary{nodes: c.Nodes, seen: map[string]bool{}}
	for i, n := range c.Nodes {
		leaves := slices.Contains(victims, i)
		a.open = append(a.open, !leaves)
		for _, alloc := range n.Allocs {
			a.allocs = append(a.allocs, simulatedAlloc{alloc.TaskGroup, i, leaves && alloc.TaskGroup.Type == fleet.Service, true})
		}
	}
	for _, pending := range c.Pending {
		for range pending.Count {
			a.allocs = append(a.allocs, simulatedAlloc{pending.TaskGroup, -1, true, false})
		}
	}
	return a.strands()
}

func (a *adversary) strands() bool {
	var state []byte
	for _, c := range a.allocs {
		state = append(state, byte(c.node))
	}
	if a.seen[string(state)] {
		return false
	}
	a.seen[string(state)] = true
	for i, c := range a.allocs {
		if !c.pending {
			continue
		}
		placeable := false
		for n := range a.nodes {
			a.allocs[i].node = -1
			if a.open[n] && a.allows(n, c.group) && a.hasCapacity(n, c.group) && a.isDistinct(n, c.group) {
				placeable = true
				a.allocs[i].node, a.allocs[i].pending = n, false
				if a.strands() {
					return true
				}
			}
			a.allocs[i] = c
		}
		if c.mustRun && !placeable {
			return true
		}
	}
	return false
}

func (a *adversary) allows(n int, group *fleet.TaskGroup) bool {
	at := a.nodes[n]
	for _, c := range group.Constraints {
		if c.Operator == "=" && at.Meta["rack"] != c.Right {
			return false
		}
	}
	return group.Datacenters[0] == "*" || group.Datacenters[0] == at.Datacenter
}

func (a *adversary) hasCapacity(n int, group *fleet.TaskGroup) bool {
	at, groups := a.nodes[n], []*fleet.TaskGroup{group}
	for _, c := range a.allocs {
		if c.node == n {
			groups = append(groups, c.group)
			if len(group.StaticPorts) > 0 && slices.Equal(group.StaticPorts, c.group.StaticPorts) {
				return false
			}
		}
	}
	var cpu, cores, memory, gpus, volumes int
	for _, w := range groups {
		cpu, cores, memory = cpu+w.Ask.CPU+w.Ask.Cores*at.CoreMHz, cores+w.Ask.Cores, memory+w.Ask.MemoryMB
		volumes += len(w.CSIVolumes)
		for _, device := range w.Devices {
			gpus += device.Count
		}
	}
	return cpu <= at.Allocatable.CPU && cores <= at.Allocatable.Cores && memory <= at.Allocatable.MemoryMB &&
		gpus <= at.Devices[0].Count && volumes <= at.CSIPlugins[0].MaxVolumes && (at.MaxAllocs == 0 || len(groups) <= at.MaxAllocs)
}

func (a *adversary) isDistinct(n int, group *fleet.TaskGroup) bool {
	for _, rule := range group.Constraints {
		alike, limit := 0, 1
		if rule.Right == "2" {
			limit = 2
		}
		for _, c := range a.allocs {
			if c.node < 0 || c.group.Key.Job != group.Key.Job || !rule.WholeJob && c.group != group {
				continue
			}
			if rule.Operator == "distinct_hosts" && c.node == n ||
				rule.Left == "${node.datacenter}" && a.nodes[c.node].Datacenter == a.nodes[n].Datacenter ||
				rule.Operator == "distinct_property" && rule.Left == "${meta.rack}" && a.nodes[c.node].Meta["rack"] == a.nodes[n].Meta["rack"] {
				alike++
			}
		}
		if alike >= limit {
			return false
		}
	}
	return true
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomJob(r *rand.Rand, name string) []*fleet.TaskGroup {
	group := service(name, pick(r, 100, 200, 200, 300, 500, 700))
	group.Ask.CPU = pick(r, 100, 500, 1000, 2500)
	features := []func(*fleet.TaskGroup){
		apart,
		onPort(pick(r, 80, 443)),
		constrained("${meta.rack}", "=", "a"),
		constrained("${meta.rack}", "distinct_property", pick(r, "", "2")),
		constrained("${node.datacenter}", "distinct_property", "2"),
		func(w *fleet.TaskGroup) { w.Datacenters = []string{"dc1"} },
		func(w *fleet.TaskGroup) { w.Ask.CPU, w.Ask.Cores = 0, pick(r, 1, 2) },
		func(w *fleet.TaskGroup) { w.Devices = []fleet.Device{{Name: "gpu", Count: pick(r, 1, 2)}} },
	}
	for _, feature := range features {
		if r.IntN(7) == 0 {
			feature(group)
		}
	}
	if len(group.Constraints) == 0 || r.IntN(3) > 0 {
		return []*fleet.TaskGroup{group}
	}
	wholeJob("first")(group)
	second := service(name, 200, func(w *fleet.TaskGroup) { w.Constraints = group.Constraints[:1] })
	return []*fleet.TaskGroup{group, second}
}

func randomCluster(r *rand.Rand) *fleet.Nomad {
	a := adversary{}
	for range 3 + r.IntN(3) {
		n := inRack(pick(r, "a", "a", "b", "c", "d"), node(pick(r, 1000, 1500, 2000)))
		n.Datacenter, n.CoreMHz = pick(r, "dc1", "dc1", "dc2"), pick(r, 1500, 2000)
		n.Devices, n.CSIPlugins = []fleet.Device{{Name: gpuModel, Count: pick(r, 0, 2, 4)}}, pluginIn("east", pick(r, 1, 2))
		n.MaxAllocs = pick(r, 0, 0, 0, 0, 2, 3)
		a.nodes = append(a.nodes, n)
	}
	c := cluster(a.nodes...)
	for job := range 2 + r.IntN(4) {
		for _, group := range randomJob(r, fmt.Sprint("job", job)) {
			count := 1 + r.IntN(3)
			if r.IntN(4) == 0 {
				count, group.CSIVolumes = 1, []fleet.CSIVolume{volumeIn(fmt.Sprint(group.Key, group.Key.Name), "east")}
			}
			for range count {
				if n := r.IntN(len(c.Nodes)); a.allows(n, group) && a.hasCapacity(n, group) && a.isDistinct(n, group) {
					a.allocs = append(a.allocs, simulatedAlloc{group: group, node: n})
					run(c.Nodes[n], group)
				}
			}
		}
	}
	if r.IntN(6) == 0 {
		c.Pending = []fleet.Pending{{TaskGroup: randomJob(r, "waiting")[0], Count: 1 + r.IntN(2)}}
	}
	return c
}

func TestNoOrderOfPlacementStrandsWhatFits(t *testing.T) {
	const seeds, mostMoved = 6000, 6
	var fits, unsafe, needlessRefusals int
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 1))
		c := randomCluster(r)
		packer := fit.NewPacker(c, everyNode)
		var victims []int
		moved := 0
		for _, n := range r.Perm(len(c.Nodes)) {
			if total := moved + len(c.Nodes[n].Allocs); total > mostMoved {
				continue
			}
			obstacle := packer.Evacuate(c.Nodes[n])
			strands := canStrand(c, append(victims, n))
			switch {
			case obstacle == nil && strands:
				t.Fatalf("seed %d: node %d may go after %v, but some order strands work", seed, n, victims)
			case obstacle == nil:
				victims, moved = append(victims, n), moved+len(c.Nodes[n].Allocs)
				if moved > 0 {
					fits++
				}
			case strands:
				unsafe++
			default:
				needlessRefusals++
			}
		}
	}
	t.Logf("%d fit, %d were rightly refused, %d were safe but refused", fits, unsafe, needlessRefusals)
	if fits < seeds/2 || unsafe < seeds/2 {
		t.Error("the cases are one-sided")
	}
	if needlessRefusals*100 > fits {
		t.Error("more than 1% of the safe cases were refused")
	}
}
