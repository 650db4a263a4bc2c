package observe

import (
	"cmp"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// watchDoubt ends the doubt about new servers once one that is newer than its cause is proven, and raises it for one that has a flaw.
func watchDoubt(g *state.Group) {
	m := g.Memory
	var newest *state.Server
	for _, s := range g.Servers {
		if s.Phase != fleet.Serving && s.Flaw == "" || s.Adopted() {
			continue
		}
		sound := s.Memory.Passed || s.Proven && s.Memory.Worked >= m.Outlast()
		complete := s.Node == nil || g.Now.After(g.SettledAt(s)) && s.Shortfall == ""
		if m.Doubt.Why != "" && sound && complete && g.Answers(s) {
			m.Doubt, m.Tests, m.Cleared = memory.Doubt{}, memory.Backoff{}, s.Created
		}
		// One that has shown nothing yet must not hide the flaw of the one before it.
		if (sound || s.Memory.WasProven || s.Flaw != "") && (newest == nil || s.Created.After(newest.Created)) {
			newest = s
		}
	}
	// Set-up fails by chance too, so only the newest server speaks for the next, and not once a newer one has ended a doubt.
	if newest != nil && newest.Flaw != "" && !newest.Created.Before(m.Cleared) {
		m.DistrustServer("the new server "+newest.Name+" "+newest.Flaw, newest.Created, g.Now)
		m.Lasted = max(m.Lasted, lasted(newest))
	}
}

// lasted is the age at which a server that had worked failed, if that was in its first hour or may have been.
func lasted(s *state.Server) time.Duration {
	m := s.Memory
	failed := !s.Works() || s.Shortfall != "" // its checks may not show what it has lost
	if age := cmp.Or(m.Flawed, m.Since).Sub(s.Created); failed && m.Worked > 0 && (m.IsNew() || age < memory.LongestJoinBackoff) {
		return age
	}
	return 0
}
