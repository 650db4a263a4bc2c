package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func (s *scenario) servingOf(jobs ...string) (n int) {
	for _, job := range jobs {
		n += s.Nomad.Serving(job)
	}
	return n
}

// oneEach puts a service of one allocation on each server.
func (s *scenario) oneEach(servers []*Machine, memoryMB int) (jobs []string) {
	for i, m := range servers {
		jobs = append(jobs, fmt.Sprint("app", i))
		s.place(m, Job{Name: jobs[i], CPU: 100, MemoryMB: memoryMB})
	}
	return jobs
}

// The registry is down: what runs goes on running, and nothing new starts.
func TestAShrinkStopsOnceAMovedServiceCannotStart(t *testing.T) {
	for _, step := range []string{"1", "'50%'"} {
		t.Run(step, func(t *testing.T) {
			s := given(t, web(halfHourHold, paidHour, "scale_in.max_step = "+step))
			s.config.Interval = 30 * time.Second
			jobs := s.oneEach(s.servers(8), 1000)
			s.run(10 * time.Minute)
			s.registryFails(jobs...)
			s.load(7)
			s.run(6 * time.Hour)
			s.want(s.servingOf(jobs...) >= 7, fmt.Sprint("only the first drain costs a service; serving: ", s.servingOf(jobs...), s.standing()))
		})
	}
}

// The same with the allocation policy.
func TestAnAllocationGroupStopsShrinkingOnceAMovedServiceCannotStart(t *testing.T) {
	s := given(t, web(halfHourHold, paidHour, byAllocation))
	s.config.Interval = 30 * time.Second
	jobs := s.oneEach(s.servers(8), 1000)
	s.run(10 * time.Minute)
	s.registryFails(jobs...)
	s.run(6 * time.Hour)
	s.want(s.servingOf(jobs...) >= 4, fmt.Sprint("only the first round costs services; serving: ", s.servingOf(jobs...), s.standing()))
}

func TestARollInAWindowStopsOnceAMovedServiceCannotStart(t *testing.T) {
	s := given(t, web(nightly("3h"), "replace.max_age = '6h'"))
	s.config.Interval = time.Minute
	jobs := s.oneEach(s.servers(4), 1000)
	s.run(time.Minute)
	s.registryFails(jobs...)
	for range 3 {
		s.run(24 * time.Hour)
		s.failOver()
	}
	s.want(s.servingOf(jobs...) >= 3, fmt.Sprint("one is lost at most: ", s.servingOf(jobs...)))
}

func TestAShrinkThatAStrandedServiceHoldsIsAProblemAndGoesOnOnceThatServes(t *testing.T) {
	s := given(t, web(halfHourHold))
	jobs := s.oneEach(s.servers(4), 1000)
	s.run(10 * time.Minute)
	s.registryFails(jobs...)
	s.load(2)
	s.run(2 * time.Hour)
	s.wantProblem(status.ProblemRemovalBlocked, "has not been healthy since the drain of", "autoscaled retry web")
	for _, job := range jobs {
		s.Nomad.job(job).Crashes = false
	}
	s.run(3 * time.Hour)
	s.wantServers(2)
	s.wantNumber("serving", s.servingOf(jobs...), 4)
}

func (s *scenario) registryFails(jobs ...string) {
	s.story.tell("the registry goes down")
	for _, job := range jobs {
		s.Nomad.job(job).Crashes = true
	}
}

// Each server has two allocations of its service, as bin-packing leaves them.
func TestAShrinkStopsEvenIfTheStrandedServiceStillRunsOnItsServer(t *testing.T) {
	for _, each := range []int{1, 2} {
		t.Run(fmt.Sprint(each, " on a server"), func(t *testing.T) {
			s := given(t, web(halfHourHold, paidHour))
			s.config.Interval = 15 * time.Second
			var jobs []string
			for i, m := range s.servers(6) {
				jobs = append(jobs, fmt.Sprint("app", i))
				s.placeOn([]*Machine{m}, Job{Name: jobs[i], Count: each, CPU: 100, MemoryMB: 500})
			}
			s.run(10 * time.Minute)
			s.registryFails(jobs...)
			s.load(5)
			s.run(6 * time.Hour)
			s.want(s.servingOf(jobs...) >= 6*each-1, fmt.Sprint("one lost at most; serving ", s.servingOf(jobs...), " of ", 6*each, ", drains ", s.count(OpDrain), s.standing()))
		})
	}
}

// One server that was marked with the first waits for a batch job, and is drained long after the first has failed.
func TestAStrandedServiceStopsADrainThatWaitedForBatch(t *testing.T) {
	s := given(t, web(halfHourHold, "scale_in.max_step = 1"))
	s.config.Interval = 15 * time.Second
	m := s.servers(5)
	jobs := s.oneEach(m, 500)
	for i, on := range m {
		s.place(on, Job{Name: fmt.Sprint("report", i), Type: fleet.Batch, CPU: 100, Runtime: time.Duration(i+1) * time.Hour})
	}
	s.run(10 * time.Minute)
	s.registryFails(jobs...)
	s.load(2)
	s.run(6 * time.Hour)
	s.want(s.servingOf(jobs...) >= 4, fmt.Sprint("one lost at most; serving ", s.servingOf(jobs...), " of 5", s.standing()))
}

func TestAStrandedServiceOutlastsARestartAndACordon(t *testing.T) {
	for _, how := range []string{"control", "restart later", "cordon"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(halfHourHold))
			s.config.Interval = 15 * time.Second
			m := s.servers(5)
			jobs := s.oneEach(m, 500)
			s.run(10 * time.Minute)
			s.registryFails(jobs...)
			s.load(4)
			s.run(time.Hour)
			switch how {
			case "restart later":
				s.restart()
				s.load(3)
			case "cordon":
				for _, on := range m {
					if len(on.Breaks) > 0 {
						s.cordon(on)
					}
				}
				s.load(3)
			}
			s.run(4 * time.Hour)
			s.want(s.servingOf(jobs...) >= 4, fmt.Sprint("one lost at most; serving ", s.servingOf(jobs...), " of 5", s.standing()))
		})
	}
}

func TestACancelledGoodDrainStrandsNothing(t *testing.T) {
	s := given(t, web())
	s.Nomad.MinHealthy = 2 * time.Minute
	m := s.servers(4)
	jobs := s.oneEach(m, 500)
	s.run(10 * time.Minute)
	s.load(3)
	s.within(10*time.Minute, "a drain", func() bool { return s.count(OpDrain) > 0 })
	s.load(4)
	s.run(time.Minute)
	s.load(2)
	s.run(20 * time.Minute)
	s.wantServers(2)
	s.wantNumber("serving", s.servingOf(jobs...), 4)
}

func TestAStrandedJobThatIsStoppedOrFixedBlocksNothing(t *testing.T) {
	for _, how := range []string{"stopped", "released", "repair meanwhile"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web("scale_in.select = 'oldest'", "scale_in.max_step = 1"))
			s.config.Interval = 15 * time.Second
			m := s.servers(4)
			s.oneEach(m, 500)
			s.run(10 * time.Minute)
			s.registryFails("app0")
			s.load(2)
			s.run(time.Hour)
			switch how {
			case "stopped":
				s.Nomad.Scale("app0", 0)
			case "released":
				s.Nomad.Deploy("app0", false)
			default:
				m[3].PowerOff()
				s.run(time.Hour)
				s.want(!m[3].Exists(), "it is repaired")
				return
			}
			s.run(time.Hour)
			s.wantServers(2)
		})
	}
}

// The registry is down, and the first drain has stranded a service.
func TestAStrandedServiceHoldsDrainsWhateverElseHappens(t *testing.T) {
	for _, how := range []string{"in-place updates", "its server reboots", "task restarts", "new image", "pin"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(halfHourHold, "scale_in.max_step = 1"))
			s.config.Interval = 15 * time.Second
			m := s.servers(6)
			jobs := s.oneEach(m, 500)
			if how == "in-place updates" {
				for _, job := range jobs {
					s.Nomad.job(job).MaxParallel = 2
					s.Nomad.job(job).changed()
				}
			}
			s.run(10 * time.Minute)
			s.registryFails(jobs...)
			s.load(2)
			s.run(90 * time.Minute)
			s.wantNumber("serving at first", s.servingOf(jobs...), 5)
			for i, on := range m {
				switch first := len(on.Breaks) > 0; {
				case first && how == "its server reboots":
					on.Reboot(3 * time.Minute)
				case !first && how == "task restarts":
					s.restartTask(jobs[i], on, 15*time.Second)
				case !first && how == "in-place updates":
					s.Nomad.job(jobs[i]).newVersion(false)
					s.run(30 * time.Minute)
				}
			}
			switch how {
			case "new image":
				s.reload(web(halfHourHold, "scale_in.max_step = 1", onChange, newImage))
			case "pin":
				s.command(status.Command{Kind: status.Pin, Target: "web", Size: 2})
			}
			s.run(3 * time.Hour)
			s.want(s.servingOf(jobs...) >= 5, fmt.Sprint("one lost at most; serving ", s.servingOf(jobs...), " of 6", s.standing()))
		})
	}
}

func TestAPauseAndResumeCostNoFurtherServiceWhileTheRegistryIsDown(t *testing.T) {
	s := given(t, web(halfHourHold))
	jobs := s.oneEach(s.servers(5), 500)
	s.run(10 * time.Minute)
	s.registryFails(jobs...)
	s.load(2)
	s.run(time.Hour)
	before := s.servingOf(jobs...)
	s.command(status.Command{Kind: status.Pause, Target: "web"})
	s.run(10 * time.Minute)
	s.command(status.Command{Kind: status.Resume, Target: "web"})
	s.run(2 * time.Hour)
	s.wantNumber("serving", s.servingOf(jobs...), before)
}
