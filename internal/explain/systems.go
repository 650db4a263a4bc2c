package explain

import (
	"cmp"
	"fmt"
	"strings"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan"
	"autoscaled/internal/plan/lb"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

func connections(decided *plan.Plan) []status.Connection {
	p, connections := decided.State, []status.Connection{}
	add := func(name string, read state.Read) *status.Connection {
		connection := status.Connection{Name: name, OK: read.Err == nil, Since: read.Since}
		if read.Err != nil && !read.Awaited {
			connection.Error = read.Err.Error()
		}
		connections = append(connections, connection)
		return &connections[len(connections)-1]
	}
	if p.Config.ReadsNomad() || p.Decommission != nil && p.Decommission.UsesNomad {
		add("nomad", p.Nomad.Read)
	}
	if read, needed := prometheus(decided); needed {
		add("prometheus", read)
	}
	for _, cloud := range p.Config.Clouds {
		account := p.Accounts[cloud.Name]
		if account.Unused && (p.Decommission == nil || p.Decommission.Account != cloud.Name) {
			continue
		}
		read := account.Read
		if read.Err == nil && account.Catalog.Offers == nil {
			read.Err = account.CatalogErr
		}
		connection := add(cloud.Name, read)
		connection.Cloud, connection.RequestsLeft = true, account.RequestsLeft
	}
	return connections
}

// prometheus counts as reached while it answers any query, even with something that is no reading.
func prometheus(p *plan.Plan) (read state.Read, needed bool) {
	var probes []state.Probe
	for _, g := range p.Groups {
		for _, rule := range g.Policies {
			probes = append(probes, state.Probe{Query: rule.Query})
		}
	}
	for _, request := range p.Requests {
		probes = append(probes, request.Probe)
	}
	for _, probe := range probes {
		switch reading, ok := p.State.Readings[probe]; {
		case !ok || probe.Query == "":
		case reading.Err == nil || fleet.KindOf(reading.Err) == fleet.Refused:
			return state.Read{Since: reading.Since}, true
		case !needed:
			read, needed = reading.Read, true
		}
	}
	return read, needed
}

func balancers(p *state.State) []status.Balancer {
	balancers := []status.Balancer{}
	for _, settings := range p.Config.Balancers {
		read := p.Accounts[settings.Cloud].Balancers[settings.Name]
		balancer := status.Balancer{
			Name: settings.Name, Addresses: append([]string{}, read.Addresses...), Members: []status.Member{},
			Missing: read.Missing, Changes: lb.Changes(read), Error: balancerError(p, settings),
		}
		for _, member := range read.Members {
			balancer.Members = append(balancer.Members, status.Member{Server: member.Name, Health: string(member.Health)})
		}
		balancers = append(balancers, balancer)
	}
	return balancers
}

func balancerError(p *state.State, b *config.Balancer) string {
	read := p.Accounts[b.Cloud].Balancers[b.Name]
	if read.Err != nil && !read.Awaited {
		return read.Err.Error()
	}
	return cmp.Or(strings.Join(read.Obstacles, "; "), p.Memory.Reconciles[b.Name].Error)
}

// problems are those of no single group.
func problems(p *state.State) []status.Problem {
	var problems []status.Problem
	add := func(kind status.ProblemKind, subject, detail string) {
		problems = append(problems, status.Problem{Kind: kind, Subject: subject, Detail: detail})
	}
	cluster := p.Nomad.Cluster
	if cluster != nil && cluster.Blind != "" && (p.Config.UsesNomad() || p.Decommission != nil) {
		add(status.ProblemBlindToken, "", "nothing is drained, since the Nomad token may not see all allocations: "+cluster.Blind)
	}
	if cluster != nil && cluster.Scaling != nil && len(cluster.Scaling.Hidden) > 0 {
		add(status.ProblemBlindToken, "jobs", "some jobs may not be scaled: "+strings.Join(cluster.Scaling.Hidden, "; "))
	}
	if len(p.Strays) > 0 {
		add(status.ProblemStrays, "", fmt.Sprintf("%s with this installation's owner label and no configured group, such as %s (group %q); "+
			"they are still billed, and a removal that had begun is neither finished nor cancelled; restore the group, or run `autoscaled destroy GROUP`",
			"kept "+text.Count(len(p.Strays), "server"), p.Strays[0].Name, p.Strays[0].Group()))
	}
	for _, settings := range p.Config.Balancers {
		if why := balancerError(p, settings); why != "" {
			add(status.ProblemBalancer, settings.Name, "balancer "+settings.Name+": "+why)
		}
	}
	return problems
}
