package fit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// fastestCoreMHz is more than any cloud's core is rated at.
const fastestCoreMHz = 5000

// Shape is a new server that runs only its system jobs.
type Shape struct {
	fleet.Traits
	// System and SystemPorts are what system jobs take of every node.
	System      fleet.Resources `json:"system"`
	SystemPorts []int           `json:"system_ports,omitempty"`
	// SystemAllocs is how many of MaxAllocs they take.
	SystemAllocs int `json:"system_allocs,omitempty"`
	// PerServer are the targets, such as ${meta.host}, whose value held the name or address of the server that was seen.
	PerServer []string `json:"per_server,omitempty"`
	// Guessed says that no such node has been seen. Only Pool, Class, some Meta, an upper bound of
	// Allocatable (CPU, Cores, MemoryMB) and Datacenter are set; whatever is empty or zero is unknown.
	Guessed bool `json:"guessed,omitempty"`
	// Location is where a guessed server would be bought, and Locations are all of its group's.
	// It refuses a task group with a volume whose topology names one of those, but not its own.
	Location  string   `json:"-"`
	Locations []string `json:"-"`

	moved bool // it was seen in another location
}

// ShapeOf returns what another server like this node would offer, before WithSystemJobs.
func ShapeOf(node *fleet.Node) Shape {
	shape := Shape{Traits: node.SetUp()}
	shape.Attributes, shape.Meta = withoutUnique(node.Attributes), withoutUnique(node.Meta)
	shape.PerServer = slices.Concat(namingServer(node, "attr", shape.Attributes), namingServer(node, "meta", shape.Meta))
	return shape
}

func withoutUnique(values map[string]string) map[string]string {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(key, _ string) bool { return isUnique(key) })
	return values
}

// namingServer returns the targets whose values another server cannot share, though they are not called unique.
func namingServer(node *fleet.Node, space string, values map[string]string) (targets []string) {
	words := []string{node.ServerName, node.ID}
	for _, address := range node.Addresses {
		if !address.IsLoopback() {
			words = append(words, address.String())
		}
	}
	for key, value := range values {
		if slices.ContainsFunc(words, func(word string) bool { return replaceWord(value, word, "") != value }) {
			targets = append(targets, "${"+space+"."+key+"}")
		}
	}
	slices.Sort(targets)
	return targets
}

// MovedTo returns the shape of the same server in another location. Whatever is
// named after the old location moves too, the datacenter only if none is given.
func (s Shape) MovedTo(from, to, datacenter string) Shape {
	s.Datacenter, s.Location = cmp.Or(datacenter, replaceWord(s.Datacenter, from, to)), to
	if from == to {
		return s
	}
	move := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		for key, value := range values {
			values[key] = replaceWord(value, from, to)
		}
		return values
	}
	s.moved, s.Attributes, s.Meta, s.CSIPlugins = true, move(s.Attributes), move(s.Meta), slices.Clone(s.CSIPlugins)
	for i, plugin := range s.CSIPlugins {
		s.CSIPlugins[i].Topology = move(plugin.Topology)
	}
	return s
}

// replaceWord replaces word wherever no letter or digit touches it.
func replaceWord(s, word, by string) string {
	if word == "" || !strings.Contains(s, word) {
		return s
	}
	inWord := func(i int) bool {
		return i >= 0 && i < len(s) && (unicode.IsLetter(rune(s[i])) || unicode.IsDigit(rune(s[i])))
	}
	var replaced strings.Builder
	for i := 0; i < len(s); {
		if strings.HasPrefix(s[i:], word) && !inWord(i-1) && !inWord(i+len(word)) {
			replaced.WriteString(by)
			i += len(word)
		} else {
			replaced.WriteByte(s[i])
			i++
		}
	}
	return replaced.String()
}

// host returns a new server of this shape that is part of no calculation.
func (s *Shape) host() *host {
	return &host{Traits: &s.Traits, index: noIndex, id: "new server", shape: s, hopeful: true, free: s.free(), coreMHz: s.CoreMHz}
}

// free returns what is left after system jobs.
func (s *Shape) free() amount {
	free, system := allocatableOf(&s.Traits), amountOf(s.System)
	system[allocations] = s.SystemAllocs
	if s.Guessed {
		free[cpu] = cmp.Or(free[cpu], free[cores]*fastestCoreMHz)
		for d := range disk + 1 {
			free[d] = cmp.Or(free[d], plenty)
		}
	}
	free.add(&system, -1)
	return free
}

func (s *Shape) mayReach(volume fleet.CSIVolume) bool {
	return names(volume, s.Location) || !slices.ContainsFunc(s.Locations, func(location string) bool { return names(volume, location) })
}

func names(volume fleet.CSIVolume, location string) bool {
	return slices.ContainsFunc(volume.Topologies, func(t fleet.Topology) bool {
		return slices.Contains(slices.Collect(maps.Values(t)), location)
	})
}

// Refuses says why a new server of this shape could not take one of the pending
// allocations, as a clause like Obstacle.Why; empty when it could, or when only trying can tell.
func (s *Shape) Refuses(pending fleet.Pending) string {
	return loneKind(pending).refusal(s.host())
}

// refusal says why a new server takes no allocation; empty when it takes one.
func (k *kind) refusal(h *host) string {
	if what := firstUnmet(k.needs, h); what != "" {
		return text.Harmless("needs " + what + ", which a new server would not have")
	}
	if k.hasCapacity(h) && k.allowance(h) > 0 {
		return ""
	}
	if what := firstUnmet(k.capacityNeeds(), h); what != "" {
		return text.Harmless("needs " + what + ", which a new server would not have free")
	}
	return text.Harmless("needs " + firstUnmet(k.distinctNeeds(), h) + ", which a new server would not have")
}

// Suits reports whether a node's traits allow the task group, however full the node is now, and even if it is ineligible.
func Suits(node *fleet.Node, pending fleet.Pending) bool {
	k, h := loneKind(pending), nodeHost(node, noIndex)
	h.hopeful = true
	return k.suits(h) && k.hasCapacity(h) && k.allowance(h) > 0
}

// SuitsWithDrivers reports whether the node suits the task group, or would once its drivers work.
func SuitsWithDrivers(node *fleet.Node, job *fleet.TaskGroup) bool {
	fixed := *node
	fixed.Drivers = job.Drivers
	return Suits(&fixed, fleet.Pending{TaskGroup: job})
}

// Takes reports whether a node has room for one of the allocations, leaving aside what runs on other nodes.
func Takes(node *fleet.Node, pending fleet.Pending) bool {
	return NewSpace(&fleet.Nomad{}, []*fleet.Node{node}).Place(pending) > 0
}

// WithSetUpOf returns the node as it would be if it also had all that another's set-up has given that one.
func WithSetUpOf(node, other *fleet.Node) *fleet.Node {
	both := func(own, lent map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, lent)
		maps.Copy(all, own)
		return all
	}
	n := *node
	n.Drivers, n.HostVolumes = slices.Concat(n.Drivers, other.Drivers), slices.Concat(n.HostVolumes, other.HostVolumes)
	n.Attributes, n.Meta, n.Class = both(n.Attributes, other.Attributes), both(n.Meta, other.Meta), cmp.Or(n.Class, other.Class)
	return &n
}
