package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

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
	alarms := g.Memory.Alarms(g.Now, doubtNotBefore(g))
	var bearers []*state.Server
	if alarms != "" {
		bearers = alarmBearers(g)
	}
	for _, s := range g.Servers {
		own := ""
		if slices.Contains(bearers, s) {
			own = alarms
		}
		change, why := relabel(s, own, g.Memory.Waived)
		if why == "" || s.Phase == fleet.Deleting {
			continue
		}
		if a := r.Do(g, status.Label, s, why); a != nil {
			a.Labels = change
		}
	}
	return r
}

// alarmBearers returns two servers, since one may be deleted while no daemon runs: those that bear the label, or else the oldest that work.
func alarmBearers(g *state.Group) []*state.Server {
	keys := func(s *state.Server) []int {
		return []int{state.Rank(s.Marks.Alarms == ""), state.Rank(s.Phase == fleet.Cordoned), state.Rank(!s.Works())}
	}
	servers := slices.DeleteFunc(slices.Clone(g.Servers), func(s *state.Server) bool { return s.Unlisted || s.Phase.Departing() })
	slices.SortStableFunc(servers, func(a, b *state.Server) int {
		return cmp.Or(slices.Compare(keys(a), keys(b)), a.Created.Compare(b.Created))
	})
	return servers[:min(2, len(servers))]
}

// doubtNotBefore returns the earliest time for the group's doubt that lets no further server end it.
func doubtNotBefore(g *state.Group) (earliest time.Time) {
	for _, s := range g.Servers {
		if made := s.Created.Add(state.CreationLag); !s.Unlisted && !made.After(g.Memory.Doubt.At) {
			earliest = state.Later(earliest, made.Truncate(time.Second).Add(time.Second))
		}
	}
	return earliest
}

// relabel returns how the server's labels are to change, and a reason unless they are right.
func relabel(s *state.Server, alarms string, waived time.Time) (change fleet.LabelChange, why string) {
	kept, crashed := keptFor(s), ""
	if s.Memory.Killed.After(waived) {
		crashed = cmp.Or(s.Marks.Crashed, fleet.Stamp(s.Memory.Killed))
	}
	for _, label := range []struct{ key, was, value, records string }{
		{fleet.LabelAlarms, s.Marks.Alarms, alarms, memory.DescribeAlarms(alarms)},
		{fleet.LabelCrashed, s.Marks.Crashed, crashed, "that allocations have crashed on it"},
		{fleet.LabelData, s.Marks.Data, strings.Join(s.Memory.Data, "."), "which of its host volumes hold data"},
		{fleet.LabelKept, s.Marks.Kept, kept, "what keeps it"},
	} {
		switch label.value {
		case label.was:
		case "":
			change.Remove, why = append(change.Remove, label.key), cmp.Or(why, "a label that recorded a fault is no longer needed on it")
		default:
			change.Set = change.Set.With(fleet.LabelChange{Set: fleet.Labels{label.key: label.value}})
			why = "the label records " + label.records + ", in case the daemon loses its state"
		}
	}
	return change, why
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
