package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// showStock has the catalog and the creates agree on whether anything is in stock.
func (s *scenario) showStock(inStock bool) {
	for choice, offer := range s.cloud.Offers {
		offer.Scarce = !inStock
		s.cloud.Offers[choice], s.cloud.SoldOut[choice] = offer, !inStock
	}
}

// cannotBuy are the ways in which a group, of the settings webBehindProxy, comes to be unable to get a good server.
var cannotBuy = map[string]func(*scenario){
	"sold out": func(s *scenario) { s.showStock(false) },
	"retired":  func(s *scenario) { s.cloud.Retired["cx33"] = true },
	"refused": func(s *scenario) {
		s.always(Fate{Err: errRefused}, OpCreate)
		s.load(7)
	},
	"no answer": func(s *scenario) {
		s.always(Fate{Err: errLost}, OpCreate)
		s.load(7)
	},
	"stopped roll": func(s *scenario) {
		s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
		s.reload(web(append(webBehindProxy, newImage)...), managed)
	},
}

var webBehindProxy = []string{balanced, onChange, halfHourHold}

// eachWayNotToBuy tells a story of six good servers, of which a quiet night wants only one, and wants all of them kept.
func eachWayNotToBuy(t *testing.T, story func(s *scenario, good []*Machine)) {
	for name, fault := range cannotBuy {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(webBehindProxy...), managed)
			s.cloud.Balancers["front"].Service = "proxy"
			s.Nomad.Submit(Job{Name: "proxy", Type: fleet.System, CPU: 100})
			good := s.proven(6)
			fault(s)
			s.run(2 * time.Hour)
			s.load(1)
			s.run(time.Hour)
			story(s, good)
			s.wantNumber("good servers", kept(good), 6)
			s.want(len(s.report().Problems) > 0, "it is a problem")
		})
	}
}

func TestAQuietNightCostsNoServerWhileNoneCanBeHad(t *testing.T) {
	eachWayNotToBuy(t, func(s *scenario, _ []*Machine) { s.run(4 * time.Hour) })
}

func TestAReleaseCostsNoServerWhileNoneCanBeHad(t *testing.T) {
	eachWayNotToBuy(t, func(s *scenario, good []*Machine) {
		for _, m := range good {
			s.restartTask("proxy", m, time.Minute)
			s.run(2 * time.Minute)
		}
	})
}

// Maintenance takes each server down for longer than repair_after.
func TestSlowRebootsCostNoServerWhileNoneCanBeHad(t *testing.T) {
	eachWayNotToBuy(t, func(s *scenario, good []*Machine) {
		for _, m := range good {
			m.Reboot(12 * time.Minute)
			s.run(30 * time.Minute)
		}
	})
}

func TestABrokenServerThatCannotBeReplacedGoesOnRepairOrAfterSixHours(t *testing.T) {
	s := given(t, web())
	m := s.servers(7)
	s.sellOut()
	s.run(time.Hour)
	silence(m[:2]...)
	s.run(time.Hour)
	s.followAdvice(status.Repair, m[1].Name)
	s.within(time.Minute, "the one that was named is deleted", gone(m[1]))
	s.throughout(4*time.Hour, "the other is kept", m[0].Exists)
	s.within(61*time.Minute, "it is deleted too", gone(m[0]))
}

func TestFailedCreatesHoldAShrinkThroughWhatClearsTheirBackOff(t *testing.T) {
	for name, then := range map[string]func(*scenario){
		"failover":     func(s *scenario) { s.failOver() },
		"retry":        func(s *scenario) { s.command(status.Command{Kind: status.Retry, Target: "web"}) },
		"another type": func(s *scenario) { s.reload(web(twoTypes)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web())
			good := s.proven(6)
			s.always(Fate{Err: errRefused}, OpCreate)
			s.load(7)
			s.run(time.Hour)
			s.load(1)
			s.run(time.Hour)
			then(s)
			s.run(3 * time.Hour)
			s.wantNumber("good servers", kept(good), 6)
		})
	}
}

func TestAShrinkWaitsForTheCatalog(t *testing.T) {
	s := given(t, web())
	old := s.servers(6)
	s.always(Fate{Err: errUnavailable}, OpCatalog)
	s.load(1)
	s.run(time.Hour)
	s.wantNumber("old servers", kept(old), 6)
}

func TestAClearedStopHoldsALaterShrinkUnderANewLeader(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(6)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reload(web(onChange, newImage))
	s.run(time.Hour)
	s.reload(web(newImage))
	s.run(3 * time.Hour)
	s.failOver()
	s.load(1)
	s.run(3 * time.Hour)
	s.wantNumber("old servers", kept(old), 6)
}

// What clears the failures says nothing of the next server.
func TestAShrinkThatFailuresHoldWaitsForAProvenServerOnceTheyAreCleared(t *testing.T) {
	rolls := []string{onChange, halfHourHold, paidHour}
	for name, c := range map[string]struct {
		keys  []string
		clear func(*scenario)
	}{
		"a stopped roll, and a new image":   {rolls, func(s *scenario) { s.reload(web(append(rolls, "server.image = 'newer'")...)) }},
		"a stopped roll, and retry":         {rolls, func(s *scenario) { s.followAdvice(status.Retry, "web") }},
		"a stopped roll, and on_change off": {rolls, func(s *scenario) { s.reload(web(halfHourHold, paidHour, newImage)) }},
		"failed joins, and a new image":     {rolls[1:], func(s *scenario) { s.reload(web(halfHourHold, paidHour, "server.image = 'newer'")) }},
	} {
		withAndWithout(t, name+", mended", func(t *testing.T, mended bool) {
			s := given(t, web(c.keys...))
			old := s.proven(6)
			s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
			s.reload(web(append(c.keys, newImage)...))
			if c.keys[0] != onChange {
				s.load(9)
			}
			s.run(time.Hour)
			s.load(1)
			s.run(2*time.Hour + 27*time.Minute)
			if mended {
				s.cloud.OnCreate = nil
			}
			c.clear(s)
			s.run(5 * time.Hour)
			if mended {
				s.wantServers(1)
			} else {
				s.wantNumber("old servers", kept(old), 6)
			}
		})
	}
}

func TestNoSickServerGoesAheadOfAReplacementThatCannotBeBought(t *testing.T) {
	for name, limit := range map[string]string{"its place is over the cap": "max_servers = 5", "sold out": "max_servers = 6"} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(balanced, onChange), managed)
			old := s.proven(6)
			s.showStock(name != "sold out")
			s.reload(limit, web(balanced, onChange, newImage), managed)
			s.run(time.Hour)
			for _, m := range old {
				s.blip(m, 5*time.Minute)
			}
			s.run(time.Hour)
			s.wantNumber("members", s.members(), 6)
		})
	}
}

// What the user data downloads has broken, so new servers fail under the settings of the proven ones.
func TestAHarmlessEditDoesNotEndTheHoldOfFailedJoins(t *testing.T) {
	s := given(t, web())
	good := s.proven(6)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.load(9)
	s.run(time.Hour)
	s.load(1)
	s.run(time.Hour)
	s.reload(web(twoTypes))
	s.run(2 * time.Hour)
	s.wantNumber("good servers", kept(good), 6)
}

func TestAStockOutThatTheCatalogHidesHoldsAShrink(t *testing.T) {
	for name, before := range map[string]func(*scenario){
		"another was days ago": func(s *scenario) {
			s.sellOut()
			s.load(7)
			s.run(5 * time.Minute)
			s.load(6)
			s.run(49 * time.Hour)
		},
		"a server from just before is proven": func(s *scenario) {
			s.load(7)
			s.run(time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold))
			s.config.Interval = time.Minute
			good := s.proven(6)
			before(s)
			s.sellOut()
			s.load(9)
			s.run(8 * time.Minute)
			s.load(1)
			s.run(3 * time.Hour)
			s.wantNumber("good servers", kept(good), 6)
		})
	}
}

func TestOneFailedCreateMakesNoProblemOfARepair(t *testing.T) {
	s := given(t, web())
	old := s.servers(6)
	s.run(time.Minute)
	s.once(Fate{Err: errUnavailable}, OpCreate)
	silence(old[0])
	s.throughout(20*time.Minute, "no problem", func() bool { return len(s.report().Problems) == 0 })
	s.want(!old[0].Exists(), "it is repaired")
}

func TestOneFailedJoinMakesNoProblemOfARepair(t *testing.T) {
	s := given(t, web())
	old := s.servers(6)
	s.run(time.Minute)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = len(s.bought()) == 1 }
	silence(old[0])
	s.within(30*time.Minute, "it is repaired", gone(old[0]))
	s.want(!slices.ContainsFunc(s.events, func(e status.Event) bool { return strings.Contains(e.Message, "is not repaired") }), "no problem was told")
}
