package sim

import (
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

const plain = "nomad.enabled = false"

// snapshots is a group of three whose image is the newest snapshot with a label.
func snapshots(selector string) string {
	table := web(onChange, balanced, "server.image = '"+selector+"'")
	return strings.Replace(table, "server.image =", "server.image_selector =", 1) + "\n" + existing
}

func rollingToASickSnapshot(t *testing.T) *scenario {
	t.Helper()
	s := given(t, snapshots("v=1"))
	s.load(3)
	s.run(5 * time.Minute)
	s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
	s.reload(snapshots("v=2"))
	return s
}

func TestARollIsNotForgottenWhileTheCatalogIsUnread(t *testing.T) {
	for name, interrupt := range map[string]func(*scenario){
		"reload":  func(s *scenario) { s.reload(snapshots("v=2")) },
		"restart": (*scenario).restart,
	} {
		t.Run(name+" during it", func(t *testing.T) {
			s := rollingToASickSnapshot(t)
			s.run(3 * time.Minute)
			s.always(Fate{Back: 5 * time.Second}, OpCatalog)

			interrupt(s)
			s.run(time.Minute)

			s.wantCalls(OpMarkIneligible, 0)
		})
		t.Run(name+" after it has stopped", func(t *testing.T) {
			s := rollingToASickSnapshot(t)
			s.run(time.Hour)
			s.always(Fate{Back: 5 * time.Second}, OpCatalog)

			interrupt(s)
			s.run(time.Minute)

			s.wantProblem(status.ProblemRollStopped)
			s.wantCalls(OpCreate, 3+1)
		})
	}
}

func TestThePaidHourIsNotGivenUpForWantOfACatalog(t *testing.T) {
	s := given(t, web("scale_in.keep_paid_hour = true"))
	s.servers(2)
	s.load(1)
	s.always(Fate{Err: errUnavailable}, OpCatalog)

	s.run(10 * time.Minute)

	s.wantCalls(OpMarkIneligible, 0)
	s.wantLimit(status.LimitNoReading)
	s.wantBlocker("catalog")
}

func TestACatalogThatFailsAfterAReloadIsSoonReadAgain(t *testing.T) {
	s := given(t, "refresh = '10m'", web())
	s.servers(1)
	s.run(time.Hour)
	s.once(Fate{Err: errUnavailable}, OpCatalog)

	s.reload("refresh = '10m'", web())
	s.load(2)

	s.within(30*time.Second, "the server is ordered", func() bool { return s.count(OpCreate) == 1 })
}

func TestAServerIsNotLeftWaitingForANomadThatIsNoLongerUsed(t *testing.T) {
	s := given(t, web())
	victim := s.servers(1)[0]
	s.run(time.Minute)
	s.always(Fate{Back: 3 * time.Second}, OpMarkIneligible)
	s.load(0)
	s.within(time.Minute, "its node is being closed", func() bool { return s.count(OpMarkIneligible) == 1 })

	s.reload(web(plain))

	s.within(time.Minute, "it is deleted", gone(victim))
}

func TestNomadIsReadAfreshWhenItIsUsedAgain(t *testing.T) {
	s := given(t, web())
	s.servers(1)
	s.run(time.Minute)
	s.reload(web(plain))
	s.run(time.Minute)
	late := s.AddServer("web", "", time.Hour)
	s.Nomad.join(late, s.now)
	s.load(2)
	s.always(Fate{Err: errUnavailable}, OpCreate)
	s.run(5 * time.Minute)
	s.always(Fate{Back: 2 * time.Second}, OpNomad)

	s.reload(web())
	s.run(time.Minute)

	s.wantPhase(late, fleet.Serving)
	s.wantCalls(OpCreate, 0)
}

func TestABalancerThatIsHandedOverKeepsNoOldError(t *testing.T) {
	s := given(t, web(balanced), managed)
	s.load(0)
	s.always(Fate{Err: errUnavailable}, OpReconcile)
	s.run(time.Minute)
	s.wantProblem(status.ProblemBalancer)

	*s.cloud.Balancers["front"] = Balancer{}
	s.reload(web(balanced), existing)
	s.run(time.Minute)

	s.wantNumber("problems", len(s.runner.Report().Problems), 0)
}

func TestAReloadDoesNotCallAWarningOverThatStillHolds(t *testing.T) {
	s := given(t, web())
	s.cloud.Deprecated["cx33"] = start.AddDate(0, 3, 0)
	s.servers(1)
	s.run(time.Minute)
	s.always(Fate{Back: time.Second}, OpCatalog)
	s.events = nil

	s.reload(web())
	s.run(time.Minute)

	s.wantNumber("events", len(s.events), 0)
}

func TestARollIsNotForgottenWhileNothingCanBeCreated(t *testing.T) {
	s := rollingToASickSnapshot(t)
	s.run(3 * time.Minute)

	s.cloud.Retired["cx33"] = true
	s.reload(snapshots("v=2"))
	s.run(time.Minute)

	s.wantCalls(OpMarkIneligible, 0)
}

func TestAReloadThatDropsTheBalancerKeepsTheGrace(t *testing.T) {
	const long = "[balancer.front]\nexisting = 'theirs'\nconnection_grace = '10m'"
	s := given(t, web(balanced), long)
	old := s.proven(2)
	s.load(1)
	s.run(time.Minute)
	s.reload(web(), long)
	s.run(5 * time.Minute)
	s.wantNumber("servers", kept(old), 2)
}
