package adapter

import (
	"fmt"
	"slices"
	"strings"

	"autoscaled/internal/text"
)

// LookUp returns the thing that has a reference as its ID, or else all that have it as their name.
// The names of all come too, for a suggestion.
func LookUp[T any](all []T, reference string, identify func(T) (id, name string)) (found []T, names []string) {
	var ids []string
	for _, thing := range all {
		id, name := identify(thing)
		if id != "" && strings.EqualFold(id, reference) {
			return []T{thing}, nil
		}
		names = append(names, name)
		if name == reference && !slices.Contains(ids, id) {
			found, ids = append(found, thing), append(ids, id)
		}
	}
	return found, names
}

// Findings gathers what is wrong under one table of the configuration, each thing once.
type Findings struct {
	Table            string
	Errors, Warnings []string
}

// Fail notes what does not work.
func (f *Findings) Fail(key, format string, args ...any) { f.add(&f.Errors, key, format, args...) }

// Warn notes what still works but needs attention.
func (f *Findings) Warn(key, format string, args ...any) { f.add(&f.Warnings, key, format, args...) }

func (f *Findings) add(list *[]string, key, format string, args ...any) {
	if line := text.Harmless(f.Table + "." + key + ": " + fmt.Sprintf(format, args...)); !slices.Contains(*list, line) {
		*list = append(*list, line)
	}
}
