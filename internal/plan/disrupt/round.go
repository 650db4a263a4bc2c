package disrupt

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/demand"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// The rest after a cancelled removal doubles between these.
const shortestRest, longestRest = 5 * time.Minute, 6 * time.Hour

// firstTestWait is the wait after a first test server. It doubles with each further one.
const firstTestWait = 5 * time.Minute

// Outcome is what the gate has made of one group's removals.
type Outcome struct {
	state.Result
	// Admitted may take their next step, and Cancelled are to be taken back.
	Admitted, Cancelled []Disruption
	// Returning are the servers that add to the size as they come back.
	Returning []*state.Server
	// RollBlocked says why an outdated server is not replaced.
	RollBlocked string
	// Refused is why an operator's remove does not start.
	Refused *Refusal
	// WindowOpens is set while a replacement or a swap waits for replace.window.
	WindowOpens time.Time
	// Saving is what cheaper servers would save in an hour.
	Saving float64
	// Swappable are the servers that replace.when_cheaper is to swap.
	Swappable []*state.Server

	// The rest is to be remembered. Delayed wait for something unusual, and FailedOn is where a moved allocation failed.
	Rest                          *memory.Cancelled
	RollStopped                   string
	Blocked                       map[string]time.Time
	Delayed, PassedOver, FailedOn []*state.Server
	// Tests is set when a test server is bought.
	Tests *memory.Backoff
	// Curing says that the surplus servers leave after a break, and Paid that some wait for their paid hour.
	Curing, Paid bool
	// Oversized could be replaced by servers of a smaller choice. Swapped says that a cheaper one is bought, and Downsized that it is smaller.
	Oversized          map[*state.Server]fleet.Choice
	Swapped, Downsized bool
	SwapFailed         bool
}

// round is one group's turn at the gate.
type round struct {
	*state.Group
	Outcome
	gate   *Gate
	target *demand.Target
	// told has the guards whose refusal is among the blockers.
	told []*guard
	// patience is for how long something may stand in the way before that is a problem.
	patience time.Duration
	shapes   map[fleet.Choice]*fit.Shape
	// wantsTest says that a guard waits for a new server, and bought that a replacement has just been.
	wantsTest, bought bool
}

// Continue runs the guards on the group's removals under way. Call it for every group before Start.
func (gate *Gate) Continue(g *state.Group, target *demand.Target) Outcome {
	r := &round{Group: g, gate: gate, target: target, patience: g.JoinTimeout}
	var leaving []*state.Server
	for _, s := range g.Servers {
		if s.Leaving() {
			leaving = append(leaving, s)
		}
	}
	// Those that come last are taken back first.
	keys := func(s *state.Server) []int {
		return []int{state.Rank(s.Asked()), state.Rank(s.Memory.Sick), state.Rank(s.Outdated != ""), state.Rank(s.Phase == fleet.Draining), state.Rank(s.Node.Idle())}
	}
	slices.SortStableFunc(leaving, func(a, b *state.Server) int { return slices.Compare(keys(b), keys(a)) })
	forced := len(leaving) > 0 && (pinnedLower(g) || g.Count((*state.Server).CountsIfKept) > g.Max)
	for _, s := range leaving {
		d := r.propose(causeOf(g, s, forced), nextStep(g, s), s, "")
		switch refusal := gate.Admit(d); {
		case refusal == nil:
			r.Admitted = append(r.Admitted, *d)
		case refusal.Then == Cancel:
			r.cancel(d, refusal)
		default:
			r.Note(s, "waiting, since "+refusal.Why, refusal.Until)
			if d.Step < Delete || g.NomadDoubt() != "" || g.Overdue(s) {
				r.Delayed = append(r.Delayed, s)
			}
		}
	}
	return r.Outcome
}

// causeOf derives the cause of a removal under way, so that it needs no memory, and follows what has changed since.
func causeOf(g *state.Group, s *state.Server, forced bool) Cause {
	switch {
	case g.State.Decommission != nil:
		return Decommission
	case s.Asked():
		return Asked
	case s.Extra():
		return Undo
	case s.Replacement != nil || s.Outdated != "" && s.Memory.Sick && !forced:
		return Drift
	case forced:
		return Forced
	}
	return ScaleIn
}

func nextStep(g *state.Group, s *state.Server) Step {
	switch {
	case s.Seen == fleet.Draining || s.Phase == fleet.Draining:
		return Delete
	case s.Inside != nil || s.Memory.Departure.Deregistered.IsZero() || g.Now.Before(g.GraceEnds(s)):
		return Deregister
	case s.Node == nil || s.Seen == fleet.Broken:
		return Delete
	}
	return Drain
}

func (r *round) cancel(d *Disruption, refusal *Refusal) {
	s := d.Remove
	d.Reason = refusal.Why
	r.Cancelled = append(r.Cancelled, *d)
	r.Note(s, "its removal is being cancelled, since "+refusal.Why, time.Time{})
	// One that can be taken back in a moment beats buying another.
	if s.Busy != nil {
		r.Wakes = append(r.Wakes, s.Busy.Decided.Add(state.Patience))
	}
	if free := r.Free(status.CancelRemoval, s); s.CountsIfKept() && (free || s.Busy != nil && r.Now.Sub(s.Busy.Decided) < state.Patience) {
		r.Returning, r.Added = append(r.Returning, s), r.Added+state.Rank(free)
	}
	if refusal.guard.routine {
		return
	}
	last, why := r.Memory.Cancelled, "the removal of "+s.Name+" was cancelled: "+refusal.Why
	first, cluster := shortestRest, uint64(0)
	if refusal.Limit == status.LimitNoFit {
		first, cluster = max(first, r.ScaleIn.Hold), r.gate.fingerprint()
	}
	rest := memory.Backoff{Until: last.Until, Pause: last.Pause}.After(nil, r.Now, first, max(first, longestRest))
	r.Rest = &memory.Cancelled{Why: why, Until: rest.Until, Pause: rest.Pause, Cluster: cluster, Server: s.ID, Undo: d.Cause == Undo}
	r.Block(refusal.Limit, why, time.Time{})
	if refusal.Blame == "" {
		return
	}
	if d.swaps() {
		r.SwapFailed = true
	} else if d.Cause == Drift {
		r.RollStopped = why
	}
	for node, other := range r.State.ServerOf {
		if node.ID == refusal.Blame && other != s && other.Memory != nil {
			r.FailedOn = append(r.FailedOn, other)
		}
	}
}

// Start has each method propose new removals. Added is what has been bought or taken back in this pass.
func (gate *Gate) Start(g *state.Group, target *demand.Target, added int) Outcome {
	r := &round{Group: g, gate: gate, target: target, patience: g.JoinTimeout}
	if g.State.Decommission != nil {
		r.decommission()
		return r.Outcome
	}
	r.repair()
	if r.asked() {
		return r.Outcome // the other methods would count the server as one that stays
	}
	// A replacement's room goes to the server that it was bought for, and none is bought for a server that is surplus.
	r.relieve()
	if added == 0 && !r.deduplicate() {
		r.shrink()
	}
	r.replace()
	r.cheapen()
	if r.wantsTest && !r.bought {
		r.test()
	}
	return r.Outcome
}

func (r *round) propose(cause Cause, step Step, s *state.Server, reason string) *Disruption {
	return &Disruption{Group: r.Group, Target: r.target, Cause: cause, Step: step, Remove: s, Reason: reason}
}

// start admits a new removal, or tells why not.
func (r *round) start(d *Disruption) *Refusal {
	refusal := r.gate.Admit(d)
	if refusal != nil {
		r.tell(d, refusal)
	} else if d.Step >= Mark {
		r.Admitted = append(r.Admitted, *d)
	}
	return refusal
}

// buy books the replacement of an admitted disruption, and reports whether one could be had.
func (r *round) buy(d *Disruption) bool {
	booked := r.gate.supply.Buy(r.Group, d.Add, d.Remove, d.Reason)
	r.bought = r.bought || booked
	return booked
}

// tell gives the first refusal of each guard as a blocker, and as a problem once it has lasted for join_timeout.
func (r *round) tell(d *Disruption, refusal *Refusal) {
	s, guard := d.Remove, refusal.guard
	r.Need = max(r.Need, refusal.Need)
	lasted := (!guard.routine || refusal.Reported || (d.Cause == Drift || d.Cause == Undo) && refusal.Own) && !refusal.Expected && r.lasts(blockedKey(d, refusal))
	for key := range r.Memory.Blocked {
		if name, _, _ := strings.Cut(key, "/"); !refusal.Expected && position(name) > position(guard.name) {
			r.lasts(key) // the later guards have had no say
		}
	}
	detail := s.Name + " cannot go: " + refusal.Why
	if refusal.Whole && refusal.Limit == "" {
		detail = refusal.Why
	} else if refusal.Whole {
		detail = "nothing is removed while " + refusal.Why
	}
	if lasted && refusal.Retry {
		detail += "; `autoscaled retry " + r.Name + "` stops waiting for that"
	} else if lasted && refusal.Test {
		detail += "; `autoscaled pin " + r.Name + " N --for 1h` shrinks the group regardless"
	}
	switch d.Cause {
	case Repair:
		r.Note(s, s.Detail+"; it is kept, since "+refusal.Why, time.Time{})
	case Drift, Decommission:
		r.Note(s, "waiting, since "+refusal.Why, refusal.Until)
	}
	switch {
	case refusal.Reported && d.Cause == Repair && !refusal.Expected:
		r.Flag(status.ProblemRepairPaused, guard.name, s.Name+" is not repaired, since "+refusal.Why+", though "+s.Detail+"; `autoscaled repair "+s.Ref()+"` deletes it")
	case d.Cause == Drift && refusal.Own && (lasted || !guard.routine && refusal.Limit != status.LimitUnhealthy):
		r.RollBlocked = cmp.Or(r.RollBlocked, detail)
		r.Flag(status.ProblemRollStopped, guard.name, "the rolling replacement skips a server, since "+detail)
	case lasted:
		r.Flag(status.ProblemRemovalBlocked, guard.name, detail)
	}
	if !slices.Contains(r.told, guard) && refusal.Limit != status.LimitPaused && (d.Cause != Repair || refusal.Whole) {
		r.told = append(r.told, guard)
		r.Block(refusal.Limit, detail, refusal.Until)
	}
	r.wantsTest = r.wantsTest || refusal.Test && r.Pause == nil
}

// test buys one server that nobody needs, unless another is about to show whether new ones work.
func (r *round) test() {
	if r.Memory.Tests.Holds(r.Now) || slices.ContainsFunc(r.Servers, (*state.Server).Testing) || r.gate.supply.AtLimit(r.Group) && !r.Memory.JoinsFailing() {
		return
	}
	// Each choice that the caps allow has its turn: those that were refused last come last.
	choices := r.OnSale()
	if buyable := slices.DeleteFunc(r.OnSale(), func(c fleet.Choice) bool { return !r.gate.supply.Buyable(r.Group, c) }); len(buyable) > 0 {
		choices = buyable
	}
	for _, refused := range slices.Backward(r.Memory.Refusals) {
		if len(choices) > 1 {
			choices = slices.DeleteFunc(choices, func(c fleet.Choice) bool { return c == refused.Choice })
		}
	}
	if r.gate.supply.Buy(r.Group, choices, nil, "it tests whether new servers work again; no server is removed until one does") {
		r.Tests = new(r.Memory.Tests.After(nil, r.Now, firstTestWait, memory.LongestJoinBackoff))
	}
}

// lasts notes that something stands in the way, and reports whether it has for too long.
func (r *round) lasts(key string) bool {
	since := cmp.Or(r.Memory.Blocked[key], r.Now)
	memory.Put(&r.Blocked, key, since)
	return r.Now.Sub(since) >= r.patience
}

// position is a guard's place in the table. What is no guard comes last.
func position(name string) int {
	if i := slices.IndexFunc(guards, func(g guard) bool { return g.name == name }); i >= 0 {
		return i
	}
	return len(guards)
}

// blockedKey tells servers apart only where one cannot stand in for another.
func blockedKey(d *Disruption, refusal *Refusal) string {
	if d.Remove.Replacement != nil {
		return refusal.guard.name + "/" + d.Remove.ID
	}
	return refusal.guard.name
}
