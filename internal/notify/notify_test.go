package notify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

var usual = []config.Topic{config.TopicServers, config.TopicJobs, config.TopicProblems, config.TopicCommands}

func hook(name, address string) Hook {
	return Hook{&config.Notify{Name: name, Format: config.JSON, Events: usual}, "prod", fleet.Secret(address)}
}

// Paths choose the bench's answer.
const (
	works = "http://127.0.0.1/200"
	fails = "http://127.0.0.1/500"
	hangs = "http://127.0.0.1/hang"
)

// bench is a Notifier on synctest's clock, with itself for a network. Synctest fails a test that leaks a goroutine.
type bench struct {
	Notifier
	began time.Time
	log   bytes.Buffer

	guard    sync.Mutex
	tries    []int // in seconds
	taken    []message
	problems []string
	// answer, if set, replaces the path's.
	answer func(message) (code int, retryAfter string)
}

func onBench(t *testing.T, test func(*testing.T, *bench), hooks ...Hook) {
	t.Helper()
	network := client.Transport
	defer func() { client.Transport = network }()
	synctest.Test(t, func(t *testing.T) {
		b := &bench{began: time.Now()}
		client.Transport, b.Log = b, slog.New(slog.NewTextHandler(&b.log, nil))
		b.Emit = func(e status.Event) {
			b.guard.Lock()
			b.problems = append(b.problems, e.Message)
			b.guard.Unlock()
			b.Tell(e)
		}
		b.Use(hooks)
		defer b.Close()
		test(t, b)
	})
}

func (b *bench) RoundTrip(r *http.Request) (*http.Response, error) {
	var m message
	if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
		return nil, err
	}
	if r.URL.String() == hangs {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	b.guard.Lock()
	defer b.guard.Unlock()
	code, after := map[string]int{works: 200, fails: 500}[r.URL.String()], ""
	if b.answer != nil {
		code, after = b.answer(m)
	}
	b.tries = append(b.tries, int(time.Since(b.began).Seconds()))
	if code == http.StatusOK {
		b.taken = append(b.taken, m)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Retry-After": {after}}, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func (b *bench) say(messages ...string) {
	for _, message := range messages {
		b.Tell(status.Event{At: time.Now(), Kind: status.EventCommand, Message: message})
	}
}

func (b *bench) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// told has a string for each message that was taken.
func (b *bench) told() (told []string) {
	for _, m := range b.taken {
		var events []string
		for _, e := range m.Events {
			events = append(events, e.Message)
		}
		told = append(told, strings.Join(events, " "))
	}
	return told
}

func TestHalfAMinuteIsOneMessage(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.pass(100 * time.Second)
		b.say("a")
		b.pass(29 * time.Second)
		b.say("b")
		b.pass(2 * time.Second)
		b.say("c")
		b.pass(time.Hour)
		same(t, []string{"a b", "c"}, b.told())
		same(t, []int{130, 161}, b.tries)
	}, hook("ops", works))
}

func TestRetriesBackOffAndTheBacklogIsOneMessage(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.say("a")
		b.pass(59 * time.Second)
		same(t, nil, b.problems)
		b.say("b")
		b.pass(time.Second)
		const problem = "messages to notify.ops keep failing, and wait in a queue: it answered 500 Internal Server Error"
		same(t, []State{{Hook: "ops", Failed: 5, Queued: 2, Problem: problem}}, b.States())
		b.pass(14 * time.Minute)
		b.guard.Lock()
		b.answer = func(message) (int, string) { return 200, "" }
		b.guard.Unlock()
		b.pass(time.Hour)
		same(t, []int{30, 32, 36, 44, 60, 92, 156, 284, 540, 840, 1140}, b.tries)
		same(t, []string{"a b"}, b.told())
		same(t, []string{problem, "resolved: notify.ops takes messages again"}, b.problems)
		same(t, []State{{Hook: "ops", Sent: 1, Failed: 10}}, b.States())
	}, hook("ops", fails))
}

func TestRetryAfterIsObeyedWithinReason(t *testing.T) {
	for header, want := range map[string]int{
		"65": 95, "7.5": 37, "1e99": 3630, "Sat, 01 Jan 2000 00:02:00 GMT": 120, "0": 32, "-5": 32, "NaN": 32, "soon": 32,
	} {
		onBench(t, func(t *testing.T, b *bench) {
			b.answer = func(message) (int, string) { return []int{429, 200}[len(b.tries)], header }
			b.say("a")
			b.pass(2 * time.Hour)
			same(t, []int{30, want}, b.tries)
			same(t, nil, b.problems)
		}, hook("ops", works))
	}
}

func TestAHookThatHangsHoldsUpNothingAndTheOthersHearOfIt(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.say("a")
		b.pass(35 * time.Second)
		b.say("b")
		same(t, 35*time.Second, time.Since(b.began))
		b.pass(time.Minute)
		same(t, []string{"a", "b messages to notify.chat keep failing, and wait in a queue: it gave no answer in 10s"}, b.told())
		b.Use([]Hook{hook("ops", works)})
		b.pass(time.Minute)
		same(t, "resolved: notify.chat is no longer configured", b.told()[2])
		same(t, []State{{Hook: "ops", Sent: 3}}, b.States())
	}, hook("chat", hangs), hook("ops", works))
}

func TestAFullQueueKeepsProblemsAndOwnsUpToTheRest(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.Tell(status.Event{Kind: status.EventProblem, Outcome: status.Failed, Message: "down"})
		for i := range maxQueued + 9 {
			b.say(fmt.Sprint(i))
			b.pass(time.Second)
		}
		same(t, maxQueued, b.States()[0].Queued)
		b.Use([]Hook{hook("ops", works)})
		b.pass(0)
		m := b.taken[0]
		same(t, []string{"down", "10"}, []string{m.Events[0].Message, m.Events[1].Message})
		same(t, []int{10, 10}, []int{m.Dropped, b.States()[0].Dropped})
		same(t, true, strings.HasSuffix(m.Text, "Dropped from the queue: 10 events. See autoscaled history."))
	}, hook("ops", fails))
}

func TestAMessageThatIsTooLargeShrinksUntilItPasses(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.answer = func(m message) (int, string) { return map[bool]int{true: 413, false: 200}[len(m.Events) > 2], "" }
		b.say("a", "b", "c", "d", "e", "f", "g")
		b.pass(time.Minute)
		same(t, []string{"f g"}, b.told())
		same(t, 5, b.taken[0].Dropped)
	}, hook("ops", works))
}

func TestAReloadKeepsTheQueueAndItsTime(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.say("a")
		for i := range 20 {
			b.Use([]Hook{hook("ops", works), hook(fmt.Sprint("passing", i), works)})
			b.pass(time.Second)
		}
		b.pass(time.Minute)
		same(t, []string{"a"}, b.told())
		same(t, []int{30}, b.tries)
	}, hook("ops", fails))
}

func TestCloseSendsWhatIsQueuedButWaitsOnlySoLong(t *testing.T) {
	for _, after := range []time.Duration{0, 31 * time.Second} { // the second, with a request in flight
		onBench(t, func(t *testing.T, b *bench) {
			b.say("a")
			b.pass(after)
			b.Close()
			same(t, after+lastTry, time.Since(b.began))
			same(t, []string{"a"}, b.told())
			same(t, true, strings.Contains(b.log.String(), `gave up on 1 event that the webhook has not taken; see autoscaled history" hook=chat`))
		}, hook("chat", hangs), hook("ops", works))
	}
}

func TestAHookGetsItsGroupsAndKindsOfEvent(t *testing.T) {
	action := func(name, group, job string, kind status.ActionKind, outcome status.Outcome) status.Event {
		return status.Event{Kind: status.EventAction, Message: name, Group: group, Job: job, Action: kind, Outcome: outcome}
	}
	events := []status.Event{
		action("web", "web", "", status.Create, status.Done),
		action("db", "db", "", status.Delete, status.Done),
		action("api", "", "job/default/api/http", status.Scale, status.Done),
		action("job web", "", "job/default/web/http", status.Scale, status.Done),
		action("refused", "web", "", status.Create, status.Failed),
		action("dry", "web", "", status.Create, status.DryRun),
		action("skipped", "web", "", status.Delete, status.Skipped),
		action("step", "web", "", status.Register, status.Done),
		{Kind: status.EventDecision, Group: "web", Message: "decision"},
		{Kind: status.EventProblem, Message: "outage"},
		{Kind: status.EventReload, Message: "reload"},
	}
	for want, hook := range map[string]config.Notify{
		"web, db, api, job web, outage, reload": {Events: usual},
		"web, api, outage, reload":              {Events: usual, Groups: []string{"web", "job/api"}},
		"refused, outage":                       {Events: []config.Topic{config.TopicProblems, config.TopicFailures}},
	} {
		var got []string
		for _, e := range slices.DeleteFunc(slices.Clone(events), func(e status.Event) bool { return !wants(&hook, &e) }) {
			got = append(got, e.Message)
		}
		same(t, want, strings.Join(got, ", "))
	}
}
