package ui

import (
	"context"
	"errors"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"autoscaled/internal/status"
	"autoscaled/internal/ui/uitest"
)

func TestLoadingEmptyFilteredAndFailedLookDifferent(t *testing.T) {
	const loading, empty, filtered, failed = "Waiting for the first report", "has no groups", `No groups match "zz"`, "Cannot get a report"

	s := prepare(t, uitest.Report(), Options{})
	s.Update(tea.WindowSizeMsg{Width: 80, Height: 24}) // the call that this starts is left out
	s.shows(loading).lacks(empty, filtered, failed)

	start(t, &status.Report{At: uitest.Now}).shows(empty).lacks(loading, filtered, failed)
	start(t, uitest.Report()).press("/ zz").shows(filtered).lacks(loading, empty, failed)

	s = prepare(t, uitest.Report(), Options{})
	s.source.Err = errors.New("no such socket")
	s.resize(80, 24).shows(failed, "no such socket").lacks(loading, empty, filtered)
	s.source.Err = nil
	s.wait(time.Second).shows("▸web")
}

func TestTheLastDataStaysWithItsAgeUntilTheDaemonIsBack(t *testing.T) {
	s := start(t, uitest.Report())
	s.source.Err = errors.New("connection refused")
	s.wait(time.Second).wait(89*time.Second).shows("this data is 1m30s old", "connection refused", "▸web", "Growing to 8", " 41s")
	s.source.Err = nil
	s.wait(time.Second).shows("Connected again").lacks("NO ANSWER")
}

func TestADaemonThatAnswersButNoLongerEvaluatesIsNoticed(t *testing.T) {
	start(t, uitest.Report()).wait(time.Minute).lacks("last evaluation").wait(4 * time.Minute).shows("last evaluation was 5m ago")
}

func TestADemosClockIsNotHeldAgainstTheWall(t *testing.T) {
	prepare(t, uitest.Report(), Options{Knobs: []status.Knob{{Key: "+"}}}).resize(80, 24).wait(time.Hour).lacks("last evaluation")
}

func TestFailingHistoryHoldsUpNothingElseAndIsTriedAgain(t *testing.T) {
	s := prepare(t, uitest.Report(), Options{})
	s.source.HistoryErr = errors.New("disk error")
	s.resize(80, 24).shows("▸web").lacks("NO ANSWER").press("h").shows("Cannot load the history: disk error")
	s.source.HistoryErr = nil
	s.wait(time.Second).shows("Began to drain")
}

func TestAFeedHasOneCallOutWithADeadlineAndDropsALateAnswer(t *testing.T) {
	var f feed[string, string]
	echo := func(ctx context.Context, query string) (string, error) {
		if _, ok := ctx.Deadline(); !ok {
			t.Error("the call has no deadline")
		}
		return query, ctx.Err()
	}
	fetch := func(query string) tea.Cmd { return f.fetch(t.Context(), query, echo, nil) }

	slow := fetch("old")
	f.expire(true)
	if fetch("old") != nil || fetch("new") != nil {
		t.Fatal("a second call started while the first was out")
	}
	slow().(outcome)()
	if f.loaded {
		t.Fatalf("%q was taken as the answer to another question", f.value)
	}
	fetch("new")().(outcome)()
	if f.value != "new" {
		t.Fatalf("got %q", f.value)
	}
	f.expire(false)
	if fetch("new") != nil {
		t.Fatal("it asked again although nothing had moved")
	}
}
