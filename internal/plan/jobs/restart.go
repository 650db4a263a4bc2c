package jobs

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// Once a deployment has timed out, Nomad places none of its missing allocations and replaces no crash.
// Any scale call starts a new one, which asks for all that are missing at that count.

const (
	timedOut     = "its deployment timed out"
	waitsForRoom = timedOut + ", and restarts once there is capacity"
)

// needsRestart reports whether a new deployment is called for, even at the present count.
func (j *Job) needsRestart() bool {
	switch {
	case j.Deployment != fleet.TimedOut || j.Unread != "":
		return false
	case j.crashed() > 0:
		return true
	case j.missing() > 0:
		return j.Wanted > j.Ready
	}
	return j.retried() // Nomad then judges their health again
}

// shrinkRestarts reports whether a lower count would still ask for allocations that were never placed.
func (j *Job) shrinkRestarts() bool {
	return j.Deployment == fleet.TimedOut && j.has() < j.To && j.To < j.Count
}

// restart has the servers for the missing allocations bought, and asks for those once that gains something and harms no other job.
func (p *pass) restart(j *Job) {
	if j.crashed() > 0 && j.Wanted <= j.Ready {
		j.To = min(j.To, max(j.Min, j.floor, j.has()))
	}
	p.plan(j, j.To-j.Placed-j.Pending-p.room.keptFor(j))
	if p.room.takesKept(j, min(j.To, j.Count)) {
		j.To = min(j.To, j.Count)
		if j.crashed() > 0 {
			j.To = min(j.To, max(j.Min, j.has()))
		}
	}

	if j.To > j.Count {
		p.limitRaise(j)
		if j.restart && j.To == j.Count {
			p.holdRestart(j)
		}
		return
	}
	fitting := p.holdRestart(j)
	if !j.restart {
		return
	}
	// Only a restart that goes ahead takes room. What a crashed allocation needs within max is not for it.
	switch g := p.room.claim(j, j.To-j.has()); {
	case g.held == "" || g.placed+j.crashed() >= fitting:
	case j.crashed() > 0 && j.has() >= j.Min && j.Pin == nil:
		j.To = j.has()
	default:
		j.stop(status.LimitNoFit, waitsForRoom, time.Time{})
	}
}

// holdRestart stops a restart that would gain nothing, or take room that is kept. It returns how many allocations have room.
func (p *pass) holdRestart(j *Job) int {
	if j.retried() || j.To < j.Count && j.To <= j.Placed+j.Pending {
		return 0
	}
	fitting, taking := p.room.fitNow(j, j.To)
	switch {
	case taking > 0 && (j.crashed() == 0 || j.Wanted <= j.Ready || !p.stuckOnly(j)):
		j.stop(status.LimitNoFit, waitsForRoom, time.Time{})
	case fitting > 0 && p.raising && !j.Dry && len(p.room.displaced) > 0:
		j.stop(status.LimitNoFit, "capacity is kept for moved or crashed allocations, so jobs scale out one at a time", p.Now.Add(time.Second))
	case j.To < j.Count:
	case p.Nomad.Cluster.Scaling.NodesHidden:
		j.stop(status.LimitNoFit, timedOut+`, and the token may not read nodes to find capacity; give it node { policy = "read" }`, time.Time{})
	case fitting == 0:
		j.stop(status.LimitNoFit, waitsForRoom, time.Time{})
	case p.Now.Before(j.nextRestart()):
		j.stop(status.LimitUnhealthy, timedOut+" again", j.nextRestart())
	}
	return fitting
}

// stuckOnly reports whether room is kept only for crashes that Nomad will not replace by itself, which would wait for each other.
func (p *pass) stuckOnly(j *Job) bool {
	return !slices.ContainsFunc(p.room.displaced, func(other fleet.Pending) bool { return other.TaskGroup.Key != j.Key && !p.room.stuck(other) })
}

// nextRestart backs off by the restarts since which as many are ready: room may not be what the job lacks.
func (j *Job) nextRestart() time.Time {
	const first, longest = 10 * time.Minute, 80 * time.Minute
	if j.crashed() > 0 && j.Memory.Watch.Changed.After(j.Scaled) {
		return j.Scaled // one that was ready has crashed since
	}
	var wait time.Duration
	for _, event := range j.Events {
		if event.From != event.To || event.Note.Ready != j.Ready {
			break
		}
		wait = min(max(2*wait, first), longest)
	}
	return j.Scaled.Add(wait)
}

// retried reports whether an operator has just run retry, and no scale call has followed.
func (j *Job) retried() bool {
	return j.Memory.Retried.After(j.Scaled) && j.st.Now.Sub(j.Memory.Retried) < time.Minute
}
