package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// launchOn has one run of a batch job land on the server, and end there.
func (s *scenario) launchOn(m *Machine, job string, fails bool) {
	s.place(m, Job{Name: fmt.Sprint(job, "/dispatch-", s.now.UnixMilli()), Type: fleet.Batch, CPU: 100, MemoryMB: 100, Runtime: time.Minute, Crashes: fails})
	s.run(2 * time.Minute)
}

// launchHourly has a periodic job run n allocations, one to a server.
func (s *scenario) launchHourly(n int, runtime time.Duration) {
	run := 0
	s.every(time.Hour, func() {
		run++
		s.Nomad.Submit(Job{Name: fmt.Sprint("etl/periodic-", run), Type: fleet.Batch, Count: n, DistinctHosts: true, CPU: 100, MemoryMB: 1000, Runtime: runtime})
	})
}

func (s *scenario) lastBought() *Machine {
	bought := s.bought()
	return bought[len(bought)-1]
}

// rollHeldByBackup has a roll of six servers wait for a job that has failed on the first replacement.
func rollHeldByBackup(t *testing.T) (s *scenario, old []*Machine, next *Machine) {
	s = given(t, web(onChange))
	old = s.dayOld(6)
	s.launchOn(old[5], "backup", false)
	s.reload(web(onChange, newImage))
	s.run(4 * time.Minute)
	next = s.lastBought()
	s.launchOn(next, "backup", true)
	s.run(20 * time.Minute)
	s.wantBlocker("the batch job backup has failed on")
	return s, old, next
}

func TestAShrinkKeepsTheServersThatCompleteABatchJob(t *testing.T) {
	for _, key := range []string{oldestFirst, paidHour} {
		t.Run(key, func(t *testing.T) {
			againstPause(t, 4, []string{key}, func(s *scenario, pause func()) int {
				s.dayOld(4)
				s.launchHourly(4, 10*time.Minute)
				s.run(140 * time.Minute)
				s.batchFailsOnNewOnes()
				pause()
				s.load(8)
				s.run(30 * time.Minute)
				s.Nomad.Submit(Job{Name: "etl/periodic-forced", Type: fleet.Batch, Count: 8, DistinctHosts: true, CPU: 100, MemoryMB: 1000, Runtime: 5 * time.Minute})
				s.run(8 * time.Minute)
				s.load(4)
				s.run(3 * time.Hour)
				return s.batchWorkers()
			})
		})
	}
}

func TestAServerThatIsBackOutstaysAStandInThatFailsBatchJobs(t *testing.T) {
	againstPause(t, 4, usual(), func(s *scenario, pause func()) int {
		good := s.dayOld(4)
		s.dispatch(3*time.Minute, s.now.Add(24*time.Hour), func(run int) bool { return run%5 == 0 })
		s.run(30 * time.Minute)
		pause()
		s.batchFailsOnNewOnes()
		s.offFor(40*time.Minute, good[0])
		s.run(2 * time.Hour)
		return s.batchWorkers()
	})
}

func TestAPowerCutThatTakesTheDaemonForAnHourKeepsBatchWorkers(t *testing.T) {
	againstPause(t, 6, usual("max = 8"), func(s *scenario, pause func()) int {
		good := s.dayOld(8)
		s.dispatch(3*time.Minute, s.now.Add(24*time.Hour), never)
		s.run(30 * time.Minute)
		s.batchFailsOnNewOnes()
		s.runner.Kill()
		s.offFor(2*time.Hour, good...)
		s.runner.Run(65 * time.Minute)
		s.restart()
		s.run(time.Second)
		pause()
		s.run(2 * time.Hour)
		return s.batchWorkers()
	})
}

func TestARollWaitsForAFailingBatchJobAfterTheDaemonWasStopped(t *testing.T) {
	const stopsBatch = "scale_in.batch = 'stop'"
	s := given(t, web(onChange, stopsBatch))
	old := s.dayOld(8)
	s.launchHourly(9, 40*time.Minute)
	s.run(2 * time.Hour)
	s.runner.Kill()
	s.runner.Run(116 * time.Minute)
	s.batchFailsOnNewOnes()
	s.restart()
	s.reload(web(onChange, newImage, stopsBatch))
	s.run(3 * time.Hour)
	s.wantNumber("old servers", kept(old), 8)
}

func TestARollStillWaitsForOneBatchJobOnceAnotherHasFailedAndCompleted(t *testing.T) {
	s, old, next := rollHeldByBackup(t)
	s.launchOn(old[5], "mail", false)
	s.launchOn(next, "mail", true)
	s.run(time.Hour)
	s.launchOn(next, "mail", false)
	s.run(2 * time.Hour)
	s.wantNumber("old servers", kept(old), 6)
}

func TestARepairThatWaitsForABatchJobSaysSo(t *testing.T) {
	s := given(t, web())
	old := s.dayOld(5)
	s.load(6)
	s.run(time.Hour)
	s.launchOn(old[0], "report", false)
	s.launchOn(s.lastBought(), "report", true)
	s.run(5 * time.Hour)
	old[1].PowerOff()
	s.run(2 * time.Hour)
	if old[1].Exists() {
		detail := s.shown(old[1]).Detail
		s.want(strings.Contains(detail, "batch job report"), "it names the job: "+detail)
	}
}

// oneOlderThanTheRest has six servers past their first day, and returns the one that a roll replaces first.
func (s *scenario) oneOlderThanTheRest() *Machine {
	oldest := s.proven(1)[0]
	s.dayOld(6)
	return oldest
}

// rollWhileBackupFails starts a roll onto an image that fails batch jobs, and has backup fail on the first replacement.
func (s *scenario) rollWhileBackupFails(after time.Duration) {
	s.batchFailsOnNewOnes()
	s.reload(web(onChange, newImage))
	s.run(time.Minute)
	next := s.lastBought()
	s.run(after)
	for range 6 {
		s.launchOn(next, "backup", false)
	}
	s.run(2 * time.Hour)
}

func TestARollWaitsForABatchJobThatLastCompletedOnAServerItHasReplaced(t *testing.T) {
	s := given(t, web(onChange))
	s.launchOn(s.oneOlderThanTheRest(), "backup", false)
	s.rollWhileBackupFails(12 * time.Minute)
	s.wantAtMost("batch workers that are lost", 6-s.batchWorkers(), 2)
}

func TestARollWaitsForABatchJobThatLastCompletedOnAServerOfAPeak(t *testing.T) {
	s := given(t, web(onChange))
	s.dayOld(6)
	s.load(7)
	s.run(20 * time.Minute)
	s.launchOn(s.lastBought(), "backup", false)
	s.load(6)
	s.run(20 * time.Minute)
	s.rollWhileBackupFails(3 * time.Minute)
	s.wantNumber("batch workers", s.batchWorkers(), 6)
}

func TestARollWaitsForABatchJobAmongManyOthers(t *testing.T) {
	s := given(t, web(onChange))
	worker := s.dayOld(6)[5]
	s.launchOn(worker, "backup", false)
	for i := range 16 {
		s.launchOn(worker, fmt.Sprint("cron", i), false)
	}
	s.rollWhileBackupFails(3 * time.Minute)
	s.wantNumber("batch workers", s.batchWorkers(), 6)
}

func TestOneFailedRunIsNoReasonToStopALongOne(t *testing.T) {
	s := given(t, web("scale_in.batch = 'stop'"))
	servers := s.proven(4)
	s.launchOn(servers[0], "backup", false)
	s.launchOn(servers[1], "backup", true)
	s.place(servers[1], Job{Name: "import", Type: fleet.Batch, CPU: 100, MemoryMB: 100, Runtime: 6 * time.Hour})
	s.load(3)
	s.run(2 * time.Hour)
	s.wantServers(3)
	s.want(servers[1].Exists(), "the busy server stays")
}

// The new servers run one batch job well, and fail every run of another.
func TestAShrinkThatStopsBatchWorkKeepsAServerOnWhichEachJobCompletes(t *testing.T) {
	s := given(t, web(usual("scale_in.batch = 'stop'")...), managed)
	good := s.dayOld(3)
	s.launchOn(good[0], "etl", false)
	s.run(20 * time.Minute)
	s.load(6)
	s.run(20 * time.Minute)
	for i, m := range s.bought()[3:] {
		s.place(m, Job{Name: fmt.Sprint("train", i), Type: fleet.Batch, CPU: 100, Runtime: 5 * time.Hour})
		s.launchOn(m, "etl", true)
	}
	s.load(3)
	s.run(2 * time.Hour)
	s.want(kept(good) > 0, "a server is left on which etl has not failed")
}
