package sim

import (
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

// longUnlisted is the longest that a change in the cloud may go unseen while removals start.
const longUnlisted = 10 * time.Minute

// checkChoice is called when a server is marked as leaving.
func (k *checker) checkChoice(m *Machine, group *config.Group, asked bool) {
	d := k.about(m)
	if k.before(d.claimed) && m.Status == fleet.Running && (!mistakable(m) || m.Node.draining()) {
		k.fail(onlyOurs, "%s was chosen to leave though an operator had marked its node ineligible", m.Name)
	}
	if m.Node != nil && !m.Node.draining() {
		// From here on the cordon looks like our own.
		d.claimed = time.Time{}
	}
	if m == k.self {
		k.fail(noWorkLost, "%s was chosen to leave though the daemon runs on it", m.Name)
	}
	report := k.group(group.Name)
	if report.Pause != nil && k.before(report.Pause.Since) {
		k.fail(otherRules, "%s was chosen to leave while its group was paused", m.Name)
	}
	for _, read := range k.taskStart().failing {
		if read.cloud == m.cloud || read.op == OpNomad && group.Nomad.Enabled {
			k.fail(blindCareful, "%s was chosen to leave while the read %q was failing", m.Name, read.op)
		}
	}
	if m.Works() && k.faultless(m) && !asked {
		k.checkSurplus(m, group)
	}
}

// checkSurplus is called when a sound server is chosen to leave.
func (k *checker) checkSurplus(m *Machine, group *config.Group) {
	report := k.group(group.Name)
	billed, staying, rolling := 0, 0, false
	for _, other := range m.cloud.ledger {
		if other.Group() != group.Name || !other.Exists() && k.world.now.Sub(other.Gone) > longUnlisted {
			continue
		}
		billed++
		rolling = rolling || other.Labels[fleet.LabelReplaces] != "" || other != m && other.Name == m.Name
		// A mark that is being taken back, or was left by a kill, removes nothing.
		serves := k.shownAs(other, fleet.Serving) && (k.before(other.Leaving) || other.Node != nil && other.Node.schedulable())
		if other != m && other.Deleted.IsZero() && (other.Leaving.IsZero() || serves) {
			staying++
		}
	}
	// Of an old server and its replacement, only one counts in the size.
	paired := k.successors(m) > 0 || slices.ContainsFunc(m.cloud.Machines(group.Name), func(old *Machine) bool {
		return old.ID == m.Labels[fleet.LabelReplaces]
	})
	makesRoom := staying >= group.Min && k.standsInTheWay(m)
	// A new scaler may not have been shown the last marks of the one before.
	if staying < min(report.Wanted, k.wantedNow(group)) && !paired && !makesRoom && k.taskStart().listed[m.cloud].After(k.process.started) {
		k.fail(carriesOn, "%s was chosen to leave, which keeps %d of the %d that are wanted", m.Name, staying, report.Wanted)
	}
	if report.Pin != nil || billed > group.Max || rolling {
		return
	}
	for _, policy := range group.Policies {
		keeps := policy.Kind != config.Ceiling && (policy.Kind != config.Threshold || policy.Below != nil)
		if keeps && slices.Contains(k.taskStart().failing, source{op: OpQuery, query: policy.Query}) {
			k.fail(blindCareful, "%s was chosen to leave while the policy %s had no reading", m.Name, policy.Name)
		}
	}
	if !group.ScaleIn.Enabled {
		k.fail(otherRules, "%s was chosen to leave though scale_in is not enabled", m.Name)
	}
}

// standsInTheWay reports whether a recent read showed pending allocations while the server had none.
func (k *checker) standsInTheWay(m *Machine) bool {
	return m.Node != nil && slices.ContainsFunc(k.nomadReads, func(r nomadRead) bool {
		return len(r.cluster.Pending) > 0 && slices.ContainsFunc(r.cluster.Nodes, func(node *fleet.Node) bool {
			return node.ID == m.Node.ID && !slices.ContainsFunc(node.Allocs, func(a fleet.Alloc) bool { return !a.TaskGroup.Type.PerNode() })
		})
	})
}

// wantedNow may be less than when the running task began, so that later choices have overtaken its own.
func (k *checker) wantedNow(group *config.Group) int {
	if !k.runner.Running() {
		return group.Min
	}
	return k.runner.Report().Group(group.Name).Wanted
}

func (k *checker) checkDrain(request *fleet.DrainRequest, m *Machine, group *config.Group) {
	node, rules, named := m.Node, group.ScaleIn, m
	if twin := m.cloud.byID[request.Mark.ServerID]; twin != nil && twin.Name == m.Name && (mistakable(m) || !m.Exists()) {
		named = twin
	}
	switch {
	case named.Leaving.IsZero():
		k.fail(carriesOn, "%s was drained without its mark", m.Name)
	case request.Mark.Owner != k.world.config.Name || request.Mark.ServerID != named.ID || request.Mark.Removal != named.Labels[fleet.LabelLeaving]:
		k.fail(carriesOn, "the drain of %s does not name its removal: %+v", m.Name, request.Mark)
	case node.draining() && node.drain.Mark == request.Mark && node.hasAllocations():
		k.fail(otherRules, "the drain of %s was sent again, which moves its deadline", m.Name)
	case request.Deadline != 0 && (rules.DrainDeadline == 0 || request.Deadline < rules.DrainDeadline):
		k.fail(noWorkLost, "the drain of %s has a deadline of %s, not the operator's", m.Name, request.Deadline)
	case k.before(k.blinded):
		k.fail(blindCareful, "%s was drained while the token was blind", m.Name)
	}
	for _, a := range node.allocs {
		if a.job.Type == fleet.Batch && !a.stopping && !rules.StopBatch && request.Deadline != 0 && k.before(a.placed) {
			k.fail(noWorkLost, "the drain of %s has a deadline that can stop the batch job %s", m.Name, a.job.Name)
		}
	}
	if d := k.about(m); !node.draining() {
		d.displaced, d.unplaced = nil, time.Time{}
		for _, a := range node.allocs {
			if a.job.Type == fleet.Service && !a.stopping {
				d.displaced = append(d.displaced, a.job)
			}
		}
	}
	k.respectProtection(m, "drained")
	k.respectBalancers(m, group, "drained")
	if k.notSince(k.about(m).handled) && k.notSince(node.since) && node.status == fleet.NodeReady && !k.hasFitted(node) {
		k.fail(noWorkLost, "%s was drained though its allocations do not fit on the nodes that stay", m.Name)
	}
}

func (k *checker) respectProtection(m *Machine, done string) {
	d := k.about(m)
	since := d.serverProtected
	if done == "drained" && !since.IsZero() {
		// Only a delete must read the server afresh.
		since = since.Add(longUnlisted)
	}
	// A label goes with its server, whose dead node a namesake may be taken to own.
	protected := k.before(since) && m.Exists() || k.before(d.nodeProtected) || m == k.self
	if m.Node != nil {
		protected = protected || slices.ContainsFunc(m.Node.allocs, func(a *alloc) bool {
			return a.job.Protected && !a.stopping && k.before(a.placed)
		})
	}
	if protected {
		k.fail(noWorkLost, "%s was %s though it is protected", m.Name, done)
	}
}

func (k *checker) respectBalancers(m *Machine, group *config.Group, done string) {
	if m.Status != fleet.Running || m.Node != nil && (m.Node.status != fleet.NodeReady || !k.notSince(m.Node.since)) {
		return
	}
	for _, balancer := range k.world.task.config.Balancers {
		s, seated := m.seats[balancer.Name]
		switch {
		case !seated || !slices.Contains(group.Balancers, balancer.Name) || m.cloud.Balancers[balancer.Name].Missing:
		case m.In(balancer.Name):
			k.fail(noWorkLost, "%s was %s while it was a member of %s", m.Name, done, balancer.Name)
		case k.world.now.Sub(s.from) < balancer.ConnectionGrace:
			k.fail(noWorkLost, "%s was %s only %s after it left %s", m.Name, done, k.world.now.Sub(s.from), balancer.Name)
		}
	}
}

func (k *checker) checkDelete(m *Machine, group *config.Group) {
	if m.Status != fleet.Running && m.Status != fleet.Starting && m.Status != fleet.Off {
		return
	}
	if !k.readAfresh(OpGet, m.Name) {
		k.fail(onlyOurs, "%s was deleted without a fresh read of it", m.Name)
	}
	k.respectProtection(m, "deleted")
	if m.Node != nil && len(m.Node.volumes) > 0 && !group.ScaleIn.DeleteVolumes && !k.about(m).givenUp {
		k.fail(noWorkLost, "%s was deleted with the volume %s on it", m.Name, m.Node.volumes[0])
	}
	if d := k.about(m); !k.notSince(d.handled) || m.Status == fleet.Off && mistakable(m) {
		d.orphaned = true
	}
	k.respectBalancers(m, group, "deleted")
	node, marked := m.Node, !m.Leaving.IsZero()
	switch {
	case m.Status == fleet.Off:
		neverJoined := node == nil && k.world.now.Sub(m.Created) >= group.JoinTimeout
		broken := m.since
		if node != nil && node.status != fleet.NodeReady && node.since.Before(broken) {
			broken = node.since
		}
		if chosenFirst := marked && m.Leaving.Before(broken); !neverJoined && !chosenFirst {
			k.checkRepair(m, group, broken)
		}
	case !group.Nomad.Enabled:
		if !marked && m.Status == fleet.Running && k.before(m.since) {
			k.fail(noWorkLost, "%s was deleted without having been chosen to leave", m.Name)
		}
	case node == nil || !k.before(node.registered):
		k.about(m).orphaned = true
		if age := k.world.now.Sub(m.Created); !marked && age < group.JoinTimeout {
			k.fail(otherRules, "%s was given only %s to join", m.Name, age)
		}
	case node.status == fleet.NodeDown && k.before(node.since):
		k.checkDownDelete(m, group)
	case k.notSince(node.since) && k.notSince(k.about(m).handled):
		k.checkWorkingDelete(m, group)
	}
}

func (k *checker) checkRepair(m *Machine, group *config.Group, broken time.Time) {
	if waited := k.world.now.Sub(broken); (group.RepairAfter == 0 || waited < group.RepairAfter) && !k.about(m).givenUp {
		k.fail(noWorkLost, "%s was deleted after being broken for %s, with a repair_after of %s", m.Name, waited, group.RepairAfter)
	}
}

func (k *checker) checkDownDelete(m *Machine, group *config.Group) {
	node := m.Node
	k.respectOperator(m, "repaired")
	lost := node.ended[fleet.Service].Equal(node.since) || node.ended[fleet.Batch].Equal(node.since)
	if !m.Leaving.IsZero() && m.Leaving.Before(node.since) && !lost {
		return
	}
	k.checkRepair(m, group, node.since)
	nodes, down := 0, 0
	for _, other := range m.cloud.ledger {
		if other.Group() != group.Name || other.Node == nil || !other.Exists() && k.world.now.Sub(other.Gone) > longUnlisted {
			continue
		}
		nodes++
		if n := other.Node; other.Status == fleet.Running && n.status == fleet.NodeDown &&
			k.about(other).serverProtected.IsZero() && k.about(other).nodeProtected.IsZero() && k.world.now.Sub(k.about(other).unprotected) > longUnlisted &&
			!k.about(other).held && k.notSince(k.about(other).handled.Add(time.Minute)) && n.since.After(k.resumed) && k.before(n.since.Add(time.Minute)) {
			down++
		}
	}
	if down >= 2 && 3*down > nodes && node.since.After(k.resumed) {
		k.fail(blindCareful, "%s was repaired while %d of its group's %d nodes were down", m.Name, down, nodes)
	}
}

func (k *checker) checkWorkingDelete(m *Machine, group *config.Group) {
	node, rules, d := m.Node, group.ScaleIn, k.about(m)
	k.respectOperator(m, "deleted")
	emptied := later(node.ended[fleet.Service], node.ended[fleet.Batch])
	if !rules.IgnoreSystemJobs {
		emptied = later(emptied, node.ended[fleet.System])
	}
	busy := slices.IndexFunc(node.allocs, func(a *alloc) bool { return a.job.Type != fleet.System || !rules.IgnoreSystemJobs })
	switch {
	case node.status != fleet.NodeReady:
		k.fail(noWorkLost, "%s was deleted while its node was %s", m.Name, node.status)
	case node.eligible || node.draining():
		k.fail(noWorkLost, "%s was deleted while its node was eligible or still draining", m.Name)
	case busy >= 0:
		k.fail(noWorkLost, "%s was deleted with the job %s on it", m.Name, node.allocs[busy].job.Name)
	case len(node.lingering) > 0:
		k.fail(noWorkLost, "%s was deleted while a task of %s lived", m.Name, node.lingering[0].job.Name)
	case k.world.now.Sub(emptied) < rules.Settle:
		k.fail(noWorkLost, "%s was deleted only %s after its node emptied", m.Name, k.world.now.Sub(emptied))
	case d.lacksAnAllocation() && k.before(d.unplaced) && !d.unplaced.After(emptied.Add(rules.Settle)):
		k.fail(noWorkLost, "%s was deleted though the allocations that it gave up have found no place", m.Name)
	case !k.readAfresh(OpNode, node.ID) && !k.readAfresh(OpNomad, ""):
		k.fail(noWorkLost, "%s was deleted without a fresh read of its node", m.Name)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
