package notify

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"autoscaled/internal/config"
	"autoscaled/internal/status"
	"autoscaled/internal/text"
)

const (
	// With the heading and the last lines, a text stays within Discord's 2,000 characters.
	maxBodyBytes = 1500
	maxLineBytes = 500
	// maxLines is for each section, so that a flood in one leaves room for the next.
	maxLines = 5
)

// message is one request's content. Its JSON names are a contract.
type message struct {
	Name    string         `json:"name"`
	Text    string         `json:"text"`
	Events  []status.Event `json:"events"`
	Dropped int            `json:"dropped,omitempty"`
	Test    bool           `json:"test,omitempty"`
}

func (m message) body(format config.Format) []byte {
	if format == config.Slack {
		body, _ := json.Marshal(struct {
			Text        string `json:"text"`
			UnfurlLinks bool   `json:"unfurl_links"`
			UnfurlMedia bool   `json:"unfurl_media"`
		}{Text: m.text(forChat)})
		return body
	}
	m.Text, m.Events = m.text(text.Harmless), append([]status.Event{}, m.Events...)
	body, _ := json.Marshal(m) // only a reading could fail, and no event that is told has any
	return body
}

// text puts what matters most first, since a phone shows little more than the first line.
func (m message) text(escape func(string) string) string {
	if m.Test {
		return escape("autoscaled " + m.Name + ": this is a test, sent by autoscaled check --notify. Nothing is wrong.")
	}
	lines := []string{escape("autoscaled " + m.Name + ", " + span(m.Events))}
	var hidden []string
	room := maxBodyBytes
	for _, section := range summarize(m.Events) {
		shown := 0
		for _, line := range section.lines[:min(len(section.lines), maxLines)] {
			line = "• " + fit(line, escape)
			room -= len(line) + 1
			if room < 0 {
				break
			}
			lines, shown = append(lines, line), shown+1
		}
		if more := len(section.lines) - shown; more > 0 {
			hidden = append(hidden, text.Count(more, section.noun))
		}
	}
	if total := cost(m.Events); total != "" && len(fold(m.Events, config.TopicServers)) > 1 {
		lines = append(lines, escape("Total change in cost: "+total+"."))
	}
	if len(hidden) > 0 {
		lines = append(lines, "Not shown: "+strings.Join(hidden, ", ")+". See autoscaled history.")
	}
	if m.Dropped > 0 {
		lines = append(lines, "Dropped from the queue: "+text.Count(m.Dropped, "event")+". See autoscaled history.")
	}
	return strings.Join(lines, "\n")
}

// fit shortens before it escapes, so that no cut undoes the escaping.
func fit(line string, escape func(string) string) string {
	for most := maxLineBytes; ; most -= maxLineBytes / 10 {
		if escaped := escape(text.Shorten(line, most)); len(escaped) <= maxLineBytes {
			return escaped
		}
	}
}

// span says when it happened, since a message can come late.
func span(events []status.Event) string {
	const layout = "Jan 2 15:04"
	first, last := events[0].At, events[len(events)-1].At
	if last.Sub(first) <= 2*window {
		return first.Format(layout + " MST")
	}
	return fmt.Sprintf("%s to %s", first.Format(layout), last.Format(layout+" MST"))
}

var (
	// The four chat services share no way to escape, and Mattermost reads a mention even in "&#64;all".
	lookAlikes = strings.NewReplacer("@", "＠", "<", "＜", ">", "＞", "&", "＆", "`", "'")
	// markup matches a word that one of them would style, link or turn into an emoji.
	markup = regexp.MustCompile(`\S*([*_~|\[\\#$]|:\S|www\.)\S*`)
	clock  = regexp.MustCompile(`^\d\d:\d\d[.,;)]?$`)
)

// forChat returns one line that pings nobody, and is shown as it is.
func forChat(line string) string {
	return markup.ReplaceAllStringFunc(lookAlikes.Replace(text.Harmless(line)), func(word string) string {
		if clock.MatchString(word) {
			return word
		}
		return "`" + word + "`"
	})
}
