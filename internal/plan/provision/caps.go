package provision

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

const (
	// An account has at most so many creates in flight, and fewer when its rate limit is nearly used up.
	createsAtOnce, createsAtOnceWhenLow = 50, 5
	// costRounding keeps a sum of prices that meets a cap exactly from exceeding it.
	costRounding = 1e-9
	unlimited    = 1 << 30
)

// caps holds an account to max_servers and max_hourly_cost, counting all that is billed or pending.
type caps struct {
	*config.Cloud
	account        *state.Account
	buyers         []*buyer
	servers, calls int
	hourly         float64
	// unpriced names something that is billed at a price we do not know.
	unpriced string
}

func (p *Provisioner) capsOf(of *state.Group) *caps {
	if known := p.caps[of.Cloud]; known != nil {
		return known
	}
	cfg := of.State.Config
	c := &caps{Cloud: cfg.Cloud(of.Cloud), account: of.Account}
	for _, g := range of.State.Groups {
		if g.Cloud != c.Name {
			continue
		}
		c.buyers = append(c.buyers, p.buyers[g])
		for _, s := range g.Servers {
			c.calls += state.Rank(s.Doing(status.Create))
			if s.Unlisted {
				c.add(s.Choice(), g.Server.PublicIPv4)
			}
		}
		if g.Unread != "" {
			for _, create := range g.Memory.Creates {
				c.add(create.Choice, g.Server.PublicIPv4)
			}
		}
	}
	for _, server := range c.account.Servers {
		g := cfg.Group(server.Group())
		c.add(server.Choice(), server.PublicIPv4.IsValid() || g != nil && g.Server.PublicIPv4)
	}
	p.caps[c.Name] = c
	return c
}

func (c *caps) add(choice fleet.Choice, ipv4 bool) {
	price, ok := c.account.Price(choice, ipv4)
	c.servers, c.hourly = c.servers+1, c.hourly+price.Hourly
	if !ok {
		c.unpriced = choice.String()
	}
}

// exceeded reports whether a cap is, as when it has been lowered or a forgotten create has turned up.
func (c *caps) exceeded() bool {
	return c.MaxServers != nil && c.servers > *c.MaxServers || c.MaxHourlyCost != nil && c.hourly > *c.MaxHourlyCost+costRounding
}

func (c *caps) mayCall() bool {
	return c.calls < createsAtOnce && (!c.account.RateLimitLow || c.calls < createsAtOnceWhenLow)
}

// take books the first of the choices that the caps allow, or says why none does.
func (c *caps) take(b *buyer, choices []fleet.Choice) (fleet.Choice, bool) {
	if i := slices.IndexFunc(choices, func(choice fleet.Choice) bool { return c.room(b, choice) > 0 }); i >= 0 {
		c.add(choices[i], b.Server.PublicIPv4)
		c.calls += state.Rank(!b.Dry && !b.IsCluster())
		return choices[i], true
	}
	unpriced := c.unpriced
	if _, known := b.Price(choices[0]); !known {
		unpriced = choices[0].String()
	}
	b.full = b.left > 0 && b.created == 0
	kept := ""
	if servers, _ := c.reserved(b); servers > 0 {
		kept = ", counting " + text.Count(servers, "server") + " that the min of other groups still needs"
	}
	switch {
	case c.roomByCount(b) == 0:
		b.Block(status.LimitMaxServers, fmt.Sprintf("%s allows %s over all groups (max_servers)%s", c.Name, text.Count(*c.MaxServers, "server"), kept), time.Time{})
	case unpriced != "":
		b.Block(status.LimitCost, "the group grows only to min: max_hourly_cost is set, and the price of "+unpriced+" is unknown", time.Time{})
	default:
		b.Block(status.LimitCost, fmt.Sprintf("one more would take %s over its max_hourly_cost of %v %s%s", c.Name, *c.MaxHourlyCost, c.account.Catalog.Currency, kept), time.Time{})
	}
	return fleet.Choice{}, false
}

// exchange books one choice in place of another, if the cost cap allows.
func (c *caps) exchange(b *buyer, from, to fleet.Choice) bool {
	old, _ := b.Price(from)
	price, known := b.Price(to)
	extra := max(price.Hourly-old.Hourly, 0)
	if c.MaxHourlyCost != nil && (!known || extra > 0 && c.hourly+extra > *c.MaxHourlyCost) {
		return false
	}
	c.hourly += extra
	return true
}

// room returns how many servers of one choice the caps let the group buy.
func (c *caps) room(b *buyer, choice fleet.Choice) int {
	room := c.roomByCount(b)
	if c.MaxHourlyCost == nil {
		return room
	}
	_, reserved := c.reserved(b)
	price, known := b.Price(choice)
	if left := *c.MaxHourlyCost - c.hourly - reserved + costRounding; price.Hourly > 0 || left < 0 {
		room = int(min(max(0, left)/cmp.Or(price.Hourly, 1), float64(room)))
	}
	if !known || c.unpriced != "" {
		return min(room, max(0, b.Min-b.planned()))
	}
	return room
}

// DeleteMakesRoom implements disrupt.Supply. It may not after a cap was lowered, a price has risen, or another group has come to want more.
func (p *Provisioner) DeleteMakesRoom(g *state.Group, s *state.Server) bool {
	c, by := p.capsOf(g), p.buyers[g]
	price, _ := g.Price(s.Choice())
	freed := *c
	freed.servers, freed.hourly = c.servers-1, c.hourly-price.Hourly
	// Those below their min have their places reserved.
	inLine := slices.DeleteFunc(slices.Clone(c.buyers), func(b *buyer) bool {
		return b != by && (b.left == 0 || b.Dry || b.planned() < b.Min || c.allowsOne(b, "") || !freed.allowsOne(b, fleet.OverQuota))
	})
	return slices.MinFunc(inLine, turn) == by && freed.allowsOne(by, fleet.OverQuota)
}

// allowsOne reports whether the group could buy a server that has not just been refused, other than for the reason that is over.
func (c *caps) allowsOne(b *buyer, over fleet.ErrorKind) bool {
	choices := b.OnSale()
	if b.IsCluster() {
		choices = []fleet.Choice{b.WorkerChoice()}
	}
	servers, hourly := c.reserved(b)
	return slices.ContainsFunc(choices, func(choice fleet.Choice) bool {
		after := *c
		after.servers, after.hourly = c.servers+servers, c.hourly+hourly
		after.add(choice, b.Server.PublicIPv4)
		refused := refusal(b.Group, choice, refusalLasts)
		return !after.exceeded() && (refused == nil || refused.Kind == over)
	})
}

// CappedAtMin implements disrupt.Supply. A server whose own price is unknown may be the cause.
func (p *Provisioner) CappedAtMin(g *state.Group, without *state.Server) bool {
	priced := func(choice fleet.Choice) bool {
		_, known := g.Price(choice)
		return known
	}
	c := p.capsOf(g)
	return c.MaxHourlyCost != nil && (!slices.ContainsFunc(g.OnSale(), priced) || priced(without.Choice()) && c.unpriced != "")
}

// AtMaxServers implements disrupt.Supply.
func (p *Provisioner) AtMaxServers(g *state.Group) bool {
	return p.capsOf(g).roomByCount(p.buyers[g]) == 0
}

func (c *caps) roomByCount(b *buyer) int {
	if c.MaxServers == nil {
		return unlimited
	}
	reserved, _ := c.reserved(b)
	return max(0, *c.MaxServers-c.servers-reserved)
}

// reserved returns what the other groups still need to reach their min, which a group above its own may not use.
func (c *caps) reserved(by *buyer) (servers int, hourly float64) {
	for _, b := range c.buyers {
		if b == by || by.planned() < by.Min || b.Dry && !by.Dry {
			continue
		}
		missing := max(0, min(b.Min-b.planned(), b.Max-len(b.Servers)-b.created))
		// A create may yet be refused, and leave only the dearest choice.
		asked := b.Grown + b.Count(func(s *state.Server) bool { return s.Unlisted })
		asked = max(0, min(asked, b.Min-b.planned()+asked))
		var cheapest, dearest float64
		for _, choice := range b.OnSale() {
			price, _ := b.Price(choice)
			cheapest, dearest = min(cmp.Or(cheapest, price.Hourly), price.Hourly), max(dearest, price.Hourly)
		}
		servers, hourly = servers+missing, hourly+float64(missing)*dearest+float64(asked)*(dearest-cheapest)
	}
	return servers, hourly
}
