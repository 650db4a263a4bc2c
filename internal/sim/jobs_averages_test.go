package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// loadOfTwelve is a steady load that needs twelve allocations.
const loadOfTwelve = 11.5

// byHalves steps down below 30 and up above 80, by the samples of a window.
func byHalves(window string) *fleet.ScalingBlock {
	keys := []string{`"query_window": "` + window + `"`, `"group": "cpu"`}
	return scalingBlock(1, 20, check("low", "busy", "threshold", `"upper_bound": 30, "percentage": -50`, keys...)+","+
		check("high", "busy", "threshold", `"lower_bound": 80, "percentage": 50`, keys...))
}

// rateOfEach has busy read avg(rate(cpu[5m])) of the allocations that serve. A series that is younger than the window reads low.
func (s *scenario) rateOfEach() {
	began := s.now
	s.Readings["busy"] = func(time.Time) (mean float64, _ error) {
		for _, a := range s.Nomad.job("app").allocs {
			share := 1.0
			if a.placed.After(began) {
				share = min(1, s.now.Sub(a.placed).Minutes()/5)
			}
			if a.serves() {
				mean += s.cpu(loadOfTwelve) * share / float64(s.Nomad.Serving("app"))
			}
		}
		return mean, nil
	}
}

func TestAReleaseDoesNotShrinkAJobOnAFiveMinuteRate(t *testing.T) {
	withAndWithout(t, "a restart", func(t *testing.T, restart bool) {
		s := givenJob(t, 12, usualBlock)
		s.Nomad.job("app").MaxParallel = 3
		s.rateOfEach()
		s.run(10 * time.Minute)
		s.Nomad.Deploy("app", false)
		s.run(time.Minute)
		if restart {
			s.restart()
		}
		s.keepsServing(12)
	})
}

func TestARollDoesNotShrinkAJobOnAFiveMinuteRate(t *testing.T) {
	s := given(t, web(onChange), jobsOn)
	s.proven(3)
	s.submit(small, 12, usualBlock)
	s.rateOfEach()
	s.run(10 * time.Minute)
	s.reload(web(onChange, newImage), jobsOn)
	s.keepsServing(11)
}

func TestAJobThatIsStoppedAndRunAgainKeepsItsCount(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.averaged(5*time.Minute, func() float64 { return s.cpu(11.5) })
	s.run(10 * time.Minute)
	s.Nomad.Stop("app")
	s.run(5 * time.Minute)
	s.Nomad.Redeploy("app", 12, usualBlock, false)
	s.run(time.Minute)
	s.keepsServing(12)
}

func TestAPinIsNotCountedTwiceOnAFiveMinuteAverage(t *testing.T) {
	s := givenJob(t, 20, usualBlock)
	s.run(time.Second)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 20})
	s.averaged(5*time.Minute, func() float64 { return s.cpu(7.5) })
	s.run(10 * time.Minute)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 8})
	s.run(15 * time.Second)
	s.command(status.Command{Kind: status.Unpin, Target: "app"})
	s.keepsServing(8)
}

func TestAThresholdDoesNotStepTwiceOnTheSameSamples(t *testing.T) {
	s := givenJob(t, 12, byHalves("10m"))
	load := 11.5
	s.averaged(15*time.Second, func() float64 { return s.cpu(load) })
	s.run(15 * time.Minute)
	load = 5
	s.run(3 * time.Minute)
	s.failOver()
	s.keepsServing(5)
	s.wantScaled(6)
}

// All allocations are exchanged between two reads, as by the promotion of a full set of canaries.
func TestABlueGreenReleaseDoesNotShrinkAJob(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.rateOfEach()
	s.run(10 * time.Minute)
	s.Nomad.job("app").MaxParallel, s.Nomad.MinHealthy = 12, 0
	s.Nomad.Deploy("app", false)
	s.keepsServing(12)
}

// gapInRate has Prometheus away for ten minutes. A five-minute rate then reads low until its window is full again.
func (s *scenario) gapInRate() {
	s.noReading("busy", errUnavailable)
	s.run(10 * time.Minute)
	back := s.now
	s.Readings["busy"] = func(at time.Time) (float64, error) {
		if at.Before(back) {
			return 0, errUnavailable
		}
		return s.cpu(loadOfTwelve) * min(1, (at.Sub(back).Minutes()+0.5)/5), nil
	}
}

func TestAJobDoesNotShrinkAsPrometheusReturnsEvenAfterARestart(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.run(10 * time.Minute)
	s.gapInRate()
	s.run(15 * time.Second)
	s.restart()
	s.keepsServing(12)
}

func TestAThresholdDoesNotCountTheSamplesAfterAGap(t *testing.T) {
	s := givenJob(t, 12, byHalves("5m"))
	s.run(20 * time.Minute)
	s.gapInRate()
	s.keepsServing(12)
}

func TestAnOffsetDoesNotCountAScaleInTwice(t *testing.T) {
	s := givenJob(t, 20, scalingBlock(1, 20, check("load", "busy", "target-value", `"target": 70`, `"query_window_offset": "1m"`), `"cooldown": "1m"`))
	load := 19.5
	s.averaged(time.Minute, func() float64 { return s.cpu(load) })
	s.run(20 * time.Minute)
	load = 7.5
	s.keepsServing(8)
}

// The average has hardly risen yet, and is multiplied by the eight that are left.
func TestARestartAfterALostServerDoesNotLowerTheCount(t *testing.T) {
	for name, begin := range map[string]func(*stage){"restart": (*stage).restart, "new leader": (*stage).failOver} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated), jobsOn)
			servers := s.servers(3)
			s.submit(Job{Name: "app", CPU: 100, MemoryMB: 1700}, 12, usualBlock)
			s.averaged(5*time.Minute, func() float64 { return s.cpu(11.1) })
			s.run(30 * time.Minute)
			silence(servers[0])
			s.run(30 * time.Second)
			begin(s.stage)
			s.run(90 * time.Second)
			s.keepsServing(12)
		})
	}
}

func TestAJobDoesNotShrinkAfterARestartJustBeforePrometheusReturns(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.run(10 * time.Minute)
	s.After(9*time.Minute+5*time.Second, s.restart)
	s.gapInRate()
	s.keepsServing(12)
}

// The job is overloaded at its max, so the operator raises max and count in its file.
func TestACountThatTheJobFileRaisesIsNotMultiplied(t *testing.T) {
	s := givenJob(t, 4, scalingBlock(1, 4, onBusy))
	s.averaged(time.Minute, func() float64 { return s.busy("app", 8) })
	s.run(10 * time.Minute)
	s.Nomad.job("app").Scaling = scalingBlock(1, 30, onBusy)
	s.Nomad.Scale("app", 10)
	s.wantAtMost("the count, at a load that needs 8", s.peak(10*time.Minute), 10)
}

func TestARestoreIsNotMultipliedByAReadingWithAnOffset(t *testing.T) {
	block := scalingBlock(1, 30, check("load", "busy", "target-value", `"target": 70`, `"query_window_offset": "1m"`))
	s := givenJob(t, 8, block)
	s.averaged(time.Minute, func() float64 { return 0.95 * s.busy("app", 8) })
	s.run(10 * time.Minute)
	s.Nomad.Redeploy("app", 2, block, false)
	s.wantAtMost("the count, at a load that needs 8", s.peak(15*time.Minute), 8)
}

func TestANewDaemonDoesNotMultiplyACountThatTheJobFileRaised(t *testing.T) {
	s := givenJob(t, 4, scalingBlock(1, 4, onBusy))
	s.needAveraged(8)
	s.run(10 * time.Minute)
	s.Nomad.job("app").Scaling = scalingBlock(1, 30, onBusy)
	s.Nomad.Scale("app", 10)
	s.run(15 * time.Second)
	s.restart()
	s.wantAtMost("the count, at a load that needs 8", s.peak(10*time.Minute), 10)
}

// Its allocations are busy for their first minute.
func TestARaiseFromBeforeAStopDoesNotCutWarmupShort(t *testing.T) {
	s := givenJob(t, 4, usualBlock)
	s.need(16)
	s.run(time.Hour)
	s.Nomad.Stop("app")
	s.run(time.Hour)
	s.Nomad.Redeploy("app", 4, usualBlock, false)
	s.need(12)
	s.After(time.Minute, func() { s.need(4) })
	s.wantAtMost("the count, at a load that needs 4", s.peak(10*time.Minute), 4)
}

func TestAScaleInDoesNotUseAReadingFromBeforeItsWaitEnded(t *testing.T) {
	s := givenJob(t, 12, scalingBlock(1, 20, onBusy, `"evaluation_interval": "5m"`))
	s.rateOfEach()
	s.run(12 * time.Minute)
	s.Nomad.Deploy("app", false)
	s.run(3 * time.Minute)
	s.keepsServing(12)
}

func TestAScaleOutDoesNotUseAReadingFromBeforeItsWaitEnded(t *testing.T) {
	s := given(t, web(fullyAllocated, "max = 30"), jobsOn)
	s.cloud.Boot = 80 * time.Second
	s.servers(2)
	s.submit(large, 4, scalingBlock(1, 40, onBusy, `"evaluation_interval": "2m"`, `"cooldown": "2m"`))
	s.run(9 * time.Minute)
	s.needAveraged(10)
	s.run(30 * time.Minute)
	s.wantScaled(10)
}
