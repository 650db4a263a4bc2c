package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// Given are the made-up facts of an offline plan.
type Given struct {
	// Sizes are keyed by group, or by job/NAME for a [job.NAME]. One that is left out has its min.
	Sizes map[string]int
	// Values are keyed likewise, then by policy. A policy that is left out has no reading.
	Values map[string]status.Readings
	At     time.Time
}

// Everything is free, so that a cost cap, of which nothing can be known, holds nothing back.
var freeOffer = fleet.Offer{Price: &fleet.Price{}}

// Offline evaluates made-up facts on a made-up fleet of empty, serving servers. Waiting periods count as over.
func Offline(cfg *config.Config, given Given) *Plan {
	read := state.Read{Began: given.At}
	snapshot := &state.Snapshot{
		Now: given.At, Config: cfg, DryRun: true, Given: map[string]status.Readings{},
		Accounts: map[string]*state.Account{}, Nomad: state.Nomad{Read: read, Cluster: &fleet.Nomad{}},
	}
	for _, cloud := range cfg.Clouds {
		snapshot.Accounts[cloud.Name] = &state.Account{
			Read: read, Clusters: map[string]fleet.Cluster{},
			Catalog: &fleet.Catalog{Offers: map[fleet.Choice]fleet.Offer{{}: freeOffer}, Groups: map[string]fleet.Resolved{}},
		}
	}
	for _, b := range cfg.Balancers {
		memory.Put(&snapshot.Accounts[b.Cloud].Balancers, b.Name, state.BalancerRead{Read: state.Read{Stale: true}}) // so it is left alone
	}
	for _, group := range cfg.Groups {
		size, ok := given.Sizes[group.Name]
		snapshot.Given[group.Name] = given.Values[group.Name]
		if !ok {
			size = group.Min
		}
		makeUp(snapshot, group, size)
	}
	scaling := &fleet.Scaling{Replicas: map[fleet.TaskGroupKey][]fleet.Replica{}}
	for _, job := range cfg.Jobs.Named {
		name := status.JobPrefix + job.Name
		count, ok := given.Sizes[name]
		snapshot.Given[name] = given.Values[name]
		if !ok {
			count = job.Min
		}
		makeUpJob(scaling, job, count)
	}
	snapshot.Nomad.Cluster.Scaling = scaling
	plan, _ := Make(snapshot, &memory.Memory{})
	return plan
}

func makeUp(s *state.Snapshot, group *config.Group, size int) {
	account, images := s.Accounts[group.Cloud], map[fleet.Choice]string{}
	for _, serverType := range group.Server.Types {
		for _, location := range group.Server.Locations {
			choice := fleet.Choice{Type: serverType, Location: location}
			images[choice], account.Catalog.Offers[choice] = "", freeOffer
		}
	}
	account.Catalog.Groups[group.Name] = fleet.Resolved{Images: images}
	if group.KubernetesCluster != "" {
		account.Clusters[group.Name] = fleet.Cluster{Max: cmp.Or(group.Max, config.MaxServers)}
	}
	for i := range size {
		name := fmt.Sprintf("%s-%d", group.Name, i+1)
		server := &fleet.Server{
			ID: name, Name: name, Status: fleet.Running, Created: s.Now.Add(-group.Warmup),
			Labels: fleet.Labels{fleet.LabelOwner: s.Config.Name, fleet.LabelGroup: group.Name},
		}
		if types, locations := group.Server.Types, group.Server.Locations; len(locations) > 0 {
			server.Type, server.Location = types[0], locations[0]
			if group.Server.Spread {
				server.Location = locations[i%len(locations)]
			}
		}
		account.Servers = append(account.Servers, server)
		if group.Nomad.Enabled {
			s.Nomad.Cluster.Nodes = append(s.Nomad.Cluster.Nodes, &fleet.Node{ID: name, Name: name, ServerName: name, Status: fleet.NodeReady, Eligible: true})
		}
	}
}

func makeUpJob(scaling *fleet.Scaling, job *config.Job, count int) {
	key := fleet.TaskGroupKey{Namespace: job.Namespace, Job: job.ID, Name: cmp.Or(job.Group, job.ID)}
	scaling.Groups = append(scaling.Groups, &fleet.Scalable{TaskGroup: &fleet.TaskGroup{Key: key, Type: fleet.Service, Count: count}})
	slices.SortFunc(scaling.Groups, func(a, b *fleet.Scalable) int { return a.Key.Compare(b.Key) })
	for i := range count {
		scaling.Replicas[key] = append(scaling.Replicas[key], fleet.Replica{ID: strconv.Itoa(i), Running: true, Health: fleet.Healthy})
	}
}
