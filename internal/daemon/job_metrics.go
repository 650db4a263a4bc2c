package daemon

import (
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// There may be thousands of jobs so, unlike a group's, a series that would mostly be 0 exists only while it is not.
var (
	gaugeJobs = gauge("autoscaled_job_task_groups", "Task groups that are scaled, or left alone.", "state")

	gaugeJobSize      = jobGauge("autoscaled_job_size", "The task group's count.")
	gaugeJobReady     = jobGauge("autoscaled_job_ready_size", "Allocations that run, and are neither new nor canaries.")
	gaugeJobWanted    = jobGauge("autoscaled_job_wanted_size", "The count that the task group wants, before cooldowns and holds.")
	gaugeJobMin       = jobGauge("autoscaled_job_min_size", "The task group's min.")
	gaugeJobMax       = jobGauge("autoscaled_job_max_size", "The task group's max.")
	gaugeJobLimitedBy = jobGauge("autoscaled_job_limited_by", "1 for each limit that now applies to the count.", "limit")
	gaugeJobMode      = jobGauge("autoscaled_job_mode", "1 while it is paused, pinned or in a dry run.", "mode")
	gaugeJobProblems  = jobGauge("autoscaled_job_problems", "Problems that need an operator.", "kind")
	gaugeJobWarnings  = jobGauge("autoscaled_job_warnings", "Warnings, which stop nothing.")

	gaugeCheckReading = jobGauge("autoscaled_job_check_reading", "The reading of a check or a policy.", "check")
	gaugeCheckFailing = jobGauge("autoscaled_job_check_failing", "1 while a check or a policy has no reading.", "check")
)

func jobGauge(name, help string, labels ...string) *prometheus.Desc {
	return gauge(name, help, jobLabelNames(labels...)...)
}

// jobLabelNames has no "job", which Prometheus sets to the name of the scrape.
func jobLabelNames(more ...string) []string {
	return append([]string{"namespace", "job_id", "task_group"}, more...)
}

// jobLabels has no spare capacity, so it is safe to append to.
func jobLabels(key fleet.TaskGroupKey) []string {
	return []string{labelValue(key.Namespace), labelValue(key.Job), labelValue(key.Name)}
}

// labelValue quotes what is not UTF-8, which no label may hold. Replacing the bad bytes could give two names one label.
func labelValue(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strconv.Quote(s)
}

func (s sink) jobs(report *status.Report) {
	leftAlone := 0
	for i := range report.Jobs {
		job := &report.Jobs[i]
		labels := jobLabels(job.Key())
		s.problems(gaugeJobProblems, job.Problems, labels...)
		if job.LeftAlone {
			leftAlone++
		} else {
			s.job(job, report.DryRun, labels)
		}
	}
	s.set(gaugeJobs, float64(len(report.Jobs)-leftAlone), "scaled")
	s.set(gaugeJobs, float64(leftAlone), "left_alone")
}

func (s sink) job(j *status.Job, dryRun bool, labels []string) {
	raise := func(desc *prometheus.Desc, on bool, label string) {
		if on {
			s.set(desc, 1, append(labels, label)...)
		}
	}
	s.set(gaugeJobMin, float64(j.Min), labels...)
	s.set(gaugeJobMax, float64(j.Max), labels...)
	raise(gaugeJobMode, j.Pause != nil, "paused")
	raise(gaugeJobMode, j.Pin != nil, "pinned")
	raise(gaugeJobMode, dryRun || j.DryRun, "dry_run")
	if len(j.Warnings) > 0 {
		s.set(gaugeJobWarnings, float64(len(j.Warnings)), labels...)
	}
	for _, check := range j.Policies {
		name := labelValue(check.Name)
		raise(gaugeCheckFailing, check.Error != "", name)
		if check.Value != nil {
			s.set(gaugeCheckReading, *check.Value, append(labels, name)...)
		}
	}
	if j.Unread {
		return
	}
	s.set(gaugeJobSize, float64(j.Count), labels...)
	s.set(gaugeJobReady, float64(j.Ready), labels...)
	s.set(gaugeJobWanted, float64(j.Wanted), labels...)
	for _, limit := range slices.Compact(slices.Sorted(slices.Values(j.LimitedBy))) {
		raise(gaugeJobLimitedBy, true, string(limit))
	}
}

// scaleCalls counts the scale calls of each task group. The lock of its counters guards it.
type scaleCalls struct {
	counter *prometheus.CounterVec
	// labels has those that have series, by name. A name does not show which of its slashes are the task group's own.
	labels map[string][]string
}

// track starts only the calls that succeed at zero: failures are rare, and have a problem to show them.
func (c *scaleCalls) track(name string, key fleet.TaskGroupKey) []string {
	if c.labels[name] == nil {
		c.labels[name] = jobLabels(key)
		c.counter.WithLabelValues(append(c.labels[name], string(status.Done))...)
	}
	return c.labels[name]
}

func (c *scaleCalls) count(event status.Event) {
	if event.Kind == status.EventAction && event.Action == status.Scale && event.Job != "" {
		c.counter.WithLabelValues(append(c.track(event.Job, status.JobKey(event.Job)), string(event.Outcome))...).Inc()
	}
}

func (c *scaleCalls) follow(jobs []status.Job) {
	scaled := make(map[string]bool, len(jobs))
	for i := range jobs {
		if job := &jobs[i]; !job.LeftAlone {
			scaled[job.Name] = true
			c.track(job.Name, job.Key())
		}
	}
	for name, labels := range c.labels {
		if scaled[name] {
			continue
		}
		delete(c.labels, name)
		// A partial match would go through every job's series for each one that has gone.
		for _, outcome := range []status.Outcome{status.Done, status.Failed, status.Skipped, status.DryRun} {
			c.counter.DeleteLabelValues(append(labels, string(outcome))...)
		}
	}
}
