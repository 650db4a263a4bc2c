package ui

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"autoscaled/internal/ui/uitest"
)

const childVariable = "AUTOSCALED_TEST_UI"

// TestMain lets the test binary stand in for a command that runs the UI.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		m.Run()
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := Run(ctx, Options{Source: &uitest.Source{Current: uitest.Report()}}); err != nil {
		panic(err)
	}
}

// inTerminal runs the UI on a terminal that answers no query, ends it once the
// first screen is up, and returns all that it wrote.
func inTerminal(t *testing.T, end func(terminal *os.File, process *os.Process) error, environment ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append([]string{childVariable + "=1", "TERM=xterm-256color"}, environment...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()

	var output []byte
	for chunk, ended := make([]byte, 4096), false; ; {
		n, err := terminal.Read(chunk)
		output = append(output, chunk[:n]...)
		if err != nil {
			break
		}
		if !ended && bytes.Contains(output, []byte("In progress: 3")) {
			ended = true
			if err := end(terminal, cmd.Process); err != nil {
				t.Error(err)
			}
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v after %q", err, output)
	}
	if leaveAlternateScreen := "\x1b[?1049l"; !bytes.Contains(output, []byte(leaveAlternateScreen)) {
		t.Errorf("the terminal was not restored: %q", output)
	}
	return output
}

func pressQ(terminal *os.File, _ *os.Process) error {
	_, err := terminal.WriteString("q")
	return err
}

var colour = regexp.MustCompile(`\x1b\[[0-9;]*[34]8;5;`)

func TestItDrawsInColourWithoutAskingTheTerminalAnything(t *testing.T) {
	output := inTerminal(t, pressQ)
	if backgroundQuery := "\x1b]11;?"; bytes.Contains(output, []byte(backgroundQuery)) {
		t.Error("the terminal was asked for its background, which stalls every command on one that does not answer")
	}
	if !colour.Match(output) {
		t.Errorf("no colour in %q", output)
	}
}

func TestNoColorIsHonoured(t *testing.T) {
	if output := inTerminal(t, pressQ, "NO_COLOR=1"); colour.Match(output) {
		t.Errorf("colour in %q", output)
	}
}

func TestTheEndOfTheContextIsACleanExit(t *testing.T) {
	inTerminal(t, func(_ *os.File, process *os.Process) error { return process.Signal(syscall.SIGTERM) })
}
