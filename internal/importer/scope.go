package importer

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"autoscaled/internal/config"
)

// unknown stands for a value that the files do not tell. It is valid as a name
// and a label, so the result loads; `check` then fails on it.
const unknown = config.FillIn

var (
	unknowns       = regexp.MustCompile(`(?:` + unknown + `)+`)
	credentialName = regexp.MustCompile(`(?i)token|secret|passw|credential|(api|private|access|encrypt|gossip)_?key|authorization|http_auth`)
)

// scope works out the values in one file, as far as the file tells them: literals,
// variables' defaults, locals, file and base64encode. It never gives a credential's.
type scope struct {
	*importer
	file        string
	definitions map[string]hclsyntax.Expression // by "var.NAME" and "local.NAME"
	// budget ends definitions that are circular or double at every step.
	budget int
	quiet  bool
}

func (im *importer) newScope(file string, body *hclsyntax.Body) *scope {
	s := &scope{importer: im, file: file, definitions: map[string]hclsyntax.Expression{}, budget: 8 * config.MaxFileBytes}
	prefixes := map[string]string{"locals": "local.", "variables": "var."}
	for _, b := range body.Blocks {
		for name, attr := range b.Body.Attributes {
			if prefix := prefixes[b.Type]; prefix != "" {
				s.definitions[prefix+name] = attr.Expr
			} else if b.Type == "variable" && len(b.Labels) == 1 && name == "default" && b.Body.Attributes["sensitive"] == nil {
				s.definitions["var."+b.Labels[0]] = attr.Expr
			}
		}
	}
	return s
}

func (s *scope) text(expr hclsyntax.Expression) string {
	const costOfAStep = 32
	s.budget -= costOfAStep
	if s.budget < 0 {
		return unknown
	}
	text := s.evaluate(expr)
	s.budget -= len(text)
	if s.budget < 0 {
		return unknown
	}
	return text
}

func (s *scope) evaluate(expr hclsyntax.Expression) string {
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range expr.Parts {
			text.WriteString(s.text(part))
		}
		return text.String()
	case *hclsyntax.TemplateWrapExpr:
		return s.text(expr.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		return s.lookUp(expr.Traversal)
	case *hclsyntax.FunctionCallExpr:
		return s.call(expr)
	case *hclsyntax.UnaryOpExpr:
		if number, ok := expr.Val.(*hclsyntax.LiteralValueExpr); ok && expr.Op == hclsyntax.OpNegate {
			return "-" + s.text(number)
		}
	case *hclsyntax.LiteralValueExpr:
		if expr.Val.Type() == cty.Number { // written out, 1e999999999 would fill the memory
			number, _ := expr.Val.AsBigFloat().Float64()
			return formatNumber(number)
		}
		if text, err := convert.Convert(expr.Val, cty.String); err == nil && text.IsKnown() && !text.IsNull() {
			return text.AsString()
		}
	}
	return unknown
}

func (s *scope) lookUp(path hcl.Traversal) string {
	attr, ok := path[len(path)-1].(hcl.TraverseAttr)
	name := path.RootName() + "." + attr.Name
	definition := s.definitions[name]
	if !ok || len(path) != 2 || definition == nil || credentialName.MatchString(name) {
		return unknown
	}
	if path.RootName() == "var" && !s.quiet {
		s.warn(place{s.file, definition.Range().Start.Line}, "%s is taken at its default; fix the result if the job is run with another value", name)
	}
	// While it is worked out it is unknown, which ends a circle at once.
	delete(s.definitions, name)
	defer func() { s.definitions[name] = definition }()
	return s.text(definition)
}

func (s *scope) call(call *hclsyntax.FunctionCallExpr) string {
	if len(call.Args) != 1 || call.Name != "file" && call.Name != "base64encode" {
		return unknown
	}
	argument := s.text(call.Args[0])
	if call.Name == "base64encode" {
		if argument == unknown {
			return unknown
		}
		return base64.StdEncoding.EncodeToString([]byte(argument))
	}
	if path := s.locate(argument); path != "" && !credentialName.MatchString(filepath.Base(path)) {
		if content, err := config.ReadFile(path); err == nil {
			return content
		}
	}
	return unknown
}

// locate returns the absolute path of a file that is named from the file's folder or the working one; empty when there is none.
func (s *scope) locate(name string) string {
	paths := []string{name}
	if !filepath.IsAbs(name) {
		paths = slices.Insert(paths, 0, filepath.Join(filepath.Dir(s.file), name))
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			path, _ = filepath.Abs(path)
			return path
		}
	}
	return ""
}

// template returns the text of a template's data, with the line that each of its lines comes from.
func (s *scope) template(data hclsyntax.Expression) source {
	parts := []hclsyntax.Expression{data}
	if template, ok := data.(*hclsyntax.TemplateExpr); ok {
		parts = template.Parts
	}
	var text strings.Builder
	lines := []int{data.Range().Start.Line}
	for i, part := range parts {
		piece, span := s.text(part), part.Range()
		text.WriteString(piece)
		if i == 0 {
			lines[0] = span.Start.Line
		}
		for n := range strings.Count(piece, "\n") {
			lines = append(lines, min(span.Start.Line+n+1, span.End.Line))
		}
	}
	return source{file: s.file, text: text.String(), lines: lines}
}
