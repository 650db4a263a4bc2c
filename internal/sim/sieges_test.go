package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/status"
)

var sieges = flag.Uint64("sieges", 200, "how many sieges to play")

// A siege is a story of one fault that lasts for hours. It is measured by what the operator is left with.
func TestOutcomesUnderLastingFaults(t *testing.T) { playSeeds(t, *sieges, playSiege) }

const (
	// faultLasts is under the six hours for which scale-in waits on a balancer in which all fail.
	faultLasts = 5 * time.Hour
	// noticeTime is how long a fault of the running servers may go unseen.
	noticeTime = 3 * time.Minute
	// lookEvery is how often the outcomes are checked.
	lookEvery = 30 * time.Second
)

// siege plays one script in two worlds, of which one loses its daemon when the fault strikes.
type siege struct{ *outcomes }

func playSiege(seed uint64, told bool) (violation string, tale *story) {
	script := newScript(seed)
	managed, alone := newSite(script, told), newSite(script, false)
	defer managed.runner.Close()
	defer alone.runner.Close()
	defer func() {
		if cause := recover(); cause != nil {
			managed.story.tell("%s", debug.Stack())
			violation, tale = fmt.Sprintf("panic: %v", cause), managed.story
		}
	}()
	managed.story.tell("the script: %+v", *script)
	s := beginSiege(managed, alone)
	s.endure()
	s.recover()
	managed.checker.close()

	var found []string
	for _, h := range slices.Sorted(maps.Keys(s.found)) {
		found = append(found, fmt.Sprintf("%s: %s", h, s.found[h]))
	}
	if broken := managed.checker.violation; broken != "" {
		found = append(found, broken)
	}
	if len(found) > 0 {
		violation = fmt.Sprintf("(%s) %s", script, strings.Join(found, "; "))
	}
	return violation, managed.story
}

func beginSiege(managed, alone *site) siege {
	for _, s := range []*site{managed, alone} {
		s.strike()
		if s.fault.spoil == nil {
			// What a daemon does before it can know of the fault is not held against it.
			s.runner.Run(noticeTime)
		}
	}
	alone.abandon()
	s := siege{newOutcomes(managed, alone)}
	if spares := managed.fault.spares; spares != nil {
		s.spared, s.spareLoss = spares(managed)
	}
	return s
}

func (s siege) endure() {
	managed := s.managed
	end, upsetAt := managed.struck.Add(faultLasts), managed.now.Add(managed.upsetAfter)
	for managed.now.Before(end) {
		managed.runner.Run(lookEvery)
		s.alone.runner.Run(lookEvery)
		if !upsetAt.IsZero() && managed.now.After(upsetAt) {
			upsetAt = time.Time{}
			managed.upsetDaemon()
			managed.runner.Run(0)
		}
		s.checkFloor()
		s.checkSilence()
	}
	s.checkSpend()
}

// recover ends the fault. The operator waits a little, and then gives the commands that problems name, and no others.
func (s siege) recover() {
	const operatorWaits, patience = 15 * time.Minute, 4 * time.Hour
	managed, ended := s.managed, s.managed.now
	managed.endFault()
	lacking := ""
	for managed.now.Sub(ended) < patience {
		managed.runner.Run(operatorWaits)
		s.checkDeletes(ended)
		lacking = s.unrecovered()
		if lacking == "" {
			return
		}
		for _, m := range managed.machines() {
			if m.Node != nil && strings.Contains(fmt.Sprint(s.problems()), "`nomad node eligibility -enable "+m.Node.ID+"`") {
				managed.uncordon(m)
			}
		}
		for _, command := range advised(s.problems()) {
			if command.Kind == status.Repair {
				s.repaired = append(s.repaired, command.Target)
			}
			// A command that is refused leaves the group as it is, which is the failure.
			_ = managed.give(command)
		}
	}
	s.fail(noRecovery, "%s after the fault, %s (problems: %v)", patience, lacking, s.problems())
}
