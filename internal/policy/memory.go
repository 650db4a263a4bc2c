package policy

import (
	"time"

	"autoscaled/internal/config"
)

// Memory is what one group's policies keep between evaluations. The zero value is none.
type Memory struct {
	At time.Time `json:"at,omitzero"`
	// Level is the size to restore when servers are lost while a policy blocks scale-in.
	Level    int               `json:"level,omitempty"`
	Hold     Hold              `json:"hold,omitzero"`
	Policies map[string]Recall `json:"policies,omitempty"`
}

// Recall is what one policy remembers.
type Recall struct {
	FailingSince time.Time `json:"failing_since,omitzero"`
	// Ceiling is a ceiling's last good value.
	Ceiling *int `json:"ceiling,omitempty"`
	// Breach and Step belong to a threshold.
	Breach Breach `json:"breach,omitzero"`
	Step   Step   `json:"step,omitzero"`
	// Steering belongs to a demand with max_unserved.
	Steering Steering `json:"steering,omitzero"`
}

// A memory may be saved a minute late, so only a longer gap shows that nobody was watching.
const longestGap = 90 * time.Second

// renewed returns a copy to change, without what has been removed from the configuration or is too old to trust.
func (m Memory) renewed(rules Rules, in Input) Memory {
	gap := in.Now.Sub(m.At)
	interrupted := gap > longestGap+in.Elapsed || gap < 0

	policies := make(map[string]Recall, len(rules.Policies))
	for _, policy := range rules.Policies {
		recall := m.Policies[policy.Name]
		if interrupted {
			recall.Breach = Breach{}
		} else if recall.Breach.Side == below {
			recall.Breach.Since = recall.Breach.Since.Add(max(0, gap-in.Elapsed)) // its hold stands still when the others' does
		}
		if m.At.IsZero() && in.Arriving > 0 && policy.Kind == config.Threshold {
			// These may be a step that was forgotten, which must not be taken twice.
			recall.Step = Step{Side: above, From: in.Serving, To: in.Size}
		}
		policies[policy.Name] = recall
	}

	if m.At.IsZero() || interrupted && gap > rules.Hold {
		// The lost servers may have been replaced already, so they count only as far as the size before is known.
		m.Level = in.Size + min(in.Lost, max(0, max(m.Level, in.BeforeOutage)-in.Size))
		m.Hold = Hold{Peaks: []Peak{{Size: in.Size + in.Lost}}}
	}
	m.At, m.Policies = in.Now, policies
	return m
}

// Resized notes that the evaluation which gave the verdict took the group's size from before to after.
func (m *Memory) Resized(verdict *Verdict, before, after int) {
	switch {
	case after < before:
		m.Level = after
	case !verdict.blocksScaleIn || after > before:
		m.Level = max(after, min(m.Level, verdict.Wanted))
	default:
		// A node that an operator marks eligible does not raise the level, or each cordon would buy a server for good.
		m.Level = min(m.Level, verdict.Wanted)
	}
}
