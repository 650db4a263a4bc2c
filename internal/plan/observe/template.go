package observe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// Set-up fails by chance, so what one node shows is only a guess at the next. A template goes by most of them.

const templateLasts = time.Minute

func learnTemplates(g *state.Group) {
	if !g.Nomad.Enabled || !g.NomadReadable() || !g.Has(config.Allocation) && g.Outdated == 0 && !g.Replace.WhenCheaper {
		return
	}
	// By type, the servers whose word counts most: first those that have settled, then those of the present settings.
	standing := func(s *state.Server) int {
		return 2*state.Rank(!g.Now.Before(g.SettledAt(s))) + state.Rank(!s.Drifted && s.Created.After(g.Memory.Retried))
	}
	const best = 3
	peers := map[string][]*state.Server{}
	for _, s := range g.Servers {
		if s.Memory.Lacks != "" && s.Node != nil && slices.Contains(features(new(s.Node.SetUp())), s.Memory.Lacks) {
			s.Memory.Lacks = ""
		}
		if s.Phase != fleet.Serving || s.Node == nil || g.Moved(s) {
			continue
		}
		if s.Memory.Lacks == "" && g.Memory.Datacenters[s.Location] != s.Node.Datacenter {
			memory.Put(&g.Memory.Datacenters, s.Location, s.Node.Datacenter)
		}
		if others := peers[s.Type]; others == nil || standing(s) > standing(others[0]) {
			peers[s.Type] = []*state.Server{s}
		} else if standing(s) == standing(others[0]) {
			peers[s.Type] = append(others, s)
		}
	}
	for serverType, servers := range peers {
		last, witnessed := g.Memory.Templates[serverType], standing(servers[0]) == best
		switch {
		case last == nil:
		case len(last.Witnesses) > 0 && !witnessed:
			continue
		case g.Now.Sub(last.At) < templateLasts && !slices.ContainsFunc(servers, func(s *state.Server) bool { return g.SettledAt(s).After(last.At) }):
			continue
		}
		memory.Put(&g.Memory.Templates, serverType, vote(servers, last, witnessed, g.Now))
		if witnessed {
			findLacking(g, servers)
		}
	}
}

// vote returns the template of most servers. The last one has a vote too, and of two with as many the richer wins.
func vote(servers []*state.Server, last *memory.Template, witnessed bool, now time.Time) *memory.Template {
	type ballot struct {
		features []string
		newest   *state.Server // nil if only the last template is like this
		votes    int
	}
	var ballots []*ballot
	cast := func(traits *fleet.Traits) *ballot {
		has := features(traits)
		i := slices.IndexFunc(ballots, func(b *ballot) bool { return slices.Equal(b.features, has) })
		if i < 0 {
			i, ballots = len(ballots), append(ballots, &ballot{features: has})
		}
		ballots[i].votes++
		return ballots[i]
	}
	// Newest first, which also settles the last tie.
	slices.SortStableFunc(servers, func(a, b *state.Server) int { return b.Created.Compare(a.Created) })
	for _, s := range servers {
		b := cast(new(s.Node.SetUp()))
		b.newest = cmp.Or(b.newest, s)
	}
	var own *ballot
	if last != nil && len(last.Witnesses) > 0 {
		own = cast(&last.Shape.Traits)
		own.votes -= state.Rank(own.newest != nil && slices.ContainsFunc(servers, func(s *state.Server) bool { return slices.Contains(last.Witnesses, s.ID) }))
	}
	winner := slices.MaxFunc(ballots, func(a, b *ballot) int { return cmp.Or(a.votes-b.votes, len(a.features)-len(b.features)) })
	// Older servers do not overturn what two newer ones have shown, merely by outliving them.
	if own != nil && len(last.Witnesses) > 1 && winner.newest != nil && winner.newest.Created.Before(last.Created) {
		winner = own
	}
	if winner.newest == nil {
		return last
	}

	template := &memory.Template{Shape: fit.ShapeOf(winner.newest.Node), Location: winner.newest.Location, At: now, Created: winner.newest.Created}
	if witnessed {
		for _, s := range servers[:min(2, len(servers))] {
			template.Witnesses = append(template.Witnesses, s.ID)
		}
	}
	if winner == own {
		template.Created = state.Later(template.Created, last.Created)
	}
	if winner == own && len(template.Witnesses) < 2 {
		template.Witnesses = slices.Compact(append(template.Witnesses, last.Witnesses...))
		template.Witnesses = template.Witnesses[:min(2, len(template.Witnesses))]
	}
	return template
}

// findLacking notes the nodes that cannot take pending allocations for want of something that most of them have.
func findLacking(g *state.Group, servers []*state.Server) {
	pending, having := g.State.Nomad.Cluster.Pending, map[string]int{}
	if len(pending) == 0 {
		return
	}
	for _, s := range servers {
		for _, feature := range features(new(s.Node.SetUp())) {
			having[feature]++
		}
	}
	for _, s := range servers {
		if s.Adopted() || s.Memory.Lacks != "" {
			continue
		}
		usual, has := &g.Memory.Templates[s.Type].Shape, features(new(s.Node.SetUp()))
		missing := slices.DeleteFunc(features(&usual.Traits), func(feature string) bool {
			return slices.Contains(has, feature) || 2*having[feature] <= len(servers)
		})
		if len(missing) > 0 && slices.ContainsFunc(pending, func(p fleet.Pending) bool {
			return g.Shape(s.Choice()).Refuses(p) == "" && !fit.Suits(s.Node, p)
		}) {
			s.Memory.Lacks = missing[0]
		}
	}
}

// features names what a node's set-up has given it.
func features(t *fleet.Traits) (all []string) {
	add := func(format string, names ...string) {
		for _, name := range slices.Sorted(slices.Values(names)) {
			all = append(all, fmt.Sprintf(format, name))
		}
	}
	var plugins, volumes, devices, meta []string
	for _, plugin := range t.CSIPlugins {
		plugins = append(plugins, plugin.ID)
	}
	for _, volume := range t.HostVolumes {
		volumes = append(volumes, volume.Name)
	}
	for _, device := range t.Devices {
		devices = append(devices, device.Name)
	}
	for key := range t.Meta {
		if !strings.HasPrefix(key, "unique.") {
			meta = append(meta, key)
		}
	}
	add("the %s driver", t.Drivers...)
	add("the CSI plugin %s", plugins...)
	add("the host volume %s", volumes...)
	add("the host network %s", t.HostNetworks...)
	add("the device %s", devices...)
	add("the meta %s", meta...)
	add("the class %s", strings.Fields(t.Class)...)
	add("the pool %s", t.Pool)
	return append(all, fmt.Sprintf("a reserve of %d MHz and %d MB", t.Reserved.CPU, t.Reserved.MemoryMB))
}
