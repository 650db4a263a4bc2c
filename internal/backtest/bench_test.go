package backtest

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"autoscaled/internal/backtest/trace"
	"autoscaled/internal/fleet"
)

const (
	tick = 30 * time.Second
	week = 7 * 24 * time.Hour
)

// reference is the setup of the figures in docs/backtest.md. Its load is in servers.
var reference = setup{tables: "[group.web.policy.load]\nkind = 'demand'\nquery = 'load'\ntarget = 70"}

// modelled is what a model of the same rules, with an ideal scaler, gives for a trace.
type modelled struct {
	trace          string
	bill, unserved float64
}

// BenchmarkRealTraces holds the default hold and paid hour to their model, on the traces as they are.
// Month repeats each for 30 days, in which a server is billed for 624 hours at most.
func BenchmarkRealTraces(b *testing.B) {
	folder := os.Getenv("AUTOSCALED_TRACES")
	if folder == "" {
		b.Skip("AUTOSCALED_TRACES does not name a folder with the traces; see docs/backtest.md")
	}
	steered := setup{tables: "[group.web.scale_in]\nhold = '15m'\n[group.web.policy.load]\nkind = 'demand'\nquery = 'load'\nmax_unserved = '0.5%'"}
	for _, c := range []struct {
		name   string
		setup  setup
		month  bool
		models []modelled
	}{
		{"whole", reference, false, []modelled{{"elb", 6308, 0.0062}, {"tweets-amzn", 8775, 0.0017}, {"azure2019", 13182, 0}}},
		{"month", reference, true, []modelled{{"elb", 13783, 0.0053}, {"tweets-amzn", 12874, 0.0017}, {"azure2019", 16555, 0}}},
		{"month-steered", steered, true, []modelled{{"elb", 13380, 0.0052}, {"tweets-amzn", 9690, 0.0052}, {"azure2019", 11878, 0.0052}}},
	} {
		for _, model := range c.models {
			b.Run(c.name+"/"+model.trace, func(b *testing.B) {
				load, err := trace.Load(b.Context(), filepath.Join(folder, model.trace+".csv"), trace.Format{})
				if err != nil {
					b.Fatal(err)
				}
				price := fleet.Price{Hourly: 1}
				load = inServers(load)
				if c.month {
					load, price.Monthly = asMonth(load), 624
				}
				s := c.setup.fed(b, usual, Feed{Trace: load})
				s.SetPrice(price)
				replayAgainst(b, s, model)
			})
		}
	}
}

func replayAgainst(b *testing.B, s *Subject, model modelled) {
	var bill, unserved float64
	for b.Loop() {
		result := run(b, s)
		bill, unserved = *result.Cost, *result.UnservedShare
	}
	b.ReportMetric(bill, "bill")
	b.ReportMetric(100*unserved, "%-unserved")
	b.ReportMetric(100*(bill/model.bill-1), "%-above-model")
	if bill > 1.015*model.bill || unserved > 1.15*model.unserved {
		b.Errorf("a bill of %v and %.3f%% unserved are more than 1.5%% and 15%% above %+v", bill, 100*unserved, model)
	}
}

// asMonth repeats a load until it fills a calendar month of 30 days.
func asMonth(load *trace.Series) *trace.Series {
	first, length := time.Date(2026, time.April, 1, 0, 0, 0, 0, time.UTC), load.End.Sub(load.Start()).Truncate(tick)
	month := &trace.Series{End: first.AddDate(0, 1, 0)}
	for at := first; at.Before(month.End); at = at.Add(tick) {
		value, _ := load.At(load.Start().Add(at.Sub(first) % length))
		month.Add(at, value)
	}
	return month
}

// inServers scales a load so that its 99th percentile needs 20 servers.
func inServers(load *trace.Series) *trace.Series {
	var values []float64
	for at := load.Start(); at.Before(load.End); at = at.Add(tick) {
		value, _ := load.At(at)
		values = append(values, value)
	}
	slices.Sort(values)
	p99 := values[len(values)*99/100]
	return load.Map(func(value float64) float64 { return value * 20 / p99 })
}

// BenchmarkLength replays a noisy daily wave, with a new value at every step. Three weeks
// should take 5 s at most, and ten times the length as long for each step.
func BenchmarkLength(b *testing.B) {
	for _, length := range []struct {
		name string
		time time.Duration
	}{{"3weeks", 3 * week}, {"30weeks", 30 * week}} {
		b.Run(length.name, func(b *testing.B) {
			random, values := rand.New(rand.NewPCG(1, 1)), make([]float64, length.time/tick)
			for i := range values {
				day := (time.Duration(i) * tick).Hours() / 24
				values[i] = (11 + 7*math.Sin(2*math.Pi*day)) * math.Exp(0.1*random.NormFloat64())
			}
			s := reference.fed(b, usual, Feed{Trace: series(tick, values...)})
			b.ReportAllocs()
			for b.Loop() {
				run(b, s)
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/replay")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(values)), "µs/step")
		})
	}
}
