package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/status"
)

var fixedAtSix = usual("min = 6", "max = 6")

// slowReboots takes each server down, in turn, for a little longer than repair_after.
func (s *scenario) slowReboots(servers []*Machine, each time.Duration, between func()) {
	for _, m := range servers {
		m.PowerOff()
		s.After(13*time.Minute, m.PowerOn)
		s.run(each)
		between()
	}
}

// Maintenance of a fixed group, while new servers come up without Docker.
func TestSlowRebootsOfAFixedGroupWhileNewServersLackDocker(t *testing.T) {
	for _, keys := range [][]string{fixedAtSix, usual()} {
		t.Run(keys[len(keys)-1], func(t *testing.T) {
			againstPause(t, 4, keys, func(s *scenario, pause func()) int {
				good := s.settled(6)
				s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, Driver: "docker"})
				s.run(10 * time.Minute)
				s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
				pause()
				s.slowReboots(good, time.Hour, func() {})
				return s.Nomad.Serving("shop")
			})
		})
	}
}

func TestSlowRebootsOfAFixedGroupWhileNewServersTurnSick(t *testing.T) {
	againstPause(t, 5, fixedAtSix, func(s *scenario, pause func()) int {
		good := s.settled(6)
		s.newOnesTurnSick(20 * time.Minute)
		pause()
		s.slowReboots(good, time.Hour, func() {})
		return s.members()
	})
}

// The maintenance reboots the daemons' hosts too.
func TestSlowRebootsOfAFixedGroupWithSickNewServersAndNewLeaders(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 5, fixedAtSix, func(s *scenario, pause func()) int {
			good := s.settled(6)
			s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
			pause()
			s.slowReboots(good[:3], time.Hour, func() { upset(s.stage) })
			return s.members()
		})
	})
}

func TestAFixedGroupLosesItsNewestServerAndTwoOthers(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(fixedAtSix...), managed)
		good := s.settled(6)
		good[0].PowerOff()
		s.run(45 * time.Minute)
		for _, m := range []*Machine{s.bought()[6], good[1]} {
			m.PowerOff()
		}
		s.run(5 * time.Minute)
		upset(s.stage)
		s.within(2*time.Hour, "six members", func() bool { return s.members() == 6 })
	})
}

func TestSlowRebootsOfAFixedGroupWhileNewServersDie(t *testing.T) {
	for name, spoil := range map[string]func(*scenario){
		"off":    func(s *scenario) { s.newOnesPowerOff(25 * time.Minute) },
		"sick":   func(s *scenario) { s.newOnesTurnSick(25 * time.Minute) },
		"vanish": func(s *scenario) { s.newOnesVanish(25 * time.Minute) },
	} {
		for _, apart := range []int{30, 50, 60} {
			t.Run(fmt.Sprint(name, apart), func(t *testing.T) {
				againstPause(t, 4, fixedAtSix, func(s *scenario, pause func()) int {
					good := s.settled(6)
					spoil(s)
					pause()
					s.slowReboots(good, time.Duration(apart)*time.Minute, func() {})
					s.run(time.Hour)
					return s.fewestMembers(2 * time.Hour)
				})
			})
		}
	}
}

func (s *scenario) offFor(d time.Duration, servers ...*Machine) {
	for _, m := range servers {
		m.PowerOff()
		s.After(d, func() {
			if m.Exists() && m.Deleted.IsZero() {
				m.PowerOn()
			}
		})
	}
}

func (s *scenario) stopARoll(keys []string) {
	s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
	s.reload(web(append(keys, newImage)...), managed)
	s.run(time.Hour)
	s.wantProblem(status.ProblemRollStopped)
}

// Maintenance of one host takes three of nine off for a quarter of an hour, while new servers are known to be bad.
func TestThreeSlowRebootsAtOnceInAFixedGroup(t *testing.T) {
	keys := usual(onChange, "min = 9", "max = 9")
	againstPause(t, 8, keys, func(s *scenario, pause func()) int {
		good := s.settled(9)
		s.stopARoll(keys)
		pause()
		s.offFor(15*time.Minute, good[:3]...)
		s.run(3 * time.Hour)
		return s.members()
	})
}

func TestThreeSlowRebootsAtOnceInAStockOut(t *testing.T) {
	againstPause(t, 8, usual("min = 9", "max = 9"), func(s *scenario, pause func()) int {
		good := s.settled(9)
		s.showStock(false)
		s.run(2 * time.Hour)
		pause()
		s.offFor(15*time.Minute, good[:3]...)
		s.run(3 * time.Hour)
		return s.members()
	})
}

func TestASlowRebootWhoseReplacementIsSick(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual(), func(s *scenario, pause, upset func()) int {
		good := s.settled(6)
		pause()
		s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
		s.offFor(13*time.Minute, good[:2]...)
		s.run(time.Minute)
		upset()
		s.run(2 * time.Hour)
		return s.members()
	})
}

func TestACooldownAndASlowRebootInAStockOut(t *testing.T) {
	againstPause(t, 6, usual("scale_out.cooldown = '30m'"), func(s *scenario, pause func()) int {
		good := s.settled(5)
		s.load(6)
		s.run(3 * time.Minute)
		pause()
		s.sellOut()
		s.offFor(13*time.Minute, good[0])
		s.run(time.Hour)
		return s.members()
	})
}

func TestAPauseEndsInAStockOut(t *testing.T) {
	for _, keys := range [][]string{usual(), {halfHourHold}} {
		t.Run(fmt.Sprint(len(keys)), func(t *testing.T) {
			s := given(t, web(keys...), managed)
			good := s.settled(6)
			s.sellOut()
			s.command(status.Command{Kind: status.Pause, Target: "web"})
			s.offFor(30*time.Minute, good[:2]...)
			s.run(20 * time.Minute)
			s.command(status.Command{Kind: status.Resume, Target: "web"})
			s.run(time.Hour)
			s.wantNumber("working", s.working(), 6)
		})
	}
}

// The daemon restarts with its state after a night in which a server was down twice.
func TestRepairAfterDoesNotAddUpOverARestart(t *testing.T) {
	againstPause(t, 6, usual("min = 6", "max = 6"), func(s *scenario, pause func()) int {
		good := s.settled(6)
		pause()
		s.sellOut()
		s.offFor(9*time.Minute, good[0])
		s.run(8 * time.Minute)
		s.runner.Kill()
		s.run(3 * time.Hour)
		s.offFor(6*time.Minute, good[0])
		s.run(time.Minute)
		s.restart()
		s.run(time.Hour)
		return s.members()
	})
}

// withAShopOnEach has six servers, each full with one allocation.
func withAShopOnEach(t *testing.T, keys []string) (*scenario, []*Machine) {
	s := given(t, web(keys...), managed)
	good := s.proven(6)
	s.Nomad.Submit(Job{Name: "shop", Count: 6, CPU: 100, MemoryMB: 6000, Driver: "docker"})
	s.run(70 * time.Minute)
	return s, good
}

func TestSlowRebootsCostNoServerWhileTasksCrashOnNewOnes(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s, good := withAShopOnEach(t, usual())
		s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = true }

		s.slowReboots(good[:4], 30*time.Minute, func() { upset(s.stage) })
		s.run(time.Hour)

		s.wantNumber("good servers", kept(good), 6)
		s.wantAllOf("shop", 6)
	})
}

func TestSlowRebootsAfterAPriceRiseOverTheCostCap(t *testing.T) {
	againstPauseIn(t, 6, []string{"max_hourly_cost = 0.075", web(usual()...), managed}, func(s *scenario, pause func()) int {
		old := s.settled(6)
		s.price("cx33", 0.02, 4)
		s.restart()
		s.run(time.Hour)
		pause()
		for _, m := range old[:3] {
			s.offFor(25*time.Minute, m)
			s.run(time.Hour)
		}
		return s.members()
	})
}

func TestSlowRebootsWhileOnlyADearerTypeIsListedUnderACostCap(t *testing.T) {
	againstPauseIn(t, 4, []string{"max_hourly_cost = 0.045", web(usual()...), managed}, func(s *scenario, pause func()) int {
		old := s.settled(4)
		s.reload("max_hourly_cost = 0.045", web(usual("server.types = ['cx43']")...), managed)
		s.price("cx43", 0.02, 8)
		s.restart()
		s.run(time.Hour)
		pause()
		s.offFor(25*time.Minute, old[0])
		s.run(20 * time.Minute)
		if s.report().Pause == nil {
			s.wantProblem(status.ProblemRepairPaused, "no room", "`autoscaled repair "+old[0].Name)
		}
		s.run(2 * time.Hour)
		return s.members()
	})
}
