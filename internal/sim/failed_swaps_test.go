package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// cheapOnesDie has every new server of the cheap type lose its node after some time.
func (s *scenario) cheapOnesDie(after time.Duration) {
	s.cloud.OnCreate = func(m *Machine) {
		if m.Type == "cheap" {
			s.After(after, func() {
				if m.Exists() {
					silence(m)
				}
			})
		}
	}
}

func TestSwapsOntoServersThatDieAfterTheirTrialAreTriedLessAndLess(t *testing.T) {
	for name, lines := range map[string][]string{
		"demand":     {paidHour, halfHourHold},
		"allocation": {paidHour, halfHourHold, byAllocation, "server.types = ['fallback', 'cheap']"},
	} {
		t.Run(name, func(t *testing.T) {
			s := givenPrices(t, append(lines, whenCheaper)...)
			s.config.Interval = time.Minute
			s.place(s.add("fallback", "", 5*time.Hour), Job{Name: "app", MemoryMB: 500})
			s.cheapOnesDie(25 * time.Minute)
			s.run(3 * 24 * time.Hour)
			sound := count(s.cloud.ledger, func(m *Machine) bool { return m.Type == "fallback" && !m.Exists() })
			s.wantAtMost("sound servers deleted in three days", sound, 4)
		})
	}
}

func TestSwapsOntoServersThatVanishAreTriedLessAndLess(t *testing.T) {
	s := givenPrices(t, whenCheaper, byAllocation, "server.types = ['fallback', 'cheap']")
	s.config.Interval = time.Minute
	s.place(s.add("fallback", "", 5*time.Hour), Job{Name: "app", MemoryMB: 500})
	s.cloud.OnCreate = func(m *Machine) {
		if m.Type == "cheap" {
			s.After(2*time.Hour, m.Vanish)
		}
	}
	s.run(3 * 24 * time.Hour)
	s.wantAtMost("cheap servers", count(s.bought(), func(m *Machine) bool { return m.Type == "cheap" }), 4)
}

func TestAReplacementOfAnotherTypeDoesNotVouchForASwap(t *testing.T) {
	s := givenPrices(t, whenCheaper, paidHour, halfHourHold)
	s.cloud.SoldOut[cheap] = true
	s.add("fallback", "", 5*time.Hour)
	s.add("fallback", "", 5*time.Hour)
	s.Nomad.Submit(Job{Name: "app", Count: 2, MemoryMB: 5000})
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Replace, Target: "web"})
	s.run(25 * time.Minute)
	s.wantTypes("fallback", "fallback")
	sound := s.cloud.Machines("web")

	s.cheapOnesDie(7 * time.Minute)
	clear(s.cloud.SoldOut)
	s.run(time.Hour)
	s.wantNumber("sound servers kept", kept(sound), 2)
}

func TestAFailedSwapBesideAProtectedOutdatedServerStopsNoScaleIn(t *testing.T) {
	s := givenPrices(t, whenCheaper, "replace.max_age = '30d'")
	s.config.Interval = 30 * time.Second
	s.protectByLabel(s.add("cheap", "", 40*24*time.Hour))
	for range 4 {
		s.add("fallback", "", 5*time.Hour)
	}
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.run(time.Hour)
	s.cloud.OnCreate = nil
	s.load(1)
	s.run(48 * time.Hour)
	s.wantServers(1)
}

// swapsOrNot runs a story with swaps and, as a control, without.
func swapsOrNot(t *testing.T, story func(t *testing.T, swaps string)) {
	t.Run("control", func(t *testing.T) { story(t, "replace.when_cheaper = false") })
	t.Run("swaps", func(t *testing.T) { story(t, whenCheaper) })
}

func (s *scenario) priceIn(location, serverType string, hourly float64) {
	choice := fleet.Choice{Type: serverType, Location: location}
	offer := s.cloud.Offers[choice]
	offer.Price = &fleet.Price{Hourly: hourly, Monthly: 624 * hourly}
	s.cloud.Offers[choice] = offer
}

func TestNoSwapToATypeThatIsTooSmallForASystemJob(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, twoSizes)
		for range 3 {
			s.add("cx43", "", 5*time.Hour)
		}
		s.Nomad.Submit(Job{Name: "worker", Type: fleet.System, MemoryMB: 6000})
		s.run(2 * time.Hour)
		s.wantRunning("worker", 3)
	})
}

func TestNoSwapOutOfASystemJobsDatacenter(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, "server.types = ['cheap']", "server.spread = false", twoDatacenters, byLocation, byAllocation, "min = 2")
		s.priceIn("fsn1", "cheap", 0.02)
		s.add("cheap", "fsn1", 5*time.Hour)
		s.add("cheap", "fsn1", 5*time.Hour)
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, MemoryMB: 200, Datacenter: "fsn1"})
		s.run(2 * time.Hour)
		s.wantRunning("ingress", 2)
	})
}

func TestASwapKeepsTheLastServerOnWhichAServiceCanRun(t *testing.T) {
	for _, how := range []string{"roll", "swap"} {
		t.Run(how, func(t *testing.T) {
			s := givenPrices(t, onChange, fmt.Sprint("replace.when_cheaper = ", how == "swap"))
			s.cloud.SoldOut[cheap] = true
			s.proven(1)
			s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = m.Type == "cheap" }
			clear(s.cloud.SoldOut)
			if how == "roll" {
				s.reload(web(withFallback, onChange, newImage))
				s.price("cheap", 0.01, 4)
			}
			s.within(time.Hour, "a replacement joins", func() bool { return len(s.bought()) == 2 && s.bought()[1].Node != nil })
			s.run(s.config.Group("web").Trial - 20*time.Second)
			s.place(s.bought()[1], Job{Name: "app", MemoryMB: 500})
			s.run(3 * time.Hour)
			s.wantNumber("serving", s.Nomad.Serving("app"), 1)
		})
	}
}

func TestAReplacementElsewhereDoesNotVouchForASwap(t *testing.T) {
	for _, rolled := range []bool{false, true} {
		t.Run(fmt.Sprint("rolled ", rolled), func(t *testing.T) {
			s := givenPrices(t, whenCheaper, "server.types = ['cheap']", "server.spread = false", "server.locations = ['nbg1', 'fsn1']")
			s.priceIn("fsn1", "cheap", 0.02)
			s.cloud.SoldOut[fleet.Choice{Type: "cheap", Location: "nbg1"}] = true
			for range 3 {
				s.add("cheap", "fsn1", 5*time.Hour)
			}
			s.Nomad.Submit(Job{Name: "app", Count: 3, MemoryMB: 5000})
			s.run(time.Minute)
			if rolled {
				s.command(status.Command{Kind: status.Replace, Target: "web"})
			}
			s.run(25 * time.Minute)
			sound := s.cloud.Machines("web")
			s.cloud.OnCreate = func(m *Machine) {
				if m.Location == "nbg1" {
					s.After(7*time.Minute, func() {
						if m.Exists() {
							silence(m)
						}
					})
				}
			}
			clear(s.cloud.SoldOut)
			s.run(time.Hour)
			s.wantNumber("sound servers kept", kept(sound), len(sound))
		})
	}
}

func TestAFailedSwapStopsNoLaterRoll(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, "replace.max_age = '30d'", byAllocation, "server.types = ['fallback', 'cheap']")
		s.config.Interval = 30 * time.Second
		for i := range 3 {
			s.add("fallback", "", 30*24*time.Hour-5*time.Minute-time.Duration(i)*100*time.Hour)
		}
		s.Nomad.Submit(Job{Name: "app", Count: 3, MemoryMB: 4500})
		s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = m.Type == "cheap" }
		s.run(2 * time.Hour)
		s.Nomad.Scale("app", 1)
		s.run(48 * time.Hour)
		s.wantServers(1)
	})
}

func TestASwapKeepsTheVolumeOfAServiceThatIsDownForAMoment(t *testing.T) {
	for _, how := range []string{"scaled to zero", "stopped"} {
		t.Run(how, func(t *testing.T) {
			swapsOrNot(t, func(t *testing.T, swaps string) {
				s := givenPrices(t, swaps)
				old := s.add("fallback", "", 5*time.Hour)
				old.Node.AddVolume("data", false)
				s.place(old, Job{Name: "db", MemoryMB: 500, Volume: "data"})
				s.run(time.Hour)
				if how == "stopped" {
					s.Nomad.Stop("db")
				} else {
					s.Nomad.Scale("db", 0)
				}
				s.run(20 * time.Minute)
				s.want(old.Exists(), "the server with the data stays")
			})
		})
	}
}

func TestASwapOntoABadImageKeepsTheLastGoodRoom(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps)
		s.load(1)
		s.run(25 * time.Minute)
		s.place(s.bought()[0], Job{Name: "full", MemoryMB: 6000})
		s.cloud.SoldOut[cheap] = true
		s.load(2)
		s.run(30 * time.Minute)
		s.reload(web(withFallback, swaps, newImage))
		s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = true }
		clear(s.cloud.SoldOut)
		for i := 0; i < 1800 && (len(s.bought()) < 3 || s.bought()[2].Node == nil); i++ {
			s.run(time.Second)
		}
		s.servesAfterLandingOnTheNewest()
	})
}

func TestASickSwapThatIsProtectedStallsNoRollInSilence(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := given(t, web(swaps, "replace.max_age = '8h'", withFallback, balanced), managed)
		s.price("fallback", 0.04, 4)
		s.config.Interval = time.Minute
		var old []*Machine
		for range 4 {
			old = append(old, s.add("fallback", "", 5*time.Hour))
		}
		s.run(6 * time.Minute)
		// It fails its checks, and an operator keeps it to find out why.
		for _, m := range s.bought() {
			m.Sick = true
			s.protectByLabel(m)
		}
		s.run(48 * time.Hour)
		s.want(kept(old) == 0 || s.told(status.EventProblem, ""), fmt.Sprint("it rolls, or says that it cannot: ", s.report().Reason))
	})
}

func TestAnUndoneSwapKeepsTheServerThatAServiceWritesTo(t *testing.T) {
	s := givenPrices(t, whenCheaper)
	old := s.add("fallback", "", 5*time.Hour)
	s.run(3 * time.Minute)
	next := s.bought()[0]
	next.Node.AddVolume("data", false)
	s.place(next, Job{Name: "db", MemoryMB: 500, Volume: "data"})
	old.Node.AddVolume("data", false)

	s.run(3 * time.Hour)

	s.want(old.Exists() && next.Exists(), "both stay")
	s.wantProblem(status.ProblemRemovalBlocked, next.Name, "host volume")
}

// The join token in the user data has expired, and the first to show it is a swap.
func TestASwapThatNeverJoinsHoldsBackAShrink(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := givenPriced(t, web(withFallback, whenCheaper, balanced, halfHourHold, paidHour), managed)
		s.cloud.SoldOut[cheap] = true
		s.proxied()
		s.proven(4)
		s.run(2 * time.Hour)
		pause(s)
		s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
		clear(s.cloud.SoldOut)
		s.run(2 * time.Hour)
		s.load(1)
		s.run(6 * time.Hour)
		s.load(4)
		s.run(2 * time.Hour)
		s.wantNumber("members in the morning", s.members(), 4)
	})
}

func TestOneFailedCreateDoesNotEndSwaps(t *testing.T) {
	for _, kind := range []fleet.ErrorKind{fleet.Unavailable, fleet.RateLimited, fleet.Denied, fleet.Unknown, fleet.Refused, fleet.OverQuota} {
		t.Run(string(kind), func(t *testing.T) {
			s := givenPrices(t, whenCheaper)
			s.config.Interval = time.Minute
			s.add("fallback", "", time.Hour)
			s.once(Fate{Err: fleet.Errorf(kind, "no")}, OpCreate)
			s.run(48 * time.Hour)
			s.wantTypes("cheap")
		})
	}
}

func TestOneFailedJoinDoesNotEndSwaps(t *testing.T) {
	s := givenPrices(t, whenCheaper)
	s.config.Interval = time.Minute
	s.cloud.SoldOut[cheap] = true
	s.proven(2)
	s.newOnesNeverJoin()
	s.load(3)
	s.run(5 * time.Minute)
	s.cloud.OnCreate = nil
	s.load(2)
	s.run(time.Hour)
	clear(s.cloud.SoldOut)
	s.run(72 * time.Hour)
	s.wantTypes("cheap", "cheap")
}

func TestBatchWorkOnALeavingLargeServerBuysNoSmallOnes(t *testing.T) {
	for _, how := range []string{"swap", "roll", "remove"} {
		t.Run(how, func(t *testing.T) {
			keys := []string{twoSizes, byAllocation, halfHourHold, paidHour}
			if how == "swap" {
				keys = append(keys, whenCheaper)
			}
			s := givenPrices(t, keys...)
			s.config.Interval = time.Minute
			old := s.add("cx43", "", 5*time.Hour)
			s.place(old, Job{Name: "api", MemoryMB: 500})
			s.run(time.Minute)
			if how == "roll" {
				s.command(status.Command{Kind: status.Replace, Target: old.Name})
			}
			if how == "remove" {
				s.place(s.add("cx23", "", time.Hour), Job{Name: "shop", MemoryMB: 500})
			} else {
				s.within(2*time.Hour, "bought", func() bool { return len(s.bought()) > 0 })
			}
			s.place(old, Job{Name: "export", Type: fleet.Batch, CPU: 100, MemoryMB: 12000, Runtime: 10 * time.Hour})
			s.run(time.Minute)
			if how == "remove" {
				s.command(remove(old))
			}
			s.run(13 * time.Hour)
			s.wantAtMost("bought", len(s.bought()), 1)
			s.wantTypes("cx23")
		})
	}
}

func TestASwapBesideACrashLoopIsNoLoop(t *testing.T) {
	for name, keys := range map[string][]string{"demand": {whenCheaper, twoSizes}, "allocation": {whenCheaper, twoSizes, fullyAllocated}} {
		t.Run(name, func(t *testing.T) {
			s := givenPrices(t, append(keys, halfHourHold, paidHour)...)
			s.config.Interval = time.Minute
			s.place(s.add("cx43", "", 5*time.Hour), Job{Name: "api", MemoryMB: 2500})
			s.Nomad.Submit(Job{Name: "flaky", Count: 1, MemoryMB: 2500, Uptime: time.Minute, RescheduleDelay: time.Hour})
			s.run(24 * time.Hour)
			s.wantAtMost("bought", len(s.bought()), 0)
		})
	}
}
