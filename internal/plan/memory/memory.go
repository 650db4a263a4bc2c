// Package memory is the little that cannot be read back from the clouds and
// Nomad. Its JSON form is stored, so later releases must go on reading it.
// Package observe, plan's commit and Record, and operators' commands write it.
package memory

import (
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/policy"
	"autoscaled/internal/status"
)

// Memory is all that is remembered.
type Memory struct {
	// Groups are keyed by name, Jobs by status.JobName, Overrides by either or by ServerPrefix, and Purges by node ID.
	Overrides map[string]Overrides `json:"overrides,omitempty"`
	Groups    map[string]*Group    `json:"groups,omitempty"`
	Jobs      map[string]*Job      `json:"jobs,omitempty"`
	Purges    map[string]Purge     `json:"purges,omitempty"`
	// Reconciles hold back the next change of each balancer.
	Reconciles map[string]Backoff `json:"amends,omitempty"`
	Outages    Outages            `json:"outages,omitzero"`
	Read       Read               `json:"-"`
}

// Read is the last read of Nomad, against which the next shows what has left a node.
type Read struct {
	Cluster *fleet.Nomad
	Census  fleet.Census
}

// EveryGroup is the key of Memory.Overrides whose pause also holds for groups that are added later.
const EveryGroup = "*"

// EveryJob is the key whose pause holds for every job that is not Resumed.
// It is not copied to each, as that of EveryGroup is: a thousand would not fit in a Nomad variable.
const EveryJob = status.JobPrefix + "*"

// ServerPrefix and a server's name are the key of the reason for its protection, which a label cannot hold.
const ServerPrefix = "server/"

// Overrides are an operator's pause and pin of one group or job, or the reason for a server's protection.
type Overrides struct {
	Pause   *status.Override `json:"pause,omitempty"`
	Pin     *status.Override `json:"pin,omitempty"`
	Protect *status.Override `json:"protect,omitempty"`
	// Resumed excepts a job from the pause of EveryJob.
	Resumed bool `json:"resumed,omitempty"`
}

// Group is what is remembered of one group.
type Group struct {
	Policy policy.Memory `json:"policy,omitzero"`
	// Servers are keyed by ID.
	Servers map[string]*Server `json:"servers,omitempty"`
	// Spec is the specification under which the failures and templates below were met.
	Spec   string  `json:"spec,omitempty"`
	Hashes *Hashes `json:"-"`

	Grew     time.Time `json:"grew,omitzero"`
	Changed  time.Time `json:"changed,omitzero"`
	ScaleOut time.Time `json:"scale_out,omitzero"`
	ScaleIn  time.Time `json:"scale_in,omitzero"`

	Creates []Create `json:"orders,omitempty"`
	// Named counts the names given out.
	Named uint64 `json:"named,omitempty"`
	// Unfulfilled is how many servers of the last scale-out were not created. Retrying them ignores the cooldown.
	Unfulfilled int `json:"owed,omitempty"`
	// Refusals are the choices being left alone, the oldest first. Buying is set while creates fail whatever their choice.
	Refusals []Refusal `json:"refusals,omitempty"`
	Buying   Backoff   `json:"buying,omitzero"`
	// InStock is when a choice that the catalog showed as sold out was last bought and proven all the same.
	InStock time.Time `json:"in_stock,omitzero"`

	// JoinFailures counts the new servers that have broken in a row. JoinCause is how the last did, and Lasted how long they worked at most.
	JoinFailures int           `json:"join_failures,omitempty"`
	JoinCause    string        `json:"join_cause,omitempty"`
	Lasted       time.Duration `json:"lasted,omitempty"`
	Joins        Backoff       `json:"joins,omitzero"`
	// FailedJoins are the last of them, the oldest first, but for choices that have worked since.
	FailedJoins []FailedJoin `json:"unjoined,omitempty"`
	// RollStopped says why replacements are no longer bought.
	RollStopped string `json:"roll_stopped,omitempty"`
	// Doubt is set when a create or a new server has failed, until another is proven. Tests holds back the next test server.
	Doubt Doubt   `json:"doubt,omitzero"`
	Tests Backoff `json:"tests,omitzero"`
	// Cleared is when the server was created that last ended a doubt.
	Cleared time.Time `json:"cleared,omitzero"`
	// Crashes are the recent ones. Crashing is the one that has shown new servers to kill allocations.
	Crashes  []Crash `json:"crashes,omitempty"`
	Crashing Crash   `json:"crashing,omitzero"`
	// Wary is until when that keeps each replacement on trial.
	Wary time.Time `json:"wary,omitzero"`
	// Completed are the batch jobs that have lately completed on its servers, the oldest first. Watched is when Nomad was first read with this memory.
	Completed []Run     `json:"completed,omitempty"`
	Watched   time.Time `json:"watched,omitzero"`
	// Drivers has when each task driver was last in use.
	Drivers map[string]time.Time `json:"drivers,omitempty"`
	// Sizes has when an allocation of so many MB last ran.
	Sizes map[int]time.Time `json:"sizes,omitempty"`
	// Volumes has what is known of each static host volume on its servers.
	Volumes map[string]VolumeOrigin `json:"volumes,omitempty"`

	// Outage is since when too many servers are lost, and ChecksFailing since when all members of a balancer fail.
	Outage        time.Time `json:"outage,omitzero"`
	ChecksFailing time.Time `json:"checks_failing,omitzero"`
	LastOutage    Span      `json:"last_outage,omitzero"`
	// OffDeleted is when a server that was off was last deleted during the outage.
	OffDeleted time.Time `json:"off_deleted,omitzero"`
	// Checked are the task groups that the balancers may be checking, and CheckedAt when all of them were last wanted.
	Checked   []fleet.TaskGroupKey `json:"checked,omitempty"`
	CheckedAt time.Time            `json:"checked_at,omitzero"`
	// Stopped is when one of them was last seen stopped, or scaled to zero.
	Stopped time.Time `json:"stopped,omitzero"`
	// Short is since when fewer than ShortOf servers work, and Rose since when even more are wanted.
	// Unbought is since when pending allocations ask for more.
	Short    time.Time `json:"short,omitzero"`
	ShortOf  int       `json:"short_of,omitempty"`
	Rose     time.Time `json:"rose,omitzero"`
	Unbought time.Time `json:"unbought,omitzero"`

	// Held says that the last pass could not grow it, for a cause that lasts.
	Held bool `json:"held,omitempty"`

	// Swapped is when a cheaper replacement was last asked for, and Downsized a smaller one. Swaps holds back the next after one has failed.
	Swapped   time.Time `json:"swapped,omitzero"`
	Downsized time.Time `json:"downsized,omitzero"`
	Swaps     Backoff   `json:"swaps,omitzero"`
	// Peak is the largest size of about the last week, and PeakAt when it last had that.
	Peak   int       `json:"peak,omitempty"`
	PeakAt time.Time `json:"peak_at,omitzero"`

	// Removals are how long the last few took, from mark to delete.
	Removals  []time.Duration `json:"removals,omitempty"`
	Cancelled Cancelled       `json:"cancelled,omitzero"`
	// Surplus is since when surplus servers wait for their paid hour, and none has left.
	Surplus time.Time `json:"surplus,omitzero"`
	// Cured is when surplus servers last left after a break, in the hope that it would not recur.
	Cured time.Time `json:"cured,omitzero"`
	// Blocked is since when each guard has refused a removal.
	Blocked map[string]time.Time `json:"blocked,omitempty"`
	// Marking is set while servers cannot be marked, or their nodes made ineligible.
	Marking Backoff `json:"retiring,omitzero"`

	// Resizing holds back a cluster's next resize; ResizeTo is the size asked for, until its outcome is known.
	Resizing Backoff `json:"resizing,omitzero"`
	ResizeTo int     `json:"resize_to,omitempty"`
	// ResizeDown says that the last resize was to remove workers; ResizeFaultSeen, that its failure has been counted.
	ResizeDown      bool `json:"resize_down,omitempty"`
	ResizeFaultSeen bool `json:"resize_fault_seen,omitempty"`

	// Templates are keyed by server type, and the Datacenters that the nodes registered in by location.
	Templates   map[string]*Template `json:"lessons,omitempty"`
	Datacenters map[string]string    `json:"datacenters,omitempty"`
	// Retried is when an operator last cleared the refusals. Older servers are no witnesses of a template.
	Retried time.Time `json:"retried,omitzero"`
	Offers  []Offer   `json:"offers,omitempty"`
	// Waived is when an operator last ran retry, which also ends waits that are there for safety. Resume does not.
	Waived time.Time `json:"waived,omitzero"`
}

// Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Extend makes it last until now, or begin now if it ended more than gap ago, and returns its length.
func (s *Span) Extend(now time.Time, gap time.Duration) time.Duration {
	if now.Sub(s.To) > gap {
		s.From = now
	}
	s.To = now
	return now.Sub(s.From)
}

// Hashes are those of a group's settings, worked out once for each configuration and catalog.
type Hashes struct {
	Group   *config.Group
	Catalog *fleet.Catalog
	// Labels are the values of fleet.LabelSpec for what is on sale, and Shared is the part that all of them have.
	Labels map[fleet.Choice]string
	Shared string
}

// Create is a pending create: one that the cloud's listing may not show yet.
type Create struct {
	Name string `json:"name"`
	fleet.Choice
	// ID is set once the server is known to have been made.
	ID       string    `json:"id,omitempty"`
	Replaces string    `json:"replaces,omitempty"`
	Cheaper  bool      `json:"cheaper,omitempty"`
	Placed   time.Time `json:"placed"`
	// Sent is when the last attempt was made that may have gone through.
	Sent  time.Time `json:"sent"`
	Retry Backoff   `json:"retry,omitzero"`
}

// Refusal is a choice that the cloud would not sell.
type Refusal struct {
	fleet.Choice
	Kind  fleet.ErrorKind `json:"kind"`
	Error string          `json:"error"`
	At    time.Time       `json:"at"`
	// Belated says that the create was accepted first, so only a server that runs shows that the choice works again.
	Belated bool `json:"belated,omitempty"`
	// Full says that the cause is a limit of the group's own, such as its placement group.
	Full bool `json:"full,omitempty"`
}

// FailedJoin is a new server that broke.
type FailedJoin struct {
	fleet.Choice
	At time.Time `json:"at"`
}

// Doubt is why the next server may be of no use, as a clause. At is when that last happened.
type Doubt struct {
	Why   string    `json:"why"`
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
	// Spec is the group's when a new server first raised it; empty if anything else has.
	Spec string `json:"spec,omitempty"`
}

// Crash is an allocation that has stopped running by itself.
type Crash struct {
	Key    fleet.TaskGroupKey `json:"key"`
	Server string             `json:"server,omitempty"`
	Alloc  string             `json:"alloc,omitempty"`
	At     time.Time          `json:"at"`
	// Suspect says that it was on a new server.
	Suspect bool `json:"suspect,omitempty"`
}

// Cancelled is the last removal that had to be cancelled, and the rest that follows it.
type Cancelled struct {
	Why   string        `json:"why"`
	Until time.Time     `json:"until"`
	Pause time.Duration `json:"pause,omitempty"`
	// Cluster is a hash of the nodes and jobs, if the cause was that allocations found no place.
	Cluster uint64 `json:"cluster,string"`
	// Server is its ID, and Undo says that it was a replacement.
	Server string `json:"server,omitempty"`
	Undo   bool   `json:"undo,omitempty"`
}

// Template is what the nodes of one type have turned out to be. It is never changed, only replaced.
type Template struct {
	Shape    fit.Shape `json:"shape"`
	Location string    `json:"location"`
	// At is when such a node was last seen, and Created when the newest of their servers was.
	At      time.Time `json:"at"`
	Created time.Time `json:"created,omitzero"`
	// Witnesses are the IDs of up to two servers, of the present settings, on whose word it rests.
	Witnesses []string `json:"witnesses,omitempty"`
}

// Offer is an empty server that pending allocations could run on, and have not.
type Offer struct {
	Key     fleet.TaskGroupKey `json:"work"`
	Version uint64             `json:"version"`
	Count   int                `json:"copies"`
	Server  string             `json:"server"`
	// Since is when it was made or, once NotPlaced, when such a server was last there.
	Since time.Time `json:"since"`
	// NotPlaced says that it has had time enough, and Confirmed that a second server has fared no better.
	NotPlaced bool `json:"spurned,omitempty"`
	Confirmed bool `json:"confirmed,omitempty"`
	// Blind says that the server may have had allocations that the token could not see.
	Blind bool `json:"blind,omitempty"`
}

// Purge is a node whose server is gone.
type Purge struct {
	Group    string `json:"group"`
	ServerID string `json:"server_id"`
	Server   string `json:"server"`
	Location string `json:"location"`
	// Deleted says that we deleted the server, so the node need not be seen down first.
	Deleted bool    `json:"deleted,omitempty"`
	Retry   Backoff `json:"retry,omitzero"`
}

// VolumeOrigin has when the newest server was created that came with a host volume, and when one was last known to lack it.
type VolumeOrigin struct {
	Came   time.Time `json:"came,omitzero"`
	Lacked time.Time `json:"lacked,omitzero"`
}

// Added reports whether the volume does not come with a new server, so that someone has added it.
func (o VolumeOrigin) Added() bool { return o.Lacked.After(o.Came) }
