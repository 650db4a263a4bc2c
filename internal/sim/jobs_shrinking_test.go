package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

func givenTwoMembers(t *testing.T, parts ...string) (*scenario, []*Machine) {
	s := given(t, append(parts, managed, jobsOn)...)
	s.cloud.Balancers["front"].Service = "app"
	s.cloud.Probe = 15 * time.Second
	servers := s.servers(2)
	app := queued("app", 1)
	app.MemoryMB = 500
	s.placeOn(servers[:1], app)
	servers[0].Node.eligible = false
	s.Nomad.Scale("app", 2)
	servers[0].Node.eligible = true
	s.reads("app", 2)
	return s, servers
}

// One member fails the balancer's checks. A scale-in would keep only the allocation on that one.
func TestAScaleInDoesNotKeepOnlyTheAllocationOnASickServer(t *testing.T) {
	for name, later := range map[string]float64{"control": 2, "shrinks": 1} {
		t.Run(name, func(t *testing.T) {
			s, servers := givenTwoMembers(t, web(balanced, "min = 2"))
			s.run(10 * time.Minute)
			servers[1].Sick = true
			s.run(10 * time.Minute)
			s.reads("app", later)
			s.wantAMember()
		})
	}
}

// An allocation that keeps crashing 35 s after its start is ready for 5 s each time.
func TestAScaleInDoesNotKeepOnlyACrashLoop(t *testing.T) {
	for name, later := range map[string]float64{"control": 3, "shrinks": 1} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(), jobsOn)
			servers := s.servers(3)
			app := queued("app", 3)
			app.Port = 8080
			s.Nomad.Submit(app)
			s.reads("app", 3)
			s.run(10 * time.Minute)
			s.Nomad.MinHealthy = time.Minute // no deployment judges a rescheduled allocation
			servers[0].TasksCrash = true
			servers[0].Node.allocs[0].crash()
			s.run(20 * time.Minute)
			s.reads("app", later)
			none := 0
			for range 3 * 3600 {
				s.run(time.Second)
				if s.Nomad.Serving("app") == 0 {
					none++
				}
			}
			s.wantAtMost("seconds in which nothing serves", none, 0)
		})
	}
}

// wantAMember wants the balancer to have a healthy member throughout the next hour.
func (s *scenario) wantAMember() {
	s.t.Helper()
	s.throughout(time.Hour, "a member is healthy", func() bool {
		return slices.ContainsFunc(s.cloud.Machines("web"), func(m *Machine) bool { return m.In("front") && m.health("front") == fleet.Healthy })
	})
}

func givenASickMember(t *testing.T, before func(*scenario, []*Machine)) (*scenario, []*Machine) {
	s, servers := givenTwoMembers(t, web(balanced, "min = 2"))
	if before != nil {
		before(s, servers)
	}
	s.run(10 * time.Minute)
	servers[1].Sick = true
	s.run(10 * time.Minute)
	return s, servers
}

func TestAScaleInDoesNotTakeASickServerForABystander(t *testing.T) {
	for name, later := range map[string]float64{"control": 2, "shrinks": 1} {
		t.Run(name, func(t *testing.T) {
			s, _ := givenASickMember(t, func(s *scenario, servers []*Machine) { s.place(servers[0], database(1)) })
			s.reads("app", later)
			s.wantAMember()
		})
	}
}

func TestAHeldScaleInStaysHeldWhileHealthIsUnknown(t *testing.T) {
	for _, how := range []string{"one failed balancer read", "restart, cloud takes 1s", "failover, cloud takes 1s", "cordon"} {
		for name, later := range map[string]float64{"control": 2, "shrinks": 1} {
			t.Run(how+"/"+name, func(t *testing.T) {
				s, servers := givenASickMember(t, nil)
				s.reads("app", later)
				s.run(20 * time.Minute)
				s.wantScaled()
				switch how {
				case "one failed balancer read":
					s.once(Fate{Err: errUnavailable}, OpBalancer)
				case "restart, cloud takes 1s":
					s.always(Fate{Back: time.Second}, OpList, OpBalancer)
					s.restart()
				case "failover, cloud takes 1s":
					s.always(Fate{Back: time.Second}, OpList, OpBalancer)
					s.failOver()
				case "cordon":
					s.cordon(servers[1])
				}
				s.wantAMember()
			})
		}
	}
}

// No fault at all: a server has left the balancer and waits for batch, and the daemon restarts.
func TestAHeldScaleInOutlastsARestartWhileAServerLeaves(t *testing.T) {
	for _, how := range []string{"control", "restart"} {
		t.Run(how, func(t *testing.T) {
			s, servers := givenTwoMembers(t, web(balanced, "min = 1"))
			s.protectByLabel(servers[0])
			s.place(servers[1], Job{Name: "report", Type: fleet.Batch, Runtime: 3 * time.Hour})
			s.run(10 * time.Minute)
			s.load(1)
			s.within(5*time.Minute, "it leaves", func() bool { return !servers[1].In("front") })
			s.reads("app", 1)
			s.run(10 * time.Minute)
			s.always(Fate{Back: time.Second}, OpList, OpBalancer)
			if how == "restart" {
				s.restart()
			}
			s.wantAMember()
		})
	}
}

func TestANewDaemonDoesNotShrinkAJobDuringAnOutage(t *testing.T) {
	for _, how := range []string{"control", "restart", "failover"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web("max = 4"), jobsOn)
			servers := s.servers(4)
			s.submit(small, 10, usualBlock)
			s.run(10 * time.Minute)
			silence(servers[:2]...)
			s.run(2 * time.Minute)
			s.need(1)
			s.run(10 * time.Minute)
			s.wantScaled()
			s.always(Fate{Back: time.Second}, OpList)
			switch how {
			case "restart":
				s.restart()
			case "failover":
				s.failOver()
			}
			s.run(time.Minute)
			s.wantNumber("app's allocations that serve", s.Nomad.Serving("app"), 10)
		})
	}
}

// A job that steps down by one, with one allocation of twelve on a server that fails its checks.
func TestAJobStepsDownBesideAnUnreachableAllocation(t *testing.T) {
	checks := map[string]string{
		"no step limit":  onBusy,
		"max_scale_down": check("load", "busy", "target-value", `"target": 70, "max_scale_down": 1`),
		"threshold":      check("low", "busy", "threshold", `"upper_bound": 40, "delta": -1`),
	}
	for name, c := range checks {
		for _, how := range []string{"control", "sick", "leaving for batch"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				s := given(t, web(balanced, "min = 1"), managed, jobsOn)
				servers := s.servers(3)
				s.protectByLabel(servers[0])
				s.protectByLabel(servers[1])
				app := small
				app.Count, app.Scaling = 11, scalingBlock(1, 20, c)
				s.placeOn(servers[:2], app)
				servers[0].Node.eligible, servers[1].Node.eligible = false, false
				s.Nomad.Scale("app", 12)
				servers[0].Node.eligible, servers[1].Node.eligible = true, true
				s.place(servers[2], Job{Name: "report", Type: fleet.Batch, Runtime: 10 * time.Hour})
				s.need(12)
				s.run(10 * time.Minute)
				if how == "sick" {
					servers[2].Sick = true
				} else if how != "control" {
					s.load(2)
				}
				s.run(10 * time.Minute)
				s.need(2)
				s.run(2 * time.Hour)
				s.want(s.Nomad.Count("app") <= 6, fmt.Sprintf("it shrinks (count %d: %s; problems %v)", s.Nomad.Count("app"), s.job().Reason, allProblems(s.runner.Report())))
			})
		}
	}
}

// One allocation runs, and Nomad has marked it unhealthy, rightly.
func TestAScaleInDoesNotKeepOnlyAnUnhealthyAllocation(t *testing.T) {
	for name, later := range map[string]float64{"control": 3, "shrinks": 1} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(), jobsOn)
			s.servers(3)
			s.Nomad.Submit(queued("app", 2))
			s.reads("app", 2)
			s.run(10 * time.Minute)
			a := s.Nomad.job("app").allocs[0]
			a.doomed, a.health = true, fleet.Untested // it hangs: its checks fail, and its task lives
			s.reads("app", 3)
			s.run(5 * time.Minute)
			a.health, a.placed = fleet.Unhealthy, s.now // healthy_deadline
			a.node.changed()
			s.run(30 * time.Minute)
			s.reads("app", later)
			s.run(2 * time.Hour)
			s.want(s.Nomad.Serving("app") >= 1, fmt.Sprintf("one serves (%s; %v)", s.job().Reason, allProblems(s.runner.Report())))
		})
	}
}

// Four of eight allocations sit on a server that has left its balancer and waits for batch. Each check asks for five.
func TestAScaleInKeepsAsManyReachableAsAreNeeded(t *testing.T) {
	for name, c := range map[string]string{
		"no step limit":      check("queue", "app", "pass-through", ""),
		"max_scale_down = 1": check("queue", "app", "pass-through", `"max_scale_down": 1`),
		"max_scale_down = 3": check("queue", "app", "pass-through", `"max_scale_down": 3`),
		"threshold value":    check("night", "app", "threshold", `"upper_bound": 6, "value": 5`),
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(balanced, "min = 1"), managed, jobsOn)
			s.cloud.Balancers["front"].Service = "app"
			servers := s.servers(2)
			app := small
			app.Count, app.Scaling = 4, scalingBlock(1, 20, c)
			s.placeOn(servers[:1], app)
			servers[0].Node.eligible = false
			s.Nomad.Scale("app", 8)
			servers[0].Node.eligible = true
			s.protectByLabel(servers[0])
			s.place(servers[1], Job{Name: "report", Type: fleet.Batch, Runtime: 3 * time.Hour})
			s.reads("app", 8)
			s.run(10 * time.Minute)
			s.load(1)
			s.within(5*time.Minute, "it leaves its balancer", func() bool { return !servers[1].In("front") })
			s.reads("app", 5)
			s.run(2 * time.Hour)
			reachable := s.Nomad.job("app").count(func(a *alloc) bool { return a.serves() && a.node.Machine.In("front") })
			s.want(reachable >= 4, fmt.Sprintf("four take traffic (%d do)", reachable))
		})
	}
}

// The checked job is replaced by one of another name.
func TestASickServerIsNoBystanderAfterTheCheckedJobIsRenamed(t *testing.T) {
	s := given(t, web(balanced, "min = 2"), managed, jobsOn)
	s.cloud.Balancers["front"].Service = "old"
	s.cloud.Probe = 15 * time.Second
	servers := s.servers(2)
	s.Nomad.Submit(Job{Name: "old", Count: 2, CPU: 100, MemoryMB: 500, DistinctHosts: true})
	s.place(servers[0], database(1))
	s.run(10 * time.Minute)
	app := queued("app", 1)
	app.MemoryMB, app.DistinctHosts = 500, true
	s.placeOn(servers[:1], app)
	s.Nomad.Scale("app", 2)
	s.reads("app", 2)
	s.run(10 * time.Minute)
	s.cloud.Balancers["front"].Service = "app"
	s.Nomad.Stop("old")
	s.run(time.Hour)
	servers[1].Sick = true
	s.run(10 * time.Minute)
	s.reads("app", 1)
	s.wantAMember()
}

func TestAJobShrinksBesideADryGroupsBalancer(t *testing.T) {
	s := given(t, web(balanced, "dry_run = true"), managed, jobsOn)
	s.servers(3)
	s.submit(small, 10, usualBlock)
	s.run(10 * time.Minute)
	s.need(2)
	s.run(3 * time.Hour)
	s.want(s.Nomad.Count("app") == 2, "it shrinks")
}

func TestACloudThatCannotBeListedHoldsNoScaleIn(t *testing.T) {
	s := given(t, web(), jobsOn)
	s.servers(2)
	s.submit(small, 10, usualBlock)
	s.run(10 * time.Minute)
	s.always(Fate{Err: errUnavailable}, OpList)
	s.restart()
	s.need(2)
	s.within(time.Minute, "it shrinks", s.counts(2))
}
