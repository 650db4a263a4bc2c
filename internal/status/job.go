package status

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// Job is how one task group of a job stands, and why.
type Job struct {
	// Name is job/NAMESPACE/JOB/GROUP.
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	ID        string `json:"job"`
	// Group is empty while the job of a [job.NAME] table cannot be found.
	Group string `json:"group"`
	// Table is the NAME of the [job.NAME] that scales it; empty where its scaling block does.
	Table string `json:"table,omitempty"`
	// LeftAlone says that it is not scaled, for the Reason given. Only its Count, Ready, Min and Max mean something.
	LeftAlone bool `json:"left_alone,omitempty"`
	// Unread says that it has not been evaluated, so Count and Wanted may mean nothing.
	Unread bool `json:"unread,omitempty"`
	Count  int  `json:"count"`
	// Ready counts the allocations that readings are about: those that run, and are neither new nor canaries.
	Ready int `json:"ready"`
	// Wanted is the count that the rules arrive at, before any waiting.
	Wanted int `json:"wanted"`
	Min    int `json:"min"`
	Max    int `json:"max"`
	// Reason is a sentence.
	Reason    string    `json:"reason"`
	LimitedBy []Limit   `json:"limited_by"`
	Blockers  []Blocker `json:"holdups,omitempty"`
	// Policies are its block's checks, whose Kind is their strategy, or its table's policies.
	Policies []Policy `json:"policies"`
	// Actions has the scale call in flight or, in a plan or dry run, the one that would be made.
	Actions  []Action  `json:"actions"`
	Problems []Problem `json:"problems,omitempty"`
	// Warnings are clauses that end with a fix. They stop nothing.
	Warnings []string `json:"warnings,omitempty"`
	// Scaled is when its count was last set by a scale call, and NextAction when a wait that holds it up ends.
	Scaled     time.Time `json:"scaled,omitzero"`
	NextAction time.Time `json:"next_action,omitzero"`
	DryRun     bool      `json:"dry_run,omitempty"`
	Pause      *Override `json:"pause,omitempty"`
	Pin        *Override `json:"pin,omitempty"`
}

// Vote is what a check of a scaling block asks for.
type Vote string

// The votes. A check that has no reading, or is outside its schedule, has none of them.
const (
	VoteUp   Vote = "up"
	VoteDown Vote = "down"
	VoteNone Vote = "none"
)

// JobLimits lists every limit of a job.
var JobLimits = []Limit{
	LimitMin, LimitMax, LimitCeiling, LimitNoReading, LimitWarmup, LimitHold, LimitCooldown, LimitSchedule, LimitDeployment,
	LimitFailedRelease, LimitNoFit, LimitUnhealthy, LimitOutage, LimitDrain, LimitPaused, LimitPinned,
}

// JobPrefix begins every name of a job that cannot be a group's.
const JobPrefix = "job/"

// JobName returns a task group's name in full.
func JobName(key fleet.TaskGroupKey) string {
	return JobPrefix + key.Namespace + "/" + key.Job + "/" + key.Name
}

// JobNamesOf returns the JobName of each task group, up to a number that keeps an event small.
func JobNamesOf(keys []fleet.TaskGroupKey) (names []string) {
	const most = 50
	for _, key := range keys[:min(len(keys), most)] {
		names = append(names, JobName(key))
	}
	return names
}

// NameJobs returns "job a", "jobs a and b" or "jobs a, b and 3 more" for task groups in order.
// It names only the first of jobs with long names, so that a sentence has room for its point.
func NameJobs(keys []fleet.TaskGroupKey) string {
	const longestName = 40
	var names []string
	for _, key := range keys {
		names = append(names, key.String())
	}
	names = slices.Compact(names)
	switch list := text.List(names, 2); {
	case len(names) == 1:
		return "job " + text.Shorten(list, longestName)
	case len(list) <= longestName:
		return "jobs " + list
	}
	return fmt.Sprintf("jobs %s and %d more", text.Shorten(names[0], longestName), len(names)-1)
}

// JobKey is the reverse of JobName. A job's ID may hold slashes.
func JobKey(name string) fleet.TaskGroupKey {
	namespace, rest, _ := strings.Cut(strings.TrimPrefix(name, JobPrefix), "/")
	job, group := path.Split(rest)
	return fleet.TaskGroupKey{Namespace: namespace, Job: strings.TrimSuffix(job, "/"), Name: group}
}

// Key returns which task group it is.
func (j *Job) Key() fleet.TaskGroupKey {
	return fleet.TaskGroupKey{Namespace: j.Namespace, Job: j.ID, Name: j.Group}
}

// Readings returns the values that the job's checks or policies have.
func (j *Job) Readings() Readings { return (&Group{Policies: j.Policies}).Readings() }

// NamesJob reports whether what an operator typed, [job/][NAMESPACE/]JOB[/GROUP], can mean the task group.
func NamesJob(given string, key fleet.TaskGroupKey) bool { return closeness(given, key) > 0 }

// closeness is 2 if the name says the task group's namespace, or that is the default; 1 if it leaves another out.
func closeness(given string, key fleet.TaskGroupKey) int {
	form := strings.TrimPrefix(given, JobPrefix)
	names := func(form string) bool { return form == key.Job || form == key.Job+"/"+key.Name }
	switch rest, inNamespace := strings.CutPrefix(form, key.Namespace+"/"); {
	case inNamespace && names(rest), key.Namespace == "default" && names(form):
		return 2
	case names(form):
		return 1
	}
	return 0
}

// FindJobs returns the task groups, all of one job, that an operator's name means. A [job.NAME] also answers to its NAME.
// The error is fleet.NotFound, or fleet.Refused for a name that several jobs answer to.
func (r *Report) FindJobs(given string) ([]*Job, error) {
	var found []*Job
	best := 1
	for i := range r.Jobs {
		job := &r.Jobs[i]
		rank := 2 * closeness(given, job.Key())
		if job.Table != "" && job.Table == strings.TrimPrefix(given, JobPrefix) {
			rank = max(rank, 3)
		}
		if job.Name == given { // or a job whose ID ends like the task group could leave it no name of its own
			rank = 5
		}
		if rank > best {
			best, found = rank, nil
		}
		if rank == best {
			found = append(found, job)
		}
	}
	if len(found) == 0 {
		return nil, fleet.Errorf(fleet.NotFound, "%s", text.NoSuch("job", given, r.JobNames()))
	}
	if i := slices.IndexFunc(found, func(j *Job) bool { return j.Namespace != found[0].Namespace || j.ID != found[0].ID }); i >= 0 {
		return nil, fleet.Errorf(fleet.Refused, "%s may mean %s or %s; write one of those", given, found[0].Name, found[i].Name)
	}
	return found, nil
}

// JobNames returns a short name for each of the Jobs, which FindJobs takes for that one alone.
func (r *Report) JobNames() []string {
	users := map[string]int{}
	for i := range r.Jobs {
		j := &r.Jobs[i]
		for _, form := range []string{j.ID, j.ID + "/" + j.Group} {
			users[j.Namespace+"/"+form]++
			if j.Namespace == "default" {
				users[form]++
			}
		}
	}
	names := make([]string, len(r.Jobs))
	for i := range r.Jobs {
		j := &r.Jobs[i]
		forms := []string{j.Namespace + "/" + j.ID}
		if j.Namespace == "default" {
			forms = []string{j.ID, j.ID + "/" + j.Group}
		}
		names[i] = j.Name
		if own := slices.IndexFunc(forms, func(form string) bool { return users[form] == 1 }); own >= 0 {
			names[i] = JobPrefix + forms[own]
		}
	}
	return names
}
