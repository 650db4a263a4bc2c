package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	"autoscaled/internal/status"
	"autoscaled/test/rig"
)

// hook is a webhook whose path the site's helpers watch for as a secret.
type hook struct {
	*httptest.Server
	mu sync.Mutex
	// faults answer the next requests, one each.
	faults []http.HandlerFunc
	tries  int
	bodies []string
}

const hookPath = "/hooks/address-that-must-stay-secret"

func (s *site) withHook(name, keys string, faults ...http.HandlerFunc) *hook {
	s.t.Helper()
	h := &hook{faults: faults}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != hookPath || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
			s.t.Errorf("the hook got %s %s %v", r.Method, r.URL, r.Header)
		}
		if fault := h.take(string(body)); fault != nil {
			fault(w, r)
		}
	}))
	s.t.Cleanup(h.Close)
	s.write(name+".url", h.URL+hookPath+"\n")
	s.edit("[cloud.hetzner]", fmt.Sprintf("[notify.%s]\nurl_file = \"%[1]s.url\"\n%s\n[cloud.hetzner]", name, keys))
	return h
}

func (h *hook) take(body string) (fault http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tries++
	if h.tries <= len(h.faults) {
		return h.faults[h.tries-1]
	}
	h.bodies = append(h.bodies, body)
	return nil
}

func (h *hook) taken() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.bodies, "\n")
}

func (h *hook) wantNotIn(t *testing.T, output string) {
	t.Helper()
	if strings.Contains(output, h.Listener.Addr().String()) || strings.Contains(output, "stay-secret") {
		t.Errorf("the hook's address is in:\n%s", output)
	}
}

func failsAndEchoes(w http.ResponseWriter, r *http.Request) {
	http.Error(w, "cannot POST "+r.Host+r.RequestURI, http.StatusInternalServerError)
}

func redirects(w http.ResponseWriter, r *http.Request) {
	http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
}

func hangs(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestAHookThatFailsHangsAndRecovers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hanging, scaled := make(chan struct{}), make(chan struct{})
	ops := s.withHook("ops", "", failsAndEchoes, redirects, func(w http.ResponseWriter, r *http.Request) {
		close(hanging)
		hangs(w, r)
	}, func(w http.ResponseWriter, r *http.Request) {
		select { // the problem stands until it has been looked at
		case <-scaled:
			failsAndEchoes(w, r)
		case <-r.Context().Done():
		}
	})
	pager := s.withHook("pager", `format = "json"`+"\n"+`events = ["problems"]`)
	daemon := s.start("--log-format", "json")
	s.awaitSize(2)
	rig.Eventually(t, func() error {
		select {
		case <-hanging:
			return nil
		default:
			return errors.New("the hook has not been tried three times")
		}
	})
	s.run(0, "pin", "web", "1")
	s.awaitSize(1)

	s.awaitReport(func(r *status.Report) bool { return len(r.Problems) == 1 && r.Problems[0].Kind == status.ProblemNotify })
	shown := s.run(0, "status") + s.run(0, "status", "--json") + s.run(0, "explain", "web") + s.awaitPage("/readyz", "^200") +
		s.awaitPage("/metrics", `^autoscaled_problems{group="",kind="notify"} 1`)
	wantMatch(t, shown, `notify.ops keep failing`, `^autoscaled_notify_queued_events{hook="ops"} 4$`)
	close(scaled)
	s.awaitPage("/metrics", `^autoscaled_notify_requests_total{hook="ops",outcome="failed"} 4$`)
	daemon.signal(syscall.SIGHUP) // which keeps the queue, and cuts the back-off short

	s.awaitReport(func(r *status.Report) bool { return len(r.Problems) == 0 })
	var first struct{ Text string }
	rig.Must(t, json.NewDecoder(strings.NewReader(ops.taken())).Decode(&first))
	wantMatch(t, first.Text, `\Aautoscaled prod, `, `^• Command by .+: Group web is pinned at 1`,
		`^• Group web: added 2 servers \(web-\w+, web-\w+\), \+0\.\d+ EUR/h\. Reason: .*should be 2`,
		`^• Group web: removed 1 server \(web-\w+\), -0\.\d+ EUR/h\. Reason: .*should be 1`, `^Total change in cost: \+0\.\d+ EUR/h`)

	s.run(0, "pause", "web")
	shown += s.run(0, "history") + s.run(0, "history", "--json")
	daemon.stop()
	wantMatch(t, ops.taken(), "web is paused")
	wantMatch(t, pager.taken(), `"name":"prod"`, `keep failing, and wait in a queue: it gave no answer in 10s","outcome":"failed","problem":"notify/ops"`, `Resolved: notify.ops`)
	wantMatch(t, daemon.Log(), "500 Internal Server Error", "redirects are not followed")
	if strings.Contains(pager.taken(), "paused") || strings.Count(ops.taken(), "added") != 1 {
		t.Errorf("told too much:\n%s\n%s", ops.taken(), pager.taken())
	}
	ops.wantNotIn(t, shown+daemon.Log()+ops.taken()+pager.taken())
}

func TestCheckSendsATestMessageOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	wantMatch(t, s.run(2, "check", "--notify"), `needs a \[notify.NAME\]`)
	ops := s.withHook("ops", "", failsAndEchoes)
	s.run(2, "check", "--notify", "--offline")
	shown := s.run(0, "check") + s.run(1, "check", "--notify") + s.run(0, "check", "--notify")
	wantMatch(t, ops.taken(), `\A{"text":"autoscaled prod: this is a test.*\z`)
	ops.Close()
	shown += s.run(1, "check", "--notify")
	s.write("ops.url", `"`+ops.URL+hookPath+`"`)
	shown += s.run(2, "check") + s.run(2, "run")
	wantMatch(t, shown, `^ok +notify.ops: url_file holds an address`, `^error +notify.ops: .* 500 `, `^ok +notify.ops: it took a test message`,
		`^error +notify.ops: .*connection refused`, `notify.ops.url_file: .*without quotes`)
	ops.wantNotIn(t, shown)
}

func TestADryRunAndAStandbySendNothing(t *testing.T) {
	t.Parallel()
	for name, ready := range map[string]func(*site) *process{
		"dry run": func(s *site) *process {
			daemon := s.start("--dry-run")
			daemon.awaitLog("would create")
			return daemon
		},
		"standby": func(s *site) *process {
			nomad := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
			s.t.Cleanup(nomad.Close)
			s.edit(`name = "prod"`, fmt.Sprintf("name = \"prod\"\nha.enabled = true\nnomad.address = %q", nomad.URL))
			return s.start()
		},
	} {
		s := newSite(t)
		ops := s.withHook("ops", "")
		daemon := ready(s)
		s.edit("min = 1", "mni = 1")
		daemon.signal(syscall.SIGHUP)
		daemon.awaitLog("kind=problem")
		daemon.stop()
		if ops.taken() != "" { // a stop sends all that is queued
			t.Errorf("a %s sent %s", name, ops.taken())
		}
	}
}
