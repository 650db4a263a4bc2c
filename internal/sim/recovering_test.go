package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// How an outage ends, and what it may cost the other groups.

// Plain servers are switched off and on, and the cloud is slow to start them.
func TestOldServersThatAreSlowToStartAreAnOutage(t *testing.T) {
	for _, line := range []string{"repair_after = '10m'", "repair_after = '0s'"} {
		t.Run(line, func(t *testing.T) {
			s := given(t, web(plain, "max = 4", line))
			old := s.proven(4)
			s.run(3 * time.Hour)
			for _, m := range old {
				m.PowerOff()
			}
			s.run(2 * time.Minute)
			for _, m := range old {
				m.setStatus(fleet.Starting)
				s.After(15*time.Minute, func() {
					if m.Status == fleet.Starting {
						m.setStatus(fleet.Running)
					}
				})
			}
			s.run(time.Hour)
			s.wantAtMost("old servers deleted", 4-kept(old), 1)
		})
	}
}

// Requests fall while nothing answers, and their rate takes three minutes to recover.
func TestHoldOutlastsAnOutage(t *testing.T) {
	for name, upset := range map[string]func(*scenario){
		"control": func(s *scenario) { s.run(time.Hour) },
		"Nomad unreadable": func(s *scenario) {
			s.always(Fate{Err: errUnavailable}, OpNomad)
			s.run(time.Hour)
			s.fate = nil
			s.run(time.Minute)
		},
		"failover": func(s *scenario) {
			s.failOver()
			s.run(5 * time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(balanced, halfHourHold, "min = 1", "max = 6", "scale_in.max_step = '100%'"), managed)
			old := s.servers(6)
			s.Nomad.Submit(Job{Name: "shop", Type: fleet.System, CPU: 100})
			s.cloud.Balancers["front"].Service = "shop"
			s.run(time.Hour)
			silence(old...)
			s.run(2 * time.Minute)
			s.load(0)
			s.run(2 * time.Minute)
			upset(s)
			for _, m := range old {
				m.Node.Revive()
			}
			s.run(3 * time.Minute)
			s.load(6)
			s.wantNumber("healthy members when the traffic is back", s.members(), 6)
		})
	}
}

// givenNomadAndChecksDown has six servers, all of which fail their checks while Nomad is down, and no load.
func givenNomadAndChecksDown(t *testing.T) (*scenario, []*Machine) {
	s := given(t, web(balanced, halfHourHold, "min = 1", "max = 6"), managed)
	old := s.servers(6)
	s.run(time.Hour)
	s.always(Fate{Err: errUnavailable}, OpNomad)
	for _, m := range old {
		m.Sick = true
	}
	s.run(2 * time.Minute)
	s.load(0)
	return s, old
}

// One fault: Nomad's servers are down for an hour, and with them the service's discovery, so that every check fails.
func TestHoldStandsStillWhileNomadIsDown(t *testing.T) {
	s, old := givenNomadAndChecksDown(t)
	s.run(time.Hour)
	s.fate = nil
	s.run(time.Minute)
	for _, m := range old {
		m.Sick = false
	}
	s.run(3 * time.Minute)
	s.load(6)
	s.wantNumber("healthy members when the traffic is back", s.members(), 6)
}

// Every server is off, so that the load reads zero, and none can be bought.
func TestServersThatAreOffDoNotGoOnTheLoadOfTheirOwnOutage(t *testing.T) {
	s := given(t, web(halfHourHold, "max = 8"))
	old := s.servers(6)
	s.run(time.Hour)
	s.cloud.SoldOut[firstChoice] = true
	for _, m := range old {
		m.PowerOff()
		s.After(25*time.Minute, m.PowerOn)
	}
	s.run(2 * time.Minute)
	s.load(0)
	s.run(20 * time.Minute)
	s.wantAtMost("servers deleted with no replacement", 6-kept(old), 1)
}

// The cap is the sum of both groups' max, so that it should never bind.
func TestAGroupAtItsMaxReservesNothingOfTheCap(t *testing.T) {
	s := given(t, "max_servers = 12", web("max = 8"), group("db", "min = 4", "max = 4"))
	s.servers(4)
	var db []*Machine
	for range 4 {
		db = append(db, s.AddServer("db", "", 5*time.Hour))
	}
	s.reads("db", 4)
	s.run(10 * time.Minute)
	silence(db...)
	s.run(5 * time.Minute)
	s.load(8)
	s.run(3 * time.Hour)
	s.want(s.working() == 8, fmt.Sprint("web has grown to 8; it has ", s.working(), s.report().Blockers))
}

// A group is paused for maintenance and its node rebooted. The other group could take its work.
func TestAPausedGroupsRebootedNodeKeepsNoWorkFromAnother(t *testing.T) {
	s := given(t, web(byAllocation, "min = 1"), group("spare", byAllocation))
	s.Nomad.ShutdownDrain = time.Minute
	m := s.servers(1)[0]
	s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100, MemoryMB: 1000})
	s.run(10 * time.Minute)
	s.command(status.Command{Kind: status.Pause, Target: "web"})
	m.Reboot(10 * time.Second)
	s.run(6 * time.Hour)
	s.wantNumber("allocations that serve", s.Nomad.Serving("shop"), 1)
	s.wantProblem(status.ProblemCordoned, m.Name, "paused")
}

func TestAMassRebootWithDrainOnShutdownComesBack(t *testing.T) {
	s := given(t, web(byAllocation, halfHourHold, "min = 1"))
	s.Nomad.ShutdownDrain = time.Minute
	old := s.servers(4)
	s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 5000})
	s.run(time.Hour)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	for _, m := range old {
		m.Reboot(4 * time.Hour)
	}
	s.run(4 * time.Hour)
	s.cloud.OnCreate = nil
	s.run(10 * time.Minute)
	s.wantNumber("allocations", s.Nomad.Serving("shop"), 4)
	s.Nomad.Scale("shop", 8)
	s.run(15 * time.Minute)
	s.wantNumber("allocations after growth", s.Nomad.Serving("shop"), 8)
}

func TestPendingWorkPassesAGroupWhoseServersNeverJoin(t *testing.T) {
	s := given(t, web(byAllocation), group("a", byAllocation))
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = m.Group() == "a" }
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 5000})
	s.run(time.Hour)
	s.wantNumber("allocations", s.Nomad.Serving("shop"), 2)
}

// A shrink from two to one has begun. The operator pauses the group, and the server that stays dies.
func TestAPausedShrinkKeepsTheLastWorkingServer(t *testing.T) {
	for _, when := range []string{"grace", "drain", "control without a pause"} {
		t.Run(when, func(t *testing.T) {
			s := given(t, web(balanced), managed)
			s.Nomad.DrainTime = time.Minute
			m := s.servers(2)
			s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
			s.cloud.Balancers["front"].Service = "ingress"
			s.run(10 * time.Minute)
			s.load(1)
			s.within(10*time.Minute, "it leaves", func() bool { return !m[1].Leaving.IsZero() })
			s.run(10 * time.Second)
			if when != "grace" {
				s.within(10*time.Minute, "it drains", draining(m[1]))
			}
			if when != "control without a pause" {
				s.command(status.Command{Kind: status.Pause, Target: "web"})
			}
			s.run(5 * time.Second)
			s.story.tell("%s powers off", m[0].Name)
			m[0].PowerOff()
			s.run(30 * time.Minute)
			s.want(m[1].Exists() && s.members() > 0, fmt.Sprint("a healthy member; the other exists: ", m[1].Exists(), s.standing()))
		})
	}
}

// The operator cordons the cut-off nodes, mends them, and lets them in again. One stays dead.
func TestAnOutageEndsThoughItsServersReturnedCordoned(t *testing.T) {
	s := given(t, web(halfHourHold, "max = 20"))
	old := s.servers(9)
	s.run(10 * time.Minute)
	silence(old[:5]...)
	s.run(30 * time.Minute)
	for _, m := range old[1:5] {
		s.cordon(m)
	}
	s.run(5 * time.Minute)
	reviveAll(old[1:5]...)
	s.run(5 * time.Minute)
	for _, m := range old[1:5] {
		s.uncordon(m)
	}
	s.run(24 * time.Hour)
	s.wantServers(9)
}

// Just after a peak, three of eight go off for good. The other five carry the load.
func TestServersThatGoOffJustAfterAPeakAreRepaired(t *testing.T) {
	for name, fallsAfter := range map[string]bool{"control: the load falls afterwards": true, "it fell before": false} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold, "max = 20"))
			old := s.servers(8)
			s.run(time.Hour)
			if !fallsAfter {
				s.load(3)
			}
			s.run(10 * time.Minute)
			for _, m := range old[:3] {
				m.PowerOff()
			}
			s.run(10 * time.Minute)
			s.load(3)
			s.run(48 * time.Hour)
			s.wantServers(3)
		})
	}
}

func TestARollingRebootIsNoFailedJoinWithRepairOff(t *testing.T) {
	s := given(t, web("max = 20", "repair_after = '0s'", halfHourHold))
	s.growsAfterReboots()
}

// Half of the group is cut off for two hours. The link comes back for a minute, and fails for another hour.
func TestARelapseIsNotDilutedByReplacements(t *testing.T) {
	for _, relapse := range []bool{false, true} {
		t.Run(fmt.Sprint("relapse ", relapse), func(t *testing.T) {
			s := given(t, web(halfHourHold, "max = 12"))
			cut := s.servers(6)[:3]
			for _, m := range cut {
				m.Node.AddVolume("db", false)
			}
			s.Nomad.Submit(Job{Name: "postgres", Count: 3, CPU: 100, Volume: "db", DistinctHosts: true})
			s.run(10 * time.Minute)
			silence(cut...)
			s.run(2 * time.Hour)
			if relapse {
				reviveAll(cut...)
				s.run(time.Minute)
				silence(cut...)
			}
			s.run(time.Hour)
			reviveAll(cut...)
			s.run(10 * time.Minute)
			s.wantNumber("replicas", s.Nomad.Serving("postgres"), 3)
		})
	}
}

// Nomad is down, and every check fails with it. It comes back with a new leader, and the checks an hour later.
func TestANewLeaderFindsEveryCheckFailing(t *testing.T) {
	for _, leader := range []string{"same", "new"} {
		t.Run(leader, func(t *testing.T) {
			s, old := givenNomadAndChecksDown(t)
			s.run(10 * time.Minute)
			s.fate = nil
			if leader == "new" {
				s.failOver()
			}
			s.run(time.Hour)
			for _, m := range old {
				m.Sick = false
			}
			s.run(3 * time.Minute)
			s.wantNumber("healthy members when the traffic is back", s.members(), 6)
		})
	}
}

// Three replicas' servers are off for half an hour or more. Their job is pending, and can run nowhere else.
func TestOffServersThatAPendingJobNeedsAreMissed(t *testing.T) {
	s := given(t, web(byAllocation, halfHourHold, "max = 6"))
	db := s.servers(3)
	for _, m := range db {
		m.Node.AddVolume("db", false)
	}
	s.Nomad.Submit(Job{Name: "postgres", Count: 3, CPU: 100, MemoryMB: 5000, Volume: "db", DistinctHosts: true})
	s.run(time.Hour)
	for _, m := range db {
		m.PowerOff()
		s.After(time.Hour, m.PowerOn)
	}
	s.throughout(2*time.Hour, "two of the servers with the data are kept", func() bool { return kept(db) >= 2 })
}

// The first group's cloud answers every create with a 504. The second group, on another account, could run the job.
func TestPendingWorkPassesAGroupWhoseCloudIsDown(t *testing.T) {
	for _, how := range []string{"control: a clear refusal", "creates", "every call"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, "[cloud.other]\nprovider = 'hetzner'\ntoken_file = 'other-token'", group("a", byAllocation, "cloud = 'other'"), web(byAllocation))
			s.AddServer("a", "", 5*time.Hour)
			s.servers(1)
			s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 5000})
			s.run(20 * time.Minute)
			s.fate = func(c Call) Fate {
				switch {
				case c.Cloud != s.Clouds["other"]:
				case c.Op == OpCreate && how != "control: a clear refusal":
					return Fate{Err: fleet.Errorf(fleet.Unknown, "504 gateway timeout")}
				case how != "creates":
					return Fate{Err: errUnavailable}
				}
				return Fate{}
			}
			s.run(10 * time.Minute)
			s.Nomad.Scale("shop", 5)
			s.run(3 * time.Hour)
			s.want(s.Nomad.Serving("shop") == 5, fmt.Sprint("5 serve; it is ", s.Nomad.Serving("shop"), allProblems(s.runner.Report())))
		})
	}
}

func TestRepairingSomeLostServersKeepsTheRestAfterOneHasReturned(t *testing.T) {
	s := given(t, web("max = 20"))
	m := s.servers(9)
	s.run(10 * time.Minute)
	silence(m[:6]...)
	s.run(5 * time.Minute)
	m[0].Node.Revive()
	s.run(time.Hour)
	for _, on := range m[1:4] {
		s.command(status.Command{Kind: status.Repair, Target: on.Name})
	}
	s.run(time.Hour)
	s.wantNumber("kept", kept(m[4:6]), 2)
}

func TestABlindSpellDoesNotAddUpTwoReboots(t *testing.T) {
	s := given(t, web("min = 3", "max = 3"))
	m := s.servers(3)
	s.run(10 * time.Minute)
	m[0].Node.Silence()
	s.run(9 * time.Minute)
	s.always(Fate{Err: errDown}, OpNomad, OpNode)
	m[0].Node.Revive()
	s.run(3 * time.Hour)
	m[0].Node.Silence()
	s.run(time.Minute)
	s.fate = nil
	s.run(4 * time.Minute)
	s.want(m[0].Exists(), "it is kept")
}
