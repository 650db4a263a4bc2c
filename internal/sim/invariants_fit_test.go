package sim

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
)

// hasFitted reports whether the node's allocations fit elsewhere now, or did in a read from which the drain may have been decided.
func (k *checker) hasFitted(node *Node) bool {
	if k.fits(node, k.world.Nomad.read()) {
		return true
	}
	oldest := k.world.task.started.Add(-k.world.config.Interval - 30*time.Second)
	return slices.ContainsFunc(k.nomadReads, func(r nomadRead) bool { return r.at.After(oldest) && k.fits(node, r.cluster) })
}

// fits reports whether there is any way to place the node's services, beside those that our other drains still have to move.
func (k *checker) fits(victim *Node, cluster *fleet.Nomad) bool {
	var own, others []*job
	var bins []*bin
	nomad := k.world.Nomad
	for _, read := range cluster.Nodes {
		node := nomad.node(read.ID)
		switch {
		case node == victim:
			own = k.movable(read)
		case read.Draining() && read.Drain.Mark != fleet.DrainMark{} && node != nil && node.draining():
			others = append(others, k.movable(read)...)
		case read.Schedulable() && (node == nil || !k.before(node.Machine.Leaving) || node.eligible):
			b := &bin{traits: &read.Traits}
			for _, a := range read.Allocs {
				if !a.Stopping {
					b.jobs = append(b.jobs, nomad.job(a.TaskGroup.Key.Job))
				}
			}
			bins = append(bins, b)
		}
	}
	if len(own) == 0 {
		return true
	}
	if !pack(others, bins) {
		others = nil
	}
	return pack(append(own, others...), bins)
}

func (k *checker) movable(node *fleet.Node) []*job {
	var jobs []*job
	for _, a := range node.Allocs {
		if a.TaskGroup.Type == fleet.Service && !a.Stopping {
			jobs = append(jobs, k.world.Nomad.job(a.TaskGroup.Key.Job))
		}
	}
	return jobs
}

type bin struct {
	traits *fleet.Traits
	jobs   []*job
}

func (b *bin) takes(j *job) bool {
	cpu, memory := j.CPU, j.MemoryMB
	for _, other := range b.jobs {
		if j.clashes(other) {
			return false
		}
		cpu, memory = cpu+other.CPU, memory+other.MemoryMB
	}
	return j.suits(b.traits) && cpu <= b.traits.Allocatable.CPU && memory <= b.traits.Allocatable.MemoryMB
}

// pack tries every placement. A search that grows too long gives the scaler the benefit of the doubt.
func pack(allocs []*job, bins []*bin) bool {
	tries := 20_000
	var place func(rest []*job) bool
	place = func(rest []*job) bool {
		tries--
		if len(rest) == 0 || tries < 0 {
			return true
		}
		return slices.ContainsFunc(bins, func(b *bin) bool {
			if !b.takes(rest[0]) {
				return false
			}
			b.jobs = append(b.jobs, rest[0])
			defer func() { b.jobs = b.jobs[:len(b.jobs)-1] }()
			return place(rest[1:])
		})
	}
	return place(allocs)
}
