package fleet

import "maps"

// The labels that we put on servers. They outlive the daemon and its state, so
// later releases must go on reading them: give a new meaning a new key.
const (
	// LabelOwner holds the configuration's name.
	LabelOwner = "autoscaled/owner"
	// LabelGroup holds the group's name. A server with both marks is ours.
	LabelGroup = "autoscaled/group"
	// LabelExercise is "true", in place of LabelGroup, on the server that `check --exercise` buys.
	LabelExercise = "autoscaled/exercise"
	// LabelFormat holds MarksFormat. A server without it is read as format 1.
	LabelFormat = "autoscaled/format"
	// LabelLeaving holds the Unix time at which the server was chosen to leave.
	// The value also names that removal in the node's drain meta.
	LabelLeaving = "autoscaled/leaving"
	// LabelRemove repeats LabelLeaving if an operator asked for that removal. Any other value means nothing.
	LabelRemove = "autoscaled/remove"
	// LabelInService is "true" while a server is meant to be in its group's managed balancers.
	LabelInService = "autoscaled/in-service"
	// LabelSpec holds a short hash of each setting that the server was made with.
	LabelSpec = "autoscaled/spec"
	// LabelReplace holds the Unix time at which an operator asked for the server to be replaced.
	LabelReplace = "autoscaled/replace"
	// LabelReplaces holds the ID of the server that this one was bought to replace.
	LabelReplaces = "autoscaled/replaces"
	// LabelCheaper says that its only reason to replace that one is its price.
	LabelCheaper = "autoscaled/cheaper"
	// LabelAlarms, on two servers of a group, repeats what blocks its removals and must outlive the state folder.
	LabelAlarms = "autoscaled/alarms"
	// LabelCrashed is the Stamp of when a server was blamed for crashes, until that is over or an operator has run retry.
	LabelCrashed = "autoscaled/crashed"
	// LabelData holds a short hash of each static host volume on the server that holds data, with dots between them.
	LabelData = "autoscaled/data"
	// LabelKept repeats what keeps a server, for when Nomad has forgotten its node: KeptVolume, KeptCordon or KeptProtection.
	LabelKept      = "autoscaled/kept"
	KeptVolume     = "volume"
	KeptCordon     = "cordon"
	KeptProtection = "protection"
	// LabelProtect keeps a server from being removed, unless its value is "false".
	LabelProtect = "autoscaled/protect"

	// LabelPrefix begins every label of ours.
	LabelPrefix = "autoscaled/"
	// MarksFormat is the version of the labels and of the drain meta.
	MarksFormat = "1"
)

// MetaProtect protects a server when it is "true" in the meta of its node, or of a job on it.
const MetaProtect = "autoscaled.protect"

// Labels are a server's labels, or its tags where the cloud has those.
type Labels map[string]string

const (
	// ExerciseGroup is what a server with LabelExercise is shown and destroyed as. No group can have that name.
	ExerciseGroup = "_exercise"
	// ExerciseAdvice is for such a server that has been left.
	ExerciseAdvice = "`autoscaled destroy " + ExerciseGroup + " --undrained` removes it"
)

// MarksOf returns the labels that make a server one of an owner's group.
func MarksOf(owner, group string) Labels {
	if group == ExerciseGroup {
		return Labels{LabelOwner: owner, LabelExercise: "true"}
	}
	return Labels{LabelOwner: owner, LabelGroup: group}
}

// Group is the reverse of MarksOf.
func (l Labels) Group() string {
	if l[LabelGroup] == "" && l[LabelExercise] == "true" {
		return ExerciseGroup
	}
	return l[LabelGroup]
}

// LabelChange sets and removes some labels, and leaves all others as they are.
type LabelChange struct {
	Set    Labels
	Remove []string
}

// With returns a copy of the labels with the change made.
func (l Labels) With(change LabelChange) Labels {
	changed := make(Labels, len(l)+len(change.Set))
	maps.Copy(changed, l)
	maps.Copy(changed, change.Set)
	for _, key := range change.Remove {
		delete(changed, key)
	}
	return changed
}

// DrainMark is the meta of a drain that we started. It lets a process with no
// memory tell its own drains from an operator's, and find nodes left to purge.
type DrainMark struct {
	Owner    string
	Group    string
	ServerID string
	Location string
	Removal  string // the server's LabelLeaving
}
