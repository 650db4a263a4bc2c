package plain_test

import (
	"io"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"autoscaled/internal/status"
	"autoscaled/internal/ui/describe"
	"autoscaled/internal/ui/plain"
	"autoscaled/internal/ui/uitest"
)

func jobCommands(r *status.Report, events []status.Event) map[string]func(io.Writer) error {
	return map[string]func(io.Writer) error{
		"status":       func(w io.Writer) error { return plain.Status(w, r, false) },
		"status-named": func(w io.Writer) error { return plain.JobStatus(w, r, describe.Jobs(r)) },
		"plan":         func(w io.Writer) error { return plain.Plan(w, r) },
		"explain":      func(w io.Writer) error { return plain.ExplainJobs(w, r, describe.Jobs(r), nil) },
		"history":      func(w io.Writer) error { return plain.History(w, events) },
	}
}

func printed(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestOutputAboutJobsMatchesItsGoldenFile(t *testing.T) {
	for command, write := range jobCommands(uitest.OnlyJobs(uitest.WithJobs().Jobs...), uitest.JobEvents()) {
		uitest.Golden(t, "jobs-"+command, printed(t, write))
	}
}

func TestWhatAJobsAuthorWroteIsHarmless(t *testing.T) {
	r, events := uitest.WithJobs(), uitest.JobEvents()
	uitest.Spoil(r)
	uitest.Spoil(&events)
	for i := range len(r.Jobs) - 1 { // only the last has a table, and the others checks
		r.Jobs[i].Table = ""
	}
	for command, write := range jobCommands(r, events) {
		text := printed(t, write)
		uitest.Harmless(t, text)
		if !strings.Contains(text, "]0;title") {
			t.Errorf("%s has none of the awkward text", command)
		}
	}
}

func TestTheStatusOfAThousandJobsIsShortAndStartsWithThoseThatNeedALook(t *testing.T) {
	r := uitest.OnlyJobs()
	for _, j := range uitest.ManyJobs(1000).Jobs {
		r.Jobs = append(r.Jobs, uitest.Job(j.Namespace, j.ID, "app"))
	}
	r.Jobs[1] = uitest.Job("default", strings.Repeat("long", 15), "app")
	r.Jobs[999].LimitedBy, r.Jobs[999].Reason = []status.Limit{status.LimitFailedRelease}, "Its last release failed."
	text := output(t, "status", r, nil)
	lines := strings.Split(text, "\n")
	for _, line := range lines {
		if ansi.StringWidth(line) > 80 {
			t.Errorf("too wide: %q", line)
		}
	}
	if len(lines) > 30 || lines[3] != "Jobs  1 deploy failed, 999 steady" || !strings.Contains(lines[5], "job/service-0999") ||
		!strings.Contains(lines[6], "Its last release failed.") || !strings.Contains(text, "… and 980 more jobs; see 'autoscaled status --all'") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAPlanLeavesOutNoScaleCall(t *testing.T) {
	text := output(t, "plan", uitest.ManyJobs(1000), nil)
	if got := strings.Count(text, "scale  from 3 to 6"); got != 143 || !strings.Contains(text, "Plan: 143 jobs to scale.") || !strings.Contains(text, "Other jobs") {
		t.Errorf("%d calls in:\n%s", got, text)
	}
}

func TestItSaysOfAJob(t *testing.T) {
	limited := func(limit status.Limit, wanted int) func(*status.Job) {
		return func(j *status.Job) { j.LimitedBy, j.Wanted = []status.Limit{limit}, wanted }
	}
	scaling := func(j *status.Job, count int) {
		j.Wanted, j.Actions = count, []status.Action{{Kind: status.Scale, Count: &count}}
	}
	for _, c := range []struct {
		command string
		change  func(*status.Job)
		want    string
	}{
		{"status", limited(status.LimitDeployment, 6), "1 deploying"},
		{"status", limited(status.LimitNoFit, 6), "1 cannot grow"},
		{"status", limited(status.LimitOutage, 2), "1 outage"},
		{"status", limited(status.LimitMax, 3), "1 at max"},
		{"status", limited(status.LimitSchedule, 3), "1 off schedule"},
		{"status", func(j *status.Job) { scaling(j, 0) }, "1 shrinking"},
		{"status", func(j *status.Job) { scaling(j, 5); j.DryRun = true }, "would scale  from 3 to 5"},
		{"plan", func(j *status.Job) { scaling(j, 3) }, "scale  to 3 again"},
		{"plan", limited(status.LimitNoReading, 3), "no action, but not everything could be read"},
		{"plan", func(j *status.Job) { j.LeftAlone, j.Unread = true, true }, "nothing to do now"},
		{"explain", func(j *status.Job) { j.Policies[0].Winner = false }, "No vote is followed"},
		{"explain", func(j *status.Job) { j.Policies[0] = status.Policy{Name: "load"} }, "No check votes."},
	} {
		r := uitest.OnlyJobs(uitest.Job("default", "web", "app"))
		c.change(&r.Jobs[0])
		if got := printed(t, jobCommands(r, nil)[c.command]); !strings.Contains(got, c.want) {
			t.Errorf("no %q in:\n%s", c.want, got)
		}
	}
}

func TestNoJobsIsSaidOnlyWhereThereCouldBeSome(t *testing.T) {
	for _, command := range []string{"status", "plan"} {
		if got := output(t, command, uitest.OnlyJobs(), nil); !strings.Contains(got, "No job is scaled.") {
			t.Errorf("%s gives:\n%s", command, got)
		}
	}
}

func TestTheOverviewHasTheReasonForAJobsPause(t *testing.T) {
	report := &status.Report{Jobs: []status.Job{{Name: "job/default/api/work", Pause: &status.Override{Reason: "a migration"}}}}
	var out strings.Builder
	if err := plain.Status(&out, report, false); err != nil || !strings.Contains(out.String(), `"a migration"`) {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
