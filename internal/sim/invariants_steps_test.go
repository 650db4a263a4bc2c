package sim

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// secret is in the user data of every group in these tests.
const secret = "hunter2-join-token"

// stepped checks what no single write shows.
func (k *checker) stepped(due time.Time) {
	k.follow()
	w := k.world
	if due.Sub(w.now) > w.config.Interval {
		k.fail(nothingWaits, "the next step is %s away", due.Sub(w.now))
	}
	for _, t := range k.process.launched {
		if t.Timeout <= 0 {
			k.fail(nothingWaits, "a task has no timeout")
		}
	}
	for _, node := range w.Nomad.nodes {
		if node.drain != nil {
			k.watchDrain(node)
		}
	}
	const reportEvery = 50
	k.steps++
	if k.steps%reportEvery == 0 {
		k.checkReport(k.runner.Report())
	}
}

// watchDrain wants our drain cancelled soon after its allocations find no place, unless failures may be delaying the scaler.
func (k *checker) watchDrain(node *Node) {
	const retried, noticed = 10 * time.Minute, 2 * time.Minute
	d, now := k.about(node.Machine), k.world.now
	if !d.lacksAnAllocation() {
		d.unplaced = time.Time{}
	} else if d.unplaced.IsZero() {
		d.unplaced = now
	}
	stalled := node.draining() && node.drain.Mark != (fleet.DrainMark{}) && d.claimed.IsZero() && k.blinded.IsZero() &&
		node.status == fleet.NodeReady && slices.ContainsFunc(node.allocs, func(a *alloc) bool {
		return a.job.Type == fleet.Service && !a.stopping && a.job.missing() > 0
	})
	switch {
	case !stalled:
		d.stalled = time.Time{}
	case d.stalled.IsZero():
		d.stalled = now
	case now.Sub(later(d.stalled, k.disturbed.Add(retried))) > noticed+2*k.world.config.Interval:
		k.fail(noWorkLost, "the drain of %s goes on though its allocations have had no place for %s", node.Machine.Name, now.Sub(d.stalled))
	}
}

func (d *history) lacksAnAllocation() bool {
	return slices.ContainsFunc(d.displaced, func(j *job) bool { return j.missing() > 0 })
}

func (k *checker) heard(event status.Event) {
	k.story.heard(event)
	if event.Message == "" || strings.Contains(event.Message, "%!") {
		k.fail(hasReason, "an event has no readable message: %+v", event)
	}
	if strings.Contains(event.Message, secret) {
		k.fail(secretsKept, "an event shows user data: %s", event.Message)
	}
}

func (k *checker) checkReport(report *status.Report) {
	k.checkJobs(report)
	for _, group := range report.Groups {
		if group.Reason == "" || len(group.Reason) > 160 || strings.Contains(group.Reason, "%!") {
			k.fail(hasReason, "the group %s has the reason %q", group.Name, group.Reason)
		}
		for _, action := range group.Actions {
			if action.Reason == "" {
				k.fail(hasReason, "%s of %s has no reason", action.Kind, action.Server)
			}
		}
		for _, limit := range group.LimitedBy {
			// The word max also stands for max_servers.
			explains := func(h status.Blocker) bool {
				return strings.HasPrefix(string(h.Limit), string(limit)) && h.Detail != ""
			}
			if !slices.ContainsFunc(group.Blockers, explains) {
				k.fail(hasReason, "nothing explains why %s is limited by %s", group.Name, limit)
			}
		}
	}
}

// close checks the last report, also as scripts get it.
func (k *checker) close() {
	if !k.runner.Running() {
		return
	}
	report := k.runner.Report()
	k.checkReport(report)
	encoded, err := json.Marshal(report)
	if err != nil {
		k.fail(hasReason, "the report cannot be encoded: %v", err)
	}
	k.keepSecrets("the report", encoded)
}

func (k *checker) keepSecrets(where string, data []byte) {
	if bytes.Contains(data, []byte(secret)) {
		k.fail(secretsKept, "%s holds user data", where)
	}
}
