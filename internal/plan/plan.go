// Package plan decides. From a snapshot of the world and a little memory it
// makes the actions to take, each with its reason. It reads no clock, does no
// I/O and changes neither argument, so live runs, dry runs, the demo and
// backtests all decide alike.
package plan

import (
	"slices"
	"time"

	"autoscaled/internal/plan/action"
	"autoscaled/internal/plan/demand"
	"autoscaled/internal/plan/disrupt"
	"autoscaled/internal/plan/jobs"
	"autoscaled/internal/plan/lb"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/observe"
	"autoscaled/internal/plan/provision"
	"autoscaled/internal/plan/resize"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/plan/terminate"
)

// Plan is the outcome of one pass.
type Plan struct {
	State  *state.State
	Groups []*Group
	Jobs   []*jobs.Job
	// Requests are the readings that the jobs need.
	Requests []state.Request
	// Actions are to be started now, unless they are Dry.
	Actions []*action.Action
	// Next is when a wait ends that a plain tick might overshoot; zero with none.
	Next time.Time
	// Needs say how soon each account should be read again.
	Needs map[string]state.Need
}

// Group is what the stages have decided for one group.
type Group struct {
	*state.Group
	state.Result
	// Target is the zero value while the group is Unread.
	Target *demand.Target
	// RollBlocked says why an outdated server is not replaced.
	RollBlocked string
	// Refused is why an operator's remove does not start.
	Refused *disrupt.Refusal
	// WindowOpens is set while a replacement or a swap waits for replace.window.
	WindowOpens time.Time
	// Saving is how much less an hour would cost if each server that a cheaper choice could replace were replaced.
	Saving float64
	// Swappable are the servers that replace.when_cheaper is to swap.
	Swappable []*state.Server
}

// Planned is the group's size once this pass's actions are taken.
func (g *Group) Planned() int { return g.Size + g.Added - g.Removed }

// Make evaluates every job and group, and returns the plan and the memory to keep.
// The memory holds the intent of the plan's actions: store it before starting them.
func Make(snapshot *state.Snapshot, last *memory.Memory) (*Plan, *memory.Memory) {
	st := observe.Observe(snapshot, last)
	var live, dry []*state.Group
	for _, g := range st.Groups {
		if g.Unread == "" && g.Dry {
			dry = append(dry, g)
		} else if g.Unread == "" {
			live = append(live, g)
		}
	}

	supply := provision.New(st)
	counts := jobs.Decide(st, last, supply)
	targets := demand.Decide(st, slices.Concat(live, dry), counts.Planned, supply)
	gate := disrupt.NewGate(st, supply)
	continued, started := map[*state.Group]disrupt.Outcome{}, map[*state.Group]disrupt.Outcome{}
	// Dry groups come afterwards, so that what they only pretend to do takes no money or room from the others.
	for _, groups := range [][]*state.Group{live, dry} {
		returning := map[*state.Group][]*state.Server{}
		for _, g := range groups {
			continued[g] = gate.Continue(g, targets[g])
			returning[g] = continued[g].Returning
		}
		supply.Grow(groups, targets, returning)
		for _, g := range groups {
			started[g] = gate.Start(g, targets[g], len(continued[g].Cancelled)+supply.Purchases(g).Grown)
		}
	}

	p := &Plan{State: st, Jobs: counts.Jobs, Requests: counts.Requests, Needs: make(map[string]state.Need, len(st.Accounts))}
	for _, j := range p.Jobs {
		p.add("", &j.Result)
	}
	for _, g := range st.Groups {
		decided := &Group{Group: g, Target: &demand.Target{}}
		if g.Unread == "" {
			decided = conclude(g, targets[g], supply.Purchases(g), continued[g], started[g])
		}
		decided.Merge(problems(decided))
		p.Groups = append(p.Groups, decided)
		p.add(g.Cloud, &decided.Result)
	}
	for _, b := range st.Config.Balancers {
		p.add(b.Cloud, new(lb.Reconcile(st, b)))
	}
	for _, overrides := range st.Memory.Overrides {
		p.wakeAtEndOf(overrides)
	}
	return p, st.Memory
}

// conclude turns what was bought and admitted into the group's actions, and commits them to its memory.
func conclude(g *state.Group, target *demand.Target, bought provision.Purchases, continued, started disrupt.Outcome) *Group {
	decided := &Group{Group: g, Target: target, RollBlocked: started.RollBlocked, Refused: started.Refused, WindowOpens: started.WindowOpens, Saving: started.Saving, Swappable: started.Swappable}
	results := []state.Result{target.Result, continued.Result, bought.Result, started.Result}
	if g.IsCluster() {
		results = append(results, resize.Step(g, bought.Grown, target.Reason(g), started.Admitted))
	} else {
		results = append(results, terminate.Steps(g, continued), terminate.Steps(g, started), terminate.Watch(g), terminate.Tidy(g), lb.Register(g), labels(g))
	}
	for _, result := range results {
		decided.Merge(result)
	}
	// A subject has one action at a time, and the earlier stage's comes first.
	if len(decided.Actions) > 1 {
		taken := make(map[action.Subject]bool, len(decided.Actions))
		decided.Actions = slices.DeleteFunc(decided.Actions, func(a *action.Action) bool {
			second := taken[a.Subject()]
			taken[a.Subject()] = true
			return second
		})
	}
	commit(decided, bought, continued, started)
	return decided
}

func (p *Plan) add(account string, r *state.Result) {
	p.Actions, p.Needs[account] = append(p.Actions, r.Actions...), max(p.Needs[account], r.Need)
	for _, t := range r.Wakes {
		p.wakeAt(t)
	}
	for _, blocker := range r.Blockers {
		p.wakeAt(blocker.Until)
	}
	for _, note := range r.Notes {
		p.wakeAt(note.Until)
	}
}

func (p *Plan) wakeAtEndOf(overrides memory.Overrides) {
	if overrides.Pause != nil {
		p.wakeAt(overrides.Pause.Until)
	}
	if overrides.Pin != nil {
		p.wakeAt(overrides.Pin.Until)
	}
}

func (p *Plan) wakeAt(t time.Time) {
	if t.After(p.State.Now) && (p.Next.IsZero() || t.Before(p.Next)) {
		p.Next = t
	}
}

// Group returns the group of that name, or nil. The plan may be nil.
func (p *Plan) Group(name string) *Group {
	if p == nil {
		return nil
	}
	for _, g := range p.Groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// Keeps asks the guards afresh about one server, and returns a clause on what would keep it if its group shrank now.
func (p *Plan) Keeps(g *Group, s *state.Server) string {
	gate := disrupt.NewGate(p.State, provision.New(p.State))
	for _, other := range p.Groups {
		if other.Unread == "" {
			gate.Continue(other.Group, other.Target)
		}
	}
	return gate.Keeps(g.Group, g.Target, s)
}

// Unsettled reports whether the plan holds something that a restart must not forget.
func (p *Plan) Unsettled(last *Plan) bool {
	return len(p.State.Events) > 0 || slices.ContainsFunc(p.Actions, func(a *action.Action) bool { return !a.Dry }) ||
		slices.ContainsFunc(p.Jobs, func(j *jobs.Job) bool {
			old := last.State.Memory.Jobs[j.Name]
			return old != nil && j.Memory != nil && (j.Memory.Count != old.Count || j.Memory.Restore != old.Restore)
		}) ||
		slices.ContainsFunc(p.Groups, func(g *Group) bool {
			old := last.Group(g.Name)
			return old == nil || g.Target.Floor != old.Target.Floor || g.Target.Wanted > old.Target.Wanted ||
				g.Overrides != old.Overrides || g.Working != old.Working
		})
}
