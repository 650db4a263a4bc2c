// Package provision turns missing servers into creates, within each group's limits and its account's caps.
package provision

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/demand"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Provisioner books the creates of one pass.
type Provisioner struct {
	buyers map[*state.Group]*buyer
	caps   map[string]*caps
}

// Purchases is what one group buys.
type Purchases struct {
	state.Result
	// Grown counts the new servers of its size, and Deferred those that only wait for calls in flight.
	Grown, Deferred int
}

type buyer struct {
	*state.Group
	Purchases
	target *demand.Target
	// left is how many more growth asks for, and needs what pending allocations want them to be.
	left  int
	needs [][]fleet.Choice
	crowd map[string]int
	// returning counts the removals that are being cancelled, and created the new names.
	returning, created int
	// full says that it is short, and max or a cap leaves no room.
	full bool
}

// New returns a Provisioner that has booked nothing.
func New(st *state.State) *Provisioner {
	p := &Provisioner{buyers: make(map[*state.Group]*buyer, len(st.Groups)), caps: map[string]*caps{}}
	for _, g := range st.Groups {
		p.buyers[g] = &buyer{Group: g}
	}
	return p
}

// Purchases returns all that has been booked for the group.
func (p *Provisioner) Purchases(g *state.Group) Purchases { return p.buyers[g].Purchases }

// Buyable implements demand.Supply.
func (p *Provisioner) Buyable(g *state.Group, choice fleet.Choice) bool {
	return refusal(g, choice, refusalLasts) == nil && p.capsOf(g).room(p.buyers[g], choice) > 0
}

// Room implements demand.Supply.
func (p *Provisioner) Room(g *state.Group, missing int, choice fleet.Choice) int {
	b := p.buyers[g]
	returning := min(missing, g.Count((*state.Server).CountsIfKept)-g.Size)
	buying, _ := b.allowed(missing-returning, false)
	return returning + min(buying, p.capsOf(g).room(b, choice))
}

// Held implements jobs.Supply.
func (p *Provisioner) Held(g *state.Group, choice fleet.Choice, more, moreInAccount int) string {
	m, size := g.Memory, g.Size+more
	if policy := ceilingAt(g, size); policy != "" {
		return "is limited by ceiling policy " + policy
	}
	switch refused := refusal(g, choice, refusalLasts); {
	case g.Pause != nil:
		return "is paused"
	case g.Pin != nil && size >= g.Pin.Size:
		return fmt.Sprintf("is pinned at %d", g.Pin.Size)
	case len(g.Servers)+more >= g.Max+g.Surging:
		return fmt.Sprintf("has a max of %d", g.Max)
	case m.JoinsFailing():
		return "has new servers that fail"
	case g.Account.Err != nil && g.Now.Sub(g.Account.Since) > time.Minute:
		return "cannot reach " + g.Cloud
	case m.Buying.Persistent():
		return "cannot create servers (" + m.Buying.Error + ")"
	case slices.ContainsFunc(g.Servers, g.Unanswered):
		return "gets no answer to its create requests"
	case refused != nil && refused.Kind == fleet.OutOfStock:
		return "finds " + choice.String() + " out of stock"
	case refused != nil:
		return "cannot create " + choice.String() + " (" + refused.Error + ")"
	case p.capsOf(g).room(p.buyers[g], choice) <= moreInAccount:
		return "is limited by max_servers or max_hourly_cost of cloud " + g.Cloud
	}
	// Max_step only slows the servers down, and a raise in as many parts would be slower still.
	paced := allowance{count: more + 1}
	p.buyers[g].coolDown(&paced)
	if paced.count <= more {
		return "must wait (" + paced.tightest.Detail + ")"
	}
	return ""
}

// ceilingAt names a policy that lets a group of that size have no further server.
func ceilingAt(g *state.Group, size int) string {
	for _, rule := range g.Policies {
		if allowed := g.Memory.Policy.Policies[rule.Name].Ceiling; rule.Kind == config.Ceiling && g.Pin == nil && (allowed == nil || size >= *allowed) {
			return rule.Name
		}
	}
	return ""
}

// Preferred implements jobs.Supply.
func (p *Provisioner) Preferred(g *state.Group) []fleet.Choice {
	choices := g.OnSale()
	sortChoices(g, choices, nil, nil)
	return choices
}

// Doubtful implements jobs.Supply.
func (p *Provisioner) Doubtful(g *state.Group, s *state.Server) bool {
	return g.Memory.JoinsFailing() || g.Memory.Buying.Persistent() || refusal(g, s.Choice(), refusalLasts) != nil || g.Unanswered(s) || g.StaysIneligible(s)
}

// Full reports whether the group is short of servers, and only a delete could make room for one.
func (p *Provisioner) Full(g *state.Group) bool { return p.buyers[g].full }

// Saving reports whether what is left of the rate limit of the group's account is needed for creates.
func (p *Provisioner) Saving(g *state.Group) bool {
	return g.Account.RateLimitLow && slices.ContainsFunc(p.capsOf(g).buyers, func(b *buyer) bool {
		return !b.Dry && (b.Grown > 0 || b.left > 0 && b.Memory.Buying.Kind == fleet.RateLimited)
	})
}

// Grow buys what the groups lack once the returning servers are back. It hands out
// servers one at a time: first to groups under their min, then to the one with the fewest above it.
func (p *Provisioner) Grow(groups []*state.Group, targets map[*state.Group]*demand.Target, returning map[*state.Group][]*state.Server) {
	var buyers []*buyer
	for _, g := range groups {
		b := p.buyers[g]
		b.target, b.needs, b.returning = targets[g], slices.Clone(targets[g].Needs), len(returning[g])
		for _, s := range returning[g] {
			b.supplied(s.Location)
		}
		p.repeat(b)
		if missing := b.target.Wanted - b.planned(); missing > 0 && g.Pause == nil {
			var tightest status.Blocker
			b.left, tightest = b.allowed(missing, false)
			if b.left < missing {
				b.Block(tightest.Limit, tightest.Detail, tightest.Until)
			}
			b.full = b.left == 0 && tightest.Limit == status.LimitMax
			if b.left > 0 {
				buyers, b.crowd = append(buyers, b), g.ByLocation()
			}
		}
	}
	for len(buyers) > 0 {
		next := slices.MinFunc(buyers, turn)
		if p.growOne(next) {
			next.Grown, next.Added, next.left = next.Grown+1, next.Added+1, next.left-1
			if next.left > 0 {
				continue
			}
		}
		buyers = slices.DeleteFunc(buyers, func(b *buyer) bool { return b == next })
	}
}

// turn is the order in which groups get the next server.
func turn(a, b *buyer) int {
	if aAbove, bAbove := a.planned()-a.Min, b.planned()-b.Min; aAbove >= 0 || bAbove >= 0 {
		return aAbove - bAbove
	}
	return a.planned() - b.planned()
}

func (b *buyer) planned() int { return b.Size + b.returning + b.Grown }

func (p *Provisioner) growOne(b *buyer) bool {
	if b.IsCluster() {
		if blocker := b.ResizeBlocker(false); blocker.Detail != "" {
			b.Block(blocker.Limit, blocker.Detail, blocker.Until)
			return false
		}
		if b.ListingStale() {
			b.Need = state.Urgent
			return false
		}
		_, ok := p.capsOf(b.Group).take(b, []fleet.Choice{b.WorkerChoice()})
		return ok
	}
	// A need that cannot be met holds up neither the others, nor what min and the other policies ask for.
	options := slices.CompactFunc(slices.Clone(b.needs), slices.Equal)
	if len(options) == 0 || b.planned() < b.target.Otherwise {
		options = append(options, b.OnSale())
	}
	for i, choices := range options {
		if choice, ok := p.pick(b, rank(b.Group, choices, b.crowd, nil)); ok {
			a := b.create(choice, nil, b.target.Reason(b.Group))
			if price, ok := b.Price(choice); ok {
				b.CostChange += price.Hourly
			}
			b.crowd[choice.Location]++
			if j := slices.IndexFunc(b.needs, func(need []fleet.Choice) bool { return slices.Equal(need, options[i]) }); j >= 0 {
				b.needs = slices.Delete(b.needs, j, j+1)
				a.Jobs = b.target.JobsFor(b.Group, choice)
				if len(a.Jobs) > 0 {
					a.Reason = fmt.Sprintf("the group's size is %d and should be %d", b.Size, b.target.Wanted)
				}
			}
			return true
		}
	}
	return false
}

// supplied notes that a server in the location is coming back.
func (b *buyer) supplied(location string) {
	if i := slices.IndexFunc(b.needs, func(need []fleet.Choice) bool {
		return slices.ContainsFunc(need, func(c fleet.Choice) bool { return c.Location == location })
	}); i >= 0 {
		b.needs = slices.Delete(b.needs, i, i+1)
	}
}

// Buy adds one server beyond the group's size: to replace another or, with none, to try whether new servers work.
func (p *Provisioner) Buy(g *state.Group, choices []fleet.Choice, old *state.Server, reason string) bool {
	b := p.buyers[g]
	if allowed, _ := b.allowed(1, old != nil); allowed == 0 {
		return false
	}
	choice, ok := p.pick(b, rank(g, choices, g.ByLocation(), old))
	if ok {
		b.create(choice, old, reason)
	}
	return ok
}

// allowed returns how many of the missing servers the group's own limits let it buy now, and the tightest limit.
func (b *buyer) allowed(missing int, surge bool) (int, status.Blocker) {
	a := allowance{count: missing}
	m, billed, beyond := b.Memory, len(b.Servers)-b.Count((*state.Server).Parked)+b.created, b.Surging
	if surge {
		beyond = b.Replace.Surge
	}
	a.limit(b.Max+beyond-billed, status.LimitMax, time.Time{}, "max is %d, which includes %s not in service", b.Max, text.Count(billed-b.Size, "server"))
	if m.Buying.Holds(b.Now) {
		a.limit(0, "", m.Buying.Until, "create requests are failing (%s)", m.Buying.Error)
	}
	if m.Joins.Holds(b.Now) {
		a.limit(0, status.LimitJoinFailures, m.Joins.Until, "%d new servers in a row have failed", m.JoinFailures)
	} else if m.JoinsFailing() {
		a.limit(1-b.Count((*state.Server).Testing)-b.created, status.LimitJoinFailures, time.Time{}, "%d new servers in a row have failed, so one is bought at a time until one keeps working", m.JoinFailures)
	}
	if surge {
		return a.count, a.tightest
	}
	b.coolDown(&a)
	if step := b.ScaleOut.MaxStep; !step.IsZero() {
		a.limit(step.Of(b.Serving)-b.Arriving, "", time.Time{}, "scale_out.max_step allows %d on the way at once", step.Of(b.Serving))
	}
	return a.count, a.tightest
}

// coolDown paces the policies. It holds back neither a pin nor min.
func (b *buyer) coolDown(a *allowance) {
	if rested := b.Memory.ScaleOut.Add(b.ScaleOut.Cooldown); b.Now.Before(rested) && b.Pin == nil {
		a.limit(max(b.Memory.Unfulfilled, b.Min-b.planned()), status.LimitCooldown, rested, "scale_out.cooldown is %s", text.Duration(b.ScaleOut.Cooldown))
	}
}

// allowance is how many servers may be bought, and the limit that makes it so few.
type allowance struct {
	count    int
	tightest status.Blocker
}

func (a *allowance) limit(count int, word status.Limit, until time.Time, format string, args ...any) {
	count = max(count, 0)
	if count < a.count {
		a.count, a.tightest = count, status.Blocker{Limit: word, Detail: fmt.Sprintf(format, args...), Until: until}
	}
}

// create asks for a new server. Its name looks random, but a dry run gives the same each time, since it counts none as used.
func (b *buyer) create(choice fleet.Choice, old *state.Server, reason string) *action.Action {
	create := memory.Create{Name: b.Name + "-" + state.Digest(fmt.Sprintln(b.State.Seed, b.Name, b.Memory.Named+uint64(b.created)), 8), Choice: choice}
	if old != nil {
		create.Replaces, create.Cheaper = old.ID, old.Outdated == ""
	}
	b.created++
	return b.send(create, reason)
}

func (b *buyer) send(create memory.Create, reason string) *action.Action {
	marks := fleet.Labels{
		fleet.LabelOwner: b.State.Config.Name, fleet.LabelGroup: b.Name,
		fleet.LabelFormat: fleet.MarksFormat, fleet.LabelSpec: b.Memory.Hashes.Labels[create.Choice],
	}
	maps.Copy(marks, create.Marks())
	a := b.Plan(b.Group, status.Create, &fleet.Server{ID: create.ID, Name: create.Name, Type: create.Type, Location: create.Location}, reason)
	a.LastSent, a.Request = create.Sent, fleet.CreateRequest{
		Name: create.Name, Group: b.Name, Choice: create.Choice,
		Labels: b.Server.Labels.With(fleet.LabelChange{Set: marks}), UserData: b.UserData(create.Name, create.Location),
	}
	return a
}

// repeat sends again, under the same names, the creates whose outcome is unknown or that stopped halfway.
func (p *Provisioner) repeat(b *buyer) {
	if len(b.Memory.Creates) == 0 || b.Pause != nil || b.Dry || len(b.OnSale()) == 0 {
		return
	}
	unwanted, account := b.Size-b.target.Wanted, p.capsOf(b.Group)
	for _, s := range b.Servers {
		if s.Busy != nil || !s.Unlisted && (!s.Incomplete() || !s.Phase.InSize()) || b.Memory.Create(s.Name) == nil {
			continue
		}
		if s.Unlisted && (unwanted > 0 || len(b.Servers) > b.Max+b.Surging || account.exceeded()) {
			unwanted--
			continue
		}
		create := *b.Memory.Create(s.Name)
		wait := state.Later(create.Retry.Until, b.Memory.Buying.Until)
		if s.Unlisted && create.ID != "" {
			wait = state.Later(wait, create.Placed.Add(state.CreationLag))
		}
		// Where nothing would refuse a second server of its name, a listing must first have had time to show it.
		tooSoon := s.Unlisted && b.Account.Catalog.SharedNames && b.Account.Began.Before(create.Sent.Add(state.CreationLag))
		b.Wakes = append(b.Wakes, wait)
		if wait.After(b.Now) || tooSoon {
			continue
		}
		// It moves off a choice that has been refused or dropped, unless it was wanted only for its price.
		if choices := rank(b.Group, b.OnSale(), nil, nil); s.Unlisted && !slices.Contains(choices, create.Choice) {
			i := slices.IndexFunc(choices, func(c fleet.Choice) bool { return !create.Cheaper && account.exchange(b, create.Choice, c) })
			if i < 0 {
				continue
			}
			create.Choice = choices[i]
		}
		b.send(create, "an earlier attempt may not have gone through").Request.Repeat = true
	}
}
