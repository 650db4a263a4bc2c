package observe

import (
	"cmp"
	"slices"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// volumes are the writable static host volumes of a group's nodes.
type volumes struct {
	*state.Group
	nodes  int
	having map[string]int
	// listed are the task groups that write to any host volume; nil until needed.
	listed []*fleet.TaskGroup
}

// watchVolumes notes for each server a host volume whose data would go with it.
func watchVolumes(g *state.Group) {
	v := volumes{Group: g, having: map[string]int{}}
	labelled := 0
	for _, s := range g.Servers {
		if s.Node == nil {
			continue
		}
		labelled += state.Rank(s.Memory.Static == nil && s.Marks.Kept == fleet.KeptVolume && len(s.Node.DynamicVolumes) == 0)
		v.nodes, s.Memory.Static = v.nodes+1, nil
		for _, volume := range s.Node.HostVolumes {
			if !volume.ReadOnly {
				s.Memory.Static = append(s.Memory.Static, volume.Name)
				v.having[volume.Name]++
			}
		}
	}
	v.traceOrigins(labelled == v.nodes)
	for _, s := range g.Servers {
		switch m := s.Memory; {
		case s.Node != nil && len(s.Node.DynamicVolumes) > 0:
			m.Volume = "dynamic host volume " + s.Node.DynamicVolumes[0]
		case s.Node != nil:
			m.Volume = cmp.Or(v.needed(s), v.undeclared(s))
			s.AddedVolume = slices.ContainsFunc(m.Static, func(name string) bool { return v.having[name] == v.nodes && v.Memory.Volumes[name].Added() })
		case s.Marks.Kept == fleet.KeptVolume:
			m.Volume = cmp.Or(m.Volume, "host volumes of its former node")
		case m.Volume == "" && g.State.Nomad.Cluster != nil:
			m.Volume = v.needed(s)
		}
	}
}

// traceOrigins learns which volumes new servers come with, since all may have one only because the others have left.
// inherited says that this process sees them for the first time, and that every server bears the label for one.
func (v *volumes) traceOrigins(inherited bool) {
	origins := map[string]memory.VolumeOrigin{}
	for _, s := range v.Servers {
		justJoined := s.Node != nil && s.Memory.IsNew() && v.Now.Sub(state.Later(s.Created, s.Node.Registered)) <= max(v.Warmup, time.Minute)
		for _, name := range s.Memory.Static {
			last, known := v.Memory.Volumes[name]
			origin := cmp.Or(origins[name], last)
			if justJoined {
				origin.Came = state.Later(origin.Came, s.Created)
			} else if inherited || !known && !v.Memory.Watched.IsZero() {
				origin.Lacked, origin.Few = state.Later(origin.Lacked, s.Created), inherited
			}
			origins[name] = origin
		}
	}
	if v.Memory.Volumes = nil; len(origins) == 0 {
		return
	}
	// A replacement that lacks one is undone, and says nothing of the old servers.
	witnesses := slices.DeleteFunc(slices.Clone(v.Servers), func(s *state.Server) bool { return s.Node == nil || v.Memory.Servers[s.Marks.Replaces] != nil })
	slices.SortFunc(witnesses, func(a, b *state.Server) int { return b.Created.Compare(a.Created) })
	for name, origin := range origins {
		if i := slices.IndexFunc(witnesses, func(s *state.Server) bool { return !slices.Contains(s.Memory.Static, name) }); i >= 0 {
			origin.Lacked = state.Later(origin.Lacked, witnesses[i].Created)
		}
		origin.Few = origin.Few && origin.Added()
		memory.Put(&v.Memory.Volumes, name, origin)
	}
}

// writers returns the task groups that write to a host volume. Whether the node suits one now is not asked: a driver or an attribute may come back.
func (v *volumes) writers() []*fleet.TaskGroup {
	if v.listed == nil {
		v.listed = slices.DeleteFunc(append([]*fleet.TaskGroup{}, v.State.Nomad.Cluster.TaskGroups...), func(job *fleet.TaskGroup) bool { return !job.Writes() })
	}
	return v.listed
}

func outsidePool(job *fleet.TaskGroup, s *state.Server) bool {
	return s.Node != nil && job.Pool != "all" && job.Pool != s.Node.Pool
}

// needed names a volume of the server that a job cannot do without. One that every server has may come with the group's settings.
func (v *volumes) needed(s *state.Server) string {
	own := state.Rank(s.Node != nil)
	for _, name := range s.Memory.Static {
		peers, having, origin := v.nodes-own, v.having[name]-own, v.Memory.Volumes[name]
		if having >= max(peers, 1) && !origin.Added() {
			continue
		}
		for _, job := range v.writers() {
			switch {
			case !job.WritesTo(name), outsidePool(job, s):
			case job.Type == fleet.System && !s.Memory.IsNew() && (2*having < peers || origin.Few && origin.Added()):
				origin.Few = true
				memory.Put(&v.Memory.Volumes, name, origin)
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

// undeclared keeps a server whose client has lost a volume from its configuration: the data is still on its disk.
func (v *volumes) undeclared(s *state.Server) string {
	if s.Marks.Kept != fleet.KeptVolume {
		return ""
	}
	for _, job := range v.writers() {
		waits := job.Type.Moves() && !outsidePool(job, s) && (v.State.Jobs[job.Key].Placed < job.Count || s.Node.Runs(job.Key))
		if waits && !slices.ContainsFunc(s.Memory.Static, job.WritesTo) {
			return "data of a host volume that its node no longer declares, for which job " + job.Key.String() + " may be waiting"
		}
	}
	return ""
}
