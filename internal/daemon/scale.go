package daemon

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/connect"
	"autoscaled/internal/ha"
	"autoscaled/internal/scaler"
	"autoscaled/internal/status"
	"autoscaled/internal/store"
	"autoscaled/internal/text"
)

// Plan makes one dry evaluation with what the live daemon remembers. Warn is told if that cannot be read.
func Plan(ctx context.Context, cfg *config.Config, connections connect.Connections, warn func(error)) (*status.Report, error) {
	return scaler.Plan(ctx, scaler.Options{
		Config: cfg, Systems: connect.ReadOnly(connections.Systems), Memory: borrowMemory(ctx, cfg, connections, warn),
		DryRun: true, Self: Self(), Seed: rand.Uint64(),
	})
}

// borrowMemory reads what the live daemon remembers, taking nothing from it.
func borrowMemory(ctx context.Context, cfg *config.Config, connections connect.Connections, warn func(error)) *scaler.Memory {
	memory, err := store.ReadMemory(cfg.StateDir, cfg.Name)
	if memory == nil {
		memory = &scaler.Memory{}
	}
	if cfg.HA.Enabled {
		// The folder may be a former leader's, whose pending creates would pass for servers on their way.
		for _, group := range memory.Groups {
			if group != nil {
				group.Creates = nil
			}
		}
		memory.Outages.Watched = time.Time{} // nor does its age show that no daemon has run
		memory.Overrides, err = ha.Overrides(ctx, connections.Nomad.Variables(cfg.HA.Namespace, cfg.Name))
	}
	if err != nil {
		warn(fmt.Errorf("the live daemon's pins and pauses are left out: %w", err))
	}
	return memory
}

// soleLoop makes the loop of a daemon that takes part in no election.
func (d *Daemon) soleLoop(ctx context.Context) *scaler.Loop {
	if !d.DryRun {
		return d.newLoop(nil, d.folder.Memory, d.folder.Save)
	}
	warn := func(err error) { d.Log.Warn(text.Harmless(err.Error())) }
	return d.newLoop(nil, borrowMemory(ctx, d.Config, d.current().Connections, warn), nil)
}

// newLoop makes the loop that the daemon answers from, and that reloads reach.
func (d *Daemon) newLoop(term *ha.Term, memory *scaler.Memory, save func(*scaler.Memory) (stored func() error)) *scaler.Loop {
	options := scaler.Options{Memory: memory, DryRun: d.DryRun, Self: Self(), Seed: rand.Uint64(), Save: save, Emit: d.emit}
	if d.folder != nil {
		options.Evaluated = d.folder.Ledger.Record
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	options.Config, options.Systems = d.now.cfg, d.now.Systems
	d.now.loop, d.now.term = scaler.NewLoop(options), term
	return d.now.loop
}

// scale runs the loop until ctx ends, and wakes it when something changes in Nomad.
func (d *Daemon) scale(ctx context.Context, loop *scaler.Loop) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { loop.Run(ctx) })
	for ctx.Err() == nil {
		setup := d.current().setup
		watching, stop := context.WithCancel(ctx)
		if setup.cfg.ReadsNomad() {
			running.Go(func() { setup.Nomad.Watch(watching, loop.Wake) })
		}
		select {
		case <-setup.inUse.Done():
		case <-ctx.Done():
		}
		stop()
	}
}

// Self gathers what it can: each fact only adds a way to recognise the daemon's own server.
func Self() scaler.Self {
	s := scaler.Self{AllocID: os.Getenv("NOMAD_ALLOC_ID")}
	s.Hostname, _ = os.Hostname()
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			s.Addresses = append(s.Addresses, prefix.Addr())
		}
	}
	return s
}
