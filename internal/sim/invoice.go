package sim

import (
	"cmp"
	"time"

	"autoscaled/internal/fleet"
)

// Invoice is what the cloud charges for a calendar month (UTC) so far, at its present prices.
// It shares no code with the daemon's ledger, which tests hold to it.
func (c *Cloud) Invoice(year int, month time.Month) (hours, cost float64) {
	first := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	for _, m := range c.ledger {
		offer := c.Offers[m.Choice()]
		used := m.hoursBetween(first, first.AddDate(0, 1, 0), offer.ByTheHour)
		hours += used
		if offer.Price == nil {
			continue
		}
		items := []fleet.Price{*offer.Price}
		if m.PublicIPv4.IsValid() {
			items = append(items, offer.IPv4)
		}
		for _, price := range items {
			cost += min(used*price.Hourly, cmp.Or(price.Monthly, used*price.Hourly))
		}
	}
	return hours, cost
}

// hoursBetween goes through the server's life hour by hour, or second by second. That ends when its delete is accepted.
func (m *Machine) hoursBetween(from, to time.Time, byTheHour bool) float64 {
	unit, units := time.Second, 0
	if byTheHour {
		unit = time.Hour
	}
	end := cmp.Or(m.Deleted, m.Gone, m.cloud.world.now)
	for at := m.Created; at.Before(to) && (at.Before(end) || byTheHour && at.Equal(m.Created)); at = at.Add(unit) {
		if !at.Before(from) {
			units++
		}
	}
	return float64(units) * unit.Hours()
}
