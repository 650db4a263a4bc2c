package sim

import (
	"testing"
	"time"

	"autoscaled/internal/status"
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

// The Nomad client of the new image dies after 25 minutes. The pin is at the size that the group has.
func TestRebootsUnderAPinCostNoServerThatCannotBeBoughtBack(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour))
	s.config.Interval = 15 * time.Second
	good := s.proven(6)
	s.Nomad.Submit(Job{Name: "shop", Count: 6, CPU: 100, MemoryMB: 6000})
	s.run(2 * time.Hour)
	s.cloud.OnCreate = func(m *Machine) { s.After(25*time.Minute, func() { silence(m) }) }
	s.reload(web(halfHourHold, paidHour, newImage))
	s.load(9)
	s.run(time.Hour)
	s.load(6)
	s.run(2 * time.Hour)
	s.wantProblem(status.ProblemJoinsFailing)
	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 6})
	for _, m := range good {
		m.Reboot(2 * time.Minute)
		s.run(time.Hour)
	}
	s.wantNumber("good servers kept", kept(good), 6)
}

// The group is to join a second balancer, which the cloud refuses to create.
func TestABalancerThatIsNotCreatedCostsNoServerInAStockOut(t *testing.T) {
	s := given(t, web("balancers = ['api']"), theirs)
	all := s.proven(6)
	s.soldOutNight()
	s.always(Fate{Err: errRefused}, OpReconcile)
	s.reload(web(twoBalancers), managed, theirs)
	s.cloud.Balancers["front"].Missing = true
	s.run(time.Hour)
	s.load(6)
	s.run(time.Hour)
	s.wantNumber("servers kept", kept(all), 6)
}

func TestARebootOfAReplacementThatHasTakenOverOnlyHaltsTheRoll(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(6)
	s.reload(web(onChange, newImage))
	s.within(time.Hour, "three are replaced", func() bool { return kept(old) == 3 })
	s.bought()[7].Reboot(time.Minute)
	s.run(3 * time.Hour)
	s.wantNumber("old servers", kept(old), 0)
}

// The policy wants six servers, and the pin four. Nomad loses sight of all nodes for a minute.
func TestAPinBelowAnAllocationTargetOutlastsABlip(t *testing.T) {
	s := given(t, web("policy.jobs = { kind = 'allocation', target = 50 }"))
	s.Nomad.Submit(Job{Name: "shop", Count: 16, CPU: 100, MemoryMB: 1500})
	s.run(time.Hour)
	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 4})
	s.run(time.Hour)
	all := s.cloud.Machines("web")
	silence(all...)
	s.After(time.Minute, func() { reviveAll(all...) })
	s.run(3 * time.Hour)
	s.wantServers(4)
}

// One reload brings a new image and a new balancer, which the cloud refuses to create for half an hour.
func TestABalancerThatIsCreatedLateStopsNoRoll(t *testing.T) {
	s := given(t, web(onChange, "balancers = ['api']"), theirs)
	old := s.proven(4)
	s.always(Fate{Err: errRefused}, OpReconcile)
	s.reload(web(onChange, twoBalancers, newImage), managed, theirs)
	s.cloud.Balancers["front"].Missing = true
	s.run(30 * time.Minute)
	s.fate = nil
	s.run(2 * time.Hour)
	s.wantNoProblem(status.ProblemRollStopped)
	s.wantNumber("old servers", kept(old), 0)
}
