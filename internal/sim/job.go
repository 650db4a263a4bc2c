package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
)

// Job is a Nomad job with one task group. Its name is unique over all namespaces.
type Job struct {
	Name string
	// Namespace and Pool are "default" when empty, and Type is a service.
	Namespace, Pool string
	Type            fleet.JobType
	// Datacenter and Class, if set, are the only ones in which it runs.
	Datacenter, Class string
	// Count means nothing for a system job.
	Count, CPU, MemoryMB int
	// MaxParallel is how many allocations a drain or an update takes at once; one when zero.
	MaxParallel int
	// Port is a static port, if not zero.
	Port int
	// Driver and Volume, if set, are a task driver that it needs and a host volume that it writes to.
	Driver, Volume string
	DistinctHosts  bool
	// DistinctMeta, if set, is a key of node meta in whose value all its allocations differ.
	DistinctMeta string
	Protected    bool
	// Runtime is how long a batch allocation runs, and Shutdown how long any takes to stop.
	Runtime, Shutdown time.Duration
	// Crashes has its allocations fail before they are healthy. Uptime, if set, has a service's fail after so long.
	Crashes bool
	Uptime  time.Duration
	// RescheduleDelay is the first back-off after a crash; 30 seconds when zero.
	RescheduleDelay time.Duration
	// Poststop, if set, has a batch allocation end as failed, with a task that lives on for so long.
	Poststop time.Duration
	// PosesAs, if set, is the type that the scaler is told.
	PosesAs fleet.JobType
	// Unplaceable has Nomad find no node for it, for a cause that the scaler is not told.
	Unplaceable bool
	// Scaling is its scaling block, and NoDeployments stands for max_parallel = 0 in its update block.
	Scaling       *fleet.ScalingBlock
	NoDeployments bool
	// Busy, if set, gives the percent of its CPU that an allocation of some age uses; nil where that is not measured.
	Busy func(age time.Duration) *float64
}

type job struct {
	Job
	nomad     *Nomad
	taskGroup *fleet.TaskGroup
	// version counts every change, and release only those that need new allocations.
	version    uint64
	release    int
	deployment deployment
	submitted  time.Time
	// before and current are the last two versions.
	before, current revision
	events          []fleet.ScalingEvent
	// stable says that a deployment of this release has succeeded.
	stable, stopped bool
	allocs          []*alloc
	// vacant are allocations whose replacement is due, and delayed those that crashed and wait out their back-off.
	vacant, delayed []*alloc
	// stuck are the delayed ones of a failed deployment, which only a new version replaces.
	stuck []*alloc
	// live counts the allocs that are not stopping. Of a batch job's allocations, finished
	// ran to their end and cut were stopped or failed, and neither is run again.
	live, finished, cut int
}

type revision struct {
	count   int
	stopped bool
}

// Submit registers a job. For one that is registered already, only the new count is taken.
func (n *Nomad) Submit(spec Job) {
	if j := n.job(spec.Name); j != nil {
		n.Scale(spec.Name, spec.Count)
		return
	}
	spec.Namespace, spec.Pool = cmp.Or(spec.Namespace, "default"), cmp.Or(spec.Pool, "default")
	spec.Type, spec.MaxParallel = cmp.Or(spec.Type, fleet.Service), cmp.Or(spec.MaxParallel, 1)
	j := &job{Job: spec, nomad: n, submitted: n.world.now, stable: spec.Count > 0, current: revision{count: spec.Count}}
	n.jobs = append(n.jobs, j)
	slices.SortFunc(n.jobs, func(a, b *job) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	j.changed()
	n.schedule()
}

// Scale changes the count of a registered job. For a batch job it includes the allocations that have ended.
func (n *Nomad) Scale(name string, count int) {
	j := n.job(name)
	if j.Count == count {
		return
	}
	j.Count = count
	j.dropSurplus()
	j.newVersion(false)
}

// dropSurplus gives up what the count no longer covers: first what does not run, then the newest.
func (j *job) dropSurplus() {
	for len(j.delayed) > 0 && j.missing() < 0 {
		j.delayed[0].unwanted, j.delayed = true, j.delayed[1:]
	}
	for _, spareServing := range []bool{true, false} {
		for i := len(j.allocs) - 1; i >= 0 && j.missing() < 0; i-- {
			if a := j.allocs[i]; !spareServing || !a.serves() {
				a.stop()
			}
		}
	}
	for last := len(j.vacant) - 1; last >= max(j.missing(), 0); last-- {
		j.vacant[last].unwanted, j.vacant = true, j.vacant[:last]
	}
}

// Allocations returns how many allocations of a registered job are placed, and how many are pending for lack of room.
func (n *Nomad) Allocations(name string) (placed, pending int) {
	j := n.job(name)
	return j.live, max(j.placeable(), 0)
}

// Serving returns how many allocations of a registered job run and do their work.
func (n *Nomad) Serving(name string) int { return n.job(name).count((*alloc).serves) }

func (j *job) count(is func(*alloc) bool) (n int) {
	for _, a := range j.allocs {
		if is(a) {
			n++
		}
	}
	return n
}

func (n *Nomad) job(name string) *job {
	for _, j := range n.jobs {
		if j.Name == name {
			return j
		}
	}
	return nil
}

// changed describes the job anew, since earlier reads must stay as they were.
func (j *job) changed() {
	j.taskGroup = j.describe()
	for _, a := range j.allocs {
		a.node.snapshot = nil
	}
	j.nomad.changed()
}

func (j *job) describe() *fleet.TaskGroup {
	g := &fleet.TaskGroup{
		Key: fleet.TaskGroupKey{Namespace: j.Namespace, Job: j.Name}, Type: cmp.Or(j.PosesAs, j.Type), Protected: j.Protected,
		Version: j.version, Count: j.Count, MaxParallel: j.MaxParallel, DeploymentFailed: j.deployment.failed,
		Pool: j.Pool, Datacenters: []string{cmp.Or(j.Datacenter, "*")}, Ask: fleet.Resources{CPU: j.CPU, MemoryMB: j.MemoryMB},
	}
	g.Key.Name = g.Key.Parent().Job
	if j.Type == fleet.System {
		g.Count = 1
	}
	if j.Class != "" {
		g.Constraints = append(g.Constraints, fleet.Constraint{Left: "${node.class}", Operator: "=", Right: j.Class})
	}
	if j.DistinctHosts {
		g.Constraints = append(g.Constraints, fleet.Constraint{Operator: "distinct_hosts", Right: "true"})
	}
	if j.DistinctMeta != "" {
		g.Constraints = append(g.Constraints, fleet.Constraint{Left: "${meta." + j.DistinctMeta + "}", Operator: "distinct_property", Right: "1"})
	}
	if j.Port != 0 {
		g.StaticPorts = []int{j.Port}
	}
	if j.Driver != "" {
		g.Drivers = []string{j.Driver}
	}
	if j.Volume != "" {
		g.HostVolumes = []fleet.HostVolume{{Name: j.Volume}}
	}
	return g
}

// missing is how many allocations the job lacks, but for those that wait out a back-off.
func (j *job) missing() int {
	if j.Type == fleet.System {
		return 0
	}
	return j.Count - j.live - j.finished - j.cut - len(j.delayed)
}
