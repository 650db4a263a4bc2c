package ui

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/internal/ui/uitest"
)

func TestScreensMatchTheirGoldenFiles(t *testing.T) {
	matchGolden(t, "", []screen{
		{"groups", uitest.Report(), ""},
		{"groups in trouble", uitest.Troubled(), ""},
		{"groups in a dry run", uitest.Planned(), ""},
		{"many groups", uitest.Large(60, 20), "j"},
		{"group", uitest.Report(), "enter"},
		{"group in trouble", uitest.Troubled(), "enter"},
		{"group that rolls", uitest.Report(), "G enter"},
		{"chart", uitest.Report(), "c"},
		{"explanation", uitest.Troubled(), "e"},
		{"server", uitest.Troubled(), "a enter"},
		{"in flight", uitest.Troubled(), "a"},
		{"history", uitest.Report(), "h j"},
		{"balancers", uitest.Report(), "b"},
		{"balancer", uitest.Report(), "b enter"},
		{"cost", uitest.Report(), "$"},
		{"cost by day", uitest.Report(), "$ v v t"},
		{"cost of a group", uitest.Report(), "$ enter"},
		{"problems", uitest.Troubled(), "!"},
		{"pin", uitest.Planned(), "s"},
		{"help", uitest.Report(), "?"},
	})
}

func TestScreensOfJobsMatchTheirGoldenFiles(t *testing.T) {
	matchGolden(t, "jobs-", []screen{
		{"groups beside jobs", uitest.WithJobs(), ""},
		{"jobs", uitest.WithJobs(), "J j j"},
		{"job with a warning", uitest.WithJobs(), "J j"},
		{"many jobs", uitest.ManyJobs(1000), "G"},
		{"no jobs", uitest.OnlyJobs(), ""},
		{"job", uitest.WithJobs(), "J / worker enter enter"},
		{"job of a table", uitest.WithJobs(), "J / ledger enter enter"},
		{"explanation", uitest.WithJobs(), "J j e"},
		{"history", uitest.WithJobs(), "h"},
		{"in flight", uitest.WithJobs(), "a"},
		{"problems", uitest.WithJobs(), "!"},
		{"pin", uitest.WithJobs(), "J j j s"},
		{"help", uitest.WithJobs(), "?"},
	})
}

type screen struct {
	name   string
	report *status.Report
	keys   string
}

func matchGolden(t *testing.T, prefix string, screens []screen) {
	t.Helper()
	for _, size := range [][2]int{{60, 15}, {80, 24}, {160, 50}} {
		var all strings.Builder
		for _, screen := range screens {
			s := prepare(t, screen.report, Options{}).resize(size[0], size[1]).press(screen.keys)
			fmt.Fprintf(&all, "==== %s\n%s\n", screen.name, s.View())
		}
		uitest.Golden(t, fmt.Sprintf("%s%dx%d", prefix, size[0], size[1]), all.String())
	}
}

// oddReports are what no screen may choke on.
func oddReports() []*status.Report {
	spoilt := uitest.Troubled()
	spoilt.DryRun = true
	uitest.Spoil(spoilt)

	extreme := uitest.Troubled()
	long := strings.Repeat("long", 300)
	g := &extreme.Groups[0]
	g.Name, g.Reason, g.Servers[0].Name, g.Servers[0].Load, g.Roll = long, long, long, math.NaN(), &status.Roll{}
	g.Size, g.Wanted, g.Max, g.Policies[0].Value = 9000, 10000, 10000, new(math.MaxFloat64)
	for range 30 {
		g.Policies, g.Blockers = append(g.Policies, g.Policies[0]), append(g.Blockers, g.Blockers[0])
	}

	following := uitest.Planned()
	following.Standby = true

	spoiltJobs := uitest.OnlyJobs(uitest.WithJobs().Jobs...)
	uitest.Spoil(spoiltJobs)
	spoiltJobs.Jobs[3].Table = ""

	extremeJobs := uitest.OnlyJobs(uitest.Job(long, long, long))
	extremeJobs.DryRun, extremeJobs.Standby = true, true
	j := &extremeJobs.Jobs[0]
	j.Reason, j.Count, j.Policies, j.Blockers, j.Warnings = long, 50000, g.Policies, g.Blockers, []string{long, long}
	j.Problems, j.Actions = []status.Problem{{Detail: long}}, []status.Action{{Kind: status.Scale}}
	return []*status.Report{
		spoilt, extreme, following, uitest.Large(40, 30),
		spoiltJobs, extremeJobs, uitest.WithJobs(), uitest.ManyJobs(60), uitest.OnlyJobs(),
		{At: uitest.Now}, {At: uitest.Now, Groups: []status.Group{{Name: "new", Unread: true}}},
	}
}

func TestAnyKeysAtAnySizeLeaveAHarmlessScreenThatFits(t *testing.T) {
	keys := strings.Fields("enter enter enter esc esc tab j j G g pgdown / J J a h b $ $ v ! c e t ? p P s x R y 1 日 backspace")
	knobs := []status.Knob{{Key: "1", Label: uitest.Awkward, Turn: func() string { return strings.Repeat(uitest.Awkward, 30) }}}
	reports := oddReports()
	for seed := range uint64(2 * len(reports)) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := prepare(t, reports[int(seed)%len(reports)], Options{Knobs: knobs[:int(seed)/len(reports)]})
		s.source.Costs = uitest.Bill()
		uitest.Spoil(&s.source.Events)
		uitest.Spoil(s.source.Costs)
		s.resize(60, 15)
		for step := range 100 {
			switch random.IntN(25) {
			case 0:
				s.resize(55+random.IntN(120), 13+random.IntN(40))
			case 1:
				s.resize(60, 15)
			case 2:
				s.source.Err = []error{nil, nil, errors.New(uitest.Awkward)}[random.IntN(3)]
				s.wait(time.Second)
			case 3:
				s.publish(reports[random.IntN(len(reports))])
			default:
				s.press(keys[random.IntN(len(keys))])
			}
			checkScreen(t, s)
			if t.Failed() {
				t.Fatalf("seed %d, step %d, %dx%d:\n%s", seed, step, s.width, s.height, s.View())
			}
		}
	}
}

func checkScreen(t *testing.T, s *session) {
	screen := s.View()
	uitest.Harmless(t, screen)
	lines := strings.Split(screen, "\n")
	if len(lines) != s.height && !s.tooSmall() {
		t.Errorf("%d lines", len(lines))
	}
	for _, line := range lines {
		if ansi.StringWidth(line) > s.width {
			t.Errorf("too wide: %q", line)
		}
	}
	if _, ok := s.view().selected(); ok && s.dialog == nil && !s.tooSmall() && !strings.Contains(screen, "\n▸") {
		t.Error("the selected row is out of sight")
	}
}

func TestTooSmallSaysSoAndGrowingBackRestoresThePage(t *testing.T) {
	s := start(t, uitest.Report()).press("j enter")
	before := s.View()
	s.resize(59, 24).shows("too small", "60x15").resize(80, 14).shows("too small").resize(1, 1).resize(80, 24)
	if s.View() != before {
		t.Errorf("got:\n%s\nwant:\n%s", s.View(), before)
	}
}

func TestATerminalThatTellsNoSizeGetsTheUsualOne(t *testing.T) {
	prepare(t, uitest.Report(), Options{}).resize(0, 0).shows("▸web")
}

func TestEveryPageOfADryRunSaysSo(t *testing.T) {
	for _, keys := range []string{"", "enter", "enter enter", "a", "h", "b", "!", "?", "e", "c", "s"} {
		prepare(t, uitest.Planned(), Options{}).resize(60, 15).press(keys).shows("DRY RUN: nothing is created")
	}
}

func TestAChartKeepsShortPeaksAndHasAGapWhereNoDaemonRan(t *testing.T) {
	r := uitest.Report()
	sample := func(minutesAgo, size int) status.Sample {
		return status.Sample{At: r.At.Add(-time.Duration(minutesAgo) * time.Minute), Size: size}
	}
	s := scene{feeds: &feeds{}, report: r, span: time.Hour}
	s.samples.value = map[string][]status.Sample{"web": {sample(50, 2), sample(18, 3), sample(16, 20), sample(14, 3), sample(5, 4)}}
	if got, want := fmt.Sprint(s.series(&r.Groups[0], time.Hour, 7, sampledSize)), "[2 2 NaN NaN 20 4 6]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABrokenServerShowsOnTheFirstScreenWhateverElseIsWrong(t *testing.T) {
	r := uitest.Report()
	api := &r.Groups[2]
	api.LimitedBy = []status.Limit{status.LimitNoReading}
	api.Servers[0].Phase, api.Servers[0].Detail, api.Servers[0].Deadline = fleet.Broken, "its node is down", r.At.Add(time.Minute)
	start(t, r).shows("1 broken, no reading", "in 1m  its node is down")
}

// BenchmarkFrame is a key press and the screen after it, with 1,000 servers or jobs. The target is 16 ms.
func BenchmarkFrame(b *testing.B) {
	for _, c := range []struct {
		name   string
		report *status.Report
		keys   string
	}{
		{"first screen of 200 groups", uitest.Large(200, 5), ""},
		{"first screen of 1 group", uitest.Large(1, 1000), ""},
		{"group", uitest.Large(1, 1000), "enter"},
		{"group filtered", uitest.Large(1, 1000), "enter / serving enter"},
		{"in flight", uitest.Large(10, 100), "a"},
		{"history", uitest.Large(10, 100), "h"},
		{"jobs", uitest.ManyJobs(1000), ""},
		{"jobs filtered", uitest.ManyJobs(1000), "/ service enter"},
		{"jobs that all have a problem", troubledJobs(1000), ""},
		{"their problems", troubledJobs(1000), "!"},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.Setenv("CLICOLOR_FORCE", "1")
			s := prepare(b, c.report, Options{})
			for len(s.source.Events) < historyLimit {
				s.source.Events = append(s.source.Events, uitest.Events()...)
			}
			s.resize(160, 50).press(c.keys)
			for b.Loop() {
				s.press("j").View()
			}
		})
	}
}
