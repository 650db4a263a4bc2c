package sim

import (
	"slices"

	"autoscaled/internal/fleet"
)

// schedule does all that Nomad would do now. System jobs come first, as their priority is usually highest.
func (n *Nomad) schedule() {
	for before := -1; before != n.version && !n.wiped; {
		before = n.version
		for _, j := range n.jobs {
			if j.Type == fleet.System {
				n.placeEverywhere(j)
			}
		}
		for _, j := range n.jobs {
			j.advanceDeployment()
			n.placeMissing(j)
		}
		for _, node := range n.nodes {
			if node.draining() {
				node.advanceDrain()
			}
		}
	}
}

func (n *Nomad) placeEverywhere(j *job) {
	for _, node := range n.nodes {
		if !node.runs(j) && node.takes(j) {
			node.place(j, nil)
		}
	}
}

func (n *Nomad) placeMissing(j *job) {
	for j.placeable() > 0 {
		var previous *alloc
		if len(j.vacant) > 0 {
			previous = j.vacant[0]
		}
		node := n.pick(j, previous)
		if node == nil {
			return
		}
		if previous != nil {
			j.vacant = j.vacant[1:]
		}
		node.place(j, previous)
	}
}

// pick returns any node that can take an allocation, or nil. Choosing at random makes the scaler's
// idea of what fits hold for every order of placement. The node of a crash is the last resort.
func (n *Nomad) pick(j *job, previous *alloc) (picked *Node) {
	feasible := 0
	for _, node := range n.nodes {
		switch {
		case !node.takes(j):
		case previous != nil && previous.failed && previous.node == node:
			if picked == nil {
				picked = node
			}
		default:
			feasible++
			if n.world.random.IntN(feasible) == 0 {
				picked = node
			}
		}
	}
	return picked
}

func (j *Job) suits(traits *fleet.Traits) bool {
	return j.Pool == traits.Pool && (j.Datacenter == "" || j.Datacenter == traits.Datacenter) && (j.Class == "" || j.Class == traits.Class) &&
		(j.Driver == "" || slices.Contains(traits.Drivers, j.Driver)) &&
		(j.Volume == "" || slices.Contains(traits.HostVolumes, fleet.HostVolume{Name: j.Volume})) &&
		(j.DistinctMeta == "" || traits.Meta[j.DistinctMeta] != "")
}

// clashes reports whether allocations of the two jobs cannot share a node.
func (j *job) clashes(other *job) bool {
	return j == other && j.DistinctHosts || j.Port != 0 && j.Port == other.Port
}

func (n *Node) runs(j *job) bool {
	return slices.ContainsFunc(n.allocs, func(a *alloc) bool { return a.job == j })
}

func (n *Node) takes(j *job) bool {
	if !n.schedulable() || !j.suits(&n.traits) || j.Unplaceable {
		return false
	}
	if key := j.DistinctMeta; key != "" && j.count(func(a *alloc) bool { return !a.stopping && a.node.traits.Meta[key] == n.traits.Meta[key] }) > 0 {
		return false
	}
	cpu, memory := j.CPU, j.MemoryMB
	for _, a := range n.allocs {
		if j.clashes(a.job) {
			return false
		}
		cpu, memory = cpu+a.job.CPU, memory+a.job.MemoryMB
	}
	return cpu <= n.traits.Allocatable.CPU && memory <= n.traits.Allocatable.MemoryMB
}
