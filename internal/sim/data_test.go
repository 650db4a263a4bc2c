package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// A broken server is kept for data that is nowhere else.

// setDocker has a node's docker driver turn healthy or not. Its client and the node stay ready.
func setDocker(s *scenario, m *Machine, healthy bool) {
	s.story.tell("docker on %s is healthy: %t", m.Name, healthy)
	m.Node.traits.Drivers = []string{"exec"}
	if healthy {
		m.Node.traits.Drivers = []string{"docker", "exec"}
	}
	m.Node.changed()
	s.Nomad.schedule()
}

// withData gives n servers, of which the oldest holds the only volume of the job.
func withData(t *testing.T, n int, job Job, lines ...string) (*scenario, []*Machine, *Machine) {
	s := given(t, web(append(lines, halfHourHold)...))
	all := s.servers(n)
	db := all[0]
	db.Node.AddVolume("db", false)
	job.Name, job.Count, job.CPU, job.Volume, job.Driver = "postgres", 1, 100, "db", "docker"
	s.Nomad.Submit(job)
	s.run(40 * time.Minute)
	s.wantNumber("allocations that serve", s.Nomad.Serving("postgres"), 1)
	return s, all, db
}

// The server reboots in three minutes, and docker does not start until the operator fixes it an hour and a half later.
func TestAProtectedJobsServerStaysThoughItIsBackWithoutDocker(t *testing.T) {
	for _, c := range []struct {
		name     string
		kind     fleet.JobType
		failover bool
	}{{"control service", fleet.Service, false}, {"system job", fleet.System, false}, {"service and new leader", fleet.Service, true}} {
		t.Run(c.name, func(t *testing.T) {
			s, _, db := withData(t, 4, Job{Type: c.kind, Protected: true})
			s.story.tell("%s reboots", db.Name)
			db.Reboot(3 * time.Minute)
			s.run(time.Minute)
			setDocker(s, db, false)
			if c.failover {
				s.failOver()
			}
			s.run(90 * time.Minute)
			s.want(db.Exists(), "the server with the protected job's data is kept")
		})
	}
}

// The database crashes on a bad disk and is in its reschedule back-off. The operator reboots, and fsck takes 15 minutes.
func TestTheOnlyVolumeOfACrashedJobOutlastsAReboot(t *testing.T) {
	for _, crashed := range []bool{false, true} {
		t.Run(fmt.Sprint("crashed ", crashed), func(t *testing.T) {
			s, _, db := withData(t, 4, Job{RescheduleDelay: 32 * time.Minute})
			if crashed {
				s.story.tell("postgres crashes")
				s.Nomad.Crash("postgres")
			}
			s.run(5 * time.Minute)
			db.Reboot(15 * time.Minute)
			s.run(time.Hour)
			s.want(db.Exists(), "the only server on which postgres can run is kept")
		})
	}
}

// The location loses power for half an hour.
func TestTheOnlyVolumeOutlastsAPowerCutAtMax(t *testing.T) {
	for _, most := range []int{4, 3} {
		t.Run(fmt.Sprint("max ", most), func(t *testing.T) {
			s, all, db := withData(t, 3, Job{}, fmt.Sprint("max = ", most))
			s.story.tell("all servers go off")
			for _, m := range all {
				m.PowerOff()
				s.After(30*time.Minute, m.PowerOn)
			}
			s.run(time.Hour)
			s.want(db.Exists(), "the only server on which postgres can run is kept")
		})
	}
}

// The daemon keeps the server for its volume, and then shrinks away the peers that are its evidence.
func TestTheOnlyVolumeOutlastsAQuietNight(t *testing.T) {
	s, _, db := withData(t, 3, Job{})
	db.Node.Silence()
	s.run(time.Hour)
	s.want(db.Exists(), "it is kept at first")
	s.load(0)
	s.run(2 * time.Hour)
	s.want(db.Exists(), "the only server on which postgres can run is kept")
}

// A protected service crashes wherever it runs, and Nomad reschedules it from node to node.
func TestACrashingProtectedJobDoesNotKeepTheGroupInSilence(t *testing.T) {
	s := given(t, web(halfHourHold))
	s.servers(8)
	s.Nomad.Submit(Job{Name: "cache", Count: 1, CPU: 100, Protected: true})
	s.run(10 * time.Minute)
	s.Nomad.Deploy("cache", true)
	s.run(6 * time.Hour)
	s.load(2)
	s.run(30 * time.Hour)
	n := len(s.cloud.Machines("web"))
	s.want(n <= 3 || len(allProblems(s.runner.Report())) > 0, fmt.Sprintf("it shrinks or says why not (%d servers, %v)", n, s.report().Blockers))
}

// The new user data has lost the host volume, or the node class, that the system job needs.
func TestARollKeepsASystemJobThatNeedsAVolumeOrAClass(t *testing.T) {
	for _, need := range []string{"volume", "class"} {
		t.Run(need, func(t *testing.T) {
			const class = "nomad.node_class = 'edge'"
			s := given(t, web(onChange, class))
			old := s.proven(3)
			job := Job{Name: "ingress", Type: fleet.System, CPU: 100}
			if need == "volume" {
				for _, m := range old {
					m.Node.AddVolume("certs", false)
				}
				job.Volume = "certs"
			} else {
				job.Class = "edge"
				s.cloud.OnCreate = func(m *Machine) { m.NoClass = true }
			}
			s.Nomad.Submit(job)
			s.run(time.Minute)
			s.wantNumber("allocations before", s.Nomad.Serving("ingress"), 3)
			s.reload(web(onChange, class, newImage))
			s.run(3 * time.Hour)
			s.want(s.Nomad.Serving("ingress") >= 2, fmt.Sprint("ingress serves: ", s.Nomad.Serving("ingress"), "; old: ", kept(old), s.standing()))
		})
	}
}

// One server has the static volume of a job that can run nowhere else.
func TestAShrinkKeepsTheOnlyVolumeOfASystemJob(t *testing.T) {
	for _, kind := range []fleet.JobType{fleet.Service, fleet.System} {
		t.Run(string(kind), func(t *testing.T) {
			s := given(t, web(halfHourHold))
			m := s.servers(3)
			m[0].Node.AddVolume("logs", false)
			s.Nomad.Submit(Job{Name: "loki", Type: kind, Count: 1, CPU: 100, Volume: "logs"})
			s.placeOn(m[1:], Job{Name: "shop", Count: 2, CPU: 500, DistinctHosts: true})
			s.load(2)
			s.run(3 * time.Hour)
			s.want(m[0].Exists(), fmt.Sprint("the volume stays; loki serves: ", s.Nomad.Serving("loki"), s.standing()))
		})
	}
}

// A good roll. One server has the static volume of a job that can run nowhere else.
func TestARollKeepsTheOnlyVolumeOfASystemJob(t *testing.T) {
	for _, kind := range []fleet.JobType{fleet.Service, fleet.System} {
		t.Run(string(kind), func(t *testing.T) {
			s := given(t, web(onChange))
			m := s.proven(3)
			m[0].Node.AddVolume("logs", false)
			s.Nomad.Submit(Job{Name: "loki", Type: kind, Count: 1, CPU: 100, Volume: "logs"})
			s.reload(web(onChange, newImage))
			s.run(3 * time.Hour)
			s.want(m[0].Exists(), fmt.Sprint("the volume stays; loki serves: ", s.Nomad.Serving("loki"), s.standing()))
		})
	}
}

// The two newest servers are the only ones with the system job, and each vouches for the other.
func TestTwoLeavingServersDoNotVouchForEachOthersSystemJob(t *testing.T) {
	for _, step := range []string{"1", "'50%'"} {
		t.Run("max_step "+step, func(t *testing.T) {
			keys := []string{"scale_in.max_step = " + step}
			s := given(t, web(keys...))
			s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
			old := s.proven(2)
			s.placeOn(old, Job{Name: "shop", Count: 2, CPU: 500, MemoryMB: 500, DistinctHosts: true})
			s.cloud.OnCreate = nil
			s.reload(web(append(keys, newImage)...))
			s.proven(4)
			s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, Driver: "docker"})
			s.run(time.Hour)
			s.wantNumber("ingress", s.Nomad.Serving("ingress"), 2)
			s.load(2)
			s.run(3 * time.Hour)
			s.want(s.Nomad.Serving("ingress") > 0, "ingress runs somewhere"+s.standing())
		})
	}
}

// Only the old server runs the system job. The new one is cordoned for a while, and then not looked at for a warmup.
func TestTheOnlyServerOfASystemJobStaysJustAfterAnUncordon(t *testing.T) {
	withAndWithout(t, "cordon", func(t *testing.T, blip bool) {
		s := given(t, web("scale_in.select = 'oldest'"))
		old := s.proven(1)[0]
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, Driver: "docker"})
		s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
		s.reload(web("scale_in.select = 'oldest'", newImage))
		s.proven(2)
		next := s.bought()[1]
		if blip {
			s.cordon(next)
			s.run(time.Minute)
		}
		s.load(1)
		s.run(20 * time.Minute)
		if blip {
			s.uncordon(next)
		}
		s.run(3 * time.Hour)
		s.want(s.Nomad.Serving("ingress") > 0, fmt.Sprint("ingress runs; old exists: ", old.Exists(), s.standing()))
	})
}
