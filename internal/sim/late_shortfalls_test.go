package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// boughtApart has six servers that were made two hours apart, of which the oldest is an hour short of thirty days.
func (s *scenario) boughtApart() {
	s.config.Interval = 30 * time.Second
	for i := range 6 {
		s.AddServer("web", "", 719*time.Hour-time.Duration(i)*2*time.Hour)
	}
	s.load(6)
}

// shopAfterCrashes fails each allocation once, and returns how many serve again.
func (s *scenario) shopAfterCrashes() int {
	for range s.Nomad.Count("shop") {
		s.Nomad.Crash("shop")
		s.run(5 * time.Minute)
	}
	s.run(30 * time.Minute)
	return s.Nomad.Serving("shop")
}

func agingOnto(t *testing.T, spoil func(*scenario), measure func(*scenario) int) {
	againstPause(t, 4, usual("replace.max_age = '30d'"), func(s *scenario, pause func()) int {
		s.boughtApart()
		s.shop(4, 6000)
		spoil(s)
		pause()
		s.run(13 * time.Hour)
		return measure(s)
	})
}

func (s *scenario) newOnesAreCordoned(after time.Duration) {
	s.cloud.OnCreate = func(m *Machine) {
		s.After(after, func() {
			if m.Exists() && m.Node != nil && m.Leaving.IsZero() {
				s.cordon(m)
			}
		})
	}
}

func (s *scenario) ingressStallsOnNewOnes(after time.Duration) {
	s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
	s.run(5 * time.Minute)
	edge := s.now
	s.spoilTask("ingress", false, func(m *Machine) bool { return !m.Created.Before(edge) && s.now.Sub(m.Created) > after })
}

func nightAfterAPeak(t *testing.T, spoil func(*scenario), measure func(*scenario) int) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		s.config.Interval = 20 * time.Second
		s.servers(6)
		s.shop(6, 6000)
		s.run(time.Hour)
		spoil(s)
		s.load(7)
		s.run(time.Hour)
		pause()
		s.shopAfterANight(1, 6)
		return measure(s)
	})
}

func TestServersThatReachMaxAgeHoursApartAreKeptOnceAReplacementLosesDocker(t *testing.T) {
	agingOnto(t, func(s *scenario) { s.newOnesLoseDocker(18 * time.Minute) }, (*scenario).shopAfterCrashes)
}

func TestServersThatReachMaxAgeHoursApartWhileASystemJobStallsOnNewOnes(t *testing.T) {
	agingOnto(t, func(s *scenario) { s.ingressStallsOnNewOnes(18 * time.Minute) }, func(s *scenario) int { return s.Nomad.Serving("ingress") })
}

func TestServersThatReachMaxAgeHoursApartWhileNewOnesAreCordoned(t *testing.T) {
	agingOnto(t, func(s *scenario) { s.newOnesAreCordoned(18 * time.Minute) }, (*scenario).shopAfterCrashes)
}

func TestATestServerMustOutlastOneThatLostDocker(t *testing.T) {
	eachMinute(t, []int{18, 45}, func(t *testing.T, d time.Duration) {
		nightAfterAPeak(t, func(s *scenario) { s.newOnesLoseDocker(d) }, (*scenario).shopAfterCrashes)
	})
}

func TestATestServerMustOutlastOneWhoseSystemJobStalled(t *testing.T) {
	nightAfterAPeak(t, func(s *scenario) { s.ingressStallsOnNewOnes(25 * time.Minute) }, func(s *scenario) int { return s.Nomad.Serving("ingress") })
}

func TestANightWhileAHealthScriptCordonsNewServers(t *testing.T) {
	nightAfterAPeak(t, func(s *scenario) { s.newOnesAreCordoned(18 * time.Minute) }, (*scenario).shopAfterCrashes)
}

func TestARollWhileNewServersAreKnownToLoseDocker(t *testing.T) {
	againstPause(t, 6, usual(onChange), func(s *scenario, pause func()) int {
		s.config.Interval = 20 * time.Second
		s.servers(6)
		s.shop(6, 6000)
		s.newOnesLoseDocker(28 * time.Minute)
		s.load(7)
		s.run(time.Hour)
		s.load(6)
		s.run(time.Hour)
		pause()
		s.command(status.Command{Kind: status.Replace, Target: "web"})
		s.run(3 * time.Hour)
		return s.shopAfterCrashes()
	})
}

func TestAFlawedReplacementLeavesBeforeTheNextServerFallsDue(t *testing.T) {
	againstPause(t, 4, usual("replace.max_age = '30d'"), func(s *scenario, pause func()) int {
		s.boughtApart()
		s.shop(4, 6000)
		s.newOnesLoseDocker(18 * time.Minute)
		pause()
		s.run(90 * time.Minute)
		s.load(5)
		s.run(12 * time.Hour)
		return s.shopAfterCrashes()
	})
}

func TestAShortfallOutlastsTwoDaysAndARestartOfItsSystemJob(t *testing.T) {
	againstPause(t, 3, usual(), func(s *scenario, pause func()) int {
		good := s.settled(3)
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
		s.run(10 * time.Minute)
		edge := s.now
		s.spoilTask("ingress", false, func(m *Machine) bool { return !m.Created.Before(edge) })
		s.load(7)
		s.config.Interval = 30 * time.Second
		s.run(50 * time.Hour)
		pause()
		for _, m := range good {
			s.restartTask("ingress", m, time.Minute)
		}
		s.run(10 * time.Minute)
		s.nightAndMorning(3)
		return s.Nomad.job("ingress").count(func(a *alloc) bool { return a.started && a.serves() })
	})
}
