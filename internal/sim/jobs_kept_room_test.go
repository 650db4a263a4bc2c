package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// secondsWithoutRoom counts the seconds in which a job has an allocation with no room.
func (s *scenario) secondsWithoutRoom(job string, d time.Duration) (seconds int) {
	for end := s.now.Add(d); s.now.Before(end); s.run(time.Second) {
		_, pending := s.Nomad.Allocations(job)
		seconds += min(pending, 1)
	}
	return seconds
}

// wantRoomForDB wants db never to lack room in the next hour.
func (s *scenario) wantRoomForDB(count int) {
	s.t.Helper()
	without := s.secondsWithoutRoom("db", time.Hour)
	s.want(without == 0 && s.Nomad.Serving("db") == count,
		fmt.Sprintf("db keeps its room (it had none for %d s, and %d of %d serve at the end)", without, s.Nomad.Serving("db"), count))
}

// The first is held, and must not use up the kept room on paper.
func TestASecondRaiseLeavesTheRoomOfACrash(t *testing.T) {
	for _, kind := range []string{"demand", "allocation", "allocation sold out", "allocation at max"} {
		for _, rising := range [][]string{{"one"}, {"two"}, {"one", "two"}} {
			t.Run(kind+"/"+strings.Join(rising, "+"), func(t *testing.T) {
				lines := map[string][]string{"allocation": {fullyAllocated}, "allocation sold out": {fullyAllocated}, "allocation at max": {fullyAllocated, "max = 2"}}[kind]
				s := given(t, web(append(lines, halfHourHold)...), jobsOn)
				s.servers(2)
				s.Nomad.Submit(queued("one", 2))
				s.Nomad.Submit(queued("two", 1))
				s.Nomad.Submit(database(1))
				s.reads("one", 2)
				s.reads("two", 1)
				s.run(5 * time.Minute)
				if kind == "allocation sold out" {
					s.sellOut()
				}
				s.Nomad.Crash("db")
				s.run(2 * time.Second)
				for _, job := range rising {
					s.reads(job, float64(s.Nomad.Count(job)+1))
				}
				s.wantRoomForDB(1)
			})
		}
	}
}

func TestARaiseIsNotSizedByATypeThatIsListedAsSoldOut(t *testing.T) {
	s := givenPriced(t, web(fullyAllocated, "server.types = ['cx43', 'cx33']", "max = 4", "scale_in.hold = '10h'"), jobsOn)
	big := fleet.Choice{Type: "cx43", Location: "fsn1"}
	offer := s.cloud.Offers[big]
	offer.Scarce = true
	s.cloud.Offers[big], s.cloud.SoldOut[big] = offer, true
	s.add("cx43", "", 5*time.Hour)
	s.add("cx33", "", 5*time.Hour)
	s.Nomad.Submit(database(1))
	s.submit(large, 6, scalingBlock(1, 40, onBusy))
	s.run(10 * time.Minute)
	s.need(30)
	s.run(5 * time.Minute)
	s.wantServers(4)
	s.Nomad.Crash("db")
	s.wantRoomForDB(1)
}

func TestARaiseWaitsForItsGroupsCooldown(t *testing.T) {
	s := given(t, web("scale_out.cooldown = '15m'", fullyAllocated, halfHourHold), jobsOn)
	s.servers(1)
	s.Nomad.Submit(database(1))
	s.Nomad.Submit(queued("app", 1))
	s.reads("app", 1)
	s.run(time.Minute)
	s.reads("app", 3)
	s.run(6 * time.Minute)
	s.reads("app", 11)
	s.run(2 * time.Minute)
	s.Nomad.Crash("db")
	s.wantRoomForDB(1)
	s.wantNumber("app's allocations that serve", s.Nomad.Serving("app"), 11)
}

func TestTheWaitForKeptRoomEnds(t *testing.T) {
	for _, how := range []string{"control", "slow queries", "a query fails now and then", "restarts"} {
		t.Run(how, func(t *testing.T) {
			s := given(t, web(), jobsOn)
			servers := s.servers(2)
			s.placeOn(servers[:1], Job{Name: "db", Count: 1, CPU: 100, MemoryMB: 2800})
			s.place(servers[0], Job{Name: "report", Type: fleet.Batch, Runtime: 4 * time.Hour})
			s.placeOn(servers[1:], queued("app", 1))
			s.protectByLabel(servers[1])
			s.reads("app", 1)
			s.run(5 * time.Minute)
			s.load(1)
			s.run(5 * time.Minute)
			s.wantPhase(servers[0], fleet.Leaving)
			s.reads("app", 2)
			switch how {
			case "slow queries":
				s.always(Fate{Back: 3 * time.Second}, OpQuery)
			case "a query fails now and then":
				s.every(8*time.Minute, func() {
					s.noReading("app", errUnavailable)
					s.After(11*time.Second, func() { s.reads("app", 2) })
				})
			case "restarts":
				s.run(5 * time.Minute)
				s.restart()
			}
			began := s.now
			s.within(5*time.Hour, "it grows", s.counts(2))
			s.wantAtMost("minutes", int(s.now.Sub(began).Minutes()), 11)
		})
	}
}

func TestACrashLoopDoesNotKeepAnotherJobFromGrowing(t *testing.T) {
	for name, lines := range map[string][]string{"demand": nil, "allocation": {fullyAllocated, halfHourHold}} {
		t.Run(name, func(t *testing.T) {
			s := given(t, web(lines...), jobsOn)
			s.servers(2)
			s.Nomad.Submit(Job{Name: "loop", Count: 1, CPU: 100, MemoryMB: 2800, Crashes: true})
			s.submit(large, 2, usualBlock)
			s.run(3 * time.Hour)
			s.need(6)
			s.within(time.Minute, "it takes the free slot", func() bool { return s.Nomad.Count("app") >= 3 })
			if name == "demand" {
				s.load(4)
			}
			s.within(8*time.Minute, "six serve", s.serving(6))
		})
	}
}

// Nobody cancels an operator's drain when its allocations find no place.
func TestASecondRaiseLeavesTheRoomOfAnOperatorsDrain(t *testing.T) {
	for _, rising := range [][]string{{"one"}, {"two"}, {"one", "two"}} {
		t.Run(strings.Join(rising, "+"), func(t *testing.T) {
			s := given(t, web("max = 3"), jobsOn)
			servers := s.servers(3)
			s.Nomad.MinHealthy = 30 * time.Second
			s.placeOn(servers[:1], database(2))
			s.placeOn(servers[1:2], queued("one", 1))
			s.placeOn(servers[1:2], queued("two", 1))
			s.reads("one", 1)
			s.reads("two", 1)
			s.run(5 * time.Minute)
			s.drain(servers[0], time.Hour)
			for _, job := range rising {
				s.reads(job, 2)
			}
			s.wantRoomForDB(2)
		})
	}
}

// The first type has never joined, and is smaller than the second, which has.
func TestARaiseIsNotSizedByALaterTypeWhileTheFirstIsUnseen(t *testing.T) {
	for _, limit := range []string{"max = 2", "max = 3"} {
		for _, how := range []string{"seen", "unseen"} {
			t.Run(limit+"/"+how, func(t *testing.T) {
				most := map[string]int{"max = 2": 2, "max = 3": 3}[limit]
				n := 4
				if how == "seen" {
					most, n = most+1, 6
				}
				s := givenPriced(t, web(fullyAllocated, "server.types = ['cx33', 'cx43']", fmt.Sprint("max = ", most), "scale_in.hold = '10h'"), jobsOn)
				s.add("cx43", "", 5*time.Hour)
				if how == "seen" {
					s.add("cx33", "", 5*time.Hour)
				}
				s.Nomad.Submit(database(1))
				s.submit(large, n, usualBlock)
				s.run(10 * time.Minute)
				s.need(20)
				s.run(5 * time.Minute)
				s.Nomad.Crash("db")
				s.wantRoomForDB(1)
			})
		}
	}
}
