package fit

import (
	"cmp"
	"slices"
)

// mostCompetitorsSearched keeps hopeless searches from starting, and a search's state within one word.
const mostCompetitorsSearched = 60

// search looks, in a worst case, for a way to shut the allocation out of every spot.
// It lets competitors do some things that Nomad would not, such as share a port, but never forbids what Nomad allows.
type search struct {
	*worstCase
	byWeight []weighed
	regions  []region
	closed   []int // by spot: the number of closed regions that it lies in
	steps    int

	targets []target // the spots that are not closed, the hardest to block first
	failed  map[position]bool
}

type weighed struct {
	*competitor
	weight int
	digit  uint64 // what one allocation adds to unplaced.code
}

// target is a spot, with the least that it takes to shut it and all that follow.
type target struct {
	*spot
	weightFromHere int
	countFromHere  int
}

// unplaced sums up the competitors that have not been placed yet.
type unplaced struct {
	weight          int // of those that do not shut a spot alone
	count, shutters int
	code            uint64 // differs for every choice of them
}

func (p unplaced) with(pl *weighed, count int) unplaced {
	p.count += count
	p.code += pl.digit * uint64(count)
	if pl.effect == shutsHost {
		p.shutters += count
	} else {
		p.weight += pl.weight * count
	}
	return p
}

type position struct {
	target int
	code   uint64
}

// search reports whether the allocation is sure of a place, and how many of the steps are left. m is the worst case's margin.
func (t *worstCase) search(m *margin, steps int) (sure bool, left int) {
	s := &search{worstCase: t, closed: make([]int, len(t.spots)), steps: steps}
	count, digit := 0, uint64(1)
	for i := range t.competitors {
		r := &t.competitors[i]
		if r.effect == closesRegion {
			continue
		}
		s.byWeight = append(s.byWeight, weighed{r, m.scale.weigh(r.loss), digit})
		digit *= uint64(r.others + 1)
		count += r.others
		if count > mostCompetitorsSearched {
			return false, steps
		}
	}
	slices.SortStableFunc(s.byWeight, func(a, b weighed) int { return cmp.Compare(b.weight, a.weight) })
	slices.SortStableFunc(t.spots, func(a, b spot) int { return cmp.Compare(b.blockingWeight, a.blockingWeight) })
	for property, siblings := range t.siblings {
		s.regions = append(s.regions, slices.DeleteFunc(t.regions(property), func(r region) bool { return r.left > siblings })...)
	}
	sure = !s.closeRegions(0)
	return sure, s.steps
}

// closeRegions tries every choice of regions, from this one on, that siblings can close.
// Like the other steps it reports whether the allocation is shut out, which is assumed when the steps run out.
func (s *search) closeRegions(from int) bool {
	for i := from; i < len(s.regions); i++ {
		if r := &s.regions[i]; r.left <= s.siblings[r.property] {
			s.close(r, 1)
			blocked := s.closeRegions(i + 1)
			s.close(r, -1)
			if blocked {
				return true
			}
		}
	}
	return s.shutOpenSpots()
}

func (s *search) close(r *region, sign int) {
	s.siblings[r.property] -= sign * r.left
	for _, i := range r.spots {
		s.closed[i] += sign
	}
}

func (s *search) shutOpenSpots() bool {
	var all unplaced
	var largest amount
	for i := range s.byWeight {
		pl := &s.byWeight[i]
		if pl.claim == s.claim && len(s.siblings) == 1 {
			// Allocations that closed a region are in it, and of no use elsewhere.
			defer func(others int) { pl.others = others }(pl.others)
			pl.others = min(pl.others, s.siblings[0])
		}
		all = all.with(pl, pl.others)
		for d := range largest {
			largest[d] = max(largest[d], pl.loss[d])
		}
	}
	s.targets, s.failed = append(s.targets[:0], target{}), map[position]bool{}
	for i := range slices.Backward(s.spots) {
		if s.closed[i] == 0 {
			next, fewest := s.targets[len(s.targets)-1], 1
			if all.shutters == 0 {
				fewest = s.fewestToShut(&s.spots[i], &largest)
			}
			s.targets = append(s.targets, target{&s.spots[i], next.weightFromHere + s.spots[i].blockingWeight, next.countFromHere + fewest})
		}
	}
	slices.Reverse(s.targets)
	s.steps -= len(s.spots) + 1
	return s.steps < 0 || s.mayBlock(0, all) && s.shutFrom(0, all)
}

func (s *search) fewestToShut(at *spot, largest *amount) int {
	fewest := plenty
	for d, loss := range largest {
		if loss > 0 && s.leastAsk[d] > 0 {
			fewest = min(fewest, at.slack[d]/loss+1)
		}
	}
	return fewest
}

// mayBlock reports whether the unplaced competitors might be enough for the targets from this one on.
func (s *search) mayBlock(from int, p unplaced) bool {
	return p.count >= s.targets[from].countFromHere &&
		p.weight >= s.targets[min(from+p.shutters, len(s.targets)-1)].weightFromHere
}

func (s *search) shutFrom(index int, p unplaced) bool {
	at := s.targets[index].spot
	if at == nil {
		return true
	}
	if s.failed[position{index, p.code}] {
		return false
	}
	blocked := s.crowd(index, 0, 0, at.slack, p)
	s.failed[position{index, p.code}] = !blocked
	return blocked
}

// crowd adds one more competitor to a target, taking the heaviest first. The first has so many allocations there already.
func (s *search) crowd(index, first, placed int, slack amount, p unplaced) bool {
	h := s.targets[index].host
	own := s.claim.askAt(h.CoreMHz)
	for i := first; i < len(s.byWeight); i, placed = i+1, 0 {
		pl := &s.byWeight[i]
		if pl.others == 0 || !pl.hosts.has(h.index) || placed > 0 && pl.exclusive() {
			continue
		}
		s.steps--
		if s.steps < 0 {
			return true
		}
		rest, after := p.with(pl, -1), slack
		loss := s.claim.lossTo(pl.kind, pl.askAt(h.CoreMHz))
		after.add(&loss, -1)
		if overfull(&after, &own) || !s.mayBlock(index+1, rest) {
			continue
		}
		pl.others--
		var blocked bool
		if pl.effect == shutsHost || after.short() {
			blocked = s.shutFrom(index+1, rest)
		} else {
			blocked = s.crowd(index, i, placed+1, after, rest)
		}
		pl.others++
		if blocked {
			return true
		}
	}
	return false
}

// overfull reports whether competitors have taken more than the slack and the allocation's own ask together.
func overfull(slack, own *amount) bool {
	for d := range allocations + 1 {
		if slack[d]+own[d] < 0 {
			return true
		}
	}
	return false
}
