package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// spoilTask has each allocation of a system job, on the machines for which bad is true, be pending:
// for good (a template that waits, a pull that hangs) or, if it flickers, for 15 of every 20 seconds (restart mode "delay").
func (s *scenario) spoilTask(job string, flickers bool, bad func(*Machine) bool) {
	tick := 0
	s.every(5*time.Second, func() {
		tick++
		for _, a := range s.Nomad.job(job).allocs {
			if started := flickers && tick%4 == 0; bad(a.node.Machine) && a.started != started {
				a.started = started
				a.node.changed()
			}
		}
	})
}

func TestASystemJobThatIsPendingOnTheNewImageKeepsTheOldServers(t *testing.T) {
	for name, job := range map[string]Job{"control": {}, "static port": {Port: 443}, "over half the memory": {MemoryMB: 5000}} {
		for _, cause := range []string{"roll", "shrink"} {
			t.Run(cause+" "+name, func(t *testing.T) {
				keys := []string{halfHourHold, oldestFirst}
				if cause == "roll" {
					keys = append(keys, onChange)
				}
				s := given(t, web(keys...))
				old := s.proven(4)
				job.Name, job.Type, job.CPU = "ingress", fleet.System, 100
				s.Nomad.Submit(job)
				s.run(20 * time.Minute)
				edge := s.now
				s.spoilTask("ingress", false, func(m *Machine) bool { return !m.Created.Before(edge) })
				s.reload(web(append(keys, newImage)...))
				if cause == "shrink" {
					s.proven(8)
					s.load(4)
				}
				s.run(2 * time.Hour)
				s.want(s.Nomad.Serving("ingress") >= 3, fmt.Sprint("ingress serves on ", s.Nomad.Serving("ingress"), "; old ", kept(old), s.standing()))
			})
		}
	}
}

func TestASystemJobThatCrashLoopsOnTheNewImageKeepsTheOldServers(t *testing.T) {
	withAndWithout(t, "flickers", func(t *testing.T, flickers bool) {
		s := given(t, web(onChange))
		old := s.proven(4)
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
		s.run(20 * time.Minute)
		edge := s.now
		s.spoilTask("ingress", flickers, func(m *Machine) bool { return !m.Created.Before(edge) })
		s.reload(web(onChange, newImage))
		s.run(2 * time.Hour)
		s.want(kept(old) >= 3, fmt.Sprint("servers on which ingress stays up: ", kept(old), s.standing()))
	})
}

// Nomad 1.11 stops a system job's deployment at the first node. The others run the old version; new nodes get the bad one.
func TestASystemJobWhoseDeploymentHasFailedKeepsTheOldServers(t *testing.T) {
	for _, kind := range []fleet.JobType{fleet.Service, fleet.System} {
		t.Run(string(kind), func(t *testing.T) {
			s := given(t, web("replace.max_age = '8h'"))
			s.config.Interval = 15 * time.Second
			old := s.servers(4)
			s.Nomad.Submit(Job{Name: "ingress", Type: kind, Count: 4, CPU: 100, Port: 443})
			s.run(20 * time.Minute)
			j := s.Nomad.job("ingress")
			s.Nomad.Deploy("ingress", true)
			if kind == fleet.System {
				j.Unplaceable = true // a failed system allocation is not in the read, and is not rescheduled
				j.allocs[0].stop()
				s.After(10*time.Minute, func() { j.deployment.failed = true; j.changed() })
			}
			s.run(time.Hour)
			s.wantNumber("serving before the roll", s.Nomad.Serving("ingress"), 3)
			s.run(5 * time.Hour)
			s.want(s.Nomad.Serving("ingress") == 3, fmt.Sprint("ingress serves on ", s.Nomad.Serving("ingress"), "; old ", kept(old), s.standing()))
		})
	}
}

// A bad release leaves the log shipper pending on every node.
func TestASystemJobThatIsPendingEverywhereBlocksNothing(t *testing.T) {
	for _, what := range []string{"shrink", "roll"} {
		t.Run(what, func(t *testing.T) {
			s := given(t, web(halfHourHold, onChange))
			old := s.proven(4)
			s.Nomad.Submit(Job{Name: "vector", Type: fleet.System, CPU: 100})
			s.spoilTask("vector", false, func(*Machine) bool { return true })
			s.run(20 * time.Minute)
			s.shrinksOrRolls(what, old)
		})
	}
}

func TestARegistryOutageOnlyDelaysARollOfUnchangedSettings(t *testing.T) {
	s := given(t, web("replace.max_age = '8h'"))
	old := s.servers(3)
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100})
	back := s.now.Add(3*time.Hour + 40*time.Minute)
	s.spoilTask("logs", false, func(m *Machine) bool { return !slices.Contains(old, m) && m.Created.Before(back) })
	s.run(7 * time.Hour)
	s.wantNumber("old servers", kept(old), 0)
}
