package plan

import (
	"errors"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/status"
)

// Record notes how an action ended. Err is nil, an action.FailedPrecondition or a failure.
func Record(m *memory.Memory, a *action.Action, err error, now time.Time) {
	group := m.Groups[a.GroupName()]
	switch {
	case a.Kind == status.Scale:
		if job := m.Jobs[a.JobName()]; job != nil {
			recordScale(job, err, now)
		}
	case a.Kind == status.Reconcile:
		// Even a success waits, lest a difference that the cloud will not lose is written without end.
		memory.Put(&m.Reconciles, a.Balancer, m.Reconciles[a.Balancer].After(err, now, time.Second, 5*time.Minute))
	case a.Kind == status.Purge:
		if purge, ok := m.Purges[a.NodeID]; ok {
			purge.Retry = purge.Retry.After(err, now, 2*time.Second, 10*time.Minute)
			m.Purges[a.NodeID] = purge
		}
	case group == nil:
	case a.Resize != nil:
		if err != nil && fleet.KindOf(err) != fleet.Unknown {
			group.ResizeFailed(err, now)
		}
	case a.Kind == status.Create:
		recordCreate(group, a, err, now)
	case group.Servers[a.Server.ID] != nil:
		if a.Failure == memory.Off && !group.Outage.IsZero() && (err == nil || fleet.KindOf(err) == fleet.Unknown && !skipped(err)) {
			group.OffDeleted = a.Decided
		}
		recordChange(group, group.Servers[a.Server.ID], a.Kind, err, now)
	}
}

func skipped(err error) bool {
	_, is := errors.AsType[action.FailedPrecondition](err)
	return is
}

func recordScale(j *memory.Job, err error, now time.Time) {
	switch kind := fleet.KindOf(err); {
	case err == nil:
		j.Backoff = memory.Backoff{}
	case skipped(err):
		j.Backoff = j.Backoff.After(nil, now, time.Second, 5*time.Second)
	case kind == fleet.Denied || kind == fleet.Refused:
		j.Backoff = j.Backoff.After(err, now, 10*time.Second, 5*time.Minute)
	default:
		j.Backoff = j.Backoff.After(err, now, time.Second, 30*time.Second)
	}
}

func recordCreate(g *memory.Group, a *action.Action, err error, now time.Time) {
	create := g.Create(a.Request.Name)
	if skipped(err) || create == nil {
		g.DropCreate(a.Request.Name)
		return
	}
	if err == nil {
		g.DropRefusals(func(r memory.Refusal) bool { return r.Choice == create.Choice && !r.Belated })
		g.Buying = memory.Backoff{}
	}
	create.Sent, create.Retry = now, create.Retry.After(err, now, time.Second, time.Minute)
	if err == nil {
		return
	}
	unknown := fleet.KindOf(err) == fleet.Unknown
	if !unknown {
		g.Refused(create.Choice, err, false, now)
	}
	if !create.Cheaper {
		g.CreateFailed(create.Choice, err, now)
	}
	if unknown {
		return
	}
	if a.Request.Repeat {
		create.Sent = a.LastSent // the earlier attempt may yet turn up
		return
	}
	if create.Replaces == "" {
		g.Unfulfilled++
	}
	g.DropCreate(create.Name)
}

func recordChange(g *memory.Group, s *memory.Server, kind status.ActionKind, err error, now time.Time) {
	switch {
	case kind == status.Delete && err == nil && s.Failing(kind):
		err = errors.New(s.Backoff.Error) // the last may have been accepted too, and only a server that is gone ends the failure
	case kind == status.Delete && err == nil && s.Failed != kind:
		recordRemoval(g, s.Departure, now)
	case kind == status.Delete && err != nil && (skipped(err) || fleet.KindOf(err) != fleet.Unknown):
		s.DeleteAsked = time.Time{}
	case kind == status.Retire && err == nil:
		g.Marking = memory.Backoff{}
	case kind == status.Retire && !skipped(err):
		g.Marking = g.Marking.After(err, now, time.Second, time.Minute)
	}

	// Whatever the outcome, the same action waits before it is tried again, in case it made no difference.
	longest := 2 * time.Minute
	switch {
	case kind == status.CancelRemoval && err == nil:
		kind = status.Retire
	case kind == status.CancelRemoval:
		longest = 10 * time.Second // it may be what saves a service
	case kind == status.Register && (fleet.KindOf(err) == fleet.Refused || fleet.KindOf(err) == fleet.OverQuota):
		longest = 10 * time.Minute // a full balancer refuses every further server, for as long as it is full
	case kind == status.Retire && err == nil, kind == status.Drain && err == nil:
		s.Failed, s.Backoff = "", memory.Backoff{}
		return
	case kind == status.Release && s.Failed == status.Retire && err == nil:
		return
	}
	if s.Failed != kind || now.Sub(s.Backoff.Until) > longest {
		s.Backoff = memory.Backoff{}
	}
	if skipped(err) {
		err = nil
	}
	s.Failed, s.Backoff = kind, s.Backoff.After(err, now, time.Second, longest)
}

// recordRemoval remembers how long an ordinary removal took, to start the next in time for its paid hour.
func recordRemoval(g *memory.Group, departure memory.Departure, now time.Time) {
	const remembered = 5
	marked := fleet.StampTime(departure.Removal)
	if len(departure.Carried) > 0 && !now.Before(g.Cancelled.Until) {
		g.Cancelled = memory.Cancelled{}
	}
	if !marked.IsZero() && !departure.Delayed {
		g.Removals = append(slices.Clip(g.Removals[max(0, len(g.Removals)-remembered+1):]), now.Sub(marked))
	}
}
