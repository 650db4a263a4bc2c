package fakecloudstack

import (
	"maps"
	"time"
)

// job is an asynchronous command. Its steps may be nil.
type job struct {
	class   string
	machine string // the only kind of instance that every release names
	takes   time.Duration
	// begin is what shows while it runs. End does the rest, and undo follows a failure.
	begin func() *problem
	end   func() (object, *problem)
	undo  func()

	id           string
	created      time.Time
	begun, ended bool
	injected     *problem
	result       object
	failure      *problem
}

// submit accepts a job, and returns the reply.
func (a *API) submit(r Request, j *job) (object, *problem) {
	j.id, j.created, j.injected = a.newID(), a.now(), a.jobFaultFor(r.Path)
	a.jobs = append(a.jobs, j)
	switch {
	case a.settings.Queued:
	case j.takes == 0:
		j.finish()
	default:
		j.start()
		time.AfterFunc(j.takes, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			if !a.closed {
				j.finish()
			}
		})
	}
	return object{"jobid": j.id}, nil
}

func (j *job) start() {
	if !j.begun && j.injected == nil && j.begin != nil {
		j.failure = j.begin()
		j.ended = j.failure != nil
	}
	j.begun = true
}

func (j *job) finish() {
	j.start()
	if j.ended {
		return
	}
	j.ended, j.failure = true, j.injected
	if j.failure == nil {
		j.result, j.failure = j.end()
	}
	if j.failure != nil && j.undo != nil {
		j.undo()
	}
}

// Finish ends every job now, in order.
func (a *API) Finish() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, j := range a.jobs {
		j.finish()
	}
}

// PurgeJobs forgets every job, as the server does with old ones.
func (a *API) PurgeJobs() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.jobs = nil
}

func (j *job) json() object {
	row := object{
		"jobid": j.id, "cmd": "org.apache.cloudstack.api.command.user." + j.class, "created": j.created.Format(timeLayout),
		"jobstatus": 0, "jobprocstatus": 0, "jobresultcode": 0,
	}
	if j.machine != "" {
		row["jobinstancetype"], row["jobinstanceid"] = "VirtualMachine", j.machine
	}
	switch {
	case j.failure != nil:
		maps.Copy(row, object{"jobstatus": 2, "jobresultcode": 530, "jobresulttype": "object", "jobresult": j.failure.body()})
	case j.ended:
		maps.Copy(row, object{"jobstatus": 1, "jobresulttype": "object", "jobresult": j.result})
	}
	return row
}

func (a *API) listJobs(r Request) (object, *problem) {
	var rows []object
	for _, j := range a.jobs {
		if !j.ended {
			rows = append(rows, j.json())
		}
	}
	return page(r, "asyncjobs", rows)
}

func (a *API) queryJob(r Request) (object, *problem) {
	if j := first(a.jobs, func(j *job) bool { return j.id == r.Query.Get("jobid") }); j != nil {
		return j.json(), nil
	}
	return nil, noEntity(r, "jobid")
}

func success() (object, *problem) { return object{"success": true}, nil }
