package scaler

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/providers"
	"autoscaled/internal/status"
)

// slowCloud sells plain servers, and answers the one query. Each call takes a while.
type slowCloud struct {
	latency time.Duration

	mu      sync.Mutex
	load    float64
	servers map[string]fleet.Server
}

func (c *slowCloud) call(ctx context.Context, effect func()) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(c.latency):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	effect()
	return nil
}

func (c *slowCloud) Catalog(ctx context.Context) (fleet.Catalog, error) {
	images := map[fleet.Choice]string{{Type: "cx33", Location: "fsn1"}: "1"}
	return fleet.Catalog{Groups: map[string]fleet.Resolved{"web": {Images: images}}}, c.call(ctx, func() {})
}

func (c *slowCloud) List(ctx context.Context) (listing fleet.Listing, err error) {
	err = c.call(ctx, func() { listing.Servers = slices.Collect(maps.Values(c.servers)) })
	return listing, err
}

func (c *slowCloud) Get(ctx context.Context, server fleet.Server) (fleet.Server, error) {
	return c.Label(ctx, server, fleet.LabelChange{})
}

func (c *slowCloud) Create(ctx context.Context, order fleet.CreateRequest) (fleet.Server, error) {
	server := fleet.Server{ID: order.Name, Name: order.Name, Status: fleet.Running, Created: time.Now(), Labels: order.Labels}
	return server, c.call(ctx, func() { c.servers[server.ID] = server })
}

func (c *slowCloud) Label(ctx context.Context, server fleet.Server, change fleet.LabelChange) (fleet.Server, error) {
	found := false
	err := c.call(ctx, func() {
		server, found = c.servers[server.ID]
		if found {
			server.Labels = server.Labels.With(change)
			c.servers[server.ID] = server
		}
	})
	if err == nil && !found {
		err = fleet.Errorf(fleet.NotFound, "there is no such server")
	}
	return server, err
}

func (c *slowCloud) Delete(ctx context.Context, server fleet.Server) error {
	return c.call(ctx, func() { delete(c.servers, server.ID) })
}

func (*slowCloud) RateLimit() fleet.RateLimit { return fleet.RateLimit{} }

func (c *slowCloud) Query(ctx context.Context, _ string) (value float64, err error) {
	err = c.call(ctx, func() { value = c.load })
	return value, err
}

func (*slowCloud) Samples(context.Context, string, time.Duration, time.Duration) ([]float64, error) {
	return nil, errors.ErrUnsupported
}

func (c *slowCloud) options(t *testing.T) Options {
	t.Helper()
	cfg, err := config.Parse("loop.toml", []byte(`name = "prod"
prometheus.address = "http://prometheus.invalid"
[cloud.hetzner]
[group.web]
max = 20
nomad.enabled = false
server = { types = ["cx33"], locations = ["fsn1"], image = "ubuntu-24.04" }
scale_in = { hold = "0s", keep_paid_hour = false }
policy.load = { kind = "demand", query = "load" }
`), providers.All)
	if err != nil {
		t.Fatal(err)
	}
	return Options{Config: cfg, Systems: Systems{Clouds: map[string]Cloud{"hetzner": c}, Metrics: c}}
}

func TestALoopScalesWhileItIsReadAndReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{latency: 300 * time.Millisecond, servers: map[string]fleet.Server{}}
		loop := NewLoop(cloud.options(t))
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		every := func(d time.Duration, do func()) {
			running.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(d) {
					do()
				}
			})
		}
		running.Go(func() { loop.Run(ctx) })
		every(300*time.Millisecond, func() {
			if _, err := json.Marshal(loop.Report()); err != nil {
				t.Error(err)
			}
		})
		reloaded := []Options{cloud.options(t), cloud.options(t)}
		every(7*time.Second, func() {
			slices.Reverse(reloaded)
			loop.Reload(reloaded[0].Config, reloaded[0].Systems)
		})

		for _, load := range []int{12, 3, 7, 0} {
			if err := cloud.call(ctx, func() { cloud.load = float64(load) }); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			if listing, err := cloud.List(ctx); err != nil || len(listing.Servers) != load {
				t.Fatalf("there are %d servers (%v), want %d", len(listing.Servers), err, load)
			}
		}
	})
}

func TestAStopCutsCallsShortAndKeepsTheirOrders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{latency: 2 * time.Second, load: 3, servers: map[string]fleet.Server{}}
		options, orders := cloud.options(t), 0
		options.Save = func(memory *Memory) func() error {
			orders = len(memory.Groups["web"].Creates)
			return func() error { return nil }
		}
		loop, began := NewLoop(options), time.Now()
		ctx, stop := context.WithTimeout(t.Context(), 3*time.Second)
		defer stop()

		loop.Run(ctx)

		if took := time.Since(began); took != 3*time.Second || orders != 3 {
			t.Errorf("it ran for %s and saved %d orders, want 3s and 3", took, orders)
		}
		if _, err := loop.Execute(t.Context(), status.Command{Kind: status.Pause, All: true}); !errors.Is(err, ErrStopped) {
			t.Errorf("an order after the stop gives %v, want ErrStopped", err)
		}
	})
}

func TestASlowSaveHoldsUpActionsAndCommandsButNotTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{latency: time.Millisecond, load: 3, servers: map[string]fleet.Server{}}
		options := cloud.options(t)
		options.Save = func(*Memory) func() error {
			return func() error {
				time.Sleep(20 * time.Second)
				return errors.New("the disk hangs")
			}
		}
		loop := NewLoop(options)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { loop.Run(ctx) })

		time.Sleep(15 * time.Second)
		if listing, _ := cloud.List(ctx); len(listing.Servers) > 0 || time.Since(loop.Stepped()) > 10*time.Second {
			t.Errorf("while it saves, it has made %d servers and last stepped at %s", len(listing.Servers), loop.Stepped())
		}
		done, err := loop.Execute(ctx, status.Command{Kind: status.Pause, All: true})
		if listing, _ := cloud.List(ctx); len(listing.Servers) != 3 || !strings.HasSuffix(done, "a restart will undo it: the disk hangs") {
			t.Errorf("in the end it has %d servers, and says %q, %v", len(listing.Servers), done, err)
		}
	})
}

func TestAPlanWaitsForSlowSystemsAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{latency: 4 * time.Second, load: 2, servers: map[string]fleet.Server{}}

		report, err := Plan(t.Context(), cloud.options(t))
		if err != nil {
			t.Fatal(err)
		}

		if web := report.Group("web"); len(web.Actions) != 2 || len(cloud.servers) > 0 {
			t.Errorf("it plans %v and has made %d servers, want two creates and none", web.Actions, len(cloud.servers))
		}
	})
}
