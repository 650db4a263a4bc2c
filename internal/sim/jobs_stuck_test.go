package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func demandTable(job string, least int) string {
	return fmt.Sprintf("[job.%s]\nmin = %d\nmax = 20\npolicy.load = { kind = 'demand', query = '%s', per_alloc = 1 }", job, least, job)
}

// A job has timed out, and has old crashes whose room is gone. An hour later db crashes.
// Its name sorts before db's, or after.
func TestAnOldCrashWithNoRoomLeavesTheRoomOfANewOne(t *testing.T) {
	for _, job := range []string{"app", "shop"} {
		t.Run(job, func(t *testing.T) {
			s := given(t, slowToShrink, jobsOn)
			servers := s.servers(2)
			s.placeOn(servers[:1], queued(job, 1))
			s.placeOn(servers[:1], database(1))
			s.sellOut()
			s.reads(job, 6)
			s.run(30 * time.Minute)
			s.cordon(servers[1]) // its disk is full, and its tasks fail
			for len(servers[1].Node.allocs) > 0 {
				servers[1].Node.allocs[0].crash()
			}
			s.run(time.Hour)
			s.Nomad.Crash("db")
			s.run(3 * time.Hour)
			s.want(s.Nomad.Serving("db") == 1, "db is back")
		})
	}
}

// Two jobs have a min above what is placed.
func TestTwoTimedOutJobsBelowTheirMinGetTheirCrashesBack(t *testing.T) {
	for _, kind := range []string{"demand group", "sold out"} {
		t.Run(kind, func(t *testing.T) {
			group := web(map[string][]string{"sold out": {fullyAllocated, halfHourHold}}[kind]...)
			s := given(t, group, jobsOn, demandTable("app", 1), demandTable("api", 1))
			s.servers(2)
			for _, job := range []string{"app", "api"} {
				s.Nomad.Submit(Job{Name: job, Count: 2, CPU: 100, MemoryMB: 2800})
				s.reads(job, 2)
			}
			s.run(5 * time.Minute)
			s.sellOut()
			s.reload(group, jobsOn, demandTable("app", 3), demandTable("api", 3))
			s.run(30 * time.Minute)
			for range 2 {
				s.Nomad.Crash("app")
				s.Nomad.Crash("api")
			}
			s.run(2 * time.Hour)
			s.want(s.Nomad.Serving("app")+s.Nomad.Serving("api") == 4, "four serve")
		})
	}
}

// One job below its min, and another's failed release, whose crash Nomad never replaces.
func TestATimedOutJobBelowItsMinGetsItsCrashesBackBesideAFailedRelease(t *testing.T) {
	s := given(t, web(), jobsOn, demandTable("app", 1))
	s.servers(2)
	s.Nomad.Submit(Job{Name: "app", Count: 2, CPU: 100, MemoryMB: 2800})
	s.Nomad.Submit(queued("api", 2))
	s.reads("app", 2)
	s.reads("api", 2)
	s.run(5 * time.Minute)
	s.reload(web(), jobsOn, demandTable("app", 3))
	s.run(30 * time.Minute)
	s.Nomad.Deploy("api", true)
	s.run(30 * time.Minute)
	s.Nomad.Crash("app")
	s.Nomad.Crash("app")
	s.run(2 * time.Hour)
	s.want(s.Nomad.Serving("app") >= 2, "two serve")
}

// The allocations of a raise crash at start-up. Then the peak and the fault pass.
func TestATimedOutJobWithCrashesShrinksOnceTheLoadHasGone(t *testing.T) {
	for _, how := range []string{"start-up crashes", "one crash during hold"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(fullyAllocated, halfHourHold), jobsOn, demandTable("app", 1))
			s.servers(5)
			s.Nomad.Submit(Job{Name: "app", Count: 10, CPU: 100, MemoryMB: 2800})
			s.reads("app", 10)
			s.run(2 * time.Minute)
			if how == "start-up crashes" {
				s.Nomad.MinHealthy, s.Nomad.job("app").Uptime = time.Minute, 35*time.Second
				s.reads("app", 12)
				s.run(8 * time.Minute)
				s.reads("app", 1)
				s.run(20 * time.Minute)
				s.Nomad.job("app").Uptime = 0
			} else {
				s.sellOut()
				s.reads("app", 12)
				s.run(30 * time.Minute)
				s.reads("app", 1)
				s.run(2 * time.Minute)
				s.Nomad.Crash("app")
				clear(s.cloud.SoldOut)
			}
			s.run(4 * time.Hour)
			s.want(s.Nomad.Count("app") == 1, "it shrinks")
		})
	}
}

func TestTheCrashOfAnIdleTimedOutJobDoesNotKeepRoomForEver(t *testing.T) {
	s := given(t, slowToShrink, jobsOn, demandTable("app", 1))
	s.servers(2)
	s.Nomad.Submit(Job{Name: "app", Count: 3, CPU: 100, MemoryMB: 2800})
	s.Nomad.Submit(queued("api", 1))
	s.reads("api", 1)
	s.sellOut()
	s.reads("app", 5)
	s.run(30 * time.Minute)
	s.reads("app", 1)
	s.run(2 * time.Minute)
	s.Nomad.Crash("app")
	s.run(time.Hour)
	s.reads("api", 3)
	s.run(3 * time.Hour)
	s.want(s.Nomad.Serving("api") == 3, "api grows")
}

// Two timed-out jobs have a crash each.
func TestLoweringAndRaisingDoNotLoop(t *testing.T) {
	for _, kind := range []string{"demand group", "sold out"} {
		t.Run(kind, func(t *testing.T) {
			s := given(t, web(map[string][]string{"sold out": {fullyAllocated, halfHourHold}}[kind]...), jobsOn)
			s.servers(2)
			for _, job := range []string{"app", "api"} {
				s.Nomad.Submit(queued(job, 2))
				s.reads(job, 4)
			}
			s.sellOut()
			s.run(30 * time.Minute)
			s.Nomad.Crash("app")
			s.Nomad.Crash("api")
			s.run(3 * time.Hour)
			s.wantAtMost("calls", s.count(OpScale), 8)
			s.want(s.Nomad.Serving("app") == 2 && s.Nomad.Serving("api") == 2, "each has its two")
		})
	}
}

func TestACrashThatAPauseLeavesUnreplacedIsAProblem(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(1)
	s.submit(large, 2, usualBlock)
	s.need(4)
	s.run(20 * time.Minute)
	s.command(status.Command{Kind: status.Pause, All: true})
	s.Nomad.Crash("app")
	s.run(time.Minute)
	s.wantProblem(status.ProblemShort, "1 crashed allocation", "`autoscaled resume job/default/app/app`")
	s.command(status.Command{Kind: status.Resume, Target: "job/default/app/app"})
	s.within(time.Minute, "two serve", func() bool { return s.Nomad.Serving("app") == 2 })
}

// The allocations of a raise miss their healthy_deadline, and then run well.
func TestAScaleInThatASlowStartHoldsUpIsAProblemThatRetryEnds(t *testing.T) {
	s := givenBoth(t, 2, halfHourHold)
	s.need(20)
	s.within(time.Minute, "it is raised", s.counts(20))
	s.run(15 * time.Second)
	s.Nomad.MinHealthy = Forever
	s.run(6 * time.Minute)
	for _, a := range s.Nomad.job("app").allocs[2:] {
		a.health, a.placed = fleet.Unhealthy, s.now
		a.node.changed()
	}
	s.Nomad.MinHealthy = 10 * time.Second
	s.run(time.Hour)
	s.need(2)
	s.run(61 * time.Minute)
	s.followAdvice(status.Retry, "job/default/app/app")
	s.within(10*time.Minute, "it has shrunk", s.serving(2))
}

func TestAScaleInThatIsRefusedForAnHourIsAProblemThatAPinEnds(t *testing.T) {
	for name, refuse := range map[string]func(*testing.T) *scenario{
		"a crash is never rescheduled": func(t *testing.T) *scenario {
			s := givenBoth(t, 12, halfHourHold)
			s.Nomad.job("app").RescheduleDelay = Forever
			s.Nomad.Crash("app")
			return s
		},
		"it may be what the balancer checks": func(t *testing.T) *scenario {
			s := given(t, web(balanced, fullyAllocated, halfHourHold), managed, jobsOn)
			s.cloud.Balancers["front"].Service = "site"
			s.servers(1)
			s.Nomad.Submit(Job{Name: "site", Count: 1, CPU: 100, MemoryMB: 100})
			s.submit(large, 2, usualBlock)
			s.run(10 * time.Minute)
			s.need(12)
			s.run(time.Hour)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := refuse(t)
			s.need(2)
			s.run(55 * time.Minute)
			s.want(len(s.job().Problems) == 0, "the job has no problem yet")
			s.run(10 * time.Minute)
			s.wantProblem(status.ProblemRemovalBlocked, "fewer than its 12 allocations", "`autoscaled pin job/default/app/app N --for 10m`")
			s.command(status.Command{Kind: status.Pin, Target: "job/default/app/app", Size: 2})
			s.within(time.Minute, "it has shrunk", s.counts(2))
		})
	}
}

// failsNowAndThen has a query fail for 20 s in every 12 minutes.
func (s *scenario) failsNowAndThen(query string, value func(time.Time) float64) {
	s.Readings[query] = func(at time.Time) (float64, error) {
		if at.Minute()%12 == 0 && at.Second() < 20 {
			return 0, errUnavailable
		}
		return value(at), nil
	}
}

func TestAQueryThatFailsNowAndThenHidesNoShortage(t *testing.T) {
	s := givenBoth(t, 4, "max = 2")
	s.Nomad.Redeploy("app", 4, scalingBlock(1, 20, onBusy+", "+check("floor", "none", "fixed-value", `"value": 2`)), false)
	s.run(2 * time.Minute)
	s.failsNowAndThen("busy", func(time.Time) float64 { return s.busy("app", 12) })
	s.run(15 * time.Minute)
	s.throughout(30*time.Minute, "it is a problem", func() bool { return len(s.job().Problems) > 0 })
}

func TestALoadThatVariesHidesNoRefusedScaleIn(t *testing.T) {
	s := given(t, web(), jobsOn, demandTable("app", 1))
	s.servers(6)
	s.Nomad.Submit(Job{Name: "app", Count: 12, CPU: 100, MemoryMB: 2800, RescheduleDelay: Forever})
	s.Nomad.Crash("app")
	s.failsNowAndThen("app", func(at time.Time) float64 { return float64(2 + at.Minute()/10%2) })
	s.run(70 * time.Minute)
	s.wantProblem(status.ProblemRemovalBlocked, "job app")
}

func TestAPeakThatHasPassedIsNoShortageBesideAQueryWithNoData(t *testing.T) {
	s := given(t, web(fullyAllocated, "max = 2"), jobsOn, demandTable("app", 1)+"\npolicy.errors = { kind = 'threshold', query = 'errors', above = 5 }")
	s.servers(2)
	s.Nomad.Submit(Job{Name: "app", Count: 4, CPU: 100, MemoryMB: 2800})
	s.reads("app", 12)
	s.run(time.Minute)
	s.reads("app", 2)
	s.run(30 * time.Minute)
	s.want(len(s.job().Problems) == 0, "the job has no problem")
}

func TestAnOffsetOfAWeekDoesNotLengthenTheWaitAfterAnOutage(t *testing.T) {
	s := givenJob(t, 12, scalingBlock(1, 20, onBusy+", "+check("lastweek", "ahead", "pass-through", "", `"query_window_offset": "167h45m"`)))
	s.reads("ahead", 1)
	s.run(time.Minute)
	s.runner.Kill()
	s.run(150 * time.Second)
	s.restart()
	s.need(2)
	s.within(6*time.Minute, "it has shrunk", s.counts(2))
}

func TestAQueryThatFailsForLongIsNoSurplus(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.run(10 * time.Minute)
	s.Nomad.Deploy("app", false)
	s.need(4)
	s.run(30 * time.Second)
	s.noReading("busy", errUnavailable)
	s.run(70 * time.Minute)
	s.want(len(s.job().Problems) == 0, "the job has no problem")
}

func TestOutagesThatALongWindowKeepsInViewAreAProblem(t *testing.T) {
	s := givenJob(t, 12, scalingBlock(1, 20, check("low", "busy", "threshold", `"upper_bound": 30, "delta": -1`, `"query_window": "90m"`), `"evaluation_interval": "5m"`))
	s.need(2)
	s.run(0)
	for range 3 {
		s.always(Fate{Err: errDown}, OpNomad, OpScale)
		s.run(90 * time.Second)
		s.fate = nil
		s.run(80 * time.Minute)
	}
	s.wantProblem(status.ProblemRemovalBlocked, "job app", "outage")
}

// givenPastPeak has app want 6 and run 4, at a count of 16 that timed out during a stock-out.
func givenPastPeak(t *testing.T) *scenario {
	t.Helper()
	s := given(t, web(fullyAllocated), jobsOn)
	s.servers(2)
	s.Nomad.Submit(queued("app", 4))
	s.sellOut()
	s.reads("app", 16)
	s.run(5 * time.Minute)
	s.reads("app", 6)
	s.run(90 * time.Minute)
	return s
}

func TestAJobThatIsShortAfterAPeakSaysThatItLacksCapacity(t *testing.T) {
	givenPastPeak(t).wantProblem(status.ProblemShort, "4 of the 6", "once there is capacity")
}

func TestAJobThatIsShortIsNotAdvisedToShrink(t *testing.T) {
	for name, story := range map[string]func(*testing.T) *scenario{
		"after a peak": givenPastPeak,
		"down after a refused scale-in": func(t *testing.T) *scenario {
			s := givenJob(t, 12, scalingBlock(1, 20, check("requests", "busy", "pass-through", "")))
			s.Nomad.job("app").RescheduleDelay = Forever
			s.Nomad.Crash("app")
			s.reads("busy", 8)
			s.run(90 * time.Minute)
			s.crashAll()
			s.reads("busy", 0)
			s.run(time.Hour)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := story(t)
			s.wantProblem(status.ProblemShort, "job app")
			s.want(!slices.ContainsFunc(s.job().Problems, func(p status.Problem) bool { return p.Kind == status.ProblemRemovalBlocked }), "no advice to lower the count")
		})
	}
}
