package disrupt

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualHasTheTableOfGuards(t *testing.T) {
	page, err := os.ReadFile("../../../docs/removals.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Guards")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := regexp.MustCompile(`(?m)^\| ([a-z -]+) \|[^|]+\|([^|]*)\| ([^|]+) \|$`).FindAllStringSubmatch(section, -1)
	if len(rows) != len(guards) {
		t.Fatalf("the manual has %d guards, and the table %d", len(rows), len(guards))
	}
	for i, g := range guards {
		name, exempt, then := rows[i][1], rows[i][2], rows[i][3]
		if name != g.name || !strings.HasPrefix(then, string(g.then)) {
			t.Errorf("row %d is %s, which says to %s; the guard is %s, which says to %s", i+1, name, then, g.name, g.then)
		}
		for _, cause := range []Cause{Repair, Decommission, Asked, Drift, Undo, Forced, MakeRoom, ScaleIn} {
			if documented := strings.Contains(exempt, "`"+string(cause)+"`"); documented != slices.Contains(g.exempt, cause) {
				t.Errorf("%s: the manual and the table differ on whether %s is exempt", g.name, cause)
			}
		}
	}
}

// stories name, for each guard, a test of the simulation in which an operator is harmed without it.
var stories = map[string]string{
	"protected":   "TestProtectedServersAreNeitherChosenNorRepairedNorReplaced",
	"paused":      "TestNothingStartsInAPausedGroup",
	"inputs":      "TestNoRemovalStartsWhileNomadOrTheCloudCannotBeRead",
	"needed":      "TestAServerThatFailsItsChecksIsTakenBackRatherThanBoughtAgain",
	"outage":      "TestScaleInWaitsDuringAnOutage",
	"traffic":     "TestADownNodeThatIsHealthyInItsBalancerIsKeptUntilARepair",
	"buy back":    "TestAQuietNightCostsNoServerThatCannotBeBoughtBack",
	"working":     "TestARollOntoAnImageWhoseClientDiesAfterFiveMinutesKeepsEveryOldServer",
	"trial":       "TestAReleaseOntoAnotherGroupsServerOnTrialCostsNoProvenOne",
	"rest":        "TestADrainThatFailsEachTimeIsTriedLessAndLessOften",
	"stranded":    "TestAShrinkStopsOnceAMovedServiceCannotStart",
	"volume":      "TestAServerWithADynamicVolumeStaysWhileItsJobIsStopped",
	"system jobs": "TestASystemJobWhoseDeploymentHasFailedKeepsTheOldServers",
	"set-up":      "TestARollOntoAnImageWithoutDockerKeepsTheOldServers",
	"migrate":     "TestNoDrainStartsThatNomadWouldNotMigrate",
	"fit":         "TestWorkThatWouldNotFitKeepsItsServersAndIsNamed",
	"batch":       "TestAServerThatWaitsForBatchAllocationsSaysSoAndCostsNoCalls",
	"moved":       "TestAServerIsKeptUntilWhatItGaveUpIsHealthyElsewhere",
	"empty":       "TestACompleteDrainIsNotAnEmptyNode",
	"namesakes":   "TestTwinsThatCannotBeToldApartAreBothDrainedBeforeEitherIsDeleted",
	"step":        "TestMaxStepBindsARollToo",
	"cloud":       "TestNodesThatCannotBeMarkedIneligibleAreReportedAndCostFewRequests",
}

func TestEachGuardSwitchedOffFailsItsStory(t *testing.T) {
	here, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	overlay, simulation := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	files, _ := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(here, "without.go"): filepath.Join(here, "testdata/without.go")}})
	if err := os.WriteFile(overlay, files, 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", simulation, "../../sim").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	play := func(story, without string) string {
		cmd := exec.CommandContext(t.Context(), simulation, "-test.v", "-test.run", "^"+story+"$")
		cmd.Env = append(os.Environ(), "WITHOUT_GUARD="+without)
		output, _ := cmd.CombinedOutput() // the output tells how it went
		return string(output)
	}
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			story := stories[g.name]
			if output := play(story, ""); story == "" || !strings.Contains(output, "--- PASS: "+story+" ") {
				t.Fatalf("%q does not pass with every guard:\n%s", story, output)
			}
			if output := play(story, g.name); !strings.Contains(output, "--- FAIL: "+story+" ") || strings.Contains(output, "panic: ") {
				t.Errorf("%s does not fail without the guard:\n%s", story, output)
			}
		})
	}
}
