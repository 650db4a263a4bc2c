package sim

import (
	"testing"
	"time"

	"autoscaled/internal/status"
)

func TestAPinnedJobKeepsItsRoomThroughARedeploy(t *testing.T) {
	s := given(t, web(fullyAllocated, "max = 4"), jobsOn, demandTable("shop", 1))
	s.servers(4)
	s.submit(large, 6, usualBlock)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 2800})
	s.reads("shop", 6)
	s.run(10 * time.Minute)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 6})
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.within(5*time.Minute, "app is back at its pin", s.serving(6))
}

func TestAPinThatEndsDuringARedeployDoesNotLoseTheRestore(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.averaged(time.Minute, func() float64 { return s.cpu(11.5) })
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Pin, Target: "app", Size: 12, For: 5 * time.Minute})
	s.Nomad.Redeploy("app", 2, usualBlock, true)
	s.run(15 * time.Minute)
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.within(3*time.Minute, "the count is restored", s.counts(12))
}

func TestAFailedReleaseWithAMistakeInItsBlockKeepsRoomOnlyForAWhile(t *testing.T) {
	s := given(t, web(fullyAllocated, "min = 4", "max = 4"), jobsOn, demandTable("shop", 1))
	s.servers(4)
	s.submit(large, 6, usualBlock)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 2800})
	s.reads("shop", 2)
	s.run(10 * time.Minute)
	s.Nomad.Redeploy("app", 2, scalingBlock(1, 20, check("load", "busy", "target", `"target": 70`)), true)
	s.run(time.Hour)
	s.reads("shop", 5)
	s.within(5*time.Minute, "shop grows", func() bool { return s.Nomad.Serving("shop") == 5 })
}

func TestARestoreKeepsItsRoomWhenItsCallFailsOnce(t *testing.T) {
	s := givenBoth(t, 4, "max = 3", "scale_in.hold = '10m'")
	s.Nomad.Submit(queued("shop", 2))
	s.reads("shop", 6)
	s.run(10 * time.Minute)
	s.Nomad.Redeploy("app", 1, usualBlock, false)
	s.once(Fate{Err: errUnavailable}, OpScale)
	s.within(10*time.Minute, "app is restored", s.serving(4))
}

func TestARestoreKeepsItsRoomPastAMistakeInTheBlock(t *testing.T) {
	s := givenBoth(t, 6, "max = 4", "scale_in.hold = '10m'")
	s.Nomad.Submit(queued("other", 2))
	s.reads("other", 6)
	s.run(10 * time.Minute)
	s.Nomad.Redeploy("app", 2, scalingBlock(1, 20, check("load", "busy", "target", `"target": 70`)), false)
	s.run(3 * time.Minute)
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.within(5*time.Minute, "the count is restored", s.serving(6))
}

func TestAMistakeInTheBlockDoesNotLoseARestore(t *testing.T) {
	s := givenJob(t, 12, usualBlock)
	s.averaged(time.Minute, func() float64 { return s.cpu(11.5) })
	s.run(10 * time.Minute)
	s.Nomad.Redeploy("app", 2, scalingBlock(1, 20, check("load", "busy", "target", `"target": 70`)), false)
	s.run(3 * time.Minute)
	s.Nomad.Redeploy("app", 2, usualBlock, false)
	s.within(2*time.Minute, "the count is restored", s.counts(12))
}
