package nomad

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
	"autoscaled/test/rig"
)

var mark = fleet.DrainMark{Owner: "prod", Group: "web", ServerID: "42", Location: "fsn1", Removal: "1700000000"}

func TestDrainCarriesItsMarkAndCompleteIsNotEmpty(t *testing.T) {
	t.Parallel()
	w, ctx := shared(t, "drain"), t.Context()
	agent := w.node(rig.ClientOptions{})
	gate := filepath.Join(t.TempDir(), "gate")
	job := w.job(rig.Job{Type: fleet.System, Script: "trap '' INT TERM; touch " + gate + "; while [ -e " + gate + " ]; do sleep 0.1; done"})
	job.TaskGroups[0].Tasks[0].KillTimeout = new(30 * time.Second)
	w.run(job)
	rig.Eventually(t, func() error { _, err := os.Stat(gate); return err })
	client, _ := w.client(leastPolicy)

	rig.Must(t, client.MarkIneligible(ctx, agent.ID))
	if node := w.readNode(client, agent.ID); node.Schedulable() || node.Drain != nil {
		t.Errorf("an ineligible node is %+v", node)
	}
	rig.Must(t, client.Drain(ctx, agent.ID, fleet.DrainRequest{Mark: mark}))
	var node *fleet.Node
	rig.Eventually(t, func() (err error) {
		node, err = client.Node(ctx, agent.ID)
		rig.Must(t, err)
		return differs(fleet.DrainComplete, node.Drain.Status)
	})
	same(t, mark, node.Drain.Mark)
	if len(node.Allocs) != 1 || time.Since(node.Drain.Started) > rig.Patience {
		t.Fatalf("a node whose task is still stopping is %+v", node)
	}
	rig.Eventually(t, func() error { return differs(true, w.readNode(client, agent.ID).Allocs[0].Stopping) })
	stored, _, err := w.API.Nodes().Info(agent.ID, nil)
	rig.Must(t, err)
	same(t, map[string]string{
		"autoscaled/format": "1", "autoscaled/owner": "prod", "autoscaled/group": "web",
		"autoscaled/server": "42", "autoscaled/location": "fsn1", "autoscaled/leaving": "1700000000",
	}, stored.LastDrain.Meta)

	rig.Must(t, os.Remove(gate))
	rig.Eventually(t, func() error {
		node, err := client.Node(ctx, agent.ID)
		rig.Must(t, err)
		return differs(0, len(node.Allocs))
	})

	agent.Kill()
	rig.Must(t, client.Purge(ctx, agent.ID))
	rig.Must(t, client.Purge(ctx, agent.ID))
	_, err = client.Node(ctx, agent.ID)
	wantKind(t, fleet.NotFound, err)
	wantKind(t, fleet.NotFound, client.MarkIneligible(ctx, agent.ID))
	wantKind(t, fleet.NotFound, client.MarkEligible(ctx, node))
	wantKind(t, fleet.NotFound, client.Drain(ctx, agent.ID, fleet.DrainRequest{}))
}

func TestMarkEligibleCancelsOnlyTheDrainThatWasSeen(t *testing.T) {
	t.Parallel()
	w, ctx := shared(t, "eligible"), t.Context()
	agent := w.node(rig.ClientOptions{})
	w.run(w.job(rig.Job{Type: fleet.Batch})) // holds every drain open
	client, _ := w.client()

	wantKind(t, fleet.Refused, client.Drain(ctx, agent.ID, fleet.DrainRequest{Deadline: -1}))
	rig.Must(t, client.Drain(ctx, agent.ID, fleet.DrainRequest{Deadline: time.Hour, IgnoreSystemJobs: true, Mark: mark}))
	stored, _, err := w.API.Nodes().Info(agent.ID, nil)
	rig.Must(t, err)
	same(t, api.DrainSpec{Deadline: time.Hour, IgnoreSystemJobs: true}, stored.DrainStrategy.DrainSpec)
	same(t, time.Hour, w.readNode(client, agent.ID).Drain.Deadline)

	rig.Must(t, client.MarkEligible(ctx, w.readNode(client, agent.ID)))
	eligible := w.readNode(client, agent.ID)
	if !eligible.Schedulable() || eligible.Drain.Status != fleet.DrainCanceled || eligible.Drain.Mark != mark {
		t.Errorf("a node marked eligible is %+v with %+v", eligible, eligible.Drain)
	}

	_, err = w.API.Nodes().UpdateDrain(agent.ID, &api.DrainSpec{}, false, nil)
	rig.Must(t, err)
	wantKind(t, fleet.Refused, client.MarkEligible(ctx, eligible))
	if node := w.readNode(client, agent.ID); !node.Draining() || node.Drain.Mark != (fleet.DrainMark{}) {
		t.Errorf("an operator's drain is %+v", node.Drain)
	}
}

func TestADrainOnShutdownIsToldFromAnOperators(t *testing.T) {
	t.Parallel()
	t.Run("without ACLs", func(t *testing.T) { private(t, rig.NomadOptions{}).checkDrainOnShutdown("new kernel") })
	t.Run("with ACLs", func(t *testing.T) {
		rig.SkipOn17(t, "lets no client drain itself under ACLs")
		shared(t, "shutdown").checkDrainOnShutdown("shutting down")
	})
}

func (w *world) checkDrainOnShutdown(operatorsMessage string) {
	t := w.t
	client, _ := w.clientWith(w.Token)
	agent := w.node(rig.ClientOptions{Config: rig.DrainsOnShutdown})
	_, err := w.API.Nodes().UpdateDrainOpts(agent.ID, &api.DrainOptions{DrainSpec: &api.DrainSpec{}, Meta: map[string]string{"message": operatorsMessage}}, nil)
	rig.Must(t, err)
	same(t, false, w.readNode(client, agent.ID).Drain.OnShutdown)

	w.drain(client, agent)
	rig.Must(t, agent.Shutdown(t.Context()))
	if drain := w.readNode(client, agent.ID).Drain; !drain.OnShutdown || drain.Mark != (fleet.DrainMark{}) {
		t.Errorf("the client's drain is %+v, and its log:\n%s", drain, agent.Log())
	}
}

func TestReadOnlyTokenReadsAndCannotWrite(t *testing.T) {
	t.Parallel()
	w, ctx := shared(t, "readonly"), t.Context()
	client, _ := w.client(`node { policy = "read" }` + "\n" + `namespace "*" { policy = "read" }`)
	wantText(t, "", w.read(client).Blind)
	for _, err := range []error{client.MarkIneligible(ctx, nobody), client.Drain(ctx, nobody, fleet.DrainRequest{}), client.Purge(ctx, nobody)} {
		wantKind(t, fleet.Denied, err)
	}
	wantText(t, `add node { policy = "write" }`, errors.Join(client.Check(ctx, installation("readonly", ""))...).Error())
}

func TestKilledClientIsSeenDownThroughTheCache(t *testing.T) {
	t.Parallel()
	w := private(t, rig.NomadOptions{FastHeartbeats: true})
	agent := w.node(rig.ClientOptions{})
	client, _ := w.clientWith("")
	rig.Eventually(t, func() error { return differs(fleet.NodeReady, w.readNode(client, agent.ID).Status) })
	agent.Kill()
	rig.Eventually(t, func() error { return differs(fleet.NodeDown, w.readNode(client, agent.ID).Status) })
	rig.Must(t, errors.Join(client.Check(t.Context(), installation("default", "default"))...))
}
