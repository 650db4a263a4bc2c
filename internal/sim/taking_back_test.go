package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

var cloudOps = []Op{OpCatalog, OpList, OpGet, OpBalancer, OpCreate, OpLabel, OpDelete, OpRegister, OpDeregister, OpReconcile}

func givenSite(t *testing.T, n int, keys ...string) (*scenario, []*Machine) {
	s := given(t, web(append([]string{balanced}, keys...)...), managed)
	s.proxied()
	servers := s.servers(n)
	s.Nomad.Submit(Job{Name: "shop", Count: n, CPU: 100, MemoryMB: 2000})
	s.run(5 * time.Minute)
	return s, servers
}

func (s *scenario) firstToLeave() (m *Machine) {
	s.within(30*time.Minute, "one leaves", func() bool {
		for _, o := range s.cloud.Machines("web") {
			if !o.Leaving.IsZero() {
				m = o
			}
		}
		return m != nil
	})
	return m
}

func TestALeavingNodeIsTakenBackForLostWorkWhileTheCloudIsDown(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s := given(t, web())
		servers := s.servers(2)
		s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 2000})
		s.placeOn(servers[:1], Job{Name: "a", Type: fleet.Batch, Count: 1, CPU: 10, Runtime: 5 * time.Hour})
		s.placeOn(servers[1:], Job{Name: "b", Type: fleet.Batch, Count: 1, CPU: 10, Runtime: 5 * time.Hour})
		s.run(time.Minute)
		pause(s)
		s.load(1)
		s.run(10 * time.Minute)
		s.always(Fate{Err: errDown}, cloudOps...)
		if servers[0].Leaving.IsZero() {
			servers[0].PowerOff()
		} else {
			servers[1].PowerOff()
		}
		short := s.secondsUnder(time.Hour, 2, s.servingShop)
		s.wantAtMost("seconds short", short, 180)
	})
}

func TestALeavingNodeIsTakenBackForNewWorkWhileTheCloudHangs(t *testing.T) {
	s, _ := givenSite(t, 2)
	s.load(1)
	s.firstToLeave()
	s.run(10 * time.Second)
	s.always(Fate{There: time.Hour}, cloudOps...)
	s.Nomad.Scale("shop", 6)
	s.load(2)
	s.wantAtMost("seconds short", s.secondsUnder(time.Hour, 6, s.servingShop), 600)
}

func TestAPauseAfterTheMarkCostsNoMemberWhenAnotherVanishes(t *testing.T) {
	againstPause(t, 1, []string{balanced}, func(s *scenario, pause func()) int {
		s.proxied()
		servers := s.servers(2)
		s.run(5 * time.Minute)
		pause()
		s.load(1)
		s.run(30 * time.Second)
		s.command(status.Command{Kind: status.Pause, Target: "web"})
		if servers[0].Leaving.IsZero() {
			servers[0].Vanish()
		} else {
			servers[1].Vanish()
		}
		s.run(5 * time.Minute)
		return s.fewestMembers(time.Hour)
	})
}

func TestTurningScaleInOffStopsAWaitingRemoval(t *testing.T) {
	s, servers := givenSite(t, 2)
	s.placeOn(servers, Job{Name: "night", Type: fleet.Batch, Count: 2, DistinctHosts: true, CPU: 10, Runtime: 2 * time.Hour})
	s.load(1)
	s.firstToLeave()
	s.run(5 * time.Minute)
	s.reload(web(balanced, "scale_in.enabled = false"), managed)
	s.run(3 * time.Hour)
	s.wantNumber("kept", kept(servers), 2)
}

func TestARemoveAtMaxIsTakenBackWhenTheOthersDie(t *testing.T) {
	pausedOrNot(t, func(t *testing.T, pause func(*scenario)) {
		s, servers := givenSite(t, 2, "max = 2")
		s.place(servers[0], Job{Name: "night", Type: fleet.Batch, CPU: 10, Runtime: 6 * time.Hour})
		pause(s)
		_ = s.give(status.Command{Kind: status.Remove, Target: servers[0].Name})
		s.run(10 * time.Minute)
		servers[1].Sick = true
		s.wantAtMost("seconds without a member", s.secondsUnder(2*time.Hour, 1, s.members), 300)
	})
}

func TestARemovalThatDryRunLeavesHalfDoneIsAProblem(t *testing.T) {
	s, _ := givenSite(t, 2)
	s.load(1)
	leaving := s.firstToLeave()
	s.reload(web(balanced, "dry_run = true"), managed)
	s.run(time.Minute)
	s.wantProblem(status.ProblemDrainStuck, leaving.Name, "dry_run")
}

// stalledDrain has a drain begin whose moved allocations take an hour to turn healthy.
func stalledDrain(t *testing.T, upset func(*scenario)) {
	s := given(t, web(balanced), managed)
	m := s.servers(2)
	s.placeOn(m[:1], Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 200})
	s.run(15 * time.Minute)
	s.Nomad.MinHealthy = time.Hour
	s.command(status.Command{Kind: status.Remove, Target: m[0].Name})
	s.within(5*time.Minute, "draining", draining(m[0]))
	s.run(time.Minute)
	upset(s)
	s.run(40 * time.Minute)
	left := len(m[0].Node.allocs)
	s.want(m[0].Exists() && s.Nomad.Serving("shop") >= 3 && left >= 3, fmt.Sprint("three stay; serving ", s.Nomad.Serving("shop"), " left ", left))
}

func TestAStalledDrainIsCancelledInTime(t *testing.T) {
	for name, upset := range map[string]func(*scenario){
		"the cloud is down": func(s *scenario) { s.always(Fate{Err: errDown}, cloudOps...) },
		"the cloud hangs":   func(s *scenario) { s.always(Fate{There: Forever}, cloudOps...) },
		"a longer deadline and a new leader": func(s *scenario) {
			s.reload(web(balanced, "scale_in.drain_deadline = '1h'"), managed)
			s.run(time.Minute)
			s.failOver()
		},
	} {
		t.Run(name, func(t *testing.T) { stalledDrain(t, upset) })
	}
}

func TestTheTokenGoesBlindUnderAStalledDrain(t *testing.T) {
	s := given(t, web("scale_in.drain_deadline = '15m'"))
	old := s.settled(2)
	s.placeOn(old[:1], Job{Name: "a", Namespace: "shop", Count: 3, CPU: 100, MemoryMB: 100})
	s.placeOn(old[1:], Job{Name: "b", Count: 6, CPU: 100, MemoryMB: 200})
	s.run(5 * time.Minute)
	s.registryFails("a")
	s.load(1)
	s.within(5*time.Minute, "it drains", draining(old[0]))
	s.blind("shop")
	s.run(30 * time.Minute)
	s.want(s.Nomad.Serving("a") >= 2, fmt.Sprint("two serve: ", s.Nomad.Serving("a")))
}

func TestARestartSurvivesADrainWhoseMarkIsGoneWhileNomadIsDown(t *testing.T) {
	s, _ := givenSite(t, 2, "scale_in.settle = '10m'")
	s.load(1)
	leaving := s.firstToLeave()
	s.run(5 * time.Minute)
	s.wantPhase(leaving, fleet.Draining)
	s.runner.Kill()
	leaving.Relabel(fleet.LabelChange{Remove: []string{fleet.LabelLeaving}})
	s.always(Fate{Err: errDown}, OpNomad, OpNode)
	s.restart()
	s.run(time.Minute)
	s.wantBlocker("node states are unknown")
}
