package ui

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"autoscaled/internal/status"
	"autoscaled/internal/ui/describe"
	"autoscaled/internal/ui/layout"
	"autoscaled/internal/ui/theme"
)

const (
	readTimeout = 5 * time.Second
	chartPoints = 160
)

// feed keeps the last answer to one kind of question. It has one call out at
// most, and a failure leaves the last answer in place.
type feed[Q comparable, T any] struct {
	query Q
	value T
	// loaded says that value answers query.
	loaded bool
	err    error
	// asked says that no new call is due.
	asked, busy bool
}

// fetch returns the call that the feed needs in order to answer the query, if any.
func (f *feed[Q, T]) fetch(ctx context.Context, query Q, call func(context.Context, Q) (T, error), then func()) tea.Cmd {
	if query != f.query {
		*f = feed[Q, T]{query: query, busy: f.busy}
	}
	if f.asked || f.busy {
		return nil
	}
	f.asked, f.busy = true, true
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		value, err := call(ctx, query)
		return outcome(func() {
			f.busy = false
			if query != f.query {
				return
			}
			f.err = err
			if err == nil {
				f.value, f.loaded = value, true
			}
			if then != nil {
				then()
			}
		})
	}
}

// expire makes a new call due if the world has moved on, or if the last one failed.
func (f *feed[Q, T]) expire(moved bool) { f.asked = f.asked && !moved && f.err == nil }

// feeds are all that the UI knows.
type feeds struct {
	report  feed[struct{}, *status.Report]
	samples feed[time.Duration, map[string][]status.Sample]
	history feed[status.HistoryQuery, []status.Event]
	server  feed[string, *status.ServerDetail]
	bill    feed[status.BillQuery, *status.Bill]

	// jobs and problems are the report's. They are listed once, since there can be thousands.
	jobs     []describe.Job
	problems []layout.Line

	// heard is when, by the wall clock, a report last came.
	heard time.Time
	// lost says that the last call for a report failed.
	lost bool
	// evaluated is the time of the report with which the other feeds were last renewed.
	evaluated time.Time
}

// needs is what a page wants besides the report.
type needs struct {
	samples bool
	history status.HistoryQuery // zero: none
	server  string
	// bill asks for that of the group billOf, or of all.
	bill   bool
	billOf string
}

// expire is the regular poll. Only the report is asked for: the rest changes only with it.
func (f *feeds) expire() {
	f.report.expire(true)
	f.expireDetails(false)
}

func (f *feeds) expireDetails(moved bool) {
	f.samples.expire(moved)
	f.history.expire(moved)
	f.server.expire(moved)
	f.bill.expire(moved)
}

// refresh asks for everything again.
func (f *feeds) refresh() {
	f.report.expire(true)
	f.expireDetails(true)
}

// stale says that what is on the screen is from a daemon that no longer answers.
func (f *feeds) stale() bool { return f.lost && f.report.value != nil }

func (f *feeds) scalesJobs() bool { return f.report.value != nil && f.report.value.Jobs != nil }

// fetch starts the calls that are due for the page in view.
func (m *model) fetch() tea.Cmd {
	source := m.options.Source
	report := func(ctx context.Context, _ struct{}) (*status.Report, error) { return source.Report(ctx) }
	calls := []tea.Cmd{m.report.fetch(m.ctx, struct{}{}, report, m.reported)}
	if m.report.value == nil {
		return calls[0]
	}
	wanted := m.view().page.needs()
	if wanted.samples {
		calls = append(calls, m.samples.fetch(m.ctx, m.span, func(ctx context.Context, span time.Duration) (map[string][]status.Sample, error) {
			return source.Samples(ctx, span, chartPoints)
		}, nil))
	}
	if wanted.history != (status.HistoryQuery{}) {
		calls = append(calls, m.history.fetch(m.ctx, wanted.history, source.History, nil))
	}
	if wanted.server != "" {
		calls = append(calls, m.server.fetch(m.ctx, wanted.server, source.Server, nil))
	}
	if wanted.bill {
		calls = append(calls, m.bill.fetch(m.ctx, m.cost.period.query(wanted.billOf, m.report.value.At), source.Bill, nil))
	}
	return tea.Batch(calls...)
}

func (m *model) reported() {
	wasStale := m.stale()
	m.lost = m.report.err != nil
	if m.lost || m.report.value == nil {
		return
	}
	if wasStale {
		m.say(theme.Good, "Connected again.")
	}
	m.heard = m.wall()
	m.jobs = describe.Jobs(m.report.value)
	m.problems = append(describe.Problems(m.report.value), describe.JobProblems(m.jobs)...)
	// The first report, or one after a reload, may bring jobs or take them away.
	m.bindings = bindings(m.options, m.scalesJobs())
	if tabs := m.tabs(); !slices.Contains(tabs, m.trail[0].page) {
		m.trail[0] = &list{page: tabs[0]}
	}
	if at := m.report.value.At; !at.Equal(m.evaluated) {
		m.evaluated = at
		m.expireDetails(true)
	}
}
