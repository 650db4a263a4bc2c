package cloudstack

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"autoscaled/internal/fleet"
)

// Create deploys a machine into its group's instance group, and then tags it.
func (c *Cloud) Create(ctx context.Context, request fleet.CreateRequest) (fleet.Server, error) {
	if request.Repeat {
		if server, found, err := c.resume(ctx, request); found || err != nil {
			return server, err
		}
	}
	t, err := c.templates.For(c.account.Name, request)
	if err != nil {
		return fleet.Server{}, err
	}
	placement := c.placement.choose(t.affinityGroups)
	p := c.api.owned(t.params)
	maps.Copy(p, params{
		"name": request.Name, "displayname": request.Name, "group": c.instanceGroup(request.Labels.Group()),
		"userdata": encode(request.UserData), "affinitygroupids": placement,
	})
	c.creating.Store(request.Name, true)
	defer c.creating.Delete(request.Name)
	reply, err := c.api.start(ctx, deploy, p)
	if fleet.KindOf(err) == fleet.Refused {
		return c.refused(ctx, request, err)
	}
	if err != nil {
		return fleet.Server{}, err
	}

	server := fleet.Server{
		ID: reply.ID, Name: request.Name, Type: request.Type, Location: request.Location, Image: t.params["templateid"],
		Status: fleet.Starting, Created: time.Now(), Labels: request.Labels,
	}
	c.jobs.follow(server.ID, job{command: deploy, id: reply.JobID, requested: server, placement: placement})
	if err := c.retag(ctx, server.ID, nil, request.Labels); err != nil {
		return fleet.Server{}, untagged(request, err)
	}
	return server, nil
}

func untagged(request fleet.CreateRequest, cause error) error {
	return fleet.Errorf(fleet.Unknown, "%s is deployed, but may lack its tags: %v", request.Name, cause)
}

// refused looks for what a refusal may hide: a failure halfway, or an earlier attempt that holds the name by now.
func (c *Cloud) refused(ctx context.Context, request fleet.CreateRequest, cause error) (fleet.Server, error) {
	switch server, found, err := c.resume(ctx, request); {
	case found:
		return server, err
	case err != nil:
		return fleet.Server{}, &fleet.Error{Kind: fleet.Unknown, Err: cause}
	}
	return fleet.Server{}, cause
}

// resume finds the machine of an earlier attempt, and tags it if that is still to do.
func (c *Cloud) resume(ctx context.Context, request fleet.CreateRequest) (server fleet.Server, found bool, err error) {
	machines, err := c.findNamed(ctx, request.Name)
	if err != nil {
		return fleet.Server{}, false, err
	}
	for _, m := range machines {
		server = c.serverFrom(m, c.missingMarks(m))
		if server.Labels[fleet.LabelOwner] != c.cfg.Name || server.Group() != request.Labels.Group() {
			continue
		}
		var change fleet.LabelChange
		// A label that was written meanwhile has added the owner and the group, but not the rest.
		if c.missingMarks(m) != nil || server.Labels[fleet.LabelFormat] == "" {
			change.Set = request.Labels
		}
		if server, err = c.Label(ctx, server, change); err != nil {
			err = untagged(request, err)
		}
		return server, true, err
	}
	return fleet.Server{}, false, nil
}

// placement chooses among affinity groups. CloudStack does not tell their room: a full one shows as a lack of capacity.
type placement struct {
	mu       sync.Mutex
	lastFull map[string]time.Time
}

func (p *placement) full(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastFull == nil {
		p.lastFull = map[string]time.Time{}
	}
	p.lastFull[id] = time.Now()
}

// choose returns the first that has not been full, or else the one that was longest ago.
func (p *placement) choose(ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.MinFunc(ids, func(a, b string) int { return p.lastFull[a].Compare(p.lastFull[b]) })
}
