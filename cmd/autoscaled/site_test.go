package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"autoscaled/internal/status"
	"autoscaled/test/fakehetzner"
	"autoscaled/test/rig"
)

const (
	cloudToken = "token-that-must-stay-secret"
	userData   = "user-data-that-must-stay-secret"
)

// site is a folder with a configuration, and the cloud and load that it names.
type site struct {
	t       *testing.T
	dir     string
	address string // of /metrics
	env     []string
	cloud   *fakehetzner.API
	// load is what every query gives. Prometheus is down while it is negative.
	load *atomic.Int64
}

const siteConfig = `name = "prod"
interval = "1s"
state_dir = "state"
listen = %q

[prometheus]
address = %q

[cloud.hetzner]
endpoint = %q
` + "\n%s"

func plainGroup(name string) string {
	return `[group.` + name + `]
min = 1
max = 5
trial = "0s"
server = { types = ["cx33"], locations = ["fsn1"], image = "ubuntu-24.04", user_data = "` + userData + `" }
nomad.enabled = false
scale_in = { hold = "0s", keep_paid_hour = false, max_step = "100%" }
policy.load = { kind = "demand", query = "load" }
`
}

// newSite has a group, web, whose load asks for two servers.
func newSite(t *testing.T) *site {
	t.Helper()
	settings := fakehetzner.Defaults()
	settings.Token = cloudToken
	cloud, err := fakehetzner.Start(settings)
	rig.Must(t, err)
	t.Cleanup(cloud.Close)
	load := new(atomic.Int64)
	load.Store(2)
	return siteOn(t, cloud, load)
}

func siteOn(t *testing.T, cloud *fakehetzner.API, load *atomic.Int64) *site {
	t.Helper()
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if load.Load() < 0 {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"scalar","result":[0,"%d"]}}`, load.Load())
	}))
	t.Cleanup(prometheus.Close)
	ports, err := rig.ClaimPorts(t.Context())
	rig.Must(t, err)
	t.Cleanup(func() { ports.Close() })

	s := &site{t: t, dir: t.TempDir(), address: fmt.Sprintf("127.0.0.1:%d", ports.Numbers[0]), cloud: cloud, load: load}
	s.env = []string{"HCLOUD_TOKEN=" + cloudToken}
	s.write("autoscaled.toml", fmt.Sprintf(siteConfig, s.address, prometheus.URL, cloud.URL, plainGroup("web")))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(s.path(name))
	rig.Must(s.t, err)
	return string(content)
}

func (s *site) write(name, content string) {
	s.t.Helper()
	rig.Must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	rig.Must(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) edit(old, replacement string) {
	s.t.Helper()
	content := s.read("autoscaled.toml")
	wantMatch(s.t, content, regexp.QuoteMeta(old))
	s.write("autoscaled.toml", strings.Replace(content, old, replacement, 1))
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "autoscaled", args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// run wants a command to end with that status, and returns all that it printed.
func (s *site) run(exit int, args ...string) string {
	s.t.Helper()
	cmd := s.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit || bytes.Contains(out, []byte("stay-secret")) {
		s.t.Fatalf("%q ended with %v, want status %d and no secret:\n%s", args, err, exit, out)
	}
	return string(out)
}

// awaitReport waits for a status that holds.
func (s *site) awaitReport(holds func(*status.Report) bool) *status.Report {
	s.t.Helper()
	var report *status.Report
	rig.Eventually(s.t, func() error {
		out, _ := s.command("status", "--json").CombinedOutput()
		report = new(status.Report)
		if json.Unmarshal(out, report) != nil || !holds(report) {
			return fmt.Errorf("the status is still %s", out)
		}
		return nil
	})
	return report
}

// awaitSize waits until the daemon and the cloud agree that web has so many servers.
func (s *site) awaitSize(size int) *status.Group {
	s.t.Helper()
	return s.awaitReport(func(r *status.Report) bool {
		web := r.Group("web")
		return web.Size == size && len(web.Servers) == size && len(web.Actions) == 0 && len(s.cloud.Servers()) == size
	}).Group("web")
}

// awaitPage waits for a page of the daemon's that matches, status line included.
func (s *site) awaitPage(path, pattern string) (body string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		code, page, err := fetch(s.t, "http://"+s.address+path)
		body = page
		if err != nil {
			return err
		}
		return matches(fmt.Sprint(code, " ", page), pattern)
	})
	return body
}

func fetch(t *testing.T, url string) (code int, body string, err error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	rig.Must(t, err)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(content), err
}

func matches(text, pattern string) error {
	if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
		return fmt.Errorf("nothing matches %q in:\n%s", pattern, text)
	}
	return nil
}

func wantMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		rig.Must(t, matches(text, pattern))
	}
}

// process is a running daemon.
type process struct {
	*rig.Daemon
	t *testing.T
}

func (s *site) start(flags ...string) *process {
	s.t.Helper()
	daemon, err := rig.StartDaemon(s.command(append([]string{"run"}, flags...)...), s.t.TempDir())
	rig.Must(s.t, err)
	p := &process{Daemon: daemon, t: s.t}
	s.t.Cleanup(func() {
		p.Kill()
		if log := p.Log(); s.t.Failed() || strings.Contains(log, "stay-secret") || strings.Contains(log, "DATA RACE") {
			s.t.Errorf("the log of %s:\n%s", s.address, log)
		}
	})
	p.awaitLog("started")
	return p
}

func (p *process) awaitLog(pattern string) {
	p.t.Helper()
	rig.Eventually(p.t, func() error { return matches(p.Log(), pattern) })
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	rig.Must(p.t, p.Signal(signal))
}

// stop wants SIGTERM to end it with status 0.
func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	rig.Must(p.t, p.Wait())
}
