package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// A scale-out gets the cloud's last server, and the rest is sold out.
func TestAScaleOutThatGotTheLastServerHoldsAShrink(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			s.settled(6)
			s.cloud.OnCreate = func(*Machine) { s.sellOut() }
			s.load(9)
			s.run(2 * time.Hour)
			pause()
			upset(s.stage)
			return s.nightAndMorning(6)
		})
	})
}

func TestFailedJoinsOfServersThatOutliveTheirTrialHoldAShrink(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			s.peakOnDyingServers(3 * time.Hour)
			s.run(time.Hour)
			s.wantProblem(status.ProblemJoinsFailing)
			pause()
			upset(s.stage)
			return s.nightAndMorning(6)
		})
	})
}

func TestTwoServersThatBreakInTheirFirstHourHoldAShrink(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			s.settled(6)
			s.newOnesPowerOff(25 * time.Minute)
			s.load(8)
			s.run(5 * time.Minute)
			pause()
			upset(s.stage)
			return s.nightAndMorning(6)
		})
	})
}

func TestOneServerThatBreaksInItsFirstHourHoldsAShrink(t *testing.T) {
	for _, after := range []string{"10m", "30m"} {
		t.Run(after, func(t *testing.T) {
			againstPause(t, 6, usual("repair_after = '"+after+"'"), func(s *scenario, pause func()) int {
				s.settled(6)
				s.newOnesPowerOff(25 * time.Minute)
				s.load(7)
				s.run(5 * time.Minute)
				pause()
				return s.nightAndMorning(6)
			})
		})
	}
}

// The daemon is down for a while, just after it has bought them.
func TestAServerThatNeverJoinedWhileNobodyLedHoldsAShrink(t *testing.T) {
	eachMinute(t, []int{15, 120}, func(t *testing.T, down time.Duration) {
		withAndWithout(t, "state", func(t *testing.T, state bool) {
			againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
				s.settled(6)
				s.newOnesNeverJoin()
				s.load(8)
				s.run(3 * time.Minute)
				pause()
				s.runner.Kill()
				s.run(down)
				if state {
					s.restart()
				} else {
					s.failOver()
				}
				return s.nightAndMorning(6)
			})
		})
	})
}

// The operator adds a fallback type while new servers keep breaking.
func TestAHarmlessEditDoesNotShortenTheTrialOfATestServer(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		s.peakOnDyingServers(3 * time.Hour)
		s.run(time.Hour)
		pause()
		s.reload(web(usual(twoTypes)...), managed)
		return s.nightAndMorning(6)
	})
}

// A reboot of the newest server, in its first hour, while the shrink waits for paid hours.
func TestARebootOfTheNewestServerCostsOneTestAtMost(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(usual(paidHour)...), managed)
		s.settled(5)
		s.load(6)
		s.run(5 * time.Minute)
		s.load(2)
		s.run(35 * time.Minute)
		s.bought()[5].Reboot(3 * time.Minute)
		s.run(5 * time.Minute)
		upset(s.stage)
		s.run(3 * time.Hour)
		s.wantServers(2)
		s.wantAtMost("test servers", len(s.bought())-6, 1)
	})
}

func (s *scenario) balancerHolds(most int) {
	s.fate = func(c Call) Fate {
		if c.Op == OpRegister && count(s.cloud.Machines("web"), func(m *Machine) bool { return m.In("front") }) >= most {
			return Fate{Err: fleet.Errorf(fleet.OverQuota, "it has all the targets that it can hold")}
		}
		return Fate{}
	}
}

// A peak fills the balancer, and then meets a short stock-out.
func TestAFullBalancerAndAShortStockOutHoldNoShrinkForADay(t *testing.T) {
	s := given(t, web(usual()...), existing)
	s.settled(6)
	s.balancerHolds(6)
	s.load(7)
	s.run(20 * time.Minute)
	s.sellOut()
	s.load(8)
	s.run(5 * time.Minute)
	clear(s.cloud.SoldOut)
	s.run(time.Hour)
	s.load(2)
	s.run(6 * time.Hour)
	s.wantServers(2)
}

// The newest snapshot is bad, which only the replacement of the rebooting server shows.
func TestARepairWaitsForTheWordOfItsReplacement(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		good := s.settled(6)
		pause()
		s.newOnesNeverJoin()
		for _, m := range good {
			m.PowerOff()
			s.After(13*time.Minute, m.PowerOn)
			s.run(30 * time.Minute)
		}
		return s.members()
	})
}

func TestSlowRebootsCostAFixedGroupOneMemberAtMostWhileNewServersAreSick(t *testing.T) {
	keys := usual(onChange, "min = 6", "max = 6")
	againstPause(t, 5, keys, func(s *scenario, pause func()) int {
		good := s.settled(6)
		s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
		s.reload(web(append(keys, newImage)...), managed)
		s.run(time.Hour)
		s.wantProblem(status.ProblemRollStopped)
		pause()
		for _, m := range good {
			m.PowerOff()
			s.After(13*time.Minute, m.PowerOn)
			s.run(time.Hour)
		}
		return s.members()
	})
}
