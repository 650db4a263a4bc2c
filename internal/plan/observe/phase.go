package observe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

const (
	// A server that is still there so long after its delete was sent is taken to have stayed.
	deleteLag = 2 * time.Minute
	// A new server may show as off between being made and being started.
	powerOnLag = time.Minute
	// A half-made server that is older than this is deleted, and no longer finished.
	longestCreate = 5 * time.Minute
)

func observeServer(g *state.Group, s *state.Server) {
	m := s.Memory
	s.Protected = fleet.Protection(s.Server, s.Node, g.State.Self)
	if s.Twin {
		s.Protected = "several Nomad nodes match it"
	} else if s.Labels.Protects() {
		s.Protect = g.State.Memory.Overrides[memory.ServerPrefix+s.Name].Protect
		if s.Protect != nil {
			s.Protected += fmt.Sprintf(", set by %s: %q", s.Protect.By, s.Protect.Reason)
		}
	}
	if g.State.Decommission == nil {
		watchArrival(g, s)
	}
	if g.State.Elapsed == 0 && g.Now.After(g.Memory.Policy.At) {
		m.Oversized = time.Time{} // nobody has seen what it ran meanwhile
	}
	watchNode(g, s)
	s.Seen = seenPhase(g, s)

	// A delete from before a restart may never have been sent.
	restarted := !g.IsCluster() && s.Busy == nil && g.Account.Current() && g.Account.Since.After(m.DeleteAsked)
	if s.Seen != fleet.Deleting && (restarted || g.Now.Sub(m.DeleteAsked) > deleteLag) {
		m.DeleteAsked = time.Time{}
	}
	s.Phase = s.Seen
	switch {
	case s.Seen == fleet.Deleting || !m.DeleteAsked.IsZero():
		s.Phase = fleet.Deleting
		if s.Fault != nil && !m.DeleteAsked.IsZero() && s.Status != fleet.Terminating && m.Failure != memory.CreateFailed {
			m.Failed, m.Backoff.Error = status.Delete, s.Fault.Error()
		}
	case s.Doing(status.Retire):
		s.Phase = fleet.Leaving
	case s.Doing(status.Drain):
		s.Phase = fleet.Draining
	case s.Doing(status.CancelRemoval):
		s.Phase = fleet.Serving
	}
	if s.Phase == fleet.Serving && m.Backoff.Lapsed(g.Now) {
		m.Failed, m.Backoff = "", memory.Backoff{}
	}
	if !g.PhasesGuessed() {
		notePhase(g, s)
		m.Joined = m.Joined || s.Phase == fleet.Serving || s.Phase == fleet.Cordoned || s.Phase == fleet.Broken && m.Eligible
	}
	watchDeparture(g, s)
}

// watchArrival notes a server that we bought, or that we find still on its way.
func watchArrival(g *state.Group, s *state.Server) {
	m := s.Memory
	if m.Joined || m.IsNew() || g.Now.Sub(s.Created) >= g.JoinTimeout || s.Adopted() {
		return
	}
	// One from before an outage may have had a node, and lost it.
	nodeless := g.Nomad.Enabled && !g.PhasesGuessed() && s.Created.After(g.Memory.Outage)
	if g.Memory.Create(s.Name) != nil || s.Node == nil && (s.Status != fleet.Running || nodeless) {
		m.New = s.Choice()
	}
}

// watchNode keeps what Nomad will not tell later: a shutdown's drain hides whether an operator had cordoned the node.
func watchNode(g *state.Group, s *state.Server) {
	m, node := s.Memory, s.Node
	if node == nil {
		if m.Phase == "" && s.Marks.Kept == fleet.KeptCordon {
			m.Phase, m.Since = fleet.Cordoned, s.Created
		}
		return
	}
	// One that registered while we could not look may have been eligible.
	m.Joined = m.Joined || m.Node == "" && !node.Eligible && !node.Registered.IsZero() && node.Registered.Before(g.State.Nomad.Since)
	var drained time.Time
	if node.Drain != nil {
		drained = node.Drain.Started
	}
	switch {
	case node.Eligible:
		m.Shutdown = time.Time{}
	case node.Drain != nil && node.Drain.OnShutdown && !drained.Equal(m.LastDrain) && (m.Eligible || m.Failure == memory.Rebooted):
		m.Shutdown = drained
	}
	m.Node, m.Eligible, m.LastDrain = node.ID, node.Eligible, drained
}

// seenPhase derives a phase from the server and its node alone.
func seenPhase(g *state.Group, s *state.Server) fleet.Phase {
	m, node := s.Memory, s.Node
	if g.IsCluster() {
		return workerPhase(g, s)
	}
	if g.PhasesGuessed() && s.Status == fleet.Running {
		s.Detail = "Nomad has not been read"
		if s.Marked() {
			return fleet.Leaving
		}
		return cmp.Or(m.Phase, fleet.Joining)
	}

	var failure memory.Failure
	failure, s.Detail = failureOf(g, s)
	timeFailure(g, s, failure)
	switch {
	case s.Status == fleet.Terminating || s.Status == fleet.ResourcesLeft:
		return fleet.Deleting
	case failure == memory.Late || failure == memory.Ineligible:
		return latePhase(g, s)
	case failure == memory.Rebooted:
		return fleet.Joining
	case failure != "":
		if left := g.RepairAfter - m.Waited; left > 0 && (failure == memory.Off || failure == memory.Down) {
			s.Deadline = g.Now.Add(left)
		}
		return fleet.Broken
	case action.Cordoned(s.Server, node, m):
		s.Detail = "an operator has made its node ineligible"
		if node != nil && node.Drain != nil && node.Drain.OnShutdown {
			s.Detail = "its node has drained itself at a shutdown, and an operator may have made it ineligible too"
		}
		return fleet.Cordoned
	case node != nil && node.Status == fleet.NodeInitializing && node.Eligible:
		s.Detail = "its Nomad client is starting again"
		return fleet.Joining
	case !s.Marked() || node != nil && node.Eligible:
		return fleet.Serving
	case node != nil && node.DrainOf(g.Mark(s.Server)) != nil:
		return fleet.Draining
	}
	return fleet.Leaving
}

func failureOf(g *state.Group, s *state.Server) (_ memory.Failure, detail string) {
	m, node, age := s.Memory, s.Node, g.Now.Sub(s.Created)
	alive := node != nil && (node.Status == fleet.NodeReady || node.Status == fleet.NodeInitializing && len(node.Allocs) > 0)
	finishing := func() bool {
		return g.Memory.Create(s.Name) != nil && (g.Sending(s.Name) != nil || s.Fault == nil && age < longestCreate)
	}
	switch {
	case s.Status == fleet.Terminating || s.Status == fleet.ResourcesLeft:
	case s.Status == fleet.CreateFailed, s.Status == fleet.Unfinished && !finishing():
		if s.Fault != nil {
			return memory.CreateFailed, "its create failed: " + s.Fault.Error()
		}
		return memory.CreateFailed, "it was never started"
	case action.Cordoned(s.Server, node, m):
	case s.Status == fleet.Off && (node != nil || !s.NeverJoined() || age >= powerOnLag):
		return memory.Off, "it is off"
	case alive && (node.Eligible || s.Marked()):
	case alive && node.Drain == nil:
		return memory.Ineligible, "its node has joined ineligible, and waits to be marked eligible"
	case alive:
		return memory.Rebooted, "its node drained itself at a shutdown, and is marked eligible once it is back"
	case node != nil && node.Status == fleet.NodeDisconnected:
		return memory.Disconnected, "its node is disconnected, and Nomad waits for it"
	case node != nil && node.Status == fleet.NodeDown:
		return memory.Down, "its node is down"
	case g.Nomad.Enabled && m.Joined && node == nil && !g.PhasesGuessed() && lookalike(g, s) == "":
		return memory.Down, "its node has vanished from Nomad"
	case g.Nomad.Enabled && (s.Status == fleet.Running || node != nil):
		return memory.Late, "waiting for its Nomad node"
	case g.Nomad.Enabled, s.Status != fleet.Running && (s.Status != fleet.Unsure || m.Phase == fleet.Booting):
		return memory.Late, ""
	}
	return "", ""
}

// timeFailure counts how long the server's failure has lasted while we could see it.
func timeFailure(g *state.Group, s *state.Server, failure memory.Failure) {
	m := s.Memory
	if failure != "" && !s.NeverJoined() {
		if g.State.Elapsed == 0 && g.Now.Sub(m.Down) > g.JoinTimeout {
			m.Waited, m.Excused, m.Condemned = 0, false, false // it may have been back while no daemon ran
		}
		m.Down = g.Now
	}
	switch {
	case failure != m.Failure:
		m.Failure, m.Waited, m.Excused, m.Condemned = failure, 0, false, false
		for _, other := range s.Namesakes {
			other.Memory.Excused = other.Memory.Excused && !s.Tangled // it may be the one that has just failed
		}
		if failure == memory.CreateFailed && s.Fault != nil {
			g.Memory.Refused(s.Choice(), s.Fault, true, g.Now)
			g.Memory.Unfulfilled++
			if !s.Cheaper() {
				g.Memory.CreateFailed(s.Choice(), s.Fault, g.Now)
			}
		}
	case failure == memory.Rebooted && s.Node.Draining():
	case failure == memory.Down && !g.NomadReadable() && g.Now.Sub(g.State.Nomad.Since) > g.JoinTimeout:
		m.Waited = 0 // it may have been back meanwhile
	case failure != "" && g.NomadReadable() && (g.Nomad.Enabled || g.Account.Err == nil):
		m.Waited += g.State.Elapsed
	}
}

// latePhase is the phase of a server that has not joined.
func latePhase(g *state.Group, s *state.Server) fleet.Phase {
	// Without Nomad, it is the listing that would show it running.
	doubtful := g.NomadDoubt() != "" || !g.Nomad.Enabled && !g.Account.Current()
	if left := g.JoinTimeout - s.Memory.Waited; left > 0 || doubtful && s.Memory.Phase != fleet.Broken {
		s.Deadline = g.Now.Add(max(left, 0))
		if s.Status == fleet.Running || s.Node != nil {
			return fleet.Joining
		}
		return fleet.Booting
	}
	if s.Memory.Failure == memory.Ineligible {
		s.Detail = "its node was not marked eligible within " + text.Duration(g.JoinTimeout)
		return fleet.Broken
	}
	s.Lookalike = lookalike(g, s)
	if s.Lookalike != "" {
		s.Detail = "node " + s.Lookalike + " may be this server; check [nomad] match"
		return fleet.Joining
	}
	s.Detail = "it did not join within " + text.Duration(g.JoinTimeout)
	return fleet.Broken
}

// lookalike names a node with allocations that matches no server, but may be this one's.
func lookalike(g *state.Group, s *state.Server) string {
	const skew = time.Minute // the cloud's clock and Nomad's may differ
	if !g.Nomad.Enabled || g.PhasesGuessed() {
		return ""
	}
	datacenter := g.Datacenter(s.Location)
	for _, node := range g.State.Nomad.Cluster.Nodes {
		if len(node.Allocs) == 0 || g.State.ServerOf[node] != nil || s.Disowns(node) && node.ServerName == s.Name {
			continue
		}
		younger := node.Registered.IsZero() || node.Registered.After(s.Created.Add(-skew))
		described := node.Pool == g.Nomad.NodePool && cmp.Or(g.Nomad.NodeClass, node.Class) == node.Class && cmp.Or(datacenter, node.Datacenter) == node.Datacenter
		if slices.ContainsFunc(node.Addresses, s.HasAddress) || younger && described {
			return node.Name
		}
	}
	return ""
}

// notePhase remembers the server's phase, and tells of a new one.
func notePhase(g *state.Group, s *state.Server) {
	m, was := s.Memory, s.Memory.Phase
	if s.Phase == was {
		return
	}
	m.Phase, m.Since = s.Phase, g.Now
	if was == "" && g.Memory.Create(s.Name) != nil {
		was = fleet.Booting
	}
	if was == "" {
		noteFound(g, s)
	}
	if was == "" || was == s.Phase {
		return
	}

	event := status.Event{Kind: status.EventPhase, Group: g.Name, Server: s.Name, Phase: s.Phase, Message: fmt.Sprintf("%s is %s", s.Name, s.Phase)}
	if s.Detail != "" && (s.Phase == fleet.Broken || s.Phase == fleet.Cordoned) {
		event.Message += ": " + s.Detail
	}
	if s.Phase == fleet.Serving || was == fleet.Serving {
		g.Memory.Changed = g.Now
	}
	// A replacement adds no capacity for long, and a roll must not keep growth waiting.
	if s.Phase == fleet.Serving && (was.Departing() || was.Arriving() && s.Marks.Replaces == "") {
		g.Memory.Grew = g.Now
	}
	if s.Phase == fleet.Serving && was.Arriving() && !m.Joined {
		took := g.Now.Sub(s.Created)
		event.Milestone, event.Seconds = status.Joined, took.Seconds()
		event.Message += ", " + text.Duration(took) + " after its creation"
	}
	g.State.Events = append(g.State.Events, event)
}

// noteFound works out, for a server first seen in mid-life, what a memory would have said.
func noteFound(g *state.Group, s *state.Server) {
	m, since, age := s.Memory, s.Created, g.Now.Sub(s.Created)
	// A young one is as new to us as to the daemon that bought it. If it is broken, or past its trial, it has worked so far.
	broken := s.Phase == fleet.Broken && m.Failure != memory.CreateFailed
	young := age < max(memory.LongestJoinBackoff, g.JoinTimeout+g.Trial) && !s.Adopted()
	if young && (broken || s.Phase == fleet.Serving || s.Phase == fleet.Cordoned) && !m.IsNew() && g.State.Decommission == nil {
		m.New, m.Joined = s.Choice(), true
		if broken || s.Phase == fleet.Serving && g.PastTrialAge(s) {
			m.Worked = age
		}
	}
	switch {
	case s.Phase == fleet.Serving:
		if s.Node != nil {
			since = state.Later(since, s.Node.Registered)
		}
		since = state.Earlier(since, g.Now)
		g.Memory.Changed = state.Later(g.Memory.Changed, since)
		if !s.Adopted() {
			g.Memory.Grew = state.Later(g.Memory.Grew, since)
		}
	case s.Phase.Departing() && s.Marked():
		since = fleet.StampTime(s.Marks.Leaving)
	case !s.Phase.Arriving():
		return
	}
	if !since.IsZero() {
		s.Memory.Since = state.Earlier(since, g.Now)
	}
}
