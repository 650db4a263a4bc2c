package scaleway

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	instance "github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

const (
	// sweepEvery is how often every zone is searched, for volumes and addresses too.
	sweepEvery = 15 * time.Minute
	// A zone that we do not use may hold a listing up for strangerTimeout, once in strangerRetry.
	strangerTimeout = 10 * time.Second
	strangerRetry   = 2 * time.Minute
)

// zone is what spares a listing most of its requests. None of it is needed after a restart.
type zone struct {
	name       scw.Zone
	configured bool

	mu sync.Mutex
	// held has the IDs of our servers, as last seen. One that a listing lacks may have left something.
	held      map[string]bool
	nextSweep time.Time
	// unsearched is why the last sweep failed.
	unsearched error
	// private has the addresses of network interfaces by their IDs.
	private map[string][]netip.Addr
}

func (c *Cloud) configure(name scw.Zone) {
	if c.zone(name) == nil { // newer than the SDK
		c.zones = append(c.zones, &zone{name: name})
	}
	c.zone(name).configured = true
}

func (c *Cloud) zone(name scw.Zone) *zone {
	if i := slices.IndexFunc(c.zones, func(z *zone) bool { return z.name == name }); i >= 0 {
		return c.zones[i]
	}
	return nil
}

func (z *zone) inUse() bool {
	z.mu.Lock()
	defer z.mu.Unlock()
	return z.configured || len(z.held) > 0
}

func (c *Cloud) zonesInUse() []*zone {
	return slices.DeleteFunc(slices.Clone(c.zones), func(z *zone) bool { return !z.inUse() })
}

// hold has the next listing account for a server.
func (z *zone) hold(id string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.held == nil {
		z.held = map[string]bool{}
	}
	z.held[id] = true
}

// inEach reads zones side by side. The error is that of the first zone, so that it reads the same each time.
func inEach[T any](zones []*zone, read func(*zone) ([]T, error)) ([]T, error) {
	found, errs := make([][]T, len(zones)), make([]error, len(zones))
	var reads sync.WaitGroup
	for i, z := range zones {
		reads.Go(func() { found[i], errs[i] = read(z) })
	}
	reads.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return slices.Concat(found...), nil
}

// List returns every server that bears our owner mark, and the resources left of those that are gone.
func (c *Cloud) List(ctx context.Context) (fleet.Listing, error) {
	ctx, requests := counting(ctx)
	servers, err := inEach(c.zones, func(z *zone) ([]fleet.Server, error) {
		if z.inUse() {
			return c.listZone(ctx, z)
		}
		return c.listStranger(ctx, z)
	})
	if err == nil && !slices.ContainsFunc(c.zones, func(z *zone) bool { return z.inUse() || z.failure() == nil }) {
		err = c.zones[0].failure()
	}
	if err != nil {
		return fleet.Listing{}, err
	}
	return fleet.Listing{Servers: servers, Requests: int(requests.Load())}, nil
}

// listStranger sweeps a zone in which we know of nothing. Its outage must not stop the groups in other zones.
func (c *Cloud) listStranger(ctx context.Context, z *zone) ([]fleet.Server, error) {
	if _, due := z.recall(); !due {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, strangerTimeout)
	defer cancel()
	servers, err := c.listZone(ctx, z)
	z.mu.Lock()
	defer z.mu.Unlock()
	z.unsearched = err
	if err == nil || len(z.held) > 0 {
		return servers, err
	}
	z.nextSweep = time.Now().Add(strangerRetry)
	return nil, nil
}

func (z *zone) failure() error {
	z.mu.Lock()
	defer z.mu.Unlock()
	return z.unsearched
}

func (z *zone) recall() (held map[string]bool, sweepDue bool) {
	z.mu.Lock()
	defer z.mu.Unlock()
	return maps.Clone(z.held), !time.Now().Before(z.nextSweep)
}

func (c *Cloud) listZone(ctx context.Context, z *zone) ([]fleet.Server, error) {
	missing, sweep := z.recall()
	found, err := c.searchOurs(ctx, z.name, nil)
	if err != nil {
		return nil, err
	}
	listed := make(map[string]bool, len(found))
	for _, server := range found {
		listed[server.ID] = true
		delete(missing, server.ID)
		z.hold(server.ID)
	}
	servers, err := c.describeAll(ctx, z, found)
	if err != nil || !sweep && len(missing) == 0 {
		return servers, err
	}

	unlisted, err := c.unlisted(ctx, z, listed)
	if err != nil {
		return nil, err
	}
	for _, server := range unlisted {
		delete(missing, server.ID)
		z.hold(server.ID)
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	for id := range missing {
		delete(z.held, id)
		c.faults.Delete(id)
	}
	if sweep {
		z.private = z.addressesStillUsed(found)
		z.nextSweep = time.Now().Add(sweepEvery)
	}
	return append(servers, unlisted...), nil
}

// unlisted accounts for the volumes and addresses of ours whose servers a listing lacks.
func (c *Cloud) unlisted(ctx context.Context, z *zone, listed map[string]bool) ([]fleet.Server, error) {
	parts, err := c.parts(ctx, z.name, tagOf(fleet.LabelOwner, c.cfg.Name))
	if err != nil {
		return nil, err
	}
	var servers []fleet.Server
	for _, part := range parts {
		left := part.leftover()
		if listed[left.ID] {
			continue
		}
		listed[left.ID] = true
		// Its server may be newer than the listing, or no longer ours.
		switch server, err := c.readServer(ctx, left); {
		case isGone(err):
			servers = append(servers, left)
		case err != nil:
			return nil, err
		case labelsOf(server.Tags)[fleet.LabelOwner] == c.cfg.Name:
			if left, err = c.describe(ctx, server); err != nil {
				return nil, err
			}
			servers = append(servers, left)
		}
	}
	return servers, nil
}

// searchOurs returns the servers with our owner mark, oldest first. A name, if given, may be part of theirs.
func (c *Cloud) searchOurs(ctx context.Context, zone scw.Zone, name *string) ([]*instance.Server, error) {
	servers, err := c.search(ctx, zone, name, tagOf(fleet.LabelOwner, c.cfg.Name))
	return slices.DeleteFunc(servers, func(s *instance.Server) bool { return labelsOf(s.Tags)[fleet.LabelOwner] != c.cfg.Name }), err
}

func (c *Cloud) search(ctx context.Context, zone scw.Zone, name *string, tags ...string) ([]*instance.Server, error) {
	servers, err := allPages(func(s *instance.Server) string { return s.ID }, func(page *int32, size *uint32) ([]*instance.Server, uint64, error) {
		reply, err := c.instances.ListServers(&instance.ListServersRequest{
			Zone: zone, Project: &c.project, Name: name, Tags: tags,
			Order: instance.ListServersRequestOrderCreationDateAsc, Page: page, PerPage: size,
		}, scw.WithContext(ctx))
		return valueOf(reply).Servers, uint64(valueOf(reply).TotalCount), err
	})
	for _, server := range servers {
		server.Zone = zone
	}
	return slices.DeleteFunc(servers, func(s *instance.Server) bool { return s.Project != c.project }), c.readError("listing servers in "+zone.String(), err)
}

// Find returns the project's servers whose tags, read as key=value, match a label selector.
// It passes over a zone that is not in use and cannot be read.
func (c *Cloud) Find(ctx context.Context, selector string) ([]fleet.Server, error) {
	return inEach(c.zones, func(z *zone) ([]fleet.Server, error) {
		searching, cancel := ctx, func() {}
		if !z.inUse() {
			searching, cancel = context.WithTimeout(ctx, strangerTimeout)
		}
		defer cancel()
		found, err := c.search(searching, z.name, nil)
		if err != nil && z.inUse() {
			return nil, err
		}
		return c.describeAll(ctx, z, slices.DeleteFunc(found, func(s *instance.Server) bool { return !config.Selects(selector, labelsOf(s.Tags)) }))
	})
}
