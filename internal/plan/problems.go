package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// A cordoned or broken server is a problem after a day.
const longestCordon = 24 * time.Hour

// problems returns what is wrong with a group, whether or not it stands in the way of a step.
func problems(g *Group) (r state.Result) {
	m := g.Memory
	if g.Unread != "" {
		switch _, listed := g.Account.Clusters[g.Name]; {
		case g.Account.Began.IsZero() && !g.Account.Awaited:
			r.Block(status.LimitNoReading, g.Cloud+" cannot be listed ("+g.Account.Err.Error()+")", time.Time{})
		case g.IsCluster() && !listed:
			r.Need = state.Active
		case g.IsCluster() && g.Max == 0:
			r.Flag(status.ProblemCluster, "", cmp.Or(g.Cluster().Obstacle, "the cluster has no bounds of its own, so set max"))
		}
		return r
	}
	if g.Pause != nil {
		r.Block(status.LimitPaused, "paused by "+g.Pause.By, g.Pause.Until)
	}
	if g.PhasesGuessed() {
		r.Block(status.LimitNoReading, "node states are unknown, since "+g.NomadDoubt(), time.Time{})
	}
	if g.Arriving+g.Departing+g.Surging > 0 || len(g.LoadBalancers) > 0 && g.Working < g.Serving && g.Count(entering) > 0 {
		r.Need = state.Active
	}

	retry := "`autoscaled retry " + g.Name + "`"
	if g.Outage != "" {
		r.Flag(status.ProblemRepairPaused, "", g.Outage+", so repair and scale-in wait; if they are lost for good, `autoscaled repair "+g.Name+"` lets them be deleted")
	}
	if m.JoinsFailing() {
		r.Flag(status.ProblemJoinsFailing, "", fmt.Sprintf("%d new servers in a row have failed, and the last %s; check the image and the user data, then run %s",
			m.JoinFailures, cmp.Or(m.JoinCause, "never joined"), retry))
	}
	if m.RollStopped != "" {
		r.Flag(status.ProblemRollStopped, "", "the rolling replacement has stopped, and the old servers are kept: "+m.RollStopped+"; change the settings, or run "+retry)
	} else if g.Halted != "" {
		r.Flag(status.ProblemRollStopped, "", "the rolling replacement has stopped, since the earlier replacement "+g.Halted+
			" no longer works; fix it, change the settings, or run `autoscaled replace "+g.Halted+"`")
	}
	if m.Buying.Kind == fleet.Denied && g.Size < g.Target.Wanted {
		r.Flag(status.ProblemCreateFailing, "", "servers are needed while the credentials are refused: "+m.Buying.Error)
	}
	flagShortage(&r, g)
	for _, s := range g.Servers {
		serverProblems(&r, g, s)
	}
	for _, detail := range g.Mistakes() {
		r.Flag(status.ProblemConfig, subjectOf(detail), detail)
	}
	for _, detail := range g.Account.Catalog.Groups[g.Name].Warnings {
		r.Flag(status.ProblemDeprecated, subjectOf(detail), detail)
	}
	return r
}

// subjectOf tells apart findings that have nothing but their text.
func subjectOf(detail string) string {
	key, _, _ := strings.Cut(detail, ": ")
	return key + " " + state.Digest(detail, 4)
}

func entering(s *state.Server) bool { return s.Phase == fleet.Serving && s.Health == state.NotReady }

func serverProblems(r *state.Result, g *Group, s *state.Server) {
	m := s.Memory
	switch {
	case s.Twin:
		r.Flag(status.ProblemMatch, s.Name, "several Nomad nodes match "+s.Name+", so it is never removed")
	case s.Tangled && g.Now.Sub(s.Created) >= g.JoinTimeout:
		r.Flag(status.ProblemMatch, s.Name, "several servers are named "+s.Name+", and no address tells their nodes apart, so none is deleted until all are drained")
	case s.Lookalike != "":
		r.Flag(status.ProblemMatch, "", fmt.Sprintf(
			"%s matches no node, but node %s has allocations, matches no server and may be the same machine: [nomad] match may be wrong", s.Name, s.Lookalike))
	case s.Unlisted && m.Backoff.Error != "" && g.Now.Sub(s.Created) > time.Minute:
		r.Flag(status.ProblemCreateFailing, "", "the create request for "+s.Name+" gets no clear answer: "+m.Backoff.Error)
	case s.Phase == fleet.Broken && s.Replaces != nil && g.Now.Sub(m.Since) >= g.JoinTimeout+g.RepairAfter:
		r.Flag(status.ProblemRollStopped, s.Name, s.Name+" is broken, and holds up the replacement of "+s.Replaces.Name+"; `autoscaled repair "+s.Ref()+"` deletes it")
	case s.Phase == fleet.Broken && g.RepairAfter > 0 && s.Protected == "" && g.Outage == "" && g.Now.Sub(m.Since) >= longestCordon:
		r.Flag(status.ProblemRemovalBlocked, s.Name, s.Name+" has been broken for over a day, and is billed: "+s.Detail)
	case s.Leaving() && g.Dry && !g.State.DryRun:
		r.Flag(status.ProblemDrainStuck, s.Name, s.Name+" was leaving when its group got dry_run, which neither finishes nor cancels that; turn dry_run off, and use `autoscaled pause "+g.Name+"`")
	case g.WaitsForBatch(s) && g.Now.Sub(m.Since) >= longestCordon:
		r.Flag(status.ProblemRemovalBlocked, s.Name, s.Name+" has waited for its batch allocations for over a day, and is billed; stop them, or set scale_in.batch = \"stop\"")
	case m.Failure == memory.Rebooted && g.Pause != nil && m.Waited >= g.JoinTimeout:
		r.Flag(status.ProblemCordoned, s.Name, s.Name+" is back from a shutdown, and stays ineligible while its group is paused; "+uncordon(s))
	case s.Phase != fleet.Cordoned:
	case g.Size < g.Target.Wanted && g.Planned() == g.Size && g.Pause == nil && slices.ContainsFunc(g.Blockers, isCap):
		r.Flag(status.ProblemCordoned, s.Name, s.Name+" is cordoned, and counts towards a limit that stops the group from growing; "+uncordon(s))
	case s.Replaces != nil:
		r.Flag(status.ProblemCordoned, s.Name, s.Name+" is cordoned, and holds up the replacement of "+s.Replaces.Name+"; "+uncordon(s))
	case s.Node != nil && s.Node.Drain != nil && s.Node.Drain.OnShutdown && s.Node.Status == fleet.NodeReady && g.Now.Sub(m.Since) >= g.JoinTimeout:
		r.Flag(status.ProblemCordoned, s.Name, s.Name+" stays cordoned, since "+s.Detail+"; "+uncordon(s))
	case g.Now.Sub(m.Since) >= longestCordon:
		r.Flag(status.ProblemCordoned, s.Name, s.Name+" has been cordoned for over a day, and is billed; "+uncordon(s))
	}
	if s.Phase == fleet.Cordoned && s.Outdated != "" {
		r.Note(s, s.Detail+"; its replacement waits until that is eligible again", time.Time{})
	}
}

func isCap(b status.Blocker) bool {
	return slices.Contains([]status.Limit{status.LimitMax, status.LimitMaxServers, status.LimitCost, status.LimitQuota}, b.Limit)
}

func uncordon(s *state.Server) string {
	if s.Node == nil {
		return "Nomad has forgotten its node, so start its Nomad client, or delete the server"
	}
	return "run `nomad node eligibility -enable " + s.Memory.Node + "`, or delete the server"
}
