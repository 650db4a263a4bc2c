package store

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

const longestMessage = 4 << 10

// History keeps events and charts, bounded in age and size. It tells the time
// only from what it is given, so it works on a simulated clock too. Its methods
// are safe for concurrent use, and Add and Sample never wait for the disk.
type History struct {
	mu     sync.Mutex
	now    time.Time
	events journal
	charts map[string]*chart

	// added tells the writer, if there is one, that there is something to write.
	added chan struct{}
}

// NewHistory returns a History that lives in memory only.
func NewHistory() *History {
	return &History{charts: map[string]*chart{}, added: make(chan struct{}, 1)}
}

// Add records an event.
func (h *History) Add(event status.Event) {
	event.Message = text.Shorten(event.Message, longestMessage)
	line, err := json.Marshal(event)
	if err != nil {
		return // only a reading that is not finite, and the scaler lets none through
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now = event.At
	h.events.add(event.At, line)
	select {
	case h.added <- struct{}{}:
	default:
	}
}

// Sample adds a point to the chart of each group that has been read.
func (h *History) Sample(report *status.Report) {
	if report.At.IsZero() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now = report.At
	for i := range report.Groups {
		if group := &report.Groups[i]; !group.Unread {
			h.plot(group.Name, status.Sample{At: report.At, Size: group.Size, Wanted: group.Wanted, Readings: group.Readings()})
		}
	}
	for name, chart := range h.charts {
		chart.age(report.At)
		if len(chart.points) == 0 {
			delete(h.charts, name)
		}
	}
	h.events.trim(report.At)
}

func (h *History) plot(group string, sample status.Sample) {
	if h.charts[group] == nil {
		h.charts[group] = &chart{}
	}
	h.charts[group].add(sample)
}

// History returns the events that the query selects, oldest first.
func (h *History) History(ctx context.Context, query status.HistoryQuery) ([]status.Event, error) {
	h.mu.Lock()
	segments := slices.Clone(h.events.segments)
	if oldest := h.now.Add(-maxEventAge); query.Since.Before(oldest) {
		query.Since = oldest
	}
	h.mu.Unlock()

	var ofJobs, others []status.Event
	for _, segment := range slices.Backward(segments) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		found := &others
		if segment.jobs {
			found = &ofJobs
		}
		if !segment.endsBefore(query.Since) && (query.Limit <= 0 || len(*found) < query.Limit) {
			*found = appendNewestFirst(*found, segment.read(), query)
		}
	}
	found := mergeNewestFirst(ofJobs, others)
	if query.Limit > 0 {
		found = found[:min(len(found), query.Limit)]
	}
	slices.Reverse(found)
	return found, nil
}

// mergeNewestFirst keeps the order of each list, which a sort would not after the clock was set back.
// At one instant a job's event counts as the older, since servers are bought for jobs.
func mergeNewestFirst(ofJobs, others []status.Event) []status.Event {
	merged := make([]status.Event, 0, len(ofJobs)+len(others))
	for len(ofJobs) > 0 && len(others) > 0 {
		if ofJobs[0].At.After(others[0].At) {
			merged, ofJobs = append(merged, ofJobs[0]), ofJobs[1:]
		} else {
			merged, others = append(merged, others[0]), others[1:]
		}
	}
	return append(append(merged, ofJobs...), others...)
}

// appendNewestFirst skips lines that are torn or damaged.
func appendNewestFirst(found []status.Event, lines []byte, query status.HistoryQuery) []status.Event {
	// Looking for the name as JSON spells it saves decoding most lines.
	var name []byte
	if wanted := max(query.Server, query.Group); wanted != "" {
		name, _ = json.Marshal(wanted)
	} else if query.Job != "" {
		name = []byte(`"` + status.JobPrefix)
	}
	for _, line := range slices.Backward(bytes.Split(lines, []byte("\n"))) {
		var event status.Event
		likely := bytes.Contains(line, name) || bytes.Contains(line, []byte(status.EventCommand))
		if !likely || json.Unmarshal(line, &event) != nil || !selects(query, &event) {
			continue
		}
		found = append(found, event)
		if len(found) == query.Limit {
			break
		}
	}
	return found
}

func selects(query status.HistoryQuery, event *status.Event) bool {
	toAll := event.Kind == status.EventCommand && event.Group == "" && event.Job == ""
	return event.Kind != "" && !event.At.Before(query.Since) &&
		(query.Group == "" || query.Group == event.Group || toAll) &&
		(query.Job == "" || event.Concerns(query.Job) || toAll) &&
		(query.Server == "" || query.Server == event.Server)
}

// Samples returns every group's chart over the last span, oldest first, thinned
// to at most points each. A thinned sample has the peaks of those that it stands for.
func (h *History) Samples(_ context.Context, span time.Duration, points int) (map[string][]status.Sample, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	charts := make(map[string][]status.Sample, len(h.charts))
	for name, chart := range h.charts {
		if samples := chart.samples(h.now.Add(-span), points); len(samples) > 0 {
			charts[name] = samples
		}
	}
	return charts, nil
}
