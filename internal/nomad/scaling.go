package nomad

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/semaphore"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// However many jobs there are, they get by with so many connections. Statistics
// and scale calls take only some, so that reads and the event stream always have theirs.
const connections, statsAtOnce, scalesAtOnce = 10, 4, 2

// scaling is what a client that scales jobs keeps.
type scaling struct {
	config.Jobs
	// alone says that no group needs the nodes.
	alone         bool
	histories     cache[jobKey, *history]
	unlisted      atomic.Pointer[sight]
	stats, scales *semaphore.Weighted
}

// FollowJobs has Read fill in Scaling, if the configuration scales jobs. Call it before any other method.
func (c *Client) FollowJobs(cfg *config.Config) {
	if cfg.Jobs.Enabled() {
		c.scaling = &scaling{Jobs: cfg.Jobs, alone: !cfg.UsesNomad(), stats: semaphore.NewWeighted(statsAtOnce), scales: semaphore.NewWeighted(scalesAtOnce)}
		c.transport.MaxConnsPerHost, c.transport.MaxIdleConnsPerHost = connections, connections
	}
}

// alone reports whether the client is for jobs, and for no group.
func (c *Client) alone() bool { return c.scaling != nil && c.scaling.alone }

const listingPolicies = "list Nomad's scaling policies"

// scalableJobs returns the jobs that have a scaling block or that the configuration names, each
// with the index of its newest block, and says what the token may not list.
func (c *Client) scalableJobs(ctx context.Context) (jobs map[jobKey]uint64, hidden []string, err error) {
	if c.scaling == nil {
		return nil, nil, nil
	}
	type policy struct {
		Target      struct{ Namespace, Job string }
		ModifyIndex uint64
	}
	jobs = map[jobKey]uint64{}
	for _, table := range c.scaling.Named {
		jobs[jobKey{table.Namespace, table.ID}] = 0
	}
	namespaces := c.scaling.Namespaces
	if c.scaling.Blocks && len(namespaces) == 0 {
		namespaces = []string{everyNamespace}
		if hidden, err = c.unlistedNamespaces(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, namespace := range namespaces {
		err := list(ctx, c, listingPolicies, "/v1/scaling/policies", api.QueryOptions{Namespace: namespace}, func(p *policy) {
			key := jobKey{p.Target.Namespace, p.Target.Job}
			jobs[key] = max(jobs[key], p.ModifyIndex)
		})
		if fleet.KindOf(err) == fleet.Denied {
			hidden = append(hidden, mayNotList(namespace))
		} else if err != nil {
			return nil, nil, err
		}
	}
	return jobs, slices.Compact(hidden), nil
}

func mayNotList(namespace string) string {
	return fmt.Sprintf("the Nomad token may not list scaling policies in namespace %q; give it list-scaling-policies there, "+
		`or name only the namespaces that it is for, such as jobs.namespaces = ["default"]`, text.Harmless(namespace))
}

// unlistedNamespaces finds what a list of every namespace leaves out with no sign, in the way that blindness does.
func (c *Client) unlistedNamespaces(ctx context.Context) ([]string, error) {
	last := c.scaling.unlisted.Load()
	if last == nil || time.Since(last.taken) >= trustedFor {
		pattern, err := c.firstRefused(ctx, listingPolicies, "/v1/scaling/policies")
		if err != nil {
			return nil, err
		}
		last = &sight{pattern, time.Now()}
		c.scaling.unlisted.Store(last)
	}
	if last.blind == "" {
		return nil, nil
	}
	return []string{mayNotList(last.blind)}, nil
}

// readScaling describes the scalable jobs, and the allocations of every service.
func (c *Client) readScaling(ctx context.Context, cluster *fleet.Nomad, scalable map[jobKey]uint64, w *workload) error {
	histories, err := c.readHistories(ctx, scalable, w.jobs)
	if err != nil {
		return err
	}
	found, deployments := cluster.Scaling, map[jobKey]fleet.Deployment{}
	var unread []string
	for key := range scalable {
		job, past := w.jobs[key], histories[key]
		if job == nil {
			if cluster.Blind != "" && scalable[key] > 0 {
				unread = append(unread, key.String())
			}
			continue
		}
		deployments[key] = past.deployment(key, job, w)
		if past.unsettled(job, w.now) {
			c.scaling.histories.forget(key)
		}
		for _, name := range slices.Sorted(maps.Keys(job.groups)) {
			group := job.groups[name]
			found.Groups = append(found.Groups, &fleet.Scalable{
				TaskGroup: w.needs(group), Index: job.index, Submitted: job.submitted, ByScale: past.byScale, LeftAlone: job.leftAlone,
				Deployment: deployments[key], ScalingBlock: group.scaling, Events: past.events[name],
				Before: past.before.count(name), WasStopped: past.before.Stop,
			})
		}
	}
	slices.Sort(unread)
	if len(unread) > 0 {
		found.Hidden = append(found.Hidden, text.Harmless(fmt.Sprintf("job %s cannot be read, since %s", unread[0], cluster.Blind)))
	}
	found.Groups = nameByParent(found.Groups, w.jobs)
	found.Replicas = replicas(w, deployments)
	found.Crashed, err = c.countCrashed(ctx, w)
	return err
}

// countCrashed asks Nomad only while a service is short.
func (c *Client) countCrashed(ctx context.Context, w *workload) (map[fleet.TaskGroupKey]int, error) {
	crashed := map[fleet.TaskGroupKey]int{}
	for _, group := range w.expected() {
		if group.Type == fleet.Service && len(w.live(group.Key)) < group.Count {
			crashed[group.Key] = 0
		}
	}
	if len(crashed) == 0 {
		return nil, nil
	}
	return crashed, c.eachAlloc(ctx, `ClientStatus == "failed" and DesiredStatus == "run" and NextAllocation == ""`, func(reply *allocReply) {
		key := reply.alloc().key
		if count, short := crashed[key]; short {
			crashed[key] = count + 1
		}
	})
}

// nameByParent sorts the groups. Each launch of a periodic or parameterized job takes over its
// parent's policy, and would be a new job to report if it kept its own name.
func nameByParent(groups []*fleet.Scalable, jobs map[jobKey]*job) []*fleet.Scalable {
	for _, group := range groups {
		if parent := jobs[jobOf(group.Key)].parent; parent != "" && strings.HasPrefix(group.Key.Job, parent+"/") {
			group.TaskGroup = new(*group.TaskGroup)
			group.Key.Job = parent
		}
	}
	slices.SortFunc(groups, func(a, b *fleet.Scalable) int { return a.Key.Compare(b.Key) })
	return slices.CompactFunc(groups, func(a, b *fleet.Scalable) bool { return a.Key == b.Key })
}

func replicas(w *workload, deployments map[jobKey]fleet.Deployment) map[fleet.TaskGroupKey][]fleet.Replica {
	all := make(map[fleet.TaskGroupKey][]fleet.Replica, len(w.allocs))
	for key, allocs := range w.allocs {
		deployment, scaled := deployments[jobOf(key)]
		group := w.group(key)
		for _, a := range allocs {
			if a.jobType != fleet.Service || a.Stopping {
				continue
			}
			replica := fleet.Replica{
				ID: a.ID, NodeID: a.node, Running: a.Status == api.AllocClientStatusRunning, Canary: a.canary,
				Health: a.Health, Changed: a.changed, Reserved: a.Uses,
			}
			// Outside a deployment, a verdict is only for drains, and may take as long as their deadline.
			if judged := group != nil && group.deploys && (!scaled || deployment.Active()); a.verdict == nil && !judged {
				replica.Health = fleet.Unchecked
			}
			all[key] = append(all[key], replica)
		}
		slices.SortFunc(all[key], func(a, b fleet.Replica) int { return strings.Compare(a.ID, b.ID) })
	}
	return all
}
