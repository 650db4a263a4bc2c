package hetzner

import (
	"context"
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"autoscaled/internal/cloud/adapter"
	"autoscaled/internal/fleet"
)

// Create requests one server, in the first of its group's placement groups that has room.
func (c *Cloud) Create(ctx context.Context, request fleet.CreateRequest) (fleet.Server, error) {
	if request.Repeat {
		if server, found, err := c.findCreated(ctx, request); found || err != nil {
			return server, err
		}
	}
	t, err := c.templates.For(c.account.Name, request)
	if err != nil {
		return fleet.Server{}, err
	}

	t.options.Name, t.options.UserData, t.options.Labels = request.Name, request.UserData.Reveal(), request.Labels
	result, err := c.place(ctx, t.options, t.placementGroups)
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		server, found, err := c.findCreated(ctx, request)
		if found {
			return server, err
		}
		return fleet.Server{}, fleet.Errorf(fleet.Unknown, "creating server %s: the name is taken, by a server that cannot be read yet", request.Name)
	}
	if err != nil {
		kind := kindOf(err)
		if kind == fleet.NotFound { // the image, a key or a network, since the last catalog
			kind = fleet.Refused
		}
		return fleet.Server{}, c.errorOf(kind, "creating "+request.Type+" in "+request.Location, err, request.UserData)
	}
	server := serverFrom(result.Server)
	c.follow(&job{server: server, userData: request.UserData}, append(result.NextActions, result.Action)...)
	return c.actions.classify(server), nil
}

// place sends the create, and again for each placement group that turns out to be full.
func (c *Cloud) place(ctx context.Context, options hcloud.ServerCreateOpts, groups []*hcloud.PlacementGroup) (hcloud.ServerCreateResult, error) {
	if len(groups) == 0 {
		return c.send(ctx, options)
	}
	var names []string
	var lastWord string
	for _, group := range groups {
		names = append(names, group.Name)
		if !c.placement.reserve(group.ID) {
			continue
		}
		options.PlacementGroup = group
		result, err := c.send(ctx, options)
		full := saysFull(err)
		c.placement.release(group.ID, result.Server, full)
		if !full {
			return result, err
		}
		lastWord = ". Hetzner said: " + describe(err)
	}
	return hcloud.ServerCreateResult{}, &fleet.Error{Kind: fleet.OutOfStock, Full: true, Err: fmt.Errorf(
		"every placement group is full (%s); each holds %d servers, so add another to placement_groups%s",
		strings.Join(names, ", "), placementGroupSize, lastWord)}
}

func (c *Cloud) send(ctx context.Context, options hcloud.ServerCreateOpts) (hcloud.ServerCreateResult, error) {
	result, _, err := c.api.Server.Create(ctx, options)
	if err == nil && result.Server.ID == 0 {
		return hcloud.ServerCreateResult{}, errEmptyReply
	}
	return result, err
}

// findCreated looks for the server that an earlier attempt made. Names are unique in a project.
func (c *Cloud) findCreated(ctx context.Context, request fleet.CreateRequest) (server fleet.Server, found bool, err error) {
	servers, err := c.listServers(ctx, request.Name, "", 1)
	named := first(servers.items, func(s *hcloud.Server) bool { return s.Name == request.Name })
	switch {
	case err != nil:
		return fleet.Server{}, false, c.readError("looking for server "+request.Name, err)
	case named == nil:
		return fleet.Server{}, false, nil
	case !adapter.Owns(named.Labels, c.cfg.Name) || fleet.Labels(named.Labels).Group() != request.Labels.Group():
		return fleet.Server{}, true, fleet.Errorf(fleet.Refused, "the name %s is taken by a server that is not of group %s", request.Name, request.Group)
	}
	c.recoverActions(ctx, named)
	return c.actions.classify(serverFrom(named)), true, nil
}
