package importer

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// group is one pool of servers. Several scaling blocks may share it, each with its own schedule.
type group struct {
	*scaled
	target
	selector string
	interval time.Duration
	disabled bool
}

func readGroups(a *agent, policies []*scaled) []*group {
	var groups []*group
	names := names{}
	for _, s := range policies {
		g, scaling := &group{scaled: s}, s.scaling
		g.readTarget(a, s.aim)
		g.readLimits(a)
		g.interval = cmp.Or(g.policy.duration("evaluation_interval", 0), a.interval)
		if g.downCooldown > 0 {
			g.policy.note("cooldown", "the cooldown after a scale-in no longer delays growth")
		}
		enabled := scaling.bool("enabled", true)
		i := slices.IndexFunc(groups, func(other *group) bool { return other.selector == g.selector && !strings.Contains(g.selector, unknown) })
		switch {
		case i >= 0 && !enabled:
			scaling.note("enabled", "this policy is disabled and another scales the same servers, so it is not carried over")
			continue
		case i >= 0 && groups[i].disabled:
			groups[i].scaling.note("enabled", "this policy is disabled and another scales the same servers, so it is not carried over")
			g.name, groups[i] = groups[i].name, g
		case i >= 0:
			groups[i].absorb(s)
		default:
			g.name = names.unique(g.id, scaling.label)
			groups = append(groups, g)
		}
		g.disabled = !enabled
		if g.disabled {
			g.dryRun = true
			scaling.note("enabled", "this policy is disabled, so its group gets dry_run")
		}
		g.readRest(a)
	}
	return groups
}

func (g *group) write(out *document) {
	g.addAllocation()
	g.votes.explainLimits()
	g.settle()
	if g.unfinished && !g.disabled {
		g.scaling.leave("group %s, which has dry_run until you deal with its warnings and remove that", g.name)
	}
	table := "group." + g.name
	out.table(table)
	g.writeLimits(out)
	out.table(table + ".server")
	out.add(g.server)
	out.table(table + ".nomad")
	out.add(g.nomad)

	var scaleOut document
	g.writeUpCooldown(&scaleOut)
	if most := g.votes.stepUp(); most > 0 && most != unlimited {
		scaleOut.set("max_step", most)
	}
	if len(scaleOut.lines) > 0 {
		out.table(table + ".scale_out")
		out.add(scaleOut)
	}
	out.table(table + ".scale_in")
	out.set("cooldown", g.downCooldown)
	switch most := g.votes.stepDown(); most {
	case unlimited:
		out.set("max_step", "100%")
	case 0:
		out.set("enabled", false)
	default:
		out.set("max_step", most)
	}
	out.add(g.scaleIn)
	out.comment("These three keep to what nomad-autoscaler did. Their defaults are gentler.")
	out.set("hold", g.upCooldown)
	out.set("keep_paid_hour", false)
	out.set("batch", "stop")
	g.writePolicies(out, table)
}
