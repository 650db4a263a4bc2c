package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

// everyServerHas gives the volume to each server that lacks it, and has later ones come with it.
func (s *scenario) everyServerHas(volume string) {
	s.Nomad.Volumes = append(s.Nomad.Volumes, fleet.HostVolume{Name: volume})
	for _, m := range s.cloud.Machines("web") {
		if m.Node != nil && !slices.Contains(m.Node.traits.HostVolumes, fleet.HostVolume{Name: volume}) {
			m.Node.AddVolume(volume, false)
		}
	}
}

// twoDatabases has a group of five shrink to the two servers that hold a database each, in volumes of one name.
func twoDatabases(t *testing.T) (*scenario, []*Machine) {
	s := given(t, web())
	db := s.servers(5)[:2]
	for i, m := range db {
		m.Node.AddVolume("data", false)
		s.place(m, Job{Name: fmt.Sprint("db", i), CPU: 100, Volume: "data"})
	}
	s.load(2)
	s.run(2 * time.Hour)
	s.wantServers(2)
	return s, db
}

func TestAShrinkKeepsTwoDatabasesWhoseVolumesShareAName(t *testing.T) {
	for name, story := range map[string]func(s *scenario, db []*Machine, upset func()){
		"at once": func(_ *scenario, _ []*Machine, upset func()) { upset() },
		"after a peak": func(s *scenario, _ []*Machine, upset func()) {
			s.load(5)
			s.run(30 * time.Minute)
			upset()
		},
		"while one runs a protected job": func(s *scenario, db []*Machine, upset func()) {
			s.place(db[0], Job{Name: "vault", CPU: 100, Protected: true})
			s.run(10 * time.Minute)
			upset()
		},
		"after Nomad has moved one beside the other": func(s *scenario, db []*Machine, upset func()) {
			db[0].Reboot(30 * time.Minute)
			s.run(2 * time.Minute)
			upset()
			s.run(time.Hour)
		},
		"after a third was set up as soon as its server joined": func(s *scenario, _ []*Machine, upset func()) {
			s.load(3)
			s.within(10*time.Minute, "it has joined", func() bool { return len(s.bought()) > 0 && s.bought()[0].Node != nil })
			s.run(30 * time.Second)
			s.bought()[0].Node.AddVolume("data", false)
			s.run(time.Hour)
			upset()
		},
		"after one was stopped for a while": func(s *scenario, db []*Machine, upset func()) {
			s.Nomad.Scale("db0", 0)
			s.run(5 * time.Minute)
			upset()
			s.run(5 * time.Minute)
			db[1].Node.eligible = false // so that it returns to its own server
			s.Nomad.Scale("db0", 1)
			db[1].Node.eligible = true
			s.run(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachUpset(t, func(t *testing.T, upset func(*stage)) {
				s, db := twoDatabases(t)
				story(s, db, func() { upset(s.stage) })
				s.load(1)
				s.run(2 * time.Hour)
				s.wantNumber("servers with data", kept(db), 2)
			})
		})
	}
}

func TestAShrinkKeepsADatabaseThatWasSetUpOnANewServer(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web("max = 4"))
		first := s.servers(3)[0]
		first.Node.AddVolume("data", false)
		s.place(first, Job{Name: "db0", CPU: 100, Volume: "data"})
		s.load(4)
		s.run(7 * time.Minute)
		second := s.bought()[0]
		second.Reboot(time.Minute)
		s.run(55 * time.Second)
		second.Node.AddVolume("data", false)
		s.run(time.Minute)
		s.place(second, Job{Name: "db1", CPU: 100, Volume: "data"})
		s.run(10 * time.Minute)
		upset(s.stage)
		s.load(1)
		s.run(2 * time.Hour)
		s.wantNumber("servers with data", kept([]*Machine{first, second}), 2)
	})
}

func TestAShrinkKeepsBothServersOnWhichASystemJobHasData(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web())
		db := s.servers(6)[:2]
		for _, m := range db {
			m.Node.AddVolume("logs", false)
		}
		s.Nomad.Submit(Job{Name: "loki", Type: fleet.System, CPU: 100, Volume: "logs"})
		s.load(2)
		s.run(time.Hour)
		s.Nomad.Blind("default")
		s.run(10 * time.Minute)
		s.Nomad.Blind("")
		s.run(time.Hour)
		upset(s.stage)
		s.load(1)
		s.run(2 * time.Hour)
		s.wantNumber("servers with data", kept(db), 2)
	})
}

func TestAServerIsKeptForItsDataThoughAMistakeKeepsTheJobOffIt(t *testing.T) {
	for name, mistake := range map[string]func(s *scenario, db *Node){
		"undeclared":   func(_ *scenario, db *Node) { db.traits.HostVolumes = nil },
		"another pool": func(_ *scenario, db *Node) { db.traits.Pool = "other" },
		"one of two undeclared": func(s *scenario, db *Node) {
			j := s.Nomad.job("postgres")
			j.taskGroup.HostVolumes = append(j.taskGroup.HostVolumes, fleet.HostVolume{Name: "logs"})
			db.traits.HostVolumes = []fleet.HostVolume{{Name: "logs"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachUpset(t, func(t *testing.T, upset func(*stage)) {
				s, all, db := withData(t, 3, Job{})
				s.placeOn(all[1:], Job{Name: "shop", Count: 2, CPU: 100, DistinctHosts: true})
				db.Reboot(2 * time.Minute)
				s.run(time.Minute)
				mistake(s, db.Node)
				db.Node.changed()
				s.run(20 * time.Minute)
				s.Nomad.Blind("default")
				s.run(5 * time.Minute)
				upset(s.stage)
				s.Nomad.Blind("")
				s.load(2)
				s.run(2 * time.Hour)
				s.want(db.Exists(), "it is kept while postgres waits")
			})
		})
	}
}

func TestAServerMayGoOnceItsDataHasMovedAndItsVolumeIsUndeclared(t *testing.T) {
	s, db := twoDatabases(t)
	db[0].Reboot(2 * time.Minute)
	s.load(1)
	s.run(time.Hour)
	s.wantNumber("servers with data", kept(db), 2)
	db[0].Node.traits.HostVolumes = nil
	db[0].Node.changed()
	s.run(time.Hour)
	s.want(!db[0].Exists() && db[1].Exists(), "only the server with both databases is left"+s.standing())
}

func TestAFixedImageRollsAfterOneThatLackedTheVolumeWasUndone(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(onChange))
		s.everyServerHas("cache")
		old := s.proven(3)
		s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, Volume: "cache", DistinctHosts: true})
		s.run(2 * time.Hour)
		s.cloud.OnCreate = func(m *Machine) { m.NoVolumes = true }
		s.reload(web(onChange, newImage))
		s.run(10 * time.Minute)
		upset(s.stage)
		s.run(time.Hour)
		s.wantNumber("old servers", kept(old), 3)
		s.cloud.OnCreate = nil
		s.reload(web(onChange, "server.image = 'fixed'"))
		s.run(3 * time.Hour)
		s.wantNumber("old servers", kept(old), 0)
	})
}

func TestABrokenServerIsKeptForAVolumeWhichAllThatAreLeftHave(t *testing.T) {
	s := given(t, web("max = 3"))
	db := s.servers(3)[:2]
	for _, m := range db {
		m.Node.AddVolume("db", false)
	}
	s.Nomad.Submit(Job{Name: "db", Count: 2, CPU: 100, MemoryMB: 100, Volume: "db", DistinctHosts: true})
	s.load(2)
	s.run(2 * time.Hour)
	s.wantServers(2)
	s.newOnesNeverJoin()
	db[0].PowerOff()
	s.run(9 * time.Hour)
	s.wantNumber("servers with data", kept(db), 2)
}

func TestDataIsKeptAfterNewServersComeWithAVolumeOfItsName(t *testing.T) {
	s, db := twoDatabases(t)
	s.everyServerHas("data")
	s.load(4)
	s.run(20 * time.Minute)
	s.load(1)
	s.run(3 * time.Hour)
	s.wantServers(2)
	s.wantNumber("servers with data", kept(db), 2)
}

func TestOneNewServerThatLacksAVolumeDoesNotMakeDataOfIt(t *testing.T) {
	s := given(t, web(onChange))
	s.everyServerHas("cache")
	old := s.settled(3)
	s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, Volume: "cache", DistinctHosts: true})
	s.cloud.OnCreate = func(m *Machine) { m.NoVolumes = true }
	s.load(4)
	s.run(time.Hour)
	s.cloud.OnCreate = nil
	s.load(3)
	s.run(time.Hour)
	s.reload(web(onChange, newImage))
	s.run(2 * time.Hour)
	s.wantNumber("old servers", kept(old), 0)
}

func TestADatabaseIsKeptThatWasSetUpWhileTheDaemonWasStopped(t *testing.T) {
	s, db := twoDatabases(t)
	s.load(3)
	s.within(time.Minute, "a server is bought", func() bool { return len(s.bought()) > 0 })
	s.runner.Kill()
	s.runner.Run(6 * time.Minute)
	third := s.bought()[0]
	third.Node.AddVolume("data", false)
	s.place(third, Job{Name: "db2", CPU: 100, Volume: "data"})
	s.restart()
	s.run(time.Hour)
	s.load(1)
	s.run(2 * time.Hour)
	s.wantNumber("servers with data", kept(append(db, third)), 3)
}

func TestABrokenServerWithAVolumeThatAllHaveMakesRoomUnderACap(t *testing.T) {
	for _, parts := range [][]string{{"", "max = 3"}, {"max_servers = 3", "max = 10"}, {"max_hourly_cost = 0.03", "max = 10"}} {
		t.Run(parts[0]+" "+parts[1], func(t *testing.T) {
			s := given(t, parts[0], web(parts[1]))
			servers := s.servers(3)
			s.everyServerHas("cache")
			s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, Volume: "cache", DistinctHosts: true})
			s.run(10 * time.Minute)
			servers[0].PowerOff()
			s.run(8 * time.Hour)
			s.wantNumber("allocations of shop", s.servingShop(), 3)
		})
	}
}

func TestABrokenServerWithAVolumeThatAllHaveGoesThoughNomadCollectsItsNode(t *testing.T) {
	s := given(t, web())
	servers := s.servers(3)
	s.everyServerHas("cache")
	s.Nomad.Submit(Job{Name: "shop", Count: 3, CPU: 100, Volume: "cache", DistinctHosts: true})
	s.run(10 * time.Minute)
	servers[0].PowerOff()
	s.run(50 * time.Second)
	servers[0].Node.purge()
	s.run(12 * time.Hour)
	s.want(!servers[0].Exists(), "the broken server has gone"+s.standing())
}

func TestFailedNewServersAreDeletedThoughAJobWaitsForTheirVolume(t *testing.T) {
	withAndWithout(t, "on the old ones too", func(t *testing.T, common bool) {
		s := given(t, "max_servers = 5", web())
		old := s.servers(2)
		s.Nomad.Volumes = []fleet.HostVolume{{Name: "cache"}}
		want := 1
		if common {
			for _, m := range old {
				m.Node.AddVolume("cache", false)
			}
			want = 3
		}
		s.Nomad.Submit(Job{Name: "shop", Count: want, CPU: 100, Volume: "cache", DistinctHosts: true})
		s.cloud.OnCreate = func(m *Machine) { m.JoinsIneligible = true }
		s.load(3)
		s.run(2 * time.Hour)
		s.cloud.OnCreate = nil
		s.run(6 * time.Hour)
		s.wantNumber("allocations of shop", s.servingShop(), want)
		s.wantServers(3)
	})
}

func TestAShrinkKeepsDatabasesWhoseVolumeWasAddedToAllServersAtOnce(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web())
		db := s.settled(2)
		for _, m := range db {
			m.Node.AddVolume("data", false)
		}
		s.place(db[0], Job{Name: "db0", CPU: 100, Volume: "data"})
		s.run(time.Hour)
		upset(s.stage)
		s.run(time.Hour)
		s.place(db[1], Job{Name: "db1", CPU: 100, Volume: "data"})
		s.load(1)
		s.run(2 * time.Hour)
		s.wantNumber("servers with data", kept(db), 2)
	})
}

func TestOneDatabaseDoesNotMakeTheVolumeThatAllComeWithCount(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web())
		s.everyServerHas("cache")
		all := s.settled(4)
		all[0].Node.AddVolume("db", false)
		s.Nomad.Submit(Job{Name: "postgres", Count: 1, CPU: 100, Volume: "db"})
		for i, m := range all {
			s.place(m, Job{Name: fmt.Sprint("app", i), CPU: 100, Volume: "cache"})
		}
		s.run(20 * time.Minute)
		upset(s.stage)
		s.load(2)
		s.run(2 * time.Hour)
		s.wantServers(2)
		s.want(all[0].Exists(), "the database's server is kept")
	})
}

func TestAVolumeThatARollHasBroughtDoesNotBlockTheNextRoll(t *testing.T) {
	eachUpset(t, func(t *testing.T, upset func(*stage)) {
		s := given(t, web(onChange))
		old := s.settled(2)
		s.Nomad.Volumes = []fleet.HostVolume{{Name: "cache"}}
		s.reload(web(onChange, newImage))
		s.within(time.Hour, "the second replacement is bought", func() bool { return len(s.bought()) == 4 })
		s.run(5 * time.Minute)
		s.wantNumber("old servers", kept(old), 1)
		upset(s.stage)
		s.run(time.Hour)
		second := s.cloud.Machines("web")
		s.Nomad.Submit(Job{Name: "shop", Count: 2, CPU: 100, Volume: "cache", DistinctHosts: true})
		s.run(10 * time.Minute)
		s.reload(web(onChange, "server.image = 'third'"))
		s.run(2 * time.Hour)
		s.wantNumber("servers of the second image", kept(second), 0)
	})
}
