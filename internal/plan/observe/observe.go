// Package observe makes sense of a snapshot: it finds each server's node, phase
// and health, and returns them as a state.State. Timers advance only here.
package observe

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/memory"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

// Observe returns the state, whose Memory is an updated copy of the last.
func Observe(snapshot *state.Snapshot, last *memory.Memory) *state.State {
	st := &state.State{Snapshot: snapshot, Memory: &memory.Memory{Groups: map[string]*memory.Group{}, Purges: maps.Clone(last.Purges)}}
	keepOverrides(st, last.Overrides)
	keepReconciles(st, last.Reconciles)
	groups := snapshot.Config.Groups
	if d := snapshot.Decommission; d != nil {
		groups = []*config.Group{formerGroup(d, snapshot.Config)}
	}
	for _, settings := range groups {
		st.Groups = append(st.Groups, newGroup(st, settings, last.Groups[settings.Name]))
	}
	assignServers(st)
	countServices(st, last.Read)
	stopped := stoppedSince(last.Read.Cluster, st.Nomad.Cluster)
	for _, g := range st.Groups {
		if g.Unread == "" {
			observeGroup(g, last.Read, stopped)
		}
	}
	observeOutages(st)
	keepPurges(st)
	return st
}

func observeGroup(g *state.Group, last memory.Read, stopped stoppedAllocs) {
	for _, s := range g.Servers {
		if s.Memory == nil { // the first listing may have missed their bearers
			g.Memory.RestoreAlarms(s.Marks.Alarms)
		}
	}
	if g.Memory.Marking.Lapsed(g.Now) {
		g.Memory.Marking = memory.Backoff{}
	}
	hashSettings(g)
	recallServers(g)
	findNamesakes(g)
	if g.IsCluster() {
		followResize(g)
	}
	findBalancers(g)
	maps.DeleteFunc(g.Memory.Sizes, func(_ int, used time.Time) bool { return g.Now.Sub(used) > memory.LongestCycle })
	maps.DeleteFunc(g.Memory.Drivers, func(_ string, used time.Time) bool { return g.Now.Sub(used) > memory.LongestCycle })
	for _, s := range g.Servers {
		s.Burden = burdenOf(s.Node)
		watchNeeds(g, s)
		watchServices(g, s, stopped[s.Node], last)
		watchSystemJobs(g, s)
		watchBatch(g, s, stopped[s.Node])
		watchProtection(g, s)
		listVolumes(g, s)
		observeServer(g, s)
	}
	watchVolumes(g)
	addPendingCreates(g)
	rollBegan, due := findOutdated(g)
	learnTemplates(g)
	watchCrashes(g, stopped)
	observeHealth(g)
	blameForBatch(g)
	findFlaws(g)
	watchDoubt(g)
	watchSwaps(g)
	observeRoll(g, rollBegan, due)

	for _, s := range g.Servers {
		g.Departing += state.Rank(s.Phase.Departing())
		g.Size += state.Rank(s.InSize())
		g.Serving += state.Rank(s.InSize() && s.Phase == fleet.Serving)
		g.Working += state.Rank(s.Works())
		g.Proven += state.Rank(s.Proven)
		judgeTrial(g, s)
		g.Established += state.Rank(s.Works() && s.Standing == state.Established)
	}
	g.Arriving = g.Size - g.Serving
}

// formerGroup returns how the servers of a group leave whose own settings are gone.
func formerGroup(d *state.Decommission, cfg *config.Config) *config.Group {
	g := &config.Group{
		Name: d.Group, Cloud: d.Account, JoinTimeout: config.DefaultJoinTimeout, Nomad: config.GroupNomad{Enabled: d.UsesNomad, Purge: true},
		ScaleIn: config.ScaleIn{DrainDeadline: d.DrainDeadline, DeleteVolumes: d.DeleteVolumes, Settle: config.DefaultSettle},
	}
	for _, b := range cfg.Balancers {
		g.Balancers = append(g.Balancers, b.Name)
	}
	return g
}

func newGroup(st *state.State, settings *config.Group, last *memory.Group) *state.Group {
	g := &state.Group{
		Group: settings, State: st, Now: st.Now, Account: st.Accounts[settings.Cloud], Memory: last.Clone(st.Now),
		Dry: st.DryRun || settings.DryRun, Min: settings.Min, Max: settings.Max, Overrides: st.Memory.Overrides[settings.Name],
	}
	st.Memory.Groups[g.Name] = g.Memory
	g.Pause = cmp.Or(g.Pause, st.Memory.Overrides[memory.EveryGroup].Pause)
	if g.Pause != nil {
		memory.Put(&st.Memory.Overrides, g.Name, g.Overrides)
	}
	g.Unread = awaited(g)
	if g.Unread == "" && g.IsCluster() {
		g.Unread = readCluster(g)
	}
	return g
}

func awaited(g *state.Group) string {
	switch {
	case g.Account.Awaited:
		return "Waiting for the first answer from " + g.Cloud + "."
	case g.Account.Began.IsZero():
		return "Doing nothing until its servers can be listed: " + g.Account.Err.Error() + "."
	case g.Nomad.Enabled && g.State.Nomad.Awaited:
		return "Waiting for the first answer from Nomad."
	case slices.ContainsFunc(g.Policies, func(p *config.Policy) bool { return g.State.Answer(p.Query).Awaited }):
		return "Waiting for the first answer from Prometheus."
	}
	return ""
}

// assignServers hands every listed server to its group, and finds its node.
func assignServers(st *state.State) {
	groups := make(map[string]*state.Group, len(st.Groups))
	for _, g := range st.Groups {
		groups[g.Name] = g
	}
	var clients []*state.Server
	for _, cloud := range st.Config.Clouds {
		listed := st.Accounts[cloud.Name].Servers
		servers := make([]state.Server, len(listed))
		for i, server := range listed {
			s, g := &servers[i], groups[server.Group()]
			*s = state.NewServer(server)
			switch {
			case g != nil && g.Cloud == cloud.Name:
				if g.Unread == "" {
					g.Servers, s.Memory = append(g.Servers, s), g.Memory.Servers[s.ID]
				}
			case slices.ContainsFunc(st.Config.Clouds, func(other *config.Cloud) bool {
				return other != cloud && (g != nil && other.Name == g.Cloud || other.Name < cloud.Name) && lists(st.Accounts[other.Name], server)
			}):
				continue // two accounts share a project
			default:
				st.Strays = append(st.Strays, server)
			}
			if st.Nomad.Cluster != nil && (g == nil || g.Nomad.Enabled) {
				clients = append(clients, s)
			}
		}
	}
	if st.Nomad.Cluster != nil {
		st.ServerOf = state.Match(clients, st.Nomad.Cluster.Nodes)
	}
}

func lists(account *state.Account, server *fleet.Server) bool {
	_, found := slices.BinarySearchFunc(account.Servers, server, state.ByName)
	return found
}

// keepOverrides carries over the pauses and pins that have not run out. Those of a
// group or job that is gone stay too: it may be missing by a slip of the hand.
func keepOverrides(st *state.State, last map[string]memory.Overrides) {
	inForce := func(name string, kind status.CommandKind, override *status.Override) *status.Override {
		if override == nil || override.Until.IsZero() || st.Now.Before(override.Until) {
			return override
		}
		event := status.Event{Kind: status.EventCommand, Outcome: status.Done, By: override.By, Message: "The " + string(kind) + " of " + name + " has run out."}
		switch {
		case st.Config.Group(name) != nil:
			event.Group = name
		case !strings.HasPrefix(name, status.JobPrefix):
			return nil
		case name != memory.EveryJob:
			event.Job = name
		}
		st.Events = append(st.Events, event)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		standing := memory.Overrides{Pause: inForce(name, status.Pause, last[name].Pause), Pin: inForce(name, status.Pin, last[name].Pin)}
		standing.Resumed = last[name].Resumed && last[memory.EveryJob].Pause != nil
		if protect := last[name].Protect; protect != nil && mayBeProtected(st, strings.TrimPrefix(name, memory.ServerPrefix), protect.Since) {
			standing.Protect = protect
		}
		if standing != (memory.Overrides{}) {
			memory.Put(&st.Memory.Overrides, name, standing)
		}
	}
	// Jobs may have been turned on since everything was paused.
	if all := st.Memory.Overrides[memory.EveryGroup]; all.Pause != nil && st.Config.Jobs.Enabled() && st.Memory.Overrides[memory.EveryJob].Pause == nil {
		st.Memory.Overrides[memory.EveryJob] = all
	}
}

// mayBeProtected is false once every cloud has been listed, and no such server bears the label.
func mayBeProtected(st *state.State, name string, since time.Time) bool {
	return slices.ContainsFunc(st.Config.Clouds, func(cloud *config.Cloud) bool {
		account := st.Accounts[cloud.Name]
		return !account.Unused && account.Began.Sub(since) < state.ListingLag ||
			slices.ContainsFunc(account.Servers, func(s *fleet.Server) bool { return s.Name == name && s.Labels.Protects() })
	})
}

// keepReconciles carries over the back-offs of the managed balancers that are not as described yet.
func keepReconciles(st *state.State, last map[string]memory.Backoff) {
	for _, b := range st.Config.Balancers {
		read := st.Accounts[b.Cloud].Balancers[b.Name]
		if retry, ok := last[b.Name]; ok && b.Existing == "" && (!read.Current() || read.Missing || len(read.Differences) > 0) {
			memory.Put(&st.Memory.Reconciles, b.Name, retry)
		}
	}
}

// keepPurges keeps those of nodes that Nomad still has, and adds the nodes that an earlier process drained and left.
func keepPurges(st *state.State) {
	if st.Nomad.Cluster == nil || st.Nomad.Err != nil {
		return
	}
	known := st.Memory.Purges
	st.Memory.Purges = nil
	for _, node := range st.Nomad.Cluster.Nodes {
		purge, remembered := known[node.ID]
		if drain := node.Drain; !remembered && drain != nil && drain.Mark.Owner == st.Config.Name {
			purge = memory.Purge{
				Group: drain.Mark.Group, ServerID: drain.Mark.ServerID, Server: node.ServerName, Location: drain.Mark.Location,
				Deleted: !node.Eligible && drain.Status == fleet.DrainComplete,
			}
		}
		// By its name it may match a namesake, which has a node of its own.
		if s := st.ServerOf[node]; purge.ServerID != "" && (s == nil || s.Node != node && node.Status == fleet.NodeDown) &&
			slices.ContainsFunc(st.Groups, func(g *state.Group) bool { return g.Name == purge.Group && g.Nomad.Enabled && g.Nomad.Purge }) {
			memory.Put(&st.Memory.Purges, node.ID, purge)
		}
	}
}
