// Package rightsize sets what tasks reserve beside what they used, proposes other reservations,
// and asks the planner what those would free. It reads no clock, does no I/O and changes no job.
package rightsize

import (
	"maps"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

const (
	days = 7
	// Window is how far back usage counts: long enough for a weekend and the weekdays.
	Window = days * 24 * time.Hour
)

// Input is all that advice is made from.
type Input struct {
	Config  *config.Config
	Cluster *fleet.Nomad
	// Specs has those of Placed that could be read.
	Specs map[fleet.TaskGroupKey]*fleet.Spec
	Usage map[fleet.MeteredTask]fleet.TaskUsage
	// State is an evaluation of Cluster. If there is none, NoState says why.
	State   *state.State
	NoState string
	// Group, if set, limits the advice to the tasks on that group's servers.
	Group string
}

// None is the advice when there is none.
func None(why string) *status.Advice {
	return &status.Advice{Unavailable: why, Days: days, MarginPercent: marginPercent, Tasks: []status.TaskAdvice{}, Groups: []status.GroupAdvice{}}
}

// Placed returns the task groups that have an allocation in the cluster.
func Placed(cluster *fleet.Nomad) []fleet.TaskGroupKey {
	keys := map[fleet.TaskGroupKey]bool{}
	for _, node := range cluster.Nodes {
		for i := range node.Allocs {
			keys[node.Allocs[i].TaskGroup.Key] = true
		}
	}
	return slices.SortedFunc(maps.Keys(keys), fleet.TaskGroupKey.Compare)
}

// Advise returns the advice for every task that is placed now.
func Advise(in Input) *status.Advice {
	if why := in.unlisted(); why != "" {
		return None("cannot tell which tasks run in group " + in.Group + ": " + why)
	}
	advice, proposals, claims := None(""), map[*fleet.Spec][]fleet.Task{}, in.claims()
	for _, placed := range in.placements() {
		if placed.spec == nil {
			advice.Tasks = append(advice.Tasks, status.TaskAdvice{TaskGroupKey: placed.key, Allocations: placed.count, LeftOut: "the task group cannot be read from its job"})
			continue
		}
		tasks := in.adviseTasks(placed, claims)
		placed.keepPlaceable(tasks)
		advice.Tasks, proposals[placed.spec] = append(advice.Tasks, tasks...), proposed(placed.spec, tasks)
	}
	advice.GroupsUnknown = in.doubt()
	if advice.GroupsUnknown == "" {
		advice.Groups = in.adviseGroups(resize(in.Cluster, in.Specs, proposals))
	}
	return advice
}

func (in *Input) adviseTasks(placed *placement, claims map[fleet.MeteredTask]int) (tasks []status.TaskAdvice) {
	scaling := in.scalingOf(placed.spec)
	for _, task := range placed.spec.Tasks {
		advice := status.TaskAdvice{TaskGroupKey: placed.key, Task: task.Name, Allocations: placed.count}
		advice.CPU.Reserved, advice.Memory.Reserved = task.CPU, task.MemoryMB
		name := placed.spec.Metered(task.Name)
		usage := in.Usage[name]
		advice.LeftOut = leftOut(usage, claims[name])
		if advice.LeftOut == "" {
			advice.CPU, advice.Memory = adviseCPU(task, usage), adviseMemory(task, usage)
			keepIfScaledBy(&advice.CPU, "cpu", scaling)
			keepIfScaledBy(&advice.Memory, "memory", scaling)
		}
		tasks = append(tasks, advice)
	}
	return tasks
}

// claims counts the tasks that are measured under each name. Jobs may share a name, though not an ID.
func (in *Input) claims() map[fleet.MeteredTask]int {
	claims, seen := map[fleet.MeteredTask]int{}, map[*fleet.Spec]bool{}
	for _, spec := range in.Specs {
		if seen[spec] {
			continue
		}
		seen[spec] = true
		for _, task := range spec.Tasks {
			claims[spec.Metered(task.Name)]++
		}
	}
	return claims
}

// scalingOf returns the text of all that sets the task group's count.
func (in *Input) scalingOf(spec *fleet.Spec) string {
	scaling := []string{spec.Scaling}
	for _, job := range in.Config.Jobs.Named {
		if job.Namespace == spec.Key.Namespace && job.ID == spec.Key.Job && (job.Group == "" || job.Group == spec.Key.Name) {
			for _, policy := range job.Policies {
				scaling = append(scaling, policy.Query)
			}
		}
	}
	return strings.Join(scaling, " ")
}

// unlisted says why the servers of the one group that is asked for are not known; empty when they are.
func (in *Input) unlisted() string {
	if in.Group == "" {
		return ""
	}
	if in.State == nil {
		return in.NoState
	}
	for _, g := range in.State.Groups {
		if g.Name == in.Group {
			return unread(g)
		}
	}
	return "the configuration has no such group"
}
