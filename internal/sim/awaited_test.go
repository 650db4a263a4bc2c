package sim

import (
	"fmt"
	"testing"
	"time"
)

func failoverAfterABadPurchase(t *testing.T, minutes []int, keys []string, spoil func(*scenario)) {
	eachMinute(t, minutes, func(t *testing.T, d time.Duration) {
		againstPause(t, 6, keys, func(s *scenario, pause func()) int {
			s.settled(6)
			spoil(s)
			s.load(7)
			s.run(d)
			pause()
			s.load(1)
			s.failOver()
			return s.nightAndMorning(6)
		})
	})
}

func TestARepairWaitsBesideAReplacementThatFailedInItsTrial(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		good := s.settled(6)
		pause()
		s.newOnesTurnSick(5 * time.Minute)
		s.offFor(13*time.Minute, good[0])
		s.run(time.Hour)
		return s.members()
	})
}

func TestAShortHoldAndANewServerThatFailsInItsTrial(t *testing.T) {
	againstPause(t, 6, []string{balanced, "scale_in.hold = '5m'"}, func(s *scenario, pause func()) int {
		s.settled(6)
		s.newOnesTurnSick(4 * time.Minute)
		s.load(7)
		s.run(2 * time.Minute)
		pause()
		return s.nightAndMorning(6)
	})
}

func TestAnEditWhileANewServerJoins(t *testing.T) {
	againstPause(t, 6, []string{balanced, "scale_in.hold = '5m'"}, func(s *scenario, pause func()) int {
		s.settled(6)
		s.newOnesNeverJoin()
		s.load(7)
		s.run(2 * time.Minute)
		pause()
		s.reload(web(balanced, "scale_in.hold = '5m'", debugKey), managed)
		return s.nightAndMorning(6)
	})
}

func TestAnEditWhileARepairWaits(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		good := s.settled(6)
		pause()
		s.newOnesSick()
		s.offFor(20*time.Minute, good[0])
		s.run(5 * time.Minute)
		s.reload(web(usual(debugKey)...), managed)
		s.run(2 * time.Hour)
		return s.members()
	})
}

func TestANewLeaderFindsAServerUnderAnotherName(t *testing.T) {
	failoverAfterABadPurchase(t, []int{5, 12, 25}, usual(), func(s *scenario) { s.proxied(); s.newOnesMisnamed() })
}

func TestAGapBetweenLeadersAndAShortHold(t *testing.T) {
	for name, spoil := range map[string]func(*scenario){"never joins": (*scenario).newOnesNeverJoin, "sick": (*scenario).newOnesSick} {
		for _, gap := range []time.Duration{10 * time.Minute, 30 * time.Minute, 90 * time.Minute} {
			t.Run(fmt.Sprint(name, gap), func(t *testing.T) {
				againstPause(t, 6, []string{balanced, "scale_in.hold = '5m'"}, func(s *scenario, pause func()) int {
					s.settled(6)
					spoil(s)
					s.load(7)
					s.run(3 * time.Minute)
					pause()
					s.runner.Kill()
					s.run(gap)
					s.load(1)
					s.failOver()
					return s.nightAndMorning(6)
				})
			})
		}
	}
}

func TestANewLeaderFindsAServerThatJoinedIneligible(t *testing.T) {
	failoverAfterABadPurchase(t, []int{5, 12}, usual(), func(s *scenario) { s.cloud.OnCreate = func(m *Machine) { m.JoinsIneligible = true } })
}

func TestAMendedFaultLetsTheGroupShrink(t *testing.T) {
	for name, spoil := range map[string]func(*scenario){"never joins": (*scenario).newOnesNeverJoin, "sick": (*scenario).newOnesSick, "left out": (*scenario).newOnesNotTakenIn} {
		t.Run(name, func(t *testing.T) {
			eachUpset(t, func(t *testing.T, upset func(*stage)) {
				s := given(t, web(usual()...), managed)
				s.settled(6)
				spoil(s)
				s.load(8)
				s.run(time.Hour)
				s.cloud.OnCreate = nil
				upset(s.stage)
				s.load(2)
				s.run(5 * time.Hour)
				s.want(len(s.cloud.Machines("web")) == 2 && s.members() == 2, fmt.Sprint(len(s.cloud.Machines("web")), s.standing()))
			})
		})
	}
}
