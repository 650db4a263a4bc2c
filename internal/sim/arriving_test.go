package sim

import (
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

const twoTypes = "server.types = ['cx33', 'cpx32']"

var firstChoice = fleet.Choice{Type: "cx33", Location: "fsn1"}

func (s *scenario) attemptsAt(choice fleet.Choice) int {
	return len(slices.DeleteFunc(slices.Clone(s.writes), func(w write) bool { return w.Create == nil || w.Create.Choice != choice }))
}

func TestASoldOutChoiceFallsBackInTheSameRoundAndIsLeftAlone(t *testing.T) {
	s := given(t, web(twoTypes))
	s.cloud.SoldOut[firstChoice] = true

	s.load(2)
	s.run(time.Second)
	s.wantServers(2)
	attempts := s.attemptsAt(firstChoice)

	s.load(3)
	s.run(30 * time.Second)
	s.wantServers(3)
	s.wantNumber("attempts at the first choice", s.attemptsAt(firstChoice), attempts)

	clear(s.cloud.SoldOut)
	s.run(time.Hour)
	s.load(4)
	s.run(10 * time.Second)
	s.want(s.bought()[3].Choice() == firstChoice, "the first choice is used again")
}

// The adapter walks a group's placement groups. The scaler sees a choice that has no room only once all are full.
func TestWithNoRoomInOneLocationServersGoToTheNext(t *testing.T) {
	s := given(t, web("server.locations = ['fsn1', 'nbg1']", "server.spread = false"))
	s.servers(2)
	s.cloud.SoldOut[firstChoice] = true

	s.load(4)
	s.run(time.Second)

	s.wantServers(4)
	s.want(s.bought()[0].Location == "nbg1" && s.bought()[1].Location == "nbg1", "both are in the next location")
}

func TestGrowthKeepsLocationsEven(t *testing.T) {
	s := given(t, web("server.locations = ['fsn1', 'nbg1']"))
	s.servers(2)

	s.load(6)
	s.run(time.Minute)

	s.wantNumber("creates in fsn1", s.attemptsAt(firstChoice), 1)
	s.wantServers(6)
}

func TestStockAndQuotaAreToldApartAndNotHammered(t *testing.T) {
	for limit, lack := range map[status.Limit]func(*Cloud){
		status.LimitStock: func(c *Cloud) { c.SoldOut[firstChoice] = true },
		status.LimitQuota: func(c *Cloud) { c.Quota = 1 },
	} {
		t.Run(string(limit), func(t *testing.T) {
			s := given(t, web())
			s.servers(1)
			lack(s.cloud)

			s.load(2)
			s.run(time.Hour + 5*time.Second)
			s.wantLimit(limit)
			s.want(s.count(OpCreate) <= 61, "it tries once a minute at most")

			clear(s.cloud.SoldOut)
			s.cloud.Quota = 0
			s.within(30*time.Minute, "the server is bought", func() bool { return len(s.bought()) == 1 })
		})
	}
}

func TestARetiredTypeIsAnErrorAndADeprecatedOneStillScales(t *testing.T) {
	s := given(t, group("api", "server.types = ['cx11']"), web())
	s.cloud.Retired["cx11"] = true
	s.cloud.Deprecated["cx33"] = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)
	s.reads("api", 2)
	s.load(2)

	s.run(time.Minute)

	s.wantProblem(status.ProblemConfig, "cx11")
	s.wantProblem(status.ProblemDeprecated, "cx33", "2026-06-01")
	s.wantServers(2)
	s.wantCalls(OpCreate, 2)
}

func TestTheDaemonRecoversWithACloudThatWasDownAtItsStart(t *testing.T) {
	s := given(t, web("min = 2"))
	s.always(Fate{Err: errUnavailable}, OpCatalog, OpList, OpCreate)
	s.run(10 * time.Minute)
	s.want(s.report().Unread, "the group is shown as unread")

	s.fate = nil
	s.run(2 * time.Minute)

	s.wantServers(2)
}

func TestASlowCreateWhoseCallTimesOutIsNotDoubled(t *testing.T) {
	s := given(t, web())
	s.cloud.Boot, s.cloud.Lag = 8*time.Minute, 40*time.Second
	s.once(Fate{Back: Forever}, OpCreate)

	s.load(1)
	s.run(time.Hour)

	s.wantNumber("servers ever made", len(s.bought()), 1)
	s.wantNumber("working servers", s.working(), 1)
}

func TestACreateWithAnUnknownOutcomeIsRepeatedUnderItsName(t *testing.T) {
	for name, fate := range map[string]Fate{
		"lost request": {Err: errLost}, "lost reply": {Err: errLost, Arrives: true},
		"killed before": {Crash: true}, "killed after": {Crash: true, Arrives: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web())
			s.cloud.Lag = 40 * time.Second
			var names []string
			s.fate = func(c Call) Fate {
				if c.Op == OpCreate {
					names = append(names, c.Target)
					if len(names) == 1 {
						return fate
					}
				}
				return Fate{}
			}

			s.load(1)
			s.run(time.Second)
			if fate.Crash {
				s.restart()
			}
			s.run(10 * time.Minute)

			s.wantNumber("names requested", len(slices.Compact(names)), 1)
			s.wantNumber("working servers", s.working(), 1)
		})
	}
}

func TestARestartDoesNotForgetAServerThatIsNotListedYet(t *testing.T) {
	s := given(t, web("max = 1"))
	s.cloud.OnCreate = func(m *Machine) { m.Unlisted = true }
	s.load(1)
	s.run(time.Second)

	s.restart()
	s.run(time.Minute)

	s.wantServers(1)
}

func TestAServerDeletedWhileTheDaemonWasDownDoesNotComeBackUnderItsName(t *testing.T) {
	s := given(t, web())
	s.load(1)
	s.run(2 * time.Minute)
	s.runner.Kill()
	s.bought()[0].Vanish()

	s.restart()
	s.run(2 * time.Minute)

	s.wantNumber("working servers", s.working(), 1)
	s.want(len(s.bought()) == 2 && s.bought()[0].Name != s.bought()[1].Name, "one other server has taken its place")
}

func TestKillsDuringSlowBootsNeverBuyAboveMax(t *testing.T) {
	s := given(t, web())
	s.cloud.Boot = 8 * time.Minute
	s.load(18)

	for range 12 {
		s.run(time.Minute)
		s.restartWithoutState()
	}

	s.wantCalls(OpCreate, 10)
}

func TestAHalfMadeServerIsFinishedOrDeleted(t *testing.T) {
	s := given(t, web())
	s.cloud.OnCreate = func(m *Machine) { m.HalfMade = len(s.cloud.ledger) == 1 }
	s.once(Fate{Crash: true, Arrives: true}, OpCreate)
	s.load(1)
	s.run(time.Second)

	s.restartWithoutState()
	s.run(3 * time.Minute)

	s.wantServers(1)
	s.wantNumber("working servers", s.working(), 1)
}

func TestAServerThatOneListingMissesIsNotBoughtAgain(t *testing.T) {
	s := given(t, web())
	missed := s.servers(3)[0]
	s.run(90 * time.Second)

	missed.Unlisted = true
	s.run(time.Minute)
	missed.Unlisted = false
	s.run(5 * time.Minute)

	s.wantNumber("writes", len(s.writes), 0)
}

func TestServersThatNeverJoinAreRemovedAndGrowthBacksOff(t *testing.T) {
	s := given(t, web())
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }

	s.load(1)
	s.run(2 * time.Hour)

	bought := s.bought()
	s.want(len(bought) > 3 && len(bought) < 10, "it goes on trying, but less than once a join_timeout")
	s.want(!slices.ContainsFunc(bought[:len(bought)-1], (*Machine).Exists), "every failed server is removed")
	s.wantProblem(status.ProblemJoinsFailing)

	s.cloud.OnCreate = nil
	s.within(20*time.Minute, "it backs off", func() bool { return limited(s.report(), status.LimitJoinFailures) && s.report().Size == 0 })
	s.command(status.Command{Kind: status.Resume, Target: "web"})
	s.within(2*time.Minute, "resume has ended the back-off", func() bool { return s.working() == 1 })
}

func TestAServerWhoseNodeMayBearAnotherNameIsKept(t *testing.T) {
	s := given(t, web())
	s.cloud.OnCreate = func(m *Machine) { m.NodeName = "localhost" }
	s.Nomad.Submit(Job{Name: "api", Count: 1, CPU: 500})

	s.load(1)
	s.run(2 * time.Hour)

	s.wantNumber("writes other than the label of the doubt", len(s.writes)-s.count(OpLabel), 1)
	s.wantPhase(s.bought()[0], fleet.Joining)
	s.wantProblem(status.ProblemMatch)
}

func TestTimeoutsCountOnlyTimeInWhichNomadCouldBeRead(t *testing.T) {
	s := given(t, web())
	dead := s.servers(4)[0]
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = len(s.bought()) == 1 }
	dead.Node.Silence()
	s.run(2 * time.Minute)

	s.always(Fate{Err: errUnavailable}, OpNomad, OpNode)
	s.run(time.Hour)
	s.fate = nil
	s.run(6 * time.Minute)
	s.wantCalls(OpDelete, 0)

	s.run(5 * time.Minute)
	s.want(!s.bought()[0].Exists(), "the server that never joined is deleted")
	s.within(10*time.Minute, "the dead one is deleted once another is proven", gone(dead))
}

func TestABrokenServerIsReplacedAtOnceAndDeletedAfterRepairAfter(t *testing.T) {
	for name, breakIt := range map[string]func(*Machine){"down": func(m *Machine) { m.Node.Silence() }, "off": (*Machine).PowerOff} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web())
			broken := s.servers(4)[0]
			s.run(time.Minute)

			breakIt(broken)
			s.run(9 * time.Minute)
			s.wantPhase(broken, fleet.Broken)
			s.wantNumber("working servers", s.working(), 4)

			s.run(4 * time.Minute)
			s.wantServers(4)
			s.wantNumber("nodes in Nomad", len(s.Nomad.Nodes()), 4)
		})
	}
}

func TestTheNodeOfARepairedServerIsPurgedEvenWithTheStateLost(t *testing.T) {
	s := given(t, web())
	s.servers(4)[0].Node.Silence()
	s.once(Fate{Crash: true, Arrives: true}, OpDelete)
	s.run(15 * time.Minute)

	s.restartWithoutState()
	s.run(time.Minute)

	s.wantNumber("nodes in Nomad", len(s.Nomad.Nodes()), 4)
}

func TestRepairPausesWhenNomadLosesSightOfMostNodes(t *testing.T) {
	s := given(t, web("max = 5"))
	servers := s.servers(5)
	s.run(time.Minute)

	for _, m := range servers[:3] {
		m.Node.Silence()
	}
	s.run(time.Hour)
	s.wantCalls(OpDelete, 0)
	s.wantProblem(status.ProblemRepairPaused)

	servers[4].PowerOff()
	s.within(13*time.Minute, "a server that is off is repaired regardless", gone(servers[4]))
	s.wantCalls(OpDelete, 1)

	s.command(status.Command{Kind: status.Resume, Target: "web"})
	s.run(15 * time.Minute)
	s.wantNumber("working servers", s.working(), 5)
}

func TestADisconnectedNodeIsWaitedFor(t *testing.T) {
	s := given(t, web())
	away := s.servers(4)[0]
	s.place(away, Job{Name: "db", CPU: 500})

	away.Node.Disconnect()
	s.run(3 * time.Hour)

	s.want(away.Exists(), "its server is kept")
}

func TestWhatIsLeftOfTheRateLimitGoesToCreates(t *testing.T) {
	s := given(t, web())
	s.cloud.PerHour = 3600
	s.servers(2)
	s.run(time.Minute)
	s.cloud.Spend(3600)
	var others func()
	others = func() { // leave four requests a minute
		s.cloud.Spend(14)
		s.After(15*time.Second, others)
	}
	others()
	reads := 0
	s.fate = func(c Call) Fate {
		if c.Cloud != nil && c.Op != OpCreate {
			reads++
		}
		return Fate{}
	}

	s.load(10)
	s.run(5 * time.Minute)

	s.wantServers(10)
	s.want(reads <= 10, "it reads less often than at every interval")
}

func TestAnIdleFleetCostsFewRequests(t *testing.T) {
	s := given(t, web())
	s.cloud.PerHour = 3600
	s.servers(5)

	s.run(time.Hour)

	s.want(s.cloud.Requests <= 120, "an idle hour takes 120 requests at most")
	s.want(len(s.events) <= 10, "nothing is said twice")
}

func TestIdlingUsesATenthOfTheRateLimitAtMost(t *testing.T) {
	s := given(t, web("max = 1000", "nomad.enabled = false"))
	s.cloud.PerHour = 3600
	s.servers(1000)
	s.run(time.Minute)
	before := s.cloud.Requests

	s.run(time.Hour)

	const oneListing = 20
	s.want(s.cloud.Requests-before <= 360+oneListing, "an idle hour takes a tenth of the limit")
}
