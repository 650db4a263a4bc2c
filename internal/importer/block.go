package importer

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// block is an HCL block that remembers what was read of it, so that the rest can be named.
type block struct {
	*scope
	source source
	kind   string
	label  string
	line   int
	body   *hclsyntax.Body
	read   map[string]bool
	// owner is what a gap here leaves unfinished; nil outside a policy.
	owner *scaled
}

func (b *block) at(key string) place {
	if attr := b.body.Attributes[key]; attr != nil {
		return b.source.place(attr.NameRange.Start.Line)
	}
	return b.source.place(b.line)
}

// note names a change of meaning.
func (b *block) note(key, format string, args ...any) { b.warn(b.at(key), format, args...) }

// gap names what the user has to finish. Until then the group or job changes nothing.
func (b *block) gap(key, format string, args ...any) {
	b.note(key, format, args...)
	if b.owner != nil {
		b.owner.unfinished = true
	}
}

// leave names what autoscaled will not do in nomad-autoscaler's place.
func (b *block) leave(format string, args ...any) {
	b.left[warning{b.at(""), fmt.Sprintf(format, args...)}] = true
}

// quietly returns the block for a look that warns of no variable's default.
func (b *block) quietly() *block {
	quiet, scope := *b, *b.scope
	quiet.scope, scope.quiet = &scope, true
	return &quiet
}

func (b *block) has(key string) bool { return b.body.Attributes[key] != nil }

func (b *block) inner(kind, label string, line int, body *hclsyntax.Body) *block {
	return &block{scope: b.scope, source: b.source, kind: kind, label: label, line: line, body: body, read: map[string]bool{}, owner: b.owner}
}

// blocks returns the blocks of one kind, or all for an empty kind.
func (b *block) blocks(kind string) []*block {
	b.read[kind] = true
	var found []*block
	for _, inner := range b.body.Blocks {
		if kind == "" || inner.Type == kind {
			found = append(found, b.inner(inner.Type, strings.Join(inner.Labels, " "), inner.TypeRange.Start.Line, inner.Body))
		}
	}
	return found
}

// descendants returns the blocks of one kind at any depth.
func (b *block) descendants(kind string) []*block {
	var found []*block
	for _, inner := range b.blocks("") {
		if inner.kind == kind {
			found = append(found, inner)
		} else {
			found = append(found, inner.descendants(kind)...)
		}
	}
	return found
}

// block returns the one block of a kind, or nil. It may be written as key = { ... }.
func (b *block) block(kind string) *block {
	if found := b.blocks(kind); len(found) > 0 {
		for _, extra := range found[1:] {
			extra.gap("", "a second %s block is not carried over", kind)
		}
		return found[0]
	}
	attr := b.body.Attributes[kind]
	if attr == nil {
		return nil
	}
	object, ok := attr.Expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		b.gap(kind, "%s is not written out, and is not carried over", kind)
		return nil
	}
	return b.object(kind, attr.NameRange.Start.Line, object)
}

// object reads { key = value } as a block.
func (b *block) object(kind string, line int, object *hclsyntax.ObjectConsExpr) *block {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for _, item := range object.Items {
		if key, ok := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr); ok {
			name := b.text(key.Wrapped)
			if word, ok := key.Wrapped.(*hclsyntax.ScopeTraversalExpr); ok {
				name = word.Traversal.RootName()
			}
			body.Attributes[name] = &hclsyntax.Attribute{Expr: item.ValueExpr, NameRange: key.Range()}
		}
	}
	return b.inner(kind, "", line, body)
}

// peek returns a key's value as text, and does not remark on it.
func (b *block) peek(key string) string {
	b.read[key] = true
	if attr := b.body.Attributes[key]; attr != nil {
		return b.text(attr.Expr)
	}
	return ""
}

// raw returns a key's value as text; empty when it is absent.
func (b *block) raw(key string) string {
	value := b.peek(key)
	if strings.Contains(value, unknown) {
		b.gap(key, "%s comes from a variable, function or template that cannot be worked out here; fill it in", key)
	}
	return value
}

func (b *block) word(key string) string { return strings.TrimSpace(b.raw(key)) }

func (b *block) list(key string) []string {
	var items []string
	for item := range strings.SplitSeq(b.raw(key), ",") {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// parsed reads a value that is not text, and reports whether there is a good one.
func parsed[T any](b *block, key, want string, parse func(string) (T, error)) (T, bool) {
	word := b.word(key)
	value, err := parse(word)
	if err != nil && word != "" && !strings.Contains(word, unknown) {
		b.gap(key, "%s is not %s, and is not carried over", key, want)
	}
	return value, err == nil
}

func (b *block) number(key string) (float64, bool) {
	return parsed(b, key, "a finite number", func(s string) (float64, error) {
		value, err := strconv.ParseFloat(s, 64)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return 0, strconv.ErrRange
		}
		return value, err
	})
}

func (b *block) int(key string) (int, bool) { return parsed(b, key, "a whole number", strconv.Atoi) }

// wholeOr returns a whole number, and does not remark on one that is absent or not known.
func (b *block) wholeOr(key string, fallback int) int {
	if value, err := strconv.Atoi(b.peek(key)); err == nil {
		return value
	}
	return fallback
}

func (b *block) bool(key string, fallback bool) bool {
	if value, ok := parsed(b, key, "true or false", strconv.ParseBool); ok {
		return value
	}
	return fallback
}

func (b *block) duration(key string, fallback time.Duration) time.Duration {
	if value, ok := parsed(b, key, "a duration", time.ParseDuration); ok {
		return value
	}
	return fallback
}

// setCredentialsAside names the block's credentials, and remembers them so that they are kept out of user data too.
func (b *block) setCredentialsAside() {
	for key := range b.body.Attributes {
		if b.read[key] || !credentialName.MatchString(key) {
			continue
		}
		if secret := b.peek(key); len(secret) >= shortestCredential && !strings.Contains(secret, unknown) {
			b.credentials = append(b.credentials, secret)
		}
		b.note(key, "%s is a credential, and is not copied; give it by environment variable or a *_file key", key)
	}
}

// finish names all that was not read.
func (b *block) finish() {
	b.setCredentialsAside()
	for key := range b.body.Attributes {
		if !b.read[key] {
			b.note(key, "%s has no counterpart, and is not carried over", key)
		}
	}
	for _, inner := range b.blocks("") {
		if !b.read[inner.kind] {
			inner.note("", "the %s block has no counterpart, and is not carried over", inner.kind)
		}
	}
}
