package e2e_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/test/fakehetzner"
	"autoscaled/test/rig"
	"autoscaled/test/stack"
)

func TestALoadGrowsAGroupAndItsFallDrainsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, "max = 6")
	// It has our group's name and label, and a node, but another owner. Being empty, it would be the first to go.
	foreign := s.Cloud.Seed(fakehetzner.Server{Name: "web-foreign", Labels: fleet.Labels{fleet.LabelOwner: "staging", fleet.LabelGroup: "web"}})
	s.Nomad.ClientsFor(t, rig.ClientOptions{Name: foreign.Name, Pool: "staging"})
	s.run(0, "check")

	s.setLoad(4)
	dry := s.startDryRun()
	s.awaitNamed(dry, status.Create, 4)
	if writes, files := s.Cloud.Writes(), s.state(); len(writes) > 0 || len(files) > 0 {
		t.Fatalf("a dry run wrote %v and stored %v", writes, files)
	}

	live := s.start()
	four := s.awaitServing(4)
	s.submit(rig.Job{Name: "api", Count: 8}.Spec(), 8)
	s.submit(rig.Job{Name: "agent", Type: fleet.System}.Spec(), 4)

	// A second dry run starts beside the live daemon, which is paused so that the dry run speaks first.
	beside := s.startDryRun()
	s.awaitLog(beside, "web")
	s.run(0, "pause", "web")
	s.setLoad(2)
	named := s.awaitNamed(beside, status.Drain, 2)
	s.wantNoDrain()
	s.run(0, "resume", "web")

	two := s.awaitServing(2)
	s.awaitRunning("api", 8)
	s.awaitRunning("agent", 2)
	s.wantCreates(4)
	gone := slices.DeleteFunc(four, func(name string) bool { return slices.Contains(two, name) })
	if !slices.Equal(gone, named) {
		t.Errorf("%v are gone, but the dry run named %v", gone, named)
	}
	for _, action := range []status.ActionKind{status.Drain, status.Delete, status.Purge} {
		if got := s.awaitNamed(live, action, 2); !slices.Equal(got, gone) {
			t.Errorf("the log has a %s of %v, want %v", action, got, gone)
		}
	}

	if now := s.Cloud.Servers()[0]; !reflect.DeepEqual(now, foreign) {
		t.Errorf("the foreign server was %+v, and is %+v", foreign, now)
	}
	for _, write := range s.Cloud.Writes() {
		if write.Path == fmt.Sprint("/servers/", foreign.ID) {
			t.Errorf("the foreign server got %s", write)
		}
	}
	s.wantNoDrain()

	wantText(t, s.Cloud.Servers()[1].UserData, stack.UserDataSecret)
	for _, command := range []string{"check", "plan", "plan --json", "status", "status --json", "explain web", "history", "history --json"} {
		wantText(t, s.run(0, strings.Fields(command)...), "web")
	}
	wantText(t, s.metrics(), `autoscaled_size{group="web"} 2`)
	wantText(t, fmt.Sprint(s.state()), "state.json", gone[0])
}

func TestAPendingJobWakesOnlyItsOwnPool(t *testing.T) {
	t.Parallel()
	s := emptyPools(t)
	s.start()
	s.awaitServing(0)

	s.submit(rig.Job{Name: "api", Pool: "web"}.Spec(), 1)
	s.awaitServing(1)
	s.wantCreates(1)
	wantText(t, s.servers()[0], "web-")
	if waited := s.creates()[0].At.Sub(s.Cloud.Requests()[0].At); waited >= slowInterval {
		t.Errorf("the create request waited for the next interval: it came %s after the start", waited)
	}
}

const slowInterval = 30 * time.Second

// emptyPools has three groups with no servers, each for the node pool of its name.
func emptyPools(t testing.TB) *site {
	t.Helper()
	s := emptySite(t, stack.Options{Policy: documentedPolicy(t)})
	var groups strings.Builder
	for _, name := range []string{"batch", "web", "workers"} {
		rig.Must(t, s.Nomad.NewPool(t.Context(), name))
		fmt.Fprintf(&groups, "%smax = 3\nnomad.node_pool = %q\npolicy.jobs.kind = \"allocation\"\n\n", s.Group(name), name)
	}
	rig.Must(t, s.Configure(slowInterval, groups.String()))
	return s
}

// startDryRun starts a dry run of the same configuration. The test fails if it sends the cloud or Nomad anything but a read.
func (s *site) startDryRun() *rig.Daemon {
	s.t.Helper()
	configuration := s.read(stack.ConfigFile)
	for _, address := range []string{s.Cloud.Endpoint(), s.Nomad.Address} {
		target, err := url.Parse(address)
		rig.Must(s.t, err)
		guard := httptest.NewServer(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
				if r.In.Method != http.MethodGet {
					s.t.Errorf("a dry run sent %s %s", r.In.Method, r.In.URL)
				}
			},
			ErrorLog: log.New(io.Discard, "", 0), // it would report the stream that ends with the daemon
		})
		s.t.Cleanup(guard.Close)
		wantText(s.t, configuration, target.Host)
		configuration = strings.Replace(configuration, target.Host, guard.Listener.Addr().String(), 1)
	}
	rig.Must(s.t, s.Write("dry.toml", configuration))
	return s.start("--dry-run", "--config", "dry.toml")
}

// awaitNamed waits until the log has an action for so many servers, and returns their names.
func (s *site) awaitNamed(daemon *rig.Daemon, action status.ActionKind, count int) (names []string) {
	s.t.Helper()
	line := regexp.MustCompile(`server=(\S+) action=` + string(action) + ` outcome=(done|dry_run)`)
	rig.Eventually(s.t, func() error {
		names = nil
		for _, match := range line.FindAllStringSubmatch(daemon.Log(), -1) {
			names = append(names, match[1])
		}
		slices.Sort(names)
		names = slices.Compact(names)
		if len(names) != count {
			return fmt.Errorf("the log has a %s of %v, want %d servers", action, names, count)
		}
		return nil
	})
	return names
}

func (s *site) metrics() string {
	s.t.Helper()
	page, err := get(s.t.Context(), "http://"+s.Listen+"/metrics")
	rig.Must(s.t, err)
	s.wantNoSecret("/metrics", page)
	return page
}
