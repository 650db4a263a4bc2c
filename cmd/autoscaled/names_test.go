package main

import (
	"strings"
	"testing"

	"autoscaled/internal/status"
	"autoscaled/test/fakehetzner"
	"autoscaled/test/rig"
)

// broken ends a name with what would begin a line and a column, and is shown as mended.
const broken, mended = "\nforged\tcell", " forged cell"

func wantWholeLines(t *testing.T, out string, patterns ...string) {
	t.Helper()
	wantMatch(t, out, patterns...)
	if strings.Contains(out, "\nforged") || strings.Contains(out, "\t") {
		t.Errorf("a name breaks a line:\n%s", out)
	}
}

func TestANameCannotBreakALineOfAdopt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.cloud.Seed(fakehetzner.Server{Name: "old-1" + broken, Labels: map[string]string{"role": "web"}})
	s.cloud.Seed(fakehetzner.Server{Name: "old-2" + broken, Labels: map[string]string{"role": "web", "autoscaled/owner": "other"}})
	s.cloud.Seed(fakehetzner.Server{Name: "old-3" + broken, Labels: map[string]string{"role": "web"}})
	s.cloud.Inject(fakehetzner.Fault{Route: "PUT /servers/*", Times: 1, Status: 503})

	wantWholeLines(t, s.run(exitFailed, "adopt", "web", "--selector", "role=web", "--yes"),
		"^old-1"+mended+` +cx\d+ .* adopt$`, "old-1"+mended+" may not be adopted", "old-2"+mended+" is not adopted", "^Adopted old-3"+mended+`\.$`)
}

func TestANameCannotBreakALineOfDestroy(t *testing.T) {
	t.Parallel()
	s, nomad := newSite(t), rig.NomadFor(t, rig.NomadOptions{})
	s.env = append(s.env, "NOMAD_ADDR="+nomad.Address)
	nomad.ClientsFor(t, rig.ClientOptions{Name: "old-1" + broken})
	s.stray(fakehetzner.Server{Name: "old-1" + broken, Labels: map[string]string{"autoscaled/protect": "true"}})
	s.stray(fakehetzner.Server{Name: "old-2" + broken, Status: "off"})

	wantWholeLines(t, s.run(exitFailed, "destroy", "old", "--yes"),
		"^old-1"+mended+" .* old-1"+mended+` \(`, "old-2"+mended+" is gone", "server old-1"+mended+" was not deleted")
}

func TestANameCannotBreakALineOfTheDaemonOrItsCommands(t *testing.T) {
	t.Parallel()
	const name = "web-1" + broken
	s := newSite(t)
	ours := map[string]string{"autoscaled/owner": "prod", "autoscaled/group": "web"}
	s.cloud.Seed(fakehetzner.Server{Name: name, Labels: ours, Status: "off"})
	s.cloud.Seed(fakehetzner.Server{Name: "web-2" + broken, Labels: ours})
	daemon := s.start()
	s.awaitReport(func(r *status.Report) bool { return r.Group("web").Size >= 2 })

	wantWholeLines(t, s.answer("n", exitFailed, "repair", name), "web-1"+mended+" will be deleted")
	wantWholeLines(t, s.run(exitFailed, "repair", "web-2"+broken), "cannot repair web-2"+mended)
	for _, args := range [][]string{{"protect", name}, {"status", "web"}, {"history"}} {
		wantWholeLines(t, s.run(exitDone, args...), "web-1"+mended)
	}
	wantWholeLines(t, daemon.Log(), "web-1"+mended)
}
