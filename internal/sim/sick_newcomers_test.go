package sim

import (
	"testing"
	"time"
)

// keepsMembersOverNight lets the load fall to one server, and rise to four again.
func (s *scenario) keepsMembersOverNight() {
	s.t.Helper()
	s.run(3 * time.Hour)
	s.load(1)
	s.run(5 * time.Hour)
	s.load(4)
	s.run(time.Hour)
	s.wantNumber("healthy members", s.members(), 4)
}

func TestServersThatTurnSickAfterTheirTrialHoldBackAShrink(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.proven(4)
	s.cloud.OnCreate = func(m *Machine) { s.After(20*time.Minute, func() { m.Sick = true }) }
	s.reload(web(balanced, halfHourHold, newImage), managed)
	s.load(8)
	s.keepsMembersOverNight()
}

func TestSickNewServersHoldBackAShrinkUnderANewLeader(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.proven(4)
	s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
	s.reload(web(balanced, halfHourHold, newImage), managed)
	s.load(8)
	s.run(4 * time.Minute)
	s.failOver()
	s.keepsMembersOverNight()
}

func TestOneSickOldServerExcusesNoSickNewOnes(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.proven(5)[0].Sick = true
	s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
	s.reload(web(balanced, halfHourHold, newImage), managed)
	s.load(9)
	s.keepsMembersOverNight()
}

// The new servers lack the balancer's network, say.
func TestServersThatCannotBeRegisteredHoldBackAShrink(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), existing)
	s.proven(4)
	s.always(Fate{Err: errRefused}, OpRegister)
	s.load(8)
	s.keepsMembersOverNight()
}

func TestASickNewestServerThatCannotLeaveBuysNoTestsInALoop(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.servers(6)
	s.proven(7)
	newest := s.bought()[0]
	newest.Node.AddVolume("db", false)
	s.place(newest, Job{Name: "postgres", CPU: 100, Volume: "db"})
	s.run(2 * time.Hour)
	newest.Sick = true
	s.run(time.Hour)
	s.load(2)
	s.run(8 * time.Hour)
	s.wantAtMost("test servers", len(s.bought())-1, 2)
	s.wantServers(3)
}

func TestNewServersThatNeverPassedHoldBackALaterShrink(t *testing.T) {
	const hold = "scale_in.hold = '15m'"
	s := given(t, web(balanced, hold), managed)
	s.proven(4)
	s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
	s.reload(web(balanced, hold, newImage), managed)
	s.load(6)
	s.run(5 * time.Minute)
	s.load(4)
	s.keepsMembersOverNight()
}

func TestTwoNewServersThatNeverJoinHoldBackALaterShrink(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.proven(4)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.load(6)
	s.run(5 * time.Minute)
	s.load(4)
	s.keepsMembersOverNight()
}

func TestTwoNewServersWhoseNodesGoDownHoldBackAShrink(t *testing.T) {
	s := given(t, web(halfHourHold))
	old := s.proven(8)
	s.cloud.OnCreate = func(m *Machine) { s.After(25*time.Minute, func() { silence(m) }) }
	s.reload(web(halfHourHold, newImage))
	s.load(10)
	s.run(5 * time.Minute)
	s.load(6)
	s.run(5 * time.Hour)
	s.wantNumber("old servers", kept(old), 8)
}

// What the user data downloads has broken, so another image is no help.
func TestGoingBackToSettingsThatHaveFailedTooEndsNoDoubt(t *testing.T) {
	s := given(t, web(halfHourHold))
	old := s.proven(4)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.load(5)
	s.run(12 * time.Minute)
	s.load(4)
	s.reload(web(halfHourHold, newImage))
	s.run(20 * time.Minute)
	s.reload(web(halfHourHold))
	s.load(1)
	s.run(3 * time.Hour)
	s.wantNumber("old servers", kept(old), 4)
}

func TestASickNewServerBesideASickOldOneStopsNoGrowth(t *testing.T) {
	s := given(t, web(usual("max = 14")...), managed)
	good := s.settled(4)
	s.newOnesNeverJoin()
	s.load(7)
	s.run(12 * time.Minute)
	good[0].Sick = true
	s.spoilNext(Flaws{Sick: true})
	s.run(6 * time.Hour)
	s.want(len(s.cloud.Machines("web")) >= 7, "seven servers"+s.standing())
}
