package scaleway

import (
	"slices"
	"strings"

	"autoscaled/internal/cloud/adapter"
	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// template is a group's server settings with their names resolved, for one type in one zone.
type template struct {
	*config.Server
	image                         string
	networks                      []string
	securityGroup, placementGroup *string
}

// resolve rules out only the zones in which a name fails, since most things at Scaleway belong to one.
func resolve(r *adapter.Resolution[template], server *config.Server, shelves map[string]*shelf) {
	var sold []string
	for _, zone := range server.Locations {
		s := shelves[zone]
		sold = append(sold, s.typeNames()...)
		if base, complete := inZone(&r.Findings, server, s); complete {
			addTypes(r, s, base)
		}
	}
	for _, name := range server.Types {
		if !slices.Contains(sold, name) {
			r.Fail("types", "%q is not sold in %s; %s", name, strings.Join(server.Locations, " or "), text.Suggest(name, sold))
		}
	}
}

func inZone(r *adapter.Findings, server *config.Server, s *shelf) (base template, complete bool) {
	base, complete = template{Server: server}, true
	lookUp := func(key, what, where string, things []named, names []string) (ids []string) {
		for _, name := range names {
			if thing, problem, _ := pick(things, func(n named) (string, string) { return n.id, n.name }, name, what, where); problem != "" {
				r.Fail(key, "%s", problem)
				complete = false
			} else if !slices.Contains(ids, thing.id) {
				ids = append(ids, thing.id)
			}
		}
		return ids
	}
	base.networks = lookUp("networks", "private network", regionOf(s.zone).String(), s.networks, server.Networks)
	if ids := lookUp("firewalls", "security group", s.zone.String(), s.securityGroups, server.Firewalls); ids != nil {
		base.securityGroup = &ids[0]
	}
	if ids := lookUp("placement_groups", "placement group", s.zone.String(), s.placementGroups, server.PlacementGroups); ids != nil {
		base.placementGroup = &ids[0]
	}
	if problem := s.images[server.Image].problem(server.Image, s.zone); problem != "" {
		r.Fail("image", "%s", problem)
		complete = false
	}
	return base, complete
}

func addTypes(r *adapter.Resolution[template], s *shelf, base template) {
	for _, name := range base.Types {
		kind, choice := s.types[name], fleet.Choice{Type: name, Location: s.zone.String()}
		if kind == nil {
			continue
		}
		base.image = s.images[base.Image].idFor(name, kind)
		if base.image == "" {
			r.Fail("image", "%s cannot boot %s; choose another image or type", choice, base.Image)
			continue
		}
		if kind.EndOfService {
			r.Warn("types", "%s has reached its end of service; choose a newer type", name)
		}
		r.Add(choice, base.image, base)
	}
}
