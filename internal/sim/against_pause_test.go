package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// againstPause tells a story twice, once with the group paused where the story says. It returns how many members
// were healthy, which must not be below both what is wanted and what the paused group has.
func againstPause(t *testing.T, wanted int, keys []string, story func(s *scenario, pause func()) int) {
	againstPauseIn(t, wanted, []string{web(keys...), managed}, story)
}

// againstPauseIn is againstPause for a whole configuration.
func againstPauseIn(t *testing.T, wanted int, parts []string, story func(s *scenario, pause func()) int) {
	var control int
	for _, paused := range []bool{true, false} {
		t.Run(fmt.Sprint("paused ", paused), func(t *testing.T) {
			s := given(t, parts...)
			got := story(s, func() {
				if paused {
					s.command(status.Command{Kind: status.Pause, Target: "web"})
				}
			})
			if paused {
				control = got
			}
			s.want(got >= min(wanted, control), fmt.Sprintf("healthy members: %d, with %d wanted and %d when paused", got, wanted, control))
		})
	}
}

func (s *scenario) fewestMembers(d time.Duration) int {
	fewest := s.members()
	for end := s.now.Add(d); s.now.Before(end); s.run(10 * time.Second) {
		fewest = min(fewest, s.members())
	}
	return fewest
}

// nightAndMorning wants one server for some hours, and then n.
func (s *scenario) nightAndMorning(n int) int {
	s.load(1)
	s.run(4 * time.Hour)
	s.load(float64(n))
	s.run(30 * time.Minute)
	return s.fewestMembers(2 * time.Hour)
}

func (s *scenario) newOnesPowerOff(after time.Duration) {
	s.cloud.OnCreate = func(m *Machine) { s.After(after, m.PowerOff) }
}

func (s *scenario) newOnesNeverJoin() { s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true } }

func usual(keys ...string) []string { return append([]string{balanced, halfHourHold}, keys...) }

func (s *scenario) settled(n int) []*Machine {
	servers := s.proven(n)
	s.run(2 * time.Hour)
	return servers
}

// peakOnDyingServers has six good servers, which it returns, and wants a seventh for a while. New ones die after 25 minutes.
func (s *scenario) peakOnDyingServers(d time.Duration) []*Machine {
	good := s.settled(6)
	s.newOnesPowerOff(25 * time.Minute)
	s.load(7)
	s.run(d)
	s.load(6)
	return good
}

// eachUpset tells a story with the daemon left alone, restarted, and replaced by another.
func eachUpset(t *testing.T, story func(t *testing.T, upset func(*stage))) {
	for _, name := range []string{"alone", "restart", "failover"} {
		t.Run(name, func(t *testing.T) {
			story(t, map[string]func(*stage){"alone": func(*stage) {}, "restart": (*stage).restart, "failover": (*stage).failOver}[name])
		})
	}
}

// pausedOrNot runs a story as it is and, as a control, with web paused from the call of pause.
func pausedOrNot(t *testing.T, story func(t *testing.T, pause func(*scenario))) {
	t.Run("paused", func(t *testing.T) {
		story(t, func(s *scenario) { s.command(status.Command{Kind: status.Pause, Target: "web"}) })
	})
	t.Run("live", func(t *testing.T) { story(t, func(*scenario) {}) })
}

// secondsUnder runs for d, and returns for how long a number was less than wanted.
func (s *scenario) secondsUnder(d time.Duration, wanted int, number func() int) (seconds int) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.run(5 * time.Second)
		if number() < wanted {
			seconds += 5
		}
	}
	return seconds
}

func (s *scenario) servingShop() int { return s.Nomad.Serving("shop") }

func (s *scenario) proxied() {
	s.Nomad.Submit(Job{Name: "proxy", Type: fleet.System, CPU: 100, MemoryMB: 100})
	s.cloud.Balancers["front"].Service = "proxy"
}

func eachMinute(t *testing.T, minutes []int, story func(t *testing.T, d time.Duration)) {
	for _, m := range minutes {
		t.Run(fmt.Sprint(m, "m"), func(t *testing.T) { story(t, time.Duration(m)*time.Minute) })
	}
}

func (s *scenario) newOnesTurnSick(after time.Duration) {
	s.cloud.OnCreate = func(m *Machine) { s.After(after, func() { m.Sick = true }) }
}

func (s *scenario) newOnesVanish(after time.Duration) {
	s.cloud.OnCreate = func(m *Machine) { s.After(after, m.Vanish) }
}

func againstPauseWithUpsets(t *testing.T, wanted int, keys []string, story func(s *scenario, pause, upset func()) int) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, wanted, keys, func(s *scenario, pause func()) int { return story(s, pause, func() { upset(s.stage) }) })
	})
}
