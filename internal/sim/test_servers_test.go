package sim

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func TestATestServerEndsTheWaitOfAShrinkForStock(t *testing.T) {
	for _, boot := range []time.Duration{30 * time.Second, 6 * time.Minute} {
		t.Run(boot.String(), func(t *testing.T) {
			s := given(t, web())
			old := s.servers(6)
			s.cloud.Boot = boot
			s.showStock(false)
			s.run(time.Hour)
			s.load(1)
			s.run(2 * time.Hour)
			s.wantNumber("old servers", kept(old), 6)
			s.wantProblem(status.ProblemRemovalBlocked, "sold out")

			clear(s.cloud.SoldOut) // the catalog stays wrong
			s.run(6 * time.Hour)
			s.wantServers(1)
			s.wantNumber("servers bought", len(s.bought()), 1)
		})
	}
}

func TestAShrinkAtMaxGivesUpOneServerForATestAndAPinTheOthers(t *testing.T) {
	s := given(t, web("max = 6", "scale_in.max_step = 3"))
	old := s.servers(6)
	s.showStock(false)
	s.run(time.Hour)
	s.load(1)
	s.run(time.Hour)
	s.wantNumber("old servers", kept(old), 5)
	s.wantProblem(status.ProblemRemovalBlocked, "sold out", "`autoscaled pin web N --for 1h`")
	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 1, For: time.Hour})
	s.within(10*time.Minute, "it has shrunk", func() bool { return kept(old) == 1 })
}

func TestGoingBackToSettingsThatWorkedNeedsNoTestServer(t *testing.T) {
	s := given(t, web(onChange, "max = 6"))
	old := s.proven(6)
	s.spoilNext(Flaws{NeverJoins: true})
	s.reload(web(onChange, "max = 6", newImage))
	s.run(time.Hour)
	s.reload(web(onChange, "max = 6"))
	s.load(1)
	s.within(10*time.Minute, "it has shrunk", func() bool { return kept(old) == 1 })
}

// Ten servers fill a placement group, or a private cloud that does not say so.
func TestALimitThatOnlyAScaleInLiftsDoesNotHoldItForEver(t *testing.T) {
	for known, wait := range map[bool]time.Duration{true: 10 * time.Minute, false: 25 * time.Hour} {
		t.Run(fmt.Sprint("known ", known), func(t *testing.T) {
			s := given(t, web("max = 15"))
			old := s.servers(10)
			s.always(Fate{Err: &fleet.Error{Kind: fleet.OutOfStock, Full: known, Err: errors.New("there is no room")}}, OpCreate)
			s.load(11)
			s.run(10 * time.Minute)
			s.load(2)
			s.run(wait)
			s.wantNumber("old servers", kept(old), 2)
		})
	}
}

func TestATestServerThatFillsMaxIsKeptUntilItIsProven(t *testing.T) {
	s := given(t, web(onChange, "max = 4"))
	s.proven(3)
	s.spoilNext(Flaws{NeverJoins: true})
	s.reload(web(onChange, "max = 4", newImage))
	s.run(time.Hour)
	s.reload(web("max = 4", newImage))
	s.load(1)
	s.run(time.Hour)
	s.wantServers(1)
	s.wantNumber("servers bought", len(s.bought()), 5)
}

func TestOneTypeThatIsSoldOutNeedsNoTestServer(t *testing.T) {
	s := givenPrices(t, twoSizes, byAllocation, byLoad, paidHour)
	s.proven(4)
	s.cloud.SoldOut[fleet.Choice{Type: "cx43", Location: "fsn1"}] = true
	s.Nomad.Submit(Job{Name: "big", Count: 1, CPU: 100, MemoryMB: 12000})
	s.load(1)
	s.run(3 * time.Hour)
	s.wantServers(1)
	s.wantNumber("servers bought", len(s.bought()), 4)
}

func TestOnlyOneServerMakesRoomForATest(t *testing.T) {
	for name, c := range map[string]struct {
		key   string
		fault func(*scenario)
	}{
		"at the quota": {"max = 10", func(s *scenario) {
			s.fate = func(c Call) Fate {
				if c.Op == OpCreate && len(s.cloud.byID) >= 6 {
					return Fate{Err: fleet.Errorf(fleet.OverQuota, "the quota is used up")}
				}
				return Fate{}
			}
		}},
		"a create takes a moment": {"max = 6", func(s *scenario) { s.always(Fate{There: 6 * time.Second}, OpCreate) }},
		"a create gets no answer": {"max = 6", func(s *scenario) { s.always(Fate{Err: errLost}, OpCreate) }},
		"the test never joins": {"max = 6", func(s *scenario) {
			clear(s.cloud.SoldOut)
			s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
		}},
	} {
		withAndWithout(t, name+", paid hour", func(t *testing.T, paid bool) {
			s := given(t, web(c.key, fmt.Sprint("scale_in.keep_paid_hour = ", paid)))
			good := s.servers(6)
			s.showStock(false)
			c.fault(s)
			s.load(1)
			s.run(3 * time.Hour)
			s.wantNumber("good servers", kept(good), 5)
		})
	}
}

func TestATestServerStaysUnderACeiling(t *testing.T) {
	s := given(t, web(byLoad, "policy.db = { kind = 'ceiling', query = 'db' }"))
	s.reads("db", 6)
	s.servers(6)
	s.showStock(false)
	clear(s.cloud.SoldOut)
	s.load(2)
	s.throughout(30*time.Minute, "six serve at most", func() bool { return s.working() <= 6 })
	s.wantServers(2)
}

func TestTestServersTryEachTypeInTurn(t *testing.T) {
	s := given(t, web(twoTypes))
	s.servers(6)
	s.always(Fate{Err: errRefused}, OpCreate)
	s.load(7)
	s.run(20 * time.Minute)
	s.load(1)
	s.run(time.Hour)
	s.fate = func(c Call) Fate {
		if c.Op == OpCreate && c.Create.Type == "cx33" {
			return Fate{Err: errRefused}
		}
		return Fate{}
	}
	s.run(3 * time.Hour)
	s.wantServers(1)
}

func TestLeadersThatChangeOftenShareOneTest(t *testing.T) {
	s := given(t, web())
	s.proven(4)
	s.once(Fate{Err: errLost}, OpCreate)
	s.load(5)
	s.run(3 * time.Minute)
	s.load(2)
	for range 12 {
		s.failOver()
		s.run(8 * time.Minute)
	}
	s.wantServers(2)
	s.wantAtMost("test servers", len(s.bought())-5, 1)
}

func TestASystemJobThatOnlyOldServersRunNeedsNoTestServer(t *testing.T) {
	s := given(t, web())
	s.proven(6)[0].Node.AddVolume("db", false)
	s.Nomad.Submit(Job{Name: "backup", Type: fleet.System, CPU: 100, Volume: "db"})
	s.reload(web(newImage))
	s.proven(7)
	s.load(2)
	s.run(time.Hour)
	s.wantServers(2)
	s.wantNumber("servers bought", len(s.bought()), 7)
}

func TestADriverThatComesUpLateNeedsNoTestServer(t *testing.T) {
	s := given(t, web())
	s.proven(5)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, Driver: "docker"})
	s.cloud.OnCreate = func(m *Machine) {
		m.NoDocker = true
		s.After(4*time.Minute, func() { setDocker(s, m, true) })
	}
	s.proven(6)
	s.load(2)
	s.run(30 * time.Minute)
	s.wantServers(2)
	s.wantNumber("servers bought", len(s.bought()), 6)
}

// Nomad has no allocation of the checked service to spare, so the test server never passes its balancer's checks.
func TestATestServerNeedNotRunWhatItsBalancerChecks(t *testing.T) {
	s := given(t, web(balanced), managed)
	s.cloud.Balancers["front"].Service = "shop"
	s.servers(4)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, Port: 80})
	s.run(time.Hour)
	s.sellOut()
	s.load(5)
	s.run(5 * time.Minute)
	s.load(2)
	clear(s.cloud.SoldOut)
	s.run(3 * time.Hour)
	s.wantServers(2)
	s.wantAtMost("test servers", len(s.bought()), 1)
}

func TestFailedJoinsAreTestedEvenAtACeiling(t *testing.T) {
	s := given(t, web(byLoad, "policy.db = { kind = 'ceiling', query = 'db' }"))
	s.reads("db", 10)
	s.proven(6)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.load(9)
	s.run(30 * time.Minute)
	s.reads("db", 6)
	s.load(2)
	s.cloud.OnCreate = nil
	s.run(3 * time.Hour)
	s.wantServers(2)
}

func TestASwapServesAsTheTest(t *testing.T) {
	s := givenPrices(t, whenCheaper)
	for range 3 {
		s.add("fallback", "", time.Hour)
	}
	s.always(Fate{Err: &fleet.Error{Kind: fleet.OutOfStock, Err: errors.New("sold out")}}, OpCreate)
	s.load(4)
	s.run(2 * time.Minute)
	s.always(Fate{Err: &fleet.Error{Kind: fleet.OverQuota, Err: errors.New("the quota is used up")}}, OpCreate)
	s.run(10 * time.Minute)
	s.load(1)
	s.run(time.Minute)
	s.fate = nil
	s.within(time.Hour, "a server is bought", func() bool { return len(s.bought()) > 0 })
	s.wantNumber("servers bought", len(s.bought()), 1)
}

func TestAGroupAtMaxGivesUpOnlyOneServerForDyingTests(t *testing.T) {
	for _, repair := range []string{"10m", "0s", "2h"} {
		t.Run(repair, func(t *testing.T) {
			eachUpset(t, func(t *testing.T, upset func(*stage)) {
				s := given(t, web(usual("max = 7", "repair_after = '"+repair+"'")...), managed)
				good := s.settled(6)
				s.newOnesPowerOff(25 * time.Minute)
				s.load(7)
				s.run(30 * time.Minute)
				s.load(1)
				for range 5 {
					s.run(2 * time.Hour)
					upset(s.stage)
				}
				s.wantAtMost("good lost", 6-kept(good), 1)
			})
		})
	}
}

func (s *scenario) shrinksOrSaysSo(to int, d time.Duration) {
	s.t.Helper()
	s.load(float64(to))
	silent := 0
	for end := s.now.Add(d); s.now.Before(end); s.run(time.Minute) {
		if len(s.cloud.Machines("web")) > to+1 && len(s.report().Problems) == 0 {
			silent++
		}
	}
	s.wantAtMost("minutes with a surplus and no problem", silent, 180)
}

func TestARebootedNewestServerAndFrequentReleases(t *testing.T) {
	s := given(t, web(usual()...), managed)
	s.settled(5)
	s.load(6)
	s.run(35 * time.Minute)
	s.bought()[5].Reboot(2 * time.Minute)
	s.every(45*time.Minute, func() {
		for i, m := range s.cloud.Machines("web") {
			s.After(time.Duration(i)*time.Minute, func() { s.blip(m, 30*time.Second) })
		}
	})
	s.shrinksOrSaysSo(2, 10*time.Hour)
}

func TestASlowWarmupBuysOneTest(t *testing.T) {
	eachMinute(t, []int{2, 10, 20, 40}, func(t *testing.T, d time.Duration) {
		s := given(t, web(usual("trial = '10m'", "warmup = '"+d.String()+"'")...), managed)
		s.settled(6)
		s.sellOut()
		s.load(7)
		s.run(5 * time.Minute)
		s.load(2)
		clear(s.cloud.SoldOut)
		s.run(4 * time.Hour)
		s.wantServers(2)
		s.wantAtMost("tests", len(s.bought())-6, 1)
	})
}

func TestATestServerIsOfATypeThatTheCostCapAllows(t *testing.T) {
	s := givenPriced(t, "max_hourly_cost = 0.055", web("server.types = ['cheap', 'fallback']"))
	s.settled(3)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins, s.cloud.SoldOut[cheap], s.cloud.OnCreate = true, true, nil }
	s.load(4)
	s.run(20 * time.Minute)
	s.load(3)
	s.run(time.Minute)
	clear(s.cloud.SoldOut)
	s.load(1)
	s.run(3 * time.Hour)
	s.wantServers(1)
}
