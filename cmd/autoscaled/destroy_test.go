package main

import (
	"bufio"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/test/fakehetzner"
	"autoscaled/test/rig"
)

// stray adds a server of the group "old", which no configuration has.
func (s *site) stray(server fakehetzner.Server) fakehetzner.Server {
	server.Labels = fleet.Labels(server.Labels).With(fleet.LabelChange{Set: fleet.Labels{fleet.LabelOwner: "prod", fleet.LabelGroup: "old"}})
	return s.cloud.Seed(server)
}

// noNomad returns the address of a Nomad that is out of order.
func (s *site) noNomad() string {
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "No cluster leader", http.StatusInternalServerError)
	}))
	s.t.Cleanup(broken.Close)
	return broken.URL
}

func (s *site) wantServers(want ...string) {
	s.t.Helper()
	got := namesOf(s.cloud.Servers(), func(server fakehetzner.Server) string { return server.Name })
	if !slices.Equal(got, want) {
		s.t.Fatalf("the servers are %q, want %q", got, want)
	}
}

// interruptAt sends SIGINT to a command once it has printed the words.
func (s *site) interruptAt(words string, args ...string) {
	s.t.Helper()
	cmd := s.command(args...)
	out, err := cmd.StdoutPipe()
	rig.Must(s.t, err)
	cmd.Stderr = cmd.Stdout
	rig.Must(s.t, cmd.Start())
	var printed strings.Builder
	interrupt := sync.OnceValue(func() error { return cmd.Process.Signal(os.Interrupt) })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		printed.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), words) {
			rig.Must(s.t, interrupt())
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailed {
		s.t.Fatalf("it ended with %v:\n%s", err, &printed)
	}
	wantMatch(s.t, printed.String(), "interrupted.*run it again")
}

func TestDestroyChangesNothingUnlessItMay(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.stray(fakehetzner.Server{Name: "old-1"})
	wantMatch(t, s.run(exitUsage, "destroy", "web", "--yes"), "still has the group web")
	wantMatch(t, s.run(exitFailed, "destroy", "odl", "--yes"), `did you mean "old"`)
	wantMatch(t, s.run(exitUsage, "destroy", "old", "--undrained"), "^old-1 .* delete with no drain$", "add --yes")
	wantMatch(t, s.answer("no", exitFailed, "destroy", "old", "--undrained"), `Delete 1 server of group old for good\?`)
	s.env = append(s.env, "NOMAD_ADDR="+s.noNomad())
	wantMatch(t, s.run(exitFailed, "destroy", "old", "--yes", "--undrained"), "nomad: .*No cluster leader")
	s.wantNoWrites()
}

func TestDestroyWorksBesideADaemonOnceThatHasReloaded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.edit("[group.web]\n", plainGroup("old")+"[balancer.front]\nlocation = \"fsn1\"\nconnection_grace = \"1s\"\n"+
		"[[balancer.front.service]]\nprotocol = \"http\"\n[group.web]\nbalancers = [\"front\"]\n")
	daemon := s.start()
	web := s.awaitReport(func(r *status.Report) bool { return r.Group("old").Size == 2 && len(r.Balancers[0].Members) == 2 }).Group("web")
	s.edit(plainGroup("old"), "")
	wantMatch(t, s.run(exitFailed, "destroy", "old", "--yes", "--undrained"), "reload the daemon first")

	daemon.signal(syscall.SIGHUP)
	s.awaitReport(func(r *status.Report) bool { return len(r.Strays) == 2 })
	wantMatch(t, s.run(exitDone, "destroy", "old", "--yes", "--undrained"), "old-.* is gone", "^Destroyed old")
	members := s.cloud.Members("front")
	if len(s.cloud.Servers()) != 2 || len(members) != 2 || !slices.Contains(members, web.Servers[0].Name) {
		t.Errorf("the balancer has %q, and the cloud %+v", members, s.cloud.Servers())
	}
}

func TestDestroyLeavesBalancersFirstAndPutsNothingIn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.edit("[group.web]\n", "[balancer.theirs]\nexisting = \"theirs\"\nconnection_grace = \"1s\"\n"+
		"[balancer.unmade]\nlocation = \"fsn1\"\n[[balancer.unmade.service]]\nprotocol = \"http\"\n[group.web]\n")
	member, other := s.stray(fakehetzner.Server{Name: "old-1"}), s.cloud.Seed(fakehetzner.Server{Name: "other"})
	s.stray(fakehetzner.Server{Name: "old-2"})
	s.stray(fakehetzner.Server{Name: "old-3", Protected: true})
	s.stray(fakehetzner.Server{Name: "old-4", Status: "off"})
	s.cloud.SeedBalancer(fakehetzner.Balancer{Name: "theirs", Targets: []fakehetzner.Target{{Server: member.ID}, {Server: other.ID}}})
	s.cloud.SeedBalancer(fakehetzner.Balancer{Name: "old", Labels: map[string]string{fleet.LabelOwner: "prod"}})

	wantMatch(t, s.run(exitFailed, "destroy", "old", "--yes", "--undrained"),
		`(?s)took old-1 out of balancer theirs.*old-1: out of its balancers.*began to delete old-1`,
		"server old-3 was not deleted: the cloud protects it", "balancer old is kept until")
	s.wantServers("other", "old-3")

	s.cloud.Edit("old-3", func(server *fakehetzner.Server) { server.Protected = false })
	wantMatch(t, s.run(exitDone, "destroy", "old", "--yes", "--undrained"), `(?s)old-3 is gone.*deleted balancer old`)
	for _, write := range s.cloud.Writes() {
		if write.Method == http.MethodPost && !strings.HasSuffix(write.Path, "/remove_target") {
			t.Errorf("it sent %v", write)
		}
	}
	if members := s.cloud.Members("theirs"); len(s.cloud.Balancers()) != 1 || !slices.Equal(members, []string{"other"}) {
		t.Errorf("the balancers are %+v", s.cloud.Balancers())
	}
}

func TestDestroyTakesOnlyTheBalancerOfANameThatAGroupStillHas(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.cloud.Seed(fakehetzner.Server{Name: "web-1", Labels: map[string]string{fleet.LabelOwner: "prod", fleet.LabelGroup: "web"}})
	s.cloud.SeedBalancer(fakehetzner.Balancer{Name: "web", Labels: map[string]string{fleet.LabelOwner: "prod"}})
	s.cloud.SeedBalancer(fakehetzner.Balancer{Name: "theirs"})
	wantMatch(t, s.run(exitFailed, "destroy", "theirs", "--yes"), "nothing to destroy")
	wantMatch(t, s.run(exitDone, "destroy", "web", "--yes"), "^Balancer web .* is to be deleted", "^The group web is in the configuration, and stays")
	if writes := s.cloud.Writes(); len(writes) != 1 || s.cloud.Balancers()[0].Name != "theirs" {
		t.Errorf("it wrote %v", writes)
	}
}

func TestDestroyDrainsFirstAndLosesNoWork(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t)
	nomad := rig.NomadFor(t, rig.NomadOptions{})
	s.env = append(s.env, "NOMAD_ADDR="+nomad.Address)
	old := nomad.ClientsFor(t, rig.ClientOptions{Name: "old-1"})[0]
	s.stray(fakehetzner.Server{Name: "old-1"})
	s.cloud.Inject(fakehetzner.Fault{Route: "DELETE /servers/*", Do: func(fakehetzner.Request) {
		allocs, _, err := nomad.API.Nodes().Allocations(old.ID, nil)
		for _, alloc := range allocs {
			if !alloc.ClientTerminalStatus() {
				err = errors.Join(err, errors.New(alloc.Name+" still runs"))
			}
		}
		old.Kill()
		if err != nil {
			t.Errorf("at the delete: %v", err)
		}
	}})
	finished := s.path("finished")
	rig.Must(t, nomad.Submit(ctx, rig.Job{Name: "api"}.Spec()))
	rig.Must(t, nomad.Submit(ctx, rig.Job{Name: "report", Type: fleet.Batch, Script: "until [ -e " + finished + " ]; do sleep 0.2; done"}.Spec()))
	rig.Must(t, errors.Join(nomad.AwaitRunning(ctx, "api", 1), nomad.AwaitRunning(ctx, "report", 1)))

	const wrongMatch = "nomad.match = \"meta.server\"\n"
	s.edit("interval", wrongMatch+"interval")
	wantMatch(t, s.run(exitFailed, "destroy", "old", "--yes", "--undrained"), "^old-1 .* leave: .*match may be wrong")
	s.edit(wrongMatch, "")
	s.stray(fakehetzner.Server{Name: "old-2"})
	wantMatch(t, s.run(exitFailed, "destroy", "old", "--yes"),
		"server old-1 was not deleted: .*job api", "server old-2 was not deleted: it matches no Nomad node.*--undrained")
	s.wantNoWrites()
	s.cloud.Remove("old-2")

	stays := nomad.ClientsFor(t, rig.ClientOptions{Name: "stays"})[0]
	s.interruptAt("1 batch allocation to finish", "destroy", "old", "--yes")
	s.write("finished", "")
	s.cloud.Change(func(settings *fakehetzner.Settings) { settings.ActionDelay = time.Hour })
	s.interruptAt("began to delete old-1", "destroy", "old", "--yes")
	s.cloud.Finish()
	s.wantServers()
	wantMatch(t, s.run(exitDone, "destroy", "old", "--yes"), "purged the node of old-1")

	nodes, _, err := nomad.API.Nodes().List(nil)
	rig.Must(t, err)
	allocs, err := nomad.Running(ctx, "api")
	rig.Must(t, err)
	if len(nodes) != 1 || len(allocs) != 1 || allocs[0].NodeID != stays.ID {
		t.Errorf("Nomad has the nodes %+v and the allocations %+v", nodes, allocs)
	}
}

func TestDestroyLeavesAnOperatorsNodeAndPurgesThatOfAServerThatIsOff(t *testing.T) {
	t.Parallel()
	s, nomad := newSite(t), rig.NomadFor(t, rig.NomadOptions{})
	s.env = append(s.env, "NOMAD_ADDR="+nomad.Address)
	clients := nomad.ClientsFor(t, rig.ClientOptions{Name: "old-1"}, rig.ClientOptions{Name: "old-2"})
	s.stray(fakehetzner.Server{Name: "old-1"})
	s.stray(fakehetzner.Server{Name: "old-2", Status: "off"})
	s.stray(fakehetzner.Server{Name: "old-3"})
	clients[1].Kill()
	_, err := nomad.API.Nodes().ToggleEligibility(clients[0].ID, false, nil)
	rig.Must(t, err)

	wantMatch(t, s.run(exitFailed, "destroy", "old", "--yes", "--undrained"), "server old-1 was not deleted: an operator has cordoned", "purged the node of old-2")
	s.wantServers("old-1")
}
