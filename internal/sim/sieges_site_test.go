package sim

import (
	"fmt"
	"time"

	"autoscaled/internal/fleet"
)

// site is one world in which a script is played.
type site struct {
	*stage
	*script
	edits edits
	// demand is in servers.
	demand int
	struck time.Time
	// back is when each server that was cut off is heard again.
	back map[*Machine]time.Time
}

// newSite has a daemon buy the group's servers, and lets them prove themselves.
func newSite(script *script, told bool) *site {
	s := &site{script: script, edits: edits{image: "old"}, back: map[*Machine]time.Time{}}
	s.stage = newStage(script.configWith(s.edits), script.seed, told)
	// Saving takes a quarter of the time, and only a restart reads it.
	s.runner.Durable = s.upset == restarted
	s.setUsualTimes()
	s.cloud.Probe = 20 * time.Second
	s.config.Interval = time.Minute
	if s.kind == clusterGroup {
		s.AddServer("web", "", time.Hour)
	}
	if s.kind.hasNodes() {
		s.submitJobs()
	}
	s.ask(s.size)
	s.restart()
	// The odd nanosecond keeps what happens apart from the scaler's own instants.
	s.runner.Run(s.age + 1)
	if s.volume {
		s.machines()[0].Node.AddVolume("data", true)
	}
	return s
}

func (s *site) submitJobs() {
	app := Job{Name: "app", Driver: "docker", CPU: 100, MemoryMB: 500, Shutdown: 5 * time.Second}
	if s.kind == allocationGroup {
		app.MemoryMB = 2800 // two to a server
		s.Nomad.Submit(app)
	}
	s.Nomad.Submit(Job{Name: "logs", Type: fleet.System, CPU: 100, MemoryMB: 100, Shutdown: 5 * time.Second})
	// The rest waits for the servers, so that it is spread over them.
	s.After(10*time.Minute, func() {
		app.Count = s.appCount
		if s.kind != allocationGroup {
			s.Nomad.Submit(app)
		}
		for i := range s.singles {
			s.Nomad.Submit(Job{Name: fmt.Sprint("single-", i), Driver: "docker", Count: 1, CPU: 100, MemoryMB: 200, Shutdown: 5 * time.Second})
		}
		if s.crashLoop {
			s.Nomad.Submit(Job{Name: crashLooper, Count: 1, CPU: 100, MemoryMB: 100, Crashes: true})
		}
	})
}

// crashLooper is the job that crashes wherever it runs.
const crashLooper = "crash-loop"

func (s *site) machines() []*Machine { return s.cloud.Machines("web") }

// within picks a time that is the same for all servers of a siege.
func (s *site) within(soonest, latest time.Duration) time.Duration {
	return soonest + (latest-soonest)*time.Duration(s.seed%101)/100
}

func (s *site) ask(servers int) {
	s.story.tell("demand asks for %d servers", servers)
	s.demand, s.Readings["web"] = servers, Steady(float64(servers))
	if s.kind == allocationGroup {
		s.Nomad.Scale("app", 2*servers)
	}
}

func (s *site) reload() {
	s.story.tell("reload with %+v", s.edits)
	cfg := s.configWith(s.edits)
	cfg.Interval = s.config.Interval
	s.runner.Reload(cfg)
}

func (s *site) capAt(servers int) {
	s.edits.account = fmt.Sprint("max_servers = ", servers)
	s.reload()
}

// strike starts the script's moment and its fault, and lays out what happens while that lasts.
func (s *site) strike() {
	s.startMoment()
	if s.offset > 0 {
		s.runner.Run(s.offset)
	}
	s.story.tell("FAULT: %s", s.fault.name)
	s.struck = s.now
	if s.fault.spoil != nil {
		s.cloud.OnCreate = func(m *Machine) { s.fault.spoil(s, m) }
	} else {
		s.fault.strike(s)
	}
	if day := s.demand; s.night {
		s.After(nightFalls, func() { s.ask(1) })
		s.After(nightFalls+time.Hour, func() { s.ask(day) })
	}
}

// nightFalls counts from the fault.
const nightFalls = time.Hour

func (s *site) startMoment() {
	switch s.moment {
	case growing:
		s.ask(s.size + 2)
	case rollingOn:
		s.edits.image = "new"
		s.reload()
	case shrinking:
		s.ask(s.size / 2)
		for end := s.now.Add(time.Hour); s.now.Before(end) && count(s.machines(), (*Machine).Works) == s.size; {
			s.runner.Run(10 * time.Second)
		}
	}
}

func (s *site) upsetDaemon() {
	switch s.upset {
	case reloaded:
		s.edits.cooldown = time.Minute
		s.reload()
	case restarted:
		s.restart()
	case lostState:
		s.restartWithoutState()
	case newLeader:
		s.failOver()
	}
}

// abandon ends the daemon and puts the servers that it was removing back to work.
func (s *site) abandon() {
	s.runner.Kill()
	for _, m := range s.machines() {
		if m.Leaving.IsZero() || !m.Deleted.IsZero() {
			continue
		}
		m.Relabel(fleet.LabelChange{Set: fleet.Labels{fleet.LabelInService: "true"}, Remove: []string{fleet.LabelLeaving}})
		if m.Node != nil {
			m.Node.Uncordon()
		}
	}
}

func (s *site) endFault() {
	s.story.tell("THE FAULT ENDS")
	if s.fault.spoil == nil {
		s.fault.end(s)
		return
	}
	s.cloud.OnCreate, s.edits.image = nil, "fixed"
	s.reload()
	if s.kind == clusterGroup {
		// Only the cloud can fix its workers. Those that are still to power off do so first.
		s.After(10*time.Minute, func() {
			for _, m := range s.machines() {
				m.PowerOn()
			}
		})
	}
}

func count(machines []*Machine, is func(*Machine) bool) (n int) {
	for _, m := range machines {
		if is(m) {
			n++
		}
	}
	return n
}
