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

// The balancer checks proxy, which is broken on the new image. The old servers passed before they ran worker.
func TestAnUncheckedServiceExcusesNoSickNewServer(t *testing.T) {
	s := given(t, web(balanced, halfHourHold), managed)
	s.config.Interval = 15 * time.Second
	s.cloud.Balancers["front"].Service = "proxy"
	s.Nomad.Submit(Job{Name: "proxy", Type: fleet.System, CPU: 100})
	good := s.proven(4)
	s.Nomad.Submit(Job{Name: "worker", Count: 16, CPU: 100, MemoryMB: 200})
	s.run(2 * time.Hour)
	s.cloud.OnCreate = func(m *Machine) { m.Sick = true }
	s.reload(web(balanced, halfHourHold, newImage), managed)
	s.load(7)
	s.run(3 * time.Hour)
	s.load(1)
	s.run(5 * time.Hour)
	s.load(4)
	s.run(time.Hour)
	s.wantNumber("good servers kept", kept(good), 4)
}
