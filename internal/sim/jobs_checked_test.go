package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// givenFront has a balancer check shop, which may go to zero, in another pool than app's.
func givenFront(t *testing.T) *scenario {
	s := given(t, web(), group("edge", balanced, "nomad.node_pool = 'edge'"), managed, jobsOn)
	s.cloud.Balancers["front"].Service = "shop"
	s.servers(3)
	s.reads("edge", 2)
	s.AddServer("edge", "", 5*time.Hour)
	s.AddServer("edge", "", 5*time.Hour)
	shop := queued("shop", 2)
	shop.Pool, shop.DistinctHosts, shop.Scaling.Min = "edge", true, 0
	s.Nomad.Submit(shop)
	s.reads("shop", 2)
	s.submit(small, 12, usualBlock)
	s.run(10 * time.Minute)
	return s
}

func TestANewLeaderTakesNoCheckedJobAtZeroForAnOutage(t *testing.T) {
	s := givenFront(t)
	worker := queued("worker", 4)
	worker.Pool, worker.MemoryMB = "edge", 100
	s.Nomad.Submit(worker)
	s.reads("worker", 4)
	s.reads("shop", 0)
	s.run(20 * time.Minute)
	s.failOver()
	s.run(time.Minute)

	s.need(2)
	s.reads("worker", 1)
	s.within(20*time.Minute, "a job elsewhere shrinks", s.counts(2))
	s.within(time.Minute, "so does one on the members", func() bool { return s.Nomad.Count("worker") == 1 })
}

func TestWakingACheckedJobFromZeroIsNoOutage(t *testing.T) {
	s := givenFront(t)
	for range 6 {
		s.reads("shop", 0)
		s.run(25 * time.Minute)
		s.reads("shop", 2)
		s.run(15 * time.Minute)
	}
	s.need(2)
	s.within(20*time.Minute, "app shrinks", s.counts(2))
}

func TestACheckedJobThatLacksRoomGetsThatOfAnIdleJob(t *testing.T) {
	for name, shortage := range map[string]func(*scenario) (wanted int){
		"its load rises": func(s *scenario) int {
			s.reads("shop", 6)
			return 6
		},
		"a server is lost": func(s *scenario) int {
			s.cloud.Machines("web")[0].Vanish()
			return 4
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(balanced, "max = 4"), managed, jobsOn)
			s.cloud.Balancers["front"].Service = "shop"
			s.placeOn(s.servers(4)[:2], queued("shop", 4))
			s.reads("shop", 4)
			s.submit(large, 4, usualBlock)
			s.run(10 * time.Minute)
			s.sellOut()
			wanted := shortage(s)
			s.run(2 * time.Minute)
			s.need(1)
			s.within(time.Hour, "shop has its room", func() bool { return s.Nomad.Serving("shop") == wanted })
		})
	}
}

// Worker ran on both members as they began to pass, and has long since left the one that falls sick.
func TestASickServerIsNoBystanderForAJobThatLeftItLongAgo(t *testing.T) {
	s := given(t, web(balanced, "min = 2"), managed, jobsOn)
	servers := s.servers(2)
	onBoth := func(job Job) {
		s.place(servers[0], job)
		servers[0].Node.eligible = false
		s.Nomad.Scale(job.Name, 2)
		servers[0].Node.eligible = true
		s.run(10 * time.Minute)
	}
	s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, MemoryMB: 100})
	s.cloud.Balancers["front"].Service = "ingress"
	onBoth(Job{Name: "worker", CPU: 100, MemoryMB: 500})
	s.reads("app", 2)
	onBoth(queued("app", 1))
	s.Nomad.Scale("worker", 1)
	s.run(time.Hour)
	servers[1].Sick = true
	s.run(3 * time.Minute)
	s.reads("app", 1)
	s.run(3 * time.Minute)
	s.wantNumber("app's allocations on a sound server", s.Nomad.job("app").count(func(a *alloc) bool { return a.serves() && !a.node.Machine.Sick }), 1)
}
