package exec_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"autoscaled/internal/fleet"
	"autoscaled/test/rig"
)

const goodServer = `{"id": "7", "name": "web-a", "status": "running", "type": "small", "location": "rack1", "created": "2026-01-31T12:00:00.5+01:00",
	"labels": {"autoscaled/owner": "prod", "autoscaled/group": "web"}, "addresses": ["10.0.0.7", "192.0.2.7", "2001:db8::7"]}`

func serverWith(old, replacement string) string {
	return strings.Replace(goodServer, old, replacement, 1)
}

// answering gives every verb the same reply, and keeps its request in a file of the verb's name.
func answering(t *testing.T, reply string) script {
	s := newScript(t, "cat >$1; cat reply")
	rig.Must(t, os.WriteFile(s.path("reply"), []byte(reply), 0o600))
	return s
}

func TestAListingHasOursAndPassesOverOddOthers(t *testing.T) {
	listing, err := answering(t, `{"servers": [{"id": 1, "name": 1, "status": "paused", "labels": {"backup": true}}, `+
		serverWith(`"prod"`, `"staging"`)+", "+goodServer+`], "more": true}`).open().List(t.Context())
	rig.Must(t, err)
	var got []string
	for _, s := range listing.Servers {
		got = append(got, fmt.Sprintln(s.ID, s.Name, s.Status, s.Choice(), s.Created.UTC(), s.Group(), s.PublicIPv4, s.PublicIPv6, s.Private))
	}
	if want := "7 web-a running small in rack1 2026-01-31 11:00:00.5 +0000 UTC web 192.0.2.7 2001:db8::7 [10.0.0.7]\n"; strings.Join(got, "") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatIsWrongInAListingIsNamed(t *testing.T) {
	list := func(old, replacement string) string { return `{"servers": [` + serverWith(old, replacement) + `]}` }
	for reply, words := range map[string]string{
		`{}`:                  `no "servers"`,
		`{"servers": null}`:   `no "servers"`,
		`{"servers": {}}`:     "servers has a JSON object where a list must be",
		`{"servers": ["a"]}`:  "servers[0] has a JSON string where an object must be",
		`{"servers": [null]}`: `servers[0] has no "id"`,
		`{"servers": [` + goodServer + "," + goodServer + `]}`: `servers[1].id is "7", as is that of an earlier server`,

		list(`"7"`, `7`):                 "servers[0].id has a JSON number where a string must be",
		list(`"type"`, `"size"`):         `servers[0] has no "type"`,
		list(`"labels"`, `"tags"`):       `servers[0] has no "labels"`,
		list(`"web"`, `true`):            "servers[0].labels has a JSON bool where a string must be",
		list(`web-a`, `web-a\n`):         `servers[0].name is "web-a\n", which has a line break`,
		list(`running`, `ACTIVE`):        `servers[0].status is "ACTIVE", and must be`,
		list(`31T12`, `31 12`):           `servers[0].created is "2026-01-31 12`,
		list(`2026-01-31`, `0001-01-01`): `servers[0].created is "0001`,
		list(`10.0.0.7`, `10.0.0.7/24`):  `servers[0].addresses has "10.0.0.7/24"`,
	} {
		_, err := answering(t, reply).open().List(t.Context())
		wantError(t, err, fleet.Unavailable, words)
	}
}

func TestAReplyAboutAnotherServerIsNotBelieved(t *testing.T) {
	one := func(old, replacement string) script {
		return answering(t, `{"server": `+serverWith(old, replacement)+`}`)
	}
	_, err := one(`"7"`, `"8"`).open().Get(t.Context(), ourServer)
	wantError(t, err, fleet.Unavailable, `get: server.id is "8", and the request's is "7"`)
	_, err = answering(t, `{"server": null}`).open().Get(t.Context(), ourServer)
	wantError(t, err, fleet.Unavailable, `no "server"`)

	for old, words := range map[string]string{"web-a": "server.name", "small": "server.type", "rack1": "server.location", "prod": `"autoscaled/owner"`} {
		_, err = one(old, "other").open().Create(t.Context(), creation)
		wantError(t, err, fleet.Unknown, words)
	}

	deaf := one("", "")
	_, err = deaf.open().Label(t.Context(), ourServer, fleet.LabelChange{Set: fleet.Labels{"a": ""}})
	wantError(t, err, fleet.Unknown, `does not have "a"`)
	_, err = deaf.open().Label(t.Context(), ourServer, fleet.LabelChange{Remove: []string{fleet.LabelGroup}})
	wantError(t, err, fleet.Unknown, `still has "autoscaled/group"`)
	if got, want := deaf.read("label"), `{"protocol":1,"owner":"prod","id":"7","location":"rack1","set":{},"remove":["autoscaled/group"]}`; got != want {
		t.Errorf("the request is %s, want %s", got, want)
	}
}

func TestACreateThatDroppedItsLabelsIsNotRepeated(t *testing.T) {
	s, again := answering(t, `{"servers": [{"name": "web-a", "labels": {}}]}`), creation
	again.Repeat = true
	_, err := s.open().Create(t.Context(), again)
	wantError(t, err, fleet.Refused, "without our labels")
	if s.read("create") != "" {
		t.Error("it was created again")
	}
}

func TestAListedServerThatGetShowsToBeAnothersCountsOnlyOnceGetAgrees(t *testing.T) {
	s := newScript(t, "cat $1")
	rig.Must(t, os.WriteFile(s.path("list"), []byte(`{"servers": [`+goodServer+`]}`), 0o600))
	cloud := s.open()
	getGives := func(reply string) { rig.Must(t, os.WriteFile(s.path("get"), []byte(`{"server": `+reply+`}`), 0o600)) }
	wantListed := func(servers, calls int) {
		t.Helper()
		if listing, err := cloud.List(t.Context()); err != nil || len(listing.Servers) != servers || listing.Requests != calls {
			t.Errorf("got %+v, %v; want %d servers from %d calls", listing, err, servers, calls)
		}
	}
	getGives(serverWith(`"prod"`, `"staging"`))
	wantListed(1, 1)
	_, err := cloud.Get(t.Context(), ourServer)
	rig.Must(t, err)
	wantListed(0, 2)
	getGives("rubbish")
	wantListed(0, 2)
	getGives(goodServer)
	wantListed(1, 2)
	wantListed(1, 1)
}

func TestCatalog(t *testing.T) {
	const small = `{"name": "small", "cores": 2, "memory_mb": 4096`
	s := answering(t, `{"currency": "EUR", "types": [`+small+`, "location": "rack2", "hourly_price": 0.5, "billing": "hour"}, `+small+`},
		{"name": "large", "location": "rack9", "cores": 8, "memory_mb": 9000}]}`)
	s.Groups[0].Server.Types = []string{"small", "large", "smal"}
	catalog, err := s.open().Catalog(t.Context())
	rig.Must(t, err)
	anywhere, priced := catalog.Offers[creation.Choice], catalog.Offers[fleet.Choice{Type: "small", Location: "rack2"}]
	if anywhere != (fleet.Offer{Cores: 2, MemoryMB: 4096}) || priced.Price.Hourly != 0.5 || !priced.ByTheHour || catalog.Currency != "EUR" {
		t.Errorf("the catalog is %+v", catalog)
	}
	if web := catalog.Groups["web"]; len(web.Images) != 2 || len(web.Errors) != 2 ||
		!strings.Contains(web.Errors[0], "none of the group's locations") || !strings.Contains(web.Errors[1], `did you mean "small"?`) {
		t.Errorf("the group fares as %+v", web)
	}

	catalog, err = answering(t, `{"error": {"kind": "unsupported"}}`).open().Catalog(t.Context())
	if web := catalog.Groups["web"]; err != nil || len(web.Images) != 4 || len(web.Errors) > 0 || len(catalog.Offers) > 0 || catalog.Currency != "" {
		t.Errorf("without a catalog: %+v, %v", catalog, err)
	}

	for reply, words := range map[string]string{
		`{}`:                                `no "types"`,
		`{"types": [{}]}`:                   `types[0] has no "name"`,
		`{"types": [{"name": "a"}]}`:        `types[0] needs "cores"`,
		`{"types": [{"memory_mb": 0.5}]}`:   "types.memory_mb has a JSON number 0.5 where a whole number must be",
		`{"types": [{"hourly_price": ""}]}`: "where a number must be",

		`{"types": [` + small + `, "billing": "day"}]}`:   `billing is "day"`,
		`{"types": [` + small + `, "hourly_price": -1}]}`: "is negative",
		`{"types": [` + small + `, "hourly_price": 1}]}`:  `needs a "currency"`,
	} {
		_, err := answering(t, reply).open().Catalog(t.Context())
		wantError(t, err, fleet.Unavailable, words)
	}
}
