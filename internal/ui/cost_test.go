package ui

import (
	"errors"
	"testing"
	"time"

	"autoscaled/internal/status"
	"autoscaled/internal/ui/uitest"
)

func TestTheCostPageAsksForWhatIsChosen(t *testing.T) {
	s := start(t, uitest.Report())
	year, month, _ := uitest.Now.UTC().Date()
	first := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	for _, step := range []struct {
		keys, shows string
		want        status.BillQuery
	}{
		{"$", "Last 30 days", status.BillQuery{Since: 30 * 24 * time.Hour}},
		{"t", "This month", status.BillQuery{Month: first}},
		{"t j enter", "Cost of workers", status.BillQuery{Group: "workers", Month: first.AddDate(0, -1, 0)}},
		{"v", "DAY", status.BillQuery{Group: "workers", Month: first.AddDate(0, -1, 0)}},
		{"esc t", "Last 24 hours", status.BillQuery{Since: 24 * time.Hour}},
	} {
		s.press(step.keys).shows(step.shows)
		if s.source.Billed != step.want {
			t.Errorf("after %q it asks for %+v, want %+v", step.keys, s.source.Billed, step.want)
		}
	}
}

func TestTheCostPageSaysWhyItHasNoFigures(t *testing.T) {
	s := start(t, uitest.Report())
	s.source.BillErr = errors.New("a dry run keeps no ledger")
	s.press("$").shows("a dry run keeps no ledger")

	s.source.BillErr, s.source.Costs = nil, &status.Bill{Notes: []string{"The ledger is empty."}}
	s.wait(time.Second).shows("No server was billed", "The ledger is empty.")
}
