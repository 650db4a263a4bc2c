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
	nodes  int
	having map[string]int
	// writers are the task groups that write to any host volume; nil until needed.
	writers []*fleet.TaskGroup
}

// watchVolumes notes for each server a host volume whose data would go with it.
func watchVolumes(g *state.Group) {
	v := volumes{Group: g, having: map[string]int{}}
	for _, s := range g.Servers {
		if s.Node == nil {
			continue
		}
		v.nodes, s.Memory.Static = v.nodes+1, nil
		for _, volume := range s.Node.HostVolumes {
			if !volume.ReadOnly {
				s.Memory.Static = append(s.Memory.Static, volume.Name)
				v.having[volume.Name]++
			}
		}
	}
	for _, s := range g.Servers {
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

// needed names a volume of the server that a job cannot do without. One that every server has comes with the group's settings.
func (v *volumes) needed(s *state.Server) string {
	own := state.Rank(s.Node != nil)
	for _, name := range s.Memory.Static {
		peers, having := v.nodes-own, v.having[name]-own
		// All may have it only because the others have left. So it still counts for a broken server, unless that keeps a new one out.
		common := having >= max(peers, 1)
		if common && (s.Phase != fleet.Broken || len(v.Servers) >= v.Max) {
			continue
		}
		if v.writers == nil {
			v.writers = slices.DeleteFunc(append([]*fleet.TaskGroup{}, v.State.Nomad.Cluster.TaskGroups...), func(job *fleet.TaskGroup) bool { return !job.Writes() })
		}
		for _, job := range v.writers {
			// Whether the node suits the job now is not asked: a driver or an attribute may come back.
			switch {
			case !job.WritesTo(name), common && v.State.Jobs[job.Key].Pending == 0, s.Node != nil && job.Pool != "all" && job.Pool != s.Node.Pool:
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
