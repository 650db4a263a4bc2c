package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

const (
	twoDatacenters = "server.locations = ['fsn1', 'nbg1']"
	byLocation     = "nomad.datacenter = '${autoscaled.location}'"
)

// crunchThenWait fills so many servers in fsn1 for half an hour, and meanwhile submits a job that needs nbg1.
func (s *scenario) crunchThenWait(servers int) {
	s.Nomad.Submit(Job{Name: "crunch", Type: fleet.Batch, Datacenter: "fsn1", Count: servers, CPU: 100, MemoryMB: 6000, Runtime: 30 * time.Minute})
	s.run(10 * time.Minute)
	s.Nomad.Submit(Job{Name: "db", Datacenter: "nbg1", Count: 1, CPU: 100, MemoryMB: 1000})
}

func TestAnEmptyServerMakesRoomAtMaxForWorkThatNeedsAnother(t *testing.T) {
	s := given(t, web(byAllocation, twoDatacenters, byLocation, halfHourHold, "max = 4", paidHour))
	s.crunchThenWait(4)

	s.run(30 * time.Minute)

	s.wantRunning("db", 1)
	s.wantCalls(OpDelete, 1)
	s.wantCalls(OpCreate, 5)
}

func TestNoServerMakesRoomBelowMin(t *testing.T) {
	s := given(t, web(byAllocation, twoDatacenters, byLocation, "min = 2", "max = 2", "server.spread = false"))
	s.crunchThenWait(2)

	s.run(3 * time.Hour)

	s.wantCalls(OpDelete, 0)
}

func TestWorkThatCannotBeBoughtForKeepsNoEmptyServer(t *testing.T) {
	s := given(t, web(byAllocation, twoDatacenters, byLocation, halfHourHold))
	s.cloud.SoldOut[fleet.Choice{Type: "cx33", Location: "nbg1"}] = true
	s.crunchThenWait(8)

	s.run(2 * time.Hour)
	s.wantServers(0)

	clear(s.cloud.SoldOut)
	s.run(15 * time.Minute)
	s.wantRunning("db", 1)
	s.wantNumber("servers made", len(s.bought()), 9)
}

func TestOldNodesDoNotStandForNewOnesAfterAMove(t *testing.T) {
	for line, job := range map[string]Job{"nomad.node_class = 'fast'": {Class: "fast"}, "nomad.node_pool = 'apps'": {Pool: "apps"}} {
		t.Run(line, func(t *testing.T) {
			s := given(t, web(byAllocation, "min = 1"))
			s.run(10 * time.Minute)

			s.reload(web(byAllocation, "min = 1", line, "server.user_data = 'changed'"))
			job.Name, job.Count, job.CPU, job.MemoryMB = "app", 1, 100, 1000
			s.Nomad.Submit(job)
			s.run(10 * time.Minute)

			s.wantRunning("app", 1)
		})
	}
}

func TestNewServersThatLackWhatTheOneOldServerHasAreNotExchangedInALoop(t *testing.T) {
	s := given(t, web(byAllocations, "max = 2"))
	s.Nomad.Submit(Job{Name: "app", Count: 1, CPU: 500, MemoryMB: 5000, Driver: "docker"})
	s.run(time.Hour)
	s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
	s.Nomad.Scale("app", 2)
	s.run(4 * time.Hour)
	s.wantAtMost("servers bought", len(s.bought()), 10)
	s.wantBlocker("could not run the allocations")
	s.wantProblem(status.ProblemShort, "job app")
}

func TestAnEmptyServerThatLacksADriverMakesRoomAtMax(t *testing.T) {
	s := given(t, web(byAllocation, "max = 2", halfHourHold))
	servers := s.servers(2)
	setDocker(s, servers[1], false)
	s.Nomad.Submit(Job{Name: "app", Count: 2, CPU: 100, MemoryMB: 5000, Driver: "docker"})
	s.within(2*time.Hour, "both serve", s.serving(2))
	s.want(!servers[1].Exists(), "the server without the driver has gone")
}

var inNuremberg = fleet.Choice{Type: "cx33", Location: "nbg1"}

// A job waits for a location that is sold out, and a batch job runs every ten minutes.
func TestMakingRoomForWhatIsSoldOutIsNoLoop(t *testing.T) {
	for _, most := range []string{"max = 2", "max = 10"} {
		withAndWithout(t, most+" and a pending job", func(t *testing.T, pending bool) {
			s := given(t, web(fullyAllocated, twoDatacenters, byLocation, halfHourHold, paidHour, most))
			s.cloud.SoldOut[inNuremberg] = true
			s.Nomad.Submit(Job{Name: "app", Datacenter: "fsn1", Count: 1, CPU: 100, MemoryMB: 5000})
			s.run(time.Hour)
			if pending {
				s.Nomad.Submit(Job{Name: "db", Datacenter: "nbg1", Count: 1, CPU: 100, MemoryMB: 1000})
			}
			runs := 0
			s.every(10*time.Minute, func() {
				runs++
				s.Nomad.Submit(Job{Name: fmt.Sprint("cron", runs), Type: fleet.Batch, Datacenter: "fsn1", Count: 1, CPU: 100, MemoryMB: 5000, Runtime: 3 * time.Minute})
			})
			s.run(6 * time.Hour)
			hours, _ := s.cloud.Invoice(2026, time.March)
			s.wantAtMost("billed hours", int(hours), 16)
			if pending {
				clear(s.cloud.SoldOut)
				s.within(90*time.Minute, "db serves once there is stock", s.serves("db", 1))
			}
		})
	}
}

// givenWaitingForNuremberg has four members in fsn1, while the type is sold out everywhere.
func givenWaitingForNuremberg(t *testing.T, pending bool, lines ...string) *scenario {
	s := given(t, web(append(lines, byAllocation, byLoad, balanced, twoDatacenters, byLocation, halfHourHold, "server.spread = false")...), managed)
	s.proxied()
	s.proven(4)
	s.run(time.Hour)
	s.showStock(false)
	if pending {
		s.Nomad.Submit(Job{Name: "db", Datacenter: "nbg1", Count: 1, CPU: 100, MemoryMB: 1000})
	}
	s.run(time.Hour)
	return s
}

func TestAPendingJobDoesNotEndHold(t *testing.T) {
	withAndWithout(t, "a pending job", func(t *testing.T, pending bool) {
		pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
			s := givenWaitingForNuremberg(t, pending, paidHour)
			s.run(30 * time.Minute) // until minute 55 of the servers' hour
			pause(s)
			s.load(1)
			s.run(5 * time.Minute)
			s.load(4)
			s.run(2 * time.Hour)
			s.wantNumber("members after a dip of five minutes", s.members(), 4)
		})
	})
}

func TestAPendingJobDoesNotEndTheDoubtOfAStockOut(t *testing.T) {
	withAndWithout(t, "a pending job", func(t *testing.T, pending bool) {
		s := givenWaitingForNuremberg(t, pending, paidHour)
		s.load(1)
		s.run(6 * time.Hour)
		s.load(4)
		s.run(time.Hour)
		s.wantNumber("members in the morning", s.members(), 4)
	})
}

func TestNoRoomIsMadeForWhatAnotherGroupBuys(t *testing.T) {
	lines := []string{fullyAllocated, twoDatacenters, byLocation, halfHourHold, paidHour}
	s := given(t, group("api", append(lines, "max = 2")...), web(lines...))
	s.Nomad.Submit(Job{Name: "crunch", Type: fleet.Batch, Datacenter: "fsn1", Count: 2, CPU: 100, MemoryMB: 6000, Runtime: 10 * time.Minute})
	s.run(15 * time.Minute)
	s.Nomad.Submit(Job{Name: "db", Datacenter: "nbg1", Count: 1, CPU: 100, MemoryMB: 1000})
	s.run(5 * time.Minute)
	s.wantRunning("db", 1)
	s.wantCalls(OpDelete, 0)
}

func TestAPendingJobUnderACostCapCostsNoHeldServer(t *testing.T) {
	withAndWithout(t, "a pending job", func(t *testing.T, pending bool) {
		s := givenPriced(t, "max_hourly_cost = 0.02", web(twoSizes, fullyAllocated, halfHourHold, paidHour))
		s.Nomad.Submit(Job{Name: "app", Count: 2, CPU: 100, MemoryMB: 3000})
		s.run(time.Hour)
		if pending {
			s.Nomad.Submit(Job{Name: "big", Count: 1, CPU: 100, MemoryMB: 9000})
		}
		runs := 0
		s.every(10*time.Minute, func() {
			runs++
			s.Nomad.Submit(Job{Name: fmt.Sprint("cron", runs), Type: fleet.Batch, Count: 1, CPU: 100, MemoryMB: 3000, Runtime: 3 * time.Minute})
		})
		s.run(6 * time.Hour)
		s.wantAtMost("servers bought", len(s.bought()), 9)
	})
}

func TestAnEmptyServerThatASystemJobFillsMakesRoom(t *testing.T) {
	for _, memory := range []int{5000, 3300} {
		t.Run(fmt.Sprint(memory), func(t *testing.T) {
			s := givenPrices(t, twoSizes, fullyAllocated, halfHourHold, paidHour, "max = 3")
			s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100, MemoryMB: 800})
			s.Nomad.Submit(Job{Name: "crunch", Type: fleet.Batch, Count: 3, CPU: 100, MemoryMB: 2500, Runtime: 30 * time.Minute})
			s.run(20 * time.Minute)
			s.Nomad.Submit(Job{Name: "db", Count: 1, CPU: 100, MemoryMB: memory})
			s.run(12 * time.Hour)
			s.wantAllOf("db", 1)
			s.wantAtMost("drains", s.count(OpDrain), 3)
		})
	}
}

func TestAnEmptyServerInAUsedZoneMakesRoom(t *testing.T) {
	s := given(t, web(fullyAllocated, twoDatacenters, halfHourHold, paidHour, "max = 3", "server.spread = false"))
	s.Nomad.LocationMeta = "zone"
	s.Nomad.Submit(Job{Name: "crunch", Type: fleet.Batch, Count: 3, CPU: 100, MemoryMB: 6000, Runtime: 30 * time.Minute})
	s.run(20 * time.Minute)
	s.Nomad.Submit(Job{Name: "db", Count: 2, CPU: 100, MemoryMB: 1000, DistinctMeta: "zone"})
	s.run(12 * time.Hour)
	s.wantAllOf("db", 2)
}

// The only type that is large enough beside the system job is sold out.
func TestMakingRoomBesideASystemJobIsNoLoop(t *testing.T) {
	s := givenPrices(t, twoSizes, fullyAllocated, halfHourHold, paidHour, "min = 1", "max = 3")
	s.cloud.SoldOut[fleet.Choice{Type: "cx43", Location: "fsn1"}] = true
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100, MemoryMB: 800})
	s.Nomad.Submit(Job{Name: "crunch", Type: fleet.Batch, Count: 3, CPU: 100, MemoryMB: 2500, Runtime: 30 * time.Minute})
	s.run(20 * time.Minute)
	s.Nomad.Submit(Job{Name: "db", Count: 1, CPU: 100, MemoryMB: 3300})
	s.run(8 * time.Hour)
	s.wantAtMost("bought", len(s.bought()), 5)
	s.wantAtMost("drains", s.count(OpDrain), 5)
}

func TestNoRoomIsMadeWhileAnUnknownPriceStopsAllPurchases(t *testing.T) {
	s := givenPriced(t, "max_hourly_cost = 1.0", web(fullyAllocated, halfHourHold, twoSizes))
	s.config.Interval = time.Minute
	s.Nomad.Submit(Job{Name: "app", Count: 3, CPU: 100, MemoryMB: 3000})
	s.run(2 * time.Hour)
	for choice, offer := range s.cloud.Offers {
		offer.Price = nil
		s.cloud.Offers[choice] = offer
	}
	s.restart()
	s.Nomad.Submit(Job{Name: "big", Count: 1, CPU: 100, MemoryMB: 9000})
	s.Nomad.Scale("app", 1)
	s.run(3 * time.Hour)
	s.wantServers(3)
}
