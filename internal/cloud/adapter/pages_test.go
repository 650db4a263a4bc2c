package adapter_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"autoscaled/internal/cloud/adapter"
	"autoscaled/internal/fleet"
)

func itself(n int) int { return n }

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

func TestWhatExistsThroughoutAListingIsInItOnce(t *testing.T) {
	const size = 10
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		before := random.IntN(55)
		existing, next, likelyLast := upTo(before), before, 1
		tellsTotal, tellsSize := random.IntN(2) == 0, random.IntN(2) == 0
		if tellsSize {
			likelyLast = random.IntN(8)
		}
		got, err := adapter.AllPages(likelyLast, itself, func(n int) (page adapter.Page[int], _ error) {
			page.Items = slices.Clone(existing[min((n-1)*size, len(existing)):min(n*size, len(existing))])
			page.More = !tellsTotal && len(page.Items) == size
			if tellsTotal {
				page.Total = len(existing)
			}
			if tellsSize {
				page.Size = size
			}
			for range min(random.IntN(3), len(existing)) {
				i := random.IntN(len(existing))
				existing = slices.Delete(existing, i, i+1)
			}
			for range random.IntN(3) {
				existing, next = append(existing, next), next+1
			}
			return page, nil
		})
		missed := slices.DeleteFunc(existing, func(n int) bool { return n >= before || slices.Contains(got, n) })
		if err != nil || len(missed) > 0 || len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(got) {
			t.Fatalf("seed %d: got %v and %v, and missed %v", seed, got, err, missed)
		}
	}
}

func TestAnAPIThatPagesBadlyGivesAllOrAnError(t *testing.T) {
	type page = adapter.Page[int]
	for name, c := range map[string]struct {
		read func(n int) page
		want []int
	}{
		"gives all on every page":       {func(int) page { return page{Items: upTo(30), Total: 30, More: true} }, upTo(30)},
		"gives the first on every page": {func(int) page { return page{Items: upTo(10), Total: 30} }, nil},
		"counts what it does not give":  {func(int) page { return page{Total: 2} }, nil},
		"never ends":                    {func(n int) page { return page{Items: []int{n}, More: true} }, nil},
	} {
		got, err := adapter.AllPages(1, itself, func(n int) (page, error) { return c.read(n), nil })
		if !slices.Equal(got, c.want) || (fleet.KindOf(err) == fleet.Unavailable) != (c.want == nil) {
			t.Errorf("one that %s: got %v and %v", name, got, err)
		}
	}
}
