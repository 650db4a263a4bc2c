package sim

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// calm ends every fault, and has operators finish what only they can.
func (c *chaos) calm() {
	c.story.tell("CALM")
	c.calmed, c.flaws, c.cloud.Quota = true, 0, 0
	clear(c.cloud.SoldOut)
	c.blind("")
	// What is under way ends first, with whatever fate it was given.
	c.pass(2*time.Minute + 1)
	for _, m := range slices.Clone(c.cloud.listable) {
		c.fix(m)
	}
	for _, node := range slices.Clone(c.Nomad.nodes) {
		if m := node.Machine; !m.Exists() && len(m.Namesakes()) > 0 && (node.protected || c.checker.about(m).held) {
			node.purge() // or it would be taken for its namesake's, and keep that
		}
	}
	if c.chance(50) {
		c.story.tell("all jobs stop")
		for _, j := range c.Nomad.jobs {
			c.Nomad.Scale(j.Name, 0)
		}
	}
	for _, g := range c.setup.groups {
		if g.maxAge != "0s" {
			g.maxAge = "0s"
			c.reload("no max_age for %s", g.name)
		}
	}
	c.pass(time.Second)
}

func (c *chaos) fix(m *Machine) {
	group := c.config.Group(m.Group())
	if !m.Exists() || group == nil {
		return
	}
	if m.Sick {
		m.Sick, c.checker.about(m).handled = false, c.now // the scaler may not have read that yet
	}
	c.unprotect(m)
	if c.checker.about(m).held {
		c.uncordon(m)
	}
	if m.Node != nil && (group.RepairAfter == 0 || m.Node.status == fleet.NodeDisconnected) {
		m.Node.Revive()
	}
	if m.Status == fleet.Off && group.RepairAfter == 0 {
		c.story.tell("an operator deletes %s", m.Name)
		c.checker.about(m).orphaned = true
		m.Vanish()
	}
}

// converge waits until all is as it should be, and has stayed so for a while with no server bought.
func (c *chaos) converge() {
	const glance, patience = 4 * time.Minute, 5 * time.Hour
	amiss, settled, given := "", -1, map[status.Command]int{}
	for end := c.now.Add(patience); c.now.Before(end) && c.checker.violation == ""; c.pass(glance) {
		report := c.runner.Report()
		c.answerAlerts(report, given)
		if now := c.amiss(report); now != "" {
			amiss, settled = now, -1
		} else if settled == len(c.cloud.ledger) {
			return
		} else {
			settled = len(c.cloud.ledger)
		}
	}
	c.checker.fail(carriesOn, "%s after the last fault, %s", patience, amiss)
}

// answerAlerts gives the commands that only an operator can, and stops giving one that does not help.
func (c *chaos) answerAlerts(report *status.Report, given map[status.Command]int) {
	for _, group := range report.Groups {
		if group.Pin != nil {
			_ = c.give(status.Command{Kind: status.Unpin, Target: group.Name})
		}
	}
	// A twin that somebody deletes in mid-removal may leave the other's node ineligible, which only looks like an operator's doing.
	for _, m := range c.cloud.listable {
		if g := report.Group(m.Group()); g != nil && m.Node != nil && mistakable(m) &&
			slices.ContainsFunc(g.Servers, func(s status.Server) bool { return s.Name == m.Name && s.Phase == fleet.Cordoned }) {
			c.uncordon(m)
		}
	}
	// The node that status names may be that of a twin which has gone.
	for _, group := range report.Groups {
		for _, s := range group.Servers {
			i := slices.IndexFunc(c.Nomad.nodes, func(n *Node) bool { return n.ID == s.NodeID && !n.Machine.Exists() })
			switch m := c.cloud.byID[s.ID]; {
			case s.Phase != fleet.Cordoned:
			case i >= 0:
				c.uncordon(c.Nomad.nodes[i].Machine)
			case s.NodeID == "" && m != nil && m.Exists() && m.Node == nil && mistakable(m):
				c.story.tell("an operator deletes %s, which never joined and has inherited a cordon", m.Name)
				m.Vanish()
			}
		}
	}
	// A twin that never joined passes for a server whose node is down, which repair_after = "0s" leaves to the operator.
	for _, m := range slices.Clone(c.cloud.listable) {
		g, set := report.Group(m.Group()), c.config.Group(m.Group())
		if g == nil || set == nil || set.RepairAfter != 0 || !m.Exists() || m.Node != nil || !mistakable(m) {
			continue
		}
		if slices.ContainsFunc(g.Servers, func(s status.Server) bool { return s.Name == m.Name && s.Phase == fleet.Broken && s.NodeID != "" }) {
			_ = c.give(status.Command{Kind: status.Repair, Target: m.ID})
		}
	}
	for _, command := range advised(allProblems(report)) {
		given[command]++
		if given[command] <= 10 {
			_ = c.give(command)
		}
	}
}

func has(group *status.Group, kind status.ProblemKind) bool {
	return slices.ContainsFunc(group.Problems, func(p status.Problem) bool { return p.Kind == kind })
}

func limited(group *status.Group, limits ...status.Limit) bool {
	return slices.ContainsFunc(group.LimitedBy, func(l status.Limit) bool { return slices.Contains(limits, l) })
}

// amiss says what is not as it should be; empty when all is.
func (c *chaos) amiss(report *status.Report) string {
	for _, g := range c.setup.groups {
		group := c.config.Group(g.name)
		if c.runner.DryRun || group.DryRun {
			continue
		}
		machines, reported := c.cloud.Machines(g.name), report.Group(g.name)
		if has(reported, status.ProblemMatch) && slices.ContainsFunc(machines, c.holdsUpNamesakes) {
			continue
		}
		for _, m := range machines {
			if amiss := c.amissWith(m, group, reported); amiss != "" {
				return m.Name + " " + amiss
			}
		}
		if amiss := c.amissInSize(machines, group, reported); amiss != "" {
			return fmt.Sprintf("%s has %d servers %s (%s %v)", g.name, len(machines), amiss, reported.Reason, reported.Blockers)
		}
	}
	for _, node := range c.Nomad.nodes {
		m := node.Machine
		orphaned := func(other *Machine) bool { return other.Name == m.Name && c.checker.about(other).orphaned }
		if !m.Exists() && m.group.Nomad.Purge && !slices.ContainsFunc(m.cloud.ledger, orphaned) {
			return "the node of " + m.Name + " has not been purged"
		}
	}
	for _, balancer := range c.config.Balancers {
		if b := c.cloud.Balancers[balancer.Name]; !c.runner.DryRun && (b.Missing || len(b.Differences) > 0) && !c.config.Group(balancer.Name[len("lb-"):]).DryRun {
			return balancer.Name + " is not as described"
		}
	}
	return ""
}

// holdsUpNamesakes reports whether the server cannot leave, and so keeps those that may have its node.
func (c *chaos) holdsUpNamesakes(m *Machine) bool {
	return c.cloud.NoAddresses && len(m.Namesakes()) > 0 && (!c.mayLeave(m) || c.capped())
}

func (c *chaos) amissWith(m *Machine, group *config.Group, reported *status.Group) string {
	outdated := m.Labels[fleet.LabelReplace] != "" || group.Replace.OnChange && m.Labels[fleet.LabelSpec] != "" && m.Image != image(group)
	room := len(c.cloud.Machines(group.Name)) < group.Max+group.Replace.Surge && !c.capped()
	switch {
	case !m.Leaving.IsZero():
		return "is still marked as leaving"
	case len(m.Namesakes()) > 0 && c.mayLeave(m) && c.mayLeave(m.Namesakes()[0]) && !c.capped():
		return "still has a namesake"
	case m.Status != fleet.Running:
		return "is still " + string(m.Status)
	case m.Node != nil && !m.Node.eligible:
		return "is left with its node ineligible"
	case !m.Works():
		return "is still billed, with no node that is ready"
	case len(group.Balancers) > 0 && !m.In(group.Balancers[0]):
		return "is not in its balancer"
	case outdated && c.mayLeave(m) && room && !limited(reported, status.LimitNoFit, status.LimitCeiling):
		return "has not been replaced"
	}
	return ""
}

func (c *chaos) amissInSize(machines []*Machine, group *config.Group, reported *status.Group) string {
	size, wanted := len(machines), reported.Wanted
	if len(group.Policies) == 1 && group.Policies[0].Kind == config.Demand {
		wanted = min(max(int(math.Ceil(c.load[group.Name]/100)), group.Min), group.Max)
	}
	idle := !slices.ContainsFunc(c.Nomad.jobs, func(j *job) bool { return j.Type != fleet.System && j.Count > 0 })
	if len(group.Policies) == 1 && group.Policies[0].Kind == config.Allocation && idle {
		wanted = group.Min
	}
	// A replacement whose old server cannot leave is outside the size.
	stuck := reported.Roll != nil && (size <= wanted && c.capped() || slices.ContainsFunc(machines, func(m *Machine) bool { return !c.mayLeave(m) }))
	// The one server that may go can be the large one that an allocation policy's target depends on.
	mixed := slices.ContainsFunc(machines, func(m *Machine) bool { return m.Type != machines[0].Type })
	needed := mixed && slices.ContainsFunc(reported.Blockers, func(h status.Blocker) bool { return strings.Contains(h.Detail, "would be over the target") })
	switch {
	case reported.Size != size && !stuck:
		return fmt.Sprintf("and reports %d", reported.Size)
	case size < wanted && !c.capped():
		return fmt.Sprintf("of the %d wanted", wanted)
	case size > wanted && !stuck && !needed && group.ScaleIn.Enabled && slices.ContainsFunc(machines, c.mayLeave):
		return fmt.Sprintf("for the %d wanted", wanted)
	case size < group.Max && !c.capped() && c.waitsFor(group) != "":
		return "while the job " + c.waitsFor(group) + " waits for another"
	}
	return ""
}

// mayLeave reports whether nothing at all stands in the way of removing the server.
func (c *chaos) mayLeave(m *Machine) bool {
	return m != c.checker.self && (m.Node == nil || !m.Node.hasAllocations())
}

// capped reports whether the account's caps may leave no room for one more server.
func (c *chaos) capped() bool {
	const highestPrice = 0.021
	account, servers, cost := c.config.Cloud("hetzner"), 1, highestPrice
	for _, m := range c.cloud.listable {
		if m.Exists() && c.cloud.owns(&m.Server) {
			offer := c.cloud.Offers[m.Choice()]
			servers, cost = servers+1, cost+offer.Price.Hourly+offer.IPv4.Hourly
		}
	}
	return account.MaxServers != nil && servers > *account.MaxServers || account.MaxHourlyCost != nil && cost > *account.MaxHourlyCost-1e-9
}

// waitsFor names a waiting job that any new server of a group with an allocation policy would take.
func (c *chaos) waitsFor(group *config.Group) string {
	if group.Policies[0].Kind != config.Allocation {
		return ""
	}
	for _, j := range c.Nomad.jobs {
		traits := fleet.Traits{Pool: group.Nomad.NodePool, Class: group.Nomad.NodeClass}
		if j.missing() > 0 && j.suits(&traits) && j.CPU <= 4000 && j.MemoryMB <= 3000 {
			return j.Name
		}
	}
	return ""
}
