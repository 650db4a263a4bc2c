package jobs

import (
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// flagProblems says what is wrong with a job that is scaled.
func (j *Job) flagProblems() {
	m, now, job := j.Memory, j.st.Now, "job "+j.Key.String()
	short := j.Deployment != fleet.FailedRelease && j.watchShortage()
	if j.Deployment == fleet.FailedRelease {
		j.Flag(status.ProblemFailedRelease, "", job+" is not scaled, since that would deploy its failed version again; "+
			"run a version that works, or `nomad job revert`")
	} else if short {
		j.Flag(status.ProblemShort, "", fmt.Sprintf("%s has had only %d of the %s wanted ready for the last %s: %s",
			job, j.Ready, text.Count(j.goal(), "allocation"), text.Duration(now.Sub(m.Short).Truncate(time.Minute)), j.whyShort()))
	}
	if j.Pause != nil && !j.Dry && j.Deployment == fleet.TimedOut && j.crashed() > 0 {
		j.Flag(status.ProblemShort, "", fmt.Sprintf("%s lacks %s, which Nomad does not replace, since %s; `autoscaled resume %s` lets that restart",
			job, text.Count(j.crashed(), "crashed allocation"), timedOut, j.Name))
	}
	if j.watchSurplus(short) {
		j.Flag(status.ProblemRemovalBlocked, "", fmt.Sprintf("%s has wanted fewer than its %s for over an hour: %s",
			job, text.Count(j.Count, "allocation"), j.whySurplus()))
	}
	if m.Backoff.Persistent() && j.Wanted != j.Count {
		j.Flag(status.ProblemScaleFailing, "", job+" cannot be scaled: "+m.Backoff.Error)
	}
	if slices.ContainsFunc(j.Events, func(e fleet.ScalingEvent) bool {
		return e.Note.Owner != j.st.Config.Name && now.Sub(j.when(e)) < time.Hour
	}) {
		j.Warnings = append(j.Warnings, "something else has scaled it in the last hour; "+
			"if that is nomad-autoscaler, turn it off, and to set a count by hand use `autoscaled pin`")
	}
}

// goal is the count that it is short of. It leaves out what only waits for the job's own cooldown. A reading that fails does not end a shortage.
func (j *Job) goal() int {
	switch {
	case j.Ready == 0 && j.To > j.Wanted:
		return j.To // what is read of a job that is down says nothing
	case j.limitedBy(status.LimitCooldown):
		return min(j.Wanted, j.Count)
	case j.Pin == nil && slices.ContainsFunc(j.Policies, func(p status.Policy) bool { return p.Error != "" && p.BlocksScaleIn }):
		return max(j.Wanted, min(j.Memory.ShortOf, j.Max))
	}
	return j.Wanted
}

func (j *Job) limitedBy(limit status.Limit) bool {
	return slices.ContainsFunc(j.Blockers, func(b status.Blocker) bool { return b.Limit == limit })
}

// watchShortage reports whether the job has been short for too long.
// It counts from when the job last had what it wanted, so that steady growth is no shortage.
func (j *Job) watchShortage() bool {
	m := j.Memory
	switch {
	case j.Unread != "":
	case j.Ready >= j.goal() || j.Pause != nil || j.Dry:
		m.Short, m.ShortOf = time.Time{}, 0
	case j.Ready >= m.ShortOf:
		m.Short, m.ShortOf = j.st.Now, j.goal()
	}
	return !m.Short.IsZero() && j.st.Now.Sub(m.Short) >= state.LongestShortage
}

func (j *Job) whyShort() string {
	why := "see `nomad job status " + j.Key.Job + "`"
	if j.Pending > 0 {
		why = "Nomad cannot place " + text.Count(j.Pending, "allocation")
	}
	if j.Wanted >= j.Count || j.limitedBy(status.LimitNoFit) { // else it is what holds a scale-in
		why = j.lastBlocker(why)
	}
	if j.Deployment == fleet.TimedOut && !slices.ContainsFunc(j.Blockers, func(b status.Blocker) bool { return b.Detail == waitsForRoom }) {
		why += "; `autoscaled retry " + j.Name + "` starts its deployment again"
	}
	return why
}

// watchSurplus reports whether a scale-in has been refused for too long, by something that may never end by itself.
func (j *Job) watchSurplus(short bool) bool {
	m := j.Memory
	switch {
	// An outage is a problem of its own, and so are a shortage and a failed release.
	case j.Unread != "" || j.st.Memory.Outages.Last.To.Equal(j.st.Now):
	case short || j.To < j.Count || j.Pause != nil || j.Pin != nil || j.Dry || j.limitedBy(status.LimitCooldown) || j.limitedBy(status.LimitFailedRelease):
		m.Surplus = 0
	case max(j.Wanted, j.floor) < j.Count:
		m.Surplus += j.st.Elapsed
	case j.Wanted > j.Count || !j.limitedBy(status.LimitNoReading):
		m.Surplus = 0
	}
	return m.Surplus >= time.Hour+j.longestWindow()
}

func (j *Job) whySurplus() string {
	why := j.lastBlocker("see `autoscaled explain " + j.Name + "`")
	switch {
	case j.Deployment.Active():
		return why + "; see `nomad job status " + j.Key.Job + "`"
	case j.Deployment == fleet.TimedOut && j.missing() == 0:
		return why + "; `autoscaled retry " + j.Name + "` has Nomad judge their health again"
	}
	return why + "; `autoscaled pin " + j.Name + " N --for 10m` lowers the count regardless, though Nomad may then stop the good allocations"
}

// lastBlocker returns what has had the last word on the count, if that is not one of its limits.
func (j *Job) lastBlocker(otherwise string) string {
	if last := len(j.Blockers) - 1; last >= 0 && j.Blockers[last].Limit != status.LimitMax && j.Blockers[last].Limit != status.LimitMin {
		return j.Blockers[last].Detail
	}
	return otherwise
}
