package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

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
			keys := usual("nomad.node_class = 'edge'")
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
