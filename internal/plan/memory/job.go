package memory

import (
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/policy"
	"autoscaled/internal/policy/block"
)

// Job is what is remembered of one task group. Its cooldowns are not: those are in Nomad's scaling events.
type Job struct {
	// Count and Event are its count and the time of its newest scaling event, as last seen.
	Count int       `json:"count"`
	Event time.Time `json:"event,omitzero"`
	// Skew is how far Nomad's clock was ahead of ours at that event.
	Skew time.Duration `json:"skew,omitempty"`
	// Restore is the count that a redeploy has lowered. It is given up at RestoreBy.
	Restore   int       `json:"restore,omitempty"`
	RestoreBy time.Time `json:"restore_by,omitzero"`

	Policy policy.Memory `json:"policy,omitzero"`
	// Backoff holds back the next scale call. Retried is when an operator last cleared it.
	Backoff Backoff   `json:"backoff,omitzero"`
	Retried time.Time `json:"retried,omitzero"`
	// Short is since when fewer than ShortOf allocations are ready.
	Short   time.Time `json:"short,omitzero"`
	ShortOf int       `json:"short_of,omitempty"`
	// Surplus is for how long a scale-in has been refused, and Down when none was left of the allocations that had been ready.
	Surplus time.Duration `json:"surplus,omitempty"`
	Down    Outage        `json:"down,omitzero"`
	// Gap is when one of its queries had last been failing for a minute.
	Gap time.Time `json:"gap,omitzero"`

	Watch Watch  `json:"-"`
	Block Parsed `json:"-"`
}

// Watch is what this process has seen of a task group.
type Watch struct {
	// Seen is when its count last was, and Locked when its job last had an active deployment.
	Seen, Locked time.Time
	// ReadyFrom has, by ID, when each running allocation was or will be ready, and Ready counts those that are.
	ReadyFrom map[string]time.Time
	Ready     int
	// Most is the most that have been ready at this Count.
	Most, Count int
	// Grew is when Most last rose, and Changed when an allocation last became or ceased to be ready.
	Grew, Changed time.Time
	// Crashed is when an allocation last waited to be rescheduled.
	Crashed time.Time
	// Yielding is for how long a raise has left the free room to other allocations.
	Yielding Span
	// Held says that the last pass could not raise its count, for a cause that lasts.
	Held bool
}

// Outage is a time whose readings say nothing of the load.
type Outage struct {
	Span
	// Rest is for how long no job shrinks after it, if it soon followed another.
	Rest time.Duration `json:"rest,omitempty"`
}

// Outages is what is remembered for all jobs.
type Outages struct {
	Last Outage `json:"last,omitzero"`
	// Moved is when a drain of ours last had a service down, and Service names that.
	Moved   time.Time `json:"moved,omitzero"`
	Service string    `json:"service,omitempty"`
	// Watched is the time of the last pass.
	Watched time.Time `json:"watched"`
}

// Parsed is a scaling block, read once for each text and configuration.
type Parsed struct {
	Source fleet.ScalingBlock
	Config *config.Config
	Block  *block.Block
	Err    error
}
