package sim

import (
	"fmt"
	"testing"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/status"
)

func TestAnUndoneSwapKeepsTheDataOfAServiceThatIsDownForAMoment(t *testing.T) {
	for _, how := range []string{"control", "stopped"} {
		t.Run(how, func(t *testing.T) {
			s := givenPrices(t, whenCheaper)
			old := s.add("fallback", "", 5*time.Hour)
			s.run(3 * time.Minute)
			next := s.bought()[0]
			next.Node.AddVolume("data", false)
			s.place(next, Job{Name: "db", MemoryMB: 500, Volume: "data"})
			s.protectByLabel(old)
			s.run(time.Hour)
			s.want(next.Exists(), "it is there at first")
			if how == "stopped" {
				s.Nomad.Stop("db")
			}
			s.run(10 * time.Minute)
			s.want(next.Exists(), "the server with the data stays")
		})
	}
}

func TestASwapKeepsTheOnlyServerForAServiceThatIsStoppedForAWhile(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, twoSizes, halfHourHold)
		old := s.add("cx43", "", 5*time.Hour)
		s.place(old, Job{Name: "big", MemoryMB: 9000})
		s.run(time.Hour)
		s.Nomad.Scale("big", 0)
		s.run(15 * time.Minute)
		s.Nomad.Scale("big", 1)
		s.run(2 * time.Hour)
		s.wantNumber("serving", s.Nomad.Serving("big"), 1)
	})
}

func TestASwapOfAnOldServerThatAgesKeepsItsSystemJob(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, "replace.max_age = '30d'", byAllocation, "min = 1", "server.types = ['cx43', 'cx23']")
		s.add("cx43", "", 30*24*time.Hour-5*time.Minute)
		s.run(3 * time.Minute)
		s.Nomad.Submit(Job{Name: "worker", Type: fleet.System, MemoryMB: 6000})
		s.run(2 * time.Hour)
		s.wantRunning("worker", 1)
	})
}

// servesAfterLandingOnTheNewest puts a service on the newest server as its trial ends, and wants it to serve in the end.
func (s *scenario) servesAfterLandingOnTheNewest() {
	s.t.Helper()
	s.run(s.config.Group("web").Trial - 20*time.Second)
	s.place(s.bought()[len(s.bought())-1], Job{Name: "app", MemoryMB: 4000})
	s.run(3 * time.Hour)
	s.wantNumber("serving", s.Nomad.Serving("app"), 1)
}

func TestAnAdoptedServerDoesNotVouchForTheImageOfASwap(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps)
		s.cloud.SoldOut[cheap] = true
		adopted := s.add("cheap", "", 5*time.Hour)
		s.want(adopted.Labels[fleet.LabelSpec] == "", "it is adopted")
		s.place(adopted, Job{Name: "full", MemoryMB: 6000})
		s.load(2)
		s.run(30 * time.Minute)
		s.reload(web(withFallback, swaps, newImage))
		s.cloud.OnCreate = func(m *Machine) { m.TasksCrash = true }
		clear(s.cloud.SoldOut)
		for i := 0; i < 1800 && (len(s.bought()) < 2 || s.bought()[1].Node == nil); i++ {
			s.run(time.Second)
		}
		s.servesAfterLandingOnTheNewest()
	})
}

// bigPauses stops the service big for half of hold, and wants it to run afterwards.
func (s *scenario) bigPauses() {
	s.t.Helper()
	s.wantNumber("serving before", s.Nomad.Serving("big"), 1)
	s.Nomad.Scale("big", 0)
	s.run(15 * time.Minute)
	s.Nomad.Scale("big", 1)
	s.run(3 * time.Hour)
	s.wantNumber("serving", s.Nomad.Serving("big"), 1)
}

// givenBig has had the service big run for an hour, on the only type that it fits.
func givenBig(t *testing.T, swaps string) *scenario {
	s := givenPrices(t, swaps, twoSizes, halfHourHold)
	s.place(s.add("cx43", "", 5*time.Hour), Job{Name: "big", MemoryMB: 9000})
	s.run(time.Hour)
	return s
}

func TestAnEarlierRetryDoesNotWaiveHoldForALaterSwap(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenBig(t, swaps)
		s.command(status.Command{Kind: status.Retry, Target: "web"})
		s.run(45 * time.Minute)
		s.bigPauses()
	})
}

func TestHoldForAMiddleSizeDoesNotCountForTheSmallest(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, "server.types = ['cx23', 'cheap', 'cx43']", halfHourHold, paidHour)
		s.place(s.add("cx43", "", 5*time.Hour), Job{Name: "big", MemoryMB: 6000})
		s.run(37 * time.Minute)
		s.wantCalls(OpCreate, 0)
		s.bigPauses()
	})
}

func TestTimeWithoutTheDaemonDoesNotCountAsHoldForASwap(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenBig(t, swaps)
		s.Nomad.Scale("big", 0)
		s.run(5 * time.Minute)
		s.runner.Kill()
		s.Nomad.Scale("big", 1)
		s.runner.Run(time.Hour)
		s.Nomad.Scale("big", 0)
		s.runner.Run(time.Minute)
		s.restart()
		s.run(14 * time.Minute)
		s.Nomad.Scale("big", 1)
		s.run(2 * time.Hour)
		s.wantNumber("serving", s.Nomad.Serving("big"), 1)
	})
}

func TestTimeWithoutNomadDoesNotCountAsHoldForASwap(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenBig(t, swaps)
		s.Nomad.Scale("big", 0)
		s.run(5 * time.Minute)
		s.always(Fate{Err: errUnavailable}, OpNomad, OpNode)
		s.run(time.Minute)
		s.Nomad.Scale("big", 1)
		s.run(time.Hour)
		s.wantNumber("serving before", s.Nomad.Serving("big"), 1)
		s.Nomad.Scale("big", 0)
		s.run(time.Minute)
		s.always(Fate{}, OpNomad, OpNode)
		s.run(14 * time.Minute)
		s.Nomad.Scale("big", 1)
		s.run(2 * time.Hour)
		s.wantNumber("serving", s.Nomad.Serving("big"), 1)
	})
}

func TestHoldForATypeElsewhereDoesNotCountForASmallerOneHere(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, "server.types = ['cx23', 'cheap', 'cx43']", twoDatacenters, byLocation, "server.spread = false", halfHourHold)
		s.priceIn("nbg1", "cheap", 0.004)
		s.priceIn("fsn1", "cheap", 0.015)
		old := s.add("cx43", "fsn1", 5*time.Hour)
		s.place(old, Job{Name: "big", MemoryMB: 6000, Datacenter: "fsn1"})
		s.place(old, Job{Name: "small", MemoryMB: 200, Datacenter: "fsn1"})
		s.run(time.Hour)
		s.wantCalls(OpCreate, 0)
		s.bigPauses()
	})
}

func TestHoldForASwapDoesNotRunWhileTheSmallerServerCouldNotTakeTheWork(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenPrices(t, swaps, twoSizes, twoDatacenters, byLocation, "server.spread = false", halfHourHold)
		s.priceIn("fsn1", "cx23", 0.015)
		old := s.add("cx43", "fsn1", 5*time.Hour)
		s.place(old, Job{Name: "big", MemoryMB: 1000, Datacenter: "fsn1"})
		s.run(time.Hour)
		s.wantCalls(OpCreate, 0)
		s.bigPauses()
	})
}

func TestResumeDoesNotWaiveHoldForASwap(t *testing.T) {
	swapsOrNot(t, func(t *testing.T, swaps string) {
		s := givenBig(t, swaps)
		s.command(status.Command{Kind: status.Pause, Target: "web"})
		s.Nomad.Scale("big", 0)
		s.run(2 * time.Minute)
		s.command(status.Command{Kind: status.Resume, Target: "web"})
		s.run(13 * time.Minute)
		s.Nomad.Scale("big", 1)
		s.run(2 * time.Hour)
		s.wantNumber("serving", s.Nomad.Serving("big"), 1)
	})
}

func TestNoSwapIsBoughtWhileAMemberIsSick(t *testing.T) {
	s := givenPriced(t, web(withFallback, whenCheaper, balanced, "max = 3", paidHour, halfHourHold), managed)
	s.proxied()
	s.cloud.SoldOut[cheap] = true
	old := s.settled(3)
	old[2].Sick = true
	s.run(20 * time.Minute)
	clear(s.cloud.SoldOut)
	s.run(24 * time.Hour)
	s.want(len(s.typesNow()) <= 3, fmt.Sprint("max is kept: ", s.typesNow(), s.standing()))
}

func TestARetiredTypeIsNotSwappedForALaterOne(t *testing.T) {
	s := givenPriced(t, web(whenCheaper, "server.types = ['cx43', 'cx23']", "max = 10"))
	s.settled(3)
	s.cloud.Retired["cx43"] = true
	s.run(5 * time.Hour)
	s.wantTypes("cx43", "cx43", "cx43")
}
