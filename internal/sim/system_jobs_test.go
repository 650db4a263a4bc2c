package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// Two servers each hold the only volume of a job, so a shrink is blocked. The system job gets an ordinary release.
func TestAReleaseOfASystemJobDoesNotUnblockAShrink(t *testing.T) {
	withAndWithout(t, "release", func(t *testing.T, release bool) {
		s := given(t, web(halfHourHold, byAllocation))
		m := s.servers(2)
		m[0].Node.AddVolume("logs", false)
		m[1].Node.AddVolume("db", false)
		s.Nomad.Submit(Job{Name: "loki", Type: fleet.System, CPU: 100, Volume: "logs", NoDeployments: true, Shutdown: 5 * time.Second})
		s.Nomad.Submit(Job{Name: "postgres", Count: 1, CPU: 100, Volume: "db"})
		s.run(2 * time.Hour)
		s.wantServers(2)
		if release {
			s.story.tell("a good release of loki")
			s.Nomad.Deploy("loki", false)
		}
		s.run(time.Hour)
		s.want(m[0].Exists() && s.Nomad.Serving("loki") == 1, "loki runs, with its data"+s.standing())
	})
}

// The new image has no docker, so the roll is held up by ingress. That gets a release.
func TestAReleaseOfASystemJobDoesNotUnblockARoll(t *testing.T) {
	withAndWithout(t, "release", func(t *testing.T, release bool) {
		s := given(t, web(onChange))
		old := s.proven(1)[0]
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, Driver: "docker", NoDeployments: true, Shutdown: 5 * time.Second})
		s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
		s.reload(web(onChange, newImage))
		s.run(15 * time.Minute)
		if release {
			s.story.tell("a good release of ingress")
			s.Nomad.Deploy("ingress", false)
		}
		s.run(2 * time.Hour)
		s.want(old.Exists() && s.Nomad.Serving("ingress") == 1, "ingress runs"+s.standing())
	})
}

// The newest server is too full for the system job, even if it had the volume.
func TestASystemJobsOnlyVolumeIsKeptBesideAFullNewestServer(t *testing.T) {
	withAndWithout(t, "full", func(t *testing.T, full bool) {
		s := given(t, web(halfHourHold))
		m := s.servers(3)
		m[0].Node.AddVolume("logs", false)
		s.Nomad.Submit(Job{Name: "loki", Type: fleet.System, CPU: 100, MemoryMB: 2000, Volume: "logs"})
		s.place(m[1], Job{Name: "api", CPU: 500, MemoryMB: 3000})
		s.place(m[2], Job{Name: "shop", CPU: 500, MemoryMB: map[bool]int{false: 4000, true: 6500}[full]})
		s.load(2)
		s.run(3 * time.Hour)
		s.want(m[0].Exists(), "the only volume of loki stays"+s.standing())
	})
}

func TestASystemJobsOnlyVolumeOutlastsAReboot(t *testing.T) {
	s, _, db := withData(t, 4, Job{Type: fleet.System})
	db.Reboot(20 * time.Minute)
	s.run(30 * time.Minute)
	s.want(db.Exists(), "the only server on which the job can run is kept")
}

func TestARollKeepsASystemJobThatNeedsASizeOrALocation(t *testing.T) {
	t.Run("size", func(t *testing.T) {
		s := givenPrices(t, twoSizes, "replace.max_age = '30d'")
		for range 2 {
			s.add("cx43", "", 30*24*time.Hour-5*time.Minute)
		}
		s.Nomad.Submit(Job{Name: "worker", Type: fleet.System, MemoryMB: 6000})
		s.run(2 * time.Hour)
		s.want(s.Nomad.Serving("worker") == 2, fmt.Sprint("workers: ", s.Nomad.Serving("worker"), s.standing()))
	})
	t.Run("location sold out", func(t *testing.T) {
		s := given(t, web(twoDatacenters, byLocation, "server.spread = false", "replace.max_age = '30d'"))
		for range 2 {
			s.add("cx33", "fsn1", 30*24*time.Hour-5*time.Minute)
		}
		s.cloud.SoldOut[fleet.Choice{Type: "cx33", Location: "fsn1"}] = true
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, MemoryMB: 200, Datacenter: "fsn1"})
		s.run(2 * time.Hour)
		s.want(s.Nomad.Serving("ingress") == 2, fmt.Sprint("ingress: ", s.Nomad.Serving("ingress"), s.standing()))
	})
}

// restartTask has the system job's task restart on a server, which Nomad shows as pending.
func (s *scenario) restartTask(job string, m *Machine, takes time.Duration) {
	s.story.tell("%s restarts on %s", job, m.Name)
	for _, a := range s.Nomad.job(job).allocs {
		if a.node == m.Node {
			a.started = false
			a.node.changed()
			s.After(takes, func() { a.started = true; a.node.changed() })
		}
	}
}

// Docker restarts for 30 seconds on the only server with the system job's volume.
func TestASystemJobsOnlyVolumeOutlastsARestartOfDocker(t *testing.T) {
	for _, cause := range []string{"shrink", "roll"} {
		withAndWithout(t, cause+" blip", func(t *testing.T, blip bool) {
			var s *scenario
			var m []*Machine
			if cause == "shrink" {
				s = given(t, web(halfHourHold, byAllocation, "min = 1"))
				m = s.servers(2)
				m[1].Node.AddVolume("db", false)
				s.Nomad.Submit(Job{Name: "postgres", Count: 1, CPU: 100, Volume: "db"})
			} else {
				s = given(t, web(onChange))
				m = s.proven(1)
			}
			m[0].Node.AddVolume("logs", false)
			s.Nomad.Submit(Job{Name: "loki", Type: fleet.System, CPU: 100, Volume: "logs", Driver: "docker"})
			if cause == "roll" {
				s.reload(web(onChange, newImage))
				s.run(15 * time.Minute)
			} else {
				s.run(2 * time.Hour)
			}
			s.want(m[0].Exists() && m[0].Leaving.IsZero(), "kept at first")
			if blip {
				setDocker(s, m[0], false)
				s.restartTask("loki", m[0], 30*time.Second)
				s.run(30 * time.Second)
				setDocker(s, m[0], true)
			}
			s.run(time.Hour)
			s.want(m[0].Exists() && s.Nomad.Serving("loki") == 1, "loki runs, with its data"+s.standing())
		})
	}
}

// The new image lacks docker, so ingress holds the roll. Its task restarts once, for 15 seconds.
func TestARestartOfASystemJobsTaskDoesNotUnblockARoll(t *testing.T) {
	withAndWithout(t, "restart", func(t *testing.T, restart bool) {
		s := given(t, web(onChange))
		old := s.proven(1)[0]
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, Driver: "docker"})
		s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
		s.reload(web(onChange, newImage))
		s.run(15 * time.Minute)
		if restart {
			s.restartTask("ingress", old, 15*time.Second)
		}
		s.run(2 * time.Hour)
		s.want(old.Exists() && s.Nomad.Serving("ingress") == 1, "ingress runs"+s.standing())
	})
}

// The only other server reboots, so there is no newest server to compare with.
func TestASystemJobsOnlyVolumeIsKeptWhileItsPeerIsAway(t *testing.T) {
	for _, how := range []string{"control", "cordon", "reboot"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(halfHourHold, byAllocation))
			m := s.servers(2)
			m[0].Node.AddVolume("logs", false)
			m[1].Node.AddVolume("db", false)
			s.Nomad.Submit(Job{Name: "loki", Type: fleet.System, CPU: 100, Volume: "logs"})
			s.Nomad.Submit(Job{Name: "postgres", Count: 1, CPU: 100, Volume: "db"})
			s.run(2 * time.Hour)
			switch how {
			case "cordon":
				s.cordon(m[1])
				s.run(45 * time.Minute)
				s.uncordon(m[1])
			case "reboot":
				m[1].Reboot(45 * time.Minute)
			}
			s.run(2 * time.Hour)
			s.want(m[0].Exists(), "loki's data is kept"+s.standing())
		})
	}
}

// shrinksOrRolls starts a shrink to one server or else a roll, and wants it to end.
func (s *scenario) shrinksOrRolls(what string, old []*Machine) {
	s.t.Helper()
	if what == "shrink" {
		s.load(1)
		s.run(6 * time.Hour)
		s.want(kept(old) == 1, fmt.Sprint("it shrinks: ", kept(old), s.standing()))
	} else {
		s.reload(web(halfHourHold, onChange, newImage))
		s.run(12 * time.Hour)
		s.want(kept(old) == 0, fmt.Sprint("it rolls: old ", kept(old), ", bought ", len(s.bought())-4, s.standing()))
	}
}

// Every server has the log shipper's volume. A bad release has it fail everywhere, and Nomad does not reschedule it.
func TestASystemJobThatRunsNowhereBlocksNothing(t *testing.T) {
	for _, what := range []string{"shrink", "roll"} {
		withAndWithout(t, what+" volume", func(t *testing.T, volume bool) {
			s := given(t, web(halfHourHold, onChange))
			s.config.Interval = 15 * time.Second
			s.everyServerHas("logs")
			old := s.proven(4)
			job := Job{Name: "vector", Type: fleet.System, CPU: 100, Unplaceable: true}
			if volume {
				job.Volume = "logs"
			}
			s.Nomad.Submit(job)
			s.shrinksOrRolls(what, old)
		})
	}
}

// A group of one, whose user data gives every server the log shipper's volume. The server dies.
func TestAGroupOfOneWithALogShipperIsRepaired(t *testing.T) {
	for _, most := range []int{2, 1} {
		t.Run(fmt.Sprint("max ", most), func(t *testing.T) {
			s := given(t, web("min = 1", fmt.Sprint("max = ", most)))
			s.config.Interval = 15 * time.Second
			s.everyServerHas("logs")
			m := s.servers(1)[0]
			s.Nomad.Submit(Job{Name: "vector", Type: fleet.System, CPU: 100, Volume: "logs"})
			s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100})
			s.run(time.Hour)
			m.PowerOff()
			s.run(3 * time.Hour)
			s.want(!m.Exists() && s.Nomad.Serving("shop") == 1, "it is repaired"+s.standing())
		})
	}
}

func TestAVolumeOnEveryServerBlocksNoRollShrinkOrRepair(t *testing.T) {
	for _, upset := range []string{"none", "failovers", "system releases", "crash loop"} {
		t.Run(upset, func(t *testing.T) {
			s := given(t, web(halfHourHold, onChange, balanced), managed)
			s.config.Interval = 15 * time.Second
			s.everyServerHas("logs")
			old := s.proven(5)
			s.Nomad.Submit(Job{Name: "vector", Type: fleet.System, CPU: 100, Volume: "logs", NoDeployments: true, Shutdown: 5 * time.Second})
			s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, Port: 443})
			s.Nomad.Submit(Job{Name: "shop", Count: 6, CPU: 100, MemoryMB: 500, Volume: "logs"})
			switch upset {
			case "failovers":
				s.every(40*time.Minute, s.failOver)
			case "system releases":
				s.every(7*time.Minute, func() { s.Nomad.Deploy("vector", false) })
			case "crash loop":
				s.Nomad.Submit(Job{Name: "toy", Count: 1, CPU: 100, Volume: "logs", Crashes: true})
			}
			s.reload(web(halfHourHold, onChange, balanced, newImage), managed)
			s.run(2 * time.Hour)
			s.want(kept(old) == 0 && len(s.bought()) == 10, fmt.Sprint("it rolls: ", kept(old), len(s.bought()), s.standing()))
			s.load(2)
			s.run(2 * time.Hour)
			s.wantServers(2)
			dead := s.cloud.Machines("web")[0]
			dead.PowerOff()
			s.run(time.Hour)
			s.want(!dead.Exists(), "it is repaired"+s.standing())
			s.wantNumber("shop", s.Nomad.Serving("shop"), 6)
		})
	}
}
