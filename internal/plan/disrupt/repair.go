package disrupt

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// repair proposes the servers that have been broken for long enough. Growth has replaced them already.
func (r *round) repair() {
	var broken []*state.Server
	for _, s := range r.Servers {
		if s.Phase == fleet.Broken && !r.IsCluster() {
			broken = append(broken, s)
		}
	}
	// The newest first: where they go one at a time, a replacement that has failed must go before a further old server.
	slices.SortStableFunc(broken, func(a, b *state.Server) int { return b.Created.Compare(a.Created) })
	for _, s := range broken {
		m, reason := s.Memory, s.Detail
		switch {
		case m.Failure == "" || m.Failure == memory.Disconnected:
			continue
		case m.Failure == memory.CreateFailed || m.Condemned || m.Failure == memory.Ineligible:
		case m.Failure == memory.Late && s.NeverJoined():
		case r.RepairAfter == 0:
			r.flagIfForgotten(s)
			continue
		// One that we did not see arrive may have joined long ago, and lost its node since.
		case m.Waited < r.RepairAfter || m.Failure == memory.Late && m.Waited < r.JoinTimeout+r.RepairAfter:
			continue
		default:
			reason += ", for " + text.Duration(m.Waited) + " now"
		}
		r.start(r.propose(Repair, nextStep(r.Group, s), s, reason))
	}
}

// flagIfForgotten is for a broken server that nobody has put aside on purpose, and that would be billed for ever, or keep its namesakes so.
func (r *round) flagIfForgotten(s *state.Server) {
	nodeless := s.Memory.Failure == memory.Late || s.Memory.Failure == memory.Down && s.Node == nil
	if (nodeless || s.Marked() || s.Tangled) && s.Memory.Waited >= r.JoinTimeout {
		r.Flag(status.ProblemRepairPaused, "off", s.Name+` is kept since repair_after is "0s", though `+s.Detail+"; `autoscaled repair "+s.Ref()+"` deletes it")
	}
}

// asked proposes the server of an operator's remove, and reports whether it goes. A refusal is for the operator alone.
func (r *round) asked() bool {
	wish := r.State.Remove
	for _, s := range r.Servers {
		if wish == nil || wish.Group != r.Name || wish.ServerID != s.ID || s.Phase != fleet.Serving {
			continue
		}
		d := r.propose(Asked, Mark, s, wish.By+" asked for its removal")
		r.Refused = r.gate.Admit(d)
		if r.Refused == nil {
			r.Admitted = append(r.Admitted, *d)
			return true
		}
		r.Need = max(r.Need, r.Refused.Need)
	}
	return false
}

// decommission proposes the servers that an operator has agreed to. Those with no node go before
// any drain, so that no allocation moves to one that joins late and is then deleted undrained.
func (r *round) decommission() {
	var serving []*state.Server
	undrained := false
	for _, s := range r.Servers {
		nodeless, agreed := r.State.Decommission.Servers[s.ID]
		switch failure := s.Memory.Failure; {
		case !agreed || s.Phase.Departing():
		case s.Phase == fleet.Serving:
			serving = append(serving, s)
		case failure == memory.Off || failure == memory.CreateFailed:
			r.start(r.propose(Decommission, nextStep(r.Group, s), s, s.Detail))
		case failure == memory.Late && nodeless:
			undrained = r.start(r.propose(Decommission, nextStep(r.Group, s), s, "it has no Nomad node")) == nil || undrained
		}
	}
	for _, c := range r.candidates(serving, false) {
		if undrained {
			r.Note(c.Server, "waiting for the servers without a node to go first", time.Time{})
		} else if r.start(r.propose(Decommission, Mark, c.Server, "its group is destroyed")) == nil {
			r.Removed++
		}
	}
}
