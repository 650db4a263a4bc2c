package sim

import (
	"slices"
	"time"

	"autoscaled/internal/fleet"
)

// fault hits many servers, lasts for hours, and is not fixed by anybody until its end.
type fault struct {
	name  string
	suits func(*script) bool
	// spoil, if set, makes it a bad image: it is done to each new server, and a corrected image ends it.
	spoil func(*site, *Machine)
	// evident says that such a server is plainly broken within its trial, and late that it breaks only after that.
	evident, late bool
	// strike and end are for all other faults.
	strike, end func(*site)
	// spares returns the servers that must outlast the fault, and how many of them may be lost even so.
	spares func(*site) (servers []*Machine, but int)
}

func anyGroup(*script) bool       { return true }
func withNodes(s *script) bool    { return s.kind.hasNodes() }
func withBalancer(s *script) bool { return s.balanced }
func notACluster(s *script) bool  { return s.kind != clusterGroup }

var lastingFaults = []fault{
	{name: "the image never joins", suits: withNodes, evident: true, spoil: func(_ *site, m *Machine) { m.NeverJoins = true }},
	{name: "the image joins ineligible", suits: withNodes, evident: true, spoil: func(_ *site, m *Machine) { m.JoinsIneligible = true }},
	{name: "the image powers off", suits: anyGroup, evident: true, spoil: func(s *site, m *Machine) { s.After(s.within(40*time.Second, 6*time.Minute), m.PowerOff) }},
	{name: "the image's client dies", suits: withNodes, evident: true, spoil: clientDies(90*time.Second, 8*time.Minute)},
	{name: "the image's client dies after the trial", suits: withNodes, late: true, spoil: clientDies(15*time.Minute, 50*time.Minute)},
	{name: "the image fails its checks", suits: withBalancer, evident: true, spoil: func(_ *site, m *Machine) { m.Sick = true }},
	{name: "the image soon fails its checks", suits: withBalancer, evident: true, spoil: turnsSick(2*time.Minute, 8*time.Minute)},
	{name: "the image fails its checks after the trial", suits: withBalancer, late: true, spoil: turnsSick(15*time.Minute, 50*time.Minute)},
	{name: "the image lacks a driver", suits: withNodes, spoil: func(_ *site, m *Machine) { m.NoDocker = true }},
	{name: "tasks crash on the image", suits: withNodes, spoil: func(_ *site, m *Machine) { m.TasksCrash = true }},

	{
		name: "a location is gone", suits: func(s *script) bool { return withNodes(s) && s.twoLocations },
		strike: func(s *site) { s.cutOff("nbg1") }, end: (*site).reconnect, spares: (*site).sparedByAnOutage,
	},
	{name: "a partition", suits: withNodes, strike: func(s *site) { s.cutOff("") }, end: (*site).reconnect, spares: (*site).sparedByAnOutage},
	{
		name: "Nomad is wiped", suits: withNodes, spares: (*site).sparedByAnOutage,
		strike: func(s *site) { s.cutOff(""); s.Nomad.Wipe() },
		end:    func(s *site) { s.Nomad.Restore(); s.reconnect() },
	},

	{
		name: "a deployment fails", suits: withNodes,
		strike: func(s *site) { s.Nomad.Deploy("app", true) }, end: func(s *site) { s.Nomad.Deploy("app", false) },
	},
	{
		name: "a service is short of an allocation", suits: withNodes,
		strike: func(s *site) { s.Nomad.job("app").RescheduleDelay = Forever; s.Nomad.Crash("app") },
		end:    func(s *site) { s.Nomad.job("app").RescheduleDelay = 0; s.Nomad.Deploy("app", false) },
	},
	{
		name: "the application is down", suits: withBalancer,
		strike: func(s *site) { s.setSick(true) }, end: func(s *site) { s.setSick(false) },
		spares: func(s *site) ([]*Machine, int) {
			if s.losesState() {
				return nil, 0 // nothing then tells that the members ever passed
			}
			return s.veterans(), s.surge
		},
	},

	{name: "the type is sold out", suits: anyGroup, strike: (*site).sellOut, end: (*site).restock},
	{
		name: "all are powered off while the type is sold out", suits: notACluster, end: (*site).restock,
		strike: func(s *site) {
			s.sellOut()
			for _, m := range s.machines() {
				m.PowerOff()
			}
		},
		spares: func(s *site) ([]*Machine, int) {
			if slices.ContainsFunc(s.machines(), (*Machine).Works) {
				return nil, 0 // one that was still booting may be all that is wanted
			}
			servers, _ := s.sparedByAnOutage()
			return servers, 1
		},
	},
	{
		name: "the quota is reached", suits: anyGroup,
		strike: func(s *site) { s.cloud.Quota = s.size }, end: func(s *site) { s.cloud.Quota = 0 },
	},
	{
		name: "max_servers is reached", suits: notACluster,
		strike: func(s *site) { s.capAt(s.size) }, end: func(s *site) { s.capAt(100) },
	},
	{
		name: "the cluster cannot be resized", suits: func(s *script) bool { return s.kind == clusterGroup },
		strike: func(s *site) { s.cloud.Clusters["web"].Obstacle = "the cluster is in the state Alert" },
		end:    func(s *site) { s.cloud.Clusters["web"].Obstacle = "" },
	},
}

func clientDies(soonest, latest time.Duration) func(*site, *Machine) {
	return func(s *site, m *Machine) {
		s.After(s.within(soonest, latest), func() {
			// Its balancer notices on every other image.
			m.Sick = s.seed%2 == 0
			if m.Node != nil {
				m.Node.Silence()
			}
		})
	}
}

func turnsSick(soonest, latest time.Duration) func(*site, *Machine) {
	return func(s *site, m *Machine) { s.After(s.within(soonest, latest), func() { m.Sick = true }) }
}

// cutOff parts the servers of one location, or of all, from Nomad. Only a location takes their traffic with it.
func (s *site) cutOff(location string) {
	s.doToAll(func(m *Machine) {
		if location == "" || m.Location == location {
			m.NeverJoins, m.Sick = true, location != ""
			if m.Node != nil {
				m.Node.Silence()
			}
		}
	})
}

// reconnect brings the servers back one by one, over less than repair_after.
func (s *site) reconnect() {
	s.cloud.OnCreate = nil
	for _, m := range s.machines() {
		if !m.NeverJoins {
			continue
		}
		wait := time.Duration(s.random.Int64N(int64(8 * time.Minute)))
		s.back[m] = s.now.Add(wait)
		s.After(wait, func() {
			m.NeverJoins, m.Sick = false, false
			if m.Node != nil {
				m.Node.Revive()
			} else if s.now.Sub(m.Created) > s.cloud.Boot+s.Nomad.Join {
				m.startClient()
			}
		})
	}
}

func (s *site) setSick(sick bool) { s.doToAll(func(m *Machine) { m.Sick = sick }) }

// doToAll does something to the servers that there are, and to those that are to come.
func (s *site) doToAll(do func(*Machine)) {
	s.cloud.OnCreate = do
	for _, m := range s.machines() {
		do(m)
	}
}

func (s *site) sellOut() {
	for choice := range s.cloud.Offers {
		s.cloud.SoldOut[choice] = true
	}
}

func (s *site) restock() { clear(s.cloud.SoldOut) }

// veterans served before the fault, are no part of a round of a roll, and have not been chosen to leave.
func (s *site) veterans() []*Machine {
	return slices.DeleteFunc(s.machines(), func(m *Machine) bool {
		return m.Serving.IsZero() || m.Serving.After(s.struck.Add(-time.Minute)) || !m.Leaving.IsZero() || !m.Deleted.IsZero() ||
			m.Labels[fleet.LabelReplaces] != ""
	})
}

// sparedByAnOutage returns the veterans if more than a third of the servers, and two at least, are out.
func (s *site) sparedByAnOutage() ([]*Machine, int) {
	all, out := 0, 0
	for _, m := range s.cloud.ledger {
		if m.Created.Before(s.struck.Add(s.Nomad.Heartbeat)) && (m.Exists() || m.Gone.After(s.struck)) {
			all++
		}
	}
	for _, m := range s.veterans() {
		if !m.Works() {
			out++
		}
	}
	if out < 2 || 3*out <= all {
		return nil, 0
	}
	return s.veterans(), 0
}
