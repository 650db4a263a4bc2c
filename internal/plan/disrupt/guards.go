package disrupt

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// longestReboot is for how long a broken server may yet come back.
const longestReboot = 6 * time.Hour

// guard is one reason why a server may not be removed.
type guard struct {
	name string
	// exempt are the causes that it does not bind. Its other exceptions stand in its check.
	exempt []Cause
	// then is what a refusal does to a removal that has begun, unless the refusal says otherwise.
	then Effect
	// routine says that a refusal never becomes a problem, and a cancellation brings no rest.
	routine bool
	check   func(*Gate, *Disruption) *Refusal
}

// guards are all the safety rules of a removal. They are run on every pass until the
// delete, and a test holds the table in docs/removals.md to this one.
var guards = []guard{
	{name: "protected", then: Cancel, routine: true, check: notProtected},
	{name: "paused", then: Wait, routine: true, check: notPaused},
	{name: "inputs", then: Wait, routine: true, check: inputsFresh},
	{name: "needed", exempt: []Cause{Repair, Decommission, Asked, Undo}, then: Cancel, routine: true, check: notNeeded},
	{name: "outage", exempt: []Cause{Decommission, Forced}, then: Cancel, routine: true, check: noOutage},
	{name: "traffic", exempt: []Cause{Decommission}, then: Wait, routine: true, check: takesNoTraffic},
	{name: "buy back", exempt: []Cause{Decommission, Forced, Undo}, then: Cancel, routine: true, check: couldBeBoughtBack},
	{name: "working", exempt: []Cause{Repair, Decommission, Asked}, then: Cancel, check: enoughStay},
	{name: "trial", exempt: []Cause{Repair, Decommission, Asked, Drift, Undo}, then: Go, routine: true, check: noNewcomerNeedsIt},
	{name: "rest", exempt: []Cause{Repair, Asked}, then: Go, check: rested},
	{name: "stranded", exempt: []Cause{Repair, Decommission, Asked, Undo}, then: Cancel, check: servicesCanStart},
	{name: "volume", then: Cancel, check: noVolume},
	{name: "system jobs", exempt: []Cause{Repair, Decommission, Undo}, then: Go, check: systemJobsCarryOn},
	{name: "set-up", exempt: []Cause{Repair, Decommission, Undo}, then: Go, check: setUpCarriesOn},
	{name: state.MigrateGuard, exempt: []Cause{Repair}, then: Wait, check: canMigrate},
	{name: "fit", exempt: []Cause{Repair}, then: Cancel, check: fitsElsewhere},
	{name: "batch", exempt: []Cause{Repair}, then: Wait, routine: true, check: batchDone},
	{name: "moved", exempt: []Cause{Repair}, then: Wait, check: healthyElsewhere},
	{name: "empty", exempt: []Cause{Repair}, then: Wait, routine: true, check: drainedAndEmpty},
	{name: "namesakes", then: Wait, routine: true, check: namesakesMayGo},
	{name: "step", exempt: []Cause{Repair, Decommission}, then: Go, routine: true, check: withinStep},
	{name: "cloud", then: Wait, routine: true, check: cloudReady},
}

// A server that an operator has cordoned is never proposed, and its removal ends with its phase.
func notProtected(_ *Gate, d *Disruption) *Refusal {
	switch s := d.Remove; {
	case s.Protected != "":
		return &Refusal{Limit: status.LimitProtected, Own: true, Why: "it is protected: " + s.Protected}
	case s.WasProtected != "" && !s.Memory.Condemned:
		return &Refusal{Limit: status.LimitProtected, Own: true, Why: s.WasProtected, Reported: true}
	}
	return nil
}

func notPaused(_ *Gate, d *Disruption) *Refusal {
	if d.Pause == nil || d.draining() {
		return nil
	}
	return &Refusal{Limit: status.LimitPaused, Why: "the group is paused", Whole: true}
}

func inputsFresh(_ *Gate, d *Disruption) *Refusal {
	if d.Remove.Memory.Failure == memory.CreateFailed {
		return nil
	}
	why := d.HealthUnknown()
	switch {
	case why != "" || d.begun():
	case d.Account.Err != nil:
		why = d.Cloud + " cannot be listed (" + d.Account.Err.Error() + ")"
	case d.Cause == Repair || d.Cause == Decommission:
	case d.ImageUnknown() && slices.ContainsFunc(d.Servers, func(s *state.Server) bool { return d.Memory.Servers[s.Marks.Replaces] != nil }):
		why = "the catalog of " + d.Cloud + " does not name the newest image, and a rolling replacement is under way"
	case !d.shrinks():
	default:
		for _, rule := range d.Policies {
			if reading := d.State.Answer(rule.Query); reading.Err == nil && reading.Stale {
				return &Refusal{Why: "a removal waits for a new reading of " + rule.Name, Whole: true}
			}
		}
	}
	if why == "" {
		return nil
	}
	return &Refusal{Limit: status.LimitNoReading, Why: why, Whole: true}
}

func notNeeded(gate *Gate, d *Disruption) *Refusal {
	switch s := d.Remove; {
	case !d.begun() || d.Pause != nil:
		return nil
	case !d.ScaleIn.Enabled && d.Cause != Drift && len(s.Namesakes) == 0 && !d.draining():
		return &Refusal{Why: "scale_in.enabled is false"}
	case d.ScaleIn.Select == config.Empty && s.Phase == fleet.Leaving && s.Outdated == "" && !s.Node.Idle():
		return &Refusal{Why: `it has allocations, and scale_in.select is "empty"`} // Nomad placed one between the choice and the mark
	case s.Outdated != "" && (!s.Works() || s.Replacement != nil), gate.without(d).size >= d.keep():
		return nil
	}
	return &Refusal{Why: "it is wanted again: " + d.Target.Why}
}

func noOutage(gate *Gate, d *Disruption) *Refusal {
	s, why := d.Remove, d.Outage
	// Only other settings, or a server that an operator wants replaced, may be the cure.
	noCure := d.shrinks() || d.Cause == Asked && s.Works() || d.Cause == Drift && d.Step != Buy && !s.Drifted && !s.Urgent
	if why == "" && d.ChecksFailing != "" && noCure {
		why = "every member of balancer " + d.ChecksFailing + " fails its checks"
	}
	excused := d.Cause == Repair && (s.NeverJoined() || s.Memory.Failure == memory.CreateFailed || s.Memory.Excused)
	if why == "" || excused || d.draining() || d.Cause == Repair && s.Memory.Failure == memory.Off && offMayGo(gate, d) {
		return nil
	}
	return &Refusal{Limit: status.LimitOutage, Why: why, Whole: d.Cause != Repair}
}

// placeComesFree reports whether another of the group's servers is being repaired or deleted.
func (gate *Gate) placeComesFree(g *state.Group) bool {
	return gate.tally(g).repairing || slices.ContainsFunc(g.Servers, func(s *state.Server) bool { return s.Phase == fleet.Deleting })
}

// offMayGo lets servers that are off go one at a time: once none is missed, or to make room once all that were bought work.
func offMayGo(gate *Gate, d *Disruption) bool {
	if gate.placeComesFree(d.Group) {
		return false
	}
	last := d.Memory.OffDeleted
	replaced := last.IsZero() || slices.ContainsFunc(d.Servers, func(s *state.Server) bool {
		return s.Works() && !s.Created.Before(last) && d.Now.After(d.SettledAt(s))
	})
	// The power may yet return, and new servers may fail in ways that nothing shows.
	missed := d.Target.Held > 0 && (d.Remove.Memory.Waited < longestReboot || d.Established < max(1, d.Target.Wanted))
	return !missed || replaced && gate.supply.Full(d.Group) && !slices.ContainsFunc(d.Servers, func(s *state.Server) bool {
		return !s.Works() && (s.Phase.InSize() || s.NeverJoined())
	})
}

// Nomad may be the one at fault, so other signs of life in a broken server count for more.
func takesNoTraffic(_ *Gate, d *Disruption) *Refusal {
	s := d.Remove
	if d.Cause != Repair || s.Status != fleet.Running || s.Memory.Excused {
		return nil
	}
	for _, b := range d.LoadBalancers {
		if b.Health[s.ID] == fleet.Healthy {
			return &Refusal{Limit: status.LimitOutage, Why: "it is healthy in balancer " + b.Name, Reported: true}
		}
	}
	if s.Node != nil {
		for _, node := range d.State.Nomad.Cluster.Nodes {
			if node.Status == fleet.NodeReady && slices.ContainsFunc(node.Addresses, s.HasAddress) && d.State.ServerOf[node] == nil && !node.Idle() {
				return &Refusal{Limit: status.LimitOutage, Why: "node " + node.Name + " has its address, and runs allocations", Reported: true}
			}
		}
	}
	if over := s.Memory.Answered.Add(d.RepairAfter); d.Now.Before(over) && !s.Memory.Answered.IsZero() {
		return &Refusal{Limit: status.LimitOutage, Why: "it was healthy in a balancer less than repair_after ago", Until: over}
	}
	return nil
}

func couldBeBoughtBack(gate *Gate, d *Disruption) *Refusal {
	switch s := d.Remove; {
	case d.IsCluster():
		return nil
	case d.Cause == Drift && d.Step == Mark && !d.begun() && s.Replacement == nil && !s.Duplicate && !gate.supply.DeleteMakesRoom(d.Group, s):
		return noRoomEvenWithout()
	case !worthKeeping(gate, d):
		return nil
	}
	refusal := cmp.Or(newServersFail(d), newServersInDoubt(gate, d))
	switch batch := batchHasCompleted(d); {
	case refusal == nil && batch != nil:
		return batch
	case d.Cause != Repair:
	case refusal != nil:
		refusal.Reported, refusal.Test = true, false
	case gate.supply.Full(d.Group) && !gate.supply.DeleteMakesRoom(d.Group, d.Remove):
		return noRoomEvenWithout()
	case awaitsReplacement(gate, d) && d.Size < d.Target.Wanted && gate.supply.Capped(d.Group):
		// Others may have taken the account over its quota, so its place may not come free.
		return &Refusal{Reported: true, Why: "the cloud's quota or a cap has let no new server be bought beside it"}
	case awaitsReplacement(gate, d):
		return &Refusal{Why: "no new server has been proven in its place yet"}
	case len(d.missedBy()) > 0:
		return &Refusal{Limit: status.LimitUnhealthy, Reported: true, Why: "a service that it could run is short of healthy allocations"}
	case slices.ContainsFunc(d.Servers, d.isSmallerSuccessor):
		return &Refusal{Why: "a server that was bought since is too small for a job that it can run"}
	}
	return refusal
}

func noRoomEvenWithout() *Refusal {
	return &Refusal{Reported: true, Why: "a cap would leave the group no room for a new server even without it"}
}

// batchHasCompleted holds a roll or a repair while a batch job has only failed on a new server, even if too seldom to blame that.
func batchHasCompleted(d *Disruption) *Refusal {
	old := d.Remove
	justBack := d.Cause == ScaleIn && !old.Proven && d.Now.Sub(old.Memory.Down) < d.JoinTimeout+d.Trial // once it is proven, the new one leaves first
	if held := d.Cause == Repair || d.Cause == Drift && old.Works() || justBack; !held || d.begun() || old.FailedBatch != "" {
		return nil
	}
	for _, s := range d.Servers {
		blamed := s == old.Replacement && s.Shortfall != "" // the set-up guard stops the roll
		if s.FailedBatch != "" && s.Works() && s.Outdated == "" && !blamed {
			refusal := unhealthy("the batch job %s has failed on %s, and has yet to complete there", s.FailedBatch, s.Name)
			refusal.Reported, refusal.Retry = true, true
			return refusal.expected(d.Now.Sub(s.Created) < 2*fleet.FailedWithin)
		}
	}
	return nil
}

// isSmallerSuccessor goes by what has run lately, since a job may be at zero just when the server breaks.
func (d *Disruption) isSmallerSuccessor(s *state.Server) bool {
	return s.Works() && !s.Created.Before(d.Remove.Memory.Since.Add(-d.JoinTimeout)) && d.isTooSmall(s)
}

func (d *Disruption) isTooSmall(s *state.Server) bool {
	return d.Remove.Node != nil && s.Node != nil && d.Memory.NeedsBetween(s.Node.Allocatable.MemoryMB, d.Remove.Node.Allocatable.MemoryMB)
}

// missedBy returns the services that the server could run, and that are short of healthy allocations.
func (d *Disruption) missedBy() (short []fleet.Pending) {
	if d.Remove.Node == nil {
		return nil
	}
	for _, job := range d.State.Nomad.Cluster.TaskGroups {
		tally, one := d.State.Jobs[job.Key], fleet.Pending{TaskGroup: job, Count: 1}
		if !job.Type.Moves() || tally.Healthy >= job.Count || !fit.Suits(d.Remove.Node, one) {
			continue
		}
		// One that is healthy nowhere, though a server as old as this one could run it, is itself at fault.
		if tally.Healthy > 0 || tally.Pending > 0 || !slices.ContainsFunc(d.Servers, func(s *state.Server) bool {
			return s.Works() && s.Node != nil && !d.isLater(s) && fit.Suits(s.Node, one)
		}) {
			short = append(short, one)
		}
	}
	return short
}

// isLater reports whether a server was bought so long after this one that it may differ.
func (d *Disruption) isLater(s *state.Server) bool {
	return s.Created.Sub(d.Remove.Created) > time.Hour
}

// awaitsReplacement reports whether a short group has room for a server that has yet to show whether new ones can be had.
func awaitsReplacement(gate *Gate, d *Disruption) bool {
	awaited := func(s *state.Server) bool { return s.Standing == state.Awaited || s.Standing == state.Promising }
	return d.Established < d.Target.Wanted && !placeIsNeeded(gate, d) && (d.Size < d.Target.Wanted || slices.ContainsFunc(d.Servers, awaited))
}

// placeIsNeeded reports whether a short group can buy only after a delete. None helps against an unknown price.
func placeIsNeeded(gate *Gate, d *Disruption) bool {
	return gate.supply.Full(d.Group) && gate.supply.DeleteMakesRoom(d.Group, d.Remove) && (d.Size < d.Min || !gate.supply.CappedAtMin(d.Group, d.Remove))
}

// worthKeeping reports whether a server is better than none. A broken one may yet come back, unless it is in the way.
func worthKeeping(gate *Gate, d *Disruption) bool {
	s, m := d.Remove, d.Remove.Memory
	if d.Cause == Repair {
		// The place of one is enough to try new servers in.
		inTheWay := placeIsNeeded(gate, d) && !slices.ContainsFunc(d.Servers, d.beingTried) && !gate.placeComesFree(d.Group)
		outlived := !m.IsNew() || m.Since.Sub(s.Created) >= memory.LongestJoinBackoff
		return m.WasProven && outlived && !m.Condemned && !m.Excused && m.Waited < longestReboot && !inTheWay
	}
	useless := d.LongFlawed(s) && (d.shrinks() || s.Faulty())
	// A sick server may recover, so a halted roll gives up no more of them, unless its operator asks.
	halted := d.Cause == Drift && d.Halted != "" && !s.Urgent
	return (!useless || halted) && !d.draining()
}

// beingTried reports whether a server has yet to show that new ones are of use.
func (d *Disruption) beingTried(s *state.Server) bool {
	if s.Protected != "" || s.Phase == fleet.Cordoned {
		return false
	}
	noUseTo := func(one fleet.Pending) bool { return !s.Node.ServesWell() || !fit.Suits(s.Node, one) }
	return s.Standing != state.Established ||
		s.Works() && s.Created.After(d.Remove.Created) && d.InFirstDay(s) && (d.isTooSmall(s) || d.isLater(s) && slices.ContainsFunc(d.missedBy(), noUseTo))
}

const noneInItsPlace = ", so no new server could take its place"

func newServersFail(d *Disruption) *Refusal {
	switch m := d.Memory; {
	case len(d.OnSale()) == 0 && d.Account.CatalogErr != nil:
		return &Refusal{Limit: status.LimitNoReading, Why: "the catalog of " + d.Cloud + " cannot be read (" + d.Account.CatalogErr.Error() + ")", Then: Wait, Reported: true}
	case len(d.OnSale()) == 0:
		return &Refusal{Why: "the group's settings have a mistake" + noneInItsPlace}
	case m.RollStopped != "":
		return &Refusal{Limit: status.LimitRollStopped, Why: "the rolling replacement has stopped" + noneInItsPlace}
	case d.swapFailed():
		return &Refusal{Why: "a cheaper server has failed"}
	case d.Halted != "" && d.Halted != d.Remove.Name:
		return &Refusal{Limit: status.LimitRollStopped, Why: "the earlier replacement " + d.Halted + " no longer works" + noneInItsPlace}
	case m.JoinsFailing():
		return &Refusal{Limit: status.LimitJoinFailures, Why: "new servers are failing" + noneInItsPlace, Test: true}
	case m.CrashesOfNew() != "" && !d.Remove.Suspect && !d.Remove.Memory.Kills():
		return &Refusal{Limit: status.LimitUnhealthy, Why: m.CrashesOfNew(), Reported: true, Retry: true}
	}
	return nil
}

// A doubt holds back only the start of a removal that the daemon has chosen, and that gets no replacement first.
func newServersInDoubt(gate *Gate, d *Disruption) *Refusal {
	s, m := d.Remove, d.Memory
	makesRoom := d.Cause == MakeRoom && gate.outOfRoom(d.Group) && !gate.supply.CappedAtMin(d.Group, s)
	if d.begun() || s.Replacement != nil || s.Duplicate || d.Step == Buy || d.Cause == Asked || makesRoom {
		return nil
	}
	refusal := &Refusal{Reported: true, Test: d.shrinks()}
	inStock := func(choice fleet.Choice) bool { return !d.Scarce(choice, time.Hour) }
	switch {
	case d.Now.Before(m.Doubt.Until):
		refusal.Why = m.Doubt.Why + ", and no new server has been proven since"
	case !slices.ContainsFunc(d.OnSale(), inStock) && d.Now.Sub(m.InStock) > 24*time.Hour:
		refusal.Limit, refusal.Why = status.LimitStock, "all of the group's types and locations are out of stock, and no new server has been proven since"
	case d.Cause == ScaleIn && gate.tally(d.Group).awaited != nil:
		return &Refusal{Why: "the new server " + gate.tally(d.Group).awaited.Name + " does not work yet", Expected: true, Whole: true}
	case d.shrinks() && gate.supply.CappedAtMin(d.Group, d.Remove):
		return &Refusal{Limit: status.LimitCost, Reported: true, Why: "max_hourly_cost is set and a price is unknown, so the group could not grow again"}
	default:
		return nil
	}
	if refusal.Test && makesRoomToTest(gate, d) {
		return nil
	}
	// Only the first test is part of a removal that goes well.
	return refusal.expected(m.Tests.Pause <= firstTestWait && slices.ContainsFunc(d.Servers, func(s *state.Server) bool {
		return (s.Testing() || s.NeverJoined()) && !s.Unlisted && d.Now.Sub(s.Created) < 2*memory.LongestJoinBackoff
	}))
}

// makesRoomToTest lets one server leave a group that has no room for a test server, and the next only once that could have been tried.
func makesRoomToTest(gate *Gate, d *Disruption) bool {
	const tryWithin = 15 * time.Minute
	return gate.without(d).size >= d.Size-1 && d.Now.Sub(d.Memory.ScaleIn) > tryWithin && gate.supply.AtLimit(d.Group) &&
		!slices.ContainsFunc(d.Servers, func(s *state.Server) bool {
			return s.Phase.Departing() || s.Standing != state.Established || s.Phase == fleet.Broken && d.InFirstDay(s)
		})
}

func enoughStay(gate *Gate, d *Disruption) *Refusal {
	s, next := d.Remove, d.Remove.Replacement
	left, keep := gate.without(d), d.keep()
	switch {
	case d.HealthUnknown() != "":
		return nil // the inputs guard has it wait
	case d.Cause == Undo && s.Replaces.Works() && s.Replaces.Phase == fleet.Serving && (left.working >= keep || d.undoesFailure() || s.Memory.Kills()):
		return nil
	case next != nil && !next.Works():
		return unhealthy("its replacement %s does not work yet", next.Name).expected(next.Memory.Broke.IsZero())
	case d.Cause == Drift && d.Step < Mark:
		return nil
	case d.Cause != Drift && !d.begun() && s.Memory.WasProven && !s.Proven && left.onTrial && left.proven < keep:
		// It has broken, and so leaves first, but not for servers that have shown even less.
		return &Refusal{Limit: status.LimitUnhealthy, Why: "new servers have not been working long enough", Whole: true, Expected: true}
	case !s.Works() && (d.begun() || failsForGood(d)):
		return nil
	case next != nil && !next.Proven && !d.draining():
		refusal := unhealthy("its replacement %s has not been working long enough", next.Name).expected(next.Memory.Broke.IsZero())
		refusal.Until = next.Memory.Working.Add(d.TrialOf(next))
		return refusal
	case !s.Works():
		return enoughMembersStay(gate, d)
	case left.working < keep:
		refusal := unhealthy("without it only %s would be working, and the group wants %d", text.Count(left.working, "server"), keep)
		if d.Step == Deregister && s.Inside != nil && s.Inside.Read.Settling {
			refusal.Then = Wait // some balancers forget every verdict while they take a member out
		}
		return refusal
	case left.proven < keep && s.Proven && next == nil && !d.draining():
		flapping := slices.ContainsFunc(d.Servers, func(s *state.Server) bool { return s.Works() && !s.Proven && !s.Memory.Broke.IsZero() })
		return unhealthy("without it only %s would have been working long enough, and the group wants %d", text.Count(left.proven, "server"), keep).expected(!flapping)
	}
	return nil
}

// failsForGood reports whether a server has passed no check for more than a moment, while its replacement, if any, has.
func failsForGood(d *Disruption) bool {
	const moment = 2 * time.Minute
	s, next := d.Remove, d.Remove.Replacement
	return d.Now.Sub(s.Memory.Answered) >= moment && (next == nil || next.Proven || s.Faulty() && next.Memory.Worked >= moment)
}

// enoughMembersStay is for a server that passes in only some balancers, or did until a moment ago.
func enoughMembersStay(gate *Gate, d *Disruption) *Refusal {
	s := d.Remove
	for _, b := range d.LoadBalancers {
		others := d.Count(func(other *state.Server) bool {
			return other != s && other.Phase == fleet.Serving && !gate.booked[other] && (other.Works() || b.Health[other.ID].Good())
		})
		if others < d.keep() && (b.Health[s.ID].Good() || s.Memory.Answered.Before(d.Now)) {
			return unhealthy("%s would be healthy in balancer %s without it, and the group wants %d", text.Count(others, "server"), b.Name, d.keep())
		}
	}
	return nil
}

// A new server may yet fail, and the room of a replacement is for its old server.
func noNewcomerNeedsIt(gate *Gate, d *Disruption) *Refusal {
	s := d.Remove
	for _, other := range gate.newcomers() {
		switch {
		case s.Node == nil || other == s || gate.booked[other]:
		case other.Extra() && !gate.booked[other.Replaces] && (other.Group() == d.Name || other.Dependable && other.Node.Pool == s.Node.Pool && !s.Node.Idle()):
			return &Refusal{Limit: status.LimitNoFit, Why: "the replacement " + other.Name + " has yet to take over", Whole: true}
		case other.OnTrial && !s.OnTrial && (other.Dependable && !s.Node.Idle() || slices.ContainsFunc(other.Node.Allocs, func(a fleet.Alloc) bool {
			return a.Serves() && fit.Suits(s.Node, fleet.Pending{TaskGroup: a.TaskGroup})
		})):
			return &Refusal{Limit: status.LimitNoFit, Why: other.Name + " is new, and if it fails its allocations will need this server"}
		}
	}
	return nil
}

// A removal that was cancelled for want of room rests only until a node or a service changes, and not for another, idle node.
func rested(gate *Gate, d *Disruption) *Refusal {
	last := d.Memory.Cancelled
	if !d.Now.Before(last.Until) || d.Cause == Undo && !last.Undo ||
		last.Cluster != 0 && (d.Remove.Node.Idle() && d.Remove.ID != last.Server || !d.NomadReadable() || last.Cluster != gate.fingerprint()) {
		return nil
	}
	limit := status.LimitUnhealthy
	if last.Cluster != 0 {
		limit = status.LimitNoFit
	}
	return &Refusal{Limit: limit, Why: last.Why, Until: last.Until, Expected: last.Pause <= max(shortestRest, d.ScaleIn.Hold)}
}

// What keeps one service from starting, such as a registry that is down, may keep the next.
func servicesCanStart(gate *Gate, d *Disruption) *Refusal {
	t := gate.tally(d.Group)
	if t.stranded == nil || t.stranded == d.Remove || d.draining() || !d.Remove.Node.Serves() {
		return nil
	}
	return &Refusal{Limit: status.LimitUnhealthy, Retry: true, Why: "job " + t.strandedJob.String() + " has not been healthy since the drain of " + t.stranded.Name}
}

func noVolume(_ *Gate, d *Disruption) *Refusal {
	if m := d.Remove.Memory; m.Volume != "" && !d.ScaleIn.DeleteVolumes && !m.Condemned {
		return &Refusal{Limit: status.LimitProtected, Own: true, Why: "it holds the " + m.Volume +
			"; delete that, set scale_in.delete_volumes or, if the server is broken, run `autoscaled repair " + d.Remove.Ref() + "`"}
	}
	// A saving is no reason to risk data. Nomad does not tell what a stopped job has written.
	if s := d.Remove; (d.swaps() || d.Cause == Undo && s.Cheaper() && s.Works()) && !d.draining() && s.Node.Writable() {
		return &Refusal{Limit: status.LimitProtected, Own: true, Why: "it has a writable host volume; if that holds nothing, run `autoscaled remove " + s.Ref() + "`"}
	}
	return nil
}

// A system job is not moved, so only a look at the newest server shows an image on which it cannot run.
func systemJobsCarryOn(gate *Gate, d *Disruption) *Refusal {
	s, next := d.Remove, gate.successor(d)
	if next == nil {
		return nil
	}
	for _, job := range gate.systemJobs() {
		one := fleet.Pending{TaskGroup: job, Count: 1}
		// A restart, a release or a driver's hiccup may have stopped it here for a moment.
		if d.Now.Sub(s.Memory.SystemJob(job.Key).Steady) >= d.JoinTimeout || next.Memory.SystemJob(job.Key).Steady.Equal(d.Now) {
			continue
		}
		alike := fit.WithSetUpOf(next.Node, s.Node)
		alike.Drivers = job.Drivers
		if d.swaps() || next.Node.Runs(job.Key) || job.Opaque == "" && (fit.Takes(alike, one) || fit.Suits(alike, one) && !fit.Suits(next.Node, one)) {
			return &Refusal{Limit: status.LimitUnhealthy, Own: true, Blame: next.Node.ID, Why: "it runs the system job " + job.Key.String() + ", and " + next.Name + " does not keep that running"}
		}
	}
	return nil
}

// Nomad calls a node ready whatever its set-up has left out, and the allocations that need that may fit elsewhere until the last old server goes.
func setUpCarriesOn(gate *Gate, d *Disruption) *Refusal {
	s, next := d.Remove, gate.successor(d)
	if next == nil {
		return nil
	}
	refusal := &Refusal{Limit: status.LimitUnhealthy, Own: true, Blame: next.Node.ID}
	// A driver may be down here for a moment.
	for _, driver := range slices.Concat(s.Node.Drivers, s.Memory.Drivers) {
		if used, known := d.Memory.Drivers[driver]; known && !slices.Contains(next.Node.Drivers, driver) {
			refusal.Why, refusal.Retry = "it has the "+driver+" driver, which jobs use, and "+next.Name+" lacks that", used.Before(d.Now)
			return refusal
		}
	}
	if next != s.Replacement && next.Marks.Spec == s.Marks.Spec {
		return nil
	}
	for _, one := range gate.unsuited(d.Group, next) {
		alike := fit.WithSetUpOf(next.Node, s.Node)
		if next.Choice() == s.Choice() {
			alike.Allocatable = s.Node.Allocatable // an image may keep more for itself
		}
		if fit.Suits(s.Node, one) && fit.Suits(alike, one) {
			refusal.Why = "it can run job " + one.TaskGroup.Key.String() + ", and the set-up of " + next.Name + " lacks something for that"
			return refusal
		}
	}
	if next == s.Replacement && next.Shortfall != "" && s.Shortfall == "" {
		refusal.Why = "its replacement " + next.Name + " " + next.Shortfall
		return refusal
	}
	return nil
}

// Nomad moves an allocation only onto its job's newest version, and only while the service is at most
// max_parallel short. Otherwise the drain stalls, and its deadline stops all that is left at once.
func canMigrate(_ *Gate, d *Disruption) *Refusal {
	const usualDeadline, warning = 15 * time.Minute, 2 * time.Minute
	s := d.Remove
	if s.Node == nil || d.Cause == Decommission && d.ScaleIn.DrainDeadline > 0 || d.WaitsForBatch(s) {
		return nil
	}
	// Once it has begun to leave, it takes no traffic and no allocations, so it does not wait for long.
	giveUp := s.Memory.Since.Add(d.JoinTimeout)
	if deadline := cmp.Or(s.Memory.Departure.Deadline, d.ScaleIn.DrainDeadline, usualDeadline); s.Seen == fleet.Draining {
		giveUp = s.Node.Drain.Started.Add(deadline - min(warning, deadline/4))
	}
	var refusal *Refusal
	// The drain may have stalled on allocations that are hidden now.
	if d.draining() && s.Node.Draining() && d.State.Nomad.Cluster.Blind != "" {
		refusal = &Refusal{Why: "the Nomad token cannot see all allocations, so its drain may have stalled"}
	}
	for alloc := range s.Node.Allocations() {
		job := alloc.TaskGroup
		switch tally := d.State.Jobs[job.Key]; {
		case !alloc.Serves() || tally == nil:
		case alloc.Version != job.Version && job.DeploymentFailed:
			return &Refusal{Limit: status.LimitUnhealthy, Own: true, Then: Cancel,
				Why: fmt.Sprintf("the deployment of job %s has failed, and its healthy allocation would move onto that version", job.Key)}
		case d.undoesFailure() && (!d.draining() || s.Memory.Kills()): // the service may be short for this very server
		case alloc.Version != job.Version && !d.draining():
			refusal = &Refusal{Why: fmt.Sprintf("job %s is being updated, and its healthy allocation would move onto the new version", job.Key)}
		case tally.Passed <= job.Count-job.MaxParallel:
			refusal = &Refusal{Why: fmt.Sprintf("job %s has %d healthy of %s, too few for Nomad to move one", job.Key, tally.Passed, text.Count(job.Count, "allocation"))}
		}
	}
	if refusal == nil {
		return nil
	}
	refusal.Limit, refusal.Own, refusal.Expected = status.LimitUnhealthy, true, d.begun()
	if d.begun() && d.Now.Before(giveUp) {
		refusal.Until = giveUp
	} else {
		refusal.Then = Cancel
	}
	return refusal
}

func fitsElsewhere(gate *Gate, d *Disruption) *Refusal {
	s := d.Remove
	if s.Node == nil || !d.NomadReadable() || d.Step == Buy && len(d.Add) > 0 {
		return nil
	}
	refuse := func(why string) *Refusal { return &Refusal{Limit: status.LimitNoFit, Why: why, Own: true} }
	for _, p := range gate.homeless() {
		switch carried, key := s.Memory.Departure.Carried, p.TaskGroup.Key; {
		case !p.TaskGroup.Type.Moves():
		case d.draining() && (slices.Contains(carried, key) || carried == nil && fit.Suits(s.Node, p)):
			return refuse("Nomad could not place job " + key.String())
		case !d.draining() && s.Node.Runs(key):
			return refuse("job " + key.String() + " already has pending allocations")
		case !d.begun() && d.Cause == ScaleIn && lacksOnlyADriver(d, p):
			return refuse("job " + key.String() + " has allocations without a place, which fit on this server once its drivers work")
		case !d.begun() || d.Cause == Decommission || d.Cause == Asked || slices.Contains(s.Memory.Waiting, key):
		case fit.NewSpace(d.State.Nomad.Cluster, []*fleet.Node{s.Node}).Place(p) > 0:
			return refuse("job " + key.String() + " now has pending allocations that fit on this server")
		}
	}
	if d.draining() {
		return nil
	}
	obstacle := gate.packing().Check(s.Node)
	if obstacle == nil {
		return nil
	}
	refusal := refuse("job " + obstacle.TaskGroup.String() + " " + obstacle.Why + roomLeftOut(d))
	if g := gate.unread(s.Node.Pool); g != nil {
		refusal.Why, refusal.Then = refusal.Why+"; nodes that may belong to group "+g.Name+" do not count until that can be read", Wait
	}
	return refusal
}

// roomLeftOut is a further clause on the servers of the node pool that are not counted on, for crashes; empty with none.
func roomLeftOut(d *Disruption) string {
	for _, g := range d.State.Groups {
		if g.Distrusted > 0 && g.Nomad.NodePool == d.Nomad.NodePool {
			return "; allocations have crashed on new servers, so " + text.Count(g.Distrusted, "server") + " will not count until `autoscaled retry " + g.Name + "`"
		}
	}
	return ""
}

// lacksOnlyADriver reports whether the server would take the allocation with a driver that one of its peers has.
func lacksOnlyADriver(d *Disruption, p fleet.Pending) bool {
	mended := *d.Remove.Node
	mended.Drivers = p.TaskGroup.Drivers
	return !fit.Suits(d.Remove.Node, p) && fit.Takes(&mended, p) &&
		slices.ContainsFunc(d.Servers, func(peer *state.Server) bool { return peer.Node != nil && fit.Suits(peer.Node, p) })
}

func batchDone(_ *Gate, d *Disruption) *Refusal {
	if d.Step != Drain || !d.WaitsForBatch(d.Remove) {
		return nil
	}
	return &Refusal{Why: "it has " + text.Count(d.Remove.Node.BatchAllocs(), "batch allocation") + " to finish"}
}

func healthyElsewhere(gate *Gate, d *Disruption) (waiting *Refusal) {
	s := d.Remove
	if s.Node == nil || !d.NomadReadable() || d.Step == Buy && len(gate.lastResortOf(d)) == 0 {
		return nil
	}
	for _, moved := range gate.moves(d) {
		failed := &Refusal{Limit: status.LimitUnhealthy, Own: true, Then: Cancel, Blame: cmp.Or(moved.NodeID, s.Node.ID)}
		switch job := "job " + moved.Key.String(); {
		case moved.Health == fleet.Unhealthy:
			failed.Why = job + " has failed where it was moved to"
			return failed
		case d.begun() && !moved.since.IsZero() && d.Now.Sub(moved.since) >= d.JoinTimeout:
			failed.Why = job + " was not healthy within " + text.Duration(d.JoinTimeout) + " of being moved"
			return failed
		default:
			waiting = &Refusal{Limit: status.LimitUnhealthy, Own: true, Retry: true, Why: job + " is not healthy elsewhere yet"}
		}
	}
	return waiting
}

func drainedAndEmpty(_ *Gate, d *Disruption) *Refusal {
	s := d.Remove
	if d.Step != Delete || s.Node == nil || !d.begun() {
		return nil
	}
	if s.Memory.Departure.Empty.IsZero() {
		return &Refusal{Why: "it has " + text.Count(len(s.Node.Allocs), "allocation") + " left", Until: s.Deadline}
	}
	// Only a read made after the wait shows that nothing was hiding, or left without a place.
	if settled := s.Memory.Departure.Empty.Add(d.ScaleIn.Settle); d.ScaleIn.Settle > 0 && d.State.Nomad.Began.Before(settled) {
		return &Refusal{Why: "it has not been empty for scale_in.settle yet", Until: settled}
	}
	return nil
}

// Any of the nodes may be on this machine, so it goes only when all of its namesakes could.
func namesakesMayGo(gate *Gate, d *Disruption) *Refusal {
	s := d.Remove
	for _, other := range s.Namesakes {
		if !s.Tangled || !other.Tangled {
			continue
		}
		theirs := &Disruption{Group: d.Group, Cause: Drift, Step: Delete, Remove: other}
		why := "its node may belong to another server of the same name"
		switch kept := cmp.Or(notProtected(gate, theirs), noVolume(gate, theirs)); {
		case kept != nil:
			return &Refusal{Limit: kept.Limit, Own: true, Then: Cancel, Why: why + ", and " + kept.Why}
		case other.Phase == fleet.Cordoned:
			return &Refusal{Limit: status.LimitProtected, Own: true, Then: Cancel, Why: why + ", which is cordoned"}
		case other.Node == nil:
		case !d.begun() && d.Account.Began.Before(other.Node.Registered.Add(state.CreationLag)):
			return &Refusal{Why: why + ", until the cloud lists their addresses", Expected: true, Need: state.Active}
		case d.Step == Drain && other.Phase != fleet.Deleting && (!other.Parked() || nextStep(d.Group, other) == Deregister):
			return &Refusal{Why: why + ", which must leave service too"}
		case d.Step != Delete || s.Status == fleet.Off || other.Memory.Failure == memory.Ineligible:
		case other.Node.Status == fleet.NodeDown:
			if m := other.Memory; other.Phase != fleet.Deleting && !m.Condemned && (d.RepairAfter == 0 || m.Waited < d.RepairAfter || d.Outage != "" && !m.Excused) {
				return &Refusal{Why: why + ", which is down and not yet due for repair"}
			}
		case !other.Node.Drained(d.Mark(other.Server), d.ScaleIn.IgnoreSystemJobs), other.Doing(status.CancelRemoval), slices.Contains(gate.cancelled, other),
			other.Leaving() && cmp.Or(healthyElsewhere(gate, theirs), drainedAndEmpty(gate, theirs)) != nil:
			return &Refusal{Why: why + ", which must be drained too"}
		}
	}
	return nil
}

func withinStep(gate *Gate, d *Disruption) *Refusal {
	step, leaving := max(1, d.ScaleIn.MaxStep.Of(d.Size+d.Departing)), gate.tally(d.Group).leaving
	if d.Step != Mark || leaving < step {
		return nil
	}
	return &Refusal{Why: fmt.Sprintf("scale_in.max_step allows %d to leave at once", step), Whole: true}
}

// cloudReady comes last, so that only a removal which is otherwise certain asks for a listing.
func cloudReady(gate *Gate, d *Disruption) *Refusal {
	marking := d.Memory.Marking
	switch {
	case (d.Step == Mark || d.Step == Delete) && gate.supply.Saving(d.Group):
		return &Refusal{Why: "the cloud's rate limit is low, and is saved for creating servers", Whole: true}
	case d.Step != Mark:
	case !d.Free(status.Retire, d.Remove):
		return &Refusal{Why: "an API call for it is under way, or has just failed", Until: d.Remove.Memory.Backoff.Until}
	case marking.Error != "" && (marking.Holds(d.Now) || gate.tally(d.Group).marking):
		// Or a token that may not change nodes would have every server marked and unmarked, again and again.
		return &Refusal{Why: "one removal at a time is tried, since the last failed (" + marking.Error + ")", Until: marking.Until, Whole: true}
	case d.IsCluster() && d.ResizeBlocker(true).Detail != "":
		blocker := d.ResizeBlocker(true)
		return &Refusal{Limit: blocker.Limit, Why: blocker.Detail, Until: blocker.Until, Whole: true}
	case d.ListingStale():
		return &Refusal{Why: "a removal waits for a new list of servers from " + d.Cloud, Whole: true, Need: state.Urgent}
	}
	return nil
}
