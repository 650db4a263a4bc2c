package sim

import (
	"testing"
	"time"
)

const (
	onRequests    = "[job.app]\nmin = 1\nmax = 20\npolicy.load = { kind = 'demand', query = 'busy', per_alloc = 70 }"
	onUtilization = "[job.app]\nmin = 1\nmax = 20\npolicy.load = { kind = 'utilization', query = 'busy', target = 70 }"
)

// answered has busy read the rate of the requests that app answers, of which an allocation can take 100.
func (s *scenario) answered(window time.Duration) {
	s.averaged(window, func() float64 { return s.cpu(loadOfTwelve) * float64(s.Nomad.Serving("app")) })
}

func TestATableThatIsRunAgainKeepsItsCountAfterAWaitForServers(t *testing.T) {
	s := given(t, web(fullyAllocated), jobsOn, onRequests)
	s.servers(6)
	s.submit(large, 12, nil)
	s.answered(time.Minute)
	s.run(10 * time.Minute)
	s.Nomad.Stop("app")
	s.run(time.Hour)
	s.sellOut()
	s.After(4*time.Minute, func() { clear(s.cloud.SoldOut) })
	s.Nomad.Redeploy("app", 12, nil, false)
	s.within(20*time.Minute, "all serve", func() bool { return s.Nomad.Serving("app") == 12 })
	s.keepsServing(12)
}

func TestATableDoesNotShrinkJustAfterAFailedReleaseIsMended(t *testing.T) {
	s := givenJob(t, 12, nil, onRequests)
	s.Nomad.job("app").MaxParallel = 6
	s.answered(5 * time.Minute)
	s.run(10 * time.Minute)
	s.Nomad.Deploy("app", true)
	s.run(20 * time.Minute)
	s.Nomad.Deploy("app", false)
	s.run(30 * time.Second)
	s.keepsServing(12)
}

func TestATableDoesNotShrinkJustAfterItsCrashesAreReplaced(t *testing.T) {
	s := givenJob(t, 12, nil, onRequests)
	s.Nomad.job("app").RescheduleDelay = 8 * time.Minute
	s.answered(5 * time.Minute)
	s.run(10 * time.Minute)
	for range 9 {
		s.Nomad.Crash("app")
	}
	s.run(8 * time.Minute)
	s.keepsServing(12)
}

func TestATableDoesNotUndoItsRestoreAfterASlowRelease(t *testing.T) {
	s := givenJob(t, 12, nil, onRequests)
	s.answered(time.Minute)
	s.run(10 * time.Minute)
	s.Nomad.MinHealthy = 3 * time.Minute
	s.Nomad.Redeploy("app", 2, nil, false)
	s.run(5 * time.Minute)
	s.Nomad.MinHealthy = 10 * time.Second
	s.run(30 * time.Minute)
	s.wantScaled(12)
}

// App idles while db, which a roll has moved, cannot start.
func TestATableDoesNotShrinkOnWhatADrainOfItsDatabaseHasDone(t *testing.T) {
	data := []string{onChange, "nomad.node_pool = 'data'"}
	s := given(t, web(), group("data", data...), jobsOn, onUtilization)
	s.servers(3)
	s.reads("data", 1)
	s.submit(small, 12, nil)
	s.run(25 * time.Minute)
	s.Nomad.Submit(Job{Name: "db", Pool: "data", Count: 1, CPU: 100, MemoryMB: 2800})
	s.averaged(time.Minute, func() float64 { return s.cpu(max(0.5, 11.5*float64(s.Nomad.Serving("db")))) })
	s.run(10 * time.Minute)
	s.Nomad.job("db").Crashes = true
	s.After(25*time.Minute, func() { s.Nomad.job("db").Crashes = false })
	s.reload(web(), group("data", append(data, newImage)...), jobsOn, onUtilization)
	s.run(time.Hour)
	s.want(s.count(OpDrain) > 0, "db has been drained")
	s.wantScaled()
}

func TestAFailingQueryThatCannotBlockAScaleInHoldsNoTable(t *testing.T) {
	for kind, keys := range map[string]string{"threshold": ", above = 5", "ceiling": ""} {
		t.Run(kind, func(t *testing.T) {
			s := givenJob(t, 12, nil, demandTable("app", 1)+"\npolicy.errors = { kind = '"+kind+"', query = 'errors'"+keys+" }")
			s.noReading("errors", errUnavailable)
			s.reads("app", 3)
			s.within(15*time.Minute, "app shrinks", s.counts(3))
		})
	}
}

// App's only server is away and no other can be had, so it answers no requests. The load never changes.
func TestANewDaemonDoesNotShrinkAJobThatHasNoRoomAtAll(t *testing.T) {
	for name, c := range map[string]struct{ before, after func(*scenario) }{
		"a new leader":        {func(*scenario) {}, (*scenario).failOver},
		"the daemon was down": {func(s *scenario) { s.runner.Kill() }, (*scenario).restart},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated), jobsOn, onRequests)
			only := s.servers(1)[0]
			s.submit(small, 12, nil)
			s.answered(time.Minute)
			s.run(15 * time.Minute)
			s.sellOut()
			c.before(s)
			only.Reboot(20 * time.Minute)
			s.run(3 * time.Minute)
			c.after(s)
			s.run(18 * time.Minute)
			s.keepsServing(12)
		})
	}
}

// With max_parallel = 0 there is no deployment to hold the count meanwhile.
func TestAJobThatIsRunAgainWithNoRoomKeepsItsCount(t *testing.T) {
	s := given(t, web(fullyAllocated), jobsOn, onRequests)
	s.servers(6)
	app := large
	app.NoDeployments = true
	s.submit(app, 12, nil)
	s.answered(time.Minute)
	s.run(10 * time.Minute)
	s.Nomad.Stop("app")
	s.run(time.Hour)
	s.sellOut()
	s.Nomad.Redeploy("app", 12, nil, false)
	s.run(20 * time.Minute)
	clear(s.cloud.SoldOut)
	s.run(20 * time.Minute)
	s.wantScaled()
}
