package disrupt

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/demand"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/text"
)

// swap is a server, and the choices that could do its work for less, the cheapest first.
type swap struct {
	old     *state.Server
	choices []fleet.Choice
	// saving is for an hour, with the first.
	saving float64
}

// cheapen buys a cheaper replacement for one server. From there on it is a roll of one.
func (r *round) cheapen() {
	swaps := r.swaps()
	for _, s := range swaps {
		r.Saving += s.saving
	}
	if !r.Replace.WhenCheaper {
		return
	}
	slices.SortStableFunc(swaps, func(a, b swap) int { return cmp.Compare(b.saving, a.saving) })
	for _, s := range swaps {
		r.Swappable = append(r.Swappable, s.old)
		if i := slices.IndexFunc(s.choices, func(c fleet.Choice) bool { return r.smaller(c, s.old) && r.HealthUnknown() == "" && r.suits(c, s.old) }); i >= 0 {
			memory.Put(&r.Oversized, s.old, s.choices[i])
		}
	}
	if len(swaps) == 0 || !r.atRest() {
		return
	}
	opens := r.windowOpens()
	for _, s := range swaps {
		if r.waitsFor(opens, s.old) || !r.swapIsDue(s.old, s.choices[0]) {
			continue
		}
		i := slices.IndexFunc(s.choices, func(c fleet.Choice) bool { return r.outgrown(s.old, c) && r.takes(c, s.old) })
		if i < 0 {
			continue
		}
		old, _ := r.Price(s.old.Choice())
		price, _ := r.Price(s.choices[i])
		d := r.propose(Drift, Buy, s.old, fmt.Sprintf("it replaces %s, a %s, for %s%% less (replace.when_cheaper)",
			s.old.Name, s.old.Type, text.Number(float64(int(100-100*price.Hourly/old.Hourly+0.5)))))
		d.Add = s.choices[i : i+1]
		// A swap that cannot be made is no news: nothing but money waits for it.
		if r.gate.Admit(d) == nil && r.buy(d) {
			r.Swapped, r.Downsized = true, r.smaller(s.choices[i], s.old)
			return
		}
	}
}

// atRest reports whether nothing else is being done, or has just gone wrong. A replacement holds up every shrink.
func (r *round) atRest() bool {
	m := r.Memory
	return r.Working >= r.target.Wanted && r.Size == r.gate.tally(r.Group).size && r.Arriving+r.Departing+r.Outdated == 0 && !r.target.Expecting &&
		r.Pin == nil && !m.JoinsFailing() && m.CrashesOfNew() == "" && !m.Swaps.Holds(r.Now) &&
		(m.Buying.Error == "" || m.Buying.Lapsed(r.Now)) && !r.Account.RateLimitLow
}

// retried reports whether an operator has asked for a try, and none has been made since.
func (r *round) retried() bool {
	return r.Memory.Waived.After(r.Memory.Swapped) && r.Now.Sub(r.Memory.Waived) < time.Hour
}

// swaps goes by prices and totals alone, so that it is cheap enough for every pass.
func (r *round) swaps() (swaps []swap) {
	var byChoice map[fleet.Choice][]fleet.Choice
	headroom := r.target.Headroom()
	for _, s := range r.Servers {
		choices, known := byChoice[s.Choice()]
		if !known {
			choices = r.cheaperThan(s.Choice())
			memory.Put(&byChoice, s.Choice(), choices)
		}
		if len(choices) == 0 || !r.maySwap(s) {
			continue
		}
		choices = slices.DeleteFunc(slices.Clone(choices), func(c fleet.Choice) bool {
			return r.restOfMonth(c, r.Now) >= r.restOfMonth(s.Choice(), s.Created) || !r.holds(c, s, headroom)
		})
		if len(choices) > 0 {
			old, _ := r.Price(s.Choice())
			price, _ := r.Price(choices[0])
			swaps = append(swaps, swap{s, choices, old.Hourly - price.Hourly})
			headroom = headroom.Swapped(s, r.allocatable(choices[0], s))
		}
	}
	return swaps
}

// maySwap leaves out what a shrink would remove last: a saving is no reason to wait for batch work, or to lose data.
func (r *round) maySwap(s *state.Server) bool {
	return s.Phase == fleet.Serving && s.Proven && s.Outdated == "" && s.Protected == "" && s.Memory.Volume == "" && !s.Extra() && !r.gate.booked[s] &&
		s.Node.BatchAllocs() == 0 && !s.Node.Writable()
}

// cheaperThan returns the choices that can be bought now in place of one, and are cheaper by the margin.
func (r *round) cheaperThan(old fleet.Choice) (choices []fleet.Choice) {
	was, known := r.Price(old)
	if !known || r.IsCluster() || r.PhasesGuessed() {
		return nil
	}
	// Where a policy counts servers, only the order of the list says that one can do another's work.
	counted := !r.Has(config.Allocation) || r.Has(config.Demand) || r.Has(config.Utilization) || r.Has(config.Threshold)
	for _, choice := range r.OnSale() {
		if counted && !r.listedBefore(choice, old) {
			break
		}
		price, known := r.Price(choice)
		if known && r.leavesRoomToGrow(choice, old) && was.Hourly > 0 && price.Hourly <= was.Hourly*(1-priceMargin+costRounding) && (!r.Server.Spread || choice.Location == old.Location) &&
			(!r.Account.Catalog.Offers[choice].Scarce || r.retried()) && r.gate.supply.Buyable(r.Group, choice) {
			choices = append(choices, choice)
		}
	}
	slices.SortStableFunc(choices, func(a, b fleet.Choice) int {
		first, _ := r.Price(a)
		second, _ := r.Price(b)
		return cmp.Or(cmp.Compare(first.Hourly, second.Hourly), state.Rank(a.Location != old.Location)-state.Rank(b.Location != old.Location))
	})
	return choices
}

// listedBefore goes by the settings, since the old choice may no longer be on sale. What is not listed comes last.
func (r *round) listedBefore(choice, old fleet.Choice) bool {
	place := func(c fleet.Choice) []uint {
		return []uint{uint(slices.Index(r.Server.Types, c.Type)), uint(slices.Index(r.Server.Locations, c.Location))}
	}
	return slices.Compare(place(choice), place(old)) < 0
}

// leavesRoomToGrow is for a smaller type that the operator has listed later. Max counts servers, and a busy small one
// is never exchanged for a large one, so each needs a place of its own beyond the group's peak. Other limits leave no place for certain.
func (r *round) leavesRoomToGrow(choice, old fleet.Choice) bool {
	if slices.Index(r.Server.Types, choice.Type) <= slices.Index(r.Server.Types, old.Type) || !r.smallerType(choice, old) {
		return true
	}
	asLarge := func(c fleet.Choice) bool { return !r.smallerType(c, old) && !r.Scarce(c, 24*time.Hour) }
	if slices.Contains(r.Server.Types, old.Type) && !slices.ContainsFunc(r.OnSale(), asLarge) {
		return false // it could not be bought back
	}
	small := r.Count(func(s *state.Server) bool { return r.smallerType(s.Choice(), old) })
	caps := r.State.Config.Cloud(r.Cloud)
	return max(r.Memory.Peak, r.Size)+small < r.Max && caps.MaxServers == nil && caps.MaxHourlyCost == nil && !r.Has(config.Ceiling)
}

func (r *round) smaller(choice fleet.Choice, old *state.Server) bool {
	return old.Node != nil && r.smallerType(choice, old.Choice())
}

func (r *round) smallerType(choice, than fleet.Choice) bool {
	offers := r.Account.Catalog.Offers
	return offers[choice].Cores < offers[than].Cores || offers[choice].MemoryMB < offers[than].MemoryMB
}

// allocatable returns what a node of the choice has. Until one has been seen, that is in proportion to the old one's.
func (r *round) allocatable(choice fleet.Choice, old *state.Server) fleet.Resources {
	if template := r.Memory.Templates[choice.Type]; template != nil {
		return template.Shape.Allocatable
	} else if old.Node == nil {
		return fleet.Resources{}
	}
	has, was, offer := old.Node.Allocatable, r.Account.Catalog.Offers[old.Choice()], r.Account.Catalog.Offers[choice]
	return fleet.Resources{
		CPU: has.CPU * offer.Cores / max(was.Cores, 1), Cores: offer.Cores,
		MemoryMB: (has.MemoryMB+old.Node.Reserved.MemoryMB)*offer.MemoryMB/max(was.MemoryMB, 1) - old.Node.Reserved.MemoryMB,
	}
}

// holds reports whether the choice has room for the total of the old server's allocations, with the group still within its target.
// Otherwise the group would ask for another server at once.
func (r *round) holds(choice fleet.Choice, old *state.Server, headroom demand.Headroom) bool {
	if old.Node == nil || !r.Has(config.Allocation) && !r.smaller(choice, old) {
		return true
	}
	has := r.allocatable(choice, old)
	cpu, memory := old.Node.Load()
	return cpu*float64(old.Node.Allocatable.CPU) <= float64(has.CPU) && memory*float64(old.Node.Allocatable.MemoryMB) <= float64(has.MemoryMB) &&
		headroom.Swapped(old, has).Over(r.Group) == ""
}

// takes reports whether the new server would run the old one's system jobs, and every service has a place on it or, failing that, without it.
func (r *round) takes(choice fleet.Choice, old *state.Server) bool {
	if old.Node == nil {
		return true
	}
	// Its own allocations must not count against distinct_hosts and the like.
	others := *r.State.Nomad.Cluster
	others.Nodes = slices.DeleteFunc(slices.Clone(others.Nodes), func(node *fleet.Node) bool { return node == old.Node })
	shape := r.Shape(choice)
	if shape.Guessed {
		shape.Allocatable = r.allocatable(choice, old)
	}
	placesAll := func(shape *fit.Shape, kind fleet.JobType) bool {
		space := fit.NewSpace(&others, nil)
		space.Add(shape)
		for _, p := range slices.Concat(others.Pending, r.State.Absent()) {
			if kind.Moves() && p.TaskGroup.Type.Moves() {
				space.Place(p) // Nomad will, as soon as it joins or their back-off ends
			}
		}
		return !slices.ContainsFunc(old.Node.Allocs, func(a fleet.Alloc) bool {
			return a.TaskGroup.Type == kind && !a.Stopping && space.Place(fleet.Pending{TaskGroup: a.TaskGroup, Count: 1, CSIVolumes: a.CSIVolumes}) == 0
		})
	}
	return placesAll(new(shape.WithSystemJobs(nil)), fleet.System) && r.suits(choice, old) &&
		(placesAll(shape, fleet.Service) || !r.Has(config.Allocation) && r.gate.packing().Check(old.Node) == nil)
}

// outgrown reports whether a server has been larger than it needs to be for hold. If an allocation group
// has had to buy it soon after the last such swap, its work comes and goes, and that takes a day.
func (r *round) outgrown(old *state.Server, choice fleet.Choice) bool {
	const day = 24 * time.Hour
	wait := r.ScaleIn.Hold
	if since := old.Created.Sub(r.Memory.Downsized); since > 0 && since < day && r.Has(config.Allocation) {
		wait = max(wait, day)
	}
	since, justRetried := r.Now, r.retried() && r.Now.Sub(r.Memory.Waived) < time.Minute
	if old.Memory.OversizedFor == choice && r.Oversized[old] == choice {
		since = cmp.Or(old.Memory.Oversized, r.Now)
	}
	return !r.smaller(choice, old) || justRetried || r.Now.Sub(since) >= wait
}

// swapIsDue reports whether a replacement that is bought now has just the time to prove itself before the old server's hour is used.
func (r *round) swapIsDue(old *state.Server, choice fleet.Choice) bool {
	const boot, window = 2 * time.Minute, 8 * time.Minute
	brief := r.Replace.Window != nil && r.Replace.Window.Duration < time.Hour // the two might never meet
	if brief || !r.ScaleIn.KeepPaidHour || !r.Account.Catalog.Offers[old.Choice()].ByTheHour || r.retried() {
		return true
	}
	lead, _ := r.lead()
	wait := time.Hour - (r.Now.Sub(old.Created)+lead+r.Trial+boot)%time.Hour - window
	r.Wakes = append(r.Wakes, r.Now.Add(wait))
	// A replacement that is proven vouches for the next of its choice, which then needs no trial, and can be bought that much later.
	vouched := slices.ContainsFunc(r.Servers, func(s *state.Server) bool {
		return s.Cheaper() && s.Choice() == choice && s.Proven && r.Now.Sub(s.Created) < time.Hour
	})
	return wait <= 0 || vouched && wait+window+r.Trial >= time.Hour
}
