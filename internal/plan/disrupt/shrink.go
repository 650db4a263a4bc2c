package disrupt

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/demand"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// shrink proposes surplus servers, and starts to remove those whose time has come.
func (r *round) shrink() {
	cause, floor, atOnce := r.shrinkCause()
	if r.Size <= floor || r.Pause != nil {
		return
	}
	// Servers that have not arrived may never do so, and cannot stand in for working ones.
	surplus, rested := r.Serving-floor, r.Memory.ScaleIn.Add(r.ScaleIn.Cooldown)
	switch {
	case !r.ScaleIn.Enabled:
		r.Block("", "scale_in.enabled is false", time.Time{})
		return
	case surplus <= 0:
		r.Block("", "waiting for "+text.Count(r.Arriving, "new server")+" to join first", time.Time{})
		return
	case cause != Forced && r.Now.Before(rested):
		r.Block(status.LimitCooldown, "scale_in.cooldown is "+text.Duration(r.ScaleIn.Cooldown), rested)
		return
	}

	if flapping := r.flapping(); cause == ScaleIn && flapping > 0 {
		r.Block(status.LimitUnhealthy, "spare servers are kept for "+text.Count(flapping, "server")+" that failed more than once", time.Time{})
		surplus -= flapping
	} else {
		r.Curing = slices.ContainsFunc(r.Servers, func(s *state.Server) bool { return r.lately(s.Memory.Down) })
	}
	// A busy server has seconds in each hour in which to leave, and something may be in the way each time.
	byPaidHour := r.ScaleIn.KeepPaidHour && !atOnce && !r.placeIsAwaited() && r.Now.Sub(cmp.Or(r.Memory.Surplus, r.Now)) <= time.Hour+longestLead
	chosen := r.choose(cause, surplus, byPaidHour)
	if byPaidHour {
		chosen = slices.DeleteFunc(r.dueNow(chosen), func(d *Disruption) bool {
			d.Step = Mark
			return r.start(d) != nil
		})
	}
	for _, d := range chosen {
		price, _ := r.Price(d.Remove.Choice())
		r.Removed, r.CostChange = r.Removed+1, r.CostChange-price.Hourly
		if cause == MakeRoom {
			r.restIfBoughtAgain(d.Remove)
		}
	}
	if len(chosen) > 0 && cause == MakeRoom {
		r.Block("", "empty servers leave, since the pending allocations need another kind", time.Time{})
	}
}

// placeIsAwaited reports whether max_servers keeps another group short. Under a cost cap or a quota, a delete may not help.
func (r *round) placeIsAwaited() bool {
	return slices.ContainsFunc(r.State.Groups, func(g *state.Group) bool {
		return g != r.Group && g.Cloud == r.Cloud && r.gate.supply.Full(g) && len(g.Servers) < g.Max && r.gate.supply.AtMaxServers(g)
	})
}

// restIfBoughtAgain slows down the exchange of a new server for its like, which may turn out no better.
func (r *round) restIfBoughtAgain(s *state.Server) {
	if s.Memory.IsNew() && slices.ContainsFunc(r.target.Needs, func(need []fleet.Choice) bool { return slices.Contains(need, s.Choice()) }) {
		last := r.Memory.Cancelled
		rest := memory.Backoff{Until: last.Until, Pause: last.Pause}.After(nil, r.Now, 3*shortestRest, longestRest)
		r.Rest = &memory.Cancelled{Why: "the new server " + s.Name + " could not run the allocations that it was bought for", Until: rest.Until, Pause: rest.Pause, Server: s.ID}
	}
}

// lately is long enough for a server that broke to be known for it when its paid hour ends.
func (r *round) lately(t time.Time) bool { return r.Now.Sub(t) < max(r.ScaleIn.Hold, time.Hour) }

// flapping counts the servers that have broken and come back, although surplus ones have left since an earlier break.
func (r *round) flapping() int {
	const tryAgainAfter = 24 * time.Hour
	if r.Now.Sub(r.Memory.Cured) >= tryAgainAfter {
		return 0
	}
	return r.Count(func(s *state.Server) bool {
		return s.Works() && r.lately(s.Memory.Down) && s.Memory.Down.After(r.Memory.Cured)
	})
}

// pinnedLower reports whether a pin wants fewer servers than it found, or their replacements. A surplus that arose since is not the operator's wish.
func pinnedLower(g *state.Group) bool {
	return g.Pin != nil && g.Count(func(s *state.Server) bool {
		return s.CountsIfKept() && (!s.Created.After(g.Pin.Since) || s.Marks.Replaces != "")
	}) > g.Pin.Size
}

// shrinkCause returns why the group would shrink, how far, and whether that ignores the paid hour.
func (r *round) shrinkCause() (_ Cause, floor int, atOnce bool) {
	t := r.target
	switch {
	case pinnedLower(r.Group):
		return Forced, t.Wanted, true
	case r.Size > r.Max:
		return Forced, r.Max, true
	// Pending allocations ask for their servers on top of those there are. While they cannot be bought,
	// that would keep every empty server, and at max those would keep the allocations pending for ever.
	case len(t.Needs) == 0 || t.Expecting || r.Size > t.Floor:
	case r.Now.Sub(cmp.Or(r.Memory.Unbought, r.Now)) < state.PlacementLag: // another group may be buying for them
	case r.gate.outOfRoom(r.Group) && !slices.ContainsFunc(r.Servers, r.tookTheRoom):
		return MakeRoom, max(t.Otherwise, r.Size+r.DepartingSoon()-len(t.Needs)), true
	case r.Now.Sub(cmp.Or(r.Memory.Unbought, r.Now)) >= r.ScaleIn.Hold:
		return MakeRoom, t.OtherwiseFloor, false
	}
	return ScaleIn, t.Floor, false
}

// outOfRoom reports whether only a delete lets the group buy what it needs.
func (gate *Gate) outOfRoom(g *state.Group) bool {
	return len(g.Servers) >= g.Max || gate.supply.Full(g)
}

// tookTheRoom reports whether the server was lately bought while allocations waited for another, so that room is not what those lack.
func (r *round) tookTheRoom(s *state.Server) bool {
	return s.Created.After(r.Memory.Unbought) && r.Now.Sub(s.Created) < max(r.ScaleIn.Hold, time.Hour-leastLead)
}

// choose proposes servers, the best first, until the gate has admitted count of them.
func (r *round) choose(cause Cause, count int, byPaidHour bool) (chosen []*Disruption) {
	step, reason := Mark, r.target.Reason(r.Group)
	if byPaidHour {
		step = Reserve
	}
	if cause == MakeRoom {
		reason = "it is empty, and the pending allocations need another kind of server"
	}
	// What stood in the way of some candidates is no news if others have been found.
	servers, passedOver := r.removable(cause)
	var refused []*guard
	var later []func()
	queues, crowd, headroom := r.byLocation(r.candidates(servers, byPaidHour)), r.ByLocation(), r.target.Headroom()
	for len(chosen) < count && len(queues) > 0 {
		best := r.takeBest(queues, crowd)
		left := headroom.Without(best.Server)
		if over := left.Over(r.Group); over != "" && best.Node != nil && cause != Forced {
			if len(passedOver.Blockers) < 2 {
				passedOver.Block(status.LimitNoFit, best.Name+" cannot go: the other servers would be over the target of policy "+over, time.Time{})
			}
			continue
		}
		// It may be sick only for not running what is checked, and the others may not go for that reason.
		if best.HoldsData && best.Bystander && cause == ScaleIn && len(refused) > 0 {
			continue
		}
		// Those of a fuller location may only be waiting for this one to be proven again.
		if r.Server.Spread && cause == ScaleIn && len(refused) > 0 && best.Works() && !best.Proven && best.Memory.WasProven &&
			crowd[best.Location] < slices.Max(slices.Collect(maps.Values(crowd))) {
			continue
		}
		d := r.propose(cause, step, best.Server, reason)
		d.NotBefore = best.leaveAt
		if refusal := r.gate.Admit(d); refusal != nil && refusal.Whole {
			r.tell(d, refusal)
			return chosen
		} else if refusal != nil {
			if !slices.Contains(refused, refusal.guard) {
				refused, later = append(refused, refusal.guard), append(later, func() { r.tell(d, refusal) })
			}
			continue
		}
		chosen, headroom = append(chosen, d), left
		if step == Mark {
			r.Admitted = append(r.Admitted, *d)
		}
		crowd[best.Location]--
	}
	if len(chosen) < count {
		for _, tell := range later {
			tell()
		}
		r.Merge(passedOver)
	}
	return chosen
}

// Keeps returns a clause on what would keep the server if its group shrank now; empty if nothing would.
func (gate *Gate) Keeps(g *state.Group, target *demand.Target, s *state.Server) string {
	if g.ScaleIn.Select == config.Empty && !s.Node.Idle() {
		return `it has allocations, and scale_in.select is "empty"`
	}
	if refusal := gate.Admit(&Disruption{Group: g, Target: target, Cause: ScaleIn, Step: Mark, Remove: s}); refusal != nil {
		return refusal.Why
	}
	if over := target.Headroom().Without(s).Over(g); over != "" && s.Node != nil {
		return "the other servers would be over the target of policy " + over
	}
	return ""
}

// removable returns the servers that a shrink may propose, and says if select leaves some out.
func (r *round) removable(cause Cause) (servers []*state.Server, passedOver state.Result) {
	for _, s := range r.Servers {
		switch {
		case s.Phase != fleet.Serving || s.Extra() || s.Replacement != nil:
		case r.ScaleIn.Select == config.Empty && !s.Node.Idle():
			passedOver.Block("", `select is "empty", and the other servers have allocations`, time.Time{})
		case cause != MakeRoom || s.Node.Idle() && r.Now.Sub(s.Memory.Since) >= state.PlacementLag && r.target.Useless(s):
			servers = append(servers, s)
		}
	}
	return servers, passedOver
}

// candidate is a serving server that could leave.
type candidate struct {
	*state.Server
	state.Burden
	// class puts some servers before others, whatever their hour. Across is that without recent breaks, and
	// compares locations: a whole one breaks at once, and must not be emptied for that.
	class, across int
	// expense and age are its price against the cheapest choice's, and its age class.
	expense float64
	age     int
	// leaveAt is when it should start to leave; now, at the earliest.
	leaveAt time.Time
	// lived and index break ties, without a look at the server.
	lived time.Duration
	index int
	// queue is its location, if the group spreads.
	queue string
}

// candidates returns the servers in the order in which they should leave.
func (r *round) candidates(servers []*state.Server, byPaidHour bool) []*candidate {
	candidates, expenses := make([]*candidate, len(servers)), map[fleet.Choice]float64{}
	// A failure on a single server is no reason to stop the batch allocations that run there now.
	spareBatch := r.ScaleIn.StopBatch && r.Count(func(s *state.Server) bool { return s.FailedBatch != "" }) == 1
	ablest := map[fleet.Choice]int{}
	for _, s := range servers {
		ablest[s.Choice()] = max(ablest[s.Choice()], r.abilities(s))
	}
	for i, s := range servers {
		m := s.Memory
		if expenses[s.Choice()] == 0 {
			expenses[s.Choice()] = r.expense(s.Choice())
		}
		c := &candidate{Server: s, expense: expenses[s.Choice()], age: r.ageClass(s), leaveAt: r.Now, Burden: s.Burden}
		c.lived, c.index = r.Now.Sub(s.Created), i
		works := s.Health != state.Sick && !m.Kills() && s.Shortfall == "" && (s.FailsIn == "" || m.Worked > 0) && r.abilities(s) == ablest[s.Choice()]
		preferred := s.Outdated == ""
		if r.Halted != "" || r.Memory.RollStopped != "" {
			preferred = !preferred // the outdated ones are those that are known to work
		}
		// Sort keys, most significant first; false is removed first. A mark is a removal that was cut short.
		class := func(completes, unbroken bool) (class int) {
			for _, key := range []bool{!s.Marked(), m.Failing(status.Retire), c.HoldsData, works, completes, unbroken, preferred, c.Batch} {
				class = 2*class + state.Rank(key)
			}
			return class
		}
		c.class, c.across = class(s.FailedBatch == "" || c.Batch && spareBatch, !r.lately(m.Broke)), class(true, true)
		if byPaidHour {
			c.leaveAt = r.leavingTime(s)
		}
		if r.Server.Spread {
			c.queue = s.Location
		}
		candidates[i] = c
	}
	slices.SortFunc(candidates, r.compare)
	return candidates
}

// abilities counts the drivers in use that a server has, and the system jobs that run steadily on it.
func (r *round) abilities(s *state.Server) (count int) {
	if s.Node == nil {
		return 0
	}
	for _, driver := range s.Node.Drivers {
		count += state.Rank(!r.Memory.Drivers[driver].IsZero())
	}
	for _, job := range s.Memory.System {
		count += state.Rank(job.Steady.Equal(r.Now))
	}
	return count
}

func (r *round) compare(a, b *candidate) int {
	if order := cmp.Or(a.class-b.class, cmp.Compare(b.expense, a.expense), a.age-b.age, a.leaveAt.Compare(b.leaveAt)); order != 0 {
		return order
	}
	by := r.ScaleIn.Select
	if by != config.Newest && by != config.Oldest && a.Load != b.Load {
		return cmp.Compare(a.Load, b.Load)
	}
	order := cmp.Compare(a.lived, b.lived)
	if by == config.Oldest {
		order = -order
	}
	return cmp.Or(order, a.index-b.index)
}

// byLocation makes one queue of all candidates or, with spread, one for each location.
func (r *round) byLocation(candidates []*candidate) map[string][]*candidate {
	queues := map[string][]*candidate{}
	for _, c := range candidates {
		queues[c.queue] = append(queues[c.queue], c)
	}
	return queues
}

// takeBest removes and returns the head of one queue, favouring crowded locations.
func (r *round) takeBest(queues map[string][]*candidate, crowd map[string]int) (best *candidate) {
	var from string
	for location, queue := range queues {
		if head := queue[0]; best == nil || cmp.Or(head.across-best.across, crowd[best.Location]-crowd[head.Location], r.compare(head, best)) < 0 {
			best, from = head, location
		}
	}
	queues[from] = queues[from][1:]
	if len(queues[from]) == 0 {
		delete(queues, from)
	}
	return best
}
