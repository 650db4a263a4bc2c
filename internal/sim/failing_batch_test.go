package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// dispatch launches a run every so often. One fills a server for ten minutes, unless its input is bad.
func (s *scenario) dispatch(every time.Duration, until time.Time, bad func(run int) bool) {
	run := 0
	s.every(every, func() {
		if run++; s.now.After(until) {
			return
		}
		s.Nomad.Submit(Job{Name: fmt.Sprint("etl/dispatch-", run), Type: fleet.Batch, Count: 1, CPU: 100, MemoryMB: 6000, Runtime: 10 * time.Minute, Crashes: bad(run)})
	})
}

func never(int) bool { return false }

func TestARollStopsOnceBatchJobsFailOnItsReplacements(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(onChange))
		old := s.proven(8)
		s.dispatch(90*time.Second, s.now.Add(24*time.Hour), never)
		s.run(30 * time.Minute)
		s.batchFailsOnNewOnes()
		s.reload(web(onChange, newImage))
		s.run(time.Hour)
		s.wantProblem(status.ProblemRollStopped, "fails every allocation of the batch job etl")
		upset(s.stage)
		s.run(3 * time.Hour)
		s.wantAtMost("old servers that are gone", len(old)-kept(old), 0)
	})
}

func TestBatchFailuresThatSayNothingOfTheImageDoNotStopARoll(t *testing.T) {
	for name, bad := range map[string]func(run int) bool{
		"none fails":        never,
		"every third fails": func(run int) bool { return run%3 == 0 },
		"two in three fail": func(run int) bool { return run%3 != 0 },
		"all fail":          func(int) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(onChange))
			old := s.proven(8)
			s.dispatch(90*time.Second, s.now.Add(24*time.Hour), bad)
			s.run(30 * time.Minute)
			s.reload(web(onChange, newImage))
			s.run(3 * time.Hour)
			s.wantAtMost("old servers that are left", kept(old), 0)
		})
	}
}

func TestAServerOnWhichBatchJobsFailedLeavesFirstHoursLater(t *testing.T) {
	s := given(t, web("scale_in.select = 'oldest'"))
	old := s.proven(4)
	end := s.now.Add(90 * time.Minute)
	s.dispatch(2*time.Minute, end, never)
	s.run(30 * time.Minute)
	s.cloud.OnCreate = func(m *Machine) { m.BatchFails = s.now.Before(end) }
	s.load(5)
	s.run(4 * time.Hour)
	bad := s.bought()[4]
	s.load(4)
	s.run(2 * time.Hour)
	s.want(!bad.Exists(), "it has left")
	s.wantAtMost("old servers that are gone", len(old)-kept(old), 1) // a test server takes one's place
}

func TestRetryRestartsARollOnceTheBatchJobIsMended(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(8)
	s.dispatch(90*time.Second, s.now.Add(24*time.Hour), never)
	s.run(30 * time.Minute)
	s.batchFailsOnNewOnes()
	s.reload(web(onChange, newImage))
	s.run(time.Hour)
	s.cloud.OnCreate = nil
	for _, m := range s.cloud.Machines("web") {
		m.BatchFails = false
	}
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Retry, Target: "web"})
	s.run(2 * time.Hour)
	s.wantAtMost("old servers that are left", kept(old), 0)
}

func TestAPowerCutKeepsBatchWorkersWhileBatchJobsFailOnNewOnes(t *testing.T) {
	for off := 1; off <= 4; off++ {
		t.Run(fmt.Sprint(off, " off"), func(t *testing.T) {
			againstPause(t, 4, usual(), func(s *scenario, pause func()) int {
				good := s.aged(4)
				s.dispatch(3*time.Minute, s.now.Add(24*time.Hour), never)
				s.run(30 * time.Minute)
				pause()
				s.batchFailsOnNewOnes()
				s.offFor(50*time.Minute, good[:off]...)
				s.run(55 * time.Minute)
				return kept(good)
			})
		})
	}
}

func TestAFailedBatchRunOrTwoDoNotUndoSpread(t *testing.T) {
	s := given(t, web(overTwoLocations()...), managed)
	s.settled(4)
	s.placeOn(s.locatedIn("nbg1"), Job{Name: "etl/dispatch-1", Type: fleet.Batch, Count: 1, CPU: 100, MemoryMB: 6000, Runtime: time.Minute})
	s.run(3 * time.Minute)
	for i, m := range s.locatedIn("fsn1") {
		s.place(m, Job{Name: fmt.Sprint("etl/dispatch-", i+2), Type: fleet.Batch, CPU: 100, MemoryMB: 6000, Runtime: time.Minute, Crashes: true})
	}
	s.run(2 * time.Minute)
	s.Nomad.Stop("etl/dispatch-2")
	s.Nomad.Stop("etl/dispatch-3")
	s.load(2)
	s.run(3 * time.Hour)
	s.wantServers(2)
	s.wantNumber("servers in fsn1", len(s.locatedIn("fsn1")), 1)
}

// rollHeldByBatch has a roll of eight servers, which it returns, wait for a batch job that fails on the new image.
func rollHeldByBatch(t *testing.T) (*scenario, []*Machine) {
	s := given(t, web(onChange))
	old := s.proven(8)
	s.dispatch(90*time.Second, s.now.Add(48*time.Hour), func(run int) bool { return run%5 == 0 })
	s.run(time.Hour)
	s.batchFailsOnNewOnes()
	s.reload(web(onChange, newImage))
	s.run(time.Hour)
	s.wantBlocker("the batch job etl has failed on")
	s.wantNumber("old servers", kept(old), 8)
	return s, old
}

func TestARollStillWaitsForAFailingBatchJobAfterARestart(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s, old := rollHeldByBatch(t)
		upset(s.stage)
		s.run(2 * time.Hour)
		s.wantAtMost("old servers that are gone", len(old)-kept(old), 0)
	})
}

func TestARollStillWaitsForAFailingBatchJobAfterADay(t *testing.T) {
	s, old := rollHeldByBatch(t)
	s.run(26 * time.Hour)
	s.wantNumber("old servers", kept(old), 8)
	s.wantProblem(status.ProblemRemovalBlocked, "the batch job etl has failed on", "autoscaled retry web")
}

func (s *scenario) batchFailsOnNewOnes() { s.cloud.OnCreate = func(m *Machine) { m.BatchFails = true } }

func (s *scenario) batchWorkers() int {
	return count(s.cloud.Machines("web"), func(m *Machine) bool { return m.Works() && !m.BatchFails })
}

// dayOld has the daemon buy n servers, and runs until they are past their first day.
func (s *scenario) dayOld(n int) []*Machine {
	s.config.Interval = 20 * time.Second
	servers := s.proven(n)
	s.run(26 * time.Hour)
	return servers
}

func TestAPowerCutAtMaxKeepsBatchWorkersAfterARestart(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual("max = 8"), func(s *scenario, pause, upset func()) int {
		good := s.dayOld(8)
		s.dispatch(3*time.Minute, s.now.Add(24*time.Hour), never)
		s.run(30 * time.Minute)
		s.batchFailsOnNewOnes()
		s.offFor(50*time.Minute, good...)
		s.run(3 * time.Minute)
		upset()
		s.run(time.Second)
		pause()
		s.run(2 * time.Hour)
		return s.batchWorkers()
	})
}

func TestAServerThatFailsBatchJobsLeavesFirstAfterItsImageIsTakenBack(t *testing.T) {
	s := given(t, web())
	s.dayOld(4)
	s.dispatch(2*time.Minute, s.now.Add(48*time.Hour), never)
	s.run(time.Hour)
	s.batchFailsOnNewOnes()
	s.reload(web(newImage))
	s.load(8)
	s.run(8 * time.Minute)
	s.cloud.OnCreate = nil
	s.reload(web())
	s.run(2 * time.Hour)
	s.load(4)
	s.run(2 * time.Hour)
	s.wantNumber("servers that can run batch jobs", s.batchWorkers(), 4)
}

func TestAJobThatFailsEverywhereHoldsNoRollAfterAFailedReadOfNomad(t *testing.T) {
	s := given(t, web(onChange))
	old := s.dayOld(4)
	run := 0
	s.every(5*time.Minute, func() {
		run++
		s.Nomad.Submit(Job{Name: fmt.Sprint("sweep/periodic-", run), Type: fleet.Batch, Count: 5, DistinctHosts: true, CPU: 100, Runtime: time.Minute, Crashes: true})
	})
	s.every(45*time.Minute, func() { s.once(Fate{Err: errLost}, OpNomad) })
	s.run(3 * time.Hour)
	s.reload(web(onChange, newImage))
	s.run(6 * time.Hour)
	s.wantAtMost("old servers that are left", kept(old), 0)
}

func TestARollThatABadReleaseOfABatchJobHoldsGoesOnAfterRetry(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(8)
	s.dispatch(90*time.Second, s.now.Add(24*time.Hour), func(run int) bool { return run > 35 })
	s.run(30 * time.Minute)
	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)
	s.wantProblem(status.ProblemRemovalBlocked, "the batch job etl has failed on", "autoscaled retry web")
	s.command(status.Command{Kind: status.Retry, Target: "web"})
	s.run(time.Hour)
	s.wantAtMost("old servers that are left", kept(old), 0)
}
