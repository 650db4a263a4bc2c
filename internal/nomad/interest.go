package nomad

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
)

// cause is a kind of change that is worth a read before the next tick.
type cause int

const (
	workBlocked cause = iota
	nodeChanged
	removalMoved
	jobChanged
	causes
)

// interest is what the last read says is worth watching. It is never changed once made.
type interest struct {
	// leaving are the nodes that we drain, and moving the services that are on them or have come off them.
	leaving map[string]bool
	moving  map[jobKey]bool
	scaled  map[jobKey]bool
}

func (c *Client) noteInterest(cluster *fleet.Nomad) {
	now := &interest{leaving: map[string]bool{}, moving: map[jobKey]bool{}, scaled: map[jobKey]bool{}}
	for _, node := range cluster.Nodes {
		if node.Eligible || node.Status != fleet.NodeReady || node.Drain == nil || node.Drain.Mark.Owner == "" || node.Drain.Status == fleet.DrainCanceled {
			continue
		}
		now.leaving[node.ID] = true
		for _, alloc := range node.Allocs {
			now.moving[jobOf(alloc.TaskGroup.Key)] = alloc.TaskGroup.Type.Moves()
		}
		for _, migration := range node.Migrations {
			now.moving[jobOf(migration.Key)] = true
		}
	}
	if cluster.Scaling != nil {
		for _, group := range cluster.Scaling.Groups {
			now.scaled[jobOf(group.Key)] = group.LeftAlone == ""
		}
	}
	if last := c.interest.Swap(now); (len(last.leaving) == 0) != (len(now.leaving) == 0) {
		c.otherTopics.raise()
	}
}

// topics leaves out the allocations' events, which are most of the stream, unless a node is leaving.
func (c *Client) topics() string {
	topics := []string{"Evaluation", "Deployment"}
	if !c.alone() {
		topics = append(topics, "Node")
	}
	if len(c.interest.Load().leaving) > 0 {
		topics = append(topics, "Allocation")
	}
	return "topic=" + strings.Join(topics, "&topic=")
}

type event struct {
	Topic   api.Topic
	Type    string
	Payload struct {
		Evaluation struct{ Namespace, JobID, Status, BlockedEval, TriggeredBy string }
		Deployment struct{ Namespace, JobID, Status string }
		Allocation struct {
			Namespace, JobID, NodeID, ClientStatus string
			ModifyIndex                            uint64
			DeploymentStatus                       *struct{ ModifyIndex uint64 }
		}
	}
}

func (i *interest) cause(e *event) (_ cause, matters bool) {
	switch eval, deployment, alloc := &e.Payload.Evaluation, &e.Payload.Deployment, &e.Payload.Allocation; e.Topic {
	case api.TopicNode:
		// Nomad sends the node again whenever it reports on an allocation.
		return nodeChanged, e.Type != "AllocationUpdated"
	case api.TopicEvaluation:
		// The count of pending allocations is written with the evaluation that gave up, after the blocked one.
		// Work that was waiting already is tried again whenever an allocation ends.
		if eval.BlockedEval != "" && eval.TriggeredBy != "queued-allocs" {
			return workBlocked, true
		}
		return jobChanged, eval.Status == api.EvalStatusComplete && eval.TriggeredBy != "queued-allocs" && i.scaled[jobKey{eval.Namespace, eval.JobID}]
	case api.TopicDeployment:
		key, over := jobKey{deployment.Namespace, deployment.JobID}, !(&deploymentReply{Status: deployment.Status}).active()
		if i.moving[key] {
			return removalMoved, over
		}
		return jobChanged, over && i.scaled[key]
	case api.TopicAllocation:
		verdict := alloc.DeploymentStatus != nil && alloc.DeploymentStatus.ModifyIndex == alloc.ModifyIndex
		return removalMoved, i.leaving[alloc.NodeID] && ended(alloc.ClientStatus) || i.moving[jobKey{alloc.Namespace, alloc.JobID}] && (verdict || ended(alloc.ClientStatus))
	}
	return 0, false
}
