package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// Small servers that a quiet night has swapped in would use up max in the morning.
func TestANightsSwapsLeaveRoomForTheMorning(t *testing.T) {
	for _, size := range [][2]string{{"min = 2", "max = 2"}, {"min = 3", "max = 4"}} {
		t.Run(size[0]+" "+size[1], func(t *testing.T) {
			swapsOrNot(t, func(t *testing.T, swaps string) {
				s := givenPriced(t, web(swaps, byAllocation, size[0], size[1], "server.types = ['cx43', 'cx23']", halfHourHold, paidHour), jobsOn)
				n := s.config.Group("web").Max
				for range n {
					s.add("cx43", "", 5*time.Hour)
				}
				day := 10 * n
				app := queued("app", day)
				app.MemoryMB, app.Scaling.Max = 1000, 60
				s.Nomad.Submit(app)
				s.reads("app", float64(day))
				s.run(time.Hour)
				s.wantNumber("serving on the first day", s.Nomad.Serving("app"), day)
				s.reads("app", 3)
				s.run(8 * time.Hour)
				s.reads("app", float64(day))
				s.run(12 * time.Hour)
				s.wantNumber("serving on the second day", s.Nomad.Serving("app"), day)
			})
		})
	}
}

func TestAFullGroupKeepsTheTypeThatAStoppedServiceNeeds(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, byAllocation, "min = 2", "max = 2", "server.types = ['cx43', 'cx23']", halfHourHold)
		s.place(s.add("cx43", "", 5*time.Hour), Job{Name: "big", MemoryMB: 9000})
		s.add("cx43", "", 5*time.Hour)
		s.Nomad.Submit(Job{Name: "api", Count: 2, MemoryMB: 500, DistinctHosts: true})
		s.run(time.Hour)
		s.Nomad.Scale("big", 0)
		s.run(2 * time.Hour)
		s.Nomad.Scale("big", 1)
		s.run(12 * time.Hour)
		s.wantNumber("big serves", s.Nomad.Serving("big"), 1)
	})
}

func TestASwapKeepsTheRoomOfALongCrash(t *testing.T) {
	for _, how := range []string{"size", "location", "allocation", "new leader"} {
		t.Run(how, func(t *testing.T) {
			lines := []string{whenCheaper, twoSizes, halfHourHold}
			big := Job{Name: "big", MemoryMB: 9000, RescheduleDelay: time.Hour}
			switch how {
			case "location":
				lines = []string{whenCheaper, "server.types = ['cx43']", "server.locations = ['nbg1', 'fsn1']", byLocation, "server.spread = false"}
				big.Datacenter = "fsn1"
			case "allocation":
				lines = append(lines, byAllocation, "max = 1")
			}
			s := givenPrices(t, lines...)
			if how == "location" {
				s.priceIn("nbg1", "cx43", 0.004)
			}
			old := s.add("cx43", "fsn1", 5*time.Hour)
			s.place(old, big)
			s.place(old, Job{Name: "api", MemoryMB: 500})
			s.run(time.Hour)
			s.Nomad.Crash("big")
			if how == "new leader" {
				s.run(time.Minute)
				s.failOver()
			}
			s.run(4 * time.Hour)
			s.wantNumber("big serves", s.Nomad.Serving("big"), 1)
		})
	}
}

func TestBigWorkThatReturnsAtAnyMomentOfASwapRuns(t *testing.T) {
	for after := 0 * time.Second; after < 11*time.Minute; after += 45 * time.Second {
		t.Run(after.String(), func(t *testing.T) {
			s := givenPrices(t, whenCheaper, twoSizes, byAllocation, "min = 1", "max = 2")
			s.place(s.add("cx43", "", 5*time.Hour), Job{Name: "api", MemoryMB: 500})
			s.within(time.Hour, "bought", func() bool { return len(s.bought()) > 0 })
			s.run(after)
			s.Nomad.Submit(Job{Name: "big", Count: 1, MemoryMB: 9000})
			s.run(time.Hour)
			s.wantNumber("serving", s.Nomad.Serving("big")+s.Nomad.Serving("api"), 2)
		})
	}
}

func TestAReplacementThatDiesAtAnyMomentOfASwapLosesNothing(t *testing.T) {
	for after := 70 * time.Second; after < 13*time.Minute; after += 40 * time.Second {
		t.Run(after.String(), func(t *testing.T) {
			s := givenPrices(t, whenCheaper)
			s.Nomad.MinHealthy = time.Minute
			s.add("fallback", "", 5*time.Hour)
			s.Nomad.Submit(database(2))
			s.within(time.Hour, "bought", func() bool { return len(s.bought()) > 0 })
			s.run(after)
			silence(s.bought()[0])
			s.run(time.Hour)
			s.wantNumber("serving", s.Nomad.Serving("db"), 2)
		})
	}
}

func TestAShrinkByPriceKeepsTheLargeServerThatIsNeeded(t *testing.T) {
	for _, how := range []string{"running", "crashed", "crashed and new leader"} {
		t.Run(how, func(t *testing.T) {
			s := givenPrices(t, twoSizes)
			big := s.add("cx43", "", 5*time.Hour)
			s.add("cx23", "", time.Hour)
			s.place(big, Job{Name: "big", MemoryMB: 9000, RescheduleDelay: 30 * time.Minute})
			s.run(time.Minute)
			if how != "running" {
				s.Nomad.Crash("big")
			}
			if how == "crashed and new leader" {
				s.failOver()
			}
			s.load(1)
			s.run(2 * time.Hour)
			s.wantNumber("serving", s.Nomad.Serving("big"), 1)
			s.wantServers(1)
		})
	}
}

func TestASmallerTypeListedLaterIsTakenOnceThePeakIsForgotten(t *testing.T) {
	s := givenPrices(t, whenCheaper, byAllocation, "min = 1", "max = 2", "server.types = ['cx43', 'cx23']", halfHourHold)
	s.config.Interval = 5 * time.Minute
	large := s.add("cx43", "", 5*time.Hour)
	s.place(large, Job{Name: "api", MemoryMB: 500})
	s.add("cx43", "", time.Hour)
	s.run(7 * 24 * time.Hour)
	s.wantServers(1)
	s.wantNumber("bought in the week after the peak", len(s.bought()), 0)
	s.run(2 * 24 * time.Hour)
	s.wantServers(1)
	s.wantNumber("bought after that", len(s.bought()), 1)
	s.wantNumber("large servers left", kept([]*Machine{large}), 0)
}

func TestASwapInAGroupOfMixedSizesBuysOneServer(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, byAllocation, halfHourHold, paidHour, "server.types = ['cheap', 'fallback', 'huge']")
		s.price("huge", 0.05, 16)
		s.place(s.add("huge", "", 5*time.Hour), Job{Name: "big", MemoryMB: 26000, Port: 80})
		old := s.add("fallback", "", 5*time.Hour)
		s.place(old, Job{Name: "a", MemoryMB: 2000, Port: 80, Shutdown: 30 * time.Second})
		s.place(old, Job{Name: "b", MemoryMB: 2000, Shutdown: 30 * time.Second})
		s.run(6 * time.Hour)
		s.wantAtMost("servers bought", len(s.bought()), 1)
	})
}

func (s *scenario) typesNow() (types []string) {
	for _, m := range s.cloud.Machines("web") {
		types = append(types, m.Type)
	}
	slices.Sort(types)
	return types
}

func (s *scenario) wantAllOf(job string, n int) {
	s.t.Helper()
	s.want(s.Nomad.Serving(job) == n, fmt.Sprint(job, " serves ", s.Nomad.Serving(job), " of ", n, " on ", s.typesNow(), s.standing()))
}

// busyDay has 14 allocations of app on each of n large servers.
func (s *scenario) busyDay(n int) {
	for range n {
		s.add("cx43", "", 5*time.Hour)
	}
	s.Nomad.Submit(Job{Name: "app", Count: 14 * n, CPU: 100, MemoryMB: 1000})
	s.run(time.Hour)
	s.wantAllOf("app", 14*n)
}

func (s *scenario) quietNight(n int, atNight func()) {
	s.t.Helper()
	s.Nomad.Scale("app", 2)
	s.run(3 * time.Hour)
	atNight()
	s.run(6 * time.Hour)
	s.Nomad.Scale("app", 14*n)
	s.run(6 * time.Hour)
	s.wantAllOf("app", 14*n)
}

func swappingDown(lines ...string) string {
	return web(append([]string{whenCheaper, fullyAllocated, "server.types = ['cx43', 'cx23']", halfHourHold, paidHour, "min = 2"}, lines...)...)
}

func TestSwapsLeaveRoomUnderOtherLimitsThanMax(t *testing.T) {
	for name, parts := range map[string][]string{
		"max_servers": {"max_servers = 4", swappingDown()},
		"shared cap":  {"max_servers = 6", swappingDown(), group("api", "min = 2", "max = 2", "nomad.node_pool = 'api'")},
		"ceiling":     {swappingDown("policy.db = { kind = 'ceiling', query = 'db' }")},
	} {
		t.Run(name, func(t *testing.T) {
			pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
				s := givenPriced(t, parts...)
				s.reads("db", 4)
				s.reads("api", 2)
				s.busyDay(4)
				pause(s)
				s.quietNight(4, func() {})
			})
		})
	}
}

// One evening needed five servers. Every day since has needed four.
func TestAnOldPeakDoesNotTakeYesterdaysWithIt(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := givenPriced(t, swappingDown("min = 3", "max = 5"))
		s.config.Interval = 2 * time.Minute
		s.busyDay(5)
		pause(s)
		s.run(12 * time.Hour) // until 21:00
		for day := 1; day <= 9; day++ {
			s.Nomad.Scale("app", 3)
			s.run(12 * time.Hour)
			s.Nomad.Scale("app", 56)
			s.run(10 * time.Hour)
			s.wantAllOf("app", 56)
			s.Nomad.Scale("app", 3)
			s.run(2 * time.Hour)
		}
	})
}

func TestNoSwapIsBoughtWhoseRoomPendingWorkWouldTake(t *testing.T) {
	for name, keys := range map[string][]string{"demand": {whenCheaper, "max = 2"}, "allocation": {whenCheaper, "max = 2", fullyAllocated}} {
		t.Run(name, func(t *testing.T) {
			s := givenPrices(t, keys...)
			s.config.Interval = time.Minute
			s.add("fallback", "", time.Hour)
			s.add("fallback", "", time.Hour)
			s.Nomad.Submit(Job{Name: "app", Count: 2, MemoryMB: 6000})
			s.Nomad.Submit(Job{Name: "other", Count: 1, MemoryMB: 6000})
			s.run(24 * time.Hour)
			s.wantServers(2)
		})
	}
}

// The cap holds the peak on the dearest type, as the docs ask.
func TestASwapUnderACostCapLeavesRoomForTheMorning(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := givenPriced(t, "max_hourly_cost = 0.056", web("server.types = ['cx43', 'cx23']", whenCheaper, fullyAllocated, "min = 3", halfHourHold))
		s.servers(3)
		s.Nomad.Submit(Job{Name: "base", Count: 3, MemoryMB: 1000, DistinctHosts: true})
		s.Nomad.Submit(Job{Name: "a", Count: 3, MemoryMB: 9000})
		s.run(time.Hour)
		pause(s)
		s.Nomad.Scale("a", 0)
		s.run(8 * time.Hour)
		s.Nomad.Scale("a", 3)
		s.run(2 * time.Hour)
		s.wantAllOf("a", 3)
	})
}

func TestNoSwapGivesUpALargeServerThatIsSoldOut(t *testing.T) {
	for _, how := range []string{"listed as sold out", "retired"} {
		t.Run(how, func(t *testing.T) {
			pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
				s := givenPriced(t, web("server.types = ['cx43', 'cx23']", whenCheaper, fullyAllocated, "min = 1", halfHourHold))
				large := fleet.Choice{Type: "cx43", Location: "fsn1"}
				offer := s.cloud.Offers[large]
				offer.Scarce = true
				s.cloud.Offers[large], s.cloud.SoldOut[large], s.cloud.Retired["cx43"] = offer, true, how == "retired"
				s.servers(1)
				s.Nomad.Submit(Job{Name: "base", Count: 1, MemoryMB: 1000})
				s.Nomad.Submit(Job{Name: "a", Count: 1, MemoryMB: 9000})
				s.run(time.Hour)
				pause(s)
				s.Nomad.Scale("a", 0)
				s.run(8 * time.Hour)
				s.Nomad.Scale("a", 1)
				s.run(2 * time.Hour)
				s.wantAllOf("a", 1)
			})
		})
	}
}

func TestTheOnlyLargeServerIsNotSwappedAfterItsTypeWasRefused(t *testing.T) {
	s := givenPriced(t, web(fullyAllocated, halfHourHold, whenCheaper, "server.types = ['cx43', 'cx23']"))
	s.config.Interval = time.Minute
	large := s.add("cx43", "", 5*time.Hour)
	s.place(large, Job{Name: "app", MemoryMB: 1000})
	s.place(large, Job{Name: "big", MemoryMB: 9000})
	s.run(time.Hour)
	s.cloud.SoldOut[large.Choice()] = true
	s.Nomad.Scale("big", 2)
	s.run(20 * time.Minute)
	s.Nomad.Scale("big", 0)
	s.run(4 * time.Hour)
	s.want(large.Exists(), "the large server is kept")
}
