package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// A roll is held up by a failed deployment. The unused replacement holds a copy from before that.
func TestAnUnusedReplacementKeepsItsCopyFromBeforeAFailedDeployment(t *testing.T) {
	s := given(t, web(onChange))
	s.proven(2)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, DistinctHosts: true})
	s.run(time.Minute)
	s.reload(web(onChange, newImage))
	s.run(2 * time.Minute)
	s.Nomad.Scale("shop", 3) // lands on the replacement, which is on trial
	s.run(time.Minute)
	s.Nomad.Deploy("shop", true)
	s.run(time.Minute)
	s.wantNumber("copies that the bad release leaves", s.Nomad.Serving("shop"), 2)

	s.reload(web(onChange, "server.image = 'newer'"))
	s.throughout(time.Hour, "two copies serve", func() bool { return s.Nomad.Serving("shop") == 2 })
}

// The same with no second reload: the old server is passed over for the failed deployment, and the undo ignores it.
func TestTheReplacementOfAPassedOverServerKeepsItsCopy(t *testing.T) {
	s := given(t, web(onChange))
	old := s.proven(2)
	s.place(old[1], Job{Name: "shop", CPU: 100, DistinctHosts: true})
	s.Nomad.Scale("shop", 2)
	s.run(time.Minute)
	s.reload(web(onChange, newImage))
	s.run(2 * time.Minute)
	s.Nomad.Scale("shop", 3) // lands on the replacement, which is on trial
	s.run(time.Minute)
	// Which allocation an update takes first is Nomad's choice: here not that of the server being replaced.
	if j := s.Nomad.job("shop"); j.allocs[0].node.Machine.ID == s.bought()[2].Labels[fleet.LabelReplaces] {
		j.allocs[0], j.allocs[1] = j.allocs[1], j.allocs[0]
	}
	s.Nomad.Deploy("shop", true)
	s.run(time.Minute)
	s.throughout(time.Hour, "two copies serve", func() bool { return s.Nomad.Serving("shop") == 2 })
}

// The old fleet is sick, its replacements work, and the operator touches the settings once more.
func TestASecondReloadKeepsTheHealthyMembersOfASickFleet(t *testing.T) {
	lines := []string{balanced, onChange, "replace.surge = 3", "scale_in.max_step = 1"}
	s := given(t, web(lines...), managed)
	for _, m := range s.proven(3) {
		m.Sick = true
	}
	s.run(5 * time.Minute)
	s.reload(web(append(lines, newImage)...), managed)
	s.within(5*time.Minute, "three healthy members", func() bool { return s.members() == 3 })

	s.reload(web(append(lines, newImage, "server.labels = { team = 'shop' }")...), managed)
	s.throughout(30*time.Minute, "three healthy members", func() bool { return s.members() >= 3 })
}

func TestARollIsNoLoopWhileTheGroupCannotGrow(t *testing.T) {
	lines := []string{balanced, onChange, "replace.surge = 2"}
	s := given(t, "max_servers = 6", web(lines...), managed)
	s.proven(4)
	s.reload("max_servers = 6", web(append(lines, newImage)...), managed)
	s.run(3 * time.Minute)

	s.load(5)
	s.run(13 * time.Minute)

	breaks := 0
	for _, m := range s.cloud.ledger {
		breaks += len(m.Breaks)
	}
	s.wantAtMost("cancelled removals", breaks, 3)
}

func TestAPeriodicProtectedJobMakesNoLoopOfARoll(t *testing.T) {
	s := given(t, web(onChange, halfHourHold))
	old := s.proven(1)[0]
	old.Node.AddVolume("db", false)
	runs := 0
	s.every(10*time.Minute, func() {
		runs++
		s.Nomad.Submit(Job{Name: fmt.Sprint("backup-", runs), Type: fleet.Batch, Count: 1, CPU: 100, Volume: "db", Runtime: 2 * time.Minute, Protected: true})
	})
	s.reload(web(onChange, halfHourHold, newImage))
	s.run(6 * time.Hour)
	s.wantAtMost("creates", s.count(OpCreate), 4)
}

// Tasks crash on the old server, so the operator rolls. The shop recovers on the replacement, and the settings change once more.
func TestAnUndoThatFailsIsNotTriedAgainAndAgain(t *testing.T) {
	s := given(t, web(onChange))
	s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = m.Image == "old" }
	old := s.proven(1)[0]
	s.reload(web(onChange, newImage))
	s.run(2 * time.Minute)
	s.placeOn(s.bought()[1:], Job{Name: "shop", Count: 1, CPU: 100})
	s.run(time.Minute)
	s.wantNumber("allocations", s.Nomad.Serving("shop"), 1)
	s.reload(web(onChange, newImage, "server.labels = { team = 'shop' }"))
	falls, was, down := 0, 1, 0
	for range 24 * 360 {
		s.run(10 * time.Second)
		now := s.Nomad.Serving("shop")
		if now < was {
			falls++
		}
		was, down = now, down+10*(1-now)
	}
	s.want(falls <= 3 && !old.Exists(), fmt.Sprint("the roll ends; falls: ", falls, ", seconds down: ", down, ", bad server exists: ", old.Exists(), s.standing()))
}

// A job grows into the replacement's room, and the settings change once more.
func TestARollEndsThoughAnOutdatedReplacementCannotBeUndone(t *testing.T) {
	s := given(t, web(onChange))
	s.cloud.OnCreate = func(m *Machine) { m.NoDocker = m.Image == "old" }
	s.proven(3)
	s.reload(web(onChange, newImage))
	s.run(2 * time.Minute)
	s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100, Driver: "docker"})
	s.run(time.Minute)
	s.wantNumber("allocations", s.Nomad.Serving("shop"), 1)
	s.reload(web(onChange, newImage, "server.labels = { team = 'shop' }"))
	s.run(24 * time.Hour)
	s.want(s.withImage("old") == 0, fmt.Sprint("the roll ends; old: ", s.withImage("old"), s.standing()))
}

// The operator takes the image back while the old server drains onto the bad one.
func TestARevertDuringADrainKeepsTheShop(t *testing.T) {
	s, old := crashingRoll(t)
	s.within(30*time.Minute, "the shop goes down", func() bool { return !old.Leaving.IsZero() && s.Nomad.Serving("shop") == 0 })
	s.cloud.OnCreate = nil
	s.reload(web(onChange))
	s.run(3 * time.Hour)
	s.wantNumber("allocations", s.Nomad.Serving("shop"), 1)
	s.wantServers(1)
}

// Without on_change: the operator sees that the replacement is sick, and corrects the image.
func TestASickReplacementIsUndoneAfterItsImageIsCorrected(t *testing.T) {
	s := given(t, web(balanced), managed)
	old := s.proven(3)
	s.cloud.OnCreate = func(m *Machine) { m.Sick = m.Image == "new" }
	s.reload(web(balanced, newImage), managed)
	s.run(time.Minute)
	s.command(status.Command{Kind: status.Replace, Target: "web"})
	s.run(5 * time.Minute)
	s.reload(web(balanced, "server.image = 'fixed'"), managed)
	s.run(6 * time.Hour)
	s.command(status.Command{Kind: status.Retry, Target: "web"})
	s.run(24 * time.Hour)
	s.want(kept(old) == 0, fmt.Sprint("the roll ends; old: ", kept(old), s.standing()))
}

func TestAFailoverAtAnyMomentOfAnUndo(t *testing.T) {
	for after := time.Duration(0); after < 3*time.Minute; after += 17 * time.Second {
		t.Run(after.String(), func(t *testing.T) {
			s, old := crashingRoll(t)
			s.within(30*time.Minute, "it leaves", func() bool { return !old.Leaving.IsZero() })
			s.run(after)
			s.failOver()
			s.run(3 * time.Hour)
			s.want(old.Exists() && s.Nomad.Serving("shop") == 1 && len(s.bought()) <= 3, "the shop serves"+s.standing())
		})
	}
}

// A roll is called off while its first replacement is on trial, and the load then needs both servers.
func TestAReplacementOfARollThatWasCalledOffIsNotUndoneByTheNext(t *testing.T) {
	withAndWithout(t, "bad image", func(t *testing.T, bad bool) {
		againstPause(t, 4, usual(onChange), func(s *scenario, pause func()) int {
			s.settled(3)
			s.reload(web(usual(onChange, newImage)...), managed)
			s.run(5 * time.Minute)
			s.reload(web(usual(newImage)...), managed)
			s.load(4)
			s.run(30 * time.Hour)
			s.wantServers(4)
			pause()
			if bad {
				s.newOnesNeverJoin()
			}
			s.reload(web(usual(onChange, "server.image = 'newer'")...), managed)
			s.run(time.Minute)
			if bad {
				s.run(time.Hour)
			}
			return min(s.members(), s.fewestMembers(time.Hour))
		})
	})
}

// The load rises during a roll, nothing more can be had, and the operator edits the settings again.
func TestAWorkingReplacementIsNotUndoneWhileTheGroupIsShort(t *testing.T) {
	againstPause(t, 5, usual(onChange), func(s *scenario, pause func()) int {
		s.settled(4)
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(5 * time.Minute)
		s.sellOut()
		s.load(5)
		s.run(time.Hour)
		pause()
		s.reload(web(usual(onChange, "server.image = 'newer'")...), managed)
		return s.fewestMembers(time.Hour)
	})
}

// One of two replacements never joins, and the other carries load that has risen meanwhile.
func TestAStoppedRollKeepsAWorkingReplacementWhileTheGroupIsShort(t *testing.T) {
	keys := usual(onChange, "replace.surge = 2")
	againstPause(t, 5, keys, func(s *scenario, pause func()) int {
		s.settled(4)
		s.spoilNext(Flaws{NeverJoins: true})
		s.reload(web(append(keys, newImage)...), managed)
		s.run(5 * time.Minute)
		pause()
		s.sellOut()
		s.load(5)
		return s.fewestMembers(time.Hour)
	})
}

// The replacement fails its checks for a minute, so it is undone. A bad release then stalls its drain.
func TestTheStalledDrainOfAnUndoIsCancelledBeforeItsDeadline(t *testing.T) {
	againstPause(t, 10, usual(onChange), func(s *scenario, pause func()) int {
		s.settled(3)
		s.reload(web(usual(onChange, newImage)...), managed)
		s.run(3 * time.Minute)
		next := s.lastBought()
		s.placeOn([]*Machine{next}, Job{Name: "shop", Count: 12, CPU: 100, MemoryMB: 100, Shutdown: 20 * time.Second})
		s.run(time.Minute)
		s.Nomad.MinHealthy = time.Minute
		pause()

		next.Sick = true
		s.After(time.Minute, func() { next.Sick = false })
		s.run(7*time.Minute + 15*time.Second)
		s.Nomad.Deploy("shop", true)
		s.run(time.Hour)

		return s.servingShop()
	})
}
