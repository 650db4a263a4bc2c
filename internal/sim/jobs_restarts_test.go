package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/status"
)

func heldTable(most, hold string) string {
	return "[job.app]\nmin = 1\nmax = " + most + "\nscale_in.hold = '" + hold + "'\npolicy.load = { kind = 'demand', query = 'app', per_alloc = 1 }"
}

var slowToShrink = web(fullyAllocated, "scale_in.hold = '10h'")

// app has 3 of 6 placed and has timed out, db has the fourth slot, and nothing can be bought.
func givenTimedOut(t *testing.T, hold string) *scenario {
	s := given(t, slowToShrink, jobsOn, heldTable("20", hold))
	s.servers(2)
	s.Nomad.Submit(Job{Name: "app", Count: 3, CPU: 100, MemoryMB: 2800})
	db := database(1)
	db.RescheduleDelay = 4 * time.Minute
	s.Nomad.Submit(db)
	s.sellOut()
	s.reads("app", 6)
	s.run(30 * time.Minute)
	s.wantNumber("app's count", s.Nomad.Count("app"), 6)
	return s
}

// The load falls 6, 5, 2. Hold lets the count go to 5 only, which restarts the deployment.
func TestAStepDownThatHoldLimitsDoesNotTakeTheRoomOfACrash(t *testing.T) {
	for name, last := range map[string]float64{"control": 5, "load falls further": 2} {
		t.Run(name, func(t *testing.T) {
			s := givenTimedOut(t, "10m")
			s.reads("app", 5)
			s.run(8 * time.Minute)
			s.reads("app", last)
			s.run(time.Minute)
			s.Nomad.Crash("db")
			s.run(3 * time.Minute)
			s.reads("app", 5)
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

func TestALowerMaxAtALowLoadDoesNotTakeTheRoomOfACrash(t *testing.T) {
	for name, load := range map[string]float64{"control": 6, "low load": 2} {
		t.Run(name, func(t *testing.T) {
			s := givenTimedOut(t, "1h")
			s.reads("app", load)
			s.run(time.Minute)
			s.Nomad.Crash("db")
			s.run(5 * time.Second)
			s.reload(slowToShrink, jobsOn, heldTable("4", "1h"))
			s.run(30 * time.Minute)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

func TestAHeldPinStaysHeldAfterARestart(t *testing.T) {
	for name, event := range map[string]func(*stage){"control": func(*stage) {}, "restart": (*stage).restart, "new leader": (*stage).failOver} {
		t.Run(name, func(t *testing.T) {
			s := givenTimedOut(t, "10m")
			s.Nomad.Crash("db")
			s.run(5 * time.Second)
			s.command(status.Command{Kind: status.Pin, Target: s.job().Name, Size: 4})
			s.run(30 * time.Second)
			s.wantNumber("app's count", s.Nomad.Count("app"), 6)
			event(s.stage)
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

// db is scaled from 3 to 2, which frees too little for app. Then one of the two crashes.
func TestARestartDoesNotTakeTheRoomOfACrashJustAfterAScaleCall(t *testing.T) {
	for name, after := range map[string]time.Duration{"control": 5 * time.Minute, "just after": 12 * time.Second} {
		t.Run(name, func(t *testing.T) {
			s := given(t, slowToShrink, jobsOn)
			servers := s.servers(2)
			db := queued("db", 3)
			db.MemoryMB = servers[0].Node.traits.Allocatable.MemoryMB / 3
			s.placeOn(servers[:1], db)
			s.Nomad.Submit(queued("app", 2))
			s.reads("db", 3)
			s.reads("app", 4)
			s.sellOut()
			s.run(30 * time.Minute)
			s.wantNumber("app's count", s.Nomad.Count("app"), 4)
			s.reads("db", 2)
			s.within(time.Minute, "db is scaled in", func() bool { return s.Nomad.Count("db") == 2 })
			s.run(after)
			s.Nomad.Crash("db")
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 2)
		})
	}
}

// db has crashed on a server that is then lost. The only room for it is on the server that is bought next.
func TestARestartLeavesANewServerToACrashWithNoOtherRoom(t *testing.T) {
	for name, needed := range map[string]float64{"control": 2, "timed out": 4} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "min = 2", "max = 3"), jobsOn)
			servers := s.servers(2)
			db := database(2)
			db.RescheduleDelay = 30 * time.Minute
			s.placeOn(servers[:1], db)
			s.Nomad.Submit(queued("app", 2))
			s.sellOut()
			s.reads("app", needed)
			s.run(30 * time.Minute)
			s.reload(web(fullyAllocated, "min = 2", "max = 2"), jobsOn)
			clear(s.cloud.SoldOut)
			s.run(5 * time.Minute)
			s.Nomad.Crash("db")
			s.Nomad.Crash("db")
			silence(servers[0])
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 2)
		})
	}
}

func TestARetryFromDuringTheDeploymentTakesNoRoomLater(t *testing.T) {
	for _, retry := range []bool{false, true} {
		t.Run(fmt.Sprint(retry), func(t *testing.T) {
			s := given(t, slowToShrink, jobsOn, heldTable("20", "2h"))
			s.servers(2)
			s.Nomad.Submit(Job{Name: "app", Count: 3, CPU: 100, MemoryMB: 2800})
			db := database(1)
			db.RescheduleDelay = 4 * time.Minute
			s.Nomad.Submit(db)
			s.sellOut()
			s.reads("app", 6)
			s.run(5 * time.Minute)
			if retry {
				s.command(status.Command{Kind: status.Retry, Target: s.job().Name})
			}
			s.reads("app", 3)
			s.run(90 * time.Minute)
			s.Nomad.Crash("db")
			s.run(5 * time.Second)
			s.reads("app", 6)
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}
