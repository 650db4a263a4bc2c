package scaleway_test

import (
	"encoding/json"
	"maps"
	"net/netip"
	"strings"
	"testing"

	"autoscaled/internal/fleet"
	"autoscaled/test/fakescaleway"
)

func (p *project) replay(route string, body any) (stop func()) {
	encoded, err := json.Marshal(body)
	must(p.t, err)
	return p.Inject(fakescaleway.Fault{Route: route, Status: 200, Body: string(encoded)})
}

// replayServers reads each server of a recording through the adapter.
func (p *project) replayServers(recording []exchange) (servers []fleet.Server) {
	for _, x := range recording {
		body, _ := x.Body.(map[string]any)
		if server, ok := body["server"].(map[string]any); ok {
			stop := p.replay("GET /instance/servers/*", body)
			servers = append(servers, p.get(fleet.Server{ID: server["id"].(string), Location: "fr-par-1"}))
			stop()
		}
	}
	return servers
}

func TestRecordedLivesAreUnderstood(t *testing.T) {
	e := needData(t)
	for name, want := range map[string][]string{
		"create-userdata-poweron-terminate": {"off", "off", "starting", "running", "terminating"},
		"dynamic-ip-poweroff-delete":        {"off", "starting", "running with IPv4", "off with IPv4", "off", "off"},
	} {
		var got []string
		for _, server := range newProject(t).replayServers(e.recordings[name]) {
			got = append(got, string(server.Status))
			if server.PublicIPv4.Is4() {
				got[len(got)-1] += " with IPv4"
			}
			if server.Type != "DEV1-S" || server.Created.IsZero() || server.Image == "" {
				t.Errorf("%s: %+v", name, server)
			}
		}
		equal(t, got, want)
	}
}

func TestRecordedPrivateAddressesComeIPv4First(t *testing.T) {
	e, p := needData(t), newProject(t)
	for _, x := range e.recordings["private-nic-v2alpha1-ipam"] {
		if strings.Contains(x.URL, "/ipam/") {
			ips := x.Body.(map[string]any)["ips"].([]any)
			nic := ips[0].(map[string]any)["resource"].(map[string]any)["id"].(string)
			p.replay("GET /ipam/ips", x.Body)
			p.Seed(fakescaleway.Server{Name: "a", Tags: ourTags, NICs: []fakescaleway.NIC{{ID: nic, Network: "private", Address: netip.IPv4Unspecified()}}})
			break
		}
	}
	if private := p.list()[0].Private; len(private) != 2 || !private[0].Is4() || !private[0].IsPrivate() || !private[1].Is6() {
		t.Errorf("got %v", private)
	}
}

func TestRecordedTypesArePriced(t *testing.T) {
	e, p := needData(t), newProject(t)
	types := map[string]any{}
	for _, x := range e.recordings["server-types-and-availability"] {
		if !strings.Contains(x.URL, "availability") {
			maps.Copy(types, x.Body.(map[string]any)["servers"].(map[string]any))
		}
	}
	p.replay("GET /instance/products/servers", map[string]any{"servers": types})
	offers := p.start().Offers
	equal(t, len(offers), 2*len(types))
	for name, recorded := range types {
		offer, recorded := offers[fleet.Choice{Type: name, Location: "fr-par-1"}], recorded.(map[string]any)
		equal(t, []float64{offer.Price.Hourly, float64(offer.Cores)}, []float64{recorded["hourly_price"].(float64), recorded["ncpus"].(float64)})
		equal(t, offer.ByTheHour, !strings.HasPrefix(name, "L4-"))
	}
}
