package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// These stories are of groups that share an account or the pending allocations.

func TestAGroupDoesNotShrinkInAStockOutThatAnotherHasMet(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, group("api", "nomad.node_pool = 'api'"), web(halfHourHold))
		s.config.Interval = time.Minute
		s.reads("api", 1)
		s.settled(4)
		s.cloud.SoldOut[firstChoice] = true
		s.reads("api", 2)
		s.run(20 * time.Minute)
		upset(s.stage)
		s.load(1)
		s.run(3 * time.Hour)
		s.wantServers(4)
		clear(s.cloud.SoldOut)
		s.run(3 * time.Hour)
		s.wantServers(1)
	})
}

func TestAGroupWhoseJoinsAreFailingKeepsNoOtherFromBuying(t *testing.T) {
	s := given(t, group("api", byAllocation, halfHourHold), web(byAllocation, halfHourHold))
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = m.Group() == "api" }
	s.Nomad.Submit(Job{Name: "app", Count: 1, CPU: 100, MemoryMB: 5000})
	for count := 2; count < 5; count++ {
		s.run(2 * time.Hour)
		s.Nomad.Scale("app", count)
		s.within(5*time.Minute, "app has its count", s.serves("app", count))
	}
}

func TestAJobThatFitsNoServerIsNamedWhileJoinsAreFailing(t *testing.T) {
	s := given(t, web(byAllocation))
	s.newOnesNeverJoin()
	s.Nomad.Submit(Job{Name: "app", Count: 1, CPU: 100})
	s.Nomad.Submit(Job{Name: "huge", Count: 1, CPU: 100, MemoryMB: 90000})
	s.run(2 * time.Hour)
	s.wantProblem(status.ProblemJoinsFailing)
	s.wantProblem(status.ProblemUnplaceable, "huge")
}

func TestThePaidHourIsNotKeptWhileAReservedPlaceKeepsAGroupShort(t *testing.T) {
	s := givenPriced(t, "max_servers = 5", group("api", paidHour), group("db", "min = 1", "server.types = ['cheap']"), web(paidHour))
	s.cloud.SoldOut[cheap] = true
	s.reads("db", 1)
	s.reads("api", 3)
	s.load(1)
	s.run(65 * time.Minute)
	s.reads("api", 1)
	s.load(3)
	s.within(10*time.Minute, "web has 3", func() bool { return s.working() == 3 })
}

func TestLaunchesThatNomadRefusesDoNotKeepTheServersOfAPeak(t *testing.T) {
	s := given(t, web(byAllocation, halfHourHold))
	s.config.Interval = time.Minute
	s.Nomad.Submit(Job{Name: "crunch", Type: fleet.Batch, Count: 8, CPU: 100, MemoryMB: 6000, Runtime: 30 * time.Minute})
	s.run(10 * time.Minute)
	launch := 0
	s.every(15*time.Minute, func() {
		launch++
		s.Nomad.Submit(Job{Name: fmt.Sprint("cron/periodic-", launch), Type: fleet.Batch, Count: 1, CPU: 100, MemoryMB: 100, Runtime: time.Minute, Unplaceable: true})
	})
	s.run(4 * time.Hour)
	s.wantAtMost("servers", len(s.cloud.Machines("web")), 2)
}
