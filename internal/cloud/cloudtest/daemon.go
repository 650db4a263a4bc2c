package cloudtest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/scaler"
	"autoscaled/internal/status"
)

// Wired is a Harness whose adapter speaks HTTP.
type Wired interface {
	Harness
	// ConnectThrough is Connect with wrap around the adapter's transport.
	ConnectThrough(wrap func(http.RoundTripper) http.RoundTripper) scaler.Cloud
	// IsWrite reports whether the request changes anything. It must leave the body unread.
	IsWrite(*http.Request) bool
}

// Daemon runs the real scaler on a harness's first group, without Nomad, on a clock that waits for nothing.
type Daemon struct {
	// CrashAfter kills the next run once that many writes have taken effect, before it sees the last reply.
	CrashAfter int
	// Saved is the state that the next run starts from.
	Saved []byte
	// Log has what all runs have told.
	Log []string

	t       *testing.T
	harness Wired
	runs    uint64
	crashed bool
}

// NewDaemon returns a Daemon that has no state yet.
func NewDaemon(t *testing.T, harness Wired) *Daemon { return &Daemon{t: t, harness: harness} }

// Grow runs a new process until the group rests at that size, and returns its servers, or none if it
// crashed. The process has room for more and does not scale in, so one that it buys twice stays.
func (d *Daemon) Grow(size int) []fleet.Server {
	d.t.Helper()
	return d.run(size, size+2, config.ScaleIn{})
}

// Shrink is Grow for a group that has more servers than that.
func (d *Daemon) Shrink(size int) []fleet.Server {
	d.t.Helper()
	return d.run(size, size, config.ScaleIn{Enabled: true, Select: config.Newest})
}

func (d *Daemon) run(size, most int, scaleIn config.ScaleIn) []fleet.Server {
	d.t.Helper()
	// The limit is far below repair_after and join_timeout, so neither can be what clears up.
	const interval, restFor, limit = 2 * time.Second, 10 * time.Second, 4 * time.Minute
	wire := &fuse{isWrite: d.harness.IsWrite, blowsAt: int64(d.CrashAfter)}
	d.CrashAfter, d.crashed = 0, false
	cloud := d.harness.ConnectThrough(wire.wrap)
	options := d.options(cloud, interval)
	group := options.Config.Groups[0]
	group.Min, group.Max, group.ScaleIn = size, most, scaleIn

	began := time.Now()
	now, wrote := began, began
	var tasks []scaler.Task
	s := scaler.New(options, func() time.Time { return now }, func(task scaler.Task) { tasks = append(tasks, task) })
	for now.Sub(began) < limit {
		next, writes := s.Step(), wire.writes.Load()
		if len(tasks) == 0 {
			d.harness.Settle()
			if now.Sub(wrote) >= restFor {
				if servers, resting := d.atRest(cloud); resting && len(servers) == size {
					return servers
				}
			}
			now = next
		}
		for ; len(tasks) > 0; tasks = tasks[1:] {
			ctx, cancel := context.WithTimeout(d.t.Context(), tasks[0].Timeout)
			finish := tasks[0].Run(ctx)
			cancel()
			if wire.blown() {
				d.Log, d.crashed = append(d.Log, "-- crashed"), true
				return nil
			}
			finish()
		}
		now = now.Add(time.Millisecond)
		if wire.writes.Load() > writes {
			wrote = now
		}
	}
	listing, err := cloud.List(d.t.Context())
	d.t.Fatalf("the group does not come to rest at %d: %+v, %v\n%s", size, listing.Servers, err, d)
	return nil
}

func (d *Daemon) options(cloud scaler.Cloud, interval time.Duration) scaler.Options {
	given := d.harness.Config()
	group := given.Groups[0]
	account := *given.Cloud(group.Cloud)
	account.Refresh = interval
	d.runs++
	options := scaler.Options{
		Config: &config.Config{
			Name: given.Name, Interval: interval, Clouds: []*config.Cloud{&account}, Balancers: given.Balancers,
			Groups: []*config.Group{{
				Name: group.Name, Cloud: group.Cloud, Server: group.Server, Balancers: group.Balancers,
				JoinTimeout: time.Hour, RepairAfter: time.Hour,
			}},
		},
		Systems: scaler.Systems{Clouds: map[string]scaler.Cloud{account.Name: cloud}},
		Seed:    d.runs,
		Emit:    func(event status.Event) { d.Log = append(d.Log, event.Message) },
		Save: func(memory *scaler.Memory) func() error {
			var err error
			d.Saved, err = json.Marshal(memory)
			return func() error { return err }
		},
	}
	if d.Saved != nil {
		if err := json.Unmarshal(d.Saved, &options.Memory); err != nil {
			d.t.Fatal(err)
		}
	}
	return options
}

// atRest returns our servers, and whether all of them run and none is leaving.
func (d *Daemon) atRest(cloud scaler.Cloud) ([]fleet.Server, bool) {
	listing, err := cloud.List(d.t.Context())
	return listing.Servers, err == nil && !slices.ContainsFunc(listing.Servers, func(s fleet.Server) bool {
		return s.Status != fleet.Running || s.Labels[fleet.LabelLeaving] != ""
	})
}

// Crashed reports whether the last run was cut short.
func (d *Daemon) Crashed() bool { return d.crashed }

func (d *Daemon) String() string { return strings.Join(d.Log, "\n") }

var errCrashed = errors.New("the process has crashed")

// fuse is a transport that lets nothing through after a number of writes; zero is no limit.
type fuse struct {
	next    http.RoundTripper
	isWrite func(*http.Request) bool
	blowsAt int64
	writes  atomic.Int64
}

func (f *fuse) wrap(next http.RoundTripper) http.RoundTripper {
	f.next = next
	return f
}

func (f *fuse) blown() bool { return f.blowsAt > 0 && f.writes.Load() >= f.blowsAt }

func (f *fuse) RoundTrip(request *http.Request) (*http.Response, error) {
	if f.blown() {
		return nil, errCrashed
	}
	if f.isWrite(request) {
		f.writes.Add(1)
	}
	reply, err := f.next.RoundTrip(request)
	if err == nil && f.blown() {
		reply.Body.Close()
		return nil, errCrashed
	}
	return reply, err
}
