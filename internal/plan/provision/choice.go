package provision

import (
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// A refused choice is left alone for refusalLasts or, when there is no other, for probeAfter.
const (
	refusalLasts = 10 * time.Minute
	probeAfter   = time.Minute
)

// refusal returns the choice's refusal if there has been one within that time.
func refusal(g *state.Group, choice fleet.Choice, within time.Duration) *memory.Refusal {
	if i := slices.IndexFunc(g.Memory.Refusals, func(r memory.Refusal) bool { return r.Choice == choice && g.Now.Sub(r.At) < within }); i >= 0 {
		return &g.Memory.Refusals[i]
	}
	return nil
}

// rank returns those of the choices that are worth trying now, the best first.
// Crowd counts the servers by location, and old, if not nil, is the one to be replaced.
func rank(g *state.Group, all []fleet.Choice, crowd map[string]int, old *state.Server) (choices []fleet.Choice) {
	for _, rest := range []time.Duration{refusalLasts, probeAfter} {
		if len(choices) == 0 {
			choices = slices.DeleteFunc(slices.Clone(all), func(c fleet.Choice) bool { return refusal(g, c, rest) != nil })
		}
	}
	sortChoices(g, choices, crowd, old)
	return choices
}

func sortChoices(g *state.Group, choices []fleet.Choice, crowd map[string]int, old *state.Server) {
	offers := g.Account.Catalog.Offers
	if !g.Server.Spread {
		crowd = nil
	}
	// Sort keys, most significant first; the lowest is bought first.
	keys := func(c fleet.Choice) []int {
		tooSmall, elsewhere := false, false
		if old != nil {
			cpu, memory := old.Node.Load()
			has := offers[old.Choice()]
			tooSmall = cpu*float64(has.Cores) > float64(offers[c].Cores) || memory*float64(has.MemoryMB) > float64(offers[c].MemoryMB)
			elsewhere = c.Location != old.Location // its volumes and the spread stay where it is
		}
		return []int{
			lastFailedJoin(g, c), state.Rank(tooSmall), state.Rank(cutOff(g, c.Location)), state.Rank(elsewhere),
			state.Rank(offers[c].Scarce), crowd[c.Location],
		}
	}
	slices.SortStableFunc(choices, func(a, b fleet.Choice) int { return slices.Compare(keys(a), keys(b)) })
}

// lastFailedJoin is zero unless new servers have lately failed more than once in the choice's location.
// The later that was, and the more like this choice, the higher it is.
func lastFailedJoin(g *state.Group, choice fleet.Choice) int {
	failures, own := 0, 0
	for i, failed := range g.Memory.FailedJoins {
		if failed.Location == choice.Location && g.Now.Sub(failed.At) < 3*memory.LongestJoinBackoff {
			failures++
			if failed.Choice == choice {
				own = i + 1
			}
		}
	}
	if failures < 2 {
		return 0
	}
	return 1 + own
}

// cutOff reports whether an outage has left no working server in a location that had some.
func cutOff(g *state.Group, location string) bool {
	return g.Outage != "" && slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Lost && s.Location == location }) &&
		!slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Works() && s.Location == location })
}

// pick books the first of the choices that can be requested and paid for, or says why none can.
func (p *Provisioner) pick(b *buyer, choices []fleet.Choice) (fleet.Choice, bool) {
	choices = slices.DeleteFunc(choices, b.probing)
	account := p.capsOf(b.Group)
	switch {
	case len(choices) == 0:
		b.explainNoChoice()
		return fleet.Choice{}, false
	case !account.mayCall():
		b.Block("", "more servers are requested once the cloud has answered", time.Time{})
		b.Deferred = b.left
		return fleet.Choice{}, false
	}
	choice, ok := account.take(b, choices)
	if ok && refusal(b.Group, choice, refusalLasts) != nil {
		b.explainNoChoice() // it stays the limit until the probe has succeeded
		b.Probes++
	}
	return choice, ok
}

// probing reports whether a refused choice is being tested: by a create in flight or, if it was refused belatedly, by one that boots.
func (b *buyer) probing(choice fleet.Choice) bool {
	refused := refusal(b.Group, choice, refusalLasts)
	return refused != nil && (slices.ContainsFunc(b.Actions, func(a *action.Action) bool { return a.Request.Choice == choice }) ||
		slices.ContainsFunc(b.Servers, func(s *state.Server) bool {
			return s.Choice() == choice && (s.Doing(status.Create) || refused.Belated && s.Phase == fleet.Booting)
		}))
}

func (b *buyer) explainNoChoice() {
	switch {
	case len(b.OnSale()) > 0:
	case b.Account.CatalogErr != nil:
		b.Block("", "nothing can be bought until the catalog of "+b.Cloud+" is read ("+b.Account.CatalogErr.Error()+")", time.Time{})
	default:
		b.Block("", "nothing can be bought: "+strings.Join(b.Mistakes(), "; "), time.Time{})
	}
	told := map[fleet.ErrorKind]bool{}
	for _, r := range b.Memory.Refusals {
		if told[r.Kind] || b.Now.Sub(r.At) >= refusalLasts {
			continue
		}
		told[r.Kind] = true
		cause, retry := r.Error, r.At.Add(probeAfter)
		if !strings.Contains(cause, r.String()) {
			cause = r.String() + ": " + cause
		}
		switch {
		case r.Kind == fleet.OutOfStock && r.Full:
			b.Block(status.LimitStock, "the cloud has no room for another server of this group ("+cause+")", retry)
		case r.Kind == fleet.OutOfStock:
			b.Block(status.LimitStock, b.soldOut()+" out of stock ("+r.Error+")", retry)
		case r.Kind == fleet.OverQuota:
			b.Block(status.LimitQuota, "the account's quota is used up ("+cause+")", retry)
		default:
			b.Block("", "the cloud refuses the create request ("+cause+")", retry)
			b.Flag(status.ProblemCreateFailing, "", cause)
		}
	}
}

// soldOut names the choices that are out of stock, with their verb.
func (b *buyer) soldOut() string {
	var names []string
	for _, r := range b.Memory.Refusals {
		if r.Kind == fleet.OutOfStock && b.Now.Sub(r.At) < refusalLasts {
			names = append(names, r.String())
		}
	}
	slices.Sort(names)
	if len(names) == 1 {
		return names[0] + " is"
	}
	return text.List(names, 2) + " are"
}

// AtLimit reports whether max, a ceiling, a cap or the quota leaves no room for another server.
func (p *Provisioner) AtLimit(g *state.Group) bool {
	return len(g.Servers) >= g.Max || ceilingAt(g, g.Size) != "" || p.accountFull(g)
}

// Capped reports whether max, a cap or the quota leaves room for a replacement only in place of its old server.
func (p *Provisioner) Capped(g *state.Group) bool {
	return !p.capsOf(g).exceeded() && (len(g.Servers) >= g.Max+g.Replace.Surge || p.accountFull(g))
}

func (p *Provisioner) accountFull(g *state.Group) bool {
	return len(g.OnSale()) > 0 && !slices.ContainsFunc(g.OnSale(), func(c fleet.Choice) bool {
		refused := refusal(g, c, refusalLasts)
		return p.capsOf(g).room(p.buyers[g], c) > 0 && (refused == nil || refused.Kind != fleet.OverQuota)
	})
}
