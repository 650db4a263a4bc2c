package observe

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// watchDoubt ends the doubt about new servers once one that is newer than its cause is proven, and raises it for one that lacks a driver.
func watchDoubt(g *state.Group) {
	m := g.Memory
	bought := slices.DeleteFunc(slices.Clone(g.Servers), func(s *state.Server) bool {
		return s.Phase != fleet.Serving || s.Labels[fleet.LabelSpec] == "" || s.Protected != ""
	})
	for _, s := range bought {
		young := g.Now.Sub(s.Created) < 24*time.Hour // on an older one, the driver is more likely down for a moment
		s.Lesser = young && !s.Drifted && g.Now.After(g.SettledAt(s)) && lacksADriver(g, s, bought)
	}
	// A create whose reply was lost has made its server before it failed.
	if m.Doubt.Why != "" && slices.ContainsFunc(bought, func(s *state.Server) bool {
		return (s.Proven || s.Memory.Passed) && !s.Drifted && !s.Lesser && s.Created.After(m.Doubt.At.Add(-state.CreationLag))
	}) {
		m.Doubt, m.Tests = memory.Doubt{}, memory.Backoff{}
	}
	// Set-up fails by chance too, so only the newest server speaks for the next.
	if len(bought) > 0 {
		if s := slices.MaxFunc(bought, func(a, b *state.Server) int { return a.Created.Compare(b.Created) }); s.Lesser {
			cause := state.Later(m.Doubt.At, s.Created) // so that this server ends it if its driver comes up
			m.Distrust("the new server "+s.Name+" lacks a task driver that the others have", g.Now)
			m.Doubt.At = cause
		}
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
