package scaler

import (
	"context"
	"errors"
	"maps"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/status"
)

// start launches an action. Its subject stays busy until its effect has been read back.
func (s *Scaler) start(a *action.Action) {
	account := s.accounts[a.Account]
	op := &operation{Action: a, nomad: s.options.Systems.Nomad, blind: s.cluster != nil && s.cluster.Blind != ""}
	if a.Scale == nil {
		op.cloud = account.cloud
	}
	s.busy[a.Subject()] = op

	timeout := callTimeout
	if a.Kind == status.Create || a.Kind == status.Reconcile {
		timeout *= 2
	}
	if a.Scale == nil {
		timeout = account.settings.Patience(timeout)
	}
	stored := s.stored
	s.launch(Task{Timeout: timeout, Run: func(ctx context.Context) func() {
		_ = stored() // scaling goes on even if the intent is not stored: the marks are enough to be safe
		err := op.run(ctx)
		return func() {
			s.finish(op, account, err)
			if op.answer != nil {
				op.answer(err)
			}
		}
	}})
}

func (s *Scaler) finish(op *operation, account *account, err error) {
	now := s.clock()
	s.sequence++
	op.ended = s.sequence
	s.takeNote(op, account, now)
	plan.Record(s.memory, op.Action, err, now)
	s.saved = time.Time{} // the next evaluation saves
	s.stir()
	s.tell(op.Action, err, now)
	if op.Scale != nil {
		s.nomad.wanted, op.shownBy = true, &s.nomad
		return
	}

	_, skipped := errors.AsType[action.FailedPrecondition](err)
	unknown := !skipped && fleet.KindOf(err) == fleet.Unknown
	touchesNode := op.NodeID != "" && op.Kind != status.Register && op.Kind != status.Deregister && op.Kind != status.Label
	s.nomad.wanted = s.nomad.wanted || touchesNode
	account.listing.wanted = account.listing.wanted || unknown || op.Resize != nil || op.Kind == status.Delete && err == nil
	if op.Balancer != "" {
		s.doubtBalancers(account)
	}

	switch {
	case op.Resize != nil:
		op.shownBy = &account.listing
	case !touchesNode || op.Kind == status.Delete || op.Kind == status.Release:
		delete(s.busy, op.Subject())
	case err == nil, unknown && (op.Kind == status.Retire || op.Kind == status.Drain):
		op.shownBy = &s.nomad
	default:
		delete(s.busy, op.Subject())
	}
}

// takeNote keeps the account's servers current with what an operation saw of its own.
func (s *Scaler) takeNote(op *operation, account *account, now time.Time) {
	switch {
	case op.gone:
		account.inventory.bury(op.Server.ID, now)
	case op.seen == nil:
	case op.seen.Labels[fleet.LabelOwner] != s.options.Config.Name:
		account.inventory.drop(op.seen.ID)
	default:
		account.inventory.note(*op.seen, s.sequence, now)
	}
}

// readBack frees the subjects whose actions ended before a read of the source began.
func (s *Scaler) readBack(r *source, began uint64) {
	maps.DeleteFunc(s.busy, func(_ action.Subject, op *operation) bool { return op.shownBy == r && op.ended < began })
}

func (s *Scaler) tell(a *action.Action, err error, now time.Time) {
	if s.options.Emit == nil {
		return
	}
	event := a.Event(status.Done, a.DescribeDone()+": "+a.Reason)
	if changed, ok := errors.AsType[action.FailedPrecondition](err); ok {
		event = a.Event(status.Skipped, "did not "+a.Describe()+": "+changed.Error())
	} else if err != nil {
		event = a.Event(status.Failed, "could not "+a.Describe()+": "+err.Error())
	}
	if (err == nil || event.Outcome == status.Failed) && (a.Kind == status.Create || a.Kind == status.Delete) {
		event.HourlyChange, event.Currency = s.costChange(a)
	}
	event.Seconds = now.Sub(a.Decided).Seconds()
	s.emit(event)
}

// costChange is what a create or delete does to the hourly cost. It has no currency where the price is not known.
func (s *Scaler) costChange(a *action.Action) (hourly float64, currency string) {
	account := s.plan.State.Accounts[a.Account]
	if account == nil {
		return 0, ""
	}
	price, known := account.Price(a.Server.Choice(), a.Server.PublicIPv4.IsValid() || a.Group.Server.PublicIPv4)
	switch {
	case !known:
		return 0, ""
	case a.Kind == status.Delete:
		return -price.Hourly, account.Catalog.Currency
	}
	return price.Hourly, account.Catalog.Currency
}
