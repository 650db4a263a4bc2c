package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Bill answers a query. Its errors are a group that the ledger has never heard of, and a month of which it has no record.
func (l *Ledger) Bill(query status.BillQuery, now time.Time) (*status.Bill, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now = now.UTC()
	if err := cmp.Or(l.checkGroup(query.Group), checkMonth(query.Month, now)); err != nil {
		return nil, err
	}
	// A cloud whose clock is ahead may have started an hour in our future.
	from, end := l.book.periodOf(state.Later(now.Add(-query.Since), Oldest(now)), now).Start(), now.Add(state.ListingLag)
	if !query.Month.IsZero() {
		from = monthOf(query.Month)
		end = state.Earlier(end, from.AddDate(0, 1, 0))
	}
	sums := &sums{groups: map[subject]*line{}, days: map[subject]*line{}, currencies: map[subject]*line{}}
	for _, b := range []book{l.book, l.projection(now)} {
		// In order, so that the same question gets the same last digits.
		for _, p := range slices.SortedFunc(maps.Keys(b), func(a, b Period) int { return cmp.Compare(a.Unix, b.Unix) }) {
			if !p.Start().Before(from) && p.Start().Before(end) {
				sums.add(b[p], query.Group)
			}
		}
	}
	// A total of zero would say that the month was free.
	if len(sums.groups) == 0 && !query.Month.IsZero() && !from.AddDate(0, 1, 0).After(l.Began) {
		return nil, fleet.Errorf(fleet.NotFound, "nothing was recorded in %s; the cost ledger begins at %s",
			from.Format(status.MonthLayout), l.Began.Format(minuteLayout))
	}
	bill := sums.bill(l.WhenCheaper)
	bill.From, bill.To = from, state.Earlier(end, now)
	bill.UnwatchedSeconds = max(0, bill.To.Sub(from)-sums.watched-l.sinceEvaluation(bill.To, now)).Seconds()
	bill.Notes = l.notes(bill, sums, now)
	return bill, nil
}

func checkMonth(month, now time.Time) error {
	switch name := month.UTC().Format(status.MonthLayout); {
	case month.IsZero():
	case monthOf(month).After(now):
		return fleet.Errorf(fleet.Refused, "%s has not begun; the latest month is %s", name, now.Format(status.MonthLayout))
	case month.Before(Oldest(now)):
		return fleet.Errorf(fleet.Refused, "%s is no longer kept; the oldest month is %s", name, Oldest(now).Format(status.MonthLayout))
	}
	return nil
}

func (l *Ledger) checkGroup(name string) error {
	if _, configured := l.WhenCheaper[name]; configured || name == "" || l.At.IsZero() {
		return nil
	}
	known := map[string]bool{}
	maps.Copy(known, l.WhenCheaper)
	for _, sheet := range l.book {
		for _, line := range sheet.Lines {
			known[line.Group] = true
			if line.Group == name {
				return nil
			}
		}
	}
	return fleet.Errorf(fleet.NotFound, "%s", text.NoSuch("group", name, slices.Sorted(maps.Keys(known))))
}

// live reports whether evaluations are coming in.
func (l *Ledger) live(now time.Time) bool { return !l.watching.IsZero() && now.Sub(l.At) <= l.patience }

// sinceEvaluation is the watched time before end that the next evaluation will book.
func (l *Ledger) sinceEvaluation(end, now time.Time) time.Duration {
	if !l.live(now) {
		return 0
	}
	return max(0, end.Sub(l.At))
}

// projection has what is not booked yet: the rest of the started hours, and an estimate for servers that are out of sight.
func (l *Ledger) projection(now time.Time) book {
	end := now
	if l.live(now) {
		end = l.At
	}
	b := book{}
	for _, key := range slices.Sorted(maps.Keys(l.Servers)) {
		switch s := *l.Servers[key]; {
		case !s.Gone.IsZero():
		case s.Deleting:
			b.close(&s, now)
		default:
			s.From = state.Later(s.From, Oldest(now))
			b.post(&s, state.Later(end, s.Seen), unwatched, now)
			b.post(&s, s.Paid, use{Split: status.Split{PaidAhead: 1}}, now)
		}
	}
	return b
}
