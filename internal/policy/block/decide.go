package block

import (
	"errors"
	"fmt"
	"slices"

	"autoscaled/internal/status"
)

// Reading is a check's samples, the oldest first, or why it has none.
type Reading struct {
	Samples []float64
	Err     error
}

// ErrNotReady is the Err of a check whose task group has no allocation to read yet. That is no failure.
var ErrNotReady = errors.New("no allocation is ready to be read")

// Input is how a task group stands at one evaluation.
type Input struct {
	Count, Ready int
	// Readings has an entry for each check that is Due.
	Readings map[*Check]Reading
}

// Verdict is what a block's checks come to, before its limits and its cooldown.
type Verdict struct {
	Checks []status.Policy
	Wanted int
	// Why is a clause that says where Wanted comes from.
	Why      string
	Blockers []status.Blocker
}

// Decide takes the votes. A check with no reading blocks scale-in and, if it says fail, growth too.
func (b *Block) Decide(in Input) Verdict {
	v := Verdict{Checks: make([]status.Policy, len(b.Checks)), Wanted: in.Count, Why: "no check is inside its schedule"}
	blind, frozen := -1, -1
	for i, c := range b.Checks {
		reading, due := in.Readings[c]
		v.Checks[i] = c.consult(reading, due, in)
		if view := &v.Checks[i]; due && view.Vote == "" {
			v.Blockers = append(v.Blockers, status.Blocker{Limit: status.LimitNoReading, Detail: "check " + c.Name + " " + view.Why})
			blind = i
			if c.Fail {
				frozen = i
			}
		}
	}
	winner := winnerOf(v.Checks)
	switch {
	case frozen >= 0:
		v.Why = "check " + b.Checks[frozen].Name + " " + v.Checks[frozen].Why + `, and says on_error = "fail"`
	case blind >= 0 && (winner == nil || winner.Vote != status.VoteUp):
		v.Why = "check " + b.Checks[blind].Name + " " + v.Checks[blind].Why
	case winner != nil:
		winner.Winner, v.Wanted, v.Why = true, *winner.Recommendation, "check "+winner.Name+" "+winner.Why
		if i := slices.IndexFunc(v.Checks, func(p status.Policy) bool { return p.Vote == status.VoteDown }); i >= 0 && winner.Vote == status.VoteNone {
			winner.BlocksScaleIn = true
			v.Why += fmt.Sprintf(", so check %s cannot scale in to %d", v.Checks[i].Name, *v.Checks[i].Recommendation)
		}
	}
	return v
}

func (c *Check) consult(reading Reading, due bool, in Input) status.Policy {
	view := status.Policy{Name: c.Name, Kind: string(c.Kind), Query: c.Query, CheckGroup: c.Group}
	if reading.Err == nil && c.Kind != FixedValue {
		view.Value, reading.Err = c.newest(reading.Samples)
	}
	switch {
	case !due:
		view.Why = "is outside its schedule"
	case reading.Err != nil:
		view.BlocksScaleIn, view.Why = true, fmt.Sprintf("has no reading (%v)", reading.Err)
		if !errors.Is(reading.Err, ErrNotReady) {
			view.Error = reading.Err.Error()
		}
	default:
		vote := c.Vote(reading.Samples, in.Ready, in.Count)
		view.Vote, view.Recommendation, view.Why = vote.Way, &vote.Count, vote.Why
	}
	return view
}

func (c *Check) newest(samples []float64) (*float64, error) {
	if len(samples) == 0 {
		return nil, errors.New("there is no sample")
	}
	value := samples[len(samples)-1]
	if err := c.Vet(value); err != nil {
		return nil, err
	}
	return &value, nil
}

// winnerOf drops a none where another check of its group has more to say. Then up beats
// none, none beats down, and the larger count wins. It returns nil if no check has voted.
func winnerOf(checks []status.Policy) (winner *status.Policy) {
	order := func(p *status.Policy) []int {
		return []int{slices.Index([]status.Vote{status.VoteDown, status.VoteNone, status.VoteUp}, p.Vote), *p.Recommendation}
	}
	for i := range checks {
		check := &checks[i]
		yields := check.Vote == status.VoteNone && check.CheckGroup != "" && slices.ContainsFunc(checks, func(other status.Policy) bool {
			return other.CheckGroup == check.CheckGroup && (other.Vote == status.VoteUp || other.Vote == status.VoteDown)
		})
		if check.Vote != "" && !yields && (winner == nil || slices.Compare(order(check), order(winner)) > 0) {
			winner = check
		}
	}
	return winner
}
