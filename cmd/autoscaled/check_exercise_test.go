package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/test/fakehetzner"
	"autoscaled/test/rig"
)

var exerciseWeb = []string{"check", "--exercise", "web", "--yes"}

// exerciseUntilBooting starts an exercise whose server boots only when told to. Nothing reads what it prints later.
func (s *site) exerciseUntilBooting() *exec.Cmd {
	s.t.Helper()
	const words = "and not running"
	s.cloud.Change(func(settings *fakehetzner.Settings) { settings.BootDelay = time.Hour })
	cmd := s.command(exerciseWeb...)
	out, err := cmd.StdoutPipe()
	rig.Must(s.t, err)
	defer out.Close()
	cmd.Stderr = cmd.Stdout
	rig.Must(s.t, cmd.Start())
	var printed strings.Builder
	for lines := bufio.NewScanner(out); !strings.Contains(printed.String(), words); printed.WriteString(lines.Text() + "\n") {
		if !lines.Scan() {
			s.t.Fatalf("it never said %q:\n%s", words, &printed)
		}
	}
	return cmd
}

func TestAnExerciseBuysNothingUnlessItMay(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	wantMatch(t, s.run(exitUsage, "check", "--exercise", "wbe", "--yes"), `did you mean "web"`)
	wantMatch(t, s.run(exitUsage, "check", "--exercise", "", "--yes"), `no group ""`)
	wantMatch(t, s.run(exitUsage, append(exerciseWeb, "--offline")...), "--exercise buys a real server, and --offline contacts nothing")
	wantMatch(t, s.run(exitUsage, "check", "--exercise", "web"), "buys one cx33 in fsn1 at 0.0100 EUR an hour", "add --yes")
	wantMatch(t, s.answer("no", exitFailed, "check", "--exercise", "web"), `Buy it\? \[y/N\]`, "nothing was changed")
	s.edit("cx33", "cx34")
	wantMatch(t, s.run(exitFailed, exerciseWeb...), "no server was bought: group web has no type")
	s.edit("nomad.enabled = false", "")
	s.env = append(s.env, "NOMAD_ADDR="+s.noNomad())
	wantMatch(t, s.run(exitFailed, exerciseWeb...), "no server was bought: only Nomad can tell")
	s.edit("[cloud.hetzner]", "[cloud.hetzner]\nmax_servers = 0")
	wantMatch(t, s.run(exitFailed, exerciseWeb...), "no server was bought: cloud.hetzner.max_servers")
	s.wantNoWrites()
}

func TestAnExercisesServerHasNothingOfTheGroupsAndADaemonLeavesItAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.edit("image =", `labels = { role = "web" }, image =`)
	s.start()
	s.awaitSize(2)
	cmd := s.exerciseUntilBooting()
	server := s.cloud.Servers()[2]
	if _, marked := server.Labels[fleet.LabelGroup]; marked || server.Labels["role"] != "" || server.UserData != "" {
		t.Errorf("it bought %+v", server)
	}
	s.load.Store(3) // so that the daemon lists its servers
	s.awaitReport(func(r *status.Report) bool { return len(r.Strays) == 1 && r.Group("web").Size == 3 })
	s.cloud.Finish()
	rig.Must(t, cmd.Wait())
	if after := s.awaitSize(3); len(after.Problems) > 0 {
		t.Errorf("the group is now %+v", after)
	}
}

func TestAnExerciseDeletesItsServerWhateverFails(t *testing.T) {
	t.Parallel()
	for says, fault := range map[string]fakehetzner.Fault{
		"autoscaled: create: ":          {Route: "POST /servers", After: true, Drop: true},
		"autoscaled: label: .*readonly": {Route: "PUT /servers/*", Status: http.StatusForbidden, Code: "token_readonly"},
		"autoscaled: list: ":            {Route: "GET /servers", Status: http.StatusForbidden, Code: "forbidden"},
	} {
		s := newSite(t)
		if fault.After {
			s.cloud.Inject(fault)
		} else {
			s.cloud.Inject(fakehetzner.Fault{Route: "POST /servers", Do: func(fakehetzner.Request) { s.cloud.Inject(fault) }})
		}
		wantMatch(t, s.run(exitFailed, exerciseWeb...), says, "^ok +exercise: delete")
		s.wantServers()
	}
}

func TestASignalDeletesAnExercisesServerThoughItsOutputIsClosed(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		s := newSite(t)
		cmd := s.exerciseUntilBooting()
		rig.Must(t, cmd.Process.Signal(signal))
		s.cloud.Finish() // Hetzner deletes no server that is starting
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailed {
			t.Errorf("after %v it ended with %v", signal, err)
		}
		s.wantServers()
	}
}

func TestWhatAnExerciseLeavesIsNamedByCheckAndRemovedByDestroy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.env = append(s.env, "NOMAD_ADDR="+rig.NomadFor(t, rig.NomadOptions{}).Address)
	restore := s.cloud.Inject(fakehetzner.Fault{Route: "DELETE /servers/*", Status: http.StatusForbidden, Code: "forbidden"})
	wantMatch(t, s.run(exitFailed, exerciseWeb...), "autoscaled: delete: ", "^Server exercise-.* may be left.*destroy _exercise --undrained")
	restore()
	cmd := s.exerciseUntilBooting()
	rig.Must(t, cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	s.cloud.Finish()

	wantMatch(t, s.run(exitDone, "check"), "(^warning .* is from an exercise.*`autoscaled destroy _exercise --undrained`.*\n){2}")
	wantMatch(t, s.run(exitFailed, "adopt", "web", "--selector", fleet.LabelExercise, "--yes"), "_exercise")
	s.run(exitDone, "destroy", "_exercise", "--undrained", "--yes")
	s.wantServers()
}

func TestANodeThatJoinsAnExerciseIsDrainedFirstAndPurged(t *testing.T) {
	t.Parallel()
	ctx, s, nomad := t.Context(), newSite(t), rig.NomadFor(t, rig.NomadOptions{})
	s.env = append(s.env, "NOMAD_ADDR="+nomad.Address)
	s.edit("nomad.enabled = false", "")
	cmd := s.exerciseUntilBooting()
	joined := nomad.ClientsFor(t, rig.ClientOptions{Name: s.cloud.Servers()[0].Name})[0]
	finished := s.path("finished")
	rig.Must(t, nomad.Submit(ctx, rig.Job{Name: "api"}.Spec()))
	rig.Must(t, nomad.Submit(ctx, rig.Job{Name: "report", Type: fleet.Batch, Script: "until [ -e " + finished + " ]; do sleep 0.2; done"}.Spec()))
	rig.Must(t, errors.Join(nomad.AwaitRunning(ctx, "api", 1), nomad.AwaitRunning(ctx, "report", 1)))
	s.cloud.Inject(fakehetzner.Fault{Route: "DELETE /servers/*", Do: func(fakehetzner.Request) {
		allocs, _, err := nomad.API.Nodes().Allocations(joined.ID, nil)
		for _, alloc := range allocs {
			if !alloc.ClientTerminalStatus() || alloc.JobID == "report" && alloc.DesiredStatus != "run" {
				err = errors.Join(err, errors.New(alloc.Name+" still runs, or was stopped"))
			}
		}
		joined.Kill()
		if err != nil {
			t.Errorf("at the delete: %v", err)
		}
	}})

	s.cloud.Finish()
	rig.Eventually(t, func() error {
		if node, _, err := nomad.API.Nodes().Info(joined.ID, nil); err != nil || node.SchedulingEligibility != "ineligible" {
			return fmt.Errorf("the node is still eligible: %w", err)
		}
		return nil
	})
	s.write("finished", "")
	rig.Must(t, cmd.Wait())
	s.wantServers()
	if nodes, _, err := nomad.API.Nodes().List(nil); err != nil || len(nodes) > 0 {
		t.Errorf("Nomad has the nodes %+v, %v", nodes, err)
	}
}
