package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// failAfterRestarts is how Nomad fails a task that cannot start again: it is pending between the attempts.
func (s *scenario) failAfterRestarts(job string) {
	s.story.tell("%s exits, and is pending while its client tries to restart it", job)
	a := s.Nomad.job(job).allocs[0]
	a.started = false
	a.node.changed()
	s.run(restartTime)
	s.Nomad.Crash(job)
}

// postgres has disconnect { lost_after = "12h", replace = false }. Its server is off for 20 minutes.
func TestTheOnlyVolumeIsKeptOnADisconnectedNodeThatIsOff(t *testing.T) {
	withAndWithout(t, "disconnect block", func(t *testing.T, disconnects bool) {
		s, _, db := withData(t, 4, Job{})
		s.story.tell("%s goes off", db.Name)
		if disconnects {
			// Nomad knows nothing of power: a missed heartbeat makes such a node disconnected.
			db.remember()
			db.Status, db.since = fleet.Off, s.now
			s.After(s.Nomad.Heartbeat, db.Node.Disconnect)
		} else {
			db.PowerOff()
		}
		s.run(20 * time.Minute)
		s.want(db.Exists(), "the only server on which postgres can run is kept")
	})
}

// postgres writes to logs, which every server has, and to db, which one has.
func TestTheOnlyVolumeIsKeptIfItIsTheSecondOfTwo(t *testing.T) {
	for _, order := range [][]fleet.HostVolume{{{Name: "db"}, {Name: "logs"}}, {{Name: "logs"}, {Name: "db"}}} {
		t.Run(order[0].Name+" first", func(t *testing.T) {
			s, all, db := withData(t, 4, Job{}, "max = 4")
			for _, m := range all {
				m.Node.AddVolume("logs", false)
			}
			j := s.Nomad.job("postgres")
			j.changed()
			j.taskGroup.HostVolumes = order
			s.run(time.Minute)
			db.Reboot(20 * time.Minute)
			s.run(30 * time.Minute)
			s.want(db.Exists(), "the only server on which postgres can run is kept")
		})
	}
}

// This is how internal/nomad/job.go reads a host volume with per_alloc = true.
func TestTheOnlyVolumeIsKeptIfItIsPerAlloc(t *testing.T) {
	s, _, db := withData(t, 4, Job{})
	j := s.Nomad.job("postgres")
	j.changed()
	j.taskGroup.HostVolumes, j.taskGroup.Opaque = nil, "each allocation has its own host volume db"
	j.taskGroup.OwnVolumes = []string{"db"}
	db.Node.traits.HostVolumes = nil
	db.Node.AddVolume("db[0]", false)
	s.run(time.Minute)
	db.Reboot(20 * time.Minute)
	s.run(30 * time.Minute)
	s.want(db.Exists(), "the only server on which postgres can run is kept")
}

// Docker dies on the database's server, whose node stays ready.
func TestTheOnlyVolumeIsKeptOnAReadyNodeWithoutDocker(t *testing.T) {
	for _, how := range []string{"control", "pending between restarts", "daemon restarts meanwhile", "new leader", "stop and run", "retry"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(halfHourHold, byAllocation, "min = 1"))
			all := s.servers(2)
			db := all[0]
			db.Node.AddVolume("db", false)
			s.Nomad.Submit(Job{Name: "postgres", Count: 1, CPU: 100, MemoryMB: 5000, Volume: "db", Driver: "docker"})
			s.place(all[1], Job{Name: "shop", CPU: 100, MemoryMB: 4000, Driver: "docker"})
			s.run(time.Hour)
			s.wantServers(2)
			if how == "daemon restarts meanwhile" {
				s.runner.Kill()
			}
			setDocker(s, db, false)
			if how == "pending between restarts" {
				s.failAfterRestarts("postgres")
			} else {
				s.Nomad.Crash("postgres")
			}
			s.run(10 * time.Second)
			switch how {
			case "daemon restarts meanwhile":
				s.restart()
			case "new leader":
				s.failOver()
			case "stop and run":
				s.Nomad.Scale("postgres", 0)
				s.run(10 * time.Second)
				s.Nomad.Scale("postgres", 1)
			case "retry":
				s.run(2 * time.Hour)
				s.command(status.Command{Kind: status.Retry, Target: "web"})
			}
			s.run(2 * time.Hour)
			s.want(db.Exists(), "the only server on which postgres can run is kept"+s.standing())
		})
	}
}

func TestTheOnlyVolumeOutlastsAShutdownDrainAndFailovers(t *testing.T) {
	s, _, db := withData(t, 4, Job{})
	s.Nomad.ShutdownDrain = 30 * time.Second
	db.ShutDown()
	s.run(5 * time.Minute)
	s.every(25*time.Minute, s.failOver)
	s.run(3 * time.Hour)
	s.want(db.Exists(), "it is kept")
}

// postgres has a Consul service, and so Nomad's implicit constraint. After a reboot Consul does not start.
func TestTheOnlyVolumeIsKeptOnANodeThatLacksAnAttribute(t *testing.T) {
	for _, how := range []string{"control", "new leader", "retry"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(halfHourHold, byAllocation, "min = 1"))
			all := s.servers(2)
			db := all[0]
			for _, m := range all {
				m.Node.traits.Attributes = map[string]string{"consul.version": "1.19.0"}
			}
			db.Node.AddVolume("db", false)
			s.Nomad.Submit(Job{Name: "postgres", Count: 1, CPU: 100, MemoryMB: 1000, Volume: "db"})
			all[1].Node.AddVolume("files", false)
			s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100, MemoryMB: 1000, Volume: "files"})
			j := s.Nomad.job("postgres")
			j.changed()
			j.taskGroup.Constraints = []fleet.Constraint{{Left: "${attr.consul.version}", Operator: "semver", Right: ">= 1.8.0"}}
			s.run(time.Hour)
			s.wantServers(2)
			db.Reboot(2 * time.Minute)
			s.run(time.Minute)
			db.Node.traits.Attributes, j.Unplaceable = nil, true // the sim's scheduler knows no attributes
			db.Node.changed()
			s.run(5 * time.Minute)
			switch how {
			case "new leader":
				s.failOver()
			case "retry":
				s.run(time.Hour)
				s.command(status.Command{Kind: status.Retry, Target: "web"})
			}
			s.run(2 * time.Hour)
			s.want(db.Exists(), "the only server with postgres's data is kept"+s.standing())
		})
	}
}

// The daemon is stopped for two minutes, in which the database's node goes down and `nomad system gc` collects it.
func TestTheOnlyVolumeIsKeptIfItsNodeIsCollectedUnseen(t *testing.T) {
	withAndWithout(t, "unseen", func(t *testing.T, unseen bool) {
		s, _, db := withData(t, 4, Job{})
		if unseen {
			s.runner.Kill()
		}
		db.Reboot(30 * time.Minute)
		s.runner.Run(time.Minute)
		db.Node.purge()
		s.runner.Run(time.Minute)
		if unseen {
			s.restart()
		}
		s.run(time.Hour)
		s.want(db.Exists(), "the only server with postgres's data is kept")
	})
}

// A setting changes in a server's first hour. Two days later it is no new server.
func TestTheOnlyVolumeIsKeptOnAServerThatDriftedInItsFirstHour(t *testing.T) {
	withAndWithout(t, "edit", func(t *testing.T, edit bool) {
		s := given(t, web(halfHourHold))
		m := s.proven(4)
		if edit {
			s.reload(web(halfHourHold, newImage))
		}
		s.config.Interval = time.Minute
		m[0].Node.AddVolume("logs", false)
		s.Nomad.Submit(Job{Name: "loki", Type: fleet.System, CPU: 100, Volume: "logs"})
		s.run(48 * time.Hour)
		m[0].Reboot(20 * time.Minute)
		s.run(time.Hour)
		s.want(m[0].Exists() && s.Nomad.Serving("loki") == 1, "loki runs, with its data"+s.standing())
	})
}

// Every bought server has the log shipper's volume. The adopted one, on which the daemon runs, does not.
func TestAVolumeThatOnlyOneServerLacksBlocksNoShrink(t *testing.T) {
	s := given(t, web(halfHourHold))
	s.config.Interval = 15 * time.Second
	own := s.servers(1)[0]
	own.Node.AddVolume("other", false)
	s.runOn(own)
	s.Nomad.Volumes = []fleet.HostVolume{{Name: "logs"}}
	s.Nomad.Submit(Job{Name: "vector", Type: fleet.System, CPU: 100, Volume: "logs"})
	s.proven(8)
	s.run(2 * time.Hour)
	s.load(2)
	s.run(6 * time.Hour)
	s.want(len(s.cloud.Machines("web")) == 2, fmt.Sprint("it shrinks: ", len(s.cloud.Machines("web")), s.standing()))
}

func TestASystemJobsOnlyVolumeIsKeptOnceItsPeersHaveGone(t *testing.T) {
	s, _, db := withData(t, 3, Job{Type: fleet.System})
	db.Node.Silence()
	s.run(time.Hour)
	s.load(0)
	s.run(4 * time.Hour)
	s.want(db.Exists(), "it is kept")
	s.wantNumber("servers", len(s.cloud.Machines("web")), 1)
}

func TestARollKeepsTheVolumeOfARunningDatabaseThoughAnotherNodeHasOneOfItsName(t *testing.T) {
	s := given(t, web("replace.max_age = '8h'"))
	old := s.servers(6)
	old[0].Node.AddVolume("db", false)
	s.Nomad.Submit(Job{Name: "postgres", Count: 1, CPU: 100, Volume: "db"})
	old[5].Node.AddVolume("db", false)
	s.run(6 * time.Hour)
	s.want(old[0].Exists() && kept(old[1:5]) == 0, "the server with the data is kept, and the plain ones are replaced")
	s.wantProblem(status.ProblemRollStopped, "host volume db", "postgres")
}
