package disrupt

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// longestUpdate is the most time that a rolling update is given, which keeps its job short for as long as it lasts.
const longestUpdate = time.Hour

// move is a service that is not yet healthy without a server.
type move struct {
	fleet.Migration
	// since is when its time began to run; zero while the node still empties.
	since time.Time
}

// moves returns the services that a removal waits for: those that its drain, a deployment or a crash has taken off the server.
func (gate *Gate) moves(d *Disruption) (moves []move) {
	s, emptied := d.Remove, d.Remove.Memory.Departure.Empty
	for _, moved := range s.Node.Migrations {
		if s.Seen == fleet.Draining && !moved.Health.Good() {
			moves = append(moves, move{moved, emptied})
		}
	}
	for _, left := range slices.Concat(s.Memory.Left, gate.lastResortOf(d)) {
		if s.Memory.Kills() && !left.Drained {
			continue // it is no place to come back to
		}
		since := left.At
		if s.Seen == fleet.Draining {
			since = emptied
		}
		if !since.IsZero() {
			since = state.Later(since, state.Earlier(d.State.Jobs[left.Key].Progress, since.Add(longestUpdate)))
		}
		// Nomad does not tell where it went, and a replacement is the first suspect.
		moves = append(moves, move{fleet.Migration{Key: left.Key, NodeID: cmp.Or(s.Replacement, s).Memory.Node}, since})
	}
	return moves
}

// lastResortOf returns the short services for which this may be the last good server: no other of the former settings has room, and
// no service is healthy on the present ones. In a swap, only the replacement has those. It needs no memory, and so outlasts a change of leader.
func (gate *Gate) lastResortOf(d *Disruption) (short []memory.Left) {
	s, cluster := d.Remove, d.State.Nomad.Cluster
	isFormer := func(other *state.Server) bool { return other.Drifted || other.Outdated != "" }
	if !isFormer(s) && !d.swaps() || !s.Works() || s.Node.ServesWell() || d.Now.Sub(d.Memory.Waived) < time.Hour {
		return nil
	}
	current := func(other *state.Server) bool {
		return other.Phase == fleet.Serving && !isFormer(other) && !other.Adopted() // an adopted one may run anything
	}
	if d.swaps() {
		isFormer = func(other *state.Server) bool { return other.Choice() == s.Choice() }
		current = func(other *state.Server) bool { return other.Phase == fleet.Serving && other == s.Replacement }
	}
	serves := func(other *state.Server) bool { return current(other) && other.Node.ServesWell() }
	if !slices.ContainsFunc(d.Servers, current) || slices.ContainsFunc(d.Servers, serves) {
		return nil
	}
	var former []*fleet.Node
	for _, other := range d.Servers {
		if other != s && isFormer(other) && other.Phase == fleet.Serving && other.Works() && other.Node != nil && !gate.booked[other] {
			former = append(former, other.Node)
		}
	}
	for _, job := range cluster.TaskGroups {
		one, tally := fleet.Pending{TaskGroup: job, Count: 1}, d.State.Jobs[job.Key]
		if job.Type.Moves() && tally.Trusted+tally.Pending < job.Count && fit.Suits(s.Node, one) && fit.NewSpace(cluster, former).Place(one) == 0 {
			short = append(short, memory.Left{Key: job.Key, At: s.Memory.Since})
		}
	}
	return short
}

// stranded returns a server whose removal was cancelled after its drain had taken a service down, which is still not whole.
func stranded(g *state.Group) (_ *state.Server, job fleet.TaskGroupKey) {
	for _, s := range g.Servers {
		for _, left := range s.Memory.Left {
			if left.Drained && !s.Phase.Departing() {
				return s, left.Key
			}
		}
	}
	return nil, job
}
