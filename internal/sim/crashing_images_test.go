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
	s.dieOn(after, func(m *Machine) bool { return !m.Created.Before(edge) })
}

func (s *scenario) dieOn(after time.Duration, bad func(*Machine) bool) {
	s.every(5*time.Second, func() {
		for _, j := range s.Nomad.jobs {
			for _, a := range slices.Clone(j.allocs) {
				if j.Type == fleet.Service && a.serves() && bad(a.node.Machine) && s.now.Sub(a.placed) >= after {
					a.crash()
					s.Nomad.schedule()
				}
			}
		}
	})
}

// Once the first replacement is proven, an old server goes every 80 s here, until half of them have.
func TestARollStopsOnceHealthyServicesDieOnItsReplacements(t *testing.T) {
	for after, lost := range map[time.Duration]int{time.Minute: 2, 3 * time.Minute: 3, 6 * time.Minute: 4, 9 * time.Minute: 4} {
		t.Run(after.String(), func(t *testing.T) {
			s := given(t, web(onChange))
			old := s.proven(8)
			s.oneEach(old, 6000)
			s.dieOnNewServers(after)
			s.reload(web(onChange, newImage))
			s.run(2 * time.Hour)
			s.wantAtMost("old servers that are gone", len(old)-kept(old), lost)
			s.wantProblem(status.ProblemRollStopped, "allocations crash on new servers", "job app")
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
	s.run(20 * time.Hour)
	s.wantAtMost("old servers that are gone", len(old)-kept(old), 3)
}

func TestCrashesThatSayNothingOfTheImageDoNotStopARoll(t *testing.T) {
	for name, crash := range map[string]func(s *scenario, old []*Machine){
		"the job crashed before": func(s *scenario, _ []*Machine) {
			s.Nomad.Crash("app0")
			s.After(3*time.Minute, func() { s.Nomad.Crash("app0") })
			s.every(9*time.Minute, func() { s.Nomad.Crash("app0") })
		},
		"only one": func(s *scenario, _ []*Machine) {
			s.After(19*time.Minute, func() { s.bought()[6].Node.allocs[0].crash() })
		},
		"an operator stops allocations": func(s *scenario, _ []*Machine) {
			s.After(20*time.Minute, func() {
				for _, m := range s.bought()[6:8] {
					m.Node.allocs[0].stop()
				}
				s.Nomad.schedule()
			})
		},
		"every task restarts, on the new servers first": func(s *scenario, _ []*Machine) {
			s.Nomad.Submit(Job{Name: "shop", Type: fleet.System, CPU: 100})
			s.After(22*time.Minute, func() {
				for i, m := range s.cloud.Machines("web") {
					s.After(time.Duration(7-i)*5*time.Second, func() { s.restartTask("shop", m, 17*time.Second) })
				}
			})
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
			s.within(90*time.Minute, "it has rolled", func() bool { return kept(old) == 0 })
		})
	}
}

func TestRetryGoesOnWithARollThatCrashesHaveStopped(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(8)
	s.oneEach(old, 6000)
	s.reload(web(onChange, newImage))
	s.within(time.Hour, "three are replaced", func() bool { return kept(old) == 5 })
	for _, m := range s.bought()[8:11] {
		m.Node.allocs[0].crash()
	}
	s.run(2 * time.Hour)
	s.wantNumber("old servers", kept(old), 5)
	s.followAdvice(status.Retry, "web")
	s.within(2*time.Hour, "it has rolled", func() bool { return kept(old) == 0 })
}

// givenCrashingImage has eight servers run a service, with room to spare, and an image on which that dies after three minutes.
func givenCrashingImage(t *testing.T, before func(*scenario), keys ...string) (*scenario, []*Machine) {
	s := given(t, web(keys...))
	s.proven(8)
	s.Nomad.Submit(Job{Name: "shop", Count: 8, CPU: 100, MemoryMB: 2000})
	s.run(time.Hour)
	if before != nil {
		before(s)
	}
	good := s.cloud.Machines("web")
	s.dieOnNewServers(3 * time.Minute)
	s.reload(web(append(keys, "server.image = 'bad'")...))
	return s, good
}

func TestNothingThatCameBeforeExcusesAnImageThatKillsAllocations(t *testing.T) {
	for name, before := range map[string]func(*scenario){
		"one crash": func(s *scenario) { s.Nomad.Crash("shop"); s.run(time.Hour) },
		"a good roll": func(s *scenario) {
			s.reload(web(onChange, newImage))
			s.within(time.Hour, "it has rolled", func() bool { return s.withImage("new") == 8 && s.withImage("old") == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, good := givenCrashingImage(t, before, onChange)
			s.run(3 * time.Hour)
			s.wantAtMost("good servers that are gone", len(good)-kept(good), 4)
		})
	}
}

func TestASecondTryOfAnImageThatKillsAllocationsCostsOneServerAtMost(t *testing.T) {
	newer := func(s *scenario) { s.reload(web(onChange, "server.image = 'newer'")) }
	for name, again := range map[string]func(*scenario){
		"retry":                  func(s *scenario) { s.followAdvice(status.Retry, "web") },
		"new image":              newer,
		"failover and new image": func(s *scenario) { s.failOver(); s.run(2 * time.Hour); newer(s) },
	} {
		t.Run(name, func(t *testing.T) {
			s, good := givenCrashingImage(t, nil, onChange)
			s.run(2 * time.Hour)
			left := kept(good)
			again(s)
			s.run(6 * time.Hour)
			s.wantAtMost("further good servers that are gone", left-kept(good), 1)
		})
	}
}

func TestAShrinkRemovesTheServersOnWhichServicesDieAndNoOthers(t *testing.T) {
	for _, image := range []string{"server.image = 'old'", newImage} {
		t.Run(image, func(t *testing.T) {
			s := given(t, web(halfHourHold, paidHour))
			good := s.proven(4)
			s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 6000})
			s.run(time.Hour)
			s.dieOnNewServers(3 * time.Minute)
			s.reload(web(halfHourHold, paidHour, image))
			s.load(8)
			s.Nomad.Scale("shop", 8)
			s.run(3 * time.Hour)
			s.load(2)
			s.Nomad.Scale("shop", 2)
			s.run(5 * time.Hour)
			s.wantServers(4)
			s.wantNumber("good servers", kept(good), 4)
			s.wantProblem(status.ProblemRemovalBlocked, "allocations crash on new servers", "`autoscaled retry web`")

			s.run(18 * time.Hour)
			s.wantServers(2)
		})
	}
}

// By then the service waits out a long back-off, and is not healthy anywhere else.
func TestALateRollbackRemovesTheServersOnWhichServicesDie(t *testing.T) {
	s := given(t, web(onChange))
	s.proven(8)
	s.Nomad.Submit(Job{Name: "shop", Count: 8, CPU: 100, MemoryMB: 6000})
	s.dieOn(3*time.Minute, func(m *Machine) bool { return m.Image == "new" })
	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)
	s.reload(web(onChange))
	s.within(6*time.Hour, "all serve on the good image", func() bool { return s.withImage("new") == 0 && s.Nomad.Serving("shop") == 8 })
}

// Three tasks restart on a server that was bought for the day's peak, and is long gone when an old one reaches max_age.
func TestCrashesOnAServerOfAPeakStopNoLaterRoll(t *testing.T) {
	s := given(t, web("replace.max_age = '12h'"))
	s.config.Interval = 15 * time.Second
	old := s.proven(2)
	s.run(2 * time.Hour)
	peak := s.proven(3)[2]
	for _, job := range []string{"a", "b", "c"} {
		s.place(peak, Job{Name: job, CPU: 100})
		s.run(2 * time.Minute)
		s.restartTask(job, peak, 17*time.Second)
	}
	s.run(time.Hour)
	s.load(2)
	s.run(12 * time.Hour)
	s.wantNumber("old servers, while the crashes count", kept(old), 2)
	s.run(14 * time.Hour)
	s.wantNumber("old servers", kept(old), 0)
}

func TestARollThatCrashesHaveStoppedStaysStoppedUnderANewLeader(t *testing.T) {
	s, good := givenCrashingImage(t, nil, onChange)
	s.config.Interval = 30 * time.Second
	s.run(2 * time.Hour)
	left := kept(good)
	s.failOver()
	s.run(26 * time.Hour)
	s.wantNumber("good servers", kept(good), left)
	s.wantProblem(status.ProblemRollStopped)
}

func TestOneRestartOfDockerOnANewServerHoldsNoScaleIn(t *testing.T) {
	s := given(t, web())
	s.proven(5)
	s.run(2 * time.Hour)
	peak, jobs := s.proven(6)[5], []string{"a", "b", "c"}
	for _, job := range jobs {
		s.place(peak, Job{Name: job, CPU: 100})
	}
	s.run(time.Minute)
	for _, job := range jobs {
		s.restartTask(job, peak, 17*time.Second)
	}
	s.run(5 * time.Minute)
	s.load(2)
	s.run(30 * time.Minute)
	s.wantServers(2)
}
