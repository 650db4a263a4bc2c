package importer

import (
	"strings"
	"testing"
	"time"

	"autoscaled/internal/config"
	"autoscaled/test/rig"
)

// jobPolicy returns a policy file for a job, whose policy's own lines begin at line 5.
func jobPolicy(policy, target string) string {
	return `scaling "any" {
  min = 1
  max = 2000
  policy {
` + policy + `
    target "nomad-target" {
      Job   = "Shop.API"
      Group = "http"
` + target + `
    }
  }
}
`
}

var passThrough = onQuery("pass-through", "")

func TestAJobsPolicyFileBecomesATableAndNeedsNoCloud(t *testing.T) {
	c, result := imported(t, jobPolicy("cooldown = \"1m\"\ncooldown_on_scale_up = \"3m\"\n"+passThrough, "Namespace = \"shop\"\ndry-run = true"))
	same(t, []*config.Job{{
		Name: "shop-api", Namespace: "shop", ID: "Shop.API", Group: "http", Min: 1, Max: 2000, DryRun: true, Warmup: 30 * time.Second, Hold: 3 * time.Minute,
		Policies: []*config.Policy{{Name: "c", Kind: config.Demand, Query: "floor(q)", PerServer: 1, Target: 100}},
	}}, c.Jobs.Named)
	same(t, []any{0, 0, false, []string{"shop-api"}}, []any{len(c.Clouds), len(c.Groups), c.Jobs.Blocks, result.Jobs})
	warned(t, result, "main.hcl:5: the cooldown becomes a scale_in.hold of 3m", "where Prometheus is")
}

func TestAJobsChecksBecomePoliciesOrAreNamedWithTheFix(t *testing.T) {
	const fix = "move the policy into the job's scaling block"
	morning := window("0 8 * * *", `duration = "2h"`)
	for _, test := range []struct{ policy, want, warning string }{
		{onQuery("target-value", "target = 70"), "utilization q at 70±0.01", ""},
		{onQuery("threshold", "lower_bound = 70; upper_bound = 90; delta = 2"), "q > 69.999999 for 4s by {2 0}", "the job now grows at 90"},
		{onQuery("threshold", "upper_bound = 30; percentage = -10"), "q < 30 for 4s by {0 10}", "one allocation more"},
		{onQuery("fixed-value", "value = 1500", morning), "1500 from 08:00 for 2h0m0s", "the job now shrinks to min"},
		{`evaluation_interval = "1m"` + "\n" + passThrough, "demand floor(q) at 100±0", ":5: evaluation_interval is not carried over"},

		{passThrough + check("", "taskgroup_avg_cpu/http/api", "target-value", "target = 70"), "demand floor(q) at 100±0; gap", "TOML cannot, and is not carried over; " + fix},
		{passThrough + check("nomad-apm", "percentage-allocated_cpu", "target-value", "target = 70"), "demand floor(q) at 100±0; gap", fix},
		{onQuery("pass-through", "max_scale_up = 2"), "demand floor(q) at 100±0; gap", ":10: max_scale_up has no counterpart for a job; to keep it as it was, " + fix},
		{onQuery("pass-through", "max_scale_down = 0"), "demand floor(q) at 100±0; gap", fix},
		{onQuery("pass-through", "", morning), "demand floor(q) at 100±0; gap", fix},
		{onQuery("pass-through", "", `query_window_offset = "5m"`), "demand floor(q) at 100±0; gap", fix},
		{onQuery("threshold", "lower_bound = 5; value = 4"), "demand 4 * ((q) >= bool 5) at 100±0; gap", fix},
		{morning + passThrough, "demand floor(q) at 100±0; 1 from 08:00 for 2h0m0s; gap", fix},
	} {
		t.Run(test.want, func(t *testing.T) {
			c, result := imported(t, jobPolicy(test.policy, "")+anAgent)
			j := c.Jobs.Named[0]
			same(t, test.want, describe(&config.Group{Policies: j.Policies, DryRun: j.DryRun}))
			warned(t, result, test.warning)
			if j.DryRun {
				leaves(t, result, "main.hcl:1: job shop-api, which has dry_run")
			} else {
				leaves(t, result)
			}
		})
	}
}

// A table would take the place of the job's scaling block, even one that does nothing.
func TestAJobPolicyThatCannotActGetsNoTable(t *testing.T) {
	good := jobPolicy(passThrough, "")
	for _, test := range []struct {
		policy, warning string
		left            []string
	}{
		{jobPolicy(check("", "avg_cpu", "target-value", "target = 70"), ""), `task group "http" of job Shop.API gets no table`, []string{"none of whose checks"}},
		{strings.Replace(good, "min = 1", "enabled = false", 1), ":2: this policy is disabled", nil},
		{strings.Replace(good, `Group = "http"`, "", 1), "write out Job, Group", []string{"whose task group is not known"}},
		{jobPolicy(passThrough, "Namespace = var.space"), "write out Job, Group", []string{"whose task group is not known"}},
	} {
		c, result := imported(t, test.policy+anAgent)
		same(t, 0, len(c.Jobs.Named))
		warned(t, result, test.warning)
		leaves(t, result, test.left...)
	}
}

func TestEachTaskGroupGetsOneTable(t *testing.T) {
	one := jobPolicy(passThrough, "")
	c, result := imported(t, one+strings.Replace(one, "http", "admin", 1)+jobPolicy(passThrough, `Namespace = "test"`)+strings.Replace(one, "2000", "3000", 1))
	same(t, []string{"shop-api", "shop-api-admin", "shop-api-http"}, result.Jobs)
	j := c.Jobs.Named[0]
	same(t, []any{3000, 2, true}, []any{j.Max, len(j.Policies), j.DryRun})
	warned(t, result, "the same allocations as main.hcl:1")
}

func TestAJobsNameStaysText(t *testing.T) {
	c, result := imported(t, strings.Replace(jobPolicy(passThrough, ""), "Shop.API", `a\"]\\'\u202eb`, 1))
	same(t, []string{"a-b", "a\"]\\'\u202eb"}, []string{c.Jobs.Named[0].Name, c.Jobs.Named[0].ID})
	same(t, false, strings.Contains(result.Config, "\u202e"))
}

func TestAFileThatIsNamedTwiceIsReadOnce(t *testing.T) {
	once, err := run(t, jobPolicy(passThrough, ""))
	rig.Must(t, err)
	twice, err := Import("prod", []string{"main.hcl", "./main.hcl"})
	rig.Must(t, err)
	same(t, once, twice)
}

func TestAFolderIsRefusedWithTheFix(t *testing.T) {
	folder := t.TempDir()
	if _, err := Import("prod", []string{folder}); err == nil || !strings.HasSuffix(err.Error(), "such as "+folder+"/*.hcl") {
		t.Errorf("the error is %v", err)
	}
}
