package importer

import (
	"fmt"
	"regexp"
	"strings"
)

// names hands out names that are valid for a group, a job or a policy, each once.
type names map[string]bool

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// unique makes a name from the first candidate that gives one.
func (n names) unique(candidates ...string) string {
	const longest = 48 // leaves room for a number
	base := "imported"
	for _, candidate := range candidates {
		clean := notInName.ReplaceAllString(strings.ToLower(candidate), "-")
		clean = strings.Trim(clean[:min(len(clean), longest)], "-")
		if clean != "" && !strings.Contains(candidate, unknown) {
			base = clean
			break
		}
	}
	name := base
	for i := 2; n[name]; i++ {
		name = fmt.Sprintf("%s-%d", base, i)
	}
	n[name] = true
	return name
}
