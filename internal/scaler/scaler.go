// Package scaler keeps jobs and groups at their size: it observes, has package plan
// decide, records the intent, and acts. Scaler is that loop as a state machine
// with no clock or goroutine of its own, so that a simulation can drive it;
// Loop runs one in real time.
package scaler

import (
	"context"
	"maps"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/explain"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

type (
	// Memory is what the scaler keeps between evaluations. It encodes as JSON.
	Memory = memory.Memory
	// Overrides are an operator's pause and pin of one group.
	Overrides = memory.Overrides
	// Self is how the daemon recognises the server that it runs on.
	Self = fleet.Self
)

// Options set up a Scaler or a Loop.
type Options struct {
	Config  *config.Config
	Systems Systems
	// Memory is what Save was last given; nil when there is none.
	Memory *Memory
	// DryRun makes every group a dry run.
	DryRun bool
	Self   Self
	// Decommission, if set, has it remove those servers, and scale no group.
	Decommission *state.Decommission
	// Seed makes the names of new servers. Each process needs another.
	Seed uint64
	// Save, if set, begins to store the memory. It must not block, or keep the pointer.
	// Actions and commands call what it returns, on any goroutine, to wait a short while for the outcome.
	Save func(*Memory) (stored func() error)
	// Emit, if set, is told each change once. It must not block.
	Emit func(status.Event)
	// Evaluated, if set, is told each evaluation's plan. It must not block, or change the plan.
	Evaluated func(*plan.Plan)
}

// Task is a few calls to the outside world.
type Task struct {
	Timeout time.Duration
	// Run may be called on any goroutine. What it returns hands the result to
	// the Scaler, and must be called where the Scaler's methods are.
	Run func(ctx context.Context) (finish func())
}

const (
	// gather is how long an evaluation waits for the reads that are in flight.
	gather = 250 * time.Millisecond
	// The memory is saved at least so often.
	saveEvery = time.Minute
)

// Scaler is the loop without a clock or goroutines of its own. It is not safe for concurrent use.
type Scaler struct {
	options Options
	clock   func() time.Time
	launch  func(Task)
	// once makes it wait for every system however slow, evaluate, and read nothing twice.
	once bool

	accounts map[string]*account
	nomad    source
	cluster  *fleet.Nomad
	probes   []*probe
	// sources are all of the above that are needed. The probes' follow the first systemSources.
	sources       []*source
	systemSources int
	// sequence orders the starts of reads against the ends of writes, which a clock may not tell apart.
	sequence uint64
	busy     map[action.Subject]*operation
	removing *removing

	// Ticks are whole intervals after firstTick.
	firstTick, nextTick time.Time
	// changed is when something first came in that has not been evaluated; zero if nothing has.
	changed   time.Time
	evaluated time.Time
	alarm     time.Time
	plan      *plan.Plan
	report    *status.Report

	memory *Memory
	saved  time.Time
	stored func() error // of the last save
}

// New returns a Scaler. Launch must not call a task's finish before it has returned itself.
func New(options Options, clock func() time.Time, launch func(Task)) *Scaler {
	s := &Scaler{
		options: options, clock: clock, launch: launch,
		nomad: newSource(), busy: map[action.Subject]*operation{}, memory: options.Memory,
		stored: func() error { return nil },
	}
	if s.memory == nil {
		s.memory = &Memory{}
	}
	s.Reload(options.Config, options.Systems)
	// Until the first evaluation, this says what is being waited for.
	s.plan, _ = plan.Make(s.snapshot(clock()), s.memory)
	return s
}

// Reload swaps the configuration and the systems that were set up from it.
func (s *Scaler) Reload(cfg *config.Config, systems Systems) {
	if s.options.Systems.Nomad == nil || systems.Nomad == nil {
		// What was read before it fell out of use would pass for the present.
		s.nomad, s.cluster = newSource(), nil
	}
	s.options.Config, s.options.Systems = cfg, systems
	s.options.Seed++ // a group that comes back counts its names from the start
	s.sources = nil
	if systems.Nomad != nil {
		s.sources = append(s.sources, &s.nomad)
	}
	s.reloadAccounts()
	s.systemSources = len(s.sources)
	s.keepProbes(s.requests())
	s.dropPartialRead()
	s.nextTick = time.Time{}
}

// requests returns those of the last plan that the present systems can answer.
func (s *Scaler) requests() []state.Request {
	if s.plan == nil || !s.options.Config.Jobs.Enabled() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.plan.Requests), func(r state.Request) bool { return r.Query != "" && s.options.Systems.Metrics == nil })
}

// Wake has the next Step read Nomad again.
func (s *Scaler) Wake() { s.nomad.wanted = true }

// Step starts the reads that are due, evaluates what has come in, and starts
// actions. Call it again at the time that it returns, and after any other
// method or any task's finish; one call may follow many of those.
func (s *Scaler) Step() time.Time {
	now := s.clock()
	ticked := !now.Before(s.nextTick)
	if ticked {
		interval := s.options.Config.Interval
		s.nextTick = s.nextTick.Add(interval)
		if !s.nextTick.After(now) {
			s.firstTick, s.nextTick = now, now.Add(interval)
		}
		s.stir()
	}
	if !s.alarm.IsZero() && !now.Before(s.alarm) {
		s.alarm, s.nomad.wanted = time.Time{}, true
		s.stir()
	}
	next := s.observe(now, ticked)

	switch gathered := s.changed.Add(gather); {
	case s.changed.IsZero(), s.once && s.gathering(now):
	case now.Before(gathered) && s.gathering(now):
		next = sooner(next, gathered)
	default:
		s.evaluate(now)
		next = s.observe(now, false)
	}
	return sooner(sooner(s.nextTick, s.alarm), next)
}

// stir notes that there is something to evaluate.
func (s *Scaler) stir() {
	if s.changed.IsZero() {
		s.changed = s.clock()
	}
}

// gathering reports whether a read is in flight that is worth waiting for.
func (s *Scaler) gathering(now time.Time) bool {
	for _, source := range s.sources {
		if source.reading && (s.once || now.Sub(source.started) < gather) {
			return true
		}
	}
	return false
}

func (s *Scaler) evaluate(now time.Time) {
	last := s.plan
	// A source that a reload has removed will never show an action's effect.
	maps.DeleteFunc(s.busy, func(_ action.Subject, op *operation) bool {
		return op.shownBy != nil && !slices.Contains(s.sources, op.shownBy)
	})
	s.plan, s.memory = plan.Make(s.snapshot(now), s.memory)
	if len(s.plan.Requests)+len(last.Requests) > 0 {
		s.keepProbes(s.plan.Requests)
	}
	s.report, s.changed, s.evaluated, s.alarm = nil, time.Time{}, now, s.plan.Next
	for _, source := range s.sources {
		if source.reading && source.awaited(now) {
			s.alarm = sooner(s.alarm, source.started.Add(firstAnswerWait))
		}
	}

	if s.options.Save != nil && (now.Sub(s.saved) >= saveEvery || s.plan.Unsettled(last)) {
		s.save()
	}
	if s.options.Emit != nil {
		for _, event := range explain.Events(s.plan, last) {
			s.options.Emit(event)
		}
	}
	if s.options.Evaluated != nil {
		s.options.Evaluated(s.plan)
	}
	for _, a := range s.plan.Actions {
		if !a.Dry {
			s.start(a)
		}
	}
	s.answerRemove(now)
}

func (s *Scaler) save() {
	if s.options.Save != nil {
		s.saved, s.stored = s.clock(), s.options.Save(s.memory)
	}
}

func (s *Scaler) snapshot(now time.Time) *state.Snapshot {
	cfg := s.options.Config
	// A longer gap means that the process was frozen, and saw nothing.
	elapsed := now.Sub(s.evaluated)
	if elapsed > 2*cfg.Interval+time.Second || elapsed < 0 {
		elapsed = 0
	}
	maxAge := cfg.Interval + time.Second

	snapshot := &state.Snapshot{
		Now: now, Elapsed: elapsed, Config: cfg,
		DryRun: s.options.DryRun, Self: s.options.Self, Seed: s.options.Seed,
		Accounts:     make(map[string]*state.Account, len(s.accounts)),
		Nomad:        state.Nomad{Read: s.readOf(&s.nomad, now, maxAge), Cluster: s.cluster},
		Readings:     make(map[state.Probe]state.Reading, len(s.probes)),
		Decommission: s.options.Decommission,
	}
	for _, p := range s.probes {
		snapshot.Readings[p.Probe] = state.Reading{Read: s.readOf(&p.source, now, p.maxAge(cfg.Interval)), Value: p.value, Samples: p.samples, Usage: p.usage}
	}
	for name, account := range s.accounts {
		snapshot.Accounts[name] = s.view(account, now)
	}
	if s.removing != nil && now.Before(s.removing.until) {
		snapshot.Remove = &s.removing.Remove
	}
	if len(s.busy) > 0 {
		snapshot.Busy = make(map[action.Subject]*action.Action, len(s.busy))
		for subject, op := range s.busy {
			snapshot.Busy[subject] = op.Action
		}
	}
	return snapshot
}

// Report describes the last evaluation. It is built when asked for.
func (s *Scaler) Report() *status.Report {
	if s.report == nil {
		s.report = explain.Report(s.plan)
	}
	return s.report
}

// Server describes one server. An unknown name is a fleet.NotFound error that offers the nearest.
func (s *Scaler) Server(name string) (*status.ServerDetail, error) {
	g, server, err := s.serverNamed(name)
	if err != nil {
		return nil, err
	}
	return explain.Server(s.plan, g, server), nil
}

func (s *Scaler) emit(event status.Event) {
	if s.options.Emit != nil {
		event.At = s.clock()
		s.options.Emit(event)
	}
}

// sooner returns the earlier of two times, where zero is never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
