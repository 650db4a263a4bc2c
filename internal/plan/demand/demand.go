// Package demand works out the size that each group should have: it turns
// allocations into the servers that they need, and asks the policies.
package demand

import (
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy"
	"autoscaled/internal/status"
)

// Supply is what can be bought.
type Supply interface {
	// Buyable reports whether a create of that choice is likely to succeed, within the account's caps.
	Buyable(g *state.Group, choice fleet.Choice) bool
	// Room is how many of the missing servers the group can have now.
	Room(g *state.Group, missing int, choice fleet.Choice) int
}

// Target is the size that a group should have, and why.
type Target struct {
	policy.Verdict
	state.Result
	// Needs has, for each server that pending allocations call for, the choices that would do.
	Needs [][]fleet.Choice
	// Otherwise is the size that would be wanted without those, and OtherwiseFloor what hold would keep.
	Otherwise, OtherwiseFloor int
	Waiting
	// Expecting says that servers which are here or on their way will take pending allocations.
	Expecting bool
	// Policy and Offers are to be remembered.
	Policy policy.Memory
	Offers []memory.Offer

	pending []*pending
	// used is what is placed in the group, and allocatable what its serving nodes have for that.
	used, allocatable amount
}

// Decide returns the target of each group. Pending and planned allocations go to the first that can buy for them.
func Decide(st *state.State, groups []*state.Group, planned []state.Planned, supply Supply) map[*state.Group]*Target {
	planned = leftToGroups(st, groups, planned)
	queue, spare := newQueue(st, planned), spareRoom{State: st, spaces: map[float64]*fit.Space{}}
	packers := map[*state.Group]*packer{}
	for _, g := range groups {
		if g.Has(config.Allocation) && g.NomadReadable() {
			own := queue
			// A group whose cloud gives no answer, or whose servers do not join, must keep no other from buying.
			if slices.ContainsFunc(g.Servers, g.Unanswered) || g.Memory.JoinsFailing() {
				own = newQueue(st, planned)
			}
			packers[g] = newPacker(g, supply, own)
		}
	}
	targets := make(map[*state.Group]*Target, len(groups))
	for _, g := range groups {
		t := &Target{}
		targets[g] = t
		if packers[g] == nil {
			t.Verdict, t.Policy = ask(g, usage{Reading: policy.Reading{Err: st.Nomad.Err}})
			t.Otherwise = t.Wanted
		} else {
			packers[g].decide(t, &spare)
		}
	}
	for _, g := range groups {
		targets[g].reportRefusals(g, queue)
	}
	return targets
}

// reportRefusals goes by the shared queue for whether another group will serve a job, also for a group that has its own.
func (t *Target) reportRefusals(g *state.Group, shared []*pending) {
	for _, p := range t.pending {
		why := p.refusals[g]
		if why == "" {
			continue
		}
		memory.Put(&t.Refused, p.TaskGroup.Key, why)
		if all := shared[p.index]; !p.wanted && p.Count > 0 && !all.wanted && all.Count > 0 {
			detail := "nothing is bought for job " + p.TaskGroup.Key.String() + ", since it " + why
			t.Flag(status.ProblemUnplaceable, p.TaskGroup.Key.String(), detail, p.TaskGroup.Key)
			t.Block(status.LimitNoFit, detail, time.Time{})
		}
	}
}

// usage is an allocation policy's reading: the allocations in full servers, and the servers that they pack into.
type usage struct {
	policy.Reading
	packed int
	// last names the jobs that need the last of those servers.
	last string
}

func ask(g *state.Group, allocated usage) (policy.Verdict, policy.Memory) {
	st := g.State
	in := policy.Input{
		Now: g.Now, Elapsed: st.Elapsed, WaitsOver: st.Given != nil, Min: g.Min, Max: g.Max, Pin: g.Pin,
		Held: g.Pause != nil || g.Dry || g.Memory.Held,
		Size: g.Size, Serving: g.Serving, Arriving: g.Arriving, Lost: g.Count(func(s *state.Server) bool { return s.Lost && !s.InSize() }),
		BeforeOutage: g.Count(func(s *state.Server) bool { return (s.Lost || s.InSize()) && s.Created.Before(g.Memory.Outage) }),
		Extra:        g.Count(func(s *state.Server) bool { return s.Extra() && s.Phase == fleet.Serving }), Departing: g.DepartingSoon(),
		Grew: warmingSince(g, g.Memory.Grew), Changed: warmingSince(g, g.Memory.Changed),
		Readings: make([]policy.Reading, len(g.Policies)), Packed: allocated.packed, PackedLast: allocated.last,
	}
	if g.Outage != "" || g.ChecksFailing != "" || g.HealthUnknown() != "" {
		in.Elapsed = 0 // load that falls during an outage says nothing of the load after it, so hold stands still
	}
	for i, rule := range g.Policies {
		switch value, given := st.Given[g.Name][rule.Name]; {
		case given:
			in.Readings[i].Value = value
		case st.Given != nil:
			in.Readings[i].Err = state.ErrNotGiven
		case rule.Kind == config.Allocation:
			in.Readings[i] = allocated.Reading
		default:
			answer := st.Answer(rule.Query)
			in.Readings[i] = policy.Reading{Value: answer.Value, Err: answer.Err}
		}
	}
	return policy.Decide(policy.GroupRules(g.Group), in, g.Memory.Policy)
}

// warmingSince makes even the shortest warmup last until the next reading,
// since one from before a change says nothing of the group after it.
func warmingSince(g *state.Group, change time.Time) time.Time {
	for _, rule := range g.Policies {
		if reading, ok := g.State.Readings[state.Probe{Query: rule.Query}]; ok && !change.IsZero() && !reading.Began.After(change) {
			return change.Add(max(0, g.State.Config.Interval-g.Warmup))
		}
	}
	return change
}

// Reason is the clause that goes with a change of size.
func (t *Target) Reason(g *state.Group) string {
	return fmt.Sprintf("the group's size is %d and should be %d: %s", g.Size, t.Wanted, t.Explain())
}

// Useless reports whether pending allocations call for servers, and none of them could run on this one.
// An empty one is no better than a new one of its choice, which has been weighed with its system jobs and its location.
func (t *Target) Useless(s *state.Server) bool {
	if len(t.Needs) == 0 || s.Node == nil {
		return false
	}
	return s.Node.Idle() && !slices.ContainsFunc(t.Needs, func(need []fleet.Choice) bool { return slices.Contains(need, s.Choice()) }) ||
		!slices.ContainsFunc(t.pending, func(p *pending) bool { return p.wanted && fit.Suits(s.Node, p.Pending) })
}
