package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

const paidHour = "scale_in.keep_paid_hour = true"

// surplusAtMinute12 gives a group whose one server has just become surplus.
func surplusAtMinute12(t *testing.T) (*scenario, *Machine) {
	s := given(t, web(paidHour))
	server := s.AddServer("web", "", 12*time.Minute)
	s.load(0)
	return s, server
}

func TestASurplusServerIsReusedWithinItsPaidHour(t *testing.T) {
	s, server := surplusAtMinute12(t)
	s.run(28 * time.Minute)
	s.wantLimit(status.LimitPaidHour)

	s.load(1)
	s.run(time.Hour)

	s.want(server.Works(), "it works on")
	s.wantNumber("writes", len(s.writes), 0)
}

func TestASurplusServerWorksUntilJustBeforeItsNextHour(t *testing.T) {
	s, server := surplusAtMinute12(t)

	s.throughout(45*time.Minute, "it works until minute 57", server.Works)
	s.run(3*time.Minute - time.Second)

	s.want(!server.Exists(), "it is gone before minute 60")
}

func TestServersLeaveEarlierWhenRemovalsTookLonger(t *testing.T) {
	s := given(t, web(paidHour))
	s.Nomad.DrainTime = 6 * time.Minute
	s.AddServer("web", "", 40*time.Minute)
	second := s.AddServer("web", "", 5*time.Minute)

	s.load(0)
	s.run(55*time.Minute - time.Second)

	s.want(!second.Deleted.IsZero(), "the second is deleted within its hour")
}

func TestAServerFoundSurplusLateLeavesOnlyIfEmpty(t *testing.T) {
	s := given(t, web(paidHour, "scale_in.max_step = '100%'"))
	busy, empty := s.AddServer("web", "", 59*time.Minute), s.AddServer("web", "", 59*time.Minute)
	s.AddServer("web", "", time.Minute)
	s.place(busy, Job{Name: "api", CPU: 500, Shutdown: 2 * time.Minute})

	s.load(1)
	s.run(10 * time.Minute)

	s.want(!empty.Exists() && busy.Works(), "the empty one is gone, and the busy one works through its next hour")
}

func TestTheServerWhoseHourEndsFirstLeavesFirst(t *testing.T) {
	s := given(t, web(paidHour))
	s.AddServer("web", "", 3*time.Hour+10*time.Minute)
	soonest := s.AddServer("web", "", 2*time.Hour+45*time.Minute)
	s.AddServer("web", "", 20*time.Minute)

	s.load(2)

	s.within(15*time.Minute, "it is gone", gone(soonest))
	s.wantServers(2)
}

func TestBillingByTheMinuteLeavesNothingToWaitFor(t *testing.T) {
	s, server := surplusAtMinute12(t)
	s.cloud.Offers[firstChoice] = fleet.Offer{Cores: 4, MemoryMB: 8192, Price: &fleet.Price{Hourly: 0.01}}

	s.within(2*time.Minute, "it is gone", gone(server))
}

func TestUnderACapMinimumsComeFirstAndTheRestIsShared(t *testing.T) {
	for limit, account := range map[status.Limit]string{status.LimitMaxServers: "max_servers = 10", status.LimitCost: "max_hourly_cost = 0.105"} {
		t.Run(string(limit), func(t *testing.T) {
			s := given(t, account, group("api"), group("db", "min = 4"), web())
			s.reads("api", 10)
			s.reads("db", 0)
			s.load(10)

			s.run(10 * time.Minute)

			s.wantServersIn("db", 4)
			s.wantServersIn("api", 3)
			s.wantServers(3)
			s.wantLimit(limit)
		})
	}
}

func TestACapCountsCreatesInFlight(t *testing.T) {
	s := given(t, "max_servers = 4", group("api"), web())
	s.always(Fate{There: 15 * time.Second}, OpCreate)
	s.reads("api", 3)
	s.load(0)
	s.run(time.Second)

	s.load(3)
	s.run(10 * time.Minute)

	s.wantNumber("servers made", len(s.bought()), 4)
}

func TestADryGroupTakesNoRoomUnderACapFromARoll(t *testing.T) {
	s := given(t, "max_servers = 2", group("api", "dry_run = true", "min = 1"), web("replace.max_age = '1h'"))
	old := s.servers(1)[0]

	s.within(15*time.Minute, "the old server is replaced", gone(old))
}

func TestACapNeverDeletes(t *testing.T) {
	s := given(t, "max_servers = 2\nmax_hourly_cost = 0.01", web())
	s.servers(5)

	s.run(2 * time.Hour)

	s.wantNumber("writes", len(s.writes), 0)
}

func TestAFallbackToAMoreExpensiveTypeStaysUnderTheCostCap(t *testing.T) {
	s := given(t, "max_hourly_cost = 0.07", web(twoTypes))
	s.cloud.Offers[fleet.Choice{Type: "cpx32", Location: "fsn1"}].Price.Hourly = 0.03
	s.cloud.SoldOut[firstChoice] = true

	s.load(6)
	s.run(time.Minute)

	s.wantServers(2)
}

func TestWithACostCapAndNoPriceOnlyMinIsBought(t *testing.T) {
	s := given(t, "max_hourly_cost = 100.0", web("min = 2"))
	s.cloud.Offers[firstChoice] = fleet.Offer{Cores: 4, MemoryMB: 8192}

	s.load(6)
	s.run(10 * time.Minute)

	s.wantServers(2)
	s.wantLimit(status.LimitCost)
	s.wantBlocker("price")
}

func TestCostsIncludeTheAddressAndHonourTheMonthlyCap(t *testing.T) {
	s := given(t, web())
	s.cloud.Offers[firstChoice] = fleet.Offer{Price: &fleet.Price{Hourly: 0.5, Monthly: 100}, IPv4: fleet.Price{Hourly: 0.25, Monthly: 10}}
	s.servers(2)

	s.run(time.Minute)

	cost := s.report().Cost
	s.want(cost != nil && *cost == status.Cost{Currency: "EUR", Hourly: 1.5, Monthly: 220}, "two servers cost 1.50 an hour and 220 a month")
}

func TestAnUnansweredCreateIsNotRepeatedOverACap(t *testing.T) {
	for _, limit := range []string{"max_servers = 1", "max_hourly_cost = 0.015"} {
		t.Run(limit, func(t *testing.T) {
			s := given(t, web())
			s.cloud.Offers[firstChoice] = fleet.Offer{Price: &fleet.Price{Hourly: 0.01}}
			s.servers(1)
			s.always(Fate{Err: errLost}, OpCreate)
			s.load(2)
			s.run(30 * time.Second)

			s.reload(limit, web())
			s.fate = nil
			s.run(time.Hour)

			s.wantServers(1)
		})
	}
}

func TestAnUnansweredCreateMovesOffASoldOutTypeWithinTheCostCap(t *testing.T) {
	for limit, servers := range map[string]int{"max_hourly_cost = 0.05": 1, "max_hourly_cost = 0.02": 0} {
		t.Run(limit, func(t *testing.T) {
			s := given(t, limit, web(twoTypes))
			s.cloud.Offers[fleet.Choice{Type: "cpx32", Location: "fsn1"}].Price.Hourly = 0.03
			s.once(Fate{Err: errLost}, OpCreate)
			s.cloud.SoldOut[firstChoice] = true

			s.load(1)
			s.run(2 * time.Minute)

			s.wantServers(servers)
		})
	}
}

func TestACapKeepsRoomForAnotherGroupsMin(t *testing.T) {
	for _, limit := range []string{"max_servers = 4", "max_hourly_cost = 0.04"} {
		t.Run(limit, func(t *testing.T) {
			s := given(t, limit, web(), group("db", "min = 2", "server.types = ['cpx32']"))
			s.cloud.SoldOut[fleet.Choice{Type: "cpx32", Location: "fsn1"}] = true
			s.reads("db", 0)

			s.load(4)
			s.run(10 * time.Minute)
			s.wantServers(2)

			clear(s.cloud.SoldOut)
			s.run(15 * time.Minute)
			s.wantServersIn("db", 2)
		})
	}
}

// A busy server has half a minute in each hour in which to leave.
func TestAServerThatMissesTheEndOfItsPaidHourEachTimeLeavesAllTheSame(t *testing.T) {
	s := given(t, web(paidHour))
	old := s.servers(3)
	s.oneEach(old, 500)
	s.always(Fate{Back: 35 * time.Second}, OpList)
	s.run(20 * time.Minute)
	s.load(1)
	s.within(4*time.Hour, "it has shrunk", func() bool { return kept(old) == 1 })
}

func TestABlockedRollLeavesThePaidHourInForce(t *testing.T) {
	s := given(t, web(paidHour))
	old := s.proven(2)
	old[0].Node.AddVolume("data", true)
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Replace, Target: old[0].Name})
	for range 2 {
		s.load(4)
		s.run(15 * time.Minute)
		s.load(2)
		s.throughout(10*time.Minute, "the surplus is kept", func() bool { return s.working() == 4 })
		s.run(3 * time.Hour)
	}
}

func (s *scenario) unprice(serverType string) {
	delete(s.cloud.Offers, fleet.Choice{Type: serverType, Location: "fsn1"})
}

func TestAnUnknownPriceElsewhereCostsNoServerOverNight(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := given(t, "max_hourly_cost = 1.0", web(usual("min = 1")...), group("db", "min = 1", "max = 1", "server.types = ['legacy']"), managed)
		s.AddServer("db", "", 900*time.Hour)
		s.reads("db", 1)
		s.settled(5)
		s.unprice("legacy")
		s.run(2 * time.Hour)
		pause(s)
		s.wantNumber("members in the morning", s.nightAndMorning(5), 5)
	})
}

func TestTwoGroupsDoNotBuyForOneJobUnderACostCap(t *testing.T) {
	s := givenPriced(t, "max_hourly_cost = 0.035", group("a", byAllocation, "server.types = ['fallback', 'cheap']", halfHourHold), web(byAllocation, "server.types = ['cheap']", halfHourHold))
	s.run(time.Minute)
	s.Nomad.Submit(Job{Name: "app", Count: 1, CPU: 100, MemoryMB: 1000})
	s.run(10 * time.Minute)
	s.wantNumber("bought", len(s.bought()), 1)
}
