// Package policy turns the readings of a group or a job into the size that it should have,
// and says why. It is pure: the time is an input and memory a value.
package policy

import (
	"fmt"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

// Rules are the policies of a group or a job, and the waits that go with them.
type Rules struct {
	Policies     []*config.Policy
	Warmup, Hold time.Duration
	words        words
}

// words are those that differ between the sentences about groups and about jobs.
type words struct{ units, each, change, capped string }

// GroupRules returns the rules for a group's size.
func GroupRules(g *config.Group) Rules {
	return Rules{g.Policies, g.Warmup, g.ScaleIn.Hold, words{"servers", "per server", "a node joined or left", "it grows only to min, or to replace servers"}}
}

// JobRules returns the rules for a job's count.
func JobRules(j *config.Job) Rules {
	return Rules{j.Policies, j.Warmup, j.Hold, words{"allocations", "per allocation", "an allocation started or stopped", "it grows only to min"}}
}

// Reading is one policy's number, or why it has none.
type Reading struct {
	Value float64
	Err   error
}

// Input is how a group stands at one evaluation.
type Input struct {
	Now time.Time
	// Elapsed is the time since the last evaluation; zero if nobody was watching meanwhile.
	Elapsed time.Duration
	// WaitsOver counts `for` and `hold` as over.
	WaitsOver bool

	Min, Max int
	Pin      *status.Override
	// Held says that something other than the policies decides the size: a pause, a cap or a dry run.
	Held bool

	Size, Serving       int
	Arriving, Departing int
	// Lost counts the servers that have dropped out of the size by a failure. BeforeOutage is the size when an outage began; zero with none.
	Lost, BeforeOutage int
	// Extra counts the replacements that serve beside their old servers. They lower an average, and are not in the size.
	Extra int
	// Grew is when our own growth last joined, Changed when any node last joined or left.
	Grew, Changed time.Time

	// Readings are in the order of the group's policies. An allocation
	// policy's is the allocations to be run, in full servers.
	Readings []Reading
	// Packed is how many servers those allocations need, and PackedLast names the jobs that need the last of them, if that is known.
	Packed     int
	PackedLast string
}

// Verdict is what a group's policies come to.
type Verdict struct {
	Policies []status.Policy
	// Wanted is the size that the rules arrive at, before any waiting.
	Wanted int
	// Floor is how far the group may shrink now. It is never under Wanted.
	Floor int
	// Held is the most that was wanted within hold, whatever the size. It is never under Wanted.
	Held int
	// Why is a clause that says where Wanted comes from.
	Why      string
	Blockers []status.Blocker

	blocksScaleIn bool
}

// Explain returns a clause that leads from the readings to the wanted size.
func (v *Verdict) Explain() string {
	clauses := []string{v.Why}
	for _, b := range v.Blockers {
		if b.Limit == status.LimitMin || b.Limit == status.LimitMax || b.Limit == status.LimitCeiling {
			clauses = append(clauses, b.Detail)
		}
	}
	return strings.Join(clauses, ", but ")
}

// tally is the policies' opinions taken together.
type tally struct {
	winner    int // the index of the largest recommendation; -1 with none
	held      int // the largest recommendation that hold should remember
	blocker   int // the index of a policy that blocks scale-in; -1 with none
	noReading bool
	waitFor   time.Time // a threshold's first step down waits until then
}

// Decide evaluates a group's policies, and returns the memory for the next evaluation.
func Decide(rules Rules, in Input, last Memory) (Verdict, Memory) {
	memory := last.renewed(rules, in)
	verdict := Verdict{Policies: make([]status.Policy, len(rules.Policies))}
	votes := tally{winner: -1, blocker: -1}
	for i, policy := range rules.Policies {
		recall := memory.Policies[policy.Name]
		view := consult(rules, policy, in.Readings[i], in, &recall)
		memory.Policies[policy.Name] = recall
		verdict.Policies[i] = view.Policy
		verdict.count(&votes, i, policy, view)
	}

	verdict.combine(rules, votes, in, memory.Level)
	verdict.limitGrowth(rules, in, memory.Level)
	verdict.applyPin(in)
	verdict.applyBounds(in)

	memory.Hold.record(min(votes.held, in.Max), in.Elapsed, votes.noReading, rules.Hold)
	verdict.applyHold(rules, votes, in, memory.Hold)
	return verdict, memory
}

func (v *Verdict) count(votes *tally, i int, policy *config.Policy, view opinion) {
	if view.blocker.Limit != "" {
		v.Blockers = append(v.Blockers, view.blocker)
	}
	switch {
	case policy.Kind == config.Ceiling:
	case view.BlocksScaleIn:
		if noReading := view.Error != ""; votes.blocker < 0 || noReading && !votes.noReading {
			votes.blocker, votes.noReading = i, noReading
		}
	case view.Recommendation != nil:
		if votes.winner < 0 || *view.Recommendation > *v.Policies[votes.winner].Recommendation {
			votes.winner = i
		}
		// Remembering each step down would make the next one wait out hold too.
		if !view.stepsDown {
			votes.held = max(votes.held, *view.Recommendation)
		}
		if view.waitFor.After(votes.waitFor) {
			votes.waitFor = view.waitFor
		}
	}
}

// combine takes the largest recommendation, or the size that is being kept if that is larger.
func (v *Verdict) combine(rules Rules, votes tally, in Input, level int) {
	v.blocksScaleIn = votes.blocker >= 0 || votes.winner < 0
	kept := max(in.Size, level)
	switch {
	case votes.winner >= 0 && (!v.blocksScaleIn || *v.Policies[votes.winner].Recommendation >= kept):
		winner := &v.Policies[votes.winner]
		winner.Winner = true
		v.Wanted, v.Why = *winner.Recommendation, "policy "+winner.Name+" "+winner.Why
		return
	case votes.blocker >= 0:
		blocker := &v.Policies[votes.blocker]
		v.Wanted, v.Why = kept, "policy "+blocker.Name+" "+blocker.Why
	default:
		v.Wanted, v.Why = kept, "no policy asks for a change"
	}
	if kept > in.Size {
		v.Why = "lost " + rules.words.units + " are replaced while " + v.Why
	}
}

func (v *Verdict) limitGrowth(rules Rules, in Input, level int) {
	for i, policy := range rules.Policies {
		if policy.Kind != config.Ceiling {
			continue
		}
		limit, detail := max(in.Size, level), "ceiling policy "+policy.Name+" has had no reading yet, so "+rules.words.capped
		if allowed := v.Policies[i].Recommendation; allowed != nil {
			limit, detail = max(in.Size, *allowed), fmt.Sprintf("ceiling policy %s allows %d", policy.Name, *allowed)
		}
		if v.Wanted > limit {
			v.Wanted = limit
			v.block(status.LimitCeiling, detail, time.Time{})
		}
	}
}

func (v *Verdict) applyPin(in Input) {
	if in.Pin == nil {
		return
	}
	v.Wanted, v.blocksScaleIn = in.Pin.Size, false
	v.Why = fmt.Sprintf("pinned at %d by %s", in.Pin.Size, in.Pin.By)
	v.Blockers = []status.Blocker{{Limit: status.LimitPinned, Detail: v.Why, Until: in.Pin.Until}}
}

func (v *Verdict) applyBounds(in Input) {
	switch {
	case v.Wanted < in.Min:
		v.Wanted = in.Min
		v.block(status.LimitMin, fmt.Sprintf("min is %d", in.Min), time.Time{})
	case v.Wanted > in.Max:
		v.Wanted = in.Max
		v.block(status.LimitMax, fmt.Sprintf("max is %d", in.Max), time.Time{})
	}
}

func (v *Verdict) applyHold(rules Rules, votes tally, in Input, hold Hold) {
	v.Floor, v.Held = v.Wanted, v.Wanted
	if in.Pin == nil {
		v.Held = max(v.Wanted, min(hold.largest(), in.Max))
	}
	limit := min(in.Size, in.Max)
	if in.Pin != nil || in.WaitsOver || limit <= v.Wanted {
		return
	}
	span := text.Duration(rules.Hold)
	if in.Now.Before(votes.waitFor) {
		v.Floor = limit
		v.block(status.LimitHold, "the first step down waits until the value has been low for "+span+" (scale_in.hold)", votes.waitFor)
	} else if held := min(hold.largest(), limit); held > v.Wanted {
		v.Floor = held
		needed := fmt.Sprintf("%d %s were", held, rules.words.units)
		if held == 1 {
			needed = "1 " + strings.TrimSuffix(rules.words.units, "s") + " was"
		}
		v.block(status.LimitHold, needed+" needed in the last "+span+" (scale_in.hold)",
			in.Now.Add(hold.remaining(held, rules.Hold)))
	}
}

func (v *Verdict) block(limit status.Limit, detail string, until time.Time) {
	v.Blockers = append(v.Blockers, status.Blocker{Limit: limit, Detail: detail, Until: until})
}
