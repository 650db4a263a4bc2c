package jobs

import (
	"fmt"
	"time"

	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy"
	"autoscaled/internal/policy/block"
	"autoscaled/internal/status"
)

// want works out the count that the job should have, before any waiting.
func (j *Job) want(r *reader) {
	j.owed, j.read = min(max(j.Count, j.Memory.Restore, j.beforeOutage(), j.Min), j.Max), r.Now
	if j.Rules != nil {
		j.askChecks(r)
	} else {
		j.askPolicies(r)
	}
	switch {
	case j.Pin != nil:
		j.owed = min(max(j.Pin.Size, j.Min), j.Max)
		j.Wanted, j.Why = j.owed, j.whyOwed()
		j.Blockers = []status.Blocker{{Limit: status.LimitPinned, Detail: j.Why, Until: j.Pin.Until}}
	case j.Unread != "", j.Wanted <= j.owed && (j.restoring() || j.beforeOutage() > j.Count):
		j.Wanted, j.Why = j.owed, j.whyOwed()
	}
	if j.Pause != nil {
		j.Block(status.LimitPaused, "paused by "+j.Pause.By, j.Pause.Until)
	}
}

func (j *Job) whyOwed() string {
	switch {
	case j.Pin != nil:
		return fmt.Sprintf("pinned at %d by %s", j.Pin.Size, j.Pin.By)
	case j.restoring():
		return fmt.Sprintf("a redeploy lowered its count from %d, which `nomad job run -preserve-counts` would have kept", j.Memory.Restore)
	case j.beforeOutage() > j.Count:
		return fmt.Sprintf("it shrank from %d as an outage began, which may be why its load fell", j.beforeOutage())
	}
	return fmt.Sprintf("its limits are %d to %d", j.Min, j.Max)
}

func (j *Job) askChecks(r *reader) {
	in := block.Input{Count: j.Count, Ready: j.Ready, Readings: map[*block.Check]block.Reading{}}
	stale := map[*block.Check]bool{}
	for _, c := range j.Rules.Due(r.Now) {
		in.Readings[c], stale[c] = r.check(j, c)
	}
	for _, c := range j.Rules.Checks {
		j.stale = append(j.stale, stale[c])
	}
	if j.Unread != "" {
		return
	}
	verdict := j.Rules.Decide(in)
	j.Policies, j.Blockers, j.Why = verdict.Checks, verdict.Blockers, verdict.Why
	if len(in.Readings) == 0 {
		j.Block(status.LimitSchedule, j.Why, time.Time{})
	}
	j.Wanted = min(max(verdict.Wanted, j.Min), j.Max)
	switch {
	case j.Wanted > verdict.Wanted:
		j.bound(status.LimitMin, fmt.Sprintf("min is %d", j.Min))
	case j.Wanted < verdict.Wanted:
		j.bound(status.LimitMax, fmt.Sprintf("max is %d", j.Max))
	}
}

func (j *Job) bound(limit status.Limit, detail string) {
	j.Why += ", but " + detail
	j.Block(limit, detail, time.Time{})
}

func (j *Job) askPolicies(r *reader) {
	m, given := j.Memory, r.Given[status.JobPrefix+j.Table.Name]
	in := policy.Input{
		Now: r.Now, Elapsed: r.Elapsed, WaitsOver: r.Given != nil, Min: j.Min, Max: j.Max,
		Held: j.Pause != nil || j.Pin != nil || j.Dry || m.Watch.Held,
		Size: j.Count, Serving: j.Ready, Arriving: max(0, j.Placed-j.Ready),
		Grew: m.Watch.Grew, Changed: state.Later(m.Watch.Changed, j.Scaled), Readings: make([]policy.Reading, len(j.Table.Policies)),
	}
	if len(j.Events) > 0 && j.Events[0].To > j.Events[0].From {
		in.Grew = state.Later(in.Grew, j.Scaled)
	}
	j.stale = make([]bool, len(in.Readings))
	for i, rule := range j.Table.Policies {
		switch value, ok := given[rule.Name]; {
		case ok:
			in.Readings[i].Value = value
		case r.Given != nil:
			in.Readings[i].Err = state.ErrNotGiven
		case rule.Query != "":
			var reading state.Reading
			reading, j.stale[i] = r.take(j, state.Request{Probe: state.Probe{Query: rule.Query}, Every: r.Config.Jobs.Interval})
			in.Readings[i] = policy.Reading{Value: reading.Value, Err: reading.Err}
		}
	}
	if j.Unread != "" {
		return
	}
	if !r.Nomad.Current() || r.Memory.Outages.Last.To.Equal(r.Now) || m.Down.To.Equal(r.Now) {
		in.Elapsed = 0
	}
	var verdict policy.Verdict
	m.Policy.Level = j.Count // only a redeploy's count is restored
	verdict, m.Policy = policy.Decide(policy.JobRules(j.Table), in, m.Policy)
	j.Policies, j.Blockers, j.Wanted, j.floor, j.Why = verdict.Policies, verdict.Blockers, verdict.Wanted, verdict.Floor, verdict.Explain()
	for i, rule := range j.Table.Policies {
		if j.Policies[i].BlocksScaleIn {
			j.watchGap(r.Answer(rule.Query))
		}
	}
}
