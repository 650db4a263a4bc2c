package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/test/rig"
	"autoscaled/test/stack"
)

// site is this tree's program among real Nomad, real Prometheus and a fake cloud.
type site struct {
	*stack.Stack[*stack.Hetzner]
	t *testing.T
}

func newSite(t *testing.T, program string) site {
	t.Helper()
	rig.Need(t, "nomad")
	rig.Need(t, "prometheus")
	s, err := stack.Start(t.Context(), stack.StartHetzner, stack.Options{Program: program})
	rig.Must(t, err)
	t.Cleanup(s.Close)

	// A hook and a job that rests at 0, so that a release which has their metrics shows them.
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(hook.Close)
	rig.Must(t, s.Write("hook.url", hook.URL))
	job := rig.Job{Name: "shop", Max: 5, Policy: rig.Policy("vector(0)", "pass-through", "", time.Second, time.Second)}.Spec()
	job.TaskGroups[0].Count = new(0)
	rig.Must(t, s.Nomad.Submit(t.Context(), job))
	return site{s, t}
}

func (s site) configure(groups string) { rig.Must(s.t, s.Configure(time.Second, groups)) }

func (s site) run(args ...string) string {
	s.t.Helper()
	return output(s.t, s.Autoscaled(args...))
}

func (s site) start() *rig.Daemon {
	s.t.Helper()
	daemon, err := rig.StartDaemon(s.Autoscaled("run"), s.t.TempDir())
	rig.Must(s.t, err)
	s.t.Cleanup(func() {
		daemon.Kill()
		if s.t.Failed() {
			s.t.Log(daemon.Log())
		}
	})
	return daemon
}

func (s site) stop(daemon *rig.Daemon) {
	s.t.Helper()
	rig.Must(s.t, daemon.Signal(syscall.SIGTERM))
	rig.Must(s.t, daemon.Wait())
}

// await waits until the daemon has read the group web, and holds is true of it.
func (s site) await(holds func(web *status.Group) bool) (web *status.Group) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		var report status.Report
		out, _ := s.Autoscaled("status", "--json").CombinedOutput()
		if json.Unmarshal(out, &report) == nil {
			web = report.Group("web")
			if !web.Unread && holds(web) {
				return nil
			}
		}
		return fmt.Errorf("the status is still %s", out)
	})
	return web
}

// node returns nil if Nomad has none of that name.
func (s site) node(name string) *api.NodeListStub {
	s.t.Helper()
	nodes, _, err := s.Nomad.API.Nodes().List(nil)
	rig.Must(s.t, err)
	if i := slices.IndexFunc(nodes, func(node *api.NodeListStub) bool { return node.Name == name }); i >= 0 {
		return nodes[i]
	}
	return nil
}

func inPhase(group *status.Group, phase fleet.Phase) []status.Server {
	return slices.DeleteFunc(slices.Clone(group.Servers), func(server status.Server) bool { return server.Phase != phase })
}
