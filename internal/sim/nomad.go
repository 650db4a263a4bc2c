package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
)

// Nomad is a cluster with a scheduler of its own. It implements scaler.Nomad.
type Nomad struct {
	// Join is from a server's running until its node is ready.
	Join time.Duration
	// Heartbeat is how long a silent node still counts as ready.
	Heartbeat time.Duration
	// DrainTime is the least that a drain takes, short of its deadline.
	DrainTime time.Duration
	// MinHealthy is from the start or update of a service allocation until it is healthy.
	MinHealthy time.Duration
	// ShutdownDrain is the deadline of the clients' drain_on_shutdown; zero where they have none.
	ShutdownDrain time.Duration
	// Volumes are the static host volumes that new nodes register with.
	Volumes []fleet.HostVolume
	// LocationMeta, if set, is a key of node meta that clients set to their server's location.
	LocationMeta string
	// Skew is how far its clock is ahead, in scaling events.
	Skew time.Duration

	world *World
	nodes []*Node // sorted by ID
	jobs  []*job  // sorted by key
	// blind is the namespace that the token cannot see, if any.
	blind string
	// wiped says that it knows no jobs.
	wiped bool
	// version counts changes, and snapshot is kept until the next.
	version  int
	snapshot *fleet.Nomad
}

// Nodes returns the nodes that Nomad knows. The slice is good until the next change.
func (n *Nomad) Nodes() []*Node { return n.nodes }

// Blind hides one namespace's jobs from the token; the empty name hides none.
func (n *Nomad) Blind(namespace string) {
	n.blind = namespace
	for _, node := range n.nodes {
		node.snapshot = nil
	}
	n.changed()
}

// Wipe has Nomad lose its jobs until Restore, and each node until that is revived.
func (n *Nomad) Wipe() {
	n.wiped = true
	for _, node := range slices.Clone(n.nodes) {
		node.silent = true
		node.purge()
	}
	n.changed()
}

// Restore submits the jobs again that Wipe lost.
func (n *Nomad) Restore() {
	n.wiped = false
	n.changed()
	n.schedule()
}

func (n *Nomad) changed() {
	n.version++
	n.snapshot = nil
}

func (n *Nomad) search(id string) (int, bool) {
	return slices.BinarySearchFunc(n.nodes, id, func(node *Node, id string) int { return strings.Compare(node.ID, id) })
}

func (n *Nomad) node(id string) *Node {
	if i, found := n.search(id); found {
		return n.nodes[i]
	}
	return nil
}

func (n *Nomad) blindness() string {
	if n.blind == "" {
		return ""
	}
	return "the token cannot read jobs in the namespace " + n.blind
}

func (n *Nomad) read() *fleet.Nomad {
	if n.snapshot != nil {
		return n.snapshot
	}
	n.snapshot = &fleet.Nomad{Nodes: make([]*fleet.Node, len(n.nodes)), Blind: n.blindness()}
	for i, node := range n.nodes {
		n.snapshot.Nodes[i] = node.readWithMigrations()
	}
	if n.world.config.Jobs.Enabled() {
		n.snapshot.Scaling = n.readScaling()
	}
	for _, j := range n.jobs {
		if n.wiped || j.Namespace == n.blind {
			continue
		}
		if j.placeable() > 0 {
			n.snapshot.Pending = append(n.snapshot.Pending, fleet.Pending{TaskGroup: j.taskGroup, Count: j.placeable()})
		}
		if g := j.taskGroup; !g.Type.Finishes() && g.Count > 0 {
			n.snapshot.TaskGroups = append(n.snapshot.TaskGroups, g)
		}
	}
	return n.snapshot
}

// Read implements scaler.Nomad.
func (n *Nomad) Read(ctx context.Context) (*fleet.Nomad, error) {
	var cluster *fleet.Nomad
	err := n.world.call(ctx, Call{Op: OpNomad}, func() error {
		cluster = n.read()
		return nil
	})
	return only(cluster, err)
}

// Node implements scaler.Nomad.
func (n *Nomad) Node(ctx context.Context, id string) (*fleet.Node, error) {
	var read *fleet.Node
	err := n.onNode(ctx, Call{Op: OpNode, Target: id}, func(node *Node) error {
		if n.blind != "" {
			return fleet.Errorf(fleet.Denied, "%s", n.blindness())
		}
		read = node.read()
		return nil
	})
	return only(read, err)
}

// MarkIneligible implements scaler.Nomad.
func (n *Nomad) MarkIneligible(ctx context.Context, id string) error {
	return n.onNode(ctx, Call{Op: OpMarkIneligible, Target: id}, func(node *Node) error {
		node.Cordon()
		return nil
	})
}

// MarkEligible implements scaler.Nomad. As with the real one, a drain that the caller did not know of is an error.
func (n *Nomad) MarkEligible(ctx context.Context, known *fleet.Node) error {
	return n.onNode(ctx, Call{Op: OpMarkEligible, Target: known.ID}, func(node *Node) error {
		if node.draining() && !known.Draining() {
			return fleet.Errorf(fleet.Unknown, "a node that is draining cannot be made eligible")
		}
		node.Uncordon()
		return nil
	})
}

// Drain implements scaler.Nomad.
func (n *Nomad) Drain(ctx context.Context, id string, request fleet.DrainRequest) error {
	return n.onNode(ctx, Call{Op: OpDrain, Target: id, Drain: &request}, func(node *Node) error {
		node.Drain(request)
		return nil
	})
}

// Purge implements scaler.Nomad. A client that is still alive registers again, eligible.
func (n *Nomad) Purge(ctx context.Context, id string) error {
	err := n.onNode(ctx, Call{Op: OpPurge, Target: id}, func(node *Node) error {
		node.purge()
		return nil
	})
	if fleet.KindOf(err) == fleet.NotFound {
		return nil
	}
	return err
}

func (n *Nomad) onNode(ctx context.Context, call Call, effect func(*Node) error) error {
	return n.world.call(ctx, call, func() error {
		if node := n.node(call.Target); node != nil {
			return effect(node)
		}
		return fleet.Errorf(fleet.NotFound, "there is no node %s", call.Target)
	})
}
