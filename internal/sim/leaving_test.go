package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

const oldestFirst = "scale_in.select = 'oldest'"

func TestReturningDemandCancelsADrainAndCreatesTheRestAtOnce(t *testing.T) {
	s := given(t, web(oldestFirst, "scale_in.drain_deadline = '1h'"))
	s.Nomad.DrainTime = 45 * time.Minute
	victim := s.servers(3)[0]
	s.load(2)
	s.within(time.Minute, "a drain starts", draining(victim))

	s.load(4)
	s.run(10 * time.Second)

	s.want(victim.Works(), "the leaving server is taken back")
	s.wantCalls(OpCreate, 1)
	s.run(time.Hour)
	s.wantServers(4)
	s.wantCalls(OpDelete, 0)
}

func TestASlowDrainIsTheOnlyOne(t *testing.T) {
	s := given(t, web())
	for _, m := range s.servers(4) {
		s.place(m, Job{Name: "on-" + m.Name, CPU: 500, Shutdown: 5 * time.Minute})
	}

	s.load(3)
	s.run(10 * time.Minute)

	s.wantCalls(OpDrain, 1)
	s.wantServers(3)
	s.wantNumber("nodes in Nomad", len(s.Nomad.Nodes()), 3)
}

func TestARemovalIsFinishedAfterAKillAtAnyOfItsWrites(t *testing.T) {
	restarts := map[string]func(*stage){"restart": (*stage).restart, "state lost": (*stage).restartWithoutState, "failover": (*stage).failOver}
	for name, restart := range restarts {
		for _, op := range []Op{OpLabel, OpMarkIneligible, OpDrain, OpDelete, OpPurge} {
			for when, arrives := range map[string]bool{"before": false, "after": true} {
				t.Run(name+" "+when+" "+string(op), func(t *testing.T) {
					s := given(t, web())
					s.servers(4)
					s.Nomad.Submit(Job{Name: "api", Count: 8, CPU: 500, Shutdown: 5 * time.Second})
					s.load(3)
					s.once(Fate{Crash: true, Arrives: arrives}, op)
					s.run(5 * time.Minute)
					s.want(!s.runner.Running(), "the scaler was killed")

					restart(s.stage)
					s.run(10 * time.Minute)

					s.wantCalls(OpDrain, 1)
					s.wantCalls(OpDelete, 1)
					s.wantCalls(OpCreate, 0)
					s.wantNumber("working servers", s.working(), 3)
					s.wantNumber("nodes in Nomad", len(s.Nomad.Nodes()), 3)
					s.wantRunning("api", 8)
				})
			}
		}
	}
}

func TestIgnoredSystemJobsDoNotHoldAServer(t *testing.T) {
	s := given(t, web(oldestFirst, "scale_in.ignore_system_jobs = true"))
	victim := s.servers(2)[0]
	s.place(victim, Job{Name: "api", CPU: 500, Shutdown: 20 * time.Second})
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100, Shutdown: time.Hour})

	s.load(1)

	s.within(2*time.Minute, "the server is deleted", gone(victim))
	s.wantRunning("api", 1)
}

func TestACompleteDrainIsNotAnEmptyNode(t *testing.T) {
	s := given(t, web(oldestFirst))
	victim := s.servers(2)[0]
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100, Shutdown: 3 * time.Minute})

	s.load(1)
	s.run(3 * time.Minute)

	s.want(victim.Node.drain.Status == fleet.DrainComplete && victim.Deleted.IsZero(), "the server outlasts its complete drain")
	s.within(time.Minute, "the server is deleted", gone(victim))
}

func TestADrainWhoseEndNomadMissesIsSentOnceMore(t *testing.T) {
	s := given(t, web(oldestFirst))
	victim := s.servers(2)[0]
	victim.DrainEndMissed = true

	s.load(1)

	s.within(2*time.Minute, "the server is deleted", gone(victim))
	s.wantCalls(OpDrain, 2)
}

func TestADrainThatNeverEndsIsFlaggedAndHoldsUpNothingElse(t *testing.T) {
	s := given(t, web(oldestFirst, "scale_in.max_step = 3"))
	servers := s.servers(6)
	s.place(servers[0], Job{Name: "stubborn", CPU: 500, Shutdown: Forever})

	s.load(3)
	s.run(25 * time.Minute)

	s.want(servers[0].Exists() && !servers[1].Exists() && !servers[2].Exists(), "only the stuck server remains of the three")
	s.wantProblem(status.ProblemDrainStuck, servers[0].Name)
	s.load(6)
	s.within(2*time.Minute, "the group grows again", func() bool { return s.working() == 6 })
}

func TestAServerWithOnlySystemJobsGoesBeforeOneWithBatchWork(t *testing.T) {
	s := given(t, web())
	servers := s.servers(2)
	s.place(servers[0], Job{Name: "report", Type: fleet.Batch, CPU: 100, Runtime: time.Hour})
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 500})

	s.load(1)

	s.within(2*time.Minute, "the server without batch work is deleted", gone(servers[1]))
	s.want(servers[0].Works(), "the other works on")
}

func TestBatchWorkIsWaitedForUnlessTheOperatorSaysStop(t *testing.T) {
	for batch, wantCut := range map[string]int{"wait": 0, "stop": 1} {
		t.Run(batch, func(t *testing.T) {
			s := given(t, web("scale_in.batch = '"+batch+"'"))
			victim := s.servers(1)[0]
			s.place(victim, Job{Name: "report", Type: fleet.Batch, CPU: 100, Runtime: time.Hour})

			s.load(0)
			s.run(14 * time.Minute)
			s.want(!victim.Node.eligible && victim.Exists(), "the node is ineligible, and kept")
			s.wantRunning("report", 1)

			s.within(50*time.Minute, "the server is deleted", gone(victim))
			s.wantNumber("batch allocations cut short", s.Nomad.job("report").cut, wantCut)
		})
	}
}

func TestServersThatOnlyWaitForBatchWorkDoNotUseUpTheStep(t *testing.T) {
	s := given(t, web("scale_in.max_step = 1"))
	s.servers(3)
	s.Nomad.Submit(Job{Name: "report", Type: fleet.Batch, Count: 3, CPU: 8000, Runtime: time.Hour})

	s.load(0)
	s.run(5 * time.Minute)

	s.wantNumber("servers open to new work", s.working(), 0)
	s.wantRunning("report", 3)
}

func TestWorkThatWouldNotFitKeepsItsServersAndIsNamed(t *testing.T) {
	s := given(t, web())
	s.servers(3)
	s.Nomad.Submit(Job{Name: "consul", Count: 3, CPU: 100, DistinctHosts: true})

	s.load(2)
	s.run(time.Hour)

	s.wantNumber("writes", len(s.writes), 0)
	s.wantLimit(status.LimitNoFit)
	s.wantBlocker("consul")

	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 1})
	s.run(time.Hour)
	s.wantNumber("writes under a pin", len(s.writes), 0)
}

func TestAnotherServerLeavesWhenTheFirstChoiceCannot(t *testing.T) {
	s := given(t, web(oldestFirst, "server.locations = ['fsn1', 'nbg1']", "server.spread = false", "nomad.datacenter = '${autoscaled.location}'"))
	needed := s.AddServer("web", "nbg1", 9*time.Hour)
	s.servers(2)
	s.Nomad.Submit(Job{Name: "db", Count: 1, CPU: 100, Datacenter: "nbg1"})

	s.load(2)
	s.run(5 * time.Minute)

	s.wantServers(2)
	s.want(needed.Works(), "the only server that can run the job stays")
}

func TestTwoGroupsDoNotCountOnEachOthersLeavingNodes(t *testing.T) {
	s := given(t, web(), group("api"))
	s.servers(1)
	s.AddServer("api", "", time.Hour)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 1000})

	s.load(0)
	s.reads("api", 0)

	s.throughout(10*time.Minute, "the job is never wholly stopped", func() bool { return s.Nomad.job("shop").live > 0 })
	s.wantNumber("nodes in Nomad", len(s.Nomad.Nodes()), 1)
	s.wantRunning("shop", 2)
}

func TestADrainIsCancelledWhenItsWorkFindsNoPlaceAndIsNotRetriedAtOnce(t *testing.T) {
	s := given(t, web(oldestFirst, "scale_in.hold = '10m'"))
	servers := s.servers(2)
	s.place(servers[0], Job{Name: "api", CPU: 2000, Shutdown: time.Minute})
	servers[1].Node.Cordon()
	s.Nomad.Scale("api", 3)
	servers[1].Node.Uncordon()
	s.load(1)
	s.within(11*time.Minute, "a drain starts", draining(servers[0]))

	s.Nomad.Submit(Job{Name: "hog", Count: 1, CPU: 7500})

	s.within(2*time.Minute, "the server is taken back", servers[0].Works)
	s.wantRunning("api", 3)
	s.run(9 * time.Minute)
	s.wantCalls(OpDrain, 1)
}

func TestShrinkingKeepsLocationsEven(t *testing.T) {
	s := given(t, web(oldestFirst, "server.locations = ['fsn1', 'nbg1']"))
	lone := s.AddServer("web", "nbg1", 9*time.Hour)
	s.servers(3)

	s.load(2)
	s.run(5 * time.Minute)

	s.wantServers(2)
	s.want(lone.Works(), "the server in nbg1 stays")
}

func TestAnOperatorsDrainStandsAndItsNodeDoesNotCount(t *testing.T) {
	s := given(t, web())
	s.Nomad.DrainTime = 20 * time.Minute
	theirs := s.servers(3)[0]
	s.run(time.Minute)
	s.drain(theirs, time.Hour)

	s.load(4)
	s.run(2 * time.Hour)

	s.wantCalls(OpCreate, 2)
	s.wantPhase(theirs, fleet.Cordoned)
	s.want(!slices.ContainsFunc(s.writes, func(w write) bool { return w.machine == theirs }), "their server is never touched")
}

func TestAnOperatorsDrainOfALeavingServerIsNotCancelled(t *testing.T) {
	s := given(t, web())
	theirs := s.servers(1)[0]
	s.place(theirs, Job{Name: "report", Type: fleet.Batch, CPU: 100, Runtime: time.Hour})
	s.load(0)
	s.run(time.Minute)
	s.want(!theirs.Leaving.IsZero(), "the server is leaving")
	s.drain(theirs, 0)

	s.load(1)
	s.run(10 * time.Minute)

	s.want(theirs.Node.draining(), "their drain goes on")
	s.wantCalls(OpCreate, 1)
}

func TestTheDaemonsOwnServerStays(t *testing.T) {
	s := given(t, web(oldestFirst))
	own := s.servers(3)[0]
	s.runOn(own)

	s.load(0)
	s.run(10 * time.Minute)

	s.wantServers(1)
	s.want(own.Works(), "the daemon's server works on")
}

func TestARefusedDeleteIsRetriedAndShownAsFailing(t *testing.T) {
	s := given(t, web(oldestFirst))
	victim := s.servers(2)[0]
	s.always(Fate{Err: errRefused}, OpDelete)

	s.load(1)
	s.run(20 * time.Minute)

	s.wantProblem(status.ProblemDeleteFailing, victim.Name)
	s.want(s.shown(victim).Error != "", "the server shows the error")
	s.want(!slices.ContainsFunc(s.events, func(e status.Event) bool { return e.Action == status.Delete && e.Outcome == status.Done }), "no delete is called done")
	s.wantCalls(OpPurge, 0)

	s.fate = nil
	s.within(20*time.Minute, "the server is deleted", gone(victim))
}

func TestWhatADeleteLeavesBehindIsRemovedToo(t *testing.T) {
	s := given(t, web(oldestFirst))
	victim := s.servers(2)[0]
	victim.LeavesResources = true

	s.load(1)

	s.within(5*time.Minute, "nothing is left of the server", gone(victim))
	s.wantCalls(OpDelete, 2)
}

func TestProtectedServersAreNeitherChosenNorRepairedNorReplaced(t *testing.T) {
	ways := map[string]func(*scenario, *Machine){
		"label": (*scenario).protectByLabel, "cloud": (*scenario).protectInCloud, "node": (*scenario).protectNode,
		"job": func(s *scenario, m *Machine) { s.place(m, Job{Name: "db", CPU: 100, Protected: true}) },
		"command": func(s *scenario, m *Machine) {
			s.run(time.Second)
			s.command(status.Command{Kind: status.Protect, Target: m.Name})
		},
	}
	for way, protect := range ways {
		t.Run(way, func(t *testing.T) {
			s := given(t, web(oldestFirst))
			kept := s.servers(3)[0]
			protect(s, kept)

			s.load(0)
			s.run(10 * time.Minute)
			s.wantServers(1)
			s.wantLimit(status.LimitProtected)

			s.load(1)
			s.reload(web("replace.max_age = '4h'"))
			s.run(time.Hour)
			s.want(kept.Works(), "it is not replaced")
			s.wantCalls(OpCreate, 0)

			if way != "job" { // a node that is down has lost its jobs
				kept.Node.Silence()
				s.run(time.Hour)
				s.want(kept.Exists(), "it is not repaired")
			}
		})
	}
}

func TestProtectionThatComesDuringADrainStopsTheDelete(t *testing.T) {
	s := given(t, web(oldestFirst))
	s.Nomad.DrainTime = 5 * time.Second
	victim := s.servers(2)[0]
	s.load(1)
	s.within(time.Minute, "a drain starts", draining(victim))

	s.protectByLabel(victim)
	s.run(10 * time.Minute)

	s.want(victim.Works(), "the protected server is back at work")
}

func TestPlainServersLeaveWithoutNomad(t *testing.T) {
	s := given(t, web("nomad.enabled = false"))
	s.load(3)
	s.run(time.Minute)
	s.wantNumber("working servers", s.working(), 3)

	s.load(1)
	s.run(3 * time.Minute)

	s.wantServers(1)
	s.wantCalls(OpDrain, 0)
}

func TestAMarkWhoseReplyIsLostCostsNoSecondServer(t *testing.T) {
	s := given(t, web("nomad.enabled = false"))
	s.cloud.Lag = 40 * time.Second
	s.servers(3)
	s.once(Fate{Err: errLost, Arrives: true}, OpLabel)

	s.load(2)
	s.run(10 * time.Minute)

	s.wantCalls(OpLabel, 1)
	s.wantServers(2)
}

func TestSelectEmptyRemovesOnlyServersWithoutAllocations(t *testing.T) {
	s := given(t, web("scale_in.select = 'empty'"))
	servers := s.servers(3)
	s.place(servers[0], Job{Name: "api", CPU: 100})
	s.place(servers[2], Job{Name: "shop", CPU: 100})
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100})

	s.load(1)
	s.run(10 * time.Minute)

	s.want(servers[0].Works() && !servers[1].Exists() && servers[2].Works(), "only the empty server is gone")
}

func TestAServerThatFailsItsChecksIsTakenBackRatherThanBoughtAgain(t *testing.T) {
	s := given(t, web(balanced), managed)
	sick := s.servers(3)[0]
	sick.Sick = true
	s.place(sick, Job{Name: "report", Type: fleet.Batch, CPU: 100, Runtime: time.Hour})
	s.run(5 * time.Minute)
	s.load(2)
	s.within(time.Minute, "it is leaving", func() bool { return !sick.Leaving.IsZero() })

	s.load(3)
	s.run(time.Minute)

	s.want(sick.Works(), "it takes allocations again")
	s.wantCalls(OpCreate, 0)
}

func TestAServerThatWaitsForBatchAllocationsSaysSoAndCostsNoCalls(t *testing.T) {
	s := given(t, web())
	busy := s.servers(1)[0]
	s.place(busy, Job{Name: "report", Type: fleet.Batch, CPU: 100, Runtime: time.Hour})

	s.load(0)
	s.run(30 * time.Minute)

	s.want(strings.Contains(s.shown(busy).Detail, "1 batch allocation"), "it says what it waits for")
	s.want(!slices.ContainsFunc(s.events, func(e status.Event) bool { return e.Action == status.Drain }), "no drain is tried")
}

func TestAServerThatWasChosenBeforeItWasProvenIsNotCalledBackForBecomingSo(t *testing.T) {
	s := given(t, web("balancers = ['lb']", "trial = '10m'", "scale_in.select = 'oldest'"), "[balancer.lb]\nexisting = 'lb'\nconnection_grace = '5m'")
	s.load(1)
	s.run(5 * time.Minute)
	s.load(2)
	s.run(4 * time.Minute)
	s.load(1)
	s.within(7*time.Minute, "the first server is gone", gone(s.bought()[0]))
}

func TestSelectEmptyDrainsNothingThatLandsDuringTheMark(t *testing.T) {
	for _, op := range []Op{OpLabel, OpMarkIneligible} {
		t.Run(string(op), func(t *testing.T) {
			pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
				s := given(t, web("scale_in.select = 'empty'"))
				old := s.servers(2)
				s.place(old[0], Job{Name: "other", CPU: 100, MemoryMB: 100})
				s.run(time.Minute)
				pause(s)
				s.once(Fate{There: 20 * time.Second}, op)
				s.load(1)
				s.run(15 * time.Second)
				s.place(old[1], Job{Name: "game", CPU: 100, MemoryMB: 100})
				s.want(old[1].Node.hasAllocations(), "story: it has landed")
				s.run(20 * time.Minute)
				s.wantCalls(OpDrain, 0)
			})
		})
	}
}

func (s *scenario) anyProblem() bool { return len(allProblems(s.runner.Report())) > 0 }

func TestABalancerChangeThatHangsIsAProblem(t *testing.T) {
	s := given(t, web(balanced), existing)
	s.settled(3)
	s.cloud.Rewire = 24 * time.Hour
	s.load(2)
	s.run(6 * time.Hour)
	s.want(s.anyProblem() || len(s.cloud.Machines("web")) == 2, "a problem")
}
