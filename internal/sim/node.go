package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"autoscaled/internal/fleet"
)

// What a node offers, by its server's type.
const (
	coreMHz    = 2500
	reservedMB = 192
	diskMB     = 40_000
)

// Node is the truth about one Nomad client.
type Node struct {
	ID      string
	Machine *Machine

	nomad      *Nomad
	traits     fleet.Traits
	registered time.Time
	status     fleet.NodeStatus
	since      time.Time // of its status
	silent     bool
	eligible   bool
	protected  bool
	drain      *drain // the current or last
	allocs     []*alloc
	// lingering are allocations that have failed, and still have a task that lives.
	lingering []*alloc
	// failed are the batch allocations that have lately failed on it.
	failed []fleet.FailedAlloc
	// volumes are the dynamic ones among its host volumes.
	volumes []string
	// ended is when an allocation of each type of job last gave its room back.
	ended    map[fleet.JobType]time.Time
	snapshot *fleet.Node // kept until the next change
}

func (n *Nomad) traitsOf(m *Machine) fleet.Traits {
	offer, as, reserved := m.cloud.Offers[m.Choice()], m.group.Nomad, cmp.Or(m.ReservesMB, reservedMB)
	traits := fleet.Traits{
		Datacenter: cmp.Or(m.group.Datacenter(m.Location), "dc1"),
		Pool:       cmp.Or(as.NodePool, "default"), Class: as.NodeClass, Meta: as.Meta, CoreMHz: coreMHz,
		Allocatable: fleet.Resources{CPU: offer.Cores * coreMHz, Cores: offer.Cores, MemoryMB: offer.MemoryMB - reserved, DiskMB: diskMB},
		Reserved:    fleet.Resources{MemoryMB: reserved},
		Drivers:     []string{"docker", "exec"},
	}
	if m.NoClass {
		traits.Class = ""
	}
	if !m.NoVolumes {
		traits.HostVolumes = slices.Clip(n.Volumes)
	}
	if m.NoDocker {
		traits.Drivers = []string{"exec"}
	}
	if n.LocationMeta != "" {
		traits.Meta = map[string]string{n.LocationMeta: m.Location}
		maps.Copy(traits.Meta, as.Meta)
	}
	return traits
}

func (n *Nomad) join(m *Machine, at time.Time) {
	m.Node = &Node{
		ID: fmt.Sprintf("%08x-%s", n.world.random.Uint32(), m.ID), Machine: m, nomad: n, registered: at,
		ended: map[fleet.JobType]time.Time{}, traits: n.traitsOf(m),
	}
	m.Node.status, m.Node.since = fleet.NodeReady, at
	m.Node.register()
}

// register adds the node to the cluster with no history, unless it is there.
func (n *Node) register() {
	if place, known := n.nomad.search(n.ID); !known {
		n.nomad.nodes = slices.Insert(n.nomad.nodes, place, n)
		n.eligible, n.drain = !n.Machine.JoinsIneligible, nil
		if n.status == fleet.NodeDown {
			n.registered = n.nomad.world.now
		}
	}
	n.setStatus(fleet.NodeReady)
}

func (n *Node) purge() {
	n.setStatus(fleet.NodeDown)
	n.nomad.nodes = slices.DeleteFunc(n.nomad.nodes, func(other *Node) bool { return other == n })
	n.changed()
	n.nomad.world.After(time.Second, func() {
		if !n.silent {
			n.register()
		}
	})
}

func (n *Node) changed() {
	n.snapshot = nil
	n.nomad.changed()
}

func (n *Node) setStatus(status fleet.NodeStatus) {
	if n.status != status {
		n.status, n.since = status, n.nomad.world.now
	}
	for status == fleet.NodeDown && len(n.allocs) > 0 {
		n.allocs[0].end()
	}
	n.changed()
	n.nomad.schedule()
}

func (n *Node) schedulable() bool { return n.status == fleet.NodeReady && n.eligible }

// Silence cuts the client off. Once its heartbeat is missed, the node is down and its allocations are lost.
func (n *Node) Silence() {
	n.silent = true
	n.nomad.world.soon(n.nomad.Heartbeat, func() {
		if n.silent && n.status != fleet.NodeDown {
			n.setStatus(fleet.NodeDown)
		}
	})
}

// Silent reports whether the client is cut off, which Nomad may not have noticed yet.
func (n *Node) Silent() bool { return n.silent }

// Disconnect cuts off a ready client whose allocations Nomad expects back.
func (n *Node) Disconnect() {
	if n.status == fleet.NodeReady && !n.silent {
		n.silent = true
		n.setStatus(fleet.NodeDisconnected)
	}
}

// Revive undoes Silence or Disconnect, if the server still runs.
func (n *Node) Revive() {
	if n.silent && n.Machine.Status == fleet.Running {
		n.silent = false
		n.register()
	}
}

// Cordon makes the node ineligible.
func (n *Node) Cordon() {
	n.eligible = false
	n.changed()
}

// Uncordon makes the node eligible, and cancels its drain.
func (n *Node) Uncordon() {
	if n.draining() {
		n.drain.Status = fleet.DrainCanceled
	}
	n.eligible = true
	n.changed()
	n.nomad.schedule()
}

// Protect sets or clears the node's protection meta.
func (n *Node) Protect(protected bool) {
	n.protected = protected
	n.changed()
}

// AddVolume gives the node a writable host volume.
func (n *Node) AddVolume(name string, dynamic bool) {
	n.traits.HostVolumes = append(slices.Clip(n.traits.HostVolumes), fleet.HostVolume{Name: name})
	if dynamic {
		n.volumes = append(slices.Clip(n.volumes), name)
	}
	n.changed()
	n.nomad.schedule()
}

func (n *Node) read() *fleet.Node {
	if n.snapshot != nil {
		return n.snapshot
	}
	name := cmp.Or(n.Machine.NodeName, n.Machine.Name)
	n.snapshot = &fleet.Node{
		ID: n.ID, Name: name, ServerName: name, Addresses: n.Machine.Private, Registered: n.registered,
		Status: n.status, Eligible: n.eligible, Protected: n.protected, DynamicVolumes: n.volumes, Traits: n.traits,
		Allocs: make([]fleet.Alloc, 0, len(n.allocs)), Failed: n.failed,
	}
	if n.drain != nil {
		n.snapshot.Drain = new(n.drain.Drain)
	}
	shown := n.allocs
	if n.drainedByScaler() {
		shown = slices.Concat(shown, n.lingering)
	}
	for _, a := range shown {
		if a.job.Namespace != n.nomad.blind {
			n.snapshot.Allocs = append(n.snapshot.Allocs, a.read())
		}
	}
	return n.snapshot
}
