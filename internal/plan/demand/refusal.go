package demand

import (
	"slices"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// A refusal on one node's word buys one more server. On the word of two it buys one a day, while no such node is live.
const tryEvery = 24 * time.Hour

// followOffer notes whether an empty server should have taken the allocations by now, and reports whether it has had time enough.
func (k *packer) followOffer(p *pending, empty *fit.Space) (notPlaced bool) {
	offer := memory.Offer{Key: p.TaskGroup.Key, Version: p.TaskGroup.Version, Count: p.Count, Since: k.Now, Blind: k.State.Nomad.Cluster.Blind != ""}
	last := k.lastOffer(p)
	if last.Version != offer.Version {
		last.Count = offer.Count // a scale call has changed it
	}
	if last.Count > offer.Count {
		last = memory.Offer{} // some have been placed
	} else if scaled, _ := k.scaled(p); scaled {
		last.Version = offer.Version
	}
	takers := slices.DeleteFunc(slices.Clone(k.empty), func(s *state.Server) bool { return !fit.Suits(s.Node, p.Pending) })

	if last.NotPlaced {
		last.Confirmed = last.Confirmed && last.Count == offer.Count || slices.ContainsFunc(takers, func(s *state.Server) bool { return s.Name != last.Server })
		last.Count = offer.Count
		if len(takers) > 0 {
			last.Since = k.Now
		}
		k.refuse(p, last)
		return true
	}
	if placed := empty.Place(p.Pending); placed > 0 && len(takers) > 0 {
		offer.Server = takers[0].Name
		if last.Server == offer.Server {
			offer.Since = last.Since
		}
		offer.NotPlaced = k.Now.Sub(offer.Since) >= state.PlacementLag
		if offer.NotPlaced {
			offer.Confirmed = len(takers) > 1
		}
		k.offers = append(k.offers, offer)
		k.expect(p, placed)
	}
	return offer.NotPlaced || p.Count == 0
}

// lastOffer returns the zero value if there was none, or the job has changed in more than its count.
func (k *packer) lastOffer(p *pending) memory.Offer {
	for _, o := range k.Memory.Offers {
		if o.Key != p.TaskGroup.Key || o.Blind && k.State.Nomad.Cluster.Blind == "" {
			continue
		}
		if scaled, maybe := k.scaled(p); o.Version == p.TaskGroup.Version || scaled || maybe {
			return o
		}
	}
	return memory.Offer{}
}

// scaled reports whether a scale call has made the job's version, and whether that cannot be told yet.
func (k *packer) scaled(p *pending) (scaled, maybe bool) {
	if group := k.State.Nomad.Cluster.Scaling.Group(p.TaskGroup.Key); group != nil {
		return group.ByScale, group.Deployment == fleet.Scheduling
	}
	return false, false
}

// keepOffer carries a refusal over to planned allocations, or each restart of a deployment would buy for it anew.
func (k *packer) keepOffer(p *pending) (notPlaced bool) {
	last := k.lastOffer(p)
	if last.NotPlaced {
		k.refuse(p, last)
	}
	return last.NotPlaced
}

func (k *packer) refuse(p *pending, offer memory.Offer) {
	p.refusals[k.Group] = "was not placed on " + offer.Server + ", which was new and empty"
	if k.notPlaced(p) == nil {
		k.offers = append(k.offers, offer)
	}
}

func (k *packer) notPlaced(p *pending) *memory.Offer {
	if i := slices.IndexFunc(k.offers, func(o memory.Offer) bool { return o.NotPlaced && o.Key == p.TaskGroup.Key }); i >= 0 {
		return &k.offers[i]
	}
	return nil
}

// try returns the one server, if any, that is to test the group's refusals, and for whom. Others may await one that is on its way.
func (k *packer) try() (needs [][]fleet.Choice, tried, awaiting []fleet.Pending) {
	for _, p := range k.queue {
		switch choices := k.hopes(p); {
		case len(choices) == 0:
		case k.coming:
			p.wanted, awaiting = true, append(awaiting, p.Pending)
		case needs == nil:
			needs, tried = append(needs, choices), append(tried, p.Pending)
		}
	}
	return needs, tried, awaiting
}

// hopes returns the choices that might take refused allocations after all, and may be tried now.
func (k *packer) hopes(p *pending) []fleet.Choice {
	if p.Count == 0 || p.refusals[k.Group] == "" || p.takenElsewhere && k.notPlaced(p) == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(k.onSale), func(choice fleet.Choice) bool {
		if offer := k.notPlaced(p); offer != nil {
			return offer.Confirmed && k.Now.Sub(offer.Since) < tryEvery || k.shape(choice).Refuses(p.Pending) != ""
		}
		template := k.Memory.Templates[choice.Type]
		if template == nil || len(template.Witnesses) > 1 && k.Now.Sub(template.At) < tryEvery {
			return true
		}
		// No set-up gives a node more than it has in all.
		utmost, has := k.Guess(choice), &template.Shape.Traits
		utmost.Allocatable = fleet.Resources{
			CPU: has.Allocatable.CPU + has.Reserved.CPU, Cores: has.Allocatable.Cores + has.Reserved.Cores,
			MemoryMB: has.Allocatable.MemoryMB + has.Reserved.MemoryMB, DiskMB: has.Allocatable.DiskMB + has.Reserved.DiskMB,
		}
		return new(utmost.WithSystemJobs(k.State.Nomad.Cluster.TaskGroups)).Refuses(p.Pending) != ""
	})
}
