package config

import (
	"math"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// Load reads the configuration at path, and the user data that it names. It
// opens no credential. Every error is an *Error.
func Load(path string, providers []*Provider) (*Config, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, fileError(path, "cannot be read: "+err.Error())
	}
	return Parse(path, []byte(data), providers)
}

// Parse is Load for a file's content. File gives the name for messages, and
// the folder in which relative paths start.
func Parse(file string, data []byte, providers []*Provider) (*Config, error) {
	root, err := open(file, string(data))
	if err != nil {
		return nil, err
	}
	root.providers = providers
	c := readConfig(root)
	root.refuseUnknown()
	if err := root.err(); err != nil {
		return nil, err
	}
	c.review(root.document)
	c.noteWritten(root)
	return c, nil
}

func readConfig(root *table) *Config {
	c := &Config{
		File:       absolute(root.file),
		Interval:   root.period("interval", 10*time.Second),
		Listen:     readListen(root),
		Prometheus: readPrometheus(root.table("prometheus")),
		Nomad:      readNomad(root.table("nomad")),
	}
	c.readPlaces(root)
	ha := root.table("ha")
	c.HA = HA{Enabled: ha.bool("enabled", false), Namespace: ha.word("namespace", "default")}
	if !nomadNamespace.MatchString(c.HA.Namespace) {
		ha.fail("namespace", "must be one Nomad namespace: letters, digits and -")
	}

	root.each("cloud", func(name string, t *table) { c.Clouds = append(c.Clouds, readCloud(name, t)) })
	c.readJobs(root)
	jobsOnly := c.Jobs.Enabled() && !root.has("group") && !root.has("balancer")
	if given, _ := root.values["cloud"].(map[string]any); len(given) == 0 && !jobsOnly {
		root.fail("cloud", "no cloud is configured; add a table such as [cloud.%s], or [jobs] to scale only jobs", root.providers[0].Name)
	}
	var selectors []selector
	root.each("balancer", func(name string, t *table) {
		b := c.readBalancer(name, t)
		c.Balancers = append(c.Balancers, b)
		if len(selectors)+len(b.Selectors) > maxSelectors {
			t.fail("selectors", "a configuration may have %d selectors in all; give the targets a common label", maxSelectors)
			return
		}
		selectors = append(selectors, parseSelectors(b, t)...)
	})
	root.each("group", func(name string, t *table) { c.Groups = append(c.Groups, c.readGroup(name, t)) })
	for _, s := range selectors {
		s.refuseIfItTakes(c.Name, c.GroupsIn(s.cloud))
	}
	root.each("notify", func(name string, t *table) { c.Notify = append(c.Notify, c.readNotify(name, t)) })

	if !c.hasQueries() && !c.Jobs.Blocks {
		c.Prometheus.Address, c.Prometheus.UnusedAddress = "", c.Prometheus.Address
	} else if c.hasQueries() && !root.has("prometheus") {
		root.fail("prometheus", `a policy has a query; add a [prometheus] table with address = "http://127.0.0.1:9090"`)
	}
	return c
}

func (c *Config) hasQueries() bool {
	hasQuery := func(p *Policy) bool { return p.Query != "" }
	return slices.ContainsFunc(c.Groups, func(g *Group) bool { return slices.ContainsFunc(g.Policies, hasQuery) }) ||
		slices.ContainsFunc(c.Jobs.Named, func(j *Job) bool { return slices.ContainsFunc(j.Policies, hasQuery) })
}

func readListen(root *table) string {
	if !root.has("listen") {
		return root.word("listen", "127.0.0.1:9643")
	}
	if _, isPort := root.get("listen").(int64); isPort {
		root.fail("listen", `needs a host and quotes, such as "127.0.0.1:9643"`)
	}
	listen := root.word("listen", "")
	if _, port, err := net.SplitHostPort(listen); listen != "" && (err != nil || !isPort(port)) {
		root.fail("listen", `must be a host and a port, such as "127.0.0.1:9643", or "" for none`)
	}
	return listen
}

func readPrometheus(t *table) Prometheus {
	const example = "http://127.0.0.1:9090"
	if t.values != nil {
		t.require("address", `"`+example+`"`)
	}
	p := Prometheus{
		Address:         t.address("address", example),
		Timeout:         t.period("timeout", 5*time.Second),
		BearerTokenFile: t.path("bearer_token_file"),
		Username:        t.word("username", ""),
		PasswordFile:    t.path("password_file"),
		Headers:         readHeaders(t.freeTable("headers")),
		TLS:             readTLS(t),
	}
	if p.BearerTokenFile != "" {
		t.refuse("cannot be used together with bearer_token_file", "username", "password_file")
	} else if p.PasswordFile != "" && p.Username == "" {
		t.fail("username", "is required with password_file; add it")
	}
	return p
}

var headerName = regexp.MustCompile(`^[\w.-]+$`)

func readHeaders(t *table) map[string]fleet.Secret {
	var headers map[string]fleet.Secret
	seen := map[string]bool{}
	for _, name := range t.keys() {
		if !headerName.MatchString(name) {
			// The name is not shown: it may be a whole header, with its value.
			t.parent.fail("headers", `a header's name has only letters, digits and -; write { X-Scope-OrgID = "tenant" }`)
			continue
		}
		value, canonical := t.text(name), http.CanonicalHeaderKey(name)
		switch {
		case canonical == "Authorization":
			t.fail(name, "credentials are never written here; use bearer_token_file, or username and password_file")
		case slices.Contains([]string{"Host", "Connection", "Accept-Encoding", "Content-Type", "Content-Length"}, canonical):
			t.fail(name, "is set by the HTTP client; remove it")
		case seen[canonical]:
			t.fail(name, "is given twice; remove one")
		case strings.ContainsFunc(value, unicode.IsControl):
			t.fail(name, "has a line break or another control character; remove that")
		}
		if headers == nil {
			headers = map[string]fleet.Secret{}
		}
		headers[name], seen[canonical] = fleet.Secret(value), true
	}
	return headers
}

func readTLS(t *table) TLS {
	files := TLS{CAFile: t.path("ca_file"), CertFile: t.path("cert_file"), KeyFile: t.path("key_file")}
	if files.CertFile != "" && files.KeyFile == "" {
		t.fail("key_file", "is required with cert_file; add it")
	}
	if files.KeyFile != "" && files.CertFile == "" {
		t.fail("cert_file", "is required with key_file; add it")
	}
	return files
}

var (
	nomadMatch     = regexp.MustCompile(`^((attr|meta)\.\S+)?$`)
	nomadNamespace = regexp.MustCompile(`^[A-Za-z0-9-]{1,128}$`)
)

func readNomad(t *table) Nomad {
	n := Nomad{
		Address:       t.address("address", "http://127.0.0.1:4646"),
		Region:        t.word("region", ""),
		TokenFile:     t.path("token_file"),
		TLS:           readTLS(t),
		TLSServerName: t.word("tls_server_name", ""),
		Match:         t.word("match", ""),
	}
	if !nomadMatch.MatchString(n.Match) {
		t.fail("match", `must be "attr.KEY" or "meta.KEY", such as "attr.unique.hostname"; remove it to match on the node's name`)
	}
	return n
}

func readCloud(name string, t *table) *Cloud {
	var names []string
	for _, p := range t.providers {
		names = append(names, p.Name)
	}
	given := oneOf(t, "provider", "", names...)
	c := &Cloud{
		Name:          name,
		Provider:      unknownProvider,
		Refresh:       t.period("refresh", time.Minute),
		MaxServers:    t.optionalInt("max_servers", 0, math.MaxInt32),
		MaxHourlyCost: t.optionalNumber("max_hourly_cost"),
	}
	if !t.has("provider") {
		given = name
		if !slices.Contains(names, name) {
			t.fail("provider", `is required unless the table is named %s; add it, such as provider = %q`,
				t.providersThat(func(*Provider) bool { return true }), text.Nearest(name, names))
		}
	}
	// Status, metrics and the leader's fence tell systems apart by name.
	if name == "nomad" || name == "prometheus" {
		t.parent.fail(name, "that name stands for another system; give the account another")
	}
	if orElse(c.MaxHourlyCost, 0) < 0 {
		t.fail("max_hourly_cost", "must not be negative; remove it for no cap")
	}
	if i := slices.Index(names, given); i >= 0 {
		c.Provider, c.Account = t.providers[i], t.providers[i].Read(Table{t})
		if c.Provider.SlowCalls {
			c.Timeout = t.period("timeout", time.Minute)
		}
		t.refuseUnread("does not apply to "+given, append(t.accountKeys(), "timeout")...)
	} else {
		t.lenient = true
	}
	return c
}

// cloudOf reads which account a group or balancer is in.
func (c *Config) cloudOf(t *table) *Cloud {
	name := t.word("cloud", "")
	if cloud := c.Cloud(name); cloud != nil {
		return cloud
	}
	if len(c.Clouds) == 1 && !t.has("cloud") {
		return c.Clouds[0]
	}
	names := make([]string, len(c.Clouds))
	for i, cloud := range c.Clouds {
		names[i] = cloud.Name
	}
	switch {
	case len(names) == 0:
	case t.has("cloud"):
		t.fail("cloud", "there is no [cloud.%s]; %s", name, text.Suggest(name, names))
	default:
		t.fail("cloud", "is required when there are several clouds; add it, such as cloud = %q", names[0])
	}
	return &Cloud{Provider: unknownProvider}
}
