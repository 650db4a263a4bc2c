package plain

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"autoscaled/internal/status"
	"autoscaled/internal/text"
	"autoscaled/internal/ui/describe"
	"autoscaled/internal/ui/layout"
	"autoscaled/internal/ui/theme"
)

// Plan writes what one evaluation would do, and why.
func Plan(w io.Writer, r *status.Report) error {
	jobs, brief := describe.Jobs(r), brevity{most: mostJobs, rest: "plan --json"}
	paragraphs := [][]layout.Line{brief.problems(r, jobs)}
	for i := range r.Groups {
		paragraphs = append(paragraphs, groupPlan(r, &r.Groups[i]))
	}
	paragraphs = append(paragraphs, noJobs(r), brief.plans(r, jobs), brief.warnings(jobs))
	for i := range r.Balancers {
		if b := &r.Balancers[i]; differs(*b) || b.Error != "" {
			paragraphs = append(paragraphs, balancer(b, nil))
		}
	}
	return write(w, append(paragraphs, describe.Strays(r, anyWidth), []layout.Line{summary(r)})...)
}

func differs(b status.Balancer) bool { return b.Missing || len(b.Changes) > 0 }

func groupPlan(r *status.Report, g *status.Group) []layout.Line {
	actions := layout.Table{Columns: make([]layout.Column, 3)}
	for _, action := range g.Actions {
		actions.Add(verb(action.Kind), layout.Text(theme.Strong, action.Server), layout.Text(theme.Plain, action.Reason))
	}
	var steps []layout.Line
	if len(g.Actions) > 0 {
		steps = actions.Lines(anyWidth)[1:]
	}
	if change := describe.CostChange(*g); change != "" {
		steps = append(steps, layout.Textf(theme.Plain, "This %s.", change))
	}
	return underHeadline(describe.Headline(g), layout.Paragraphs(
		slices.Concat(filled(describe.ReasonUnderProblems(r, g)), describe.Blockers(g, r.At)),
		describe.Policies(g, r.At).Lines(anyWidth),
		describe.Replacement(g),
		steps,
	))
}

func verb(kind status.ActionKind) layout.Line {
	switch kind {
	case status.Create, status.CancelRemoval, status.MarkEligible, status.Resize:
		return layout.Text(theme.Good, "+ "+describe.Verb(kind))
	case status.Retire, status.Drain, status.Delete, status.Purge:
		return layout.Text(theme.Bad, "- "+describe.Verb(kind))
	}
	return layout.Text(theme.Warning, "~ "+describe.Verb(kind))
}

// partial says that the plan was made without some of what it depends on.
func partial(r *status.Report) bool {
	return slices.ContainsFunc(r.Connections, func(c status.Connection) bool { return c.Error != "" }) ||
		slices.ContainsFunc(r.Groups, func(g status.Group) bool {
			return g.Unread || slices.Contains(g.LimitedBy, status.LimitNoReading)
		}) ||
		slices.ContainsFunc(r.Jobs, func(j status.Job) bool {
			return !j.LeftAlone && (j.Unread || slices.Contains(j.LimitedBy, status.LimitNoReading))
		})
}

func summary(r *status.Report) layout.Line {
	var kinds []status.ActionKind
	counts := map[status.ActionKind]int{}
	for _, g := range r.Groups {
		for _, action := range g.Actions {
			counts[action.Kind]++
			if counts[action.Kind] == 1 {
				kinds = append(kinds, action.Kind)
			}
		}
	}
	var parts []string
	if calls := describe.JobFlights(r, describe.Jobs(r)...); len(calls) > 0 {
		parts = append(parts, text.Count(len(calls), "job")+" to scale")
	}
	for _, kind := range kinds {
		parts = append(parts, fmt.Sprintf("%d to %s", counts[kind], describe.Verb(kind)))
	}
	if same := len(slices.DeleteFunc(slices.Clone(r.Balancers), differs)); same < len(r.Balancers) {
		parts = append(parts, text.Count(len(r.Balancers)-same, "balancer")+" to set up or change")
	}
	if len(parts) == 0 && partial(r) {
		return layout.Text(theme.Warning, "Plan: no action, but not everything could be read.")
	}
	if len(parts) == 0 {
		return layout.Text(theme.Strong, "Plan: nothing to do now.")
	}
	if change := describe.CostChange(r.Groups...); change != "" {
		parts = append(parts, "which "+change)
	}
	return layout.Textf(theme.Strong, "Plan: %s. Nothing has been changed.", strings.Join(parts, ", "))
}
