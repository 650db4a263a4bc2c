package demand

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// pending is allocations that Nomad could not place. Count is those that no group has taken on yet.
type pending struct {
	fleet.Pending
	// index is its place in a new queue.
	index int
	// wanted says that some group's new server could take one; refusals say why each other group's could not.
	wanted   bool
	refusals map[*state.Group]string
	// takenElsewhere says that some group's server is expected to, so that no other need try.
	takenElsewhere bool
	// planned says that Nomad has yet to be asked for them, and dry that it will not be.
	planned, dry bool
	displaced    bool
}

func newQueue(st *state.State, planned []state.Planned) (queue []*pending) {
	if st.Nomad.Cluster != nil && st.Nomad.Err == nil {
		for _, p := range st.Nomad.Cluster.Pending {
			queue = append(queue, &pending{Pending: p, index: len(queue), refusals: map[*state.Group]string{}})
		}
		for _, p := range planned {
			queue = append(queue, &pending{Pending: p.Pending, index: len(queue), refusals: map[*state.Group]string{}, planned: true, dry: p.Dry, displaced: p.Displaced})
		}
	}
	return queue
}

// packer puts the queue on one group's servers, on paper.
type packer struct {
	*state.Group
	supply Supply
	queue  []*pending
	onSale []fleet.Choice
	shapes map[fleet.Choice]*fit.Shape
	// empty are the nodes that have had time to start, and run nothing. Coming says that others are still to show what they take.
	empty  []*state.Server
	coming bool
	// arriving are what the servers that are on their way will be.
	arriving []*fit.Shape
	// expected is what the servers that are here or on their way will take.
	expected []fleet.Pending
	offers   []memory.Offer
}

// newPacker takes from the queue what the group's arriving, new and empty servers will take.
// The room on its other nodes is not counted: Nomad has tried them.
func newPacker(g *state.Group, supply Supply, queue []*pending) *packer {
	queue = slices.DeleteFunc(slices.Clone(queue), func(p *pending) bool { return p.dry && !g.Dry })
	k := &packer{Group: g, supply: supply, queue: queue, onSale: g.OnSale(), shapes: map[fleet.Choice]*fit.Shape{}}
	if len(queue) == 0 {
		return k
	}
	var empty, fresh, used []*fleet.Node
	var shapes []*fit.Shape
	for _, s := range g.Servers {
		if g.StaysIneligible(s) {
			continue
		}
		serving, settled := s.Phase == fleet.Serving && s.Node != nil, !g.Now.Before(g.SettledAt(s))
		k.coming = k.coming || s.Phase.Arriving() || serving && !settled
		switch {
		case s.Phase.Arriving():
			shapes, k.arriving = append(shapes, k.shape(s.Choice())), append(k.arriving, k.shape(s.Choice()))
		case serving && k.isEmpty(s) && !settled:
			shapes = append(shapes, k.shape(s.Choice()))
		case serving && k.isEmpty(s):
			empty, k.empty = append(empty, s.Node), append(k.empty, s)
		case serving && g.Now.Sub(s.Memory.Since) < state.PlacementLag:
			fresh = append(fresh, s.Node)
		case serving && s.Node.Schedulable():
			used = append(used, s.Node)
		}
	}
	k.expectPlanned(slices.Concat(used, empty))
	here, coming := fit.NewSpace(g.State.Nomad.Cluster, empty), fit.NewSpace(g.State.Nomad.Cluster, fresh)
	for _, shape := range shapes {
		coming.Add(shape)
	}
	k.queue = slices.DeleteFunc(queue, func(p *pending) bool {
		if p.displaced {
			p.Count -= coming.Place(p.Pending)
		}
		return p.displaced
	})
	k.expectOn(here, coming, shapes)
	return k
}

// expectOn takes from the queue what has room on the empty nodes that are here, or on those that are coming, of these shapes.
func (k *packer) expectOn(here, coming *fit.Space, shapes []*fit.Shape) {
	for _, p := range k.queue {
		if p.planned && k.keepOffer(p) || p.Count == 0 || !p.planned && k.followOffer(p, here) {
			continue
		}
		if slices.ContainsFunc(shapes, func(s *fit.Shape) bool { return s.Guessed && s.Refuses(p.Pending) == "" }) {
			k.expect(p, 0) // what a type holds is not known until the first one has joined
			p.Count = 0
		} else if placed := coming.Place(p.Pending); placed > 0 {
			k.expect(p, placed)
		}
		p.takenElsewhere = p.takenElsewhere || slices.ContainsFunc(k.onSale, func(c fleet.Choice) bool { return k.shape(c).Refuses(p.Pending) == "" })
	}
}

// isEmpty believes a token that may be blind only of a server that is new.
func (k *packer) isEmpty(s *state.Server) bool {
	const stillNew = 5 * time.Minute
	return s.Node.Idle() && !k.Moved(s) && (k.State.Nomad.Cluster.Blind == "" || k.Now.Sub(s.Created) < k.JoinTimeout+stillNew)
}

func (k *packer) expect(p *pending, count int) {
	k.expected, p.Count = append(k.expected, fleet.Pending{TaskGroup: p.TaskGroup, Count: count}), p.Count-count
}

// unneeded counts the empty servers that are left even if each expected allocation takes one.
func (k *packer) unneeded() int {
	left := len(k.empty)
	for _, p := range k.expected {
		left -= p.Count
	}
	return max(0, left)
}

func (k *packer) shape(choice fleet.Choice) *fit.Shape {
	if k.shapes[choice] == nil {
		k.shapes[choice] = k.Shape(choice)
	}
	return k.shapes[choice]
}

// decide fills in the target, and takes from the queue what the group can buy for now.
func (k *packer) decide(t *Target, spare *spareRoom) {
	nodes := spare.relieve(k.Group)
	placed, last := fit.Repack(nodes)
	present := usage{packed: placed}
	present.Value = t.load(k, nodes, k.arriving, k.expected)
	if len(k.expected) > 0 {
		present.packed, present.last = max(placed, k.Size-k.unneeded()), status.NameJobs(keys(k.expected))
	} else if last != nil {
		present.last = "job " + last.Key.String()
	}
	if kept, job := spare.keptFor(k, nodes); kept > present.packed {
		present.packed, present.last = kept, "job "+job
	}
	t.Verdict, t.Policy = ask(k.Group, present)
	t.Otherwise, t.OtherwiseFloor, t.pending, t.Offers = t.Wanted, t.Floor, k.queue, k.offers

	// One more than can be bought is enough to show that max is the limit.
	limit := max(1, k.Max-k.Size+1)
	// What cannot be bought for is packed apart, lest other allocations wait for its servers.
	needs, taken := k.pack(limit, true, false)
	unbuyable, untaken := k.pack(limit, false, false)
	try, tried, awaiting := k.try()
	waits := len(awaiting) > 0
	t.Needs, t.Expecting = slices.Concat(needs, try, unbuyable), len(k.expected) > 0 || waits
	t.Unplaced, t.Expected = slices.Concat(taken, tried, untaken), slices.Concat(k.expected, awaiting)
	if len(t.Needs) == 0 && !waits {
		return
	}
	// Nomad does not repack, so pending allocations need their servers on top of those there are.
	all := usage{packed: max(placed, k.Size+len(t.Needs)), last: status.NameJobs(t.Jobs())}
	coming := slices.Clone(k.arriving)
	for _, choices := range t.Needs {
		coming = append(coming, k.shape(choices[0]))
	}
	all.Value = t.load(k, nodes, coming, slices.Concat(k.expected, taken, untaken))
	t.Verdict, _ = ask(k.Group, all) // hold remembers those servers once they are on their way
	if len(t.Needs) == 0 {
		t.Otherwise = t.Wanted
	} else if room := k.supply.Room(k.Group, t.Wanted-k.Size, k.best(t.Needs[0])); room > 0 && k.Pause == nil {
		k.pack(room, true, true)
		for _, p := range k.queue {
			if room > len(needs) && len(try) > 0 && len(k.hopes(p)) > 0 {
				p.Count = 0
			}
		}
	}
}

// pack puts on at most limit new servers the allocations that can be bought for, or the others. It returns
// what each of those servers may be, and what they take. With claim, that leaves the queue.
func (k *packer) pack(limit int, buyable, claim bool) (needs [][]fleet.Choice, taken []fleet.Pending) {
	var space *fit.Space
	var guessed *fit.Shape
	for _, p := range k.queue {
		if p.Count == 0 || k.notPlaced(p) != nil {
			continue
		}
		if space == nil {
			space = fit.NewSpace(k.State.Nomad.Cluster, nil)
		}
		choices, best, refusal := k.suitable(space, p.Pending)
		if len(choices) == 0 {
			p.refusals[k.Group] = cmp.Or(p.refusals[k.Group], refusal)
			continue
		}
		if k.supply.Buyable(k.Group, best) != buyable {
			continue
		}
		p.wanted = true
		left := p.Pending
		left.Count -= space.Place(left)
		for left.Count > 0 && len(needs) < limit && guessed == nil && len(choices) > 0 {
			needs = append(needs, choices)
			if k.shape(best).Guessed {
				guessed = k.shape(best)
				break
			}
			space.Add(k.shape(best))
			left.Count -= space.Place(left)
			// A distinct_property may have used up this location, which no other server must then take.
			location := best.Location
			choices, best, _ = k.suitable(space, left)
			if left.Count > 0 && len(choices) < len(needs[len(needs)-1]) {
				needs[len(needs)-1] = slices.DeleteFunc(needs[len(needs)-1], func(c fleet.Choice) bool { return c.Location != location })
			}
		}
		taken = append(taken, fleet.Pending{TaskGroup: p.TaskGroup, Count: p.Count - left.Count})
		if guessed != nil && guessed.Refuses(left) == "" {
			left.Count = 0
		}
		if claim {
			p.Count = left.Count
		}
	}
	return needs, taken
}

// suitable returns the choices whose new server could take an allocation and the best of them, or why none could.
func (k *packer) suitable(space *fit.Space, p fleet.Pending) (choices []fleet.Choice, best fleet.Choice, refusal string) {
	for _, choice := range k.onSale {
		shape := k.shape(choice)
		if why := space.Refuses(shape, p); why == "" {
			choices = append(choices, choice)
		} else if pool := p.TaskGroup.Pool; refusal == "" && (pool == shape.Pool || pool == "all" || pool == k.Nomad.NodePool) {
			refusal = why
		}
	}
	if len(choices) > 0 {
		best = k.best(choices)
	}
	return choices, best, refusal
}

// best returns the first choice that can be bought, or else the first.
func (k *packer) best(choices []fleet.Choice) fleet.Choice {
	return choices[max(0, slices.IndexFunc(choices, func(c fleet.Choice) bool { return k.supply.Buyable(k.Group, c) }))]
}
