package fit_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
)

func learnedShape() fit.Shape {
	agent := service("agent", 200, ofType(fleet.System), onPort(9100))
	n := inRack("a", node(1000, agent, service("web", 700, onPort(80))))
	n.Attributes, n.CSIPlugins = map[string]string{"unique.hostname": "old", "cpu.arch": "amd64"}, pluginIn("east", 2)
	return fit.ShapeOf(cluster(n).Nodes[0]).WithSystemJobs([]*fleet.TaskGroup{agent})
}

func guessedShape() fit.Shape {
	return fit.Shape{Guessed: true, Location: "east", Locations: []string{"east", "west"}, Traits: fleet.Traits{
		Pool: "default", Class: "web", Meta: map[string]string{"rack": "a"}, Allocatable: fleet.Resources{Cores: 2, MemoryMB: 1000},
	}}
}

func TestShapesRefuseOnlyWhatTheyKnowCannotRun(t *testing.T) {
	learned, guessed := learnedShape(), guessedShape()
	memory := func(mb int) func(*fleet.TaskGroup) { return func(w *fleet.TaskGroup) { w.Ask.MemoryMB = mb } }
	for name, tc := range map[string]struct {
		change           func(*fleet.TaskGroup)
		learned, guessed bool // whether each refuses
	}{
		"all that system jobs leave":  {memory(800), false, false},
		"more than system jobs leave": {memory(801), true, false},
		"more than the type has":      {memory(1001), true, true},
		"5,000 MHz a core":            {func(w *fleet.TaskGroup) { w.Ask.CPU = 10_000 }, true, false},
		"more than that":              {func(w *fleet.TaskGroup) { w.Ask.CPU = 10_001 }, true, true},
		"a system job's port":         {onPort(9100), true, false},
		"a service's port":            {onPort(80), false, false},
		"another pool":                {func(w *fleet.TaskGroup) { w.Pool = "gpu" }, true, true},
		"any pool":                    {func(w *fleet.TaskGroup) { w.Pool = "all" }, false, false},
		"another datacenter":          {func(w *fleet.TaskGroup) { w.Datacenters = []string{"dc2"} }, true, false},
		"another class":               {constrained("${node.class}", "=", "db"), true, true},
		"other configured meta":       {constrained("${meta.rack}", "=", "b"), true, true},
		"meta that is not configured": {constrained("${meta.disk}", "=", "ssd"), true, false},
		"another architecture":        {constrained("${attr.cpu.arch}", "=", "arm64"), true, false},
		"a driver":                    {func(w *fleet.TaskGroup) { w.Drivers = []string{"docker"} }, true, false},
		"a device":                    {func(w *fleet.TaskGroup) { w.Devices = []fleet.Device{{Name: "gpu", Count: 1}} }, true, false},
		"pinned to a node":            {constrained("${attr.unique.hostname}", "=", "old"), true, true},
		"kept off a node":             {constrained("${attr.unique.hostname}", "!=", "old"), false, false},
		"a pattern of names":          {constrained("${node.unique.name}", "regexp", "^web-"), false, false},
		"a volume here":               {mounting(volumeIn("v", "east")), false, false},
		"a volume elsewhere":          {mounting(volumeIn("v", "west")), true, true},
		"a volume in no known place":  {mounting(volumeIn("v", "shelf-3")), true, false},
		"opaque":                      {func(w *fleet.TaskGroup) { w.Opaque = "it is odd" }, false, false},
	} {
		pending := one(service("new", 1, tc.change))
		for shape, refuses := range map[*fit.Shape]bool{&learned: tc.learned, &guessed: tc.guessed} {
			space := fit.NewSpace(&fleet.Nomad{}, nil)
			space.Add(shape)
			if why, placed := shape.Refuses(pending), space.Place(pending); (why != "") != refuses || (placed == 0) != refuses {
				t.Errorf("%s, guessed %v: refused with %q, placed %d", name, shape.Guessed, why, placed)
			}
		}
	}
	if got, want := learned.Refuses(one(service("new", 801))), "needs 801 MB of memory, which a new server would not have free"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, kept := learned.Attributes["unique.hostname"]; kept {
		t.Error("the shape remembers one node's hostname")
	}
}

func TestAMovedShapeReachesTheVolumesOfItsNewLocation(t *testing.T) {
	east := learnedShape()
	west := east.MovedTo("east", "west", "dc2")
	pending := one(service("db", 1, func(w *fleet.TaskGroup) { w.Datacenters = []string{"dc2"} }))
	pending.CSIVolumes = []fleet.CSIVolume{volumeIn("db[0]", "west")}
	if why := west.Refuses(pending); why != "" {
		t.Error(why)
	}
	if east.CSIPlugins[0].Topology["location"] != "east" {
		t.Error("the original moved too")
	}
}

func TestSpaceBuysAsManyServersAsAreNeeded(t *testing.T) {
	spread := service("spread", 1, apart)
	for name, tc := range map[string]struct {
		group   *fleet.TaskGroup
		servers int
	}{
		"free room first":          {service("web", 400), 2},
		"a port":                   {service("web", 1, onPort(80)), 4},
		"distinct_hosts":           {spread, 5},
		"the limit on volumes":     {service("web", 1, mounting(volumeIn("v", "east"))), 3},
		"a property of each node":  {service("web", 1, constrained("${node.unique.name}", "distinct_property", "2")), 2},
		"reserved cores, with CPU": {service("web", 1, func(w *fleet.TaskGroup) { w.Ask.CPU, w.Ask.Cores = 0, 2 }), 4},
	} {
		c, shape := cluster(node(1000, spread, service("resident", 500))), learnedShape()
		space, servers := fit.NewSpace(c, c.Nodes), 0
		for left := 5; servers < 10; servers++ {
			left -= space.Place(fleet.Pending{TaskGroup: tc.group, Count: left})
			if left == 0 {
				break
			}
			space.Add(&shape)
		}
		if servers != tc.servers {
			t.Errorf("%s: %d servers, want %d", name, servers, tc.servers)
		}
	}
}

func TestSpaceCountsAllocationsOnNodesOutsideIt(t *testing.T) {
	racked, shape := service("racked", 1, constrained("${meta.rack}", "distinct_property", "2")), learnedShape()
	space := fit.NewSpace(cluster(inRack("a", node(1000, racked))), nil)
	space.Add(&shape)
	space.Add(&shape)
	if placed := space.Place(fleet.Pending{TaskGroup: racked, Count: 5}); placed != 1 {
		t.Errorf("placed %d more in a rack that allows 2 and has 1", placed)
	}
}

func TestSystemJobsTakeSlotsOfANewServersNodeMaxAllocs(t *testing.T) {
	seen := with(node(1000), func(n *fleet.Node) { n.MaxAllocs = 3 })
	space := fit.NewSpace(cluster(), nil)
	space.Add(new(fit.ShapeOf(seen).WithSystemJobs([]*fleet.TaskGroup{service("agent", 1, ofType(fleet.System))})))
	if placed := space.Place(fleet.Pending{TaskGroup: service("web", 1), Count: 5}); placed != 2 {
		t.Errorf("%d allocations were placed, want 2", placed)
	}
}

func TestSystemJobsCountWhereTheyAreSureToRun(t *testing.T) {
	for name, tc := range map[string]struct {
		change           func(*fleet.TaskGroup)
		learned, guessed bool // whether it counts on each
	}{
		"plain":                       {func(*fleet.TaskGroup) {}, true, true},
		"a service":                   {ofType(fleet.Service), false, false},
		"sysbatch":                    {ofType(fleet.SysBatch), false, false},
		"another pool":                {func(w *fleet.TaskGroup) { w.Pool = "gpu" }, false, false},
		"its datacenter":              {func(w *fleet.TaskGroup) { w.Datacenters = []string{"dc1"} }, true, false},
		"a driver that it has":        {func(w *fleet.TaskGroup) { w.Drivers = []string{"docker"} }, true, false},
		"a driver that it lacks":      {func(w *fleet.TaskGroup) { w.Drivers = []string{"java"} }, false, false},
		"configured meta":             {constrained("${meta.rack}", "=", "a"), true, true},
		"other meta":                  {constrained("${meta.rack}", "=", "b"), false, false},
		"an attribute":                {constrained("${attr.cpu.arch}", "=", "amd64"), true, false},
		"kept off a node":             {constrained("${node.unique.name}", "!=", "old"), true, true},
		"a pattern of names":          {constrained("${node.unique.name}", "regexp", "^db-"), false, false},
		"more than the first leaves":  {func(w *fleet.TaskGroup) { w.Ask.MemoryMB = 901 }, false, false},
		"the port that the first has": {onPort(1), false, false},
	} {
		learned, guessed := learnedShape(), guessedShape()
		learned.Drivers = []string{"docker"}
		groups := []*fleet.TaskGroup{service("first", 100, ofType(fleet.System), onPort(1)), service("second", 50, ofType(fleet.System), onPort(2), tc.change)}
		for shape, counts := range map[*fit.Shape]bool{&learned: tc.learned, &guessed: tc.guessed} {
			memoryMB, ports := 100, []int{1}
			if counts {
				memoryMB, ports = 150, []int{1, 2}
			}
			if got := shape.WithSystemJobs(groups); got.System.MemoryMB != memoryMB || !slices.Equal(got.SystemPorts, ports) {
				t.Errorf("%s, guessed %v: system jobs take %d MB and ports %v", name, shape.Guessed, got.System.MemoryMB, got.SystemPorts)
			}
		}
	}
}

func TestValuesNamedAfterTheLocationMoveWithIt(t *testing.T) {
	for value, want := range map[string]string{"fsn1": "nbg1", "eu-fsn1": "eu-nbg1", "fsn1_a,fsn1": "nbg1_a,nbg1", "fsn10": "fsn10", "xfsn1": "xfsn1"} {
		seen := fit.Shape{Traits: fleet.Traits{Datacenter: value, Meta: map[string]string{"zone": value}, Attributes: map[string]string{"zone": value}}}
		moved := seen.MovedTo("fsn1", "nbg1", "")
		if moved.Datacenter != want || moved.Meta["zone"] != want || moved.Attributes["zone"] != want || seen.Meta["zone"] != value {
			t.Errorf("%s: moved to %+v from %+v", value, moved.Traits, seen.Traits)
		}
	}
}

func TestSpaceRefusesAValueThatIsUsedUp(t *testing.T) {
	racked := service("racked", 1, constrained("${meta.rack}", "distinct_property", ""))
	c := cluster(inRack("east", node(1000, racked)))
	east := fit.ShapeOf(c.Nodes[0])
	west, space := east.MovedTo("east", "west", ""), fit.NewSpace(c, nil)
	const want = "needs a value of ${meta.rack} that is still under its limit (distinct_property), which a new server would not have"
	if here, there := space.Refuses(&east, one(racked)), space.Refuses(&west, one(racked)); here != want || there != "" {
		t.Fatalf("east: %q, west: %q", here, there)
	}
	space.Add(&west)
	if space.Place(one(racked)) != 1 || space.Refuses(&west, one(racked)) != want {
		t.Error("what was placed in the west does not count")
	}
}

func TestSpacePlacesExactlyWhatItDoesNotRefuse(t *testing.T) {
	refused := map[bool]int{}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 4))
		c := randomCluster(r)
		space := fit.NewSpace(c, nil)
		for _, n := range c.Nodes {
			for _, alloc := range n.Allocs {
				shape, pending := pick(r, fit.ShapeOf(pick(r, c.Nodes...)), guessedShape()), one(alloc.TaskGroup)
				space.Place(fleet.Pending{TaskGroup: alloc.TaskGroup, Count: 100_000}) // so that only a new server could take more
				why := space.Refuses(&shape, pending)
				refused[why != ""]++
				space.Add(&shape)
				if (space.Place(pending) == 0) != (why != "") {
					t.Fatalf("seed %d: Place disagrees with %q", seed, why)
				}
			}
		}
	}
	if min(refused[true], refused[false]) < 100 {
		t.Errorf("the cases are one-sided: %v", refused)
	}
}

func TestWhatMightFitIsNoReasonToRefuseAPurchase(t *testing.T) {
	for name, change := range map[string]func(*fleet.TaskGroup){
		"devices of two models": func(w *fleet.TaskGroup) {
			w.Devices = []fleet.Device{{Name: "gpu", Count: 2}, {Name: gpuModel, Count: 2}}
		},
		"a reserved port, on another network": func(w *fleet.TaskGroup) { w.StaticPorts, w.HostNetworks = []int{22}, []string{"public"} },
		"a system job's port, likewise":       func(w *fleet.TaskGroup) { w.StaticPorts, w.HostNetworks = []int{53}, []string{"public"} },
		"meta that holds the server's name":   constrained("${meta.host}", "distinct_property", ""),
		"kept off that name":                  constrained("${meta.host}", "!=", "web-1.internal"),
		"unique meta that is not set":         constrained("${meta.unique.pet}", "is_not_set", ""),
		"a volume in another region": mounting(fleet.CSIVolume{
			Plugin: "disks", Topologies: []fleet.Topology{{"location": "west", "region": "overseas"}},
		}),
	} {
		group := service("web", 1, change)
		c := cluster(with(node(1000, group), func(n *fleet.Node) {
			n.ServerName, n.Meta["host"], n.ReservedPorts, n.HostNetworks = "web-1", "web-1.internal", []int{22}, []string{"public"}
			n.Devices, n.CSIPlugins = []fleet.Device{{Name: gpuModel, Count: 2}, {Name: "acme/gpu/g2", Count: 2}}, pluginIn("east", 0)
		}))
		shape := fit.ShapeOf(c.Nodes[0]).MovedTo("east", "west", "").WithSystemJobs([]*fleet.TaskGroup{service("dns", 1, ofType(fleet.System), onPort(53))})
		space := fit.NewSpace(c, nil)
		why := space.Refuses(&shape, one(group))
		space.Add(&shape)
		if why != "" || space.Place(one(group)) != 1 {
			t.Errorf("%s: not placed: %s", name, why)
		}
	}
}
