package packaging

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"autoscaled/internal/status"
	"autoscaled/test/fakehetzner"
	"autoscaled/test/rig"
	"autoscaled/test/stack"
)

const (
	jobFile    = "nomad/autoscaled.nomad.hcl"
	policyFile = "nomad/autoscaled.policy.hcl"
)

// The user data has what Nomad would replace, if it took the configuration for a template.
const jobConfig = `name = "prod"
interval = "1s"

[cloud.hetzner]
endpoint = %q

[group.web]
min = %d
max = 3
scale_in = { hold = "0s", keep_paid_hour = false, settle = "0s" }
policy.always = { kind = "schedule", start = "0 0 * * *", duration = "1d", servers = 1 }

[group.web.server]
types = ["cx23"]
locations = ["fsn1"]
image = "ubuntu-24.04"
user_data = 'name = "${autoscaled.server}" # {{ v1.local_hostname }}'
`

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(content)
}

func TestThePolicyIsTheManuals(t *testing.T) {
	if !strings.Contains(read(t, "../docs/nomad.md"), "```hcl\n"+read(t, policyFile)+"```") {
		t.Errorf("%s differs from the policy in docs/nomad.md", policyFile)
	}
}

// parsed returns a job as `nomad job run` would submit it.
func parsed(t *testing.T, nomad *rig.Nomad, file string, variables ...string) *api.Job {
	t.Helper()
	job, err := nomad.API.Jobs().ParseHCLOpts(&api.JobsParseRequest{JobHCL: read(t, file), Variables: strings.Join(variables, "\n")})
	rig.Must(t, err)
	verdict, _, err := nomad.API.Jobs().Validate(job, nil)
	rig.Must(t, err)
	if verdict.Error != "" {
		t.Fatalf("%s: %s", file, verdict.Error)
	}
	return job
}

func TestWithNoUIDTheJobHidesTheTokenAndItsUserCanReadTheConfiguration(t *testing.T) {
	modes := map[string]string{}
	for _, template := range parsed(t, rig.NomadFor(t, rig.NomadOptions{}), jobFile).TaskGroups[0].Tasks[0].Templates {
		modes[*template.DestPath] = *template.Perms
		if template.Uid != nil {
			t.Errorf("%s is given to the user %d", *template.DestPath, *template.Uid)
		}
	}
	if diff := cmp.Diff(map[string]string{"secrets/env": "0400", "secrets/autoscaled.toml": "0644"}, modes); diff != "" {
		t.Error(diff)
	}
}

// taskUID is a user to whom the rig's clients can give a file: their own, or nobody where the tests run as root.
func taskUID() int {
	const nobody = 65534
	if uid := os.Geteuid(); uid != 0 {
		return uid
	}
	return nobody
}

// cluster is a Nomad with ACLs on, whose clients are the servers of the group that the job scales.
type cluster struct {
	*stack.Stack[*stack.Hetzner]
	t *testing.T
}

func (c cluster) nomad(args ...string) ([]byte, error) {
	cmd := exec.CommandContext(c.t.Context(), rig.Need(c.t, "nomad"), args...)
	cmd.Env = []string{"NOMAD_ADDR=" + c.Nomad.Address, "NOMAD_TOKEN=" + c.Nomad.Token}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("nomad %q: %w\n%s", args, err, out)
	}
	return out, err
}

func (c cluster) must(args ...string) {
	c.t.Helper()
	_, err := c.nomad(args...)
	rig.Must(c.t, err)
}

func (c cluster) configure(least int) {
	c.t.Helper()
	rig.Must(c.t, c.Write("job.toml", fmt.Sprintf(jobConfig, c.Cloud.URL, least)))
	rig.Must(c.t, c.Write("env", "HCLOUD_TOKEN="+c.Cloud.Token+"\n"))
	c.must("var", "put", "-force", "nomad/jobs/autoscaled", "config=@"+c.Path("job.toml"), "env=@"+c.Path("env"))
}

// awaitLeader waits until one daemon follows, and the other leads a group of which holds is true.
func (c cluster) awaitLeader(program string, holds func(*status.Group) bool) (leader *api.AllocationListStub) {
	c.t.Helper()
	rig.Eventually(c.t, func() error {
		allocs, err := c.Nomad.Running(c.t.Context(), "autoscaled")
		if err != nil {
			return err
		}
		var following, leading int
		var said []byte
		for _, alloc := range allocs {
			var report status.Report
			out, _ := c.nomad("alloc", "exec", "-i=false", alloc.ID, program, "status", "--json")
			said = append(said, out...)
			switch {
			case json.Unmarshal(out, &report) != nil || report.Leader == "":
			case report.Standby:
				following++
			case holds(report.Group("web")):
				leader, leading = alloc, leading+1
			}
		}
		if following != 1 || leading != 1 {
			return fmt.Errorf("%d daemons run, and say:\n%s", len(allocs), said)
		}
		return nil
	})
	return leader
}

func serving(count int) func(*status.Group) bool {
	return func(web *status.Group) bool {
		return len(web.Servers) == count && !slices.ContainsFunc(web.Servers, func(s status.Server) bool { return s.Phase != "serving" })
	}
}

func TestTheJobRunsTwoDaemonsThatScaleAndSpareTheirOwnServers(t *testing.T) {
	rig.Need(t, "nomad")
	rig.Need(t, "prometheus")
	program, err := rig.Autoscaled(t.Context(), t.TempDir())
	rig.Must(t, err)
	s, err := stack.Start(t.Context(), stack.StartHetzner, stack.Options{Policy: read(t, policyFile)})
	rig.Must(t, err)
	t.Cleanup(s.Close)
	c := cluster{s, t}
	hosts := []string{"web-a", "web-b"}
	for _, name := range hosts {
		server := s.Cloud.Seed(fakehetzner.Server{Name: name, Labels: map[string]string{"autoscaled/owner": "prod", "autoscaled/group": "web"}})
		s.Machines.Boot(name, "", server.IPv4)
	}

	c.configure(2)
	c.must("acl", "policy", "apply", "-namespace", "default", "-job", "autoscaled", "autoscaled", policyFile)
	c.must("job", "run", "-detach", "-var", "binary="+program, "-var", "user=", "-var", fmt.Sprint("uid=", taskUID()), jobFile)
	leader := c.awaitLeader(program, serving(2))

	c.configure(3)
	c.awaitLeader(program, serving(3))
	// By now the configuration has been rendered a second time.
	modes, err := c.nomad("alloc", "exec", "-i=false", leader.ID, "sh", "-c", `cd "$NOMAD_SECRETS_DIR" && stat -c '%n %a' env && stat -c '%n %a %u' autoscaled.toml`)
	if want := fmt.Sprintf("env 400\nautoscaled.toml 400 %d\n", taskUID()); string(modes) != want {
		t.Errorf("the secrets are %q, want %q: %v", modes, want, err)
	}
	if bought := s.Cloud.Servers()[2]; bought.UserData != fmt.Sprintf("name = %q # {{ v1.local_hostname }}", bought.Name) {
		t.Errorf("the user data arrived as %q", bought.UserData)
	}
	rig.Eventually(t, func() error {
		deployment, _, err := s.Nomad.API.Jobs().LatestDeployment("autoscaled", nil)
		if err == nil && deployment.Status != api.DeploymentStatusSuccessful {
			return fmt.Errorf("the deployment is %s", deployment.Status)
		}
		return err
	})

	c.must("alloc", "restart", leader.ID)
	c.configure(0)
	c.awaitLeader(program, func(web *status.Group) bool {
		return serving(2)(web) && slices.Contains(web.LimitedBy, status.LimitProtected)
	})
	if left := s.Cloud.Servers(); len(left) != 2 || left[0].Name != hosts[0] || left[1].Name != hosts[1] {
		t.Errorf("the servers that are left are %+v", left)
	}
	rig.Must(t, s.Machines.Mishaps())
}
