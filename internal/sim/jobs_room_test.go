package sim

import (
	"testing"
	"time"
)

func (s *scenario) sellOut() {
	for choice := range s.cloud.Offers {
		s.cloud.SoldOut[choice] = true
	}
}

// The group is full. One crash of db frees its room for 30 seconds, and app is raised into it.
func TestARaiseDoesNotTakeTheRoomOfACrashedAllocation(t *testing.T) {
	for name, needed := range map[string]int{"control": 3, "app wants more": 4} {
		t.Run(name, func(t *testing.T) {
			s := givenBoth(t, 3, "max = 2")
			s.Nomad.Submit(Job{Name: "db", Count: 1, CPU: 100, MemoryMB: 2800})
			s.need(needed)
			s.run(10 * time.Minute)
			s.wantScaled()
			s.Nomad.Crash("db")
			s.run(3 * time.Hour)
			s.wantNumber("db's allocations that serve", s.Nomad.Serving("db"), 1)
		})
	}
}

func (s *scenario) neverPending(job string) {
	s.t.Helper()
	s.throughout(time.Hour, job+" has no allocation without room", func() bool {
		_, pending := s.Nomad.Allocations(job)
		return pending == 0
	})
}

// Nomad places the raise at once, in the room that the drain needs, and not on the server that is bought for it.
func TestARaiseThatNeedsAServerDoesNotTakeTheRoomOfADrain(t *testing.T) {
	for name, tc := range map[string]struct {
		needed  int
		soldOut bool
	}{"control": {2, true}, "in stock": {3, false}, "sold out": {3, true}} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated, "scale_in.hold = '10h'"), jobsOn)
			servers := s.servers(3)
			s.Nomad.MinHealthy = 20 * time.Second
			s.placeOn(servers[:1], Job{Name: "db", Count: 2, CPU: 100, MemoryMB: 2800})
			s.placeOn(servers[1:2], Job{Name: "app", Count: 2, CPU: 100, MemoryMB: 2800, Scaling: usualBlock})
			s.need(2)
			s.run(2 * time.Minute)
			if tc.soldOut {
				s.sellOut()
			}
			s.drain(servers[0], 10*time.Minute)
			s.need(tc.needed)
			s.neverPending("db")
		})
	}
}

// The restart waits for the room that is kept for the drain, and the drain for the allocations that the restart would bring.
func TestATimedOutRaiseAndADrainDoNotWaitForEachOther(t *testing.T) {
	for name, needed := range map[string]int{"control": 2, "timed out": 4} {
		t.Run(name, func(t *testing.T) {
			s := givenBoth(t, 2, "scale_in.hold = '30m'")
			old := s.cloud.Machines("web")[0]
			s.sellOut()
			s.need(needed)
			s.run(30 * time.Minute)
			s.drain(old, time.Hour)
			clear(s.cloud.SoldOut)
			s.throughout(2*time.Hour, "one at least is healthy", func() bool {
				return s.Nomad.job("app").count((*alloc).healthy) >= 1 || s.deploying() && s.Nomad.Serving("app") > 0
			})
		})
	}
}

func TestATimedOutJobDoesNotShrinkWhileAllocationsHaveCrashed(t *testing.T) {
	for name, needed := range map[string]int{"control": 4, "timed out": 6} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(), jobsOn)
			s.servers(2)
			s.submit(large, 3, scalingBlock(1, 20, onBusy, `"cooldown": "15m"`))
			s.need(needed)
			s.run(11 * time.Minute)
			s.need(1)
			s.run(3*time.Minute + 50*time.Second)
			s.Nomad.Crash("app")
			s.Nomad.Crash("app")
			s.throughout(5*time.Minute, "one at least serves", func() bool { return s.Nomad.Serving("app") >= 1 })
		})
	}
}

// The group buys nothing for stuck, and yet on paper its allocations use up all of max.
func TestAnUnplaceableJobDoesNotKeepAnotherFromGrowing(t *testing.T) {
	s := givenBoth(t, 2, "scale_in.hold = '30m'")
	s.Nomad.Submit(Job{Name: "stuck", Count: 20, CPU: 100, MemoryMB: 2800, Unplaceable: true})
	s.run(2 * time.Hour)
	s.wantServers(1)
	s.need(6)
	s.run(3 * time.Hour)
	s.wantNumber("app's allocations that serve", s.Nomad.Serving("app"), 6)
}

// Each restart makes a job version, which wipes out the group's refusal to buy for the job.
func TestRestartsOfAnUnplaceableJobDoNotBuyInALoop(t *testing.T) {
	s := givenBoth(t, 2, "scale_in.hold = '5m'")
	s.Nomad.job("app").Unplaceable = true
	s.need(6)
	s.run(24 * time.Hour)
	s.wantAtMost("servers bought", len(s.bought()), 6)
}

func TestAllocationsThatTurnReadyLateDoNotMultiplyTheCount(t *testing.T) {
	s := givenBoth(t, 2, "scale_in.hold = '10m'")
	s.cloud.Boot = 5 * time.Minute
	s.needAveraged(6)
	s.wantAtMost("the count, at a load that never needed more than 6", s.peak(time.Hour), 8)
}
