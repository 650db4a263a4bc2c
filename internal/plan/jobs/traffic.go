package jobs

import (
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy/block"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Nomad may keep just those allocations that get no traffic, so a scale-in does not count on them.
func enoughTakeTraffic(p *pass, j *Job) {
	if j.To == 0 || j.To >= j.owed {
		return
	}
	if p.unreachable == nil {
		p.unreachable = unreachable(p.State)
	}
	out, needed := p.unreachable[j.Key], j.To
	if j.stepsDown() {
		needed = max(1, j.Min) // the next reading tells whether the rest can bear another step
	}
	why := "it has " + text.Count(out, "allocation") + " that may get no traffic, by the word of Nomad or a balancer"
	j.slow(min(j.owed, max(j.To, needed+out)), status.LimitUnhealthy, why, time.Time{})
}

// stepsDown reports whether the job takes a step, which does not say how many allocations it needs.
func (j *Job) stepsDown() bool {
	if j.Rules == nil {
		return j.wonBy(string(config.Threshold))
	}
	i := slices.IndexFunc(j.Policies, func(p status.Policy) bool { return p.Winner })
	if i < 0 {
		return false
	}
	c := j.Rules.Checks[i]
	return c.Kind == block.Threshold && c.Value == nil || c.Kind == block.TargetValue && c.MaxDown != nil && j.To == j.Count-*c.MaxDown
}

// unreachable counts the running allocations that are unhealthy, or whose server is not known to pass in its balancers.
func unreachable(st *state.State) map[fleet.TaskGroupKey]int {
	groups, counts := map[string]*state.Group{}, map[fleet.TaskGroupKey]int{}
	for _, g := range st.Groups {
		groups[g.Name] = g
	}
	for _, node := range st.Nomad.Cluster.Nodes {
		s, g := st.ServerOf[node], &state.Group{}
		if s != nil && groups[s.Group()] != nil && !groups[s.Group()].Dry {
			g = groups[s.Group()]
		}
		out := slices.ContainsFunc(g.LoadBalancers, func(b state.Balancer) bool { return s.Leaving() || b.Read.Err != nil || !b.Health[s.ID].Good() })
		// A server that fails only for not running the checked job is as good as any for the others.
		bystander := out && slices.ContainsFunc(g.Memory.Checked, func(key fleet.TaskGroupKey) bool {
			return !node.Runs(key) && (st.Jobs[key] == nil || st.Jobs[key].Type.Moves() && st.Nomad.Cluster.Scaling.Crashed[key] == 0)
		})
		for alloc := range node.Allocations() {
			key := alloc.TaskGroup.Key
			if !alloc.Stopping && (alloc.Health == fleet.Unhealthy || out && (!bystander || slices.Contains(g.Memory.Checked, key))) {
				counts[key]++
			}
		}
	}
	return counts
}
