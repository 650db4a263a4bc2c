package sim

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
)

type drain struct {
	fleet.Drain
	deadline     time.Time // zero: none
	ignoreSystem bool
	resent       bool
	// migrated are the service allocations that were healthy when it stopped them.
	migrated []*alloc
}

func (n *Node) draining() bool { return n.drain != nil && n.drain.Status == fleet.DrainRunning }

func (n *Node) drainedByScaler() bool {
	return !n.eligible && n.drain != nil && n.drain.Mark != fleet.DrainMark{}
}

func (n *Node) hasAllocations() bool {
	return slices.ContainsFunc(n.allocs, func(a *alloc) bool { return a.job.Type != fleet.System })
}

// Drain starts a drain; an operator's has no Mark. Sent again while it runs, it moves the deadline.
func (n *Node) Drain(request fleet.DrainRequest) {
	w := n.nomad.world
	if n.draining() {
		n.drain.resent = true
	} else {
		n.drain = &drain{Drain: fleet.Drain{Status: fleet.DrainRunning, Started: w.now}}
		w.After(n.nomad.DrainTime, n.nomad.schedule)
	}
	if request.Mark != (fleet.DrainMark{}) {
		n.drain.Mark = request.Mark
	}
	n.drain.Deadline = request.Deadline
	n.drain.deadline, n.drain.ignoreSystem = time.Time{}, request.IgnoreSystemJobs
	if request.Deadline != 0 {
		n.drain.deadline = w.now.Add(request.Deadline)
		w.After(request.Deadline, n.nomad.schedule)
	}
	n.Cordon()
	n.nomad.schedule()
}

// advanceDrain stops what a running drain may stop now, whether or not there is room for it elsewhere.
func (n *Node) advanceDrain() {
	now, d := n.nomad.world.now, n.drain
	overdue := !d.deadline.IsZero() && !now.Before(d.deadline)
	held := now.Sub(d.Started) < n.nomad.DrainTime || n.hasAllocations() || n.Machine.DrainEndMissed && !d.resent
	for _, a := range n.allocs {
		if a.job.Type == fleet.Service && n.status == fleet.NodeReady && !a.stopping && a.job.mayMigrate() {
			d.stop(a)
		}
	}
	if held && !overdue {
		return
	}
	// The drain is complete as soon as the rest has been told to stop.
	d.Status = fleet.DrainComplete
	n.changed()
	for _, a := range n.allocs {
		if a.job.Type != fleet.System || !d.ignoreSystem {
			d.stop(a)
		}
	}
}

func (d *drain) stop(a *alloc) {
	if a.healthy() {
		d.migrated = append(d.migrated, a)
	}
	a.stop()
}

// mayMigrate is Nomad's rule: a drain takes what is healthy beyond the count less max_parallel.
func (j *job) mayMigrate() bool { return j.count((*alloc).healthy) > max(j.Count-j.MaxParallel, 0) }

// drainOnShutdown starts the client's own drain, whose meta replaces that of any other.
func (n *Node) drainOnShutdown() {
	n.Drain(fleet.DrainRequest{Deadline: n.nomad.ShutdownDrain})
	n.drain.Mark, n.drain.OnShutdown = fleet.DrainMark{}, true
	n.changed()
}

// readWithMigrations is read for the whole cluster. Migrations are not kept, since they change with other nodes.
func (n *Node) readWithMigrations() *fleet.Node {
	if !n.drainedByScaler() || len(n.drain.migrated) == 0 {
		return n.read()
	}
	read := *n.read()
	for _, a := range n.drain.migrated {
		last := a
		for last.next != nil {
			last = last.next
		}
		if last.unwanted || a.release != a.job.release || a.job.Namespace == n.nomad.blind {
			continue
		}
		migration := fleet.Migration{Key: a.job.taskGroup.Key, Health: fleet.Untested}
		if last != a && (last.failed || !last.stopping) {
			migration.Health, migration.NodeID = last.health, last.node.ID
		}
		read.Migrations = append(read.Migrations, migration)
	}
	return &read
}
