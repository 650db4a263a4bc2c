package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"autoscaled/internal/config"
	"autoscaled/internal/explain"
	"autoscaled/internal/plan"
	"autoscaled/internal/status"
)

// largestSize is twice the largest max, since a group can be found above its own.
const largestSize = 20_000

// supposed are the made-up facts of an offline plan, as typed.
type supposed struct {
	sizes, values []string
	at            time.Time
}

func supposeFlags(cmd *cobra.Command) *supposed {
	var s supposed
	cmd.Flags().StringArrayVar(&s.sizes, "size", nil, "a group's size, as `GROUP=N`, or a job's count, as job/NAME=N; repeats (default: its min)")
	cmd.Flags().StringArrayVar(&s.values, "value", nil, "a policy's reading, as `GROUP.POLICY=X` or job/NAME.POLICY=X; repeats (default: no reading)")
	timeFlag(cmd, &s.at, "at", "the time, for schedules, in RFC 3339 (default: now)")
	return &s
}

func (s *supposed) any() bool { return len(s.sizes)+len(s.values) > 0 || !s.at.IsZero() }

func (s *supposed) plan(cmd *cobra.Command, cfg *config.Config) (*status.Report, error) {
	given := plan.Given{Sizes: map[string]int{}, Values: map[string]status.Readings{}, At: s.at}
	if s.at.IsZero() {
		given.At = time.Now()
	}
	var errs []error
	for _, size := range s.sizes {
		if err := giveSize(cfg, given, size); err != nil {
			errs = append(errs, fmt.Errorf("--size %s: %w", size, err))
		}
	}
	for _, value := range s.values {
		if err := giveValue(cfg, given, value); err != nil {
			errs = append(errs, fmt.Errorf("--value %s: %w", value, err))
		}
	}
	if len(errs) > 0 {
		return nil, usage(errors.Join(errs...))
	}
	for _, cloud := range cfg.Clouds {
		if cloud.MaxHourlyCost != nil {
			printLine(cmd.ErrOrStderr(), "warning: cloud."+cloud.Name+".max_hourly_cost is left out, since no price is known offline")
		}
	}
	if cfg.Jobs.Blocks {
		printLine(cmd.ErrOrStderr(), "warning: the jobs' scaling blocks are left out, since they are in Nomad; plan without --offline to see them")
	}
	report := explain.Preview(plan.Offline(cfg, given))
	if len(cfg.Jobs.Named) == 0 {
		report.Jobs = nil // an empty list would say that no job is scaled
	}
	return report, nil
}

// sized is a group or a [job.NAME], with its key in a plan.Given.
type sized struct {
	noun, key string
	largest   int
	policies  []*config.Policy
}

// findSized takes a name without job/ for a group's first.
func findSized(cfg *config.Config, name string) (sized, error) {
	var names []string
	for _, group := range cfg.Groups {
		names = append(names, group.Name)
		if group.Name == name {
			return sized{"group", name, largestSize, group.Policies}, nil
		}
	}
	table, prefixed := strings.CutPrefix(name, status.JobPrefix)
	for _, job := range cfg.Jobs.Named {
		names = append(names, status.JobPrefix+job.Name)
		if job.Name == table {
			return sized{"job", status.JobPrefix + table, config.MaxCount, job.Policies}, nil
		}
	}
	if prefixed || cfg.Jobs.Enabled() {
		return sized{}, noSuch("group or [job.NAME] table", name, names)
	}
	return sized{}, noSuch("group", name, names)
}

func giveSize(cfg *config.Config, given plan.Given, flag string) error {
	name, number, _ := strings.Cut(flag, "=")
	subject, unknown := findSized(cfg, name)
	largest := cmp.Or(subject.largest, largestSize)
	size, err := strconv.Atoi(number)
	switch _, twice := given.Sizes[subject.key]; {
	case err != nil || size < 0 || size > largest:
		return fmt.Errorf("write %s=N, with N from 0 to %d", placeholder(name), largest)
	case unknown != nil:
		return unknown
	case twice:
		return fmt.Errorf("this %s's size is given twice", subject.noun)
	}
	given.Sizes[subject.key] = size
	return nil
}

func placeholder(name string) string {
	if strings.HasPrefix(name, status.JobPrefix) {
		return status.JobPrefix + "NAME"
	}
	return "GROUP"
}

// giveValue takes NaN and infinity as a query would: they are no reading.
func giveValue(cfg *config.Config, given plan.Given, flag string) error {
	path, number, _ := strings.Cut(flag, "=")
	name, policyName, dotted := strings.Cut(path, ".")
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || !dotted {
		return fmt.Errorf("write %s.POLICY=X, with a number such as 1200 or 0.5", placeholder(name))
	}
	subject, err := findSized(cfg, name)
	if err != nil {
		return err
	}
	if err := takesReading(subject.policies, policyName); err != nil {
		return err
	}
	if _, twice := given.Values[subject.key][policyName]; twice {
		return errors.New("this policy's reading is given twice")
	}
	if given.Values[subject.key] == nil {
		given.Values[subject.key] = status.Readings{}
	}
	given.Values[subject.key][policyName] = value
	return nil
}

func takesReading(policies []*config.Policy, name string) error {
	for _, policy := range policies {
		switch {
		case policy.Name != name:
		case policy.Kind == config.Schedule:
			return errors.New("a schedule takes no reading; give the time with --at")
		default:
			return nil
		}
	}
	return noSuch("policy", name, namesOf(policies, func(p *config.Policy) string { return p.Name }))
}
