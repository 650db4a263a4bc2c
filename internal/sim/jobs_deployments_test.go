package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func TestAJobIsScaledAsSoonAsItsDeploymentEnds(t *testing.T) {
	s := givenJob(t, 3, usualBlock)
	s.Nomad.MinHealthy = time.Minute
	s.run(time.Minute)
	s.Nomad.Deploy("app", false)
	s.reads("busy", 140)
	s.run(time.Minute)
	s.wantJob(status.LimitDeployment, "until the job's deployment has ended")
	s.within(3*time.Minute, "it is scaled", s.counts(6))
	s.wantScaled(6)
	s.want(s.first(OpScale).Sub(start) < 4*time.Minute+time.Second, "that was when the third allocation turned healthy")
}

func TestAFailedReleaseIsNeverRolledOutAgain(t *testing.T) {
	s := givenJob(t, 3, usualBlock)
	s.run(time.Minute)
	s.Nomad.Deploy("app", true)
	s.need(6)
	s.run(time.Hour)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 5})
	s.failOver()
	s.run(time.Hour)
	s.wantScaled()
	s.wantJob(status.LimitFailedRelease, "would roll that out again")
	s.wantProblem(status.ProblemFailedRelease, "job app", "nomad job revert")
	s.Nomad.Deploy("app", false)
	s.within(2*time.Minute, "a good release is scaled", s.serving(5))
}

func TestACountThatARedeployLoweredIsRestoredWhenItsDeploymentEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		meanwhile func(*scenario)
		block     *fleet.ScalingBlock
		want      []int
	}{
		"inside the cooldown":       {func(*scenario) {}, usualBlock, []int{6, 6}},
		"with no reading":           {func(s *scenario) { s.noReading("busy", errDown) }, usualBlock, []int{6, 6}},
		"after a change of leader":  {func(s *scenario) { s.failOver() }, usualBlock, []int{6, 6}},
		"within the new limits":     {func(*scenario) {}, scalingBlock(1, 4, onBusy), []int{6, 4}},
		"after a second redeploy":   {func(s *scenario) { s.Nomad.Redeploy("app", 1, usualBlock, false) }, usualBlock, []int{6, 6}},
		"but not against a pin":     {func(s *scenario) { s.command(status.Command{Kind: status.Pin, Target: "app", Size: 2}) }, usualBlock, []int{6}},
		"but not after a stop":      {stopAndRunAgain, usualBlock, []int{6}},
		"but not for a block taken": {func(*scenario) {}, &fleet.ScalingBlock{Min: 1, Max: 9, Policy: usualBlock.Policy}, []int{6}},
	} {
		t.Run(name, func(t *testing.T) {
			s := givenJob(t, 2, usualBlock)
			s.need(6)
			s.within(time.Minute, "it grows", s.serving(6))
			s.Nomad.Redeploy("app", 2, tc.block, false)
			s.run(time.Second)
			tc.meanwhile(s)
			s.run(21 * time.Second)
			s.wantScaled(tc.want...)
		})
	}
}

func stopAndRunAgain(s *scenario) {
	s.Nomad.Stop("app")
	s.run(time.Second)
	s.wantJob("", "Not scaled, since it is stopped")
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.noReading("busy", errDown)
}

func TestARestoreSaysHowToAvoidItAndStartsNoCooldown(t *testing.T) {
	s := givenJob(t, 4, usualBlock)
	s.run(time.Minute)
	s.Nomad.Redeploy("app", 1, usualBlock, false)
	s.reads("busy", 70)
	s.within(30*time.Second, "it is restored", s.serving(4))
	s.want(strings.Contains(s.writes[0].Scale.Message, "-preserve-counts"), "the scaling event names the flag")
	s.need(8)
	s.within(100*time.Second, "it grows once its readings have caught up", s.counts(8))
}

func TestAScaleCallOfSomebodyElseIsNotUndoneAndIsWarnedOf(t *testing.T) {
	s := givenJob(t, 4, usualBlock)
	s.noReading("busy", errDown)
	s.run(time.Minute)
	s.want(s.Nomad.ScaleByHand("app", 2) == nil, "Nomad takes the call")
	s.run(59 * time.Minute)
	s.wantScaled()
	s.wantWarning("something else has scaled it")
	s.run(2 * time.Minute)
	s.wantNumber("warnings", len(s.job().Warnings), 0)
}

func TestACountOutsideItsLimitsGoesToThem(t *testing.T) {
	s := givenJob(t, 6, usualBlock)
	s.run(time.Minute)
	s.Nomad.Redeploy("app", 6, scalingBlock(1, 4, onBusy), false)
	s.run(time.Hour)
	s.wantScaled(4)
	s.wantJob(status.LimitMax, "At its max of 4")
}

func TestCooldownsOutliveARestartAChangeOfLeaderAndAWrongClock(t *testing.T) {
	for name, tc := range map[string]struct {
		upset func(*stage)
		skew  time.Duration
	}{
		"restart": {(*stage).restart, 0}, "lost state": {(*stage).restartWithoutState, 0}, "new leader": {(*stage).failOver, 0},
		"Nomad is ahead": {(*stage).restart, time.Hour}, "Nomad is behind": {(*stage).restart, -time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			s := givenJob(t, 2, usualBlock)
			s.Nomad.Skew = tc.skew
			s.run(time.Minute)
			s.need(6)
			s.within(time.Minute, "it grows", s.serving(6))
			s.need(2)
			s.run(time.Minute)
			tc.upset(s.stage)
			s.throughout(3*time.Minute+30*time.Second, "it stays", s.counts(6))
			s.within(30*time.Second, "it shrinks", s.counts(2))
		})
	}
}

func TestTheLastChangePicksTheCooldownAndAScaleInNeverDelaysGrowth(t *testing.T) {
	s := givenJob(t, 4, scalingBlock(1, 20, onBusy, `"cooldown": "1h"`, `"cooldown_on_scale_up": "2m"`))
	s.need(3)
	s.within(30*time.Second, "it shrinks", s.serving(3))
	s.need(2)
	s.throughout(10*time.Minute, "the next shrink waits", s.counts(3))
	s.need(5)
	s.within(10*time.Second, "growth does not", s.counts(5))
	s.need(8)
	s.throughout(110*time.Second, "the next growth waits", s.counts(5))
	s.within(11*time.Second, "it grows again", s.counts(8))
}

func TestAScaleCallWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	s.once(Fate{Err: fleet.Errorf(fleet.Unknown, "the connection broke"), Arrives: true}, OpScale)
	s.need(4)
	s.run(time.Hour)
	s.wantScaled(4)
}

func TestARedeployThatOvertakesAScaleCallWins(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	s.once(Fate{There: 5 * time.Second}, OpScale)
	s.need(4)
	s.run(time.Second)
	s.Nomad.Redeploy("app", 9, usualBlock, false)
	s.run(10 * time.Second)
	s.wantNumber("the count", s.Nomad.Count("app"), 9)
	s.want(strings.Contains(fmt.Sprint(s.events), "did not scale from 2 to 4: the job has changed"), "the history says that it was skipped")
}

func TestItGoesOnAfterNomadHasBeenAway(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	s.run(time.Minute)
	s.always(Fate{Err: errDown}, OpNomad, OpScale)
	s.run(time.Minute)
	s.need(4)
	s.run(3 * time.Hour)
	s.wantJob(status.LimitNoReading, "Nomad cannot be read")
	s.want(!s.runner.Report().Connections[0].OK, "it is not ready")
	s.fate = nil
	s.within(10*time.Second, "it is scaled", s.counts(4))
}

func TestRefusedScaleCallsBackOffAndBuyNoServers(t *testing.T) {
	s := givenBoth(t, 2, "scale_in.hold = '0s'")
	made := 0
	s.fate = func(c Call) Fate {
		if c.Op != OpScale {
			return Fate{}
		}
		made++
		return Fate{Err: fleet.Errorf(fleet.Denied, "permission denied")}
	}
	s.need(6)
	s.run(2 * time.Hour)
	s.wantProblem(status.ProblemScaleFailing, "job app", "permission denied")
	s.wantAtMost("calls", made, 30)
	s.wantServers(1)
	s.wantAtMost("servers bought", len(s.bought()), 2)
	s.fate = nil
	s.command(status.Command{Kind: status.Retry, Target: "job/app"})
	s.within(time.Second, "retry sends it at once", s.counts(6))
}

func TestABadBlockStopsOnlyItself(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	for name, block := range map[string]*fleet.ScalingBlock{
		"bad":     scalingBlock(1, 9, onBusy, `"cooldown": 60`),
		"hostile": scalingBlock(1, 9, onBusy, `"target": {"nomad-target": {"Job": "app"}}`),
		"manual":  {Enabled: true, Min: 1, Max: 9},
	} {
		s.Nomad.Submit(Job{Name: name, Count: 1, Scaling: block})
	}
	s.Nomad.Submit(Job{Name: "nightly", Type: fleet.Batch, Count: 1, Runtime: 9 * time.Hour, Scaling: usualBlock})
	s.need(4)
	s.run(time.Hour)
	s.wantScaled(4)
	s.wantProblem(status.ProblemScalingBlock, "job bad", "policy.cooldown")
	s.wantProblem(status.ProblemScalingBlock, "job hostile", "may scale only its own task group")
	reasons := fmt.Sprint(s.runner.Report().Jobs)
	s.want(strings.Contains(reasons, "since it is a batch job") && strings.Contains(reasons, "has no policy"), "those left alone say why: "+reasons)
}

func TestWithoutTheTableNoJobIsScaled(t *testing.T) {
	for _, table := range []string{"", "[jobs]\nnamespaces = ['other']"} {
		s := given(t, web(), table)
		s.servers(3)
		s.submit(small, 2, usualBlock)
		s.need(6)
		s.run(time.Minute)
		s.wantScaled()
		s.wantNumber("jobs shown", len(s.runner.Report().Jobs), 0)
		s.reload(web(), jobsOn)
		s.within(time.Second, "a reload turns it on", s.counts(6))
		s.reload(web())
		s.need(1)
		s.run(time.Hour)
		s.wantScaled(6)
	}
}

func TestADryJobSaysOnceWhatItWouldDoAndBuysNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		table string
		block *fleet.ScalingBlock
	}{
		"by the table": {"dry_run = true", usualBlock},
		"by its block": {"", scalingBlock(1, 20, onBusy, `"target": {"nomad-target": {"dry-run": "true"}}`)},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(fullyAllocated), jobsOn, tc.table)
			s.servers(1)
			s.submit(large, 2, tc.block)
			s.need(6)
			s.run(time.Hour)
			s.wantNumber("writes", len(s.writes), 0)
			s.wantJob("", "Would scale from 2 to 6")
			s.wantNumber("events that say so", strings.Count(fmt.Sprint(s.events), "would scale from 2 to 6"), 1)
		})
	}
}

func TestAPauseAndAPinOfAJobOutliveAChangeOfLeader(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	s.run(time.Second)
	s.command(status.Command{Kind: status.Pause, Target: "job/default/app/app"})
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 5, For: time.Hour})
	s.failOver()
	s.run(time.Minute)
	s.wantJob(status.LimitPaused, "Paused at 2 allocations by operator, though it wants 5")
	s.command(status.Command{Kind: status.Resume, Target: "app"})
	s.run(58 * time.Minute)
	s.wantJob(status.LimitPinned, "pinned at 5")
	s.run(2 * time.Minute)
	s.wantScaled(5, 2)
	s.want(strings.Contains(fmt.Sprint(s.events), "The pin of job/default/app/app has run out"), "the history says so")
}

func TestPausingAllHoldsForJobsThatComeLater(t *testing.T) {
	s := given(t, web())
	s.servers(3)
	s.run(time.Second)
	s.command(status.Command{Kind: status.Pause, All: true})
	s.reload(web(), jobsOn)
	s.submit(small, 2, usualBlock)
	s.Nomad.Submit(Job{Name: "other", Count: 1, Scaling: usualBlock})
	s.need(4)
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Resume, Target: "web"})
	s.run(time.Minute)
	s.wantScaled()
	s.command(status.Command{Kind: status.Resume, Target: "app"})
	s.run(time.Minute)
	s.wantScaled(4)
	s.command(status.Command{Kind: status.Pause, All: true})
	s.need(8)
	s.run(time.Hour)
	s.wantScaled(4)
	s.command(status.Command{Kind: status.Resume, All: true})
	s.within(time.Second, "both are scaled", func() bool { return s.Nomad.Count("app") == 8 && s.Nomad.Count("other") > 1 })
}

func TestCommandsOnJobsSayWhyTheyAreRefused(t *testing.T) {
	s := givenJob(t, 2, usualBlock)
	s.Nomad.Submit(Job{Name: "web", Type: fleet.Batch, Count: 1, Runtime: time.Hour, Scaling: usualBlock})
	s.run(time.Second)
	for want, command := range map[string]status.Command{
		"its min is 1 and its max is 20": {Kind: status.Pin, Target: "app", Size: 21},
		"it is a batch job":              {Kind: status.Pin, Target: "job/web", Size: 2},
		"job/app":                        {Kind: status.Pause, Target: "ap"},
		"negative":                       {Kind: status.Pause, Target: "app", For: -1},
	} {
		err := s.give(command)
		s.want(err != nil && strings.Contains(err.Error(), want), fmt.Sprintf("the refusal has %q (it is %v)", want, err))
	}
	s.command(status.Command{Kind: status.Pause, Target: "web"})
	s.want(s.report().Pause != nil && s.runner.Report().Jobs[1].Pause == nil, "a bare name means the group first")
}
