package sim

import (
	"testing"
	"time"

	"autoscaled/internal/status"
)

func TestARollKeepsHalfUnderUpsets(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 4, usual(onChange), func(s *scenario, pause func()) int {
			s.settled(8)
			s.newOnesTurnSick(20 * time.Minute)
			pause()
			s.reload(web(usual(onChange, newImage)...), managed)
			s.run(16 * time.Minute)
			upset(s.stage)
			s.run(2 * time.Hour)
			return s.fewestMembers(time.Hour)
		})
	})
}

func TestGrowthDuringARollKeepsHalfTheOldServers(t *testing.T) {
	againstPause(t, 2, usual(onChange), func(s *scenario, pause func()) int {
		s.settled(4)
		s.newOnesTurnSick(20 * time.Minute)
		pause()
		s.reload(web(usual(onChange, newImage)...), managed)
		s.load(8)
		s.run(2 * time.Hour)
		return s.fewestMembers(time.Hour)
	})
}

func TestARollOntoNodesThatNomadMarksIneligible(t *testing.T) {
	againstPause(t, 4, usual(onChange, "max = 16"), func(s *scenario, pause func()) int {
		good := s.settled(8)
		s.newOnesAreCordoned(15 * time.Minute)
		pause()
		s.reload(web(usual(onChange, "max = 16", newImage)...), managed)
		s.run(3 * time.Hour)
		return kept(good)
	})
}

func TestARollOntoServersThatTurnSickAndRecover(t *testing.T) {
	againstPause(t, 4, usual(onChange), func(s *scenario, pause func()) int {
		good := s.settled(8)
		s.cloud.OnCreate = func(m *Machine) { s.every(15*time.Minute, func() { s.blip(m, 4*time.Minute) }) }
		pause()
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(4 * time.Hour)
		return kept(good)
	})
}

func TestACordonedReplacementHaltsARollBeyondItsFirstHour(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		keys := usual(onChange, "max = 30")
		s := given(t, web(keys...), managed)
		good := s.settled(8)
		s.reload(web(append(keys, newImage)...), managed)
		s.run(16 * time.Minute)
		s.cordon(s.bought()[8])
		s.run(10 * time.Minute)
		before := kept(good)
		upset(s.stage)
		s.run(4 * time.Hour)
		s.wantNumber("good servers", kept(good), before)
	})
}

func TestAPinDuringAHaltedRollKeepsTheOldServers(t *testing.T) {
	againstPause(t, 4, usual(onChange), func(s *scenario, pause func()) int {
		s.settled(8)
		s.shop(4, 6000)
		s.newOnesLoseDocker(18 * time.Minute)
		pause()
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(21 * time.Minute)
		s.command(status.Command{Kind: status.Pin, Target: "web", Size: 5})
		s.run(3 * time.Hour)
		return s.shopAfterCrashes()
	})
}

func TestARollStopsOnceDockerHasFailedTwiceOnAReplacement(t *testing.T) {
	s := given(t, web(usual(onChange)...), managed)
	good := s.settled(12)
	s.shop(4, 6000)
	s.cloud.OnCreate = func(m *Machine) {
		s.every(18*time.Minute, func() {
			setDocker(s, m, false)
			s.After(5*time.Minute, func() { setDocker(s, m, true) })
		})
	}
	s.reload(web(usual(onChange, newImage)...), managed)
	s.run(3 * time.Hour)
	s.wantProblem(status.ProblemRollStopped, "lacks a task driver")
	s.wantAtMost("good servers that are gone", len(good)-kept(good), 6)
}
