package notify

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

const (
	// window is how long an event waits for others to share its message.
	window = 30 * time.Second
	// The pause after a failure doubles between these.
	shortestPause, longestPause = 2 * time.Second, 5 * time.Minute
	// A hook that has failed for this long is a problem.
	patience = 15 * time.Second
	// lastTry is less than the 5 s for which Nomad lets a task stop.
	lastTry = 3 * time.Second

	maxQueued       = 2000
	maxMessageBytes = 1000 // of one event
)

// sender delivers one hook's events.
type sender struct {
	log  *slog.Logger
	emit func(status.Event)
	// due is running whenever the queue has events.
	due     *time.Timer
	stopped <-chan struct{}
	stop    func()

	mu     sync.Mutex
	hook   Hook
	queue  []status.Event
	totals State // whose Queued counts only the events in flight
	// untold counts the dropped events that no message has owned up to.
	untold       int
	pause        time.Duration
	failingSince time.Time
}

func newSender(hook Hook, log *slog.Logger, emit func(status.Event)) *sender {
	ctx, stop := context.WithCancel(context.Background())
	return &sender{
		log: log.With("hook", hook.Name), emit: emit, due: time.NewTimer(window), stopped: ctx.Done(), stop: stop,
		hook: hook, totals: State{Hook: hook.Name},
	}
}

func (s *sender) use(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
	if s.pause > 0 {
		s.due.Reset(0) // the reload may have fixed it
	}
}

func (s *sender) add(event status.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !wants(s.hook.Notify, &event) {
		return
	}
	if len(s.queue) == 0 {
		s.due.Reset(window)
	}
	event.Message = text.Shorten(event.Message, maxMessageBytes)
	s.queue = append(s.queue, event)
	s.trim(maxQueued)
}

// trim drops the oldest events, but problems last.
func (s *sender) trim(most int) {
	for len(s.queue) > most {
		i := max(0, slices.IndexFunc(s.queue, func(e status.Event) bool { return e.Kind != status.EventProblem }))
		s.queue = slices.Delete(s.queue, i, i+1)
		s.untold++
		s.totals.Dropped++
	}
}

func (s *sender) state() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.totals
	state.Queued += len(s.queue)
	return state
}

func (s *sender) run() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		<-s.stopped
		time.AfterFunc(lastTry, cancel)
	}()
	for {
		select {
		case <-s.due.C:
			if change, ok := s.send(ctx); ok && ctx.Err() == nil {
				s.emit(change)
			}
		case <-s.stopped:
			s.send(ctx)
			if lost := s.state().Queued; lost > 0 {
				s.log.Warn("gave up on " + text.Count(lost, "event") + " that the webhook has not taken; see autoscaled history")
			}
			return
		}
	}
}

// send tries to deliver the whole queue as one message. It returns an event if that began or ended the hook's problem.
func (s *sender) send(ctx context.Context) (change status.Event, ok bool) {
	s.mu.Lock()
	if len(s.queue) == 0 {
		s.mu.Unlock()
		return change, false
	}
	hook, m := s.hook, message{Name: s.hook.installation, Events: s.queue, Dropped: s.untold}
	s.queue, s.untold, s.totals.Queued = nil, 0, len(m.Events)
	s.mu.Unlock()

	began := time.Now()
	err := hook.post(ctx, m)
	if err != nil {
		s.log.Warn("could not send a notification: " + err.Error())
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	wasProblem := s.totals.Problem != ""
	s.totals.Queued = 0
	if err == nil {
		s.totals.Sent++
		s.totals.Problem, s.pause, s.failingSince = "", 0, time.Time{}
		return problemEvent(hook.Name, status.Done, "resolved: notify."+hook.Name+" takes messages again"), wasProblem
	}
	s.totals.Failed++
	s.retry(m, err)
	s.failingSince = cmp.Or(s.failingSince, began)
	if time.Since(s.failingSince) < patience {
		return change, false
	}
	s.totals.Problem = "messages to notify." + hook.Name + " keep failing, and wait in a queue: " + err.Error()
	return problemEvent(hook.Name, status.Failed, s.totals.Problem), !wasProblem
}

// retry puts a message's events back, ahead of those that have come since.
func (s *sender) retry(m message, err error) {
	s.queue, s.untold = append(m.Events, s.queue...), s.untold+m.Dropped
	s.pause = min(max(2*s.pause, shortestPause), longestPause)
	wait, most := s.pause, maxQueued
	if refused, ok := errors.AsType[*refusal](err); ok {
		wait = max(wait, refused.retryAfter)
		if refused.code == http.StatusRequestEntityTooLarge { // or it would never pass
			most = (len(s.queue) + 1) / 2
		}
	}
	s.trim(min(most, maxQueued))
	s.due.Reset(wait)
}

func problemEvent(hook string, outcome status.Outcome, message string) status.Event {
	return status.Event{At: time.Now(), Kind: status.EventProblem, Problem: ownProblem(hook), Outcome: outcome, Message: message}
}
