package fit

import (
	"math"
	"math/bits"
	"slices"

	"autoscaled/internal/fleet"
)

// weightBits is how finely the estimator tells hosts apart.
const weightBits = 8

// estimator is the proof by weight, made rougher so that all claims can share it: there is one
// scale, every allocation on the island is a competitor, and a host's blocking weight is the same for
// all claims, less their own weight.
// It never proves what is not so. Where there is plenty to spare, it saves a look at each host for each job.
type estimator struct {
	scale scale
	// A host's blocking weight, in units and rounded down, has bit i set if the host is in digits[i].
	digits  [weightBits]hostSet
	unit    int
	scratch hostSet
	lost    int // the blocking weights of all emptied hosts

	index    *index
	hosts    places
	byTarget map[string]places

	// These count the allocations that need a place.
	byJob  map[fleet.TaskGroupKey]*int
	byPort map[int]*int
}

// estimate is what the estimator keeps of one claim.
type estimate struct {
	// supply, less estimator.lost, is no more than the blocking weights of the claim's hosts that stay.
	supply   int
	weight   int    // of one allocation
	counters []*int // those that count its allocations
	closures []closure
}

// closure is a way in which allocations take hosts whatever they weigh: by a port or a distinct operator.
type closure struct {
	moving *int // the allocations that need a place and count towards it
	placed int  // no fewer than the others that do
	limit  int  // how many of them close a place
	places
}

// places is the hosts, or the values of a distinct_property.
type places struct{ count, heaviest int }

// burden is the most that some moves can take from any claim, by the estimator's scale.
type burden struct{ blockingWeight, weight, count int }

func newEstimator(x *index, receivers hostSet, typicalAsk amount) *estimator {
	hosts := x.hosts
	e := &estimator{index: x, byTarget: map[string]places{}, byJob: map[fleet.TaskGroupKey]*int{}, byPort: map[int]*int{}}
	for _, d := range []int{cpu, memory, disk, allocations} {
		supply := 1
		for i := range receivers.within(receivers) {
			supply += max(hosts[i].free[d], 0)
		}
		e.scale[d] = 1 + int(scaleUnit/math.Sqrt(float64(supply)*float64(max(typicalAsk[d], 1))))
	}
	for i := range receivers.within(receivers) {
		e.hosts = places{e.hosts.count + 1, max(e.hosts.heaviest, e.blockingWeight(hosts[i]))}
	}
	e.unit = e.hosts.heaviest>>weightBits + 1
	for bit := range e.digits {
		e.digits[bit] = newHostSet(len(hosts))
	}
	for i := range receivers.within(receivers) {
		units := e.blockingWeight(hosts[i]) / e.unit
		for bit, digit := range e.digits {
			digit.set(i, units>>bit&1 == 1)
		}
	}
	return e
}

func (e *estimator) blockingWeight(h *host) int { return max(e.scale.blockingWeight(&h.free), 0) }

func (e *estimator) start(c *claim) estimate {
	job := counter(e.byJob, jobOf(c.group.Key))
	est := estimate{weight: e.scale.weigh(&c.heaviest), counters: []*int{job}}
	for _, port := range c.group.StaticPorts {
		est.counters = append(est.counters, counter(e.byPort, port))
		est.closures = append(est.closures, closure{e.byPort[port], 0, 1, e.hosts})
	}
	if c.apart != nil {
		est.closures = append(est.closures, closure{job, 0, 1, e.hosts})
	}
	for _, q := range c.properties {
		est.closures = append(est.closures, closure{job, len(q.residents), q.limit, e.valuesOf(q.target)})
	}
	return est
}

func (e *estimator) valuesOf(target string) places {
	values, seen := e.byTarget[target]
	if !seen {
		for _, a := range e.index.valuesOf(target).byText {
			blockingWeight := 0
			for _, i := range a.hosts {
				blockingWeight += e.blockingWeight(e.index.hosts[i])
			}
			values = places{values.count + 1, max(values.heaviest, blockingWeight)}
		}
		e.byTarget[target] = values
	}
	return values
}

func counter[K comparable](counters map[K]*int, key K) *int {
	if counters[key] == nil {
		counters[key] = new(int)
	}
	return counters[key]
}

// addCount notes allocations that begin, or cease, to need a place.
func (e *estimator) addCount(c *claim, count int) {
	c.island.weight += count * c.estimate.weight
	for _, counter := range c.estimate.counters {
		*counter += count
	}
}

// covers reports whether the supply that was last counted is enough for an allocation of c under a further burden.
func (e *estimator) covers(c *claim, b burden) bool {
	left := c.estimate.supply - e.lost - b.blockingWeight - c.island.weight - b.weight
	for i := 0; left > 0 && i < len(c.estimate.closures); i++ {
		by := &c.estimate.closures[i]
		left -= min((by.placed+*by.moving+b.count)/by.limit, by.count) * by.heaviest
	}
	return left > 0
}

// proves is covers, with the supply counted afresh if need be.
func (e *estimator) proves(c *claim, b burden, staying hostSet) bool {
	if e.covers(c, b) {
		return true
	}
	if !c.plain() || slices.ContainsFunc(c.properties, func(q quota) bool { return q.limit == 0 }) {
		return false
	}
	e.scratch = append(e.scratch[:0], c.hosts...)
	hosts := e.scratch
	hosts.keep(staying)
	for _, q := range c.properties {
		hosts.remove(e.index.valuesOf(q.target).lacking)
	}
	c.estimate.supply = e.lost
	for i, word := range hosts {
		if word == 0 {
			continue // as most are, for a job with nodes of its own
		}
		c.estimate.supply -= bits.OnesCount64(word) * c.estimate.weight
		for bit, digit := range e.digits {
			c.estimate.supply += bits.OnesCount64(word&digit[i]) << bit * e.unit
		}
	}
	return e.covers(c, b)
}

// atRisk returns the claims of an island that a move may leave without a place.
// It looks some moves ahead, so that those with plenty to spare are not looked at for each.
func (e *estimator) atRisk(on *island, b burden) []*claim {
	if b.blockingWeight >= on.ahead.blockingWeight || b.weight >= on.ahead.weight || b.count >= on.ahead.count {
		const moves = 16
		on.ahead, on.atRisk = burden{moves*b.blockingWeight + 1, moves*b.weight + 1, moves*b.count + 1}, on.atRisk[:0]
		for _, c := range on.present {
			if !e.covers(c, on.ahead) {
				on.atRisk = append(on.atRisk, c)
			}
		}
	}
	return on.atRisk
}
