package observe

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// watchSwaps backs off once a cheaper server has failed, before or after it took over. One that was only refused has cost nothing.
func watchSwaps(g *state.Group) {
	for _, s := range g.Servers {
		if !s.Cheaper() || s.Memory.Failure == memory.CreateFailed {
			continue
		}
		undone := s.Phase.Departing() && s.Replaces != nil && !s.Replaces.Phase.Departing()
		if undone || (fails(s) && s.Phase != fleet.Deleting || s.Blamed) && g.Now.Sub(s.Created) < memory.SwapTrial {
			g.Memory.SwapFailed(g.Now)
		}
	}
}

// observeRoll looks at how the replacements of the present roll fare.
func observeRoll(g *state.Group, began time.Time, due int) {
	if g.Outdated == 0 {
		if due == 0 && !g.ImageUnknown() && g.Memory.RollStopped != "" {
			forget(g, g.Memory.Forgive)
		}
		return
	}
	replacements := slices.DeleteFunc(slices.Clone(g.Servers), func(s *state.Server) bool {
		// Servers reach max_age days apart, so an earlier replacement still counts if it works but is of no use.
		past := s.Created.Add(g.Trial+g.JoinTimeout).Before(began) && !s.Memory.Kills() && s.Shortfall == ""
		return s.Marks.Replaces == "" || s.Outdated != "" || s.Drifted || s.Phase.Departing() || past
	})
	vouch(g, replacements)
	for _, s := range replacements {
		if !s.Cheaper() {
			holdRoll(g, s)
		}
	}
}

// vouch lets a replacement that is proven spare those that work their trial.
func vouch(g *state.Group, replacements []*state.Server) {
	// An image may change under its name, so only a recent one does.
	var proven map[fleet.Choice]bool
	for _, s := range replacements {
		if s.Proven && s.Memory.Worked >= g.Memory.Outlast() && g.Now.Sub(s.Created) < g.Trial+time.Hour && !g.Wary {
			memory.Put(&proven, s.Choice(), true)
		}
	}
	// A replacement gets its services only once it is proven. The second half of a roll waits until they too have had a trial.
	// Servers that the group has just grown by are no better tried, and so are not among the half that stays.
	size := g.Count(func(s *state.Server) bool {
		return s.InSize() && (s.Outdated != "" || s.Marks.Replaces != "" || s.Memory.Worked >= 2*g.Trial)
	})
	halfway := 2*len(replacements) > size &&
		!slices.ContainsFunc(replacements, func(s *state.Server) bool { return s.Proven && s.Memory.Worked >= 2*g.Trial })
	for _, s := range replacements {
		// A roll tries new settings, and a swap a type in a location.
		vouched := (proven[s.Choice()] || len(proven) > 0 && !s.Cheaper()) && (!halfway || !s.Extra())
		s.Proven = s.Proven || vouched && s.Works() && s.Memory.Broke.IsZero()
	}
}

// holdRoll halts the roll while a replacement that has taken over fails, and stops it for what judgeNew does not see.
func holdRoll(g *state.Group, s *state.Server) {
	m := g.Memory
	if s.Replaces == nil && fails(s) {
		g.Halted = s.Name
		// A halt would end once a new leader no longer compares it with the others.
		if s.Shortfall != "" && (g.LongFlawed(s) || s.Memory.Lapses > 1) {
			m.RollStopped = cmp.Or(m.RollStopped, "the replacement "+s.Name+" "+s.Shortfall+", and stays until it is fixed or you run `autoscaled replace "+s.Ref()+"`")
		}
	}
	if s.Memory.Kills() && (m.CrashesStand(g.Now) || m.Crashing.At.IsZero() && s.Distrusted) {
		m.RollStopped = cmp.Or(m.RollStopped, m.CrashesOfNew(), "allocations have crashed on the replacement "+s.Name)
	}
}
