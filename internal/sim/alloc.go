package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"autoscaled/internal/fleet"
)

// restartTime is how long a client restarts a crashing task before it fails the allocation.
const restartTime = 35 * time.Second

// alloc is an allocation. It holds room on its node until it has ended.
type alloc struct {
	id      string
	job     *job
	node    *Node
	placed  time.Time
	version uint64
	release int
	health  fleet.Health
	// next is its replacement, and crashes counts the failures in a row of those that it replaces.
	next    *alloc
	crashes int
	// doomed says that its tasks crash from the start, and unwanted that a lower count has done away with it.
	doomed, unwanted                 bool
	started, stopping, failed, ended bool
}

func (a *alloc) serves() bool { return a.started && !a.stopping && !a.doomed }

func (a *alloc) healthy() bool { return !a.stopping && a.health == fleet.Healthy }

// place makes an allocation of the job's newest version. It starts once the one that it replaces has ended.
func (n *Node) place(j *job, previous *alloc) {
	w := n.nomad.world
	w.serial++
	a := &alloc{id: strconv.Itoa(w.serial), job: j, node: n, placed: w.now, version: j.version, release: j.release, health: fleet.Unchecked}
	if j.Type == fleet.Service {
		a.health, a.doomed = fleet.Untested, j.Crashes || n.Machine.TasksCrash
	}
	n.allocs, j.allocs = append(n.allocs, a), append(j.allocs, a)
	j.live++
	n.changed()
	if previous != nil {
		previous.next = a
		if previous.failed {
			a.crashes = previous.crashes + 1
		}
	}
	if previous == nil || previous.ended {
		a.start()
	}
}

func (a *alloc) start() {
	a.started = true
	a.node.changed()
	switch j := a.job; {
	case j.Type == fleet.Batch && (j.Crashes || a.node.Machine.BatchFails):
		a.after(restartTime, a.fail)
	case j.Type == fleet.Batch:
		a.after(j.Runtime, a.finish)
	case a.doomed:
		a.after(restartTime, a.crash)
	case j.Type == fleet.Service:
		a.checkHealth()
		if j.Uptime > 0 {
			a.after(j.Uptime, a.crash)
		}
	}
}

// after has something happen to the allocation, unless it has been stopped by then.
func (a *alloc) after(d time.Duration, happen func()) {
	nomad := a.node.nomad
	nomad.world.After(d, func() {
		if !a.stopping {
			happen()
			nomad.schedule()
		}
	})
}

// checkHealth starts Nomad's health check anew. What is there when the world begins has passed it.
func (a *alloc) checkHealth() {
	nomad, version := a.node.nomad, a.version
	if nomad.MinHealthy == 0 || nomad.world.now.Equal(nomad.world.began) {
		a.health = fleet.Healthy
		return
	}
	a.health = fleet.Untested
	a.after(nomad.MinHealthy, func() {
		if a.version == version {
			a.health = fleet.Healthy
			a.node.changed()
		}
	})
}

// finish ends a batch allocation that has run its time.
func (a *alloc) finish() {
	j, node := a.job, a.node
	j.finished++
	a.end()
	if j.Poststop == 0 {
		return
	}
	a.failed, node.lingering = true, append(node.lingering, a)
	node.nomad.world.After(j.Poststop, func() {
		node.lingering = without(node.lingering, a)
		node.changed()
	})
}

// fail ends a batch allocation whose work is lost.
func (a *alloc) fail() {
	node := a.node
	a.job.cut++
	node.failed = append(slices.Clip(node.failed), fleet.FailedAlloc{ID: a.id, Key: a.job.taskGroup.Key, At: node.nomad.world.now})
	a.end()
	node.nomad.world.After(fleet.FailedWithin, func() {
		node.failed = node.failed[1:]
		node.changed()
	})
}

// Crash fails the oldest allocation of a registered service.
func (n *Nomad) Crash(name string) {
	if j := n.job(name); j.live > 0 {
		j.allocs[slices.IndexFunc(j.allocs, func(a *alloc) bool { return !a.stopping })].crash()
		n.schedule()
	}
}

// crash fails the allocation. Its replacement is due after a back-off that doubles, but not beyond an hour.
func (a *alloc) crash() {
	j := a.job
	a.failed, a.health = true, fleet.Unhealthy
	a.node.Machine.Crashed = cmp.Or(a.node.Machine.Crashed, j.nomad.world.now)
	a.end()
	j.noteCrash(a)
	j.delayed = append(j.delayed, a)
	first := cmp.Or(j.RescheduleDelay, 30*time.Second)
	j.nomad.world.After(max(first, min(first<<min(a.crashes, 10), time.Hour)), func() {
		if j.deployment.failed && j.scalable() && a.version == j.version {
			j.stuck = append(j.stuck, a)
		} else if slices.Contains(j.delayed, a) {
			j.delayed, j.vacant = without(j.delayed, a), append(j.vacant, a)
			j.nomad.changed()
			j.nomad.schedule()
		}
	})
}

// stop tells the allocation to stop. It holds its room until it has.
func (a *alloc) stop() {
	if a.stopping {
		return
	}
	a.vacate()
	if a.job.Type == fleet.Batch {
		a.job.cut++
	}
	a.node.changed()
	a.node.nomad.world.After(a.job.Shutdown, a.exit)
}

func (a *alloc) vacate() {
	a.stopping = true
	a.job.live--
	if a.job.Type == fleet.Service && !a.failed {
		a.job.vacant = append(a.job.vacant, a)
	}
}

// exit ends an allocation that was told to stop, once its client can hear that.
func (a *alloc) exit() {
	switch nomad := a.node.nomad; {
	case a.ended:
	case a.node.status == fleet.NodeDisconnected:
		nomad.world.After(time.Minute, a.exit)
	default:
		a.end()
		nomad.schedule()
	}
}

// end gives the allocation's room back.
func (a *alloc) end() {
	if !a.stopping {
		a.vacate()
	}
	a.ended = true
	a.node.allocs, a.job.allocs = without(a.node.allocs, a), without(a.job.allocs, a)
	a.node.ended[a.job.Type] = a.node.nomad.world.now
	a.node.changed()
	if a.next != nil && !a.next.stopping {
		a.next.start()
	}
}

func without(allocs []*alloc, a *alloc) []*alloc {
	return slices.DeleteFunc(allocs, func(other *alloc) bool { return other == a })
}

func (a *alloc) read() fleet.Alloc {
	g := a.job.taskGroup
	read := fleet.Alloc{
		ID: a.id, Name: a.job.Name, TaskGroup: g, Uses: g.Ask, Ports: g.StaticPorts,
		Status: "running", Version: a.version, Health: a.health, Stopping: a.stopping && !a.failed,
	}
	switch {
	case a.failed:
		read.Status = "failed"
	case a.node.status == fleet.NodeDisconnected:
		read.Status = "unknown"
	case !a.started:
		read.Status = "pending"
	}
	return read
}
