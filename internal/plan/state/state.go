// Package state is what the stages of a pass share: the world as package
// observe has made sense of it, which they only read, and the Result that each returns.
package state

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/status"
)

// State is the whole installation during one pass.
type State struct {
	*Snapshot
	Memory *memory.Memory
	Groups []*Group
	// Strays bear our owner mark, and belong to no configured group.
	Strays []*fleet.Server
	// ServerOf has the nodes that are our servers'.
	ServerOf map[*fleet.Node]*Server
	Jobs     fleet.Census
	// Events are the changes of phase that the snapshot showed, and the overrides that ran out.
	Events []status.Event
}

// Planned is allocations that a scale call is about to ask for. Those of a Dry job count only for dry groups.
type Planned struct {
	fleet.Pending
	Dry bool
	// Displaced ones exist already, and are being moved or have crashed. They take free room first, and buy none.
	Displaced bool
}

// MigrateGuard is the name, in memory.Group.Blocked, of the guard that waits for a service's allocations to be healthy.
const MigrateGuard = "migrate"

// Absent returns the service allocations that are neither placed nor pending: those that have crashed, and wait to be rescheduled.
func (st *State) Absent() (absent []fleet.Pending) {
	for _, job := range st.Nomad.Cluster.TaskGroups {
		if tally := st.Jobs[job.Key]; job.Type.Moves() && job.Count > tally.Placed+tally.Pending {
			absent = append(absent, fleet.Pending{TaskGroup: job, Count: job.Count - tally.Placed - tally.Pending})
		}
	}
	return absent
}

// Group is one group during one pass.
type Group struct {
	*config.Group
	memory.Overrides
	State   *State
	Now     time.Time
	Account *Account
	Memory  *memory.Group
	Dry     bool
	// Min and Max may be a cluster's own.
	Min, Max int
	// Unread says why the group cannot be evaluated yet; empty when it can.
	Unread string

	// Servers are all that are billed or pending. Surging counts those that a roll may have beyond Max.
	Servers                                     []*Server
	Size, Serving, Arriving, Departing, Surging int
	// Outdated counts those that are due to be replaced, Working those that work, and Proven those that are proven.
	Outdated, Working, Proven int
	LoadBalancers             []Balancer

	// Outage says how many servers are lost, while that is too many. ChecksFailing names a balancer whose members all fail.
	Outage, ChecksFailing string
	// Halted names a server of the present roll that has replaced another, and no longer works.
	Halted string
	// Wary says that allocations have crashed on new servers, so that no replacement vouches for another.
	Wary bool
	// Distrusted counts the servers that are.
	Distrusted int
}

// Balancer is a load balancer, with the health of our servers in it by their IDs.
type Balancer struct {
	*config.Balancer
	Read   BalancerRead
	Health map[string]fleet.Health
}

// Has reports whether the server is a member.
func (b *Balancer) Has(s *Server) bool { return b.Health[s.ID] != "" }

// Selects reports whether the server bears the label by which a managed balancer takes it in.
func (b *Balancer) Selects(s *Server) bool {
	return b.Existing == "" && s.Labels[fleet.LabelInService] != ""
}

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

// Server is a server of a group, or a pending create that the cloud does not list yet.
type Server struct {
	*fleet.Server
	Unlisted bool
	Node     *fleet.Node
	// Twin says that several live nodes claim to be it. Lookalike names a node that matches no server, and may be its own.
	Twin      bool
	Lookalike string
	// Namesakes are the others that one create has made. Tangled says that its Node is a guess, and may be one of theirs.
	Namesakes []*Server
	Tangled   bool
	Memory    *memory.Server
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

	Health Health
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

// Ref is what names it in a command.
func (s *Server) Ref() string {
	if len(s.Namesakes) > 0 {
		return s.ID
	}
	return s.Name
}

// Marked reports whether it bears the leaving mark.
func (s *Server) Marked() bool { return s.Labels[fleet.LabelLeaving] != "" }

// Cheaper reports whether it was bought only to replace a more expensive one.
func (s *Server) Cheaper() bool { return s.Labels[fleet.LabelCheaper] != "" }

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
	return s.Leaving() && s.Marked() && s.Labels[fleet.LabelRemove] == s.Labels[fleet.LabelLeaving]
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

// Untested reports whether it is new, and has yet to show whether the present settings work.
func (s *Server) Untested() bool {
	return s.Phase.InSize() && s.Memory.IsNew() && !s.Memory.Passed && !s.Drifted && !s.Memory.Counted
}

// Count returns how many of the group's servers are so.
func (g *Group) Count(is func(*Server) bool) (count int) {
	for _, s := range g.Servers {
		count += Rank(is(s))
	}
	return count
}

// Has reports whether the group has a policy of that kind.
func (g *Group) Has(kind config.PolicyKind) bool {
	return slices.ContainsFunc(g.Policies, func(p *config.Policy) bool { return p.Kind == kind })
}

// NomadReadable reports whether the last read of Nomad, if the group needs it, went well.
func (g *Group) NomadReadable() bool { return !g.Nomad.Enabled || g.State.Nomad.Err == nil }

// PhasesGuessed reports whether the group needs Nomad, and this process has never read it.
func (g *Group) PhasesGuessed() bool { return g.Nomad.Enabled && g.State.Nomad.Cluster == nil }

// NomadDoubt says why Nomad's word cannot be relied on now; empty when it can.
func (g *Group) NomadDoubt() string {
	switch nomad := g.State.Nomad; {
	case !g.Nomad.Enabled:
		return ""
	case nomad.Err != nil:
		return "Nomad cannot be read (" + nomad.Err.Error() + ")"
	case nomad.Stale:
		return "Nomad is slow to answer"
	case nomad.Cluster.Blind != "":
		return "the Nomad token cannot see all allocations"
	}
	return ""
}

// HealthUnknown says why nobody can tell which of the group's servers work; empty when that can be told.
func (g *Group) HealthUnknown() string {
	for _, b := range g.LoadBalancers {
		if b.Read.Err != nil {
			return cmp.Or(g.NomadDoubt(), "balancer "+b.Name+" cannot be read ("+b.Read.Err.Error()+")")
		}
	}
	return g.NomadDoubt()
}

// Mark names the server's removal.
func (g *Group) Mark(s *fleet.Server) fleet.DrainMark {
	return fleet.DrainMark{Owner: g.State.Config.Name, Group: g.Name, ServerID: s.ID, Location: s.Location, Removal: s.Labels[fleet.LabelLeaving]}
}

// Free reports whether an action of that kind can be started on the server now.
func (g *Group) Free(kind status.ActionKind, s *Server) bool {
	// A server has one back-off, which a label must not take from the call that it holds back.
	return s.Busy == nil && (s.Memory.Failed != kind && kind != status.Label || !s.Memory.Backoff.Holds(g.Now))
}

// Sending returns the create of that name that is in flight, or nil.
func (g *Group) Sending(name string) *action.Action {
	return g.State.Busy[action.Subject{Kind: action.CreateName, Account: g.Cloud, ID: name}]
}

// Grace is the longest that any of the group's balancers needs for its connections.
func (g *Group) Grace() (grace time.Duration) {
	for _, b := range g.LoadBalancers {
		grace = max(grace, b.ConnectionGrace)
	}
	return grace
}

// GraceEnds is when a server that is outside its balancers can have no connection left.
func (g *Group) GraceEnds(s *Server) time.Time {
	departure := &s.Memory.Departure
	if s.Seen == fleet.Broken && (s.NeverJoined() || s.Status != fleet.Running) {
		return departure.Deregistered
	}
	return departure.Deregistered.Add(max(g.Grace(), departure.Grace))
}

// WaitsForBatch reports whether a leaving server's drain waits for batch allocations.
func (g *Group) WaitsForBatch(s *Server) bool {
	return s.Phase == fleet.Leaving && !g.ScaleIn.StopBatch && s.Node.BatchAllocs() > 0
}

// Unanswered reports whether a create has had no answer, and has not shown in a listing that could show it.
func (g *Group) Unanswered(s *Server) bool {
	return s.Unlisted && s.Memory.Backoff.Error != "" && g.Now.Sub(s.Created) >= ListingLag
}

// LongFlawed reports whether the server's node is incomplete, or it has had a flaw for too long for that to pass.
func (g *Group) LongFlawed(s *Server) bool {
	return s.Memory.Lacks != "" || !s.Memory.Flawed.IsZero() && g.Now.Sub(s.Memory.Flawed) >= g.JoinTimeout
}

// StaysIneligible reports whether a server has rebooted, and is not about to be marked eligible.
func (g *Group) StaysIneligible(s *Server) bool {
	return s.Memory.Failure == memory.Rebooted && (g.Pause != nil || g.Dry || s.Node.Draining())
}

// Overdue reports whether a drain has outlasted its deadline or, with none, six hours.
func (g *Group) Overdue(s *Server) bool {
	return s.Seen == fleet.Draining && s.Memory.Departure.Empty.IsZero() && g.Now.After(cmp.Or(s.Deadline, s.Memory.Since.Add(6*time.Hour)))
}

// Stuck reports whether a departing server may take any length of time to go.
func (g *Group) Stuck(s *Server) bool {
	return g.WaitsForBatch(s) || g.Overdue(s) || s.Parked() || s.Memory.Failing(status.Delete)
}

// DepartingSoon counts the departing servers that are not stuck.
func (g *Group) DepartingSoon() int {
	return g.Count(func(s *Server) bool { return s.Phase.Departing() && !g.Stuck(s) })
}

// ByLocation counts the servers of the group's size in each location.
func (g *Group) ByLocation() map[string]int {
	servers := map[string]int{}
	for _, s := range g.Servers {
		servers[s.Location] += Rank(s.InSize())
	}
	return servers
}

// Rank is 1 for true and 0 for false, to sort or count by.
func Rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
