package disrupt

import (
	"math"
	"slices"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
)

// priceMargin is the least difference in price that is acted on.
const priceMargin = 0.2

// ageClasses are the bounds between servers that are as far from their monthly cap as makes a difference.
var ageClasses = []time.Duration{6 * time.Hour, 24 * time.Hour, 72 * time.Hour, 240 * time.Hour}

// expense returns by what factor a choice costs more than the cheapest that the group could have in its place;
// 1 where that is within the margin, or unknown. An allocation group compares equal capacity.
func (r *round) expense(choice fleet.Choice) float64 {
	price, known := r.Price(choice)
	offers, cheapest := r.Account.Catalog.Offers, price.Hourly
	for _, other := range r.OnSale() {
		if rival, ok := r.Price(other); ok {
			if has := offers[other]; r.Has(config.Allocation) && has.Cores > 0 && has.MemoryMB > 0 && offers[choice].Cores > 0 {
				rival.Hourly *= max(float64(offers[choice].Cores)/float64(has.Cores), float64(offers[choice].MemoryMB)/float64(has.MemoryMB))
			}
			cheapest = min(cheapest, rival.Hourly)
		}
	}
	if !known || price.Hourly <= cheapest*(1+priceMargin+costRounding) {
		return 1
	}
	return price.Hourly / cheapest
}

// costRounding keeps prices that are exactly the margin apart on the side that was meant.
const costRounding = 1e-9

// ageClass is zero where no month is capped. Where one is, an old server is nearer to the hours that are free.
func (r *round) ageClass(s *state.Server) int {
	const longestMonth = 31 * 24
	price := r.Account.Catalog.Offers[s.Choice()].Price
	if !r.ScaleIn.KeepPaidHour || price == nil || price.Monthly == 0 || price.Monthly >= longestMonth*price.Hourly {
		return 0
	}
	class, onBound := slices.BinarySearch(ageClasses, r.Now.Sub(s.Created))
	return class + state.Rank(onBound)
}

// restOfMonth returns what a server that was made at that time costs from now until the month ends.
func (r *round) restOfMonth(choice fleet.Choice, created time.Time) (cost float64) {
	now, offer := r.Now.UTC(), r.Account.Catalog.Offers[choice]
	month := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
	paid, left := math.Ceil(now.Sub(state.Later(created, month)).Hours()), math.Ceil(month.AddDate(0, 1, 0).Sub(now).Hours())
	cost = left * offer.Price.Hourly
	if offer.Price.Monthly > 0 {
		cost = min(cost, max(0, offer.Price.Monthly-paid*offer.Price.Hourly))
	}
	return cost
}
