package observe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/text"
)

// settings are hashed, in this order, into fleet.LabelSpec. Servers keep that label for life, so never
// change a row or how it is hashed; add new ones at the end. The image comes before them.
var settings = []struct {
	key   string
	value func(*config.Group) string
}{
	{"user_data", func(g *config.Group) string { return g.UserData("server", "location").Reveal() }},
	{"labels", func(g *config.Group) string { return fmt.Sprintf("%q", map[string]string(g.Server.Labels)) }},
	{"ssh_keys", func(g *config.Group) string { return unordered(g.Server.SSHKeys) }},
	{"networks", func(g *config.Group) string { return unordered(g.Server.Networks) }},
	{"firewalls", func(g *config.Group) string { return unordered(g.Server.Firewalls) }},
	{"placement_groups", func(g *config.Group) string { return unordered(g.Server.PlacementGroups) }},
	{"public_ipv4", func(g *config.Group) string { return fmt.Sprint(g.Server.PublicIPv4) }},
	{"public_ipv6", func(g *config.Group) string { return fmt.Sprint(g.Server.PublicIPv6) }},
	{"disk_gb", func(g *config.Group) string { return fmt.Sprint(g.Server.DiskGB) }},
}

// Ten of these, with dots between them, fit in a label's 63 characters.
const hashLength = 5

func unordered(names []string) string { return fmt.Sprintf("%q", slices.Sorted(slices.Values(names))) }

// hashSettings also forgets what went wrong or was learned under other settings.
func hashSettings(g *state.Group) {
	m, catalog := g.Memory, g.Account.Catalog
	if m.Hashes != nil && m.Hashes.Group == g.Group && m.Hashes.Catalog == catalog {
		return
	}
	hashes := make([]string, len(settings))
	for i, setting := range settings {
		hashes[i] = state.Digest(setting.value(g.Group), hashLength)
	}
	m.Hashes = &memory.Hashes{Group: g.Group, Catalog: catalog, Labels: map[fleet.Choice]string{}, Shared: strings.Join(hashes, ".")}
	images := map[string]bool{}
	for _, choice := range g.OnSale() {
		// A named image stays the same setting when the cloud refreshes it; a selector means the newest.
		image := g.Server.Image
		if g.Server.ImageSelector != "" {
			image = catalog.Groups[g.Name].Images[choice]
		}
		images[image] = true
		m.Hashes.Labels[choice] = state.Digest(image, hashLength) + "." + m.Hashes.Shared
	}
	if len(images) == 0 {
		return
	}
	spec := state.Digest(fmt.Sprint(images, m.Hashes.Shared, g.Nomad, g.Server.Types, g.Server.Locations), 2*hashLength)
	if m.Spec != "" && m.Spec != spec {
		forget(g, m.ForgetFailures)
		m.Templates, m.Datacenters = nil, nil
	}
	m.Spec = spec
}

// forget clears failures after a change of settings. Going back to those of a proven server leaves no doubt.
func forget(g *state.Group, clearFailures func(now time.Time)) {
	doubt := g.Memory.Doubt
	if doubt.Spec == g.Memory.Spec {
		doubt = memory.Doubt{} // it came with the settings that are given up
	}
	clearFailures(g.Now)
	if slices.ContainsFunc(g.Servers, func(s *state.Server) bool {
		m := s.Memory
		return m != nil && m.WasProven && !m.Kills() && g.Now.Sub(m.Drifted) < state.ListingLag && changedSettings(g, s) == nil
	}) {
		g.Memory.Doubt = doubt
	}
}

// changedSettings names the settings in which a server differs from what would be bought now. Unfilled settings buy nothing.
func changedSettings(g *state.Group, s *state.Server) (changed []string) {
	recorded, current := s.Marks.Spec, g.Memory.Hashes.Labels[s.Choice()]
	if recorded == "" || recorded == current || len(g.Unfilled) > 0 {
		return nil
	}
	if s.Type != "" && !slices.Contains(g.Server.Types, s.Type) {
		changed = append(changed, "types")
	}
	if s.Location != "" && !slices.Contains(g.Server.Locations, s.Location) {
		changed = append(changed, "locations")
	}
	hashes := strings.Split(recorded, ".")
	image, _, _ := strings.Cut(current, ".")
	if g.Server.ImageSelector == "" {
		image = state.Digest(g.Server.Image, hashLength)
	}
	if image != "" && hashes[0] != image {
		changed = append(changed, "image")
	}
	for i, hash := range strings.Split(g.Memory.Hashes.Shared, ".") {
		if i+1 < len(hashes) && hashes[i+1] != hash {
			changed = append(changed, settings[i].key)
		}
	}
	return changed
}

// findOutdated pairs outdated servers with their replacements, and returns when the first fell due: zero for a change of settings.
// A protected server is outdated only while it has a replacement to undo. Due counts the others too.
func findOutdated(g *state.Group) (began time.Time, due int) {
	var outdated map[string]*state.Server
	var cheaper map[string]*state.Server
	for _, s := range g.Servers {
		if s.Cheaper() {
			memory.Put(&cheaper, s.Marks.Replaces, s)
		}
	}
	began = g.Now
	for _, s := range g.Servers {
		if s.Unlisted || g.IsCluster() || g.State.Decommission != nil {
			continue
		}
		changed, since := changedSettings(g, s), g.Now
		s.Drifted, s.Duplicate = len(changed) > 0, duplicate(s)
		if s.Drifted {
			s.Memory.Drifted = g.Now
		}
		switch {
		case s.Marks.Replace != "":
			s.Outdated, since = "an operator asked for its replacement", fleet.StampTime(s.Marks.Replace)
		case s.Duplicate:
			s.Outdated, since = "one create request made two servers of this name", s.Created
		case g.Replace.MaxAge > 0 && g.Now.Sub(s.Created) >= g.Replace.MaxAge:
			s.Outdated, since = "it is older than "+text.Duration(g.Replace.MaxAge), s.Created.Add(g.Replace.MaxAge)
		case g.Replace.OnChange && s.Drifted:
			s.Outdated, since = "the configuration's "+strings.Join(changed, " and ")+" changed", time.Time{}
		case s.Memory.Lacks != "":
			s.Outdated = "its node lacks " + s.Memory.Lacks + ", which its peers have"
		case cheaper[s.ID] != nil:
			s.Outdated, s.Swapping, since = "a "+cheaper[s.ID].Type+" costs less", true, cheaper[s.ID].Created.Add(-time.Hour)
		default:
			continue
		}
		s.Urgent = s.Marks.Replace != "" || s.Duplicate || s.Memory.Lacks != ""
		undoable := func(next *state.Server) bool { return next.Marks.Replaces == s.ID && next.Protected == "" }
		due++
		if s.Protected != "" && !slices.ContainsFunc(g.Servers, undoable) {
			s.Outdated = ""
			continue
		}
		g.Outdated++
		began = state.Earlier(began, since)
		if s.Phase.InSize() || s.Phase.Departing() {
			memory.Put(&outdated, s.ID, s)
		}
	}
	for _, s := range g.Servers {
		old := outdated[s.Marks.Replaces]
		if old == nil || old == s || old.Replacement != nil && s.Phase.InSize() {
			continue
		}
		// Only the old server's place comes free, however many were bought for it.
		g.Surging += state.Rank(!old.Succeeded && !old.Parked())
		s.Replaces, old.Succeeded = old, true
		if s.Phase.InSize() {
			old.Replacement = s
		}
	}
	g.Surging = min(g.Surging, g.Replace.Surge)
	return began, due
}
