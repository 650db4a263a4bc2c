package scaleway_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"autoscaled/internal/fleet"
	"autoscaled/test/fakeapi"
	"autoscaled/test/fakescaleway"
)

func TestAnIdleListingIsOneRequestForEachZoneInUse(t *testing.T) {
	p := newProject(t, equipped)
	p.running("a")
	p.running("b")
	p.start()
	p.list()
	var listing fleet.Listing
	requests := p.requestsOf(func() { listing, _ = p.cloud.List(p.ctx) })
	equal(t, requests, []string{"GET /instance/servers", "GET /instance/servers"})
	equal(t, []int{listing.Requests, len(listing.Servers), len(listing.Servers[1].Private)}, []int{2, 2, 2})
}

func TestAZoneThatLeftTheConfigurationHidesNothing(t *testing.T) {
	p := newProject(t)
	p.running("a")
	p.running("b")
	p.Remove("b")
	p.settings().Locations = []string{"nl-ams-1"}
	p.start()
	p.wantListed("a running", "b remains")
	p.wantListed("a running", "b remains")
	catalog, err := p.cloud.Catalog(p.ctx)
	must(t, err)
	equal(t, catalog.Offers[p.requestFor("a").Choice].Price, &fleet.Price{Hourly: 0.05})

	p.clear()
	equal(t, p.Billed(), 0)
	equal(t, len(p.requestsOf(func() { p.list() })), 1)
}

func TestOnlyAZoneInUseCanFailAListing(t *testing.T) {
	p := newProject(t)
	p.Seed(fakescaleway.Server{Name: "a", Zone: "pl-waw-1", Tags: ourTags})
	p.Change(func(s *fakescaleway.Settings) { s.Down = []string{"pl-waw-3"} })
	p.wantListed("a running")
	catalog, err := p.cloud.Catalog(p.ctx)
	must(t, err)
	if warnings := catalog.Groups["web"].Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "pl-waw-3") {
		t.Errorf("warnings: %q", warnings)
	}
	for _, zone := range []string{"pl-waw-1", "nl-ams-1"} {
		p.Change(func(s *fakescaleway.Settings) { s.Down = []string{zone} })
		_, err = p.cloud.List(p.ctx)
		wantError(t, err, fleet.Unavailable, "listing servers in "+zone)
	}
}

func TestAZoneIsInUseAsSoonAsItShowsAServer(t *testing.T) {
	p := newProject(t, func(p *project) { p.cfg.Groups = nil })
	p.Seed(fakescaleway.Server{Name: "a", Tags: ourTags, NICs: []fakescaleway.NIC{{ID: "1", Network: "private"}}})
	p.Change(func(s *fakescaleway.Settings) { s.Forbidden = []string{"ipam"} })
	_, err := p.cloud.List(p.ctx)
	wantError(t, err, fleet.Denied, "private addresses in fr-par-1")
}

func TestAnAccountWithNoGroupsStillTriesItsKey(t *testing.T) {
	p := newProject(t, func(p *project) { p.cfg.Groups = nil })
	p.Deny()
	_, err := p.cloud.List(p.ctx)
	wantError(t, err, fleet.Denied, "API key")
}

func (p *project) seedMany(n int) {
	for i := range n {
		p.Seed(fakescaleway.Server{Name: fmt.Sprint(i), Tags: ourTags})
	}
}

func TestEveryPageIsReadWithoutTheTotal(t *testing.T) {
	p := newProject(t)
	p.seedMany(200)
	p.ConnectThrough(func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			reply, err := next.RoundTrip(request)
			if err == nil {
				reply.Header.Del("X-Total-Count")
			}
			return reply, err
		})
	})
	equal(t, len(p.list()), 200)
}

func TestADeleteBetweenPagesHidesNoServer(t *testing.T) {
	for _, n := range []int{101, 250} {
		p := newProject(t)
		p.seedMany(n)
		p.Inject(fakescaleway.Fault{Route: "GET /instance/servers", Do: func(r fakeapi.Request) {
			if r.Query.Get("page") == "2" {
				p.Remove("0")
			}
		}})
		equal(t, len(p.list()), n-1)
	}
}

func TestOtherProjectsAreLeftOut(t *testing.T) {
	p := newProject(t)
	p.Seed(fakescaleway.Server{Name: "a", Project: fakescaleway.IDOf("other", ""), Tags: ourTags})
	p.wantListed()
}

func TestAZoneThatIsNotInUseCannotTakeAllOfASearchsTime(t *testing.T) {
	p := newProject(t)
	whole, _ := p.ctx.Deadline()
	var asked, unbounded atomic.Int64
	p.ConnectThrough(func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			if deadline, _ := request.Context().Deadline(); strings.Contains(request.URL.Path, "/pl-waw-1/") {
				asked.Add(1)
				if deadline.Equal(whole) {
					unbounded.Add(1)
				}
			}
			return next.RoundTrip(request)
		})
	})
	_, err := p.cloud.Find(p.ctx, "role=web")
	must(t, err)
	equal(t, []int64{asked.Load(), unbounded.Load()}, []int64{1, 0})
}

func TestAListingThatDisagreesWithItsTotalIsAnError(t *testing.T) {
	for route, field := range map[string]string{
		"GET /instance/servers":       "servers",
		"GET /lb/lbs":                 "lbs",
		"GET /lb/lbs/*/backends":      "backends",
		"GET /lb/lbs/*/backend-stats": "backend_servers_stats",
	} {
		for _, items := range []string{"", `{"id":"a"}`} {
			p := newProject(t, balanced)
			p.Inject(fakescaleway.Fault{Route: route, Status: 200, Body: fmt.Sprintf(`{%q:[%s],"total_count":2}`, field, items)})
			_, err := p.cloud.List(p.ctx)
			if field != "servers" {
				_, err = p.cloud.Balancer(p.ctx, "api", nil)
			}
			wantError(t, err, fleet.Unavailable, "partial")
		}
	}
}

func TestCreatesAndDeletesBetweenAllPagesHideNoOtherServer(t *testing.T) {
	p := newProject(t)
	p.seedMany(249)
	var oldest atomic.Int64
	p.Inject(fakescaleway.Fault{Route: "GET /instance/servers", Do: func(r fakeapi.Request) {
		if r.Query.Get("page") != "1" {
			n := oldest.Add(1) - 1
			p.Remove(fmt.Sprint(n))
			p.Seed(fakescaleway.Server{Name: fmt.Sprint("new-", n), Tags: ourTags})
		}
	}})
	for range 3 {
		listed := map[string]bool{}
		for _, server := range p.list() {
			listed[server.Name] = true
		}
		for i := int(oldest.Load()); i < 249; i++ {
			if !listed[fmt.Sprint(i)] {
				t.Errorf("server %d existed throughout, and is not listed", i)
			}
		}
	}
}
