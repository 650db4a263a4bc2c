package scaler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

const (
	// A removal starts only on a listing that is no older than this.
	listingFresh = 15 * time.Second
	// A read that an action or a decision waits for comes this soon after the last.
	urgentGap = time.Second
	// The catalog is read once for so many idle listings, and more often while it has errors.
	listingsPerCatalog      = 15
	listingsPerWrongCatalog = 3

	// These are the shares of the rate limit that watching an account may use.
	idleShare   = 0.08
	activeShare = 0.4
)

var (
	errReloaded    = errors.New("the configuration has just been reloaded")
	errUnconfirmed = errors.New("the listing lacks servers that were there before, which are being looked for")
)

// account is what is known of one cloud account.
type account struct {
	settings *config.Cloud
	cloud    Cloud
	unused   bool

	listing   source
	inventory inventory
	clusters  map[string]fleet.Cluster
	// requests is what the last listing cost, and confirmations how many servers it left to be read by ID.
	requests, confirmations int

	cataloguing source
	catalog     *fleet.Catalog

	balancers []*balancer
}

// balancer is the last good read of one balancer.
type balancer struct {
	source
	name  string
	state fleet.Balancer
	// began and changed are the sequence numbers of that read and of our last change.
	began, changed uint64
}

func (s *Scaler) reloadAccounts() {
	cfg, known := s.options.Config, s.accounts
	s.accounts = make(map[string]*account, len(cfg.Clouds))
	for _, settings := range cfg.Clouds {
		a := known[settings.Name]
		if a == nil {
			a = &account{listing: newSource(), cataloguing: newSource(), catalog: &fleet.Catalog{}}
			a.inventory.remembered = s.remembered(settings.Name)
		}
		a.forgetNames(s.clock())
		a.settings, a.cloud = settings, s.options.Systems.Clouds[settings.Name]
		a.listing.wanted, a.cataloguing.wanted = true, true
		s.accounts[settings.Name], s.sources = a, append(s.sources, &a.listing, &a.cataloguing)

		last := a.balancers
		a.balancers = nil
		for _, described := range cfg.Balancers {
			if described.Cloud != settings.Name {
				continue
			}
			b := &balancer{source: newSource(), name: described.Name}
			if i := slices.IndexFunc(last, func(old *balancer) bool { return old.name == b.name }); i >= 0 {
				b = last[i]
			}
			a.balancers, s.sources = append(a.balancers, b), append(s.sources, &b.source)
		}
		s.doubtBalancers(a)
		a.unused = len(a.balancers) == 0 && len(cfg.GroupsIn(settings.Name)) == 0
	}
}

// remembered returns the servers that the memory has in an account, as far as a read by ID needs them.
func (s *Scaler) remembered(account string) (servers []*fleet.Server) {
	for _, group := range s.options.Config.GroupsIn(account) {
		m := s.memory.Groups[group.Name]
		if m == nil || group.KubernetesCluster != "" {
			continue
		}
		for id, known := range m.Servers {
			if known != nil {
				servers = append(servers, &fleet.Server{ID: id, Name: known.Name, Location: known.Location})
			}
		}
	}
	slices.SortFunc(servers, state.ByName)
	return servers
}

// forgetNames notes that a new adapter has resolved no names yet. The prices and complaints stand until it has.
func (a *account) forgetNames(now time.Time) {
	catalog := *a.catalog
	catalog.Groups = make(map[string]fleet.Resolved, len(a.catalog.Groups))
	for name, resolved := range a.catalog.Groups {
		resolved.Images = nil
		catalog.Groups[name] = resolved
	}
	a.catalog = &catalog
	if a.cataloguing.Err == nil {
		a.cataloguing.Err, a.cataloguing.Since = errReloaded, now
	}
}

// doubtBalancers has the account's balancers read again before anything relies on them.
func (s *Scaler) doubtBalancers(a *account) {
	s.sequence++
	for _, b := range a.balancers {
		b.changed, b.wanted = s.sequence, true
	}
}

func (s *Scaler) view(a *account, now time.Time) *state.Account {
	view := &state.Account{
		Read:    s.readOf(&a.listing, now, listingFresh),
		Servers: a.inventory.sorted(), Clusters: a.clusters,
		Catalog: a.catalog, CatalogErr: a.cataloguing.Err,
		Unused: a.unused,
	}
	view.Stale = view.Stale || a.inventory.doubtful
	if len(a.inventory.remembered) > 0 {
		view.Began, view.Err = time.Time{}, cmp.Or(view.Err, errUnconfirmed)
	}
	view.Awaited = view.Awaited || a.cataloguing.awaited(now)
	if limit := a.cloud.RateLimit(); limit.PerHour > 0 {
		view.RequestsLeft, view.RateLimitLow = &limit.Remaining, low(limit)
	}
	if len(a.balancers) > 0 {
		view.Balancers = make(map[string]state.BalancerRead, len(a.balancers))
	}
	for _, b := range a.balancers {
		read := s.readOf(&b.source, now, 0)
		read.Stale = b.began < b.changed
		view.Balancers[b.name] = state.BalancerRead{Read: read, Balancer: b.state}
	}
	return view
}

func low(limit fleet.RateLimit) bool {
	return limit.PerHour > 0 && limit.Remaining < limit.PerHour/100
}

// gaps returns the time between listings while nothing is under way, and the least that the rate limit allows.
func (a *account) gaps() (idle, least time.Duration) {
	limit := a.cloud.RateLimit()
	if limit.PerHour == 0 {
		return a.settings.Refresh, 0
	}
	paced := func(requests int, share float64) time.Duration {
		return time.Duration(float64(time.Hour) * float64(requests) / (share * float64(limit.PerHour)))
	}
	requests := max(1, a.requests) + len(a.balancers)
	switch {
	case low(limit):
		least = paced(requests+a.confirmations, idleShare)
	case limit.Remaining < limit.PerHour*3/4:
		least = paced(requests+a.confirmations, activeShare)
	}
	return max(a.settings.Refresh, paced(requests, idleShare)), least
}

// observeAccount starts the account's reads that are due, and returns when an urgent one will be.
func (s *Scaler) observeAccount(a *account, now time.Time, ticked bool) (next time.Time) {
	need := s.plan.Needs[a.settings.Name]
	idle, least := a.gaps()
	// Ticks are never quite on time, and a read must not slip by a whole interval for that.
	slack := s.options.Config.Interval / 10
	due := func(r *source, urgent bool, gap time.Duration) bool {
		if r.reading {
			return false
		}
		if soonest := r.started.Add(max(urgentGap, least)); urgent && now.Before(soonest) {
			next = sooner(next, soonest)
			return false
		}
		return urgent || ticked && now.Add(slack).Sub(r.started) >= gap
	}

	gap := idle
	if need != state.Idle || a.listing.Err != nil {
		gap = least
	}
	// A decision asks for a listing once: asking again takes another evaluation.
	urgent := a.listing.wanted || need == state.Urgent && !s.evaluated.Before(a.listing.ended) && a.listing.Err == nil && s.changed.IsZero()
	listing := due(&a.listing, urgent, gap)
	if listing {
		s.readListing(a)
	}
	if due(&a.cataloguing, a.cataloguing.wanted, a.catalogGap(idle, least)) {
		s.readCatalog(a)
	}
	for _, b := range a.balancers {
		// Its members are recognised by the listing.
		if !a.listing.ended.IsZero() && (listing || due(&b.source, b.wanted || b.Err != nil && ticked, idle)) {
			s.readBalancer(a, b)
		}
	}
	return next
}

func (a *account) catalogGap(idle, least time.Duration) time.Duration {
	if a.cataloguing.Err != nil {
		// It costs several requests, so its retries thin out as the failure lasts.
		return max(least, min(a.cataloguing.ended.Sub(a.cataloguing.Since)/4, idle))
	}
	if low(a.cloud.RateLimit()) {
		return time.Hour
	}
	for _, resolved := range a.catalog.Groups {
		if len(resolved.Errors) > 0 {
			return listingsPerWrongCatalog * idle
		}
	}
	return listingsPerCatalog * idle
}

func (s *Scaler) readCatalog(a *account) {
	cloud, settings := a.cloud, a.settings
	s.read(&a.cataloguing, settings.Patience(2*callTimeout), func(ctx context.Context) (func(uint64), error) {
		catalog, err := cloud.Catalog(ctx)
		if err != nil {
			return nil, err
		}
		return func(uint64) {
			a.catalog = &catalog
			if a.settings != settings {
				a.forgetNames(s.clock())
			}
		}, nil
	})
}

func (s *Scaler) readListing(a *account) {
	cloud, known := a.cloud, a.inventory.expected(s.clock())
	owner := s.options.Config.Name
	// A first listing may have any number of pages.
	timeout := 2*callTimeout + time.Duration(a.requests)*time.Second
	if a.requests == 0 && !a.listing.ended.IsZero() {
		timeout *= 5
	}
	s.read(&a.listing, a.settings.Patience(timeout), func(ctx context.Context) (func(uint64), error) {
		listing, err := cloud.List(ctx)
		if err != nil {
			return nil, err
		}
		count, err := known.confirm(ctx, cloud, owner, listing)
		return func(began uint64) {
			// A balancer that was read without a server could not recognise it as a member.
			if a.inventory.lacks(count) {
				s.doubtBalancers(a)
			}
			remembered := len(a.inventory.remembered)
			a.inventory.merge(count, began, s.clock())
			a.clusters, a.requests, a.confirmations = listing.Clusters, listing.Requests, len(count.read)
			// Servers that were found would only be asked about again.
			settledSome := len(count.gone)+len(count.foreign) > 0 || len(a.inventory.remembered) < remembered
			a.listing.wanted = a.listing.wanted || count.unconfirmed && settledSome && err == nil
			s.readBack(&a.listing, began)
		}, err
	})
}

func (s *Scaler) readBalancer(a *account, b *balancer) {
	cloud, ok := a.cloud.(Balancing)
	servers := make([]fleet.Server, 0, len(a.inventory.known))
	for _, server := range a.inventory.sorted() {
		servers = append(servers, *server)
	}
	s.read(&b.source, callTimeout, func(ctx context.Context) (func(uint64), error) {
		if !ok {
			return nil, fleet.Errorf(fleet.Refused, "this provider has no load balancers")
		}
		state, err := cloud.Balancer(ctx, b.name, servers)
		if err != nil {
			return nil, err
		}
		return func(began uint64) {
			if b.state.Missing {
				b.Since = b.ended // no member could pass until now
			}
			b.state, b.began = state, began
		}, nil
	})
}
