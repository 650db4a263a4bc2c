package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// The job of these tests is app. Its query, busy, is per allocation, with a target of 70.

const jobsOn = "[jobs]"

// check returns a check of a scaling block, in JSON. Keys are further members.
func check(name, query, strategy, settings string, keys ...string) string {
	if !strings.Contains(query, "_") {
		keys = append(keys, `"source": "prometheus"`)
	}
	return fmt.Sprintf(`{%q: {"query": %q, "strategy": {%q: {%s}}%s}}`, name, query, strategy, settings, members(keys))
}

func members(keys []string) string { return strings.Join(append([]string{""}, keys...), ", ") }

var (
	onBusy = check("load", "busy", "target-value", `"target": 70`)
	onCPU  = check("cpu", "avg_cpu-allocated", "target-value", `"target": 70`)
)

func scalingBlock(least, most int, checks string, keys ...string) *fleet.ScalingBlock {
	return &fleet.ScalingBlock{Enabled: true, Min: least, Max: most, Policy: `{"check": [` + checks + `]` + members(keys) + `}`}
}

// usualBlock has the default cooldown, of five minutes.
var usualBlock = scalingBlock(1, 20, onBusy)

// small fits a dozen times on a server, and large twice.
var small, large = Job{Name: "app", CPU: 100, MemoryMB: 500}, Job{Name: "app", CPU: 100, MemoryMB: 2800}

// givenJob has app run, as busy as its target, on three servers that stay.
func givenJob(t *testing.T, count int, block *fleet.ScalingBlock, parts ...string) *scenario {
	t.Helper()
	s := given(t, append([]string{web(), jobsOn}, parts...)...)
	s.servers(3)
	s.submit(small, count, block)
	return s
}

// givenBoth has app run, two to a server, on a group that follows its allocations.
func givenBoth(t *testing.T, count int, lines ...string) *scenario {
	t.Helper()
	s := given(t, web(append([]string{fullyAllocated}, lines...)...), jobsOn)
	s.servers((count + 1) / 2)
	s.submit(large, count, usualBlock)
	s.run(2 * time.Minute)
	return s
}

func (s *scenario) submit(job Job, count int, block *fleet.ScalingBlock) {
	job.Count, job.Scaling = count, block
	s.Nomad.Submit(job)
	s.need(count)
}

// need sets a load that so many allocations carry at the target.
func (s *stage) need(allocations int) {
	s.story.tell("the load needs %d", allocations)
	s.Readings["busy"] = func(time.Time) (float64, error) { return s.busy("app", allocations), nil }
}

func (s *stage) busy(job string, needed int) float64 {
	return 70 * float64(needed) / float64(max(1, s.Nomad.Serving(job)))
}

// averaged has busy read a mean over the window, as rate() does, also for the past.
func (s *scenario) averaged(window time.Duration, now func() float64) {
	const step = 5 * time.Second
	began, seen := s.now, []float64{now()}
	s.every(step, func() { seen = append(seen, now()) })
	s.Readings["busy"] = func(at time.Time) (mean float64, _ error) {
		end := min(max(0, int(at.Sub(began)/step))+1, len(seen))
		samples := seen[max(0, end-int(window/step)):end]
		for _, v := range samples {
			mean += v / float64(len(samples))
		}
		return mean, nil
	}
}

func (s *scenario) job() *status.Job {
	s.t.Helper()
	found, err := s.runner.Report().FindJobs("app")
	if err != nil {
		s.t.Fatal(err)
	}
	return found[0]
}

func (s *scenario) counts(n int) func() bool { return func() bool { return s.Nomad.Count("app") == n } }

func (s *scenario) serving(n int) func() bool {
	return func() bool { return s.Nomad.Count("app") == n && s.Nomad.Serving("app") == n && !s.deploying() }
}

func (s *scenario) deploying() bool { return s.Nomad.job("app").deployment.running }

// wantScaled wants these counts to have been sent, and no others.
func (s *scenario) wantScaled(counts ...int) {
	s.t.Helper()
	var sent []int
	for _, w := range s.writes {
		if w.Op == OpScale {
			sent = append(sent, w.Scale.To)
		}
	}
	s.want(slices.Equal(sent, counts), fmt.Sprintf("the scale calls are %v (they are %v)", counts, sent))
}

// first returns the time of the first write of that kind, and last that of the last.
func (s *scenario) first(op Op) time.Time {
	return s.writes[slices.IndexFunc(s.writes, func(w write) bool { return w.Op == op })].at
}

func (s *scenario) last(op Op) (at time.Time) {
	for _, w := range s.writes {
		if w.Op == op {
			at = w.at
		}
	}
	return at
}

func (s *scenario) wantJob(limit status.Limit, words ...string) {
	s.t.Helper()
	job := s.job()
	s.want(limit == "" || slices.Contains(job.LimitedBy, limit), fmt.Sprintf("the job is limited by %s (it is by %v)", limit, job.LimitedBy))
	for _, word := range words {
		s.want(strings.Contains(job.Reason, word), fmt.Sprintf("its reason has %q (it is %q)", word, job.Reason))
	}
}

func (s *scenario) wantWarning(word string) {
	s.t.Helper()
	warnings := s.job().Warnings
	s.want(strings.Contains(fmt.Sprint(warnings), word), fmt.Sprintf("a warning has %q (there are %q)", word, warnings))
}

// calls counts the calls of a kind from now on.
func (s *scenario) calls(op Op) *int {
	made := new(int)
	s.fate = func(c Call) Fate {
		if c.Op == op {
			*made++
		}
		return Fate{}
	}
	return made
}
