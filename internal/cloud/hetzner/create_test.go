package hetzner_test

import (
	"fmt"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"autoscaled/internal/fleet"
	"autoscaled/test/fakehetzner"
)

func (p *project) placed() map[string]int {
	counts := map[string]int{}
	for _, server := range p.Servers() {
		counts[server.PlacementGroup]++
	}
	return counts
}

func TestTwentyCreatesAreAllSentBeforeAnyIsAnswered(t *testing.T) {
	p := newProject(t)
	p.settings().PlacementGroups = []string{"web-a", "web-b"}
	p.start()
	var arrived sync.WaitGroup
	arrived.Add(20)
	p.Inject(fakehetzner.Fault{Route: "POST /servers", Times: 20, Do: func(fakehetzner.Request) { arrived.Done(); arrived.Wait() }})
	requests := p.requestsOf(func() {
		var creates errgroup.Group
		for i := range 20 {
			creates.Go(func() error {
				_, err := p.cloud.Create(p.ctx, requestFor(fmt.Sprint("web-", i)))
				return err
			})
		}
		must(t, creates.Wait())
	})
	equal(t, len(requests), 20)
	equal(t, p.placed(), map[string]int{"web-a": 10, "web-b": 10})
}

func (p *project) fill(placementGroup string, n int, labels fleet.Labels) {
	for range n {
		p.Seed(fakehetzner.Server{PlacementGroup: placementGroup, Labels: labels})
	}
}

func TestAPlacementGroupFoundFullIsPassedOverAndLeftAlone(t *testing.T) {
	p := newProject(t)
	p.settings().PlacementGroups = []string{"web-a", "web-b"}
	p.start()
	p.fill("web-a", 10, nil)
	equal(t, len(p.requestsOf(func() { p.create("web-1") })), 2)
	p.list()
	equal(t, len(p.requestsOf(func() { p.create("web-2") })), 1)
	equal(t, p.placed(), map[string]int{"web-a": 10, "web-b": 2})
}

func TestFullPlacementGroupsAreOutOfStockUntilAServerLeaves(t *testing.T) {
	p := newProject(t)
	p.settings().PlacementGroups = []string{"web-a"}
	p.fill("web-a", 9, nil)
	equal(t, p.start().Groups["web"].Warnings, []string{"group.web.server.placement_groups: they hold 10 servers, fewer than max (20); add another"})
	p.create("web-1")
	_, err := p.cloud.Create(p.ctx, requestFor("web-2"))
	wantError(t, err, fleet.OutOfStock, "every placement group is full (web-a)")
	if !fleet.IsFull(err) {
		t.Errorf("%v does not say that a delete would make room", err)
	}
	equal(t, len(p.Writes()), 1)

	p.Finish()
	p.Remove("web-1")
	p.list()
	p.create("web-2")
}

func TestAFullPlacementGroupIsKnownByItsCodeOrItsWords(t *testing.T) {
	const full = "placement_group_member_limit_reached"
	for _, fault := range []fakehetzner.Fault{
		{Status: 403, Code: full}, {Status: 409, Code: full}, {Status: 422, Code: "service_error", Message: "Placement group is full"},
	} {
		p := newProject(t)
		p.settings().PlacementGroups = []string{"web-a", "web-b"}
		p.start()
		fault.Route, fault.Times = "POST /servers", 1
		p.Inject(fault)
		p.create("web-1")
		equal(t, p.placed(), map[string]int{"web-b": 1})
	}
}

func TestAnotherRefusalDoesNotCloseAPlacementGroup(t *testing.T) {
	p := newProject(t)
	p.settings().PlacementGroups = []string{"web-a", "web-b"}
	p.start()
	p.Inject(fakehetzner.Fault{Route: "POST /servers", Times: 1, Status: 422, Code: "service_error"})
	_, err := p.cloud.Create(p.ctx, requestFor("web-1"))
	wantError(t, err, fleet.Refused, "service_error")
	p.create("web-1")
	equal(t, p.placed(), map[string]int{"web-a": 1})
}

func TestLackOfStockDoesNotCloseAPlacementGroup(t *testing.T) {
	p := newProject(t)
	p.settings().PlacementGroups = []string{"web-a", "web-b"}
	p.start()
	p.Inject(fakehetzner.Fault{Route: "POST /servers", Times: 12, Status: 422, Code: "placement_error"})
	for range 12 {
		_, err := p.cloud.Create(p.ctx, requestFor("web-1"))
		wantError(t, err, fleet.OutOfStock, "placement_error")
	}
	p.create("web-1")
	equal(t, p.placed(), map[string]int{"web-a": 1})
}

func TestACreateThatTimedOutAfterItWentThroughIsFoundByName(t *testing.T) {
	p := newProject(t)
	p.start()
	p.Inject(fakehetzner.Fault{Route: "POST /servers", Times: 1, After: true, Status: 504, Code: "timeout"})
	thaw := p.FreezeListings()
	_, err := p.cloud.Create(p.ctx, requestFor("web-a"))
	wantError(t, err, fleet.Unknown, "timeout")
	equal(t, len(p.Writes()), 1)

	repeat := requestFor("web-a")
	repeat.Repeat = true
	_, err = p.cloud.Create(p.ctx, repeat)
	wantError(t, err, fleet.Unknown, "the name is taken")

	thaw()
	equal(t, p.create("web-a").ID, fmt.Sprint(p.Servers()[0].ID))
	equal(t, p.Billed(), 1)
}

func TestANameThatAnotherGroupHasIsRefused(t *testing.T) {
	p := newProject(t)
	p.start()
	p.Plant("web-a", fleet.Labels{fleet.LabelOwner: "prod", fleet.LabelGroup: "db"})
	_, err := p.cloud.Create(p.ctx, requestFor("web-a"))
	wantError(t, err, fleet.Refused, "not of group web")
}

func TestANetworkDeletedSinceTheCatalogIsARefusal(t *testing.T) {
	p := newProject(t)
	p.settings().Networks = []string{"private"}
	p.start()
	p.Change(func(s *fakehetzner.Settings) { s.Networks = nil })
	_, err := p.cloud.Create(p.ctx, requestFor("web-a"))
	wantError(t, err, fleet.Refused, "not_found")
}
