package sim

import (
	"testing"
	"time"
)

// Four old servers fail their checks for an hour, and so keep the first replacement's old server from leaving.
func TestSickServersGoAheadOfTheirReplacementsOnlyWhileThoseAreProven(t *testing.T) {
	for name, spoil := range map[string]func(*scenario){
		"sold out":   (*scenario).sellOut,
		"never join": (*scenario).newOnesNeverJoin,
		"turn sick":  func(s *scenario) { s.newOnesTurnSick(5 * time.Minute) },
		"power off":  func(s *scenario) { s.newOnesPowerOff(5 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			againstPauseWithUpsets(t, 5, usual(onChange), func(s *scenario, pause, upset func()) int {
				old := s.settled(6)
				s.run(10 * time.Minute)
				pause()
				s.reload(web(usual(onChange, newImage)...), managed)
				s.run(3 * time.Minute)
				spoil(s)
				for _, m := range old[2:] {
					s.blip(m, time.Hour)
				}
				s.run(14 * time.Minute)
				upset()
				s.run(time.Hour)
				return s.fewestMembers(20 * time.Minute)
			})
		})
	}
}

func TestAHaltedRollKeepsItsSickServers(t *testing.T) {
	eachMinute(t, []int{8, 14}, func(t *testing.T, d time.Duration) {
		againstPause(t, 4, usual(onChange), func(s *scenario, pause func()) int {
			old := s.settled(8)
			s.newOnesTurnSick(d)
			pause()
			for _, m := range old[1:] {
				s.blip(m, 90*time.Minute)
			}
			s.reload(web(usual(onChange, newImage)...), managed)
			s.run(2 * time.Hour)
			return s.fewestMembers(time.Hour)
		})
	})
}

func TestSickServersDoNotGoAheadOfServersThatVanishAfterTheirTrial(t *testing.T) {
	againstPause(t, 3, usual(onChange), func(s *scenario, pause func()) int {
		old := s.settled(6)
		s.newOnesVanish(25 * time.Minute)
		pause()
		s.reload("max_servers = 6", web(usual(onChange, newImage)...), managed)
		for _, m := range old[1:] {
			s.blip(m, 3*time.Hour)
		}
		s.run(3*time.Hour + 2*time.Minute)
		return s.fewestMembers(2 * time.Hour)
	})
}

func TestASharedFaultDuringAnAgeRollAtACapInAStockOut(t *testing.T) {
	againstPauseIn(t, 4, []string{"max_servers = 4", web(usual("replace.max_age = '2h'")...), managed}, func(s *scenario, pause func()) int {
		old := s.settled(4)
		s.sellOut()
		pause()
		for _, m := range old {
			s.blip(m, 40*time.Minute)
		}
		s.run(2 * time.Hour)
		return s.members()
	})
}

func TestSickServersAreRolledAtTheQuota(t *testing.T) {
	s := given(t, web(usual(onChange)...), managed)
	old := s.settled(4)
	s.cloud.Quota = 4
	for _, m := range old[:2] {
		m.Sick = true
	}
	s.reload(web(usual(onChange, newImage)...), managed)
	s.run(3 * time.Hour)
	s.wantNumber("healthy members", s.members(), 4)
}
