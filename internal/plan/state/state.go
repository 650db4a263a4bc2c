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
	// Outdated counts those that are due to be replaced, and Working those that work. Of these, some are Proven, and some Established.
	Outdated, Working, Proven, Established int
	LoadBalancers                          []Balancer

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
	return departure.Deregistered.Add(departure.Grace)
}

// WaitsForBatch reports whether a leaving server's drain waits for batch allocations.
func (g *Group) WaitsForBatch(s *Server) bool {
	return s.Phase == fleet.Leaving && !g.ScaleIn.StopBatch && s.Node.BatchAllocs() > 0
}

// Unanswered reports whether a create has had no answer, and has not shown in a listing that could show it.
func (g *Group) Unanswered(s *Server) bool {
	return s.Unlisted && s.Memory.Backoff.Error != "" && g.Now.Sub(s.Created) >= ListingLag
}

// TrialOf is for how long the server must work to be proven. A replacement must outlast the new servers that have lately failed.
func (g *Group) TrialOf(s *Server) time.Duration {
	if s.Replaces != nil && s.Replaces.Phase == fleet.Serving && g.Now.Before(g.Memory.Doubt.Until) {
		return max(g.Trial, g.Memory.Outlast())
	}
	return g.Trial
}

// Answers reports whether the server is new enough to end the doubt. A create whose reply was lost has made its server before it failed.
func (g *Group) Answers(s *Server) bool {
	return !s.Drifted && s.Created.After(g.Memory.Doubt.At.Add(-CreationLag))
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

// InFirstDay reports whether the server is young enough for a flaw to have come with its set-up.
func (g *Group) InFirstDay(s *Server) bool { return g.Now.Sub(s.Created) < 24*time.Hour }

// PastTrialAge reports whether the server is old enough to have joined and been proven.
func (g *Group) PastTrialAge(s *Server) bool { return g.Now.Sub(s.Created) > g.JoinTimeout+g.Trial }
