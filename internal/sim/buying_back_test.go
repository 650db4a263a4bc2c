package sim

import (
	"testing"
	"time"

	"autoscaled/internal/status"
)

// showStock has the catalog and the creates agree on whether anything is in stock.
func (s *scenario) showStock(inStock bool) {
	for choice, offer := range s.cloud.Offers {
		offer.Scarce = !inStock
		s.cloud.Offers[choice], s.cloud.SoldOut[choice] = offer, !inStock
	}
}

func TestAQuietNightCostsNoServerOfATypeThatIsRetired(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour))
	old := s.servers(6)
	s.cloud.Retired["cx33"] = true
	s.run(2 * time.Hour)
	s.load(1)
	s.run(8 * time.Hour)
	s.wantNumber("old servers", kept(old), 6)
	s.wantProblem(status.ProblemConfig, "cx33")
}

func TestAQuietNightCostsNoServerWhileAllAreSoldOut(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour))
	old := s.servers(6)
	s.showStock(false)
	s.run(2 * time.Hour)
	s.load(1)
	s.run(8 * time.Hour)
	s.wantNumber("old servers", kept(old), 6)
	s.wantProblem(status.ProblemRemovalBlocked, "out of stock")

	s.showStock(true)
	s.within(4*time.Hour, "it has shrunk", func() bool { return kept(old) == 1 })
}

// Maintenance takes each server down for longer than repair_after.
func TestSlowRebootsDoNotEndAGroupThatCannotBuy(t *testing.T) {
	s := given(t, web())
	old := s.servers(6)
	s.sellOut()
	s.run(time.Hour)
	for _, m := range old {
		m.Reboot(12 * time.Minute)
		s.run(time.Hour)
	}
	s.wantNumber("old servers", kept(old), 6)

	silence(old[0])
	s.run(time.Hour)
	s.followAdvice(status.Repair, old[0].Name)
	s.within(time.Minute, "it is deleted", gone(old[0]))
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

// With six servers under a cap of five, a delete makes no room for a replacement.
func TestUnderALoweredCapNoSickServerGoesAheadOfItsReplacement(t *testing.T) {
	s := given(t, web(balanced, onChange), managed)
	old := s.proven(6)
	s.reload("max_servers = 5", web(balanced, onChange, newImage), managed)
	s.run(time.Hour)
	for _, m := range old {
		s.blip(m, 5*time.Minute)
	}
	s.run(time.Hour)
	s.wantNumber("members", s.members(), 6)
}
