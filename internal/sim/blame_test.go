package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// blamedLongAgo has four good servers. On two of them a log shipper restarted once, on their first day,
// and shop has been released twice a day since.
func blamedLongAgo(t *testing.T) (*scenario, []*Machine) {
	s := given(t, web(halfHourHold))
	s.config.Interval, s.Nomad.MinHealthy = 15*time.Second, 30*time.Second
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100})
	s.proven(2)
	s.run(2 * time.Hour)
	good := s.proven(4)
	s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 6000})
	for _, m := range good[2:] {
		s.restartTask("logs", m, 40*time.Second)
		s.run(5 * time.Minute)
	}
	for range 6 {
		s.Nomad.Deploy("shop", false)
		s.run(12 * time.Hour)
	}
	return s, good
}

func TestAnOldBlameCostsNoGoodServerWhenNewOnesKill(t *testing.T) {
	s, good := blamedLongAgo(t)
	s.dieOnNewServers(3 * time.Minute)
	s.needs(6)
	s.run(3 * time.Hour)
	s.needs(2)
	s.run(5 * time.Hour)
	s.wantNumber("good servers kept", kept(good), 4)
}

func TestAnOldBlameDoesNotMakeAServerNewForEver(t *testing.T) {
	s, good := blamedLongAgo(t)
	for _, m := range good[2:] {
		s.restartTask("logs", m, 40*time.Second)
		s.run(5 * time.Minute)
	}
	s.needs(1)
	s.run(3 * time.Hour)
	s.wantNoProblem(status.ProblemRemovalBlocked)
	s.wantServers(1)
}

func TestANewLeaderKnowsOnWhichServersServicesDie(t *testing.T) {
	s, good := givenShop(t, halfHourHold, paidHour)
	s.dieOnNewServers(3 * time.Minute)
	s.reload(web(halfHourHold, paidHour, newImage))
	s.config.Interval = 15 * time.Second
	s.needs(8)
	s.run(3 * time.Hour)
	s.Nomad.Scale("shop", 4)
	s.failOver()
	s.run(24 * time.Hour)
	s.load(4)
	s.run(3 * time.Hour)
	s.wantNumber("good servers kept", kept(good), 4)
}

func TestAnEditHidesNoServerOnWhichServicesDie(t *testing.T) {
	s, good := givenShop(t, halfHourHold, paidHour)
	s.dieOnNewServers(3 * time.Minute)
	s.reload(web(halfHourHold, paidHour, newImage))
	s.proven(8)
	s.reload(web(halfHourHold, paidHour, newImage, "server.ssh_keys = ['ann']"))
	s.needs(8)
	s.run(3 * time.Hour)
	s.needs(2)
	s.run(5 * time.Hour)
	s.wantNumber("good servers kept", kept(good), 4)
}

func TestNoGroupCountsOnServersWhereServicesDie(t *testing.T) {
	withAndWithout(t, "a rollback", func(t *testing.T, rollback bool) {
		s := given(t, web(), group("base"))
		s.reads("base", 3)
		s.proven(2)
		s.Nomad.Submit(Job{Name: "shop", Count: 5, CPU: 100, MemoryMB: 6000})
		s.run(2 * time.Hour)
		s.dieOn(3*time.Minute, func(m *Machine) bool { return m.Image == "new" })
		s.reload(web(newImage), group("base"))
		s.proven(5)
		s.Nomad.Scale("shop", 8)
		s.run(20 * time.Minute)
		s.Nomad.Scale("shop", 5)
		if rollback {
			s.reload(web(), group("base"))
		}
		s.run(20 * time.Minute)
		s.reads("base", 1)
		s.shopServes(5)
	})
}

func TestCrashesStopARollWhoseLastOldServerWaitsForBatch(t *testing.T) {
	s := given(t, web(onChange))
	s.proven(1)
	old := s.proven(2)
	s.place(old[0], Job{Name: "api", CPU: 100, MemoryMB: 5000})
	s.place(old[1], Job{Name: "shop", CPU: 100, MemoryMB: 5000})
	s.place(old[1], Job{Name: "report", Type: fleet.Batch, CPU: 100, Runtime: 2 * time.Hour})
	s.dieOnNewServers(3 * time.Minute)
	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)
	s.shopServes(1)
	s.wantProblem(status.ProblemRollStopped, "allocations crash on new servers")
}

func TestARebootOfTheOnlyOldServerExcusesNoCrash(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour))
	good := s.proven(1)
	s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100, MemoryMB: 2000})
	s.run(2 * time.Hour)
	s.dieOnNewServers(3 * time.Minute)
	s.reload(web(halfHourHold, paidHour, newImage))
	s.proven(6)
	s.Nomad.Scale("shop", 4)
	good[0].Reboot(5 * time.Minute)
	s.run(10 * time.Minute)
	s.needs(1)
	s.run(3 * time.Hour)
	s.wantNumber("good servers kept", kept(good), 1)
}

// A log shipper restarts twice on a new server of web, which is empty.
func TestAShrinkThatCrashesInAnotherGroupHoldNamesARetryThatOutlastsItsLeader(t *testing.T) {
	s := given(t, web(), group("base"))
	s.reads("base", 3)
	s.proven(1)
	s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 6000})
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100})
	s.run(2 * time.Hour)
	peak := s.proven(2)[1]
	for range 2 {
		s.restartTask("logs", peak, 17*time.Second)
		s.run(5 * time.Minute)
	}
	s.reads("base", 2)
	s.run(time.Hour)
	s.wantProblem(status.ProblemRemovalBlocked, "allocations have crashed on new servers", "`autoscaled retry web`")

	s.reads("base", 3)
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Retry, Target: "web"})
	s.run(time.Hour)
	s.failOver()
	s.reads("base", 2)
	s.run(time.Hour)
	s.wantServersIn("base", 2)
}

// The only old server has been drained, so shop cannot crash there.
func TestAFlakyJobIsNotComparedWithADrainedServer(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(4)
	s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 200})
	s.run(time.Hour)
	s.drain(old[0], time.Minute)
	s.run(30 * time.Minute)
	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)
	s.every(20*time.Minute, func() { s.Nomad.Crash("shop") })
	s.run(2 * time.Hour)
	s.wantNoProblem(status.ProblemRollStopped)
}
