package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"autoscaled/internal/config"
)

// jobsTable is [jobs], with which the jobs' own scaling blocks are followed.
type jobsTable struct {
	agent *agent
	// given are the blocks in the job files that it follows.
	given []*jobBlock
	// namespaces is empty for all.
	namespaces []string
	// gap says why it has dry_run; empty when it has not.
	gap string
}

// readJobsTable returns nil unless nomad-autoscaler follows scaling blocks. By default it does, so
// its configuration is enough to tell; without that, a job that has a block is.
func (im *importer) readJobsTable(a *agent, jobs []*job) *jobsTable {
	if !a.followsBlocks {
		for _, b := range im.jobBlocks {
			b.note("", "nomad-autoscaler's Nomad policy source is disabled, so this block is not followed here either; add [jobs] to follow it")
		}
		return nil
	}
	cause := a.config
	if len(im.jobBlocks) > 0 {
		cause = cmp.Or(cause, im.jobBlocks[0].block)
	}
	if cause == nil {
		return nil
	}
	t := &jobsTable{agent: a}
	told, assumed := im.agentNamespace(a)
	for _, b := range im.jobBlocks {
		if t.takes(b, told, jobs) {
			t.given = append(t.given, b)
		}
	}
	t.chooseNamespaces(told, assumed, im.jobBlocks)
	t.explainPlugins()
	if t.gap != "" {
		cause.leave("all scaling blocks, since %s; see to that, and remove dry_run from [jobs]", t.gap)
	}
	return t
}

// agentNamespace returns the namespace that nomad-autoscaler is told, if any, and the one that it has otherwise.
// A flag comes before its configuration, and that before NOMAD_NAMESPACE, which Nomad sets to that of its job.
func (im *importer) agentNamespace(a *agent) (told, assumed string) {
	told, assumed = a.namespace, "default"
	for _, job := range im.launches {
		assumed = cmp.Or(job.peek("namespace"), assumed)
		for _, env := range job.descendants("env") {
			told = cmp.Or(told, env.peek("NOMAD_NAMESPACE"))
		}
		for _, driver := range job.quietly().descendants("config") {
			told = cmp.Or(flagValue(driver, "-nomad-namespace"), told)
		}
	}
	return told, assumed
}

// flagValue returns what a task's args give for a flag; empty when they do not.
func flagValue(driver *block, flag string) string {
	if !driver.has("args") {
		return ""
	}
	args, ok := driver.body.Attributes["args"].Expr.(*hclsyntax.TupleConsExpr)
	if !ok {
		return ""
	}
	for i, arg := range args.Exprs {
		switch name, value, joined := strings.Cut(driver.text(arg), "="); {
		case name != flag && name != "-"+flag:
		case joined:
			return value
		case i+1 < len(args.Exprs):
			return driver.text(args.Exprs[i+1])
		}
	}
	return ""
}

// takes reports whether the block is one to follow, and says why not.
func (t *jobsTable) takes(b *jobBlock, namespace string, jobs []*job) bool {
	switch i := slices.IndexFunc(jobs, func(j *job) bool { return j.key == b.key }); {
	case i >= 0:
		b.note("", "[job.%s] takes the place of this block's policy; remove that table to follow the block", jobs[i].name)
	case namespace != "" && namespace != "*" && namespace != b.key.Namespace && !strings.Contains(namespace+b.key.Namespace, unknown):
		b.note("", "nomad-autoscaler reads only namespace %q, so this block is not followed here either; to follow it, add %q to jobs.namespaces",
			namespace, b.key.Namespace)
	default:
		return true
	}
	return false
}

// chooseNamespaces keeps to those that the files name, so that no other team's jobs begin to be scaled.
func (t *jobsTable) chooseNamespaces(told, assumed string, blocks []*jobBlock) {
	switch {
	case told == "*":
		return
	case told != "":
		t.namespaces = []string{told}
	default:
		if t.agent.config != nil {
			t.namespaces = []string{assumed}
			t.agent.config.note("", "no namespace is named, so %q is assumed; if nomad-autoscaler is started with another, change jobs.namespaces", assumed)
		}
		for _, b := range blocks {
			t.namespaces = append(t.namespaces, b.key.Namespace)
		}
	}
	slices.Sort(t.namespaces)
	t.namespaces = slices.Compact(t.namespaces)
	if strings.Contains(strings.Join(t.namespaces, ""), unknown) {
		t.namespaces, t.gap = nil, "a namespace cannot be worked out here, and jobs.namespaces is not set"
	}
}

// explainPlugins names those of the agent's plugins that a block cannot use here. Jobs that were not given may use any.
func (t *jobsTable) explainPlugins() {
	a := t.agent
	builtIn := []string{config.SourceNomad, "nomad-target", "target-value", "threshold", "pass-through", "fixed-value"}
	for _, p := range a.plugins {
		switch driver := a.driver(p.kind, p.label); {
		case slices.Contains(builtIn, driver):
			if p.label != driver {
				p.leave("any scaling block that names %s %q; write %q there", p.kind, p.label, driver)
			}
		case p.kind == "target", p.kind == "apm" && a.asksOurPrometheus(p.label):
		case p.kind == "strategy":
			p.leave("any scaling block with strategy %q, which autoscaled does not have", p.label)
		case p.label == config.SourcePrometheus && (len(a.ourPrometheus) > 0 || driver != p.label):
			t.gap = `source "prometheus" would now mean [prometheus], which is not what nomad-autoscaler asks by that name`
		case driver == config.SourcePrometheus:
			p.leave("any scaling block with source %q, since autoscaled asks one Prometheus; if that one has its series too, add it to jobs.sources", p.label)
		default:
			p.leave("any scaling block with source %q, since autoscaled cannot read %s, only Prometheus and nomad-apm", p.label, cmp.Or(driver, p.label))
		}
	}
}

// prometheusUser returns the first source or check that needs [prometheus]; nil with none.
func (t *jobsTable) prometheusUser() *block {
	if len(t.agent.ourPrometheus) > 0 {
		return t.agent.ourPrometheus[0]
	}
	for _, b := range t.given {
		for _, check := range b.descendants("check") {
			if check.peek("source") == config.SourcePrometheus {
				return check
			}
		}
	}
	return nil
}

func (t *jobsTable) write(out *document) {
	a := t.agent
	out.table("jobs")
	out.comment("Jobs are scaled by their own scaling blocks. Remove this table to leave those alone.")
	out.set("namespaces", t.namespaces)
	if t.gap != "" {
		out.comment("Remove dry_run once this is dealt with: " + t.gap + ".")
		out.set("dry_run", true)
	}
	var sources []string
	for _, apm := range a.ourPrometheus {
		if apm.label != config.SourcePrometheus && !slices.Contains(sources, apm.label) {
			sources = append(sources, apm.label)
		}
	}
	out.set("sources", sources)
	a.writeJobWaits(out)
}

// review tells what the daemon will say of each given block.
func (t *jobsTable) review(cfg *config.Config) {
	for _, b := range t.given {
		b.review(cfg)
	}
}
