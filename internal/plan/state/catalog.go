package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"maps"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fit"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
)

// OnSale returns the group's choices that the catalog has, by type and then by location. With unfilled settings it has none.
func (g *Group) OnSale() (choices []fleet.Choice) {
	if len(g.Unfilled) > 0 {
		return nil
	}
	images := g.Account.Catalog.Groups[g.Name].Images
	for _, serverType := range g.Server.Types {
		for _, location := range g.Server.Locations {
			choice := fleet.Choice{Type: serverType, Location: location}
			if _, ok := images[choice]; ok {
				choices = append(choices, choice)
			}
		}
	}
	return choices
}

// Mistakes names what the operator has to correct in the group's settings, each with its key and fix.
func (g *Group) Mistakes() []string {
	return slices.Concat(g.Unfilled, g.Account.Catalog.Groups[g.Name].Errors)
}

// ImageUnknown reports whether the catalog does not name the newest snapshot, without which outdated servers look current.
func (g *Group) ImageUnknown() bool {
	return g.Replace.OnChange && g.Server.ImageSelector != "" && len(g.OnSale()) == 0
}

// Price returns what a new server of the group costs.
func (g *Group) Price(choice fleet.Choice) (fleet.Price, bool) {
	return g.Account.Price(choice, g.Server.PublicIPv4)
}

// Price returns what a server costs, with a Monthly that is never zero.
func (a *Account) Price(choice fleet.Choice, ipv4 bool) (fleet.Price, bool) {
	offer := a.Catalog.Offers[choice]
	if offer.Price == nil {
		return fleet.Price{}, false
	}
	month := func(price fleet.Price) float64 {
		const hours = 730
		return min(cmp.Or(price.Monthly, hours*price.Hourly), hours*price.Hourly)
	}
	price := fleet.Price{Hourly: offer.Price.Hourly, Monthly: month(*offer.Price)}
	if ipv4 {
		price.Hourly += offer.IPv4.Hourly
		price.Monthly += month(offer.IPv4)
	}
	return price, true
}

// Shape returns what a new server of that choice is expected to offer. It needs a read of Nomad.
func (g *Group) Shape(choice fleet.Choice) *fit.Shape {
	shape, datacenter := g.Guess(choice), g.datacenterIn(choice.Location)
	shape.Datacenter = datacenter
	if template := g.Memory.Templates[choice.Type]; template != nil {
		shape = template.Shape.MovedTo(template.Location, choice.Location, datacenter)
	}
	return new(shape.WithSystemJobs(g.State.Nomad.Cluster.TaskGroups))
}

// Guess returns what is known of a new server from the configuration and the catalog alone.
func (g *Group) Guess(choice fleet.Choice) fit.Shape {
	offer := g.Account.Catalog.Offers[choice]
	return fit.Shape{Guessed: true, Location: choice.Location, Locations: g.Server.Locations, Traits: fleet.Traits{
		Datacenter: g.Datacenter(choice.Location), Pool: g.Nomad.NodePool, Class: g.Nomad.NodeClass, Meta: g.Nomad.Meta,
		Allocatable: fleet.Resources{Cores: offer.Cores, MemoryMB: offer.MemoryMB},
	}}
}

// datacenterIn goes by the configuration, by what was seen in the location, or by analogy with another. Empty means any.
func (g *Group) datacenterIn(location string) string {
	if known := cmp.Or(g.Datacenter(location), g.Memory.Datacenters[location]); known != "" {
		return known
	}
	for _, other := range slices.Sorted(maps.Keys(g.Memory.Datacenters)) {
		return strings.ReplaceAll(g.Memory.Datacenters[other], other, location)
	}
	return ""
}

// Scarce reports whether the catalog shows the choice as sold out, or a group of the account has found it so within that time, and has had none since.
func (g *Group) Scarce(choice fleet.Choice, within time.Duration) bool {
	return g.Account.Catalog.Offers[choice].Scarce || slices.ContainsFunc(g.State.Groups, func(other *Group) bool {
		return other.Cloud == g.Cloud && slices.ContainsFunc(other.Memory.Refusals, func(r memory.Refusal) bool {
			return r.Choice == choice && r.Kind == fleet.OutOfStock && !r.Full && g.Now.Sub(r.At) < within
		})
	})
}

// SettledAt is when a serving node has had time to start its drivers, plugins and system jobs.
func (g *Group) SettledAt(s *Server) time.Time { return s.Memory.Since.Add(max(g.Warmup, time.Minute)) }

// Moved reports whether a server dates from before the group was moved to another pool, class, datacenter or meta.
// Without a change of settings it is the configuration that is mistaken, and new nodes will be like this one.
func (g *Group) Moved(s *Server) bool { return s.Drifted && g.Mismatches(s) }

// Mismatches reports whether the server has a node that is not as the group's nomad keys say.
func (g *Group) Mismatches(s *Server) bool {
	if s.Node == nil {
		return false
	}
	differs := func(configured, registered string) bool { return configured != "" && configured != registered }
	moved := differs(g.Nomad.NodePool, s.Node.Pool) || differs(g.Nomad.NodeClass, s.Node.Class) || differs(g.Datacenter(s.Location), s.Node.Datacenter)
	for key, value := range g.Nomad.Meta {
		moved = moved || differs(value, s.Node.Meta[key])
	}
	return moved
}

var digestEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// Digest returns a hash that fits in a label or a host name.
func Digest(s string, length int) string {
	sum := sha256.Sum256([]byte(s))
	return digestEncoding.EncodeToString(sum[:])[:length]
}
