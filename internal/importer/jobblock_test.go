package importer

import (
	"slices"
	"strings"
	"testing"
)

// jobFile returns a job whose scaling block is at line 4, if inJob is one line.
func jobFile(inJob, policy string) string {
	return `job "web" {
  ` + inJob + `
  group "app" {
    scaling {
      min = 1
      max = 9
      policy {
` + policy + `
      }
    }
    task "app" {
      template { source = "local/app.json" }
    }
  }
}
`
}

var onCPU = check("nomad-apm", "avg_cpu", "target-value", "target = 70")

func TestABlockIsReviewedAsTheDaemonWillReadIt(t *testing.T) {
	const refused, unchecked = "whose block autoscaled refuses", "cannot be worked out here; autoscaled check"
	variable := func(job string) string { return job + `variable "n" { default = 7 }` }
	for name, test := range map[string]struct{ job, warning, left string }{
		"good":             {job: jobFile("", onCPU)},
		"other name":       {job: jobFile("", check("metrics", "q", "pass-through", ""))},
		"variable":         {job: variable(jobFile("", check("", "avg_cpu", "target-value", "target = var.n")))},
		"unknown limit":    {job: strings.Replace(jobFile("", onCPU), "max = 9", "max = var.most", 1)},
		"unknown in query": {job: jobFile("", check("prometheus", "up{a='${var.a}'}", "pass-through", ""))},
		"own target":       {job: jobFile(`id = "shop"`, onCPU+`target "nomad-target" { Job = "shop" }`)},

		"never shrinks":  {jobFile("", onQuery("threshold", "lower_bound = 70; delta = 1")+strings.Replace(onCPU, `"c"`, `"d"`, 1)), "it can never shrink", ""},
		"min from count": {strings.NewReplacer("min = 1", "", "scaling {", "count = 9\nscaling {").Replace(jobFile("", onCPU)), "min and max are both 9", ""},
		"mistyped key":   {jobFile("", "cooldwn = \"1m\"\n"+onCPU), `web.hcl:4: task group "app" of job web: policy.cooldwn is unknown`, ""},
		"Nomad's own":    {jobFile("", check("prometheus", "up{job='${NOMAD_JOB_NAME}'}", "pass-through", "")), "which nothing fills in", ""},
		"unknown value":  {jobFile("", check("", "avg_cpu", "target-value", "target = var.n")), unchecked, ""},
		"dynamic check":  {jobFile("", "dynamic \"check\" {\nfor_each = var.checks\n}"), unchecked, ""},
		"disabled":       {strings.Replace(jobFile("", "bad = 1"), "min = 1", "enabled = false", 1), "web.hcl:5: this block is disabled", ""},

		"other source": {jobFile("", check("datadog", "q", "pass-through", "")), `web.hcl:4: autoscaled will refuse this block: policy.check["c"].source`, refused},
		"other job":    {jobFile("", onCPU+`target "nomad-target" { Job = "db" }`), `aims at "db"`, refused},
		"no unit":      {jobFile("", "cooldown = 60\n"+onCPU), "policy.cooldown", refused},
		"early form":   {jobFile("", `strategy = { name = "target-value", config = { target = 20 } }`), "move source, query and strategy", refused},
		"dynamic group": {"job \"web\" {\ndynamic \"group\" {\ncontent {\nscaling {\npolicy { cooldown = \"1m\" }\n}\n}\n}\n}",
			"policy.check: is required", refused},
		"batch":    {jobFile(`type = "batch"`, onCPU), "scales only services", "which is a batch job"},
		"periodic": {jobFile("periodic {}", onCPU), "scales only services", "which is periodic"},
		"task sizing": {strings.Replace(jobFile("", onCPU), `task "app" {`, "task \"app\" {\nscaling \"cpu\" {}", 1),
			"sizes a task's CPU or memory", `the sizing of task "app"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, result := together(t, "agent.hcl", anAgent+apm("metrics", "prometheus", "http://here:9090"), "web.hcl", test.job)
			warned(t, result, test.warning)
			if test.warning == "" {
				same(t, []string(nil), result.Warnings)
			}
			leaves(t, result, slices.DeleteFunc([]string{test.left}, func(s string) bool { return s == "" })...)
		})
	}
}

func TestABlockOnPrometheusBringsItsTable(t *testing.T) {
	c, result := imported(t, jobFile("", passThrough))
	same(t, "http://127.0.0.1:9090", c.Prometheus.Address)
	warned(t, result, "main.hcl:9: the files do not tell where Prometheus is")
	c, _ = imported(t, jobFile("", onCPU))
	same(t, "", c.Prometheus.Address)
}
