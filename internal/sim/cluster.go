package sim

import (
	"context"
	"slices"
	"strconv"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

// WorkerChoice is what the workers of every cluster are.
var WorkerChoice = fleet.Choice{Type: "worker", Location: "zone1"}

// Cluster is a set of workers that the cloud resizes as a whole, one job at a time.
type Cluster struct {
	// Min and Max are its own bounds; zero where it has none.
	Min, Max int
	// Obstacle, if set, is why it cannot be resized.
	Obstacle string
	// JobTime is what a resize takes beyond the boot or teardown of its workers.
	JobTime time.Duration

	resizing bool
	fault    error
}

func (k *Cluster) read() fleet.Cluster {
	read := fleet.Cluster{State: "Running", Obstacle: k.Obstacle, Resizing: k.resizing, Min: k.Min, Max: k.Max, Fault: k.fault}
	if k.resizing {
		read.State, read.Obstacle = "Scaling", "the cluster is in the state Scaling, and is resized only while Running"
	}
	return read
}

func (c *Cloud) readClusters() map[string]fleet.Cluster {
	if len(c.Clusters) == 0 {
		return nil
	}
	clusters := map[string]fleet.Cluster{}
	for group, k := range c.Clusters {
		clusters[group] = k.read()
	}
	return clusters
}

// Resize implements scaler.Resizer.
func (c *Cloud) Resize(ctx context.Context, change fleet.Resize) error {
	return c.world.call(ctx, Call{Op: OpResize, Cloud: c, Target: change.Group, Resize: &change}, func() error {
		k, workers := c.Clusters[change.Group], c.Machines(change.Group)
		if k == nil {
			return fleet.Errorf(fleet.Refused, "group %s is not a Kubernetes cluster", change.Group)
		}
		k.fault = nil
		named := slices.DeleteFunc(slices.Clone(workers), func(m *Machine) bool {
			return !slices.ContainsFunc(change.Remove, func(s fleet.Server) bool { return s.ID == m.ID })
		})
		switch obstacle := k.read().Obstacle; {
		case obstacle != "":
			return fleet.Errorf(fleet.Unavailable, "not sent, since %s", obstacle)
		case len(change.Remove) == 0 && change.Size > len(workers):
			c.growCluster(k, c.world.config.Group(change.Group), change.Size-len(workers))
		case len(named) > 0 && len(named) == len(change.Remove) && change.Size >= 1 && change.Size == len(workers)-len(named):
			c.shrinkCluster(k, named)
		default:
			return fleet.Errorf(fleet.Unavailable, "not sent, since the cluster's workers have just changed")
		}
		return nil
	})
}

func (c *Cloud) workerRequest(group *config.Group) fleet.CreateRequest {
	w := c.world
	return fleet.CreateRequest{
		Name: group.Name + "-node-" + strconv.Itoa(w.serial+1), Group: group.Name, Choice: WorkerChoice,
		Labels: fleet.Labels{fleet.LabelOwner: w.config.Name, fleet.LabelGroup: group.Name, fleet.LabelFormat: fleet.MarksFormat},
	}
}

// growCluster fails only at the end of its job, and leaves the workers that it has made.
func (c *Cloud) growCluster(k *Cluster, group *config.Group, more int) {
	var made []*Machine
	var fault error
	for range more {
		fault = c.refusal(WorkerChoice)
		if fault != nil {
			break
		}
		made = append(made, c.build(c.workerRequest(group)))
	}
	k.resizing = true
	c.world.After(c.Boot+k.JobTime, func() {
		k.resizing, k.fault = false, fault
		if slices.ContainsFunc(made, func(m *Machine) bool { return m.Status != fleet.Running }) {
			k.fault = fleet.Errorf(fleet.Refused, "the new workers did not become ready")
		}
	})
}

func (c *Cloud) shrinkCluster(k *Cluster, workers []*Machine) {
	k.resizing = true
	c.world.After(k.JobTime, func() {
		for _, m := range workers {
			if err := m.tearDown(); err != nil {
				k.fault = err
			}
		}
		c.world.After(c.Teardown, func() { k.resizing = false })
	})
}
