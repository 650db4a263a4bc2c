package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/connect"
	"autoscaled/internal/fleet"
	"autoscaled/internal/ha"
	"autoscaled/internal/nomad"
	"autoscaled/internal/scaler"
	"autoscaled/internal/status"
)

func (d *Daemon) newElection() *ha.Election {
	return &ha.Election{
		Self:      fmt.Sprintf("%s (pid %d)", Self().Hostname, os.Getpid()),
		Variables: func() ha.Variables { return d.current().variables },
		Stalled:   func() error { return d.look().stalled() },
		Changed: func(state ha.State) {
			switch {
			case state.Leading && state.Error != "":
				d.announce(status.EventLeader, status.Failed, "this daemon leads only until its lease runs out: "+state.Error)
			case state.Leading:
				d.announce(status.EventLeader, "", "this daemon leads, as "+state.Leader)
			case state.Error != "":
				d.announce(status.EventLeader, status.Failed, "standing by: "+state.Error)
			default:
				d.announce(status.EventLeader, "", "standing by: "+state.Leader+" leads")
			}
		},
	}
}

// transport meters every request and, with [ha], fences those that may write.
// A cloud is fenced whole, since some take writes by GET.
func (d *Daemon) transport(system string, next http.RoundTripper) http.RoundTripper {
	next = d.counters.meter(system, next)
	if d.election == nil || system == connect.Prometheus {
		return next
	}
	return d.election.Fence(next, system == connect.Nomad)
}

// electionVariables have a client of their own, outside the fence that they open.
func (d *Daemon) electionVariables(s *setup) (ha.Variables, error) {
	client, err := nomad.New(s.cfg.Nomad, func(next http.RoundTripper) http.RoundTripper {
		return d.counters.meter(connect.Nomad, retireWith(s.inUse, next))
	})
	if err != nil {
		return nil, err
	}
	return client.Variables(s.cfg.HA.Namespace, s.cfg.Name), nil
}

// lead gives each term a new loop that remembers only the pins and pauses, and an outage of Nomad.
// What this daemon knew in an earlier term is stale, and could cut a hold short.
func (d *Daemon) lead(ctx context.Context, term *ha.Term) {
	known := &scaler.Memory{Overrides: term.Overrides}
	known.Outages.Last.Span = term.CutOff
	d.scale(ctx, d.newLoop(term, known, func(memory *scaler.Memory) func() error {
		offered, stored := term.Offer(memory.Overrides), d.folder.Save(memory)
		return func() error { return errors.Join(offered, stored()) }
	}))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.now.loop, d.now.term = nil, nil
}

// standbyView is a follower's. It reads no cloud, so that it spends none of the rate limit.
func (d *Daemon) standbyView(cfg *config.Config) *view {
	state, stepped := d.election.State()
	report := status.Report{
		Name: cfg.Name, At: time.Now(), Standby: true,
		Connections: []status.Connection{{Name: connect.Nomad, OK: state.Leader != "", Error: state.Error}},
	}
	if !state.Leading {
		report.Leader = state.Leader
	}
	if cfg.Jobs.Enabled() {
		report.Jobs = []status.Job{} // only the leader reads them
	}
	for _, group := range cfg.Groups {
		report.Groups = append(report.Groups, status.Group{
			Name: group.Name, Cloud: group.Cloud, Min: group.Min, Max: group.Max, Unread: true,
			Reason: "This daemon is on standby; ask the leader.",
		})
	}
	return &view{report: &report, stepped: stepped, interval: cfg.Interval}
}

func (d *Daemon) notLeading() error {
	if state, _ := d.election.State(); state.Leader != "" && !state.Leading {
		return fleet.Errorf(fleet.Refused, "this daemon is on standby; ask the leader, %s", state.Leader)
	}
	return fleet.Errorf(fleet.Refused, "this daemon is on standby, and knows of no leader just now")
}
