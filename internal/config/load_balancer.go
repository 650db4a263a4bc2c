package config

import (
	"cmp"
	"math"
	"strings"
	"time"
)

func (c *Config) readBalancer(name string, t *table) *Balancer {
	cloud := c.cloudOf(t)
	b := &Balancer{
		Name:            name,
		Cloud:           cloud.Name,
		ConnectionGrace: t.duration("connection_grace", DefaultConnectionGrace),
		Existing:        t.reference("existing", ""),
	}
	switch provider := cloud.Provider; {
	case provider != unknownProvider && !provider.UsesBalancers:
		t.parent.fail(name, "cloud %s is on %s, which has no load balancers; remove the table", cloud.Name, provider.Name)
		t.lenient = true
	case t.has("existing"):
		b.readExisting(provider, t)
	case provider.CreatesBalancers:
		b.readManaged(provider, t)
	case provider == unknownProvider:
		t.lenient = true
	default:
		t.fail("existing", "is required, since balancers are created on %s only; create one on %s, and name it here",
			t.providersThat(func(p *Provider) bool { return p.CreatesBalancers }), provider.Name)
		t.lenient = true
	}
	return b
}

func (b *Balancer) readExisting(provider *Provider, t *table) {
	if b.Existing == "" {
		t.fail("existing", "is empty; give the balancer's name or ID")
	}
	if provider.CheckBackend != nil || provider == unknownProvider {
		b.Location = t.word("location", "")
		b.Backend = t.word("backend", "")
	}
	if provider.CheckBackend != nil {
		provider.CheckBackend(Table{t}, b.Location)
	}
	t.refuseUnread("does not apply to an existing balancer on "+provider.Name, "location", "backend")
	t.refuse("does not apply to an existing balancer, of which only the membership is managed",
		"type", "network", "algorithm", "labels", "selectors", "service")
}

func (b *Balancer) readManaged(provider *Provider, t *table) {
	t.refuse("applies to an existing balancer on "+t.providersThat(func(p *Provider) bool { return p.CheckBackend != nil })+" only", "backend")
	b.Location = t.reference("location", "")
	if b.Location == "" {
		t.fail("location", `is required; add it, such as location = "fsn1"`)
	}
	b.Type = t.reference("type", "lb11")
	b.Network = t.reference("network", "")
	b.Algorithm = oneOf(t, "algorithm", "round_robin", "round_robin", "least_connections")
	b.Labels = readLabels(provider, t.freeTable("labels"))
	b.Selectors = t.references("selectors")
	taken := map[int]bool{}
	for _, t := range t.array("service") {
		service := readService(t)
		if taken[service.ListenPort] && service.ListenPort != 0 {
			t.fail("listen_port", "another service listens on %d; give each its own port", service.ListenPort)
		}
		taken[service.ListenPort] = true
		b.Services = append(b.Services, service)
	}
}

func readService(t *table) Service {
	t.require("protocol", `"http"`)
	s := Service{
		Protocol:        oneOf(t, "protocol", "", "tcp", "http", "https"),
		ListenPort:      t.int("listen_port", 0, 1, math.MaxUint16),
		DestinationPort: t.int("destination_port", 0, 1, math.MaxUint16),
		HealthCheck:     readHealthCheck(t.table("health_check")),
		ProxyProtocol:   t.optionalBool("proxy_protocol"),
		Certificates:    t.references("certificates"),
		RedirectHTTP:    t.optionalBool("redirect_http"),
		StickySessions:  t.optionalBool("sticky_sessions"),
	}
	switch s.Protocol {
	case "tcp":
		t.require("listen_port", "5432")
		t.refuse("does not apply to a tcp service", "certificates", "redirect_http", "sticky_sessions")
	case "http":
		s.ListenPort = cmp.Or(s.ListenPort, 80)
		t.refuse("applies to an https service only", "certificates", "redirect_http")
	case "https":
		s.ListenPort = cmp.Or(s.ListenPort, 443)
		if len(s.Certificates) == 0 {
			t.fail("certificates", `is required for https; list their names or IDs, or pass TLS through with protocol = "tcp"`)
		}
	}
	return s
}

func readHealthCheck(t *table) *HealthCheck {
	check := HealthCheck{
		Protocol: oneOf(t, "protocol", "", "tcp", "http"),
		Port:     t.int("port", 0, 1, math.MaxUint16),
		Path:     t.word("path", ""),
		Interval: readSeconds(t, "interval", 3*time.Second),
		Timeout:  readSeconds(t, "timeout", time.Second),
		Retries:  t.int("retries", 0, 1, 5),
	}
	switch {
	case check == HealthCheck{}:
		return nil
	case check.Path == "":
	case check.Protocol == "tcp":
		t.refuse("does not apply to a tcp check", "path")
	case !strings.HasPrefix(check.Path, "/") || strings.Contains(check.Path, " "):
		t.fail("path", `must begin with / and have no spaces, such as "/health"`)
	default:
		check.Protocol = "http"
	}
	return &check
}

func readSeconds(t *table, key string, least time.Duration) time.Duration {
	d := t.duration(key, 0)
	if t.has(key) && (d < least || d > time.Minute || d%time.Second != 0) {
		t.fail(key, `must be whole seconds from %q to "60s"`, least)
	}
	return d
}
