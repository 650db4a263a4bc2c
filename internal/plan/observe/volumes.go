package observe

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
)

// A static host volume that new servers come with is taken for a cache. One that was added to some holds data once a job has
// written to it. That is noted on the server for good, so it stays true whatever becomes of its peers, its node or this process.

// mostData is as many digests as fit in a label.
const mostData = 10

// volumes are the writable static host volumes of a group's nodes.
type volumes struct {
	*state.Group
	nodes  int
	having map[string]int
	// listed are the task groups that write to any host volume; nil until needed.
	listed []*fleet.TaskGroup
}

// listVolumes notes the server's static volumes, and whether each has come with its node or appeared since. It runs before the node is remembered.
func listVolumes(g *state.Group, s *state.Server) {
	if s.Node == nil {
		return
	}
	m, last := s.Memory, s.Memory.Static
	m.Static = nil
	// A later first sight proves nothing, since someone may have been at work on it.
	justJoined := m.Node == "" && g.Now.Sub(s.Created) < g.JoinTimeout &&
		g.Now.Sub(state.Later(s.Created, s.Node.Registered)) <= max(g.State.Config.Interval, time.Minute)
	for _, volume := range s.Node.HostVolumes {
		if volume.ReadOnly || slices.Contains(s.Node.DynamicVolumes, volume.Name) {
			continue
		}
		m.Static = append(m.Static, volume.Name)
		origin := g.Memory.Volumes[volume.Name]
		switch {
		case justJoined:
			origin.Came = state.Later(origin.Came, s.Created)
		case m.Node != "" && !slices.Contains(last, volume.Name) && !g.Memory.Watched.IsZero(): // an earlier release stored no list
			origin.Lacked = g.Now
		}
		memory.Put(&g.Memory.Volumes, volume.Name, origin)
	}
}

// watchVolumes notes for each server a host volume whose data would go with it.
func watchVolumes(g *state.Group) {
	v := volumes{Group: g, having: map[string]int{}}
	for _, s := range g.Servers {
		if s.Node != nil {
			v.nodes++
			for _, name := range s.Memory.Static {
				v.having[name]++
			}
		}
	}
	traceOrigins(g)
	for _, s := range g.Servers {
		m, static := s.Memory, ""
		if g.State.Nomad.Cluster != nil {
			static = cmp.Or(v.weigh(s), v.holds(s))
		}
		switch {
		case s.Node != nil && len(s.Node.DynamicVolumes) > 0:
			m.Volume = "dynamic host volume " + s.Node.DynamicVolumes[0]
		case s.Node != nil:
			m.Volume = static
		case s.Marks.Kept == fleet.KeptVolume:
			m.Volume = cmp.Or(m.Volume, "host volumes of its former node")
		default:
			m.Volume = cmp.Or(m.Volume, static)
		}
	}
}

// traceOrigins notes the servers that lack a volume, since all may later have it only because those have left.
func traceOrigins(g *state.Group) {
	if len(g.Memory.Volumes) == 0 {
		return
	}
	servers := slices.SortedFunc(slices.Values(g.Servers), func(a, b *state.Server) int { return b.Created.Compare(a.Created) })
	oldest, data := map[string]*state.Server{}, map[string]bool{}
	for _, s := range servers {
		for _, name := range s.Memory.Static {
			oldest[name] = s
		}
		for _, digest := range s.Memory.Data {
			data[digest] = true
		}
	}
	maps.DeleteFunc(g.Memory.Volumes, func(name string, _ memory.VolumeOrigin) bool { return oldest[name] == nil })
	// A replacement that lacks one is undone, and says nothing of the old servers.
	servers = slices.DeleteFunc(servers, func(s *state.Server) bool { return s.Node == nil || g.Memory.Servers[s.Marks.Replaces] != nil })
	for name, origin := range g.Memory.Volumes {
		if !origin.Came.IsZero() {
			continue // so one that lacks it has a flaw, or other settings
		}
		first := oldest[name]
		if i := slices.IndexFunc(servers, func(s *state.Server) bool { return !slices.Contains(s.Memory.Static, name) }); i >= 0 {
			// New settings may have brought it.
			if s := servers[i]; s.Adopted() || s.Marks.Spec == first.Marks.Spec || s.Created.After(first.Created) {
				origin.Lacked = state.Later(origin.Lacked, s.Created)
			}
		}
		if origin.Lacked.IsZero() && data[digestOf(name)] {
			origin.Lacked = first.Created // only the labels tell a new leader
		}
		g.Memory.Volumes[name] = origin
	}
}

// weigh returns why a job cannot do without a volume that the server's node has, and adds to the server's Data.
func (v *volumes) weigh(s *state.Server) (why string) {
	m, own := s.Memory, state.Rank(s.Node != nil)
	for _, name := range m.Static {
		peers, having, origin := v.nodes-own, v.having[name]-own, v.Memory.Volumes[name]
		if having >= max(peers, 1) && !origin.Added() {
			continue
		}
		for _, job := range v.writers() {
			// Whether the node suits the job now is not asked: a driver or an attribute may come back.
			elsewhere := s.Node != nil && job.Pool != "all" && job.Pool != s.Node.Pool
			if !job.WritesTo(name) || elsewhere || job.Type == fleet.System && 2*having >= peers {
				continue
			}
			use := v.use(s, job, name)
			if use != "" && origin.Added() && s.Node.Runs(job.Key) && len(m.Data) < mostData && !slices.Contains(m.Data, digestOf(name)) {
				m.Data = append(slices.Clone(m.Data), digestOf(name))
			}
			why = cmp.Or(why, use)
		}
	}
	return why
}

// holds returns why a job cannot do without the server's Data, which is on its disk even if its node no longer declares the volume.
func (v *volumes) holds(s *state.Server) string {
	if len(s.Memory.Data) == 0 {
		return ""
	}
	for _, job := range v.writers() {
		for _, name := range job.Written() {
			if !slices.Contains(s.Memory.Data, digestOf(name)) {
				continue
			}
			if use := v.use(s, job, name); use != "" {
				return use
			}
			// Nomad may have moved the job to another volume of that name, which does not have its data.
			if job.Type.Moves() && slices.ContainsFunc(s.Memory.Static, job.WritesTo) {
				return "host volume " + name + ", which job " + job.Key.String() + " has written to"
			}
		}
	}
	return ""
}

// use says how the job depends on the server's volume of that name, if it does.
func (v *volumes) use(s *state.Server, job *fleet.TaskGroup, name string) string {
	switch {
	case s.NeverJoined(): // nothing has run on it
	case job.Type == fleet.System && !s.Memory.IsNew() && slices.ContainsFunc(s.Memory.Static, job.WritesTo):
		return "host volume " + name + ", which the system job " + job.Key.String() + " writes to"
	case job.Type.Moves() && s.Node.Runs(job.Key):
		return "host volume " + name + ", which job " + job.Key.String() + " writes to"
	case job.Type.Moves() && v.State.Jobs[job.Key].Placed < job.Count:
		return "host volume " + name + ", for which job " + job.Key.String() + " waits"
	}
	return ""
}

// writers returns the task groups that write to a host volume.
func (v *volumes) writers() []*fleet.TaskGroup {
	if v.listed == nil {
		v.listed = slices.DeleteFunc(append([]*fleet.TaskGroup{}, v.State.Nomad.Cluster.TaskGroups...), func(job *fleet.TaskGroup) bool { return !job.Writes() })
	}
	return v.listed
}

// digestOf leaves out the index of a volume that each allocation has for itself.
func digestOf(volume string) string {
	source, _, _ := strings.Cut(volume, "[")
	return state.Digest(source, 5)
}
