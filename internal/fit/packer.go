package fit

import (
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// Effort is counted in steps: a look at one host, or one move of a search. A Packer
// has a stock of them that grows with the cluster, so that all calls together take
// linear time. Without steps it answers from the margins that it has, which is as safe but refuses more.
const (
	stepsAtStart  = 200_000
	stepsPerHost  = 50
	stepsPerCall  = 200
	stepsPerProof = 40_000
)

// Obstacle is a task group that would be left without a place.
type Obstacle struct {
	TaskGroup fleet.TaskGroupKey
	// Why is a clause that follows the job's name, such as "needs 512 MB of memory, which no other node has free".
	Why string
}

// Packer empties nodes on paper.
type Packer struct {
	*model
	byID      map[string]*host
	receivers hostSet // as at the start
	staying   hostSet // the receivers that are not being emptied
	emptied   map[string]bool

	index       *index
	free        []amount              // by host, side by side, since each size of allocation scans them all
	having      map[threshold]hostSet // the hosts that have so much free
	portHolders map[int][]int

	claims    map[*kind]*claim
	islands   islands
	estimator *estimator
	doubted   []*claim // those with a trial margin for the move being tried

	typicalAsk               amount
	slowestCore, fastestCore int
	steps                    int
	worstCase                worstCase // the last, whose memory the next reuses
	checked                  check     // the last, until something is booked
}

// check is the answer for one node.
type check struct {
	node     *fleet.Node
	move     *move
	obstacle *Obstacle
}

// move is the emptying of one node.
type move struct {
	from   *host
	allocs []displacedAlloc
	burden burden
}

type displacedAlloc struct {
	*claim
	of *fleet.TaskGroup
}

// NewPacker starts from the cluster as read. Only eligible nodes for which receives is true take displaced allocations.
func NewPacker(cluster *fleet.Nomad, receives func(*fleet.Node) bool) *Packer {
	count := len(cluster.Nodes)
	p := &Packer{
		model: newModel(cluster.Nodes), byID: make(map[string]*host, count), claims: map[*kind]*claim{},
		having: map[threshold]hostSet{}, islands: islands{byHost: make([]*claim, count+1), byJob: map[fleet.TaskGroupKey]*claim{}},
		free: make([]amount, count), receivers: newHostSet(count), emptied: map[string]bool{},
		slowestCore: plenty, steps: stepsAtStart + stepsPerHost*count,
	}
	// One walk over the allocations serves for all: those of a large cluster do not stay in the cache until a second.
	var used amount
	residents := byGroup{}
	distinct := slices.ContainsFunc(cluster.TaskGroups, func(job *fleet.TaskGroup) bool { return slices.ContainsFunc(job.Constraints, isDistinct) })
	for i, node := range cluster.Nodes {
		h := p.hosts[i]
		p.byID[node.ID] = h
		for j := range node.Allocs {
			uses := amountOf(node.Allocs[j].Uses)
			used.add(&uses, 1)
		}
		if node.Schedulable() && receives(node) {
			h.hold(node.Allocs, everyAlloc)
			p.receivers.set(i, true)
			p.slowestCore, p.fastestCore = min(p.slowestCore, h.CoreMHz), max(p.fastestCore, h.CoreMHz)
		}
		p.free[i] = h.free
		if distinct {
			residents.add(node, h, count)
		}
	}
	if distinct {
		p.residents = residents.byJob()
	}
	for d := range used {
		p.typicalAsk[d] = used[d] / max(used[allocations], 1)
	}
	p.staying, p.index = p.receivers.clone(), newIndex(p.hosts)
	p.estimator = newEstimator(p.index, p.receivers, p.typicalAsk)
	for _, pending := range cluster.Pending {
		c, free := p.claimOf(p.kindOfPending(pending)), 0
		for i := range c.hosts.within(p.receivers) {
			free += c.slots(p.hosts[i])
			if free >= pending.Count {
				break
			}
		}
		p.addCount(c, max(min(pending.Count, free), 0))
	}
	return p
}

// Evacuate adds a node to those being emptied, if its service allocations and those of
// all nodes added before are sure to find a place on the rest, in whatever order
// Nomad places them. Otherwise it changes nothing and says what is in the way.
func (p *Packer) Evacuate(node *fleet.Node) *Obstacle {
	if obstacle := p.Check(node); obstacle != nil || p.emptied[node.ID] {
		return obstacle
	}
	p.commit(p.checked.move)
	for _, c := range p.doubted {
		*c.margin = c.trial
		c.margin.moves = len(c.island.moves)
	}
	return nil
}

// Check is Evacuate without the adding. An Evacuate of the same node that follows it does not check again.
func (p *Packer) Check(node *fleet.Node) *Obstacle {
	if p.emptied[node.ID] {
		return nil
	}
	if p.checked.node != node {
		p.steps += stepsPerCall
		p.doubted = p.doubted[:0]
		m := p.moveOf(node)
		obstacle := p.obstacleTo(m)
		if obstacle != nil {
			obstacle.Why = text.Harmless(obstacle.Why)
		}
		p.checked = check{node, m, obstacle}
	}
	return p.checked.obstacle
}

// Reserve adds a node that is being emptied whatever we say. Its allocations compete even
// if they do not fit; while one is not sure of a place, no node may go that would lessen its chance.
func (p *Packer) Reserve(node *fleet.Node) {
	if !p.emptied[node.ID] {
		p.commit(p.moveOf(node))
	}
}

// obstacleTo looks at the node's own allocations, then at earlier allocations that the move
// could harm.
func (p *Packer) obstacleTo(m *move) *Obstacle {
	var own []*claim
	for _, c := range m.allocs {
		if c.of.Opaque != "" {
			return &Obstacle{c.of.Key, "cannot be evaluated: " + c.of.Opaque}
		}
	}
	for _, c := range m.allocs {
		if slices.Contains(own, c.claim) {
			continue
		}
		own = append(own, c.claim)
		if why := p.doubt(c.claim, m); why != "" {
			return &Obstacle{c.of.Key, why}
		}
	}
	for _, island := range p.islands.touchedBy(m) {
		for _, c := range p.estimator.atRisk(island, m.burden) {
			if p.estimator.covers(c, m.burden) || c.displaced == nil || slices.Contains(own, c) || !p.harms(m, c) {
				continue
			}
			if why := p.doubt(c, m); why != "" {
				return &Obstacle{*c.displaced, why}
			}
		}
	}
	return nil
}

func (p *Packer) harms(m *move, c *claim) bool {
	return c.hosts.has(m.from.index) || slices.ContainsFunc(m.allocs, func(other displacedAlloc) bool {
		return c.meets(other.claim) || c.sharesProperties(other.claim) > 0
	})
}

// doubt says why an allocation of c might find no place after the move; empty when it is sure of one.
// It tries the estimate, the margin that it has, a new one, and then every way to shut the allocation out.
func (p *Packer) doubt(c *claim, m *move) string {
	if c.margin == nil && p.estimator.proves(c, m.burden, p.staying) {
		return ""
	}
	c.trial, p.doubted = *p.marginOf(c), append(p.doubted, c)
	c.trial.spend(c, m)
	if c.trial.holds() {
		return ""
	}
	p.apply(m, 1)
	defer p.apply(m, -1)
	if p.steps > 0 {
		worstCase := p.worstCaseOf(c)
		p.steps -= len(worstCase.spots) + len(c.island.present)
		c.trial = worstCase.margin()
		if c.trial.holds() || p.proves(worstCase, c.trial.scale) {
			return ""
		}
	}
	return p.explain(c, &c.trial)
}

func (p *Packer) proves(worstCase *worstCase, s scale) bool {
	last := worstCase.lastMargin(s)
	if last.holds() {
		return true
	}
	steps := min(p.steps, stepsPerProof)
	sure, left := worstCase.search(&last, steps)
	p.steps -= steps - left
	return sure
}

// marginOf returns the margin that the moves made so far leave to c.
func (p *Packer) marginOf(c *claim) *margin {
	moves := c.island.moves
	if c.margin == nil {
		first := p.worstCaseOf(c).margin()
		c.margin, first.moves = &first, len(moves)
	}
	for ; c.margin.moves < len(moves); c.margin.moves++ {
		c.margin.spend(c, moves[c.margin.moves])
	}
	return c.margin
}

func (p *Packer) moveOf(node *fleet.Node) *move {
	m := &move{from: p.byID[node.ID], allocs: make([]displacedAlloc, 0, len(node.Allocs))}
	if m.from == nil { // from another read: it is in no set of hosts
		m.from = &host{Traits: &node.Traits, index: len(p.hosts), id: node.ID, name: node.Name}
	}
	for i := range node.Allocs {
		alloc := &node.Allocs[i]
		// An allocation whose job could not be read has no type, and may be a service.
		if jobType := alloc.TaskGroup.Type; !alloc.Stopping && !jobType.Finishes() && !jobType.PerNode() {
			c := p.claimOf(p.kindOfAlloc(alloc))
			m.allocs = append(m.allocs, displacedAlloc{c, alloc.TaskGroup})
			m.burden.weight += c.estimate.weight
			m.burden.count++
		}
	}
	if p.receivers.has(m.from.index) {
		m.burden.blockingWeight = p.estimator.blockingWeight(m.from)
	}
	return m
}

func (p *Packer) commit(m *move) {
	for _, island := range p.islands.touchedBy(m) {
		island.record(m)
	}
	p.apply(m, 1)
	p.emptied[m.from.id], p.checked = true, check{}
	p.estimator.lost += m.burden.blockingWeight
	for _, c := range m.allocs {
		c.displaced = &c.of.Key
	}
}

// apply makes a move, with sign 1, or takes back the last one, with -1.
func (p *Packer) apply(m *move, sign int) {
	p.staying.set(m.from.index, sign < 0 && p.receivers.has(m.from.index))
	for _, c := range m.allocs {
		p.addCount(c.claim, sign)
		c.countProperties(m.from, -sign)
	}
	for _, c := range m.allocs {
		for on := c.island; len(on.present) > 0 && on.present[len(on.present)-1].count == 0; {
			on.present = on.present[:len(on.present)-1]
		}
	}
}

func (p *Packer) addCount(c *claim, count int) {
	if c.count == 0 && count > 0 {
		c.island.present = append(c.island.present, c)
	}
	c.count += count
	p.estimator.addCount(c, count)
}
