package fleet

import (
	"cmp"
	"net/netip"
	"time"
)

// Nomad is one complete read of a Nomad cluster. Nothing reachable from it is
// changed after the read, so successive reads may share parts.
type Nomad struct {
	// Nodes are all of the cluster's, ours or not, sorted by ID.
	Nodes []*Node
	// Pending is the service and batch allocations that Nomad could not place, sorted by TaskGroup.Key.
	Pending []Pending
	// TaskGroups are the service and system task groups that should be running, whether or not they are,
	// sorted by Key: their job is not stopped, and their count is not zero.
	TaskGroups []*TaskGroup
	// Blind says why the token may not see every namespace; empty when it does.
	Blind string
	// Scaling is nil unless the configuration scales jobs.
	Scaling *Scaling
}

// NodeStatus is Nomad's word for a node's health.
type NodeStatus string

// The statuses of a node.
const (
	NodeInitializing NodeStatus = "initializing"
	NodeReady        NodeStatus = "ready"
	NodeDown         NodeStatus = "down"
	NodeDisconnected NodeStatus = "disconnected"
)

// FailedWithin is how far back Node.Failed goes.
const FailedWithin = time.Hour

// Node is a Nomad client.
type Node struct {
	ID   string
	Name string
	// ServerName is the value that [nomad] match selects: the name of the server that this node claims to be.
	ServerName string
	Addresses  []netip.Addr
	// Registered is when the node first registered, as near as Nomad tells; zero when it does not.
	Registered time.Time
	Status     NodeStatus
	Eligible   bool
	// Protected says that the node's meta has MetaProtect.
	Protected bool
	// Drain is the current or last drain; nil if there has been none.
	Drain *Drain
	// Allocs are those whose client status is not terminal, and those whose disk a replacement has yet to copy.
	// On an ineligible node with a drain of ours, so are those with a task that is not dead yet.
	Allocs []Alloc
	// Failed are those of the last FailedWithin, in a read of the whole cluster.
	Failed []FailedAlloc
	// Migrations are set on an ineligible node with a drain of ours, and only in a read of the whole cluster.
	Migrations []Migration
	// DynamicVolumes name its dynamic host volumes, whose data would go with its server.
	DynamicVolumes []string
	Traits
}

// Traits is all that decides which allocations a node can take. A group remembers the
// traits of one node of each type, to judge servers that it has not bought yet.
type Traits struct {
	Datacenter string            `json:"datacenter"`
	Pool       string            `json:"pool"`
	Class      string            `json:"class"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Meta       map[string]string `json:"meta,omitempty"`
	// Allocatable is the node's resources less those that it reserves for itself.
	Allocatable Resources `json:"room"`
	// Reserved is what it reserves for itself.
	Reserved Resources `json:"reserved,omitzero"`
	// CoreMHz is the CPU that one reserved core takes out of Allocatable.
	CoreMHz       int   `json:"core_mhz,omitempty"`
	ReservedPorts []int `json:"reserved_ports,omitempty"`
	// MaxAllocs is the client's node_max_allocs; zero is no limit.
	MaxAllocs int `json:"max_allocs,omitempty"`
	// Drivers are the task drivers that are detected and healthy.
	Drivers      []string     `json:"drivers,omitempty"`
	HostNetworks []string     `json:"host_networks,omitempty"`
	Devices      []Device     `json:"devices,omitempty"`
	HostVolumes  []HostVolume `json:"host_volumes,omitempty"`
	// CSIPlugins are the node plugins that are healthy.
	CSIPlugins []CSIPlugin `json:"csi_plugins,omitempty"`
}

// Resources is an amount of what nodes have and allocations need.
type Resources struct {
	CPU      int `json:"cpu"`   // MHz; in TaskGroup.Ask it leaves out reserved cores, in Alloc.Uses it includes them
	Cores    int `json:"cores"` // reserved whole
	MemoryMB int `json:"memory_mb"`
	DiskMB   int `json:"disk_mb"`
}

// Device is a number of devices of one name: "vendor/type/model" on a node or
// allocation, and also "type" or "vendor/type" in an ask.
type Device struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// HostVolume is a folder that a node offers to its allocations.
type HostVolume struct {
	Name     string `json:"name"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// CSIPlugin is a storage plugin on a node.
type CSIPlugin struct {
	ID         string   `json:"id"`
	Topology   Topology `json:"topology,omitempty"`
	MaxVolumes int      `json:"max_volumes,omitempty"` // zero: no limit
}

// Topology is a place in a storage system, as its plugin's segments.
type Topology map[string]string

// DrainStatus is Nomad's word for how a drain stands.
type DrainStatus string

// The statuses of a drain. Complete does not mean that the node is empty.
const (
	DrainRunning  DrainStatus = "draining"
	DrainComplete DrainStatus = "complete"
	DrainCanceled DrainStatus = "canceled"
)

// Drain is a node's current or last drain.
type Drain struct {
	Status  DrainStatus
	Started time.Time
	// Deadline is what a running drain was given; zero with none.
	Deadline time.Duration
	// Mark is the zero value when the drain is not from an autoscaled.
	Mark DrainMark
	// OnShutdown says that the client started it itself, by drain_on_shutdown.
	OnShutdown bool
}

// DrainRequest asks Nomad to move a node's allocations off it.
type DrainRequest struct {
	Deadline         time.Duration // zero: none
	IgnoreSystemJobs bool
	Mark             DrainMark
}

// ByID is the order of Nomad.Nodes.
func ByID(a, b *Node) int { return cmp.Compare(a.ID, b.ID) }

// Draining reports whether a drain is running, whoever started it.
func (n *Node) Draining() bool { return n.Drain != nil && n.Drain.Status == DrainRunning }

// Schedulable reports whether Nomad places new allocations on the node.
func (n *Node) Schedulable() bool { return n.Status == NodeReady && n.Eligible && !n.Draining() }
