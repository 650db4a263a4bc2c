package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

var errForbidden = fleet.Errorf(fleet.Denied, "the token lacks a right")

func (s *scenario) wantRequestsUnder(most int, d time.Duration) {
	s.t.Helper()
	before := s.cloud.Requests
	s.run(d)
	s.want(s.cloud.Requests-before < most, fmt.Sprintf("under %d requests in %s (there were %d)", most, d, s.cloud.Requests-before))
}

func TestNodesThatCannotBeMarkedIneligibleAreReportedAndCostFewRequests(t *testing.T) {
	s := given(t, web("max = 50"))
	s.servers(40)
	s.always(Fate{Err: errForbidden}, OpMarkIneligible)
	s.load(20)

	s.wantRequestsUnder(600, time.Hour)
	s.wantProblem(status.ProblemDrainStuck, "lacks a right")

	s.fate = nil
	s.run(10 * time.Minute)
	s.wantServers(20)
	s.wantNumber("problems", len(s.report().Problems), 0)
	s.want(!slices.ContainsFunc(s.report().Servers, func(server status.Server) bool { return server.Error != "" }), "no server shows an old error")
}

func TestAnotherServerLeavesWhenTheFirstChoiceCannotBeMarked(t *testing.T) {
	s := given(t, web("scale_in.select = 'oldest'"))
	servers := s.servers(3)
	s.fate = func(c Call) Fate {
		if c.Op == OpLabel && c.Target == servers[0].Name {
			return Fate{Err: errForbidden}
		}
		return Fate{}
	}

	s.load(2)

	s.within(time.Minute, "the next oldest is deleted", gone(servers[1]))
}

func TestADrainThatCannotBeStartedIsReported(t *testing.T) {
	s := given(t, web())
	s.servers(2)
	s.always(Fate{Err: errForbidden}, OpDrain)

	s.load(1)
	s.run(10 * time.Minute)

	s.wantProblem(status.ProblemDrainStuck, "lacks a right")
}

func TestAListingThatLagsBehindManyCreatesIsNotHammered(t *testing.T) {
	s := given(t, web("max = 50"))
	s.cloud.OnCreate = func(m *Machine) { m.Unlisted = true }
	s.load(40)

	s.wantRequestsUnder(1000, 5*time.Minute)
}

func TestCredentialsThatWorkAgainAreNoLongerBlamed(t *testing.T) {
	s := given(t, web())
	s.cloud.SoldOut[firstChoice] = true
	s.once(Fate{Err: errForbidden}, OpCreate)

	s.load(1)
	s.run(10 * time.Minute)

	s.wantLimit(status.LimitStock)
	s.wantNumber("problems", len(s.report().Problems), 0)
}

func TestASystemThatHasNeverAnsweredIsNamedAsTheLimit(t *testing.T) {
	for _, op := range []Op{OpNomad, OpList} {
		t.Run(string(op), func(t *testing.T) {
			s := given(t, web())
			s.servers(3)
			s.always(Fate{Err: errUnavailable}, op)

			s.run(time.Minute)

			s.wantLimit(status.LimitNoReading)
			reason := s.report().Reason
			s.want(strings.Contains(reason, errUnavailable.Error()) && !strings.Contains(reason, "Growing"), "the cause is in: "+reason)
		})
	}
}

func TestCreatesThatFailAfterBeingAcceptedAreTriedOneAtATime(t *testing.T) {
	for _, kind := range []fleet.ErrorKind{fleet.OutOfStock, fleet.Unavailable} {
		t.Run(string(kind), func(t *testing.T) {
			s := given(t, web("max = 50"))
			s.cloud.Boot = 25 * time.Second
			s.cloud.OnCreate = func(m *Machine) {
				m.CreateFails = true
				s.After(s.cloud.Boot+time.Millisecond, func() { m.Fault = fleet.Errorf(kind, "the action failed") })
			}
			s.load(20)

			s.run(time.Hour)
			s.want(s.count(OpCreate) <= 20+60, fmt.Sprintf("one a minute at most follows the first round (there were %d)", s.count(OpCreate)))

			s.cloud.OnCreate = nil
			s.within(5*time.Minute, "all serve", func() bool { return s.working() == 20 })
		})
	}
}

func TestABalancerThatIsFullIsNotHammered(t *testing.T) {
	s := given(t, web("max = 50", balanced), existing)
	s.servers(40)
	registrations := 0
	s.fate = func(c Call) Fate {
		if c.Op != OpRegister {
			return Fate{}
		}
		registrations++
		return Fate{Err: fleet.Errorf(fleet.Refused, "it has all the targets that it can hold")}
	}
	s.run(time.Hour)

	registrations = 0
	s.run(time.Hour)

	s.want(registrations <= 300, fmt.Sprintf("300 tries an hour at most (there were %d)", registrations))
	s.wantProblem(status.ProblemBalancer, "all the targets")
}

func TestAChoiceThatStaysSoldOutIsNotToldAsANewDecisionEachMinute(t *testing.T) {
	s := given(t, web(twoTypes))
	for choice := range s.cloud.Offers {
		s.cloud.SoldOut[choice] = true
	}
	s.always(Fate{Back: 500 * time.Millisecond}, OpCreate)
	s.load(3)
	s.run(10 * time.Minute)

	s.events = nil
	s.run(time.Hour)

	s.wantNumber("decisions", len(slices.DeleteFunc(s.events, func(e status.Event) bool { return e.Kind != status.EventDecision })), 0)
}

func TestARollThatCannotBuyIsAProblem(t *testing.T) {
	for name, head := range map[string]string{"max_servers": "max_servers = 3", "sold out": ""} {
		t.Run(name, func(t *testing.T) {
			s := given(t, head, web(onChange))
			old := s.proven(3)
			s.cloud.SoldOut[firstChoice] = head == ""
			s.reload(head, web(onChange, newImage))
			s.run(6 * time.Hour)
			s.want(kept(old) == 0 || len(allProblems(s.runner.Report())) > 0, fmt.Sprint("rolled, or a problem; blockers: ", s.report().Blockers))
		})
	}
}

func TestARollBehindEndlessBatchWorkIsAProblem(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(3)
	s.Nomad.Submit(Job{Name: "hung", Type: fleet.Batch, Count: 3, DistinctHosts: true, CPU: 100, Runtime: 1000 * time.Hour})
	s.reload(web(onChange, newImage))
	s.run(25 * time.Hour)
	s.want(kept(old) == 0 || len(allProblems(s.runner.Report())) > 0, fmt.Sprint("rolled, or a problem; blockers: ", s.report().Blockers))
}

func TestAJobThatWaitsAtMaxIsAProblem(t *testing.T) {
	s := given(t, web(byAllocation, "max = 2"))
	s.Nomad.Submit(Job{Name: "app", Count: 5, CPU: 100, MemoryMB: 6000})
	s.run(6 * time.Hour)
	s.wantRunning("app", 2)
	s.want(len(allProblems(s.runner.Report())) > 0, "3 of 5 copies pending for six hours is a problem")
}

func TestADeadWorkerIsAProblem(t *testing.T) {
	s := givenCluster(t, 4)
	s.cloud.Machines("web")[0].PowerOff()
	s.run(50 * time.Hour)
	s.want(len(s.cloud.Machines("web")) == 4 || len(allProblems(s.runner.Report())) > 0, "a worker that is off and billed for two days is a problem")
}

// A scale call comes every five minutes, and the work does not fit on fewer servers.
func TestScaleCallsDoNotHideABlockedShrink(t *testing.T) {
	for _, calls := range []bool{false, true} {
		t.Run(fmt.Sprint("calls ", calls), func(t *testing.T) {
			s := given(t, web())
			m := s.servers(3)
			s.Nomad.Submit(Job{Name: "big", Count: 3, CPU: 100, DistinctHosts: true})
			s.placeOn(m, Job{Name: "shop", Count: 6, CPU: 100, MemoryMB: 2000})
			n := 0
			s.every(5*time.Minute, func() {
				n++
				if calls {
					s.Nomad.Scale("shop", 7+n%2)
				}
			})
			s.run(time.Second)
			s.load(2)
			said := false
			for range 6 * 60 {
				s.run(time.Minute)
				said = said || len(allProblems(s.runner.Report())) > 0
			}
			s.want(said || kept(m) == 2, "shrunk, or a problem"+s.standing())
		})
	}
}

// drain_on_shutdown has a deadline of an hour, and the drain stalls for want of room.
func TestWorkFromAShutdownDrainGetsAServer(t *testing.T) {
	for _, by := range []string{"operator", "shutdown"} {
		t.Run(by, func(t *testing.T) {
			s := given(t, web(byAllocation, halfHourHold))
			s.Nomad.ShutdownDrain = time.Hour
			m := s.servers(1)[0]
			s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 2000})
			s.run(time.Hour)
			s.wantServers(1)
			if by == "operator" {
				s.drain(m, time.Hour)
			} else {
				m.ShutDown()
			}
			s.run(50 * time.Minute)
			s.wantNumber("allocations that serve", s.Nomad.Serving("shop"), 2)
		})
	}
}

// A group of fixed size. One node is down for eight minutes of every ten.
func TestANodeThatIsMostlyDownIsRepairedOrAProblem(t *testing.T) {
	s := given(t, web("min = 3", "max = 3"))
	m := s.servers(3)[0]
	s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, MemoryMB: 5000})
	s.run(10 * time.Minute)
	told := false
	s.every(10*time.Minute, func() { m.Reboot(8 * time.Minute) })
	for range 24 * 60 {
		s.run(time.Minute)
		told = told || len(allProblems(s.runner.Report())) > 0
	}
	s.want(told || !m.Exists(), "after a day it has been repaired, or been a problem")
}

func TestADrainWithoutDeadlineThatHangsIsAProblem(t *testing.T) {
	s := given(t, web("scale_in.drain_deadline = '0s'", "scale_in.select = 'oldest'", "scale_in.max_step = 1"))
	m := s.servers(4)
	s.place(m[0], Job{Name: "shop", CPU: 100, Shutdown: 100 * time.Hour})
	s.run(10 * time.Minute)
	s.load(1)
	s.run(24 * time.Hour)
	s.want(kept(m) <= 2 || len(allProblems(s.runner.Report())) > 0, fmt.Sprint("shrunk, or a problem; kept ", kept(m), s.standing()))
}

// A replacement dies on trial under repair_after = "0s". The operator does what the problem says.
func TestADeadReplacementThatIsKeptDoesNotStopARollInSilence(t *testing.T) {
	for _, how := range []string{"retry", "settings"} {
		t.Run(how, func(t *testing.T) {
			never := "repair_after = '0s'"
			s := given(t, web(onChange, never))
			old := s.proven(3)
			s.cloud.OnCreate = func(m *Machine) { s.After(5*time.Minute, func() { silence(m) }) }
			s.reload(web(onChange, never, newImage))
			s.run(time.Hour)
			s.wantProblem(status.ProblemRollStopped)
			s.cloud.OnCreate = nil
			if how == "retry" {
				s.followAdvice(status.Retry, "web")
			} else {
				s.reload(web(onChange, never, "server.image = 'fixed'"))
			}
			s.run(72 * time.Hour)
			s.want(kept(old) == 0 || len(allProblems(s.runner.Report())) > 0, fmt.Sprint("the roll ends or is a problem; old: ", kept(old), s.standing()))
		})
	}
}

// A replacement's node is disconnected on trial, and the operator retries.
func TestADisconnectedReplacementDoesNotStopARollInSilence(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(3)
	s.cloud.OnCreate = func(m *Machine) { s.After(5*time.Minute, func() { m.Node.Disconnect() }) }
	s.reload(web(onChange, newImage))
	s.run(time.Hour)
	s.cloud.OnCreate = nil
	s.followAdvice(status.Retry, "web")
	s.run(12 * time.Hour)
	s.want(kept(old) == 0 || len(allProblems(s.runner.Report())) > 0, fmt.Sprint("the roll ends or is a problem; old: ", kept(old), s.standing()))
}

func TestARollGoesOnPastAPairOfWhichBothAreProtected(t *testing.T) {
	s := given(t, web(onChange))
	s.proven(1)
	s.proven(3)
	first := s.bought()[0]
	s.reload(web(onChange, newImage))
	s.run(3 * time.Minute)
	s.protectByLabel(first)
	s.protectByLabel(s.bought()[3])

	s.run(2 * time.Hour)

	s.wantNumber("servers of the old image", s.withImage("old"), 1)
	s.wantServers(3)
}

func TestAServerThatBreaksWhileItLeavesIsAProblemWithRepairOff(t *testing.T) {
	s := given(t, web("repair_after = '0s'", oldestFirst))
	m := s.servers(3)[0]
	s.place(m, Job{Name: "export", Type: fleet.Batch, CPU: 100, Runtime: time.Hour})
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Remove, Target: m.Name})
	s.run(time.Minute)
	silence(m)
	s.run(15 * time.Minute)
	s.wantProblem(status.ProblemRepairPaused, m.Name, "its node is down")
	s.followAdvice(status.Repair, m.Name)
	s.within(time.Minute, "it is deleted", gone(m))
}

func TestAServerWhoseNodeHasVanishedIsAProblemWithRepairOff(t *testing.T) {
	s := given(t, web("repair_after = '0s'"))
	m := s.servers(3)[0]
	s.run(time.Minute)
	silence(m)
	s.run(time.Hour)
	s.wantNumber("problems", len(allProblems(s.runner.Report())), 0)
	m.Node.purge()
	s.run(15 * time.Minute)
	s.wantProblem(status.ProblemRepairPaused, m.Name, "vanished")
	s.followAdvice(status.Repair, m.Name)
	s.within(time.Minute, "it is deleted", gone(m))
}

func TestAShortageCountsFromWhenMoreWereWantedThoughAnEarlierOneEnds(t *testing.T) {
	s := given(t, web())
	s.proven(2)
	s.cloud.Boot, s.cloud.Quota = 8*time.Minute, 3
	s.load(3)
	s.run(time.Minute)

	s.load(5)
	s.run(15*time.Minute + 30*time.Second)

	s.wantProblem(status.ProblemShort)
}
