package disrupt

import (
	"fmt"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/demand"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// Cause is why a server is to go.
type Cause string

// The causes, in the order in which their methods propose.
const (
	Repair       Cause = "repair"
	Decommission Cause = "destroy"
	// Asked is by an operator's remove.
	Asked Cause = "remove"
	// Drift replaces an outdated or expensive server, and Undo removes a replacement whose old server stays.
	Drift Cause = "roll"
	Undo  Cause = "undo"
	// Forced is by a pin or a lowered max.
	Forced Cause = "forced"
	// MakeRoom removes an empty server that pending allocations cannot use.
	MakeRoom Cause = "make room"
	ScaleIn  Cause = "scale-in"
)

// Step is the next thing to do for a removal.
type Step uint8

// The steps, in order.
const (
	// Buy asks for a replacement. Reserve keeps the room for a server's allocations until it may go.
	Buy Step = iota
	Reserve
	Mark
	Deregister
	Drain
	Delete
)

// Disruption is the removal of one server, new or under way.
type Disruption struct {
	*state.Group
	Target *demand.Target
	Cause  Cause
	Step   Step
	Remove *state.Server
	// Add are the choices for a replacement that could take its allocations.
	Add []fleet.Choice
	// NotBefore is when its paid hour is used.
	NotBefore time.Time
	Reason    string
}

func (d *Disruption) begun() bool { return d.Remove.Leaving() && d.Cause != Repair }

func (d *Disruption) draining() bool { return d.begun() && d.Remove.Phase == fleet.Draining }

func (d *Disruption) shrinks() bool { return d.Cause == ScaleIn || d.Cause == MakeRoom }

// swaps reports whether the server's replacement is, or would be, bought only for its price.
func (d *Disruption) swaps() bool {
	next := d.Remove.Replacement
	return d.Cause == Drift && (next != nil && next.Cheaper() || d.Step == Buy && d.Remove.Outdated == "")
}

// swapFailed reports whether it is a swap, and the cheaper server or its like has failed.
func (d *Disruption) swapFailed() bool {
	return d.Remove.Replacement != nil && d.swaps() && (d.Memory.Swaps.Holds(d.Now) || d.Memory.CrashesOfNew() != "")
}

// undoesFailure reports whether it removes a replacement that has broken, or on which a moved allocation has failed.
func (d *Disruption) undoesFailure() bool {
	return d.Cause == Undo && (!d.Remove.Works() || !d.Remove.Memory.Broke.IsZero())
}

// keep is how many servers the group wants, as far as this one can be among them.
func (d *Disruption) keep() int {
	switch {
	case d.Pause != nil && d.draining(): // it finishes though the load returns, but not as the last server
		return min(d.Target.Wanted, max(1, d.Size+d.Count(func(s *state.Server) bool { return s.Phase == fleet.Broken })))
	case d.Target.Useless(d.Remove):
		return d.Target.Otherwise
	case d.Cause == ScaleIn && !d.begun():
		return d.Target.Floor
	}
	return d.Target.Wanted
}

// Effect is what becomes of a removal that has begun.
type Effect string

// The effects. To cancel is to take the server back, into Nomad and its balancers, and then to rest.
const (
	Go     Effect = "go on"
	Wait   Effect = "wait"
	Cancel Effect = "cancel"
)

// Refusal is a guard's no.
type Refusal struct {
	// Why is a clause, in which "it" is the server.
	Why   string
	Limit status.Limit
	Until time.Time
	Then  Effect
	// Whole says that it holds for every server of the group, and Own that it lies in this server's allocations.
	Whole, Own bool
	// Expected says that it is part of a removal that goes well, however long it takes.
	Expected bool
	// Reported makes it a problem even if its guard is routine: for a repair at once, since only an operator can tell whether the server may go.
	Reported bool
	// Retry says that `autoscaled retry` lifts it.
	Retry bool
	// Test says that only a new server can show that it is over.
	Test bool
	// Blame is the ID of the node on which a moved allocation failed, or that lacks something.
	Blame string
	Need  state.Need

	guard *guard
}

func unhealthy(format string, args ...any) *Refusal {
	return &Refusal{Limit: status.LimitUnhealthy, Why: fmt.Sprintf(format, args...)}
}

func (r *Refusal) expected(so bool) *Refusal {
	r.Expected = so
	return r
}
