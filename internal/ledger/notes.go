package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

const minuteLayout = "2006-01-02 15:04 UTC"

// notes say what a bill's figures leave out.
func (l *Ledger) notes(bill *status.Bill, sums *sums, now time.Time) []string {
	notes := append(l.timeNotes(bill, now), l.damage...)
	for _, group := range bill.Groups {
		if sum := sums.groups[subject{group.Name, group.Currency}]; sum.UnpricedHours > 0 {
			notes = append(notes, fmt.Sprintf("No price is known for %s in group %s, so the cost leaves out %s billed hours.",
				strings.Join(slices.Sorted(slices.Values(sum.UnpricedTypes)), ", "), group.Name, text.Number(sum.UnpricedHours)))
		}
	}
	return notes
}

func (l *Ledger) timeNotes(bill *status.Bill, now time.Time) []string {
	if l.At.IsZero() {
		return []string{"The cost ledger is empty: this daemon has made no evaluation yet."}
	}
	notes := []string{}
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	gaps := time.Duration(bill.UnwatchedSeconds * float64(time.Second))
	if bill.From.Before(l.Began) {
		note("The cost ledger begins at %s.", l.Began.Format(minuteLayout))
		if !l.Floor.Equal(l.Began) {
			notes[0] += " Earlier time is estimated from the servers that existed then."
		}
		gaps -= state.Earlier(l.Began, bill.To).Sub(bill.From)
	}
	if !l.live(now) && l.At.Before(bill.To) {
		note("The last evaluation was at %s. The time since is estimated, as if no server had come or gone.", l.At.Format(minuteLayout))
		gaps -= bill.To.Sub(state.Later(l.At, bill.From))
	}
	// An evaluation books up to its patience of the period before its own.
	if gaps > max(l.patience, time.Minute) {
		note("This daemon did not run or did not lead for %s. That time is estimated, and leaves out servers that were deleted in it.", text.Duration(gaps))
	}
	return notes
}
