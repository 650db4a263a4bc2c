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

// withTwins has one create land after its repeat. The younger server joins first, so that a guess by age gives each the other's node.
func withTwins(t *testing.T, addresses bool, lines ...string) (_ *scenario, older, younger *Machine) {
	s := given(t, web(lines...), "[balancer.lb]\nexisting = 'lb'")
	s.cloud.SharedNames, s.cloud.NoAddresses = true, !addresses
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = len(s.cloud.ledger) <= 2 }
	s.once(Fate{Err: errLost, Lands: 100 * time.Second}, OpCreate)
	s.load(1)
	s.within(5*time.Minute, "two servers run", func() bool { return len(s.bought()) == 2 && s.bought()[1].Status == fleet.Running })
	s.run(s.Nomad.Join) // for both to miss their usual time
	older, younger = s.bought()[0], s.bought()[1]
	s.want(older.Name == younger.Name, "they have one name")
	return s, older, younger
}

func (s *scenario) join(machines ...*Machine) {
	for _, m := range machines {
		m.NeverJoins = false
		m.startClient()
		s.runner.Run(time.Millisecond)
	}
}

func (s *scenario) wantTidy(servers int) {
	s.t.Helper()
	s.wantServers(servers)
	s.wantNumber("working servers", s.working(), servers)
	s.wantNumber("nodes", len(s.Nomad.nodes), servers)
	s.wantNumber("problems", len(s.report().Problems), 0)
}

func TestWhereNamesAreSharedACreateThatLandsLateIsNotRepeated(t *testing.T) {
	s := given(t, web())
	s.cloud.SharedNames = true
	s.once(Fate{Err: errLost, Lands: 55 * time.Second}, OpCreate)
	s.load(1)
	s.run(10 * time.Minute)
	s.wantCalls(OpCreate, 0)
	s.wantTidy(1)
}

func TestWhereNamesAreSharedALostCreateIsRepeatedAfterAMinute(t *testing.T) {
	s := given(t, web())
	s.cloud.SharedNames = true
	s.once(Fate{Err: errLost}, OpCreate)
	s.load(1)
	s.throughout(58*time.Second, "nothing is bought", func() bool { return len(s.bought()) == 0 })
	s.within(30*time.Second, "it is repeated", func() bool { return len(s.bought()) == 1 })
}

func TestADuplicateIsDrainedAndRemovedThoughNothingElseWouldShrinkTheGroup(t *testing.T) {
	s, older, younger := withTwins(t, true, "scale_in.enabled = false", "scale_in.hold = '1h'")
	s.join(younger)
	s.place(younger, Job{Name: "api", CPU: 500, MemoryMB: 256})
	s.join(older)
	s.within(15*time.Minute, "the duplicate is gone", gone(younger))
	s.run(time.Hour)
	s.want(older.Works() && len(s.bought()) == 2, "the first stays, and no other is bought")
	s.wantRunning("api", 1)
	s.wantTidy(1)
}

func TestADuplicateWithoutNomadIsRemoved(t *testing.T) {
	s, older, younger := withTwins(t, false, "nomad.enabled = false", "scale_in.hold = '1h'")
	s.within(15*time.Minute, "the duplicate is gone", gone(younger))
	s.want(older.Works(), "the first stays")
}

func TestADuplicateThatNeverJoinsIsRepairedBesideItsWorkingTwin(t *testing.T) {
	s, older, younger := withTwins(t, true)
	s.join(younger)
	s.within(30*time.Minute, "it is gone", gone(older))
	s.run(time.Hour)
	s.want(younger.Works(), "its twin stays")
	s.wantTidy(1)
}

func TestTwinsThatCannotBeToldApartAreBothDrainedBeforeEitherIsDeleted(t *testing.T) {
	for _, size := range []int{1, 2} {
		for name, trouble := range map[string]func(*scenario){
			"all goes well": func(*scenario) {},
			"the state is lost again and again": func(s *scenario) {
				for range 8 {
					s.run(7 * time.Minute)
					s.restartWithoutState()
				}
			},
			"one delete fails for long": func(s *scenario) {
				s.fate = func(c Call) (fate Fate) {
					if c.Op == OpDelete && c.ServerID == s.bought()[0].ID && s.now.Sub(start) < time.Hour {
						fate.Err = errUnavailable
					}
					return fate
				}
			},
		} {
			t.Run(fmt.Sprint(name, " at a max of ", size), func(t *testing.T) {
				s, older, younger := withTwins(t, false, fmt.Sprint("max = ", size))
				s.join(younger, older)
				s.load(float64(size))
				s.placeOn([]*Machine{older, younger}, Job{Name: "api", Count: 2, CPU: 3000 * size, MemoryMB: 256})
				trouble(s)
				s.run(90 * time.Minute)
				s.want(!older.Exists() && !younger.Exists(), "both are gone")
				s.wantNumber("servers bought", len(s.bought()), 2+size)
				s.wantRunning("api", 2)
				s.wantTidy(size)
			})
		}
	}
}

func TestTwinsThatCannotBeToldApartBothLeaveTheirBalancerBeforeEitherIsDrained(t *testing.T) {
	s, older, younger := withTwins(t, false, "balancers = ['lb']")
	s.join(younger, older)
	s.run(time.Hour)
	s.want(!older.Exists() && !younger.Exists(), "both are gone")
	s.wantTidy(1)
}

func TestOfTwinsWithOneNodeNeitherIsDeletedUntilThatIsDrained(t *testing.T) {
	s, older, younger := withTwins(t, false, "max = 1", nightly("1h"))
	s.join(younger)
	s.place(younger, Job{Name: "api", CPU: 500, MemoryMB: 256})
	s.run(time.Hour)
	s.want(!older.Exists() && !younger.Exists(), "both are gone")
	s.wantRunning("api", 1)
	s.wantTidy(1)
}

func TestTwinsThatCannotBeToldApartBothStayForOnesVolume(t *testing.T) {
	s, older, younger := withTwins(t, false)
	s.join(younger, older)
	younger.Node.AddVolume("data", true)
	s.run(2 * time.Hour)
	s.wantCalls(OpDrain, 0)
	s.wantServers(2)
	s.wantProblem(status.ProblemMatch, older.Name, "no address")

	err := s.give(status.Command{Kind: status.Protect, Target: older.Name})
	s.want(fleet.KindOf(err) == fleet.Refused, "a command by their name is refused")
	s.command(status.Command{Kind: status.Protect, Target: younger.ID})
	s.want(younger.Labels[fleet.LabelProtect] != "" && older.Labels[fleet.LabelProtect] == "", "one by ID finds its server")
}

func TestWithoutACatalogSizesAreLearntFromNodesAndCostsAreUnknown(t *testing.T) {
	s := given(t, web("policy.jobs = { kind = 'allocation', target = 100 }"))
	s.cloud.NoCatalog = true
	s.Nomad.Submit(Job{Name: "api", Count: 8, CPU: 500, MemoryMB: 3500})
	s.run(30 * time.Minute)
	s.wantRunning("api", 8)
	s.wantNumber("servers bought", len(s.bought()), 4)
	s.want(s.report().Cost == nil, "no cost is shown")

	s.Nomad.Scale("api", 0)
	s.within(time.Hour, "all are gone", func() bool { return len(s.cloud.Machines("web")) == 0 })
	s.Nomad.Submit(Job{Name: "huge", Count: 1, CPU: 500, MemoryMB: 64_000})
	s.Nomad.Scale("api", 6)
	s.within(time.Minute, "three are bought at once, by what was learnt", func() bool { return len(s.bought()) == 7 })
	s.run(30 * time.Minute)
	s.want(len(s.bought()) == 7 && !slices.ContainsFunc(s.bought()[4:], func(m *Machine) bool { return !m.Works() }), "none is bought for a job that is too large")
}

func TestNoCommandChoosesBetweenServersOfOneName(t *testing.T) {
	s, older, younger := withTwins(t, true)
	s.run(time.Minute)
	for _, kind := range []status.CommandKind{status.Remove, status.Repair, status.Replace, status.Protect} {
		err := s.give(status.Command{Kind: kind, Target: older.Name})
		s.want(fleet.KindOf(err) == fleet.Refused && strings.Contains(err.Error(), younger.ID), "it is refused, with the IDs")
	}
	_, err := s.runner.Server(older.Name)
	s.want(fleet.KindOf(err) == fleet.Refused, "neither is explained in the other's place")
	s.command(status.Command{Kind: status.Protect, Target: younger.ID})
	s.want(younger.Labels.Protects() && !older.Labels.Protects(), "an ID names one of them")
}

func TestAServerThatTookItsUnlistedTwinsNodeIsNotKeptForIt(t *testing.T) {
	s := given(t, web("repair_after = '30m'"), group("other", "min = 1"))
	s.AddServer("other", "", time.Hour) // or the last node's going would be an outage
	s.cloud.SharedNames = true
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = len(s.cloud.ledger) == 2 }
	s.once(Fate{Err: errLost, Lands: 100 * time.Second}, OpCreate)
	s.load(1)
	s.within(2*time.Minute, "the repeat has made a server", func() bool { return len(s.bought()) == 1 })
	s.run(20 * time.Second)
	s.always(Fate{Err: errLost}, OpList)
	s.within(5*time.Minute, "the first is taken to serve", func() bool { return s.shown(s.bought()[0]).Phase == fleet.Serving })
	s.fate = nil
	s.run(2 * time.Minute)
	s.load(0)
	s.within(time.Hour, "the one with the node is gone", gone(s.bought()[1]))
	s.within(time.Hour, "the one without is gone too", gone(s.bought()[0]))
}

func TestTwinsThatAnOperatorAlsoAskedToReplaceStillGoAsDuplicates(t *testing.T) {
	s, older, younger := withTwins(t, true, "scale_in.enabled = false", "max = 2")
	s.command(status.Command{Kind: status.Pause, Target: "web"})
	s.join(older, younger)
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Replace, Target: younger.ID})
	s.cloud.SoldOut[younger.Choice()] = true
	s.command(status.Command{Kind: status.Resume, Target: "web"})
	s.within(30*time.Minute, "the duplicate is gone", gone(younger))
}

func TestTwinsThatCannotBeToldApartBothStayForOnesCordon(t *testing.T) {
	s, older, younger := withTwins(t, false)
	s.command(status.Command{Kind: status.Pause, Target: "web"})
	s.join(younger, older)
	s.run(2 * time.Minute)
	s.cordon(younger)
	s.command(status.Command{Kind: status.Resume, Target: "web"})

	s.run(3 * time.Hour)
	s.want(older.Exists() && younger.Exists(), "both are kept")

	s.uncordon(younger)
	s.within(2*time.Hour, "both are gone", func() bool { return !older.Exists() && !younger.Exists() })
}

func TestATwinWaitsUntilTheOthersDownNodeIsDueForRepair(t *testing.T) {
	s, older, younger := withTwins(t, false, "repair_after = '1h'")
	s.join(younger, older)
	s.run(10 * time.Second)
	silence(younger)

	s.throughout(55*time.Minute, "both are kept", func() bool { return kept([]*Machine{older, younger}) == 2 })
	s.within(time.Hour, "both are gone", func() bool { return !older.Exists() && !younger.Exists() })
}

func TestTwinsThatWaitForARepairThatNeverComesNameItsCommand(t *testing.T) {
	s, older, younger := withTwins(t, false, "repair_after = '0s'")
	s.join(younger, older)
	s.run(10 * time.Second)
	silence(younger)

	s.run(time.Hour)
	s.wantNumber("servers kept", kept([]*Machine{older, younger}), 2)
	s.followAdvice(status.Repair, older.ID) // it is taken to have the other's node
	s.within(time.Hour, "both are gone", func() bool { return !older.Exists() && !younger.Exists() })
}

func TestAnUnansweredRepeatStillCountsWhenTheFirstServerVanishes(t *testing.T) {
	s := given(t, web("max = 1"))
	s.cloud.SharedNames = true
	s.cloud.OnCreate = func(m *Machine) { m.HalfMade, s.cloud.OnCreate = true, nil }
	s.fate = func(c Call) Fate {
		if c.Op != OpCreate || !c.Create.Repeat {
			return Fate{}
		} else if s.now.Sub(start) < time.Minute { // a younger server's absence is not believed
			return Fate{Err: errLost}
		}
		s.fate = nil
		s.bought()[0].Vanish()
		return Fate{Err: errLost, Lands: 50 * time.Second}
	}

	s.load(1)
	s.throughout(15*time.Minute, "max holds", func() bool { return len(s.cloud.Machines("web")) <= 1 })

	s.wantNumber("servers bought", len(s.bought()), 2)
	s.wantTidy(1)
}

func TestTheNodeOfADuplicateIsPurgedThoughAnOperatorMarkedItEligibleOnceItWasDown(t *testing.T) {
	s, older, younger := withTwins(t, true, "repair_after = '10m'", "scale_in.settle = '5m'")
	s.join(older, younger)
	s.within(15*time.Minute, "the duplicate is drained", func() bool { return younger.Node.drain != nil })
	silence(younger)
	s.run(2 * time.Minute)
	s.uncordon(younger)

	s.within(time.Hour, "it is gone", gone(younger))
	s.run(5 * time.Minute)
	s.wantTidy(1)
}

func TestWithoutStateATwinGetsTheNodeThatWasOnceDrainedInItsName(t *testing.T) {
	s, older, younger := withTwins(t, false)
	s.command(status.Command{Kind: status.Pause, Target: "web"})
	s.join(younger, older)
	// A removal of the older was cancelled after its drain, and both have been chosen since.
	older.Node.Drain(fleet.DrainRequest{Mark: fleet.DrainMark{Owner: "prod", Group: "web", ServerID: older.ID, Removal: fleet.Stamp(start)}})
	younger.Node.Cordon()
	for _, m := range []*Machine{older, younger} {
		m.Relabel(fleet.LabelChange{Set: fleet.Labels{fleet.LabelLeaving: fleet.Stamp(s.now.Add(time.Second))}})
	}
	s.restartWithoutState()

	s.within(2*time.Hour, "both are gone", func() bool { return !older.Exists() && !younger.Exists() })
}

func TestRepairOfAGroupDoesNotExcuseTwinsThatFailAfterIt(t *testing.T) {
	s, older, younger := withTwins(t, false, "repair_after = '10m'", "max = 2", "replace.surge = 1")
	s.cloud.SoldOut[older.Choice()] = true
	s.join(younger, older)
	s.load(2)
	s.run(10 * time.Second)
	silence(younger)
	s.run(2 * time.Minute)
	s.command(status.Command{Kind: status.Repair, Target: "web"})
	silence(older)

	s.run(time.Hour)
	s.wantNumber("servers kept", kept([]*Machine{older, younger}), 2)
	s.wantProblem(status.ProblemRepairPaused, "2 of 2")
}

func TestADownNodeCountsTowardsAnOutageThoughItMayBeAProtectedTwins(t *testing.T) {
	s, older, younger := withTwins(t, false, "repair_after = '10m'")
	s.protectByLabel(older)
	s.join(younger, older)
	other := s.AddServer("web", "", time.Hour)
	s.load(3)
	s.run(time.Minute)
	silence(younger, other)

	s.run(time.Hour)
	s.wantProblem(status.ProblemRepairPaused, "without a ready node")
	s.want(other.Exists(), "the other is kept")
}

func TestTheNodeOfADuplicateIsPurgedThoughItMatchesTheOneThatStays(t *testing.T) {
	s, older, younger := withTwins(t, true, "repair_after = '10m'")
	s.join(older, younger)
	s.within(15*time.Minute, "the duplicate's delete is sent", func() bool { return !younger.Deleted.IsZero() })
	silence(younger)
	s.uncordon(younger)

	s.run(time.Hour)
	s.wantTidy(1)
}

// One evaluation finds both drained, and one of them wanted again. The checker sees to it that no machine with an eligible node is deleted.
func TestOneTwinIsNotTakenBackWhileTheOtherIsDeleted(t *testing.T) {
	s, older, younger := withTwins(t, false, "scale_in.settle = '2m'")
	s.join(younger, older)
	s.within(time.Hour, "both are drained", func() bool { return older.Node.drain != nil && younger.Node.drain != nil })
	s.run(90 * time.Second)
	s.runner.Kill()
	s.load(2)
	s.run(time.Minute)
	s.fate = func(c Call) Fate {
		return Fate{There: map[Op]time.Duration{OpMarkEligible: 5 * time.Second, OpDelete: 15 * time.Second}[c.Op]}
	}
	s.restart()
	s.run(2 * time.Hour)
	s.wantTidy(2)
}

// The checker sees to it that no node is purged while its machine exists.
func TestTheDownNodeOfOneTwinIsNotPurgedWhenTheOtherVanishes(t *testing.T) {
	s, older, younger := withTwins(t, false, "repair_after = '10m'")
	s.protectByLabel(older)
	s.Nomad.Heartbeat = 40 * time.Second
	s.join(younger, older)
	s.run(time.Minute)
	silence(older)
	s.run(2 * time.Minute)
	s.checker.about(younger).orphaned = true
	younger.Vanish()
	s.run(5 * time.Minute)
	s.want(s.Nomad.node(older.Node.ID) != nil, "Nomad still has the node of the one that is left")
}
