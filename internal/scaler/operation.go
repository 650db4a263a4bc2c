package scaler

import (
	"context"
	"errors"
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/status"
)

// operation is the calls of one action. A decision is always a little old, so
// each reads its subject afresh and has the plan recheck it before it writes.
type operation struct {
	*action.Action
	cloud Cloud
	nomad Nomad
	blind bool

	// seen is the server as its last call returned it; gone says that it does not exist.
	seen *fleet.Server
	gone bool

	// Once it has ended, its effect will be in the next read of shownBy.
	ended   uint64
	shownBy *source
	// answer, if set, is told how it ended.
	answer func(error)
}

const errGone = action.FailedPrecondition("it is gone")

func (op *operation) run(ctx context.Context) error {
	if op.Resize != nil {
		resizer, ok := op.cloud.(Resizer)
		if !ok {
			return fleet.Errorf(fleet.Refused, "this provider has no clusters")
		}
		return resizer.Resize(ctx, *op.Resize)
	}
	switch op.Kind {
	case status.Scale:
		return op.scale(ctx)
	case status.Create:
		return op.create(ctx)
	case status.Retire:
		return op.retire(ctx)
	case status.Drain:
		return op.drain(ctx)
	case status.Delete:
		return op.delete(ctx)
	case status.Purge:
		return op.purge(ctx)
	case status.CancelRemoval:
		return op.cancelRemoval(ctx)
	case status.Label:
		return op.see(op.cloud.Label(ctx, op.Server, op.Labels))
	case status.MarkEligible:
		node, err := op.recheck(ctx)
		if err != nil {
			return err
		}
		return op.nomad.MarkEligible(ctx, node)
	case status.Release:
		if _, err := op.recheck(ctx); err != nil {
			return err
		}
		return op.unmark(ctx)
	}
	// These are planned only once the balancer has been read, which takes a Balancing.
	balancing := op.cloud.(Balancing)
	switch op.Kind {
	case status.Register:
		return op.see(balancing.Register(ctx, op.Balancer, op.Server))
	case status.Deregister:
		return op.see(balancing.Deregister(ctx, op.Balancer, op.Server))
	}
	return balancing.Reconcile(ctx, op.Balancer)
}

func (op *operation) see(server fleet.Server, err error) error {
	if err == nil {
		op.seen = &server
	}
	return err
}

func (op *operation) readServer(ctx context.Context) error {
	err := op.see(op.cloud.Get(ctx, op.Server))
	op.gone = isGone(err)
	if op.gone {
		return errGone
	}
	return unwritten(err)
}

// readNode returns nil for a server that has no node.
func (op *operation) readNode(ctx context.Context) (*fleet.Node, error) {
	if op.NodeID == "" {
		return nil, nil
	}
	// A blind token cannot vouch for a node's allocations, but marking it eligible needs no such thing.
	if op.blind && (op.Kind == status.CancelRemoval || op.Kind == status.MarkEligible) {
		cluster, err := op.nomad.Read(ctx)
		if err != nil {
			return nil, unwritten(err)
		}
		if i := slices.IndexFunc(cluster.Nodes, func(node *fleet.Node) bool { return node.ID == op.NodeID }); i >= 0 {
			return cluster.Nodes[i], nil
		}
		return nil, nil
	}
	node, err := op.nomad.Node(ctx, op.NodeID)
	if isGone(err) {
		return nil, nil
	}
	return node, unwritten(err)
}

// unwritten says of a failed read that the action's outcome is not in doubt.
func unwritten(err error) error {
	if fleet.KindOf(err) == fleet.Unknown {
		return &fleet.Error{Kind: fleet.Unavailable, Err: err}
	}
	return err
}

// recheck reads the server and then its node, and returns the node if the action is still right.
func (op *operation) recheck(ctx context.Context) (*fleet.Node, error) {
	if err := op.readServer(ctx); err != nil {
		return nil, err
	}
	return op.recheckNode(ctx)
}

func (op *operation) recheckNode(ctx context.Context) (*fleet.Node, error) {
	node, err := op.readNode(ctx)
	if err != nil {
		return nil, err
	}
	return node, op.Recheck(op.seen, node)
}

func (op *operation) scale(ctx context.Context) error {
	err := op.nomad.ScaleJob(ctx, *op.Scale)
	if errors.Is(err, fleet.ErrJobChanged) {
		return action.FailedPrecondition(fleet.ErrJobChanged.Error())
	}
	return err
}

// create never makes anew a server that has been made and deleted, whose node would pass for the new one's.
func (op *operation) create(ctx context.Context) error {
	if op.Server.ID != "" {
		if err := op.readServer(ctx); err != nil || !op.seen.Incomplete() {
			return err
		}
	}
	return op.see(op.cloud.Create(ctx, op.Request))
}

// retire marks first, so that a node is never made ineligible without a sign of who did that.
func (op *operation) retire(ctx context.Context) error {
	if _, err := op.recheck(ctx); err != nil {
		return err
	}
	if err := op.mark(ctx, op.Mark.Removal); err != nil || op.NodeID == "" {
		return err
	}
	// An operator who has cordoned the node meanwhile must not have that taken for our doing.
	_, err := op.recheckNode(ctx)
	if err == nil {
		if err = op.nomad.MarkIneligible(ctx, op.NodeID); err == nil || fleet.KindOf(err) == fleet.Unknown {
			return err
		}
	}
	_ = op.unmark(ctx) // a mark that stays on an open node is released later
	return err
}

// mark takes a mark whose outcome is unknown as set, lest another server is chosen too. The next read corrects that.
func (op *operation) mark(ctx context.Context, removal string) error {
	change := fleet.LabelChange{Set: fleet.Labels{fleet.LabelLeaving: removal}}
	if op.Asked {
		change.Set[fleet.LabelRemove] = removal
	}
	err := op.see(op.cloud.Label(ctx, op.Server, change))
	if fleet.KindOf(err) == fleet.Unknown {
		op.seen.Labels = op.seen.Labels.With(change)
	}
	return err
}

func (op *operation) unmark(ctx context.Context) error {
	return op.see(op.cloud.Label(ctx, op.Server, fleet.LabelChange{Remove: []string{fleet.LabelLeaving, fleet.LabelRemove}}))
}

func (op *operation) drain(ctx context.Context) error {
	if _, err := op.recheck(ctx); err != nil {
		return err
	}
	return op.nomad.Drain(ctx, op.NodeID, fleet.DrainRequest{
		Deadline: op.Group.ScaleIn.DrainDeadline, IgnoreSystemJobs: op.Group.ScaleIn.IgnoreSystemJobs, Mark: op.Mark,
	})
}

// cancelRemoval marks the node eligible first, so that it is never left ineligible without the server's mark.
func (op *operation) cancelRemoval(ctx context.Context) error {
	node, err := op.readNode(ctx)
	if err != nil {
		return err
	}
	// A drain that is provably ours is stopped at once: a service may be at stake, and the cloud may be down.
	switch {
	case op.Drains(node):
	case node != nil && op.Known.Failing(status.CancelRemoval):
		// So is a mere mark undone once a try has failed, on the word of the last listing.
		err = op.Recheck(&op.Server, node)
	default:
		node, err = op.recheck(ctx)
	}
	if err != nil {
		return err
	}
	if node == nil {
		return op.unmark(ctx)
	}
	if err := op.nomad.MarkEligible(ctx, node); err != nil {
		return err
	}
	_ = op.unmark(ctx) // a mark that stays on an open node is released later
	return nil
}

func (op *operation) delete(ctx context.Context) error {
	if op.Look {
		cluster, err := op.nomad.Read(ctx)
		if err != nil {
			return unwritten(err)
		}
		if err := op.LookFor(cluster); err != nil {
			return err
		}
	}
	node, err := op.recheck(ctx)
	if op.gone {
		return nil
	}
	if err == nil && node != nil && node.Status == fleet.NodeDown && op.Failure != "" && op.Group.Nomad.Purge {
		err = unwritten(op.claim(ctx, node))
	}
	if err != nil {
		return err
	}
	if err := op.cloud.Delete(ctx, *op.seen); err != nil {
		return err
	}
	op.seen.Status = fleet.Terminating
	return nil
}

// claim leaves our drain meta on a node that is down, so that even a process with no memory purges it.
func (op *operation) claim(ctx context.Context, node *fleet.Node) error {
	mark := op.Mark
	mark.Removal = op.seen.Labels[fleet.LabelLeaving]
	if mark.Removal == "" {
		mark.Removal = fleet.Stamp(op.Decided)
		if err := op.mark(ctx, mark.Removal); err != nil {
			return err
		}
	}
	if !node.Eligible && node.Drain != nil && node.Drain.Mark == mark {
		return nil
	}
	return op.nomad.Drain(ctx, op.NodeID, fleet.DrainRequest{Mark: mark})
}

// purge comes last: a client that still runs would register again, eligible.
func (op *operation) purge(ctx context.Context) error {
	switch _, err := op.cloud.Get(ctx, op.Server); {
	case err == nil:
		return action.FailedPrecondition("its server still exists")
	case !isGone(err):
		return unwritten(err)
	}
	return op.nomad.Purge(ctx, op.NodeID)
}
