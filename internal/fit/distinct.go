package fit

import (
	"fmt"
	"strconv"

	"autoscaled/internal/fleet"
)

const (
	distinctHosts    = "distinct_hosts"
	distinctProperty = "distinct_property"
)

func isDistinct(c fleet.Constraint) bool {
	return c.Operator == distinctHosts || c.Operator == distinctProperty
}

// scope is what a distinct operator counts, and by what.
type scope struct {
	owner  fleet.TaskGroupKey // with no task group when the whole job counts
	target string             // empty for distinct_hosts
}

func jobOf(key fleet.TaskGroupKey) fleet.TaskGroupKey {
	return fleet.TaskGroupKey{Namespace: key.Namespace, Job: key.Job}
}

func (s *scope) includes(group *fleet.TaskGroup) bool {
	return s.owner.Job == group.Key.Job && (s.owner == group.Key || s.owner == jobOf(group.Key))
}

// property numbers the values that a target has on the hosts.
type property struct {
	byValue map[string]int
	byHost  []int // zero until asked
}

// noValue is the number of a value that a host lacks.
const noValue = -1

// tally is the number of allocations in a scope, by value.
type tally struct {
	scope
	*property
	residents []resident  // of the whole job
	totals    map[int]int // nil until asked
}

// valueOn returns the number of the value that allocations on a host count towards.
func (t *tally) valueOn(h *host) int {
	if h.index == noIndex {
		return t.number(h)
	}
	for len(t.byHost) <= h.index {
		t.byHost = append(t.byHost, 0)
	}
	if t.byHost[h.index] == 0 {
		t.byHost[h.index] = t.number(h)
	}
	return t.byHost[h.index]
}

func (t *tally) number(h *host) int {
	value, is := h.resolve(t.target)
	if is == missing {
		return noValue
	}
	if t.target == "" || is >= fresh {
		value = h.id
	}
	if t.byValue[value] == 0 {
		t.byValue[value] = len(t.byValue) + 1
	}
	return t.byValue[value]
}

func (t *tally) counts() map[int]int {
	if t.totals == nil {
		t.totals = map[int]int{}
		for _, r := range t.residents {
			if t.counted(r) {
				t.totals[t.valueOn(r.host)]++
			}
		}
	}
	return t.totals
}

// counted reports whether a resident is in the scope. One that is stopping has given up its property, but not yet its node.
func (t *tally) counted(r resident) bool {
	return t.includes(r.group) && (!r.stopping || t.target == "")
}

func (t *tally) add(h *host, count int) { t.counts()[t.valueOn(h)] += count }

// quota is a distinct operator: at most limit allocations for each value.
type quota struct {
	*tally
	limit int
}

// left returns how many more allocations may join a host's value.
func (q quota) left(h *host) int {
	value := q.valueOn(h)
	if value == noValue {
		return 0
	}
	return max(q.limit-q.counts()[value], 0)
}

func (q quota) String() string {
	if q.target == "" {
		return "a node without another of its allocations (distinct_hosts)"
	}
	return fmt.Sprintf("a value of %s that is still under its limit (distinct_property)", q.target)
}

// quotasOf returns a task group's distinct_hosts, if it has one, and its distinct_property operators.
func (b *model) quotasOf(group *fleet.TaskGroup) (apart *quota, properties []quota) {
	for _, c := range group.Constraints {
		owner := group.Key
		if c.WholeJob {
			owner = jobOf(owner)
		}
		switch c.Operator {
		case distinctHosts:
			// Nomad enforces it unless its value is plainly false.
			if on, err := strconv.ParseBool(c.Right); (on || err != nil) && (apart == nil || c.WholeJob) {
				apart = &quota{b.tallyOf(scope{owner: owner}), 1}
			}
		case distinctProperty:
			properties = append(properties, quota{b.tallyOf(scope{owner, c.Left}), propertyLimit(c)})
		}
	}
	return apart, properties
}

// propertyLimit is zero for a constraint with which Nomad places nothing.
func propertyLimit(c fleet.Constraint) int {
	if c.Left == "" {
		return 0
	}
	if c.Right == "" {
		return 1
	}
	limit, err := strconv.ParseUint(c.Right, 10, 64)
	if err != nil {
		return 0
	}
	return int(min(limit, plenty))
}

// resident is an allocation and where it runs.
type resident struct {
	group    *fleet.TaskGroup
	host     *host
	stopping bool
}

func (b *model) tallyOf(s scope) *tally {
	if t := b.tallies[s]; t != nil {
		return t
	}
	if b.properties[s.target] == nil {
		b.properties[s.target] = &property{byValue: map[string]int{}}
	}
	b.tallies[s] = &tally{scope: s, property: b.properties[s.target], residents: b.residentsOf(jobOf(s.owner))}
	return b.tallies[s]
}

func (b *model) residentsOf(job fleet.TaskGroupKey) []resident {
	if b.residents == nil {
		found := byGroup{}
		for i, node := range b.cluster {
			found.add(node, b.hosts[i], len(b.cluster))
		}
		b.residents = found.byJob()
	}
	return b.residents[job]
}

// byGroup collects residents. Pointers are much quicker to look up than keys.
type byGroup map[*fleet.TaskGroup]*[]resident

// add takes the allocations of one of so many nodes.
func (found byGroup) add(node *fleet.Node, h *host, nodes int) {
	for alloc := range node.Allocations() {
		list := found[alloc.TaskGroup]
		if list == nil {
			list = new(make([]resident, 0, min(alloc.TaskGroup.Count, nodes)))
			found[alloc.TaskGroup] = list
		}
		*list = append(*list, resident{alloc.TaskGroup, h, alloc.Stopping})
	}
}

// byJob returns them in no order.
func (found byGroup) byJob() map[fleet.TaskGroupKey][]resident {
	residents := make(map[fleet.TaskGroupKey][]resident, len(found))
	for group, list := range found {
		if job := jobOf(group.Key); residents[job] == nil {
			residents[job] = *list
		} else {
			residents[job] = append(residents[job], *list...)
		}
	}
	return residents
}
