package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/status"
)

// A short peak buys one server, which dies after 25 minutes as all new ones do. The leader changes once.
func TestANewLeaderWhileTheNewestServerDies(t *testing.T) {
	eachMinute(t, []int{5, 18, 23, 28, 33}, func(t *testing.T, d time.Duration) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			s.settled(6)
			s.newOnesPowerOff(25 * time.Minute)
			s.load(7)
			s.run(3 * time.Minute)
			pause()
			s.load(1)
			s.run(d - 3*time.Minute)
			s.failOver()
			return s.nightAndMorning(6)
		})
	})
}

// The same, and in place of a new leader the operator gets rid of the dead server.
func TestTheOperatorDeletesTheDeadNewestServer(t *testing.T) {
	for _, how := range []string{"not", "repair", "console"} {
		t.Run(how, func(t *testing.T) {
			againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
				s.settled(6)
				s.newOnesPowerOff(25 * time.Minute)
				s.load(7)
				s.run(3 * time.Minute)
				s.load(1)
				s.run(27 * time.Minute)
				if dead := s.bought()[6]; how == "repair" {
					s.command(status.Command{Kind: status.Repair, Target: dead.Name})
				} else if how == "console" {
					dead.Vanish()
				}
				s.run(time.Minute)
				pause()
				return s.nightAndMorning(6)
			})
		})
	}
}

// New servers fail their checks from minute 25. The leader has changed while the first was on trial.
func TestServersThatTurnSickUnderANewLeader(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			s.settled(6)
			s.newOnesTurnSick(25 * time.Minute)
			s.load(7)
			s.run(5 * time.Minute)
			upset(s.stage)
			s.run(time.Hour)
			pause()
			return s.nightAndMorning(6)
		})
	})
}

// The same with no upset, but one old member has been sick for a while.
func TestServersThatTurnSickBesideASickOldOne(t *testing.T) {
	againstPause(t, 5, usual(), func(s *scenario, pause func()) int {
		s.settled(6)[0].Sick = true
		s.newOnesTurnSick(25 * time.Minute)
		s.load(7)
		s.run(time.Hour)
		pause()
		return s.nightAndMorning(5)
	})
}

// The load rises in two steps, and falls soon after the first new server has died.
func TestTwoServersBoughtMinutesApartDie(t *testing.T) {
	for _, c := range []struct{ hold, life time.Duration }{{15 * time.Minute, 25 * time.Minute}, {30 * time.Minute, 25 * time.Minute}, {30 * time.Minute, 40 * time.Minute}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			eachMinute(t, []int{0, 4}, func(t *testing.T, apart time.Duration) {
				againstPause(t, 6, []string{balanced, "scale_in.hold = '" + c.hold.String() + "'"}, func(s *scenario, pause func()) int {
					s.settled(6)
					s.newOnesPowerOff(c.life)
					s.load(7)
					s.run(apart)
					s.load(8)
					s.run(c.life + 3*time.Minute - apart)
					pause()
					return s.nightAndMorning(6)
				})
			})
		})
	}
}

// Joins fail, the cause is mended, and the leader changes while the good server that fills max is on trial.
func TestFailedJoinsEndUnderANewLeader(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(usual("max = 7")...), managed)
		s.settled(6)
		s.newOnesNeverJoin()
		s.load(7)
		s.run(2 * time.Hour)
		s.wantProblem(status.ProblemJoinsFailing)
		s.cloud.OnCreate = nil
		s.within(2*time.Hour, "a new one serves", func() bool { return s.members() == 7 })
		s.run(3 * time.Minute)
		upset(s.stage)
		s.run(2 * time.Hour)
		s.load(2)
		s.run(26 * time.Hour)
		s.want(len(s.cloud.Machines("web")) == 2, fmt.Sprint("2 servers, not ", len(s.cloud.Machines("web")), s.standing()))
	})
}

// Replacements die after a quarter of an hour.
func TestARollOntoDyingServersUnderANewLeader(t *testing.T) {
	eachMinute(t, []int{0, 5, 14, 18, 27}, func(t *testing.T, d time.Duration) {
		s := given(t, web(usual(onChange)...), managed)
		good := s.settled(6)
		s.newOnesPowerOff(15 * time.Minute)
		s.reload(web(usual(onChange, newImage)...), managed)
		if d > 0 {
			s.run(d)
			s.failOver()
		}
		s.run(4 * time.Hour)
		s.want(kept(good) >= 4, fmt.Sprint("four good servers, as with no change of leader, not ", kept(good)))
		s.wantProblem(status.ProblemRollStopped)
	})
}

// It is known already that new servers die after 25 minutes when max_age falls due.
func TestARollWhileNewServersAreKnownToDie(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual("replace.max_age = '4h'"), func(s *scenario, pause, upset func()) int {
		s.peakOnDyingServers(20 * time.Minute)
		s.run(time.Hour)
		pause()
		s.run(20 * time.Minute)
		upset()
		return s.fewestMembers(4 * time.Hour)
	})
}

// Failed joins, and then a short loss of Nomad's clients, under a new leader.
func TestABlipOfAllNodesWhileNewServersDie(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			good := s.peakOnDyingServers(3 * time.Hour)
			s.run(time.Hour)
			pause()
			upset(s.stage)
			s.run(5 * time.Minute)
			for _, m := range good {
				m.Node.Silence()
				s.After(2*time.Minute, m.Node.Revive)
			}
			s.run(5 * time.Minute)
			return s.nightAndMorning(6)
		})
	})
}

func TestASlowWarmupAndTestServersWithoutDocker(t *testing.T) {
	s := given(t, web(halfHourHold, "warmup = '15m'", "trial = '10m'"))
	good := s.settled(6)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, Driver: "docker"})
	s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
	s.proven(7)
	s.load(2)
	s.run(6 * time.Hour)
	s.wantNumber("good servers", kept(good), 6)
}

func TestAMendedImageRollsOutAfterADyingOne(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(usual(onChange)...), managed)
		s.settled(6)
		s.newOnesPowerOff(15 * time.Minute)
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(40 * time.Minute)
		s.cloud.OnCreate = nil
		s.reload(web(usual(onChange, "server.image = 'mended'")...), managed)
		s.run(12 * time.Minute)
		upset(s.stage)
		s.within(2*time.Hour, "all are mended", func() bool { return s.withImage("mended") == 6 })
	})
}

// New servers are known to die after 25 minutes when max_age falls due. One old server is sick.
func TestASickServersReplacementDoesNotVouchDuringADoubt(t *testing.T) {
	keys := usual("replace.max_age = '4h'")
	againstPause(t, 5, keys, func(s *scenario, pause func()) int {
		good := s.peakOnDyingServers(20 * time.Minute)
		s.run(time.Hour)
		pause()
		s.run(10 * time.Minute)
		good[0].Sick = true
		return s.fewestMembers(4 * time.Hour)
	})
}

// A good server was bought shortly before the image went bad.
func TestAnEarlierGoodServerDoesNotShortenTheTest(t *testing.T) {
	for name, upset := range map[string]func(*scenario){
		"alone": func(*scenario) {}, "failover": func(s *scenario) { s.failOver() },
		"blip": func(s *scenario) { s.blip(s.bought()[5], 40*time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
				s.settled(5)
				s.load(6)
				s.run(5 * time.Minute)
				s.newOnesPowerOff(25 * time.Minute)
				s.load(7)
				s.run(3 * time.Minute)
				s.load(6)
				s.run(37 * time.Minute)
				pause()
				upset(s)
				s.run(time.Hour)
				return s.nightAndMorning(6)
			})
		})
	}
}
