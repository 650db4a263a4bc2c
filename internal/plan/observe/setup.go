package observe

import (
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// Nomad calls a node ready whatever its set-up has left out. Only a comparison with older ones shows that.

// watchNeeds notes the task drivers and the memory that the server's allocations use.
func watchNeeds(g *state.Group, s *state.Server) {
	if m := s.Memory; s.Node != nil {
		lost := slices.ContainsFunc(m.Drivers, func(driver string) bool { return !slices.Contains(s.Node.Drivers, driver) })
		if !lost || g.Now.Sub(m.DriversSeen) >= g.JoinTimeout {
			m.Drivers, m.DriversSeen = s.Node.Drivers, g.Now
		}
	}
	var noted []string
	for alloc := range s.Node.Allocations() {
		memory.Put(&g.Memory.Sizes, alloc.Uses.MemoryMB, g.Now)
		if drivers := alloc.TaskGroup.Drivers; !slices.Equal(drivers, noted) {
			for _, driver := range drivers {
				memory.Put(&g.Memory.Drivers, driver, g.Now)
			}
			noted = drivers
		}
	}
}

// setUps counts what the nodes of the sound servers offer.
type setUps struct {
	*state.Group
	sound, matching, unseen int
	drivers                 map[string]int
	systemJobs              map[fleet.TaskGroupKey]int
	// memoryMB is the most that a node of each type has.
	memoryMB map[string]int
}

// findShortfalls compares each new server with the sound ones before it. On an older one, a driver is more likely down for a moment.
func findShortfalls(g *state.Group) {
	usual := setUps{Group: g, drivers: map[string]int{}, systemJobs: map[fleet.TaskGroupKey]int{}, memoryMB: map[string]int{}}
	var young []*state.Server
	for _, s := range g.Servers {
		// Neither age nor an edit fixes a shortfall, nor does it end for good when the others are down for a moment.
		suspect := s.Memory.FellShort || g.Now.Sub(s.Memory.LastShort) < unstableFor
		// After a power cut, the broken ones may be all that there is to compare with.
		witness := s.Phase == fleet.Broken && s.Memory.WasProven && !suspect && g.Now.Sub(s.Memory.Since) < unstableFor
		switch {
		case s.Phase != fleet.Serving && !witness || s.Node == nil || s.Protected != "" && !suspect:
		case !suspect && (!g.InFirstDay(s) || g.Moved(s) || s.Adopted()):
			usual.add(s)
		case witness || g.Now.After(g.SettledAt(s)):
			young = append(young, s)
		}
	}
	slices.SortStableFunc(young, func(a, b *state.Server) int { return a.Created.Compare(b.Created) })
	for _, s := range young {
		m := s.Memory
		if s.Phase == fleet.Serving {
			s.Shortfall = usual.shortfallOf(s)
		}
		m.Lapses += state.Rank(m.IsNew() && s.Shortfall != "" && !m.FellShort)
		if m.FellShort = s.Shortfall != ""; m.FellShort {
			m.LastShort = g.Now
		} else {
			usual.add(s)
		}
	}
}

func (u *setUps) add(s *state.Server) {
	u.sound, u.matching = u.sound+1, u.matching+state.Rank(!u.Mismatches(s))
	u.memoryMB[s.Type] = max(u.memoryMB[s.Type], s.Node.Allocatable.MemoryMB)
	for _, driver := range s.Node.Drivers {
		u.drivers[driver]++
	}
	// What ran on a broken one is known only to a process that saw it break.
	seen := u.Now
	if s.Phase == fleet.Broken {
		seen = s.Memory.Since.Add(-u.JoinTimeout)
		u.unseen += state.Rank(len(s.Memory.System) == 0)
	}
	for _, job := range s.Memory.System {
		u.systemJobs[job.Key] += state.Rank(!job.Steady.Before(seen))
	}
}

func (u *setUps) isHalf(count int) bool { return 2*count >= max(u.sound, 1) }

// shortfallOf goes by what has run lately, since a job may be at zero just when its group shrinks or rolls.
func (u *setUps) shortfallOf(s *state.Server) string {
	for driver := range u.Memory.Drivers {
		if u.isHalf(u.drivers[driver]) && !slices.Contains(s.Node.Drivers, driver) {
			return "lacks a task driver that the others have"
		}
	}
	if u.Mismatches(s) && u.isHalf(u.matching) {
		return "does not match the group's nomad keys, which the others do"
	}
	if has, most := s.Node.Allocatable.MemoryMB, u.memoryMB[s.Type]; has < most && u.Memory.NeedsBetween(has, most) {
		return "has too little memory for a job that another of its type can run"
	}
	// Only one that Nomad has placed here counts, and not for a restart or a slow start.
	for _, job := range s.Memory.System {
		if u.sound > 0 && 2*u.systemJobs[job.Key] >= u.sound-u.unseen && job.Stalled.After(job.Steady) && u.Now.Sub(state.Later(job.Steady, s.Memory.Since)) >= u.Trial {
			return "does not keep a system job running that the others do"
		}
	}
	for _, run := range s.Memory.FailedRuns {
		if run.Blamed {
			return "fails every allocation of the batch job " + run.Key.String() + ", which completes on the others"
		}
	}
	return ""
}
