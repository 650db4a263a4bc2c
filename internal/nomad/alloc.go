package nomad

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/fleet"
)

// alloc is an allocation that holds resources. Its TaskGroup, Health and CSIVolumes are filled in once its job is known.
type alloc struct {
	fleet.Alloc
	node    string
	key     fleet.TaskGroupKey
	jobType fleet.JobType
	// created and modified are Raft indexes.
	created, modified uint64
	verdict           *bool
	canary            bool
	changed           time.Time
}

// suffix is the end of its name, such as "[2]".
func (a *alloc) suffix() string { return "[" + a.Name[strings.LastIndexByte(a.Name, '[')+1:] }

// allocReply is the part of an allocation that we use.
type allocReply struct {
	ID, Name, NodeID            string
	Namespace, JobID, TaskGroup string
	ClientStatus, DesiredStatus string
	NextAllocation              string
	CreateIndex, ModifyIndex    uint64
	ModifyTime                  int64
	DeploymentStatus            struct {
		Healthy *bool
		Canary  bool
	}
	JobType            fleet.JobType
	JobVersion         uint64
	AllocatedResources struct {
		Tasks          map[string]taskResources
		TaskLifecycles map[string]api.TaskLifecycle
		Shared         struct {
			DiskMB   int
			Ports    []port
			Networks []heldNetwork
		}
	}
}

type taskResources struct {
	CPU struct {
		CPUShares     int
		ReservedCores []int
	}
	Memory   struct{ MemoryMB int }
	Networks []heldNetwork
	Devices  []struct {
		deviceName
		DeviceIDs []string
	}
}

type heldNetwork struct{ ReservedPorts, DynamicPorts []port }

type port struct{ Value int }

// ended reports whether a client status is terminal. "unknown" is not.
func ended(status string) bool {
	return status == api.AllocClientStatusComplete || status == api.AllocClientStatusFailed || status == api.AllocClientStatusLost
}

func (r *allocReply) key() fleet.TaskGroupKey {
	return fleet.TaskGroupKey{Namespace: r.Namespace, Job: r.JobID, Name: r.TaskGroup}
}

func (r *allocReply) stopping() bool {
	return r.DesiredStatus != api.AllocDesiredStatusRun || ended(r.ClientStatus)
}

// health is Nomad's verdict. One that has not come within patience will not come: the job may
// leave it to a person. The wait starts again at each change, since a scale call resets the verdict.
func (a *alloc) health(now time.Time, patience time.Duration) fleet.Health {
	switch {
	case a.verdict != nil && *a.verdict:
		return fleet.Healthy
	case a.verdict != nil:
		return fleet.Unhealthy
	case a.jobType != fleet.Service, a.Status == api.AllocClientStatusRunning && now.Sub(a.changed) > patience:
		return fleet.Unchecked
	}
	return fleet.Untested
}

const listingAllocs = "list Nomad's allocations"

// clusterAllocs also returns the batch allocations that have lately failed, by node ID.
func (c *Client) clusterAllocs(ctx context.Context) (allocs []*alloc, failed map[string][]fleet.FailedAlloc, err error) {
	failed, since := map[string][]fleet.FailedAlloc{}, c.now().Add(-fleet.FailedWithin)
	err = c.eachAlloc(ctx, `ClientStatus != "complete" and ClientStatus != "lost"`, func(reply *allocReply) {
		switch at := time.Unix(0, reply.ModifyTime); {
		case !ended(reply.ClientStatus):
			allocs = append(allocs, reply.alloc())
		case reply.ClientStatus == api.AllocClientStatusFailed && reply.JobType == fleet.Batch && at.After(since):
			failed[reply.NodeID] = append(failed[reply.NodeID], fleet.FailedAlloc{ID: reply.ID, Key: reply.key(), At: at})
		}
	})
	return allocs, failed, err
}

func (c *Client) eachAlloc(ctx context.Context, filter string, each func(*allocReply)) error {
	query := api.QueryOptions{Namespace: everyNamespace, Filter: filter, Params: map[string]string{"resources": "true", "task_states": "false"}}
	return list(ctx, c, listingAllocs, "/v1/allocations", query, each)
}

func (r *allocReply) alloc() *alloc {
	a := &alloc{
		Alloc:    fleet.Alloc{ID: r.ID, Name: r.Name, Status: r.ClientStatus, Version: r.JobVersion, Stopping: r.stopping()},
		node:     r.NodeID,
		key:      r.key(),
		jobType:  r.JobType,
		created:  r.CreateIndex,
		modified: r.ModifyIndex,
		verdict:  r.DeploymentStatus.Healthy,
		canary:   r.DeploymentStatus.Canary,
		changed:  time.Unix(0, r.ModifyTime),
	}

	held := r.AllocatedResources
	ports, networks := held.Shared.Ports, held.Shared.Networks
	var uses phases
	for name, task := range held.Tasks {
		uses.add(held.TaskLifecycles[name], fleet.Resources{CPU: task.CPU.CPUShares, Cores: len(task.CPU.ReservedCores), MemoryMB: task.Memory.MemoryMB})
		networks = append(networks, task.Networks...)
		for _, device := range task.Devices {
			a.Devices = withDevices(a.Devices, device.String(), len(device.DeviceIDs))
		}
	}
	a.Uses = uses.peak(held.Shared.DiskMB)
	for _, network := range networks {
		ports = slices.Concat(ports, network.ReservedPorts, network.DynamicPorts)
	}
	for _, port := range ports {
		a.Ports = append(a.Ports, port.Value)
	}
	a.Ports = sortedSet(a.Ports)
	return a
}
