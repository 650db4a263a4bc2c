package plan

import (
	"cmp"
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// labels repeats on servers what keeps them and is in the memory alone, for a daemon that has lost that.
func labels(g *state.Group) (r state.Result) {
	if g.Dry || g.Account.Err != nil || g.PhasesGuessed() || g.State.Decommission != nil {
		return r
	}
	// One server bears the group's alarms: the one that does already, or else the oldest that works.
	var bearer *state.Server
	alarms := g.Memory.Alarms(g.Now)
	keys := func(s *state.Server) []int {
		return []int{state.Rank(s.Labels[fleet.LabelAlarms] == ""), state.Rank(s.Phase == fleet.Cordoned), state.Rank(!s.Works())}
	}
	for _, s := range g.Servers {
		if alarms != "" && !s.Unlisted && !s.Phase.Departing() && (bearer == nil || cmp.Or(slices.Compare(keys(s), keys(bearer)), s.Created.Compare(bearer.Created)) < 0) {
			bearer = s
		}
	}
	for _, s := range g.Servers {
		own, kept := "", keptFor(s)
		if s == bearer {
			own = alarms
		}
		if s.Phase == fleet.Deleting || s.Labels[fleet.LabelAlarms] == own && s.Labels[fleet.LabelKept] == kept {
			continue
		}
		if a := r.Do(g, status.Label, s, whyLabel(s, own, kept)); a != nil {
			a.Labels = setOrRemove(setOrRemove(fleet.LabelChange{}, fleet.LabelAlarms, own), fleet.LabelKept, kept)
		}
	}
	return r
}

func whyLabel(s *state.Server, alarms, kept string) string {
	const inCase = ", in case the daemon loses its state"
	switch {
	case kept != "" && kept != s.Labels[fleet.LabelKept]:
		return "the label records its " + kept + inCase
	case alarms != "" && alarms != s.Labels[fleet.LabelAlarms]:
		return "the label records " + memory.DescribeAlarms(alarms) + inCase
	}
	return "a label that recorded a fault is no longer needed on it"
}

func keptFor(s *state.Server) string {
	switch {
	case s.Phase == fleet.Cordoned && (s.Node == nil || s.Node.Status != fleet.NodeReady):
		return fleet.KeptCordon
	case s.WasProtected != "":
		return fleet.KeptProtection
	case s.Memory.Volume != "":
		return fleet.KeptVolume
	}
	return ""
}

func setOrRemove(change fleet.LabelChange, key, value string) fleet.LabelChange {
	if value == "" {
		return fleet.LabelChange{Set: change.Set, Remove: append(change.Remove, key)}
	}
	return fleet.LabelChange{Set: change.Set.With(fleet.LabelChange{Set: fleet.Labels{key: value}}), Remove: change.Remove}
}
