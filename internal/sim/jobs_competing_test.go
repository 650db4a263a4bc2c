package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

func database(count int) Job { return Job{Name: "db", Count: count, CPU: 100, MemoryMB: 2800} }

// One slot is free beside the one that db is about to come back to. The restart asks for both.
func TestARestartDoesNotTakeTheRoomOfACrashedAllocation(t *testing.T) {
	for name, needed := range map[string]int{"control": 2, "timed out": 6} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "scale_in.hold = '10h'"), jobsOn)
			s.servers(2)
			s.submit(large, 2, usualBlock)
			s.Nomad.Submit(database(1))
			s.Nomad.Submit(Job{Name: "other", Count: 1, CPU: 100, MemoryMB: 2800})
			s.run(2 * time.Minute)
			s.sellOut()
			s.need(needed)
			s.run(30 * time.Minute)
			s.Nomad.Crash("db")
			s.Nomad.Stop("other")
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

// The operator makes room for three, and drains a node with two. The restart takes all of it.
func TestARestartDoesNotTakeTheRoomOfADrain(t *testing.T) {
	for name, needed := range map[string]int{"control": 2, "timed out": 6} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "scale_in.hold = '10h'"), jobsOn)
			servers := s.servers(4)
			s.placeOn(servers[:1], database(2))
			s.submit(large, 2, usualBlock)
			s.Nomad.Submit(Job{Name: "other", Count: 4, CPU: 100, MemoryMB: 2800})
			s.run(2 * time.Minute)
			s.sellOut()
			s.need(needed)
			s.run(30 * time.Minute)
			s.Nomad.Scale("other", 1)
			s.drain(servers[0], 10*time.Minute)
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 2)
		})
	}
}

// The cloud's first listing comes two seconds after Nomad's answer.
func TestARestartedDaemonDoesNotRaisePastAFullGroup(t *testing.T) {
	for name, tc := range map[string]struct {
		slow    time.Duration
		restart bool
	}{"control": {2 * time.Second, false}, "restart, quick cloud": {0, true}, "restart": {2 * time.Second, true}} {
		t.Run(name, func(t *testing.T) {
			s := givenBoth(t, 3, "max = 2")
			s.Nomad.Submit(database(1))
			s.need(8)
			s.run(10 * time.Minute)
			s.wantScaled()
			s.always(Fate{Back: tc.slow}, OpList)
			if tc.restart {
				s.restart()
			}
			s.run(3 * time.Minute)
			s.Nomad.Crash("db")
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

func TestARaiseDoesNotTakeTheRoomOfATimedOutJobsCrash(t *testing.T) {
	for name, needed := range map[string]float64{"control": 2, "timed out": 4} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "scale_in.hold = '10h'"), jobsOn)
			s.servers(2)
			s.submit(large, 2, usualBlock)
			db := database(2)
			db.Scaling = scalingBlock(1, 20, check("queue", "queue", "pass-through", ""))
			s.Nomad.Submit(db)
			s.reads("queue", 2)
			s.run(2 * time.Minute)
			s.sellOut()
			s.reads("queue", needed)
			s.run(time.Minute)
			if needed == 2 {
				s.reload(web(fullyAllocated, "max = 2"), jobsOn)
			}
			s.run(30 * time.Minute)
			s.need(3)
			s.run(10 * time.Minute)
			s.wantNumber("app's count", s.Nomad.Count("app"), 2)
			s.Nomad.Crash("db")
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 2)
		})
	}
}

func TestARaiseDoesNotTakeTheRoomOfAFailedRelease(t *testing.T) {
	for name, needed := range map[string]int{"control": 3, "app wants more": 4} {
		t.Run(name, func(t *testing.T) {
			s := givenBoth(t, 3, "max = 2")
			s.Nomad.Submit(database(1))
			s.need(needed)
			s.run(10 * time.Minute)
			s.Nomad.Deploy("db", true)
			s.run(20 * time.Minute)
			s.Nomad.Deploy("db", false) // the revert
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

// All of db waits out a back-off, and the group never had room for it. App needs one server.
func TestNothingIsBoughtForCrashedAllocations(t *testing.T) {
	s := givenBoth(t, 2, "scale_in.hold = '5m'", "max = 1")
	db := database(12)
	db.RescheduleDelay, db.NoDeployments = 5*time.Hour, true
	s.reload(web(fullyAllocated, "scale_in.hold = '5m'", "max = 2"), jobsOn)
	s.Nomad.Submit(db)
	s.run(5 * time.Minute)
	for range 12 {
		s.Nomad.Crash("db")
	}
	s.reload(web(fullyAllocated, "scale_in.hold = '5m'"), jobsOn)
	s.run(10 * time.Minute)
	before := len(s.bought())
	s.need(3)
	s.run(time.Hour)
	s.wantAtMost("servers bought for one allocation", len(s.bought())-before, 1)
}

// The new leader cannot list the servers, and takes that for a cluster with no group.
func TestANewLeaderWithNoCloudDoesNotRaisePastAFullGroup(t *testing.T) {
	s := givenBoth(t, 3, "max = 2")
	s.Nomad.Submit(database(1))
	s.need(4)
	s.run(10 * time.Minute)
	s.always(Fate{Err: errDown}, OpCatalog, OpList, OpCreate, OpGet)
	s.failOver()
	s.run(3 * time.Minute)
	s.Nomad.Crash("db")
	s.run(time.Hour)
	s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
}

// A server of the full group is lost. db is pending, and app's load rises, since it has lost an allocation too.
func TestALostServersWorkComesBeforeARaise(t *testing.T) {
	for _, most := range []string{"max = 2", "max = 3", "max = 10"} {
		t.Run(most, func(t *testing.T) {
			s := given(t, web(fullyAllocated, most), jobsOn)
			servers := s.servers(2)
			s.placeOn(servers[:1], database(1))
			s.submit(large, 3, usualBlock)
			s.run(5 * time.Minute)
			silence(servers[0])
			s.need(8)
			s.run(2 * time.Hour)
			s.wantNumber("db", s.Nomad.Serving("db"), 1)
		})
	}
}

// Nomad fills each place that opens at once, so the room is never seen free.
func TestABatchBacklogDoesNotKeepAServiceFromGrowing(t *testing.T) {
	s := givenBoth(t, 2, halfHourHold, "max = 4")
	s.Nomad.Submit(Job{Name: "transcode", Type: fleet.Batch, Count: 1000, CPU: 100, MemoryMB: 2800, Runtime: 3 * time.Minute})
	s.run(time.Hour)
	s.need(6)
	s.within(10*time.Minute, "six serve", s.serving(6))
}

func TestARaiseIntoTheRoomOfABacklogLeavesThatOfOtherServices(t *testing.T) {
	for name, c := range map[string]struct {
		batchMB     int
		crashedAgo  time.Duration
		rescheduled time.Duration
	}{
		"db crashes later":   {batchMB: 4500},
		"db has crashed":     {4500, time.Minute, 16 * time.Minute},
		"db is pending anew": {2800, time.Minute, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "max = 2", halfHourHold), jobsOn)
			first, db := s.servers(2)[:1], database(1)
			db.RescheduleDelay = c.rescheduled
			s.placeOn(first, db)
			s.placeOn(first, queued("app", 1))
			s.reads("app", 1)
			s.Nomad.Submit(Job{Name: "transcode", Type: fleet.Batch, Count: 1000, CPU: 100, MemoryMB: c.batchMB, Runtime: 5 * time.Minute})
			s.run(6 * time.Minute)
			if c.crashedAgo > 0 {
				s.Nomad.Crash("db")
				s.run(c.crashedAgo)
			}
			s.reads("app", 8)
			s.run(6 * time.Minute)
			if c.crashedAgo == 0 {
				s.Nomad.Crash("db")
			}
			s.run(time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

func TestARaiseDoesNotTakeTheRoomOfARestore(t *testing.T) {
	withAndWithout(t, "a failed release first", func(t *testing.T, fails bool) {
		s := givenBoth(t, 6, "max = 4", halfHourHold)
		s.Nomad.Submit(queued("worker", 2))
		s.reads("worker", 20)
		s.run(10 * time.Minute)
		if fails {
			s.Nomad.Redeploy("app", 2, usualBlock, true)
			s.run(13 * time.Minute)
		}
		s.Nomad.Redeploy("app", 2, usualBlock, false)
		s.within(10*time.Minute, "it is restored", s.serving(6))
	})
}

func TestAFailedReleaseKeepsTheRoomOfItsRestoreOnlyForAWhile(t *testing.T) {
	s := givenBoth(t, 6, "max = 4", halfHourHold)
	s.Nomad.Submit(queued("worker", 2))
	s.reads("worker", 6)
	s.Nomad.Redeploy("app", 2, usualBlock, true)
	s.run(35 * time.Minute)
	s.wantNumber("workers", s.Nomad.Serving("worker"), 6)
}

// Worker's raise has timed out, since new servers never join.
func TestTheRoomOfARestoreKeepsNoCrashFromBeingReplaced(t *testing.T) {
	s := givenBoth(t, 6, halfHourHold)
	s.servers(1)
	s.Nomad.Submit(queued("worker", 2))
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reads("worker", 8)
	s.run(time.Hour)
	s.Nomad.MinHealthy = Forever
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.run(time.Minute)
	s.Nomad.MinHealthy = 10 * time.Second
	s.Nomad.Crash("worker")
	s.within(2*time.Minute, "two workers serve", func() bool { return s.Nomad.Serving("worker") >= 2 })
}
