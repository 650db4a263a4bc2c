package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// A check that fails for a moment, or in one balancer of two, says little of a server.

const (
	twoBalancers = "balancers = ['front', 'api']"
	theirs       = "[balancer.api]\nexisting = 'theirs'\nconnection_grace = '1m'"
)

func TestEachOfTwoBalancersKeepsItsHealthyMembers(t *testing.T) {
	s := given(t, web(twoBalancers), managed, theirs)
	s.cloud.Balancers["front"].Service, s.cloud.Balancers["api"].Service = "shop", "api"
	m := s.servers(8)
	s.placeOn(m[:2], Job{Name: "shop", Count: 2, CPU: 100, DistinctHosts: true})
	s.placeOn(m[2:4], Job{Name: "api", Count: 2, CPU: 200, DistinctHosts: true})
	s.placeOn(m[4:], Job{Name: "worker", Count: 4, CPU: 500, DistinctHosts: true})
	s.run(time.Hour)
	s.wantNumber("front", s.members(), 2)
	s.load(6)
	s.throughout(time.Hour, "front has a healthy member", func() bool { return s.members() > 0 })
}

func TestStoppingOneBalancersJobCostsTheOtherNoMember(t *testing.T) {
	s := given(t, web(twoBalancers), managed, theirs)
	s.cloud.Balancers["front"].Service, s.cloud.Balancers["api"].Service = "shop", "api"
	m := s.servers(3)
	s.Nomad.Submit(Job{Name: "api", Count: 3, CPU: 100, DistinctHosts: true})
	s.Nomad.Submit(Job{Name: "shop", Type: fleet.System, CPU: 100})
	s.run(time.Hour)
	m[0].Sick = true
	s.run(10 * time.Minute)
	s.Nomad.Scale("api", 0)
	s.run(10 * time.Minute)
	s.load(1)
	s.run(time.Hour)
	s.want(s.members() > 0, "front has a healthy member")
}

func TestARollBesideAFlappingServerEndsOrSaysSo(t *testing.T) {
	s := given(t, web(balanced, onChange), managed)
	s.proven(1)
	s.proven(3)
	flapper := s.bought()[2]
	s.every(4*time.Minute, func() {
		flapper.Sick = true
		s.After(30*time.Second, func() { flapper.Sick = false })
	})
	s.run(2*time.Hour + time.Minute)
	s.reload(web(balanced, onChange, newImage), managed)
	said := false
	for range 12 * 60 {
		s.run(30 * time.Second)
		said = said || len(s.report().Problems) > 0
	}
	s.want(said || s.withImage("old") == 0, fmt.Sprint("done or a problem; old: ", s.withImage("old"), s.report().Blockers))
}

func TestAnUndoKeepsTheOnlyHealthyMember(t *testing.T) {
	s := given(t, web(balanced, onChange), managed)
	old := s.proven(1)[0]
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100})
	s.run(time.Minute)
	old.Sick = true
	s.run(2 * time.Minute)
	s.reload(web(balanced, onChange, newImage), managed)
	s.run(20 * time.Second)
	s.Nomad.Deploy("shop", true)
	s.run(5 * time.Minute)
	next := s.bought()[1]
	next.Sick = true
	s.run(30 * time.Second)
	next.Sick = false
	s.run(time.Minute)
	s.throughout(time.Hour, "a healthy member", func() bool { return s.members() > 0 })
}

func TestAnUndoAfterABlipKeepsItsAllocation(t *testing.T) {
	s := given(t, web(balanced, onChange), managed)
	s.proven(2)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, DistinctHosts: true})
	s.run(time.Minute)
	s.reload(web(balanced, onChange, newImage), managed)
	s.run(2 * time.Minute)
	s.Nomad.Scale("shop", 3)
	s.run(time.Minute)
	s.Nomad.Deploy("shop", true)
	s.run(time.Minute)
	next := s.bought()[2]
	next.Sick = true
	s.run(30 * time.Second)
	next.Sick = false
	s.throughout(time.Hour, "two copies serve", func() bool { return s.Nomad.Serving("shop") == 2 })
}

func TestASharedBlipDoesNotEndTheTrial(t *testing.T) {
	s := given(t, web(balanced, onChange, "replace.surge = 3", "scale_in.max_step = '100%'"), managed)
	old := s.proven(3)
	s.cloud.OnCreate = func(m *Machine) { s.After(8*time.Minute, func() { m.Sick = true }) }
	s.reload(web(balanced, onChange, newImage, "replace.surge = 3", "scale_in.max_step = '100%'"), managed)
	s.run(2 * time.Minute)
	for _, m := range s.cloud.Machines("web") {
		m.Sick = true
	}
	s.run(time.Minute)
	for _, m := range s.bought()[3:] {
		m.Sick = false
	}
	s.run(15 * time.Second)
	for _, m := range old {
		m.Sick = false
	}
	s.run(time.Hour)
	s.wantNumber("healthy members", s.members(), 3)
}

func TestAStoppedRollAtACapKeepsAServerThatBlips(t *testing.T) {
	s := given(t, "max_servers = 2", web(balanced, onChange), managed)
	old := s.proven(2)
	s.cloud.OnCreate = func(m *Machine) { m.NeverJoins = true }
	s.reload("max_servers = 2", web(balanced, onChange, newImage), managed)
	s.run(time.Hour)
	for _, m := range old {
		m.Sick = true
	}
	s.run(30 * time.Second)
	for _, m := range old {
		m.Sick = false
	}
	s.run(time.Hour)
	s.wantNumber("healthy members", s.members(), 2)
}

func TestABlipDoesNotCondemnAMemberWithADownNode(t *testing.T) {
	s := given(t, web(balanced), managed)
	m := s.servers(4)
	s.run(10 * time.Minute)
	m[0].Node.Silence()
	s.run(2 * time.Hour)
	s.want(m[0].Exists(), "kept")
	for _, m := range s.cloud.Machines("web") {
		m.Sick = true
	}
	s.run(time.Minute)
	for _, m := range s.cloud.Machines("web") {
		m.Sick = false
	}
	s.run(time.Hour)
	s.want(m[0].Exists(), "still kept")
}

// One server fails its checks for 30 seconds now and then. Another is to be replaced.
func TestAReplaceBesideAFlappingServerEndsOrSaysSo(t *testing.T) {
	s := given(t, web(balanced), managed)
	m := s.servers(3)
	s.every(4*time.Minute, func() {
		m[2].Sick = true
		s.After(30*time.Second, func() { m[2].Sick = false })
	})
	s.run(time.Hour)
	s.command(status.Command{Kind: status.Replace, Target: m[0].Name})
	said := false
	for range 24 * 60 {
		s.run(time.Minute + time.Second)
		said = said || len(allProblems(s.runner.Report())) > 0
	}
	s.want(said || !m[0].Exists(), fmt.Sprint("replaced, or a problem; servers: ", len(s.cloud.Machines("web")), s.report().Blockers))
}

// A failed deployment holds up a shrink, and one read of the balancer fails every few minutes.
func TestAFailedReadDoesNotHideABlockedShrink(t *testing.T) {
	s := given(t, web(balanced), managed)
	s.servers(1)
	s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100})
	s.AddFixedNode("web")
	s.run(time.Minute)
	s.Nomad.Deploy("shop", true)
	s.run(15 * time.Minute)
	s.every(8*time.Minute, func() { s.once(Fate{Err: errUnavailable}, OpBalancer) })
	s.load(0)
	said := false
	for range 6 * 60 {
		s.run(time.Minute)
		said = said || has(s.report(), status.ProblemRemovalBlocked)
	}
	s.want(said, fmt.Sprint("a problem names the job; blockers: ", s.report().Blockers, s.report().Problems))
}

// A release moves the front's only copy onto a replacement, which then is undone for not running the other balancer's job.
func TestAnUndoKeepsTheOnlyMemberOfOneOfTwoBalancers(t *testing.T) {
	s := given(t, web(twoBalancers, onChange), managed, theirs)
	s.cloud.Balancers["front"].Service, s.cloud.Balancers["api"].Service = "shop", "api"
	s.Nomad.Submit(Job{Name: "shop", Count: 1, CPU: 100})
	s.Nomad.Submit(Job{Name: "api", Count: 1, CPU: 100})
	old := s.proven(1)[0]
	s.reload(web(twoBalancers, onChange, newImage), managed, theirs)
	s.run(3 * time.Minute)
	s.deployAvoiding("shop", old)
	s.run(time.Minute)
	s.throughout(time.Hour, "front has a healthy member", func() bool { return s.members() > 0 })
}

func (s *scenario) blip(m *Machine, d time.Duration) {
	m.Sick = true
	s.After(d, func() { m.Sick = false })
}

// A replacement that is proven and has relieved its server fails its checks for half a minute.
func TestABlipOfAProvenReplacementOnlyHaltsTheRoll(t *testing.T) {
	s := given(t, web(balanced, onChange), managed)
	old := s.proven(6)
	s.reload(web(balanced, onChange, newImage), managed)
	s.within(time.Hour, "two are replaced", func() bool { return kept(old) == 4 })
	s.story.tell("the first replacement fails its checks for 30 seconds")
	s.blip(s.bought()[6], 30*time.Second)
	s.run(12 * time.Hour)
	s.want(kept(old) == 0, fmt.Sprint("the roll ends; old: ", kept(old), s.standing()))
}

// The database is down for five minutes during the trial of a bad image. The members come back 15 seconds apart.
func TestASharedOutageOfFiveMinutesDoesNotEndTheTrial(t *testing.T) {
	lines := []string{balanced, onChange, "replace.surge = 3", "scale_in.max_step = '100%'"}
	s := given(t, web(lines...), managed)
	old := s.proven(3)
	s.cloud.OnCreate = func(m *Machine) { s.After(10*time.Minute, func() { m.Sick = true }) }
	s.reload(web(append(lines, newImage)...), managed)
	s.run(2 * time.Minute)
	s.story.tell("every member fails its checks")
	for _, m := range s.bought()[3:] {
		s.blip(m, 5*time.Minute)
	}
	for _, m := range old {
		s.blip(m, 5*time.Minute+15*time.Second)
	}
	s.run(time.Hour)
	s.wantNumber("healthy members", s.members(), 3)
}

func TestAReplacementThatIsTheLastToRecoverFromASharedFaultIsNotBlamed(t *testing.T) {
	s := given(t, web(onChange, balanced), managed)
	old := s.proven(3)
	s.cloud.OnCreate = func(m *Machine) {
		s.cloud.OnCreate = nil
		s.blip(m, 30*time.Minute+20*time.Second)
	}
	s.reload(web(onChange, balanced, newImage), managed)
	s.run(time.Second)
	for _, m := range old {
		s.blip(m, 30*time.Minute)
	}
	s.within(2*time.Hour, "it has rolled", func() bool { return kept(old) == 0 })
}
