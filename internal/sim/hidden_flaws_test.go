package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/status"
)

const debugKey = "server.ssh_keys = ['debug']"

// A short peak's server hangs. The operator adds an SSH key to look into the next.
func TestAnEditWhileTheNewestServerIsFailing(t *testing.T) {
	for name, spoil := range map[string]func(*scenario){
		"never joins": (*scenario).newOnesNeverJoin,
		"sick":        func(s *scenario) { s.newOnesTurnSick(0) },
		"dies":        func(s *scenario) { s.newOnesPowerOff(25 * time.Minute) },
	} {
		for _, edit := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " edit ", edit), func(t *testing.T) {
				againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
					s.settled(6)
					spoil(s)
					s.load(7)
					s.run(3 * time.Minute)
					s.load(6)
					s.run(4 * time.Minute)
					if edit {
						s.reload(web(usual(debugKey)...), managed)
					}
					pause()
					s.run(time.Hour)
					return s.nightAndMorning(6)
				})
			})
		}
	}
}

// A janitor deletes servers that lack a label, which the new settings have dropped.
func TestARollOntoServersThatVanish(t *testing.T) {
	eachMinute(t, []int{5, 15}, func(t *testing.T, d time.Duration) {
		s := given(t, web(usual(onChange)...), managed)
		good := s.settled(6)
		s.newOnesVanish(d)
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(4 * time.Hour)
		s.want(kept(good) >= 4, "four good servers")
		s.want(len(s.report().Problems) > 0, "a problem")
	})
}

func TestTheOperatorLooksIntoTheFailingNewestServer(t *testing.T) {
	for name, look := range map[string]func(*scenario, *Machine){
		"protect": func(s *scenario, m *Machine) { s.protectByLabel(m) },
		"retry":   func(s *scenario, _ *Machine) { s.command(status.Command{Kind: status.Retry, Target: "web"}) },
	} {
		t.Run(name, func(t *testing.T) {
			againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
				s.settled(6)
				s.newOnesNeverJoin()
				s.load(7)
				s.run(3 * time.Minute)
				s.load(6)
				s.run(4 * time.Minute)
				look(s, s.bought()[6])
				pause()
				s.run(time.Hour)
				return s.nightAndMorning(6)
			})
		})
	}
}

// The daemon is stopped for an upgrade while the newest server dies, and keeps its state.
func TestTheNewestServerDiesWhileTheDaemonIsStopped(t *testing.T) {
	eachMinute(t, []int{30, 70}, func(t *testing.T, d time.Duration) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			s.peakOnDyingServers(3 * time.Minute)
			pause()
			s.runner.Kill()
			s.run(d)
			s.restart()
			return s.nightAndMorning(6)
		})
	})
}

func TestANewLeaderAndASickNewestServerWithAShortHold(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, []string{balanced, "scale_in.hold = '15m'"}, func(s *scenario, pause func()) int {
			s.settled(6)
			s.newOnesTurnSick(25 * time.Minute)
			s.load(7)
			s.run(30 * time.Minute)
			pause()
			upset(s.stage)
			return s.nightAndMorning(6)
		})
	})
}

// The first replacement dies, and the operator deletes it to let the roll go on.
func TestTheOperatorRepairsTheReplacementThatHaltsARoll(t *testing.T) {
	for _, how := range []string{"not", "repair", "console"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(usual(onChange, "max = 16")...), managed)
			good := s.settled(12)
			s.newOnesPowerOff(25 * time.Minute)
			s.reload(web(usual(onChange, "max = 16", newImage)...), managed)
			s.run(26*time.Minute + 30*time.Second)
			before := count(good, (*Machine).Works)
			if dead := s.bought()[12]; how == "repair" {
				s.command(status.Command{Kind: status.Repair, Target: dead.Name})
			} else if how == "console" {
				dead.Vanish()
			}
			s.run(3 * time.Hour)
			s.wantAtMost(fmt.Sprint("further good servers lost, of ", before), before-kept(good), 0)
		})
	}
}

func TestTheOperatorHandlesTheSickReplacementThatHaltsARoll(t *testing.T) {
	for _, how := range []string{"not", "cordon", "drain", "protect", "remove", "console", "failover"} {
		t.Run(how, func(t *testing.T) {
			againstPause(t, 12, usual(onChange, "max = 16"), func(s *scenario, pause func()) int {
				s.settled(12)
				s.newOnesTurnSick(25 * time.Minute)
				s.reload(web(usual(onChange, "max = 16", newImage)...), managed)
				s.run(27 * time.Minute)
				sick := s.bought()[12]
				switch how {
				case "cordon":
					s.cordon(sick)
				case "drain":
					s.drain(sick, time.Hour)
				case "protect":
					s.protectByLabel(sick)
				case "remove":
					s.command(status.Command{Kind: status.Remove, Target: sick.Name})
				case "console":
					sick.Vanish()
				case "failover":
					s.failOver()
				}
				pause()
				s.run(3 * time.Hour)
				return s.fewestMembers(time.Hour)
			})
		})
	}
}
