// Package cloudtest holds every scaler.Cloud to the same contract.
package cloudtest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/scaler"
)

// Harness is one provider's stand-in: an empty account with one group.
type Harness interface {
	// Config has a group with two types or more, all of which can be bought in its first location.
	Config() *config.Config
	// Connect returns an adapter that remembers nothing, as after a restart.
	Connect() scaler.Cloud
	// Settle lets everything that is under way finish: boots, deletes and jobs.
	Settle()
	// SellOut makes creates of that choice fail, at once or after they were accepted.
	SellOut(fleet.Choice)
	// ExhaustQuota leaves the account no room beyond the servers that it has, of which there is at least one.
	ExhaustQuota()
	// Deny makes the credentials invalid.
	Deny()
	// LoseReply lets the next request that makes a server take effect, and loses its reply.
	LoseReply()
	// Plant adds a running server in the group's first location behind the adapter's back, and returns its ID.
	Plant(name string, labels fleet.Labels) string
	// Relabel replaces a server's labels behind the adapter's back.
	Relabel(server fleet.Server, labels fleet.Labels)
	// Billed counts the servers that exist, whoever's they are, and any disks and addresses that have outlived one.
	Billed() int
}

// Serial is a Harness whose cloud must be called from one goroutine only.
type Serial interface{ Serial() }

// Run runs the contract, with a new harness for each case.
func Run(t *testing.T, start func(*testing.T) Harness) {
	for _, name := range slices.Sorted(maps.Keys(contract)) {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			harness := start(t)
			s := &suite{T: t, Harness: harness, ctx: ctx, group: harness.Config().Groups[0]}
			s.restart()
			contract[name](s)
		})
	}
}

const userData = "#cloud-config\npassword: correct-horse-battery-staple\n"

type suite struct {
	*testing.T
	Harness
	ctx     context.Context
	group   *config.Group
	cloud   scaler.Cloud
	catalog fleet.Catalog
}

func (s *suite) restart() {
	s.Helper()
	s.cloud = s.Connect()
	var err error
	s.catalog, err = s.cloud.Catalog(s.ctx)
	s.must(err)
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%s error: %v", fleet.KindOf(err), err)
	}
}

func (s *suite) wantKind(err error, kind fleet.ErrorKind) {
	s.Helper()
	if fleet.KindOf(err) != kind {
		s.Fatalf("got an error of kind %q (%v), want %q", fleet.KindOf(err), err, kind)
	}
	if err != nil && strings.Contains(err.Error(), "correct-horse") {
		s.Errorf("the error shows user data: %v", err)
	}
}

func (s *suite) wantBilled(n int) {
	s.Helper()
	if billed := s.Billed(); billed != n {
		s.Fatalf("%d things are billed, want %d", billed, n)
	}
}

func (s *suite) choice(n int) fleet.Choice {
	return fleet.Choice{Type: s.group.Server.Types[n], Location: s.group.Server.Locations[0]}
}

func (s *suite) marks() fleet.Labels {
	return fleet.Labels{fleet.LabelOwner: s.Config().Name, fleet.LabelGroup: s.group.Name, "env": "test"}
}

func (s *suite) requestFor(suffix string) fleet.CreateRequest {
	return fleet.CreateRequest{Name: s.group.Name + "-" + suffix, Group: s.group.Name, Choice: s.choice(0), Labels: s.marks(), UserData: userData}
}

func (s *suite) list() []fleet.Server {
	s.Helper()
	listing, err := s.cloud.List(s.ctx)
	s.must(err)
	return listing.Servers
}

func (s *suite) get(server fleet.Server) fleet.Server {
	s.Helper()
	fresh, err := s.cloud.Get(s.ctx, server)
	s.must(err)
	return fresh
}

// plant returns all that a caller needs in order to name the server.
func (s *suite) plant(name string, labels fleet.Labels) fleet.Server {
	return fleet.Server{ID: s.Plant(name, labels), Name: name, Location: s.choice(0).Location}
}

// running carries a create through, repeating it as the scaler would while the server is unfinished.
func (s *suite) running(request fleet.CreateRequest) fleet.Server {
	s.Helper()
	server, err := s.cloud.Create(s.ctx, request)
	s.must(err)
	for range 3 {
		s.Settle()
		server = s.get(server)
		if server.Status != fleet.Unfinished {
			break
		}
		request.Repeat = true
		_, err = s.cloud.Create(s.ctx, request)
		s.must(err)
	}
	if server.Status != fleet.Running || server.Fault != nil {
		s.Fatalf("%s is %s with fault %v, want it running", server.Name, server.Status, server.Fault)
	}
	return server
}

// remove deletes a server, and then its leftover resources.
func (s *suite) remove(server fleet.Server) {
	s.Helper()
	for range 5 {
		fresh, err := s.cloud.Get(s.ctx, server)
		if fleet.KindOf(err) == fleet.NotFound {
			return
		}
		s.must(err)
		if fresh.Status != fleet.Terminating {
			s.must(s.cloud.Delete(s.ctx, fresh))
		}
		s.Settle()
	}
	s.Fatalf("%s is still there", server.Name)
}

// failure returns why a create fails, whether the cloud tells at once or later, and clears up as the scaler would.
func (s *suite) failure(request fleet.CreateRequest) error {
	s.Helper()
	server, err := s.cloud.Create(s.ctx, request)
	s.Settle()
	if err != nil {
		return err
	}
	servers := s.list()
	i := slices.IndexFunc(servers, func(listed fleet.Server) bool { return listed.ID == server.ID })
	if i < 0 || servers[i].Status != fleet.CreateFailed {
		s.Fatalf("the create was accepted, and %s is not listed as a failed create: %+v", request.Name, servers)
	}
	s.remove(server)
	return servers[i].Fault
}

// together calls f for 0 to n-1, side by side where the cloud allows it.
func (s *suite) together(n int, f func(int) error) {
	s.Helper()
	results := make(chan error, n)
	for i := range n {
		if _, serial := s.Harness.(Serial); serial {
			results <- f(i)
		} else {
			go func() { results <- f(i) }()
		}
	}
	var failed error
	for range n {
		if err := <-results; err != nil {
			failed = err
		}
	}
	s.must(failed)
}
