package config

import (
	"slices"
	"time"
)

// MaxCount is the largest count that a job's limits may name.
const MaxCount = 50_000

// The sources that a scaling block can name without jobs.sources.
const (
	SourcePrometheus = "prometheus"
	SourceNomad      = "nomad-apm"
)

// Jobs says which jobs are scaled.
type Jobs struct {
	// Blocks is set by a [jobs] table: the jobs' own scaling blocks are followed.
	Blocks bool
	// Namespaces are those whose blocks are; none means all.
	Namespaces []string
	DryRun     bool
	// Sources are a block's other names for Prometheus.
	Sources []string
	// Cooldown and Interval are for a block that sets none.
	Cooldown, Interval time.Duration
	// Named are the [job.NAME] tables.
	Named []*Job
}

// Job is a task group that is scaled by policies of our own kinds, in place of its scaling block.
type Job struct {
	Name, Namespace, ID string
	// Group is empty for the job's only one.
	Group        string
	Min, Max     int
	DryRun       bool
	Warmup, Hold time.Duration
	Policies     []*Policy
}

// Enabled reports whether any job may be scaled.
func (j *Jobs) Enabled() bool { return j.Blocks || len(j.Named) > 0 }

// Follows reports whether the scaling blocks of a namespace's jobs are followed.
func (j *Jobs) Follows(namespace string) bool {
	return j.Blocks && (len(j.Namespaces) == 0 || slices.Contains(j.Namespaces, namespace))
}

func (c *Config) readJobs(root *table) {
	t := root.table("jobs")
	jobs := &c.Jobs
	*jobs = Jobs{
		Blocks: root.has("jobs"), Namespaces: t.references("namespaces"), DryRun: t.bool("dry_run", false), Sources: t.references("sources"),
		Cooldown: t.duration("cooldown", 5*time.Minute), Interval: t.duration("evaluation_interval", 10*time.Second),
	}
	switch {
	case t.has("namespace"): // or the hint would point to [ha]
		t.fail("namespace", `unknown key; write a list, such as namespaces = ["default"]`)
	case slices.Equal(jobs.Namespaces, []string{"*"}):
		jobs.Namespaces = nil
	case t.has("namespaces") && len(jobs.Namespaces) == 0:
		t.fail("namespaces", "is empty; name some, or remove the key for all")
	case slices.ContainsFunc(jobs.Namespaces, func(name string) bool { return !nomadNamespace.MatchString(name) }):
		t.fail("namespaces", "every item must be one Nomad namespace: letters, digits and -; remove the key for all")
	}
	if slices.Contains(jobs.Sources, SourceNomad) {
		t.fail("sources", "lists other names for Prometheus, and %s is Nomad's own statistics; remove that", SourceNomad)
	}
	if jobs.Interval < time.Second {
		t.fail("evaluation_interval", `must be "1s" at least`)
	}
	root.each("job", func(name string, t *table) { jobs.Named = append(jobs.Named, jobs.readJob(name, t)) })
}

func (j *Jobs) readJob(name string, t *table) *Job {
	t.require("max", "10")
	job := &Job{
		Name: name, ID: t.word("job", name), Namespace: t.word("namespace", "default"), Group: t.word("group", ""),
		Max: t.int("max", 0, 0, MaxCount), DryRun: t.bool("dry_run", false),
		Warmup: t.duration("warmup", 30*time.Second), Hold: t.table("scale_in").duration("hold", j.Cooldown),
	}
	job.Min = t.int("min", min(1, job.Max), 0, MaxCount)
	if job.Min > job.Max && t.has("max") && t.sound("max") {
		t.fail("min", "%d is more than max, which is %d; lower min or raise max", job.Min, job.Max)
	}
	if job.ID == "" {
		t.fail("job", "is empty; give the job's ID")
	}
	if !nomadNamespace.MatchString(job.Namespace) {
		t.fail("namespace", "must be one Nomad namespace: letters, digits and -")
	}
	for _, other := range j.Named {
		if other.Namespace == job.Namespace && other.ID == job.ID && (other.Group == job.Group || other.Group == "" || job.Group == "") {
			t.fail("group", "job.%s may scale the same task group; keep one of the two, or give each its own group", other.Name)
		}
	}
	t.each("policy", func(name string, t *table) { job.Policies = append(job.Policies, readPolicy(name, t, forJob)) })
	if job.Min == 0 && sleepsForEver(job.Policies) {
		t.fail("min", "is 0, but a utilization policy has no reading without allocations, so the job would never grow; "+
			"set min = 1, or add a demand or schedule policy")
	}
	return job
}
