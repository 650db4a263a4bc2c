package destroy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Run removes what a survey found: servers, their nodes, and then the
// balancer. Its error has a line for each thing that is left.
func Run(ctx context.Context, shown *Targets) error {
	// The answer may have taken any time. Only what was shown goes, and only in the way that was shown.
	t, err := Survey(ctx, shown.Options)
	if err != nil {
		return err
	}
	for i := range t.Servers {
		server := &t.Servers[i]
		agreed := slices.ContainsFunc(shown.Servers, func(s Server) bool { return s.ID == server.ID && s.Way == server.Way })
		if !agreed && server.Way != Kept {
			server.Way, server.Why = Kept, "it has changed since it was shown"
		}
	}

	left, err := t.removeServers(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, server := range left {
		errs = append(errs, text.Errorf("server %s was not deleted: %s", server.Name, server.Why))
	}
	errs = append(errs, t.checkPurged(ctx, left))
	for _, balancer := range shown.Balancers {
		if len(left) > 0 {
			errs = append(errs, fmt.Errorf("balancer %s is kept until the group of that name is gone", t.Name))
		} else if err := t.deleteBalancer(ctx, balancer.Cloud); err != nil {
			errs = append(errs, fmt.Errorf("balancer %s was not deleted: %w", t.Name, err))
		}
	}
	return errors.Join(errs...)
}

// removeServers returns those that are left, each with its reason.
func (t *Targets) removeServers(ctx context.Context) (left []Server, err error) {
	for _, server := range t.Servers {
		if server.Way == Kept {
			left = append(left, server)
		}
	}
	for _, account := range t.Config.Clouds {
		servers := t.serversIn(account.Name, func(s *Server) bool { return s.Way != Kept })
		if len(servers) == 0 && len(t.Nodes) == 0 {
			continue
		}
		report, err := t.scale(ctx, t.scalerFor(account.Name, servers))
		if err != nil {
			return nil, err
		}
		for _, server := range servers {
			server.Why = whyLeft(report, server)
			if server.Why != "" {
				left = append(left, *server)
			}
		}
	}
	return left, nil
}

func (t *Targets) checkPurged(ctx context.Context, left []Server) error {
	if t.nomad == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cluster, err := t.nomad.Read(ctx)
	if err != nil {
		return fmt.Errorf("nodes may be left in Nomad: %w", err)
	}
	var errs []error
	for _, node := range t.leftBehind(cluster, left) {
		errs = append(errs, text.Errorf("node %s is left in Nomad: it could not be purged", node.Name))
	}
	return errors.Join(errs...)
}

func (t *Targets) deleteBalancer(ctx context.Context, cloud string) error {
	// These adapters know the configured balancers only, and refuse to delete one of them.
	clouds, err := t.openClouds(t.Config.Balancers)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := clouds[cloud].(balancerOwner).DeleteBalancer(ctx, t.Name); err != nil && fleet.KindOf(err) != fleet.NotFound {
		return err
	}
	t.Emit(status.Event{At: time.Now(), Kind: status.EventAction, Group: t.Name, Outcome: status.Done, Message: "deleted balancer " + t.Name})
	return nil
}
