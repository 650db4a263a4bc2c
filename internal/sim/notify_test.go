package sim

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/notify"
	"autoscaled/internal/status"
)

// wantTold sends the events so far to a webhook, and matches the message's lines after its heading, one for one.
func (s *scenario) wantTold(lines ...string) {
	s.t.Helper()
	var got struct{ Text string }
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _ = json.NewDecoder(r.Body).Decode(&got) }))
	file := filepath.Join(s.t.TempDir(), "url")
	s.want(os.WriteFile(file, []byte(hook.URL), 0o600) == nil, "the address is saved")
	n := notify.Notifier{Log: slog.Default(), Emit: func(status.Event) {}}
	n.Use(must(notify.Open(mustParse("[notify.ops]\nurl_file = '" + file + "'"))))
	for _, event := range s.events {
		n.Tell(event)
	}
	n.Close()
	hook.Close()
	s.events = nil
	if _, body, _ := strings.Cut(got.Text, "\n"); !regexp.MustCompile(`\A` + strings.Join(lines, "\n") + `\z`).MatchString(body) {
		s.t.Errorf("the hook was told:\n%s\nwant:\n%s", got.Text, strings.Join(lines, "\n"))
	}
}

func TestAHookIsToldOfABurstInOneLine(t *testing.T) {
	s := given(t, web("max = 200"))
	s.load(200)
	s.within(time.Hour, "it has grown", func() bool { return s.working() == 200 })
	s.wantTold(`• Group web: added 200 servers \(\S+ \S+ \S+ and 197 more\), \+\d+\.\d\d EUR/h\. Reason.*should be 200.*`)
}

func TestAHookIsToldWhyAServerWentAndWhatThatSaves(t *testing.T) {
	s := given(t, web())
	s.servers(3)
	s.load(1)
	s.run(time.Hour)
	s.wantTold(`• Group web: removed 2 servers .*, -0\.\d+ EUR/h\. Reason.*should be 1.*`)
}

func TestAHookIsToldOfARollAndOfAServerThatVanishes(t *testing.T) {
	s := given(t, web())
	s.proven(4)
	s.events = nil
	s.reload(web(onChange, newImage))
	s.run(3 * time.Hour)
	s.wantTold(`• Group web: added 4 servers .*replace.*`, `• Group web: removed 4 servers .*`, `Total change in cost: \+0\.00 EUR/h\.`)

	s.cloud.Machines("web")[0].Vanish()
	s.run(time.Hour)
	// Nomad may miss its node before a listing misses the server.
	const lost, added = `• Group web: lost 1 server \(\S+\), which autoscaled did not delete`, `• Group web: added 1 server .*`
	s.wantTold("(" + lost + "\n" + added + "|" + added + "\n" + lost + ")")
}

func TestAHookIsToldOnceOfAWriteWhoseReplyWasLost(t *testing.T) {
	for _, lag := range []time.Duration{0, 40 * time.Second} {
		for _, fate := range []Fate{{Err: errLost}, {Err: errLost, Arrives: true}} {
			s := given(t, web())
			s.servers(1)
			s.cloud.Lag = lag
			s.once(fate, OpCreate)
			s.load(2)
			s.run(time.Hour)
			s.wantTold(`• Group web: added 1 server \(\S+\), \+0\.\d+ EUR/h.*`)

			s.once(fate, OpDelete)
			s.load(1)
			s.run(time.Hour)
			s.wantTold(`(• Resolved: .* could not be deleted.*\n)?• Group web: removed 1 server .*, -0\.\d+ EUR/h\. Reason.*should be 1.*`)
		}
	}
}

func TestAHookIsToldOfNoRemovalTwiceAfterAFailover(t *testing.T) {
	s := given(t, web())
	s.servers(2)
	s.load(1)
	s.within(time.Hour, "a drain has begun", func() bool { return s.count(OpDrain) == 1 })
	s.wantTold()
	s.failOver()
	s.run(time.Hour)
	s.wantTold(`• Group web: removed 1 server .*`)
}

func TestAHookIsToldOfAnOutageButNotOfADryGroup(t *testing.T) {
	s := given(t, web("dry_run = true"))
	s.cloud.Deprecated["cx33"] = start.AddDate(0, 3, 0)
	s.load(3)
	s.run(time.Hour)
	s.want(len(s.report().Problems) > 0, "the dry group has a problem")
	s.wantTold()

	s.always(Fate{Err: errUnavailable}, OpList)
	s.run(10 * time.Minute)
	s.wantTold(`• PROBLEM: hetzner cannot be read: .*`)
	s.fate = nil
	s.run(time.Hour)
	s.wantTold(`• Resolved: hetzner can be read again`)
}

func TestAHookIsToldWhichJobsServersAreFor(t *testing.T) {
	s := given(t, web("policy.jobs.kind = 'allocation'"))
	s.Nomad.Submit(Job{Name: "<!channel>", Count: 6, MemoryMB: 3000})
	s.run(time.Hour)
	s.wantTold(`• Group web: added \d servers .* for job ＜!channel＞, \+0\.\d+ EUR/h\. Reason[^!]*`)

	s = given(t, web())
	for i, m := range s.servers(2) {
		s.place(m, Job{Name: []string{"api", "etl"}[i], MemoryMB: 100})
	}
	s.load(1)
	s.run(time.Hour)
	s.wantTold(`• Group web: removed 1 server \S+ that ran job (api|etl), -0\.\d+ EUR/h\. Reason: [^;]*should be 1[^;]*`)
}
