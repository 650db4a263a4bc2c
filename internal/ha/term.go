package ha

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"autoscaled/internal/nomad"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/scaler"
)

// document is the content of the shared variable, whose format item is its version.
type document struct {
	Overrides map[string]scaler.Overrides `json:"overrides,omitempty"`
}

// Overrides reads the pins and pauses that the last leader stored.
func Overrides(ctx context.Context, variables Variables) (map[string]scaler.Overrides, error) {
	overrides, _, err := load(ctx, variables)
	return overrides, err
}

func load(ctx context.Context, variables Variables) (map[string]scaler.Overrides, uint64, error) {
	content, index, err := variables.Load(ctx)
	if err != nil || content == nil {
		return nil, index, err
	}
	var doc document
	if err := json.Unmarshal(content, &doc); err != nil {
		return nil, 0, fmt.Errorf("the Nomad variable with the pins and pauses is damaged (%w); purge it", err)
	}
	return doc.Overrides, index, nil
}

// Term is one unbroken spell of leadership.
type Term struct {
	// Overrides are those that it began with.
	Overrides map[string]scaler.Overrides
	// CutOff is the last time before it in which Nomad could not be reached, if that was over a minute.
	CutOff memory.Span

	election *Election
	over     <-chan struct{}
	offered  atomic.Pointer[[]byte]

	flushing sync.Mutex
	// stored is nil at first, and after a write whose outcome is unknown.
	stored []byte
	index  uint64
}

func openTerm(ctx context.Context, e *Election) (*Term, error) {
	overrides, index, err := load(ctx, e.Variables())
	if err != nil {
		return nil, err
	}
	t := &Term{Overrides: overrides, election: e, over: ctx.Done(), index: index}
	if e.cutOff.To.Sub(e.cutOff.From) > time.Minute {
		t.CutOff = e.cutOff
	}
	// They are written again at the first flush, which voids any write of the last leader's that is still on its way.
	return t, t.Offer(overrides)
}

// Leads reports whether the term and its lease still run. A daemon that was frozen learns it here first.
func (t *Term) Leads() bool {
	_, cancel, err := t.leased(context.Background())
	if err == nil {
		cancel()
	}
	return err == nil
}

// leased keeps an old term from using a later one's lease.
func (t *Term) leased(ctx context.Context) (context.Context, context.CancelFunc, error) {
	select {
	case <-t.over:
		return nil, nil, errFenced
	default:
		return t.election.leased(ctx, 0)
	}
}

// Offer notes the overrides that are in force, to be stored shortly. It does not wait for Nomad.
func (t *Term) Offer(overrides map[string]scaler.Overrides) error {
	content, err := json.Marshal(document{Overrides: overrides})
	if err == nil {
		t.offered.Store(&content)
	}
	return err
}

// Flush returns once the latest offer is in Nomad.
func (t *Term) Flush(ctx context.Context) error {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	ctx, cancel, err := t.leased(ctx)
	if err != nil {
		return err
	}
	defer cancel()
	content := *t.offered.Load()
	if bytes.Equal(content, t.stored) {
		return nil
	}
	t.stored = nil
	variables := t.election.Variables()
	index, err := variables.Store(ctx, content, t.index)
	if errors.Is(err, nomad.ErrConflict) {
		// Inside the lease that is no other leader: a write of ours lost its reply, or somebody purged the variable.
		if _, index, err = variables.Load(ctx); err == nil {
			index, err = variables.Store(ctx, content, index)
		}
	}
	if err == nil {
		t.stored, t.index = content, index
	}
	return err
}
