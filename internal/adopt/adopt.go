// Package adopt takes existing servers into a group, by putting our marks on them.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/scaler"
)

const callTimeout = 2 * time.Minute

// Cloud is an account whose servers can be adopted.
type Cloud interface {
	List(ctx context.Context) (fleet.Listing, error)
	// Find returns the servers that match a selector, whoever they belong to.
	Find(ctx context.Context, selector string) ([]fleet.Server, error)
	// Adopt puts the marks on a server, unless a fresh read shows another owner or group.
	Adopt(ctx context.Context, server fleet.Server, marks fleet.Labels) error
}

// Adoption is a group that takes servers in.
type Adoption struct {
	Owner string
	Group *config.Group
	Cloud Cloud
	// Nomad is nil for a group of plain servers.
	Nomad scaler.Nomad
}

// Candidate is a server that the selector found.
type Candidate struct {
	fleet.Server
	// Node is nil unless exactly one live node is this server's.
	Node *fleet.Node
	// Ours says that it is in the group already.
	Ours bool
	// Refusal says why it is not adopted; empty when it is.
	Refusal string
}

// Survey classifies the servers that the selector finds, and changes nothing.
func (a Adoption) Survey(ctx context.Context, selector string) ([]Candidate, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := a.Cloud.Find(ctx, selector)
	if err != nil {
		return nil, err
	}
	ours, err := a.Cloud.List(ctx)
	if err != nil {
		return nil, err
	}
	cluster := &fleet.Nomad{}
	if a.Nomad != nil {
		if cluster, err = a.Nomad.Read(ctx); err != nil {
			return nil, fmt.Errorf("nomad: %w", err)
		}
	}
	return a.classify(found, ours.Servers, cluster.Nodes), nil
}

// Take adopts one server.
func (a Adoption) Take(ctx context.Context, server fleet.Server) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.Cloud.Adopt(ctx, server, fleet.Labels{
		fleet.LabelOwner: a.Owner, fleet.LabelGroup: a.Group.Name, fleet.LabelFormat: fleet.MarksFormat,
	})
}

func (a Adoption) classify(found, ours []fleet.Server, nodes []*fleet.Node) []Candidate {
	room := a.Group.Max
	byID := map[string]*state.Server{}
	var servers []*state.Server
	for _, server := range slices.Concat(ours, found) {
		if byID[server.ID] == nil {
			byID[server.ID] = new(state.NewServer(&server))
			servers, room = append(servers, byID[server.ID]), room-state.Rank(a.has(server))
		}
	}
	state.Match(servers, nodes)

	var candidates []Candidate
	for _, server := range found {
		c := Candidate{Server: server, Ours: a.has(server)}
		var noNode string
		if a.Group.Nomad.Enabled {
			noNode = unmatched(byID[server.ID])
			if noNode == "" {
				c.Node = byID[server.ID].Node
			}
		}
		switch why := cmp.Or(a.unavailable(server), noNode); {
		case c.Ours:
		case why != "":
			c.Refusal = why
		case room <= 0:
			c.Refusal = fmt.Sprintf("the group would have more than its max of %d; raise that", a.Group.Max)
		default:
			room--
		}
		candidates = append(candidates, c)
	}
	return candidates
}

func (a Adoption) has(server fleet.Server) bool {
	return server.Labels[fleet.LabelOwner] == a.Owner && server.Group() == a.Group.Name
}

func (a Adoption) unavailable(server fleet.Server) string {
	switch owner, group := server.Labels[fleet.LabelOwner], server.Group(); {
	case owner != "" && owner != a.Owner:
		return fmt.Sprintf("it belongs to the installation %q", owner)
	case group != "" && group != a.Group.Name:
		return fmt.Sprintf("it belongs to the group %q", group)
	case server.Status == fleet.Terminating || server.Status == fleet.ResourcesLeft:
		return "it is being deleted"
	}
	return ""
}

// unmatched says why a server has no live node of its own; empty when it has.
// Without one the daemon would take it for a server that never joined, and delete it.
func unmatched(server *state.Server) string {
	switch {
	case server.Twin:
		return "several Nomad nodes match it"
	case server.Node == nil:
		return "no Nomad node has its name; if it has one, check [nomad] match"
	case server.Node.Status == fleet.NodeDown:
		return "its Nomad node is down"
	}
	return ""
}
