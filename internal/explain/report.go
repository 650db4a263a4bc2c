// Package explain turns a plan into its report, sentences and events.
package explain

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// Report describes a plan for people and scripts.
func Report(p *plan.Plan) *status.Report {
	st := p.State
	report := &status.Report{
		Name: st.Config.Name, At: st.Now, Due: st.Now.Add(st.Config.Interval), DryRun: st.DryRun, Groups: make([]status.Group, 0, len(p.Groups)),
		Connections: []status.Connection{}, Balancers: []status.Balancer{}, Jobs: jobReports(p), Pending: pending(p), Problems: problems(st),
	}
	if st.Given == nil { // an offline plan has contacted nothing
		report.Connections, report.Balancers = connections(p), balancers(st)
	}
	busy := map[string][]*action.Action{}
	for _, a := range st.Busy {
		busy[a.GroupName()] = append(busy[a.GroupName()], a)
	}
	for _, g := range p.Groups {
		report.Groups = append(report.Groups, group(g, busy[g.Name]))
	}
	for _, server := range st.Strays {
		stray := basics(server)
		stray.Group = server.Group()
		report.Strays = append(report.Strays, stray)
	}
	return report
}

// Preview is the Report of a plan that is only shown. It calls a dry run only what a live daemon would leave alone too.
func Preview(p *plan.Plan) *status.Report {
	report := Report(p)
	for i, g := range p.Groups {
		report.Groups[i].DryRun = g.DryRun
	}
	for i := range report.Jobs {
		report.Jobs[i].DryRun = p.Jobs[i].DryRun
	}
	return report
}

func group(g *plan.Group, busy []*action.Action) status.Group {
	report := status.Group{
		Name: g.Name, Cloud: g.Cloud, Unread: g.Unread != "", Size: g.Size, Wanted: g.Target.Wanted, Min: g.Min, Max: g.Max,
		Reason: reason(g), LimitedBy: limits(g), Blockers: blockers(g), Problems: g.Problems,
		Policies: append([]status.Policy{}, g.Target.Policies...), Servers: make([]status.Server, 0, len(g.Servers)), Actions: []status.Action{},
		DryRun: g.Dry, Pause: g.Pause, Pin: g.Pin, ClusterState: g.Cluster().State, Cost: cost(g),
	}
	if report.Unread {
		for _, rule := range g.Policies {
			report.Policies = append(report.Policies, status.Policy{Name: rule.Name, Kind: string(rule.Kind), Query: rule.Query, Why: "has not been evaluated"})
		}
	}
	notes := notes(g)
	for _, s := range g.Servers {
		report.Servers = append(report.Servers, server(s, notes))
	}
	slices.SortFunc(busy, func(a, b *action.Action) int { return cmp.Compare(a.Server.Name, b.Server.Name) })
	for _, a := range slices.Concat(busy, g.Actions) {
		report.Actions = append(report.Actions, rows(a)...)
	}
	report.NextAction = nextAction(report.Blockers, g.Now)
	if g.Outdated > 0 {
		report.Roll = &status.Roll{
			Outdated: g.Outdated, Stopped: cmp.Or(g.Memory.RollStopped, g.RollBlocked),
			Current: g.Count(func(s *state.Server) bool { return s.Outdated == "" && s.Phase == fleet.Serving && !s.Extra() }),
		}
		if g.Surging == 0 {
			report.Roll.WindowOpens = g.WindowOpens
		}
		if g.Halted != "" && g.Memory.RollStopped == "" {
			report.Roll.Stopped = "the earlier replacement " + g.Halted + " no longer works"
		}
	}
	return report
}

func nextAction(blockers []status.Blocker, now time.Time) (next time.Time) {
	for _, b := range blockers {
		if b.Until.After(now) && (next.IsZero() || b.Until.Before(next)) {
			next = b.Until
		}
	}
	return next
}

// rows has one for each server that the action is about.
func rows(a *action.Action) (rows []status.Action) {
	row := status.Action{Kind: a.Shown(), Server: a.Server.Name, Reason: a.Reason}
	if a.Kind == status.Create {
		row.Reason = strings.TrimSpace(a.Request.String()+" "+a.ForJobs()) + "; " + a.Reason
	} else if len(a.Jobs) > 0 {
		row.Reason += "; " + a.ForJobs()
	}
	if a.Scale != nil {
		row.Count = &a.Scale.To
	}
	if a.Resize == nil || len(a.Resize.Remove) == 0 {
		return []status.Action{row}
	}
	for _, worker := range a.Resize.Remove {
		row.Server = worker.Name
		rows = append(rows, row)
	}
	return rows
}

// notes has the last word on each server.
func notes(g *plan.Group) map[*state.Server]state.Note {
	notes := make(map[*state.Server]state.Note, len(g.Notes))
	for _, note := range g.Notes {
		notes[note.Server] = note
	}
	return notes
}

func basics(s *fleet.Server) status.Server {
	return status.Server{Name: s.Name, ID: s.ID, Type: s.Type, Location: s.Location, Created: s.Created}
}

func server(s *state.Server, notes map[*state.Server]state.Note) status.Server {
	shown := basics(s.Server)
	shown.Phase, shown.Since, shown.Detail, shown.Deadline = s.Phase, s.Memory.Since, s.Detail, s.Deadline
	shown.Protected, shown.Protect, shown.Outdated, shown.Error = s.Protected, s.Protect, s.Outdated, s.Memory.Backoff.Error
	switch note, noted := notes[s]; {
	case noted:
		shown.Detail, shown.Deadline = note.Detail, note.Until
	case s.Detail != "":
	case s.Health == state.Sick && s.FailsIn != "":
		shown.Detail = "not healthy in balancer " + s.FailsIn
	case s.Extra():
		shown.Detail = "replaces " + s.Replaces.Name
	}
	if s.Node != nil {
		cpu, memory := s.Node.Load()
		shown.NodeID, shown.Allocations, shown.Load = s.Node.ID, len(s.Node.Allocs), min(1, max(cpu, memory))
	}
	return shown
}

// Server describes one of a group's servers in full.
func Server(p *plan.Plan, g *plan.Group, s *state.Server) *status.ServerDetail {
	detail := &status.ServerDetail{Server: server(s, notes(g)), Addresses: []string{}, Allocs: []status.Allocation{}}
	detail.Reason = fate(p, g, s, detail.Detail) + "."
	for _, address := range append([]netip.Addr{s.PublicIPv4, s.PublicIPv6}, s.Private...) {
		if address.IsValid() {
			detail.Addresses = append(detail.Addresses, address.String())
		}
	}
	for alloc := range s.Node.Allocations() {
		detail.Allocs = append(detail.Allocs, status.Allocation{
			ID: alloc.ID, Name: alloc.Name, Namespace: alloc.TaskGroup.Key.Namespace, Type: string(alloc.TaskGroup.Type),
			Status: alloc.Status, CPU: alloc.Uses.CPU, MemoryMB: alloc.Uses.MemoryMB,
		})
	}
	return detail
}

func cost(g *plan.Group) *status.Cost {
	if g.Account.Catalog.Currency == "" || g.Unread != "" {
		return nil
	}
	cost := &status.Cost{Currency: g.Account.Catalog.Currency, HourlyChange: g.CostChange}
	for _, s := range g.Servers {
		price, known := g.Account.Price(s.Choice(), s.PublicIPv4.IsValid() || g.Server.PublicIPv4)
		if !known {
			return nil
		}
		cost.Hourly += price.Hourly
		cost.Monthly += price.Monthly
	}
	return cost
}
