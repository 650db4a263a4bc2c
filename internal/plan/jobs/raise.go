package jobs

import (
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

const (
	timedOut     = "its deployment timed out"
	waitsForRoom = timedOut + ", and restarts once there is capacity"
)

// findRoom has the servers for a raise bought, and holds it to what can be placed.
// A deployment that finds no room locks the job, up and down, until it times out.
func (p *pass) findRoom(j *Job) {
	// Nomad replaces a crash only in a new deployment, which need not ask for more than that.
	has := j.Placed + j.Pending + j.crashed()
	if j.restart && j.crashed() > 0 && j.Wanted <= j.Ready {
		j.To = min(j.To, max(j.Min, j.floor, has))
	}
	if j.restart {
		p.plan(j, j.To-has+j.crashed()-p.room.keptFor(j))
	} else {
		p.plan(j, j.To-j.Count) // nothing is bought for allocations that have crashed
	}
	// A restart that would be held must claim no room.
	if j.restart && p.room.takesKept(j, min(j.To, j.Count)) {
		j.To = min(j.To, j.Count)
		if j.crashed() > 0 {
			j.To = min(j.To, max(j.Min, has))
		}
	}
	need := j.To - has
	raises := j.To > j.Count
	switch {
	case !raises:
	case p.raising && !j.Dry:
		// Nomad may place two raises in another order than ours, so a second needs room twice over, or goes alone a moment later.
		if _, held := p.allowed(j, 2*need); held != "" {
			j.stop(status.LimitNoFit, held+", so jobs scale out one at a time", p.Now.Add(time.Second))
		}
	default:
		if placed, held := p.allowed(j, need); held != "" {
			j.To = max(j.Count, j.To-need+placed)
			j.Block(status.LimitNoFit, fmt.Sprintf("%s, so there is capacity for only %d", held, j.Placed+j.crashed()+placed), time.Time{})
		}
	}
	fitting := 0
	if j.restart && !j.retried() && (j.To == j.Count || j.To < j.Count && need+j.crashed() > 0) {
		fitting = p.holdRestart(j)
	}
	// Only a restart that goes ahead takes room. What a crashed allocation needs within max is not for it.
	if j.restart && !raises {
		if g := p.room.claim(j, need); g.held != "" && g.placed+j.crashed() < fitting {
			j.stop(status.LimitNoFit, waitsForRoom, time.Time{})
		}
	}
}

// holdRestart stops a restart that would gain nothing, or take room that is kept. It returns how many allocations have room.
func (p *pass) holdRestart(j *Job) int {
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

// allowed returns how many more allocations may be asked for now and, if that is not all, why.
func (p *pass) allowed(j *Job, count int) (int, string) {
	// A gap, such as a failed reading makes, does not start the wait again.
	const longestBoot, gap = 10 * time.Minute, 2 * time.Minute
	g := p.room.claim(j, count)
	switch {
	case g.held != "":
		return min(g.placed, g.harmless), g.held
	case g.harmless == count:
		return count, ""
	}
	yielding := &j.Memory.Watch.Yielding
	if p.Now.Sub(yielding.To) > max(gap, 2*p.Config.Interval) {
		yielding.From = p.Now
	}
	yielding.To = p.Now
	if p.Now.Sub(yielding.From) >= longestBoot {
		return count, ""
	}
	return g.harmless, "moved or crashed allocations come first"
}

// nextRestart backs off by the restarts that have gained nothing, since room may not be what the job lacks.
func (j *Job) nextRestart() time.Time {
	const first, longest = 10 * time.Minute, 80 * time.Minute
	if j.crashed() > 0 && j.Memory.Watch.Changed.After(j.Scaled) {
		return j.Scaled // one that was ready has crashed since
	}
	var wait time.Duration
	for _, event := range j.Events {
		if event.From != event.To || event.Note.Ready < j.Ready {
			break
		}
		wait = min(max(2*wait, first), longest)
	}
	return j.Scaled.Add(wait)
}
