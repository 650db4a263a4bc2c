package memory

import (
	"maps"
	"slices"
	"time"

	"autoscaled/internal/fleet"
)

const (
	// JoinFailuresAllowed is how many failed joins in a row slow growth down, and keep working servers from leaving.
	JoinFailuresAllowed = 3
	// LongestJoinBackoff is also the longest that a server is New.
	LongestJoinBackoff = time.Hour
	// LongestChecksOutage is for how long scale-in waits while all members of a balancer fail.
	LongestChecksOutage = 6 * time.Hour
	// SwapTrial is for how long the break of a cheaper server counts against further swaps.
	SwapTrial    = 24 * time.Hour
	longestDoubt = 24 * time.Hour
	// LongestCycle covers a load that comes once a week.
	LongestCycle = 8 * 24 * time.Hour
)

// Clone returns a copy to change, of a memory that may be nil. Servers, Blocked and Offers are shared: each pass makes them anew.
func (g *Group) Clone(now time.Time) *Group {
	var clone Group
	if g != nil {
		clone = *g
	}
	clone.Creates = slices.Clone(clone.Creates)
	if clone.Policy.At.Sub(now) > time.Minute {
		// The clock has been set back, and every wait would be that much longer. Only pending creates must not be lost.
		clone = Group{Creates: clone.Creates, Named: clone.Named}
		for i := range clone.Creates {
			create := &clone.Creates[i]
			create.Placed, create.Sent, create.Retry = now, now, Backoff{}
		}
	}
	clone.Refusals, clone.FailedJoins = slices.Clone(clone.Refusals), slices.Clone(clone.FailedJoins)
	clone.Templates, clone.Datacenters = maps.Clone(clone.Templates), maps.Clone(clone.Datacenters)
	clone.Drivers, clone.Sizes, clone.Volumes = maps.Clone(clone.Drivers), maps.Clone(clone.Sizes), maps.Clone(clone.Volumes)
	return &clone
}

// Create returns the pending create of that name, or nil.
func (g *Group) Create(name string) *Create {
	if i := slices.IndexFunc(g.Creates, func(c Create) bool { return c.Name == name }); i >= 0 {
		return &g.Creates[i]
	}
	return nil
}

// Marks returns the labels by which the server says what it replaces.
func (c *Create) Marks() fleet.Labels {
	marks := fleet.Labels{}
	if c.Replaces != "" {
		marks[fleet.LabelReplaces] = c.Replaces
	}
	if c.Cheaper {
		marks[fleet.LabelCheaper] = "true"
	}
	return marks
}

// DropCreate forgets a pending create.
func (g *Group) DropCreate(name string) {
	g.Creates = slices.DeleteFunc(g.Creates, func(c Create) bool { return c.Name == name })
}

// Refused remembers that the cloud would not make a server.
func (g *Group) Refused(choice fleet.Choice, err error, belated bool, now time.Time) {
	switch kind := fleet.KindOf(err); {
	case !belated && kind == fleet.Denied:
		g.Buying = g.Buying.After(err, now, 10*time.Second, 5*time.Minute)
	case !belated && (kind == fleet.Unavailable || kind == fleet.RateLimited):
		g.Buying = g.Buying.After(err, now, time.Second, 30*time.Second)
	default:
		if g.Buying.Kind == fleet.Denied && !g.Buying.Holds(now) {
			g.Buying = Backoff{} // the credentials have got this far
		}
		g.DropRefusals(func(r Refusal) bool { return r.Choice == choice })
		g.Refusals = append(g.Refusals, Refusal{Choice: choice, Kind: kind, Error: err.Error(), At: now, Belated: belated, Full: fleet.IsFull(err)})
	}
}

// DropRefusals forgets those that are over.
func (g *Group) DropRefusals(over func(Refusal) bool) {
	g.Refusals = slices.DeleteFunc(g.Refusals, over)
}

// CrashesStand reports whether the blame of new servers has lasted for longer than a fault that all servers share takes to reach the old ones.
func (g *Group) CrashesStand(now time.Time) bool {
	return !g.Crashing.At.IsZero() && now.Sub(g.Crashing.At) >= time.Minute
}

// CrashesOfNew is a clause on what has crashed on new servers; empty unless that is to be blamed on them.
func (g *Group) CrashesOfNew() string {
	switch crash := g.Crashing; {
	case crash.At.IsZero():
		return ""
	case crash.Key.Job == "":
		return "allocations crashed on new servers before this daemon started"
	default:
		return "allocations crash on new servers and not on older ones, the last of job " + crash.Key.String()
	}
}

// JoinFailed counts a new server that broke.
func (g *Group) JoinFailed(s *Server, how string, now time.Time) {
	const remembered = 16
	g.FailedJoins = append(g.FailedJoins[max(0, len(g.FailedJoins)-remembered+1):], FailedJoin{s.New, now})
	g.JoinCause, g.Lasted = how, max(g.Lasted, s.Worked)
	g.JoinFailures++
	if g.JoinsFailing() {
		g.JoinTried(now)
	}
}

// JoinTried holds back the next purchase while joins fail, whatever becomes of this one.
func (g *Group) JoinTried(now time.Time) {
	g.Joins = g.Joins.After(nil, now, 5*time.Minute, LongestJoinBackoff)
}

// JoinsFailing reports whether a server that is bought now is likely to break.
func (g *Group) JoinsFailing() bool { return g.JoinFailures >= JoinFailuresAllowed }

// Outlast is for how long a new server must work to do better than those that broke. Some break soon after their trial.
func (g *Group) Outlast() time.Duration { return min(2*g.Lasted, LongestJoinBackoff) }

// EndJoinFailures starts their count again. The next server must still outlast those that failed.
func (g *Group) EndJoinFailures() {
	g.JoinFailures, g.JoinCause, g.Joins = 0, "", Backoff{}
}

// SwapFailed holds back the next swap. Only a week without a failure makes that wait short again.
func (g *Group) SwapFailed(now time.Time) {
	const week = 7 * 24 * time.Hour
	if now.Sub(g.Swaps.Until) > week {
		g.Swaps = Backoff{}
	}
	g.Swaps = g.Swaps.After(nil, now, 6*time.Hour, week)
}

// ResizeFailed holds back a cluster's next resize.
func (g *Group) ResizeFailed(err error, now time.Time) {
	first := 5 * time.Minute
	if kind := fleet.KindOf(err); kind == fleet.Unavailable || kind == fleet.RateLimited {
		first = 5 * time.Second
	}
	g.ResizeTo, g.Resizing.Until = 0, time.Time{}
	g.Resizing = g.Resizing.After(err, now, first, 30*time.Minute)
}

// Distrust notes that the next server may be of no use. Unless that happens again, it is forgotten after a day.
func (g *Group) Distrust(why string, now time.Time) {
	g.Doubt = Doubt{Why: why, At: now, Until: now.Add(longestDoubt)}
}

// DistrustServer is Distrust for a flaw of a new server, which ends the doubt itself if it recovers.
func (g *Group) DistrustServer(why string, created, now time.Time) {
	if !now.Before(g.Doubt.Until) {
		g.Doubt.Spec = g.Spec
	}
	if created.After(g.Doubt.At) {
		g.Doubt.At = created
	}
	g.Doubt.Why, g.Doubt.Until = why, now.Add(longestDoubt)
}

// CreateFailed is Distrust for a create, once no other choice is left to try. A limit may be the group's own, which only
// a scale-in would lift: so one that is known to be does not count, and neither a stock-out nor a test makes a doubt last longer.
func (g *Group) CreateFailed(choice fleet.Choice, err error, now time.Time) {
	kind, last := fleet.KindOf(err), g.Doubt
	if kind == fleet.OverQuota || fleet.IsFull(err) || g.Hashes == nil {
		return
	}
	untried := func(c fleet.Choice) bool {
		return !slices.ContainsFunc(g.Refusals, func(r Refusal) bool { return r.Choice == c })
	}
	if !untried(choice) && slices.ContainsFunc(slices.Collect(maps.Keys(g.Hashes.Labels)), untried) {
		return
	}
	g.Distrust("a create has failed ("+err.Error()+")", now)
	if kind == fleet.OutOfStock {
		g.Doubt.At = now.Add(time.Minute) // a server from the minute before may end a doubt, but this one would have been the last in stock
	}
	if (kind == fleet.OutOfStock || g.Tests.Holds(now)) && now.Sub(last.At) < longestDoubt {
		g.Doubt.Until = last.Until
	}
}

// NeedsBetween reports whether an allocation has lately run that needs more memory than the one amount, and fits in the other.
func (g *Group) NeedsBetween(smallMB, largeMB int) bool {
	for needed := range g.Sizes {
		if smallMB < needed && needed <= largeMB {
			return true
		}
	}
	return false
}

// Forgive lets a stopped roll go on, which shows nothing of the next server.
func (g *Group) Forgive(now time.Time) {
	if g.RollStopped != "" || g.JoinsFailing() {
		g.Distrust("a new server has failed", now)
	}
	g.RollStopped = ""
}

// ForgetFailures forgets what went wrong with new servers.
func (g *Group) ForgetFailures(now time.Time) {
	g.Forgive(now)
	g.Crashes, g.Crashing = slices.DeleteFunc(slices.Clone(g.Crashes), func(c Crash) bool { return c.Suspect }), Crash{}
	g.EndJoinFailures()
	g.Refusals, g.Buying, g.FailedJoins, g.Offers, g.Cancelled = nil, Backoff{}, nil, nil, Cancelled{}
	g.Swaps, g.Tests = Backoff{}, Backoff{}
}

// Retry clears every back-off and refusal.
func (g *Group) Retry(now time.Time) {
	g.ForgetFailures(now)
	g.Marking, g.Resizing, g.Retried = Backoff{}, Backoff{}, now
	for _, s := range g.Servers {
		if s != nil {
			s.Failed, s.Backoff, s.PassedOver = "", Backoff{}, Backoff{}
		}
	}
	for name, template := range g.Templates {
		if template != nil {
			g.Templates[name] = &Template{Shape: template.Shape, Location: template.Location}
		}
	}
}

// Waive ends the waits that are there for safety, which the mere end of a pause must not.
func (g *Group) Waive(now time.Time) {
	g.Waived, g.Drivers, g.Sizes = now, nil, nil
	for _, s := range g.Servers {
		if s != nil {
			s.Left = nil
		}
	}
}

// Repair lifts the outage guard, for the servers that have failed by now.
func (g *Group) Repair(now time.Time) {
	for _, s := range g.Servers {
		if s != nil {
			s.Excused = s.Failure != ""
		}
	}
	if !g.ChecksFailing.IsZero() {
		g.ChecksFailing = now.Add(-LongestChecksOutage)
	}
}

// Put sets a key in a map that may be nil.
func Put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
