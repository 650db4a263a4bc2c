package fit_test

import (
	"testing"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
)

func TestPackerNamesWhatIsInTheWay(t *testing.T) {
	web, filler := service("web", 500), service("filler", 400)
	spread, proxy := service("web", 100, apart), service("web", 100, onPort(80))
	racked := service("web", 100, constrained("${meta.rack}", "distinct_property", ""))
	db := service("web", 100, mounting(volumeIn("data", "east")))
	trainer := service("web", 100, func(w *fleet.TaskGroup) { w.Devices = []fleet.Device{{Name: "acme/gpu", Count: 2}} })
	gpus := func(n *fleet.Node) { n.Devices = []fleet.Device{{Name: gpuModel, Count: 3}} }
	needing := func(change func(*fleet.TaskGroup)) []*fleet.Node {
		return []*fleet.Node{node(1000, service("web", 100, change)), node(1000)}
	}
	for why, nodes := range map[string][]*fleet.Node{
		"needs a node, and no other is eligible":                          {node(1000, web), with(node(1000), func(n *fleet.Node) { n.Eligible = false })},
		"needs 500 MB of memory, which no other node has free":            {node(1000, web), node(899, filler)},
		"needs 9000 MHz of CPU, which no other node has free":             needing(func(w *fleet.TaskGroup) { w.Ask.CPU = 9000 }),
		"needs 5 reserved cores, which no other node has free":            needing(func(w *fleet.TaskGroup) { w.Ask.Cores = 5 }),
		"needs the CPU of 4 reserved cores, which no other node has free": needing(func(w *fleet.TaskGroup) { w.Ask.Cores = 4 }),
		"needs 200000 MB of disk, which no other node has free":           needing(func(w *fleet.TaskGroup) { w.Ask.DiskMB = 200_000 }),
		`needs node pool "gpu", which no other node has`:                  needing(func(w *fleet.TaskGroup) { w.Pool = "gpu" }),
		"needs datacenter eu-* or us, which no other node has":            needing(func(w *fleet.TaskGroup) { w.Datacenters = []string{"eu-*", "us"} }),
		"needs the docker driver, which no other node has":                needing(func(w *fleet.TaskGroup) { w.Drivers = []string{"docker"} }),
		`needs host network "public", which no other node has`:            needing(func(w *fleet.TaskGroup) { w.HostNetworks = []string{"public"} }),
		`needs ${meta.rack} = "a\x1b[2J", which no other node has`:        needing(constrained("${meta.rack}", "=", "a\x1b[2J")),
		`needs CSI plugin "disks", which no other node has`:               needing(mounting(volumeIn("data", "east"))),
		"cannot be evaluated: it has a sticky volume":                     needing(func(w *fleet.TaskGroup) { w.Opaque = "it has a sticky volume" }),
		"cannot be evaluated: its job is gone":                            needing(func(w *fleet.TaskGroup) { w.Opaque, w.Type = "its job is gone", "" }),
		`needs writable host volume "data", which no other node has`: {
			node(1000, service("web", 1, func(w *fleet.TaskGroup) { w.HostVolumes = []fleet.HostVolume{{Name: "data"}} })),
			with(node(1000), func(n *fleet.Node) { n.HostVolumes = []fleet.HostVolume{{Name: "data", ReadOnly: true}} }),
		},
		"needs port 80, which no other node has free": {
			node(1000, proxy), node(1000, service("other", 1, onPort(80))), with(node(1000), func(n *fleet.Node) { n.ReservedPorts = []int{80} }),
		},
		"needs a node without another of its allocations (distinct_hosts), and none is left":     {node(1000, spread), node(1000, spread), node(1000, spread)},
		"needs a node without another of its allocations (distinct_hosts), and too few are left": {node(1000, spread, spread), node(1000)},
		"needs a value of ${meta.rack} that is still under its limit (distinct_property), and none is left": {
			inRack("a", node(1000, racked)), inRack("b", node(1000, racked)), inRack("b", node(1000)), node(1000),
		},
		"needs access to its CSI volume in east, which no other node has": {
			node(1000, db), with(node(1000), func(n *fleet.Node) { n.CSIPlugins = pluginIn("west", 0) }),
		},
		"needs a slot for its CSI volume, which no other suitable node has free": {
			node(1000, db), node(1000),
			with(node(1000, service("other", 1, mounting(volumeIn("logs", "east")))), func(n *fleet.Node) { n.CSIPlugins = pluginIn("east", 1) }),
		},
		"needs a node that is below its node_max_allocs, which no other node has free": {
			node(1000, web), with(node(1000, filler), func(n *fleet.Node) { n.MaxAllocs = 1 }),
		},
		"needs 2 acme/gpu devices, which no other node has free": {node(1000, trainer), with(node(1000, trainer), gpus)},
		// A good packing exists, but Nomad may put the filler on the larger node.
		"needs 500 MB of memory, which other allocations could take first on every node that has it free": {node(1000, web, filler), node(600), node(400)},
	} {
		if got := evacuate(cluster(nodes...), 1); got == nil || got.Why != why || got.TaskGroup.Job != "web" {
			t.Errorf("got %+v, want web: %s", got, why)
		}
	}
}

func TestEverydayJobsFit(t *testing.T) {
	large, small := service("large", 1000), service("small", 50)
	spread, proxy := service("spread", 100, apart), service("proxy", 100, onPort(80))
	racked := service("racked", 100, apart, constrained("${meta.rack}", "distinct_property", ""))
	east := func(n *fleet.Node) { n.CSIPlugins = pluginIn("east", 16) }
	inPool := func(n *fleet.Node) { n.Pool = "other" }
	elsewhere := service("elsewhere", 1000, func(w *fleet.TaskGroup) { w.Pool = "other" })
	for name, tc := range map[string]struct {
		victims int
		nodes   []*fleet.Node
	}{
		"mixed sizes that exactly fill one node": {1, []*fleet.Node{node(2000, large, small, small), node(1100)}},
		"large work among many small":            {1, []*fleet.Node{node(4000, append(times(19, small), large)...), node(1500), node(1500)}},
		"one free node for each copy":            {2, []*fleet.Node{node(999, spread, proxy), node(999, spread, proxy, small), node(250), node(900)}},
		"a rack that the copy itself frees":      {1, []*fleet.Node{inRack("a", node(999, racked, small)), inRack("a", node(150)), inRack("b", node(999, racked))}},
		"volumes and a port on one node": {1, []*fleet.Node{
			node(999, service("db", 100, onPort(5432), mounting(volumeIn("a", "east"))), service("queue", 100, mounting(volumeIn("b", "east")))),
			with(node(200), east),
		}},
		"two pools that shrink together": {2, []*fleet.Node{node(1000, large), with(node(1000, elsewhere), inPool), node(1000), with(node(1000), inPool)}},
		"batch, system and stopping work needs no place": {1, []*fleet.Node{with(
			node(4000, large, service("b", 999, ofType(fleet.Batch)), service("s", 999, ofType(fleet.System)), service("sb", 999, ofType(fleet.SysBatch))),
			func(n *fleet.Node) { n.Allocs[0].Stopping = true },
		)}},
		"distinct_hosts switched off": {1, []*fleet.Node{node(999, times(2, service("off", 1, constrained("", "distinct_hosts", "false")))...), node(999)}},
	} {
		if obstacle := evacuate(cluster(tc.nodes...), tc.victims); obstacle != nil {
			t.Errorf("%s: %+v", name, obstacle)
		}
	}
}

func TestAllocationsThatStayUseCapacity(t *testing.T) {
	for _, jobType := range []fleet.JobType{fleet.Service, fleet.Batch, fleet.System} {
		receiver := node(1000, service("resident", 600, ofType(jobType)))
		receiver.Allocs[0].Stopping = jobType == fleet.Service
		if evacuate(cluster(node(1000, service("web", 500)), receiver), 1) == nil {
			t.Errorf("a %s allocation took no capacity", jobType)
		}
	}
}

func TestAnOldVersionMovesAtItsOwnSize(t *testing.T) {
	victim := node(1000, service("web", 100))
	victim.Allocs[0].Uses.MemoryMB = 800
	if evacuate(cluster(victim, node(500)), 1) == nil {
		t.Error("800 MB fit into 500")
	}
}

func TestDistinctHostsOfAJobCountsAllItsGroups(t *testing.T) {
	for _, whole := range []bool{false, true} {
		front, back := service("shop", 100, apart, wholeJob("front")), service("shop", 100, apart, wholeJob("back"))
		front.Constraints[0].WholeJob, back.Constraints[0].WholeJob = whole, whole
		if refused := evacuate(cluster(node(1000, front), node(1000, back)), 1) != nil; refused != whole {
			t.Errorf("set on the job: %v, refused: %v", whole, refused)
		}
	}
}

func TestPendingAllocationsCompeteOnlyWhereTheyFit(t *testing.T) {
	for memoryMB, competes := range map[int]bool{600: true, 1001: false} {
		c := cluster(node(1000, service("web", 500)), node(1000))
		c.Pending = []fleet.Pending{{TaskGroup: service("report", memoryMB, ofType(fleet.Batch)), Count: 1_000_000}}
		if refused := evacuate(c, 1) != nil; refused != competes {
			t.Errorf("with %d MB pending, refused: %v", memoryMB, refused)
		}
	}
}

func TestOnlyAnEvacuationThatSucceedsChangesThePacker(t *testing.T) {
	web := service("web", 500)
	c := cluster(node(1000, web), node(1000, web, web), node(1000, web), node(500))
	packer := fit.NewPacker(c, func(n *fleet.Node) bool { return n == c.Nodes[3] })
	if packer.Check(c.Nodes[2]) != nil || packer.Evacuate(c.Nodes[1]) == nil {
		t.Fatal("the receiver should take one allocation, not two")
	}
	for range 2 {
		if obstacle := packer.Evacuate(c.Nodes[0]); obstacle != nil {
			t.Fatal(obstacle)
		}
	}
	if packer.Check(c.Nodes[2]) == nil {
		t.Error("the capacity was given twice")
	}
	if obstacle := packer.Evacuate(c.Nodes[3]); obstacle == nil || obstacle.TaskGroup != web.Key {
		t.Errorf("the only receiver, though empty, must stay for web: %+v", obstacle)
	}
}

func TestReservedAllocationsCompeteAndKeepTheirChance(t *testing.T) {
	web, pinned := service("web", 500), service("pinned", 1, constrained("${node.unique.name}", "=", "node-0"))
	c := cluster(node(1000, web, pinned), node(500, web), node(500), node(100))
	packer := fit.NewPacker(c, func(n *fleet.Node) bool { return n != c.Nodes[0] })
	packer.Reserve(c.Nodes[0])
	if packer.Check(c.Nodes[1]) == nil || packer.Check(c.Nodes[2]) == nil {
		t.Error("the room that a running drain needs was given away")
	}
	if obstacle := packer.Check(c.Nodes[3]); obstacle != nil {
		t.Errorf("work that this node could not take keeps it: %+v", obstacle)
	}
}

func TestACheckIsForgottenOnceAnotherNodeIsBooked(t *testing.T) {
	web := service("web", 500)
	c := cluster(node(500, web), node(500, web), node(500))
	packer := fit.NewPacker(c, everyNode)
	if obstacle := packer.Check(c.Nodes[0]); obstacle != nil {
		t.Fatal(obstacle)
	}
	packer.Reserve(c.Nodes[1])
	if packer.Evacuate(c.Nodes[0]) == nil {
		t.Error("the capacity was given twice")
	}
}

func TestAllocationsThatLinkTwoRacksCompeteInBoth(t *testing.T) {
	for _, tc := range []struct {
		freeMB int
		volume bool // makes it too unusual for the estimate
		fits   bool
	}{{10_999, false, false}, {11_000, false, true}, {10_999, true, false}, {11_000, true, true}} {
		inA, inB := service("a", 500, constrained("${meta.rack}", "=", "a")), service("b", 500, constrained("${meta.rack}", "=", "b"))
		if tc.volume {
			mounting(volumeIn("v", "east"))(inB)
		}
		c := cluster(
			inRack("a", node(500, inA)), inRack("b", node(5000, times(10, inB)...)), inRack("b", node(5000, times(10, inB)...)),
			node(500, service("anywhere", 500)), inRack("b", node(500, inB)), inRack("a", node(9000)), inRack("b", node(tc.freeMB)),
		)
		c.Nodes[6].CSIPlugins = pluginIn("east", 0)
		packer := fit.NewPacker(c, everyNode)
		for _, n := range c.Nodes[:3] {
			if obstacle := packer.Evacuate(n); obstacle != nil {
				t.Fatal(obstacle)
			}
		}
		packer.Reserve(c.Nodes[3])
		if obstacle := packer.Evacuate(c.Nodes[4]); (obstacle == nil) != tc.fits {
			t.Errorf("%+v: %+v", tc, obstacle)
		}
	}
}

func TestDistinctPropertyOfAJobCountsGroupsThatShareNoNode(t *testing.T) {
	at := func(pool, rack string, n *fleet.Node) *fleet.Node {
		n.Pool = pool
		return inRack(rack, n)
	}
	for limit, fits := range map[string]bool{"1": false, "2": true} {
		racked := constrained("${meta.rack}", "distinct_property", limit)
		front, back := service("shop", 100, racked, wholeJob("front")), service("shop", 100, racked, wholeJob("back"))
		front.Pool, back.Pool = "front", "back"
		c := cluster(at("front", "a", node(100, front)), at("back", "b", node(100, back)), at("front", "c", node(999)), at("back", "c", node(999)))
		if obstacle := evacuate(c, 2); (obstacle == nil) != fits {
			t.Errorf("with %s to a rack: %+v", limit, obstacle)
		}
	}
}

func TestNodesWithoutThePropertyAreNoPlaceForDistinctProperty(t *testing.T) {
	racked := service("racked", 100, constrained("${meta.rack}", "distinct_property", "9"))
	if evacuate(cluster(inRack("a", node(100, racked)), node(9000), node(9000)), 1) == nil {
		t.Error("it was placed on a node that is in no rack")
	}
}
