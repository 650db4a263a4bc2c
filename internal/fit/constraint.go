package fit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"

	"autoscaled/internal/fleet"
)

// certainty is how much is known of a constraint's target on one host.
type certainty int

const (
	known   certainty = iota
	missing           // the node has no such attribute
	fresh             // a server that does not exist yet will have a value that no node has now
	unknown           // only a real server can tell
)

// resolve returns the value of a literal or of a target such as ${meta.rack}.
func (h *host) resolve(target string) (string, certainty) {
	if !isTarget(target) {
		return target, known
	}
	space, key, _ := strings.Cut(strings.TrimSuffix(target[len("${"):], "}"), ".")
	if h.shape != nil && (isUnique(key) || slices.Contains(h.shape.PerServer, target)) {
		return "", fresh
	}
	var value string
	found := true
	switch {
	case space == "attr":
		value, found = h.Attributes[key]
	case space == "meta":
		value, found = h.Meta[key]
	case target == "${node.unique.id}":
		value = h.id
	case target == "${node.unique.name}":
		value = h.name
	case target == "${node.datacenter}":
		value = h.Datacenter
	case target == "${node.class}":
		value = h.Class
	case target == "${node.pool}":
		value = h.Pool
	default:
		return "", missing
	}
	switch {
	case h.guessed() && value == "":
		return "", unknown
	case !found:
		return "", missing
	}
	return value, known
}

func isTarget(side string) bool { return strings.HasPrefix(side, "${") }

func isUnique(key string) bool { return strings.HasPrefix(key, "unique.") }

// rule is a constraint that looks at one node alone.
type rule struct {
	fleet.Constraint
	// matchers holds the right side, parsed, for each value that it has taken.
	matchers map[string]func(left string) bool
}

func (r *rule) String() string {
	side := func(s string) string {
		if isTarget(s) {
			return s
		}
		return strconv.Quote(s)
	}
	if r.unary() {
		return fmt.Sprintf("%s %s", side(r.Left), r.Operator)
	}
	return fmt.Sprintf("%s %s %s", side(r.Left), r.Operator, side(r.Right))
}

func (r *rule) unary() bool { return r.Operator == "is_set" || r.Operator == "is_not_set" }

func (r *rule) equal() bool { return r.Operator == "=" || r.Operator == "==" || r.Operator == "is" }

func (r *rule) unequal() bool { return r.Operator == "!=" || r.Operator == "not" }

func (r *rule) allows(h *host) bool {
	left, leftIs := h.resolve(r.Left)
	if r.unary() {
		return leftIs >= fresh || (leftIs != missing) == (r.Operator == "is_set")
	}
	right, rightIs := h.resolve(r.Right)
	switch {
	case leftIs == fresh && rightIs == known, leftIs == known && rightIs == fresh:
		// These name nodes that exist. Any other operator may well hold.
		return !r.equal() && r.Operator != "set_contains_any"
	case leftIs >= fresh || rightIs >= fresh:
		return true
	case r.unequal():
		return left != right // Nomad compares a missing value as the empty one
	case leftIs == missing || rightIs == missing:
		return false
	}
	if r.matchers[right] == nil {
		r.matchers[right] = matcher(r.Operator, right)
	}
	return r.matchers[right](left)
}

// matcher returns the test of a left side. As in Nomad, what cannot be parsed matches nothing.
func matcher(operator, right string) func(left string) bool {
	switch operator {
	case "=", "==", "is":
		return func(left string) bool { return left == right }
	case "<", "<=", ">", ">=":
		return func(left string) bool { return inOrder(left, operator, right) }
	case "set_contains", "set_contains_all":
		return func(left string) bool { return !anyMember(right, left, false) }
	case "set_contains_any":
		return func(left string) bool { return anyMember(right, left, true) }
	case "regexp":
		if pattern, err := regexp.Compile(right); err == nil {
			return pattern.MatchString
		}
	case "version":
		if wanted, err := version.NewConstraint(right); err == nil {
			return versionMatcher(wanted.Check)
		}
	case "semver":
		return versionMatcher(func(v *version.Version) bool { return meetsSemver(v, right) })
	}
	return func(string) bool { return false }
}

// inOrder compares as integers if both sides are, else as fractions, else as text.
func inOrder(left, operator, right string) bool {
	leftInt, leftErr := strconv.ParseInt(left, 10, 64)
	rightInt, rightErr := strconv.ParseInt(right, 10, 64)
	if leftErr == nil && rightErr == nil {
		return compares(leftInt, operator, rightInt)
	}
	leftFloat, leftErr := strconv.ParseFloat(left, 64)
	rightFloat, rightErr := strconv.ParseFloat(right, 64)
	if leftErr == nil && rightErr == nil {
		return compares(leftFloat, operator, rightFloat)
	}
	return compares(left, operator, right)
}

func compares[T cmp.Ordered](left T, operator string, right T) bool {
	if operator == "!=" {
		return left != right
	}
	return left < right && operator[0] == '<' ||
		left > right && operator[0] == '>' ||
		left == right && strings.HasSuffix(operator, "=")
}

// anyMember reports whether some item of a comma-separated list is, or is not, in another.
func anyMember(items, set string, in bool) bool {
	members := map[string]bool{}
	for member := range strings.SplitSeq(set, ",") {
		members[strings.TrimSpace(member)] = true
	}
	for item := range strings.SplitSeq(items, ",") {
		if members[strings.TrimSpace(item)] == in {
			return true
		}
	}
	return false
}

// versionMatcher parses each version once: parsing is slow, and most nodes have the same.
func versionMatcher(accepts func(*version.Version) bool) func(string) bool {
	verdicts := map[string]bool{}
	return func(left string) bool {
		verdict, seen := verdicts[left]
		if !seen {
			v, err := version.NewVersion(left)
			verdict = err == nil && accepts(v)
			verdicts[left] = verdict
		}
		return verdict
	}
}

// meetsSemver differs from the version operator in having no ~> and in ordering pre-releases like any other version.
func meetsSemver(v *version.Version, clauses string) bool {
	for clause := range strings.SplitSeq(clauses, ",") {
		clause = strings.TrimSpace(clause)
		number := strings.TrimLeft(clause, "<>=!")
		operator := cmp.Or(strings.TrimSuffix(clause, number), "=")
		bound, err := version.NewSemver(strings.TrimSpace(number))
		valid := err == nil && slices.Contains([]string{"=", "!=", "<", "<=", ">", ">="}, operator)
		if !valid || !compares(v.Compare(bound), operator, 0) {
			return false
		}
	}
	return true
}

// matchesWildcard reports whether name is pattern, in which * stands for any text.
func matchesWildcard(pattern, name string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	name, matched := strings.CutPrefix(name, prefix)
	if !wild {
		return matched && name == ""
	}
	for matched {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, matched = strings.Cut(name, part)
	}
	return false
}
