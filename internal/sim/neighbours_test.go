package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

const farCloud = "[cloud.far]\nprovider = 'hetzner'\ntoken_file = 'far.token'"

func (s *scenario) flaps(m *Machine, each, down time.Duration) {
	s.every(each, func() {
		if m.Exists() {
			m.Reboot(down)
		}
	})
}

func TestAShrinkDoesNotCountOnAnotherGroupsFlappingServer(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := given(t, web(halfHourHold, paidHour), group("workers", "min = 1", "max = 1", halfHourHold, paidHour))
		s.reads("workers", 1)
		old := s.servers(2)
		s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 5000})
		flaky := s.AddServer("workers", "", 9*time.Hour)
		s.run(time.Hour)
		pause(s)
		s.flaps(flaky, 7*time.Minute, 2*time.Minute)
		s.run(20 * time.Minute)
		s.load(1)
		short := s.secondsUnder(8*time.Hour, 2, s.servingShop)
		s.want(short < 120, fmt.Sprint("shop is whole; seconds short: ", short, ", old servers: ", kept(old), ", problems: ", allProblems(s.runner.Report())))
	})
}

func TestARestartDoesNotHideAnotherGroupsBadServers(t *testing.T) {
	for _, how := range []string{"all answers", "its cloud is down", "its query is slow"} {
		t.Run(how, func(t *testing.T) {
			pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
				s := given(t, farCloud, web(), group("burst", "cloud = 'far'"))
				s.reads("burst", 1)
				old := s.proven(3)
				s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 6000})
				s.run(2 * time.Hour)
				s.dieOn(3*time.Minute, func(m *Machine) bool { return m.Image == "new" })
				s.reload(farCloud, web(), group("burst", "cloud = 'far'", newImage))
				s.reads("burst", 3)
				s.run(25 * time.Minute)
				s.Nomad.Scale("shop", 6)
				s.run(20 * time.Minute)
				s.Nomad.Scale("shop", 4)
				s.run(20 * time.Minute)
				pause(s)
				s.load(1)
				s.run(20 * time.Minute)
				s.wantNumber("old servers before the restart", kept(old), 3)
				s.wantNumber("serving before the restart", s.Nomad.Serving("shop"), 4)
				s.fate = func(c Call) Fate {
					switch {
					case how == "its cloud is down" && c.Cloud == s.Clouds["far"]:
						return Fate{Err: errUnavailable}
					case how == "its query is slow" && c.Target == "burst":
						return Fate{Back: 3 * time.Second}
					}
					return Fate{}
				}
				s.restart()
				s.run(10 * time.Minute)
				s.fate = nil
				short := s.secondsUnder(3*time.Hour, 4, s.servingShop)
				s.want(short == 0, fmt.Sprint("shop is whole; seconds short: ", short, ", old servers: ", kept(old)))
			})
		})
	}
}

func TestANewLeaderDoesNotCountOnAnUnlistedServerOnTrial(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := given(t, farCloud, web(), group("burst", "cloud = 'far'"))
		s.reads("burst", 0)
		old := s.servers(2)
		s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 5000})
		s.run(time.Hour)
		pause(s)
		s.load(1)
		s.Clouds["far"].OnCreate = func(m *Machine) { s.After(8*time.Minute, func() { silence(m) }) }
		s.reads("burst", 1)
		s.run(3 * time.Minute)
		s.fate = func(c Call) Fate {
			if c.Cloud == s.Clouds["far"] {
				return Fate{Err: errUnavailable}
			}
			return Fate{}
		}
		s.failOver()
		s.run(time.Hour)
		s.want(s.Nomad.Serving("shop") == 2, fmt.Sprint("shop is whole: ", s.Nomad.Serving("shop"), ", old servers: ", kept(old)))
	})
}

func TestAShrinkLeavesTheRoomOfAnotherGroupsReplacement(t *testing.T) {
	for _, other := range []string{"api", "workers"} {
		for _, how := range []string{"swap", "roll"} {
			t.Run(other+" "+how, func(t *testing.T) {
				line := map[string]string{"swap": whenCheaper, "roll": "replace.max_age = '6h'"}[how]
				s := givenPriced(t, web(withFallback, line), group(other))
				old := s.add("fallback", "", 5*time.Hour+55*time.Minute)
				s.AddServer(other, "", 5*time.Hour)
				s.AddServer(other, "", 5*time.Hour)
				s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, MemoryMB: 5000})
				s.reads(other, 1)
				s.run(5 * time.Hour)
				s.want(!old.Exists(), fmt.Sprint("the old server has gone; web has ", len(s.cloud.Machines("web")), s.standing()))
			})
		}
	}
}

func TestThePaidHourKeepsNoOtherGroupShortAtACap(t *testing.T) {
	s := given(t, "max_servers = 4", web(paidHour), group("workers"))
	s.reads("workers", 0)
	s.servers(4)
	s.run(time.Minute)
	s.load(1)
	s.reads("workers", 3)
	short := s.secondsUnder(2*time.Hour, 3, func() int { return len(s.cloud.Machines("workers")) })
	s.wantAtMost("seconds short", short, 600)
}

func TestACapSaysThatRoomIsKeptForAnotherGroup(t *testing.T) {
	for _, limit := range []string{"max_servers = 4", "max_hourly_cost = 0.04"} {
		t.Run(limit, func(t *testing.T) {
			s := given(t, limit, web(), group("db", "min = 2", "server.types = ['cpx32']"))
			s.cloud.SoldOut[fleet.Choice{Type: "cpx32", Location: "fsn1"}] = true
			s.reads("db", 0)
			s.load(4)
			s.run(20 * time.Minute)
			s.wantServers(2)
			s.wantBlocker("min")
		})
	}
}

func TestAGroupThatNoDeleteCanHelpLeavesThePaidHourInForce(t *testing.T) {
	s := givenPriced(t, "max_hourly_cost = 0.035", web(paidHour, "server.types = ['cheap']", "scale_in.hold = '5m'"), group("gpu", "server.types = ['fallback']"))
	s.reads("gpu", 1)
	for range 12 {
		s.load(3)
		s.run(8 * time.Minute)
		s.load(1)
		s.run(12 * time.Minute)
	}
	s.wantAtMost("bought", len(s.bought()), 11)
}
