package sim

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

var tides = flag.Uint64("tides", 100, "how many stories of scaled jobs to play")

// A tide is a story of jobs whose load rises and falls, on a group that follows them.
func TestJobsUnderChangingLoad(t *testing.T) { playSeeds(t, *tides, playTide) }

// The harms that are particular to jobs.
const (
	loweredBlind   harm = "a count is lowered with no reading"
	loweredTooFar  harm = "a count is lowered below the load"
	cooldownBroken harm = "a cooldown is cut short"
	lockedInVain   harm = "a raise that cannot be placed locks the job"
	notRestored    harm = "a redeploy's count is not restored"
)

type tide struct {
	*stage
	d    dice
	jobs []*tidalJob
	// gentle says that servers and calls never fail, so every raise can be known to fit or not.
	gentle bool
	tables []string
	lines  []string
	image  int
	writes int
}

// tidalJob is a job, and the truth about its load.
type tidalJob struct {
	*job
	cooldown time.Duration
	// slack is how far above its need its policy may rest.
	slack float64
	needs []need
	// blind is since when it has no good reading, overridden when an operator last had a say, and lowered when a redeploy last did.
	blind, overridden, lowered time.Time
	before                     int
}

type need struct {
	from        time.Time
	allocations int
}

func (j *tidalJob) need(at time.Time) int {
	later := slices.IndexFunc(j.needs, func(n need) bool { return n.from.After(at) })
	if later < 0 {
		later = len(j.needs)
	}
	return j.needs[max(later-1, 0)].allocations
}

func playTide(seed uint64, told bool) (violation string, _ *story) {
	t := newTide(seed, told)
	defer t.runner.Close()
	func() {
		defer func() {
			if cause := recover(); cause != nil {
				t.story.tell("%s", debug.Stack())
				t.checker.fail(carriesOn, "panic: %v", cause)
			}
		}()
		t.restart()
		for end := t.now.Add(2 * time.Hour); t.now.Before(end) && t.checker.violation == ""; {
			t.pass(time.Duration(t.d.between(1, oneOf(t.d, 20, 200, 900)))*time.Second + 1)
			t.happen(oneOf(t.d, t.jobs...))
		}
		t.ebb()
		t.checker.close()
	}()
	return t.checker.violation, t.story
}

func newTide(seed uint64, told bool) *tide {
	d := dice{rand.New(rand.NewPCG(seed, 3))}
	t := &tide{d: d, gentle: d.chance(30), tables: []string{"[jobs]\nevaluation_interval = '30s'"}, lines: []string{
		onChange, "min = 1", fmt.Sprint("max = ", d.between(3, 7)), "scale_in.hold = " + oneOf(d, "'0s'", "'5m'"),
		fmt.Sprintf("policy.jobs = { kind = 'allocation', target = %d }", oneOf(d, 80, 100)),
	}}
	kinds := make([]int, d.between(1, 3))
	for i := range kinds {
		kinds[i] = d.IntN(5)
		if kinds[i] == 4 {
			t.tables = append(t.tables, fmt.Sprintf("[job.app%d]\nmax = 12\npolicy.load = { kind = 'demand', query = 'total%[1]d' }", i))
		}
	}
	t.stage = newStage(t.configuration(), seed, told)
	t.setUsualTimes()
	t.Observer = t
	for range 2 {
		t.AddServer("web", "", 5*time.Hour)
	}
	for i, kind := range kinds {
		t.addJob(i, kind)
	}
	return t
}

func (t *tide) configuration() *config.Config {
	cfg := mustParse(append([]string{web(append(t.lines, fmt.Sprintf("server.image = 'v%d'", t.image))...)}, t.tables...)...)
	cfg.Interval = 30 * time.Second
	return cfg
}

func (t *tide) addJob(i, kind int) {
	name, busy, total := fmt.Sprint("app", i), fmt.Sprint("busy", i), fmt.Sprint("total", i)
	j := &tidalJob{cooldown: oneOf(t.d, 30*time.Second, 5*time.Minute), slack: 1, needs: []need{{t.now, 1}}}
	bad := oneOf(t.d, math.NaN(), math.Inf(1), math.Inf(-1))
	for query, value := range map[string]func(time.Time) float64{
		busy:  func(time.Time) float64 { return t.busy(name, j.need(t.now)) },
		total: func(at time.Time) float64 { return float64(j.need(at)) },
	} {
		t.Readings[query] = func(at time.Time) (float64, error) {
			if j.blind.IsZero() {
				return value(at), nil
			}
			return bad, nil
		}
	}
	spec := Job{Name: name, Count: 1, CPU: 100, MemoryMB: oneOf(t.d, 900, 1400, 2800), NoDeployments: t.d.chance(15), Shutdown: 5 * time.Second}
	spec.Busy = func(time.Duration) *float64 {
		if j.blind.IsZero() {
			return new(t.busy(name, j.need(t.now)))
		}
		return nil
	}
	const pair = `"group": "load", "query_window": "5s"`
	if checks := []string{
		check("load", busy, "target-value", `"target": 70`), onCPU, check("queue", total, "pass-through", ""),
		check("high", busy, "threshold", `"lower_bound": 70.5, "delta": 2`, pair) + "," + check("low", busy, "threshold", `"upper_bound": 30, "delta": -1`, pair),
	}; kind < len(checks) {
		spec.Scaling = scalingBlock(1, 12, checks[kind], fmt.Sprintf(`"cooldown": %q`, j.cooldown))
	} else {
		j.cooldown = 0
	}
	if kind == 3 {
		j.slack = 70.0 / 30
	}
	t.Nomad.Submit(spec)
	j.job, t.jobs = t.Nomad.job(name), append(t.jobs, j)
}

func (t *tide) load(j *tidalJob, allocations int) {
	t.story.tell("the load of %s needs %d", j.Name, allocations)
	j.needs = append(j.needs, need{t.now, allocations})
}

func (t *tide) happen(j *tidalJob) {
	d := t.d
	switch event := d.IntN(20); {
	case event < 7:
		t.load(j, d.between(1, oneOf(d, 4, 14)))
	case event < 9:
		t.redeploy(j, !t.gentle && !j.NoDeployments && d.chance(30))
	case event < 11:
		t.story.tell("the readings of %s go bad, or come back", j.Name)
		j.blind = map[bool]time.Time{true: t.now}[j.blind.IsZero()]
	case event < 13:
		j.lowered = time.Time{} // only the daemon that saw it knows of a count that no scale call set
		oneOf(d, t.restart, t.restartWithoutState, t.failOver)()
	case event == 13:
		j.overridden, j.lowered = t.now.Add(10*time.Minute), time.Time{}
		_ = t.give(status.Command{Kind: oneOf(d, status.Pin, status.Pause), Target: j.Name, Size: d.between(1, 6), For: 10 * time.Minute})
	case event == 14:
		t.story.tell("a new image")
		t.image++
		t.runner.Reload(t.configuration())
	case !t.gentle:
		t.breakSomething(j)
	}
}

func (t *tide) redeploy(j *tidalJob, crashes bool) {
	t.story.tell("%s is redeployed with a count of 1; it crashes: %t", j.Name, crashes)
	j.lowered = time.Time{}
	if t.gentle && j.Count > 1 && t.now.After(j.overridden) && t.now.Sub(t.runner.process.started) > time.Minute {
		j.lowered, j.before = t.now, j.Count
	}
	t.Nomad.Redeploy(j.Name, 1, j.Scaling, crashes)
}

func (t *tide) breakSomething(j *tidalJob) {
	switch d, machines := t.d, t.cloud.Machines("web"); d.IntN(5) {
	case 0:
		t.story.tell("the type is sold out, or back")
		for choice := range t.cloud.Offers {
			t.cloud.SoldOut[choice] = !t.cloud.SoldOut[choice]
		}
	case 1:
		if len(machines) > 0 {
			m := oneOf(d, machines...)
			t.story.tell("%s is powered off", m.Name)
			m.PowerOff()
		}
	case 2:
		t.story.tell("an allocation of %s crashes", j.Name)
		t.Nomad.Crash(j.Name)
	case 3:
		count := d.between(1, 8)
		t.story.tell("an operator scales %s to %d: %v", j.Name, count, t.Nomad.ScaleByHand(j.Name, count))
	default:
		t.story.tell("calls are slow and unreliable for a while")
		end := t.now.Add(time.Duration(d.between(1, 20)) * time.Minute)
		t.fate = func(c Call) Fate {
			if t.now.After(end) || !slices.Contains([]Op{OpScale, OpNomad, OpQuery, OpUsage}, c.Op) {
				return Fate{}
			}
			lost := fleet.Errorf(fleet.Unknown, "the connection broke")
			return oneOf(d, Fate{}, Fate{There: 3 * time.Second}, Fate{Back: 3 * time.Second}, Fate{Err: errDown}, Fate{Err: lost, Arrives: true}, Fate{Back: Forever})
		}
	}
}

// pass lets time go by, and looks at what no single call shows.
func (t *tide) pass(d time.Duration) {
	for end := t.now.Add(d); t.now.Before(end); {
		t.runner.Run(min(end.Sub(t.now), time.Minute))
		for _, j := range t.jobs {
			if t.gentle && j.deployment.failed && j.deployment.byScale {
				t.checker.fail(string(lockedInVain), "%s has %d of %d", j.Name, j.live, j.Count)
			}
			if !j.lowered.IsZero() && t.now.Sub(j.lowered) > 2*time.Minute && !j.deployment.running && len(t.jobs) == 1 {
				t.checker.fail(string(notRestored), "%s had %d, and has %d", j.Name, j.before, j.Count)
			}
		}
	}
}

func (t *tide) Answered(c Call, err error) { t.checker.Answered(c, err) }

func (t *tide) Arriving(c Call) {
	t.checker.Arriving(c)
	if c.Op.Writes() {
		t.writes++
	}
	for _, j := range t.jobs {
		if c.Op == OpScale && j.Name == c.Target && j.version == c.Scale.Index && !j.deployment.running {
			j.lowered = time.Time{}
			if c.Scale.To < j.Count && t.now.Sub(j.overridden) > time.Minute {
				t.checkShrink(j, c.Scale.To)
			}
		}
	}
}

func (t *tide) checkShrink(j *tidalJob, to int) {
	// A reading may be an interval old, and have taken long to arrive.
	const oldestReading = 100 * time.Second
	least := j.need(t.now.Add(-oldestReading))
	for _, n := range j.needs {
		if t.now.Sub(n.from) < oldestReading {
			least = min(least, n.allocations)
		}
	}
	i := slices.IndexFunc(j.events, func(e fleet.ScalingEvent) bool { return e.From != e.To && !e.Note.Owed })
	switch {
	case j.deployment.failed && len(j.delayed) > 0 && to >= j.live+len(j.delayed): // it has a crash replaced, and gives up only what was never placed
	case !j.blind.IsZero() && t.now.Sub(j.blind) > oldestReading:
		t.checker.fail(string(loweredBlind), "%s from %d to %d", j.Name, j.Count, to)
	case to < min(least, 12):
		t.checker.fail(string(loweredTooFar), "%s from %d to %d, and it needs %d", j.Name, j.Count, to, least)
	case i >= 0 && t.now.Sub(j.events[i].At) < j.cooldown:
		t.checker.fail(string(cooldownBroken), "%s shrinks %s after its last change", j.Name, t.now.Sub(j.events[i].At))
	}
}

// ebb ends all faults, and wants every job at its load, on no more servers than that takes, and then at rest.
func (t *tide) ebb() {
	t.story.tell("THE FAULTS END")
	t.fate = nil
	clear(t.cloud.SoldOut)
	for _, j := range t.jobs {
		j.blind = time.Time{}
		t.load(j, t.d.between(1, 2))
	}
	lacking := "nothing has been looked at"
	for end := t.now.Add(6 * time.Hour); lacking != "" && t.now.Before(end) && t.checker.violation == ""; lacking = t.lacking() {
		// The operator does what the problems say, and no more.
		for _, j := range t.jobs {
			if j.standing() == fleet.FailedRelease && slices.ContainsFunc(allProblems(t.runner.Report()), func(p status.Problem) bool { return p.Kind == status.ProblemFailedRelease }) {
				t.redeploy(j, false)
			}
		}
		for _, command := range advised(allProblems(t.runner.Report())) {
			_ = t.give(command)
		}
		if t.outgrown() {
			t.story.tell("an operator raises max")
			t.lines = append(t.lines, "max = 12")
			t.runner.Reload(t.configuration())
		}
		t.writes = 0
		t.pass(20 * time.Minute)
	}
	if lacking != "" {
		t.checker.fail(string(noRecovery), "%s (problems: %v)", lacking, allProblems(t.runner.Report()))
	}
}

// outgrown reports whether a problem blames max, and rightly: a threshold keeps a count that is within its bounds, however high.
func (t *tide) outgrown() bool {
	blamed := slices.ContainsFunc(allProblems(t.runner.Report()), func(p status.Problem) bool { return strings.Contains(p.Detail, "max") })
	return blamed && len(t.cloud.Machines("web")) >= t.config.Group("web").Max && slices.ContainsFunc(t.jobs, func(j *tidalJob) bool {
		return j.live < max(j.Count, j.need(t.now)) && !slices.ContainsFunc(t.Nomad.nodes, func(n *Node) bool { return n.takes(j.job) })
	})
}

func (t *tide) lacking() string {
	allocations := 0
	for _, j := range t.jobs {
		needed, serving := j.need(t.now), t.Nomad.Serving(j.Name)
		allocations += j.Count
		if serving != j.Count || serving < needed || float64(serving) > j.slack*float64(needed) {
			return fmt.Sprintf("%s has %d of %d serving, and needs %d", j.Name, serving, j.Count, needed)
		}
	}
	switch servers := len(t.cloud.Machines("web")); {
	case servers > (allocations+1)/2+1:
		return fmt.Sprintf("%d servers run %d allocations", servers, allocations)
	case t.writes > 0:
		return "it has not come to rest"
	}
	return ""
}
