package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/status"
)

func (s *scenario) releasesEvery(each time.Duration) (stop func()) {
	on := true
	s.every(each, func() {
		for _, m := range s.cloud.Machines("web") {
			if on && !m.Sick {
				m.Sick = true
				s.After(90*time.Second, func() { m.Sick = false })
			}
		}
	})
	return func() { on = false }
}

// A working day with a release every 45 minutes. In the evening, slow reboots during a stock-out.
func TestReleasesDoNotKeepServersNewAllDay(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual(), func(s *scenario, pause, upset func()) int {
		stop := s.releasesEvery(45 * time.Minute)
		good := s.settled(6)
		s.run(6 * time.Hour)
		stop()
		s.sellOut()
		pause()
		upset()
		s.run(time.Minute)
		for _, m := range good[:3] {
			s.offFor(13*time.Minute, m)
			s.run(15 * time.Minute)
		}
		s.run(time.Hour)
		return s.members()
	})
}

// The same day, and no stock-out: three hosts die.
func TestReleasesDoNotMakeOldServersFailedJoins(t *testing.T) {
	s := given(t, web(usual("max = 20")...), managed)
	s.releasesEvery(45 * time.Minute)
	good := s.settled(12)
	s.run(6 * time.Hour)
	silence(good[:3]...)
	s.throughout(time.Hour, "no failed joins", func() bool { return !has(s.report(), status.ProblemJoinsFailing) })
}

// The daemon is stopped soon after a purchase, for maintenance that takes hours.
func TestServersAgeWhileTheDaemonIsStopped(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual(), func(s *scenario, pause, upset func()) int {
		good := s.proven(6)
		pause()
		s.runner.Kill()
		s.run(30 * time.Hour)
		s.sellOut()
		s.offFor(20*time.Minute, good[:2]...)
		s.run(2 * time.Minute)
		s.restart()
		upset()
		s.run(time.Hour)
		return s.members()
	})
}

func TestAnOldReplacementRebootsWhileItsServerWaitsForBatch(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(usual(onChange)...), managed)
		good := s.settled(3)
		for i, m := range good {
			s.place(m, Job{Name: fmt.Sprint("crunch", i), Type: "batch", CPU: 100, MemoryMB: 100, Runtime: 5 * time.Hour})
		}
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(3 * time.Hour)
		upset(s.stage)
		s.run(time.Minute)
		s.bought()[3].Reboot(2 * time.Minute)
		s.run(6 * time.Hour)
		s.wantNoProblem(status.ProblemRollStopped)
		s.wantNumber("new", s.withImage("new"), 3)
	})
}

func TestAReplacementsTrialStandsStillWhileItsBalancerIsUnread(t *testing.T) {
	keys := usual(onChange)
	againstPause(t, 4, keys, func(s *scenario, pause func()) int {
		s.settled(4)
		pause()
		s.cloud.OnCreate = func(m *Machine) { s.every(8*time.Minute, func() { s.blip(m, 2*time.Minute) }) }
		s.reload(web(append(keys, newImage)...), managed)
		s.run(3 * time.Minute)
		s.always(Fate{Err: errUnavailable}, OpBalancer)
		s.run(16 * time.Minute)
		s.fate = nil
		fewest := s.fewestMembers(2 * time.Hour)
		return fewest
	})
}

func TestAReplacementsTrialStandsStillWhileTheDaemonIsStopped(t *testing.T) {
	keys := usual(onChange)
	againstPauseWithUpsets(t, 4, keys, func(s *scenario, pause, upset func()) int {
		s.settled(4)
		pause()
		s.cloud.OnCreate = func(m *Machine) { s.every(8*time.Minute, func() { s.blip(m, 2*time.Minute) }) }
		s.reload(web(append(keys, newImage)...), managed)
		s.run(3 * time.Minute)
		s.runner.Kill()
		s.run(16 * time.Minute)
		s.restart()
		upset()
		fewest := s.fewestMembers(2 * time.Hour)
		return fewest
	})
}

// staggered buys n servers, gap apart, as a group that has grown or been repaired has them.
func TestServersThatReachMaxAgeDaysApartAreKeptOnceServicesDieOnAReplacement(t *testing.T) {
	for _, gap := range []time.Duration{6 * time.Hour, 26 * time.Hour} {
		t.Run(gap.String(), func(t *testing.T) {
			s := given(t, web(usual(fmt.Sprintf("replace.max_age = '%s'", 4*gap+time.Hour))...), managed)
			for n := 1; n <= 4; n++ {
				s.load(float64(n))
				s.run(gap)
			}
			old := s.cloud.Machines("web")
			s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, DistinctHosts: true, Driver: "docker"})
			s.run(time.Minute)

			s.dieOnNewServers(10 * time.Minute)
			s.run(4 * gap)

			s.wantNumber("good servers", kept(old), 3)
		})
	}
}

func TestALongTrialAndANewLeader(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual("trial = '2h'"), func(s *scenario, pause, upset func()) int {
		s.settled(6)
		s.run(time.Hour)
		s.newOnesPowerOff(90 * time.Minute)
		s.load(7)
		s.run(70 * time.Minute)
		pause()
		upset()
		return s.nightAndMorning(6)
	})
}

func TestASickServerCanBeReplacedWhileItHoldsUpARoll(t *testing.T) {
	s := given(t, web(usual("replace.max_age = '30d'")...), managed)
	s.boughtApart()
	old := s.cloud.Machines("web")
	s.run(150 * time.Minute)
	s.bought()[0].Sick = true
	s.run(10 * time.Hour)
	s.wantProblem(status.ProblemRemovalBlocked)
	s.command(status.Command{Kind: status.Replace, Target: s.bought()[0].Name})
	s.run(3 * time.Hour)
	s.wantNumber("old servers", kept(old), 0)
	s.wantNumber("members", s.members(), 6)
}
