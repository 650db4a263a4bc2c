package fleet

import (
	"cmp"
	"strings"
	"time"
)

// JobType is Nomad's scheduler type.
type JobType string

// The types of job.
const (
	Service  JobType = "service"
	Batch    JobType = "batch"
	System   JobType = "system"
	SysBatch JobType = "sysbatch"
)

// Moves reports whether Nomad places such an allocation on another node when its own is drained.
func (t JobType) Moves() bool { return t == Service }

// Finishes reports whether such an allocation ends by itself, and is lost if a drain stops it.
func (t JobType) Finishes() bool { return t == Batch || t == SysBatch }

// PerNode reports whether such a job runs once on every node, and so is never demand.
func (t JobType) PerNode() bool { return t == System || t == SysBatch }

// TaskGroupKey names one task group of one job.
type TaskGroupKey struct {
	Namespace string `json:"namespace"`
	Job       string `json:"job"`
	Name      string `json:"task_group"`
}

// String names the job as an operator would look it up.
func (k TaskGroupKey) String() string {
	if k.Namespace == "" || k.Namespace == "default" {
		return k.Job
	}
	return k.Job + " (namespace " + k.Namespace + ")"
}

// Parent takes each launch of a periodic or parameterized job for that job.
func (k TaskGroupKey) Parent() TaskGroupKey {
	k.Job, _, _ = strings.Cut(k.Job, "/periodic-")
	k.Job, _, _ = strings.Cut(k.Job, "/dispatch-")
	return k
}

// Compare is the order of all lists of task groups.
func (k TaskGroupKey) Compare(other TaskGroupKey) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Job, other.Job), cmp.Compare(k.Name, other.Name))
}

// TaskGroup is what one allocation needs from a node, by its job's current version.
// Within one read, all allocations of a task group share one *TaskGroup.
type TaskGroup struct {
	Key     TaskGroupKey
	Version uint64
	Type    JobType
	// Count is how many allocations a service should have, and MaxParallel how many of them a drain may move at once.
	Count, MaxParallel int
	// DeploymentFailed says that the deployment of this version has failed. It may be false once no older allocation is left.
	DeploymentFailed bool
	// Protected says that the job's meta has MetaProtect.
	Protected bool
	// Opaque says why its placement cannot be judged; empty when it can.
	Opaque string

	Pool        string   // "all" takes any
	Datacenters []string // may hold * wildcards
	// Constraints are those of the job, the task group and its tasks, with the ones that Nomad implies.
	Constraints []Constraint
	Drivers     []string
	// Ask is the largest need over the tasks' lifecycle phases.
	Ask          Resources
	StaticPorts  []int
	HostNetworks []string
	Devices      []Device
	HostVolumes  []HostVolume
	// OwnVolumes are the writable host volumes of which each allocation has its own, such as db for db[0].
	OwnVolumes []string
	// CSIVolumes are those that every allocation needs. Volumes of a single one are on its Alloc or Pending.
	CSIVolumes []CSIVolume
}

// Constraint is a Nomad constraint, distinct_hosts and distinct_property included.
type Constraint struct {
	Left, Operator, Right string
	// WholeJob says that it was set on the job, so the distinct operators count all of its task groups.
	WholeJob bool
}

// CSIVolume is a volume that only some nodes can reach.
type CSIVolume struct {
	ID     string
	Plugin string
	// Topologies are the places that can reach it; none means everywhere.
	Topologies []Topology
}

// Alloc is an allocation that holds resources on a node.
type Alloc struct {
	// What every pass reads of every allocation comes first, to share cache lines.

	TaskGroup *TaskGroup // never nil: one whose job cannot be read is Opaque
	// Stopping says that Nomad has told it to stop, so it needs no new place. It may still be running.
	Stopping bool
	// Status is Nomad's client status: pending, running or unknown; complete or failed while its disk is copied or a task lives.
	Status string
	// Version is that of the job which it runs.
	Version uint64
	// Health is Nomad's verdict for deployments and drains: Untested until there is one, and Unchecked if none will come.
	Health Health
	// Uses, Ports and Devices are what it holds now, which differs from TaskGroup during an update.
	Uses    Resources
	Ports   []int
	Devices []Device
	// CSIVolumes are its own (per_alloc) volumes.
	CSIVolumes []CSIVolume

	ID, Name string
}

// Runs reports whether it runs, and Nomad has found no fault with it.
func (a *Alloc) Runs() bool { return a.Status == "running" && !a.Stopping && a.Health != Unhealthy }

// Serves reports whether it is a service allocation that Runs.
func (a *Alloc) Serves() bool { return a.TaskGroup.Type == Service && a.Runs() }

// FailedAlloc is a batch allocation that has failed.
type FailedAlloc struct {
	ID  string
	Key TaskGroupKey
	At  time.Time
}

// Migration is a service allocation that was healthy until a drain stopped it, and that its job still wants unchanged.
type Migration struct {
	Key TaskGroupKey
	// Health is that of the allocation in its place: Untested until there is one with a verdict, and Unhealthy if it has failed.
	Health Health
	// NodeID is where that one was placed; empty while there is none.
	NodeID string
}

// Pending is allocations of one task group that Nomad could not place.
type Pending struct {
	TaskGroup *TaskGroup
	Count     int
	// CSIVolumes are the allocation's own (per_alloc) volumes. Such a task group has one Pending for each.
	CSIVolumes []CSIVolume
}
