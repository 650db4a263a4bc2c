package policy

import (
	"fmt"
	"math"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/text"
)

// Steering is the headroom of a demand policy with max_unserved, and what it is steered by. Demand is in full servers.
type Steering struct {
	// Aim is the share that it is steered to; zero before the first reading.
	Aim float64 `json:"aim"`
	// Spare is the headroom, in square roots of the demand.
	Spare float64 `json:"spare"`
	// Usual is the demand of an hour, over the last week or the Hours that have been seen.
	Usual float64 `json:"usual,omitempty"`
	Hours int     `json:"hours,omitempty"`
	// Clock is how much of the present hour has been counted. Hour is its demand, and All that since the aim was set.
	Clock time.Duration `json:"clock,omitempty"`
	Hour  Served        `json:"hour,omitzero"`
	All   Served        `json:"all,omitzero"`
	// Last is the rate of the last evaluation, which holds until the next; nil while it stands still.
	Last *Served `json:"-"`
}

// Served is demand, and the part of it that was not served.
type Served struct {
	Demand   float64 `json:"demand"`
	Unserved float64 `json:"unserved"`
}

func (s *Served) add(rate *Served, d time.Duration) {
	s.Demand, s.Unserved = s.Demand+rate.Demand*d.Hours(), s.Unserved+rate.Unserved*d.Hours()
}

// steered recommends the demand and its headroom. Random load swings by its square root, so the headroom grows with that.
func steered(rules Rules, policy *config.Policy, value float64, in Input, s *Steering) opinion {
	demand := value / policy.PerServer
	if s.Aim == 0 {
		s.Spare = 1
	}
	if s.Aim != policy.MaxUnserved {
		s.Aim, s.All = policy.MaxUnserved, Served{}
	}
	s.count(in.Elapsed)
	s.Last = nil
	// More headroom could not have served what is above max, or what is lost while the size is not ours to choose.
	if !in.Held && in.Pin == nil {
		servable := min(demand, float64(in.Max))
		s.Last = &Served{servable, max(0, servable-float64(in.Serving+in.Extra))}
	}

	const leastDemand = 0.1
	headroom, unserved := 0.0, 0.0
	if demand > 0 { // or the group could never go to zero
		headroom = s.Spare * math.Sqrt(max(demand, leastDemand))
	}
	if s.All.Demand > 0 {
		unserved = s.All.Unserved / s.All.Demand
	}
	view := recommend(RoundUp(demand+headroom), "reads %s, which needs %d: %s %s for the load and %s spare; %s of the load was unserved so far, and the goal is %s",
		text.Number(value), RoundUp(demand+headroom), text.Number(demand), rules.words.units, text.Number(headroom), percent(unserved), percent(s.Aim))
	view.Headroom, view.UnservedShare = &headroom, &unserved
	return view
}

func percent(share float64) string { return fmt.Sprintf("%.3g%%", math.Round(share*1e5)/1e3) }

func (s *Steering) count(elapsed time.Duration) {
	if s.Last == nil {
		return
	}
	s.Hour.add(s.Last, elapsed)
	s.All.add(s.Last, elapsed)
	s.Clock += elapsed
	if s.Clock >= time.Hour {
		s.steer()
		s.Clock, s.Hour = 0, Served{}
	}
}

// steer changes the headroom by a percent for each hour's allowance that the last hour was over or under.
// So a bad hour counts in full, and it takes many good ones to make up for it.
func (s *Steering) steer() {
	const (
		week, gain, worstHour = 168, 0.01, 100
		// The offset lets the headroom reach zero, and leave it.
		offset, mostSpare = 0.5, 8
	)
	s.Hours = min(s.Hours+1, week)
	s.Usual += (s.Hour.Demand - s.Usual) / float64(s.Hours)
	if s.Usual > 0 {
		excess := (s.Hour.Unserved - s.Aim*s.Hour.Demand) / (s.Aim * s.Usual)
		s.Spare = min(max((s.Spare+offset)*math.Exp(gain*min(excess, worstHour))-offset, 0), mostSpare)
	}
}
