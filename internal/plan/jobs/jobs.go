// Package jobs decides the counts of jobs. It comes first in a pass, so that
// the servers for a higher count are bought by the pass that asks for it.
package jobs

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy/block"
	"autoscaled/internal/status"
)

// callsAtOnce keeps a change of every job from holding up the reads of Nomad.
const callsAtOnce = 100

// Job is one task group during one pass.
type Job struct {
	// Scalable has only a Key while the job of a Table has not been found.
	*fleet.Scalable
	memory.Overrides
	state.Result
	Name   string
	Memory *memory.Job
	// One of Table and Rules says how it is scaled.
	Table *config.Job
	Rules *block.Block
	// DryRun says that its own settings ask for a dry run, and Dry that they or the daemon's do.
	DryRun, Dry bool
	// Ignored is a clause that says why it is not scaled at all, and Unread a sentence that says why not yet.
	Ignored, Unread string
	Warnings        []string

	Min, Max               int
	Ready, Placed, Pending int
	// Scaled is when a scale call last set its count, by our clock.
	Scaled time.Time
	// Busy is the scale call in flight for its job, of this task group or another.
	Busy *action.Action

	Policies []status.Policy
	// Wanted is the count that the rules arrive at, and Why a clause that says how.
	Wanted int
	Why    string
	// To is the count once this pass's action is taken.
	To int

	st *state.State
	// owed is the count that needs no reading and waits for no cooldown, and floor how far hold lets it shrink.
	owed, floor int
	// restart says that its count is to be sent again.
	restart bool
	// stale has, for each policy, whether its reading is too old to act on.
	stale []bool
	// read is when the oldest of its good readings began, or now with none.
	read time.Time
}

// Outcome is what the stage has decided.
type Outcome struct {
	Jobs []*Job
	// Planned are the allocations that Nomad is about to be asked for, or would be if there were room.
	Planned []state.Planned
	// Requests are the readings that the next passes need. Several may be for one Probe.
	Requests []state.Request
}

// Decide evaluates every job, and writes their part of the state's memory.
func Decide(st *state.State, last *memory.Memory, supply Supply) (out Outcome) {
	if !st.Config.Jobs.Enabled() {
		return out
	}
	out.Jobs = find(st, last.Jobs)
	scaled := slices.DeleteFunc(slices.Clone(out.Jobs), func(j *Job) bool { return j.Ignored != "" || j.Unread != "" })
	for _, j := range scaled {
		j.watch()
	}
	st.Memory.Outages = watchOutages(st, last.Outages)
	readings, p := newReader(st, scaled), &pass{State: st, room: room{State: st, supply: supply}}
	for _, j := range scaled {
		j.want(readings)
	}

	// Room and a job's lock go to live jobs first, to restores and growth next, and then to whichever has waited longest.
	keys := func(j *Job) []int {
		return []int{state.Rank(j.Dry), state.Rank(!j.restoring()), state.Rank(j.Wanted < j.Count)}
	}
	slices.SortStableFunc(scaled, func(a, b *Job) int { return cmp.Or(slices.Compare(keys(a), keys(b)), a.Scaled.Compare(b.Scaled)) })
	for _, j := range scaled {
		p.expect(j)
	}
	for _, j := range out.Jobs {
		if j.Ignored == badBlock {
			p.keepForRestore(j)
		}
	}
	for _, j := range scaled {
		p.scale(j)
		j.flagProblems()
		j.Memory.Watch.Held = state.Capped(j.Blockers) || j.Memory.Backoff.Persistent()
	}
	if len(p.planned) > 0 {
		for _, displaced := range p.room.displaced {
			out.Planned = append(out.Planned, state.Planned{Pending: displaced, Displaced: true})
		}
	}
	out.Planned, out.Requests = append(out.Planned, p.planned...), readings.requests
	return out
}

// pass is what the jobs of one pass share.
type pass struct {
	*state.State
	room    room
	planned []state.Planned
	// called has the jobs that this pass scales, and calling counts the calls of earlier ones.
	called  map[action.Subject]bool
	calling int
	// raising says that Nomad has yet to place a raise.
	raising bool
	// These are worked out when first needed.
	moving      map[action.Subject]string
	unreachable map[fleet.TaskGroupKey]int
}

// expect keeps the room of a raise that has been sent, until Nomad shows its allocations as placed or pending,
// and that of a restore which waits.
func (p *pass) expect(j *Job) {
	p.calling += state.Rank(j.Sending())
	if coming := j.coming(); coming > 0 {
		p.plan(j, coming)
		p.room.claim(j, coming)
		p.raising = p.raising || !j.Dry
	} else if j.redeploying() || j.Memory.Backoff.Holds(p.Now) {
		p.keepForRestore(j)
	}
}

func (p *pass) keepForRestore(j *Job) {
	abandoned := j.Deployment == fleet.FailedRelease && p.Now.Sub(j.Submitted) >= 2*restoreWithin
	if j.restoring() && !abandoned && !j.Dry && j.Pause == nil {
		p.room.claim(j, max(j.owed, min(j.Memory.Restore, j.Max))-j.Count)
	}
}

// plan has servers bought, but not for a job that Nomad will not let us scale.
func (p *pass) plan(j *Job, count int) {
	if count > 0 && j.Memory.Backoff.Error == "" {
		p.planned = append(p.planned, state.Planned{Pending: fleet.Pending{TaskGroup: j.TaskGroup, Count: count}, Dry: j.Dry})
	}
}

// scale takes the job as far towards the count that it wants as the brakes and the room allow.
func (p *pass) scale(j *Job) {
	j.To = j.Wanted
	if j.Sending() {
		j.To = j.Busy.Scale.To
		return
	}
	j.restart = j.needsRestart()
	for _, brake := range brakes {
		if j.moves() {
			brake(p, j)
		}
	}
	j.restart = j.restart || j.shrinkRestarts()
	asked := j.To
	switch {
	case p.Given != nil: // an offline plan does not know what a job needs
	case j.restart:
		p.restart(j)
	case j.To > j.Count:
		p.raise(j)
	}
	if !j.moves() {
		return
	}
	a := &action.Action{Kind: status.Scale, Reason: j.reason(), Decided: p.Now, Dry: j.Dry}
	a.Scale = &fleet.ScaleRequest{
		Key: j.Key, Index: j.Index, From: j.Count, To: j.To, Message: a.Reason,
		Note: fleet.ScaleNote{Owner: p.Config.Name, Wanted: asked, Ready: j.Ready, Owed: j.onlyOwed()},
	}
	j.Actions, j.Unread = append(j.Actions, a), ""
	if !j.Dry {
		memory.Put(&p.called, a.Subject(), true)
		p.raising = p.raising || j.To >= j.Count || j.restart
	}
}

// Sending reports whether a scale call of this task group is in flight, or has yet to be read back.
func (j *Job) Sending() bool { return j.Busy != nil && j.Busy.Scale.Key == j.Key }

func (j *Job) moves() bool { return j.To != j.Count || j.restart }

// onlyOwed reports whether the job moves no further than to the count that it is owed.
func (j *Job) onlyOwed() bool { return min(j.Count, j.owed) <= j.To && j.To <= max(j.Count, j.owed) }

// has counts the allocations that a new deployment would not have to ask for, or would only replace.
func (j *Job) has() int { return j.Placed + j.Pending + j.crashed() }

// missing counts the allocations that are neither placed nor pending.
func (j *Job) missing() int { return max(0, j.Count-j.Placed-j.Pending) }

// coming counts the allocations of a raise that Nomad has yet to show.
func (j *Job) coming() int {
	switch {
	case j.Sending():
		return j.Busy.Scale.To - j.has()
	case j.Deployment == fleet.Scheduling && j.Count > j.Memory.Count,
		len(j.Events) > 0 && j.Events[0].To > j.Placed && j.st.Now.Sub(j.Scaled) < state.PlacementLag:
		return j.missing() - j.crashed()
	}
	return 0
}

// crashed counts the missing allocations that have failed.
func (j *Job) crashed() int {
	return min(j.missing(), j.st.Nomad.Cluster.Scaling.Crashed[j.Key])
}

func (j *Job) reason() string {
	switch {
	case j.To == j.Count:
		return timedOut + " before all allocations were ready"
	case j.restart && j.To < min(j.Count, j.Wanted):
		return timedOut + ", and Nomad replaces its crashed allocations only in a new one"
	case j.onlyOwed() && j.Wanted != j.owed:
		return j.whyOwed()
	}
	return j.Why
}
