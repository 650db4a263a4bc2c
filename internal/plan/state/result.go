package state

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/status"
)

// Need is how keenly an account has to be watched.
type Need int

// The needs, in rising order.
const (
	// Idle: nothing is under way.
	Idle Need = iota
	// Active: servers are arriving or leaving.
	Active
	// Urgent: the next step waits for a listing.
	Urgent
)

// Result is what a stage has to say of one group.
type Result struct {
	Actions  []*action.Action
	Blockers []status.Blocker
	Problems []status.Problem
	Notes    []Note
	// Wakes are when waits end that a plain tick might overshoot. So do those of the blockers and notes.
	Wakes []time.Time
	Need  Need
	// Added and Removed change the size. Probes counts the creates among them that only test a refused choice.
	Added, Removed, Probes int
	// CostChange is what they do to the hourly cost.
	CostChange float64
}

// Note says what one server waits for, and until when.
type Note struct {
	Server *Server
	Detail string
	Until  time.Time
}

// Merge adds what another stage has said.
func (r *Result) Merge(other Result) {
	r.Actions, r.Notes, r.Wakes = append(r.Actions, other.Actions...), append(r.Notes, other.Notes...), append(r.Wakes, other.Wakes...)
	for _, b := range other.Blockers {
		r.Block(b.Limit, b.Detail, b.Until)
	}
	for _, p := range other.Problems {
		r.raise(p)
	}
	r.Need, r.CostChange = max(r.Need, other.Need), r.CostChange+other.CostChange
	r.Added, r.Removed, r.Probes = r.Added+other.Added, r.Removed+other.Removed, r.Probes+other.Probes
}

// Block names something that holds the group's size back.
func (r *Result) Block(limit status.Limit, detail string, until time.Time) {
	if !slices.ContainsFunc(r.Blockers, func(b status.Blocker) bool { return b.Detail == detail }) {
		r.Blockers = append(r.Blockers, status.Blocker{Limit: limit, Detail: detail, Until: until})
	}
}

// Capped reports whether one of the blockers is a limit on growth that no policy can get past.
func Capped(blockers []status.Blocker) bool {
	return slices.ContainsFunc(blockers, func(b status.Blocker) bool {
		switch b.Limit {
		case status.LimitMaxServers, status.LimitCost, status.LimitQuota, status.LimitStock, status.LimitCeiling,
			status.LimitJoinFailures, status.LimitNoFit, status.LimitFailedRelease:
			return true
		}
		return false
	})
}

// Flag raises a problem, unless it has been.
func (r *Result) Flag(kind status.ProblemKind, subject, detail string, jobs ...fleet.TaskGroupKey) {
	r.raise(status.Problem{Kind: kind, Subject: subject, Detail: detail, Jobs: status.JobNamesOf(jobs)})
}

func (r *Result) raise(problem status.Problem) {
	if !slices.ContainsFunc(r.Problems, func(p status.Problem) bool { return p.Kind == problem.Kind && p.Subject == problem.Subject }) {
		r.Problems = append(r.Problems, problem)
	}
}

// Note says what a server waits for.
func (r *Result) Note(s *Server, detail string, until time.Time) {
	r.Notes = append(r.Notes, Note{s, detail, until})
}

// Plan adds an action of the group.
func (r *Result) Plan(g *Group, kind status.ActionKind, server *fleet.Server, reason string) *action.Action {
	a := &action.Action{
		Kind: kind, Reason: reason, Decided: g.Now, Dry: g.Dry,
		Account: g.Cloud, Group: g.Group, Server: *server, Mark: g.Mark(server), Self: g.State.Self,
	}
	r.Actions = append(r.Actions, a)
	return a
}

// Do adds an action on a server; nil if the server is not Free for it.
func (r *Result) Do(g *Group, kind status.ActionKind, s *Server, reason string) *action.Action {
	if !g.Free(kind, s) {
		if s.Memory.Failed == kind {
			r.Wakes = append(r.Wakes, s.Memory.Backoff.Until)
		}
		return nil
	}
	a := r.Plan(g, kind, s.Server, reason)
	a.Known = *s.Memory
	if s.Node != nil {
		a.NodeID = s.Node.ID
	}
	return a
}

// Move puts a server into a balancer or takes it out, and raises a problem while that fails.
func (r *Result) Move(g *Group, kind status.ActionKind, s *Server, b *Balancer, reason string) {
	if a := r.Do(g, kind, s, reason); a != nil {
		a.Balancer = b.Name
	}
	if s.Memory.Failing(kind) {
		verb := map[status.ActionKind]string{status.Register: "register", status.Deregister: "deregister"}[kind]
		r.Flag(status.ProblemBalancer, b.Name, "balancer "+b.Name+" cannot "+verb+" "+s.Name+": "+s.Memory.Backoff.Error)
	}
}
