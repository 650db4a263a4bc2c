package importer

import (
	"cmp"
	"math"
	"regexp"

	"autoscaled/internal/config"
)

var isAllocated = regexp.MustCompile(`^(node_)?percentage-allocated_(cpu|memory)(/|$)`)

// readAllocated reads a nomad-apm check of a cluster policy, and reports whether it was carried over.
func (s *scaled) readAllocated(v *vote, kind, query string) bool {
	check, strategy := v.check, v.strategy
	if !isAllocated.MatchString(query) || kind != "target-value" && kind != "threshold" {
		check.gap("query", "check %q is not allocated CPU or memory against a target or a threshold, and is not carried over", check.label)
		return false
	}
	var target float64
	if kind == "target-value" {
		target, _ = strategy.number("target")
		strategy.peek("threshold")
		v.readLimits()
	} else if t, ok := readBand(strategy); ok {
		v.takeDirection(t)
		if t.grows {
			target = t.lower
		}
	}
	if target >= 1 {
		s.allocatedTarget = math.Min(cmp.Or(s.allocatedTarget, 100), target)
	}
	s.allocated = append(s.allocated, check)
	return true
}

// addAllocation makes one policy of all the nomad-apm checks.
func (s *scaled) addAllocation() {
	if len(s.allocated) == 0 {
		return
	}
	target := cmp.Or(s.allocatedTarget, 80)
	s.addPolicy("allocation", config.Allocation).set("target", target)
	for _, check := range s.allocated {
		check.note("", "check %q becomes part of one allocation policy, which keeps CPU and memory within %v%%, "+
			"counts pending allocations, and shrinks whenever the rest fits", check.label, target)
	}
}
