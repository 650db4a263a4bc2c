package block

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

// Anybody who may submit a job can write a policy, so what one may cost is bounded.
const (
	maxBytes  = 64 << 10
	maxChecks = 32
	// A check's name is repeated in reasons, events and the labels of metrics.
	longestName = 128
	longestCron = 256
	// Prometheus gives at most 11,000 samples, and a window has one a second.
	longestWindow    = 3 * time.Hour
	shortestInterval = time.Second
)

// Parse reads the block of a task group. The error names the key, and the fix.
func Parse(key fleet.TaskGroupKey, scaling *fleet.ScalingBlock, cfg *config.Config) (*Block, error) {
	if len(scaling.Policy) > maxBytes {
		return nil, fmt.Errorf("policy: is over %d KiB; shorten it", maxBytes>>10)
	}
	policy := &object{document: &document{}, path: "policy."}
	if json.Unmarshal([]byte(scaling.Policy), &policy.fields) != nil {
		return nil, errors.New("policy: must be a block; write policy { ... }")
	}
	b := &Block{
		Min: scaling.Min, Max: scaling.Max,
		Interval: max(policy.duration("evaluation_interval", cfg.Jobs.Interval), shortestInterval),
		Cooldown: policy.duration("cooldown", cfg.Jobs.Cooldown),
		Schedule: readSchedule(policy),
		DryRun:   readTarget(policy, key),
	}
	b.CooldownUp = policy.duration("cooldown_on_scale_up", b.Cooldown)
	b.readChecks(policy, key, cfg)
	policy.warnOfUnknown()
	if policy.err != nil {
		return nil, policy.err
	}
	b.Warnings = policy.warnings
	b.review(key)
	return b, nil
}

// readTarget returns whether it asks for a dry run. A policy that could aim elsewhere would
// let anybody who may submit one job use the daemon's token on all the others.
func readTarget(policy *object, key fleet.TaskGroupKey) bool {
	targets := policy.labelled("target", "nomad-target")
	if len(targets) == 0 {
		return false
	}
	target := targets[0]
	if len(targets) > 1 {
		policy.fail("target", "there are %d; keep one", len(targets))
	}
	if target.label != "nomad-target" {
		policy.fail("target", "is %s, but a scaling block can scale only its own task group; remove it", quote(target.label))
	}
	for _, aim := range [][2]string{{"Namespace", key.Namespace}, {"Job", key.Job}, {"Group", key.Name}} {
		if given := target.text(aim[0]); given != "" && given != aim[1] {
			target.fail(aim[0], "aims at %s, but a scaling block may scale only its own task group; move the block to that job", quote(given))
		}
	}
	given := target.text("dry-run")
	dry, err := strconv.ParseBool(cmp.Or(given, "false"))
	if err != nil {
		target.fail("dry-run", "is %s; write true or false", quote(given))
	}
	target.warnOfUnknown()
	return dry
}

func (b *Block) readChecks(policy *object, key fleet.TaskGroupKey, cfg *config.Config) {
	onError := policy.oneOf("on_check_error", "ignore", "fail")
	checks := policy.labelled("check", "load")
	switch {
	case len(checks) == 0 && policy.fields["strategy"] != nil:
		policy.fail("check", `is required; move source, query and strategy into check "load" { ... }, and write strategy "target-value" { ... }`)
	case len(checks) == 0:
		policy.fail("check", `is required; add one, such as check "load" { ... }`)
	case len(checks) > maxChecks:
		policy.fail("check", "there are %d, and a policy may have %d; remove some", len(checks), maxChecks)
		return
	}
	for i, o := range checks {
		if len(o.label) > longestName {
			policy.fail("check", "the name %s is over %d bytes; shorten it", quote(o.label), longestName)
		}
		if slices.ContainsFunc(checks[i+1:], func(later *object) bool { return later.label == o.label }) {
			policy.warn("two checks are named %s, and only the last counts; rename one", quote(o.label))
			continue
		}
		c := &Check{Name: o.label, Group: o.text("group"), Schedule: readSchedule(o), Strategy: readStrategy(o)}
		c.Fail = cmp.Or(o.oneOf("on_error", "ignore", "fail"), onError) == "fail"
		c.readSource(o, key, cfg)
		o.warnOfUnknown()
		b.Checks = append(b.Checks, c)
	}
}

func (c *Check) readSource(o *object, key fleet.TaskGroupKey, cfg *config.Config) {
	source, query := cmp.Or(o.text("source"), config.SourceNomad), o.text("query")
	var window time.Duration
	if o.text("query_window") != "instant" {
		window = o.duration("query_window", time.Minute)
	}
	offset := o.duration("query_window_offset", 0)
	if c.Kind == FixedValue {
		return
	}
	c.Query = query
	switch {
	case query == "":
		o.fail("query", "is required; add one that gives one number")
	case source == config.SourceNomad:
		var err error
		if c.Stats, err = parseStats(query, key); err != nil {
			o.fail("query", "%s %v", quote(query), err)
		} else if other := c.Stats.Key.Namespace; other != key.Namespace && !cfg.Jobs.Follows(other) {
			o.fail("query", "reads a job in namespace %s, which autoscaled is to leave alone; add that to jobs.namespaces", quote(other))
		}
	case source != config.SourcePrometheus && !slices.Contains(cfg.Jobs.Sources, source):
		o.fail("source", "is %s, and autoscaled reads only %s and %s; if that is a name for Prometheus, add it to jobs.sources",
			quote(source), config.SourcePrometheus, config.SourceNomad)
	case cfg.Prometheus.Address == "":
		o.fail("source", "is Prometheus, of which autoscaled has not been told; add a [prometheus] table to its configuration")
	case c.Kind != Threshold:
		c.Offset = offset
	case window > longestWindow:
		o.fail("query_window", `has more samples than Prometheus gives; write "3h" at most`)
	default:
		c.Window, c.Offset = window.Truncate(time.Second), offset
	}
	if strings.Contains(query, "${NOMAD_") {
		o.warn("%squery has a ${NOMAD_...} variable, which nothing fills in; write its value", o.path)
	}
}

func readStrategy(check *object) (s Strategy) {
	all := check.labelled("strategy", string(TargetValue))
	if len(all) != 1 {
		check.fail("strategy", `a check needs exactly one, such as strategy "target-value" { target = 70 }`)
		return s
	}
	o := all[0]
	s.Kind = Kind(o.label)
	switch s.Kind {
	case TargetValue:
		target, tolerance := o.number("target"), cmp.Or(o.number("threshold"), new(0.01))
		if target == nil || *target < 0 {
			o.fail("target", "is required, and not negative; write such as target = 70")
			break
		}
		s.Target, s.Tolerance = *target, *tolerance
		if s.Tolerance < 0 {
			o.fail("threshold", "is a share of the target, and not negative; write 0.05 for 5%%")
		}
		fallthrough
	case PassThrough:
		s.MaxUp, s.MaxDown = o.whole("max_scale_up", 0), o.whole("max_scale_down", 0)
	case Threshold:
		s.readThreshold(o)
	case FixedValue:
		s.Value = o.whole("value", 0)
		if s.Value == nil {
			o.fail("value", "is required; add it, such as value = 3")
		}
	default:
		check.fail("strategy", "there is no %s; write %s, %s, %s or %s", quote(o.label), TargetValue, Threshold, PassThrough, FixedValue)
		return s
	}
	o.warnOfUnknown()
	return s
}

func (s *Strategy) readThreshold(o *object) {
	s.Lower, s.Upper = o.number("lower_bound"), o.number("upper_bound")
	s.Delta, s.Percentage, s.Value = o.whole("delta", -largestWhole), o.number("percentage"), o.whole("value", 0)
	s.Trigger = *cmp.Or(o.whole("within_bounds_trigger", 1), new(5))
	if s.Lower == nil && s.Upper == nil {
		o.fail("lower_bound", "a threshold needs lower_bound, upper_bound or both; add one")
	}
	if given := slices.DeleteFunc([]bool{s.Delta != nil, s.Percentage != nil, s.Value != nil}, func(is bool) bool { return !is }); len(given) != 1 {
		o.fail("delta", "a threshold needs exactly one of delta, percentage and value, and has %d", len(given))
	}
}
