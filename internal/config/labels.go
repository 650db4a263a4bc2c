package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"autoscaled/internal/fleet"
)

var (
	// SelectorKey matches a label's key that a selector can name: an optional domain and /, and then a word.
	SelectorKey  = regexp.MustCompile(`^(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$`)
	selectorTerm = regexp.MustCompile(`^\s*(!?)\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.,\s-]+)\))?\s*(,|$)`)
)

func readLabels(provider *Provider, t *table) fleet.Labels {
	labels := readPairs(t)
	for _, key := range t.keys() {
		if strings.HasPrefix(strings.ToLower(key), fleet.LabelPrefix) {
			t.fail(key, "labels under %s are set by autoscaled; choose another key", fleet.LabelPrefix)
		} else if provider.CheckLabel != nil {
			provider.CheckLabel(Table{t}, key, labels[key])
		}
		t.checkWord(key, key)
		if key == "" {
			t.fail(key, "a label needs a key; give one")
		}
	}
	return labels
}

// term is one condition of a selector. With no values it asks only for the key.
type term struct {
	key     string
	values  []string
	negated bool
}

func (t term) matches(labels fleet.Labels) bool {
	value, found := labels[t.key]
	return t.negated != (found && (t.values == nil || slices.Contains(t.values, value)))
}

// Selects reports whether a label selector matches the labels. One that cannot be parsed matches nothing.
func Selects(selector string, labels fleet.Labels) bool {
	terms := termsOf(selector)
	return terms != nil && !slices.ContainsFunc(terms, func(t term) bool { return !t.matches(labels) })
}

// CheckSelector refuses a label selector that cannot be parsed, as an empty one.
func CheckSelector(selector string) error {
	if termsOf(selector) == nil {
		return fmt.Errorf(`%q is not a label selector; write it like "role=edge", "env in (a,b)" or "role,!test"`, selector)
	}
	return nil
}

func parseSelector(t *table, key, selector string) []term {
	if err := CheckSelector(selector); err != nil {
		t.fail(key, "%v", err)
	}
	return termsOf(selector)
}

func termsOf(selector string) []term {
	var terms []term
	for rest := selector; ; {
		m := selectorTerm.FindStringSubmatch(rest)
		if m == nil || !SelectorKey.MatchString(m[2]) || m[1] != "" && m[3]+m[5] != "" {
			return nil
		}
		parsed := term{key: m[2], negated: m[1] == "!" || m[3] == "!=" || m[5] == "notin"}
		if m[3]+m[5] != "" {
			parsed.values = strings.Split(strings.Join(strings.Fields(m[4]+m[6]), ""), ",")
		}
		terms = append(terms, parsed)
		if m[7] == "" {
			return terms
		}
		rest = rest[len(m[0]):]
	}
}

// maxSelectors bounds the work of trying each on every group.
const maxSelectors = 200

// selector is one of a balancer's further targets.
type selector struct {
	written string
	terms   []term
	cloud   string
	table   *table
}

func parseSelectors(b *Balancer, t *table) []selector {
	var selectors []selector
	for _, written := range b.Selectors {
		selectors = append(selectors, selector{written, parseSelector(t, "selectors", written), b.Cloud, t})
	}
	return selectors
}

// refuseIfItTakes refuses a selector that would hold a group's servers in the balancer through their drain.
func (s selector) refuseIfItTakes(owner string, groups []*Group) {
	for _, g := range groups {
		permanent := g.Server.Labels.With(fleet.LabelChange{Set: fleet.Labels{
			fleet.LabelOwner: owner, fleet.LabelGroup: g.Name, fleet.LabelFormat: fleet.MarksFormat, fleet.LabelSpec: "",
		}})
		if !slices.ContainsFunc(s.terms, func(t term) bool { return !t.matches(permanent) }) {
			s.table.fail("selectors", "%q matches the servers of group %s, which then could not leave the balancer before their drain; "+
				`add ",!%s" to it, and name the balancer in the group's balancers instead`, s.written, g.Name, fleet.LabelGroup)
		}
	}
}
