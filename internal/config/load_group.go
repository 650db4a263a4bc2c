package config

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/text"
)

// serverSuffix stands for what follows the group in a server's name.
const serverSuffix = "-xxxxxxxx"

// groupName leaves room for serverSuffix in a host name of 63 characters.
var groupName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,52}[a-z0-9])?$`)

func (c *Config) readGroup(name string, t *table) *Group {
	cloud := c.cloudOf(t)
	g := &Group{Name: name, Cloud: cloud.Name, KubernetesCluster: t.word("kubernetes_cluster", "")}
	cluster := t.has("kubernetes_cluster")
	if !groupName.MatchString(name) {
		t.parent.fail(name, "a group's name begins its servers' host names: up to 54 lower-case letters, digits and -, with no - at either end; rename it")
	} else if cloud.Provider.CheckGroupName != nil && !cluster {
		cloud.Provider.CheckGroupName(Table{t.parent}, name)
	}
	if cluster {
		c.checkCluster(g, cloud, t)
	}

	g.readBounds(t, cluster)
	g.DryRun = t.bool("dry_run", false)
	g.Warmup = t.duration("warmup", 2*time.Minute)
	g.Trial = t.duration("trial", 5*g.Warmup)
	g.JoinTimeout = t.period("join_timeout", DefaultJoinTimeout)
	g.RepairAfter = t.duration("repair_after", 10*time.Minute)
	out := t.table("scale_out")
	g.ScaleOut = ScaleOut{MaxStep: out.step("max_step", Step{}, 100*MaxServers), Cooldown: out.duration("cooldown", 0)}
	replace := t.table("replace")
	g.Replace = Replace{
		OnChange:    replace.bool("on_change", false),
		WhenCheaper: replace.bool("when_cheaper", false),
		MaxAge:      replace.duration("max_age", 0),
		Surge:       replace.int("surge", 1, 1, MaxServers),
	}
	if window := replace.table("window"); replace.has("window") {
		g.Replace.Window = new(readWindow(window))
	}
	if !cluster {
		g.Nomad = readGroupNomad(t.table("nomad"))
		g.readServer(cloud.Provider, t.table("server"))
		c.readMemberships(g, t)
	}
	g.readScaleIn(t.table("scale_in"), cluster)

	t.each("policy", func(name string, t *table) {
		p := readPolicy(name, t, forGroup)
		g.Policies = append(g.Policies, p)
		if p.Kind == Allocation && !g.Nomad.Enabled {
			t.fail("kind", "an allocation policy reads Nomad, which this group does not use; choose another kind")
		}
	})
	if g.Min == 0 && !cluster && sleepsForEver(g.Policies) {
		t.fail("min", "is 0, but a utilization policy has no reading without servers, so the group would never grow; "+
			"set min = 1, or add a demand, allocation or schedule policy")
	}
	return g
}

func (c *Config) checkCluster(g *Group, cloud *Cloud, t *table) {
	const key = "kubernetes_cluster"
	if !cloud.Provider.Clusters && cloud.Provider != unknownProvider {
		t.refuse("applies to "+t.providersThat(func(p *Provider) bool { return p.Clusters })+" only, and this group is on "+cloud.Provider.Name, key)
	}
	if g.KubernetesCluster == "" {
		t.fail(key, "is empty; give the cluster's ID")
	}
	for _, other := range c.GroupsIn(g.Cloud) {
		if strings.EqualFold(other.KubernetesCluster, g.KubernetesCluster) {
			t.fail(key, "group %s scales this cluster already; keep one of the two", other.Name)
		}
	}
	t.refuse("does not apply to a Kubernetes cluster, which makes and drains its own workers",
		"server", "nomad", "replace", "balancers", "join_timeout", "repair_after")
}

func (g *Group) readBounds(t *table, cluster bool) {
	least := 1
	if !cluster {
		least = 0
		t.require("max", "10")
	}
	g.Min = t.int("min", 0, least, MaxServers)
	g.Max = t.int("max", 0, least, MaxServers)
	if g.Min > g.Max && t.has("max") && t.sound("max") {
		t.fail("min", "%d is more than max, which is %d; lower min or raise max", g.Min, g.Max)
	}
}

var nodePool = regexp.MustCompile(`^[\w-]{1,128}$`)

func readGroupNomad(t *table) GroupNomad {
	n := GroupNomad{
		Enabled:    t.bool("enabled", true),
		NodePool:   t.word("node_pool", "default"),
		NodeClass:  t.word("node_class", ""),
		Datacenter: t.word("datacenter", ""),
		Meta:       readPairs(t.freeTable("meta")),
		Purge:      t.bool("purge", true),
	}
	if !nodePool.MatchString(n.NodePool) || n.NodePool == "all" {
		t.fail("node_pool", `must be a pool that a node can join: letters, digits, - and _, and not "all"`)
	}
	t.refusePlaceholders("datacenter", strings.ReplaceAll(n.Datacenter, locationPlaceholder, ""))
	if strings.Contains(n.Datacenter, "*") {
		t.fail("datacenter", "a node is in one datacenter; name it, or remove the key to have it learned")
	}
	return n
}

// readPairs reads a table of words; nil when it is empty.
func readPairs(t *table) map[string]string {
	if len(t.values) == 0 {
		return nil
	}
	pairs := map[string]string{}
	for _, key := range t.keys() {
		if _, dotted := t.values[key].(map[string]any); dotted {
			t.fail(key, `a key with a dot in it needs quotes, as in "example.com/role" = "web"`)
		}
		pairs[key] = t.word(key, "")
		t.refusePlaceholders(key, pairs[key])
	}
	return pairs
}

func (g *Group) readScaleIn(t *table, cluster bool) {
	if cluster {
		t.refuse("does not apply to a Kubernetes cluster, which drains its own workers", "drain_deadline", "batch", "ignore_system_jobs", "delete_volumes", "settle")
	}
	g.ScaleIn = ScaleIn{
		Enabled:          t.bool("enabled", true),
		Hold:             t.duration("hold", 30*time.Minute),
		KeepPaidHour:     t.bool("keep_paid_hour", !cluster),
		Cooldown:         t.duration("cooldown", 0),
		MaxStep:          t.step("max_step", Step{Percent: 50}, 100),
		Select:           oneOf(t, "select", LeastBusy, LeastBusy, Empty, Newest, Oldest),
		DrainDeadline:    t.duration("drain_deadline", 15*time.Minute),
		StopBatch:        oneOf(t, "batch", "wait", "wait", "stop") == "stop",
		IgnoreSystemJobs: t.bool("ignore_system_jobs", false),
		DeleteVolumes:    t.bool("delete_volumes", false),
		Settle:           t.duration("settle", DefaultSettle),
	}
	if g.ScaleIn.Select == Empty && !g.Nomad.Enabled {
		t.fail("select", `only Nomad can tell that a server is empty, and this group does not use it; choose "newest" or "oldest"`)
	}
	if g.ScaleIn.Select == LeastBusy && cluster {
		g.ScaleIn.Select = Newest
	}
}

// readMemberships reads the balancers that a group's servers enter.
func (c *Config) readMemberships(g *Group, t *table) {
	const key = "balancers"
	g.Balancers = t.references(key)
	for _, name := range g.Balancers {
		b := c.Balancer(name)
		switch {
		case !t.sound(key):
		case b == nil && len(c.Balancers) == 0:
			t.fail(key, "there is no [balancer.%s]; add that table", name)
		case b == nil:
			var names []string
			for _, other := range c.Balancers {
				names = append(names, other.Name)
			}
			t.fail(key, "there is no [balancer.%s]; %s", name, text.Suggest(name, names))
		case b.Cloud == "" || g.Cloud == "":
		case b.Cloud != g.Cloud:
			t.fail(key, "balancer %s is in cloud %s and the group in %s; name one in the group's cloud", name, b.Cloud, g.Cloud)
		case b.Existing != "":
		case b.Network != "" && len(g.Server.Networks) == 0:
			t.fail(key, "balancer %s reaches its targets through network %q; add that to the group's server.networks", name, b.Network)
		case b.Network == "" && !g.Server.PublicIPv4:
			t.fail(key, "balancer %s cannot reach servers that have no public IPv4; give it the group's network", name)
		}
	}
}

// sleepsForEver reports whether only an average over nothing could wake what the policies scale.
func sleepsForEver(policies []*Policy) bool {
	averages := func(p *Policy) bool { return p.Kind == Utilization }
	wakes := func(p *Policy) bool {
		return p.Kind == "" || p.Kind == Demand || p.Kind == Allocation || p.Kind == Schedule || p.Above != nil
	}
	return slices.ContainsFunc(policies, averages) && !slices.ContainsFunc(policies, wakes)
}
