package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func queued(name string, count int) Job {
	return Job{Name: name, Count: count, CPU: 100, MemoryMB: 2800, Scaling: scalingBlock(1, 20, check("queue", name, "pass-through", ""))}
}

// Going from 6 to 4 starts a deployment for two allocations that were never placed.
func TestLoweringATimedOutCountDoesNotTakeTheRoomOfACrashedAllocation(t *testing.T) {
	for name, needed := range map[string]int{"control": 6, "lowered": 4} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "scale_in.hold = '10h'"), jobsOn)
			s.servers(2)
			s.Nomad.Submit(queued("app", 3))
			s.Nomad.Submit(database(1))
			s.sellOut()
			s.reads("app", 6)
			s.run(30 * time.Minute)
			s.Nomad.Crash("db")
			s.reads("app", float64(needed))
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

func TestLoweringATimedOutCountDoesNotTakeTheRoomOfADrain(t *testing.T) {
	for name, needed := range map[string]int{"control": 6, "lowered": 5} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "scale_in.hold = '10h'"), jobsOn)
			servers := s.servers(3)
			s.Nomad.MinHealthy = time.Minute
			s.placeOn(servers[:1], database(2))
			s.Nomad.Submit(queued("app", 2))
			s.reads("app", 2)
			s.Nomad.Submit(Job{Name: "other", Count: 2, CPU: 100, MemoryMB: 2800})
			s.run(2 * time.Minute)
			s.sellOut()
			s.reads("app", 6)
			s.run(30 * time.Minute)
			s.Nomad.Stop("other")
			s.drain(servers[0], 10*time.Minute)
			s.reads("app", float64(needed))
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 2)
		})
	}
}

// One slot is free beside db's. Each of two jobs counts it as its own.
func TestTwoJobsDoNotBothCountTheOneSpareSlot(t *testing.T) {
	for _, name := range []string{"control", "two restarts", "a raise and a restart"} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "scale_in.hold = '10h'"), jobsOn)
			s.servers(2)
			s.Nomad.Submit(queued("one", 1))
			s.Nomad.Submit(queued("two", 1))
			s.Nomad.Submit(database(1))
			s.Nomad.Submit(Job{Name: "other", Count: 1, CPU: 100, MemoryMB: 2800})
			s.reads("one", 1)
			s.reads("two", 1)
			s.run(2 * time.Minute)
			s.sellOut()
			s.reads("one", 2)
			if name == "a raise and a restart" {
				s.run(2 * time.Minute)
			}
			if name != "control" {
				s.reads("two", 2)
			}
			s.run(30 * time.Minute)
			s.Nomad.Crash("db")
			s.Nomad.Stop("other")
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

func TestATimedOutJobsCrashesAreKnownAfterARestart(t *testing.T) {
	for name, event := range map[string]func(*stage){"control": func(*stage) {}, "restart": (*stage).restart, "new leader": (*stage).failOver} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(), jobsOn)
			s.servers(2)
			job := large
			job.RescheduleDelay = 4 * time.Minute
			s.submit(job, 3, scalingBlock(1, 20, onBusy, `"cooldown": "15m"`))
			s.need(6)
			s.run(11 * time.Minute)
			s.need(1)
			s.run(3 * time.Minute)
			s.Nomad.Crash("app")
			s.Nomad.Crash("app")
			s.run(5 * time.Second)
			event(s.stage)
			s.throughout(10*time.Minute, "one at least serves", func() bool { return s.Nomad.Serving("app") >= 1 })
		})
	}
}

func TestCrashesFromBeforeATimedOutRaiseStillHoldAShrink(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(2)
	job := queued("app", 3)
	job.RescheduleDelay = time.Hour
	s.Nomad.Submit(job)
	s.reads("app", 3)
	s.run(2 * time.Minute)
	s.Nomad.Submit(database(1))
	s.Nomad.Crash("app")
	s.Nomad.Crash("app")
	s.Nomad.Submit(Job{Name: "other", Count: 2, CPU: 100, MemoryMB: 2800})
	s.run(time.Minute)
	s.reads("app", 5)
	s.run(9 * time.Minute)
	s.reads("app", 1)
	s.throughout(30*time.Minute, "one at least serves", func() bool { return s.Nomad.Serving("app") >= 1 })
}

// Nomad will never place the rest of idle, which is not scaled. None of it has crashed.
func TestAnUnscaledJobThatTimedOutKeepsNoRoom(t *testing.T) {
	for name, enabled := range map[string]bool{"control": true, "not scaled": false} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "max = 3", "min = 3"), jobsOn)
			s.servers(3)
			s.submit(large, 2, usualBlock)
			s.Nomad.Submit(database(3))
			idle := queued("idle", 1)
			idle.Scaling.Enabled = enabled
			s.Nomad.Submit(idle)
			s.reads("idle", 1)
			s.run(2 * time.Minute)
			s.want(s.Nomad.ScaleByHand("idle", 6) == nil, "Nomad takes the call")
			s.run(30 * time.Minute)
			s.Nomad.Stop("db")
			s.need(5)
			s.run(6 * time.Hour)
			s.wantNumber("app's allocations that serve", s.Nomad.Serving("app"), 5)
		})
	}
}

// Two jobs have timed out in a full cluster. A blip of their database crashes allocations of both.
func TestTwoTimedOutJobsGetTheirCrashesBack(t *testing.T) {
	for _, kind := range []string{"demand group", "sold out"} {
		for name, wanted := range map[string]float64{"control": 2, "timed out": 4} {
			for _, crashes := range []int{1, 2} {
				t.Run(fmt.Sprint(kind, "/", name, "/", crashes), func(t *testing.T) {
					s := given(t, web(map[string][]string{"sold out": {fullyAllocated, halfHourHold}}[kind]...), jobsOn)
					s.servers(2)
					for _, job := range []string{"app", "api"} {
						s.Nomad.Submit(queued(job, 2))
						s.reads(job, 2)
					}
					s.run(5 * time.Minute)
					s.sellOut()
					s.reads("app", wanted)
					s.reads("api", wanted)
					s.run(30 * time.Minute)
					for range crashes {
						s.Nomad.Crash("app")
						s.Nomad.Crash("api")
					}
					s.run(time.Hour)
					s.reads("app", 2)
					s.reads("api", 2)
					s.run(time.Hour)
					s.want(s.Nomad.Serving("app")+s.Nomad.Serving("api") == 4, fmt.Sprintf("four serve (app %d, api %d; %v)", s.Nomad.Serving("app"), s.Nomad.Serving("api"), allProblems(s.runner.Report())))
				})
			}
		}
	}
}

// One job has timed out, and has a crash now and then.
func TestATimedOutJobGetsEachCrashBackSoon(t *testing.T) {
	for name, wanted := range map[string]float64{"control": 2, "timed out": 4} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(), jobsOn)
			s.servers(1)
			s.Nomad.Submit(queued("app", 2))
			s.reads("app", wanted)
			var waits []time.Duration
			for range 6 {
				s.run(15 * time.Minute)
				s.Nomad.Crash("app")
				began := s.now
				s.within(3*time.Hour, "two serve", func() bool { return s.Nomad.Serving("app") == 2 })
				waits = append(waits, s.now.Sub(began).Round(time.Second))
			}
			s.want(slices.Max(waits) < 5*time.Minute, fmt.Sprint("a crash is replaced soon: ", waits))
		})
	}
}

// The fifth allocation has room only on a server where tasks crash, so restarts have backed off.
func TestACrashDuringAChangeOfLeaderRestartsATimedOutDeployment(t *testing.T) {
	s := given(t, web(), jobsOn)
	servers := s.servers(3)
	s.placeOn(servers[:2], queued("app", 4))
	s.reads("app", 4)
	s.run(10 * time.Minute)
	servers[2].TasksCrash = true
	s.reads("app", 5)
	s.run(72 * time.Minute)
	s.within(time.Hour, "the deployment times out", func() bool { return !s.deploying() })
	s.run(time.Minute)
	s.Nomad.Crash("app")
	s.failOver()
	s.within(5*time.Minute, "four serve again", func() bool { return s.Nomad.Serving("app") == 4 })
}

// Each restart brings the crashed allocation back, so none is a reason to back off.
func TestRestartsThatReplaceCrashesDoNotBackOff(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(1)
	s.Nomad.Submit(queued("app", 2))
	s.reads("app", 4)
	for range 10 {
		s.run(12 * time.Minute)
		s.Nomad.Crash("app")
		s.within(5*time.Minute, "two serve", func() bool { return s.Nomad.Serving("app") == 2 })
	}
}

// Allocations that outlive their deployment run for 35 s with no verdict.
func TestNewAllocationsThatCrashDoNotMultiplyTheCount(t *testing.T) {
	s := givenJob(t, 4, usualBlock)
	s.run(10 * time.Minute)
	for _, m := range s.cloud.Machines("web") {
		m.TasksCrash = true
	}
	s.need(6)
	s.run(3 * time.Hour)
	s.wantNumber("app's count", s.Nomad.Count("app"), 6)
}
