package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func remove(m *Machine) status.Command { return status.Command{Kind: status.Remove, Target: m.Name} }

func (s *scenario) told(kind status.EventKind, words string) bool {
	for _, event := range s.events {
		if event.Kind == kind && strings.Contains(event.Message, words) {
			return true
		}
	}
	return false
}

func TestRemoveTakesThatServerAndAnotherIsBoughtIfWanted(t *testing.T) {
	for name, tc := range map[string]struct {
		lines     []string
		load      float64
		meanwhile func(*scenario)
		after     int
	}{
		"at max":                {[]string{"max = 3"}, 9, nil, 3},
		"at min":                {[]string{"min = 3"}, 0, nil, 3},
		"at both":               {[]string{"min = 3", "max = 3", paidHour}, 3, nil, 3},
		"with no Nomad":         {[]string{plain, "min = 3"}, 3, nil, 3},
		"by a threshold":        {[]string{"policy.lag = { kind = 'threshold', query = 'web', above = 9, below = 1 }"}, 3, nil, 3},
		"while it is surplus":   {[]string{"scale_in.hold = '3h'"}, 1, nil, 2},
		"as the load rises":     {nil, 3, func(s *scenario) { s.load(5) }, 5},
		"across a restart":      {[]string{"max = 3"}, 3, (*scenario).restart, 3},
		"across a failover":     {[]string{"max = 3"}, 3, (*scenario).failOver, 3},
		"with the state lost":   {[]string{"max = 3"}, 3, (*scenario).restartWithoutState, 3},
		"with scale-in off":     {[]string{"scale_in.enabled = false"}, 3, nil, 3},
		"with a long interval":  {nil, 3, nil, 3},
		"as a job wants a node": {nil, 3, func(s *scenario) { s.Nomad.Submit(Job{Name: "each", Count: 3, CPU: 100, DistinctHosts: true}) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(append(tc.lines, balanced)...), managed)
			if name == "with a long interval" {
				s.config.Interval = 5 * time.Minute
			}
			victim := s.servers(3)[1]
			if victim.Node != nil {
				s.place(victim, Job{Name: "api", CPU: 500})
			}
			s.run(5 * time.Minute)
			s.load(tc.load)
			s.run(100 * time.Second)

			asked := s.now
			s.command(remove(victim))
			s.want(!victim.Leaving.IsZero() && s.now.Sub(asked) < 3*time.Second, "it is leaving when the command returns, which is at once")
			s.want(s.told(status.EventCommand, victim.Name+" is leaving"), "history has the command")
			s.run(5 * time.Second)
			if tc.meanwhile != nil {
				tc.meanwhile(s)
			}
			s.within(6*time.Minute, "it is deleted", gone(victim))
			s.run(20 * time.Minute)

			s.wantServers(tc.after)
			s.wantCalls(OpDelete, 1)
			s.wantCalls(OpMarkEligible, 0)
			s.wantNumber("problems", len(s.report().Problems), 0)
			if victim.Node != nil {
				s.wantRunning("api", 1)
			}
		})
	}
}

func TestARefusedRemoveSaysWhyAndChangesNothingThenOrLater(t *testing.T) {
	for says, prepare := range map[string]func(s *scenario, victim *Machine, all []*Machine) (mend func()){
		"job big": func(s *scenario, _ *Machine, _ []*Machine) func() {
			s.Nomad.Submit(Job{Name: "big", Count: 4, CPU: 100, MemoryMB: 5000})
			return func() { s.Nomad.Scale("big", 1) }
		},
		"is protected": func(s *scenario, victim *Machine, _ []*Machine) func() {
			s.protectNode(victim)
			return func() { s.unprotect(victim) }
		},
		"is cordoned": func(s *scenario, victim *Machine, _ []*Machine) func() {
			s.cordon(victim)
			return func() { s.uncordon(victim) }
		},
		"is paused": func(s *scenario, _ *Machine, _ []*Machine) func() {
			s.command(status.Command{Kind: status.Pause, Target: "web"})
			return func() { s.command(status.Command{Kind: status.Resume, Target: "web"}) }
		},
		"Nomad cannot be read": func(s *scenario, _ *Machine, _ []*Machine) func() {
			s.always(Fate{Err: errUnavailable}, OpNomad)
			return func() { s.fate = nil }
		},
		"no new list of servers": func(s *scenario, _ *Machine, _ []*Machine) func() {
			s.After(2*time.Minute, func() { s.always(Fate{Err: errLost, There: Forever}, OpList) })
			return func() { s.fate = nil }
		},
		"2 of": func(_ *scenario, _ *Machine, all []*Machine) func() { // an outage
			silence(all[2:]...)
			return func() { all[2].Node.Revive(); all[3].Node.Revive() }
		},
		"autoscaled repair": func(_ *scenario, victim *Machine, _ []*Machine) func() {
			silence(victim)
			return victim.Node.Revive
		},
		"a dry run": func(s *scenario, _ *Machine, _ []*Machine) func() {
			s.reload(web("max = 4", "dry_run = true"))
			return func() { s.reload(web("max = 4")) }
		},
	} {
		t.Run(says, func(t *testing.T) {
			s := given(t, web("max = 4"))
			all := s.servers(4)
			s.run(time.Minute)
			mend := prepare(s, all[0], all)
			s.run(150 * time.Second)
			before := len(s.writes)

			err := s.give(remove(all[0]))

			s.want(fleet.KindOf(err) == fleet.Refused && strings.Contains(err.Error(), says), fmt.Sprint("it is refused, and says why: ", err))
			s.wantNumber("writes", len(s.writes), before)
			mend()
			s.run(3 * time.Hour)
			s.wantCalls(OpMarkIneligible, 0)
			s.want(!s.told(status.EventCommand, "leaving"), "history has no such command")
			s.command(remove(all[0]))
		})
	}
}

func TestARemoveThatIsCancelledIsOverForGood(t *testing.T) {
	for name, lostUnmark := range map[string]bool{"cleanly": false, "with its label left behind": true} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web("max = 3"))
			victim := s.servers(3)[0]
			s.place(victim, Job{Name: "api", CPU: 500})
			s.run(5 * time.Minute)
			s.Nomad.job("api").Crashes = true

			s.command(remove(victim))
			left := victim.Labels[fleet.LabelRemove]
			s.within(15*time.Minute, "it is cancelled", func() bool { return victim.Leaving.IsZero() })
			s.want(s.told(status.EventAction, "cancelled the removal") && victim.Labels[fleet.LabelRemove] == "", "history says so, and the label is gone")
			s.Nomad.job("api").Crashes = false
			if lostUnmark {
				victim.Relabel(fleet.LabelChange{Set: fleet.Labels{fleet.LabelRemove: left}})
			}
			s.failOver()
			s.run(12 * time.Hour)

			s.wantCalls(OpDrain, 1)
			s.wantPhase(victim, fleet.Serving)
		})
	}
}

func TestARemoveWaitsForTheListingOfASlowAccount(t *testing.T) {
	s := given(t, web())
	s.config.Clouds[0].Timeout = time.Minute
	victim := s.servers(3)[0]
	s.run(100 * time.Second)
	s.once(Fate{There: 40 * time.Second}, OpList)

	asked := s.now
	s.command(remove(victim))
	s.want(s.now.Sub(asked) > 30*time.Second && !victim.Leaving.IsZero(), "it leaves once the listing has come")
}

func TestARemoveThatIsCutShortNeverBegins(t *testing.T) {
	s := given(t, web())
	victim := s.servers(3)[0]
	s.run(time.Minute)
	s.once(Fate{Crash: true, Arrives: true}, OpLabel)

	s.want(s.give(remove(victim)) != nil, "the command fails")
	s.failOver()
	s.run(time.Hour)

	s.wantCalls(OpMarkIneligible, 0)
	s.want(victim.Labels[fleet.LabelRemove] == "", "its label is gone")
}

func TestAnOutageThatBeginsBeforeTheDrainCancelsARemove(t *testing.T) {
	s := given(t, web(balanced, "max = 4"), managed)
	all := s.servers(4)
	s.run(5 * time.Minute)

	s.command(remove(all[0]))
	silence(all[2:]...)
	s.run(5 * time.Minute)

	s.wantCalls(OpDrain, 0)
	s.wantPhase(all[0], fleet.Serving)
}

func (s *scenario) beingReplaced(m *Machine) bool { return s.checker.successors(m) > 0 }

func TestRemoveDuringARollLetsTheRollFinish(t *testing.T) {
	for name, pick := range map[string]func(s *scenario, old []*Machine) *Machine{
		"the server that is being replaced": func(s *scenario, old []*Machine) *Machine {
			return old[slices.IndexFunc(old, s.beingReplaced)]
		},
		"its replacement": func(s *scenario, _ []*Machine) *Machine { return s.bought()[3] },
		"one that waits": func(s *scenario, old []*Machine) *Machine {
			return slices.DeleteFunc(old, s.beingReplaced)[0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(onChange, "max = 3"))
			s.Nomad.Submit(Job{Name: "api", Count: 3, CPU: 500})
			old := s.proven(3)
			s.reload(web(onChange, "max = 3", newImage))
			s.run(3 * time.Minute)
			victim := pick(s, old)

			s.command(remove(victim))
			s.within(3*time.Minute, "it is deleted", gone(victim))
			s.run(time.Hour)

			s.wantServers(3)
			s.wantNumber("new servers", s.withImage("new"), 3)
			s.wantAtMost("servers ever bought", len(s.bought()), 7)
			s.wantRunning("api", 3)
			s.wantNumber("problems", len(s.report().Problems), 0)
		})
	}
}

func TestReasonsOutliveAFailoverAndEndWithWhatTheyExplain(t *testing.T) {
	s := given(t, web())
	all := s.servers(3)
	s.run(time.Minute)
	for _, m := range all {
		s.command(status.Command{Kind: status.Protect, Target: m.Name, Reason: "a core dump\n\x1b[2J"})
	}
	s.command(status.Command{Kind: status.Pin, Target: "web", Size: 3, Reason: "the sale"})
	s.command(status.Command{Kind: status.Resume, All: true})
	s.command(status.Command{Kind: status.Pause, All: true, Reason: "an upgrade"})
	s.want(s.give(status.Command{Kind: status.Pause, All: true, Reason: strings.Repeat("é", 201)}) != nil, "a long reason is refused")

	s.failOver()
	s.run(time.Hour)

	s.want(s.report().Pin.Reason == "the sale" && s.report().Pause.Reason == "an upgrade", "the report has the reasons")
	s.want(s.told(status.EventCommand, `Reason: "the sale"`), "history has the reason")
	s.want(strings.Contains(s.shown(all[0]).Protected, "by operator: \"a core dump \uFFFD[2J\""), "the server has its reason, as one line of text")

	s.command(status.Command{Kind: status.Unprotect, Target: all[0].Name})
	s.command(status.Command{Kind: status.Protect, Target: all[0].Name})
	s.want(s.shown(all[0]).Protect == nil, "a later protection does not inherit it")
	all[1].Relabel(fleet.LabelChange{Remove: []string{fleet.LabelProtect}})
	all[2].Vanish()
	s.run(10 * time.Minute)
	s.want(!strings.Contains(string(s.runner.saved), "core dump"), "no reason outlives its label or its server")
}
