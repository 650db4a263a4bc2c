package backtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/backtest/trace"
	"autoscaled/internal/config"
	"autoscaled/internal/text"
)

// Feed says where a subject's load comes from.
type Feed struct {
	// Trace, if set, feeds the one policy with a query. Otherwise History feeds each, between From and To.
	Trace    *trace.Series
	From, To time.Time
	History  History
	// Reserved feeds the allocation policies, between From and To.
	Reserved Reserved
	// SizeQuery gives the number of servers that served. The default is the daemon's own metric, except with a Trace.
	SizeQuery string
}

// Unreplayable is a load that does not suit the group, as opposed to one that could not be read.
type Unreplayable struct{ error }

func unreplayable(format string, args ...any) error { return Unreplayable{fmt.Errorf(format, args...)} }

// Load gives the subject its load.
func (s *Subject) Load(ctx context.Context, feed Feed) error {
	s.from, s.to, s.loads = feed.From.UTC().Truncate(time.Millisecond), feed.To.UTC().Truncate(time.Millisecond), map[string]*trace.Series{}
	if feed.Trace != nil {
		if err := s.suitsTrace(feed); err != nil {
			return err
		}
		s.from, s.to = feed.Trace.Start(), feed.Trace.End
	}
	var sizes *trace.Series
	var err error
	if s.has(config.Utilization) {
		if sizes, err = s.sizes(ctx, feed); err != nil {
			return err
		}
	}
	for _, policy := range s.Queries() {
		load := feed.Trace
		if slices.Contains(s.fromLedger, policy.Name) {
			if load, err = s.reserved(feed, policy.Name); err != nil {
				return err
			}
		} else if load == nil {
			if load, err = feed.History(ctx, policy.Query, s.from, s.to); err != nil {
				return fmt.Errorf("the history of policy %s: %w", policy.Name, err)
			}
		}
		if policy.Kind == config.Utilization {
			load = trace.Combine(load, sizes, total)
		}
		if _, found := load.FirstReading(); !found {
			return fmt.Errorf("policy %s has no reading from %s to %s; check its query, and how long Prometheus keeps data",
				policy.Name, s.from.Format(time.RFC3339), s.to.Format(time.RFC3339))
		}
		s.loads[policy.Name] = load
	}
	s.skipToFirstReading()
	s.noteGaps()
	s.findDemand()
	return nil
}

// total undoes an average. One over no servers says nothing.
func total(average, size float64) float64 {
	if size == 0 {
		return math.NaN()
	}
	return average * size
}

func (s *Subject) suitsTrace(feed Feed) error {
	switch queries := s.Queries(); {
	case len(s.fromLedger) > 0:
		return unreplayable("the allocation policy %s cannot be replayed from a trace; replay the cost ledger with --since, or add --without %[1]s", s.fromLedger[0])
	case len(queries) == 0:
		return unreplayable("group %s has no policy with a query for the trace to feed; give --since, or --from and --to", s.group.Name)
	case len(queries) > 1:
		var names []string
		for _, policy := range queries {
			names = append(names, policy.Name)
		}
		return unreplayable("a trace feeds one policy, but %s each have a query; leave all but one out with --without, or replay from Prometheus with --since",
			strings.Join(names, ", "))
	case queries[0].Kind == config.Utilization && feed.SizeQuery == "":
		return unreplayable("the utilization policy %s cannot be replayed from a trace alone: an average depends on how many servers shared the load; "+
			"give their number with --size-query", queries[0].Name)
	}
	return nil
}

func (s *Subject) sizes(ctx context.Context, feed Feed) (*trace.Series, error) {
	query := feed.SizeQuery
	if query == "" {
		query = fmt.Sprintf(`max(autoscaled_servers{group=%q,phase="serving"})`, s.group.Name)
	}
	sizes, err := feed.History(ctx, query, s.from, s.to)
	if err != nil {
		return nil, fmt.Errorf("the history of the group's size: %w", err)
	}
	if _, found := sizes.FirstReading(); !found {
		return nil, Unreplayable{errors.New("a utilization policy cannot be replayed without the group's size at the time, since an average depends on " +
			"how many servers shared the load, and " + query + " has no history; give a query for their number with --size-query")}
	}
	return sizes, nil
}

// skipToFirstReading leaves out the time before the data, where there is nothing to replay but min.
func (s *Subject) skipToFirstReading() {
	first := s.to
	for _, load := range s.loads {
		if at, _ := load.FirstReading(); at.Before(first) {
			first = at
		}
	}
	if len(s.loads) > 0 && first.After(s.from) {
		s.note("The first %s have no reading and are left out.", text.Duration(first.Sub(s.from)))
		s.from = first
	}
}

func (s *Subject) noteGaps() {
	// A value that lasts this many times the mean of the others is more likely a hole in the export, or a mistyped time.
	const suspect = 100
	for _, policy := range s.Queries() {
		load := s.loads[policy.Name]
		var blind, longest time.Duration
		var longestFrom time.Time
		for i := range load.Len() {
			switch value, from, to := load.Span(i); {
			case from.Before(s.from):
			case math.IsNaN(value):
				blind += to.Sub(from)
			case to.Sub(from) > longest:
				longest, longestFrom = to.Sub(from), from
			}
		}
		if blind > 0 {
			s.note("Policy %s has no reading for %s. No demand is counted for that time.", policy.Name, text.Duration(blind))
		}
		if n := time.Duration(load.Len()); n > 1 && !slices.Contains(s.fromLedger, policy.Name) && longest/suspect > (s.to.Sub(s.from)-longest)/(n-1) {
			s.note("The value at %s holds for %s, as the trace has no row in that time.", longestFrom.Format(time.RFC3339), text.Duration(longest))
		}
	}
}

// findDemand takes the largest need of the policies that say how much one server can carry.
func (s *Subject) findDemand() {
	const mostDemand = 1e100 // keeps sums finite
	for _, policy := range s.Queries() {
		perServer := policy.PerServer
		if policy.Kind == config.Utilization {
			perServer = s.options.Full
			if perServer == 0 {
				s.note("Policy %s does not say what a server can carry, so its load is not counted as demand. "+
					"Give the reading of a fully loaded server with --full, such as --full 100.", policy.Name)
			}
		}
		if perServer == 0 || policy.Kind == config.Ceiling {
			continue
		}
		need := s.loads[policy.Name].Map(func(load float64) float64 { return min(load/perServer, mostDemand) })
		if s.demand != nil {
			need = trace.Combine(s.demand, need, math.Max)
		}
		s.demand = need
	}
	if s.demand == nil {
		s.note("No policy defines demand, so there is no figure for what went unserved, and the fixed fleet is the replay's largest.")
	}
}
