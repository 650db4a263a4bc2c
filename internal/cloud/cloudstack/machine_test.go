package cloudstack_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	fake "autoscaled/test/fakecloudstack"
)

const deployCommand = "deployVirtualMachine"

func TestEveryServerSettingReachesTheDeploy(t *testing.T) {
	a := newAccount(t, fmt.Sprintf(`[group.web]
max = 5
[group.web.server]
types = [%q]
locations = [%q]
image = "Ubuntu 24.04"
ssh_keys = ["ops", "oncall"]
networks = ["private"]
firewalls = ["nomad"]
placement_groups = ["web-a", "web-b"]
disk_gb = 40`, fake.IDOf("Large Instance"), fake.IDOf("south")))
	a.start()
	requested := requestFor("web-a")
	requested.Choice = fleet.Choice{Type: fake.IDOf("Large Instance"), Location: fake.IDOf("south")}
	requested.UserData, requested.Labels["odd key"] = "#cloud-config\r\né ~*+\n", "a b*c~d+e/é&f=g"
	_, err := a.cloud.Create(a.ctx, requested)
	must(t, err)

	for name, want := range map[string]string{
		"keypairs": "ops,oncall", "networkids": fake.Network{Name: "private", Zone: "south"}.ID(), "rootdisksize": "40",
		"securitygroupids": fake.IDOf("nomad"), "affinitygroupids": fake.IDOf("web-a"), "group": "autoscaled/prod/web",
	} {
		equal(t, a.sent(deployCommand)[0].Get(name), want)
	}
	equal(t, a.Machines()[0].UserData, requested.UserData.Reveal())
	equal(t, a.only().Labels, requested.Labels)
	equal(t, new(a.only()).Choice(), requested.Choice)
}

func TestAnUntaggedMachineIsOursAndTheNextWriteTagsIt(t *testing.T) {
	a := newAccount(t, web+`server.labels = { env = "prod" }`)
	a.start()
	a.Inject(once(fake.Refusal("createTags", 429, "too many")))
	_, err := a.cloud.Create(a.ctx, requestFor("web-a"))
	wantError(t, err, fleet.Unknown, "web-a is deployed, but may lack its tags")
	a.Finish()
	a.start()
	server := a.only()
	equal(t, []any{server.Status, server.Labels, len(a.Writes())}, []any{fleet.Running, marks(), 2})

	_, err = a.cloud.Label(a.ctx, server, fleet.LabelChange{Set: fleet.Labels{fleet.LabelLeaving: "1"}})
	must(t, err)
	equal(t, a.Machines()[0].Tags, marks().With(fleet.LabelChange{Set: fleet.Labels{fleet.LabelLeaving: "1", "env": "prod"}}))
}

func TestARepeatedCreateAddsItsTagsAfterAnotherWriteHasClaimedTheMachine(t *testing.T) {
	a := newAccount(t, web)
	a.start()
	a.Inject(once(fake.Refusal("createTags", 429, "too many")))
	request := requestFor("web-a")
	request.Labels = request.Labels.With(fleet.LabelChange{Set: fleet.Labels{fleet.LabelSpec: "one"}})
	_, err := a.cloud.Create(a.ctx, request)
	wantError(t, err, fleet.Unknown, "may lack its tags")
	a.Finish()
	alarm := fleet.LabelChange{Set: fleet.Labels{fleet.LabelAlarms: "roll"}}
	_, err = a.cloud.Label(a.ctx, a.only(), alarm)
	must(t, err)

	request.Repeat = true
	_, err = a.cloud.Create(a.ctx, request)
	must(t, err)
	equal(t, a.Machines()[0].Tags, request.Labels.With(alarm))
}

func TestTheInstanceGroupClaimsOnlyWhatWeWouldHaveNamed(t *testing.T) {
	a := newAccount(t, web)
	a.Seed(fake.Machine{Name: "database", Group: "autoscaled/prod/web"})
	a.Seed(fake.Machine{Name: "web-a", Group: "autoscaled/prod2/web"})
	a.Seed(fake.Machine{Name: "web-b", Group: "web"})
	a.Seed(fake.Machine{Name: "web-c", Group: "autoscaled/prod/web", Tags: fleet.Labels{fleet.LabelGroup: "web"}})
	equal(t, len(a.list().Servers), 0)
}

func TestAChangedTagIsReplacedAndNoChangeWritesNothing(t *testing.T) {
	a := newAccount(t, web)
	server := fleet.Server{ID: a.Plant("web-a", marks())}
	for _, value := range []string{"1", "2", "2"} {
		_, err := a.cloud.Label(a.ctx, server, fleet.LabelChange{Set: fleet.Labels{fleet.LabelLeaving: value}, Remove: []string{"absent"}})
		must(t, err)
	}
	equal(t, a.Machines()[0].Tags, marks().With(fleet.LabelChange{Set: fleet.Labels{fleet.LabelLeaving: "2"}}))
	equal(t, len(a.Writes()), 3)

	a.FailJob(fake.JobFault{Command: "deleteTags", Code: 530, Text: "no"})
	_, err := a.cloud.Label(a.ctx, server, fleet.LabelChange{Remove: []string{fleet.LabelLeaving}})
	wantError(t, err, fleet.Refused, "deleteTags: no (error 530)")
}

func TestAJobSaysMoreThanTheStateEvenAfterARestart(t *testing.T) {
	a := newAccount(t, web, func(s *fake.Settings) { s.Queued = true })
	a.start()
	a.LoseReply()
	_, err := a.cloud.Create(a.ctx, requestFor("web-a"))
	wantError(t, err, fleet.Unknown, deployCommand)
	a.start()
	equal(t, []any{a.Machines()[0].State, a.only().Status}, []any{"Stopped", fleet.Starting})
	a.Finish()

	a.FailJob(fake.JobFault{Command: "destroyVirtualMachine", Code: 530, Text: "the host does not answer"})
	must(t, a.cloud.Delete(a.ctx, a.only()))
	a.start()
	equal(t, a.only().Status, fleet.Terminating)
	a.Finish()
	equal(t, a.only().Status, fleet.Running)
	wantError(t, a.only().Fault, fleet.Refused, "the host does not answer")
}

func TestADeployBetweenTheReadsOfAListingIsNotTakenForOff(t *testing.T) {
	a := newAccount(t, web)
	a.start()
	a.Inject(fake.Fault{Route: "POST listAsyncJobs", Times: 1, After: true, Do: func(fake.Request) {
		a.create()
		a.Edit("web-a", func(m *fake.Machine) { m.State = "Stopped" })
	}})
	equal(t, a.only().Status, fleet.Starting)
}

func TestAMachineThatHasRunIsNeverAFailedCreate(t *testing.T) {
	a := newAccount(t, web)
	a.start()
	a.SellOut(requestFor("").Choice)
	a.create()
	a.Finish()
	equal(t, a.only().Status, fleet.CreateFailed)
	for _, step := range []struct {
		state string
		want  fleet.ServerStatus
	}{{"Running", fleet.Running}, {"Stopped", fleet.Off}, {"Migrating", fleet.Unsure}, {"SomethingNew", fleet.Unsure}} {
		a.Edit("web-a", func(m *fake.Machine) { m.State = step.state })
		equal(t, a.only().Status, step.want)
	}
}

func TestAPurgedJobDoesNotStopListings(t *testing.T) {
	a := newAccount(t, web)
	a.start()
	a.SellOut(requestFor("").Choice)
	a.create()
	a.Finish()
	a.PurgeJobs()
	wantError(t, a.only().Fault, fleet.Refused, "could not start it")
}

func TestAGeneralFailureOfADeployIsLookedInto(t *testing.T) {
	for made, kind := range map[bool]fleet.ErrorKind{true: "", false: fleet.Refused} {
		a := newAccount(t, web)
		a.start()
		fault := fake.Refusal(deployCommand, 530, "internal error")
		fault.After = made
		a.Inject(fault)
		_, err := a.cloud.Create(a.ctx, requestFor("web-a"))
		equal(t, fleet.KindOf(err), kind)
		equal(t, len(a.list().Servers) == 1, made)
		equal(t, len(a.sent(deployCommand)), 1)
	}
}

func TestAMachineIsExpungedOnlyWhereThatIsAllowed(t *testing.T) {
	for allowed, left := range map[bool]int{true: 0, false: 1} {
		a := newAccount(t, web, func(s *fake.Settings) { s.MayExpunge = allowed })
		a.Plant("web-a", marks())
		must(t, a.cloud.Delete(a.ctx, a.only()))
		a.Finish()
		equal(t, []int{len(a.Machines()), a.Billed(), len(a.list().Servers)}, []int{left, 0, 0})
	}
}

func TestDeleteProtectionKeepsAMachineFromBeingChosen(t *testing.T) {
	a := newAccount(t, web+byDemand)
	a.Seed(fake.Machine{Name: "web-a", Tags: marks(), Protected: true})
	a.Plant("web-b", marks())
	a.daemon(0).settle()
	equal(t, a.names(), []string{"web-a"})
	equal(t, len(a.sent("destroyVirtualMachine")), 1)
}

func TestTheScalerFallsBackWhenADeployFailsForCapacity(t *testing.T) {
	for _, vanish := range []bool{false, true} {
		d := newAccount(t, web+byDemand, func(s *fake.Settings) { s.ClearFailed = vanish }).daemon(2)
		d.SellOut(requestFor("").Choice)
		d.settle()
		equal(t, d.phases("web"), map[fleet.Phase]int{fleet.Serving: 2})
		equal(t, len(d.sent(deployCommand)), 4)
		for _, m := range d.Machines() {
			equal(t, m.Offering, "Large Instance")
		}
	}
}

func TestTagsThatFailedToGoOnAreSentAgain(t *testing.T) {
	d := newAccount(t, web+byDemand+`server.labels = { team = "web" }`).daemon(1)
	d.Inject(fake.Fault{Route: "POST createTags", Status: 503, Times: 2})
	d.settle()
	equal(t, len(d.sent(deployCommand)), 1)
	tags := d.Machines()[0].Tags
	equal(t, []bool{tags["team"] == "web", tags[fleet.LabelSpec] != ""}, []bool{true, true})
}

func TestADestroyThatKeepsFailingStaysAProblemWhileItIsTriedAgain(t *testing.T) {
	d := newAccount(t, web+byDemand).daemon(1)
	d.settle()
	d.load = 0
	for range 10 {
		d.FailJob(fake.JobFault{Command: "destroyVirtualMachine", Code: 530, Text: "the host does not answer"})
	}
	for range 3 {
		d.settle()
	}
	log := strings.Join(d.log, "\n")
	equal(t, len(d.sent("destroyVirtualMachine")) > 2, true)
	equal(t, []int{strings.Count(log, "could not be deleted"), strings.Count(log, "no longer so")}, []int{1, 0})
}

func TestAFullAffinityGroupGivesWayToTheNext(t *testing.T) {
	a := newAccount(t, web+byDemand+`server.placement_groups = ["web-a", "web-b"]`, func(s *fake.Settings) { s.SoldOut["web-a"] = true })
	d := a.daemon(1)
	d.settle()
	equal(t, d.phases("web"), map[fleet.Phase]int{fleet.Serving: 1})
	equal(t, d.sent(deployCommand)[1].Get("affinitygroupids"), fake.IDOf("web-b"))
}

func TestADryRunWritesNothingEvenForAnUntaggedMachine(t *testing.T) {
	a := newAccount(t, web+byDemand+"dry_run = true")
	a.Seed(fake.Machine{Name: "web-a", Group: "autoscaled/prod/web"})
	d := a.daemon(3)
	d.pass(time.Minute)
	contains(t, d.group("web").Reason, "Would grow from 1 to 3")
	d.load = 0
	d.pass(5 * time.Minute)
	equal(t, strings.Count(fmt.Sprint(d.log), "would delete web-a"), 1)
	equal(t, a.Writes(), nil)
}

func TestMachinesAreFoundByTheirTagsAndAdopted(t *testing.T) {
	a := newAccount(t, web)
	a.Plant("free", fleet.Labels{"role": "web"})
	a.Plant("taken", fleet.Labels{"role": "web", fleet.LabelOwner: "staging"})
	a.Plant("database", fleet.Labels{"role": "db"})
	found, err := a.cloud.Find(a.ctx, "role=web")
	must(t, err)
	equal(t, len(found), 2)
	must(t, a.cloud.Adopt(a.ctx, found[0], marks()))
	wantError(t, a.cloud.Adopt(a.ctx, found[1], marks()), fleet.Refused, "is taken")
	equal(t, a.only().Name, "free")

	for _, selector := range []string{" ", "role=a b"} {
		found, _ = a.cloud.Find(a.ctx, selector)
		equal(t, len(found), 0)
	}
}

func TestTheNodesOfAClusterAreNeitherFoundNorAdopted(t *testing.T) {
	a := newAccount(t, web)
	a.AddCluster(fake.Cluster{Name: "k8s", Size: 1})
	for _, node := range a.Machines() {
		a.Edit(node.Name, func(m *fake.Machine) { m.Tags = map[string]string{"env": "prod"} })
		wantError(t, a.cloud.Adopt(a.ctx, fleet.Server{ID: node.ID}, marks()), fleet.Refused, "Kubernetes cluster")
	}
	a.Plant("free", fleet.Labels{"env": "prod"})
	found, err := a.cloud.Find(a.ctx, "env=prod")
	must(t, err)
	equal(t, []int{len(a.Machines()), len(found)}, []int{3, 1})

	a.Inject(fake.Refusal("listKubernetesClusters", 432, "The given command does not exist"))
	must(t, a.cloud.Adopt(a.ctx, found[0], marks()))
}

func TestAJobThatFailsWithABareTextOrNoneIsAFailure(t *testing.T) {
	for result, says := range map[string]string{`,"jobresult":"cancelled by a restart"`: "cancelled by a restart", "": "the job failed"} {
		a := newAccount(t, web)
		a.Plant("web-a", marks())
		a.replay("queryAsyncJobResult", []byte(`{"queryasyncjobresultresponse":{"jobstatus":2`+result+`}}`))
		_, err := a.cloud.Label(a.ctx, a.only(), fleet.LabelChange{Set: fleet.Labels{"a": "b"}})
		wantError(t, err, fleet.Refused, says)
	}
}

func TestAddressesAreSortedAndOneThatCannotBeReadIsNone(t *testing.T) {
	a := newAccount(t, web)
	a.replay("listVirtualMachines", []byte(`{"listvirtualmachinesresponse":{"virtualmachine":[{"id":"1","name":"web-a","group":"autoscaled/prod/web",
		"nic":[{"ipaddress":"10.1.1.2"},{"ipaddress":"203.0.113.7","ip6address":"2001:db8::7"},{"ipaddress":"pending"}]}]}}`))
	server := a.only()
	equal(t, fmt.Sprint(server.PublicIPv4, server.PublicIPv6, server.Private), "203.0.113.7 2001:db8::7 [10.1.1.2]")
}

func TestAMachineThatGoesJustBeforeItsDestroyIsNoError(t *testing.T) {
	a := newAccount(t, web)
	a.Plant("web-a", marks())
	server := a.only()
	must(t, a.cloud.Delete(a.ctx, server))
	a.Inject(fake.Fault{Route: "POST destroyVirtualMachine", Do: func(fake.Request) { a.Finish() }})
	must(t, a.cloud.Delete(a.ctx, server))
	equal(t, len(a.Writes()), 2)
}

func TestAMachineThatLosesOurMarksJustBeforeItsDeleteIsLeftAlone(t *testing.T) {
	a := newAccount(t, web)
	a.Plant("web-a", marks())
	server := a.only()
	a.Relabel(server, nil)
	wantError(t, a.cloud.Delete(a.ctx, server), fleet.Refused, "left alone")
	equal(t, len(a.Writes()), 0)
}
