package importer

import (
	"strings"
	"time"

	"autoscaled/internal/config"
)

// useBlock is the fix for what a job's policy can do and policies in TOML cannot.
const useBlock = "move the policy into the job's scaling block, which [jobs] follows in full"

// subject is what differs between the policies of a group and of a job.
type subject struct {
	noun, unit string
	// sizeKey is a schedule's key for how many it asks for.
	sizeKey string
	most    int
	// remedy ends a warning about a check that is not carried over as it was.
	remedy string
}

var (
	aGroup = subject{noun: "group", unit: "server", sizeKey: "servers", most: config.MaxServers}
	aJob   = subject{noun: "job", unit: "allocation", sizeKey: "count", most: config.MaxCount, remedy: "; to keep it as it was, " + useBlock}
)

// scaled is a group or a job, as far as a policy file says the same of both.
type scaled struct {
	subject
	name                     string
	scaling, policy, aim     *block // the first of each; aim is the target block
	unfinished, dryRun       bool
	min, max                 int
	upCooldown, downCooldown time.Duration
	checks
}

// sortPolicies parts the scaling blocks of policy files by their target, and names those that have another.
func (im *importer) sortPolicies(a *agent) (groups, jobs []*scaled) {
	for _, scaling := range im.scalings {
		s := &scaled{scaling: scaling, unfinished: im.conditional[scaling.at("")]}
		scaling.owner = s
		s.policy = scaling.block("policy")
		if s.policy != nil {
			s.aim = s.policy.block("target")
		}
		switch {
		case s.aim == nil:
			scaling.note("", "scaling %q has no target in its policy, and is not carried over", scaling.label)
			s.leaveOut("whose target is not known")
		case strings.Contains(a.driver("target", s.aim.label), "hcloud") || s.aim.has("hcloud_group_id"):
			s.subject, groups = aGroup, append(groups, s)
		case a.driver("target", s.aim.label) == "nomad-target":
			s.subject, jobs = aJob, append(jobs, s)
		default:
			s.aim.note("", "target %q is not hcloud-server or nomad-target, so scaling %q is not carried over", s.aim.label, scaling.label)
			s.leaveOut("whose target is " + quote(s.aim.label))
		}
	}
	return groups, jobs
}

// leaveOut leaves a policy to nomad-autoscaler, unless it is disabled there too.
func (s *scaled) leaveOut(why string) {
	if s.scaling.bool("enabled", true) {
		s.scaling.leave("scaling %q, %s", s.scaling.label, why)
	}
}

func (s *scaled) readLimits(a *agent) {
	scaling := s.scaling
	scaling.peek("type")
	s.min, _ = scaling.int("min")
	var known bool
	s.max, known = scaling.int("max")
	if !known {
		s.max = max(s.min, 1)
		scaling.gap("max", "max is not known, and is set to %d", s.max)
	} else if s.max > s.most {
		s.max = s.most
		scaling.note("max", "max is lowered to %d, the most that a %s may have", s.max, s.noun)
	}
	s.downCooldown = s.policy.duration("cooldown", a.cooldown)
	s.upCooldown = s.policy.duration("cooldown_on_scale_up", s.downCooldown)
	if s.policy.peek("on_check_error") != "" {
		s.policy.note("on_check_error", "on_check_error is not carried over: "+failedCheck)
	}
}

// absorb takes in a further policy for the same servers or task group. Its checks are then read into this one.
func (s *scaled) absorb(other *scaled) {
	other.scaling.owner, other.policy.owner = s, s
	s.min, s.max = min(s.min, other.min), max(s.max, other.max)
	other.scaling.gap("", "this scales the same %ss as %s, so both become %s %s, with the widest bounds and the first's target and cooldowns; check the result",
		s.unit, s.scaling.at(""), s.noun, s.name)
}

// readRest reads the checks, into whatever has absorbed this policy, and names what was not read.
func (s *scaled) readRest(a *agent) {
	s.policy.owner.readChecks(a, s.policy, s.min)
	s.scaling.finish()
	s.policy.finish()
}

// differs names a change that a group has to live with. A job need not, so there it is a gap.
func (s *scaled) differs(b *block, key, format string, args ...any) {
	if s.subject == aJob {
		b.gap(key, format+s.remedy, args...)
	} else {
		b.note(key, format, args...)
	}
}

func (s *scaled) writeLimits(out *document) {
	out.set("min", s.min)
	out.set("max", s.max)
	if s.unfinished {
		out.comment("Remove dry_run once the import's warnings about this " + s.noun + " are dealt with.")
	}
	if s.unfinished || s.dryRun {
		out.set("dry_run", true)
	}
}

func (s *scaled) writePolicies(out *document, table string) {
	for _, p := range s.policies {
		out.table(table + ".policy." + p.name)
		out.set("kind", string(p.kind))
		out.add(p.document)
	}
}
