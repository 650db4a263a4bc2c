package scaleway

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	lb "github.com/scaleway/scaleway-sdk-go/api/lb/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// errMissing ends the errors about a balancer or backend that does not exist, and so has no members.
var errMissing = errors.New("no server is put in until it exists")

// backend is a configured balancer as Scaleway has it.
type backend struct {
	*lb.Backend
	balancer *lb.LB
	name     string
	zone     scw.Zone
}

// Balancer reads one. Its members are bare addresses, and are ours while one of our servers has that address.
func (c *Cloud) Balancer(ctx context.Context, name string, servers []fleet.Server) (fleet.Balancer, error) {
	b, err := c.readBackend(ctx, name)
	if errors.Is(err, errMissing) {
		return fleet.Balancer{Obstacles: []string{err.Error()}}, nil
	}
	if err != nil {
		return fleet.Balancer{}, err
	}
	health, err := c.readHealth(ctx, b)
	if err != nil {
		return fleet.Balancer{}, err
	}
	networks, err := c.readNetworks(ctx, b)
	if err != nil {
		return fleet.Balancer{}, err
	}

	found := fleet.Balancer{Obstacles: c.unreachable(name, networks)}
	// The balancer itself stays ready while a change is on its way to its instances.
	found.Settling = b.balancer.Status == lb.LBStatusPending ||
		slices.ContainsFunc(b.balancer.Instances, func(i *lb.Instance) bool { return i.Status == lb.InstanceStatusPending })
	for _, ip := range b.balancer.IP {
		found.Addresses = append(found.Addresses, text.Harmless(ip.IPAddress))
	}
	owners := map[string]*fleet.Server{}
	for i := range servers {
		for _, address := range knownAs(name, &servers[i]) {
			owners[address] = &servers[i]
		}
	}
	for _, address := range b.Pool {
		member := fleet.Member{Name: text.Harmless(address), Health: fleet.Untested}
		if server := owners[address]; server != nil {
			member.ServerID, member.Name = server.ID, server.Name
		}
		if verdict := health[address]; verdict != "" {
			member.Health = verdict
		}
		found.Members = append(found.Members, member)
	}
	return found, nil
}

// knownAs returns the addresses by which a server may be in a balancer. Private ones repeat from network to
// network, so only the one that we put in counts, unless the server was adopted and may have been in before.
func knownAs(balancer string, server *fleet.Server) (addresses []string) {
	tagged := seatIn(server.Labels, balancer).address
	for _, address := range server.Private {
		if address.String() == tagged || tagged == "" && server.Labels[tagStarted] == "" {
			addresses = append(addresses, address.String())
		}
	}
	for _, address := range []netip.Addr{server.PublicIPv4, server.PublicIPv6} {
		if address.IsValid() {
			addresses = append(addresses, address.String())
		}
	}
	return addresses
}

// unreachable names the groups whose servers would have no address that the balancer can reach.
func (c *Cloud) unreachable(balancer string, networks []string) (obstacles []string) {
	for _, group := range c.cfg.GroupsBehind(balancer) {
		for _, t := range c.templates.Of(group.Name) {
			if !t.PublicIPv4 && !slices.ContainsFunc(t.networks, func(id string) bool { return slices.Contains(networks, id) }) {
				obstacles = append(obstacles, fmt.Sprintf("group.%s.server.networks: balancer %s cannot reach all of the group's servers; "+
					"attach it to one of their networks, or set public_ipv4 = true", group.Name, balancer))
				break
			}
		}
	}
	return obstacles
}

// Reconcile refuses, since balancers are not created on Scaleway.
func (c *Cloud) Reconcile(_ context.Context, name string) error {
	return fleet.Errorf(fleet.Refused, "balancer %s is an existing one, of which only the membership is managed", name)
}

func (c *Cloud) readBackend(ctx context.Context, name string) (*backend, error) {
	settings := c.cfg.Balancer(name)
	if settings == nil || settings.Cloud != c.account.Name {
		return nil, fleet.Errorf(fleet.Refused, "cloud %s has no balancer %q: %w", c.account.Name, name, errMissing)
	}
	b := &backend{name: name, zone: scw.Zone(settings.Location)}
	balancers, err := allPages(func(l *lb.LB) string { return l.ID }, func(page *int32, size *uint32) ([]*lb.LB, uint64, error) {
		reply, err := c.balancers.ListLBs(&lb.ZonedAPIListLBsRequest{Zone: b.zone, ProjectID: &c.project, Page: page, PageSize: size}, scw.WithContext(ctx))
		return valueOf(reply).LBs, uint64(valueOf(reply).TotalCount), err
	})
	if err != nil {
		return nil, c.readError("listing load balancers in "+settings.Location, err)
	}
	balancer, problem, missing := pick(balancers, func(l *lb.LB) (string, string) { return l.ID, l.Name }, settings.Existing, "load balancer", settings.Location)
	b.balancer = balancer
	if problem != "" {
		return nil, misnamed(settings, "existing", problem, missing)
	}

	backends, err := allPages(func(k *lb.Backend) string { return k.ID }, func(page *int32, size *uint32) ([]*lb.Backend, uint64, error) {
		reply, err := c.balancers.ListBackends(&lb.ZonedAPIListBackendsRequest{Zone: b.zone, LBID: b.balancer.ID, Page: page, PageSize: size}, scw.WithContext(ctx))
		return valueOf(reply).Backends, uint64(valueOf(reply).TotalCount), err
	})
	if err != nil {
		return nil, c.readError("reading balancer "+name, err)
	}
	b.Backend, err = chooseBackend(settings, backends)
	return b, err
}

func chooseBackend(settings *config.Balancer, backends []*lb.Backend) (*lb.Backend, error) {
	switch {
	case len(backends) == 0:
		return nil, misnamed(settings, "existing", settings.Existing+" has no backend; add one", true)
	case settings.Backend == "" && len(backends) > 1:
		return nil, misnamed(settings, "backend", fmt.Sprintf("is required, since %s has %d; add it, such as backend = %q",
			settings.Existing, len(backends), backends[0].Name), false)
	case settings.Backend == "":
		return backends[0], nil
	}
	chosen, problem, missing := pick(backends, func(k *lb.Backend) (string, string) { return k.ID, k.Name }, settings.Backend, "backend", settings.Existing)
	if problem != "" {
		return nil, misnamed(settings, "backend", problem, missing)
	}
	return chosen, nil
}

// misnamed does not call an ambiguous name missing: our servers may well be in what it used to mean.
func misnamed(settings *config.Balancer, key, problem string, missing bool) error {
	said := text.Harmless("balancer." + settings.Name + "." + key + ": " + problem)
	if missing {
		return fleet.Errorf(fleet.Refused, "%s (%w)", said, errMissing)
	}
	return fleet.Errorf(fleet.Refused, "%s", said)
}

// readHealth returns, for each address, the worst verdict of the balancer's instances.
func (c *Cloud) readHealth(ctx context.Context, b *backend) (map[string]fleet.Health, error) {
	stats, err := allPages(func(s *lb.BackendServerStats) string { return s.InstanceID + s.BackendID + s.IP }, func(page *int32, size *uint32) ([]*lb.BackendServerStats, uint64, error) {
		reply, err := c.balancers.ListBackendStats(&lb.ZonedAPIListBackendStatsRequest{
			Zone: b.zone, LBID: b.balancer.ID, BackendID: &b.ID, Page: page, PageSize: size,
		}, scw.WithContext(ctx))
		return valueOf(reply).BackendServersStats, uint64(valueOf(reply).TotalCount), err
	})
	health := map[string]fleet.Health{}
	for _, s := range stats {
		switch check := s.LastHealthCheckStatus; {
		case s.BackendID != b.ID || health[s.IP] == fleet.Unhealthy:
		case check == lb.BackendServerStatsHealthCheckStatusFailed:
			health[s.IP] = fleet.Unhealthy
		case s.ServerState != lb.BackendServerStatsServerStateRunning,
			check != lb.BackendServerStatsHealthCheckStatusPassed && check != lb.BackendServerStatsHealthCheckStatusCondpass:
			health[s.IP] = fleet.Untested
		case health[s.IP] == "":
			health[s.IP] = fleet.Healthy
		}
	}
	return health, c.readError("reading the health checks of balancer "+b.name, err)
}

// readNetworks returns the IDs of the private networks that the balancer is attached to.
func (c *Cloud) readNetworks(ctx context.Context, b *backend) (ids []string, _ error) {
	if b.balancer.PrivateNetworkCount == 0 {
		return nil, nil
	}
	attached, err := allPages(func(n *lb.PrivateNetwork) string { return n.PrivateNetworkID }, func(page *int32, size *uint32) ([]*lb.PrivateNetwork, uint64, error) {
		reply, err := c.balancers.ListLBPrivateNetworks(&lb.ZonedAPIListLBPrivateNetworksRequest{
			Zone: b.zone, LBID: b.balancer.ID, Page: page, PageSize: size,
		}, scw.WithContext(ctx))
		return valueOf(reply).PrivateNetwork, uint64(valueOf(reply).TotalCount), err
	})
	for _, network := range attached {
		if network.Status != lb.PrivateNetworkStatusError {
			ids = append(ids, network.PrivateNetworkID)
		}
	}
	return ids, c.readError("reading the networks of balancer "+b.name, err)
}
