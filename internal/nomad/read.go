package nomad

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
)

// Read returns the whole cluster. It reads nodes, then allocations, then what is pending: an
// allocation that is placed meanwhile is then missed until the next read, and never counted twice.
func (c *Client) Read(ctx context.Context) (*fleet.Nomad, error) {
	nodes, stamps, err := c.readNodes(ctx)
	nodesHidden := c.alone() && fleet.KindOf(err) == fleet.Denied
	if err != nil && !nodesHidden {
		return nil, err
	}
	cluster := &fleet.Nomad{Nodes: nodes}
	if c.scaling != nil {
		cluster.Scaling = &fleet.Scaling{NodesHidden: nodesHidden}
	}
	if cluster.Blind, err = c.recentBlindness(ctx); err != nil {
		return nil, err
	}
	switch err := c.readAllocs(ctx, cluster, stamps); {
	case fleet.KindOf(err) == fleet.Denied && !c.alone(): // the nodes alone are enough to grow by
		cluster.Blind = cmp.Or(cluster.Blind, err.Error())
		if c.scaling != nil {
			cluster.Scaling = &fleet.Scaling{Hidden: []string{cluster.Blind}}
		}
	case err != nil:
		return nil, err
	}
	c.noteInterest(cluster)
	return cluster, nil
}

// Node reads one node and then its allocations, with their jobs, and uses nothing from an earlier read.
func (c *Client) Node(ctx context.Context, id string) (*fleet.Node, error) {
	node, err := c.fetchNode(ctx, id)
	if err != nil {
		return nil, err
	}
	allocs, err := c.nodeAllocs(ctx, node)
	if err != nil {
		return nil, err
	}
	switch blind, err := c.blindness(ctx); {
	case err != nil:
		return nil, err
	case blind != "":
		return nil, fleet.Errorf(fleet.Denied, "cannot tell what runs on Nomad node %s: %s", id, blind)
	}

	wanted := activity(allocs)
	jobs, err := new(cache[jobKey, *job]).refresh(ctx, wanted, c.fetchJob)
	if err != nil {
		return nil, err
	}
	for key := range wanted {
		c.jobs.doubt(key) // so that the next Read knows no less
	}
	if _, err := c.readWorkload(ctx, allocs, jobs, new(cache[jobKey, deployment])); err != nil {
		return nil, err
	}
	addAllocs([]*fleet.Node{node}, allocs)
	return node, nil
}

// readNodes returns copies of the nodes, in order and without allocations, and their stamps by ID.
func (c *Client) readNodes(ctx context.Context) ([]*fleet.Node, map[string]stamp, error) {
	type listed struct {
		ID          string
		ModifyIndex uint64
	}
	stamps := map[string]stamp{}
	err := list(ctx, c, "list Nomad's nodes", "/v1/nodes", api.QueryOptions{}, func(node *listed) {
		stamps[node.ID] = stamp{index: node.ModifyIndex, exact: true}
	})
	if err != nil {
		return nil, nil, err
	}
	byID, err := c.nodes.refresh(ctx, stamps, func(ctx context.Context, id string) (*fleet.Node, error) {
		node, err := c.fetchNode(ctx, id)
		return node, unless(err, fleet.NotFound) // it has just been purged
	})
	if err != nil {
		return nil, nil, err
	}
	var nodes []*fleet.Node
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if byID[id] != nil {
			nodes = append(nodes, new(*byID[id]))
		}
	}
	return nodes, stamps, nil
}

// readAllocs adds all that comes from allocations and jobs to a cluster, or nothing if it fails.
func (c *Client) readAllocs(ctx context.Context, cluster *fleet.Nomad, nodeStamps map[string]stamp) error {
	allocs, failed, err := c.clusterAllocs(ctx)
	if err != nil {
		return err
	}
	drains, err := c.readDrained(ctx, cluster, nodeStamps, allocs)
	if err != nil {
		return err
	}
	var stopped []*alloc
	for _, drain := range drains {
		allocs = including(allocs, drain.lingering)
		for _, one := range drain.stopped {
			stopped = append(stopped, one.alloc)
		}
	}
	scalable, hidden, err := c.scalableJobs(ctx)
	if err != nil {
		return err
	}
	active := activity(slices.Concat(allocs, stopped))
	for key, index := range scalable {
		active[key] = stamp{index: max(active[key].index, index)}
	}
	jobs, queued, err := c.readJobs(ctx, active)
	if err != nil {
		return err
	}
	donors, err := c.clusterDonors(ctx, allocs, jobs)
	if err != nil {
		return err
	}
	allocs = including(allocs, donors)
	workload, err := c.readWorkload(ctx, allocs, jobs, &c.deployments)
	if err != nil {
		return err
	}
	migrations, err := c.migrations(ctx, drains, workload)
	if err != nil {
		return err
	}
	if c.scaling != nil {
		cluster.Scaling.Hidden = hidden
		if err := c.readScaling(ctx, cluster, scalable, workload); err != nil {
			return err
		}
	}
	addAllocs(cluster.Nodes, allocs)
	for _, node := range cluster.Nodes {
		node.Migrations, node.Failed = migrations[node.ID], failed[node.ID]
	}
	cluster.Pending, cluster.TaskGroups = workload.pending(queued), workload.expected()
	return nil
}

// including adds allocations that have ended. One that has ended since allocs was read is among them already.
func including(allocs, ended []*alloc) []*alloc {
	for _, one := range ended {
		if !slices.ContainsFunc(allocs, func(a *alloc) bool { return a.ID == one.ID }) {
			allocs = append(allocs, one)
		}
	}
	return allocs
}

// addAllocs gives each node its allocations, in order.
func addAllocs(nodes []*fleet.Node, allocs []*alloc) {
	slices.SortFunc(allocs, func(a, b *alloc) int { return cmp.Compare(a.ID, b.ID) })
	byNode := make(map[string][]*alloc, len(nodes))
	for _, a := range allocs {
		byNode[a.node] = append(byNode[a.node], a)
	}
	for _, node := range nodes {
		node.Allocs = slices.Grow(node.Allocs, len(byNode[node.ID]))
		for _, a := range byNode[node.ID] {
			node.Allocs = append(node.Allocs, a.Alloc)
		}
	}
}
