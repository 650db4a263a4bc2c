package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// commitShortage times for how long fewer servers work than are wanted.
func commitShortage(g *Group) {
	m, t := g.Memory, g.Target
	// It is short for as long as it has not reached what it wanted when that began, so that steady growth is no shortage.
	// A server that has just come back may be about to go again, and with no catalog pending allocations ask for nothing.
	back := g.Count(func(s *state.Server) bool { return s.Works() && g.Now.Sub(s.Memory.Down) < g.Trial })
	if working := working(g.Group) - back; working >= t.Wanted && g.Account.CatalogErr == nil || g.Pause != nil || g.Dry {
		m.Short, m.ShortOf, m.Rose = time.Time{}, 0, time.Time{}
	} else if working >= m.ShortOf && working < t.Wanted {
		m.Short, m.ShortOf, m.Rose = cmp.Or(m.Rose, g.Now), t.Wanted, time.Time{}
	} else if t.Wanted > m.ShortOf && !m.Short.IsZero() {
		m.Rose = cmp.Or(m.Rose, g.Now)
	}
}

func flagShortage(r *state.Result, g *Group) {
	m := g.Memory
	if !m.Short.IsZero() && g.Now.Sub(m.Short) >= state.LongestShortage && working(g.Group) < g.Target.Wanted {
		r.Flag(status.ProblemShort, "", fmt.Sprintf("only %d of the %s wanted have been working for the last %s: %s",
			working(g.Group), text.Count(g.Target.Wanted, "server"), text.Duration(g.Now.Sub(m.Short).Truncate(time.Minute)), whyShort(g)), g.Target.Jobs()...)
	} else if len(g.Target.Unplaced) > 0 && g.Now.Sub(m.Unbought) >= state.LongestShortage && g.Arriving+g.Added == 0 && g.Pause == nil && !g.Dry {
		r.Flag(status.ProblemShort, "", "no server is bought for the pending allocations of "+status.NameJobs(g.Target.Jobs())+": "+g.Target.Explain(), g.Target.Jobs()...)
	}
}

// working counts the servers that work, and those that may: that cannot be told, or the checked job has been stopped.
func working(g *state.Group) int {
	return g.Count(func(s *state.Server) bool {
		return s.Phase == fleet.Serving && (s.Health == state.Working || s.Health == state.Unknown || s.Bystander && g.Working == 0) && letsDown(g, s) == nil
	})
}

// letsDown returns a service that is short, and that the server should run but for its set-up or crashes; nil with none.
func letsDown(g *state.Group, s *state.Server) *fleet.TaskGroup {
	if s.Shortfall == "" && !s.Blamed || s.Node == nil {
		return nil
	}
	for _, job := range g.State.Nomad.Cluster.TaskGroups {
		if job.Type.Moves() && g.State.Jobs[job.Key].Healthy < job.Count && fit.SuitsWithDrivers(s.Node, job) {
			return job
		}
	}
	return nil
}

func whyShort(g *Group) string {
	for _, s := range g.Servers {
		if job := letsDown(g.Group, s); job != nil {
			cause := g.Memory.CrashesOfNew()
			if s.Shortfall != "" {
				cause = s.Name + " " + s.Shortfall
			}
			return "job " + job.Key.String() + " is short, and " + cause + "; check the image and the user data, then run `autoscaled replace " + s.Ref() + "`"
		}
	}
	if i := slices.IndexFunc(g.Servers, func(s *state.Server) bool { return s.Health == state.Sick && s.FailsIn != "" }); i >= 0 {
		s := g.Servers[i]
		return s.Name + " is not healthy in balancer " + s.FailsIn + "; fix what that checks, or run `autoscaled replace " + s.Ref() + "`"
	}
	if i := slices.IndexFunc(g.Blockers, func(b status.Blocker) bool { return b.Limit != status.LimitNoFit }); i >= 0 {
		return g.Blockers[i].Detail
	}
	if i := slices.IndexFunc(g.Servers, func(s *state.Server) bool { return s.Phase.Arriving() && s.Memory.Failure != memory.CreateFailed }); i >= 0 {
		return g.Servers[i].Name + " is still " + string(g.Servers[i].Phase)
	}
	return "see `autoscaled explain " + g.Name + "`"
}
