package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// needAveraged is need as Prometheus gives it.
func (s *scenario) needAveraged(allocations int) {
	s.averaged(time.Minute, func() float64 { return s.busy("app", allocations) })
}

func (s *scenario) peak(d time.Duration) (most int) {
	for end := s.now.Add(d); s.now.Before(end); s.run(time.Second) {
		most = max(most, s.Nomad.Count("app"))
	}
	return most
}

func TestARestoreIsNotMultipliedByTheReadingFromBeforeIt(t *testing.T) {
	s := givenBoth(t, 6, "scale_in.hold = '10m'")
	s.needAveraged(6)
	s.Nomad.MinHealthy = 20 * time.Second
	s.run(10 * time.Minute)
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	most := s.peak(20 * time.Minute)
	s.wantAtMost("the count, at a load that never needed more than 6", most, 8)
}

func TestCrashesUnderLoadDoNotKeepATableFromGrowing(t *testing.T) {
	s := given(t, web(), "[job.app]\nmin = 2\nmax = 100\npolicy.load = { kind = 'utilization', query = 'busy', target = 70 }")
	s.servers(9)
	s.submit(small, 50, nil)
	s.run(5 * time.Minute)
	// Overloaded, one of its 50 allocations is killed every 25 seconds; none twice.
	s.every(25*time.Second, func() {
		if s.Nomad.Count("app") == 50 {
			s.Nomad.Crash("app")
		}
	})
	s.run(100 * time.Second)
	s.need(100)
	s.run(15 * time.Minute)
	s.want(s.Nomad.Count("app") > 50, fmt.Sprintf("it has grown (it is at %d)", s.Nomad.Count("app")))
}

func TestADrainDoesNotKeepAUtilizationTableFromGrowing(t *testing.T) {
	s := given(t, web(), "[job.app]\nmin = 2\nmax = 40\npolicy.load = { kind = 'utilization', query = 'busy', target = 70 }")
	servers := s.servers(5)
	s.placeOn(servers[:1], Job{Name: "app", Count: 12, CPU: 100, MemoryMB: 500})
	s.need(12)
	s.Nomad.MinHealthy = 25 * time.Second
	s.run(5 * time.Minute)
	s.drain(servers[0], time.Hour)
	s.run(time.Minute)
	s.need(24)
	began := s.now
	s.within(time.Hour, "it grows", func() bool { return s.Nomad.Count("app") > 18 })
	s.wantAtMost("seconds until it grows", int(s.now.Sub(began).Seconds()), 180)
}

func TestARaiseDoesNotTakeTheRoomOfARoll(t *testing.T) {
	lines := []string{fullyAllocated, onChange, "min = 2", "max = 2", "trial = '1m'"}
	s := given(t, web(lines...), jobsOn)
	old := s.proven(2)
	s.submit(large, 4, usualBlock)
	s.run(time.Minute)
	s.need(6)
	s.run(time.Minute)
	s.wantJob(status.LimitNoFit, "max of 2")
	s.reload(web(append(lines, "server.image = 'new'")...), jobsOn)
	s.run(6 * time.Hour)
	s.wantNumber("old servers", kept(old), 0)
}

// The drain moves db's allocations one at a time, and the room that was checked for them is given to app.
func TestARaiseDoesNotTakeTheRoomOfADrain(t *testing.T) {
	for name, how := range map[string]func(*scenario, *Machine){
		"an operator's": func(s *scenario, m *Machine) { s.drain(m, 10*time.Minute) },
		"a scale-in": func(s *scenario, m *Machine) {
			s.command(status.Command{Kind: status.Pin, Target: "web", Size: 2})
			s.within(10*time.Minute, "a drain starts", draining(m))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "min = 2", "max = 3", "scale_in.hold = '10h'"), jobsOn)
			servers := s.servers(3)
			s.Nomad.MinHealthy = time.Minute
			s.placeOn(servers[:1], Job{Name: "db", Count: 2, CPU: 100, MemoryMB: 2800})
			s.placeOn(servers[1:2], Job{Name: "app", Count: 2, CPU: 100, MemoryMB: 2800, Scaling: usualBlock})
			s.protectByLabel(servers[1])
			s.protectByLabel(servers[2])
			s.need(2)
			s.run(2 * time.Minute)
			how(s, servers[0])
			s.run(5 * time.Second)
			s.need(3)
			s.run(time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 2)
		})
	}
}

func TestARaiseDuringARollsDrainTakesNothingDown(t *testing.T) {
	for _, most := range []string{"max = 2", "max = 10"} {
		t.Run(most, func(t *testing.T) {
			lines := []string{fullyAllocated, onChange, "min = 2", most, "trial = '1m'"}
			s := given(t, web(lines...), jobsOn)
			old := s.proven(2)
			s.Nomad.MinHealthy = 30 * time.Second
			s.placeOn(old[:1], Job{Name: "db", Count: 2, CPU: 100, MemoryMB: 2800})
			s.submit(large, 2, usualBlock)
			s.run(2 * time.Minute)
			s.reload(web(append(lines, "server.image = 'new'")...), jobsOn)
			s.within(time.Hour, "db's server drains", draining(old[0]))
			s.need(3)
			s.neverPending("db")
		})
	}
}

func TestAJobWhoseAllocationsHaveAllCrashedDoesNotRise(t *testing.T) {
	s := given(t, web(fullyAllocated), jobsOn)
	s.servers(1)
	app := large
	app.NoDeployments = true
	block := scalingBlock(1, 20, check("queue", "queue", "pass-through", ""))
	s.submit(app, 2, block)
	s.reads("queue", 2)
	s.run(5 * time.Minute)
	s.Nomad.job("app").RescheduleDelay = Forever
	s.Nomad.Redeploy("app", 2, block, true)
	s.run(time.Minute)
	s.reads("queue", 20) // nothing takes from it
	s.run(time.Hour)
	s.wantScaled()
}

func TestAnOldScaleCallIsNotRestored(t *testing.T) {
	s := given(t, web(fullyAllocated, "scale_in.hold = '10m'"))
	s.servers(1)
	s.submit(large, 2, usualBlock)
	s.run(time.Minute)
	s.want(s.Nomad.ScaleByHand("app", 18) == nil, "Nomad takes the call")
	s.run(time.Hour)
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.run(2 * time.Hour)
	s.Nomad.Redeploy("app", 2, usualBlock, false) // from 2 to 2
	s.run(time.Minute)
	s.reload(web(fullyAllocated, "scale_in.hold = '10m'"), jobsOn)
	s.run(time.Hour)
	s.wantScaled()
}

func TestAStoppedJobStartsFromItsFileAfterAFailOver(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	s.need(12)
	s.within(time.Minute, "it grows", s.serving(12))
	s.Nomad.Stop("app")
	s.need(2)
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.run(time.Minute)
	s.wantScaled(12)
	s.failOver()
	s.run(time.Hour)
	s.wantScaled(12)
}

func TestACountSetDuringAPauseIsNotUndoneHoursLater(t *testing.T) {
	s := givenBoth(t, 16)
	s.command(status.Command{Kind: status.Pause, Target: "app"})
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.need(2)
	s.run(2 * time.Hour)
	s.command(status.Command{Kind: status.Resume, Target: "app"})
	s.run(time.Hour)
	s.wantScaled()
}

func TestARestoreThatHadRoomForAPartIsFinished(t *testing.T) {
	s := givenBoth(t, 6, "max = 3")
	s.noReading("busy", errDown)
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.Nomad.Submit(Job{Name: "batch", Type: fleet.Batch, Count: 2, CPU: 100, MemoryMB: 2800, Runtime: 3 * time.Minute})
	s.run(time.Hour)
	s.wantNumber("the count", s.Nomad.Count("app"), 6)
}

func TestServersAreKeptForARestore(t *testing.T) {
	s := givenBoth(t, 8, "scale_in.hold = '10m'")
	s.Nomad.MinHealthy = 8 * time.Minute
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.run(time.Hour)
	s.wantCalls(OpDelete, 0)
}

func TestRestartsThatHelpDoNotBackOff(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(1)
	s.submit(large, 2, scalingBlock(1, 12, onBusy))
	s.need(12)
	s.run(15 * time.Minute)
	for servers := 2; servers <= 6; servers++ {
		s.load(float64(servers))
		began := s.now
		s.within(3*time.Hour, "the new server is used", func() bool { return s.Nomad.Serving("app") == 2*servers })
		if s.now.Sub(began) > 5*time.Minute {
			t.Errorf("server %d stood empty for %s", servers, s.now.Sub(began))
		}
		s.run(11 * time.Minute)
	}
}

func TestAThresholdTableDoesNotRatchetWithoutRoom(t *testing.T) {
	s := given(t, web(), "[job.app]\nmin = 2\nmax = 30\npolicy.load = { kind = 'threshold', query = 'busy', above = 80, below = 30, step = 2 }")
	s.servers(1)
	s.submit(large, 2, nil)
	s.need(3)
	s.run(3 * time.Hour)
	s.wantAtMost("the count, with 2 running and 3 needed", s.Nomad.Count("app"), 6)
}

func TestAJobAtItsGroupsMaxGetsALeavingServerBack(t *testing.T) {
	s := givenBoth(t, 6, "max = 3")
	s.Nomad.DrainTime = 10 * time.Minute
	s.need(2)
	s.within(10*time.Minute, "a drain starts", func() bool { return s.count(OpDrain) > 0 })
	s.need(6)
	s.within(3*time.Minute, "six serve", s.serving(6))
}

func TestTwoJobsShareTheLastRoom(t *testing.T) {
	s := givenBoth(t, 2, "max = 4")
	s.Nomad.Submit(Job{Name: "other", Count: 1, CPU: 100, MemoryMB: 2800, Scaling: scalingBlock(1, 20, check("q", "queue", "pass-through", ""))})
	s.reads("queue", 1)
	s.run(5 * time.Minute)
	s.reads("queue", 6)
	s.need(6)
	s.run(5 * time.Minute)
	s.wantNumber("counts", s.Nomad.Count("app")+s.Nomad.Count("other"), 8)
	s.want(!s.deploying(), "it is not locked")
}

func TestAPinDoesNotDelayGrowthOnceItIsOver(t *testing.T) {
	s := givenJob(t, 2, scalingBlock(1, 20, onBusy, `"cooldown": "1h"`))
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 3, For: 5 * time.Minute})
	s.run(6 * time.Minute)
	s.need(12)
	s.within(5*time.Minute, "it grows", s.counts(12))
}

func TestARaiseIsHeldWhileTheCloudCannotBeRead(t *testing.T) {
	s := givenBoth(t, 2)
	s.always(Fate{Err: errDown}, OpList, OpCreate, OpGet, OpCatalog)
	s.run(30 * time.Minute)
	s.need(8)
	s.run(time.Minute)
	s.wantScaled()
}

func TestAJobDoesNotShrinkOnTheLowReadingOfAnOutage(t *testing.T) {
	s := given(t, web(), jobsOn)
	servers := s.servers(4)
	s.submit(small, 12, usualBlock)
	s.run(10 * time.Minute)
	silence(servers[:3]...)
	s.run(35 * time.Second)
	s.wantProblem(status.ProblemRepairPaused)
	s.reads("busy", 5) // the ingress ran on those
	s.run(10 * time.Minute)
	s.wantScaled()
}

func TestARestartIsNotMultipliedByTheReadingFromBeforeIt(t *testing.T) {
	s := givenBoth(t, 2, "scale_in.hold = '10m'")
	for choice := range s.cloud.Offers {
		s.cloud.SoldOut[choice] = true
	}
	s.needAveraged(6)
	s.run(30 * time.Minute)
	clear(s.cloud.SoldOut)
	most := s.peak(30 * time.Minute)
	s.wantAtMost("the count, at a load that never needed more than 6", most, 8)
}

func TestAnAllocationThatStartedTooSlowlyCountsOnceItHasRunOn(t *testing.T) {
	s := givenJob(t, 1, usualBlock)
	s.Nomad.job("app").allocs[0].health = fleet.Unhealthy
	s.need(4)
	s.throughout(4*time.Minute, "it waits", s.counts(1))
	s.within(3*time.Minute, "it grows", s.counts(4))
}

func TestANewDaemonDoesNotMultiplyByAnAverageFromBeforeItsServersJoined(t *testing.T) {
	for name, event := range map[string]func(*stage){"restart": (*stage).restart, "new leader": (*stage).failOver} {
		t.Run(name, func(t *testing.T) {
			s := givenBoth(t, 2, halfHourHold)
			s.Nomad.Join = 5 * time.Minute
			s.needAveraged(8)
			s.within(time.Hour, "eight serve", s.serving(8))
			event(s.stage)
			s.wantAtMost("the count, at a load that needs 8", s.peak(time.Hour), 10)
		})
	}
}

func TestADisconnectedAllocationDoesNotStopAThresholdFromStepping(t *testing.T) {
	s := given(t, web(), "[job.app]\nmin = 2\nmax = 30\npolicy.load = { kind = 'threshold', query = 'busy', above = 80, below = 30, step = 2 }")
	s.servers(3)
	fixed := s.AddFixedNode("web")
	s.place(fixed.Machine, small)
	fixed.Cordon()
	s.Nomad.Scale("app", 4)
	s.need(4)
	s.run(10 * time.Minute)
	// Nomad replaces an unknown allocation by default, and the simulation does not.
	fixed.Disconnect()
	fixed.allocs[0].doomed = true
	fixed.allocs[0].job.live--
	s.Nomad.schedule()
	s.run(10 * time.Minute)
	s.need(20)
	s.within(time.Hour, "it has grown", s.counts(18))
}
