package scaler

import (
	"fmt"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// removePatience is for how long a remove waits for a fresh listing, unless the account is slow.
const removePatience = 20 * time.Second

// removing is an operator's remove that the gate has yet to answer. It is never stored:
// either the removal begins while the operator waits, and its marks carry it on, or nothing happens.
type removing struct {
	state.Remove
	name, cloud string
	until       time.Time
	conclude    func(group, server, done string, err error)
}

func (s *Scaler) remove(command status.Command, conclude func(group, server, done string, err error)) error {
	g, servers, err := s.targets(command)
	if err != nil {
		return err
	}
	var why string
	server := servers[0]
	switch {
	case server.Phase == fleet.Broken:
		why = "it is broken, so it cannot be drained; `autoscaled repair " + server.Ref() + "` deletes it"
	case server.Phase == fleet.Cordoned:
		why = "it is cordoned; first run `nomad node eligibility -enable " + server.Memory.Node + "`"
	case server.Phase != fleet.Serving:
		why = "it is still " + string(server.Phase)
	case s.removing != nil:
		why = "the removal of " + s.removing.name + " is being checked; try again in a moment"
	}
	if why != "" {
		return fleet.Errorf(fleet.Refused, "cannot remove %s: %s", server.Name, why)
	}
	wait := min(s.accounts[g.Cloud].settings.Patience(removePatience), status.CommandTimeout*3/4)
	s.removing = &removing{state.Remove{Group: g.Name, ServerID: server.ID, By: command.By}, server.Name, g.Cloud, s.clock().Add(wait), conclude}
	s.stir()
	return nil
}

// answerRemove follows an evaluation.
func (s *Scaler) answerRemove(now time.Time) {
	r := s.removing
	if r == nil {
		return
	}
	refuse := func(why string) {
		r.conclude("", "", "", fleet.Errorf(fleet.Refused, "cannot remove %s: %s; nothing was changed", r.name, why))
	}
	g, op := s.plan.Group(r.Group), s.busy[action.Subject{Kind: action.ServerID, Account: r.cloud, ID: r.ServerID}]
	s.removing = nil
	switch {
	case op != nil && op.Asked:
		op.answer = func(err error) {
			if err != nil {
				err = fmt.Errorf("could not mark %s as leaving: %w; `autoscaled explain %[1]s` shows whether it leaves", r.name, err)
			}
			r.conclude(r.Group, r.name, r.name+" is leaving. Another server is bought if "+r.Group+" still wants it.", err)
		}
	case !now.Before(r.until):
		refuse("no new list of servers came from " + r.cloud)
	case g == nil || g.Refused == nil:
		refuse("it has changed meanwhile")
	case g.Refused.Need == state.Urgent:
		s.removing, s.alarm = r, sooner(s.alarm, r.until)
	default:
		refuse(g.Refused.Why)
	}
}
