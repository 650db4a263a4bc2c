package ui

import (
	"cmp"
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
	"autoscaled/internal/ui/describe"
	"autoscaled/internal/ui/layout"
	"autoscaled/internal/ui/theme"
)

// groupPage is one group: why it has its size, its chart, its policies and its servers.
type groupPage struct{ name string }

func (p groupPage) title() string { return p.name }
func (groupPage) needs() needs    { return needs{samples: true} }

func (p groupPage) sheet(s scene) sheet {
	g := s.report.Group(p.name)
	if g == nil {
		return s.gone("group", p.name)
	}
	servers := slices.Clone(g.Servers)
	slices.SortStableFunc(servers, func(a, b status.Server) int { return cmp.Compare(calm(a), calm(b)) })
	page := sheet{
		subject: subject{group: g}, table: describe.Servers(servers, s.report.At), noun: "servers",
		above: groupSummary(s, g, s.height-1-min(max(len(servers), 1), max(2, s.height/5))),
		empty: []layout.Line{layout.Text(theme.Muted, "The group has no servers.")},
	}
	if g.Unread {
		page.empty = []layout.Line{layout.Text(theme.Muted, "Its servers have not been listed yet.")}
	}
	for i := range servers {
		row := subject{group: g, server: &servers[i]}
		ref := row.ref()
		page.items = append(page.items, item{id: ref, subject: row, opens: serverPage{row.server.Name, ref}})
	}
	return page
}

// calm sorts the servers that need a look before those that just serve.
func calm(s status.Server) int {
	switch {
	case s.Phase == fleet.Broken || s.Error != "":
		return 0
	case s.Phase != fleet.Serving:
		return 1
	}
	return 2
}

// groupSummary is all that stands above the servers. Words get the room first, and the chart what is left.
func groupSummary(s scene, g *status.Group, room int) []layout.Line {
	const leastChart, tallestChart = 5, 18
	headline := describe.Headline(g)
	if facts := describe.Facts(g); headline.Width()+facts.Width()+3 <= s.width {
		headline = layout.Spread(headline, facts, s.width)
	} else if g.Cost != nil {
		if cost := layout.Text(theme.Muted, describe.Hourly(g.Cost.Hourly, g.Cost.Currency)); headline.Width()+cost.Width()+3 <= s.width {
			headline = layout.Spread(headline, cost, s.width)
		}
	}
	words := append([]layout.Line{headline}, s.brief(describe.Reason(g), reasonLines)...)
	blockers := slices.Concat(describe.Blockers(g, s.report.At), describe.GroupProblems(g))
	if g.Roll != nil {
		blockers = append(blockers, describe.Roll(g))
	}
	blockers, policies := s.share(blockers, describe.Policies(g, s.report.At), room-len(words))
	words = append(words, blockers...)

	left := room - len(words) - len(policies)
	switch {
	case left >= leastChart+len(g.Policies)+4:
		return append(layout.Paragraphs(words, s.chart(g, min(left-3, tallestChart)), policies), nil)
	case left >= leastChart:
		return slices.Concat(words, s.chart(g, left), policies)
	case left >= 2:
		return append(layout.Paragraphs(words, policies), nil)
	}
	return slices.Concat(words, policies)
}

// share divides the room between what holds a group or job back and the table of its policies.
func (s scene) share(blockers []layout.Line, table *layout.Table, room int) (_, policies []layout.Line) {
	policies = table.Lines(s.width)
	forBlockers := max(2, room-len(policies))
	if wrapped := layout.WrapAll(blockers, s.width, 2); len(wrapped) <= forBlockers {
		blockers = wrapped
	}
	blockers = some(blockers, forBlockers, "e")
	policies = some(policies, room-len(blockers), "e")
	if len(policies) == 1 {
		policies = nil // a header alone says nothing
	}
	return blockers, policies
}

// explainPage is the text of the explain command.
type explainPage struct{ group string }

func (p explainPage) title() string { return "Why " + p.group + " has its size" }
func (explainPage) needs() needs    { return needs{} }

func (p explainPage) sheet(s scene) sheet {
	g := s.report.Group(p.group)
	if g == nil {
		return s.gone("group", p.group)
	}
	return sheet{subject: subject{group: g}, text: describe.Explanation(s.report, g, s.width)}
}

// explanation is the page that explains the subject, or nil.
func (s subject) explanation() page {
	switch {
	case s.group != nil:
		return explainPage{s.group.Name}
	case s.job != nil:
		return explainJobPage{s.job.Name}
	}
	return nil
}

func canExplain(m *model) bool {
	explanation := m.view().subject().explanation()
	return explanation != nil && m.view().page != explanation
}

func explain(m *model) { m.open(m.view().subject().explanation()) }
