package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func TestARollOntoAnImageWithoutDockerKeepsTheOldServers(t *testing.T) {
	for name, job := range map[string]Job{
		"services that fit on fewer servers": {Count: 6},
		"a build that has finished":          {Count: 1, Type: fleet.Batch, Runtime: 4 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(onChange))
			old := s.proven(6)
			job.Name, job.Driver, job.CPU, job.MemoryMB = "work", "docker", 100, 1000
			s.Nomad.Submit(job)
			s.run(time.Hour)
			s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
			s.reload(web(onChange, newImage))
			s.run(15 * time.Minute)
			s.wantBlocker("the docker driver, which jobs use")
			s.run(time.Hour)
			s.failOver()
			s.load(1)
			s.run(3 * time.Hour)
			s.wantProblem(status.ProblemRollStopped)
			s.wantNumber("servers bought", len(s.bought()), 7)
			s.wantNumber("old servers", kept(old), 6)
		})
	}
}

func TestADriverThatNoJobUsesAnyMoreMayGoAfterARetry(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(3)
	s.Nomad.Submit(Job{Name: "build", Type: fleet.Batch, Driver: "docker", Count: 1, CPU: 100, Runtime: 4 * time.Minute})
	s.run(time.Hour)
	s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
	s.reload(web(onChange, newImage))
	s.run(time.Hour)
	s.followAdvice(status.Retry, "web")
	s.within(time.Hour, "it has rolled", func() bool { return kept(old) == 0 })
}

func TestARollOntoAnImageThatLacksWhatAServiceNeedsKeepsTheOldServers(t *testing.T) {
	for name, job := range map[string]Job{"class": {Class: "web"}, "host volume": {Volume: "cache"}} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(onChange, "nomad.node_class = 'web'"))
			old := s.proven(6)
			for _, m := range old {
				m.Node.AddVolume("cache", false)
			}
			job.Name, job.Count, job.CPU, job.MemoryMB = "shop", 6, 100, 1000
			s.Nomad.Submit(job)
			s.cloud.OnCreate = func(m *Machine) { m.NoClass = name == "class" }
			s.reload(web(onChange, "nomad.node_class = 'web'", newImage))
			s.run(2 * time.Hour)
			s.wantNumber("old servers", kept(old), 6)
			s.wantProblem(status.ProblemRollStopped, "has stopped", "job shop")
		})
	}
}

// The paid hour of the good servers ends first, and the newest server is good too.
func TestAShrinkRemovesFirstTheServersThatLackADriverOrASystemJob(t *testing.T) {
	for _, flaw := range []string{"ingress", "docker"} {
		t.Run(flaw, func(t *testing.T) {
			s := given(t, web(halfHourHold, paidHour))
			s.proven(4)
			s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
			s.Nomad.Submit(Job{Name: "shop", Driver: "docker", Count: 4, CPU: 100, MemoryMB: 1500})
			s.run(20 * time.Minute)
			edge := s.now
			bad := func(m *Machine) bool { return !m.Created.Before(edge) && m.Created.Sub(edge) < 10*time.Minute }
			s.cloud.OnCreate = func(m *Machine) { m.NoDocker = flaw == "docker" && bad(m) }
			s.spoilTask("ingress", false, func(m *Machine) bool { return flaw == "ingress" && bad(m) })
			s.proven(7)
			s.proven(8)
			s.run(45 * time.Minute)
			s.load(4)
			s.run(3 * time.Hour)
			s.wantServers(4)
			s.wantNumber("flawed servers", count(s.cloud.Machines("web"), bad), 0)
		})
	}
}

// With no roll, only growth shows the flaw. A night's shrink takes those servers first, and with them what there is to compare.
func TestAQuietNightCostsNoServerWhileNewOnesLackADriver(t *testing.T) {
	for name, keys := range map[string][]string{"the same settings": {halfHourHold}, "another image and type": {halfHourHold, newImage, "server.types = ['cpx32']"}} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold))
			good := s.proven(6)
			s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, Driver: "docker"})
			s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
			s.reload(web(keys...))
			s.proven(8)
			s.failOver()
			s.load(2)
			s.run(8 * time.Hour)
			s.wantNumber("good servers", kept(good), 6)
			s.wantAtMost("servers", len(s.cloud.Machines("web")), 7)
			s.wantAtMost("test servers", len(s.bought())-8, 11)
			s.within(time.Hour, "it is a problem", func() bool { return has(s.report(), status.ProblemRemovalBlocked) })
		})
	}
}

func TestAServiceThatStaysShortOnFlawedServersIsAProblem(t *testing.T) {
	for cause, spoil := range map[string]func(*scenario){
		"lacks a task driver": func(s *scenario) { s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true } },
		"allocations crash":   func(s *scenario) { s.dieOnNewServers(time.Minute) },
	} {
		t.Run(cause, func(t *testing.T) {
			s := given(t, web())
			s.proven(3)
			s.Nomad.Submit(Job{Name: "shop", Driver: "docker", Count: 3, CPU: 100, MemoryMB: 6000})
			s.run(2 * time.Hour)
			spoil(s)
			s.load(6)
			s.Nomad.Scale("shop", 6)
			s.within(time.Hour, "it is a problem", func() bool { return has(s.report(), status.ProblemShort) })
			s.wantProblem(status.ProblemShort, "job shop is short", cause, "`autoscaled replace web-")

			s.Nomad.Scale("shop", 3)
			s.within(2*time.Hour, "it is none once the service is whole", func() bool { return !has(s.report(), status.ProblemShort) })
		})
	}
}

func TestTheOnlyServersDockerIsDownWhileItsReplacementLacksIt(t *testing.T) {
	againstPause(t, 1, usual(onChange), func(s *scenario, pause func()) int {
		old := s.settled(1)[0]
		s.shop(1, 1000)
		s.Nomad.Scale("shop", 0)
		s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
		pause()
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(15 * time.Minute)
		setDocker(s, old, false)
		s.run(time.Minute)
		if old.Exists() {
			setDocker(s, old, true)
		}
		s.run(2 * time.Hour)
		s.Nomad.Scale("shop", 1)
		s.run(time.Hour)
		return s.Nomad.Serving("shop")
	})
}
