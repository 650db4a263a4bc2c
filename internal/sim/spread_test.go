package sim

import (
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func overTwoLocations(keys ...string) []string {
	return usual(append([]string{"server.locations = ['fsn1', 'nbg1']", "server.spread = true"}, keys...)...)
}

func (s *scenario) locatedIn(location string) (servers []*Machine) {
	for _, m := range s.cloud.Machines("web") {
		if m.Location == location {
			servers = append(servers, m)
		}
	}
	return servers
}

// membersWithoutNbg1 cuts that location off, and returns the fewest members of the next minutes.
func (s *scenario) membersWithoutNbg1() int {
	s.offFor(20*time.Minute, s.locatedIn("nbg1")...)
	return s.fewestMembers(10 * time.Minute)
}

func TestAGroupStaysSpreadAfterAnOutageOfOneLocation(t *testing.T) {
	againstPauseWithUpsets(t, 3, overTwoLocations(), func(s *scenario, pause, upset func()) int {
		s.settled(6)
		pause()
		s.offFor(20*time.Minute, s.locatedIn("fsn1")...)
		s.run(25 * time.Minute)
		upset()
		s.run(6 * time.Hour)
		s.wantServers(6)
		return s.membersWithoutNbg1()
	})
}

func TestAGroupStaysSpreadAfterOneLocationLosesItsNetwork(t *testing.T) {
	againstPauseWithUpsets(t, 3, overTwoLocations(), func(s *scenario, pause, upset func()) int {
		s.settled(6)
		pause()
		cut := s.locatedIn("fsn1")
		silence(cut...)
		s.run(20 * time.Minute)
		reviveAll(cut...)
		s.run(2 * time.Minute)
		upset()
		s.throughout(30*time.Minute, "no blocked removal", func() bool { return !has(s.report(), status.ProblemRemovalBlocked) })
		s.run(3 * time.Hour)
		s.wantServers(6)
		return s.membersWithoutNbg1()
	})
}

func TestAGroupStaysSpreadAfterABlipOfOneLocationInTheEvening(t *testing.T) {
	againstPause(t, 2, overTwoLocations(), func(s *scenario, pause func()) int {
		s.settled(8)
		pause()
		s.load(4)
		s.run(10 * time.Minute)
		for _, m := range s.locatedIn("fsn1") {
			s.blip(m, time.Minute)
		}
		s.run(3 * time.Hour)
		return s.membersWithoutNbg1()
	})
}

func TestAGroupStaysSpreadThroughARollWhileOneLocationIsSoldOut(t *testing.T) {
	againstPause(t, 3, overTwoLocations(onChange), func(s *scenario, pause func()) int {
		s.settled(6)
		pause()
		s.cloud.SoldOut[fleet.Choice{Type: "cx33", Location: "fsn1"}] = true
		s.reload(web(overTwoLocations(onChange, newImage)...), managed)
		s.run(time.Hour)
		clear(s.cloud.SoldOut)
		s.run(5 * time.Hour)
		return s.membersWithoutNbg1()
	})
}

func TestAGroupStaysSpreadThroughAShrinkDuringARoll(t *testing.T) {
	againstPause(t, 2, overTwoLocations(onChange), func(s *scenario, pause func()) int {
		s.settled(8)
		pause()
		s.load(4)
		s.run(10 * time.Minute)
		s.reload(web(overTwoLocations(onChange, newImage)...), managed)
		s.run(3 * time.Hour)
		return s.membersWithoutNbg1()
	})
}
