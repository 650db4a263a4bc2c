package observe

import (
	"cmp"
	"slices"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// volumes are the writable static host volumes of a group's nodes.
type volumes struct {
	*state.Group
	// all counts every node, and older those of servers that are not new.
	all, older volumeCount
	// writers are the task groups that write to any host volume; nil until needed.
	writers []*fleet.TaskGroup
}

// volumeCount is how many of some nodes have each volume.
type volumeCount struct {
	nodes  int
	having map[string]int
}

func (c *volumeCount) add(names []string) {
	if c.nodes++; c.having == nil && len(names) > 0 {
		c.having = map[string]int{}
	}
	for _, name := range names {
		c.having[name]++
	}
}

func (c *volumeCount) lacking(name string) bool { return c.having[name] < c.nodes }

// watchVolumes notes for each server a host volume whose data would go with it.
func watchVolumes(g *state.Group) {
	v := volumes{Group: g}
	for _, s := range g.Servers {
		if s.Node == nil {
			continue
		}
		var names []string
		for _, volume := range s.Node.HostVolumes {
			if !volume.ReadOnly {
				names = append(names, volume.Name)
			}
		}
		// Only the label tells a new leader that others have lacked them.
		if s.Memory.Static == nil && s.Marks.Kept == fleet.KeptVolume && len(s.Node.DynamicVolumes) == 0 {
			s.Memory.Rare = names
		}
		s.Memory.Static = names
		v.all.add(names)
		if !s.Memory.IsNew() {
			v.older.add(names)
		}
	}
	for _, s := range g.Servers {
		s.Memory.Rare = v.rare(s)
		switch m := s.Memory; {
		case s.Node != nil && len(s.Node.DynamicVolumes) > 0:
			m.Volume = "dynamic host volume " + s.Node.DynamicVolumes[0]
		case s.Node != nil:
			m.Volume = v.needed(s)
		case s.Marks.Kept == fleet.KeptVolume:
			m.Volume = cmp.Or(m.Volume, "host volumes of its former node")
		case m.Volume == "" && g.State.Nomad.Cluster != nil:
			m.Volume = v.needed(s)
		}
	}
}

// rare returns the server's volumes that an older server lacks, or has lacked: all may have one only because the others have left.
// That is forgotten once all have it, a new server among them.
func (v *volumes) rare(s *state.Server) (names []string) {
	for _, name := range s.Memory.Static {
		comesWithSettings := !v.all.lacking(name) && v.all.nodes > v.older.nodes
		if v.older.lacking(name) || slices.Contains(s.Memory.Rare, name) && !comesWithSettings {
			names = append(names, name)
		}
	}
	return names
}

// needed names a volume of the server that a job cannot do without. One that every server has comes with the group's settings.
func (v *volumes) needed(s *state.Server) string {
	own := state.Rank(s.Node != nil)
	for _, name := range s.Memory.Static {
		peers, having := v.all.nodes-own, v.all.having[name]-own
		if having >= max(peers, 1) && !slices.Contains(s.Memory.Rare, name) {
			continue
		}
		if v.writers == nil {
			v.writers = slices.DeleteFunc(append([]*fleet.TaskGroup{}, v.State.Nomad.Cluster.TaskGroups...), func(job *fleet.TaskGroup) bool { return !job.Writes() })
		}
		for _, job := range v.writers {
			// Whether the node suits the job now is not asked: a driver or an attribute may come back.
			switch {
			case !job.WritesTo(name), s.Node != nil && job.Pool != "all" && job.Pool != s.Node.Pool:
			case job.Type == fleet.System && !s.Memory.IsNew() && (2*having < peers || peers == 0 && s.Memory.Volume != ""):
				return "host volume " + name + ", which the system job " + job.Key.String() + " writes to"
			case job.Type.Moves() && s.Node.Runs(job.Key):
				return "host volume " + name + ", which job " + job.Key.String() + " writes to"
			case job.Type.Moves() && v.State.Jobs[job.Key].Placed < job.Count:
				return "host volume " + name + ", for which job " + job.Key.String() + " waits"
			}
		}
	}
	return ""
}
