package block

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"autoscaled/internal/text"
)

// longestQuote is how much of a user's words a message repeats.
const longestQuote = 60

type fields = map[string]json.RawMessage

// document is a policy being read. It keeps the first mistake, since the rest may only follow from it.
type document struct {
	err      error
	warnings []string
}

// object is one block of a policy. Reading a key makes it known; reading a bad value records the mistake.
type object struct {
	*document
	// label is its name, if it has one, and path leads to it from the policy.
	label, path string
	fields      fields
	known       []string
}

func quote(s string) string { return strconv.Quote(text.Shorten(s, longestQuote)) }

func (o *object) fail(key, format string, args ...any) {
	if o.err == nil {
		o.err = fmt.Errorf("%s%s: %s", o.path, key, fmt.Sprintf(format, args...))
	}
}

func (o *object) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(o.warnings, warning) {
		o.warnings = append(o.warnings, warning)
	}
}

// get returns nil for a key that is absent.
func (o *object) get(key string) json.RawMessage {
	o.known = append(o.known, key)
	if string(o.fields[key]) == "null" {
		return nil
	}
	return o.fields[key]
}

// warnOfUnknown comes last. nomad-autoscaler passes over such keys, so they must not stop a job that it scaled.
func (o *object) warnOfUnknown() {
	for _, key := range slices.Sorted(maps.Keys(o.fields)) {
		if !slices.Contains(o.known, key) {
			key = text.Shorten(key, longestQuote)
			o.warn("%s%s is unknown, and has no effect; %s", o.path, key, text.SuggestKey(key, o.known))
			return
		}
	}
}

// bodies reads what HCL makes a list of maps, and a JSON job may have as one map.
func bodies(raw json.RawMessage) (list []fields, ok bool) {
	var one fields
	if json.Unmarshal(raw, &one) == nil {
		return []fields{one}, true
	}
	return list, json.Unmarshal(raw, &list) == nil
}

// block reads a block that has no label; nil if it is absent.
func (o *object) block(key string) *object {
	raw := o.get(key)
	if raw == nil {
		return nil
	}
	list, ok := bodies(raw)
	if !ok || len(list) != 1 {
		o.fail(key, "must be one block; write %s { ... }", key)
		return nil
	}
	return &object{document: o.document, path: o.path + key + ".", fields: list[0]}
}

// labelled reads the blocks `key "LABEL" { ... }`, in their order.
func (o *object) labelled(key, example string) (objects []*object) {
	raw := o.get(key)
	if raw == nil {
		return nil
	}
	list, ok := bodies(raw)
	for _, entry := range list {
		for _, label := range slices.Sorted(maps.Keys(entry)) {
			inner, isBlock := bodies(entry[label])
			ok = ok && isBlock
			for _, body := range inner {
				objects = append(objects, &object{document: o.document, label: label, path: o.path + key + "[" + quote(label) + "].", fields: body})
			}
		}
	}
	if !ok {
		o.fail(key, "must be a block with a label; write %s %q { ... }", key, example)
		return nil
	}
	return objects
}

// text also takes a number or a boolean, since users quote those at will.
func (o *object) text(key string) string {
	raw := o.get(key)
	var s string
	if raw == nil || json.Unmarshal(raw, &s) == nil {
		return strings.TrimSpace(s)
	}
	if raw[0] == '[' || raw[0] == '{' {
		o.fail(key, "must be one value, not a list or a block")
		return ""
	}
	return strings.TrimSuffix(string(raw), ".0") // Nomad writes a whole number so
}

func (o *object) oneOf(key string, allowed ...string) string {
	word := o.text(key)
	if word != "" && !slices.Contains(allowed, word) {
		o.fail(key, "is %s; write %s", quote(word), strings.Join(allowed, " or "))
	}
	return word
}

func (o *object) number(key string) *float64 {
	s := o.text(key)
	if s == "" {
		return nil
	}
	v, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
		o.fail(key, "is %s; write a number, such as 70 or 0.5", quote(s))
		return nil
	}
	return &v
}

// largestWhole keeps sums from overflowing. No count comes near it.
const largestWhole = 1 << 30

func (o *object) whole(key string, least int) *int {
	v := o.number(key)
	if v == nil {
		return nil
	}
	n := int(min(max(*v, -largestWhole), largestWhole))
	if *v != math.Trunc(*v) {
		o.fail(key, "is %v; write a whole number", *v)
	} else if n < least {
		o.fail(key, "is %d; write %d or more", n, least)
	}
	return &n
}

// duration takes "0s" for the default, as nomad-autoscaler does.
func (o *object) duration(key string, fallback time.Duration) time.Duration {
	s := o.text(key)
	d, err := time.ParseDuration(s)
	if s != "" && (err != nil || d < 0) {
		o.fail(key, `is %s; write a duration with a unit and quotes, such as "90s" or "1h30m"`, quote(s))
	}
	if d <= 0 {
		return fallback
	}
	return d
}
