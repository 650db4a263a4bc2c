package sim

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

// Cloud is one account. It implements scaler.Cloud, scaler.Balancing and scaler.Resizer.
type Cloud struct {
	// Boot is from a server's creation until it runs, and Teardown from its delete until it is gone.
	Boot, Teardown time.Duration
	// Lag is the most by which a listing is out of date.
	Lag time.Duration
	// SharedNames lets servers have one name. NoAddresses keeps theirs from the scaler, and NoCatalog their sizes and prices.
	SharedNames, NoAddresses, NoCatalog bool
	// Rewire is how long a change of a balancer's members takes, and Probe how long a new member is untested.
	Rewire, Probe time.Duration

	Currency string
	// Offers start with 4 cores and 8 GB at a cent for each started hour, for all that the configuration names.
	Offers map[fleet.Choice]fleet.Offer
	// SoldOut choices fail at the create; the catalog gives no hint.
	SoldOut map[fleet.Choice]bool
	// Retired types cannot be created, and Deprecated ones not after their date.
	Retired    map[string]bool
	Deprecated map[string]time.Time
	// Quota is the most servers that the account may have; zero is no limit.
	Quota int
	// PerHour is the rate limit, a bucket that refills evenly; zero is none.
	PerHour int
	// Requests counts those that the rate limit let through.
	Requests int
	// Balancers are keyed by their name in the configuration.
	Balancers map[string]*Balancer
	// Clusters are keyed by group.
	Clusters map[string]*Cluster
	// OnCreate, if set, can give each new machine its flaws before it boots.
	OnCreate func(*Machine)

	world     *World
	name      string
	ledger    []*Machine
	listable  []*Machine          // those that exist, or did within Lag
	byID      map[string]*Machine // those that exist
	byName    map[string]*Machine // the oldest of them
	spent     float64             // of the rate limit, as of spentAt
	spentAt   time.Time
	rateLimit fleet.RateLimit
}

func newCloud(w *World, name string) *Cloud {
	return &Cloud{
		Currency: "EUR", Offers: map[fleet.Choice]fleet.Offer{}, SoldOut: map[fleet.Choice]bool{},
		Retired: map[string]bool{}, Deprecated: map[string]time.Time{}, Balancers: map[string]*Balancer{},
		Clusters: map[string]*Cluster{}, world: w, name: name, byID: map[string]*Machine{}, byName: map[string]*Machine{},
	}
}

func (c *Cloud) configure() {
	for _, group := range c.world.config.GroupsIn(c.name) {
		if group.KubernetesCluster != "" && c.Clusters[group.Name] == nil {
			c.Clusters[group.Name] = &Cluster{}
		}
		for _, choice := range choices(group) {
			if _, offered := c.Offers[choice]; !offered {
				c.Offers[choice] = fleet.Offer{Cores: 4, MemoryMB: 8192, Price: &fleet.Price{Hourly: 0.01}, ByTheHour: true}
			}
		}
	}
	for _, described := range c.world.config.Balancers {
		if described.Cloud == c.name && c.Balancers[described.Name] == nil {
			managed := described.Existing == ""
			c.Balancers[described.Name] = &Balancer{Missing: managed, managed: managed}
		}
	}
}

func choices(group *config.Group) []fleet.Choice {
	if group.KubernetesCluster != "" {
		return []fleet.Choice{WorkerChoice}
	}
	var all []fleet.Choice
	for _, serverType := range group.Server.Types {
		for _, location := range group.Server.Locations {
			all = append(all, fleet.Choice{Type: serverType, Location: location})
		}
	}
	return all
}

func image(group *config.Group) string { return group.Server.Image + group.Server.ImageSelector }

// Catalog implements scaler.Cloud.
func (c *Cloud) Catalog(ctx context.Context) (fleet.Catalog, error) {
	catalog := fleet.Catalog{Currency: c.Currency, Offers: maps.Clone(c.Offers), Groups: map[string]fleet.Resolved{}, SharedNames: c.SharedNames}
	if c.NoCatalog {
		catalog.Currency, catalog.Offers = "", map[fleet.Choice]fleet.Offer{}
	}
	err := c.world.call(ctx, Call{Op: OpCatalog, Cloud: c}, func() error {
		for _, group := range c.world.config.GroupsIn(c.name) {
			catalog.Groups[group.Name] = c.resolve(group)
		}
		return nil
	})
	return only(catalog, err)
}

func (c *Cloud) resolve(group *config.Group) fleet.Resolved {
	resolved := fleet.Resolved{Images: map[fleet.Choice]string{}}
	for _, choice := range choices(group) {
		if !c.Retired[choice.Type] {
			resolved.Images[choice] = image(group)
		}
	}
	for _, name := range group.Server.Types {
		about := fmt.Sprintf("group.%s.server.types: %s", group.Name, name)
		if c.Retired[name] {
			resolved.Errors = append(resolved.Errors, about+" is retired; choose another type")
		} else if date, deprecated := c.Deprecated[name]; deprecated {
			resolved.Warnings = append(resolved.Warnings, about+" cannot be ordered after "+date.Format(time.DateOnly))
		}
	}
	return resolved
}

// List implements scaler.Cloud.
func (c *Cloud) List(ctx context.Context) (fleet.Listing, error) {
	var listing fleet.Listing
	err := c.world.call(ctx, Call{Op: OpList, Cloud: c}, func() error {
		w := c.world
		oldest, asOf := w.now.Add(-c.Lag), w.now
		if c.Lag > 0 {
			asOf = oldest.Add(time.Duration(w.random.Int64N(int64(c.Lag))))
		}
		c.listable = slices.DeleteFunc(c.listable, func(m *Machine) bool { return !m.Exists() && !m.Gone.After(oldest) })
		listing = fleet.Listing{Servers: make([]fleet.Server, 0, len(c.listable)), Clusters: c.readClusters(), Requests: c.pages()}
		for _, m := range c.listable {
			if server := m.asOf(asOf); server != nil && !m.Unlisted && c.owns(server) {
				listing.Servers = append(listing.Servers, c.shown(*server))
			}
		}
		return nil
	})
	return only(listing, err)
}

func (c *Cloud) shown(server fleet.Server) fleet.Server {
	if c.NoAddresses {
		server.PublicIPv4, server.Private = netip.Addr{}, nil
	}
	return server
}

func (c *Cloud) owns(server *fleet.Server) bool {
	return server.Labels[fleet.LabelOwner] == c.world.config.Name
}

// Get implements scaler.Cloud.
func (c *Cloud) Get(ctx context.Context, server fleet.Server) (fleet.Server, error) {
	return c.onMachine(ctx, Call{Op: OpGet}, server, func(*Machine) error { return nil })
}

// Create implements scaler.Cloud. A repeat finds what an earlier attempt has made by then.
func (c *Cloud) Create(ctx context.Context, request fleet.CreateRequest) (fleet.Server, error) {
	var server fleet.Server
	err := c.world.call(ctx, Call{Op: OpCreate, Cloud: c, Target: request.Name, Create: &request}, func() error {
		m := c.Machine(request.Name)
		switch {
		case m == nil:
			if err := c.refusal(request.Choice); err != nil {
				return err
			}
			m = c.build(request)
			if m.Status == fleet.Unfinished {
				return fleet.Errorf(fleet.Unknown, "the server was made, but the call that starts it failed")
			}
		case !c.owns(&m.Server):
			return fleet.Errorf(fleet.Refused, "somebody else's server is named %s", request.Name)
		case m.Status == fleet.Unfinished:
			m.boot()
		}
		server = c.shown(m.Server)
		return nil
	})
	return only(server, err)
}

// land makes a server after a delay, whatever has been made under its name meanwhile.
func (c *Cloud) land(request fleet.CreateRequest, after time.Duration) {
	c.world.After(after, func() {
		if c.refusal(request.Choice) == nil {
			c.build(request).Late = true
		}
	})
}

func (c *Cloud) refusal(choice fleet.Choice) error {
	_, offered := c.Offers[choice]
	switch {
	case !offered || c.Retired[choice.Type] || c.SoldOut[choice]:
		return fleet.Errorf(fleet.OutOfStock, "%s is sold out", choice)
	case c.Quota > 0 && len(c.byID) >= c.Quota:
		return fleet.Errorf(fleet.OverQuota, "the account's limit of %d servers is reached", c.Quota)
	}
	return nil
}

// Label implements scaler.Cloud.
func (c *Cloud) Label(ctx context.Context, server fleet.Server, change fleet.LabelChange) (fleet.Server, error) {
	return c.onMachine(ctx, Call{Op: OpLabel, Change: &change}, server, func(m *Machine) error {
		m.Relabel(change)
		return nil
	})
}

// Delete implements scaler.Cloud.
func (c *Cloud) Delete(ctx context.Context, server fleet.Server) error {
	_, err := c.onMachine(ctx, Call{Op: OpDelete}, server, (*Machine).tearDown)
	if fleet.KindOf(err) == fleet.NotFound {
		return nil
	}
	return err
}

// onMachine makes a call about one server, and returns the server as it then is.
func (c *Cloud) onMachine(ctx context.Context, call Call, server fleet.Server, effect func(*Machine) error) (fleet.Server, error) {
	call.Cloud, call.Target, call.ServerID = c, server.Name, server.ID
	err := c.world.call(ctx, call, func() error {
		m := c.byID[server.ID]
		if m == nil || m.Name != server.Name {
			return fleet.Errorf(fleet.NotFound, "there is no server %s", server.Name)
		}
		if call.Op.Writes() && !c.owns(&m.Server) {
			return fleet.Errorf(fleet.Refused, "%s does not bear our marks", server.Name)
		}
		err := effect(m)
		server = c.shown(m.Server)
		return err
	})
	return only(server, err)
}

// RateLimit implements scaler.Cloud.
func (c *Cloud) RateLimit() fleet.RateLimit { return c.rateLimit }

// Spend uses up some of the rate limit, as other tools in the project do.
func (c *Cloud) Spend(requests int) {
	refilled := c.world.now.Sub(c.spentAt).Hours() * float64(c.PerHour)
	c.spent = min(max(c.spent-refilled, 0)+float64(requests), float64(c.PerHour))
	c.spentAt = c.world.now
}

func (c *Cloud) pages() int {
	const perPage = 50
	return max(1, (len(c.listable)+perPage-1)/perPage)
}

// charge counts a call against the rate limit. A nil Cloud charges nothing.
func (c *Cloud) charge(op Op) error {
	if c == nil {
		return nil
	}
	cost := 1
	if op == OpList {
		cost = c.pages()
	}
	if c.PerHour > 0 {
		c.Spend(0)
		c.rateLimit = fleet.RateLimit{PerHour: c.PerHour, Remaining: int(float64(c.PerHour) - c.spent)}
		if c.rateLimit.Remaining < cost {
			return fleet.Errorf(fleet.RateLimited, "the limit of %d requests an hour is used up", c.PerHour)
		}
		c.Spend(cost)
		c.rateLimit.Remaining -= cost
	}
	c.Requests += cost
	return nil
}

// Machine returns the oldest existing server of that name, or nil.
func (c *Cloud) Machine(name string) *Machine { return c.byName[name] }

// Ledger returns every server that the account has ever had, in the order that they were added.
func (c *Cloud) Ledger() []*Machine { return c.ledger }

// Machines returns the existing servers that bear the marks of one of our groups.
func (c *Cloud) Machines(group string) []*Machine {
	var machines []*Machine
	for _, m := range c.listable {
		if m.Exists() && m.Group() == group && c.owns(&m.Server) {
			machines = append(machines, m)
		}
	}
	return machines
}
