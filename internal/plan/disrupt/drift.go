package disrupt

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/policy"
	"autoscaled/internal/status"
)

// relieve proposes one of each pair: the old server once its replacement serves, or the replacement if the old one stays.
func (r *round) relieve() {
	for _, old := range r.Servers {
		next := old.Replacement
		if next == nil || old.Phase != fleet.Serving || next.Phase != fleet.Serving {
			continue
		}
		undo := func(reason string) *Refusal { return r.start(r.propose(Undo, Mark, next, reason)) }
		// An outdated replacement that cannot be undone relieves its old server after all, and is replaced in its turn.
		if next.Outdated != "" && (!next.Works() || old.Health != state.Sick && !r.Memory.Cancelled.Undo) {
			if refusal := undo("it became outdated before it could replace " + old.Name + ": " + next.Outdated); refusal == nil || !refusal.Own || !next.Works() {
				continue
			}
		} else if next.Health == state.Sick && (next.Memory.Counted || next.Drifted) {
			undo("it has failed, and " + old.Name + " stays")
			continue
		}
		d := r.propose(Drift, Reserve, old, next.Name+" has replaced it: "+old.Outdated)
		var refusal *Refusal
		if next.Dependable {
			refusal = r.start(d)
		}
		d.Step = Mark
		if refusal == nil {
			refusal = r.start(d)
		}
		switch {
		case refusal == nil:
		case r.Memory.RollStopped != "" && !r.gate.booked[old]:
			undo("the rolling replacement has stopped, and " + old.Name + " stays")
		case d.swapFailed() && !r.gate.booked[old]:
			undo("a cheaper server has failed, and " + old.Name + " stays")
		case !refusal.Own || !r.lasts(blockedKey(d, refusal)):
		case old.Drifted && !next.Cheaper() && next.Node != nil && refusal.Blame == next.Node.ID && r.replacesFew(next, refusal.guard):
			r.RollStopped = old.Name + " cannot go: " + refusal.Why
		default:
			r.PassedOver = append(r.PassedOver, old)
			undo("it cannot replace " + old.Name + ": " + refusal.Why)
		}
	}
}

// replacesFew reports whether the guard would refuse most of the group's servers with this replacement, so that the fault is in its settings.
func (r *round) replacesFew(next *state.Server, refusing *guard) bool {
	return 2*r.Count(func(s *state.Server) bool {
		paired := *s
		paired.Replacement = next
		return s != next && refusing.check(r.gate, r.propose(Drift, Mark, &paired, "")) != nil
	}) > r.Size
}

// deduplicate proposes a duplicate that the group can spare, and reports whether that goes. Any other is replaced first.
func (r *round) deduplicate() bool {
	for _, s := range r.Servers {
		if r.spare(s) && r.Serving > r.target.Wanted && r.start(r.propose(Drift, Mark, s, s.Outdated)) == nil {
			price, _ := r.Price(s.Choice())
			r.Removed, r.CostChange = r.Removed+1, r.CostChange-price.Hourly
			return true
		}
	}
	return false
}

func (r *round) spare(s *state.Server) bool {
	return s.Duplicate && s.Phase == fleet.Serving && !s.Extra() && s.Replacement == nil && r.Size > r.target.Wanted
}

// replace buys replacements: for sick servers first, then for the oldest.
func (r *round) replace() {
	if r.Outdated == 0 || r.Memory.RollStopped != "" {
		return
	}
	waiting := slices.DeleteFunc(slices.Clone(r.Servers), func(s *state.Server) bool {
		return s.Outdated == "" || s.Phase != fleet.Serving || s.Extra() || s.Succeeded || s.Swapping || r.gate.booked[s] || r.spare(s)
	})
	sick := func(s *state.Server) int {
		return state.Rank(s.Health == state.Sick || s.Memory.Kills() || s.Shortfall != "")
	}
	slices.SortStableFunc(waiting, func(a, b *state.Server) int {
		return cmp.Or(sick(b)-sick(a), a.Created.Compare(b.Created))
	})
	room := r.Replace.Surge - r.Surging
	if r.Size < r.target.Wanted && (r.Size < r.target.Otherwise || len(r.target.Needs) == 0) {
		room = 0 // a roll gives way to growth, but not to allocations that may be pending for ever
	}
	opens := r.windowOpens()
	waiting = slices.DeleteFunc(waiting, func(old *state.Server) bool { return !old.Urgent && r.waitsFor(opens, old) })
	if window := r.Replace.Window; window != nil {
		r.patience = min(r.patience, window.Duration/2) // or a short one would close before anything became a problem
	}
	for _, old := range waiting {
		if passed := old.Memory.PassedOver; passed.Holds(r.Now) {
			r.RollBlocked = cmp.Or(r.RollBlocked, "the last replacement of "+old.Name+" could not take its allocations")
			r.Block(status.LimitNoFit, r.RollBlocked, time.Time{})
			r.Flag(status.ProblemRollStopped, "passed over", "the rolling replacement skips a server, since "+r.RollBlocked+"; `autoscaled retry "+r.Name+"` tries again now")
			r.Wakes = append(r.Wakes, passed.Until)
			continue
		}
		d := r.propose(Drift, Buy, old, "it replaces "+old.Name+": "+old.Outdated)
		d.Add = slices.DeleteFunc(r.OnSale(), func(choice fleet.Choice) bool { return !r.suits(choice, old) })
		if keeping := slices.DeleteFunc(slices.Clone(d.Add), func(choice fleet.Choice) bool { return !r.suitsSystemJobs(choice, old) }); len(keeping) > 0 {
			d.Add = keeping
		}
		if refusal := r.start(d); refusal != nil && !refusal.Whole {
			continue
		} else if refusal != nil {
			return
		}
		r.reportStall(old)
		if room <= 0 {
			if r.surgeIsStuck() {
				r.goAhead(old)
			}
			return
		}
		if len(d.Add) == 0 {
			d.Add = r.OnSale() // its allocations fit on the others
		}
		d.Add = r.keepingSpread(d.Add, old)
		room--
		if !r.buy(d) {
			if r.gate.supply.Capped(r.Group) {
				r.goAhead(old)
			}
			return
		}
	}
}

// surgeIsStuck reports whether an old server cannot free its place in the surge while others are sick.
// A short group may only have yet to get a server for the last that went ahead.
func (r *round) surgeIsStuck() bool {
	return r.Size >= r.target.Wanted && r.Working <= r.target.Wanted && slices.ContainsFunc(r.Servers, func(old *state.Server) bool {
		return old.Phase == fleet.Serving && old.Works() && old.Replacement != nil && old.Replacement.Proven
	})
}

// keepingSpread leaves out the choices that would make the locations less even, unless the old server cannot be replaced where it is.
// Nothing moves a server back, so a roll during a stock-out would empty a location for good.
func (r *round) keepingSpread(choices []fleet.Choice, old *state.Server) []fleet.Choice {
	if !r.Server.Spread || !old.Works() || !slices.ContainsFunc(choices, func(c fleet.Choice) bool { return c.Location == old.Location }) {
		return choices
	}
	crowd := r.ByLocation()
	return slices.DeleteFunc(choices, func(c fleet.Choice) bool {
		return c.Location != old.Location && crowd[c.Location] >= crowd[old.Location]
	})
}

// windowOpens returns when replace.window next opens; zero while replacements may start.
func (r *round) windowOpens() time.Time {
	if r.Replace.Window != nil {
		if start := policy.WindowStart(r.Replace.Window, r.Now); start.After(r.Now) {
			return start
		}
	}
	return time.Time{}
}

// waitsFor reports whether the window is closed, and says so of the server. That is no blocker: it holds back no change of size.
func (r *round) waitsFor(opens time.Time, old *state.Server) bool {
	r.WindowOpens = opens
	if !opens.IsZero() {
		r.Note(old, "its replacement waits for replace.window", opens)
	}
	return !opens.IsZero()
}

// reportStall raises a problem once a replacement has been asked for in vain for too long.
func (r *round) reportStall(old *state.Server) {
	moving := slices.ContainsFunc(r.Servers, func(s *state.Server) bool { return s.Phase.Departing() || s.Replaces != nil && !s.Unlisted })
	if !moving && !r.Dry && r.lasts("replacement") {
		r.RollBlocked = "no replacement can be bought for " + old.Name
		r.Flag(status.ProblemRollStopped, "replacement", "the rolling replacement waits, since "+r.RollBlocked+"; see `autoscaled explain "+r.Name+"`")
	}
}

// suits reports whether a new server of that choice could take each of the old one's services.
func (r *round) suits(choice fleet.Choice, old *state.Server) bool {
	return r.suitsAll(choice, old, fleet.JobType.Moves)
}

func (r *round) suitsSystemJobs(choice fleet.Choice, old *state.Server) bool {
	return r.suitsAll(choice, old, func(kind fleet.JobType) bool { return kind == fleet.System })
}

func (r *round) suitsAll(choice fleet.Choice, old *state.Server, counts func(fleet.JobType) bool) bool {
	if old.Node == nil {
		return true
	}
	if r.shapes[choice] == nil {
		memory.Put(&r.shapes, choice, r.Shape(choice))
	}
	return !slices.ContainsFunc(old.Node.Allocs, func(a fleet.Alloc) bool {
		shape := *r.shapes[choice]
		if a.TaskGroup.Type == fleet.System {
			shape = shape.WithSystemJobs(nil) // or it would compete with itself
		}
		return counts(a.TaskGroup.Type) && !a.Stopping &&
			(a.TaskGroup.Opaque != "" || shape.Refuses(fleet.Pending{TaskGroup: a.TaskGroup, Count: 1, CSIVolumes: a.CSIVolumes}) != "")
	})
}

// goAhead proposes a sick server before its replacement, where there is no room for both. The next follows once that is established:
// a sick server may recover, and a new one that merely works may not last.
func (r *round) goAhead(old *state.Server) {
	if old.Faulty() && r.LongFlawed(old) && len(r.Admitted) == 0 && !slices.ContainsFunc(r.Servers, func(s *state.Server) bool {
		return s.Phase.Departing() || s.Outdated == "" && s.Protected == "" && s.Phase != fleet.Cordoned && (!s.Proven || s.Standing != state.Established)
	}) {
		r.start(r.propose(Drift, Mark, old, "it does not work, and a limit forbids buying its replacement first: "+old.Outdated))
	}
}
