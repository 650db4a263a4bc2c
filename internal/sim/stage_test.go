package sim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// start is a Monday morning.
var start = time.Date(2026, time.March, 2, 8, 0, 0, 0, time.UTC)

// stage is a world and a scaler under the invariant checker. What people do goes through it, so that the checker knows.
type stage struct {
	*World
	runner  *Runner
	checker *checker
	story   *story
	cloud   *Cloud // the account named hetzner
	// fate, if set, decides how each call goes.
	fate func(Call) Fate
}

func newStage(cfg *config.Config, seed uint64, told bool) *stage {
	s := &stage{World: NewWorld(cfg, start, seed)}
	s.runner, s.cloud = NewRunner(s.World), s.Clouds["hetzner"]
	s.runner.Durable = true
	if told {
		s.story = &story{world: s.World}
	}
	s.checker = newChecker(s.World, s.runner, s.story)
	s.Intercept = func(c Call) Fate {
		s.checker.made(c)
		if s.fate == nil {
			return Fate{}
		}
		fate := s.fate(c)
		if fate.Crash {
			s.story.tell("the scaler is killed at its call %s %s", c.Op, c.Target)
		}
		return fate
	}
	return s
}

// setUsualTimes has a server serve a minute after its create.
func (s *stage) setUsualTimes() {
	for _, cloud := range s.Clouds {
		cloud.Boot, cloud.Teardown = 30*time.Second, 5*time.Second
	}
	s.Nomad.Join, s.Nomad.Heartbeat, s.Nomad.MinHealthy = 30*time.Second, 20*time.Second, 10*time.Second
}

func allProblems(report *status.Report) []status.Problem {
	problems := slices.Clone(report.Problems)
	for _, group := range report.Groups {
		problems = append(problems, group.Problems...)
	}
	for _, job := range report.Jobs {
		problems = append(problems, job.Problems...)
	}
	return problems
}

var advice = regexp.MustCompile("`autoscaled (retry|repair) ([a-z0-9/-]+)`")

// advised returns the commands that the problems name.
func advised(problems []status.Problem) (commands []status.Command) {
	for _, problem := range problems {
		for _, words := range advice.FindAllStringSubmatch(problem.Detail, -1) {
			if command := (status.Command{Kind: status.CommandKind(words[1]), Target: words[2]}); !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
		}
	}
	return commands
}

func (s *stage) restart() {
	s.story.tell("a scaler starts")
	s.runner.Start()
	s.checker.follow()
}

func (s *stage) restartWithoutState() {
	s.story.tell("the state folder is lost")
	s.runner.Forget()
	s.checker.stateLost = true
	s.restart()
}

func (s *stage) failOver() {
	s.story.tell("another daemon becomes the leader")
	s.checker.stateLost = true
	s.runner.FailOver()
	s.checker.follow()
}

func (s *stage) give(command status.Command) error {
	command.By = "operator"
	s.story.tell("an operator commands: %s %s %d", command.Kind, command.Target, command.Size)
	if command.Kind == status.Resume || command.Kind == status.Repair {
		s.checker.resumed = s.now
	}
	if m := cmp.Or(s.cloud.Machine(command.Target), s.cloud.byID[command.Target]); m != nil && command.Kind == status.Repair {
		s.checker.about(m).givenUp = true
		for _, other := range m.Namesakes() {
			s.checker.about(other).givenUp = s.checker.about(other).givenUp || mistakable(m) // the down node may be that one's
		}
	}
	if command.Kind == status.Remove {
		s.checker.removing = command.Target
		defer func() { s.checker.removing = "" }()
	}
	_, err := s.runner.Execute(command)
	return err
}

// runOn has the daemon run on one of the servers, from its next start.
func (s *stage) runOn(m *Machine) {
	s.runner.Self.Hostname, s.runner.Self.Addresses = m.Name, m.Private
	s.checker.self = m
}

func (s *stage) cordon(m *Machine) {
	s.story.tell("an operator cordons %s", m.Name)
	d := s.checker.about(m)
	// On a server that is marked as leaving, or whose node may be such a one's, nobody could tell it from the scaler's own.
	marked := slices.ContainsFunc(m.cloud.ledger, func(other *Machine) bool {
		return !other.Leaving.IsZero() && (other == m || other.Name == m.Name && other.Exists() && mistakable(m))
	})
	// Nor, on an empty node that it has yet to see serve, from a client that joins ineligible.
	unseen := !m.Node.hasAllocations() && s.runner.Running() && slices.ContainsFunc(s.runner.Report().Groups, func(g status.Group) bool {
		return slices.ContainsFunc(g.Servers, func(shown status.Server) bool { return shown.Name == m.Name && shown.Phase.Arriving() })
	})
	if !marked && !unseen && d.claimed.IsZero() {
		d.claimed = s.now
	}
	d.handled, d.held = s.now, true
	m.Node.Cordon()
}

func (s *stage) drain(m *Machine, deadline time.Duration) {
	s.story.tell("an operator drains %s", m.Name)
	d := s.checker.about(m)
	// A drain that is running keeps its meta, and so stays the scaler's.
	if !m.Node.draining() && d.claimed.IsZero() {
		d.claimed = s.now
	}
	d.handled, d.held, d.orphaned = s.now, true, d.orphaned || !m.Deleted.IsZero()
	m.Node.Drain(fleet.DrainRequest{Deadline: deadline})
}

func (s *stage) uncordon(m *Machine) {
	s.story.tell("an operator uncordons %s", m.Name)
	d := s.checker.about(m)
	d.claimed, d.handled, d.held = time.Time{}, s.now, false
	m.Node.Uncordon()
}

func (s *stage) protectByLabel(m *Machine) {
	m.Relabel(fleet.LabelChange{Set: fleet.Labels{fleet.LabelProtect: "true"}})
	s.protected(m, &s.checker.about(m).serverProtected, "a label")
}

func (s *stage) protectInCloud(m *Machine) {
	m.Lock(true)
	s.protected(m, &s.checker.about(m).serverProtected, "the cloud's lock")
}

func (s *stage) protectNode(m *Machine) {
	m.Node.Protect(true)
	s.protected(m, &s.checker.about(m).nodeProtected, "its node's meta")
}

func (s *stage) protected(m *Machine, since *time.Time, by string) {
	s.story.tell("%s is protected by %s", m.Name, by)
	if since.IsZero() {
		*since = s.now
	}
}

func (s *stage) unprotect(m *Machine) {
	d := s.checker.about(m)
	if d.serverProtected.IsZero() && d.nodeProtected.IsZero() {
		return
	}
	s.story.tell("%s is no longer protected", m.Name)
	d.serverProtected, d.nodeProtected, d.unprotected = time.Time{}, time.Time{}, s.now
	m.Lock(false)
	m.Relabel(fleet.LabelChange{Remove: []string{fleet.LabelProtect}})
	if m.Node != nil {
		m.Node.Protect(false)
	}
}

func (s *stage) blind(namespace string) {
	s.story.tell("the token is blind to the namespace %q", namespace)
	s.Nomad.Blind(namespace)
	if namespace == "" {
		s.checker.blinded, s.checker.disturbed = time.Time{}, s.now
	} else if s.checker.blinded.IsZero() {
		s.checker.blinded = s.now
	}
}

// addRelabelled adds a server like those of a group, but with another owner or group.
func (s *stage) addRelabelled(like, key, value string) *Machine {
	m := s.AddServer(like, "", 30*time.Hour)
	m.Labels = m.Labels.With(fleet.LabelChange{Set: fleet.Labels{key: value}})
	return m
}

// story is what happened, for the person who must understand a failure. A nil story keeps nothing.
type story struct {
	world *World
	lines []string
}

func (s *story) tell(format string, args ...any) {
	if s != nil {
		s.lines = append(s.lines, s.world.now.Format("15:04:05.000  ")+fmt.Sprintf(format, args...))
	}
}

func (s *story) heard(event status.Event) {
	if s != nil {
		s.tell("    %s%s: %s", event.Group, event.Job, event.Message)
	}
}

func (s *story) failed(c Call, err error) {
	if s != nil {
		s.tell("  %s %s%s fails: %v", c.Op, c.Target, c.Balancer, err)
	}
}

func (s *story) wrote(c Call, m *Machine) {
	if s == nil {
		return
	}
	name, detail := c.Target, c.Balancer
	if m != nil {
		name = m.Name
	}
	switch {
	case c.Create != nil:
		detail = fmt.Sprintf("%s, repeat %t, replaces %q", c.Create.Choice, c.Create.Repeat, c.Create.Labels[fleet.LabelReplaces])
	case c.Resize != nil:
		detail = fmt.Sprintf("to %d, naming %d", c.Resize.Size, len(c.Resize.Remove))
	case c.Scale != nil:
		detail = fmt.Sprintf("from %d to %d", c.Scale.From, c.Scale.To)
	case c.Change != nil:
		detail = fmt.Sprintf("%v", *c.Change)
	}
	s.tell("  %s %s %s", strings.ToUpper(string(c.Op)), name, detail)
}

func (s *story) last(lines int) string {
	return strings.Join(s.lines[max(0, len(s.lines)-lines):], "\n")
}
