package nomad

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
)

// nodeReply is the part of a node that we use.
type nodeReply struct {
	ID, Name, HTTPAddr              string
	Datacenter, NodePool, NodeClass string
	Status                          fleet.NodeStatus
	SchedulingEligibility           string
	Attributes, Meta                map[string]string
	DrainStrategy                   *api.DrainStrategy
	LastDrain                       *api.DrainMetadata
	Events                          []struct{ Timestamp time.Time }
	Drivers                         map[string]struct{ Detected, Healthy bool }
	HostVolumes                     map[string]api.HostVolumeInfo
	CSINodePlugins                  map[string]api.CSIInfo
	NodeMaxAllocs                   int
	NodeResources                   nodeResources
	ReservedResources               api.NodeReservedResources
}

// fetchNode returns a node without its allocations.
func (c *Client) fetchNode(ctx context.Context, id string) (*fleet.Node, error) {
	reply, err := get[nodeReply](ctx, c, "read Nomad node "+id, "/v1/node/"+url.PathEscape(id), api.QueryOptions{})
	if err != nil {
		return nil, err
	}
	node := &fleet.Node{
		ID:         reply.ID,
		Name:       reply.Name,
		ServerName: reply.serverName(c.match),
		Addresses:  reply.addresses(),
		Status:     reply.Status,
		Eligible:   reply.SchedulingEligibility == api.NodeSchedulingEligible,
		Protected:  protects(reply.Meta),
		Drain:      reply.drain(),
		Traits:     reply.traits(),

		DynamicVolumes: reply.dynamicVolumes(),
	}
	// The first event is the registration, until ten later ones have pushed it out.
	if len(reply.Events) > 0 {
		node.Registered = reply.Events[0].Timestamp
	}
	return node, nil
}

func (n *nodeReply) serverName(match string) string {
	if key, ok := strings.CutPrefix(match, "attr."); ok {
		return n.Attributes[key]
	}
	if key, ok := strings.CutPrefix(match, "meta."); ok {
		return n.Meta[key]
	}
	return n.Name
}

// protects takes any value but a plain no as a yes, since a misspelt mark must not cost a server.
func protects(meta map[string]string) bool {
	yes, err := strconv.ParseBool(cmp.Or(meta[fleet.MetaProtect], "false"))
	return yes || err != nil
}

func (n *nodeReply) addresses() []netip.Addr {
	var found []netip.Addr
	add := func(text string) {
		if address, err := netip.ParseAddr(text); err == nil {
			found = append(found, address.Unmap())
		}
	}
	if advertised, err := netip.ParseAddrPort(n.HTTPAddr); err == nil {
		add(advertised.Addr().String())
	}
	for key, value := range n.Attributes {
		if key == "unique.network.ip-address" || strings.HasPrefix(key, "unique.platform.") {
			add(value)
		}
	}
	for _, network := range n.NodeResources.NodeNetworks {
		for _, address := range network.Addresses {
			add(address.Address)
		}
	}
	slices.SortFunc(found, netip.Addr.Compare)
	return slices.Compact(found)
}

func (n *nodeReply) dynamicVolumes() []string {
	var names []string
	for name, volume := range n.HostVolumes {
		if volume.ID != "" {
			names = append(names, name)
		}
	}
	return sortedSet(names)
}

// drain trusts DrainStrategy on whether a drain is running, as the scheduler does. LastDrain is only a record.
func (n *nodeReply) drain() *fleet.Drain {
	if n.LastDrain == nil && n.DrainStrategy == nil {
		return nil
	}
	drain := &fleet.Drain{Status: fleet.DrainCanceled}
	if last := n.LastDrain; last != nil {
		drain.Started, drain.Mark = last.StartedAt, markIn(last.Meta)
		// With ACLs, an operator who gives the same message shows by the token.
		byToken := strings.HasPrefix(last.AccessorID, "token:") && last.AccessorID != "token:acls-disabled"
		drain.OnShutdown = last.Meta["message"] == "shutting down" && !byToken
		if last.Status == api.DrainStatusComplete {
			drain.Status = fleet.DrainComplete
		}
	}
	if running := n.DrainStrategy; running != nil {
		drain.Status, drain.Started, drain.Deadline = fleet.DrainRunning, running.StartedAt, max(running.Deadline, 0)
	}
	return drain
}
