package sim

import (
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// shopServes wants so many allocations of shop to serve throughout the next hour.
func (s *scenario) shopServes(n int) {
	s.t.Helper()
	s.throughout(time.Hour, "all of shop serves", func() bool { return s.Nomad.Serving("shop") >= n })
}

// needs sets the servers that are wanted, and as many allocations of shop.
func (s *scenario) needs(n int) {
	s.load(float64(n))
	s.Nomad.Scale("shop", n)
}

func TestAFlawThatPassesCostsNoServerInAStockOut(t *testing.T) {
	for name, flaw := range map[string]func(*scenario, *Machine){
		"Docker is upgraded": func(s *scenario, m *Machine) {
			setDocker(s, m, false)
			s.run(time.Minute)
			setDocker(s, m, true)
			s.run(5 * time.Minute)
		},
		"a system job is restarted": func(s *scenario, m *Machine) {
			s.restartTask("proxy", m, 17*time.Second)
			s.run(30 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold))
			s.proven(3)
			s.Nomad.Submit(Job{Name: "proxy", Type: fleet.System, CPU: 100})
			s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100, MemoryMB: 6000, Driver: "docker"})
			s.run(2 * time.Hour)
			good := s.proven(6)
			s.showStock(false)
			s.load(1)
			s.run(time.Hour)
			for _, m := range slices.Backward(good) {
				flaw(s, m)
			}
			s.run(time.Hour)
			s.wantNumber("servers kept", kept(good), 6)
		})
	}
}

func TestAShrinkKeepsTheGoodServersWhenTasksNeverStartOnNewOnes(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour))
	good := s.proven(4)
	s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 6000})
	s.run(time.Hour)
	s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = true }
	s.reload(web(halfHourHold, paidHour, newImage))
	s.needs(8)
	s.run(3 * time.Hour)
	s.needs(2)
	s.run(5 * time.Hour)
	s.wantServers(4)
	s.wantNumber("good servers kept", kept(good), 4)
}

func TestAnotherGroupCountsNoRoomOnServersWhereAllocationsDie(t *testing.T) {
	s := given(t, web(), group("base"))
	s.reads("base", 3)
	s.proven(2)
	s.Nomad.Submit(Job{Name: "shop", Count: 5, CPU: 100, MemoryMB: 6000})
	s.run(2 * time.Hour)
	s.dieOnNewServers(3 * time.Minute)
	s.reload(web(newImage), group("base"))
	s.proven(5)
	s.Nomad.Scale("shop", 8)
	s.run(20 * time.Minute)
	s.Nomad.Scale("shop", 5)
	s.run(20 * time.Minute)

	s.reads("base", 1)
	s.shopServes(5)
}

// On the new image Docker restarts every few minutes. A log shipper was restarted on two old servers that morning.
func TestAJobThatCrashesEverywhereHidesNoOtherCrash(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(8)
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100})
	s.Nomad.Submit(Job{Name: "shop", Count: 8, CPU: 100, MemoryMB: 2000})
	s.run(time.Hour)
	s.restartTask("logs", old[0], 17*time.Second)
	s.restartTask("logs", old[1], 17*time.Second)
	s.run(time.Hour)
	s.every(5*time.Second, func() {
		for _, a := range slices.Clone(s.Nomad.job("shop").allocs) {
			if a.serves() && a.node.Machine.Image == "new" && s.now.Sub(a.placed) >= 3*time.Minute {
				s.restartTask("logs", a.node.Machine, 17*time.Second)
				a.crash()
				s.Nomad.schedule()
			}
		}
	})
	s.reload(web(onChange, newImage))
	s.run(2 * time.Hour)
	s.wantProblem(status.ProblemRollStopped)
	s.shopServes(8)
}

func TestAFlakyJobStopsNoRollBesideAnAdoptedServerThatDoesNotRunIt(t *testing.T) {
	s := given(t, web(onChange))
	adopted := s.servers(1)[0]
	old := s.proven(7)[1:]
	s.run(24 * time.Hour)
	s.place(adopted, Job{Name: "db", CPU: 100, MemoryMB: 6000})
	s.placeOn(old, Job{Name: "shop", Count: 6, CPU: 100, MemoryMB: 6000, RescheduleDelay: time.Second})
	s.every(7*time.Minute, func() { s.Nomad.Crash("shop") })
	s.run(30 * time.Minute)
	s.reload(web(onChange, newImage))
	s.within(4*time.Hour, "the roll is done", func() bool { return kept(old) == 0 })
}

func TestAQuietNightCostsNoAdoptedServerWhileNewOnesLackADriver(t *testing.T) {
	s := given(t, web(halfHourHold))
	adopted := s.servers(6)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 6000, Driver: "docker"})
	s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
	s.proven(8)
	s.load(2)
	s.run(3 * time.Hour)
	s.wantNumber("adopted servers kept", kept(adopted), 6)
}
