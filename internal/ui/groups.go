package ui

import (
	"fmt"
	"slices"

	"autoscaled/internal/status"
	"autoscaled/internal/text"
	"autoscaled/internal/ui/describe"
	"autoscaled/internal/ui/layout"
	"autoscaled/internal/ui/theme"
)

// groupsPage is the first screen: what is wrong, every group and why, and what is in flight.
type groupsPage struct{}

func (groupsPage) title() string { return "Groups" }
func (groupsPage) needs() needs {
	return needs{samples: true, history: recentEvents}
}

func (groupsPage) sheet(s scene) sheet {
	r := s.report
	flights := s.flights()
	page := sheet{
		above: s.firstProblems(), noun: "groups", colourful: true,
		empty:   s.notice(theme.Strong, "The configuration has no groups.", "Add a [group.NAME] table and reload, or press b for the balancers."),
		reserve: min(2+len(flights), s.height/3),
	}
	// Each reason stands under its group while all fit; otherwise only the selected group's is shown whole.
	reasons, roomy := groupReasons(s, s.height-len(page.above)-1-page.reserve)
	page.table = groupTable(s, !roomy)
	for i := range r.Groups {
		g := &r.Groups[i]
		page.items = append(page.items, item{id: g.Name, subject: subject{group: g}, opens: groupPage{g.Name}, more: reasons[i]})
	}
	if !roomy {
		page.reserve += reasonLines
	}
	page.below = func(index, room int) []layout.Line {
		if index < 0 {
			return nil
		}
		var lines []layout.Line
		if g := &r.Groups[index]; !roomy {
			lines = make([]layout.Line, reasonLines)
			copy(lines, s.brief(layout.Join(": ", layout.Text(theme.Accent, g.Name), describe.Reason(g)), reasonLines))
		}
		return append(lines, underGroups(s, &r.Groups[index], flights, room-len(lines))...)
	}
	return page
}

const reasonLines = 2

// groupReasons wraps each group's reason, if the groups with their reasons fit in the room.
func groupReasons(s scene, room int) (reasons [][]layout.Line, fit bool) {
	reasons = make([][]layout.Line, len(s.report.Groups))
	for i := range reasons {
		if reason := describe.ReasonUnderProblems(s.report, &s.report.Groups[i]); len(reason) > 0 {
			reasons[i] = layout.Indent(2, scene{width: s.width - 2}.brief(reason, reasonLines))
		}
		room -= 1 + len(reasons[i])
		if room < 0 {
			return make([][]layout.Line, len(reasons)), false
		}
	}
	return reasons, true
}

func groupTable(s scene, withReasons bool) *layout.Table {
	sparks := min(s.width/5, 40)
	if withReasons {
		sparks = min(s.width/7, 20)
	}
	window := s.window()
	table := &layout.Table{Columns: []layout.Column{
		{Title: "GROUP", Least: 10, Name: true}, {Title: "SIZE", Right: true}, {Title: "WANTED", Right: true}, {Title: "BOUNDS", Right: true},
		{Title: "LAST " + text.Duration(window)}, {Title: "STATE", Least: 26},
		{Title: "COST", Right: true, Spare: 2}, {Title: "WHY", Least: 18, Spare: 1},
	}}
	for i := range s.report.Groups {
		g := &s.report.Groups[i]
		var cost, reason layout.Line
		if g.Cost != nil {
			cost = layout.Text(theme.Muted, describe.Hourly(g.Cost.Hourly, g.Cost.Currency))
		}
		if withReasons {
			reason = describe.Reason(g)
		}
		size, wanted := describe.Size(g)
		table.Add(layout.Text(theme.Strong, g.Name), size, wanted, describe.Bounds(g),
			layout.Sparkline(theme.Accent, s.series(g, window, sparks, sampledSize)), describe.State(g), cost, reason)
	}
	return table
}

// underGroups fills the room with the actions in flight, then a tally of the jobs, the selected group's chart and the latest events.
func underGroups(s scene, g *status.Group, flights []describe.Flight, room int) []layout.Line {
	const chartNeeds = 14
	var lines []layout.Line
	add := func(panel []layout.Line) {
		if len(lines)+len(panel) < room {
			lines = append(lines, nil)
		}
		lines = append(lines, panel...)
	}
	add(flightPanel(s, flights, min(room, max(room/2, 8))))
	if len(s.jobs) > 0 && len(lines) < room {
		add([]layout.Line{layout.Rule(layout.Concat(layout.Text(theme.Strong, "Jobs: "), describe.JobTally(s.jobs)).Cut(s.width), s.width)})
	}
	if left := room - len(lines); left >= chartNeeds {
		add(s.panel(g.Name, s.chart(g, min(left*3/5, 16))))
	}
	if recent := s.recent(room - len(lines)); recent != nil {
		add(recent)
	}
	return lines
}

func flightPanel(s scene, flights []describe.Flight, room int) []layout.Line {
	if len(flights) == 0 {
		return s.panel("Nothing in progress", nil)
	}
	heading := fmt.Sprintf("In progress: %d", len(flights))
	if shown := max(1, room-2); len(flights) > shown {
		heading, flights = heading+" (press a for all)", flights[:shown]
	}
	lines := describe.FlightTable(flights, s.report.At).Lines(s.width)
	if len(lines) >= room {
		lines = slices.Delete(lines, 0, 1)
	}
	return s.panel(heading, lines)
}
