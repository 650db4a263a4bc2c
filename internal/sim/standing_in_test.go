package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// A broken server may come back, so it goes only for one that can stand in for it.

func (s *scenario) rebootSlowly(servers []*Machine) {
	for _, m := range servers {
		s.offFor(15*time.Minute, m)
		s.run(40 * time.Minute)
	}
}

func TestRepairsGiveNoPlacesToAnotherGroup(t *testing.T) {
	againstPauseIn(t, 6, []string{"max_servers = 7", web(usual()...), group("ci"), managed}, func(s *scenario, pause func()) int {
		s.reads("ci", 1)
		good := s.settled(6)
		pause()
		s.reads("ci", 8)
		s.run(5 * time.Minute)
		s.rebootSlowly(good)
		return s.members()
	})
}

func TestARepairCountsThePlacesKeptForAnotherGroupsMin(t *testing.T) {
	parts := func(least string) []string {
		return []string{"max_servers = 7", web(usual()...), group("big", "server.types = ['cpx32']", least), managed}
	}
	againstPauseIn(t, 6, parts("min = 1"), func(s *scenario, pause func()) int {
		s.reads("big", 1)
		good := s.settled(6)
		pause()
		s.cloud.SoldOut[fleet.Choice{Type: "cpx32", Location: "fsn1"}] = true
		s.reload(parts("min = 4")...)
		s.run(5 * time.Minute)
		s.rebootSlowly(good)
		return s.members()
	})
}

func TestAPowerCutKeepsItsServersWhileNewOnesAreOnTrial(t *testing.T) {
	againstPause(t, 6, usual("trial = '30m'"), func(s *scenario, pause func()) int {
		good := s.settled(6)
		pause()
		s.newOnesTurnSick(20 * time.Minute)
		s.offFor(40*time.Minute, good[:4]...)
		s.run(2 * time.Hour)
		return s.members()
	})
}

func TestAPowerCutKeepsBatchWorkersWhileNewOnesLackDocker(t *testing.T) {
	againstPause(t, 4, usual(), func(s *scenario, pause func()) int {
		good := s.settled(4)
		s.Nomad.Submit(Job{Name: "etl", Type: fleet.Batch, Count: 4, CPU: 100, MemoryMB: 6000, Driver: "docker", Runtime: 5 * time.Minute})
		s.run(10 * time.Minute)
		pause()
		s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
		s.offFor(40*time.Minute, good...)
		s.run(2 * time.Hour)
		s.Nomad.Scale("etl", 8)
		s.run(time.Minute)
		placed, _ := s.Nomad.Allocations("etl")
		return placed
	})
}

func TestAPowerCutKeepsItsServersWhileASystemJobStallsOnNewOnes(t *testing.T) {
	againstPause(t, 6, usual(), func(s *scenario, pause func()) int {
		good := s.settled(6)
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
		s.run(10 * time.Minute)
		edge := s.now
		s.spoilTask("ingress", false, func(m *Machine) bool { return !m.Created.Before(edge) })
		pause()
		s.offFor(40*time.Minute, good[:4]...)
		s.run(2 * time.Hour)
		return s.Nomad.job("ingress").count(func(a *alloc) bool { return a.started && a.serves() })
	})
}

func TestAPowerCutKeepsLargeServersWhileOnlySmallOnesAreInStock(t *testing.T) {
	s := given(t, web(usual("server.types = ['cx43', 'cx23']")...), managed)
	s.price("cx23", 0.005, 2)
	s.price("cx43", 0.016, 8)
	good := s.settled(4)
	s.Nomad.Submit(Job{Name: "etl", Type: fleet.Batch, Count: 4, CPU: 100, MemoryMB: 12000, Runtime: 5 * time.Minute})
	s.run(10 * time.Minute)
	s.cloud.SoldOut[fleet.Choice{Type: "cx43", Location: "fsn1"}] = true
	s.offFor(9*time.Hour, good...)
	s.throughout(5*time.Hour, "all four are kept", func() bool { return kept(good) == 4 })
	s.run(2 * time.Hour)
	s.wantAtMost("servers that are kept after seven hours", kept(good), 0)
}

func TestAPowerCutKeepsTheServersOfASleepingServiceWhileNewOnesLackDocker(t *testing.T) {
	for _, off := range []int{3, 4} {
		t.Run(fmt.Sprint(off, " off"), func(t *testing.T) {
			againstPause(t, 4, usual(), func(s *scenario, pause func()) int {
				good := s.settled(4)
				s.shop(4, 6000)
				s.Nomad.Scale("shop", 0)
				pause()
				s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
				s.offFor(40*time.Minute, good[:off]...)
				s.run(2 * time.Hour)
				s.needs(4)
				s.run(time.Hour)
				return s.servingShop()
			})
		})
	}
}

// aged has so many servers work that are past their first day.
func (s *scenario) aged(n int) []*Machine {
	s.config.Interval = 20 * time.Second
	for i := range n {
		s.AddServer("web", "", 50*time.Hour+time.Duration(n-i)*time.Minute)
	}
	s.load(float64(n))
	s.run(20 * time.Minute)
	return s.cloud.Machines("web")
}

func TestARepairGivesNoPlaceToAGroupThatTies(t *testing.T) {
	againstPauseIn(t, 4, []string{"max_servers = 7", web(usual()...), group("ci"), managed}, func(s *scenario, pause func()) int {
		s.reads("ci", 3)
		good := s.settled(4)
		pause()
		s.reads("ci", 8)
		s.run(5 * time.Minute)
		s.rebootSlowly(good)
		return s.members()
	})
}

func TestAPowerCutUnderACapGivesNoPlacesAway(t *testing.T) {
	againstPauseIn(t, 6, []string{"max_servers = 8", web(usual()...), group("ci"), managed}, func(s *scenario, pause func()) int {
		s.reads("ci", 2)
		good := s.settled(6)
		pause()
		s.reads("ci", 8)
		s.run(5 * time.Minute)
		s.offFor(50*time.Minute, good...)
		s.run(2 * time.Hour)
		return s.members()
	})
}

func TestAPowerCutOfAllKeepsItsServersWhileASystemJobStallsOnNewOnes(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual("max = 12"), func(s *scenario, pause, upset func()) int {
		good := s.aged(6)
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100})
		s.run(10 * time.Minute)
		edge := s.now
		s.spoilTask("ingress", false, func(m *Machine) bool { return !m.Created.Before(edge) })
		s.offFor(50*time.Minute, good...)
		s.run(3 * time.Minute)
		upset()
		s.run(time.Second)
		pause()
		s.run(2 * time.Hour)
		return s.Nomad.Serving("ingress")
	})
}

func TestAPowerCutKeepsItsServersAfterNomadCollectsTheirNodes(t *testing.T) {
	againstPause(t, 4, usual(), func(s *scenario, pause func()) int {
		good := s.aged(4)
		s.shop(4, 6000)
		pause()
		s.cloud.OnCreate = func(m *Machine) { m.NoDocker = true }
		s.offFor(60*time.Minute, good...)
		s.run(5 * time.Minute)
		for _, m := range good {
			m.Node.purge() // nomad system gc
		}
		s.run(2 * time.Hour)
		return s.servingShop()
	})
}

func TestAtMaxOnlyOneLargeServerIsExchangedForOneThatIsTooSmall(t *testing.T) {
	for name, fault := range map[string]func(*scenario, []*Machine){
		"slow reboots": (*scenario).rebootSlowly,
		"a power cut":  func(s *scenario, good []*Machine) { s.offFor(50*time.Minute, good...) },
	} {
		t.Run(name, func(t *testing.T) {
			againstPause(t, 3, usual("max = 4", "server.types = ['cx43', 'cx23']"), func(s *scenario, pause func()) int {
				s.price("cx23", 0.005, 2)
				s.price("cx43", 0.016, 8)
				good := s.settled(4)
				s.shop(4, 12000)
				s.Nomad.Submit(Job{Name: "api", Count: 4, CPU: 100, MemoryMB: 100, DistinctHosts: true})
				s.run(5 * time.Minute)
				pause()
				s.cloud.SoldOut[fleet.Choice{Type: "cx43", Location: "fsn1"}] = true
				fault(s, good)
				s.run(2 * time.Hour)
				return s.servingShop()
			})
		})
	}
}

func TestARepairCountsOnNoPlaceThatAnotherGroupsOutageKeeps(t *testing.T) {
	againstPauseIn(t, 6, []string{"max_servers = 10", web(usual()...), group("api", "min = 4"), managed}, func(s *scenario, pause func()) int {
		s.reads("api", 4)
		good := s.settled(6)
		pause()
		silence(s.cloud.Machines("api")[:3]...)
		s.run(5 * time.Minute)
		s.rebootSlowly(good)
		return s.members()
	})
}

func TestARepairCountsOnNoPlaceOfServersThatAreNeverRepaired(t *testing.T) {
	parts := func(most string) []string {
		return []string{most, web(usual()...), group("ci", "repair_after = '0s'"), managed}
	}
	againstPauseIn(t, 6, parts("max_servers = 10"), func(s *scenario, pause func()) int {
		s.reads("ci", 4)
		good := s.settled(6)
		pause()
		s.offFor(24*time.Hour, s.cloud.Machines("ci")[:3]...)
		s.reads("ci", 1)
		s.reload(parts("max_servers = 7")...)
		s.run(5 * time.Minute)
		s.rebootSlowly(good)
		return s.members()
	})
}

func TestARepairUnderACostCapCountsOnNoTypeThatIsSoldOut(t *testing.T) {
	againstPauseIn(t, 4, []string{"max_hourly_cost = 0.065", web(usual(twoTypes)...), managed}, func(s *scenario, pause func()) int {
		s.price("cpx32", 0.024, 4)
		good := s.settled(6)
		pause()
		s.cloud.SoldOut[firstChoice] = true
		s.rebootSlowly(good)
		return s.members()
	})
}

func TestARepairDoesNotWaitForAGroupThatCannotAffordThePlace(t *testing.T) {
	s := given(t, "max_hourly_cost = 0.125", web(usual()...), group("big", "server.types = ['cpx32']"), managed)
	s.price("cx33", 0.01, 4)
	s.price("cpx32", 0.06, 4)
	s.reads("big", 1)
	good := s.aged(6)
	s.reads("big", 4)
	s.run(10 * time.Minute)
	good[0].PowerOff()
	s.run(2 * time.Hour)
	s.wantNumber("healthy members", s.members(), 6)
}

func TestARepairUnderACapDoesNotGiveItsPlaceToACluster(t *testing.T) {
	const workers = "[group.k8s]\ncloud = 'hetzner'\nkubernetes_cluster = 'k8s'\nmax = 10\npolicy.load = { kind = 'demand', query = 'k8s' }"
	againstPauseIn(t, 4, []string{cloudStack, "max_servers = 5", web(), workers}, func(s *scenario, pause func()) int {
		s.reads("k8s", 1)
		good := s.settled(4)
		s.reads("k8s", 8)
		s.run(10 * time.Minute)
		pause()
		s.offFor(40*time.Minute, good[0])
		s.run(2 * time.Hour)
		return s.working()
	})
}

func TestARollOfSickServersUnderACapGivesNoPlaceToAnotherGroup(t *testing.T) {
	parts := func(keys ...string) []string {
		return []string{"max_servers = 7", web(usual(append(keys, onChange)...)...), group("ci"), managed}
	}
	againstPauseIn(t, 6, parts(), func(s *scenario, pause func()) int {
		s.reads("ci", 1)
		good := s.settled(6)
		pause()
		s.reads("ci", 8)
		s.reload(parts(newImage)...)
		for _, m := range good[:3] {
			m.Sick = true
		}
		s.run(time.Hour)
		for _, m := range good[:3] {
			m.Sick = false
		}
		s.run(time.Hour)
		return s.members()
	})
}

func TestABrokenServerAtTheQuotaNamesTheRepairThatMakesRoom(t *testing.T) {
	s := given(t, web(usual()...), managed)
	old := s.settled(4)
	s.cloud.Quota = 4
	old[0].PowerOff()
	s.run(15 * time.Minute)
	s.wantProblem(status.ProblemRepairPaused, "quota", "autoscaled repair "+old[0].Name)
	s.command(status.Command{Kind: status.Repair, Target: old[0].Name})
	s.run(15 * time.Minute)
	s.wantNumber("healthy members", s.members(), 4)
}
