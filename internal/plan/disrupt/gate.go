// Package disrupt decides every removal of a server. Methods only propose, best first,
// and check no safety rule. Gate.Admit holds each proposal, and each removal under way, to the table in guards.go.
package disrupt

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// Supply is what can be bought.
type Supply interface {
	// Buy books a server beyond the group's size, to replace old if that is not nil.
	Buy(g *state.Group, choices []fleet.Choice, old *state.Server, reason string) bool
	// Buyable says that a create of that choice is likely to succeed, within the account's caps.
	Buyable(g *state.Group, choice fleet.Choice) bool
	// AtLimit says that the group has no room to grow, and Full that it is short too. Capped says that it has none for a replacement.
	AtLimit(g *state.Group) bool
	Full(g *state.Group) bool
	Capped(g *state.Group) bool
	// AtMaxServers says that max_servers leaves it no place, counting those that the min of others needs.
	AtMaxServers(g *state.Group) bool
	// DeleteMakesRoom says that the caps would let it buy a server in the place of this one.
	DeleteMakesRoom(g *state.Group, s *state.Server) bool
	// CappedAtMin says that an unknown price would let it grow only to min, even without that server.
	CappedAtMin(g *state.Group, without *state.Server) bool
	// Saving says that creates need what is left of the rate limit.
	Saving(g *state.Group) bool
}

// Gate admits the removals of one pass, and books them against the fleet as it will be afterwards.
type Gate struct {
	state   *state.State
	supply  Supply
	tallies map[*state.Group]*tally
	booked  map[*state.Server]bool
	// deleted and cancelled are the tangled servers for which this pass has decided so.
	deleted, cancelled []*state.Server

	// These are worked out when first needed.
	packer     *fit.Packer
	unplaced   []fleet.Pending
	recent     []*state.Server
	system     []*fleet.TaskGroup
	hash       uint64
	unsuitedTo map[*state.Server][]fleet.Pending
}

// tally counts a group's servers, those that leave among them until they are booked.
type tally struct {
	size, working, proven int
	// leaving counts the booked ones that use up max_step.
	leaving                     int
	marking, repairing, onTrial bool
	// awaited is a new server that is about to show whether new ones work.
	awaited *state.Server
	// stranded is a server whose cancelled drain has left strandedJob short.
	stranded    *state.Server
	strandedJob fleet.TaskGroupKey
	// newest is worked out when first needed.
	newest []*state.Server
}

// NewGate returns a Gate that has booked nothing.
func NewGate(st *state.State, supply Supply) *Gate {
	return &Gate{state: st, supply: supply, tallies: map[*state.Group]*tally{}, booked: map[*state.Server]bool{}}
}

// Admit returns nil if the disruption may take its next step. It books one
// that may, and one that has begun and only waits. Of several refusals, one that cancels wins.
func (gate *Gate) Admit(d *Disruption) (first *Refusal) {
	for i := range guards {
		g := &guards[i]
		if slices.Contains(g.exempt, d.Cause) || g.then == Go && d.begun() {
			continue
		}
		refusal := g.check(gate, d)
		if refusal == nil {
			continue
		}
		refusal.guard, refusal.Then = g, cmp.Or(refusal.Then, g.then)
		// Without Nomad a node could not be marked eligible, nor would anything be known to call for that.
		if !d.NomadReadable() || gate.namesakeIsDeleted(d.Remove) {
			refusal.Then = Wait
		}
		if !d.begun() || refusal.Then == Cancel {
			if d.Remove.Tangled && d.begun() {
				gate.cancelled = append(gate.cancelled, d.Remove)
			}
			return refusal
		}
		first = cmp.Or(first, refusal)
	}
	if d.Remove.Tangled && d.Step == Delete && first == nil {
		gate.deleted = append(gate.deleted, d.Remove)
	}
	gate.book(d)
	return first
}

// namesakeIsDeleted reports whether the server's node may be on a machine that is being deleted.
func (gate *Gate) namesakeIsDeleted(s *state.Server) bool {
	return s.Tangled && slices.ContainsFunc(s.Namesakes, func(other *state.Server) bool {
		return other.Tangled && (other.Phase == fleet.Deleting || slices.Contains(gate.deleted, other))
	})
}

func (gate *Gate) book(d *Disruption) {
	if d.Step == Buy {
		return
	}
	s, t := d.Remove, gate.tally(d.Group)
	*t = gate.without(d)
	gate.booked[s] = true
	t.marking = t.marking || d.Step == Mark || s.Doing(status.Retire)
	t.repairing = t.repairing || d.Cause == Repair
	t.leaving += state.Rank(d.Step >= Mark && d.Cause != Repair && !d.Stuck(s))
	if s.Node != nil && d.Cause != Repair && !d.draining() && d.NomadReadable() {
		gate.packing().Evacuate(s.Node)
	}
}

func (gate *Gate) tally(g *state.Group) *tally {
	if gate.tallies[g] == nil {
		t := &tally{size: g.Count((*state.Server).CountsIfKept), working: g.Working, proven: g.Proven}
		t.onTrial = slices.ContainsFunc(g.Servers, func(s *state.Server) bool {
			return s.OnTrial && s.Phase == fleet.Serving && s.Health != state.Sick && !s.Memory.Counted
		})
		for _, s := range g.Servers {
			if s.Standing == state.Awaited && !s.Unlisted && !s.Bystander {
				t.awaited = s
			}
		}
		t.stranded, t.strandedJob = stranded(g)
		gate.tallies[g] = t
	}
	return gate.tallies[g]
}

// successor returns the server that shows what will run without this one; nil if there is nothing to compare.
func (gate *Gate) successor(d *Disruption) *state.Server {
	s := d.Remove
	next := cmp.Or(s.Replacement, gate.newestBut(d))
	if s.Node == nil || next == nil || next.Node == nil || d.Step == Buy || d.Moved(s) {
		return nil
	}
	return next
}

// unsuited returns the services of the group's servers that could not run on this one.
func (gate *Gate) unsuited(g *state.Group, s *state.Server) []fleet.Pending {
	if services, known := gate.unsuitedTo[s]; known {
		return services
	}
	var services []fleet.Pending
	seen := map[*fleet.TaskGroup]bool{}
	for _, other := range g.Servers {
		for alloc := range other.Node.Allocations() {
			one := fleet.Pending{TaskGroup: alloc.TaskGroup, Count: 1}
			if one.TaskGroup.Type.Moves() && !seen[one.TaskGroup] && !fit.Suits(s.Node, one) {
				services = append(services, one)
			}
			seen[one.TaskGroup] = true
		}
	}
	memory.Put(&gate.unsuitedTo, s, services)
	return services
}

// newestBut returns the youngest other server that stays, and whose node has had time to start its system jobs.
func (gate *Gate) newestBut(d *Disruption) *state.Server {
	t := gate.tally(d.Group)
	if t.newest == nil {
		t.newest = slices.DeleteFunc(slices.Clone(d.Servers), func(s *state.Server) bool {
			return s.Phase != fleet.Serving || !s.Memory.WasProven && d.Now.Before(d.SettledAt(s))
		})
		slices.SortStableFunc(t.newest, func(a, b *state.Server) int { return b.Created.Compare(a.Created) })
	}
	for len(t.newest) > 0 && gate.booked[t.newest[0]] {
		t.newest = t.newest[1:]
	}
	if i := slices.IndexFunc(t.newest, func(s *state.Server) bool { return s != d.Remove && !gate.booked[s] }); i >= 0 {
		return t.newest[i]
	}
	return nil
}

// without returns the group's tally once the server has gone.
func (gate *Gate) without(d *Disruption) tally {
	t, s := *gate.tally(d.Group), d.Remove
	if !gate.booked[s] {
		t.size -= state.Rank(s.CountsIfKept() && s.Replacement == nil)
		t.working -= state.Rank(s.Works())
		t.proven -= state.Rank(s.Proven)
	}
	return t
}

// packing returns the one packer that all groups share. It keeps room for the drains under way, and for crashed allocations.
func (gate *Gate) packing() *fit.Packer {
	if gate.packer == nil {
		cluster, serverOf := gate.state.Nomad.Cluster, gate.state.ServerOf
		gate.packer = fit.NewPacker(cluster, func(node *fleet.Node) bool {
			if s := serverOf[node]; s != nil && s.Phase != "" {
				return s.Dependable
			}
			return gate.unread(node.Pool) == nil
		})
		for _, node := range cluster.Nodes {
			if s := serverOf[node]; node.Draining() || s != nil && s.Doing(status.Drain) {
				gate.packer.Reserve(node)
			}
		}
		crashed := &fleet.Node{}
		for _, p := range gate.state.Absent() {
			crashed.Allocs = append(crashed.Allocs, slices.Repeat([]fleet.Alloc{{TaskGroup: p.TaskGroup, Uses: p.TaskGroup.Ask}}, p.Count)...)
		}
		gate.packer.Reserve(crashed)
	}
	return gate.packer
}

// unread returns a group that cannot tell yet which nodes of the pool are its own, and whether those can be counted on.
func (gate *Gate) unread(pool string) *state.Group {
	for _, g := range gate.state.Groups {
		if g.Unread != "" && g.Nomad.Enabled && g.Nomad.NodePool == pool {
			return g
		}
	}
	return nil
}

// homeless returns the pending allocations, and the crashed ones that will be once they are rescheduled. It is never nil.
func (gate *Gate) homeless() []fleet.Pending {
	if gate.unplaced != nil {
		return gate.unplaced
	}
	cluster := gate.state.Nomad.Cluster
	gate.unplaced = append([]fleet.Pending{}, cluster.Pending...)
	if absent := gate.state.Absent(); len(absent) > 0 {
		space := fit.NewSpace(cluster, slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *fleet.Node) bool { return !node.Schedulable() }))
		gate.unplaced = append(gate.unplaced, slices.DeleteFunc(absent, func(p fleet.Pending) bool { return space.Place(p) == p.Count })...)
	}
	return gate.unplaced
}

// newcomers returns the servers of all groups that are on trial or have yet to take over, unless that is overdue. It is never nil.
func (gate *Gate) newcomers() []*state.Server {
	if gate.recent == nil {
		gate.recent = []*state.Server{}
		for _, g := range gate.state.Groups {
			for _, s := range g.Servers {
				if (s.OnTrial || s.Extra()) && s.Phase == fleet.Serving && s.Node != nil && g.Now.Sub(s.Memory.Since) < g.Trial+2*g.JoinTimeout {
					gate.recent = append(gate.recent, s)
				}
			}
		}
	}
	return gate.recent
}

// systemJobs is never nil.
func (gate *Gate) systemJobs() []*fleet.TaskGroup {
	if gate.system == nil {
		gate.system = slices.DeleteFunc(append([]*fleet.TaskGroup{}, gate.state.Nomad.Cluster.TaskGroups...), func(job *fleet.TaskGroup) bool { return job.Type != fleet.System })
	}
	return gate.system
}

// fingerprint changes when a node comes or goes or a service changes, but not when allocations merely move.
func (gate *Gate) fingerprint() uint64 {
	if cluster := gate.state.Nomad.Cluster; gate.hash == 0 && cluster != nil {
		hash := fnv.New64a()
		for _, node := range cluster.Nodes {
			if node.Status == fleet.NodeReady {
				fmt.Fprintln(hash, node.ID)
			}
		}
		for _, job := range cluster.TaskGroups {
			fmt.Fprintln(hash, job.Key, job.Key.Name, job.Version)
		}
		gate.hash = hash.Sum64()
	}
	return gate.hash
}
