package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// someMembers gives proven servers, of which two run what the balancer checks.
func someMembers(t *testing.T, n int, head string) (*scenario, []*Machine) {
	s := given(t, head, web(balanced, onChange), managed)
	s.cloud.Balancers["front"].Service = "shop"
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, DistinctHosts: true})
	s.proven(2)
	return s, s.proven(n)
}

func TestAQuietNightKeepsBystandersThatCannotBeBoughtBack(t *testing.T) {
	s, old := someMembers(t, 6, "")
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reload(web(balanced, onChange, newImage), managed)
	s.run(time.Hour)
	s.wantProblem(status.ProblemRollStopped)

	s.load(2)
	s.run(time.Hour)
	s.wantNumber("old servers", kept(old), 6)
}

func TestARollThatHasNoCopyForItsReplacementSaysSo(t *testing.T) {
	s, old := someMembers(t, 2, "")
	s.reload(web(balanced, onChange, newImage), managed)
	s.run(2 * time.Hour)
	s.wantProblem(status.ProblemRollStopped, "no allocation of the checked service")
	s.wantNumber("old servers", kept(old), 2)

}

func TestABadImageAtMaxServersCostsNoBystander(t *testing.T) {
	s, old := someMembers(t, 4, "max_servers = 4")
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reload("max_servers = 4", web(balanced, onChange, newImage), managed)
	s.run(6 * time.Hour)
	s.wantNumber("old servers", kept(old), 4)
}

func TestTriesThatDoNotRunTheCheckedServiceAreNoLoop(t *testing.T) {
	s := given(t, web(balanced), managed)
	s.cloud.Balancers["front"].Service = "shop"
	s.servers(4)
	s.Nomad.Submit(Job{Name: "shop", Count: 4, CPU: 100, MemoryMB: 1000, DistinctHosts: true})
	s.run(10 * time.Minute)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.load(7)
	s.run(12 * time.Minute)
	s.cloud.OnCreate = nil // the package mirror is back
	s.load(2)
	before := s.count(OpCreate)
	s.run(12 * time.Hour)
	s.wantAtMost("creates in 12 hours of a group that wants to shrink", s.count(OpCreate)-before, 12)
}

func TestTheNodeWithTheDataGoesLast(t *testing.T) {
	t.Run("it failed its checks for a minute, 40 minutes ago", func(t *testing.T) {
		s := given(t, web(balanced), managed)
		servers := s.servers(2)
		for _, m := range servers {
			m.Node.AddVolume("db", false)
		}
		s.place(servers[0], Job{Name: "postgres", CPU: 100, Volume: "db"})
		s.run(5 * time.Minute)
		servers[0].Sick = true
		s.run(time.Minute)
		servers[0].Sick = false
		s.run(40 * time.Minute)
		s.want(servers[0].Node.runs(s.Nomad.job("postgres")), "postgres is with its data")

		s.load(1)
		s.run(10 * time.Minute)
		s.want(servers[0].Exists(), "the server with the data stays")
	})
	t.Run("it does not run the balanced service", func(t *testing.T) {
		s := given(t, web(balanced), managed)
		s.cloud.Balancers["front"].Service = "shop"
		servers := s.servers(3)
		for _, m := range servers {
			m.Node.AddVolume("db", false)
		}
		s.place(servers[0], Job{Name: "postgres", CPU: 100, Volume: "db"})
		servers[0].Node.Cordon()
		s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, DistinctHosts: true})
		servers[0].Node.Uncordon()
		s.run(30 * time.Minute)

		s.load(2)
		s.run(10 * time.Minute)
		s.want(servers[0].Exists(), "the server with the data stays")
	})
}

// The group joins a second balancer, which checks a service with two copies. Its new servers have none to run.
func TestJoiningASecondBalancerCostsNoNewBystanderInAStockOut(t *testing.T) {
	for name, shopAfter := range map[string]time.Duration{"the shop comes first": 0, "the balancer comes first": 5 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(balanced, halfHourHold), managed, theirs)
			s.config.Interval = 15 * time.Second
			s.cloud.Balancers["front"].Service, s.cloud.Balancers["api"].Service = "proxy", "shop"
			s.Nomad.Submit(Job{Name: "proxy", Type: fleet.System, CPU: 100})
			s.proven(2)
			s.After(shopAfter, func() { s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, DistinctHosts: true}) })
			s.run(time.Minute)
			s.reload(web(twoBalancers, halfHourHold), managed, theirs)
			s.run(time.Hour)
			all := s.proven(6)
			s.soldOutNight()
			s.wantNumber("servers kept", kept(all), 6)
			s.wantNoProblem(status.ProblemJoinsFailing)
		})
	}
}
