package state

import (
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/status"
)

// Health is whether a server does what it is paid for. A leaving one has that of when it was chosen.
type Health uint8

// The kinds of health.
const (
	// Unknown: Nomad or a balancer cannot tell.
	Unknown Health = iota
	// NotReady: it is on its way into service, or cordoned.
	NotReady
	// Working: it runs, its node is ready, and it is healthy in its balancers.
	Working
	// Sick: it serves, but fails a balancer's checks, or its node lacks something.
	Sick
	// Broken: its phase is, or it is being deleted.
	Broken
)

// Standing is what a server has shown so far of whether new servers are of use.
type Standing uint8

// The standings.
const (
	// Established: it is not new, or has worked for long enough.
	Established Standing = iota
	// Awaited: it does not work, and it is too early to doubt the next server for that.
	Awaited
	// Promising: it works, but has not for long enough.
	Promising
	// Failed: it has a Flaw, or has had its time and does not work.
	Failed
)

// Server is a server of a group, or a pending create that the cloud does not list yet.
type Server struct {
	*fleet.Server
	Marks    Marks
	Unlisted bool
	Node     *fleet.Node
	// Twin says that several live nodes claim to be it. Lookalike names a node that matches no server, and may be its own.
	Twin      bool
	Lookalike string
	// Namesakes are the others that one create has made. Tangled says that its Node is a guess, and may be one of theirs.
	Namesakes []*Server
	Tangled   bool
	Memory    *memory.Server
	Burden    Burden
	// Busy is the action in flight.
	Busy *action.Action

	// Seen is the phase that the server and its node show; Phase also counts our calls in flight.
	Seen, Phase fleet.Phase
	Detail      string
	Deadline    time.Time
	// Protected says why it is. WasProtected says why it may still be, though Nomad no longer shows that.
	Protected, WasProtected string
	// Protect is the command that set its label, if that gave a reason.
	Protect *status.Override

	Health   Health
	Standing Standing
	// Flaw is what is wrong with a server in its first day, or still is, as a phrase that follows its name.
	Flaw string
	// Shortfall is the Flaw of one whose node offers less than those of older servers.
	Shortfall string
	// FailedBatch names a job that has lately failed on it, and has completed only on others.
	FailedBatch string
	// OnTrial says that it is new and has yet to be Proven, and Dependable that a removal may count on its room.
	Proven, OnTrial, Dependable bool
	// FailsIn names a balancer in which it is not healthy. Bystander says that it merely does not run what that checks.
	FailsIn   string
	Bystander bool
	// Suspect says that it is new, and may differ from the group's oldest server, so that it may be why allocations crash.
	Suspect bool
	// Blamed says that some of the crashes were on it, and Distrusted that its room is not counted on for them, or for earlier ones.
	Blamed, Distrusted bool
	// Lost says that it counts towards an outage.
	Lost bool
	// Inside is a balancer that it must still leave, or that has not confirmed that it has.
	Inside *Balancer

	// Outdated says why it is due to be replaced. Drifted says that its settings are not the present ones.
	Outdated string
	Drifted  bool
	// Urgent says that its replacement waits for no replace.window.
	Urgent bool
	// Duplicate says that it is Outdated for having a namesake.
	Duplicate bool
	// Swapping says that it is Outdated only since a cheaper server has been bought for it.
	Swapping bool
	// Replaces and Replacement pair a new server with an outdated one. Succeeded says that one is billed, if only a failed one.
	Replaces, Replacement *Server
	Succeeded             bool
}

// Burden is how much a drain of the server would disturb.
type Burden struct {
	// Load adds up the shares of its CPU and memory that are allocated.
	Load float64
	// HoldsData says that a service writes to a host volume, and Batch that batch allocations run.
	HoldsData, Batch bool
}

// Marks are the values of the labels that every pass reads. Each is named after its key in package fleet.
type Marks struct{ Spec, Leaving, Replace, Replaces, Cheaper, Alarms, Crashed, Data, Kept string }

// NewServer returns a server of which nothing is known but what the cloud says.
func NewServer(server *fleet.Server) Server {
	l := server.Labels
	return Server{Server: server, Marks: Marks{
		Spec: l[fleet.LabelSpec], Leaving: l[fleet.LabelLeaving], Replace: l[fleet.LabelReplace], Replaces: l[fleet.LabelReplaces],
		Cheaper: l[fleet.LabelCheaper], Alarms: l[fleet.LabelAlarms], Crashed: l[fleet.LabelCrashed], Data: l[fleet.LabelData], Kept: l[fleet.LabelKept],
	}}
}

// Ref is what names it in a command.
func (s *Server) Ref() string {
	if len(s.Namesakes) > 0 {
		return s.ID
	}
	return s.Name
}

// Adopted reports whether it was not bought by us, so that its settings are unknown.
func (s *Server) Adopted() bool { return s.Marks.Spec == "" }

// Marked reports whether it bears the leaving mark.
func (s *Server) Marked() bool { return s.Marks.Leaving != "" }

// Cheaper reports whether it was bought only to replace a more expensive one.
func (s *Server) Cheaper() bool { return s.Marks.Cheaper != "" }

// Doing reports whether an action of that kind is in flight.
func (s *Server) Doing(kind status.ActionKind) bool { return s.Busy != nil && s.Busy.Kind == kind }

// Extra reports whether it is a replacement whose old server is not leaving yet, and so outside the group's size.
func (s *Server) Extra() bool { return s.Replaces != nil && s.Replaces.Phase.InSize() }

// InSize reports whether it counts in its group's size.
func (s *Server) InSize() bool { return s.Phase.InSize() && !s.Extra() }

// CountsIfKept reports whether it adds to its group's size unless it goes. Of a pair, only one does, and none that an operator removes.
func (s *Server) CountsIfKept() bool {
	return s.InSize() || s.Leaving() && s.Replacement == nil && !s.Extra() && !s.Asked()
}

// Asked reports whether it is leaving because an operator asked. That ends with the removal, however that ends.
func (s *Server) Asked() bool {
	if s.Doing(status.Retire) {
		return s.Busy.Asked
	}
	return s.Leaving() && s.Marked() && s.Labels[fleet.LabelRemove] == s.Marks.Leaving
}

// Leaving reports whether its removal has begun, and can still be cancelled.
func (s *Server) Leaving() bool { return s.Phase == fleet.Leaving || s.Phase == fleet.Draining }

// Parked reports whether it is out of service, and cannot go before its namesakes do.
// It then counts against neither max, surge nor max_step, or they could never follow it.
func (s *Server) Parked() bool {
	return s.Tangled && (s.Phase == fleet.Broken || s.Leaving())
}

// Works reports whether it is Working or, while that is unknown, was.
func (s *Server) Works() bool {
	return s.Health == Working || s.Health == Unknown && !s.Memory.Working.IsZero()
}

// Faulty reports whether it is sick by a fault of its own.
func (s *Server) Faulty() bool { return s.Health == Sick && !s.Bystander }

// NeverJoined reports whether we saw it arrive, and it has not served.
func (s *Server) NeverJoined() bool { return s.Memory.IsNew() && !s.Memory.Joined }

// Testing reports whether it is about to show whether the present settings work.
func (s *Server) Testing() bool {
	return (s.Standing == Awaited || s.Standing == Promising) && s.Phase.InSize() && !s.Drifted && !s.Memory.Counted
}
