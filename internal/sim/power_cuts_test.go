package sim

import (
	"fmt"
	"testing"
	"time"
)

// A power cut takes Prometheus, the leader and most servers.
func TestAPowerCutTakesPrometheusAndTheLeader(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			good := s.settled(6)
			s.noReading("web", errUnavailable)
			s.offFor(40*time.Minute, good[:4]...)
			upset(s.stage)
			s.run(time.Second)
			pause()
			s.run(time.Hour)
			return s.members()
		})
	})
}

// The daemon's own host is in the power cut, and starts 35 minutes later with its state. Prometheus takes longer.
func TestAPowerCutTakesPrometheusAndTheOnlyDaemon(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		good := s.settled(6)
		pause()
		s.runner.Kill()
		s.noReading("web", errUnavailable)
		s.offFor(90*time.Minute, good[:4]...)
		s.run(35 * time.Minute)
		s.restart()
		s.run(2 * time.Hour)
		return s.members()
	})
}

func TestAThresholdGroupKeepsItsSizeThroughRepairs(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(usual(byThreshold)...), managed)
		good := s.servers(6)
		s.reads("q", 50)
		s.run(time.Hour)
		s.offFor(40*time.Minute, good[:4]...)
		upset(s.stage)
		s.run(2 * time.Hour)
		s.want(s.members() >= 6, fmt.Sprint("six members: ", s.members()))
	})
}

func TestANewLeaderDoesNotReplaceLostServersTwice(t *testing.T) {
	for _, lost := range []int{1, 4} {
		s := given(t, web(usual(byThreshold, "max = 20")...), managed)
		good := s.servers(6)
		s.reads("q", 50)
		s.run(time.Hour)
		silence(good[:lost]...)
		s.run(5 * time.Minute)
		s.failOver()
		s.run(time.Hour)
		s.wantNumber("bought", len(s.bought()), lost)
	}
}

func TestSlowRebootsUnderACostCapWithAnUnknownPrice(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := given(t, "max_hourly_cost = 1", web(usual()...), managed)
		good := s.settled(6)
		s.unprice("cx33")
		s.restart()
		s.run(time.Minute)
		pause(s)
		for _, m := range good {
			s.offFor(13*time.Minute, m)
			s.run(30 * time.Minute)
		}
		s.want(s.members() >= 6, "six members"+s.standing())
	})
}

func TestPowerCutUnderACostCapWithAnUnknownPrice(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := given(t, "max_hourly_cost = 1", web(usual()...), managed)
		good := s.settled(6)
		s.unprice("cx33")
		s.restart()
		s.run(time.Minute)
		pause(s)
		s.offFor(40*time.Minute, good[:4]...)
		s.run(time.Hour)
		s.want(s.members() >= 6, "six members"+s.standing())
	})
}

func TestAPowerCutAtMaxCostsOneServerWhileNewOnesLackDocker(t *testing.T) {
	s, good := withAShopOnEach(t, fixedAtSix)
	s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }

	s.offFor(40*time.Minute, good[:3]...)
	s.run(2 * time.Hour)

	s.wantNumber("good servers", kept(good), 5)
}

// With every old server off, nothing is left to compare the new ones with.
func TestAPowerCutOfAWholeGroupWhileNewServersCannotRunItsService(t *testing.T) {
	for flaw, spoil := range map[string]func(*Machine){
		"tasks crash":   func(m *Machine) { m.TasksCrash = true },
		"no Docker":     func(m *Machine) { m.NoDocker = true },
		"little memory": func(m *Machine) { m.ReservesMB = 3000 },
	} {
		for most, left := range map[string]int{"max = 12": 6, "max = 6": 5} {
			t.Run(flaw+", "+most, func(t *testing.T) {
				s, good := withAShopOnEach(t, usual(most))
				s.cloud.OnCreate = spoil

				s.offFor(50*time.Minute, good...)
				s.run(150 * time.Minute)

				s.wantNumber("good servers", kept(good), left)
				s.wantAllOf("shop", left)
			})
		}
	}
}
