package observe

import (
	"slices"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// countServices takes the census of a new read, and keeps the last one's for an unchanged read.
func countServices(st *state.State, last memory.Read) {
	st.Memory.Read = last
	if st.Nomad.Cluster != last.Cluster {
		st.Memory.Read = memory.Read{Cluster: st.Nomad.Cluster, Census: st.Nomad.Cluster.Census(last.Census, st.Now)}
	}
	st.Jobs = st.Memory.Read.Census
}

// stoppedAllocs are the allocations that ran on each node at the last read, and no longer do.
type stoppedAllocs map[*fleet.Node][]*fleet.Alloc

func stoppedSince(last, cluster *fleet.Nomad) stoppedAllocs {
	if last == nil || cluster == nil || last == cluster {
		return nil
	}
	stopped, before := stoppedAllocs{}, last.Nodes // both are sorted by ID
	for _, node := range cluster.Nodes {
		for len(before) > 0 && before[0] != node && before[0].ID < node.ID {
			before = before[1:]
		}
		if len(before) == 0 || before[0] == node || before[0].ID != node.ID {
			continue
		}
		for alloc := range before[0].Allocations() {
			if alloc.Runs() && !node.StillRuns(alloc.ID) {
				stopped[node] = append(stopped[node], alloc)
			}
		}
	}
	return stopped
}

func burdenOf(node *fleet.Node) state.Burden {
	cpu, memory := node.Load()
	burden := state.Burden{Load: cpu + memory, HoldsData: node.WrittenTo(), Batch: node.BatchAllocs() > 0}
	for alloc := range node.Allocations() {
		if alloc.TaskGroup.Type.Moves() && alloc.TaskGroup.Count == 1 && !alloc.Stopping {
			burden.Load += 2 // more than any load: Nomad moves a service's only allocation with a gap
		}
	}
	return burden
}

// watchServices notes the services of which an allocation has stopped serving on a server, by a crash, a deployment
// or a drain, until they have as many healthy allocations as before. Nomad may show no trace of them on the node.
func watchServices(g *state.Group, s *state.Server, stopped []*fleet.Alloc, last memory.Read) {
	m, jobs := s.Memory, g.State.Jobs
	whole := func(left memory.Left) bool {
		return jobs[left.Key] == nil || jobs[left.Key].Healthy >= min(jobs[left.Key].Count, left.Healthy)
	}
	if len(m.Left) > 0 && jobs != nil {
		m.Left = slices.DeleteFunc(slices.Clone(m.Left), whole)
	}
	for _, alloc := range stopped {
		key := alloc.TaskGroup.Key
		if !alloc.Serves() || last.Census[key] == nil {
			continue
		}
		left := memory.Left{Key: key, Healthy: last.Census[key].Trusted, At: g.Now, Drained: s.Node.DrainOf(g.Mark(s.Server)) != nil}
		if !whole(left) && !slices.ContainsFunc(m.Left, func(known memory.Left) bool { return known.Key == key }) {
			m.Left = append(slices.Clip(m.Left), left)
		}
	}
}

// watchSystemJobs tells a system job that stays up from one that runs only between its restarts.
func watchSystemJobs(g *state.Group, s *state.Server) {
	steadyAfter := min(g.Trial, 2*time.Minute)
	if s.Node == nil {
		return
	}
	m := s.Memory
	m.System = slices.DeleteFunc(slices.Clone(m.System), func(job memory.SystemJob) bool { return g.State.Jobs[job.Key] == nil })
	for alloc := range s.Node.Allocations() {
		if alloc.TaskGroup.Type != fleet.System || alloc.Stopping {
			continue
		}
		seen := m.SystemJob(alloc.TaskGroup.Key)
		if !alloc.Runs() {
			seen.Stalled = g.Now
		} else if g.Now.Sub(seen.Stalled) >= steadyAfter {
			seen.Steady = g.Now
		}
		m.System = append(slices.DeleteFunc(m.System, func(job memory.SystemJob) bool { return job.Key == seen.Key }), seen)
	}
}

// watchProtection keeps a protection that Nomad no longer shows, but has not shown to be over:
// it forgets a node that stays down, and the allocations of a job that has crashed.
func watchProtection(g *state.Group, s *state.Server) {
	m, node := s.Memory, s.Node
	ready := node != nil && node.Status == fleet.NodeReady
	// A node that has had to register again may be back before the jobs that Nomad lost with it.
	told := ready && (node.Registered.Before(s.Created.Add(g.JoinTimeout)) || g.Now.Sub(node.Registered) >= 24*time.Hour)
	forgotten := m.Phase == "" && s.Marks.Kept == fleet.KeptProtection
	m.Protected = node != nil && node.Protected || !told && (m.Protected || forgotten)
	if m.Protected {
		s.WasProtected = "it was protected before Nomad lost its node"
	}
	m.Protectors = slices.Clone(m.Protectors)
	if forgotten && node != nil {
		for _, job := range g.State.Nomad.Cluster.TaskGroups {
			if job.Protected && fit.SuitsWithDrivers(node, job) {
				m.Protectors = append(m.Protectors, job.Key) // any of them may have been the one
			}
		}
	}
	m.Protectors = slices.DeleteFunc(m.Protectors, func(key fleet.TaskGroupKey) bool {
		switch job := g.State.Jobs[key]; {
		case job == nil:
			return told
		case job.Type == fleet.System:
			return !job.Protected || ready && !fit.SuitsWithDrivers(node, job.TaskGroup)
		default:
			return !job.Protected || job.Healthy >= job.Count
		}
	})
	for alloc := range node.Allocations() {
		job := alloc.TaskGroup
		if job.Protected && !job.Type.Finishes() && (alloc.Health.Good() || alloc.WritesToHost()) && !slices.Contains(m.Protectors, job.Key) {
			m.Protectors = append(m.Protectors, job.Key)
		}
	}
	if len(m.Protectors) > 0 {
		s.WasProtected = "the protected job " + m.Protectors[0].String() + " ran on it, and is not healthy elsewhere"
	}
}
