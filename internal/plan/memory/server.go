package memory

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// Server is what is remembered of one server. Its phase is derived afresh each time; the last is kept only to notice a change.
type Server struct {
	Name     string      `json:"name"`
	Location string      `json:"location"`
	Node     string      `json:"node,omitempty"`
	Phase    fleet.Phase `json:"phase,omitempty"`
	Since    time.Time   `json:"since,omitzero"`
	Joined   bool        `json:"joined,omitempty"`
	// Volume names a host volume with data that its node had when last seen, and Protected its meta. Nomad forgets a node that stays down.
	Volume    string `json:"volume,omitempty"`
	Protected bool   `json:"protected,omitempty"`
	// Static are the writable static host volumes that its node had when last seen. Data has a digest of each that holds data.
	Static []string `json:"static,omitempty"`
	Data   []string `json:"data,omitempty"`
	// Protectors are the protected jobs that it has run, and that are not known to do without it.
	Protectors []fleet.TaskGroupKey `json:"protectors,omitempty"`
	// Eligible and LastDrain are its node's, as last seen. Shutdown is when it drained itself, having been eligible.
	Eligible  bool      `json:"eligible,omitempty"`
	LastDrain time.Time `json:"last_drain,omitzero"`
	Shutdown  time.Time `json:"shutdown,omitzero"`

	// New is its choice, from when we see it arrive, or find it in its first hour, until it has passed and is so old that a break says nothing of its settings.
	New fleet.Choice `json:"new,omitzero"`
	// Passed says that it has ended the count of failed joins, and Counted that it has added to it or stopped a roll.
	Passed    bool `json:"passed,omitempty"`
	Counted   bool `json:"counted,omitempty"`
	WasProven bool `json:"was_proven,omitempty"`
	// Working is since when it works without a break, Worked how long its last such run was, and Broke when it last did not.
	Working time.Time     `json:"working,omitzero"`
	Worked  time.Duration `json:"worked,omitempty"`
	Broke   time.Time     `json:"broke,omitzero"`
	// FellShort says that it had a shortfall when it was last compared with the others, and LastShort when it last had.
	FellShort bool      `json:"fell_short,omitempty"`
	LastShort time.Time `json:"last_short,omitzero"`
	// Drivers are those that its node had at DriversSeen. One that goes down stays among them for join_timeout.
	Drivers     []string  `json:"-"`
	DriversSeen time.Time `json:"-"`
	// Lapses counts how often it has broken or fallen short while it was new. Once may be a reboot.
	Lapses int `json:"lapses,omitempty"`
	// Awaited is for how long, of the time in which we could see, it has served and not yet passed its checks.
	Awaited time.Duration `json:"awaited,omitempty"`
	// Lacks is something that its peers' nodes have, and that allocations have waited for.
	Lacks string `json:"lacks,omitempty"`

	// Waited is for how long, of the time in which we could see, Failure has lasted.
	Failure Failure       `json:"trouble,omitempty"`
	Waited  time.Duration `json:"waited,omitempty"`
	// Down is when it last had a Failure, having joined.
	Down time.Time `json:"down,omitzero"`
	// Excused says that an operator has asked for the repair of its group, and Condemned for its own.
	Excused   bool `json:"excused,omitempty"`
	Condemned bool `json:"condemned,omitempty"`
	// Sick says that it did not work when it was last chosen to leave.
	Sick bool `json:"sick,omitempty"`
	// PassedOver holds back its next replacement, since the last could not take its allocations.
	PassedOver Backoff `json:"passed_over,omitzero"`
	// Oversized is since when a smaller and cheaper server, of choice OversizedFor, could have done its work.
	Oversized    time.Time    `json:"oversized,omitzero"`
	OversizedFor fleet.Choice `json:"oversized_for,omitzero"`
	// Left are the services that have left it, and are not whole again.
	Left []Left `json:"left,omitempty"`
	// Killed is when it was last blamed for a crash. Sound is for how long a service has been healthy on it since.
	Killed time.Time     `json:"killed,omitzero"`
	Sound  time.Duration `json:"sound,omitempty"`
	// Flawed is since when it is faulty, is blamed for the present crashes, or is new and lacks a task driver that older servers have.
	Flawed time.Time `json:"flawed,omitzero"`
	// Drifted is when its settings were last not the present ones.
	Drifted time.Time `json:"drifted,omitzero"`
	// System is what this process has seen of the system jobs on its node.
	System []SystemJob `json:"-"`
	// Completed are the last few batch jobs that have completed on it, and FailedRuns those that have only failed there.
	Completed  []Run `json:"completed,omitempty"`
	FailedRuns []Run `json:"failed_runs,omitempty"`
	// Answered is when a balancer last called it healthy.
	Answered time.Time `json:"answered,omitzero"`
	// Spared is since when it passes without one of its group's Checked.
	Spared time.Time `json:"-"`
	// Waiting are the services that were pending when it was last chosen to leave, and that its node is of no use to.
	Waiting []fleet.TaskGroupKey `json:"waiting,omitempty"`

	Departure   Departure `json:"departure,omitzero"`
	DeleteAsked time.Time `json:"delete_asked,omitzero"`
	// Backoff holds back the next action of kind Failed.
	Failed  status.ActionKind `json:"failed,omitempty"`
	Backoff Backoff           `json:"setback,omitzero"`
}

// Left is a service that has left a server, with how many healthy allocations it had in all.
type Left struct {
	Key     fleet.TaskGroupKey `json:"key"`
	Healthy int                `json:"healthy"`
	At      time.Time          `json:"at"`
	// Drained says that our own drain took it off.
	Drained bool `json:"drained,omitempty"`
}

// Run is a batch job, with those that it launches, and when something was last seen of it.
type Run struct {
	Key fleet.TaskGroupKey `json:"key"`
	At  time.Time          `json:"at"`
	// Blamed says that it has failed so often that the server is at fault.
	Blamed bool `json:"blamed,omitempty"`
}

// SystemJob is a system job on one node. Stalled is when its allocation last did not run, and Steady when it last had for a while.
type SystemJob struct {
	Key             fleet.TaskGroupKey
	Stalled, Steady time.Time
}

// SystemJob returns what has been seen of it; zero with nothing.
func (s *Server) SystemJob(key fleet.TaskGroupKey) SystemJob {
	if i := slices.IndexFunc(s.System, func(job SystemJob) bool { return job.Key == key }); i >= 0 {
		return s.System[i]
	}
	return SystemJob{Key: key}
}

// IsNew reports whether it arrived so lately that a break speaks against the next server too.
func (s *Server) IsNew() bool { return s.New != fleet.Choice{} }

// Kills reports whether it has been blamed for crashes, and has not shown that to be wrong.
func (s *Server) Kills() bool { return !s.Killed.IsZero() }

// Failing reports whether the last action of that kind ended in an error.
func (s *Server) Failing(kind status.ActionKind) bool {
	return s.Failed == kind && s.Backoff.Error != ""
}

// Failure is what keeps a server from serving.
type Failure string

// The failures.
const (
	// Late: it has no node yet, which is normal until join_timeout. Ineligible: nor is a node that was never eligible.
	Late       Failure = "late"
	Ineligible Failure = "ineligible"
	// Rebooted: its node drained itself at a shutdown, and is ineligible for that alone.
	Rebooted     Failure = "rebooted"
	CreateFailed Failure = "stillborn"
	Off          Failure = "off"
	// Down: its node is down, or has vanished. Disconnected: Nomad itself waits for its node, and so do we.
	Down         Failure = "down"
	Disconnected Failure = "disconnected"
)

// Departure is how far one removal has come.
type Departure struct {
	Removal string `json:"removal"`
	// Deregistered is when it was first seen outside all of its balancers, Empty when first seen drained and empty.
	Deregistered time.Time `json:"evicted,omitzero"`
	Empty        time.Time `json:"empty,omitzero"`
	// Grace is that of a balancer that it was taken out of, and that its group no longer lists.
	Grace time.Duration `json:"grace,omitempty"`
	// Idle is since when its drain has been running with nothing left to move, and Resent says that it was sent again.
	Idle   time.Time `json:"idle,omitzero"`
	Resent bool      `json:"nudged,omitempty"`
	// Carried are the services that its drain had to move; nil when that is not known.
	Carried []fleet.TaskGroupKey `json:"carried"`
	// Deadline is the one that its drain was started with, which a reload does not change.
	Deadline time.Duration `json:"deadline,omitempty"`
	// Delayed says that it waited for something unusual, so its duration teaches nothing.
	Delayed bool `json:"delayed,omitempty"`
}
