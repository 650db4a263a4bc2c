package jobs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy/block"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// brakes are all the reasons why a job is not set to the count that it wants, but for room. Each is
// asked while the job still moves, and takes it back to its count, or to the count that it is owed.
var brakes = []func(*pass, *Job){
	notPaused, nomadFresh, noFailedRelease, noOutage, cooledDown, holdOver, readingsFresh, noDeployment,
	warmedUp, oneReady, stepPlaced, allReady, enoughTakeTraffic, drainHadItsTurn, mayCall,
}

// stop keeps the count as it is.
func (j *Job) stop(limit status.Limit, why string, until time.Time) {
	j.To, j.restart = j.Count, false
	j.Block(limit, why, until)
}

// slow is for what binds only the policies: a pin, the limits and a restore go ahead.
func (j *Job) slow(to int, limit status.Limit, why string, until time.Time) {
	if to != j.To {
		j.To = to
		j.Block(limit, why, until)
	}
}

// wait takes no new step on a reading from before that time.
func (j *Job) wait(until time.Time, limit status.Limit, why string) {
	switch {
	case j.st.Now.Before(until):
		j.slow(j.restOfRaise(), limit, why, until)
	case j.read.Before(until):
		j.slow(j.restOfRaise(), limit, why, time.Time{})
	}
}

func notPaused(_ *pass, j *Job) {
	if j.Pause != nil {
		j.To, j.restart = j.Count, false
	}
}

func nomadFresh(p *pass, j *Job) {
	if p.Nomad.Err != nil {
		j.stop(status.LimitNoReading, "Nomad cannot be read ("+p.Nomad.Err.Error()+")", time.Time{})
	} else if p.Nomad.Stale {
		j.stop("", "Nomad is slow to answer", time.Time{})
	}
}

func noFailedRelease(_ *pass, j *Job) {
	if j.Deployment == fleet.FailedRelease {
		j.stop(status.LimitFailedRelease, "its last deployment has failed, and a scale call would roll that out again", time.Time{})
	}
}

// The last change picks the cooldown, whoever made it. A block changes its count once in an interval at most.
func cooledDown(p *pass, j *Job) {
	i := slices.IndexFunc(j.Events, func(e fleet.ScalingEvent) bool { return e.From != e.To && !e.Note.Owed })
	if j.Rules == nil || i < 0 {
		return
	}
	last, key, rest := j.Events[i], "cooldown", j.Rules.Cooldown
	if last.To < last.From && j.To > j.Count {
		return // a scale-in never delays growth
	}
	if last.To > last.From && j.Rules.CooldownUp != rest {
		key, rest = "cooldown_on_scale_up", j.Rules.CooldownUp
	}
	if rest < j.Rules.Interval {
		key, rest = "evaluation_interval", j.Rules.Interval
	}
	if until := j.when(last).Add(rest); p.Now.Before(until) {
		j.slow(j.restOfRaise(), status.LimitCooldown, "its "+key+" is "+text.Duration(rest), until)
	}
}

// restOfRaise is how far the job may go with no new step: what was left of its last raise for want of room is none.
func (j *Job) restOfRaise() int {
	if len(j.Events) == 0 || j.Events[0].To != j.Count {
		return j.owed
	}
	return max(j.owed, min(j.To, j.Events[0].Note.Wanted))
}

// The policies have named hold among the blockers.
func holdOver(_ *pass, j *Job) {
	if j.To < j.owed {
		j.To = max(j.To, j.floor)
	}
}

// Growth needs only the reading that asks for it.
func readingsFresh(_ *pass, j *Job) {
	for i, policy := range j.Policies {
		if j.stale[i] && (policy.Winner || j.To < j.owed) {
			j.slow(j.owed, "", "it waits for a fresh reading of "+policy.Name, time.Time{})
		}
	}
}

func noDeployment(_ *pass, j *Job) {
	if j.Deployment.Active() {
		j.stop(status.LimitDeployment, "Nomad takes no scale call until the job's deployment has ended", time.Time{})
	}
}

// A change of the ready allocations takes a while to show in an average, which would be multiplied by their new number.
// No cooldown may be left by then: some changes start none, and servers may take as long to boot.
func warmedUp(_ *pass, j *Job) {
	const usualAverage = 90 * time.Second
	switch watch := &j.Memory.Watch; {
	case j.To < j.owed:
		lag := min(j.patience(), longestAverage) + j.longestWindow()
		j.wait(j.Memory.Gap.Add(lag), status.LimitWarmup, "its readings may still show a gap in the samples")
		j.wait(watch.Changed.Add(lag), status.LimitWarmup, "its readings do not show yet that its ready allocations have changed")
	case j.Rules == nil: // policies have a warmup of their own
	case j.To > j.owed && j.relative():
		lag := min(j.Rules.CooldownUp, usualAverage+j.longestWindow())
		j.wait(watch.Grew.Add(lag), status.LimitWarmup, "its readings do not include its new allocations yet")
	}
}

// patience is how long the job's own settings have a scale-in wait.
func (j *Job) patience() time.Duration {
	if j.Rules == nil {
		return j.Table.Hold
	}
	return j.Rules.Cooldown
}

// What is read of allocations that all start, crash or are lost says nothing of how many are needed.
func oneReady(_ *pass, j *Job) {
	if j.Ready == 0 && j.Count > 0 && (j.To > j.owed || j.relative()) {
		j.slow(j.owed, status.LimitWarmup, "none of its allocations is ready", time.Time{})
	}
}

// relative reports whether the wanted count rests on a reading for each allocation.
func (j *Job) relative() bool {
	return j.wonBy(string(block.TargetValue)) || j.wonBy(string(block.Threshold))
}

// A table's threshold steps from the count, which would climb to max while no step finds room.
func stepPlaced(_ *pass, j *Job) {
	unplaced := j.Pending > 0 || j.Deployment == fleet.TimedOut && j.missing() > 0
	if j.Table != nil && j.To > j.owed && unplaced && j.wonBy(string(config.Threshold)) {
		j.slow(j.owed, status.LimitNoFit, "the allocations of its last scale-out are not placed yet", time.Time{})
	}
}

func (j *Job) wonBy(kind string) bool {
	return slices.ContainsFunc(j.Policies, func(p status.Policy) bool { return p.Winner && p.Kind == kind })
}

// Nomad stops the allocations with the highest numbers, ready or not. Only those that have found no room can go without a ready one.
func allReady(p *pass, j *Job) {
	const relapseWithin = 2 * time.Minute // one in a crash loop is ready for a moment each time
	switch overloaded, until := j.To > j.Ready && !j.stepsDown(), j.Memory.Watch.Crashed.Add(relapseWithin); {
	case j.To >= j.owed:
	case j.Ready >= j.Count && p.Now.Before(until):
		j.slow(j.owed, status.LimitUnhealthy, "one of its allocations has just crashed", until)
	case j.Ready >= j.Count:
	case j.Placed > j.Ready, j.missing() > 0 && j.Deployment != fleet.TimedOut, j.crashed() > 0, overloaded:
		j.slow(j.owed, status.LimitUnhealthy, fmt.Sprintf("only %d of its %s are ready", j.Ready, text.Count(j.Count, "allocation")), time.Time{})
	default:
		j.To = min(max(j.To, j.Ready), j.owed)
	}
}

// Nomad moves nothing while a deployment has the verdicts, so one that followed another at once would starve a drain.
// The rest is short, and longer for a shrink, which can wait.
func drainHadItsTurn(p *pass, j *Job) {
	until := j.Memory.Watch.Locked.Add(15 * time.Second)
	if j.To < j.Count {
		until = j.Memory.Watch.Locked.Add(2 * time.Minute)
	}
	if p.Now.Before(until) && j.To != j.owed && p.leaving(j.Key) != "" {
		j.slow(j.owed, status.LimitDrain, "it waits for "+p.leaving(j.Key)+", which a new deployment would block", until)
	}
}

// leaving names a removal that waits for the job's allocations to be healthy; empty with none.
func (p *pass) leaving(key fleet.TaskGroupKey) string {
	if p.moving == nil {
		p.moving = map[action.Subject]string{}
		for _, node := range p.Nomad.Cluster.Nodes {
			if node.Draining() {
				p.move(node, "the drain of "+node.Name)
			}
		}
		for _, g := range p.Groups {
			p.noteRemovals(g)
		}
	}
	return p.moving[action.JobOf(key)]
}

func (p *pass) noteRemovals(g *state.Group) {
	blocked := false
	for guard := range g.Memory.Blocked {
		blocked = blocked || strings.HasPrefix(guard, state.MigrateGuard)
	}
	for _, s := range g.Servers {
		if s.Leaving() {
			p.move(s.Node, "the removal of "+s.Name)
			for _, key := range s.Memory.Departure.Carried {
				p.moving[action.JobOf(key)] = "the removal of " + s.Name
			}
		} else if blocked {
			p.move(s.Node, "a removal in group "+g.Name)
		}
	}
}

func (p *pass) move(node *fleet.Node, removal string) {
	for alloc := range node.Allocations() {
		p.moving[action.JobOf(alloc.TaskGroup.Key)] = removal
	}
}

func mayCall(p *pass, j *Job) {
	switch wait := j.Memory.Backoff; {
	case j.Dry:
	case wait.Holds(p.Now) && wait.Error != "":
		j.stop("", "the last scale call failed ("+wait.Error+")", wait.Until)
	case wait.Holds(p.Now):
		j.stop("", "the job changed during the last scale call", wait.Until)
	case j.Busy != nil || p.called[action.JobOf(j.Key)]:
		j.stop(status.LimitDeployment, "another task group of the job is being scaled", time.Time{})
	case len(p.called)+p.calling >= callsAtOnce:
		j.stop("", "more jobs are scaled once Nomad has answered", time.Time{})
	}
}
