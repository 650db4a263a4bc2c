package scaler

import (
	"context"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// So many of the jobs' probes are started at once, for each system. One that is slow stops counting,
// so that a few bad queries keep no other job from being read.
const probesAtOnce, slowProbe = 16, time.Second

// probe is one thing that is read, however many policies and checks have it.
type probe struct {
	source
	// Request is what the jobs ask, taken together. Its Every is zero while none does.
	state.Request
	// ofGroup says that a group has it, so it is read on every tick.
	ofGroup bool

	value   float64
	samples []float64
	usage   []fleet.Usage
}

// keepProbes makes the probes those of the groups' policies and of the jobs' requests.
func (s *Scaler) keepProbes(requests []state.Request) {
	known := make(map[state.Probe]*probe, len(s.probes))
	for _, p := range s.probes {
		known[p.Probe], p.Request, p.ofGroup = p, state.Request{Probe: p.Probe}, false
	}
	s.probes, s.sources = s.probes[:0], s.sources[:s.systemSources]
	keep := func(key state.Probe) *probe {
		p := known[key]
		if p == nil {
			p = &probe{source: newSource(), Request: state.Request{Probe: key}}
			known[key] = p
		}
		if p.Every == 0 && !p.ofGroup {
			s.probes, s.sources = append(s.probes, p), append(s.sources, &p.source)
		}
		return p
	}
	for _, group := range s.options.Config.Groups {
		for _, policy := range group.Policies {
			if policy.Query != "" {
				keep(state.Probe{Query: policy.Query}).ofGroup = true
			}
		}
	}
	for _, request := range requests {
		p := keep(request.Probe)
		if p.Every == 0 || request.Every < p.Every {
			p.Every = request.Every
		}
		p.After, p.Replicas = state.Later(p.After, request.After), request.Replicas
	}
}

// maxAge is how old a good reading may be. Where a group has the probe, the tick counts too.
func (p *probe) maxAge(tick time.Duration) time.Duration {
	if p.ofGroup {
		return tick + time.Second
	}
	return p.Every + time.Second
}

// observeProbes starts the reads that are due, and returns when the next will be. The jobs' are due on a grid
// that the ticks lie on, so that readings come together, and one evaluation follows them all.
func (s *Scaler) observeProbes(now time.Time, ticked bool) (next time.Time) {
	var due []*probe
	flying := map[bool]int{}
	for _, p := range s.probes {
		if ticked && p.ofGroup {
			s.readProbe(p)
		}
		if p.Every == 0 {
			continue
		}
		slot := s.firstTick.Add(now.Sub(s.firstTick).Truncate(p.Every))
		next = sooner(next, slot.Add(p.Every))
		switch {
		case p.reading:
			flying[p.Query == ""] += state.Rank(now.Sub(p.started) < slowProbe)
		case s.once && !p.ended.IsZero():
		case p.started.Before(slot) || p.started.Before(p.After):
			due = append(due, p)
		}
	}
	slices.SortStableFunc(due, func(a, b *probe) int { return a.started.Compare(b.started) })
	for _, p := range due {
		flying[p.Query == ""]++
		if flying[p.Query == ""] <= probesAtOnce {
			s.readProbe(p)
		} else {
			next = sooner(next, now.Add(slowProbe))
		}
	}
	return next
}

func (s *Scaler) readProbe(p *probe) {
	systems, what, replicas, timeout := s.options.Systems, p.Probe, p.Replicas, s.options.Config.Prometheus.Timeout
	if what.Query == "" {
		timeout = callTimeout
	}
	s.read(&p.source, timeout, func(ctx context.Context) (func(uint64), error) {
		var (
			samples []float64
			usage   []fleet.Usage
			value   float64
			err     error
		)
		switch {
		case what.Query == "":
			usage, err = systems.Nomad.Usage(ctx, replicas)
		case what.Window == 0 && what.Offset == 0:
			value, err = systems.Metrics.Query(ctx, what.Query)
		default:
			samples, err = systems.Metrics.Samples(ctx, what.Query, what.Window, what.Offset)
		}
		if err != nil {
			return nil, err
		}
		return func(uint64) { p.value, p.samples, p.usage = value, samples, usage }, nil
	})
}

// settled reports whether there has been an evaluation with an answer, good or bad, for every probe that it asks for.
func (s *Scaler) settled() bool {
	return !s.evaluated.IsZero() && s.changed.IsZero() && !slices.ContainsFunc(s.probes, func(p *probe) bool { return p.ended.IsZero() })
}
