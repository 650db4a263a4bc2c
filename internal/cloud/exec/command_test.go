package exec_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"autoscaled/internal/cloud/exec"
	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/test/rig"
)

// script is an account whose command is a few lines of shell, in a folder of its own.
type script struct {
	*config.Config
	t *testing.T
}

func newScript(t *testing.T, lines string) script {
	cfg := configFor("sh", "-c", lines, "script")
	cfg.File = filepath.Join(t.TempDir(), "autoscaled.toml")
	return script{cfg, t}
}

func (s script) account() *exec.Account { return s.Clouds[0].Account.(*exec.Account) }

func (s script) open() fleet.Cloud {
	return s.openThrough(func(next http.RoundTripper) http.RoundTripper { return next })
}

// openThrough reads a first catalog without the script, so that the cloud can create whatever that does.
func (s script) openThrough(wrap func(http.RoundTripper) http.RoundTripper) fleet.Cloud {
	ready := false
	cloud := open(s.t, s.Config, func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
			if !ready {
				return &http.Response{Body: io.NopCloser(strings.NewReader(`{"error": {"kind": "unsupported"}}`))}, nil
			}
			return wrap(next).RoundTrip(r)
		})
	})
	_, err := cloud.Catalog(s.t.Context())
	rig.Must(s.t, err)
	ready = true
	return cloud
}

func (s script) path(name string) string { return filepath.Join(filepath.Dir(s.File), name) }

func (s script) read(name string) string {
	content, _ := os.ReadFile(s.path(name))
	return strings.TrimSpace(string(content))
}

func (s script) awaitLines(name string, count int) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if got := len(strings.Fields(s.read(name))); got != count {
			return fmt.Errorf("%s has %d lines, want %d", name, got, count)
		}
		return nil
	})
}

// awaitEnd waits for the process whose ID the script has written to the file child.
func (s script) awaitEnd() {
	const name = "child"
	s.t.Helper()
	s.awaitLines(name, 1)
	rig.Eventually(s.t, func() error {
		if stat, err := os.ReadFile("/proc/" + s.read(name) + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
			return fmt.Errorf("it still runs: %s", stat)
		}
		return nil
	})
}

var (
	marks     = fleet.Labels{fleet.LabelOwner: "prod", fleet.LabelGroup: "web"}
	ourServer = fleet.Server{ID: "7", Name: "web-a", Location: "rack1", Labels: marks}
	creation  = fleet.CreateRequest{
		Name: "web-a", Group: "web", Choice: fleet.Choice{Type: "small", Location: "rack1"}, Labels: marks,
		UserData: "#cloud-config\npassword: \"correct-horse-battery-staple\"\n",
	}
)

func wantError(t *testing.T, err error, kind fleet.ErrorKind, words string) {
	t.Helper()
	if fleet.KindOf(err) != kind || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %q: %v\nwant %q: %s", fleet.KindOf(err), err, kind, words)
	}
}

func TestACommandThatFailsLeavesAWriteInDoubtAndNoEmptyFleet(t *testing.T) {
	for lines, words := range map[string]string{
		`echo "no such host" >&2; exit 3`:             "exit status 3: no such host",
		`echo '{"servers": []}'; exit 1`:              "exit status 1",
		`echo "no such pool"; exit 3`:                 "exit status 3: no such pool",
		`kill -9 $$`:                                  "signal: killed",
		`true`:                                        "printed nothing",
		`echo null`:                                   "but printed: null",
		`echo "Domain started"; echo '{}'`:            "but printed: Domain started",
		`printf '\033[2J\n'`:                          "but printed: \ufffd[2J",
		`echo '{"servers": ['`:                        "not one JSON object",
		`echo '{"servers": []} {"servers": []}'`:      "not one JSON object",
		`echo '{"servers": [], "error": "it broke"}'`: "error has a JSON string where an object must be",
		`echo '{"error": {"kind": "oops"}}'`:          `error.kind is "oops"`,
		`yes`:                                         "printed more than 16 MiB",
		`seq 100000 >&2; exit 1`:                      "99999 100000",
	} {
		t.Run(lines, func(t *testing.T) {
			cloud := newScript(t, lines).open()
			_, err := cloud.List(t.Context())
			wantError(t, err, fleet.Unavailable, words)
			_, err = cloud.Create(t.Context(), creation)
			wantError(t, err, fleet.Unknown, words)
			wantError(t, cloud.Delete(t.Context(), ourServer), fleet.Unknown, words)
		})
	}
}

func TestAFailureCountsWhateverTheExitStatus(t *testing.T) {
	for kind, want := range map[string]fleet.ErrorKind{
		"stock": fleet.OutOfStock, "quota": fleet.OverQuota, "denied": fleet.Denied, "refused": fleet.Refused,
		"unavailable": fleet.Unavailable, "rate_limited": fleet.RateLimited, "not_found": fleet.Refused, "unsupported": fleet.Refused,
	} {
		for _, status := range []int{0, 1} {
			cloud := newScript(t, fmt.Sprintf(`echo '{"error": {"kind": %q, "message": "not today"}}'; exit %d`, kind, status)).open()
			_, err := cloud.Create(t.Context(), creation)
			wantError(t, err, want, "not today")
			_, err = cloud.List(t.Context())
			wantError(t, err, want, "not today")
		}
	}
}

func TestACallThatFailsEndsAllThatItStarted(t *testing.T) {
	const child = `sleep 600 & echo $! >child; `
	t.Run("at its timeout", func(t *testing.T) {
		t.Parallel()
		s := newScript(t, child+`trap "" TERM; echo '{"error": {"kind": "stock"}}'; wait`)
		s.Clouds[0].Timeout = time.Second
		var err error
		rig.Eventually(t, func() error { // on a busy machine, the time may be up before there is a child
			if _, err = s.open().Create(t.Context(), creation); s.read("child") == "" {
				return fmt.Errorf("it started nothing: %w", err)
			}
			return nil
		})
		wantError(t, err, fleet.Unknown, "took longer than 1s (cloud.lab.timeout)")
		s.awaitEnd()
	})
	t.Run("when it crashes", func(t *testing.T) {
		t.Parallel()
		s := newScript(t, child+"exit 1")
		_, err := s.open().Create(t.Context(), creation)
		wantError(t, err, fleet.Unknown, "exit status 1")
		s.awaitEnd()
	})
	t.Run("when a fence cuts it off", func(t *testing.T) {
		t.Parallel()
		s := newScript(t, child+"wait")
		lease, end := context.WithCancel(t.Context())
		cloud := s.openThrough(func(next http.RoundTripper) http.RoundTripper {
			return promhttp.RoundTripperFunc(func(r *http.Request) (*http.Response, error) { return next.RoundTrip(r.WithContext(lease)) })
		})
		ended := make(chan error)
		go func() { ended <- cloud.Delete(t.Context(), ourServer) }()
		s.awaitLines("child", 1)
		end()
		wantError(t, <-ended, fleet.Unknown, "was killed")
		s.awaitEnd()
		wantError(t, cloud.Delete(t.Context(), ourServer), fleet.Unavailable, "not run")
	})
}

func TestAProcessThatIsLeftBehindHoldsUpNoReply(t *testing.T) {
	t.Parallel()
	s := newScript(t, `(until [ -e end ]; do sleep 0.1; done) & echo $! >child; printf '\357\273\277{"servers": []}\r\n'`)
	_, err := s.open().List(t.Context())
	wantError(t, err, "", "")
	rig.Must(t, os.WriteFile(s.path("end"), nil, 0o600))
	s.awaitEnd()
}

func TestFourWritesRunAtOnceAndHoldUpNoRead(t *testing.T) {
	s := newScript(t, `[ $1 = list ] || { echo $$ >>running; sleep 600; }; echo '{"servers": []}'`)
	cloud := s.open()
	ctx, end := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	kinds := make([]fleet.ErrorKind, 6)
	for i := range kinds {
		calls.Go(func() { kinds[i] = fleet.KindOf(cloud.Delete(ctx, ourServer)) })
	}
	s.awaitLines("running", 4)
	_, err := cloud.List(t.Context())
	wantError(t, err, "", "")
	end()
	calls.Wait()
	slices.Sort(kinds)
	if fmt.Sprint(kinds) != "[unavailable unavailable unknown unknown unknown unknown]" {
		t.Errorf("the calls ended as %v", kinds)
	}
}

func TestTheCommandGetsOnlyWhatIsMeantForIt(t *testing.T) {
	for name, value := range map[string]string{"HOME": "/home/x", "LAB_KEY": "k", "NOMAD_TOKEN": "n", "HCLOUD_TOKEN": "h"} {
		t.Setenv(name, value)
	}
	s := newScript(t, `tr '\0' '\n' </proc/$$/environ >env; echo "$@" >args; cat >$2`)
	account := s.account()
	account.Command, account.Env = append(account.Command, "$HOME; x"), []string{"LAB_KEY", "LAB_UNSET"}
	s.Groups[0].Server.Networks, s.Groups[0].Server.DiskGB = []string{"lan"}, 40
	_, _ = s.open().Create(t.Context(), creation)
	for name, want := range map[string]string{
		"env":  "PATH=" + os.Getenv("PATH") + "\nHOME=/home/x\nLAB_KEY=k",
		"args": "$HOME; x create",
		"create": `{"protocol":1,"owner":"prod","location":"rack1","name":"web-a","type":"small","image":"debian",` +
			`"user_data":"#cloud-config\npassword: \"correct-horse-battery-staple\"\n","labels":{"autoscaled/group":"web","autoscaled/owner":"prod"},` +
			`"ssh_keys":[],"networks":["lan"],"firewalls":[],"placement_groups":[],"public_ipv4":false,"public_ipv6":false,"disk_gb":40}`,
	} {
		if got := s.read(name); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestErrorsShowNoSecret(t *testing.T) {
	rig.Need(t, "jq")
	t.Setenv("LAB_KEY", "hunter2-hunter2")
	for _, lines := range []string{
		`cat >&2; exit 1`,
		`jq -r .user_data`,
		`jq -j .user_data | base64 -w0 >&2; exit 1`,
		`jq '{error: {kind: "refused", message: .user_data}}'`,
		`jq '{error: {kind: .user_data}}'`,
		`jq '{server: (. + {id: "1", status: .user_data})}'`,
		`echo "the key $LAB_KEY is wrong" >&2; exit 1`,
	} {
		s := newScript(t, lines)
		s.account().Env = []string{"LAB_KEY"}
		_, err := s.open().Create(t.Context(), creation)
		if told := fmt.Sprint(err); !strings.Contains(told, "[redacted]") || strings.Contains(told, "horse") || strings.Contains(told, "hunter") {
			t.Errorf("%s: %s", lines, told)
		}
	}
}

func TestACommandThatCannotRunIsNamed(t *testing.T) {
	s := newScript(t, "")
	rig.Must(t, os.WriteFile(s.path("plain.sh"), nil, 0o600))
	for program, words := range map[string]string{
		s.path("lab.sh"):   "there is no such file",
		s.path("plain.sh"): "this user may not execute it; try chmod +x",
		"python3 lab.py":   "no shell splits it",
		"lab.sh":           `it is not in PATH; for a file beside the configuration, write "./lab.sh"`,
	} {
		s.account().Command = []string{program}
		_, err := s.account().Open(s.Config, s.Clouds[0], nil)
		wantError(t, err, fleet.Unknown, "cloud.lab.command: "+program+" cannot be run: "+words)
	}

	s.account().Command = []string{s.path("lab.sh")}
	for _, content := range []string{"#!/bin/sh\r\ntrue\r\n", "\ufeff#!/bin/sh\n"} {
		rig.Must(t, os.WriteFile(s.path("lab.sh"), []byte(content), 0o700))
		_, err := s.open().Create(t.Context(), creation)
		wantError(t, err, fleet.Unavailable, "first line must be #!")
	}
}
