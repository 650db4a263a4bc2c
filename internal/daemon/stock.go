package daemon

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// stockPatience is how long a stock-out must last to be told, and be over to be called resolved.
// The cloud is asked again every minute, and the group does not look held back while it answers.
const stockPatience = 2 * time.Minute

// stockOuts are the groups that stock or quota holds back. They are told long before they become a short problem.
type stockOuts map[string]*stockOut

type stockOut struct {
	first, last time.Time
	told        bool
}

// follow returns an event for each that begins or ends with this report.
func (all stockOuts) follow(r *status.Report) (events []status.Event) {
	if r.Standby {
		clear(all)
	}
	tell := func(group string, outcome status.Outcome, message string, jobs []string) {
		events = append(events, status.Event{
			At: r.At, Kind: status.EventProblem, Problem: string(status.LimitStock), Group: group, Outcome: outcome, Message: message, Jobs: jobs,
		})
	}
	for i := range r.Groups {
		g := &r.Groups[i]
		refusal := slices.IndexFunc(g.Blockers, func(b status.Blocker) bool { return b.Limit == status.LimitStock || b.Limit == status.LimitQuota })
		if refusal < 0 || g.DryRun || g.Size >= g.Wanted && !r.Starves(g.Name) {
			continue
		}
		if all[g.Name] == nil {
			all[g.Name] = &stockOut{first: r.At}
		}
		s := all[g.Name]
		s.last = r.At
		if s.told || s.last.Sub(s.first) < stockPatience {
			continue
		}
		s.told = true
		cause, _, _ := strings.Cut(g.Blockers[refusal].Detail, " (") // the cloud's own words are in the history
		message := fmt.Sprintf("%s, so the group stays at %s, though it wants %d", cause, text.Count(g.Size, "server"), g.Wanted)
		jobs := waitingFor(r, g.Name)
		if len(jobs) > 0 {
			message += "; allocations of " + status.NameJobs(jobs) + " are pending"
		}
		tell(g.Name, status.Failed, message, status.JobNamesOf(jobs))
	}
	for _, group := range slices.Sorted(maps.Keys(all)) {
		if s := all[group]; r.At.Sub(s.last) >= stockPatience {
			delete(all, group)
			if s.told {
				tell(group, status.Done, "resolved: the group no longer waits for stock or quota", nil)
			}
		}
	}
	return events
}

func waitingFor(r *status.Report, group string) (jobs []fleet.TaskGroupKey) {
	for _, p := range r.Pending {
		if p.Group == group {
			jobs = append(jobs, status.JobKey(p.Job))
		}
	}
	return jobs
}
