package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

const edgeClass = "nomad.node_class = 'edge'"

func (s *scenario) newOnesLoseDocker(after time.Duration) {
	s.cloud.OnCreate = func(m *Machine) {
		s.After(after, func() {
			if m.Exists() && m.Node != nil {
				setDocker(s, m, false)
			}
		})
	}
}

func (s *scenario) shop(n, mb int) {
	s.Nomad.Submit(Job{Name: "shop", Count: n, CPU: 100, MemoryMB: mb, Driver: "docker"})
	s.run(10 * time.Minute)
}

func nightWithShop(s *scenario, pause func()) int {
	s.needs(8)
	s.run(2 * time.Hour)
	pause()
	s.needs(1)
	s.run(5 * time.Hour)
	s.needs(6)
	s.run(2 * time.Hour)
	return s.Nomad.job("shop").count(func(a *alloc) bool { return a.healthy() && a.serves() })
}

func TestARollHaltsOnceItsReplacementsLoseDocker(t *testing.T) {
	eachMinute(t, []int{13, 18}, func(t *testing.T, d time.Duration) {
		againstPause(t, 4, usual(onChange), func(s *scenario, pause func()) int {
			s.settled(8)
			s.shop(4, 6000)
			s.newOnesLoseDocker(d)
			pause()
			s.reload(web(usual(onChange, newImage)...), managed)
			s.run(3 * time.Hour)
			for range 4 {
				s.Nomad.Crash("shop")
				s.run(5 * time.Minute)
			}
			s.run(time.Hour)
			return s.Nomad.Serving("shop")
		})
	})
}

func TestARollOfBatchWorkersHaltsOnceItsReplacementsLoseDocker(t *testing.T) {
	againstPause(t, 4, usual(onChange), func(s *scenario, pause func()) int {
		s.settled(8)
		s.Nomad.Submit(Job{Name: "etl", Type: fleet.Batch, Count: 4, CPU: 100, MemoryMB: 6000, Driver: "docker", Runtime: 5 * time.Minute})
		s.run(10 * time.Minute)
		s.newOnesLoseDocker(15 * time.Minute)
		pause()
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(3 * time.Hour)
		s.Nomad.Scale("etl", 8)
		s.run(time.Minute)
		placed, _ := s.Nomad.Allocations("etl")
		return placed
	})
}

func TestARollOntoServersWithLessMemory(t *testing.T) {
	againstPause(t, 6, usual(onChange), func(s *scenario, pause func()) int {
		s.settled(6)
		s.shop(1, 6000)
		s.cloud.OnCreate = func(m *Machine) { m.ReservesMB = 3000 }
		pause()
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(3 * time.Hour)
		s.needs(6)
		s.run(time.Hour)
		return s.Nomad.Serving("shop")
	})
}

func TestANightWhileNewServersLackTheClass(t *testing.T) {
	for _, image := range []string{"server.image = 'old'", newImage} {
		t.Run(image, func(t *testing.T) {
			keys := usual(edgeClass)
			againstPause(t, 6, keys, func(s *scenario, pause func()) int {
				s.settled(6)
				s.Nomad.Submit(Job{Name: "shop", Count: 6, CPU: 100, MemoryMB: 6000, Class: "edge"})
				s.cloud.OnCreate = func(m *Machine) { m.NoClass = true }
				s.reload(web(append(keys, image)...), managed)
				return nightWithShop(s, pause)
			})
		})
	}
}

func TestANightWhileNewServersHaveLessMemory(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		s.settled(6)
		s.shop(6, 6000)
		s.cloud.OnCreate = func(m *Machine) { m.ReservesMB = 3000 }
		return nightWithShop(s, pause)
	})
}

func TestANightWhileNewServersLoseDocker(t *testing.T) {
	eachMinute(t, []int{15, 45}, func(t *testing.T, d time.Duration) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			s.settled(6)
			s.shop(6, 6000)
			s.newOnesLoseDocker(d)
			return nightWithShop(s, pause)
		})
	})
}

// eachShortfall tells a story for each way in which a new node can offer less.
func eachShortfall(t *testing.T, story func(t *testing.T, spoil func(*Machine))) {
	t.Run("docker", func(t *testing.T) { story(t, func(m *Machine) { m.NoDocker = true }) })
	t.Run("class", func(t *testing.T) { story(t, func(m *Machine) { m.NoClass = true }) })
	t.Run("memory", func(t *testing.T) { story(t, func(m *Machine) { m.ReservesMB = 3000 }) })
}

func (s *scenario) edgeShop(n int) {
	s.Nomad.Submit(Job{Name: "shop", Count: n, CPU: 100, MemoryMB: 6000, Driver: "docker", Class: "edge"})
	s.run(10 * time.Minute)
}

// shopAfterANight wants one server and so many allocations for some hours, and then n of both.
func (s *scenario) shopAfterANight(atNight, n int) int {
	s.load(1)
	s.Nomad.Scale("shop", atNight)
	s.run(5 * time.Hour)
	s.needs(n)
	s.run(time.Hour)
	return s.Nomad.Serving("shop")
}

func peakOnFlawedServers(t *testing.T, good, peak, atNight int, then func(*scenario)) {
	eachShortfall(t, func(t *testing.T, spoil func(*Machine)) {
		againstPause(t, good, usual(edgeClass), func(s *scenario, pause func()) int {
			s.settled(good)
			s.edgeShop(good)
			s.cloud.OnCreate = spoil
			s.load(float64(peak))
			s.run(time.Hour)
			pause()
			then(s)
			return s.shopAfterANight(atNight, good)
		})
	})
}

func TestAnEditDoesNotLetFlawedServersOutvoteTheGoodOnes(t *testing.T) {
	peakOnFlawedServers(t, 3, 7, 1, func(s *scenario) { s.reload(web(usual(edgeClass, debugKey)...), managed) })
}

func TestFlawedServersOfYesterdayDoNotOutvoteTheGoodOnes(t *testing.T) {
	peakOnFlawedServers(t, 3, 7, 1, func(s *scenario) { s.config.Interval = 30 * time.Second; s.run(25 * time.Hour) })
}

func TestAServiceThatSleepsAtNightKeepsTheServersThatCanRunIt(t *testing.T) {
	peakOnFlawedServers(t, 4, 5, 0, func(*scenario) {})
}

func TestTheFlawedNewestServerIsProtected(t *testing.T) {
	peakOnFlawedServers(t, 4, 5, 1, func(s *scenario) { s.protectByLabel(s.bought()[4]) })
}

func TestFlawedServersInASecondLocation(t *testing.T) {
	eachShortfall(t, func(t *testing.T, spoil func(*Machine)) {
		againstPause(t, 4, usual(edgeClass), func(s *scenario, pause func()) int {
			s.settled(4)
			s.edgeShop(4)
			s.cloud.OnCreate = spoil
			s.reload(web(usual(edgeClass, "server.locations = ['nbg1', 'fsn1']")...), managed)
			s.load(5)
			s.run(time.Hour)
			pause()
			return s.shopAfterANight(1, 4)
		})
	})
}

func TestARollOntoFlawedServersWhileAServiceSleeps(t *testing.T) {
	eachShortfall(t, func(t *testing.T, spoil func(*Machine)) {
		againstPause(t, 4, usual(edgeClass, onChange), func(s *scenario, pause func()) int {
			s.settled(4)
			s.edgeShop(4)
			s.Nomad.Scale("shop", 0)
			s.cloud.OnCreate = spoil
			pause()
			s.reload(web(usual(edgeClass, onChange, newImage)...), managed)
			s.run(3 * time.Hour)
			s.needs(4)
			s.run(time.Hour)
			return s.Nomad.Serving("shop")
		})
	})
}

func TestASecondImageReplacesTheFlawedServersFirst(t *testing.T) {
	s := given(t, web(usual(onChange)...), managed)
	good := s.settled(8)
	s.shop(2, 6000)
	s.newOnesLoseDocker(18 * time.Minute)
	s.reload(web(usual(onChange, newImage)...), managed)
	s.run(2 * time.Hour)
	before := kept(good)
	s.reload(web(usual(onChange, "server.image = 'newer'")...), managed)
	s.run(3 * time.Hour)
	s.wantAtMost(fmt.Sprint("further good servers lost, of ", before), before-kept(good), 1)
}

func TestANightWhileNewServersAreTooSmallForBatchWork(t *testing.T) {
	againstPause(t, 4, usual(), func(s *scenario, pause func()) int {
		s.settled(4)
		s.Nomad.Submit(Job{Name: "etl", Type: fleet.Batch, Count: 4, CPU: 100, MemoryMB: 6000, Runtime: time.Hour})
		s.cloud.OnCreate = func(m *Machine) { m.ReservesMB = 3000 }
		s.load(5)
		s.run(2 * time.Hour)
		pause()
		s.nightAndMorning(4)
		s.Nomad.Submit(Job{Name: "etl2", Type: fleet.Batch, Count: 4, CPU: 100, MemoryMB: 6000, Runtime: time.Hour})
		s.run(time.Minute)
		placed, _ := s.Nomad.Allocations("etl2")
		return placed
	})
}

func TestAPinRemovesTheFlawedServersFirst(t *testing.T) {
	eachShortfall(t, func(t *testing.T, spoil func(*Machine)) {
		keys := usual(edgeClass, oldestFirst)
		againstPause(t, 4, keys, func(s *scenario, pause func()) int {
			s.settled(4)
			s.edgeShop(1)
			s.cloud.OnCreate = spoil
			s.load(7)
			s.run(time.Hour)
			pause()
			s.command(status.Command{Kind: status.Pin, Target: "web", Size: 4})
			s.run(30 * time.Minute)
			s.needs(4)
			s.run(20 * time.Minute)
			return s.Nomad.Serving("shop")
		})
	})
}

func TestANightWhileASystemJobNeverStartsOnNewServers(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		s.settled(6)
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
		s.run(10 * time.Minute)
		edge := s.now
		s.spoilTask("ingress", false, func(m *Machine) bool { return !m.Created.Before(edge) })
		s.load(8)
		s.run(2 * time.Hour)
		pause()
		s.nightAndMorning(6)
		return s.Nomad.job("ingress").count(func(a *alloc) bool { return a.started && a.serves() })
	})
}

func TestAnEditJustAfterFlawedServersAreBoughtHidesNoShortfall(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		s.settled(6)
		s.shop(6, 6000)
		s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
		s.needs(8)
		s.run(90 * time.Second)
		s.reload(web(usual(debugKey)...), managed)
		s.run(time.Hour)
		pause()
		return s.shopAfterANight(1, 6)
	})
}
