package sim

import (
	"context"
	"slices"
	"time"

	"autoscaled/internal/fleet"
)

// eventsKept is how many scaling events Nomad keeps of a task group.
const eventsKept = 20

// scalable reports whether the scaler is told of its deployments and events.
func (j *job) scalable() bool { return j.Scaling != nil || j.named() }

func (j *job) named() bool {
	for _, table := range j.nomad.world.config.Jobs.Named {
		if table.Namespace == j.Namespace && table.ID == j.Name {
			return true
		}
	}
	return false
}

// Count returns the count of a registered job.
func (n *Nomad) Count(name string) int { return n.job(name).Count }

// Redeploy submits a new release of a registered service, from a file that has this count and this scaling block.
func (n *Nomad) Redeploy(name string, count int, scaling *fleet.ScalingBlock, crashes bool) {
	j := n.job(name)
	j.Count, j.Scaling, j.stopped = count, scaling, false
	j.dropSurplus()
	n.Deploy(name, crashes)
}

// Stop stops a registered job until it is redeployed.
func (n *Nomad) Stop(name string) {
	n.job(name).stopped = true
	n.Scale(name, 0)
}

// ScaleByHand makes a scale call as somebody other than the scaler.
func (n *Nomad) ScaleByHand(name string, count int) error {
	return n.job(name).scale(count, fleet.ScaleNote{})
}

// ScaleJob implements scaler.Nomad.
func (n *Nomad) ScaleJob(ctx context.Context, request fleet.ScaleRequest) error {
	return n.world.call(ctx, Call{Op: OpScale, Target: request.Key.Job, Scale: &request}, func() error {
		j := n.job(request.Key.Job)
		if j == nil || n.wiped || j.version != request.Index {
			return fleet.ErrJobChanged
		}
		return j.scale(request.To, request.Note)
	})
}

func (j *job) scale(count int, note fleet.ScaleNote) error {
	switch limits := j.Scaling; {
	case j.deployment.running:
		return fleet.ErrJobChanged
	case limits != nil && (count < limits.Min || count > limits.Max):
		return fleet.Errorf(fleet.Refused, "the count is outside the scaling policy's limits")
	}
	// No two real ones share an instant.
	event := fleet.ScalingEvent{At: j.nomad.world.now.Add(j.nomad.Skew - time.Millisecond + time.Duration(j.version)), From: j.Count, To: count, Note: note}
	j.events = append([]fleet.ScalingEvent{event}, j.events[:min(len(j.events), eventsKept-1)]...)
	// Nomad stops the highest numbers, whatever their state. The worst case is that those are the ones that serve.
	j.Count = count
	for _, a := range j.allocs {
		if j.missing() < 0 && a.serves() {
			a.stop()
		}
	}
	j.dropSurplus()
	j.newVersion(true)
	return nil
}

func (n *Nomad) readScaling() *fleet.Scaling {
	scaling := &fleet.Scaling{Replicas: map[fleet.TaskGroupKey][]fleet.Replica{}, Crashed: map[fleet.TaskGroupKey]int{}}
	for _, j := range n.jobs {
		if n.wiped || j.Namespace == n.blind {
			continue
		}
		for _, a := range j.allocs {
			if j.Type == fleet.Service && !a.stopping {
				scaling.Replicas[j.taskGroup.Key] = append(scaling.Replicas[j.taskGroup.Key], a.replica())
			}
		}
		scaling.Crashed[j.taskGroup.Key] = len(j.delayed)
		if !j.scalable() {
			continue
		}
		group := &fleet.Scalable{
			TaskGroup: j.taskGroup, Index: j.version, Submitted: j.submitted, ByScale: j.deployment.byScale,
			Deployment: j.standing(), ScalingBlock: j.Scaling, Events: j.events,
		}
		if !j.deployment.byScale {
			group.Before, group.WasStopped = j.before.count, j.before.stopped
		}
		if j.stopped {
			group.LeftAlone = "stopped"
		} else if j.Type != fleet.Service {
			group.LeftAlone = "a " + string(j.Type) + " job"
		}
		scaling.Groups = append(scaling.Groups, group)
	}
	return scaling
}

func (a *alloc) replica() fleet.Replica {
	read := a.read()
	replica := fleet.Replica{ID: a.id, NodeID: a.node.ID, Running: read.Status == "running", Health: a.health, Changed: a.placed, Reserved: read.Uses}
	if began := a.job.nomad.world.began; a.placed.Equal(began) && a.health == fleet.Healthy {
		replica.Changed = began.Add(-5 * time.Hour)
	}
	if a.job.NoDeployments || a.health == fleet.Untested && !a.job.deployment.running {
		replica.Health = fleet.Unchecked
	}
	return replica
}

// Usage implements scaler.Nomad. Only CPU is measured.
func (n *Nomad) Usage(ctx context.Context, replicas []fleet.Replica) ([]fleet.Usage, error) {
	var usage []fleet.Usage
	err := n.world.call(ctx, Call{Op: OpUsage}, func() error {
		for _, replica := range replicas {
			node, at := n.node(replica.NodeID), -1
			if node != nil && !node.silent {
				at = slices.IndexFunc(node.allocs, func(a *alloc) bool { return a.id == replica.ID })
			}
			if at < 0 {
				return fleet.Errorf(fleet.Unavailable, "the client of allocation %s does not answer", replica.ID)
			}
			a := node.allocs[at]
			usage = append(usage, fleet.Usage{})
			if a.job.Busy != nil {
				usage[len(usage)-1].CPUAllocated = a.job.Busy(n.world.now.Sub(a.placed))
			}
		}
		return nil
	})
	return only(usage, err)
}

// Samples implements scaler.Metrics, by asking the query's reading about each second.
func (w *World) Samples(ctx context.Context, query string, window, offset time.Duration) (samples []float64, err error) {
	err = w.call(ctx, Call{Op: OpQuery, Target: query}, func() (err error) {
		for ago := window; ago >= 0; ago -= time.Second {
			var value float64
			if value, err = w.answer(query, w.now.Add(-offset-ago)); err == nil {
				samples = append(samples, value)
			}
		}
		return err
	})
	return only(samples, err)
}
