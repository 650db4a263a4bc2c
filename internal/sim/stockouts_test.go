package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/providers"
)

// BenchmarkStockOuts bills a month of a noisy daily wave, in which the cheap type is sold out for a tenth of the time
// and its fallback costs four times as much. The bill is in hours of the cheap type.
func BenchmarkStockOuts(b *testing.B) {
	for _, spell := range []time.Duration{time.Hour, 12 * time.Hour} {
		for _, keys := range []string{"", "replace.when_cheaper = true"} {
			b.Run(fmt.Sprintf("spells=%s/swaps=%t", spell, keys != ""), func(b *testing.B) {
				const seeds = 3
				total := 0.0
				for b.Loop() {
					for seed := range uint64(seeds) {
						total += billOfStockOuts(b, seed, spell, keys)
					}
				}
				b.ReportMetric(total/seeds/float64(b.N), "bill")
			})
		}
	}
}

func billOfStockOuts(b *testing.B, seed uint64, spell time.Duration, keys string) (bill float64) {
	cfg, err := config.Parse("month.toml", []byte(`name = "prod"
interval = "30s"
prometheus.address = "http://prometheus.invalid"
[cloud.hetzner]
[group.web]
min = 1
max = 60
server = { types = ["cheap", "fallback"], locations = ["fsn1"], image = "ubuntu-24.04" }
policy.load = { kind = "demand", query = "load", target = 70 }
`+keys), providers.All)
	if err != nil {
		b.Fatal(err)
	}
	const month = 30 * 24 * time.Hour
	begin, random := time.Date(2026, time.April, 1, 0, 0, 0, 0, time.UTC), rand.New(rand.NewPCG(seed, 4))
	w := NewWorld(cfg, begin, seed)
	cloud, prices := w.Clouds["hetzner"], map[string]float64{"cheap": 1, "fallback": 4}
	cloud.Boot, w.Nomad.Join = time.Minute, 30*time.Second
	for choice, offer := range cloud.Offers {
		offer.Price = &fleet.Price{Hourly: prices[choice.Type], Monthly: 624 * prices[choice.Type]}
		cloud.Offers[choice] = offer
	}
	noise := make([]float64, month/(5*time.Minute)+1)
	for i := range noise {
		noise[i] = math.Exp(0.2 * random.NormFloat64())
	}
	w.Readings["load"] = func(now time.Time) (float64, error) {
		return (11 + 7*math.Sin(2*math.Pi*now.Sub(begin).Hours()/24)) * noise[now.Sub(begin)/(5*time.Minute)], nil
	}
	for from := time.Duration(0); from < month; from += 10 * spell {
		at := from + time.Duration(random.Int64N(int64(9*spell)))
		w.After(at, func() { cloud.SoldOut[fleet.Choice{Type: "cheap", Location: "fsn1"}] = true })
		w.After(at+spell, func() { clear(cloud.SoldOut) })
	}
	runner := NewRunner(w)
	runner.Start()
	runner.Run(month)
	for _, m := range cloud.Ledger() {
		end := w.Now()
		if !m.Deleted.IsZero() {
			end = m.Deleted
		}
		bill += prices[m.Type] * min(624, math.Ceil(end.Sub(m.Created).Hours()))
	}
	return bill
}

func TestMinComesFirstUnderACostCapInAStockOut(t *testing.T) {
	s := givenPriced(t, "max_hourly_cost = 0.08", web(withFallback, "min = 1"), group("work"))
	s.cloud.SoldOut[cheap] = true
	old := s.add("fallback", "", time.Hour)
	s.reads("work", 10)
	s.run(time.Hour)
	old.Vanish()
	s.run(6 * time.Hour)
	s.wantServers(1)
}

func TestAShortSpikeGetsTheLastServer(t *testing.T) {
	againstPauseWithUpsets(t, 6, usual(), func(s *scenario, pause, upset func()) int {
		s.settled(6)
		s.cloud.OnCreate = func(*Machine) { s.sellOut() }
		s.load(9)
		s.run(45 * time.Second)
		s.load(6)
		s.run(10 * time.Minute)
		pause()
		upset()
		return s.nightAndMorning(6)
	})
}
