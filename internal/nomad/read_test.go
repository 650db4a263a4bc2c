package nomad

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
	"autoscaled/test/rig"
)

const reserving = `
client {
  reserved {
    cpu            = 100
    memory         = 48
    reserved_ports = "22,80-82"
  }
  host_network "private" {
    interface      = "lo"
    reserved_ports = "90"
  }
}`

func withTask(job *api.Job, name string, lifecycle *api.TaskLifecycle, cpu, memoryMB int) {
	spec := rig.Job{CPU: cpu, MemoryMB: memoryMB}
	if lifecycle != nil && !lifecycle.Sidecar {
		spec.Script = "true"
	}
	task := spec.Spec().TaskGroups[0].Tasks[0]
	task.Name, task.Lifecycle = name, lifecycle
	job.TaskGroups[0].AddTask(task)
}

func TestNodeAndItsAllocationsAreReadInFull(t *testing.T) {
	t.Parallel()
	w := shared(t, "full")
	began := time.Now().Add(-time.Second)
	agent := w.node(rig.ClientOptions{
		Class: "big", Datacenter: "fsn1", CPU: 3000, MemoryMB: 1024, Config: reserving,
		Meta:        map[string]string{"server": "web-7", fleet.MetaProtect: "true"},
		HostVolumes: []fleet.HostVolume{{Name: "certs", ReadOnly: true}, {Name: "data"}},
	})
	job := w.job(rig.Job{Name: "/odd?#%", CPU: 200, MemoryMB: 100, Meta: map[string]string{fleet.MetaProtect: "yes"}})
	job.Datacenters = []string{"fsn*"}
	job.Constrain(api.NewConstraint("", "distinct_hosts", "true"))
	group := job.TaskGroups[0].Constrain(api.NewConstraint("${node.class}", "=", "big"))
	group.Tasks[0].Constrain(api.NewConstraint("${meta.server}", "regexp", "^web"))
	group.Services = []*api.Service{{Name: "full", Provider: "nomad"}}
	group.Volumes = map[string]*api.VolumeRequest{"v": {Name: "v", Type: "host", Source: "certs", ReadOnly: true}}
	group.Networks = []*api.NetworkResource{{ReservedPorts: []api.Port{{Label: "a", Value: 8080, HostNetwork: "private"}}}}
	withTask(job, "init", &api.TaskLifecycle{Hook: "prestart"}, 500, 20)
	withTask(job, "proxy", &api.TaskLifecycle{Hook: "prestart", Sidecar: true}, 50, 30)
	withTask(job, "tidy", &api.TaskLifecycle{Hook: "poststop"}, 20, 150)
	w.runHealthy(job)

	client, _ := w.client()
	client.match = "meta.server"
	node := w.readNode(client, agent.ID)
	need := fleet.Resources{CPU: 550, MemoryMB: 180, DiskMB: 10}
	same(t, []fleet.Alloc{{
		Name: *job.ID + ".work[0]", Status: "running", Health: fleet.Healthy, Uses: need, Ports: []int{8080},
		TaskGroup: &fleet.TaskGroup{
			Key:  fleet.TaskGroupKey{Namespace: "default", Job: *job.ID, Name: "work"},
			Type: fleet.Service, Count: 1, MaxParallel: 1, Protected: true, Pool: "full", Datacenters: []string{"fsn*"},
			Constraints: []fleet.Constraint{
				{Operator: "distinct_hosts", Right: "true", WholeJob: true},
				{Left: "${node.class}", Operator: "=", Right: "big"},
				{Left: "${attr.nomad.service_discovery}", Operator: "=", Right: "true"},
				{Left: "${meta.server}", Operator: "regexp", Right: "^web"},
			},
			Drivers: []string{"raw_exec"}, Ask: need, StaticPorts: []int{8080}, HostNetworks: []string{"private"},
			HostVolumes: []fleet.HostVolume{{Name: "certs", ReadOnly: true}},
		},
	}}, node.Allocs, cmpopts.IgnoreFields(fleet.Alloc{}, "ID"))
	same(t, &fleet.Node{
		ID: agent.ID, Name: "full", ServerName: "web-7", Status: fleet.NodeReady, Eligible: true, Protected: true,
		Traits: fleet.Traits{
			Datacenter: "fsn1", Pool: "full", Class: "big", Allocatable: fleet.Resources{CPU: 2900, MemoryMB: 976},
			Reserved:      fleet.Resources{CPU: 100, MemoryMB: 48},
			ReservedPorts: []int{22, 80, 81, 82, 90}, Drivers: []string{"raw_exec"}, HostNetworks: []string{"default", "private"},
			HostVolumes: []fleet.HostVolume{{Name: "certs", ReadOnly: true}, {Name: "data"}},
		},
	}, node, // what is left out depends on the machine
		cmpopts.IgnoreFields(fleet.Node{}, "Addresses", "Registered", "Allocs", "Attributes", "Meta", "CoreMHz", "Allocatable.Cores", "Allocatable.DiskMB"),
		cmpopts.IgnoreSliceElements(func(name string) bool { return name == "mode=bridge" }))
	if node.Registered.Before(began) || node.Registered.After(time.Now()) || node.Attributes["kernel.name"] != "linux" ||
		node.Allocatable.DiskMB == 0 || !slices.Contains(node.Addresses, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %+v", node)
	}

	fresh, err := client.Node(t.Context(), agent.ID)
	rig.Must(t, err)
	same(t, node, fresh, cmpopts.EquateComparable(netip.Addr{}))
}

func TestAllocatableLessUsesIsExactlyWhatNomadWillPlace(t *testing.T) {
	t.Parallel()
	w := shared(t, "exact")
	agent := w.node(rig.ClientOptions{CPU: 20000, Config: reserving})
	first := w.job(rig.Job{Name: "-first"})
	first.TaskGroups[0].Tasks[0].Resources = &api.Resources{Cores: new(1), MemoryMB: new(64)}
	withTask(first, "init", &api.TaskLifecycle{Hook: "prestart"}, 500, 200)
	withTask(first, "proxy", &api.TaskLifecycle{Hook: "prestart", Sidecar: true}, 50, 30)
	withTask(first, "log", &api.TaskLifecycle{Hook: "poststart", Sidecar: true}, 70, 300)
	w.run(first)

	client, _ := w.client()
	node := w.readNode(client, agent.ID)
	held := node.Allocs[0]
	same(t, node.Attributes["cpu.reservablecores"], fmt.Sprint(node.Allocatable.Cores))
	same(t, fleet.Resources{CPU: 550, Cores: 1, MemoryMB: 394, DiskMB: 10}, held.TaskGroup.Ask)
	if withCore := held.TaskGroup.Ask.CPU + node.CoreMHz; held.Uses.CPU <= held.TaskGroup.Ask.CPU || held.Uses.CPU > withCore {
		t.Errorf("it uses %d MHz, and asks for %d with its core", held.Uses.CPU, withCore)
	}

	fits := func(cpu, memoryMB int) bool {
		plan, _, err := w.API.Jobs().Plan(w.job(rig.Job{Name: "-second", CPU: cpu, MemoryMB: memoryMB}), false, nil)
		rig.Must(t, err)
		return len(plan.FailedTGAllocs) == 0
	}
	cpu, memoryMB := node.Allocatable.CPU-held.Uses.CPU, node.Allocatable.MemoryMB-held.Uses.MemoryMB
	if !fits(cpu, memoryMB) {
		t.Errorf("Nomad does not place %d MHz and %d MB", cpu, memoryMB)
	}
	// Older releases leave poststart tasks out of their sums, so we count more than they do.
	if node.Attributes["nomad.version"] != "1.7.7" && (fits(cpu+1, memoryMB) || fits(cpu, memoryMB+1)) {
		t.Errorf("Nomad places more than %d MHz and %d MB", cpu, memoryMB)
	}
}

func TestPendingAllocationsFollowTheSummaryAndSystemJobsAreNotDemand(t *testing.T) {
	t.Parallel()
	w := shared(t, "queue")
	rig.Must(t, w.NewNamespace(t.Context(), "queue"))
	job := w.job(rig.Job{Namespace: "queue", Count: 5, CPU: 500})
	system := w.job(rig.Job{Name: "-system", Type: fleet.System, CPU: 9000})
	w.submit(job)
	w.submit(system)
	full, _ := w.client()
	least, _ := w.client(leastPolicy)
	waits := func(want ...int) {
		t.Helper()
		for _, client := range []*Client{full, least} {
			rig.Eventually(t, func() error {
				var got []int
				for _, pending := range append(w.pending(client, job), w.pending(client, system)...) {
					got = append(got, pending.Count)
				}
				return differs(want, got)
			})
		}
	}
	waits(5)

	agent := w.node(rig.ClientOptions{CPU: 1000})
	waits(3)
	cluster := w.read(full)
	node := cluster.Nodes[slices.IndexFunc(cluster.Nodes, func(n *fleet.Node) bool { return n.ID == agent.ID })]
	needs := node.Allocs[0].TaskGroup
	if needs != node.Allocs[1].TaskGroup || !slices.ContainsFunc(cluster.Pending, func(one fleet.Pending) bool { return one.TaskGroup == needs }) {
		t.Error("the allocations do not share one TaskGroup")
	}

	job.TaskGroups[0].Count = new(9)
	w.submit(job)
	waits(7)
	rig.Must(t, w.StopJob(t.Context(), job, false))
	waits()
}

func TestJobChangedWithoutNewAllocationsIsNoticed(t *testing.T) {
	t.Parallel()
	w := shared(t, "change")
	agent := w.node(rig.ClientOptions{})
	job := w.job(rig.Job{})
	w.run(job)
	full, _ := w.client()
	least, _ := w.client(leastPolicy)
	before := w.readNode(full, agent.ID).Allocs[0]
	w.read(least)

	job.Constrain(api.NewConstraint("${attr.kernel.name}", "=", "linux"))
	w.submit(job)
	for _, client := range []*Client{full, least} {
		after := w.readNode(client, agent.ID).Allocs[0]
		same(t, before.ID, after.ID)
		same(t, []fleet.Constraint{{Left: "${attr.kernel.name}", Operator: "=", Right: "linux", WholeJob: true}}, after.TaskGroup.Constraints)
	}
	same(t, 0, len(before.TaskGroup.Constraints))
}

func TestOldAllocationsStayPutWhileTheirCanaryIsPending(t *testing.T) {
	t.Parallel()
	w := shared(t, "canary")
	agent := w.node(rig.ClientOptions{})
	job := w.job(rig.Job{})
	job.TaskGroups[0].Update.Canary = new(1)
	w.run(job)
	client, _ := w.client()
	wantText(t, "", w.readNode(client, agent.ID).Allocs[0].TaskGroup.Opaque)

	job.TaskGroups[0].Tasks[0].Resources.MemoryMB = new(4000)
	w.submit(job)
	old := w.readNode(client, agent.ID).Allocs[0]
	wantText(t, "canary", old.TaskGroup.Opaque)
	same(t, 32, old.Uses.MemoryMB)
	canary := w.pending(client, job)[0]
	wantText(t, "", canary.TaskGroup.Opaque)
	same(t, 4000, canary.TaskGroup.Ask.MemoryMB)
}

func TestWhatCannotBeRepresentedIsOpaque(t *testing.T) {
	t.Parallel()
	w := shared(t, "opaque")
	client, _ := w.client()
	gpus := func(constraints ...*api.Constraint) func(*api.TaskGroup) {
		return func(g *api.TaskGroup) {
			g.Tasks[0].Resources.Devices = []*api.RequestedDevice{{Name: "gpu", Count: new(uint64(2)), Constraints: constraints}}
		}
	}
	volume := func(request api.VolumeRequest) func(*api.TaskGroup) {
		return func(g *api.TaskGroup) { g.Volumes = map[string]*api.VolumeRequest{"v": &request} }
	}
	needs := func(name string, change func(*api.TaskGroup)) *fleet.TaskGroup {
		job := w.job(rig.Job{Name: name})
		change(job.TaskGroups[0])
		w.submit(job)
		return w.pending(client, job)[0].TaskGroup
	}
	wantText(t, "device gpu", needs("-model", gpus(api.NewConstraint("${device.model}", "=", "x"))).Opaque)
	own := needs("-own", volume(api.VolumeRequest{Type: "host", Source: "data", PerAlloc: true}))
	wantText(t, "own host volume", own.Opaque)
	if !own.WritesTo("data[0]") || own.WritesTo("data") {
		t.Errorf("it writes to data[0], and not to data: %+v", own)
	}

	plain := needs("-plain", func(g *api.TaskGroup) {
		gpus()(g)
		g.Networks = []*api.NetworkResource{{Mode: "bridge", DynamicPorts: []api.Port{{Label: "a", HostNetwork: "${meta.net}"}, {Label: "b"}}}}
	})
	wantText(t, "", plain.Opaque)
	same(t, []fleet.Device{{Name: "gpu", Count: 2}}, plain.Devices)
	same(t, []string{"${meta.net}", "mode=bridge"}, plain.HostNetworks)
}

func TestEachPendingAllocationHasItsOwnCSIVolume(t *testing.T) {
	t.Parallel()
	w := shared(t, "csi")
	// Nomad knows a plugin once a job names it, whether or not that runs.
	plugin := w.job(rig.Job{Name: "-plugin", Type: fleet.System})
	plugin.TaskGroups[0].Tasks[0].CSIPluginConfig = &api.TaskCSIPluginConfig{ID: "disks", Type: "node", MountDir: "/csi"}
	w.submit(plugin)
	register := func(id, location string) []fleet.CSIVolume {
		place := fleet.Topology{"location": location}
		// Raw, because CSIVolumes().Register wants a reply that Nomad 1.7 does not give.
		_, err := w.API.Raw().Write("/v1/volume/csi/"+id, api.CSIVolumeRegisterRequest{Volumes: []*api.CSIVolume{{
			ID: id, Name: id, ExternalID: id, PluginID: "disks",
			RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: "single-node-writer", AttachmentMode: "file-system"}},
			RequestedTopologies:   &api.CSITopologyRequest{Required: []*api.CSITopology{{Segments: place}}},
		}}}, nil, nil)
		rig.Must(t, err)
		return []fleet.CSIVolume{{ID: id, Plugin: "disks", Topologies: []fleet.Topology{place}}}
	}
	common, first, second := register("assets", "fsn1"), register("db[0]", "fsn1"), register("db[1]", "hel1")
	job := w.job(rig.Job{Count: 3})
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{
		"assets": {Type: "csi", Source: "assets", ReadOnly: true, AccessMode: "multi-node-reader-only", AttachmentMode: "file-system"},
		"db":     {Type: "csi", Source: "db", PerAlloc: true, AccessMode: "single-node-writer", AttachmentMode: "file-system"},
	}
	w.submit(job)

	client, _ := w.client()
	pending := w.pending(client, job)
	rig.Must(t, differs([]fleet.Pending{{Count: 1, CSIVolumes: first}, {Count: 1, CSIVolumes: second}, {Count: 1}},
		pending, cmpopts.IgnoreFields(fleet.Pending{}, "TaskGroup")))
	same(t, common, pending[0].TaskGroup.CSIVolumes)
	wantText(t, "", pending[1].TaskGroup.Opaque)
	wantText(t, "db[2] does not exist", pending[2].TaskGroup.Opaque)

	least, _ := w.client(leastPolicy)
	wantText(t, "may not list it", w.pending(least, job)[0].TaskGroup.Opaque)
}

var idleRead = []string{"/v1/nodes", "/v1/allocations", "/v1/evaluations", "/v1/jobs"}

func TestIdleReadMakesFourRequests(t *testing.T) {
	t.Parallel()
	w := private(t, rig.NomadOptions{ACL: true})
	w.node(rig.ClientOptions{Name: "-1"})
	w.node(rig.ClientOptions{Name: "-2"})
	for i := range 3 {
		w.run(w.job(rig.Job{Name: fmt.Sprint(i)}))
	}
	for _, policy := range []string{documentedPolicy(t), leastPolicy} {
		client, log := w.client(policy)
		rig.Eventually(t, func() error {
			w.read(client)
			return differs(idleRead, log.take())
		})
	}
}
