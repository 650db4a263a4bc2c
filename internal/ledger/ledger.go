// Package ledger adds up what servers cost, and what for, from the scaler's
// evaluations. It reads no clock and does no I/O; package store keeps it on disk.
//
// A started hour is charged at once, to the sheet of the hour or day in which it
// starts. As it passes, each evaluation books a part of it to what the server is used for.
package ledger

import (
	"maps"
	"sync"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan"
	"autoscaled/internal/plan/state"
)

// keptGone is for how long a missing server is remembered, lest it comes back and its hour is billed twice.
const keptGone = 2 * time.Hour

// Ledger is safe for concurrent use, and none of its methods waits for anything but another.
type Ledger struct {
	mu sync.Mutex
	position
	book  book
	peaks map[Period]Peaks
	// damage are sentences on what could not be read back.
	damage []string

	// watching is since when evaluations have followed each other within patience; zero before the first.
	watching time.Time
	patience time.Duration
	pass     int
	changed  chan struct{}
}

// position is where the ledger stands.
type position struct {
	// Began and At are the first evaluation and the last.
	Began time.Time `json:"began"`
	At    time.Time `json:"at"`
	// Floor is before when a newly found server is not charged, since the sheets may have it already.
	Floor time.Time `json:"floor,omitzero"`
	// Servers are keyed by ID and name, which outlast the renaming of an account.
	Servers map[string]*server `json:"servers"`
	// Listed is when each account's last good listing began.
	Listed map[string]time.Time `json:"listed"`
	// WhenCheaper has that key of each configured group.
	WhenCheaper map[string]bool `json:"when_cheaper"`
}

// New returns an empty ledger.
func New() *Ledger {
	return &Ledger{
		position: position{Servers: map[string]*server{}, Listed: map[string]time.Time{}},
		book:     book{}, peaks: map[Period]Peaks{}, changed: make(chan struct{}, 1),
	}
}

// From returns an empty ledger that leaves out the hours which started before a time.
func From(floor time.Time) *Ledger {
	l := New()
	l.Floor = floor.UTC()
	return l
}

// Changed gets a value when a server has come or gone, which a crash should not lose.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

func (l *Ledger) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Record books the time since the last evaluation.
func (l *Ledger) Record(p *plan.Plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	st := p.State
	elapsed := l.advance(st)
	sheet, uses := l.book.sheet(l.book.periodOf(l.At, l.At)), newUses()
	sheet.Watched += elapsed
	sheet.changes++

	l.WhenCheaper = make(map[string]bool, len(p.Groups))
	for _, g := range p.Groups {
		l.WhenCheaper[g.Name] = g.Replace.WhenCheaper
		if g.Saving > 0 {
			sheet.line(g.Name, g.Account.Catalog.Currency).Saving += g.Saving * elapsed.Hours()
		}
		l.recordPeak(g)
		if listed(g.Account) {
			l.recordGroup(g, uses)
		}
	}
	l.recordOthers(st)
	l.closeMissing(st)
	// The slack spares a sort at every evaluation.
	sheet.trim(2 * mostJobs)
}

// advance moves the ledger's clock, and returns for how long it has been watching since the last evaluation.
func (l *Ledger) advance(st *state.State) time.Duration {
	now := st.Now.UTC() // drops the monotonic reading: the provider bills by the wall clock
	if l.watching.IsZero() || hourOf(now) != hourOf(l.At) {
		l.age(now)
	}
	l.patience = 2*st.Config.Interval + time.Second
	elapsed := now.Sub(l.At)
	if l.watching.IsZero() || elapsed < 0 || elapsed > l.patience {
		l.watching, elapsed = now, 0
		l.signal()
	}
	if l.Began.IsZero() {
		l.Began = now
	}
	l.At = now
	l.pass++
	return elapsed
}

func (l *Ledger) age(now time.Time) {
	oldest := Oldest(now)
	l.book.age(now)
	maps.DeleteFunc(l.peaks, func(p Period, _ Peaks) bool { return now.Sub(p.End()) > keptUnfiledPeaks })
	maps.DeleteFunc(l.Listed, func(_ string, at time.Time) bool { return at.Before(oldest) })
	for _, s := range l.Servers {
		s.From = state.Later(s.From, oldest)
	}
}

func listed(account *state.Account) bool { return account.Err == nil && !account.Began.IsZero() }

func (l *Ledger) recordGroup(g *plan.Group, uses *uses) {
	surplus := surplusShare(g)
	for _, s := range g.Servers {
		if s.Unlisted {
			continue
		}
		// Some clouds show the address only once the server runs.
		known := l.see(g.Cloud, g.Account, s.Server, g.Server.PublicIPv4 && s.Status != fleet.Running && s.Status != fleet.Off)
		end := l.At
		known.Deleting = s.Phase == fleet.Deleting
		if known.Deleting {
			end = s.Memory.DeleteAsked.UTC() // if the delete fails, the next try or phase makes up for the time since
		} else {
			known.Failed = s.Phase.Arriving() || s.Phase == fleet.Broken
		}
		l.bill(known, g.Account, end, uses.of(g, s, surplus))
	}
}

// recordOthers bills the strays, and the servers of groups that could not be evaluated.
func (l *Ledger) recordOthers(st *state.State) {
	for _, cloud := range st.Config.Clouds {
		account := st.Accounts[cloud.Name]
		if !listed(account) {
			continue
		}
		for _, s := range account.Servers {
			if known := l.Servers[keyOf(s)]; known != nil && known.pass == l.pass {
				continue
			}
			used := stray
			if g := st.Config.Group(s.Group()); g != nil && g.Cloud == cloud.Name {
				used = unwatched
			}
			known, end := l.see(cloud.Name, account, s, false), l.At
			known.Deleting = s.Status == fleet.Terminating || s.Status == fleet.ResourcesLeft
			if known.Deleting {
				end = time.Time{}
			}
			l.bill(known, account, end, used)
		}
		l.Listed[cloud.Name] = account.Began.UTC()
	}
}

func keyOf(s *fleet.Server) string { return s.ID + " " + s.Name }

// see returns what is kept of a listed server, with its present group and price.
func (l *Ledger) see(name string, account *state.Account, s *fleet.Server, ipv4 bool) *server {
	known := l.Servers[keyOf(s)]
	if known == nil {
		known = l.open(name, s)
		l.Servers[keyOf(s)] = known
		l.signal()
	}
	known.pass, known.Gone, known.Account, known.Type = l.pass, time.Time{}, name, s.Type
	if known.Group != s.Group() {
		l.book.post(known, known.Paid, unwatched, l.At) // the hour stays with the group that was charged
		known.Group = s.Group()
	}
	// A type that has left the catalog keeps its last price.
	if offer := account.Catalog.Offers[s.Choice()]; offer.Price != nil || !known.Tariff.Priced {
		known.Tariff, known.Currency = TariffOf(offer, ipv4 || s.PublicIPv4.IsValid()), account.Catalog.Currency
	}
	return known
}

// open starts to count a server. One that is older than the last listing has been adopted, and counts from its present hour.
func (l *Ledger) open(account string, s *fleet.Server) *server {
	created := s.Created.UTC()
	if created.IsZero() {
		created = l.At
	}
	from := state.Later(l.Floor, Oldest(l.At))
	if last, ok := l.Listed[account]; ok {
		from = state.Later(from, state.Earlier(last, l.At).Add(-time.Hour))
	}
	// Its first hour counts even if the cloud's clock is ahead of ours.
	return &server{Group: s.Group(), Meter: Meter{Paid: created}, From: from, Booked: created, Seen: created.Add(time.Nanosecond)}
}

func (l *Ledger) bill(s *server, account *state.Account, end time.Time, used use) {
	s.Seen = state.Later(s.Seen, end)
	if !s.Tariff.Priced && account.CatalogErr != nil && len(account.Catalog.Offers) == 0 {
		return // its price may yet come
	}
	watched := state.Later(l.watching, l.At.Add(-max(l.patience, state.ListingLag)))
	l.book.post(s, state.Earlier(s.Seen, watched), unwatched, l.At)
	l.book.post(s, s.Seen, used, l.At)
}

// closeMissing ends the servers that their account no longer lists. One that went while nobody looked counts until it was last seen.
func (l *Ledger) closeMissing(st *state.State) {
	for key, s := range l.Servers {
		switch account := st.Accounts[s.Account]; {
		case s.pass == l.pass, account != nil && !listed(account):
		case s.Gone.IsZero():
			l.book.close(s, l.At)
			l.signal()
		case l.At.Sub(s.Gone) > keptGone:
			delete(l.Servers, key)
		}
	}
}
