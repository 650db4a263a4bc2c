// Package lb keeps load balancers in step: it registers serving servers, and reconciles managed balancers.
package lb

import (
	"fmt"
	"slices"
	"strings"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Register puts the group's serving servers into its balancers. A node that merely seems
// down stays in: the balancer has its own checks, and Nomad may be the one at fault.
func Register(g *state.Group) (r state.Result) {
	for i := range g.LoadBalancers {
		b := &g.LoadBalancers[i]
		if !g.NomadReadable() || g.State.Decommission != nil || b.Read.Err != nil || b.Read.Missing {
			continue
		}
		var outside []*state.Server
		for _, s := range g.Servers {
			switch {
			case s.Phase != fleet.Serving || s.Marked() || b.Has(s) && (b.Existing != "" || b.Selects(s)):
			case !b.Selects(s) && b.Read.Current():
				r.Move(g, status.Register, s, b, "it is serving")
			case b.Selects(s) && s.Health == state.Sick && !b.Read.Settling && len(b.Read.Differences) == 0:
				outside = append(outside, s)
			}
		}
		if len(outside) > 0 {
			r.Flag(status.ProblemBalancer, b.Name, fmt.Sprintf("balancer %s has not taken in %s, such as %s; it may be full, "+
				"or they may lack its network, which `autoscaled replace %s` fixes", b.Name, text.Count(len(outside), "server"), outside[0].Name, g.Name))
		} else if slices.ContainsFunc(g.Servers, func(s *state.Server) bool {
			return s.Health == state.Sick && b.Health[s.ID] == fleet.Unhealthy && !s.Bystander
		}) &&
			!slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return b.Health[s.ID].Good() }) {
			r.Flag(status.ProblemBalancer, b.Name, "no server is healthy in balancer "+b.Name+"; see that what it checks runs on them")
		}
	}
	return r
}

// Reconcile brings a managed balancer in line with its description, one call at a time.
func Reconcile(st *state.State, b *config.Balancer) (r state.Result) {
	read, retry := st.Accounts[b.Cloud].Balancers[b.Name], st.Memory.Reconciles[b.Name]
	if read.Settling {
		r.Need = state.Active
	}
	if !read.Current() || read.Settling || b.Existing != "" || len(read.Obstacles) > 0 && read.Missing || len(Changes(read)) == 0 {
		return r
	}
	a := &action.Action{Kind: status.Reconcile, Reason: strings.Join(Changes(read), "; "), Decided: st.Now, Dry: st.DryRun, Account: b.Cloud, Balancer: b.Name}
	r.Wakes = append(r.Wakes, retry.Until)
	if !retry.Holds(st.Now) && st.Busy[a.Subject()] == nil {
		r.Actions = append(r.Actions, a)
	}
	return r
}

// Changes says what must change for a balancer to be as described.
func Changes(read state.BalancerRead) []string {
	if read.Missing && len(read.Differences) == 0 {
		return []string{"it does not exist yet"}
	}
	return read.Differences
}
