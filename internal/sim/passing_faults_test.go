package sim

import (
	"testing"
	"time"
)

// soldOutNight has a stock-out hold back a shrink to two servers.
func (s *scenario) soldOutNight() {
	s.run(2 * time.Hour)
	s.showStock(false)
	s.run(time.Hour)
	s.load(2)
	s.run(time.Hour)
}

func TestAHiccupOfTheCheckedServiceCostsNoBystanderInAStockOut(t *testing.T) {
	for name, hiccup := range map[string]func(*scenario){
		"one crash":      func(s *scenario) { s.Nomad.Crash("shop") },
		"a good release": func(s *scenario) { s.Nomad.job("shop").Shutdown = 20 * time.Second; s.Nomad.Deploy("shop", false) },
		"a long crash":   func(s *scenario) { s.Nomad.job("shop").RescheduleDelay = 30 * time.Minute; s.Nomad.Crash("shop") },
	} {
		t.Run(name, func(t *testing.T) {
			s, all := someMembers(t, 6, "")
			s.soldOutNight()
			hiccup(s)
			s.run(time.Hour)
			s.wantNumber("servers kept", kept(all), 6)
		})
	}
}

func TestOneCrashCostsNoBystanderInARollAtMaxServers(t *testing.T) {
	s, old := someMembers(t, 6, "max_servers = 6")
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reload("max_servers = 6", web(balanced, onChange, newImage), managed)
	s.run(time.Hour)
	s.Nomad.Crash("shop")
	s.run(time.Hour)
	s.wantNumber("servers kept", kept(old), 6)
}

func TestJoiningABalancerCostsNoServerInAStockOut(t *testing.T) {
	s := given(t, web(), group("base", balanced), existing)
	s.cloud.Probe = 30 * time.Second
	s.reads("base", 1)
	all := s.proven(6)
	s.soldOutNight()
	s.reload(web(balanced), group("base", balanced), existing)
	s.run(time.Hour)
	s.wantNumber("servers kept", kept(all), 6)
}

func TestJoiningABalancerCostsNoServerInARollAtMaxServers(t *testing.T) {
	s := given(t, "max_servers = 7", web(onChange), group("base", balanced), existing)
	s.cloud.Probe = 30 * time.Second
	s.reads("base", 1)
	old := s.proven(6)
	s.run(2 * time.Hour)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reload("max_servers = 7", web(balanced, onChange, newImage), group("base", balanced), existing)
	s.run(time.Hour)
	s.wantNumber("servers kept", kept(old), 6)
}

func TestABlipUnderANewLeaderCostsNoServerInAStockOut(t *testing.T) {
	s := given(t, web(balanced), managed)
	all := s.proven(6)
	s.soldOutNight()
	s.blip(all[2], time.Minute)
	s.failOver()
	s.run(time.Hour)
	s.wantNumber("servers kept", kept(all), 6)
}

// The database behind shop is down for 20 minutes, and the members pass again a few seconds apart.
func TestTheEndOfASharedFaultCostsNoServerThatCannotBeBoughtBack(t *testing.T) {
	s := given(t, web(balanced, onChange, halfHourHold), managed)
	good := s.proven(6)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reload(web(balanced, onChange, halfHourHold, newImage), managed)
	s.run(time.Hour)
	s.load(2)
	s.run(time.Hour)
	for i, m := range good {
		s.blip(m, 20*time.Minute+time.Duration(i)*5*time.Second)
	}
	s.run(time.Hour)
	s.wantNumber("good servers kept", kept(good), 6)
}
