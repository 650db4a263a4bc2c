package compat

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/test/fakehetzner"
	"autoscaled/test/rig"
	"autoscaled/test/stack"
)

// marks is what a release left in the cloud and in Nomad.
type marks struct {
	Servers []markedServer `json:"servers"`
	// Variables are the items of each, by its path.
	Variables map[string]map[string]string `json:"variables"`
}

type markedServer struct {
	ID        int64             `json:"id"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels"`
	DrainMeta map[string]string `json:"drain_meta,omitempty"`
}

// bearer names the server that has a label. The keys are spelt out, since they must not follow the code.
func (m marks) bearer(t *testing.T, label string) string {
	t.Helper()
	i := slices.IndexFunc(m.Servers, func(server markedServer) bool { return server.Labels[label] != "" })
	if i < 0 {
		t.Fatalf("the fixture has no server with %s", label)
	}
	return m.Servers[i].Name
}

func (s site) restore(left marks) {
	longAgo := time.Now().Add(-24 * time.Hour) // so that no server is on trial
	for _, server := range left.Servers {
		seeded := s.Cloud.Seed(fakehetzner.Server{Name: server.Name, Labels: server.Labels, Created: longAgo})
		s.Cloud.Edit(server.Name, func(edited *fakehetzner.Server) { edited.ID = server.ID })
		s.Machines.Boot(server.Name, "", seeded.IPv4)
	}
	for _, server := range left.Servers {
		rig.Eventually(s.t, func() error {
			node := s.node(server.Name)
			if node == nil || node.Status != api.NodeStatusReady {
				return fmt.Errorf("%s has not joined", server.Name)
			}
			if server.DrainMeta == nil {
				return nil
			}
			_, err := s.Nomad.API.Nodes().UpdateDrainOpts(node.ID, &api.DrainOptions{DrainSpec: &api.DrainSpec{}, Meta: server.DrainMeta}, nil)
			return err
		})
	}
	// A server that is in no balancer does not work, and none may leave in its favour.
	s.Cloud.SeedBalancer(fakehetzner.Balancer{
		Name: "front", Labels: map[string]string{"autoscaled/owner": "prod"},
		Targets:  []fakehetzner.Target{{Selector: "autoscaled/owner=prod,autoscaled/group=web,autoscaled/in-service=true"}},
		Services: []fakehetzner.Service{{Protocol: "http", ListenPort: 80, DestinationPort: 80}},
	})
	for path, items := range left.Variables {
		_, _, err := s.Nomad.API.Variables().Create(&api.Variable{Path: path, Items: items}, nil)
		rig.Must(s.t, err)
	}
}

// inherit sets up what the release left, and returns its groups with no wait for a drained node.
func inherit(t *testing.T, r release, program string) (site, marks, string) {
	s, left := newSite(t, program), decode[marks](t, r.read(t, "marks.json"))
	s.Cloud.Change(func(settings *fakehetzner.Settings) { settings.Backend = nil }) // nothing would answer a health check
	s.restore(left)
	return s, left, strings.Replace(r.read(t, "groups.toml"), `settle = "1h"`, `settle = "0s"`, 1)
}

// checkNewLeader has only the labels, the drain meta and the Nomad variables to go by.
func checkNewLeader(t *testing.T, r release, program string) {
	s, left, groups := inherit(t, r, program)
	plan := func(groups string) *status.Group {
		s.configure(groups)
		return decode[*status.Report](t, s.run("plan", "--json")).Group("web")
	}
	for _, server := range inPhase(plan(strings.Replace(groups, `team = "shop"`, `team = "other"`, 1)), fleet.Serving) {
		if server.Outdated == "" && server.Protected == "" {
			t.Errorf("the specification of %s is no longer read", server.Name)
		}
	}
	for _, server := range plan(groups).Servers {
		if server.Outdated != "" && server.Name != left.bearer(t, "autoscaled/replace") {
			t.Errorf("%s is taken for outdated: %s", server.Name, server.Outdated)
		}
		if server.Name == left.bearer(t, "autoscaled/leaving") && server.Phase != fleet.Draining {
			t.Errorf("the drain of %s is not recognised: it is %s", server.Name, server.Phase)
		}
	}
	s.start()
	s.wantSettled(left)
}

// checkUpgrade is one daemon that starts on the release's state folder, and is asked for its metrics and routes.
func checkUpgrade(t *testing.T, r release, program string) {
	s, left, groups := inherit(t, r, program)
	rig.Must(t, os.CopyFS(s.Path(stack.StateFolder), os.DirFS(r.path("state"))))
	s.configure(strings.Replace(groups, "enabled = true", "enabled = false", 1))
	daemon := s.start()
	s.wantSettled(left)

	s.configure("a mistake, which gives the last metrics a value")
	rig.Must(t, daemon.Signal(syscall.SIGHUP))
	var page string
	rig.Eventually(t, func() error {
		page = s.request("listen GET /metrics")
		if !strings.Contains(page, `kind="reload"`) {
			return fmt.Errorf("no refused reload in:\n%s", page)
		}
		return nil
	})
	r.offers(t, "metrics.txt", metricsIn(page))
	for _, route := range r.lines(t, "routes.txt") {
		s.request(strings.ReplaceAll(route, "SERVER", left.bearer(t, "autoscaled/protect")))
	}
}

// wantSettled wants the release's commands in force, its removal and its replacement finished, and nothing bought.
func (s site) wantSettled(left marks) {
	t := s.t
	t.Helper()
	s.await(func(web *status.Group) bool {
		return len(web.Servers) == 2 && s.node(left.bearer(t, "autoscaled/leaving")) == nil
	})
	report := decode[*status.Report](t, s.run("status", "--json"))
	web := report.Group("web")
	if web.Pin == nil || web.Pin.Size != 2 || report.Group("idle").Pause == nil || len(report.Problems) > 0 {
		t.Errorf("the pin is %+v, the pause %+v, and the problems %v", web.Pin, report.Group("idle").Pause, report.Problems)
	}
	for _, server := range web.Servers {
		if server.Name != left.bearer(t, "autoscaled/replaces") && server.Protected == "" {
			t.Errorf("%s is neither the replacement nor protected, and has stayed", server.Name)
		}
	}
	if slices.ContainsFunc(s.Cloud.Writes(), func(write fakehetzner.Request) bool { return write.Path == "/servers" }) {
		t.Error("a server was bought")
	}
}

// request wants status 200 for a line of routes.txt: "listen" or "socket", a method, a path and perhaps a body.
func (s site) request(route string) string {
	s.t.Helper()
	parts := append(strings.Fields(route), "")
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if parts[0] == "socket" {
			network, address = "unix", s.Path(stack.StateFolder+"/control.sock")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}}
	request, err := http.NewRequestWithContext(s.t.Context(), parts[1], "http://"+s.Listen+parts[2], strings.NewReader(parts[3]))
	rig.Must(s.t, err)
	reply, err := client.Do(request)
	rig.Must(s.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		s.t.Errorf("%s: %s %v\n%s", route, reply.Status, err, body)
	}
	return string(body)
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE (autoscaled_.*)`)
	metricLine  = regexp.MustCompile(`(?m)^(autoscaled_\w+)\{(.*)\} `)
	metricLabel = regexp.MustCompile(`(\w+)="`)
)

// metricsIn lists each metric with its type, and with each of its labels.
func metricsIn(page string) (lines []string) {
	for _, declared := range metricType.FindAllStringSubmatch(page, -1) {
		lines = append(lines, declared[1])
	}
	for _, series := range metricLine.FindAllStringSubmatch(page, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(series[2], -1) {
			lines = append(lines, series[1]+"{"+label[1]+"}")
		}
	}
	return lines
}
