package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func TestAnImageWhoseServersBreakSoonIsBoughtLessAndLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*scenario, *Machine)
		cause string
	}{
		"powers off before it joins": {badImages["powers off"], "off"},
		"powers off later":           {badImages["powers off later"], "off"},
		"its node dies at once":      {func(s *scenario, m *Machine) { s.After(70*time.Second, func() { silence(m) }) }, "node"},
		"joins ineligible":           {badImages["joins ineligible"], "eligible"},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web())
			s.cloud.OnCreate = func(m *Machine) { c.spoil(s, m) }

			s.load(3)
			s.run(24 * time.Hour)

			// Each is billed for an hour, so this is what three that worked would cost.
			s.wantAtMost("creates in a day", s.count(OpCreate), 3*24)
			s.wantProblem(status.ProblemJoinsFailing, c.cause)
		})
	}
}

func TestARollOntoAnImageThatPowersOffDoesNotGoOnBuying(t *testing.T) {
	s, _ := rollOnto(t, 3, badImages["powers off"])

	s.run(24 * time.Hour)

	s.wantAtMost("replacements in a day", s.count(OpCreate)-3, 3)
}

func TestANodeThatFlapsGoesAndItsReplacementStays(t *testing.T) {
	for name, flap := range map[string][2]func(*Machine){
		"its node":  {func(m *Machine) { m.Node.Silence() }, func(m *Machine) { m.Node.Revive() }},
		"its power": {(*Machine).PowerOff, (*Machine).PowerOn},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(halfHourHold))
			flapping := s.servers(4)[0]
			s.run(time.Minute)

			for range 48 {
				flap[0](flapping)
				s.run(5 * time.Minute)
				flap[1](flapping)
				s.run(10 * time.Minute)
			}

			s.want(!flapping.Exists(), "the server that flaps is gone")
			s.wantAtMost("creates", s.count(OpCreate), 2)
		})
	}
}

func TestOneWrongListingAfterARestartBuysNothing(t *testing.T) {
	for name, missed := range map[string]int{"empty": 4, "partial": 2} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web("max = 4"))
			servers := s.proven(4)[:missed]

			for _, m := range servers {
				m.Unlisted = true
			}
			s.restart()
			s.run(5 * time.Second)
			for _, m := range servers {
				m.Unlisted = false
			}
			s.run(10 * time.Minute)

			s.wantCalls(OpCreate, 4)
		})
	}
}

func TestAJobThatCrashesWhereverItRunsBuysNoServerAgainAndAgain(t *testing.T) {
	s := given(t, web(byAllocation, halfHourHold, paidHour))
	s.Nomad.Submit(Job{Name: "broken", Count: 1, CPU: 100, MemoryMB: 6000, Crashes: true})

	s.run(24 * time.Hour)

	s.wantAtMost("creates, each of which is billed for an hour", s.count(OpCreate), 24)
}

func TestAFlappingNodeThatCannotGoIsNoLoop(t *testing.T) {
	s := given(t, web("scale_in.hold = '10m'"))
	m := s.servers(4)[0]
	m.Node.AddVolume("db", true)
	s.every(30*time.Minute, func() { m.Reboot(2 * time.Minute) })
	s.run(24 * time.Hour)
	s.wantAtMost("creates in a day", s.count(OpCreate), 5)
}

// growsAfterReboots reboots six new servers in turn, and wants that not to slow growth.
func (s *scenario) growsAfterReboots() {
	s.t.Helper()
	s.servers(9)
	s.load(15)
	s.run(50 * time.Minute)
	for _, m := range s.bought() {
		m.Reboot(time.Minute)
		s.run(90 * time.Second)
	}
	s.run(5 * time.Minute)
	s.load(20)
	s.run(20 * time.Minute)
	s.wantNumber("working servers", s.working(), 20)
}

func TestANewServerThatIsRebootedAfterItsTrialIsNoFailedJoin(t *testing.T) {
	s := given(t, web("max = 20"))
	s.growsAfterReboots()
}

func TestALongRebootOfTheNodeWithAJobsDataIsNoLoop(t *testing.T) {
	s := given(t, web(byAllocation, halfHourHold))
	db := s.servers(1)[0]
	db.Node.AddVolume("db", true)
	s.place(db, Job{Name: "postgres", CPU: 100, Volume: "db"})
	s.run(time.Hour)
	db.Reboot(12 * time.Hour)
	s.run(14 * time.Hour)
	s.wantNumber("allocations", s.Nomad.Serving("postgres"), 1)
	s.wantAtMost("creates", s.count(OpCreate), 3)
}

func TestAFlappingNodeThatHoldsDataIsNoLoop(t *testing.T) {
	for name, dynamic := range map[string]bool{"static": false, "dynamic": true} {
		for _, paid := range []string{"false", "true"} {
			t.Run(name+" paid "+paid, func(t *testing.T) {
				s := given(t, web(halfHourHold, "scale_in.keep_paid_hour = "+paid))
				m := s.servers(4)[0]
				m.Node.AddVolume("db", dynamic)
				s.place(m, Job{Name: "postgres", CPU: 100, Volume: "db"})
				s.every(30*time.Minute, func() { m.Reboot(2 * time.Minute) })
				s.run(24 * time.Hour)
				s.wantAtMost("creates in a day", s.count(OpCreate), 5)
			})
		}
	}
}

// Nomad misses every heartbeat for a minute, twice an hour.
func TestARecurringBlipOfAllNodesIsNoLoop(t *testing.T) {
	for _, paid := range []string{"false", "true"} {
		t.Run("paid "+paid, func(t *testing.T) {
			s := given(t, web(halfHourHold, "scale_in.keep_paid_hour = "+paid))
			s.servers(4)
			s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 1000})
			s.every(30*time.Minute, func() {
				for _, m := range s.cloud.Machines("web") {
					if m.Node != nil {
						m.Reboot(time.Minute)
					}
				}
			})
			s.run(24 * time.Hour)
			s.wantAtMost("creates in a day", s.count(OpCreate), 12)
		})
	}
}

// A job that never starts well keeps asking for a whole server.
func TestACrashLoopMakesNoLoopOfMarks(t *testing.T) {
	s := given(t, web(balanced), managed)
	m := s.servers(3)
	s.place(m[0], Job{Name: "a", CPU: 100, MemoryMB: 6000})
	s.place(m[1], Job{Name: "b", CPU: 100, MemoryMB: 6000})
	s.place(m[2], Job{Name: "c", CPU: 100, MemoryMB: 6000, Crashes: true})
	s.load(2)
	s.run(6 * time.Hour)
	breaks := 0
	for _, m := range m {
		breaks += len(m.Breaks)
	}
	s.wantAtMost("cancelled removals", breaks, 3)
}

// A cron job needs, for one minute in five, the room that the leaving server's service is to get.
func TestACronJobMakesNoLoopOfMarks(t *testing.T) {
	const front = "[balancer.front]\nlocation = 'fsn1'\nconnection_grace = '5m'\nservice = [{ protocol = 'http' }]"
	s := given(t, web(balanced, halfHourHold), front)
	for i, m := range s.servers(2) {
		s.place(m, Job{Name: fmt.Sprint("app", i), CPU: 100, MemoryMB: 3000})
	}
	runs := 0
	s.every(5*time.Minute, func() {
		runs++
		s.Nomad.Submit(Job{Name: fmt.Sprint("cron-", runs), Type: "batch", Count: 1, CPU: 100, MemoryMB: 2500, Runtime: time.Minute})
	})
	s.load(1)
	said := false
	for range 6 * 60 {
		s.run(time.Minute)
		said = said || len(allProblems(s.runner.Report())) > 0
	}
	s.want(s.cancellations() <= 10, fmt.Sprint("few cancelled removals: ", s.cancellations(), "; a problem was shown: ", said, s.standing()))
}

// A balanced group is wanted at zero. The daemon's own server stays, and no longer runs the checked service.
func TestAShrinkToZeroBesideAServerThatStaysIsNoLoop(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.cloud.Balancers["front"].Service = "shop"
	m := s.servers(2)
	s.runOn(m[0])
	s.place(m[0], Job{Name: "shop", CPU: 100})
	s.run(20 * time.Minute)
	s.deployAvoiding("shop", m[0])
	s.run(20 * time.Minute)
	s.load(0)
	s.run(time.Hour)
	s.want(s.cancellations() <= 10, fmt.Sprint("few cancelled removals: ", s.cancellations(), s.standing()))
}

// One of five replicas' servers is off for a day. Another job then grows.
func TestAMissingReplicaIsNoLoopAndStopsNoGrowth(t *testing.T) {
	s := given(t, web(byAllocation, halfHourHold, "min = 5", "max = 20"))
	s.run(3 * time.Hour)
	all := s.cloud.Machines("web")
	for _, m := range all {
		m.Node.AddVolume("db", true)
	}
	s.Nomad.Submit(Job{Name: "postgres", Count: 5, CPU: 100, MemoryMB: 4000, Volume: "db", DistinctHosts: true})
	s.run(time.Hour)
	all[0].PowerOff()
	s.run(24 * time.Hour)
	if creates := s.count(OpCreate) - 5; creates > 4 {
		t.Errorf("%d creates in a day; %v", creates, s.report().Problems)
	}
	s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, MemoryMB: 5000})
	s.run(20 * time.Minute)
	s.Nomad.Scale("shop", 10)
	s.run(4 * time.Hour)
	s.wantNumber("allocations", s.Nomad.Serving("shop"), 10)
}

// A service is pending for good, since a system job has its port or its memory on every node.
// The drain stops the system job, and the node then seems to have room.
func TestAJobThatASystemJobShutsOutMakesNoLoopOfDrains(t *testing.T) {
	for name, job := range map[string]Job{
		"control": {Name: "stuck", Count: 1, CPU: 100, MemoryMB: 60000},
		"port":    {Name: "stuck", Count: 1, CPU: 100, Port: 80},
		"memory":  {Name: "stuck", Count: 1, CPU: 100, MemoryMB: 7800},
	} {
		for _, how := range []string{"shrink", "roll"} {
			t.Run(name+" "+how, func(t *testing.T) {
				s := given(t, web(balanced, onChange, halfHourHold), managed)
				s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, MemoryMB: 500, Port: 80})
				old := s.proven(3)
				s.Nomad.Submit(job)
				want := 2
				if how == "roll" {
					s.reload(web(balanced, onChange, halfHourHold, newImage), managed)
					want = 0
				} else {
					s.load(2)
				}
				s.run(6 * time.Hour)
				s.want(kept(old) == want && s.cancellations() < 10, fmt.Sprint("it ends; old: ", kept(old), "; drains: ", s.count(OpDrain), "; cancelled: ", s.cancellations(), s.standing()))
			})
		}
	}
}

func TestAFailingLabelDoesNotEndTheBackOffOfAFailingDelete(t *testing.T) {
	s := given(t, web())
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.load(3)
	s.run(5 * time.Minute)
	calls := 0
	s.fate = func(c Call) Fate {
		if c.Op != OpDelete && c.Op != OpLabel {
			return Fate{}
		}
		calls++
		return Fate{Err: errUnavailable}
	}

	s.run(time.Hour)

	s.wantProblem(status.ProblemDeleteFailing)
	s.wantAtMost("deletes and labels", calls, 400)
}

// One fault only. The stand-ins of an outage fail the checks for want of an allocation; the operator changes the image and pins.
func TestAPinDuringAnOutageDoesNotLoopOnABystander(t *testing.T) {
	s := given(t, web(balanced, onChange), managed)
	s.cloud.Balancers["front"].Service = "shop"
	s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, Port: 80})
	m := s.proven(3)
	s.proven(4)
	silence(m[:2]...)
	s.run(30 * time.Minute)
	s.reload(web(balanced, onChange, newImage), managed)
	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 3})
	s.run(20 * time.Minute)
	s.want(s.cancellations() <= 2, fmt.Sprint("cancellations: ", s.cancellations(), s.standing()))
}

// Three of eight servers are lost, and one that is left fails its checks. The operator asks for its replacement, and pins a smaller size.
func TestAPinDuringAnOutageDoesNotMarkAndUnmarkASickServer(t *testing.T) {
	withAndWithout(t, "outdated", func(t *testing.T, outdated bool) {
		s := given(t, web(balanced, "max = 8"), managed)
		m := s.proven(8)
		m[7].Sick = true
		s.run(3 * time.Minute)
		silence(m[:3]...)
		s.run(5 * time.Minute)
		if outdated {
			s.command(status.Command{Kind: status.Replace, Target: m[7].Name})
		}
		s.command(status.Command{Kind: status.Pin, Target: "web", Size: 4})
		s.run(time.Hour)
		s.want(s.cancellations() <= 2 && !m[7].Exists(), fmt.Sprint("it goes; cancellations: ", s.cancellations(), s.standing()))
	})
}

// Nomad loses sight of all nodes for a minute, three times an hour.
func TestARecurringBlipUnderAPinIsNoLoop(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour))
	s.config.Interval = 15 * time.Second
	s.proven(4)
	s.run(2 * time.Hour)
	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 4})
	s.every(20*time.Minute, func() {
		all := s.cloud.Machines("web")
		silence(all...)
		s.After(time.Minute, func() { reviveAll(all...) })
	})
	s.run(12 * time.Hour)
	s.wantAtMost("servers bought", len(s.bought()), 20)
}
