package jobs

import (
	"cmp"
	"slices"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// Supply is what can be bought.
type Supply interface {
	// Held completes "group NAME ..." with why it can have no further server of that choice, after
	// so many more in it and in its account. It is empty where there is no such lasting limit.
	Held(g *state.Group, choice fleet.Choice, more, moreInAccount int) string
	// Preferred returns the group's choices in the order in which they would be bought.
	Preferred(g *state.Group) []fleet.Choice
	// Doubtful reports whether a server that is on its way may well not arrive.
	Doubtful(g *state.Group, s *state.Server) bool
}

// room is the cluster on paper, with the servers that are on their way and those that the raises so far would buy.
type room struct {
	*state.State
	supply Supply

	// These are worked out when first needed. Displaced are the allocations whose room a raise must leave alone.
	displaced []fleet.Pending
	kept      map[fleet.TaskGroupKey]int
	// backlog takes the room of each batch allocation that ends. A service gets that only by asking, so it counts as free while none is displaced.
	backlog []fleet.Pending
	// Only space has servers that are not there yet. Bare keeps no room for the displaced, and spare does.
	space, present, bare, spare *fit.Space
	inGroup                     map[*state.Group]int
	inAccount                   map[string]int
	// awaited says why a group's next server is not counted on, and so none after it.
	awaited map[*state.Group]string
}

// prepare finds the allocations that a drain or a removal is about to move, and those that have crashed.
// All of them, and the pending ones, come before any raise on paper, and so may use up a group's max.
func (r *room) prepare(dry bool) {
	if r.space != nil {
		return
	}
	moving, crashed, pending := r.moving(), r.crashed(), r.pending()
	r.displaced = slices.Concat(moving, r.keepRoom(crashed))
	if len(r.displaced) > 0 {
		r.bare, r.spare = r.nodes(true), r.reserve(r.nodes(true), nil)
	} else {
		r.backlog, pending = r.splitBacklog(pending)
	}
	r.space = r.nodes(false)
	for _, g := range r.Groups {
		for _, s := range g.Servers {
			if g.Nomad.Enabled && s.Phase.Arriving() && !s.Extra() && !r.supply.Doubtful(g, s) {
				r.add(g, s.Choice(), g.Shape(s.Choice()), 0)
			}
		}
	}
	for _, p := range slices.Concat(moving, crashed, pending) {
		if !r.refused(p.TaskGroup.Key) {
			r.place(p, dry)
		}
	}
}

func (r *room) moving() (moving []fleet.Pending) {
	for _, node := range r.Nomad.Cluster.Nodes {
		if s := r.ServerOf[node]; !node.Draining() && (s == nil || !s.Leaving()) {
			continue
		}
		for _, alloc := range node.Allocs {
			if alloc.TaskGroup.Type.Moves() && !alloc.Stopping {
				moving = append(moving, fleet.Pending{TaskGroup: alloc.TaskGroup, Count: 1, CSIVolumes: alloc.CSIVolumes})
			}
		}
	}
	return moving
}

// pending leaves out the allocations that have room on a node which Nomad has tried: they lack something else.
func (r *room) pending() (pending []fleet.Pending) {
	cluster := r.Nomad.Cluster
	if len(cluster.Pending) == 0 {
		return nil
	}
	tried := fit.NewSpace(cluster, slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *fleet.Node) bool {
		s := r.ServerOf[node]
		return !node.Schedulable() || s != nil && s.Memory != nil && r.Now.Sub(s.Memory.Since) < state.PlacementLag
	}))
	for _, p := range cluster.Pending {
		p.Count -= tried.Place(p)
		if p.Count > 0 {
			pending = append(pending, p)
		}
	}
	return pending
}

func (r *room) crashed() (crashed []fleet.Pending) {
	for _, p := range r.Absent() {
		p.Count = min(p.Count, r.Nomad.Cluster.Scaling.Crashed[p.TaskGroup.Key])
		if p.Count > 0 {
			crashed = append(crashed, p)
		}
	}
	slices.SortStableFunc(crashed, func(a, b fleet.Pending) int { return state.Rank(r.stuck(a)) - state.Rank(r.stuck(b)) })
	return crashed
}

// stuck reports whether the allocations are of a failed deployment.
func (r *room) stuck(p fleet.Pending) bool {
	group := r.Nomad.Cluster.Scaling.Group(p.TaskGroup.Key)
	return group != nil && (group.Deployment == fleet.TimedOut || group.Deployment == fleet.FailedRelease)
}

// keepRoom returns those of the crashed allocations that have room now. That of a new, unused server
// does not count, or they would take each that is bought for a raise, and so have servers bought for them.
func (r *room) keepRoom(crashed []fleet.Pending) (kept []fleet.Pending) {
	if len(crashed) == 0 {
		return nil
	}
	space := fit.NewSpace(r.Nomad.Cluster, slices.DeleteFunc(slices.Clone(r.Nomad.Cluster.Nodes), func(node *fleet.Node) bool {
		s := r.ServerOf[node]
		return !node.Schedulable() || s != nil && s.Memory != nil && s.Memory.IsNew() && len(s.Memory.Left) == 0 && node.Idle()
	}))
	for _, p := range crashed {
		p.Count = space.Place(p)
		if p.Count > 0 {
			kept = append(kept, p)
			memory.Put(&r.kept, p.TaskGroup.Key, p.Count)
		}
	}
	return kept
}

// keptFor counts the job's crashed allocations for which room is kept.
func (r *room) keptFor(j *Job) int {
	r.prepare(j.Dry)
	return r.kept[j.Key]
}

// nodes returns the room that there is now, with or without that of replacements, which is for their old servers.
func (r *room) nodes(replacements bool) *fit.Space {
	var nodes []*fleet.Node
	for _, node := range r.Nomad.Cluster.Nodes {
		if !node.Schedulable() || !replacements && r.ServerOf[node] != nil && r.ServerOf[node].Extra() {
			continue
		}
		if slices.ContainsFunc(r.backlog, func(p fleet.Pending) bool { return queuesFor(p, node) }) {
			node = new(*node)
			node.Allocs = slices.DeleteFunc(slices.Clone(node.Allocs), func(a fleet.Alloc) bool { return a.TaskGroup.Type.Finishes() })
		}
		nodes = append(nodes, node)
	}
	return fit.NewSpace(r.Nomad.Cluster, nodes)
}

func (r *room) splitBacklog(pending []fleet.Pending) (backlog, others []fleet.Pending) {
	for _, p := range pending {
		if slices.ContainsFunc(r.Nomad.Cluster.Nodes, func(node *fleet.Node) bool { return queuesFor(p, node) }) {
			backlog = append(backlog, p)
		} else {
			others = append(others, p)
		}
	}
	return backlog, others
}

// queuesFor reports whether pending batch allocations wait for others on the node to finish.
func queuesFor(p fleet.Pending, node *fleet.Node) bool {
	return p.TaskGroup.Type.Finishes() && node.BatchAllocs() > 0 && fit.Suits(node, p)
}

// reserve places the displaced allocations, but for those of one job, which may be nil.
func (r *room) reserve(space *fit.Space, except *Job) *fit.Space {
	for _, p := range r.displaced {
		if except == nil || p.TaskGroup.Key != except.Key {
			space.Place(p)
		}
	}
	return space
}

// fitNow returns how many of the allocations that a restart at that count asks for have room on a node, and how many more would take room that is kept.
func (r *room) fitNow(j *Job, count int) (fitting, taking int) {
	missing := fleet.Pending{TaskGroup: j.TaskGroup, Count: count - j.Placed - j.Pending}
	if len(r.displaced) > 0 {
		// Nomad moves none of a job that is short, so room that is kept for its own drain would be kept for ever.
		fitting = r.reserve(r.nodes(false), j).Place(missing)
		return fitting, r.nodes(false).Place(missing) - fitting
	}
	if r.present == nil {
		r.present = r.nodes(false)
	}
	return r.present.Place(missing), 0
}

// takesKept reports whether a restart at that count would take room that is kept for another job.
func (r *room) takesKept(j *Job, count int) bool {
	if len(r.displaced) == 0 {
		return false
	}
	_, taking := r.fitNow(j, count)
	return taking > 0
}

// grant is what becomes of the allocations of a raise.
type grant struct {
	// placed have room, or will. If allocation groups would take the rest, and all of them are held, held says why.
	placed int
	held   string
	// harmless may be asked for now. Nomad would put any more where a displaced one needs to go, not on servers that are still to come.
	harmless int
}

func (r *room) claim(j *Job, count int) (g grant) {
	r.prepare(j.Dry)
	raise := fleet.Pending{TaskGroup: j.TaskGroup, Count: count}
	g.placed, g.held = r.place(raise, j.Dry)
	g.harmless = count
	if r.spare != nil {
		// Only what is harmless is booked, since the rest may be held.
		raise.Count = r.spare.Place(raise)
		r.bare.Place(raise)
		if raise.Count < count && r.bare.Takes(raise) {
			g.harmless = raise.Count
		}
	}
	return g
}

// refused reports whether Nomad has left a new and empty server unused, so that the task group takes no room.
func (r *room) refused(key fleet.TaskGroupKey) bool {
	return slices.ContainsFunc(r.Groups, func(g *state.Group) bool {
		return slices.ContainsFunc(g.Memory.Offers, func(o memory.Offer) bool { return o.NotPlaced && o.Key == key })
	})
}

func (r *room) place(all fleet.Pending, dry bool) (placed int, held string) {
	left := all
	left.Count -= r.space.Place(left)
	for _, g := range r.Groups {
		if left.Count == 0 || g.Dry && !dry || !g.Has(config.Allocation) {
			continue
		}
		if g.Unread != "" || len(g.OnSale()) == 0 {
			if slices.ContainsFunc(g.Server.Locations, func(location string) bool { return new(g.Guess(fleet.Choice{Location: location})).Refuses(left) == "" }) {
				held = cmp.Or(held, "group "+g.Name+" can buy no server now")
			}
			continue
		}
		for _, choice := range r.supply.Preferred(g) {
			for shape := g.Shape(choice); left.Count > 0 && r.space.Refuses(shape, left) == ""; left.Count -= r.space.Place(left) {
				if why := r.add(g, choice, shape, 1); why != "" {
					held = cmp.Or(held, "group "+g.Name+" "+why)
					break
				}
			}
		}
	}
	if left.Count == 0 {
		return all.Count, ""
	}
	return all.Count - left.Count, held
}

// add counts on a server, or says why not. Buy is 1 if it has yet to be bought.
// A guessed shape is generous, so it takes a second server to be sure of its room.
func (r *room) add(g *state.Group, choice fleet.Choice, shape *fit.Shape, buy int) (held string) {
	heldAfter := func(more int) string { return r.supply.Held(g, choice, r.inGroup[g]+more, r.inAccount[g.Cloud]+more) }
	if buy > 0 {
		held = cmp.Or(r.awaited[g], heldAfter(0))
		if held != "" {
			return held
		}
	}
	if shape.Guessed && heldAfter(buy) != "" {
		memory.Put(&r.awaited, g, "has yet to see what its first "+choice.Type+" holds")
		return r.awaited[g]
	}
	buy += state.Rank(shape.Guessed)
	r.space.Add(shape)
	memory.Put(&r.inGroup, g, r.inGroup[g]+buy)
	memory.Put(&r.inAccount, g.Cloud, r.inAccount[g.Cloud]+buy)
	return ""
}
