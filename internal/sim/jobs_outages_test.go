package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/status"
)

// cpu is the percent of its CPU that each allocation of app uses, at a load that so many carry at 70%.
func (s *scenario) cpu(load float64) float64 {
	if serving := s.Nomad.Serving("app"); serving > 0 {
		return min(100, 70*load/float64(serving))
	}
	return 0
}

// keepsServing wants so many to serve from half a minute on, for half an hour.
func (s *scenario) keepsServing(needed int) {
	s.t.Helper()
	s.run(30 * time.Second)
	s.throughout(30*time.Minute, fmt.Sprint(needed, " serve"), func() bool { return s.Nomad.Serving("app") >= needed })
}

// givenIngress has three sound servers for app, behind a balancer and two servers of the group edge.
func givenIngress(t *testing.T, scaling string) (s *scenario, servers, edge []*Machine) {
	s = given(t, web(balanced), group("edge", "max = 2", "nomad.node_pool = 'edge'"), managed, scaling)
	s.reads("edge", 2)
	return s, s.servers(3), []*Machine{s.AddServer("edge", "", 5*time.Hour), s.AddServer("edge", "", 5*time.Hour)}
}

func TestAJobDoesNotShrinkOnAnAverageThatStillShowsAnOutage(t *testing.T) {
	const threshold = "[job.app]\nmin = 1\nmax = 20\npolicy.load = { kind = 'threshold', query = 'busy', above = 80, below = 30, step = '50%' }"
	for name, scaling := range map[string]string{"block": jobsOn, "threshold": threshold} {
		for _, fault := range []string{"ingress lost", "checks fail"} {
			t.Run(name+"/"+fault, func(t *testing.T) {
				s, servers, edge := givenIngress(t, scaling)
				s.submit(small, 12, usualBlock)
				load := 11.5
				s.averaged(time.Minute, func() float64 { return s.cpu(load) })
				s.run(10 * time.Minute)
				for _, m := range servers {
					m.Sick = fault == "checks fail"
				}
				if fault == "ingress lost" {
					silence(edge...)
				}
				s.run(time.Minute)
				load = 0.1
				s.run(20*time.Minute + 55*time.Second) // balancers are read once a minute
				for _, m := range slices.Concat(servers, edge) {
					m.Sick = false
					m.Node.Revive()
				}
				load = 11.5
				s.keepsServing(12)
				s.wantScaled()
			})
		}
	}
}

// Traffic stops when the ingress does, which is 20 s before Nomad calls its nodes down.
func TestAScaleInFromJustBeforeAnOutageIsTakenBack(t *testing.T) {
	s, _, edge := givenIngress(t, jobsOn)
	load, app := 11.5, small
	app.Busy = func(time.Duration) *float64 { return new(s.cpu(load)) }
	s.submit(app, 12, scalingBlock(1, 20, onCPU))
	s.run(10 * time.Minute)
	silence(edge...)
	load = 0.1
	s.run(3 * time.Minute)
	s.wantScaled(1, 12)
	reviveAll(edge...)
	load = 11.5
	s.keepsServing(12)
	load = 1.5
	s.within(time.Minute, "it follows its load again", s.counts(2))
}

func TestAnOutageTakesBackNeitherAnEarlierScaleInNorAPin(t *testing.T) {
	for name, lower := range map[string]func(*scenario){
		"earlier": func(s *scenario) { s.need(4); s.run(7 * time.Minute) },
		"pin": func(s *scenario) {
			s.command(status.Command{Kind: status.Pin, Target: "app", Size: 4, For: 20 * time.Second})
			s.need(4)
			s.run(30 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, edge := givenIngress(t, jobsOn)
			s.submit(small, 12, usualBlock)
			s.run(10 * time.Minute)
			lower(s)
			silence(edge...)
			s.run(5 * time.Minute)
			s.wantScaled(4)
		})
	}
}

// One server is away for three minutes, and the others have no room for its allocations. The load never changes.
func TestALostServerDoesNotLowerTheCount(t *testing.T) {
	for servers, window := range map[int]time.Duration{3: time.Minute, 1: 5 * time.Minute} {
		t.Run(fmt.Sprint("one of ", servers), func(t *testing.T) {
			s := given(t, web(fmt.Sprint("max = ", servers)), jobsOn)
			all := s.servers(servers)
			s.submit(Job{Name: "app", CPU: 100, MemoryMB: 8000 / (12 / servers)}, 12, usualBlock)
			s.averaged(window, func() float64 { return s.cpu(11.2) })
			s.run(10 * time.Minute)
			all[0].Reboot(3 * time.Minute)
			s.run(3 * time.Minute)
			s.keepsServing(12)
		})
	}
}

// A pin starts no cooldown, and the average still shows the twenty.
func TestAPinsScaleInIsNotCountedTwice(t *testing.T) {
	s := givenJob(t, 20, usualBlock)
	s.run(time.Second)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 20})
	s.averaged(time.Minute, func() float64 { return s.cpu(7.5) })
	s.run(10 * time.Minute)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 8})
	s.run(15 * time.Second)
	s.command(status.Command{Kind: status.Unpin, Target: "app"})
	s.keepsServing(8)
}

func TestAnOutageThatTheDaemonCouldNotFollowDoesNotShrinkAJobAsItEnds(t *testing.T) {
	nomadDown := func(s *scenario) { s.always(Fate{Err: errDown}, OpNomad, OpScale) }
	for name, c := range map[string]struct{ during, after func(*scenario) }{
		"a restart just after":    {func(*scenario) {}, func(s *scenario) { s.run(15 * time.Second); s.restart() }},
		"the daemon is down":      {func(s *scenario) { s.runner.Kill() }, func(s *scenario) { s.restart() }},
		"Nomad is down":           {nomadDown, func(s *scenario) { s.fate = nil }},
		"Nomad goes down later":   {func(s *scenario) { s.run(time.Minute); nomadDown(s) }, func(s *scenario) { s.fate = nil }},
		"Nomad is slow to notice": {func(*scenario) {}, func(*scenario) {}},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, edge := givenIngress(t, jobsOn)
			if name == "Nomad is slow to notice" {
				s.Nomad.Heartbeat = 5 * time.Minute
			}
			s.submit(small, 12, usualBlock)
			load := 11.5
			s.averaged(time.Minute, func() float64 { return s.cpu(load) })
			s.run(10 * time.Minute)
			silence(edge...)
			load = 0.1
			c.during(s)
			s.run(8 * time.Minute)
			reviveAll(edge...)
			load = 11.5
			c.after(s)
			s.keepsServing(12)
		})
	}
}

func TestAThresholdDoesNotCountTheSamplesOfAnOutage(t *testing.T) {
	s, _, edge := givenIngress(t, jobsOn)
	s.submit(small, 12, scalingBlock(1, 20, check("low", "busy", "threshold", `"upper_bound": 30, "percentage": -50`, `"query_window": "10m"`)))
	load := 11.5
	s.averaged(time.Minute, func() float64 { return s.cpu(load) })
	s.run(15 * time.Minute)
	silence(edge...)
	load = 0.1
	s.run(3 * time.Minute)
	reviveAll(edge...)
	load = 11.5
	s.keepsServing(12)
}

func TestAnOutageDoesNotTakeBackAllocationsThatNeverRan(t *testing.T) {
	s, _, edge := givenIngress(t, jobsOn)
	s.Nomad.Submit(queued("app", 6))
	s.reads("app", 9)
	s.run(30 * time.Minute)
	silence(edge...)
	s.run(time.Minute)
	s.reads("app", 1)
	s.run(30 * time.Second)
	s.Nomad.Crash("app")
	s.run(10 * time.Minute)
	s.wantScaled(9, 6)
}

func TestOutagesThatRecurHoldAScaleInWithAProblemAndNoLoop(t *testing.T) {
	for _, period := range []time.Duration{5 * time.Minute, 9 * time.Minute} {
		t.Run(period.String(), func(t *testing.T) {
			s, _, edge := givenIngress(t, jobsOn)
			s.submit(small, 12, usualBlock)
			s.every(period, func() {
				silence(edge...)
				s.After(70*time.Second, func() { reviveAll(edge...) })
			})
			s.run(period + time.Minute)
			s.need(2)
			s.run(2 * time.Hour)
			s.wantProblem(status.ProblemRemovalBlocked, "job app", "outage")
			s.wantAtMost("scale calls", s.count(OpScale), 2)
		})
	}
}

func TestAnOutageLastsWhileTheCloudCannotBeRead(t *testing.T) {
	withAndWithout(t, "restart", func(t *testing.T, restart bool) {
		s, servers, _ := givenIngress(t, jobsOn)
		s.submit(small, 12, usualBlock)
		s.run(10 * time.Minute)
		for _, m := range servers {
			m.Sick = true
		}
		s.run(2 * time.Minute)
		s.always(Fate{Err: errDown}, OpList, OpGet, OpCatalog, OpBalancer)
		if restart {
			s.restart()
		}
		s.need(1)
		s.run(90 * time.Minute)
		s.wantScaled()
		s.want(len(s.job().Problems) == 0, "nothing advises a lower count")
	})
}

func TestAScaleInFromJustBeforeTheDaemonWentDownIsTakenBack(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.run(10 * time.Minute)
	s.need(1)
	s.run(15 * time.Second)
	s.runner.Kill()
	s.run(20 * time.Minute)
	s.restart()
	s.run(time.Minute)
	s.wantScaled(1, 12)
}

// The state could not be saved for hours, so the next start takes those for a time without a daemon.
func TestAScaleInThatADaemonMadeLongAfterItsLastSaveIsNotTakenBack(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.run(10 * time.Minute)
	s.always(Fate{Err: errDown}, OpSave)
	s.run(time.Hour)
	s.need(2)
	s.run(time.Hour)
	s.fate = nil
	s.restart()
	s.run(10 * time.Minute)
	s.wantScaled(2)
}

func TestALongOutageOfNomadAdvisesNoLowerCount(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.run(10 * time.Minute)
	s.always(Fate{Err: errDown}, OpNomad, OpScale)
	s.run(time.Minute)
	s.need(4)
	s.run(70 * time.Minute)
	s.want(len(s.job().Problems) == 0, "the job has no problem")
}
