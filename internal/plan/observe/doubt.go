package observe

import (
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// watchDoubt ends the doubt about new servers once one that is newer than its cause is proven, and raises it for one that lacks a driver.
func watchDoubt(g *state.Group) {
	m := g.Memory
	serving := slices.DeleteFunc(slices.Clone(g.Servers), func(s *state.Server) bool { return s.Phase != fleet.Serving || s.Protected != "" })
	var newest *state.Server
	var newestLacks bool
	for _, s := range serving {
		if s.Labels[fleet.LabelSpec] == "" {
			continue
		}
		// On an older server, the driver is more likely down for a moment.
		lacks := inFirstDay(g, s) && !s.Drifted && g.Now.After(g.SettledAt(s)) && lacksADriver(g, s, serving)
		since(&s.Memory.Flawed, lacks || s.Memory.Kills, g.Now)
		// A create whose reply was lost has made its server before it failed.
		if m.Doubt.Why != "" && (s.Proven || s.Memory.Passed) && !s.Drifted && !lacks && s.Created.After(m.Doubt.At.Add(-state.CreationLag)) {
			m.Doubt, m.Tests = memory.Doubt{}, memory.Backoff{}
		}
		if newest == nil || s.Created.After(newest.Created) {
			newest, newestLacks = s, lacks
		}
	}
	// Set-up fails by chance too, so only the newest server speaks for the next.
	if newestLacks {
		cause := state.Later(m.Doubt.At, newest.Created) // so that this server ends it if its driver comes up
		m.Distrust("the new server "+newest.Name+" lacks a task driver that the others have", g.Now)
		m.Doubt.At = cause
	}
}

// lacksADriver reports whether jobs use a driver that half of the servers have, and this one does not.
func lacksADriver(g *state.Group, s *state.Server, servers []*state.Server) bool {
	for driver := range g.Memory.Drivers {
		has := func(s *state.Server) bool { return s.Node == nil || slices.Contains(s.Node.Drivers, driver) }
		if !has(s) && 2*len(slices.DeleteFunc(slices.Clone(servers), has)) <= len(servers) {
			return true
		}
	}
	return false
}
