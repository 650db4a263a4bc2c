package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/status"
)

func (s *scenario) crashAll() {
	for s.Nomad.job("app").live > 0 {
		s.Nomad.Crash("app")
	}
}

// App idles while db, in a group of its own, is down.
func TestAJobDoesNotShrinkOnWhatADrainOfItsDatabaseHasDone(t *testing.T) {
	for name, c := range map[string]struct {
		db          Job
		cannotStart time.Duration
	}{
		"one allocation":         {db: Job{Count: 1, Shutdown: 45 * time.Second}},
		"two that move together": {db: Job{Count: 2, MaxParallel: 2, Shutdown: 45 * time.Second}},
		"it cannot start":        {Job{Count: 1}, 50 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			data := []string{onChange, "nomad.node_pool = 'data'"}
			s := given(t, web(), group("data", data...), jobsOn)
			s.servers(3)
			s.reads("data", 1)
			s.run(25 * time.Minute)
			c.db.Name, c.db.Pool, c.db.CPU, c.db.MemoryMB = "db", "data", 100, 2800
			s.Nomad.Submit(c.db)
			s.submit(small, 12, usualBlock)
			s.averaged(5*time.Minute, func() float64 { return s.cpu(max(0.5, 11.5*float64(min(1, s.Nomad.Serving("db"))))) })
			s.run(10 * time.Minute)
			s.Nomad.job("db").Crashes = c.cannotStart > 0
			s.After(c.cannotStart, func() { s.Nomad.job("db").Crashes = false })
			s.reload(web(), group("data", append(data, newImage)...), jobsOn)
			s.run(2 * time.Hour)
			s.want(s.count(OpDrain) > 0, "db has been drained")
			s.wantScaled()
		})
	}
}

func TestTheLossOfAllAllocationsIsAnOutageForTheirJob(t *testing.T) {
	for name, c := range map[string]struct{ before, during func(*scenario, *float64) }{
		"it idled first":      {before: func(s *scenario, load *float64) { *load = 0.1; s.run(2 * time.Minute) }},
		"during a deployment": {before: func(s *scenario, _ *float64) { s.Nomad.Deploy("app", false); s.run(15 * time.Second) }},
		"a restart":           {during: func(s *scenario, _ *float64) { s.restart() }},
		"a new leader":        {during: func(s *scenario, _ *float64) { s.failOver() }},
	} {
		t.Run(name, func(t *testing.T) {
			s, load := givenJob(t, 12, usualBlock), 11.5
			s.Nomad.job("app").RescheduleDelay = 4 * time.Minute
			s.averaged(5*time.Minute, func() float64 { return s.cpu(load) })
			s.run(10 * time.Minute)
			if c.before != nil {
				c.before(s, &load)
			}
			s.crashAll()
			load = 11.5
			s.run(2 * time.Minute)
			if c.during != nil {
				c.during(s, &load)
			}
			s.run(4 * time.Minute)
			s.keepsServing(12)
		})
	}
}

func TestAJobsOwnOutageDoesNotHideThatOfNomad(t *testing.T) {
	s, load := givenJob(t, 12, usualBlock), 11.5
	s.averaged(5*time.Second, func() float64 { return s.cpu(load) })
	s.run(10 * time.Minute)
	load = 0.1
	s.run(15 * time.Second)
	s.always(Fate{Err: errDown}, OpNomad, OpScale)
	s.run(10 * time.Minute)
	s.crashAll()
	s.fate, load = nil, 11.5
	s.run(2 * time.Minute)
	s.keepsServing(12)
}

func TestTheDrainOfAnOnlyAllocationTakesNoScaleInBack(t *testing.T) {
	withAndWithout(t, "no deployments", func(t *testing.T, none bool) {
		s, app := given(t, web(fullyAllocated, "scale_in.hold = '1m'", oldestFirst), jobsOn), large
		servers := s.servers(3)
		s.place(servers[2], Job{Name: "db", CPU: 100, MemoryMB: 100, Protected: true})
		app.NoDeployments = none
		s.submit(app, 6, usualBlock)
		s.run(2 * time.Minute)
		s.need(1)
		s.run(time.Hour)
		s.wantServers(1)
		s.wantScaled(1)
	})
}

// One allocation alone runs out of memory within two minutes, and the check is on CPU.
func TestAScaleInThatKillsItsJobIsTriedLessAndLessOften(t *testing.T) {
	s, deaths := givenBoth(t, 12), 0
	s.need(1)
	s.every(2*time.Minute, func() {
		if s.Nomad.Count("app") == 1 && s.Nomad.Serving("app") == 1 {
			deaths++
			s.Nomad.job("app").allocs[0].crashes = 0 // Nomad forgets an old back-off, and the simulation does not
			s.Nomad.Crash("app")
		}
	})
	s.run(12 * time.Hour)
	s.wantAtMost("deaths", deaths, 5)
	s.wantProblem(status.ProblemRemovalBlocked, "job app", "outages recur")
}

func TestAJobThatIsDownAndWantsNoAllocationIsAProblem(t *testing.T) {
	for name, table := range map[string]string{"block": "", "table": demandTable("app", 0)} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(), jobsOn, table)
			s.servers(2)
			app := queued("app", 4)
			app.Scaling.Min, app.RescheduleDelay = 0, Forever
			s.Nomad.Submit(app)
			s.reads("app", 4)
			s.run(10 * time.Minute)
			s.crashAll()
			s.reads("app", 0)
			s.run(30 * time.Minute)
			s.restart()
			s.run(35 * time.Minute)
			s.wantProblem(status.ProblemShort, "job app")
		})
	}
}

func TestAReleaseOrAnOperatorsDrainIsNoOutage(t *testing.T) {
	for name, move := range map[string]func(*scenario){
		"a release": func(s *scenario) { s.Nomad.Deploy("app", false) },
		"a drain":   func(s *scenario) { s.drain(s.Nomad.job("app").allocs[0].node.Machine, time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			s := givenJob(t, 12, usualBlock)
			s.run(10 * time.Minute)
			s.need(1)
			s.run(3 * time.Minute)
			move(s)
			s.run(10 * time.Minute)
			s.wantScaled(1)
		})
	}
}

// A deployment in which nothing starts would time out, and only the daemon could then have the crashes replaced.
func TestNoScaleInIsTakenBackWhileNothingCanStart(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.run(10 * time.Minute)
	s.Readings["busy"] = func(time.Time) (float64, error) { return s.cpu(8), nil }
	s.run(2 * time.Minute)
	s.Nomad.job("app").Crashes = true
	s.crashAll()
	s.run(15 * time.Minute)
	s.wantScaled(8)
	s.Nomad.job("app").Crashes = false
	s.runner.Kill()
	s.within(time.Hour, "Nomad has brought it back", s.serving(8))
}

// A scale call takes the verdicts away from allocations that go on serving.
func TestAScaleCallDuringARollIsNoServiceDown(t *testing.T) {
	s := given(t, web(onChange), jobsOn)
	s.proven(3)
	s.submit(small, 12, usualBlock)
	s.run(10 * time.Minute)
	s.reload(web(onChange, newImage), jobsOn)
	s.within(time.Hour, "a drain begins", func() bool { return s.count(OpDrain) > 0 })
	s.need(16)
	s.throughout(2*time.Minute, "app serves", func() bool { return s.Nomad.Serving("app") >= 10 })
	s.need(10)
	s.throughout(10*time.Minute, "no service is said to have been down", func() bool {
		return !strings.Contains(fmt.Sprint(s.job().Blockers), "a drain has had")
	})
}

// The six that are left answer all that they can, which reads as a lower load. The load never changes.
func TestAJobKeepsItsCountWhileOneOfTwoServersIsAway(t *testing.T) {
	s := given(t, web(fullyAllocated, "scale_in.hold = '10m'"), jobsOn)
	servers := s.servers(2)
	s.submit(Job{Name: "app", CPU: 100, MemoryMB: 1100}, 12, scalingBlock(1, 20, check("requests", "busy", "pass-through", "")))
	s.averaged(time.Minute, func() float64 { return min(12.5, 1.3*float64(s.Nomad.Serving("app"))) })
	s.run(12 * time.Minute)
	s.sellOut()
	servers[0].Reboot(15 * time.Minute)
	s.run(16 * time.Minute)
	s.keepsServing(12)
}

func TestAJobThatIsDownIsShortAndNotAdvisedToShrink(t *testing.T) {
	s := givenJob(t, 12, scalingBlock(1, 20, check("requests", "busy", "pass-through", "")))
	s.Nomad.job("app").RescheduleDelay = Forever
	s.reads("busy", 12)
	s.run(10 * time.Minute)
	s.crashAll()
	s.run(10 * time.Second)
	s.reads("busy", 0)
	s.run(90 * time.Minute)
	s.want(!slices.ContainsFunc(s.job().Problems, func(p status.Problem) bool { return p.Kind == status.ProblemRemovalBlocked }), "no advice to lower the count")
	s.wantProblem(status.ProblemShort, "0 of the 12", "nomad job status")
}
