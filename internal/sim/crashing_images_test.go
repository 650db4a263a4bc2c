package sim

import (
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// dieOnNewServers has each service allocation on a server that is made from now on fail after so long.
func (s *scenario) dieOnNewServers(after time.Duration) {
	edge := s.now
	s.every(5*time.Second, func() {
		for _, j := range s.Nomad.jobs {
			for _, a := range slices.Clone(j.allocs) {
				if j.Type == fleet.Service && a.serves() && !a.node.Machine.Created.Before(edge) && s.now.Sub(a.placed) >= after {
					a.crash()
					s.Nomad.schedule()
				}
			}
		}
	})
}

// Once the first replacement is proven, an old server goes every 80 s here.
func TestARollStopsOnceHealthyServicesDieOnItsReplacements(t *testing.T) {
	for after, lost := range map[time.Duration]int{time.Minute: 2, 3 * time.Minute: 3} {
		t.Run(after.String(), func(t *testing.T) {
			s := given(t, web(onChange))
			old := s.proven(8)
			s.oneEach(old, 6000)
			s.dieOnNewServers(after)
			s.reload(web(onChange, newImage))
			s.run(2 * time.Hour)
			s.wantAtMost("old servers that are gone", len(old)-kept(old), lost)
			s.wantProblem(status.ProblemRollStopped, "crash on it")
			s.wantProblem(status.ProblemShort, "has crashed on it, and on no older server")
			s.wantNoProblem(status.ProblemJoinsFailing)
		})
	}
}

func TestARollStopsOnceASystemJobDiesOnItsReplacements(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(8)
	s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
	s.run(10 * time.Minute)
	edge := s.now
	s.spoilTask("ingress", false, func(m *Machine) bool { return !m.Created.Before(edge) && s.now.Sub(m.Created) > 12*time.Minute })
	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)
	s.wantAtMost("old servers that are gone", len(old)-kept(old), 3)
}

func TestSwapsEndOnceHealthyServicesDieOnTheCheapServers(t *testing.T) {
	s := givenPrices(t, whenCheaper)
	var old []*Machine
	for range 6 {
		old = append(old, s.add("fallback", "", 5*time.Hour))
	}
	s.oneEach(old, 6000)
	s.dieOnNewServers(3 * time.Minute)
	s.run(6 * time.Hour)
	s.wantAtMost("old servers that are gone", len(old)-kept(old), 3)
}

func TestCrashesThatSayNothingOfTheImageDoNotStopARoll(t *testing.T) {
	for name, crash := range map[string]func(s *scenario, old []*Machine){
		"the job crashed before": func(s *scenario, _ []*Machine) {
			s.Nomad.Crash("app0")
			s.every(9*time.Minute, func() { s.Nomad.Crash("app0") })
		},
		"only one": func(s *scenario, _ []*Machine) {
			s.After(19*time.Minute, func() { s.bought()[6].Node.allocs[0].crash() })
		},
		"a system job starts badly on every new server": func(s *scenario, old []*Machine) {
			s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100})
			s.every(20*time.Second, func() {
				for _, a := range s.Nomad.job("logs").allocs {
					age := s.now.Sub(a.placed)
					a.started = slices.Contains(old, a.node.Machine) || age < 20*time.Second || age > time.Minute
					a.node.changed()
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(onChange))
			old := s.proven(6)
			s.oneEach(old, 6000)
			s.run(time.Minute)
			crash(s, old)
			s.run(5 * time.Minute)
			s.reload(web(onChange, newImage))
			s.within(time.Hour, "it has rolled", func() bool { return kept(old) == 0 })
		})
	}
}

func TestRetryGoesOnWithARollThatCrashesHaveStopped(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(8)
	s.oneEach(old, 6000)
	s.reload(web(onChange, newImage))
	s.within(time.Hour, "two are replaced", func() bool { return kept(old) == 6 })
	for _, m := range s.bought()[8:10] {
		m.Node.allocs[0].crash()
	}
	s.run(2 * time.Hour)
	s.wantNumber("old servers", kept(old), 6)
	s.followAdvice(status.Retry, "web")
	s.within(time.Hour, "it has rolled", func() bool { return kept(old) == 0 })
}
