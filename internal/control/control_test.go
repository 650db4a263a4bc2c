package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// echo answers with what it was asked.
type echo struct{ commands chan status.Command }

func (echo) Report(context.Context) (*status.Report, error) { return &status.Report{Name: "prod"}, nil }

func (echo) History(_ context.Context, q status.HistoryQuery) ([]status.Event, error) {
	return []status.Event{{At: q.Since, Group: q.Group, Server: q.Server, Job: q.Job, Seconds: float64(q.Limit)}}, nil
}

func (echo) Samples(_ context.Context, span time.Duration, points int) (map[string][]status.Sample, error) {
	return map[string][]status.Sample{span.String(): {{Size: points}}}, nil
}

func (echo) Server(_ context.Context, name string) (*status.ServerDetail, error) {
	return nil, fleet.Errorf(fleet.NotFound, "no server %s", name)
}

func (echo) Bill(_ context.Context, q status.BillQuery) (*status.Bill, error) {
	return &status.Bill{From: q.Month, UnwatchedSeconds: q.Since.Seconds(), Notes: []string{q.Group}}, nil
}

func (e echo) Execute(_ context.Context, command status.Command) (string, error) {
	e.commands <- command
	return "Done.", nil
}

func socketPath(t *testing.T) string {
	t.Helper()
	t.Chdir(t.TempDir()) // a relative path is short enough everywhere
	return filepath.Join("run", "control.sock")
}

func listen(t *testing.T, path string) net.Listener {
	t.Helper()
	listener, err := Listen(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func serve(t *testing.T) (*Client, echo) {
	t.Helper()
	path, source := socketPath(t), echo{make(chan status.Command, 1)}
	go NewServer(source).Serve(listen(t, path)) //nolint:errcheck // it ends with the listener
	return NewClient(path), source
}

func TestQuestionsAndAnswersCrossTheSocketUnchanged(t *testing.T) {
	client, _ := serve(t)
	if report, err := client.Report(t.Context()); err != nil || report.Name != "prod" {
		t.Errorf("Report = %v, %v", report, err)
	}
	for _, query := range []status.HistoryQuery{{}, {Group: "a&b", Server: "../c d", Job: "job/shop/a?b/é", Since: time.Now(), Limit: 3}} {
		want, _ := echo{}.History(t.Context(), query)
		if got, err := client.History(t.Context(), query); err != nil || !cmp.Equal(got, want) {
			t.Errorf("History = %v, %v; want %v", got, err, want)
		}
	}
	if got, err := client.Samples(t.Context(), time.Hour, 7); err != nil || got["1h0m0s"][0].Size != 7 {
		t.Errorf("Samples = %v, %v", got, err)
	}
	for _, query := range []status.BillQuery{{Group: "a&b", Since: time.Hour}, {Month: time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC)}} {
		want, _ := echo{}.Bill(t.Context(), query)
		if got, err := client.Bill(t.Context(), query); err != nil || !cmp.Equal(got, want) {
			t.Errorf("Bill = %v, %v; want %v", got, err, want)
		}
	}
	if _, err := client.Server(t.Context(), "a/b?"); fleet.KindOf(err) != fleet.NotFound || err.Error() != "no server a/b?" {
		t.Errorf("Server = %v", err)
	}
}

type fixedReport struct {
	echo
	report *status.Report
}

func (f fixedReport) Report(context.Context) (*status.Report, error) { return f.report, nil }

func TestAReportOfAThousandJobsIsWellWithinTheLimit(t *testing.T) {
	report, clause := &status.Report{}, strings.Repeat("word ", 30)
	check := status.Policy{Name: "load", Kind: "target-value", Query: clause + clause, Value: new(71.5), Recommendation: new(4), Vote: status.VoteUp, Why: clause}
	for i := range 1000 {
		report.Jobs = append(report.Jobs, status.Job{
			Name: fmt.Sprint("job/default/web-", i, "/http"), Namespace: "default", ID: fmt.Sprint("web-", i), Group: "http", Reason: clause,
			Policies: []status.Policy{check, check, check}, Blockers: []status.Blocker{{Detail: clause}}, Warnings: []string{clause},
		})
	}
	path := socketPath(t)
	go NewServer(fixedReport{report: report}).Serve(listen(t, path)) //nolint:errcheck // it ends with the listener

	got, err := NewClient(path).Report(t.Context())

	sent, _ := json.Marshal(report)
	if received, _ := json.Marshal(got); err != nil || string(received) != string(sent) || len(sent) > maxReplyBytes/10 {
		t.Errorf("%d bytes of %d came, with %v", len(received), len(sent), err)
	}
	t.Logf("it has %d KiB", len(sent)>>10)
}

func TestTheKernelSaysWhoGaveACommand(t *testing.T) {
	client, source := serve(t)
	command := status.Command{Kind: status.Pin, Target: "web", Size: 3, For: time.Hour, By: "somebody else"}
	if done, err := client.Execute(t.Context(), command); err != nil || done != "Done." {
		t.Fatalf("Give = %q, %v", done, err)
	}
	command.By = UserName(os.Getuid())
	if runtime.GOOS != "linux" {
		command.By = unknownPeer
	}
	if got := <-source.commands; got != command {
		t.Errorf("got %+v, want %+v", got, command)
	}
}

func TestMalformedCommandsAreRefused(t *testing.T) {
	client, source := serve(t)
	for _, body := range []string{"", "[", `{"kind":"pin","by":"x"}`, `{"target":"` + strings.Repeat("x", maxCommandBytes) + `"}`} {
		_, err := call[receipt](t.Context(), client, http.MethodPost, routeCommands, []byte(body))
		if fleet.KindOf(err) != fleet.Refused || len(source.commands) > 0 {
			t.Fatalf("%.30q gave %v", body, err)
		}
	}
}

func TestAnUnknownRouteSuggestsAnotherRelease(t *testing.T) {
	client, _ := serve(t)
	if _, err := get[receipt](t.Context(), client, "/v2/report", nil); err == nil || !strings.Contains(err.Error(), "same release") {
		t.Errorf("got %v", err)
	}
}

func TestNoDaemonNamesTheSocketAndTheFix(t *testing.T) {
	path := socketPath(t)
	_, err := NewClient(path).Report(t.Context())
	if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "autoscaled run") {
		t.Errorf("got %v", err)
	}
}

func TestTheSocketIsNeverOpenToOthers(t *testing.T) {
	path := socketPath(t)
	defer syscall.Umask(syscall.Umask(0))
	listen(t, path)
	early, err := listenPrivately(t.Context(), "early.sock")
	if err != nil {
		t.Fatal(err)
	}
	defer early.Close()
	if info, err := os.Stat("early.sock"); err != nil || info.Mode()&0o077 != 0 {
		t.Errorf("when bound: %v, %v", info.Mode(), err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("in the end: %v, %v", info.Mode(), err)
	}
}

func TestADeepStateFolderStillHasItsSocket(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can reach a socket through an open folder")
	}
	path := filepath.Join(t.TempDir(), strings.Repeat("deep", 40), "control.sock")
	listener := listen(t, path)
	go NewServer(echo{}).Serve(listener) //nolint:errcheck // it ends with the listener
	if _, err := NewClient(path).Report(t.Context()); err != nil {
		t.Error(err)
	}
	listener.Close()
	if _, err := os.Lstat(path); err == nil {
		t.Error("the socket was left behind")
	}
}

func TestOnlyADeadSocketIsReplaced(t *testing.T) {
	path := socketPath(t)
	first := listen(t, path).(*unlinking).Listener
	if _, err := Listen(t.Context(), path); !errors.Is(err, ErrInUse) {
		t.Errorf("over a live socket: %v", err)
	}
	first.Close() // as a kill would, leaving the file
	listen(t, path)

	if err := os.WriteFile("notes", []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Listen(t.Context(), "notes")
	if kept, _ := os.ReadFile("notes"); err == nil || string(kept) != "mine" {
		t.Errorf("over a file: %v, leaving %q", err, kept)
	}
}

func TestACommandThatGetsNoAnswerIsNotCalledUndone(t *testing.T) {
	path := socketPath(t)
	listen(t, path) // accepts nothing, like a daemon that is frozen
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()

	_, err := NewClient(path).Execute(ctx, status.Command{Kind: status.Pause, All: true})

	if err == nil || !strings.Contains(err.Error(), "may still carry the command out") {
		t.Errorf("the error is %v", err)
	}
}
