package ledger

import (
	"cmp"
	"strings"
	"unique"

	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// job is NAMESPACE/JOB. It is a handle because every sheet repeats the same names.
type job struct{ name unique.Handle[string] }

// otherJobs stands for those that a sheet has no room for. No real job lacks a namespace.
var otherJobs = job{unique.Make("/(other jobs)")}

// jobOf takes each launch of a periodic or parameterized job for its parent.
func jobOf(key fleet.TaskGroupKey) job {
	const longestName = 200
	return job{unique.Make(text.Shorten(cmp.Or(key.Namespace, "default")+"/"+key.Parent().Job, longestName))}
}

func (j job) split() (namespace, id string) {
	namespace, id, _ = strings.Cut(j.name.Value(), "/")
	return namespace, id
}

func (j job) MarshalText() ([]byte, error) { return []byte(j.name.Value()), nil }

func (j *job) UnmarshalText(name []byte) error {
	j.name = unique.Make(string(name))
	return nil
}
