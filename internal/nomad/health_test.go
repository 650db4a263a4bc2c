package nomad

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
	"autoscaled/test/rig"
)

// awaitHealth waits until a node's allocations have these versions and verdicts, in any order.
func (w *world) awaitHealth(client *Client, id string, want ...string) {
	w.t.Helper()
	rig.Eventually(w.t, func() error {
		var got []string
		for _, alloc := range w.readNode(client, id).Allocs {
			got = append(got, fmt.Sprint("v", alloc.Version, " ", alloc.Health))
		}
		slices.Sort(got)
		return differs(want, got)
	})
}

func later(d time.Duration) func() time.Time { return func() time.Time { return time.Now().Add(d) } }

func TestHealthIsNomadsVerdictUntilNoneCanCome(t *testing.T) {
	t.Parallel()
	w, ctx := shared(t, "verdict"), t.Context()
	agent := w.node(rig.ClientOptions{})
	client, _ := w.client(leastPolicy)
	job := w.job(rig.Job{})
	job.TaskGroups[0].Update.HealthCheck = new("manual")
	job.TaskGroups[0].Migrate.MaxParallel = new(2)
	w.run(job)
	w.awaitHealth(client, agent.ID, "v0 unknown")
	first := w.readNode(client, agent.ID).Allocs[0]
	same(t, 2, first.TaskGroup.MaxParallel)
	client.now = later(5 * time.Minute) // the default healthy_deadline
	w.awaitHealth(client, agent.ID, "v0 unknown")
	client.now = later(7 * time.Minute)
	w.awaitHealth(client, agent.ID, "v0 unchecked")
	client.now = time.Now

	setHealth := func(healthy, unhealthy []string) {
		deployment, _, err := w.API.Jobs().LatestDeployment(*job.ID, nil)
		rig.Must(t, err)
		_, _, err = w.API.Deployments().SetAllocHealth(deployment.ID, healthy, unhealthy, nil)
		rig.Must(t, err)
	}
	setHealth([]string{first.ID}, nil)
	w.awaitHealth(client, agent.ID, "v0 healthy")

	rig.Must(t, w.AwaitHealthy(ctx, *job.ID, 1))
	rig.Must(t, w.Scale(ctx, *job.ID, 2))
	w.awaitHealth(client, agent.ID, "v1 unknown", "v1 unknown")
	same(t, 2, w.readNode(client, agent.ID).Allocs[0].TaskGroup.Count)
	setHealth(nil, []string{first.ID})
	w.awaitHealth(client, agent.ID, "v1 unhealthy", "v1 unknown")
}

func TestAFailedDeploymentShowsAlsoOnceNomadHasForgottenIt(t *testing.T) {
	t.Parallel()
	w := private(t, rig.NomadOptions{})
	agent := w.node(rig.ClientOptions{})
	client, log := w.clientWith("")
	failed := func(client *Client) bool { return w.readNode(client, agent.ID).Allocs[0].TaskGroup.DeploymentFailed }
	w.runHealthy(rig.BackOff(w.job(rig.Job{Count: 2})))
	same(t, false, failed(client))

	gate := newGate(t)
	update := rig.BackOff(w.job(rig.Job{Count: 2, Script: gate.wait() + "; exit 1"}))
	update.TaskGroups[0].Update = &api.UpdateStrategy{MinHealthyTime: new(2 * rig.Patience), ProgressDeadline: new(time.Duration(0))}
	submitted := time.Now()
	w.submit(update)
	w.awaitHealth(client, agent.ID, "v0 healthy", "v1 unknown")
	same(t, false, failed(client))
	gate.open()
	rig.Eventually(t, func() error { return differs(true, failed(client)) })
	w.awaitHealth(client, agent.ID, "v0 healthy")
	log.take()
	same(t, true, w.read(client).TaskGroups[0].DeploymentFailed)
	same(t, idleRead, log.take())

	rig.Eventually(t, func() error {
		rig.Must(t, w.API.System().GarbageCollect())
		latest, _, err := w.API.Jobs().LatestDeployment(*update.ID, nil)
		rig.Must(t, err)
		return differs(true, latest == nil || latest.JobVersion == 0)
	})
	fresh, _ := w.clientWith("")
	fresh.now = func() time.Time { return submitted }
	same(t, false, failed(fresh)) // it may be about to start
	fresh.now = later(2 * deploymentDelay)
	same(t, true, failed(fresh))
}

func TestTaskGroupsAreThoseThatShouldBeRunning(t *testing.T) {
	t.Parallel()
	w, ctx := shared(t, "should"), t.Context()
	w.node(rig.ClientOptions{})
	least, _ := w.client(leastPolicy)
	has := func(client *Client, want ...string) {
		t.Helper()
		var got []string
		for _, group := range w.read(client).TaskGroups {
			if name, ok := strings.CutPrefix(group.Key.Job, "should-"); ok {
				got = append(got, name)
			}
		}
		same(t, want, got)
	}
	gate := newGate(t)
	crashes := rig.BackOff(w.job(rig.Job{Name: "-crashes", Script: gate.wait() + "; exit 1"}))
	crashes.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{Attempts: new(0), Unlimited: new(false)}
	stopped, none := w.job(rig.Job{Name: "-stopped"}), w.job(rig.Job{Name: "-none"})
	nowhere := w.job(rig.Job{Name: "-nowhere", Type: fleet.System})
	nowhere.Datacenters = []string{"elsewhere"}
	w.submit(nowhere)
	w.submit(w.job(rig.Job{Name: "-pending", MemoryMB: 9000}))
	w.run(w.job(rig.Job{Name: "-batch", Type: fleet.Batch}))
	for _, job := range []*api.Job{crashes, stopped, none} {
		w.runHealthy(job)
	}
	has(least, "crashes", "none", "pending", "stopped")

	gate.open()
	rig.Must(t, w.StopJob(ctx, stopped, false))
	rig.Must(t, w.Scale(ctx, *none.ID, 0))
	for _, job := range []*api.Job{crashes, stopped, none} {
		rig.Eventually(t, func() error {
			stored, _, err := w.API.Jobs().Info(*job.ID, nil)
			rig.Must(t, err)
			return differs("dead", *stored.Status)
		})
	}
	has(least, "crashes", "pending")
	full, _ := w.client()
	has(full, "crashes", "nowhere", "pending")
}

func TestFailedBatchAllocationsAreReadForAnHour(t *testing.T) {
	t.Parallel()
	w := shared(t, "failures")
	agent := w.node(rig.ClientOptions{})
	client, _ := w.client(leastPolicy)
	var failing *api.Job
	for _, job := range []rig.Job{
		{Name: "service", Script: "exit 1"}, {Name: "done", Type: fleet.Batch, Script: "true"}, {Name: "bad", Type: fleet.Batch, Script: "exit 1"},
	} {
		failing = w.job(job)
		failing.TaskGroups[0].RestartPolicy = &api.RestartPolicy{Attempts: new(0), Mode: new("fail")}
		failing.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{Attempts: new(0), Unlimited: new(false)}
		w.submit(failing)
	}
	rig.Eventually(t, func() error {
		allocs, _, err := w.API.Nodes().Allocations(agent.ID, nil)
		rig.Must(t, err)
		return differs(3, len(slices.DeleteFunc(allocs, func(a *api.Allocation) bool { return !ended(a.ClientStatus) })))
	})
	node := w.readNode(client, agent.ID)
	same(t, []int{0, 1}, []int{len(node.Allocs), len(node.Failed)})
	same(t, *failing.ID, node.Failed[0].Key.Job)
	client.now = later(fleet.FailedWithin)
	same(t, 0, len(w.readNode(client, agent.ID).Failed))
}
