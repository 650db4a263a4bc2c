package scaler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Execute carries out a command and calls reply once, at once or from a task's finish.
// A command that cannot be obeyed is a fleet.NotFound or fleet.Refused error.
func (s *Scaler) Execute(command status.Command, reply func(done string, err error)) {
	if err := command.Check(); err != nil {
		reply("", &fleet.Error{Kind: fleet.Refused, Err: err})
		return
	}
	command.Reason = strings.TrimSpace(text.Harmless(command.Reason))
	conclude := func(group, server, done string, err error) {
		reply(s.conclude(command, []status.Event{{Group: group, Server: server, Message: done}}, err))
	}
	switch command.Kind {
	case status.Pause, status.Resume, status.Pin, status.Unpin, status.Retry:
		if s.namesJob(command) {
			events, err := s.commandJobs(command)
			reply(s.conclude(command, events, err))
			return
		}
	}
	switch command.Kind {
	case status.Pause, status.Resume, status.Pin, status.Unpin:
		done, err := s.override(command)
		conclude(command.Target, "", done, err)
	case status.Retry:
		done, err := s.retry(command.Target)
		conclude(command.Target, "", done, err)
	case status.Repair:
		conclude(s.repair(command.Target))
	case status.Protect, status.Unprotect, status.Replace:
		if err := s.relabel(command, conclude); err != nil {
			reply("", err)
		}
	case status.Remove:
		if err := s.remove(command, conclude); err != nil {
			reply("", err)
		}
	default:
		reply("", fleet.Errorf(fleet.Refused, "there is no command %q", command.Kind))
	}
}

// conclude tells what a command has done, and returns that in sentences.
func (s *Scaler) conclude(command status.Command, events []status.Event, err error) (string, error) {
	if err != nil {
		return "", err
	}
	var done []string
	for _, event := range events {
		if command.Reason != "" {
			event.Message += fmt.Sprintf(" Reason: %q.", command.Reason)
		}
		event.Kind, event.By, event.Outcome = status.EventCommand, command.By, status.Done
		s.emit(event)
		done = append(done, event.Message)
	}
	// Whoever asks next must see the command in force.
	s.saved = time.Time{}
	s.evaluate(s.clock())
	return strings.Join(done, " "), nil
}

func (s *Scaler) groupNamed(name string) (*config.Group, error) {
	var names []string
	for _, group := range s.options.Config.Groups {
		names = append(names, group.Name)
		if group.Name == name {
			return group, nil
		}
	}
	return nil, fleet.Errorf(fleet.NotFound, "%s", text.NoSuch("group", name, names))
}

// serverNamed also finds a server by its ID. It refuses to choose: names may be shared, and so may two accounts' IDs.
func (s *Scaler) serverNamed(name string) (group *plan.Group, found *state.Server, _ error) {
	var names []string
	for _, g := range s.plan.Groups {
		for _, server := range g.Servers {
			names = append(names, server.Name)
			switch {
			case name == "" || server.Name != name && server.ID != name:
			case found == nil:
				group, found = g, server
			case found.Name == server.Name:
				return nil, nil, fleet.Errorf(fleet.Refused, "several servers are named %s; give an ID, such as %s or %s", name, found.ID, server.ID)
			default:
				return nil, nil, fleet.Errorf(fleet.Refused, "%s may mean %s or %s; give the name", name, found.Name, server.Name)
			}
		}
	}
	if found == nil {
		return nil, nil, fleet.Errorf(fleet.NotFound, "%s", text.NoSuch("server", name, names))
	}
	return group, found, nil
}

// groupOrServer returns the group of that name, or else that server and its group.
func (s *Scaler) groupOrServer(name string) (*plan.Group, *state.Server, error) {
	_, notGroup := s.groupNamed(name)
	if g := s.plan.Group(name); g != nil && notGroup == nil {
		return g, nil, nil
	}
	g, server, err := s.serverNamed(name)
	if fleet.KindOf(err) == fleet.NotFound {
		err = &fleet.Error{Kind: fleet.NotFound, Err: errors.Join(notGroup, err)}
	}
	return g, server, err
}

// read refuses a command whose effect would be undone by the alarms on servers that have not been listed yet.
func read(g *plan.Group, name string) error {
	if g == nil || g.Unread != "" {
		return fleet.Errorf(fleet.Refused, "the servers of %s have not been read yet; try again once status shows them", name)
	}
	return nil
}

func (s *Scaler) retry(name string) (string, error) {
	if _, err := s.groupNamed(name); err != nil {
		return "", err
	}
	g := s.plan.Group(name)
	if err := read(g, name); err != nil {
		return "", err
	}
	done := "Group " + name + " tries again now: its back-offs and remembered failures are cleared."
	if g.Memory.RollStopped != "" {
		done += " Its rolling replacement continues."
	}
	g.Memory.Retry(s.clock())
	g.Memory.Waive(g.Memory.Retried)
	if account := s.accounts[g.Cloud]; account != nil {
		account.cataloguing.wanted = true // what was missing may be there now
	}
	return done + whilePaused(g), nil
}

func whilePaused(g *plan.Group) string {
	if g.Pause == nil {
		return ""
	}
	return " The group is paused, so nothing happens until it is resumed."
}

func (s *Scaler) repair(name string) (group, server, done string, err error) {
	g, one, err := s.groupOrServer(name)
	if err != nil {
		return "", "", "", err
	}
	if one == nil {
		if err := read(g, name); err != nil {
			return "", "", "", err
		}
		g.Memory.Repair(s.clock())
		return g.Name, "", repairOf(g) + whilePaused(g), nil
	}
	why := s.refusal(status.Repair, g, one)
	switch {
	case why != "":
	case one.Phase != fleet.Broken:
		why = fmt.Sprintf("it is %s, not broken; `autoscaled replace %s` replaces it", one.Phase, one.Ref())
	case one.Memory.Failure == memory.Disconnected:
		why = "its node is disconnected, and Nomad expects its allocations back; power the server off first"
	}
	if why != "" {
		return "", "", "", fleet.Errorf(fleet.Refused, "cannot repair %s: %s", name, why)
	}
	one.Memory.Excused, one.Memory.Condemned = true, true
	done = one.Name + " will be deleted."
	if one.Memory.Volume != "" {
		done = one.Name + " will be deleted, with the " + one.Memory.Volume + "."
	}
	return g.Name, one.Name, done + whilePaused(g), nil
}

func repairOf(g *plan.Group) string {
	broken := g.Count(func(s *state.Server) bool {
		return s.Phase == fleet.Broken && s.Protected == "" && s.Memory.Failure != memory.Disconnected
	})
	done := "Repair is not paused in group " + g.Name + " now"
	switch {
	case broken == 0 || g.IsCluster():
		return done + ", and it has no server to repair."
	case g.RepairAfter == 0:
		return done + `. Since repair_after is "0s", its broken servers stay; ` + "`autoscaled repair SERVER` deletes one."
	}
	return done + ": " + text.Count(broken, "broken server") + " will be deleted, after repair_after."
}

// relabel carries out the commands that live on the servers themselves, where they outlast the state folder.
func (s *Scaler) relabel(command status.Command, conclude func(group, server, done string, err error)) error {
	g, servers, err := s.targets(command)
	if err != nil {
		return err
	}
	name := servers[0].Name
	var change fleet.LabelChange
	var done string
	switch command.Kind {
	case status.Protect:
		change.Set, done = fleet.Labels{fleet.LabelProtect: "true"}, name+" is protected: it is never removed, repaired or replaced."
	case status.Unprotect:
		change.Remove, done = []string{fleet.LabelProtect}, name+" can be removed again, unless something other than its label protects it."
	default:
		change.Set, done = fleet.Labels{fleet.LabelReplace: fleet.Stamp(s.clock())}, replacementOf(g, servers)+whilePaused(g)
	}

	account := s.accounts[g.Cloud]
	cloud := account.cloud
	if command.Kind == status.Replace {
		account.cataloguing.wanted = true // there may be a newer image
	}
	// No delete may start between the command and its label.
	claim := &operation{Action: &action.Action{
		Kind: status.ActionKind(command.Kind), Reason: "asked for by " + command.By, Account: g.Cloud, Group: g.Group.Group, Server: *servers[0].Server,
	}}
	if s.busy[claim.Subject()] == nil {
		s.busy[claim.Subject()] = claim
	}
	s.launch(Task{Timeout: account.settings.Patience(callTimeout + time.Duration(len(servers))*time.Second), Run: func(ctx context.Context) func() {
		labelled, err := labelAll(ctx, cloud, servers, change)
		return func() {
			s.sequence++
			for _, server := range labelled {
				account.inventory.note(server, s.sequence, s.clock())
			}
			if s.busy[claim.Subject()] == claim {
				delete(s.busy, claim.Subject())
			}
			if m := s.memory.Groups[g.Name]; m != nil && command.Kind == status.Replace {
				m.RollStopped = ""
			}
			if err == nil && command.Kind == status.Protect && command.Reason != "" {
				s.setOverrides(memory.ServerPrefix+name, Overrides{Protect: &status.Override{By: command.By, Since: s.clock(), Reason: command.Reason}})
			} else if err == nil && command.Kind == status.Unprotect {
				delete(s.memory.Overrides, memory.ServerPrefix+name)
			}
			account.listing.wanted = account.listing.wanted || err != nil
			s.stir()
			conclude(g.Name, name, done, err)
		}
	}})
	return nil
}

// replacementOf says what will happen to the servers, and what the first that cannot be replaced yet waits for.
func replacementOf(g *plan.Group, servers []*state.Server) string {
	done := servers[0].Name + " will be replaced; the new server serves before it leaves."
	if len(servers) > 1 {
		done = fmt.Sprintf("%d servers of %s will be replaced, %d at a time.", len(servers), g.Name, g.Replace.Surge)
	} else if servers[0].Phase == fleet.Cordoned || servers[0].Phase == fleet.Broken {
		done = servers[0].Name + " is marked for replacement."
	}
	for _, server := range servers {
		switch server.Phase {
		case fleet.Cordoned:
			return done + " " + server.Name + " is cordoned, so that waits until its node is eligible again: `nomad node eligibility -enable " + server.Memory.Node + "`."
		case fleet.Broken:
			return done + " " + server.Name + " is broken, so that waits until it serves again; `autoscaled repair " + server.Ref() + "` deletes it now."
		}
	}
	return done
}

func labelAll(ctx context.Context, cloud Cloud, servers []*state.Server, change fleet.LabelChange) ([]fleet.Server, error) {
	var labelled []fleet.Server
	for _, target := range servers {
		server, err := cloud.Label(ctx, *target.Server, change)
		if err != nil {
			if len(labelled) > 0 {
				err = fmt.Errorf("only %d of %d servers were labelled: %w", len(labelled), len(servers), err)
			}
			return labelled, err
		}
		labelled = append(labelled, server)
	}
	return labelled, nil
}

// targets returns the servers that a command is about; never none.
func (s *Scaler) targets(command status.Command) (*plan.Group, []*state.Server, error) {
	find := s.serverNamed
	if command.Kind == status.Replace {
		find = s.groupOrServer
	}
	g, one, err := find(command.Target)
	if err != nil {
		return nil, nil, err
	}
	var servers []*state.Server
	refusal := "it has no servers"
	for _, server := range g.Servers {
		if one != nil && server != one {
			continue
		}
		if why := s.refusal(command.Kind, g, server); why != "" {
			refusal = why
		} else {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return nil, nil, fleet.Errorf(fleet.Refused, "cannot %s %s: %s", command.Kind, command.Target, refusal)
	}
	return g, servers, nil
}

func (s *Scaler) refusal(kind status.CommandKind, g *plan.Group, server *state.Server) string {
	busy := s.busy[action.Subject{Kind: action.ServerID, Account: g.Cloud, ID: server.ID}]
	switch {
	case g.Dry:
		return "a dry run writes nothing"
	case s.accounts[g.Cloud] == nil:
		return "its cloud is no longer configured"
	case server.ID == "":
		return server.Name + " is not listed yet"
	case server.Phase == fleet.Deleting || busy != nil && busy.Kind == status.Delete:
		return server.Name + " is being deleted"
	case kind == status.Protect || kind == status.Unprotect:
		return ""
	case g.IsCluster():
		return "only the cloud can " + string(kind) + " a cluster's workers"
	case server.Protected != "":
		return server.Name + " is protected: " + server.Protected
	case server.Phase.Departing():
		return server.Name + " is leaving already"
	}
	return ""
}
