package scaler

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/explain"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/providers"
	"autoscaled/internal/status"
)

// workload is the jobs of a large fleet, and which of them run where.
type workload struct {
	jobs int
	// percent scales what the jobs ask. At 100 they take 62% of the memory.
	percent    int
	constraint func(job int) []fleet.Constraint
	// pinned says that a job runs on the three servers of its own team, and on no others.
	pinned bool
}

func constraint(left, operator string, right ...any) []fleet.Constraint {
	return []fleet.Constraint{{Left: left, Operator: operator, Right: fmt.Sprint(right...)}}
}

func serverName(i int) string { return fmt.Sprintf("web-%05d", i) }

// largeFleet has a tenth of its servers surplus, and 300 jobs, a fifth of them constrained.
func largeFleet(tb testing.TB, servers int) *state.Snapshot {
	return fleetOf(tb, servers, servers/10, workload{jobs: 300, percent: 100, constraint: func(job int) []fleet.Constraint {
		switch job % 10 {
		case 0:
			return constraint("", "distinct_hosts", true)
		case 1:
			return constraint("${meta.rack}", "!=", 3)
		}
		return nil
	}})
}

// fleetOf has ten allocations on each server, of jobs of many sizes. The reading says that so many servers are surplus.
func fleetOf(tb testing.TB, servers, surplus int, w workload) *state.Snapshot {
	cfg, err := config.Parse("large.toml", []byte(`name = "prod"
prometheus.address = "http://prometheus.invalid"
[cloud.hetzner]
[group.web]
max = 10000
server = { types = ["cx33"], locations = ["fsn1", "nbg1"], image = "ubuntu-24.04" }
scale_in = { hold = "0s", keep_paid_hour = false }
policy.load = { kind = "demand", query = "load" }
`), providers.All)
	if err != nil {
		tb.Fatal(err)
	}

	random := rand.New(rand.NewPCG(1, 1))
	jobs := make([]*fleet.TaskGroup, w.jobs)
	for i := range jobs {
		jobs[i] = &fleet.TaskGroup{
			Key:  fleet.TaskGroupKey{Job: fmt.Sprint("job", i), Name: "main"},
			Type: fleet.Service, Pool: "default", Datacenters: []string{"*"}, Drivers: []string{"docker"},
			Ask:         fleet.Resources{CPU: 100 + 50*random.IntN(15), MemoryMB: 256 + 64*random.IntN(24), DiskMB: 300},
			MaxParallel: 1, Constraints: w.constraint(i),
		}
		jobs[i].Ask.CPU, jobs[i].Ask.MemoryMB = jobs[i].Ask.CPU*w.percent/100, jobs[i].Ask.MemoryMB*w.percent/100
	}

	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	read := state.Read{Began: now}
	onSale := fleet.Resolved{Images: map[fleet.Choice]string{{Type: "cx33", Location: "fsn1"}: "1", {Type: "cx33", Location: "nbg1"}: "1"}}
	account, cluster := &state.Account{Read: read, Catalog: &fleet.Catalog{Groups: map[string]fleet.Resolved{"web": onSale}}}, &fleet.Nomad{TaskGroups: slices.Clone(jobs)}
	slices.SortFunc(cluster.TaskGroups, func(a, b *fleet.TaskGroup) int { return cmp.Compare(a.Key.Job, b.Key.Job) })
	for i := range servers {
		name, team := serverName(i), min(i/3, w.jobs-1)
		account.Servers = append(account.Servers, &fleet.Server{
			ID: fmt.Sprint(i), Name: name, Type: "cx33", Location: cfg.Groups[0].Server.Locations[i%2],
			Status: fleet.Running, Created: now.Add(-time.Duration(i+60) * time.Minute),
			Labels: fleet.Labels{fleet.LabelOwner: "prod", fleet.LabelGroup: "web"},
		})
		node := &fleet.Node{ID: name, Name: name, ServerName: name, Status: fleet.NodeReady, Eligible: true, Traits: fleet.Traits{
			Datacenter: "dc1", Pool: "default", Drivers: []string{"docker"},
			Meta:        map[string]string{"rack": fmt.Sprint(i % 10), "shelf": fmt.Sprint(i / 20), "team": fmt.Sprint(team)},
			Attributes:  map[string]string{"nomad.version": fmt.Sprint("1.11.", i%4)},
			Allocatable: fleet.Resources{CPU: 8000, MemoryMB: 16000, DiskMB: 80000},
		}}
		first := random.IntN(len(jobs))
		for j := range 10 {
			job := jobs[(first+j)%len(jobs)]
			if w.pinned {
				job = jobs[team]
			}
			job.Count++
			node.Allocs = append(node.Allocs, fleet.Alloc{ID: fmt.Sprint(name, j), TaskGroup: job, Uses: job.Ask, Status: "running", Health: fleet.Healthy})
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	return &state.Snapshot{
		Now: now, Config: cfg,
		Accounts: map[string]*state.Account{"hetzner": account},
		Nomad:    state.Nomad{Read: read, Cluster: cluster},
		Readings: map[state.Probe]state.Reading{{Query: "load"}: {Read: read, Value: float64(servers - surplus)}},
	}
}

func retirements(p *plan.Plan) int {
	count := 0
	for _, action := range p.Actions {
		if action.Kind == status.Retire {
			count++
		}
	}
	return count
}

// decision returns a function that makes one decision, and says how long that took.
func decision(b *testing.B, snapshot *state.Snapshot, surplus int) func() time.Duration {
	_, memory := plan.Make(snapshot, &Memory{})
	snapshot.Nomad.Cluster = new(*snapshot.Nomad.Cluster) // a new read, of which nothing is cached
	return func() time.Duration {
		began := time.Now()
		if p, _ := plan.Make(snapshot, memory); retirements(p) != surplus {
			b.Fatalf("%d servers are to leave, want %d: %s", retirements(p), surplus, explain.Report(p).Groups[0].Reason)
		}
		return time.Since(began)
	}
}

// benchmarkGrowth times ten fleets of a size against one that is ten times as large. They take turns, so that neither
// a change in the machine's speed shows in the ratio, nor that one small fleet would stay in the processor's cache.
func benchmarkGrowth(b *testing.B, servers int, of func(servers int) func() time.Duration) {
	const times = 10
	var small []func() time.Duration
	for range times {
		small = append(small, of(servers))
	}
	large := of(times * servers)
	var inSmall, inLarge time.Duration
	for b.Loop() {
		for _, decide := range small {
			inSmall += decide()
		}
		inLarge += large()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*inSmall.Seconds()/times/float64(b.N), "ms-small")
	b.ReportMetric(1000*inLarge.Seconds()/float64(b.N), "ms-large")
	b.ReportMetric(times*inLarge.Seconds()/inSmall.Seconds(), "times")
}

// BenchmarkPlan measures one decision with its fit check, for 1,000 servers and for 10,000.
func BenchmarkPlan(b *testing.B) {
	benchmarkGrowth(b, 1000, func(servers int) func() time.Duration { return decision(b, largeFleet(b, servers), servers/10) })
}

// BenchmarkPlanConstrained has a quarter of the servers surplus, and one job for every three servers, each with
// a constraint of its own. The target is that 5,000 servers take at most 15 times as long as 500.
func BenchmarkPlanConstrained(b *testing.B) {
	for _, tc := range []struct {
		name string
		workload
	}{
		{"not-node", workload{percent: 90, constraint: func(job int) []fleet.Constraint { return constraint("${node.unique.name}", "!=", serverName(3*job)) }}},
		{"not-shelf", workload{percent: 90, constraint: func(job int) []fleet.Constraint { return constraint("${meta.shelf}", "!=", job) }}},
		{"regexp", workload{percent: 90, constraint: func(job int) []fleet.Constraint { return constraint("${meta.rack}", "regexp", "^[0-9]$|^job", job) }}},
		{"version", workload{percent: 90, constraint: func(job int) []fleet.Constraint {
			return constraint("${attr.nomad.version}", "version", ">= 1.4.", job)
		}}},
		{"own-nodes", workload{percent: 50, pinned: true, constraint: func(job int) []fleet.Constraint { return constraint("${meta.team}", "=", job) }}},
		{"distinct-hosts", workload{percent: 90, constraint: func(int) []fleet.Constraint { return constraint("", "distinct_hosts", true) }}},
		{"distinct-property", workload{percent: 90, constraint: func(job int) []fleet.Constraint { return constraint("${meta.rack}", "distinct_property", 100+job) }}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			benchmarkGrowth(b, 500, func(servers int) func() time.Duration {
				tc.jobs = servers / 3
				return decision(b, fleetOf(b, servers, servers/4, tc.workload), servers/4)
			})
		})
	}
}
