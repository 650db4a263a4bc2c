package jobs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy/block"
	"autoscaled/internal/status"
)

const badBlock = "its scaling block cannot be followed"

// find returns the task groups that the configuration is about, in order, whether or not they can be scaled.
func find(st *state.State, last map[string]*memory.Job) (jobs []*Job) {
	var groups []*fleet.Scalable
	if cluster := st.Nomad.Cluster; cluster != nil && cluster.Scaling != nil {
		groups = cluster.Scaling.Groups
	} else {
		st.Memory.Jobs = last // nothing has been seen that could change it
	}
	settings, named := &st.Config.Jobs, map[*fleet.Scalable]bool{}
	for _, table := range settings.Named {
		j := findNamed(st, table, groups, last)
		jobs, named[j.Scalable] = append(jobs, j), true
	}
	for _, group := range groups {
		if settings.Follows(group.Key.Namespace) && group.ScalingBlock != nil && !named[group] {
			j := newJob(st, group, last)
			j.followBlock()
			jobs = append(jobs, j)
		}
	}
	for _, j := range jobs {
		j.Wanted, j.To = j.Count, j.Count
		switch {
		case j.Ignored == badBlock:
			j.watch() // the redeploy that brought the mistake may have lowered the count too
			j.Wakes = nil
		case j.Ignored != "" && j.Memory != nil:
			j.rest()
		}
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return a.Key.Compare(b.Key) })
	return jobs
}

func newJob(st *state.State, group *fleet.Scalable, last map[string]*memory.Job) *Job {
	j := unknownJob(st, group.Key)
	j.Scalable, j.Memory, j.Busy = group, new(*cmp.Or(last[j.Name], &memory.Job{Count: unseen})), st.Busy[action.JobOf(group.Key)]
	memory.Put(&st.Memory.Jobs, j.Name, j.Memory)
	if group.LeftAlone != "" {
		j.Ignored = "it is " + group.LeftAlone
	}
	return j
}

func unknownJob(st *state.State, key fleet.TaskGroupKey) *Job {
	j := &Job{Scalable: &fleet.Scalable{TaskGroup: &fleet.TaskGroup{Key: key}}, Name: status.JobName(key), st: st, DryRun: st.Config.Jobs.DryRun, Dry: st.DryRun || st.Config.Jobs.DryRun}
	j.Overrides = st.Memory.Overrides[j.Name]
	if !j.Resumed {
		j.Pause = cmp.Or(j.Pause, st.Memory.Overrides[memory.EveryJob].Pause)
	}
	return j
}

func (j *Job) followBlock() {
	source, parsed := j.ScalingBlock, &j.Memory.Block
	j.Min, j.Max = source.Min, source.Max
	switch {
	case j.Ignored != "":
	case !source.Enabled:
		j.Ignored = "its scaling block is disabled"
	case source.Policy == "":
		j.Ignored = "its scaling block has no policy"
	case parsed.Source != *source || parsed.Config != j.st.Config:
		parsed.Source, parsed.Config = *source, j.st.Config
		parsed.Block, parsed.Err = block.Parse(j.Key, source, j.st.Config)
	}
	switch {
	case j.Ignored != "":
	case parsed.Err != nil:
		j.Ignored = badBlock
		j.Flag(status.ProblemScalingBlock, "", fmt.Sprintf("job %s, group %s: scaling.%v", j.Key, j.Key.Name, parsed.Err))
	default:
		j.Rules, j.Min, j.Dry, j.DryRun = parsed.Block, parsed.Block.Min, j.Dry || parsed.Block.DryRun, j.DryRun || parsed.Block.DryRun
		j.Warnings = slices.Clip(j.Rules.Warnings)
	}
}

func findNamed(st *state.State, table *config.Job, groups []*fleet.Scalable, last map[string]*memory.Job) *Job {
	key := fleet.TaskGroupKey{Namespace: table.Namespace, Job: table.ID}
	first, _ := slices.BinarySearchFunc(groups, key, func(g *fleet.Scalable, key fleet.TaskGroupKey) int { return g.Key.Compare(key) })
	var names []string
	for _, group := range groups[first:] {
		if action.JobOf(group.Key) != action.JobOf(key) {
			break
		}
		names = append(names, group.Key.Name)
	}
	var j *Job
	if i := slices.Index(names, table.Group); i >= 0 || table.Group == "" && len(names) == 1 {
		j = newJob(st, groups[first+max(i, 0)], last)
	} else {
		key.Name = table.Group
		j = unknownJob(st, key)
	}
	j.Table, j.Min, j.Max, j.Dry, j.DryRun = table, table.Min, table.Max, j.Dry || table.DryRun, j.DryRun || table.DryRun
	switch cluster := st.Nomad.Cluster; {
	case j.Memory != nil:
		j.keepWithinBlock()
	case st.Nomad.Err != nil && !st.Nomad.Awaited && cluster == nil:
		j.Unread = "Doing nothing until Nomad can be read: " + st.Nomad.Err.Error() + "."
	case cluster == nil || cluster.Scaling == nil:
		j.Unread = "Waiting for the first answer from Nomad."
	case len(names) > 0:
		j.misconfigured("group", fmt.Sprintf("job %s has the task groups %s; name one of those", key, strings.Join(names, ", ")))
	case cluster.Blind != "":
		j.misconfigured("job", fmt.Sprintf("Nomad shows no job %s, and %s", key, cluster.Blind))
	default:
		j.misconfigured("job", fmt.Sprintf("Nomad has no job %s; run it, or correct job and namespace", key))
	}
	return j
}

// keepWithinBlock narrows a table's limits to those of the block, to which Nomad holds every scale call.
func (j *Job) keepWithinBlock() {
	limits := j.ScalingBlock
	if j.Ignored != "" || limits == nil || limits.Min <= j.Min && limits.Max >= j.Max {
		return
	}
	allows := fmt.Sprintf("the job's scaling block allows only %d to %d; widen it, or remove it", limits.Min, limits.Max)
	if limits.Min > j.Max || limits.Max < j.Min {
		j.misconfigured("max", allows)
		return
	}
	j.Min, j.Max, j.Warnings = max(j.Min, limits.Min), min(j.Max, limits.Max), []string{allows}
}

func (j *Job) misconfigured(key, why string) {
	j.Ignored = "job." + j.Table.Name + " does not match what Nomad has"
	j.Flag(status.ProblemConfig, key, "job."+j.Table.Name+"."+key+": "+why)
}
