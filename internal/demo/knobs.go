package demo

import (
	"fmt"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

// Knobs are the keys that change the load and cause faults.
func (l *Live) Knobs() []status.Knob {
	knob := func(key, label string, turn func(*scene) string) status.Knob {
		return status.Knob{Key: key, Label: label, Turn: func() string {
			s := l.look()
			defer l.mu.Unlock()
			return turn(s)
		}}
	}
	return []status.Knob{
		knob("+", "more load", func(s *scene) string { return s.shiftLoad(+1) }),
		knob("-", "less load", func(s *scene) string { return s.shiftLoad(-1) }),
		knob("1", "sold out", (*scene).toggleStock),
		knob("2", "Prometheus down", (*scene).togglePrometheus),
		knob("3", "kill a node", (*scene).killNode),
	}
}

func (s *scene) shiftLoad(notches float64) string {
	const notch, most = 0.25, 5
	s.factor = min(max(s.factor+notches*notch, 0), most)
	return fmt.Sprintf("The load is %.0f%% of the usual: %.0f requests a second.", 100*s.factor, s.requests())
}

func (s *scene) toggleStock() string {
	server := s.config.Group("web").Server
	first := server.Types[0]
	if len(s.cloud.SoldOut) > 0 {
		clear(s.cloud.SoldOut)
		return first + " is in stock again."
	}
	for _, location := range server.Locations {
		s.cloud.SoldOut[fleet.Choice{Type: first, Location: location}] = true
	}
	return fmt.Sprintf("%s is sold out. Raise the load to see web fall back on %s.", first, server.Types[1])
}

func (s *scene) togglePrometheus() string {
	s.prometheusDown = !s.prometheusDown
	if s.prometheusDown {
		return "Prometheus is down. No group or job that depends on it will shrink."
	}
	return "Prometheus is back."
}

func (s *scene) killNode() string {
	for _, machine := range s.cloud.Machines("web") {
		if machine.Works() && !machine.Node.Silent() {
			machine.Node.Silence()
			return machine.Name + " has stopped answering Nomad."
		}
	}
	return "No node of web is left to kill."
}
