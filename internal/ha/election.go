// Package ha elects one of several daemons through a Nomad variable lock, keeps
// the others from writing, and carries pins and pauses from leader to leader.
package ha

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"autoscaled/internal/nomad"
	"autoscaled/internal/plan/memory"
)

const (
	// Nomad gives a silent holder's lock away after 2 × ttl + lockDelay, which is 25 s.
	ttl       = 10 * time.Second
	lockDelay = 5 * time.Second
	// leaseLength is the part of that which Nomad promises. The rest is for writes still on their way.
	leaseLength = ttl + lockDelay
	// beat is the pause between renewals, and between a follower's attempts.
	beat = 2 * time.Second
	// farewell bounds each call that is made while the daemon stops.
	farewell = time.Second
)

var errLeaseOver = errors.New("the lease ran out")

// Variables is what an election needs of nomad.Variables.
type Variables interface {
	Acquire(ctx context.Context, holder string, ttl, delay time.Duration) (nomad.Lease, error)
	Renew(ctx context.Context, lease nomad.Lease) error
	Release(ctx context.Context, lease nomad.Lease) error
	Holder(ctx context.Context) (string, error)
	Load(ctx context.Context) (json.RawMessage, uint64, error)
	Store(ctx context.Context, document json.RawMessage, index uint64) (uint64, error)
}

// State is what a daemon knows of the election. The zero value is nothing yet.
type State struct {
	Leading bool
	// Leader is empty when none is known.
	Leader string
	// Error is why this daemon cannot take part, why its term has just ended or, while it leads, why renewals fail.
	Error string
}

// Election is one daemon's part in it. Set the exported fields before Run.
type Election struct {
	Self string
	// Variables is asked before each call, since a reload may bring a new token.
	Variables func() Variables
	// Stalled is asked before each renewal. An error ends the term: a leader that does no work must not keep the lock.
	Stalled func() error
	// Changed is told each new state once.
	Changed func(State)

	mu      sync.Mutex
	state   State
	stepped time.Time
	expiry  time.Time
	// cutOff is the last time in which this daemon could not take part. Only Run's goroutine uses it.
	cutOff memory.Span
}

// State returns the state, and when the election last came round.
func (e *Election) State() (State, time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state, e.stepped
}

func (e *Election) setState(state State) {
	e.mu.Lock()
	changed := state != e.state
	e.state, e.stepped = state, time.Now()
	e.mu.Unlock()
	if changed {
		e.Changed(state)
	}
}

// Run takes part until ctx ends. It calls lead for each term that this daemon
// wins, with a context that ends with the term, and keeps the lock until lead has returned.
func (e *Election) Run(ctx context.Context, lead func(context.Context, *Term)) {
	for {
		leader, err := e.stand(ctx, lead)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			e.cutOff.Extend(time.Now(), time.Minute)
			e.setState(State{Error: err.Error()})
		case leader == e.Self: // of a term that is over here, but not yet for Nomad
			e.setState(State{Error: "waiting for this daemon's earlier lock to lapse"})
		default:
			e.setState(State{Leader: leader})
		}
		if !pause(ctx) {
			return
		}
	}
}

// stand serves a term, or returns who does.
func (e *Election) stand(ctx context.Context, lead func(context.Context, *Term)) (leader string, err error) {
	// An attempt that is cut short may leave a lock that nobody can release.
	lingering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, giveUp) })()

	sent := time.Now()
	lease, err := e.Variables().Acquire(lingering, e.Self, ttl, lockDelay)
	if errors.Is(err, nomad.ErrConflict) {
		return e.Variables().Holder(ctx)
	}
	if err != nil {
		return "", err
	}
	e.setExpiry(sent.Add(leaseLength))
	err = e.serve(ctx, lease, lead)

	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	_ = e.Variables().Release(releasing, lease) // failing that, the lock lapses
	return "", err
}

// serve returns why the term ended.
func (e *Election) serve(ctx context.Context, lease nomad.Lease, lead func(context.Context, *Term)) error {
	ctx, end := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer e.setExpiry(time.Time{})
	defer end()

	term, err := openTerm(ctx, e)
	if err != nil {
		return err
	}
	e.setState(State{Leading: true, Leader: e.Self})
	running.Go(func() { lead(ctx, term) })
	running.Go(func() {
		for pause(ctx) {
			_ = term.Flush(ctx) // whoever gave a command has been told; this only tries again
		}
	})
	return e.renew(ctx, lease)
}

// renew rides out failures for as long as the lease lasts. A lease is counted from
// when its request was sent, so it ends here before it can end for Nomad.
func (e *Election) renew(ctx context.Context, lease nomad.Lease) error {
	state := State{Leading: true, Leader: e.Self}
	for pause(ctx) {
		if err := e.Stalled(); err != nil {
			return err
		}
		sent := time.Now()
		leased, cancel, err := e.leased(ctx, 0)
		if err != nil {
			return errLeaseOver
		}
		err = e.Variables().Renew(leased, lease)
		cancel()
		if errors.Is(err, nomad.ErrConflict) {
			return errors.New("the lock was lost")
		}
		if err == nil {
			e.setExpiry(sent.Add(leaseLength))
			state.Error = ""
		} else if state.Error == "" && ctx.Err() == nil {
			state.Error = err.Error()
		}
		e.setState(state)
	}
	return ctx.Err()
}

// pause reports whether a beat has passed before ctx ended.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(beat):
		return true
	}
}
