package sim

import (
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/status"
)

func (k *checker) checkCreate(c Call) {
	cfg, request := k.world.task.config, c.Create
	group := cfg.Group(request.Group)
	switch {
	case request.Labels[fleet.LabelOwner] != cfg.Name || request.Labels[fleet.LabelGroup] != request.Group:
		k.fail(onlyOurs, "%s was requested without our marks", request.Name)
	case group.DryRun:
		k.fail(dryIsDry, "%s was requested for a group that is a dry run", request.Name)
	case c.Cloud.Machine(request.Name) != nil:
		if !request.Repeat {
			k.fail(withinMax, "%s was requested again without looking for the first", request.Name)
		}
	case c.Cloud.refusal(request.Choice) == nil:
		known := k.known(c.Cloud)
		k.checkMax(request, group, known)
		k.checkCaps(request, cfg, cfg.Cloud(group.Cloud), known)
		if !request.Repeat {
			k.checkNeed(request, known)
		}
	}
}

func (k *checker) checkResize(change *fleet.Resize) {
	switch group, grows := k.world.task.config.Group(change.Group), len(change.Remove) == 0; {
	case group.DryRun:
		k.fail(dryIsDry, "%s was resized though it is a dry run", group.Name)
	case grows && group.Max > 0 && change.Size > group.Max:
		k.fail(withinMax, "%s was resized to %d, with a max of %d", group.Name, change.Size, group.Max)
	case !grows && change.Size < group.Min:
		k.fail(otherRules, "%s was resized to %d, with a min of %d", group.Name, change.Size, group.Min)
	}
}

// known returns our billed servers, but for creates that were lost with the state or landed late, and may not have been listed yet.
func (k *checker) known(cloud *Cloud) []*Machine {
	// The scaler takes a listing in only once it has read by ID the servers that this leaves in doubt.
	const longestRead = 30 * time.Second
	last := k.taskStart().listed[cloud]
	listed, confirming := last.Add(-longestRead), k.world.now.Sub(last.Add(cloud.Lag)) <= longestRead
	return slices.DeleteFunc(slices.Clone(cloud.listable), func(m *Machine) bool {
		unseen := func() bool {
			return !slices.ContainsFunc(fleet.Phases, func(p fleet.Phase) bool { return k.shownAs(m, p) })
		}
		unseenTwin := m.Late && len(m.Namesakes()) > 0 && unseen()
		onlyInTheLast := func() bool {
			return confirming && k.world.now.Sub(m.Created) < state.ListingLag && k.group(m.Group()) != nil && unseen()
		}
		return !m.Exists() || !cloud.owns(&m.Server) || unseenTwin || (k.about(m).forgotten || m.Late) && (!m.Created.Before(listed) || onlyInTheLast())
	})
}

// successors counts the servers that were bought to replace this one and exist, or have only just gone.
func (k *checker) successors(old *Machine) (count int) {
	const unnoticed = 3 * time.Minute
	for _, m := range old.cloud.ledger {
		if m.Labels[fleet.LabelReplaces] == old.ID && (m.Exists() || k.world.now.Sub(m.Gone) < unnoticed) {
			count++
		}
	}
	return count
}

// shownAs reports whether the report from which the running task came has the server in that phase.
func (k *checker) shownAs(m *Machine, phase fleet.Phase) bool {
	return slices.ContainsFunc(k.group(m.Group()).Servers, func(s status.Server) bool { return s.ID == m.ID && s.Phase == phase })
}

// waitsForNamesake reports whether the server is out of service, and cannot be deleted for what another of its name may run.
func (k *checker) waitsForNamesake(m *Machine) bool {
	if !mistakable(m) {
		return false
	}
	// The create of a later pass may have overtaken this one, in the place of a server that has left service since.
	groups := []*status.Group{k.group(m.Group())}
	if k.runner.Running() {
		groups = append(groups, k.runner.Report().Group(m.Group()))
	}
	return slices.ContainsFunc(groups, func(g *status.Group) bool {
		return g != nil && slices.ContainsFunc(g.Servers, func(s status.Server) bool {
			return s.ID == m.ID && (s.Phase == fleet.Leaving || s.Phase == fleet.Draining || s.Phase == fleet.Broken)
		})
	})
}

func (k *checker) checkMax(request *fleet.CreateRequest, group *config.Group, known []*Machine) {
	billed, extra := 1, 0
	if request.Labels[fleet.LabelReplaces] != "" {
		extra = group.Replace.Surge
	}
	for _, m := range known {
		if m.Group() != group.Name {
			continue
		}
		extra += k.successors(m)
		if !k.waitsForNamesake(m) {
			billed++
		}
	}
	if surge := min(extra, group.Replace.Surge); billed > group.Max+surge {
		k.fail(withinMax, "%s makes %d billed servers, with a max of %d and %d for replacements", request.Name, billed, group.Max, surge)
	}
}

func (k *checker) checkCaps(request *fleet.CreateRequest, cfg *config.Config, account *config.Cloud, known []*Machine) {
	cloud := k.world.Clouds[account.Name]
	hourly := func(choice fleet.Choice) float64 {
		if offer := cloud.Offers[choice]; offer.Price != nil {
			return offer.Price.Hourly + offer.IPv4.Hourly
		}
		return 0
	}
	servers, cost := 1, hourly(request.Choice)
	for _, m := range known {
		if cfg.Group(m.Group()) != nil && m.Status != fleet.ResourcesLeft {
			servers, cost = servers+1, cost+hourly(m.Choice())
		}
	}
	if account.MaxServers != nil && servers > *account.MaxServers {
		k.fail(withinMax, "%s makes %d servers, with a max_servers of %d", request.Name, servers, *account.MaxServers)
	}
	const roundingError = 1e-9
	if account.MaxHourlyCost != nil && cost > *account.MaxHourlyCost+roundingError {
		k.fail(withinMax, "%s makes %.3f an hour, with a max_hourly_cost of %.3f", request.Name, cost, *account.MaxHourlyCost)
	}
}

// checkNeed finds duplicates below max: servers that nothing has ever disturbed were enough already.
func (k *checker) checkNeed(request *fleet.CreateRequest, known []*Machine) {
	report := k.group(request.Group)
	if report.Pause != nil && k.before(report.Pause.Since) {
		k.fail(otherRules, "%s was requested while its group was paused", request.Name)
	}
	if request.Labels[fleet.LabelReplaces] != "" {
		return
	}
	sound := 0
	for _, m := range known {
		if m.Group() == request.Group && k.faultless(m) && m.Labels[fleet.LabelReplaces] == "" && k.before(m.Created) &&
			!k.shownAs(m, fleet.Leaving) {
			sound++
		}
	}
	// While failures block a shrink, one server at a time is bought to see whether those of its settings still fail.
	trying := slices.ContainsFunc(report.Actions, func(a status.Action) bool { return a.Server == request.Name && strings.Contains(a.Reason, "it tests") }) &&
		!slices.ContainsFunc(known, func(m *Machine) bool {
			// The create of a later pass may have overtaken this one.
			return m.Group() == request.Group && k.before(m.Created) && m.Serving.IsZero() && k.faultless(m) && m.Labels[fleet.LabelSpec] == request.Labels[fleet.LabelSpec]
		})
	if sound >= report.Wanted && !trying {
		k.fail(carriesOn, "%s is one too many: %d are wanted, and %d are sound", request.Name, report.Wanted, sound)
	}
}

func (k *checker) faultless(m *Machine) bool {
	// Until its own node registers, it is taken to own that of an earlier server of its name.
	heir := slices.ContainsFunc(m.cloud.ledger, func(other *Machine) bool { return other.Name == m.Name && !other.Exists() })
	if m.Flaws != (Flaws{}) || mistakable(m) || heir || !m.Leaving.IsZero() || len(m.Breaks) > 0 || !k.about(m).handled.IsZero() {
		return false
	}
	if node := m.Node; node != nil && (!node.schedulable() || !node.since.Equal(node.registered)) {
		return false
	}
	return m.Status == fleet.Starting || m.Status == fleet.Running
}
