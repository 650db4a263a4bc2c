package nomad

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
)

// history is what has been done to a service lately: its newest deployment, and its scale calls.
type history struct {
	latest deploymentReply
	events map[string][]fleet.ScalingEvent
	// before is the version that a recent redeploy has replaced.
	before versionReply
	// byScale says that a scale call made the present version, and stable that Nomad calls that stable.
	byScale, stable bool
	// outdated says that the job has changed since it was read.
	outdated bool
}

type versionReply struct {
	Version    uint64
	Stop       bool
	TaskGroups []struct {
		Name  string
		Count int
	}
}

func (v *versionReply) count(group string) int {
	for _, g := range v.TaskGroups {
		if g.Name == group {
			return g.Count
		}
	}
	return 0
}

type deploymentReply struct {
	Status                     string // empty if there is none
	JobVersion, JobCreateIndex uint64
	TaskGroups                 map[string]struct{ UnhealthyAllocs int }
}

const activeDeployments = `Status != "successful" and Status != "failed" and Status != "cancelled"`

func (d *deploymentReply) active() bool {
	return !slices.Contains([]string{"", api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}, d.Status)
}

func (d *deploymentReply) of(job *job) bool {
	return d.Status != "" && d.JobVersion == job.version && d.JobCreateIndex == job.created
}

// readHistories asks about a job only when it has changed, or a deployment of it has begun or ended.
func (c *Client) readHistories(ctx context.Context, scalable map[jobKey]uint64, jobs map[jobKey]*job) (map[jobKey]*history, error) {
	wanted := map[jobKey]stamp{}
	for key := range scalable {
		if job := jobs[key]; job != nil {
			wanted[key] = stamp{index: job.index, exact: true}
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	query := api.QueryOptions{Namespace: everyNamespace, Filter: activeDeployments}
	err := list(ctx, c, "list Nomad's deployments", "/v1/deployments", query, func(d *struct{ Namespace, JobID string }) {
		if known, ok := wanted[jobKey{d.Namespace, d.JobID}]; ok {
			known.parts++
			wanted[jobKey{d.Namespace, d.JobID}] = known
		}
	})
	if err = unlessBarred(err); err != nil {
		return nil, err
	}
	histories, err := c.scaling.histories.refresh(ctx, wanted, func(ctx context.Context, key jobKey) (*history, error) {
		return c.fetchHistory(ctx, key, jobs[key])
	})
	for key, past := range histories {
		if past.outdated {
			c.jobs.forget(key)
		}
		// The list would not show the end of a deployment that it has not shown.
		if past.latest.active() && wanted[key].parts == 0 {
			c.scaling.histories.forget(key)
		}
	}
	return histories, err
}

func (c *Client) fetchHistory(ctx context.Context, key jobKey, job *job) (*history, error) {
	past := &history{}
	if job.kind != fleet.Service {
		return past, nil
	}
	latest, err := c.latestDeployment(ctx, key)
	if err == nil {
		past.latest = *latest
		err = c.fetchEvents(ctx, key, job, past)
	}
	if recent := c.now().Sub(job.submitted) < time.Hour || past.latest.active(); err == nil && recent && job.version > 0 && !past.byScale {
		err = c.fetchVersionBefore(ctx, key, job, past)
	}
	// Stable changes without the job's index, so the job that we have cannot tell.
	if err == nil && job.deploys() && !past.latest.active() && (!past.latest.of(job) || past.latest.Status == api.DeploymentStatusFailed) {
		var now *jobState
		if now, err = c.fetchJobState(ctx, key); err == nil {
			past.stable, past.outdated = now.Stable, past.outdated || now.JobModifyIndex != job.index
		}
	}
	if err != nil {
		return &history{outdated: true}, unless(err, fleet.NotFound, fleet.Denied)
	}
	return past, nil
}

func (c *Client) fetchVersionBefore(ctx context.Context, key jobKey, job *job, past *history) error {
	reply, err := get[struct{ Versions []versionReply }](ctx, c, "read the versions of Nomad job "+key.String(), key.path()+"/versions", api.QueryOptions{Namespace: key.namespace})
	if err != nil {
		return unlessBarred(err)
	}
	for _, version := range reply.Versions {
		if version.Version == job.version-1 {
			past.before = version
		}
	}
	return nil
}

type jobState struct {
	JobModifyIndex uint64
	Stable         bool
}

func (c *Client) fetchJobState(ctx context.Context, key jobKey) (*jobState, error) {
	return get[jobState](ctx, c, "read Nomad job "+key.String(), key.path(), api.QueryOptions{Namespace: key.namespace})
}

func (c *Client) fetchEvents(ctx context.Context, key jobKey, job *job, past *history) error {
	type scaleStatus struct {
		TaskGroups map[string]struct {
			Desired int
			Events  []struct {
				Time          int64
				Count         *int
				PreviousCount int
				Error         bool
				Meta          json.RawMessage
				CreateIndex   uint64
			}
		}
	}
	reply, err := get[scaleStatus](ctx, c, "read the scaling events of Nomad job "+key.String(), key.path()+"/scale", api.QueryOptions{Namespace: key.namespace})
	if err != nil {
		return err
	}
	past.events = map[string][]fleet.ScalingEvent{}
	for name, group := range reply.TaskGroups {
		past.outdated = past.outdated || job.groups[name] == nil || job.groups[name].needs.Count != group.Desired
		for _, event := range group.Events {
			if event.Count != nil && !event.Error {
				past.events[name] = append(past.events[name], fleet.ScalingEvent{At: time.Unix(0, event.Time), From: event.PreviousCount, To: *event.Count, Note: noteIn(event.Meta)})
				past.byScale = past.byScale || event.CreateIndex >= job.index
			}
		}
	}
	return nil
}

// eventDelay is how long a scale call may take to add its event to its new version.
const eventDelay = 2 * time.Second

// unsettled reports whether something may be about to come that no list would show. It allows for clocks that differ.
func (h *history) unsettled(job *job, now time.Time) bool {
	age := now.Sub(job.submitted).Abs()
	return h.outdated || age < eventDelay && !h.byScale || job.deploys() && !h.latest.of(job) && age < 10*deploymentDelay
}

// deployment tells a change of count that failed from a release that did.
func (h *history) deployment(key jobKey, job *job, w *workload) fleet.Deployment {
	age := w.now.Sub(job.submitted).Abs()
	switch {
	case h.latest.active():
		return fleet.Deploying
	case h.outdated, age < eventDelay && !h.byScale && !h.latest.of(job):
		return fleet.Scheduling
	case !job.deploys(), h.latest.of(job) && h.latest.Status != api.DeploymentStatusFailed:
		return fleet.Settled
	case !h.latest.of(job) && age < deploymentDelay:
		return fleet.Scheduling
	}
	var older, short, healthy, unhealthy, broken bool
	for name, group := range job.groups {
		live, verdicts := w.live(key.group(name)), h.latest.TaskGroups[name]
		older = older || slices.ContainsFunc(live, func(a *alloc) bool { return a.Version != job.version })
		short = short || len(live) < group.needs.Count
		healthy = healthy || slices.ContainsFunc(live, func(a *alloc) bool { return a.Health == fleet.Healthy })
		unhealthy = unhealthy || verdicts.UnhealthyAllocs > 0
		// The other task groups of a job can have made a version stable while this one had a count of 0.
		broken = broken || len(job.groups) > 1 && verdicts.UnhealthyAllocs > 0 && !slices.ContainsFunc(live, func(a *alloc) bool { return a.Runs() })
	}
	switch {
	// A release that was submitted with a count of 0 is not stable, so its allocations have to speak for it.
	case h.latest.of(job) && (h.stable && h.byScale && !broken || (h.stable || h.byScale) && healthy && !unhealthy && !older):
		return fleet.TimedOut
	case h.latest.of(job):
		return fleet.FailedRelease
	// Garbage collection has removed the deployment. A failed one leaves an older one in view.
	case h.stable && short && h.latest.Status != "":
		return fleet.TimedOut
	case h.stable, !older && !short:
		return fleet.Settled
	}
	return fleet.FailedRelease
}
