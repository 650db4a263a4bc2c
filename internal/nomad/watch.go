package nomad

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/time/rate"
)

const (
	// gather lets the several events of one change cause one wake.
	gather = 100 * time.Millisecond
	// wakeGap is the least time between two wakes. After a burst of them, each cause wakes once in steadyGap.
	wakeGap, steadyGap = 500 * time.Millisecond, 10 * time.Second
	burst              = 20
	// silence is how long a stream may say nothing. Nomad sends a heartbeat every 10 s.
	silence = 45 * time.Second
	// The pause before connecting again doubles between these.
	firstPause, longestPause = time.Second, time.Minute
)

// Watch calls wake soon after something that can change a decision, until ctx ends: see interest.cause.
// It is only a hint to read sooner: while Nomad's event stream cannot be had, it is silent.
func (c *Client) Watch(ctx context.Context, wake func()) {
	var running sync.WaitGroup
	defer running.Wait()
	// Each cause has an allowance of its own, so that a busy one keeps no other waiting.
	var seen [causes]signal
	due := make(signal, 1)
	for i := range seen {
		seen[i] = make(signal, 1)
		running.Go(func() {
			for allowance := rate.NewLimiter(rate.Every(steadyGap), burst); seen[i].wait(ctx) && allowance.Wait(ctx) == nil && sleep(ctx, gather); {
				seen[i].clear()
				due.raise()
				sleep(ctx, wakeGap)
			}
		})
	}
	running.Go(func() { c.listen(ctx, func(why cause) { seen[why].raise() }) })
	for due.wait(ctx) {
		wake()
		sleep(ctx, wakeGap)
	}
}

// signal is a flag that can be waited for.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *Client) listen(ctx context.Context, notify func(cause)) {
	for pause := firstPause; ctx.Err() == nil; {
		began := time.Now()
		if changed := c.follow(ctx, notify); changed {
			continue
		}
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		sleep(ctx, pause+rand.N(pause/2))
		pause = min(2*pause, longestPause)
	}
}

// follow reads the event stream until it breaks, or other topics are wanted. Why it broke is left for Read to report.
func (c *Client) follow(ctx context.Context, notify func(cause)) (topicsChanged bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	c.otherTopics.clear()
	changed := make(chan bool, 1)
	go func() {
		changed <- c.otherTopics.wait(ctx)
		cancel()
	}()

	query := api.QueryOptions{Namespace: everyNamespace}
	if body, err := c.api.Raw().Response("/v1/event/stream?"+c.topics(), query.WithContext(asStream(ctx))); err == nil {
		defer body.Close()
		part := &limited{body, maxValueBytes}
		stream := json.NewDecoder(part)
		for first := true; ; first, part.left = false, maxValueBytes {
			var batch struct{ Events []event }
			if stream.Decode(&batch) != nil {
				break
			}
			watchdog.Reset(silence)
			if first {
				notify(nodeChanged) // anything may have happened while nobody listened
			}
			for _, e := range batch.Events {
				if why, matters := c.interest.Load().cause(&e); matters {
					notify(why)
				}
			}
		}
	}
	cancel()
	return <-changed
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
