package config

import (
	"net/http"
	"path/filepath"
	"strings"

	"autoscaled/internal/fleet"
)

// Provider describes a kind of cloud. Each adapter has one, and all but Name and Read may be left out.
type Provider struct {
	Name string
	// Read reads and checks the provider's own keys of a [cloud] table. It opens no file.
	Read func(Table) Account

	// Refuses has the server keys that it cannot honour, each with the words that follow "where".
	Refuses map[string]string
	// These are the defaults of the server keys. Where PublicIPv4 is one, a server with no public address needs a network.
	PublicIPv4, PublicIPv6 bool
	DiskGB                 int
	// MaxUserData is in bytes, with the placeholders filled in.
	MaxUserData int
	// AnyUserData says that something other than cloud-init may read it.
	AnyUserData bool
	// These check what is the provider's own in a group's server table, in a table of labels, and in the table of groups.
	CheckServer    func(t Table, s Server)
	CheckLabel     func(t Table, key, value string)
	CheckGroupName func(t Table, name string)

	// UsesBalancers that exist, CreatesBalancers as they are described, and resizes Kubernetes Clusters.
	UsesBalancers, CreatesBalancers, Clusters bool
	// CheckBackend is set where an existing balancer is named with a location and a backend.
	CheckBackend func(t Table, location string)
	// ByTheHour says that it bills every started hour in full, for a backtest that has no catalog to ask.
	ByTheHour bool
	// SlowCalls gives its accounts the key timeout.
	SlowCalls bool
}

// Account is what a provider has read from a [cloud] table.
type Account interface {
	// Open reads the credentials and makes no request. Wrap, if not nil, is put around the HTTP transport.
	Open(cfg *Config, cloud *Cloud, wrap func(http.RoundTripper) http.RoundTripper) (fleet.Cloud, error)
}

// unknownProvider stands for one that is wrong, and turns off the rules that depend on it.
var unknownProvider = &Provider{PublicIPv4: true}

// providersThat names those that can do something, as "a, b or c".
func (d *document) providersThat(can func(*Provider) bool) string {
	var names []string
	for _, p := range d.providers {
		if can(p) {
			names = append(names, p.Name)
		}
	}
	return strings.Replace(strings.Join(names, " or "), " or ", ", ", max(len(names)-2, 0))
}

// accountKeys returns the keys that any provider reads from a [cloud] table.
func (d *document) accountKeys() []string {
	blank := &table{document: &document{failed: map[string]bool{}}}
	for _, p := range d.providers {
		p.Read(Table{blank})
	}
	return blank.known
}

// Table is a table of the configuration as a provider sees it. A key that is read becomes
// known, and a bad value is noted with its line and reads as empty, so that reading goes on.
type Table struct{ t *table }

// Word reads a short string, such as a name.
func (t Table) Word(key string) string { return t.t.word(key, "") }

// Words reads a list of short strings, none of them twice.
func (t Table) Words(key string) []string { return t.t.references(key) }

// Command reads a program and its arguments. A relative path starts in the configuration's folder, and a bare name is left for PATH.
func (t Table) Command(key string) (words []string) {
	items, _ := typed[[]any](t.t, key, `a list such as ["/usr/bin/program", "argument"], since no shell splits it`)
	for _, item := range items {
		word, ok := item.(string)
		words = append(words, word)
		if !ok || strings.ContainsRune(word, 0) {
			t.Fail(key, "every item must be text in quotes")
		}
	}
	switch {
	case !t.t.has(key):
	case len(words) == 0 || words[0] == "":
		t.Fail(key, "must begin with a program")
	case strings.Contains(words[0], "/") && !filepath.IsAbs(words[0]):
		words[0] = filepath.Join(filepath.Dir(absolute(t.t.file)), words[0])
	}
	return words
}

// Address reads a URL.
func (t Table) Address(key, example string) string { return t.t.address(key, example) }

// SecretFile reads the path of a file that holds credentials.
func (t Table) SecretFile(key string) string {
	t.t.secretFiles = append(t.t.secretFiles, key)
	return t.t.path(key)
}

// Require notes a mistake if the key is not given.
func (t Table) Require(key, example string) { t.t.require(key, example) }

// Refuse notes a mistake if the key is given.
func (t Table) Refuse(key, why string) { t.t.refuse(why, key) }

// Fail notes a mistake: what is wrong, and the fix.
func (t Table) Fail(key, format string, args ...any) { t.t.fail(key, format, args...) }
