package sim

import (
	"strings"
	"testing"
	"time"

	"autoscaled/internal/status"
)

func TestAFailoverDoesNotLiftTheRepairPauseOnceTheNodesAreCollected(t *testing.T) {
	s := given(t, web(balanced, "max = 4"), managed)
	s.load(4)
	s.run(time.Hour)
	for _, m := range s.bought() {
		m.Node.Silence()
		s.After(time.Minute, m.Node.purge)
	}
	s.run(30 * time.Minute)

	s.failOver()
	s.run(time.Hour)

	s.wantCalls(OpDelete, 0)
	s.wantProblem(status.ProblemRepairPaused)
}

func TestTurningNomadOnDeletesNoPlainServerEvenAfterAFailover(t *testing.T) {
	s := given(t, web(plain, balanced, "max = 4"), managed)
	s.load(4)
	s.run(time.Hour)

	s.reload(web(balanced, "max = 4"), managed)
	s.run(time.Minute)
	s.failOver()
	s.run(time.Hour)

	s.wantCalls(OpDelete, 0)
}

func TestEndingAPauseAfterMaintenanceDoesNotLiftTheRepairPause(t *testing.T) {
	s := given(t, web("max = 4"))
	servers := s.servers(4)
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Pause, All: true})
	for _, m := range servers {
		m.Node.Silence()
	}
	s.run(20 * time.Minute)

	done, _ := s.runner.Execute(status.Command{Kind: status.Resume, All: true})
	s.run(10 * time.Minute)
	s.want(strings.Contains(done, "Repair stays paused in web"), "the reply tells of the repair pause: "+done)
	s.wantCalls(OpDelete, 0)

	s.command(status.Command{Kind: status.Resume, Target: "web"})
	s.run(5 * time.Minute)
	s.wantCalls(OpDelete, 4)
}

func TestALocationWhoseServersNeverJoinGivesWayToAnother(t *testing.T) {
	s := given(t, web(twoDatacenters))
	s.servers(4)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = m.Location == "nbg1" }

	s.load(7)
	s.run(30 * time.Minute)

	s.wantNumber("working servers", s.working(), 7)
	s.wantCalls(OpCreate, 6)
}

func TestACorrectedLocationEndsTheBackOffAfterFailedJoins(t *testing.T) {
	s := given(t, web("server.locations = ['nbg1']"))
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = m.Location == "nbg1" }
	s.load(3)
	s.run(135 * time.Minute)

	s.reload(web())
	s.run(15 * time.Minute)

	s.wantNumber("working servers", s.working(), 3)
}

func TestTheLastNodeToComeBackFromAnOutageGetsRepairAfterAnew(t *testing.T) {
	s := given(t, web("max = 3"))
	servers := s.servers(3)
	s.run(time.Minute)
	silence(servers...)
	s.run(time.Hour)

	servers[0].Node.Revive()
	servers[1].Node.Revive()
	s.run(9 * time.Minute)
	s.wantCalls(OpDelete, 0)

	s.within(3*time.Minute, "the third is repaired", gone(servers[2]))
}

func TestAnOutageOfTheWholeInstallationSparesAGroupOfOne(t *testing.T) {
	for name, strike := range map[string]func(*scenario){
		"all nodes down": func(s *scenario) { silence(s.cloud.ledger...) },
		"Nomad wiped":    func(s *scenario) { s.Nomad.Wipe() },
		"Nomad wiped, and the state lost": func(s *scenario) {
			s.Nomad.Wipe()
			s.restartWithoutState()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web("max = 2"), group("big", "min = 6", "max = 6"))
			only := s.servers(1)[0]
			for range 6 {
				s.AddServer("big", "", 5*time.Hour)
			}
			s.reads("big", 6)
			s.run(5 * time.Minute)
			s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }

			strike(s)
			s.run(3 * time.Hour)

			s.want(only.Exists(), "the only server of its group is kept")
			s.wantProblem(status.ProblemRepairPaused)
		})
	}
}

func TestADownNodeThatIsHealthyInItsBalancerIsKeptUntilARepair(t *testing.T) {
	s := given(t, web(balanced), managed)
	lost := s.servers(4)[0]
	s.run(5 * time.Minute)

	lost.Node.Silence()
	s.run(time.Hour)
	s.want(member(lost), "it still answers its traffic")
	s.wantProblem(status.ProblemRepairPaused, "autoscaled repair")

	s.command(status.Command{Kind: status.Repair, Target: lost.Name})
	s.within(5*time.Minute, "it is deleted", gone(lost))
}

func TestScaleInWaitsDuringAnOutage(t *testing.T) {
	s := given(t, web("max = 9", halfHourHold))
	servers := s.servers(9)
	s.run(5 * time.Minute)
	silence(servers[:4]...)
	s.run(2 * time.Minute)

	s.load(2)
	s.run(3 * time.Hour)
	s.wantCalls(OpDelete, 0)

	for _, m := range servers[:4] {
		m.Node.Revive()
	}
	s.run(time.Hour)
	s.wantServers(2)
}

func TestARollWaitsDuringAnOutage(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(6)
	silence(old[:3]...)
	s.run(2 * time.Minute)

	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)

	s.wantNumber("old servers", kept(old), 6)
}

func TestReplacementsDoNotDiluteAnOutage(t *testing.T) {
	for name, upset := range map[string]func(*stage){"as it is": func(*stage) {}, "state lost": (*stage).restartWithoutState, "failover": (*stage).failOver} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web("max = 20"))
			servers := s.servers(6)
			s.run(time.Minute)
			silence(servers[:3]...)
			s.run(time.Hour)
			s.wantNumber("working servers", s.working(), 6)

			upset(s.stage)
			s.run(time.Hour)
			s.wantNumber("old servers", kept(servers), 6)

			s.followAdvice(status.Repair, "web")
			s.run(15 * time.Minute)
			s.wantServers(6)
		})
	}
}

func TestServersThatAreAllOffGoOneAtATimeAsTheirReplacementsWork(t *testing.T) {
	s := given(t, web("max = 8"))
	old := s.servers(8)
	s.run(time.Minute)
	s.cloud.SoldOut[firstChoice] = true

	for _, m := range old {
		m.PowerOff()
	}
	s.run(6 * time.Hour)
	s.wantAtMost("deletes", s.count(OpDelete), 1)

	clear(s.cloud.SoldOut)
	s.within(3*time.Hour, "all are replaced", func() bool { return s.working() == 8 })
}

func TestScaleInWaitsSixHoursWhileEveryMemberFailsItsChecks(t *testing.T) {
	s := given(t, web(balanced, "min = 1"), managed)
	servers := s.servers(8)
	s.run(5 * time.Minute)
	for _, m := range servers {
		m.Sick = true
	}
	s.run(2 * time.Minute)

	s.load(0)
	s.run(5 * time.Hour)
	s.wantServers(8)

	s.run(2 * time.Hour)
	s.wantServers(1)
}

func TestReplacementsForADeadLocationGoToTheOther(t *testing.T) {
	s := given(t, web(twoDatacenters, halfHourHold))
	var lost []*Machine
	for range 4 {
		s.AddServer("web", "fsn1", 5*time.Hour)
		lost = append(lost, s.AddServer("web", "nbg1", 5*time.Hour))
	}
	s.load(8)
	s.run(time.Minute)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = m.Location == "nbg1" }

	silence(lost...)
	s.run(2 * time.Hour)

	s.wantNumber("working servers, with four of a max of ten kept", s.working(), 6)
	s.wantNumber("servers kept in the dead location", kept(lost), 4)
}

func TestOldServersWithoutNodesAreNoFailedJoinsAfterAStartWithoutState(t *testing.T) {
	s := given(t, web("max = 20"))
	for _, m := range s.servers(9)[:3] {
		m.Node.Silence()
		m.Node.purge()
	}

	s.throughout(30*time.Minute, "no joins are said to fail", func() bool { return !has(s.report(), status.ProblemJoinsFailing) })

	s.load(12)
	s.within(2*time.Minute, "the group grows at once", func() bool { return s.working() == 12 })
}

// Every client loses Nomad (an expired certificate, a firewall rule), and its tasks go on running.
func TestAllNodesDownSparesAGroupOfOne(t *testing.T) {
	t.Run("beside nodes of no group", func(t *testing.T) {
		s := given(t, web("max = 2"))
		only := s.servers(1)[0]
		all := []*Machine{only}
		for range 5 {
			all = append(all, s.AddFixedNode("web").Machine)
		}
		s.run(5 * time.Minute)
		s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
		silence(all...)
		s.run(time.Hour)
		s.want(only.Exists(), "the only server is kept while 6 of 6 nodes are down")
	})
	t.Run("beside plain servers", func(t *testing.T) {
		s := given(t, web("max = 2"), group("api", "max = 3"), group("edge", plain))
		only := s.servers(1)[0]
		for range 3 {
			s.AddServer("api", "", 5*time.Hour)
		}
		for range 8 {
			s.AddServer("edge", "", 5*time.Hour)
		}
		s.reads("api", 3)
		s.reads("edge", 8)
		s.run(5 * time.Minute)
		s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
		silence(s.cloud.ledger...)
		s.run(time.Hour)
		s.want(only.Exists(), "the only server is kept while 4 of 4 nodes are down")
	})
}

func TestARepairDeletesOnlyWhatItNames(t *testing.T) {
	t.Run("another group", func(t *testing.T) {
		s := given(t, web("max = 2"), group("ci", "max = 6"))
		only := s.servers(1)[0]
		for range 6 {
			s.AddServer("ci", "", 5*time.Hour)
		}
		s.reads("ci", 6)
		s.run(5 * time.Minute)
		s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
		silence(s.cloud.ledger...)
		s.run(30 * time.Minute)
		s.command(status.Command{Kind: status.Repair, Target: "ci"})
		s.run(time.Hour)
		s.want(only.Exists(), "web's server is kept after `repair ci`")
	})
	t.Run("other servers", func(t *testing.T) {
		s := given(t, web("max = 10"))
		servers := s.servers(10)
		s.run(5 * time.Minute)
		silence(servers[:4]...)
		s.run(30 * time.Minute)
		s.command(status.Command{Kind: status.Repair, Target: servers[0].Name})
		s.run(time.Hour)
		s.wantNumber("cut-off servers that nobody named", kept(servers[1:4]), 3)
	})
}

func TestServersThatAreOffAndSoldOutStayUnderASharedCap(t *testing.T) {
	s := given(t, "max_servers = 10", web("max = 8"), group("ci", "server.types = ['cx43']"))
	old := s.servers(8)
	s.reads("ci", 10)
	s.run(20 * time.Minute)
	s.cloud.SoldOut[firstChoice] = true
	for _, m := range old {
		m.PowerOff()
	}
	s.run(2 * time.Hour)
	s.wantAtMost("servers deleted with no replacement", 8-kept(old), 1)
}

func TestProtectingLostServersDoesNotEndAnOutage(t *testing.T) {
	s := given(t, web("max = 12"))
	servers := s.servers(6)
	s.run(5 * time.Minute)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	silence(servers[:3]...)
	s.run(30 * time.Minute)
	s.protectByLabel(servers[0])
	s.protectByLabel(servers[1])
	s.run(time.Hour)
	s.wantNumber("cut-off servers", kept(servers[:3]), 3)
}

func TestAReplacementDoesNotEndTheOutageOfAWipedNomad(t *testing.T) {
	s := given(t, web("max = 2"))
	only := s.servers(1)[0]
	s.run(5 * time.Minute)
	s.Nomad.Wipe()
	s.run(time.Hour)
	s.want(only.Exists(), "it is kept")
}

func TestAThresholdsHoldStandsStillDuringAnOutage(t *testing.T) {
	s := given(t, web(halfHourHold, "max = 6", "policy.load = { kind = 'threshold', query = 'busy', above = 80, below = 30, step = 1 }"))
	m := s.servers(6)
	s.reads("busy", 50)
	s.run(time.Hour)
	silence(m[:3]...)
	s.run(time.Minute)
	s.reads("busy", 5)
	s.run(time.Hour)
	for _, lost := range m[:3] {
		lost.Node.Revive()
	}
	s.throughout(25*time.Minute, "all servers are kept", func() bool { return kept(m) == 6 })
	s.within(10*time.Minute, "it steps down", func() bool { return kept(m) < 6 })
}

func TestTheNodeOfAProtectedServerShowsThatAllNodesAreDown(t *testing.T) {
	s := given(t, web())
	m := s.servers(2)
	s.runOn(m[0])
	s.run(time.Hour)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	silence(m...)
	s.run(40 * time.Minute)
	s.wantNumber("old servers", kept(m), 2)
}

func TestARepairOfAnEarlierOutageExcusesNoLaterOne(t *testing.T) {
	s, servers := givenSite(t, 6, "max = 6")
	silence(servers[:3]...)
	s.run(5 * time.Minute)
	s.command(status.Command{Kind: status.Repair, Target: "web"})
	s.run(time.Second)
	s.runner.Kill()
	for _, m := range servers[:3] {
		m.Node.Revive()
	}
	s.runner.Run(5 * time.Hour)
	silence(servers...)
	s.runner.Run(time.Minute)
	s.restart()
	s.run(time.Hour)
	s.wantNumber("kept", kept(servers), 6)
}
