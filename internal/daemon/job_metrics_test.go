package daemon

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"autoscaled/internal/status"
	"autoscaled/test/rig"
)

// exporter has a daemon's metrics, and no loop.
type exporter struct {
	*counters
	registry *prometheus.Registry
	report   *status.Report
}

func newExporter() *exporter {
	e := &exporter{registry: prometheus.NewRegistry()}
	e.counters = newCounters(e.registry, "test")
	e.registry.MustRegister(gauges{func() *view { return &view{report: e.report, stepped: time.Now()} }})
	return e
}

// scrape fails on any series that is invalid or repeated.
func (e *exporter) scrape(t *testing.T, report *status.Report) string {
	t.Helper()
	e.report = report
	e.follow(report)
	page := httptest.NewRecorder()
	promhttp.HandlerFor(e.registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if page.Code != http.StatusOK {
		t.Fatal(page.Body)
	}
	return page.Body.String()
}

func (e *exporter) scaled(job status.Job, outcome status.Outcome) {
	e.count(status.Event{Kind: status.EventAction, Job: job.Name, Action: status.Scale, Outcome: outcome})
}

func jobLines(page string) string {
	return strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?autoscaled_job_.*\n`).FindAllString(page, -1), "")
}

func wantSeries(t *testing.T, page string, all ...string) {
	t.Helper()
	for _, series := range all {
		if !strings.Contains(page, series+"\n") {
			t.Errorf("%s is not in:\n%s", series, page)
		}
	}
}

func taskGroup(id, group string, job status.Job) status.Job {
	job.Namespace, job.ID, job.Group = "shop", id, group
	job.Name = status.JobName(job.Key())
	return job
}

// The command's tests hold the manual, the alerts and the dashboard to the same file.
func TestTheMetricsOfJobs(t *testing.T) {
	api := taskGroup("api", "http", status.Job{
		Count: 8, Ready: 6, Wanted: 10, Min: 2, Max: 10, LimitedBy: []status.Limit{status.LimitMax, status.LimitDeployment, status.LimitMax},
		Policies: []status.Policy{{Name: "cpu", Value: new(92.5)}, {Name: "queue", Error: "no data"}, {Name: "night"}},
		Problems: []status.Problem{{Kind: status.ProblemShort}}, Warnings: []string{"one", "two"},
	})
	report := &status.Report{Jobs: []status.Job{
		api,
		taskGroup("held", "g", status.Job{Max: 3, DryRun: true, Pause: &status.Override{}, Pin: &status.Override{}}),
		taskGroup("missing", "", status.Job{Unread: true, Min: 1, Max: 5, Problems: []status.Problem{{Kind: status.ProblemConfig}}}),
		taskGroup("nightly", "g", status.Job{LeftAlone: true, Count: 4}),
		taskGroup("typo", "g", status.Job{LeftAlone: true, Problems: []status.Problem{{Kind: status.ProblemScalingBlock}}}),
	}}
	e := newExporter()
	for _, outcome := range []status.Outcome{status.Done, status.Failed, status.Done} {
		e.scaled(api, outcome)
	}
	e.count(status.Event{Kind: status.EventDecision, Job: api.Name, Action: status.Scale})

	page := e.scrape(t, report)

	want, err := os.ReadFile("testdata/jobs.prom")
	rig.Must(t, err)
	if diff := cmp.Diff(string(want), jobLines(page)); diff != "" {
		t.Error(diff)
	}
	wantSeries(t, page, `autoscaled_actions_total{action="scale",group="",outcome="done"} 2`)
	if strings.Contains(page, "autoscaled_problems") {
		t.Error("a job's problem would raise a group's alert")
	}
}

func TestOnlyALeaderThatScalesJobsHasTheirMetrics(t *testing.T) {
	if page := newExporter().scrape(t, &status.Report{Groups: []status.Group{{Name: "web"}}}); jobLines(page) != "" || strings.Contains(page, `"scale"`) {
		t.Errorf("without jobs:\n%s", page)
	}
	if lines := jobLines(newExporter().scrape(t, &status.Report{Standby: true, Jobs: []status.Job{}})); lines != "" {
		t.Errorf("on a follower:\n%s", lines)
	}
	wantSeries(t, newExporter().scrape(t, &status.Report{Jobs: []status.Job{}}),
		`autoscaled_job_task_groups{state="scaled"} 0`, `autoscaled_actions_total{action="scale",group="",outcome="failed"} 0`)
}

func TestTheSeriesOfAJobGoWithIt(t *testing.T) {
	stays, goes := taskGroup("stays", "g", status.Job{}), taskGroup("goes", "g", status.Job{})
	for _, rest := range [][]status.Job{{stays}, {taskGroup("goes", "g", status.Job{LeftAlone: true}), stays}} {
		e := newExporter()
		e.scrape(t, &status.Report{Jobs: []status.Job{goes, stays}})
		for _, outcome := range []status.Outcome{status.Done, status.Failed, status.Skipped, status.DryRun} {
			e.scaled(goes, outcome)
			e.scaled(stays, outcome)
		}
		lines := jobLines(e.scrape(t, &status.Report{Jobs: rest}))
		if strings.Contains(lines, `"goes"`) {
			t.Errorf("it is still in:\n%s", lines)
		}
		wantSeries(t, lines, `autoscaled_job_scale_calls_total{job_id="stays",namespace="shop",outcome="skipped",task_group="g"} 1`)
	}
}

func TestAnyNameMakesALabelOfItsOwn(t *testing.T) {
	checks := status.Job{Policies: []status.Policy{{Name: "\xff", Value: new(1.0)}, {Name: "\xfe", Value: new(2.0)}}}
	report := &status.Report{Jobs: []status.Job{taskGroup("a\xfe", "g", checks), taskGroup("a\xff", "g", checks), taskGroup("é\"\n", "x/y", checks)}}
	e := newExporter()
	e.scrape(t, report)
	for _, job := range report.Jobs {
		e.scaled(job, status.Done)
	}
	wantSeries(t, jobLines(e.scrape(t, report)),
		`autoscaled_job_check_reading{check="\"\\xfe\"",job_id="\"a\\xff\"",namespace="shop",task_group="g"} 2`,
		`autoscaled_job_scale_calls_total{job_id="\"a\\xfe\"",namespace="shop",outcome="done",task_group="g"} 1`,
		`autoscaled_job_scale_calls_total{job_id="é\"\n",namespace="shop",outcome="done",task_group="x/y"} 1`)
}

func TestAThousandJobsMakeASmallScrape(t *testing.T) {
	e := newExporter()
	e.report = &status.Report{}
	checks := status.Job{Policies: []status.Policy{{Name: "cpu", Value: new(1.0)}, {Name: "memory", Value: new(2.0)}, {Name: "queue", Value: new(3.0)}}}
	for i := range 1000 {
		e.report.Jobs = append(e.report.Jobs, taskGroup(fmt.Sprint("service-", i), "http", checks))
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	e.follow(e.report)
	families, err := e.registry.Gather()
	rig.Must(t, err)
	held, series := heap()-before, 0
	for _, family := range families {
		if strings.HasPrefix(family.GetName(), "autoscaled_job_") {
			series += len(family.GetMetric())
		}
	}
	runtime.KeepAlive(e)
	t.Logf("%d series hold %d KiB", series, held>>10)
	if series > 9002 || held > 10<<20 {
		t.Error("that is too much")
	}
}
