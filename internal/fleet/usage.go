package fleet

import (
	"iter"
	"slices"
	"strings"
)

// Each of these allows a nil node, which runs nothing.

// Allocations yields each of Allocs without copying it.
func (n *Node) Allocations() iter.Seq[*Alloc] {
	return func(yield func(*Alloc) bool) {
		if n == nil {
			return
		}
		for i := range n.Allocs {
			if !yield(&n.Allocs[i]) {
				return
			}
		}
	}
}

func (n *Node) count(counts func(*Alloc) bool) (count int) {
	for alloc := range n.Allocations() {
		if counts(alloc) {
			count++
		}
	}
	return count
}

func (n *Node) has(is func(*Alloc) bool) bool {
	for alloc := range n.Allocations() {
		if is(alloc) {
			return true
		}
	}
	return false
}

// BatchAllocs counts the allocations that a drain's deadline would cut short for good.
func (n *Node) BatchAllocs() int {
	return n.count(func(a *Alloc) bool { return a.TaskGroup.Type.Finishes() && !a.Stopping })
}

// Idle reports whether the node runs nothing but system jobs.
func (n *Node) Idle() bool {
	return !n.has(func(a *Alloc) bool { return !a.TaskGroup.Type.PerNode() })
}

// Runs reports whether the node has an allocation of the task group that is not stopping.
func (n *Node) Runs(key TaskGroupKey) bool {
	return n.has(func(a *Alloc) bool { return a.TaskGroup.Key == key && !a.Stopping })
}

// StillRuns reports whether the node has that allocation, and it Runs.
func (n *Node) StillRuns(id string) bool {
	return n.has(func(a *Alloc) bool { return a.ID == id && a.Runs() })
}

// Keeps reports whether the node has that allocation, and Nomad has not told it to stop.
func (n *Node) Keeps(id string) bool {
	return n.has(func(a *Alloc) bool { return a.ID == id && !a.Stopping })
}

// Failures returns the Failed of a node that may be nil.
func (n *Node) Failures() []FailedAlloc {
	if n == nil {
		return nil
	}
	return n.Failed
}

// Lists reports whether the node has that allocation, or has it among those that failed.
func (n *Node) Lists(id string) bool {
	return n.has(func(a *Alloc) bool { return a.ID == id }) || slices.ContainsFunc(n.Failed, func(a FailedAlloc) bool { return a.ID == id })
}

// Writable reports whether the node, which may be nil, has a host volume that jobs can write to.
func (n *Node) Writable() bool {
	return n != nil && slices.ContainsFunc(n.HostVolumes, func(v HostVolume) bool { return !v.ReadOnly })
}

// WrittenTo reports whether a service on the node may leave data in a host volume.
func (n *Node) WrittenTo() bool { return n.has((*Alloc).WritesToHost) }

// Serves reports whether a service allocation runs on the node.
func (n *Node) Serves() bool { return n.has((*Alloc).Serves) }

// ServesWell reports whether the node has a healthy service allocation.
func (n *Node) ServesWell() bool {
	return n.has(func(a *Alloc) bool { return a.Serves() && a.Health.Good() })
}

// Load returns how much of the node's CPU and memory is allocated, from 0 to 1.
func (n *Node) Load() (cpu, memory float64) {
	if n == nil {
		return 0, 0
	}
	for i := range n.Allocs {
		cpu += float64(n.Allocs[i].Uses.CPU)
		memory += float64(n.Allocs[i].Uses.MemoryMB)
	}
	return cpu / float64(max(1, n.Allocatable.CPU)), memory / float64(max(1, n.Allocatable.MemoryMB))
}

// WritesToHost reports whether it is a service allocation that may leave data in a host volume.
func (a *Alloc) WritesToHost() bool { return a.TaskGroup.Type.Moves() && a.TaskGroup.Writes() }

// Writes reports whether it may leave data in a host volume.
func (t *TaskGroup) Writes() bool {
	return len(t.OwnVolumes) > 0 || slices.ContainsFunc(t.HostVolumes, func(v HostVolume) bool { return !v.ReadOnly })
}

// Written returns the sources of the host volumes that it may leave data in.
func (t *TaskGroup) Written() []string {
	sources := slices.Clone(t.OwnVolumes)
	for _, v := range t.HostVolumes {
		if !v.ReadOnly {
			sources = append(sources, v.Name)
		}
	}
	return sources
}

// WritesTo reports whether it may leave data in a node's host volume of that name.
func (t *TaskGroup) WritesTo(volume string) bool {
	source, _, indexed := strings.Cut(volume, "[")
	return slices.Contains(t.HostVolumes, HostVolume{Name: volume}) || indexed && slices.Contains(t.OwnVolumes, source)
}

// SetUp returns the traits that another node of the same making would have.
func (n *Node) SetUp() Traits {
	traits := n.Traits
	traits.HostVolumes = slices.DeleteFunc(slices.Clone(traits.HostVolumes), func(v HostVolume) bool { return slices.Contains(n.DynamicVolumes, v.Name) })
	return traits
}
