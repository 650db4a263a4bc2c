package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/status"
)

// givenNoRoomToShrink has three services fill three servers, where two are wanted.
func givenNoRoomToShrink(t *testing.T) (*scenario, []*Machine) {
	s := given(t, web(halfHourHold))
	m := s.servers(3)
	for i, on := range m {
		s.place(on, Job{Name: fmt.Sprint("app", i), CPU: 100, MemoryMB: 5000, Driver: "docker"})
	}
	s.load(2)
	s.run(time.Hour)
	s.wantServers(3)
	return s, m
}

// Docker is dead on one server for five minutes.
func TestACrashThatIsPendingFirstKeepsItsServer(t *testing.T) {
	withAndWithout(t, "pending first", func(t *testing.T, pending bool) {
		s, m := givenNoRoomToShrink(t)
		setDocker(s, m[0], false)
		if pending {
			s.failAfterRestarts("app0")
		} else {
			s.Nomad.Crash("app0")
		}
		s.run(5 * time.Minute)
		setDocker(s, m[0], true)
		s.run(3 * time.Hour)
		s.want(s.Nomad.Serving("app0") == 1, fmt.Sprint("app0 serves; its server exists: ", m[0].Exists(), s.standing()))
	})
}

// Workers run batch jobs only. Somebody's service crash-loops by itself.
func TestNothingIsBoughtForALastServerThatWouldBeKept(t *testing.T) {
	s := given(t, web("replace.max_age = '6h'"))
	s.config.Interval = 15 * time.Second
	old := s.proven(3)
	s.Nomad.Submit(Job{Name: "toy", Count: 1, CPU: 100, Crashes: true})
	s.run(10 * time.Hour)
	s.wantNumber("old servers", kept(old), 1)
	s.wantAtMost("replacements", len(s.bought())-3, 3)
	s.wantProblem(status.ProblemRollStopped, "job toy is not healthy elsewhere", "autoscaled retry web")
}

// A new job lands on the replacement, and crashes there, as the last old server leaves.
func TestTheLastGoodServerIsKeptWhateverTheRollIsFor(t *testing.T) {
	for _, how := range []string{"control on_change", "adopted and replace", "max_age"} {
		t.Run(how, func(t *testing.T) {
			lines := []string{balanced, onChange}
			if how == "max_age" {
				lines = append(lines, "replace.max_age = '24h'")
			}
			s := given(t, web(lines...), managed)
			s.config.Interval = 30 * time.Second
			var old *Machine
			if how == "adopted and replace" {
				old = s.servers(1)[0]
				s.run(5 * time.Minute)
			} else {
				old = s.proven(1)[0]
			}
			s.Nomad.Submit(Job{Name: "worker", Count: 0, CPU: 100})
			s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = true }
			switch how {
			case "control on_change":
				s.reload(web(append(lines, newImage)...), managed)
			case "adopted and replace":
				s.command(status.Command{Kind: status.Replace, Target: "web"})
			default:
				s.run(23 * time.Hour)
			}
			s.within(2*time.Hour, "it leaves", func() bool { return !old.Leaving.IsZero() })
			s.run(2 * time.Second)
			s.Nomad.Scale("worker", 1)
			s.run(3 * time.Hour)
			next := s.bought()[len(s.bought())-1]
			s.want(s.Nomad.Serving("worker") == 1, fmt.Sprint("it serves; crashed ", next.Crashed, ", old deleted ", old.Deleted, s.standing()))
		})
	}
}

// An operator reinstalls the client, which comes back with a new ID and its FQDN as its name.
func TestAClientThatReturnsUnderAnotherNameAndIDIsNotRepaired(t *testing.T) {
	withAndWithout(t, "old node is left", func(t *testing.T, left bool) {
		s := given(t, web("max = 4"))
		m := s.servers(4)
		jobs := s.oneEach(m, 6000)
		s.run(10 * time.Minute)
		old := m[0].Node
		old.Silence()
		s.run(2 * time.Minute)
		// The sim reads a node's name from its machine, so the old node gets a copy.
		ghost := *m[0]
		old.Machine, m[0].NodeName = &ghost, m[0].Name+".example.com"
		s.Nomad.join(m[0], s.now)
		if !left {
			old.purge()
		}
		s.run(time.Minute)
		s.wantNumber("serving", s.servingOf(jobs...), 4)
		s.run(time.Hour)
		s.want(m[0].Exists(), "the server is not deleted under its allocation")
	})
}

// Docker is dead on one server for five minutes.
func TestAServerWhoseDriverIsDownForAMomentIsKeptForItsService(t *testing.T) {
	for _, how := range []string{"control", "daemon is down at the crash", "daemon is killed just after", "reboot unseen"} {
		t.Run(how, func(t *testing.T) {
			s, m := givenNoRoomToShrink(t)
			if how == "daemon is down at the crash" || how == "reboot unseen" {
				s.runner.Kill()
			}
			setDocker(s, m[0], false)
			if how == "reboot unseen" {
				m[0].Reboot(time.Minute)
				s.run(30 * time.Second)
			} else {
				s.Nomad.Crash("app0")
			}
			s.run(10 * time.Second)
			if how != "control" {
				s.restart()
			}
			s.run(5 * time.Minute)
			setDocker(s, m[0], true)
			s.run(3 * time.Hour)
			s.want(s.Nomad.Serving("app0") == 1, fmt.Sprint("app0 serves; its server exists: ", m[0].Exists(), s.standing()))
		})
	}
}
