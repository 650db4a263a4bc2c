package daemon

import (
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"autoscaled/internal/status"
)

// counters are the metrics that add up over time. Those that describe the present are in gauges.go.
type counters struct {
	actions        *prometheus.CounterVec
	actionSeconds  *prometheus.HistogramVec
	milestones     map[status.Milestone]*prometheus.HistogramVec
	requests       *prometheus.CounterVec
	requestErrors  *prometheus.CounterVec
	requestSeconds *prometheus.HistogramVec
	reloads        *prometheus.CounterVec
	droppedLines   prometheus.Counter

	mu         sync.Mutex
	groups     map[string]bool // those that have series
	scaleCalls scaleCalls
}

func newCounters(registry prometheus.Registerer, version string) *counters {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	calls := []float64{0.05, 0.25, 1, 2.5, 10, 30}
	spans := []float64{15, 30, 60, 90, 120, 180, 300, 600, 1200, 3600}

	factory.NewGauge(prometheus.GaugeOpts{
		Name: "autoscaled_build_info", Help: "Always 1; the labels describe the build.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	}).Set(1)
	c := &counters{
		actions:       counter("autoscaled_actions_total", "Actions that have ended.", "group", "action", "outcome"),
		actionSeconds: histogram("autoscaled_action_duration_seconds", "How long an action's calls took.", calls, "group", "action"),
		milestones: map[status.Milestone]*prometheus.HistogramVec{
			status.Joined:  histogram("autoscaled_join_duration_seconds", "Time from a server's creation until it serves.", spans, "group"),
			status.Drained: histogram("autoscaled_drain_duration_seconds", "Time from choosing a server to leave until its deletion.", spans, "group"),
		},
		requests:       counter("autoscaled_api_requests_total", "HTTP requests by status; none if no reply came.", "system", "code"),
		requestErrors:  counter("autoscaled_api_errors_total", "HTTP requests that got no reply or an error other than 404 and 409.", "system"),
		requestSeconds: histogram("autoscaled_api_request_duration_seconds", "Time until the reply to an HTTP request began.", calls, "system"),
		reloads:        counter("autoscaled_config_reloads_total", "Reloads of the configuration.", "outcome"),
		droppedLines:   counter("autoscaled_log_lines_dropped_total", "Lines left out of a log that was not being read.").WithLabelValues(),
		groups:         map[string]bool{},
		scaleCalls: scaleCalls{
			counter: counter("autoscaled_job_scale_calls_total", "Scale calls that have ended.", jobLabelNames("outcome")...),
			labels:  map[string][]string{},
		},
	}
	c.reloads.WithLabelValues(string(status.Done))
	c.reloads.WithLabelValues(string(status.Failed))
	return c
}

func (c *counters) count(event status.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.track(event.Group)
	c.scaleCalls.count(event)
	if event.Kind == status.EventAction {
		c.actions.WithLabelValues(event.Group, string(event.Action), string(event.Outcome)).Inc()
		if event.Outcome != status.DryRun {
			c.actionSeconds.WithLabelValues(event.Group, string(event.Action)).Observe(event.Seconds)
		}
	}
	if histogram := c.milestones[event.Milestone]; histogram != nil {
		histogram.WithLabelValues(event.Group).Observe(event.Seconds)
	}
}

// track starts a group's main series at zero, so that Prometheus sees their first increase.
func (c *counters) track(group string) {
	if group == "" || c.groups[group] {
		return
	}
	c.groups[group] = true
	c.startAtZero(group, status.Create, status.Drain, status.Delete)
	for _, histogram := range c.milestones {
		histogram.WithLabelValues(group)
	}
}

func (c *counters) startAtZero(group string, actions ...status.ActionKind) {
	for _, action := range actions {
		c.actions.WithLabelValues(group, string(action), string(status.Done))
		c.actions.WithLabelValues(group, string(action), string(status.Failed))
	}
}

// follow keeps series for the report's groups and jobs, and no others.
func (c *counters) follow(report *status.Report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scaleCalls.follow(report.Jobs)
	if report.Jobs != nil {
		c.startAtZero("", status.Scale)
	}
	for i := range report.Groups {
		c.track(report.Groups[i].Name)
	}
	for group := range c.groups {
		if report.Group(group) != nil {
			continue
		}
		delete(c.groups, group)
		labels := prometheus.Labels{"group": group}
		c.actions.DeletePartialMatch(labels)
		c.actionSeconds.DeletePartialMatch(labels)
		for _, histogram := range c.milestones {
			histogram.DeletePartialMatch(labels)
		}
	}
}

// meter counts one system's requests.
func (c *counters) meter(system string, next http.RoundTripper) http.RoundTripper {
	failures := c.requestErrors.WithLabelValues(system)
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		start := time.Now()
		reply, err := next.RoundTrip(request)
		code := "none"
		if err == nil {
			code = strconv.Itoa(reply.StatusCode)
		}
		c.requests.WithLabelValues(system, code).Inc()
		if err != nil || isFailure(request, reply.StatusCode) {
			failures.Inc()
		}
		c.requestSeconds.WithLabelValues(system).Observe(time.Since(start).Seconds())
		return reply, err
	})
}

// isFailure leaves out the refusals that are answers: a server is gone, another daemon leads, or Nomad has no ACLs.
func isFailure(request *http.Request, code int) bool {
	noACLs := code == http.StatusBadRequest && strings.Contains(request.URL.Path, "/v1/acl/")
	return code >= http.StatusBadRequest && code != http.StatusNotFound && code != http.StatusConflict && !noACLs
}
