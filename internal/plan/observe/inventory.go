package observe

import (
	"maps"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// recallServers gives each server a copy of its memory, and notes those that are gone.
func recallServers(g *state.Group) {
	known, copies, recalled := g.Memory.Servers, make([]memory.Server, len(g.Servers)), 0
	g.Memory.Servers = make(map[string]*memory.Server, len(g.Servers))
	for i, s := range g.Servers {
		if s.Memory != nil {
			copies[i] = *s.Memory
			recalled++
		} else {
			copies[i].Killed = fleet.StampTime(s.Marks.Crashed)
			copies[i].Data = strings.FieldsFunc(s.Marks.Data, func(r rune) bool { return r == '.' })
		}
		s.Memory, s.Busy = &copies[i], g.State.Busy[action.Subject{Kind: action.ServerID, Account: g.Cloud, ID: s.ID}]
		s.Memory.Name, s.Memory.Location = s.Name, s.Location
		g.Memory.Servers[s.ID] = s.Memory
	}
	if recalled == len(known) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(known)) {
		m := known[id]
		if m == nil || g.Memory.Servers[id] != nil {
			continue
		}
		if create := g.Memory.Create(m.Name); create != nil && m.DeleteAsked.IsZero() && g.Account.Began.Sub(create.Placed) < state.CreationLag {
			g.Memory.Servers[id] = new(*m) // too new for the last listing to tell, so its create stands in for it
		} else {
			noteGone(g, id, m)
		}
	}
}

func noteGone(g *state.Group, id string, m *memory.Server) {
	event := status.Event{Kind: status.EventPhase, Group: g.Name, Server: m.Name, Message: m.Name + " is gone"}
	if marked := fleet.StampTime(m.Departure.Removal); !marked.IsZero() {
		event.Milestone, event.Seconds = status.Drained, g.Now.Sub(marked).Seconds()
	}
	if m.DeleteAsked.IsZero() && !m.Phase.Departing() {
		event.Outcome = status.Failed
		if g.Now.Sub(g.Memory.Swapped) < memory.SwapTrial {
			g.Memory.SwapFailed(g.Now) // its labels, which would tell, have gone with it
		}
	}
	g.State.Events = append(g.State.Events, event)
	if m.Phase == fleet.Serving || m.Phase.Departing() {
		g.Memory.Changed = g.Now
	}
	if m.IsNew() && !m.Counted && (m.Phase.InSize() || m.Phase == fleet.Broken && m.Worked > 0) {
		g.Memory.JoinFailed(m, "was deleted by something else", g.Now)
		g.Memory.DistrustServer("the new server "+m.Name+" was deleted by something else", g.Now, g.Now)
	}
	// If it had vanished by the time of an unanswered repeat, that may have made another.
	if create := g.Memory.Create(m.Name); create == nil || create.Retry.Error == "" || !m.DeleteAsked.IsZero() || g.Now.Sub(create.Sent) > state.CreationLag {
		g.Memory.DropCreate(m.Name)
	} else {
		create.ID = ""
	}
	if m.Node != "" {
		purge := memory.Purge{Group: g.Name, ServerID: id, Server: m.Name, Location: m.Location, Deleted: !m.DeleteAsked.IsZero()}
		// The node may be a namesake's, which seems to serve on this server's own until Nomad has missed that.
		if slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Name == m.Name }) {
			purge.Retry.Until = g.Now.Add(time.Minute)
		}
		memory.Put(&g.State.Memory.Purges, m.Node, purge)
	}
}

// addPendingCreates counts each create that is not listed as a booting server, and forgets those that are settled.
func addPendingCreates(g *state.Group) {
	if len(g.Memory.Creates) == 0 {
		return
	}
	listed := make(map[string]*state.Server, len(g.Servers))
	for _, s := range g.Servers {
		listed[s.Name] = s
	}
	var pending []memory.Create
	for _, create := range g.Memory.Creates {
		s, busy := listed[create.Name], g.Sending(create.Name)
		if s != nil {
			create.ID = s.ID
			g.Memory.DropRefusals(func(r memory.Refusal) bool {
				return s.Status == fleet.Running && r.Choice == create.Choice && r.Belated && create.Placed.After(r.At)
			})
		}
		switch {
		case s != nil && busy != nil:
			s.Busy = busy
		case s != nil:
			// It is kept for a while, or after a restart a listing that lags would hide the server.
			if !s.Phase.InSize() || g.Now.Sub(create.Sent) > state.ListingLag {
				continue
			}
		case busy == nil && g.Account.Began.After(create.Sent.Add(state.ListingLag)):
			continue
		default:
			g.Servers = append(g.Servers, unlisted(create, busy))
		}
		pending = append(pending, create)
	}
	g.Memory.Creates = pending
}

func unlisted(create memory.Create, busy *action.Action) *state.Server {
	s := state.NewServer(&fleet.Server{
		Name: create.Name, Type: create.Type, Location: create.Location, Status: fleet.Starting, Created: create.Placed, Labels: create.Marks(),
	})
	s.Unlisted, s.Busy, s.Seen, s.Phase, s.Detail = true, busy, fleet.Booting, fleet.Booting, "requested, and not listed yet"
	s.Memory = &memory.Server{Since: create.Placed, Backoff: create.Retry, New: create.Choice}
	return &s
}
