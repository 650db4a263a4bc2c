package sim

import (
	"slices"
	"testing"
	"time"

	"autoscaled/internal/status"
)

const (
	balanced = "balancers = ['front']"
	managed  = "[balancer.front]\nlocation = 'fsn1'\nconnection_grace = '1m'\nservice = [{ protocol = 'http' }]"
	existing = "[balancer.front]\nexisting = 'theirs'\nconnection_grace = '1m'"
	onChange = "replace.on_change = true"
	newImage = "server.image = 'new'"
)

// members counts the servers to which the balancer can send traffic.
func (s *scenario) members() int {
	return count(s.cloud.Machines("web"), member)
}

func (s *scenario) withImage(image string) int {
	return len(slices.DeleteFunc(s.cloud.Machines("web"), func(m *Machine) bool { return m.Image != image }))
}

func TestAServerEntersOnceItServesAndLeavesBeforeGraceDrainAndDelete(t *testing.T) {
	for name, balancer := range map[string]string{"managed": managed, "existing": existing} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(balanced), balancer)
			s.cloud.Rewire = 25 * time.Second
			s.load(1)
			s.run(3 * time.Minute)
			server := s.bought()[0]
			s.want(server.In("front") && !s.when(OpRegister, server).Before(server.Serving), "it entered once it served")

			s.load(0)
			s.within(5*time.Minute, "it is deleted", gone(server))

			s.want(s.when(OpDrain, server).Sub(s.when(OpDeregister, server)) >= 85*time.Second, "the grace is counted from when the removal took effect")
			s.want(s.when(OpDelete, server).After(s.when(OpDrain, server)), "the delete follows the drain")
		})
	}
}

func TestAServerThatCannotLeaveItsBalancerIsNotDrained(t *testing.T) {
	s := given(t, web(balanced), existing)
	s.servers(2)
	s.run(time.Minute)
	s.always(Fate{Err: errUnavailable}, OpDeregister)

	s.load(1)
	s.run(time.Hour)

	s.wantCalls(OpDrain, 0)
	s.wantProblem(status.ProblemBalancer)
}

func TestMembersAreRecognisedThoughTheFirstListingFailed(t *testing.T) {
	s := given(t, web(balanced, oldestFirst), existing)
	victim := s.servers(2)[0]
	s.run(time.Minute)
	s.always(Fate{Err: errUnavailable}, OpList)
	s.restart()
	s.run(time.Minute)

	s.fate = nil
	s.load(1)
	s.run(time.Minute)

	s.want(s.count(OpDeregister) == 1 && s.when(OpDeregister, victim).Sub(victim.Leaving) < 5*time.Second, "it is taken out as soon as it is chosen")
	s.wantCalls(OpRegister, 2)
}

func TestTheServerOfADownNodeGetsItsGraceToo(t *testing.T) {
	s := given(t, web(balanced), managed)
	lost := s.servers(4)[0]
	s.run(time.Minute)

	lost.Node.Silence()
	lost.Sick = true
	s.within(15*time.Minute, "it is repaired", gone(lost))

	s.want(s.when(OpDelete, lost).Sub(s.when(OpDeregister, lost)) >= time.Minute, "its connections had a minute to end")
}

func TestAServerThatIsTakenBackEntersAgain(t *testing.T) {
	s := given(t, web(balanced, oldestFirst), managed)
	victim := s.servers(2)[0]
	s.run(time.Minute)
	s.load(1)
	s.within(time.Minute, "it is out of the balancer", func() bool { return !victim.In("front") })

	s.load(2)
	s.run(30 * time.Second)

	s.want(victim.Works() && victim.In("front"), "it works, and is in the balancer")
	s.wantCalls(OpCreate, 0)
}

func TestAServerLeavesABalancerThatItsGroupNoLongerLists(t *testing.T) {
	s := given(t, web(balanced, oldestFirst), existing)
	victim := s.servers(2)[0]
	s.run(time.Minute)
	s.reload(web(oldestFirst), existing)
	s.run(time.Hour)

	s.load(1)
	s.within(5*time.Minute, "it is deleted", gone(victim))

	s.want(s.count(OpDeregister) == 1 && s.when(OpDrain, victim).Sub(s.when(OpDeregister, victim)) >= time.Minute, "it was taken out, and had its grace")
}

func TestAManagedBalancerIsWrittenOnlyWhenItDiffers(t *testing.T) {
	s := given(t, managed)
	s.run(10 * time.Minute)
	s.restartWithoutState()
	s.run(10 * time.Minute)
	s.wantCalls(OpReconcile, 1)

	s.cloud.Balancers["front"].Differences = []string{"algorithm: least_connections becomes round_robin"}
	s.run(2 * time.Minute)

	s.wantCalls(OpReconcile, 2)
}

// rolling gives three balanced servers, at their group's max, whose image has just changed.
func rolling(t *testing.T, lines ...string) *scenario {
	lines = append([]string{balanced, onChange, "max = 3"}, lines...)
	s := given(t, web(lines...), managed)
	s.cloud.Probe = 20 * time.Second
	s.load(3)
	s.run(5 * time.Minute)
	s.reload(web(append(lines, newImage)...), managed)
	return s
}

func TestARollNeverFallsBelowTheSizeNorExceedsItsSurge(t *testing.T) {
	for surge, line := range map[int]string{1: "replace.surge = 1", 2: "replace.surge = 2"} {
		t.Run(line, func(t *testing.T) {
			s := rolling(t, line)
			most := 0

			s.throughout(30*time.Minute, "three healthy members", func() bool {
				most = max(most, len(s.cloud.Machines("web")))
				return s.members() >= 3 && s.working() >= 3
			})

			s.wantNumber("most servers at once", most, 3+surge)
			s.wantNumber("servers with the new image", s.withImage("new"), 3)
			s.wantServers(3)
		})
	}
}

func TestARollSurvivesLosingItsStateAgainAndAgain(t *testing.T) {
	s := rolling(t)

	// Without memory, only its age proves a server: join_timeout and trial together.
	for range 45 {
		s.throughout(100*time.Second, "three healthy members", func() bool { return s.members() >= 3 })
		s.restartWithoutState()
	}

	s.wantNumber("servers with the new image", s.withImage("new"), 3)
	s.wantCalls(OpCreate, 6)
}

func TestABadImageStopsTheRollAndKeepsTheOldServers(t *testing.T) {
	for name, flaws := range map[string]Flaws{"never joins": {NeverJoins: true}, "never healthy": {Sick: true}} {
		t.Run(name, func(t *testing.T) {
			s := rolling(t)
			s.cloud.OnCreate = func(m *Machine) { m.Flaws = flaws }

			s.run(3 * time.Hour)

			s.want(!slices.ContainsFunc(s.bought()[:3], func(m *Machine) bool { return !m.Works() }), "the old servers work on")
			s.wantProblem(status.ProblemRollStopped)
			s.want(s.count(OpCreate) < 3+10, "it does not go on buying")
		})
	}
}

func TestAPeakAfterABadImageCostsNoHealthyServer(t *testing.T) {
	for name, upset := range map[string]func(*scenario){
		"as it is":                          func(*scenario) {},
		"with its state lost":               (*scenario).restartWithoutState,
		"while the balancer cannot be read": func(s *scenario) { s.always(Fate{Err: errUnavailable}, OpBalancer); s.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			s := rolling(t, "max = 6")
			s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
			s.run(30 * time.Minute)
			s.load(6)
			s.run(30 * time.Minute)

			upset(s)
			s.load(3)
			threeHealthy := func() bool { return s.members() >= 3 }
			s.throughout(10*time.Minute, "three healthy members", threeHealthy)
			s.fate = nil
			s.throughout(time.Hour, "three healthy members", threeHealthy)

			s.wantServers(3)
			s.wantProblem(status.ProblemRollStopped)
		})
	}
}

func TestAHealthyServerDoesNotLeaveInThePlaceOfASickOneThatCannot(t *testing.T) {
	s := given(t, web(balanced), managed)
	servers := s.servers(2)
	servers[0].Sick = true
	s.protectNode(servers[0])
	s.run(5 * time.Minute)

	s.load(1)
	s.run(time.Hour)
	s.wantServers(2)

	s.load(0)
	s.within(10*time.Minute, "the healthy one goes, now that none is wanted", gone(servers[1]))
}

func TestABalancerThatCanUseNoServerIsAProblem(t *testing.T) {
	s := given(t, web(balanced), managed)
	s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
	s.load(2)
	s.run(15 * time.Minute)
	s.wantProblem(status.ProblemBalancer)

	s.load(1)
	s.run(10 * time.Minute)
	s.wantServers(1)
}

func TestAServerThatItsBalancerDoesNotTakeInIsAProblemAndLeavesFirst(t *testing.T) {
	s := given(t, web(balanced, oldestFirst), managed)
	s.load(2)
	s.run(15 * time.Minute)
	unreached := s.bought()[1]

	unreached.sit("front", false)
	s.run(2 * time.Minute)
	s.wantProblem(status.ProblemBalancer)

	s.load(1)
	s.run(time.Minute)
	s.wantBlocker("does not work yet")
	s.within(10*time.Minute, "it is the one that goes", gone(unreached))
}

func TestGrowthUsesTheNewImageAndShrinkingRemovesTheOldFirst(t *testing.T) {
	s := rolling(t, "max = 6", "scale_in.select = 'newest'")

	s.load(5)
	s.run(90 * time.Second)
	s.wantNumber("servers with the old image", s.withImage("old"), 3)
	s.load(2)
	s.run(25 * time.Minute)

	s.wantNumber("servers with the new image", s.withImage("new"), 2)
	s.wantServers(2)
	s.want(s.count(OpCreate) <= 3+3, "no more was bought than the growth and one replacement")
}

func TestFallbacksAndAdoptedServersAreNotOutdated(t *testing.T) {
	s := given(t, web(onChange, twoTypes))
	s.servers(1)
	s.cloud.SoldOut[firstChoice] = true
	s.load(2)
	s.run(time.Minute)

	clear(s.cloud.SoldOut)
	s.run(2 * time.Hour)

	s.wantNumber("servers made", len(s.bought()), 1)
}

func TestServersAreReplacedAtMaxAge(t *testing.T) {
	s := given(t, web("replace.max_age = '6h'"))
	old := s.servers(1)[0]

	s.run(58 * time.Minute)
	s.wantCalls(OpCreate, 0)

	s.throughout(16*time.Minute, "a server works", func() bool { return s.working() > 0 })
	s.want(!old.Exists(), "the old server is gone")
}

func TestACommandReplacesOneServer(t *testing.T) {
	s := given(t, web())
	servers := s.servers(3)
	s.run(time.Minute)

	s.command(status.Command{Kind: status.Replace, Target: servers[1].Name})
	s.throughout(20*time.Minute, "three servers work", func() bool { return s.working() >= 3 })

	s.want(!servers[1].Exists(), "that server is gone")
	s.wantCalls(OpCreate, 1)
	s.wantServers(3)
}

func TestAReplacementStaysInItsServersLocation(t *testing.T) {
	s := given(t, web(twoDatacenters, "server.spread = false"))
	old := s.AddServer("web", "nbg1", 5*time.Hour)
	s.load(1)
	s.run(time.Minute)

	s.command(status.Command{Kind: status.Replace, Target: old.Name})
	s.within(30*time.Minute, "it is replaced", gone(old))

	s.want(s.bought()[0].Location == "nbg1", "its replacement is in nbg1")
}

func TestALocationThatIsDroppedIsRolledOutOf(t *testing.T) {
	s := given(t, web(onChange, twoDatacenters, "server.spread = true"))
	s.proven(4)

	s.reload(web(onChange))
	s.run(time.Hour)

	s.wantCalls(OpCreate, 6)
	s.wantNumber("servers in fsn1", count(s.cloud.Machines("web"), func(m *Machine) bool { return m.Location == "fsn1" }), 4)
	s.wantServers(4)
}

func TestAGroupBehindABalancerDoesNotShrinkOntoNodesThatGetNoTraffic(t *testing.T) {
	s := given(t, web(halfHourHold, byAllocation, balanced), managed)
	s.cloud.Balancers["front"].Service = "shop"
	s.servers(2)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 500, Port: 80})
	s.run(time.Minute)
	s.AddFixedNode("web")
	s.AddFixedNode("web")
	s.run(3 * time.Hour)
	s.wantNumber("members", s.members(), 2)
}

func TestProtectingTheOnlyPlainServerDoesNotStopItsGroup(t *testing.T) {
	s := given(t, web(plain, onChange))
	old := s.proven(1)
	s.reload(web(plain, onChange, newImage))
	s.run(3 * time.Minute)
	s.protectByLabel(old[0])
	s.run(time.Hour)
	s.proven(5)
	s.load(1)
	s.run(time.Hour)
	s.wantServers(1)
}

func TestAPinDuringARollShrinksAllTheWay(t *testing.T) {
	const oneByOne, cooldown = "scale_in.max_step = 1", "scale_in.cooldown = '1h'"
	s := given(t, web(onChange, oneByOne, cooldown))
	s.proven(8)
	s.Nomad.DrainTime = 4 * time.Minute
	s.Nomad.Submit(Job{Name: "shop", Count: 8, CPU: 100, MemoryMB: 500})
	s.reload(web(onChange, oneByOne, cooldown, newImage))
	s.run(15 * time.Minute)
	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 2})
	s.run(90 * time.Minute)
	s.wantServers(2)
}
