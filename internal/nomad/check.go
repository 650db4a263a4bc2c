package nomad

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

// nobody is the ID of no node, job or lease. Nomad checks a token's rights
// before it looks an ID up, so a write to this one tries them and changes nothing.
const nobody = "00000000-0000-0000-0000-000000000000"

// Check returns all that would keep a daemon with this configuration from using Nomad. It changes nothing.
func (c *Client) Check(ctx context.Context, cfg *config.Config) []error {
	var faults []error
	if cfg.ReadsNomad() {
		cluster, err := c.Read(ctx)
		if right := `node { policy = "write" }`; fleet.KindOf(err) == fleet.Denied {
			if c.alone() {
				right = "read-job"
			}
			return []error{fmt.Errorf("%w; check the certificates, and that the token exists and has %s", err, right)}
		}
		if err != nil {
			return []error{fmt.Errorf("%w; check nomad.address", err)}
		}
		faults = c.checkScaling(ctx, cluster.Scaling)
		if cfg.UsesNomad() {
			faults = append(faults, c.checkNodeWrite(ctx), checkSight(cluster), c.checkVolumes(ctx, cluster))
		}
		for _, group := range cfg.Groups {
			faults = append(faults, c.checkPool(ctx, group))
		}
	}
	if cfg.HA.Enabled {
		faults = append(faults, c.Variables(cfg.HA.Namespace, cfg.Name).check(ctx))
	}
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

func (c *Client) checkNodeWrite(ctx context.Context) error {
	err := c.MarkIneligible(ctx, nobody)
	if fleet.KindOf(err) == fleet.Denied {
		return fleet.Errorf(fleet.Denied, `the Nomad token may not drain nodes; add node { policy = "write" } to its policy`)
	}
	return unless(err, fleet.NotFound)
}

// checkScaling tries the right to scale wherever there is a job to scale. With no job yet, that is where one is looked for.
func (c *Client) checkScaling(ctx context.Context, scaling *fleet.Scaling) (faults []error) {
	if scaling == nil {
		return nil
	}
	for _, hidden := range scaling.Hidden {
		faults = append(faults, fleet.Errorf(fleet.Denied, "%s", hidden))
	}
	namespaces := slices.Clone(c.scaling.Namespaces)
	for _, namespace := range namespaces {
		faults = append(faults, c.checkNamespace(ctx, "jobs.namespaces", namespace))
	}
	for _, table := range c.scaling.Named {
		namespaces = append(namespaces, table.Namespace)
	}
	for _, group := range scaling.Groups {
		namespaces = append(namespaces, group.Key.Namespace)
	}
	if len(namespaces) == 0 {
		namespaces = []string{api.DefaultNamespace}
	}
	if c.scaling.DryRun {
		return faults
	}
	for _, namespace := range sortedSet(namespaces) {
		err := c.callScale(ctx, jobKey{namespace, nobody}, scaleBody{Count: new(0), Target: scaleTarget{nobody}})
		if fleet.KindOf(err) == fleet.Denied {
			err = fleet.Errorf(fleet.Denied, "the Nomad token may not scale jobs in namespace %q; give it scale-job there", namespace)
		}
		faults = append(faults, unless(err, fleet.NotFound, fleet.Refused))
	}
	return faults
}

func checkSight(cluster *fleet.Nomad) error {
	if cluster.Blind == "" {
		return nil
	}
	return fleet.Errorf(fleet.Denied, `%s, so nothing would be drained; give it read-job in namespace "*" and in every other namespace block`, cluster.Blind)
}

// checkVolumes asks for the right to list CSI volumes only of a cluster that has a plugin.
func (c *Client) checkVolumes(ctx context.Context, cluster *fleet.Nomad) error {
	if !slices.ContainsFunc(cluster.Nodes, func(node *fleet.Node) bool { return len(node.CSIPlugins) > 0 }) {
		return nil
	}
	_, err := c.listVolumes(ctx)
	if fleet.KindOf(err) == fleet.Denied {
		return fleet.Errorf(fleet.Denied, "the Nomad token may not list CSI volumes, so no allocation that has one would be moved; give it csi-list-volume in every namespace block")
	}
	return err
}

func (c *Client) checkPool(ctx context.Context, group *config.Group) error {
	pool := group.Nomad.NodePool
	if !group.Nomad.Enabled || pool == "" {
		return nil
	}
	_, err := get[struct{}](ctx, c, "read Nomad node pool "+pool, "/v1/node/pool/"+url.PathEscape(pool), api.QueryOptions{})
	if fleet.KindOf(err) == fleet.NotFound {
		return fleet.Errorf(fleet.Refused,
			"group.%s.nomad.node_pool: Nomad has no node pool %q, so no job can ask for it; create it with `nomad node pool apply`", group.Name, pool)
	}
	return unlessBarred(err) // the daemon itself has no need to see pools
}

func (v *Variables) check(ctx context.Context) error {
	for _, path := range []string{v.lock, v.content} {
		_, err := v.read(ctx, path)
		if err == nil {
			err = v.renew(ctx, path, Lease{nobody})
		}
		if fleet.KindOf(err) == fleet.Denied {
			return fleet.Errorf(fleet.Denied,
				`ha: the Nomad token may not read and write the variable %s; give it both on the path "autoscaled/*" in namespace %q`, path, v.namespace)
		}
		if err != nil && !errors.Is(err, ErrConflict) {
			return fmt.Errorf("ha: %w", err)
		}
	}
	if err := v.client.checkNamespace(ctx, "ha.namespace", v.namespace); err != nil {
		return err
	}
	_, _, err := v.Load(ctx)
	return err
}

func (c *Client) checkNamespace(ctx context.Context, key, namespace string) error {
	_, err := get[struct{}](ctx, c, "read Nomad namespace "+namespace, "/v1/namespace/"+namespace, api.QueryOptions{})
	if fleet.KindOf(err) == fleet.NotFound {
		return fleet.Errorf(fleet.Refused, "%s: Nomad has no namespace %q; create it with `nomad namespace apply`", key, namespace)
	}
	return unless(err, fleet.Denied)
}
