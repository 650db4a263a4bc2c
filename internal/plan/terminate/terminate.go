// Package terminate takes the next step of each removal that the gate has admitted, and tidies up after removals.
package terminate

import (
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/disrupt"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Steps returns the actions for what the gate has admitted and cancelled.
func Steps(g *state.Group, outcome disrupt.Outcome) (r state.Result) {
	for _, d := range outcome.Cancelled {
		r.Do(g, status.CancelRemoval, d.Remove, d.Reason)
	}
	for _, d := range outcome.Admitted {
		before := len(r.Actions)
		switch s := d.Remove; d.Step {
		case disrupt.Mark:
			mark(&r, g, d)
		case disrupt.Deregister:
			deregister(&r, g, s)
		case disrupt.Drain:
			if giveUp := marking(g.State); giveUp.After(g.Now) {
				r.Note(s, "waiting for the others that leave to be marked ineligible", giveUp)
			} else if s.Node.Idle() {
				r.Do(g, status.Drain, s, "its node is ineligible, and has no allocations to move")
			} else {
				r.Do(g, status.Drain, s, "its node is ineligible, and its allocations fit on the nodes that stay")
			}
		case disrupt.Delete:
			remove(&r, g, s, d.Reason)
		}
		for _, a := range r.Actions[before:] {
			nameJobs(a, d.Remove.Node)
		}
	}
	return r
}

// nameJobs notes which jobs a removal moves. Those that run on every node are not moved.
func nameJobs(a *action.Action, node *fleet.Node) {
	if node == nil || a.Kind == status.Deregister {
		return
	}
	a.Jobs = slices.Grow(a.Jobs, len(node.Allocs))
	for alloc := range node.Allocations() {
		if job := alloc.TaskGroup; !job.Type.PerNode() {
			a.Jobs = append(a.Jobs, job.Key)
		}
	}
	for _, migration := range node.Migrations {
		a.Jobs = append(a.Jobs, migration.Key)
	}
	slices.SortFunc(a.Jobs, fleet.TaskGroupKey.Compare)
	a.Jobs = slices.Compact(a.Jobs)
}

// mark starts a removal, under a name that no earlier drain of the node has had. The name is a time,
// and no earlier than that drain's start by Nomad's clock, or the drain would look like an operator's takeover.
func mark(r *state.Result, g *state.Group, d disrupt.Disruption) {
	s, marked := d.Remove, g.Now
	if s.Node != nil && s.Node.Drain != nil {
		last := s.Node.Drain
		marked = state.Later(marked, state.Later(last.Started, fleet.StampTime(last.Mark.Removal)).Add(time.Second))
	}
	if a := r.Do(g, status.Retire, s, d.Reason); a != nil {
		a.Mark.Removal, a.Asked = fleet.Stamp(marked), d.Cause == disrupt.Asked
	}
}

func deregister(r *state.Result, g *state.Group, s *state.Server) {
	switch b := s.Inside; {
	case s.Doing(status.Retire):
		r.Note(s, "being marked ineligible", time.Time{})
	case b == nil:
		r.Note(s, "out of its balancers; letting connections end", g.GraceEnds(s))
	case b.Selects(s) || b.Has(s) && b.Read.Current():
		r.Note(s, "leaving balancer "+b.Name, time.Time{})
		r.Move(g, status.Deregister, s, b, "it is leaving")
	default:
		r.Note(s, "waiting for balancer "+b.Name+" to confirm that it is out", time.Time{})
	}
	r.Need = state.Active
}

// marking returns until when a node that is just being marked ineligible is waited for. Allocations drained now might land on it.
func marking(st *state.State) (until time.Time) {
	for _, a := range st.Busy {
		if a.Kind == status.Retire {
			until = state.Later(until, a.Decided.Add(state.Patience))
		}
	}
	return until
}

func remove(r *state.Result, g *state.Group, s *state.Server, reason string) {
	failure := s.Memory.Failure
	if s.Leaving() {
		failure, reason = "", "its node is drained and empty, and what ran there is healthy elsewhere"
		if s.Node == nil {
			reason = "it has left service"
		}
	}
	a := r.Do(g, status.Delete, s, reason)
	if a == nil {
		return
	}
	a.Failure = failure
	if !g.Nomad.Enabled || g.PhasesGuessed() {
		return
	}
	a.Look = failure == memory.Late || failure == memory.Down
	for _, node := range g.State.Nomad.Cluster.Nodes {
		switch other := g.State.ServerOf[node]; {
		case node.ServerName != s.Name || node == s.Node || node.Status == fleet.NodeDown:
		case slices.Contains(s.Namesakes, other) && (!s.Tangled || !other.Tangled):
			a.NotIts = append(a.NotIts, node.ID)
		default:
			a.Look = a.Look || failure == ""
		}
	}
}

// Watch looks after the drains and deletes that are running, and says which are stuck.
func Watch(g *state.Group) (r state.Result) {
	// Nomad now and then misses that a drain is done, when several end together. It would wait for the deadline, or for ever.
	const noticeLag, longestDeletion = 45 * time.Second, 10 * time.Minute
	for _, s := range g.Servers {
		m := s.Memory
		switch idle := m.Departure.Idle; {
		case s.Status == fleet.ResourcesLeft:
			r.Note(s, "its disks or addresses are left", time.Time{})
			r.Do(g, status.Delete, s, "its disks or addresses are left")
		case s.Seen == fleet.Deleting:
			r.Note(s, "waiting for the cloud to remove it", time.Time{})
		case s.Phase == fleet.Draining && !idle.IsZero() && g.Now.Sub(idle) >= noticeLag && !m.Departure.Resent && g.NomadDoubt() == "":
			r.Do(g, status.Drain, s, "Nomad has not noticed that all of its allocations have moved")
		}
		switch {
		case m.Failing(status.Delete):
			r.Flag(status.ProblemDeleteFailing, s.Name, s.Name+" could not be deleted: "+m.Backoff.Error)
		case s.Seen == fleet.Deleting && g.Now.Sub(m.Since) > longestDeletion:
			r.Flag(status.ProblemDeleteFailing, s.Name, fmt.Sprintf("%s is still there %s after its delete", s.Name, text.Duration(longestDeletion)))
		case m.Failing(status.Drain) && m.Backoff.Persistent() && s.Leaving():
			r.Flag(status.ProblemDrainStuck, s.Name, "the drain of "+s.Name+" cannot be started: "+m.Backoff.Error)
		case s.Leaving() && s.Inside != nil && s.Inside.Read.Settling && m.Departure.Deregistered.IsZero() && g.Now.Sub(m.Since) > g.JoinTimeout:
			r.Flag(status.ProblemDrainStuck, s.Name, "the drain of "+s.Name+" waits for a change to balancer "+s.Inside.Name+" that does not finish")
		case g.Overdue(s) && g.NomadDoubt() == "":
			r.Flag(status.ProblemDrainStuck, s.Name, fmt.Sprintf("the drain of %s is overdue, with %s left", s.Name, text.Count(len(s.Node.Allocs), "allocation")))
		}
	}
	if g.Memory.Marking.Persistent() {
		r.Flag(status.ProblemDrainStuck, "", "servers cannot be taken out of service: "+g.Memory.Marking.Error)
	}
	return r
}
