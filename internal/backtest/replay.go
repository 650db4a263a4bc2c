package backtest

import (
	"context"
	"math"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/sim"
	"autoscaled/internal/status"
)

// server is one line of a replay's bill.
type server struct {
	status.Lifetime
	choice fleet.Choice
}

// stage is a simulated world with one group in it.
type stage struct {
	*Subject
	group *config.Group
	world *sim.World
	cloud *sim.Cloud
	// begun is false while the first fleet is being bought.
	begun bool
}

var errNoReading = fleet.Errorf(fleet.Refused, "the history has no reading")

// replay runs the scaler on a variant of the subject's group, and reports each stretch of time that it gets through.
func (s *Subject) replay(ctx context.Context, group *config.Group, passed func(time.Duration)) ([]server, error) {
	const stepsBetweenChecks = 100
	st := s.newStage(copyOf(*group))
	runner := sim.NewRunner(st.world)
	st.buyFirstFleet(runner)
	runner.Start()
	for now := s.from; now.Before(s.to); now = st.world.Now() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		stretch := min(s.to.Sub(now), stepsBetweenChecks*s.source.Interval)
		runner.Run(stretch)
		passed(stretch)
	}
	return st.servers(), nil
}

func (s *Subject) newStage(group *config.Group) *stage {
	cfg := &config.Config{
		Name: s.source.Name, Interval: s.source.Interval, Prometheus: s.source.Prometheus,
		Clouds: []*config.Cloud{&s.account}, Groups: []*config.Group{group},
	}
	st := &stage{Subject: s, group: group, world: sim.NewWorld(cfg, s.from, 1)}
	st.cloud = st.world.Clouds[group.Cloud]
	for choice, simulated := range st.cloud.Offers {
		offer, offered := s.offers[choice]
		simulated.Price, simulated.IPv4, simulated.ByTheHour = offer.Price, offer.IPv4, offer.ByTheHour
		st.cloud.Offers[choice] = simulated
		if !offered {
			delete(st.cloud.Offers, choice)
		}
	}
	// Every node has work, so that the scaler allows for its drain. As batch work it needs no place elsewhere.
	st.world.Nomad.Submit(sim.Job{Name: "load", Type: fleet.System, PosesAs: fleet.Batch, CPU: 1, MemoryMB: 1})
	st.world.Nomad.DrainTime = s.options.Drain
	for _, policy := range group.Policies {
		if policy.Query != "" {
			policy.Query = policy.Name // two policies may share a query and yet read different things
			st.world.Readings[policy.Query] = st.reading(policy)
		}
	}
	return st
}

// buyFirstFleet has a scaler that is held back by nothing but bounds and caps
// buy its first wish, from a cloud in which servers serve at once.
func (st *stage) buyFirstFleet(runner *sim.Runner) {
	configured := *st.group
	st.group.ScaleOut, st.group.ScaleIn.Enabled = config.ScaleOut{}, false
	st.group.Warmup = time.Hour // an average is not read again in the same instant
	if st.has(config.Utilization) {
		first := st.firstChoice()
		st.group.Server.Types = []string{first.Type}
		st.world.AddServer(st.group.Name, first.Location, 0) // it needs a server to be an average of
		st.group.Server.Types = configured.Server.Types
	}
	runner.Start()
	runner.Run(0)
	runner.Kill()
	*st.group, st.cloud.Boot, st.begun = configured, st.options.Boot, true
}

func (st *stage) reading(policy *config.Policy) sim.Reading {
	load := st.loads[policy.Name]
	return func(now time.Time) (float64, error) {
		value, _ := load.At(now)
		if policy.Kind == config.Utilization {
			value = st.average(value)
		}
		if math.IsNaN(value) {
			return 0, errNoReading
		}
		return value, nil
	}
}

// average spreads a load over the servers that serve now. A full server reads no higher.
func (st *stage) average(load float64) float64 {
	serving := 0.0
	for _, machine := range st.cloud.Machines(st.group.Name) {
		if machine.Works() {
			serving++
		}
	}
	switch {
	case serving == 0:
		return math.NaN()
	case st.begun && st.options.Full > 0:
		return min(load/serving, st.options.Full)
	}
	return load / serving
}

// servers reads the cloud's ledger. What happened in the very last instant is past the end.
func (st *stage) servers() []server {
	by := func(t, end time.Time) *time.Time {
		if t.IsZero() || !t.Before(end) {
			return nil
		}
		return &t
	}
	servers := make([]server, 0, len(st.cloud.Ledger()))
	for _, m := range st.cloud.Ledger() {
		if !m.Created.Before(st.to) {
			continue
		}
		life := status.Lifetime{Created: m.Created, Serving: by(m.Serving, st.to), Leaving: by(m.Leaving, st.to), Deleted: by(m.Deleted, st.to)}
		if life.Leaving == nil {
			life.Leaving = life.Deleted
		}
		if life.Leaving != nil {
			life.Serving = by(m.Serving, *life.Leaving)
		}
		for _, span := range m.Breaks {
			life.Breaks = append(life.Breaks, status.Break(span))
		}
		servers = append(servers, server{life, m.Choice()})
	}
	return servers
}
