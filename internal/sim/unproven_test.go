package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// flaky has one call of that kind fail every 8 minutes, which is less than join_timeout.
func (s *scenario) flaky(op Op) {
	last := s.now
	s.fate = func(c Call) Fate {
		if c.Op != op || s.now.Sub(last) < 8*time.Minute {
			return Fate{}
		}
		last = s.now
		return Fate{Err: fleet.Errorf(fleet.Unavailable, "502 bad gateway")}
	}
}

// peakThenNight buys two more, and three hours later has a night and a morning.
func peakThenNight(t *testing.T, spoil func(*scenario)) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		s.settled(6)
		spoil(s)
		s.load(8)
		s.run(3 * time.Hour)
		pause()
		return s.nightAndMorning(6)
	})
}

func rollSaysSo(t *testing.T, spoil func(*scenario)) {
	s := given(t, web(usual(onChange)...), managed)
	old := s.settled(4)
	spoil(s)
	s.reload(web(usual(onChange, newImage)...), managed)
	s.run(4*time.Hour + 4*time.Minute)
	s.wantNumber("old servers", kept(old), 4)
	s.want(len(allProblems(s.runner.Report())) > 0, "a problem"+s.standing())
}

func (s *scenario) newOnesSick() { s.cloud.OnCreate = func(m *Machine) { m.Sick = true } }

func (s *scenario) newOnesNotTakenIn() {
	s.cloud.Probe = 10 * time.Second
	s.cloud.OnCreate = func(m *Machine) {
		s.every(time.Second, func() { m.sit("front", false) })
	}
}

func (s *scenario) newOnesMisnamed() {
	s.cloud.OnCreate = func(m *Machine) { m.NodeName = "localhost" + m.ID }
}

func TestFlakyBalancerReadsAndServersThatTurnSick(t *testing.T) {
	peakThenNight(t, func(s *scenario) { s.newOnesTurnSick(20 * time.Minute); s.flaky(OpBalancer) })
}

func TestFlakyNomadReadsAndServersThatTurnSick(t *testing.T) {
	peakThenNight(t, func(s *scenario) { s.newOnesTurnSick(20 * time.Minute); s.flaky(OpNomad) })
}

func TestFlakyBalancerReadsAndServersThatNeverPass(t *testing.T) {
	peakThenNight(t, func(s *scenario) { s.newOnesSick(); s.flaky(OpBalancer) })
}

func TestSickNewServersAndFrequentRestarts(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		s.settled(6)
		s.newOnesSick()
		s.load(8)
		for i := range 30 {
			s.run(8 * time.Minute)
			s.restart()
			if i == 10 {
				pause()
				s.load(1)
			}
		}
		return s.nightAndMorning(6)
	})
}

func TestServersThatJoinUnderAnotherName(t *testing.T) {
	peakThenNight(t, func(s *scenario) { s.proxied(); s.newOnesMisnamed() })
}

// The new image restarts its client every five minutes, and drain_on_shutdown is on.
func TestARollOntoAnImageWhoseClientKeepsRestarting(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := given(t, web(usual(onChange)...), managed)
		s.Nomad.ShutdownDrain = 30 * time.Second
		old := s.settled(4)
		s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, DistinctHosts: true})
		s.run(time.Minute)
		pause(s)
		s.cloud.OnCreate = func(m *Machine) {
			s.every(5*time.Minute, func() {
				if m.Works() {
					m.Reboot(5 * time.Second)
				}
			})
		}
		s.reload(web(usual(onChange, newImage)...), managed)
		short := s.secondsUnder(3*time.Hour, 4, s.servingShop)
		s.want(short == 0 && kept(old) == 4, fmt.Sprint("short for ", short, "s; old servers ", kept(old), s.standing()))
	})
}

func TestServersThatTheBalancerDoesNotTakeIn(t *testing.T) {
	peakThenNight(t, (*scenario).newOnesNotTakenIn)
}

// A managed balancer is full, and leaves the servers of a peak out without an error.
func TestASilentlyFullBalancerHoldsNoShrink(t *testing.T) {
	s := given(t, web(usual()...), managed)
	s.settled(6)
	s.cloud.Balancers["front"].MaxMembers = 6
	s.cloud.Probe = 10 * time.Second
	s.cloud.OnCreate = func(m *Machine) {
		s.every(time.Second, func() {
			if m.In("front") && count(s.cloud.Machines("web"), func(m *Machine) bool { return m.In("front") }) > 6 {
				m.sit("front", false)
			}
		})
	}
	s.load(8)
	s.run(3 * time.Hour)
	s.load(2)
	s.run(30 * time.Hour)
	s.want(len(s.cloud.Machines("web")) == 2, fmt.Sprint("servers ", len(s.cloud.Machines("web")), ", bought ", len(s.bought()), s.standing()))
}

func TestARollOntoASickImageWithFlakyBalancerReads(t *testing.T) {
	rollSaysSo(t, func(s *scenario) { s.newOnesSick(); s.flaky(OpBalancer) })
}

func TestServersWhoseChecksFlap(t *testing.T) {
	peakThenNight(t, func(s *scenario) {
		s.cloud.OnCreate = func(m *Machine) { s.every(4*time.Minute, func() { m.Sick = !m.Sick }) }
	})
}

// The load falls before the new server has had join_timeout to show its flaw.
func TestAShrinkWaitsForWhatTheNewestServerShows(t *testing.T) {
	for name, spoil := range map[string]func(*scenario){"never joins": (*scenario).newOnesNeverJoin, "sick": (*scenario).newOnesSick} {
		t.Run(name, func(t *testing.T) {
			againstPause(t, 6, []string{balanced, "scale_in.hold = '2m'"}, func(s *scenario, pause func()) int {
				s.settled(6)
				spoil(s)
				s.load(7)
				s.run(time.Minute)
				pause()
				return s.nightAndMorning(6)
			})
		})
	}
}

func TestTheOperatorCordonsANewServerThatNeverPassed(t *testing.T) {
	for _, hold := range []string{"5m", "30m"} {
		t.Run(hold, func(t *testing.T) {
			againstPauseWithUpsets(t, 6, []string{balanced, "scale_in.hold = '" + hold + "'"}, func(s *scenario, pause, upset func()) int {
				s.settled(6)
				s.newOnesSick()
				s.load(7)
				s.run(4 * time.Minute)
				pause()
				s.cordon(s.bought()[6])
				upset()
				return s.nightAndMorning(6)
			})
		})
	}
}
