package ha

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"autoscaled/internal/nomad"
	"autoscaled/internal/scaler"
	"autoscaled/internal/status"
)

// cluster keeps a lock by Nomad's rules, on the test's virtual clock. The tests of the command use real Nomad.
type cluster struct {
	mu       sync.Mutex
	holder   string
	lapses   time.Time
	document json.RawMessage
	index    uint64
}

type fault int32

const (
	none fault = iota
	hangs
	fails
	losesReplies
	slow
)

// member is one daemon, and its link to the cluster.
type member struct {
	*Election
	cluster *cluster
	fault   atomic.Int32
	stalled atomic.Bool
	term    atomic.Pointer[Term]
	stop    func()
}

func join(t *testing.T, c *cluster, name string) *member {
	t.Helper()
	m := &member{cluster: c}
	m.Election = &Election{Self: name, Variables: func() Variables { return m }, Changed: func(State) {}}
	m.Stalled = func() error {
		if m.stalled.Load() {
			return errors.New("stalled")
		}
		return nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		m.Run(ctx, func(over context.Context, term *Term) {
			m.term.Store(term)
			<-over.Done()
			if m.stalled.Load() {
				<-ctx.Done()
			}
		})
	})
	m.stop = func() { cancel(); running.Wait() }
	t.Cleanup(m.stop)
	synctest.Wait()
	return m
}

func (m *member) suffer(f fault) { m.fault.Store(int32(f)) }

func (m *member) leads() bool { return m.term.Load() != nil && m.term.Load().Leads() }

func (m *member) call(ctx context.Context, do func(*cluster) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	f := fault(m.fault.Load())
	if f == fails || ctx.Err() != nil {
		return errors.New("no cluster leader")
	}
	var err error
	if f != hangs {
		m.cluster.mu.Lock()
		err = do(m.cluster)
		m.cluster.mu.Unlock()
	}
	switch f {
	case hangs:
		<-ctx.Done()
	case losesReplies:
		return errors.New("connection reset")
	case slow:
		select {
		case <-ctx.Done():
		case <-time.After(4 * time.Second):
		}
	}
	return errors.Join(err, ctx.Err())
}

func (m *member) Acquire(ctx context.Context, holder string, ttl, delay time.Duration) (nomad.Lease, error) {
	return nomad.Lease{}, m.call(ctx, func(c *cluster) error {
		if time.Now().Before(c.lapses) {
			return nomad.ErrConflict
		}
		c.holder, c.lapses = holder, time.Now().Add(2*ttl+delay)
		return nil
	})
}

func (m *member) holding(ctx context.Context, lapses time.Duration) error {
	return m.call(ctx, func(c *cluster) error {
		if c.holder != m.Self || time.Until(c.lapses) <= lockDelay {
			return nomad.ErrConflict
		}
		c.lapses = time.Now().Add(lapses)
		return nil
	})
}

func (m *member) Renew(ctx context.Context, _ nomad.Lease) error {
	return m.holding(ctx, 2*ttl+lockDelay)
}

func (m *member) Release(ctx context.Context, _ nomad.Lease) error { return m.holding(ctx, 0) }

func (m *member) Holder(ctx context.Context) (holder string, err error) {
	err = m.call(ctx, func(c *cluster) error { holder = c.holder; return nil })
	return holder, err
}

func (m *member) Load(ctx context.Context) (document json.RawMessage, index uint64, err error) {
	err = m.call(ctx, func(c *cluster) error { document, index = c.document, c.index; return nil })
	return document, index, err
}

func (m *member) Store(ctx context.Context, document json.RawMessage, index uint64) (uint64, error) {
	return index + 1, m.call(ctx, func(c *cluster) error {
		if index != c.index {
			return nomad.ErrConflict
		}
		c.document, c.index = document, index+1
		return nil
	})
}

// endless is a transport whose requests last until they are cut off.
type endless struct{ last context.Context }

func (e *endless) RoundTrip(request *http.Request) (*http.Response, error) {
	e.last = request.Context()
	return &http.Response{Body: http.NoBody}, nil
}

// send returns the request's context, or nil if it was not sent.
func (m *member) send(t *testing.T, method string, exceptGET bool) context.Context {
	var next endless
	if reply, err := m.Fence(&next, exceptGET).RoundTrip(httptest.NewRequestWithContext(context.Background(), method, "/", nil)); err == nil {
		t.Cleanup(func() { reply.Body.Close() })
	}
	return next.last
}

func pin(size int) map[string]scaler.Overrides {
	return map[string]scaler.Overrides{"web": {Pin: &status.Override{Size: size}}}
}

func TestNoTwoDaemonsEverHaveAWriteUnderWay(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) { writeUnderFaults(t, seed) })
	}
}

func writeUnderFaults(t *testing.T, seed uint64) {
	random, c := rand.New(rand.NewPCG(seed, 0)), &cluster{}
	members := []*member{join(t, c, "a"), join(t, c, "b"), join(t, c, "c")}
	writes := map[*member]context.Context{}
	for range 1200 {
		if random.IntN(20) == 0 {
			members[random.IntN(len(members))].suffer(fault(max(0, random.IntN(8)-3)))
		}
		time.Sleep(500 * time.Millisecond)
		for _, m := range members {
			if write := writes[m]; write == nil || write.Err() != nil {
				writes[m] = m.send(t, http.MethodPost, true)
			}
			for other, write := range writes {
				if other != m && writes[m] != nil && write != nil && write.Err() == nil {
					t.Fatalf("seed %d: %s writes, and so does %s", seed, m.Self, other.Self)
				}
			}
		}
	}
	for _, m := range members {
		m.suffer(none)
	}
	time.Sleep(35 * time.Second)
	if !slices.ContainsFunc(members, (*member).leads) {
		t.Errorf("seed %d: nobody leads once the faults have stopped", seed)
	}
}

func TestALeaderIsReplacedInTime(t *testing.T) {
	for within, leave := range map[time.Duration]func(*member){
		30 * time.Second: func(m *member) { m.suffer(hangs) },
		29 * time.Second: func(m *member) { m.stalled.Store(true) },
		5 * time.Second:  func(m *member) { m.stop() },
	} {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{}
			a, b := join(t, c, "a"), join(t, c, "b")
			time.Sleep(time.Minute)
			if state, _ := b.State(); state != (State{Leader: "a"}) || !a.leads() {
				t.Fatalf("the follower's state is %+v", state)
			}
			leave(a)
			time.Sleep(within)
			if a.leads() || !b.leads() {
				t.Errorf("no new leader within %v", within)
			}
		})
	}
}

func TestALeaderRidesOutAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := join(t, &cluster{}, "a")
		term := a.term.Load()
		a.suffer(fails)
		time.Sleep(9 * time.Second)
		if state, _ := a.State(); !state.Leading || state.Error == "" {
			t.Errorf("during the outage its state is %+v", state)
		}
		a.suffer(none)
		time.Sleep(time.Minute)
		if state, _ := a.State(); !term.Leads() || state.Error != "" {
			t.Errorf("after the outage its state is %+v", state)
		}
	})
}

func TestASlowWriteLastsAsLongAsTheLeaseIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := join(t, &cluster{}, "a")
		write := a.send(t, http.MethodPost, false)
		time.Sleep(time.Minute)
		if write.Err() != nil {
			t.Errorf("it was cut off under a lease: %v", context.Cause(write))
		}
		a.suffer(hangs)
		time.Sleep(leaseLength)
		synctest.Wait()
		if !errors.Is(context.Cause(write), errLeaseOver) {
			t.Errorf("after the lease its cause is %v", context.Cause(write))
		}
	})
}

func TestAFollowerMayOnlyRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{}
		join(t, c, "a")
		b := join(t, c, "b")
		read := b.send(t, http.MethodGet, true) != nil
		wrote := b.send(t, http.MethodDelete, true) != nil
		wroteByGET := b.send(t, http.MethodGet, false) != nil
		if !read || wrote || wroteByGET {
			t.Errorf("read %v, wrote %v, wrote by GET %v", read, wrote, wroteByGET)
		}
	})
}

func TestOverridesReachTheNextLeader(t *testing.T) {
	for _, f := range []fault{none, fails, losesReplies} {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{}
			a, b := join(t, c, "a"), join(t, c, "b")
			term := a.term.Load()
			a.suffer(f)
			if err := errors.Join(term.Offer(pin(3)), term.Flush(t.Context())); (err == nil) != (f == none) {
				t.Fatalf("with fault %d, Flush = %v", f, err)
			}
			a.suffer(none)
			time.Sleep(2 * beat)
			a.stop()
			time.Sleep(2 * beat)
			if got := b.term.Load().Overrides["web"].Pin; got == nil || got.Size != 3 {
				t.Errorf("with fault %d, the pin is %v", f, got)
			}
			if errors.Join(term.Offer(pin(4)), term.Flush(t.Context())) == nil {
				t.Error("a term that is over could still write")
			}
		})
	}
}

func TestALateWriteOfTheLastLeaderIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{}
		a, b := join(t, c, "a"), join(t, c, "b")
		time.Sleep(2 * beat)
		_, index, _ := a.Load(t.Context())
		a.stop()
		time.Sleep(3 * beat)

		_, err := a.Store(t.Context(), json.RawMessage(`{}`), index)

		if !b.leads() || !errors.Is(err, nomad.ErrConflict) {
			t.Errorf("b leads: %t; the late write: %v", b.leads(), err)
		}
	})
}

func TestUndoingACommandWhoseReplyWasLostIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := join(t, &cluster{}, "a")
		term := a.term.Load()
		a.suffer(losesReplies)
		_ = errors.Join(term.Offer(pin(3)), term.Flush(t.Context()))
		a.suffer(none)
		err := errors.Join(term.Offer(nil), term.Flush(t.Context()))
		if left, _ := Overrides(t.Context(), a); err != nil || left != nil {
			t.Errorf("Flush = %v, leaving %v", err, left)
		}
	})
}

func TestNobodyLeadsWithoutKnowingThePauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := join(t, &cluster{document: []byte(`{"overrides":7}`), index: 1}, "a")
		time.Sleep(time.Minute)
		if state, _ := a.State(); a.term.Load() != nil || !strings.Contains(fmt.Sprint(state), "damaged") {
			t.Errorf("the state is %+v", state)
		}
	})
}

func TestATermKnowsOfALongOutageOfNomadBeforeIt(t *testing.T) {
	for outage, known := range map[time.Duration]bool{40 * time.Second: false, 5 * time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			a := join(t, &cluster{}, "a")
			a.suffer(fails)
			time.Sleep(outage)
			a.suffer(none)
			ended := time.Now()
			time.Sleep(time.Minute)
			if cutOff := a.term.Load().CutOff; !a.leads() || (ended.Sub(cutOff.To).Abs() <= beat) != known {
				t.Errorf("after %s without Nomad, the term has %v", outage, cutOff)
			}
		})
	}
}
