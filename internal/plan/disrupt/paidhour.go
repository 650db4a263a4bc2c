package disrupt

import (
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

const (
	// A surplus server starts to leave at least this long before its next billed hour.
	leastLead, longestLead = 2 * time.Minute, 30 * time.Minute
	// leadMargin is added to how long removals take, when that is longer.
	leadMargin = 30 * time.Second
)

// lead is how long before the end of its hour a server starts to leave, and slack how much later it still may.
func (r *round) lead() (lead, slack time.Duration) {
	const leastSlack = 5 * time.Second
	took := r.Grace() + r.ScaleIn.Settle
	for _, removal := range r.Memory.Removals {
		took = max(took, removal)
	}
	if took > leastLead-leastSlack {
		return min(took+leadMargin, longestLead), leadMargin
	}
	return leastLead, min(leastLead-took, leadMargin)
}

// leavingTime returns when a surplus server should start to leave; now, if there is nothing to wait for.
func (r *round) leavingTime(s *state.Server) time.Time {
	if !r.Account.Catalog.Offers[s.Choice()].ByTheHour || s.Created.IsZero() {
		return r.Now
	}
	lead, slack := r.lead()
	leaveAt := s.Created.Add(max(0, r.Now.Sub(s.Created)).Truncate(time.Hour) + time.Hour - lead)
	switch {
	case leaveAt.After(r.Now):
		return leaveAt
	case r.Now.Sub(leaveAt) <= slack || s.Node.Idle():
		return r.Now
	}
	return leaveAt.Add(time.Hour) // its drain would run into the next hour, which it may as well work
}

// dueNow returns the surplus servers whose paid hour is used, and says when the next one's is.
func (r *round) dueNow(surplus []*Disruption) (due []*Disruption) {
	slices.SortStableFunc(surplus, func(a, b *Disruption) int { return a.NotBefore.Compare(b.NotBefore) })
	r.startWavesInTime(surplus)
	for _, d := range surplus {
		if d.NotBefore.After(r.Now) {
			r.Note(d.Remove, "not needed, and kept until its paid hour ends", d.NotBefore)
		} else {
			due = append(due, d)
		}
	}
	if waiting := len(surplus) - len(due); waiting > 0 {
		next := slices.MinFunc(slices.DeleteFunc(surplus, func(d *Disruption) bool { return !d.NotBefore.After(r.Now) }),
			func(a, b *Disruption) int { return a.NotBefore.Compare(b.NotBefore) })
		r.Paid = true
		r.Block(status.LimitPaidHour, "the current hour of "+text.Count(waiting, "surplus server")+" is already paid", next.NotBefore)
	}
	return due
}

// startWavesInTime brings moments forward where servers of one hour must leave in waves, so that the last wave is in time too.
func (r *round) startWavesInTime(surplus []*Disruption) {
	moments := make([]time.Time, len(surplus))
	for i, d := range surplus {
		moments[i] = d.NotBefore
	}
	lead, _ := r.lead()
	gap, widest := max(lead, r.ScaleIn.Cooldown), r.Size
	for i, rule := range r.Policies {
		if rule.Kind == config.Utilization || rule.Kind == config.Threshold && rule.Below != nil {
			gap = max(gap, lead+r.Warmup+rule.For)
		}
		// A threshold makes only one step surplus at a time, but others are likely to follow.
		if rule.Kind == config.Threshold && rule.Below != nil && r.target.Policies[i].Winner {
			moments, widest = append(moments, r.laterMoments()...), len(surplus)
		}
	}
	for i := range slices.Backward(moments) {
		if next := i + max(1, min(widest, r.ScaleIn.MaxStep.Of(r.Size-i))); next < len(moments) {
			moments[i] = state.Earlier(moments[i], moments[next].Add(-gap))
		}
	}
	for i, d := range surplus {
		d.NotBefore = moments[i]
	}
}

// laterMoments returns when the servers above min that are not surplus yet would have to leave, in order.
func (r *round) laterMoments() (moments []time.Time) {
	for _, s := range r.Servers {
		if s.Phase == fleet.Serving && !r.gate.booked[s] && !s.Extra() && r.Account.Catalog.Offers[s.Choice()].ByTheHour {
			moments = append(moments, r.leavingTime(s))
		}
	}
	slices.SortFunc(moments, time.Time.Compare)
	return moments[:max(0, len(moments)-r.Min)]
}
