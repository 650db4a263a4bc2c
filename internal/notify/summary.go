package notify

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"autoscaled/internal/config"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
	"autoscaled/internal/ui/describe"
)

// section is lines of one kind; noun counts those that there is no room for.
type section struct {
	noun  string
	lines []string
}

// summarize words the events, with one line for all that are alike.
func summarize(events []status.Event) []section {
	var open, resolved []string
	for _, alike := range fold(events, config.TopicProblems) {
		last := &alike[len(alike)-1]
		detail := subject(last) + strings.TrimPrefix(last.Message, "resolved: ")
		if len(alike) > 2 {
			detail += fmt.Sprintf(" (it began or ended %d times)", len(alike))
		}
		if last.Outcome == status.Failed {
			open = append(open, "PROBLEM: "+detail)
		} else {
			resolved = append(resolved, "Resolved: "+detail)
		}
	}
	lines := func(topic config.Topic, line func([]status.Event) string) (lines []string) {
		for _, alike := range fold(events, topic) {
			lines = append(lines, line(alike))
		}
		return lines
	}
	return []section{
		{"problem", open},
		{"resolved problem", resolved},
		{"command", lines(config.TopicCommands, commandLine)},
		{"server change", lines(config.TopicServers, serverLine)},
		{"job change", lines(config.TopicJobs, lastLine)},
		{"failure", lines(config.TopicFailures, lastLine)},
	}
}

// fold returns a topic's events in sets that share a line, in the order of their first events.
func fold(events []status.Event, of config.Topic) (sets [][]status.Event) {
	type likeness struct {
		group, job, text string
		action           status.ActionKind
	}
	index := map[likeness]int{}
	for i, e := range events {
		if topic(&e) != of {
			continue
		}
		key := likeness{group: e.Group, job: e.Job, action: e.Action}
		switch of {
		case config.TopicProblems:
			key.text = cmp.Or(e.Problem, strings.TrimPrefix(e.Message, "resolved: "))
		case config.TopicCommands:
			key.text = fmt.Sprint(i) // their order matters, so none are folded
		case config.TopicServers:
			key.text = gist(&e)
		}
		if _, ok := index[key]; !ok {
			index[key], sets = len(sets), append(sets, nil)
		}
		sets[index[key]] = append(sets[index[key]], e)
	}
	return sets
}

var (
	figure      = regexp.MustCompile(`\d`)
	namesItsJob = regexp.MustCompile(`^it (is for|runs|ran) jobs? `)
)

// reason returns what follows the deed in an action's message, without the jobs: a line names those of all its servers.
func reason(e *status.Event) string {
	_, why, _ := strings.Cut(e.Message, ": ")
	return strings.Join(slices.DeleteFunc(strings.Split(why, "; "), namesItsJob.MatchString), "; ")
}

// gist is a reason without its figures and names of servers.
func gist(e *status.Event) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(reason(e)), func(word string) bool {
		return figure.MatchString(word) || strings.HasPrefix(word, e.Group+"-")
	}), " ")
}

func subject(e *status.Event) string {
	switch {
	case e.Group != "":
		return "Group " + e.Group + ": "
	case e.Job != "":
		key := status.JobKey(e.Job)
		if key.Name != "" && key.Name != key.Job {
			return "Job " + jobID(e.Job) + ", task group " + key.Name + ": "
		}
		return "Job " + jobID(e.Job) + ": "
	}
	return ""
}

func jobID(name string) string {
	key := status.JobKey(name)
	return strings.TrimPrefix(key.Namespace+"/"+key.Job, "default/")
}

func commandLine(alike []status.Event) string {
	if e := &alike[0]; e.By != "" {
		return "Command by " + e.By + ": " + e.Message
	}
	return "Command: " + alike[0].Message
}

func lastLine(alike []status.Event) string {
	last := &alike[len(alike)-1]
	if len(alike) > 1 {
		return fmt.Sprintf("%s%s (the last of %d)", subject(last), last.Message, len(alike))
	}
	return subject(last) + last.Message
}

func serverLine(alike []status.Event) string {
	first := &alike[0]
	if first.Action == status.Resize {
		return lastLine(alike)
	}
	var servers, jobs []string
	for _, e := range alike {
		servers = append(servers, strings.Split(e.Server, ", ")...) // a cluster deletes several at once
		for _, job := range e.Jobs {
			jobs = append(jobs, jobID(job))
		}
	}
	which := text.Count(len(servers), "server") + " (" + some(servers) + ")"
	if first.Kind == status.EventPhase {
		return subject(first) + "lost " + which + ", which autoscaled did not delete"
	}
	line, relation := "added "+which, " for "
	if first.Action == status.Delete {
		line, relation = "removed "+which, " that ran "
	}
	jobs = union(jobs, nil)
	if len(jobs) == 1 {
		line += relation + "job " + jobs[0]
	} else if len(jobs) > 1 {
		line += relation + "jobs " + some(jobs)
	}
	if change := cost(alike); change != "" {
		line += ", " + change
	}
	why := ". Reason: "
	if slices.ContainsFunc(alike, func(e status.Event) bool { return reason(&e) != reason(first) }) {
		why = ". Reason for the first: "
	}
	return subject(first) + line + why + reason(first)
}

// some names the first few.
func some(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// cost is empty unless every server has a price, since a part would pass for the whole.
func cost(events []status.Event) string {
	sums := map[string]float64{}
	for _, e := range events {
		if topic(&e) != config.TopicServers {
			continue
		}
		if e.Currency == "" {
			return ""
		}
		sums[e.Currency] += e.HourlyChange
	}
	var parts []string
	for _, currency := range slices.Sorted(maps.Keys(sums)) {
		sum, sign := math.Round(sums[currency]*1e4)/1e4, "+"
		if sum < 0 {
			sign = "-"
		}
		parts = append(parts, sign+describe.Hourly(math.Abs(sum), currency))
	}
	return strings.Join(parts, " and ")
}
