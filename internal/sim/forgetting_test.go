package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// Nomad forgets nodes that stay down, and shows no trace of an allocation that has crashed.

func TestANodesProtectionOutlastsNomadsMemoryOfIt(t *testing.T) {
	s := given(t, web())
	db := s.servers(4)[0]
	db.Node.AddVolume("db", false)
	s.protectNode(db)
	s.run(10 * time.Minute)
	db.PowerOff()
	s.run(24 * time.Hour)
	s.want(db.Exists(), "kept while Nomad knows the node")
	db.Node.purge()
	s.run(time.Hour)
	s.want(db.Exists(), "the protected server stays")
}

func TestAJobsProtectionOutlastsADownNode(t *testing.T) {
	s := given(t, web())
	db := s.servers(4)[0]
	db.Node.AddVolume("db", false)
	s.place(db, Job{Name: "postgres", CPU: 100, Volume: "db", Protected: true})
	s.run(10 * time.Minute)
	db.Node.Silence()
	s.run(2 * time.Hour)
	s.restartWithoutState()
	s.run(2 * time.Hour)
	s.want(db.Exists(), "the protected server stays")
	s.followAdvice(status.Repair, db.Name)
	s.within(5*time.Minute, "it is deleted", gone(db))
}

func TestAJobsProtectionOutlastsACrash(t *testing.T) {
	s := given(t, web(onChange))
	db := s.proven(1)[0]
	db.Node.AddVolume("db", false)
	s.place(db, Job{Name: "postgres", CPU: 100, Volume: "db", Protected: true})
	s.run(time.Minute)
	s.load(0)
	s.run(time.Hour)
	s.Nomad.Crash("postgres")
	s.run(time.Hour)
	s.want(db.Exists(), "the protected server stays")
}

func TestARollPassesOverTheOnlyNodeWithAJobsVolume(t *testing.T) {
	s := given(t, web(onChange))
	db := s.proven(2)[0]
	db.Node.AddVolume("db", false)
	s.place(db, Job{Name: "postgres", CPU: 100, Volume: "db"})
	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)
	s.wantNumber("copies", s.Nomad.Serving("postgres"), 1)
	s.wantProblem(status.ProblemRollStopped)
}

func TestADeadServerIsRepairedOnceItsProtectedJobIsHealthyElsewhere(t *testing.T) {
	s := given(t, web())
	dead := s.servers(4)[0]
	s.place(dead, Job{Name: "cache", CPU: 100, Protected: true})
	s.run(10 * time.Minute)
	dead.Node.Silence()
	s.within(time.Hour, "it is deleted", gone(dead))
}

func TestTheOnlyServerForAJobThatHasCrashedWaitsForItsReturn(t *testing.T) {
	s := given(t, web())
	db := s.servers(1)[0]
	db.Node.AddVolume("db", false)
	s.place(db, Job{Name: "postgres", CPU: 100, Volume: "db", RescheduleDelay: time.Hour})
	s.load(0)
	s.run(10 * time.Minute)
	s.Nomad.Crash("postgres")
	s.run(2 * time.Hour)
	s.wantNumber("allocations that serve", s.Nomad.Serving("postgres"), 1)
}

// withDatabase gives six servers, of which the first n hold the data of a protected job.
func withDatabase(t *testing.T, n int, job Job) (*scenario, []*Machine) {
	s := given(t, web(halfHourHold))
	db := s.servers(6)[:n]
	for _, m := range db {
		m.Node.AddVolume("db", false)
	}
	job.Name, job.Count, job.CPU, job.Volume, job.Protected, job.DistinctHosts = "postgres", n, 100, "db", true, true
	s.Nomad.Submit(job)
	s.run(10 * time.Minute)
	return s, db
}

// Two replicas go down a minute apart. The first is soon back, and the second takes half an hour.
func TestOneReplicasReturnDoesNotEndAnothersProtection(t *testing.T) {
	s, db := withDatabase(t, 3, Job{})
	db[0].Reboot(3 * time.Minute)
	s.run(time.Minute)
	db[1].Reboot(30 * time.Minute)
	s.run(time.Hour)
	s.want(db[1].Exists(), "the server with the protected replica's data is kept")
	s.wantNumber("replicas", s.Nomad.Serving("postgres"), 3)
}

// The daemon is stopped for two minutes, with its state, and the database's server goes off meanwhile.
func TestAJobsProtectionOutlastsARestart(t *testing.T) {
	s, db := withDatabase(t, 1, Job{})
	s.runner.Kill()
	db[0].PowerOff()
	s.After(30*time.Minute, db[0].PowerOn)
	s.runner.Run(2 * time.Minute)
	s.restart()
	s.run(time.Hour)
	s.want(db[0].Exists(), "the server with the protected job's data is kept")
}

// Nomad loses its state, and the jobs are submitted again. One client is fixed later than the others.
func TestAJobsProtectionOutlastsAWipedNomad(t *testing.T) {
	s, db := withDatabase(t, 1, Job{})
	all := s.cloud.Machines("web")
	s.Nomad.Wipe()
	s.run(5 * time.Minute)
	for _, m := range all[1:] {
		m.Node.Revive()
	}
	s.Nomad.Restore()
	s.After(30*time.Minute, db[0].Node.Revive)
	s.run(time.Hour)
	s.want(db[0].Exists(), "the server with the protected job's data is kept")
}

func TestASystemJobsProtectionOutlastsAReboot(t *testing.T) {
	s, db := withDatabase(t, 1, Job{Type: fleet.System})
	db[0].Reboot(30 * time.Minute)
	s.run(time.Hour)
	s.want(db[0].Exists(), "the server with the protected job's data is kept")
}

func TestAJobsProtectionOutlastsADrainOnShutdown(t *testing.T) {
	s, db := withDatabase(t, 1, Job{Shutdown: 20 * time.Second})
	s.Nomad.ShutdownDrain = time.Minute
	db[0].Reboot(30 * time.Minute)
	s.run(time.Hour)
	s.wantNumber("replicas", s.Nomad.Serving("postgres"), 1)
}

// The job is in Nomad's reschedule back-off when the leader changes.
func TestANewLeaderKeepsTheServerOfACrashedProtectedJob(t *testing.T) {
	for name, policy := range map[string]string{"demand": "max = 10", "allocation": byAllocation} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold, "min = 1", policy))
			m := s.servers(2)
			s.place(m[0], Job{Name: "shop", CPU: 100})
			m[1].Node.AddVolume("db", false)
			s.place(m[1], Job{Name: "postgres", CPU: 100, Volume: "db", Protected: true, RescheduleDelay: time.Hour})
			s.place(m[0], Job{Name: "proxy", CPU: 100, Protected: true})
			s.load(1)
			s.run(time.Hour)
			s.Nomad.Crash("postgres")
			s.run(5 * time.Minute)
			s.failOver()
			s.run(2 * time.Hour)
			s.want(m[1].Exists(), "the server with the protected job's data is kept")
		})
	}
}

// The job has a disconnect block, so its node is disconnected for lost_after, and only then down.
func TestAJobsProtectionOutlastsADisconnect(t *testing.T) {
	s, db := withDatabase(t, 1, Job{})
	db[0].Node.Disconnect()
	s.run(10 * time.Minute)
	db[0].Node.Silence()
	s.After(30*time.Minute, db[0].Node.Revive)
	s.run(time.Hour)
	s.want(db[0].Exists(), "the server with the protected job's data is kept")
}

// With [ha], a Nomad that loses its state loses the lock too, so that the next leader has no memory.
func TestWhatKeepsAServerOutlastsAWipedNomadAndItsLeader(t *testing.T) {
	for name, keep := range map[string]func(*scenario, *Machine){
		"node meta":      func(s *scenario, m *Machine) { s.protectNode(m) },
		"dynamic volume": func(_ *scenario, m *Machine) { m.Node.AddVolume("db", true) },
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold, "max = 6"))
			all := s.servers(6)
			keep(s, all[0])
			s.run(time.Hour)
			s.Nomad.Wipe()
			s.failOver()
			s.run(5 * time.Minute)
			for _, m := range all[1:] {
				m.Node.Revive()
			}
			s.Nomad.Restore()
			s.After(time.Hour, all[0].Node.Revive)
			s.run(2 * time.Hour)
			s.want(all[0].Exists(), "the server is kept")
		})
	}
}

// A bad release of a database crashes on the only node that has its volume. A good one follows.
func TestABadReleaseDoesNotCostTheOnlyServerWithItsVolume(t *testing.T) {
	for _, by := range []string{"shrink", "roll"} {
		t.Run(by, func(t *testing.T) {
			s := given(t, web(onChange, halfHourHold))
			db := s.proven(2)[0]
			db.Node.AddVolume("db", false)
			s.place(db, Job{Name: "postgres", CPU: 100, Volume: "db"})
			s.run(time.Minute)
			if by == "shrink" {
				s.load(0)
			} else {
				s.reload(web(onChange, halfHourHold, newImage))
			}
			s.run(2 * time.Hour)
			s.want(db.Exists(), "fit keeps it while postgres runs")

			s.story.tell("a bad release of postgres")
			s.Nomad.Deploy("postgres", true)
			s.run(30 * time.Minute)
			s.story.tell("a good release of postgres")
			s.Nomad.Deploy("postgres", false)
			s.run(30 * time.Minute)
			s.want(db.Exists(), "the server with the data stays")
		})
	}
}

// TestTheOnlyServerForAJobThatHasCrashedWaitsForItsReturn, with a change of leader, or a crash while the daemon restarts.
func TestANewDaemonKeepsTheOnlyServerOfACrashedJob(t *testing.T) {
	for _, how := range []string{"failover", "restart"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web("scale_in.hold = '10m'"))
			db := s.servers(1)[0]
			db.Node.AddVolume("db", false)
			delay := map[string]time.Duration{"failover": 16 * time.Minute, "restart": 2 * time.Minute}[how]
			s.place(db, Job{Name: "postgres", CPU: 100, Volume: "db", RescheduleDelay: delay})
			s.load(0)
			s.run(time.Hour)
			if how == "restart" {
				s.runner.Kill() // down for 40 seconds, with its state
				s.run(10 * time.Second)
			}
			s.story.tell("postgres crashes")
			s.Nomad.Crash("postgres")
			if how == "failover" {
				s.run(time.Minute)
				s.failOver()
			} else {
				s.run(30 * time.Second)
				s.restart()
			}
			s.run(2 * time.Hour)
			s.want(db.Exists(), "the server with the data stays")
		})
	}
}

func reviveAll(servers ...*Machine) {
	for _, m := range servers {
		m.Node.Revive()
	}
}

// wipeWithProtectedData has Nomad lose its state while a protected job keeps data on one of three servers.
func (s *scenario) wipeWithProtectedData() ([]*Machine, *Machine) {
	all := s.servers(3)
	db := all[0]
	db.Node.AddVolume("db", false)
	s.place(db, Job{Name: "postgres", CPU: 100, MemoryMB: 4000, Volume: "db", Protected: true})
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 5000})
	s.run(20 * time.Minute)
	s.story.tell("Nomad is wiped")
	s.Nomad.Wipe()
	return all, db
}

// Nomad loses its state. The clients rejoin first, and the operator submits the jobs later.
func TestProtectedDataOutlastsAWipeWhenClientsRejoinBeforeJobs(t *testing.T) {
	for name, policy := range map[string]string{"demand": "min = 0", "allocation": byAllocation} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold, paidHour, policy))
			all, db := s.wipeWithProtectedData()
			s.run(20 * time.Minute)
			s.story.tell("the clients rejoin")
			// A count of zero stands for a job that Nomad does not know.
			s.Nomad.Scale("postgres", 0)
			s.Nomad.Scale("shop", 0)
			s.Nomad.Restore() // with no job, since the simulation ends no drain while it is wiped
			reviveAll(all...)
			s.run(map[string]time.Duration{"demand": 25 * time.Minute, "allocation": 90 * time.Minute}[name])
			s.Nomad.Scale("postgres", 1)
			s.Nomad.Scale("shop", 2)
			s.run(time.Minute)
			s.want(db.Exists(), "the server with the protected job's data is kept")
		})
	}
}

// With [ha], a wiped Nomad is also a new leader.
func TestACordonOutlastsAWipedNomadAndItsLeader(t *testing.T) {
	s := given(t, web(halfHourHold))
	aside := s.servers(4)[0]
	s.run(time.Minute)
	s.drain(aside, time.Minute)
	s.run(5 * time.Minute)
	aside.PowerOff()
	s.run(2 * time.Hour)
	s.wantPhase(aside, fleet.Cordoned)
	s.Nomad.Wipe()
	s.failOver()
	s.run(5 * time.Minute)
	reviveAll(s.cloud.Machines("web")[:5]...)
	s.Nomad.Restore()
	s.run(time.Hour)
	s.want(aside.Exists(), "the server that an operator set aside is kept")
}

// Nomad loses its state, the clients rejoin, and the jobs are submitted 90 minutes later.
func TestProtectedDataOutlastsAWipeThatNoDaemonSaw(t *testing.T) {
	for _, how := range []string{"control", "new leader", "unreadable until the clients are back"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(halfHourHold, paidHour, byAllocation))
			all, db := s.wipeWithProtectedData()
			switch how {
			case "new leader": // the lock is lost with it
				s.failOver()
			case "unreadable until the clients are back": // so is the daemon's token
				s.always(Fate{Err: errUnavailable}, OpNomad)
			}
			s.run(20 * time.Minute)
			s.story.tell("the clients rejoin")
			s.Nomad.Scale("postgres", 0) // stands for a job that Nomad does not know
			s.Nomad.Scale("shop", 0)
			s.Nomad.Restore()
			reviveAll(all...)
			s.run(time.Minute)
			s.fate = nil
			s.run(90 * time.Minute)
			s.want(db.Exists(), "the server with the protected job's data is kept")
		})
	}
}

func TestAMemberIsNotSickForABalancerReadFromBeforeTheFirstListing(t *testing.T) {
	s := given(t, web("balancers = ['lb']", "max = 2"), "[balancer.lb]\nexisting = 'lb'")
	s.servers(2)
	s.run(time.Hour)
	s.always(Fate{Err: errLost}, OpList)
	s.restartWithoutState()
	s.run(30 * time.Minute)
	s.fate = nil
	s.runner.Stepped = func(time.Time) {
		for _, shown := range s.report().Servers {
			s.want(!strings.Contains(shown.Detail, "not healthy"), shown.Name+" is never called unhealthy")
		}
	}
	s.run(5 * time.Minute)
}

// A peak met a stock-out. Later a network fault takes half of the nodes and all checks for eight minutes.
func TestADoubtOutlastsAFailoverInAnOutage(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
			good := s.settled(6)
			s.sellOut()
			s.load(7)
			s.run(5 * time.Minute)
			s.load(3)
			s.run(5 * time.Minute)
			silence(good[:3]...)
			for _, m := range good {
				s.blip(m, 8*time.Minute)
			}
			s.run(4 * time.Minute)
			upset(s.stage)
			s.run(4 * time.Minute)
			reviveAll(good[:3]...)
			pause()
			return s.nightAndMorning(6)
		})
	})
}

func TestAnEarlierServerDoesNotEndFailedJoinsUnderANewLeader(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(usual("max = 20")...), managed)
		s.settled(5)
		s.load(6)
		s.run(15 * time.Minute)
		s.newOnesNeverJoin()
		s.load(14)
		s.run(14 * time.Minute)
		s.wantProblem(status.ProblemJoinsFailing)
		n := len(s.bought())
		upset(s.stage)
		s.run(9 * time.Minute)
		s.wantAtMost("bought", len(s.bought())-n, 1)
	})
}

func TestOneShortListingUnderANewLeaderKeepsARollStopped(t *testing.T) {
	withAndWithout(t, "failover", func(t *testing.T, failover bool) {
		keys := usual(onChange)
		s := given(t, web(keys...), managed)
		good := s.settled(6)
		s.stopARoll(keys)
		for _, m := range good {
			m.Unlisted = m.Labels[fleet.LabelAlarms] != ""
			s.After(20*time.Second, func() { m.Unlisted = false })
		}
		if failover {
			s.failOver()
		}
		s.run(8 * time.Minute)
		s.wantProblem(status.ProblemRollStopped)
	})
}

func TestARollStaysStoppedThoughABearerOfItsLabelGoesWithTheLeader(t *testing.T) {
	keys := usual(onChange)
	s := given(t, web(keys...), managed)
	good := s.settled(6)
	s.stopARoll(keys)
	bearer := good[slices.IndexFunc(good, func(m *Machine) bool { return m.Labels[fleet.LabelAlarms] != "" })]
	s.runner.Kill()
	s.checker.about(bearer).orphaned = true
	bearer.Vanish()
	s.failOver()
	s.run(time.Minute)
	s.wantProblem(status.ProblemRollStopped)
}

func TestADoubtThatLastsIsWrittenOnceAnHour(t *testing.T) {
	s := given(t, web(usual()...), managed)
	s.settled(3)
	s.newOnesTurnSick(0)
	s.load(4)
	s.run(2 * time.Hour)
	before := s.count(OpLabel)
	s.run(6 * time.Hour)
	s.wantNumber("writes to its two labels", s.count(OpLabel)-before, 2*6)
}

// The only listing after the restart is too early to show the new server, and a read by its ID is refused.
func TestAnEarlyListingDoesNotProveLaterThatANewServerIsGone(t *testing.T) {
	s := given(t, web("max = 1"))
	s.cloud.Lag = 40 * time.Second
	s.load(1)
	s.run(time.Second)
	s.runner.Kill()
	s.always(Fate{Err: fleet.Errorf(fleet.Refused, "422")}, OpGet)
	s.restart()
	s.run(time.Second)
	s.always(Fate{Err: errDown}, OpList, OpGet)
	s.run(3 * time.Minute)
	s.wantServers(1)
}
