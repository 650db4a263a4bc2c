package scaler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

func (s *Scaler) newOverride(command status.Command) (*status.Override, error) {
	if command.For < 0 {
		return nil, fleet.Errorf(fleet.Refused, "a command cannot last for a negative time")
	}
	given := &status.Override{By: command.By, Since: s.clock(), Reason: command.Reason}
	if command.For > 0 {
		given.Until = given.Since.Add(command.For)
	}
	if command.Kind == status.Pin {
		given.Size = command.Size
	}
	return given, nil
}

// override sets or lifts a pause or a pin of a group, or a pause of everything.
func (s *Scaler) override(command status.Command) (string, error) {
	given, err := s.newOverride(command)
	if err != nil {
		return "", err
	}
	switch all := command.All && (command.Kind == status.Pause || command.Kind == status.Resume); {
	case all && len(s.options.Config.Groups) == 0 && !s.options.Config.Jobs.Enabled():
		return "", fleet.Errorf(fleet.NotFound, "the configuration has no groups")
	case all && command.Kind == status.Pause:
		return s.pauseAll(given, command.For), nil
	case all:
		return s.resumeAll(), nil
	}

	group, err := s.groupNamed(command.Target)
	if err != nil {
		return "", err
	}
	switch command.Kind {
	case status.Pause:
		s.setPause(group.Name, given)
		if command.For > 0 {
			s.setPause(memory.EveryGroup, nil) // or it would take over when this one runs out
		}
		return "Group " + group.Name + pausedFor(command.For), nil
	case status.Resume:
		s.setPause(memory.EveryGroup, nil)
		return "Group " + group.Name + resumed + s.resume(group.Name), nil
	case status.Pin:
		return s.pin(group, given, command.For)
	}
	s.setOverrides(group.Name, Overrides{Pause: s.memory.Overrides[group.Name].Pause})
	return "Group " + group.Name + unpinned, nil
}

const (
	resumed  = " is resumed, and its back-offs are cleared."
	unpinned = " is unpinned, and follows its policies."
)

func pausedFor(d time.Duration) string {
	return " is paused" + lasting(d) + ": nothing new starts, and drains under way finish."
}

func lasting(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return " for " + text.Duration(d)
}

// pauseAll shortens no group's pause: somebody else may be relying on it.
func (s *Scaler) pauseAll(given *status.Override, d time.Duration) string {
	var names, longer []string
	for _, group := range s.options.Config.Groups {
		names = append(names, group.Name)
	}
	if s.options.Config.Jobs.Enabled() {
		names = append(names, memory.EveryJob)
	}
	for name, standing := range s.memory.Overrides {
		standing.Resumed = false // no job stays resumed
		s.setOverrides(name, standing)
	}
	s.setPause(memory.EveryGroup, given)
	for _, name := range names {
		if standing := s.memory.Overrides[name].Pause; standing != nil && d > 0 && (standing.Until.IsZero() || standing.Until.After(given.Until)) {
			longer = append(longer, name)
		} else {
			s.setPause(name, given)
		}
	}
	if len(longer) > 0 {
		return s.everything() + pausedFor(d) + " A longer pause still holds for " + strings.Join(longer, ", ") + "."
	}
	return s.everything() + pausedFor(d)
}

func (s *Scaler) resumeAll() string {
	done := []string{s.everything() + resumed}
	for _, job := range s.memory.Jobs {
		if job != nil {
			job.Backoff = memory.Backoff{}
		}
	}
	for _, group := range s.options.Config.Groups {
		done = append(done, s.resume(group.Name))
	}
	for name := range s.memory.Overrides {
		s.setPause(name, nil)
	}
	return strings.Join(done, "")
}

// resume returns what it means for a paused repair. Ending an operator's own pause does
// not lift that too: after maintenance, the nodes that are down are about to come back.
func (s *Scaler) resume(group string) string {
	wasPaused := s.memory.Overrides[group].Pause != nil
	s.setPause(group, nil)
	if m := s.memory.Groups[group]; m != nil {
		m.Retry(s.clock())
		if !wasPaused {
			m.Repair(s.clock())
		}
	}
	switch g := s.plan.Group(group); {
	case g == nil || !slices.ContainsFunc(g.Problems, func(p status.Problem) bool { return p.Kind == status.ProblemRepairPaused }):
		return ""
	case wasPaused:
		return " Repair stays paused in " + group + ", where many nodes are down; `autoscaled repair " + group + "` has their servers deleted."
	}
	return " Repair goes on in " + group + ": the servers of the nodes that are down will be deleted."
}

func (s *Scaler) pin(group *config.Group, given *status.Override, d time.Duration) (string, error) {
	least, most, servers := group.Min, group.Max, 0
	if g := s.plan.Group(group.Name); g != nil && g.Group.Group == group {
		least, most, servers = g.Min, g.Max, len(g.Servers) // a cluster may have bounds of its own
	}
	if given.Size < least || given.Size > most {
		return "", fleet.Errorf(fleet.Refused, "%s cannot be pinned at %d: its min is %d and its max is %d", group.Name, given.Size, least, most)
	}
	pause := s.memory.Overrides[group.Name].Pause
	s.setOverrides(group.Name, Overrides{Pause: pause, Pin: given})
	done := fmt.Sprintf("Group %s is pinned at %d%s.", group.Name, given.Size, lasting(d))
	switch {
	case pause != nil:
		done += " It is also paused, so nothing changes until it is resumed."
	case !group.ScaleIn.Enabled && given.Size < servers:
		done += " It will not shrink, since scale_in.enabled is false."
	}
	return done, nil
}

func (s *Scaler) setPause(group string, pause *status.Override) {
	standing := s.memory.Overrides[group]
	standing.Pause, standing.Resumed = pause, false
	s.setOverrides(group, standing)
}

func (s *Scaler) setOverrides(group string, overrides Overrides) {
	if s.memory.Overrides == nil {
		s.memory.Overrides = map[string]Overrides{}
	}
	s.memory.Overrides[group] = overrides
}
