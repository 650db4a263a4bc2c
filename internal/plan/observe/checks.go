package observe

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// Nobody tells us which job a balancer checks. It is among those that each member ran as it began to pass.

// checksLag is the longest that checks are taken to go on passing after their job has been stopped.
const checksLag = 5 * time.Minute

func learnChecked(g *state.Group, s *state.Server) {
	m := g.Memory
	if len(g.LoadBalancers) == 0 || s.Node == nil || s.Leaving() {
		return
	}
	if !m.CheckedAt.IsZero() && !slices.ContainsFunc(m.Checked, func(key fleet.TaskGroupKey) bool { return g.State.Jobs[key] == nil }) {
		m.Checked = slices.DeleteFunc(slices.Clone(m.Checked), func(key fleet.TaskGroupKey) bool { return !s.Node.Runs(key) })
		return
	}
	m.Checked, m.CheckedAt = nil, g.Now
	for alloc := range s.Node.Allocations() {
		if key := alloc.TaskGroup.Key; g.State.Jobs[key] != nil && !slices.Contains(m.Checked, key) {
			m.Checked = append(m.Checked, key)
		}
	}
}

// relearnChecked is for a member that goes on passing after one of those jobs has left it.
func relearnChecked(g *state.Group, s *state.Server) {
	m := s.Memory
	since(&m.Spared, passes(s) && slices.ContainsFunc(g.Memory.Checked, func(key fleet.TaskGroupKey) bool { return !s.Node.Runs(key) }), g.Now)
	if !m.Spared.IsZero() && g.Now.Sub(m.Spared) > checksLag {
		learnChecked(g, s)
	}
}

// watchChecks finds the members that fail only for not running the checked job, and a balancer whose members all fail.
func watchChecks(g *state.Group) {
	m := g.Memory
	if slices.ContainsFunc(g.LoadBalancers, func(b state.Balancer) bool { return b.Read.Err != nil }) || !g.NomadReadable() {
		return
	}
	for _, s := range g.Servers {
		relearnChecked(g, s)
	}
	if len(g.LoadBalancers) > 0 && m.CheckedAt.IsZero() && m.ChecksFailing.IsZero() {
		m.Checked = scaledToZero(g) // no member has been seen to pass, and any of these may be why
	}
	running := slices.DeleteFunc(slices.Clone(m.Checked), func(key fleet.TaskGroupKey) bool { return g.State.Jobs[key] == nil })
	passing := slices.ContainsFunc(g.Servers, passes)
	if !m.CheckedAt.IsZero() && passing && (len(running) == len(m.Checked) || g.Now.Sub(m.CheckedAt) > checksLag) {
		m.Checked, m.CheckedAt = running, g.Now
	}
	stopped := len(running) < len(m.Checked)
	if stopped {
		m.Stopped = g.Now
	}
	if slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.FailsIn != "" }) {
		services := servicesOfPassing(g)
		for _, s := range g.Servers {
			s.Bystander = s.FailsIn != "" && (stopped && !passing || slices.ContainsFunc(services, func(key fleet.TaskGroupKey) bool { return !s.Node.Runs(key) }))
		}
	}

	// It is no outage that none has passed since the job was stopped, or since we took out the last that did.
	takenOut := m.Stopped
	for _, s := range g.Servers {
		if s.Leaving() && s.Works() {
			takenOut = state.Later(takenOut, s.Memory.Since)
		}
	}
	failing := slices.IndexFunc(g.LoadBalancers, func(b state.Balancer) bool {
		return !slices.ContainsFunc(b.Read.Members, func(member fleet.Member) bool { return member.Health.Good() }) &&
			slices.ContainsFunc(g.Servers, func(s *state.Server) bool {
				return b.Health[s.ID] == fleet.Unhealthy && (!m.ChecksFailing.IsZero() || (s.Memory.Worked > 0 || !s.Memory.IsNew()) && !s.Memory.Answered.Before(takenOut))
			})
	})
	since(&m.ChecksFailing, failing >= 0 && !stopped, g.Now)
	if !m.ChecksFailing.IsZero() && g.Now.Sub(m.ChecksFailing) < memory.LongestChecksOutage {
		g.ChecksFailing = g.LoadBalancers[failing].Name
	}
}

// scaledToZero returns the jobs of the group's node pool that are scaled, and have a count of zero.
func scaledToZero(g *state.Group) (keys []fleet.TaskGroupKey) {
	if cluster := g.State.Nomad.Cluster; g.Nomad.Enabled && cluster.Scaling != nil {
		for _, job := range cluster.Scaling.Groups {
			if job.Count == 0 && job.LeftAlone == "" && job.Pool == g.Nomad.NodePool {
				keys = append(keys, job.Key)
			}
		}
	}
	return keys
}

func passes(s *state.Server) bool { return s.Phase == fleet.Serving && s.Works() }

// servicesOfPassing returns the services that run on every member that passes.
func servicesOfPassing(g *state.Group) (services []fleet.TaskGroupKey) {
	first := slices.IndexFunc(g.Servers, passes)
	if first < 0 || g.Servers[first].Node == nil {
		return nil
	}
	for _, alloc := range g.Servers[first].Node.Allocs {
		job := g.State.Jobs[alloc.TaskGroup.Key]
		if alloc.Serves() && job != nil &&
			!slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return passes(s) && !s.Node.Runs(job.Key) }) {
			services = append(services, job.Key)
		}
	}
	return services
}
