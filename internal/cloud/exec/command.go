package exec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"autoscaled/internal/cloud/adapter"
	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

const (
	// A value that is shorter is no secret, and blanking it would garble messages.
	shortestSecret = 8
	// pipeWait is for a process that the command has left behind with its output still open.
	pipeWait = time.Second
)

// command is the transport that runs the script: a request's URL has the verb, and its body is the input.
type command struct {
	words, env []string
	folder     string
}

// newCommand also returns the values that are passed on, any of which may be a credential.
func newCommand(cfg *config.Config, account *Account) (*command, []fleet.Secret, error) {
	c := &command{words: account.Command, env: []string{}, folder: filepath.Dir(cfg.File)} // a nil env would be all of ours
	if _, err := exec.LookPath(c.words[0]); err != nil {
		return nil, nil, fmt.Errorf("%s cannot be run: %s", c.words[0], whyNot(c.words[0], err))
	}
	var secrets []fleet.Secret
	for _, name := range slices.Concat([]string{"PATH", "HOME"}, account.Env) {
		value, set := os.LookupEnv(name)
		if set {
			c.env = append(c.env, name+"="+value)
		}
		if len(value) >= shortestSecret && name != "PATH" && name != "HOME" {
			secrets = append(secrets, fleet.Secret(value))
		}
	}
	return c, secrets, nil
}

func whyNot(program string, err error) string {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "this user may not execute it; try chmod +x"
	case strings.Contains(filepath.Base(program), " "):
		return `no shell splits it; give each word by itself, such as ["python3", "lab.py"]`
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Sprintf("it is not in PATH; for a file beside the configuration, write %q", "./"+program)
	}
	return "there is no such file; give the path of a program"
}

// RoundTrip gives a status for the sake of the metrics: 404 for a failure that is an answer, and 500 for any other.
func (c *command) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	output, err := c.run(request.Context(), request.URL.Opaque, request.Body)
	status := http.StatusOK
	switch failure := failureIn(output); {
	case fleet.KindOf(failure) == fleet.NotFound, errors.As(failure, new(unsupported)):
		status = http.StatusNotFound
	case failure != nil:
		status = http.StatusInternalServerError
	case err != nil:
		return nil, err
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader(output))}, nil
}

// run returns the output of a command that has ended by itself, whatever its exit status.
func (c *command) run(ctx context.Context, verb string, input io.Reader) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &capped{stop: stop}, &tail{}
	cmd := exec.CommandContext(ctx, c.words[0], append(slices.Clone(c.words[1:]), verb)...)
	cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.env, c.folder, input, stdout, stderr
	// A session is a process group with no terminal, on which a prompt for a password would wait.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, pipeWait
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOEXEC) {
		return nil, fleet.Errorf(fleet.Unavailable, "not run: %w; a script's first line must be #! and a program that exists, with no Windows line ending", err)
	} else if err != nil {
		return nil, fleet.Errorf(fleet.Unavailable, "not run: %w", err)
	}
	_ = cmd.Wait() // the state tells more
	if ctx.Err() == nil && cmd.ProcessState.Success() {
		return stdout.text(), nil
	}
	// Whatever it has started must not go on to write, long after the call has failed.
	_ = cmd.Cancel()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the command was killed: %w%s", context.Cause(ctx), stderr.lastWords())
	}
	if len(stderr.data) == 0 {
		_, _ = stderr.Write(stdout.text()) // many a script says there why it fails
	}
	return stdout.text(), fmt.Errorf("the command ended with %s%s", cmd.ProcessState, stderr.lastWords())
}

// capped stops the command once it has printed too much.
type capped struct {
	data []byte
	stop context.CancelCauseFunc
}

var errTooLong = fmt.Errorf("it printed more than %d MiB", adapter.LargestReply>>20)

func (c *capped) Write(p []byte) (int, error) {
	if len(c.data)+len(p) > adapter.LargestReply {
		c.stop(errTooLong)
		return 0, errTooLong
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

func (c *capped) text() []byte { return bytes.TrimSpace(bytes.TrimPrefix(c.data, []byte("\ufeff"))) }

// tail keeps the end of what is written, where a program says why it fails.
type tail struct {
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	const kept = 300
	t.data = append(t.data, p...)
	if extra := len(t.data) - kept; extra > 0 {
		t.data, t.cut = slices.Delete(t.data, 0, extra), true
	}
	return len(p), nil
}

func (t *tail) lastWords() string {
	words := string(t.data)
	if t.cut { // the first word may be the end of a secret, and too short to be recognised
		words = "…" + words[strings.IndexAny(words, " \n")+1:]
	}
	words = strings.TrimSpace(words)
	if words == "" {
		return ""
	}
	return ": " + words
}
