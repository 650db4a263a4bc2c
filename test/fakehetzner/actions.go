package fakehetzner

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

type action struct {
	id, resource      int64
	command, kind     string
	started, finished time.Time
	fault             *ActionFault
	// after is finished first, and passes its failure on.
	after *action
	// effect is called when the action finishes, with its fault if it fails.
	effect func(*ActionFault)
}

func (x *action) status() string {
	switch {
	case x.finished.IsZero():
		return "running"
	case x.fault != nil:
		return "error"
	}
	return "success"
}

// Finish ends the running actions now, without waiting out their delay: all of them, or those of the given commands.
func (a *API) Finish(commands ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, x := range a.actions {
		if len(commands) == 0 || slices.Contains(commands, x.command) {
			a.finish(x)
		}
	}
}

func (a *API) begin(x *action, delay time.Duration) *action {
	x.id, x.started = a.newID(), time.Now()
	if i := slices.IndexFunc(a.actionFaults, func(f ActionFault) bool { return f.Command == x.command }); i >= 0 {
		x.fault = new(a.actionFaults[i])
		a.actionFaults = slices.Delete(a.actionFaults, i, i+1)
	}
	a.actions = append(a.actions, x)
	time.AfterFunc(delay, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.finish(x)
	})
	return x
}

func (a *API) finish(x *action) {
	if !x.finished.IsZero() || a.life.Err() != nil {
		return
	}
	if x.after != nil {
		a.finish(x.after)
		if x.after.fault != nil {
			x.fault = &ActionFault{Code: "action_failed", Message: "the action before it failed"}
		}
	}
	x.finished = time.Now()
	x.effect(x.fault)
	a.rewire()
}

func (a *API) busy(resource int64) bool {
	return slices.ContainsFunc(a.actions, func(x *action) bool { return x.resource == resource && x.finished.IsZero() })
}

func (a *API) listActions(c call) reply {
	if !c.Query.Has("id") {
		return refuse(http.StatusGone, "deprecated_api_endpoint", "actions can only be listed by ID")
	}
	asked := only(a.actions, func(x *action) bool { return c.allows("id", strconv.FormatInt(x.id, 10)) })
	return reply{http.StatusOK, object{"actions": each(asked, actionJSON)}}
}

func (a *API) listActionsOf(c call) reply {
	return page(c, only(a.actions, func(x *action) bool { return x.resource == c.id && c.allows("status", x.status()) }), actionJSON)
}

func actionJSON(x *action) object {
	body := object{
		"id": x.id, "command": x.command, "status": x.status(), "progress": 0, "started": x.started, "finished": nil,
		"resources": []object{{"id": x.resource, "type": x.kind}}, "error": nil,
	}
	if x.status() != "running" {
		body["progress"], body["finished"] = 100, x.finished
	}
	if x.status() == "error" {
		body["error"] = object{"code": x.fault.Code, "message": x.fault.Message}
	}
	return body
}
