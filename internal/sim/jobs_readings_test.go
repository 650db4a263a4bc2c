package sim

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

var errDown = fleet.Errorf(fleet.Unavailable, "connection refused")

func TestAJobFollowsItsLoadUpWithinAnIntervalAndDownAfterItsCooldown(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	s.run(63 * time.Second)
	s.wantJob("", "Steady at 2")
	s.need(6)
	s.within(10*time.Second, "it is scaled to 6", s.counts(6))
	s.need(2)
	s.throughout(4*time.Minute+50*time.Second, "it stays at 6", s.counts(6))
	s.wantJob(status.LimitCooldown, "Keeping 6 allocations, though it wants only 2", "cooldown is 5m")
	s.within(30*time.Second, "it is scaled to 2, five minutes after all six were ready", s.counts(2))
	s.run(time.Hour)
	s.wantScaled(6, 2)
}

func TestAnIdleBlockIsQueriedOnceAnInterval(t *testing.T) {
	s := given(t, jobsOn)
	s.submit(small, 0, scalingBlock(0, 5, onBusy))
	queries := s.calls(OpQuery)
	s.run(time.Hour - time.Second)
	s.wantNumber("queries", *queries, 360)
}

func TestJobsGroupsAndChecksShareTheirReads(t *testing.T) {
	s := given(t, web("policy.load = { kind = 'ceiling', query = 'busy' }"), jobsOn)
	s.servers(3)
	app := small
	app.Busy = func(time.Duration) *float64 { return new(70.0) }
	s.submit(app, 3, scalingBlock(1, 5, onCPU+","+check("peak", "max_cpu-allocated", "target-value", `"target": 70`)))
	for i := range 100 {
		s.Nomad.Submit(Job{Name: fmt.Sprint("other-", i), Count: 1, Scaling: scalingBlock(1, 5, onBusy+","+
			check("peer", "taskgroup_avg_cpu-allocated/app/app@default", "target-value", `"target": 70`))})
	}
	s.run(time.Minute + time.Second)
	made := map[Op]int{}
	s.fate = func(c Call) Fate {
		made[c.Op]++
		return Fate{}
	}
	s.run(time.Minute)
	s.wantNumber("queries", made[OpQuery], 6)
	s.wantNumber("reads of statistics", made[OpUsage], 6)
	for _, job := range s.runner.Report().Jobs {
		s.want(strings.HasPrefix(job.Reason, "Steady") && job.Policies[1].Value != nil, job.Name+" is evaluated: "+job.Reason)
	}
}

func TestSlowQueriesKeepNoOtherJobFromBeingScaled(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	for i := range 64 {
		s.Nomad.Submit(Job{Name: fmt.Sprint("a-", i), Count: 1, Scaling: scalingBlock(1, 5, check("slow", fmt.Sprint("slow", i), "pass-through", ""))})
	}
	s.fate = func(c Call) Fate {
		if strings.HasPrefix(c.Target, "slow") {
			return Fate{Back: Forever}
		}
		return Fate{}
	}
	s.run(time.Minute)
	s.need(4)
	s.within(15*time.Second, "it is scaled", s.counts(4))
}

func TestABadReadingNeverLowersACount(t *testing.T) {
	for name, reading := range map[string]Reading{
		"infinite": Steady(math.Inf(1)), "negative": Steady(-4), "NaN": Steady(math.NaN()), "no series": nil,
		"several series":     func(time.Time) (float64, error) { return 0, fleet.Errorf(fleet.Refused, "the query gives 2 series") },
		"Prometheus is down": func(time.Time) (float64, error) { return 0, errDown },
	} {
		t.Run(name, func(t *testing.T) {
			s := givenJob(t, 2, usualBlock)
			s.run(time.Minute)
			s.Readings["busy"] = reading
			s.run(time.Hour)
			s.wantScaled()
			s.wantJob(status.LimitNoReading, "Steady at 2", "check load has no reading (")
			s.reads("busy", 140)
			s.within(10*time.Second, "it grows on the first good reading", s.counts(4))
		})
	}
}

func TestTheLastValueOfAVanishedSeriesIsNotUsedAgain(t *testing.T) {
	s := givenJob(t, 2, scalingBlock(1, 9, onBusy, `"cooldown": "10s"`))
	s.reads("busy", 105)
	s.within(10*time.Second, "it grows", s.counts(3))
	delete(s.Readings, "busy")
	s.run(time.Hour)
	s.wantScaled(3)
}

func TestALowReadingThatIsNotRenewedLowersNothing(t *testing.T) {
	s := givenJob(t, 2, scalingBlock(1, 9, onBusy, `"cooldown": "1m"`))
	s.config.Prometheus.Timeout = 5 * time.Minute
	s.need(4)
	s.within(30*time.Second, "it grows", s.serving(4))
	s.need(1)
	s.run(15 * time.Second)
	s.always(Fate{Back: Forever}, OpQuery)
	s.run(2 * time.Minute)
	s.wantScaled(4)
	s.wantJob("", "waits for a fresh reading of load")
}

func TestACheckWithNoDataLetsOthersGrowTheJobAndNeverShrinkIt(t *testing.T) {
	for onError, want := range map[string][]int{"ignore": {4}, "fail": nil} {
		s := givenJob(t, 2, scalingBlock(1, 9, onBusy+","+check("queue", "absent", "pass-through", "", `"on_error": "`+onError+`"`)))
		s.need(4)
		s.run(time.Minute)
		s.need(1)
		s.run(time.Hour)
		s.wantScaled(want...)
	}
}

func TestWhatTheDriverDoesNotMeasureIsNoReading(t *testing.T) {
	s := givenJob(t, 2, scalingBlock(1, 9, onCPU))
	s.run(time.Hour)
	s.wantScaled()
	s.wantJob(status.LimitNoReading, "does not measure")
}

func TestStartingAllocationsAreLeftOutOfReadings(t *testing.T) {
	for name, noDeployments := range map[string]bool{"until they are healthy": false, "for 30s with no deployment": true} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(), jobsOn)
			s.servers(3)
			s.Nomad.MinHealthy = 29 * time.Second
			app, needed := small, 2
			app.NoDeployments, app.Busy = noDeployments, func(age time.Duration) *float64 {
				if age < 29*time.Second {
					return new(900.0)
				}
				return new(s.busy("app", needed))
			}
			s.submit(app, 2, scalingBlock(1, 20, onCPU, `"cooldown": "1s"`, `"evaluation_interval": "1s"`))
			s.runner.Run(time.Minute)
			s.run(time.Minute)
			needed = 4
			s.run(5 * time.Second)
			s.wantNumber("ready", s.job().Ready, 2)
			s.run(5 * time.Minute)
			s.wantScaled(4)
		})
	}
}

func TestAJobWithNoReadyAllocationDoesNotGrowByItsStartUpLoad(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(3)
	s.run(time.Minute)
	app := small
	app.NoDeployments = true
	s.submit(app, 2, usualBlock)
	s.reads("busy", 900)
	s.run(25 * time.Second)
	s.wantJob(status.LimitWarmup, "none of its allocations is ready")
	s.need(2)
	s.run(time.Hour)
	s.wantScaled()
}

func TestAHighReadingNeverLowersACountWhoseAllocationsHaveNoRoom(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(1)
	app := large
	app.MemoryMB *= 2
	s.submit(app, 4, usualBlock)
	s.reads("busy", 140)
	s.run(time.Hour)
	s.wantScaled()
	s.wantJob("", "1 of 4 allocations ready")
	s.wantProblem(status.ProblemShort, "job app", "cannot place 3 allocations")
	s.reads("busy", 35)
	s.within(30*time.Second, "a low reading takes it down to those that run", s.serving(1))
}

func TestAllocationsThatHaveNoRoomGoStepByStepButNotOnAHighReading(t *testing.T) {
	for policy, want := range map[string][]int{
		"kind = 'threshold', below = 200, step = 1": {4, 3, 2},
		"kind = 'utilization', target = 70":         nil,
	} {
		s := given(t, web(), "[job.app]\nmin = 2\nmax = 9\npolicy.load = { query = 'busy', "+policy+" }")
		s.servers(1)
		s.submit(large, 5, nil)
		s.reads("busy", 100)
		s.run(2 * time.Hour)
		s.wantScaled(want...)
	}
}

func TestAJobDoesNotShrinkWhileAnAllocationHasCrashed(t *testing.T) {
	s := givenJob(t, 3, usualBlock)
	s.run(time.Minute)
	s.Nomad.job("app").RescheduleDelay = 6 * time.Minute
	s.Nomad.Crash("app")
	s.need(1)
	s.throughout(6*time.Minute, "two serve", func() bool { return s.Nomad.Serving("app") >= 2 })
	s.wantJob(status.LimitUnhealthy, "only 2 of its 3 allocations are ready")
	s.within(6*time.Minute, "it shrinks", s.serving(1))
}

func TestAJobDoesNotShrinkToWhatAnOutageHasLeft(t *testing.T) {
	s := givenBoth(t, 6, "max = 3")
	lost := s.cloud.Machines("web")[:2]
	silence(lost...)
	s.run(s.Nomad.Heartbeat)
	s.reads("busy", 10)
	s.run(30 * time.Minute)
	s.wantScaled()
	s.wantJob(status.LimitOutage, "during an outage of group web")
}

func TestAJobGoesToZeroAndBackOnPrometheus(t *testing.T) {
	s := givenJob(t, 1, scalingBlock(0, 9, check("queue", "queue", "target-value", `"target": 10`)))
	s.reads("queue", 0)
	s.within(10*time.Second, "it sleeps", s.counts(0))
	s.reads("queue", 25)
	s.within(10*time.Second, "it wakes, in spite of its cooldown", s.counts(3))
}

func TestAJobOnItsOwnStatisticsKeepsOneAllocation(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(1)
	app := small
	app.Busy = func(time.Duration) *float64 { return new(0.0) }
	s.submit(app, 0, scalingBlock(0, 9, onCPU))
	s.run(time.Hour)
	s.wantScaled(1)
	s.wantWarning("set min = 1")
}

func TestThresholdsShowTheirVotesAndWhichBlocks(t *testing.T) {
	pair := func(keys ...string) *fleet.ScalingBlock {
		return scalingBlock(1, 9, check("high", "busy", "threshold", `"lower_bound": 80, "delta": 1`, keys...)+","+
			check("low", "busy", "threshold", `"upper_bound": 30, "delta": -1`, keys...))
	}
	s := givenJob(t, 3, pair())
	s.reads("busy", 10)
	s.run(time.Hour)
	s.wantScaled()
	s.wantJob("", "0 of 61 samples", "so check low cannot scale in to 2")
	s.wantWarning("can never shrink")
	votes := s.job().Policies
	s.want(votes[0].Vote == status.VoteNone && votes[1].Vote == status.VoteDown, fmt.Sprintf("the votes are none and down: %+v", votes))

	s.Nomad.Redeploy("app", 3, pair(`"group": "load"`), false)
	s.run(time.Hour)
	s.wantScaled(2, 1)
}

func TestAThresholdThatCannotFireSaysSo(t *testing.T) {
	s := givenJob(t, 2, scalingBlock(1, 9, check("high", "avg_cpu-allocated", "threshold", `"lower_bound": 80, "delta": 1`)))
	s.run(time.Minute)
	s.wantWarning("within_bounds_trigger is 5; set that to 1")
}

func TestNothingIsEvaluatedOutsideTheSchedule(t *testing.T) {
	s := givenJob(t, 2, scalingBlock(1, 9, onBusy, `"schedule": {"start": "0 9 * * *", "duration": "1h"}`))
	s.need(5)
	s.run(59 * time.Minute)
	s.wantJob(status.LimitSchedule)
	s.wantScaled()
	s.within(70*time.Second, "it grows at nine", s.counts(5))
}

func TestPoliciesInTOMLTakeThePlaceOfTheBlock(t *testing.T) {
	s := givenJob(t, 2, scalingBlock(1, 8, onBusy), "[job.app]\nmax = 10\nscale_in.hold = '20m'",
		"policy.requests = { kind = 'demand', query = 'requests', per_alloc = 100 }\npolicy.database = { kind = 'ceiling', query = 'spare' }")
	s.need(1)
	s.reads("requests", 900)
	s.reads("spare", 5)
	s.within(10*time.Second, "it grows to its ceiling", s.counts(5))
	s.run(time.Minute)
	s.wantJob(status.LimitCeiling, "ceiling policy database allows 5")
	s.reads("spare", 50)
	s.within(10*time.Second, "it grows to the max of its block", s.counts(8))
	s.wantWarning("allows only 1 to 8")
	s.run(time.Minute)
	s.reads("requests", 150)
	s.run(10 * time.Minute)
	s.failOver()
	s.throughout(19*time.Minute, "hold keeps it", s.counts(8))
	s.wantJob(status.LimitHold)
	s.within(2*time.Minute, "it shrinks", s.counts(2))
	s.noReading("requests", errDown)
	s.run(time.Hour)
	s.wantScaled(5, 8, 2)
}

func TestAUtilizationPolicyOfAJobWaitsForItsReadingsToCatchUp(t *testing.T) {
	s := givenJob(t, 2, nil, "[job.app]\nmax = 20\npolicy.load = { kind = 'utilization', query = 'busy', target = 70 }")
	s.run(time.Minute)
	s.reads("busy", 140)
	s.within(10*time.Second, "it grows", s.counts(4))
	s.run(25 * time.Second)
	s.need(4)
	s.run(time.Hour)
	s.wantScaled(4)
}

func TestATableThatNamesNothingIsAProblem(t *testing.T) {
	s := given(t, "[job.api]\nmax = 3\n[job.app]\nmax = 3\ngroup = 'other'")
	s.submit(small, 1, nil)
	s.run(time.Minute)
	s.wantProblem(status.ProblemConfig, "job.api.job: Nomad has no job api")
	s.wantProblem(status.ProblemConfig, "job.app.group: job app has the task groups app")
}
