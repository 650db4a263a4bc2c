package state

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/fleet"
)

func TestMatchPicksTheNodeOnWhichAServerRunsNow(t *testing.T) {
	address := []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	node := func(status fleet.NodeStatus, registered int64, addresses []netip.Addr) *fleet.Node {
		return &fleet.Node{ServerName: "web-1", Status: status, Eligible: true, Registered: time.Unix(registered, 0), Addresses: addresses}
	}
	cordoned := func(n *fleet.Node) *fleet.Node {
		n.Eligible = false
		return n
	}
	for name, c := range map[string]struct {
		want, other *fleet.Node
		twin        bool
	}{
		"a reinstall left a down node": {node(fleet.NodeReady, 1, nil), node(fleet.NodeDown, 2, address), false},
		"both are down":                {node(fleet.NodeDown, 2, nil), node(fleet.NodeDown, 1, nil), false},
		"so is a deleted duplicate's":  {node(fleet.NodeDown, 1, address), node(fleet.NodeDown, 2, nil), false},
		"either may have the cordon":   {cordoned(node(fleet.NodeDown, 1, nil)), node(fleet.NodeDown, 2, nil), false},
		"a reinstall left a cordon":    {node(fleet.NodeDown, 2, address), cordoned(node(fleet.NodeDown, 1, address)), false},
		"two live ones claim to be it": {node(fleet.NodeReady, 1, address), node(fleet.NodeReady, 2, nil), true},
		"one of those is disconnected": {node(fleet.NodeReady, 2, nil), node(fleet.NodeDisconnected, 1, nil), true},
	} {
		nodes := []*fleet.Node{c.want, c.other}
		for range 2 {
			s := &Server{Server: &fleet.Server{Name: "web-1", Private: address}}
			Match([]*Server{s}, nodes)
			if s.Node != c.want || s.Twin != c.twin {
				t.Errorf("%s: got %+v, twin %t", name, s.Node, s.Twin)
			}
			slices.Reverse(nodes)
		}
	}
}

func TestANodeThatMatchesTwoServersMakesTwinsOfBoth(t *testing.T) {
	address := []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	a, b := &Server{Server: &fleet.Server{ID: "1", Name: "web-1", Private: address}}, &Server{Server: &fleet.Server{ID: "2", Name: "web-1", Private: address}}

	Match([]*Server{a, b}, []*fleet.Node{{ServerName: "web-1", Status: fleet.NodeReady, Addresses: address}})

	if !a.Twin || !b.Twin {
		t.Errorf("twins: %t and %t", a.Twin, b.Twin)
	}
}
