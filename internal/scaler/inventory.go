package scaler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// One listing is followed by at most so many reads by ID.
const confirmationsAtOnce = 25

// inventory is an account's servers: its listings, corrected by our own writes
// and reads. Listings lag and their pages shift, so one that contradicts what
// we know is believed only once a read by ID agrees.
type inventory struct {
	known map[string]entry
	// remembered were there before the process began, and no listing or read has told of them yet.
	remembered []*fleet.Server
	// gone has the IDs that a lagging listing may still show, and since when.
	gone map[string]time.Time
	// doubtful says that some contradictions have not been looked into yet.
	doubtful bool
	// order is known sorted by name; nil when it has to be made anew.
	order []*fleet.Server
}

type entry struct {
	*fleet.Server
	// sequence and noted say when we last saw it other than in a listing.
	sequence uint64
	noted    time.Time
	listed   bool
}

func (v *inventory) sorted() []*fleet.Server {
	if v.order == nil {
		v.order = make([]*fleet.Server, 0, len(v.known))
		for _, entry := range v.known {
			v.order = append(v.order, entry.Server)
		}
		slices.SortFunc(v.order, state.ByName)
	}
	return v.order
}

// note keeps a server as a call of ours has just returned it.
func (v *inventory) note(server fleet.Server, sequence uint64, now time.Time) {
	if _, gone := v.gone[server.ID]; gone {
		return
	}
	if v.known == nil {
		v.known = map[string]entry{}
	}
	v.known[server.ID] = entry{Server: &server, sequence: sequence, noted: now, listed: v.known[server.ID].listed}
	v.order = nil
}

// bury forgets a server that a read by ID did not find.
func (v *inventory) bury(id string, now time.Time) {
	if known, ok := v.known[id]; ok && !known.listed && now.Sub(known.noted) < state.CreationLag {
		return
	}
	if v.gone == nil {
		v.gone = map[string]time.Time{}
	}
	v.gone[id] = now
	v.drop(id)
}

func (v *inventory) drop(id string) {
	delete(v.known, id)
	v.order = nil
}

// expectation is what a listing should show. Unlike an inventory, it can be read on another goroutine.
type expectation struct {
	servers []*fleet.Server
	// recent are the IDs whose labels we know better than a listing may.
	recent map[string]bool
}

func (v *inventory) expected(now time.Time) expectation {
	expected := expectation{servers: v.sorted()}
	if len(v.remembered) > 0 {
		expected.servers = slices.Concat(v.remembered, expected.servers)
	}
	for id, entry := range v.known {
		if !entry.noted.IsZero() && now.Sub(entry.noted) < state.ListingLag {
			if expected.recent == nil {
				expected.recent = map[string]bool{}
			}
			expected.recent[id] = true
		}
	}
	return expected
}

// confirmed is a listing with its contradictions looked into.
type confirmed struct {
	// listed and read are the servers that are ours, by a listing or by a read of one.
	listed, read map[string]*fleet.Server
	// gone no longer exist; foreign are no longer ours.
	gone, foreign []string
	unconfirmed   bool
}

// confirm reads by ID each server that the listing lacks or shows with labels that we have changed since.
func (e expectation) confirm(ctx context.Context, cloud Cloud, owner string, listing fleet.Listing) (confirmed, error) {
	count := confirmed{listed: make(map[string]*fleet.Server, len(listing.Servers))}
	for i := range listing.Servers {
		count.listed[listing.Servers[i].ID] = &listing.Servers[i]
	}

	var failure error
	asked := 0
	for _, known := range e.servers {
		listed := count.listed[known.ID]
		if listed != nil && (!e.recent[known.ID] || maps.Equal(listed.Labels, known.Labels)) {
			continue
		}
		if _, worker := listing.Clusters[known.Group()]; worker {
			if listed == nil {
				count.foreign = append(count.foreign, known.ID)
			}
			continue
		}
		delete(count.listed, known.ID)
		asked++
		if asked > confirmationsAtOnce || failure != nil {
			count.unconfirmed = true
			continue
		}
		switch server, err := cloud.Get(ctx, *known); {
		case isGone(err), known.Status == "" && fleet.KindOf(err) == fleet.Refused: // a remembered ID may be another provider's
			count.gone = append(count.gone, known.ID)
		case err != nil:
			failure = fmt.Errorf("the cloud's list of servers may be wrong about %s: %w", known.Name, err)
		case server.Labels[fleet.LabelOwner] != owner:
			count.foreign = append(count.foreign, known.ID)
		default:
			if count.read == nil {
				count.read = map[string]*fleet.Server{}
			}
			count.read[known.ID] = &server
		}
	}
	return count, failure
}

// lacks reports whether a listing has a server that is not known yet.
func (v *inventory) lacks(count confirmed) bool {
	for id := range count.listed {
		if v.known[id].Server == nil && v.gone[id].IsZero() {
			return true
		}
	}
	return len(v.remembered) > 0
}

// merge takes in a listing that began at a sequence number, but for what we have seen since.
func (v *inventory) merge(count confirmed, began uint64, now time.Time) {
	if v.known == nil {
		v.known = make(map[string]entry, len(count.listed))
	}
	maps.DeleteFunc(v.gone, func(_ string, since time.Time) bool { return now.Sub(since) > 2*state.ListingLag })
	v.doubtful, v.order = count.unconfirmed, nil

	for id, server := range count.listed {
		if _, gone := v.gone[id]; !gone && v.known[id].sequence < began {
			v.known[id] = entry{Server: server, noted: v.known[id].noted, listed: true}
		}
	}
	for id, server := range count.read {
		if known, ok := v.known[id]; ok && known.sequence < began {
			known.Server = server
			v.known[id] = known
		}
	}
	v.remembered = slices.DeleteFunc(slices.Clone(v.remembered), func(server *fleet.Server) bool {
		if found := count.read[server.ID]; found != nil {
			v.known[server.ID] = entry{Server: found}
		}
		return v.known[server.ID].Server != nil || slices.Contains(count.gone, server.ID) || slices.Contains(count.foreign, server.ID)
	})
	for _, id := range count.gone {
		if v.known[id].Server != nil {
			v.bury(id, now)
		}
	}
	for _, id := range count.foreign {
		v.drop(id)
	}
}
