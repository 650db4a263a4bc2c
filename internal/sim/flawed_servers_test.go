package sim

import (
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// givenShop has four good servers, each full with an allocation of shop.
func givenShop(t *testing.T, lines ...string) (*scenario, []*Machine) {
	s := given(t, web(lines...))
	good := s.proven(4)
	s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 6000})
	s.run(2 * time.Hour)
	return s, good
}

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
	s, good := givenShop(t, halfHourHold, paidHour)
	s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = true }
	s.reload(web(halfHourHold, paidHour, newImage))
	s.needs(8)
	s.run(3 * time.Hour)
	s.needs(2)
	s.run(5 * time.Hour)
	s.wantServers(4)
	s.wantNumber("good servers kept", kept(good), 4)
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

func TestNewServersThatLackADriverDoNotOutvoteTheGoodOnes(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour))
	good := s.proven(3)
	s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100, MemoryMB: 6000, Driver: "docker"})
	s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
	s.proven(7)
	s.load(1)
	s.run(6 * time.Hour)
	s.wantNumber("good servers kept", kept(good), 3)
	s.wantAtMost("test servers", len(s.bought())-7, 4+5) // the wait doubles to an hour
}

// The window lets one server be replaced each night, so the first replacements are days old when allocations reach them.
func TestARollOfSeveralNightsStopsOnceServicesDieOnItsReplacements(t *testing.T) {
	s := given(t, web(onChange, nightly("10m")))
	s.place(s.servers(1)[0], Job{Name: "db", CPU: 100, MemoryMB: 7000}) // an adopted one is the oldest throughout
	good := s.proven(9)[1:]
	s.placeOn(good[3:], Job{Name: "shop", Count: 8, CPU: 100, MemoryMB: 2000})
	s.run(time.Hour)
	s.dieOnNewServers(3 * time.Minute)
	s.reload(web(onChange, nightly("10m"), newImage))
	s.config.Interval = 30 * time.Second
	s.run(9 * 24 * time.Hour)
	s.wantAtMost("good servers that are gone", len(good)-kept(good), 4)
	s.wantProblem(status.ProblemRollStopped, "allocations crash on new servers")
}

func TestARetryOnTheNextDayCostsOneServerAtMost(t *testing.T) {
	s, good := givenCrashingImage(t, nil, onChange)
	s.config.Interval = 15 * time.Second
	s.run(27 * time.Hour)
	left := kept(good)
	s.followAdvice(status.Retry, "web")
	s.run(6 * time.Hour)
	s.wantAtMost("further good servers that are gone", left-kept(good), 1)
}

func TestAShrinkOnTheNextDayKeepsTheServersOnWhichServicesLive(t *testing.T) {
	for _, image := range []string{"server.image = 'old'", newImage} {
		t.Run(image, func(t *testing.T) {
			s, good := givenShop(t, halfHourHold, oldestFirst)
			s.dieOnNewServers(3 * time.Minute)
			s.reload(web(halfHourHold, oldestFirst, image))
			s.config.Interval = 15 * time.Second
			s.needs(8)
			s.run(27 * time.Hour)
			s.needs(4)
			s.run(3 * time.Hour)
			s.wantNumber("good servers kept", kept(good), 4)
		})
	}
}

func TestTheServerOnWhichServicesDieCanBeReplaced(t *testing.T) {
	s, _ := givenShop(t)
	bad := s.proven(5)[4]
	s.dieOn(3*time.Minute, func(m *Machine) bool { return m == bad })
	s.Nomad.Scale("shop", 5)
	s.run(20 * time.Minute)
	s.command(status.Command{Kind: status.Replace, Target: bad.Name})
	s.within(2*time.Hour, "it is replaced", gone(bad))
}

func TestAShrinkAfterAResumeKeepsTheServersOnWhichServicesLive(t *testing.T) {
	s, good := givenShop(t, oldestFirst)
	s.dieOnNewServers(3 * time.Minute)
	s.needs(8)
	s.run(2 * time.Hour)
	s.command(status.Command{Kind: status.Pause, Target: "web"})
	s.needs(4)
	s.run(time.Hour)
	s.command(status.Command{Kind: status.Resume, Target: "web"})
	s.run(3 * time.Hour)
	s.wantNumber("good servers kept", kept(good), 4)
}
