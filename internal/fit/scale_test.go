package fit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
)

// mixedCluster returns nodes with about ten allocations each, of jobs of many sizes, a third of them constrained.
// It takes about this share of their CPU or memory, whichever is greater.
func mixedCluster(seed uint64, size, jobs int, share float64) *fleet.Nomad {
	r := rand.New(rand.NewPCG(seed, 2))
	var groups []*fleet.TaskGroup
	for job := range jobs {
		group := service(fmt.Sprint("job", job), 256+64*r.IntN(29), constrained("${attr.nomad.version}", "semver", ">= 1.4.0"))
		group.Ask.CPU, group.Ask.DiskMB, group.Drivers = 100+50*r.IntN(19), 300, []string{"docker"}
		switch job % 15 {
		case 1:
			apart(group)
		case 2:
			onPort(8000 + job)(group)
		case 3:
			constrained("${meta.rack}", "!=", fmt.Sprint(job%10))(group)
		case 4:
			constrained("${meta.rack}", "regexp", "^[0-8]")(group)
		case 5:
			constrained("${meta.rack}", "distinct_property", fmt.Sprint(size))(group)
		}
		groups = append(groups, group)
	}
	nodes := make([]*fleet.Node, size)
	for i := range nodes {
		n := inRack(fmt.Sprint(i%10), node(16000))
		n.Drivers, n.Attributes = []string{"docker"}, map[string]string{"nomad.version": "1.11.3"}
		full := share + 0.3*(r.Float64()-0.5)
		var cpu, memory int
		for job := r.IntN(jobs); ; job++ {
			group := groups[job%jobs]
			half := max(float64(cpu+group.Ask.CPU/2)/8000, float64(memory+group.Ask.MemoryMB/2)/16000)
			cpu, memory = cpu+group.Ask.CPU, memory+group.Ask.MemoryMB
			if half > full || cpu > 8000 || memory > 16000 {
				break
			}
			run(n, group)
		}
		nodes[i] = n
	}
	return cluster(nodes...)
}

// shrink tries the nodes in order until so many may go, and returns how many do.
func shrink(c *fleet.Nomad, wanted int) (gone int) {
	packer := fit.NewPacker(c, everyNode)
	for _, n := range c.Nodes {
		if gone < wanted && packer.Evacuate(n) == nil {
			gone++
		}
	}
	return gone
}

func TestOrdinaryMixedClustersShrink(t *testing.T) {
	for _, tc := range []struct {
		size   int
		share  float64
		wanted int
	}{{10, 0.7, 1}, {20, 0.8, 1}, {50, 0.75, 5}, {1000, 0.7, 100}, {1000, 0.75, 100}, {1000, 0.8, 50}} {
		for seed := range uint64(2) {
			if gone := shrink(mixedCluster(seed, tc.size, 30+tc.size/4, tc.share), tc.wanted); gone != tc.wanted {
				t.Errorf("seed %d: %d of %d nodes at %v may go, want %d", seed, gone, tc.size, tc.share, tc.wanted)
			}
		}
	}
}

func TestEqualAllocationsFillALargeClusterExactly(t *testing.T) {
	web := service("web", 100)
	nodes := make([]*fleet.Node, 2000)
	for i := range nodes {
		nodes[i] = node(1000, times(9, web)...)
	}
	if gone := shrink(cluster(nodes...), len(nodes)); gone != 200 {
		t.Errorf("%d nodes may go, want 200", gone)
	}
}

func TestAllocationsThatNeedANodeEachFillALargeClusterExactly(t *testing.T) {
	for name, rule := range map[string]func(*fleet.TaskGroup){
		"port": onPort(80), "distinct_hosts": apart, "distinct_property": constrained("${meta.rack}", "distinct_property", ""),
	} {
		web, small := service("web", 500, rule), service("small", 10)
		nodes := make([]*fleet.Node, 300)
		for i := range nodes {
			nodes[i] = inRack(fmt.Sprint(i), node(2000+10*i, small))
			if i < 200 {
				run(nodes[i], web)
			}
		}
		if gone := shrink(cluster(nodes...), len(nodes)); gone != 100 {
			t.Errorf("%s: %d nodes may go, want 100", name, gone)
		}
	}
}

func BenchmarkPacker(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		c := mixedCluster(1, size, 300, 0.7)
		b.Run(fmt.Sprintf("tenth/nodes=%d", size), func(b *testing.B) {
			for b.Loop() {
				if gone := shrink(c, size/10); gone != size/10 {
					b.Fatalf("only %d nodes may go", gone)
				}
			}
		})
		b.Run(fmt.Sprintf("all/nodes=%d", size), func(b *testing.B) {
			for b.Loop() {
				shrink(c, size)
			}
		})
	}
}

func BenchmarkRepack(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		c := mixedCluster(1, size, 300, 0.7)
		b.Run(fmt.Sprintf("nodes=%d", size), func(b *testing.B) {
			for b.Loop() {
				fit.Repack(c.Nodes)
			}
		})
	}
}

func BenchmarkSpace(b *testing.B) {
	c := mixedCluster(1, 1000, 300, 0.7)
	shape := fit.ShapeOf(c.Nodes[0])
	for b.Loop() {
		space := fit.NewSpace(c, c.Nodes)
		for pending := (fleet.Pending{TaskGroup: service("web", 500, apart), Count: 5000}); pending.Count > 0; space.Add(&shape) {
			pending.Count -= space.Place(pending)
		}
	}
}

// ownConstraints returns a cluster with one job for every three nodes. Each job avoids a node, or is pinned to three.
func ownConstraints(size int, pinned bool) (*fleet.Nomad, []*fleet.TaskGroup) {
	r := rand.New(rand.NewPCG(1, 2))
	jobs := make([]*fleet.TaskGroup, size/3+1)
	for i := range jobs {
		rule := constrained("${node.unique.name}", "!=", fmt.Sprint("node-", 3*i))
		if pinned {
			rule = constrained("${meta.rack}", "=", fmt.Sprint(i))
		}
		jobs[i] = service(fmt.Sprint("job", i), 256+32*r.IntN(24), rule)
		jobs[i].Ask.CPU = 100 + 25*r.IntN(15)
	}
	nodes := make([]*fleet.Node, size)
	for i := range nodes {
		nodes[i] = inRack(fmt.Sprint(i/3), node(16000))
		for range 10 {
			job := i / 3
			if !pinned {
				job += 1 + r.IntN(len(jobs)-1)
			}
			run(nodes[i], jobs[job%len(jobs)])
		}
	}
	return cluster(nodes...), jobs
}

func BenchmarkOwnConstraints(b *testing.B) {
	for _, pinned := range []bool{false, true} {
		for _, size := range []int{500, 5000} {
			c, jobs := ownConstraints(size, pinned)
			name := fmt.Sprintf("/pinned=%v/nodes=%d", pinned, size)
			b.Run("packer"+name, func(b *testing.B) {
				for b.Loop() {
					if gone := shrink(c, size/4); gone != size/4 {
						b.Fatalf("only %d nodes may go", gone)
					}
				}
			})
			b.Run("repack"+name, func(b *testing.B) {
				for b.Loop() {
					fit.Repack(c.Nodes)
				}
			})
			b.Run("space"+name, func(b *testing.B) {
				for b.Loop() {
					placeOrBuy(c, jobs)
				}
			})
		}
	}
}

// placeOrBuy finds room for 40 more allocations of each job.
func placeOrBuy(c *fleet.Nomad, jobs []*fleet.TaskGroup) {
	space, shape := fit.NewSpace(c, c.Nodes), fit.ShapeOf(c.Nodes[0])
	for _, job := range jobs {
		pending := fleet.Pending{TaskGroup: job, Count: 40}
		for pending.Count -= space.Place(pending); pending.Count > 0 && space.Refuses(&shape, pending) == ""; {
			space.Add(&shape)
			pending.Count -= space.Place(pending)
		}
	}
}

// The adversary's clusters are too small for the shortcuts that large ones take. Here the answer is plain: each
// job's allocations need a host, a rack or a port of their own, or all are of one size, so the last place can be counted.
func TestShortcutsForLargeClustersStopAtTheLastPlace(t *testing.T) {
	for name, tc := range map[string]struct {
		memoryMB int
		rule     func(*fleet.TaskGroup)
		want     int
	}{
		"memory":            {1000, func(*fleet.TaskGroup) {}, 300},
		"port":              {100_000, onPort(80), 200},
		"distinct_hosts":    {100_000, apart, 200},
		"distinct_property": {100_000, constrained("${meta.rack}", "distinct_property", ""), 200},
	} {
		// Of 600 nodes, the first 400 run web, and the rest as much in other jobs.
		web, nodes := service("web", 500, tc.rule), make([]*fleet.Node, 600)
		for i := range nodes {
			job := web
			if i >= 400 {
				job = service(fmt.Sprint("job", i), 500, constrained("${node.unique.name}", "!=", fmt.Sprint("gone-", i)))
			}
			nodes[i] = inRack(fmt.Sprint(i), node(tc.memoryMB, job))
		}
		// Web goes first, so the later moves harm allocations that are not their own.
		c := cluster(nodes...)
		c.Nodes = slices.Concat(nodes[:100], nodes[400:], nodes[100:400])
		if gone := shrink(c, len(nodes)); gone != tc.want {
			t.Errorf("%s: %d nodes may go, want %d", name, gone, tc.want)
		}
	}
}

func TestManySmallMovesCannotCrowdOutAnEarlierLargeOne(t *testing.T) {
	nodes := []*fleet.Node{node(1000, service("large", 1000)), node(20, times(20, service("tiny", 1))...)}
	for small := service("small", 500); len(nodes) < 400; {
		nodes = append(nodes, node(500, small))
	}
	for range 100 {
		nodes = append(nodes, node(2000))
	}
	// Three small allocations on each empty node would leave no place for the large one.
	if c := cluster(nodes...); evacuate(c, 200) != nil || evacuate(c, 302) == nil {
		t.Error("198 small allocations must be free to follow the large one, and 300 not")
	}
}
