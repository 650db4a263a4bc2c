package sim

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// A daemon that never acts does no harm either. These show that the guards let a healthy group change in good time.

// mess is an ordinary state of affairs, which is no reason to stand still.
type mess struct {
	lines []string
	// begin is called once the first servers work.
	begin func(*scenario)
	// small and large are the sizes between which the group goes; 2 and 6 when large is zero.
	small, large int
	// roll is how long a roll may take; 30 minutes when zero.
	roll time.Duration
	// stays says that the group is not rolled.
	stays bool
}

var messes = map[string]mess{
	"none":            {},
	"a balancer":      {lines: []string{balanced}},
	"plain servers":   {lines: []string{plain, balanced}},
	"a group of one":  {large: 1},
	"a cluster":       {stays: true},
	"by allocation":   {lines: []string{fullyAllocated}},
	"a crash loop":    {begin: func(s *scenario) { s.Nomad.Submit(Job{Name: "broken", Count: 2, CPU: 100, Crashes: true}) }},
	"a job that dies": {begin: func(s *scenario) { s.Nomad.Submit(Job{Name: "leaky", Count: 1, CPU: 100, Uptime: 17 * time.Minute}) }},
	"a service on only some members": {lines: []string{balanced}, stays: true, begin: func(s *scenario) {
		s.Nomad.Submit(Job{Name: "front", Count: 1, CPU: 100})
		s.cloud.Balancers["front"].Service = "front"
	}},
	"deployments": {roll: 45 * time.Minute, begin: func(s *scenario) { s.every(3*time.Minute, func() { s.Nomad.Deploy("app", false) }) }},
	"scale calls": {begin: func(s *scenario) {
		s.every(25*time.Second, func() { s.Nomad.Scale("app", 9-s.Nomad.job("app").Count) })
	}},
	"servers that are off on purpose": {lines: []string{"repair_after = '0s'", "max = 12"}, begin: func(s *scenario) {
		for range 4 {
			s.AddServer("web", "", 9*time.Hour).PowerOff()
		}
	}},
	"restarts": {begin: func(s *scenario) { s.every(3*time.Minute, s.restart) }},
}

func TestAHealthyGroupGrowsRollsAndShrinksInTime(t *testing.T) {
	for name, m := range messes {
		t.Run(name, func(t *testing.T) {
			if m.large == 0 {
				m.small, m.large = 2, 6
			}
			lines := append([]string{halfHourHold, paidHour, onChange}, m.lines...)
			parts := []string{web(lines...), managed}
			if name == "a cluster" {
				parts = []string{cloudStack, cluster(halfHourHold)}
			}
			s := given(t, parts...)
			s.cloud.Probe = 20 * time.Second
			ask := s.setUpDemand(m.small)
			s.run(30 * time.Minute)
			if m.begin != nil {
				m.begin(s)
			}
			s.run(5 * time.Minute)

			ask(m.large)
			s.within(3*time.Minute, "it has grown", func() bool { return s.working() == m.large })
			s.run(30 * time.Minute)

			if !m.stays {
				old := slices.DeleteFunc(s.cloud.Machines("web"), func(m *Machine) bool { return !m.Works() })
				s.reload(web(append(lines, newImage)...), managed)
				s.within(cmp.Or(m.roll, 30*time.Minute), "it has rolled", func() bool { return kept(old) == 0 })
				s.wantNumber("working servers", s.working(), m.large)
			}

			ask(m.small)
			s.within(30*time.Minute+time.Hour+5*time.Minute, "it has shrunk after the hold and the paid hour", func() bool {
				return count(s.cloud.Machines("web"), func(m *Machine) bool { return m.Status == fleet.Running }) == m.small
			})
			s.wantAtMost("servers ever bought", len(s.bought()), 2*m.large)
			s.wantNoProblem(status.ProblemJoinsFailing)
		})
	}
}

// setUpDemand gives the group a service, asks for some servers, and returns the way to ask for another number.
func (s *scenario) setUpDemand(servers int) (ask func(servers int)) {
	app := Job{Name: "app", CPU: 100, MemoryMB: 500, Shutdown: 5 * time.Second}
	ask = func(servers int) { s.load(float64(servers)) }
	switch group := s.config.Group("web"); {
	case group.KubernetesCluster != "":
		s.servers(1)
	case group.Policies[0].Query == "":
		app.MemoryMB = 3000
		s.Nomad.Submit(app)
		ask = func(servers int) { s.Nomad.Scale("app", 2*servers) }
	case group.Nomad.Enabled && servers > 0:
		app.Count = 4
		s.Nomad.Submit(app)
	}
	ask(servers)
	return ask
}

// Releases, scale calls, a flaky job and changes of leader.
func TestARollAndAShrinkEndUnderOrdinaryMess(t *testing.T) {
	for _, mess := range []string{"releases", "scale calls", "crash loop", "flaky", "leaders"} {
		t.Run(mess, func(t *testing.T) {
			s := given(t, web(balanced, onChange), managed)
			s.Nomad.MinHealthy = time.Minute
			s.proven(6)
			s.Nomad.Submit(Job{Name: "shop", Count: 6, CPU: 100, MemoryMB: 2500, Shutdown: 20 * time.Second})
			n := 0
			switch mess {
			case "releases":
				s.every(15*time.Minute, func() { s.Nomad.Deploy("shop", false) })
			case "scale calls":
				s.every(3*time.Minute, func() { n++; s.Nomad.Scale("shop", 6+n%2) })
			case "crash loop":
				s.Nomad.Submit(Job{Name: "junk", Count: 3, CPU: 100, Crashes: true})
			case "flaky":
				s.Nomad.Submit(Job{Name: "junk", Count: 3, CPU: 100, Uptime: 20 * time.Minute})
			}
			s.reload(web(balanced, onChange, newImage), managed)
			for i := range 24 {
				s.run(21 * time.Minute)
				if mess == "leaders" {
					s.failOver()
				}
				if i == 12 {
					s.load(4)
				}
			}
			s.want(s.withImage("old") == 0 && len(s.cloud.Machines("web")) == 4 && s.count(OpCreate) <= 14,
				fmt.Sprint("done; old: ", s.withImage("old"), ", servers: ", len(s.cloud.Machines("web")), ", creates: ", s.count(OpCreate), s.standing()))
		})
	}
}

func TestACrashingJobOfAnotherPoolBlocksNoShrink(t *testing.T) {
	s := given(t, web(), group("gpu", "nomad.node_pool = 'gpu'"))
	s.servers(5)
	g := s.AddServer("gpu", "", 5*time.Hour)
	s.reads("gpu", 1)
	s.Nomad.Submit(Job{Name: "shop", Count: 5, CPU: 100, MemoryMB: 1000, DistinctHosts: false})
	s.Nomad.Submit(Job{Name: "model", Pool: "gpu", Count: 1, CPU: 100, MemoryMB: 6000, RescheduleDelay: 100 * time.Hour})
	s.run(10 * time.Minute)
	s.Nomad.Crash("model")
	s.cordon(g)
	s.reads("gpu", 0)
	s.load(1)
	s.run(2 * time.Hour)
	s.wantServers(1)
}

// A good release of thirty allocations takes a quarter of an hour, and begins during a drain.
func TestALongGoodDeploymentDoesNotStopARoll(t *testing.T) {
	for _, after := range []time.Duration{10 * time.Second, 30 * time.Second} {
		t.Run(fmt.Sprint(after), func(t *testing.T) {
			s := given(t, web(onChange))
			s.Nomad.MinHealthy = 30 * time.Second
			s.proven(1)
			first := s.bought()[0]
			s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100})
			old := s.proven(4)
			first.Node.eligible = false
			s.Nomad.Scale("shop", 30)
			first.Node.eligible = true
			s.run(5 * time.Minute)
			s.reload(web(onChange, newImage))
			s.within(time.Hour, "it drains", draining(first))
			s.run(after)
			s.story.tell("a good release of shop")
			s.Nomad.Deploy("shop", false)
			s.run(12 * time.Hour)
			s.want(kept(old) == 0, fmt.Sprint("the roll ends; old: ", kept(old), "; first crash: ", s.bought()[4].Crashed, s.standing()))
		})
	}
}

// The last old server waits for a batch job. The shop, which is healthy on the new ones, is scaled up by one.
func TestAScaleCallDoesNotStopARollThatWaitsForBatch(t *testing.T) {
	s := given(t, web(onChange))
	s.proven(2)
	s.proven(3)
	old := s.bought()[2]
	s.place(old, Job{Name: "export", Type: "batch", CPU: 100, Runtime: 2 * time.Hour})
	s.placeOn(s.bought()[:2], Job{Name: "shop", Count: 2, CPU: 100})
	s.run(time.Minute)
	s.reload(web(onChange, newImage))
	s.run(50 * time.Minute)
	s.want(s.withImage("old") == 1 && !old.Leaving.IsZero(), "only the one with the batch job is left")
	s.story.tell("shop is scaled to 3")
	s.Nomad.Scale("shop", 3)
	s.run(12 * time.Hour)
	s.want(!old.Exists(), "the roll ends"+s.standing())
}

// Each release restarts the checked service on one member after another.
func TestReleasesThatRestartMembersDoNotEndScaleIn(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.servers(8)
	s.every(50*time.Minute, func() {
		for i, m := range s.cloud.Machines("web") {
			s.After(time.Duration(i)*70*time.Second, func() { s.blip(m, time.Minute) })
		}
	})
	s.run(70 * time.Minute)
	s.load(7)
	s.run(2 * time.Hour)
	s.wantServers(7)
	s.load(2)
	s.run(12 * time.Hour)
	s.want(len(s.cloud.Machines("web")) <= 3, fmt.Sprint("it has shrunk; servers: ", len(s.cloud.Machines("web")), s.standing()))
}

// A pending service can never be placed beside a system job. Idle servers should go without a loop.
func TestIdleServersGoBesideAnUnplaceableService(t *testing.T) {
	withAndWithout(t, "failover", func(t *testing.T, change bool) {
		s := given(t, web())
		m := s.servers(4)
		s.Nomad.Submit(Job{Name: "ingress", Type: fleet.System, CPU: 100, Port: 80})
		s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100, Port: 80})
		s.run(10 * time.Minute)
		s.load(1)
		if change {
			s.within(time.Hour, "one leaves", func() bool { return count(m, func(m *Machine) bool { return !m.Leaving.IsZero() }) > 0 })
			s.failOver()
		}
		s.run(6 * time.Hour)
		s.wantAtMost("cancellations", s.cancellations(), 3)
		s.wantServers(1)
	})
}

// A release that crashes and the back-off of its allocations do not have idle servers marked in a loop.
func TestIdleServersGoBesideACrashLoop(t *testing.T) {
	for _, uptime := range []time.Duration{0, 45 * time.Second, 5 * time.Minute} {
		t.Run(fmt.Sprint(uptime), func(t *testing.T) {
			s := given(t, web(balanced), managed)
			s.servers(5)
			s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, MemoryMB: 5000, Crashes: uptime == 0, Uptime: uptime})
			s.run(10 * time.Minute)
			s.load(1)
			s.run(12 * time.Hour)
			s.wantAtMost("cancellations", s.cancellations(), 12)
			s.want(len(s.cloud.Machines("web")) <= 2 || len(allProblems(s.runner.Report())) > 0, "shrunk or a problem"+s.standing())
		})
	}
}
