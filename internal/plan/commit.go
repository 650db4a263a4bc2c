package plan

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/disrupt"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/provision"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// commit writes what the stages have decided into the group's memory. Of a dry run it keeps only what was read.
func commit(g *Group, bought provision.Purchases, continued, started disrupt.Outcome) {
	m, t := g.Memory, g.Target
	m.Policy, m.Blocked = t.Policy, started.Blocked
	if g.NomadReadable() {
		m.Offers = t.Offers
	}
	m.Unbought = cmp.Or(m.Unbought, g.Now)
	if len(t.Needs) == 0 && !t.Expecting {
		m.Unbought = time.Time{}
	}
	commitShortage(g)
	m.Held = state.Capped(bought.Blockers) || state.Capped(t.Verdict.Blockers) || !m.Short.IsZero() && g.Now.Sub(m.Short) >= g.JoinTimeout
	commitOversized(g, started.Oversized)
	if g.Size >= m.Peak || g.Now.Sub(m.PeakAt) > memory.LongestCycle {
		m.Peak, m.PeakAt = max(g.Size, m.Peak-1), g.Now // it may have had one fewer only yesterday
	}
	if g.Dry {
		m.Policy.Level = g.Size // somebody else may be scaling it, so there is no size of ours to restore
		return
	}

	m.Policy.Resized(&t.Verdict, g.Size, g.Planned())
	if bought.Grown > m.Unfulfilled {
		m.ScaleOut = g.Now
	}
	m.Unfulfilled = max(m.Unfulfilled-bought.Grown, bought.Deferred)
	if g.Size+len(continued.Returning) >= t.Wanted {
		m.Unfulfilled = 0
	}
	commitRemovals(g, continued, started)
	for _, a := range g.Actions {
		commitAction(m, a, bought.Grown > 0)
	}
}

func commitRemovals(g *Group, continued, started disrupt.Outcome) {
	m := g.Memory
	if g.Removed > 0 {
		m.ScaleIn = g.Now
	}
	if g.Removed > 0 && started.Curing {
		m.Cured = g.Now
	}
	if g.Removed > 0 || g.Size <= g.Target.Floor || g.Pause != nil {
		m.Surplus = time.Time{}
	} else if started.Paid {
		m.Surplus = cmp.Or(m.Surplus, g.Now)
	}
	if started.Tests != nil {
		m.Tests = *started.Tests
	}
	if started.Swapped {
		m.Swapped = g.Now
	}
	if continued.SwapFailed {
		m.SwapFailed(g.Now)
	}
	if started.Downsized {
		m.Downsized = g.Now
	}
	if rest := cmp.Or(continued.Rest, started.Rest); rest != nil {
		m.Cancelled = *rest
	}
	m.RollStopped = cmp.Or(m.RollStopped, continued.RollStopped, started.RollStopped)
	for _, s := range continued.Delayed {
		s.Memory.Departure.Delayed = true
	}
	for _, s := range continued.FailedOn {
		s.Memory.Working, s.Memory.Broke = time.Time{}, g.Now
	}
	for _, s := range started.PassedOver {
		s.Memory.PassedOver = s.Memory.PassedOver.After(nil, g.Now, time.Hour, 24*time.Hour)
	}
	for _, d := range slices.Concat(continued.Admitted, started.Admitted) {
		switch s := d.Remove; d.Step {
		case disrupt.Drain:
			s.Memory.Departure.Carried, s.Memory.Departure.Deadline = carried(s.Node), g.ScaleIn.DrainDeadline
		case disrupt.Mark:
			s.Memory.Sick, s.Memory.Waiting = !s.Works(), waiting(g.State.Nomad.Cluster, s.Node)
			if s.Name == g.Halted && d.Cause != disrupt.Drift {
				m.RollStopped = cmp.Or(m.RollStopped, "the replacement "+s.Name+" left while it did not work") // or its going would end the halt
			}
		}
	}
}

func commitOversized(g *Group, oversized map[*state.Server]fleet.Choice) {
	for _, s := range g.Servers {
		if choice, is := oversized[s]; !is {
			s.Memory.Oversized, s.Memory.OversizedFor = time.Time{}, fleet.Choice{}
		} else if choice != s.Memory.OversizedFor || s.Memory.Oversized.IsZero() {
			s.Memory.Oversized, s.Memory.OversizedFor = g.Now, choice
		}
	}
}

func commitAction(m *memory.Group, a *action.Action, growing bool) {
	switch s := m.Servers[a.Server.ID]; {
	case a.Resize != nil:
		m.Resizing = memory.Backoff{Until: a.Decided.Add(state.ResizeLag), Pause: m.Resizing.Pause}
		m.ResizeTo, m.ResizeDown, m.ResizeFaultSeen = a.Resize.Size, len(a.Resize.Remove) > 0, false
		for _, worker := range a.Resize.Remove {
			m.Servers[worker.ID].DeleteAsked = a.Decided
		}
	case a.Kind == status.Create && a.Request.Repeat:
		create := m.Create(a.Request.Name)
		create.Choice, create.Sent = a.Request.Choice, a.Decided
	case a.Kind == status.Create:
		m.Named++
		if m.JoinsFailing() && !growing {
			m.JoinTried(a.Decided)
		}
		m.Creates = append(m.Creates, memory.Create{
			Name: a.Request.Name, Choice: a.Request.Choice, Placed: a.Decided, Sent: a.Decided,
			Replaces: a.Request.Labels[fleet.LabelReplaces], Cheaper: a.Request.Labels[fleet.LabelCheaper] != "",
		})
	case a.Kind == status.Delete:
		s.DeleteAsked = a.Decided
	case a.Kind == status.Drain:
		s.Departure.Resent = s.Phase == fleet.Draining
	}
}

// waiting returns the pending services that the node, which may be nil, is of no use to:
// Nomad has left its room unused, or its system jobs alone keep them off.
func waiting(cluster *fleet.Nomad, node *fleet.Node) (keys []fleet.TaskGroupKey) {
	if node == nil || len(cluster.Pending) == 0 {
		return nil
	}
	bare := *node
	bare.Allocs = slices.DeleteFunc(slices.Clone(node.Allocs), func(a fleet.Alloc) bool { return !a.TaskGroup.Type.PerNode() })
	for _, p := range cluster.Pending {
		if p.TaskGroup.Type.Moves() && (fit.Takes(node, p) || !fit.Takes(&bare, p)) {
			keys = append(keys, p.TaskGroup.Key)
		}
	}
	return keys
}

// carried returns the services that a drain of the node has to move; never nil.
func carried(node *fleet.Node) []fleet.TaskGroupKey {
	keys := []fleet.TaskGroupKey{}
	for alloc := range node.Allocations() {
		if job := alloc.TaskGroup; job.Type.Moves() && !slices.Contains(keys, job.Key) {
			keys = append(keys, job.Key)
		}
	}
	return keys
}
