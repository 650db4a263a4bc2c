package sim

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds to play")
	firstSeed = flag.Uint64("first", 1, "the first seed to play")
	oneSeed   = flag.Uint64("seed", 0, "play only this seed, and tell its whole story")
)

func TestPromisesHoldUnderRandomFaults(t *testing.T) { playSeeds(t, *seeds, play) }

// player plays one seed, and keeps its story if that is to be told.
type player func(seed uint64, told bool) (violation string, _ *story)

func playSeeds(t *testing.T, count uint64, play player) {
	if *oneSeed != 0 {
		violation, told := play(*oneSeed, true)
		fmt.Println(told.last(len(told.lines)))
		if violation != "" {
			t.Fatal(violation)
		}
		return
	}
	for i, failure := range playAll(*firstSeed, count, play) {
		t.Errorf("seed %d: %s", failure.seed, failure.violation)
		if i == 0 {
			_, told := play(failure.seed, true)
			t.Logf("replay it with: go test ./internal/sim -run %s -seed %d\n%s", t.Name(), failure.seed, told.last(60))
		}
	}
}

type failure struct {
	seed      uint64
	violation string
}

// playAll plays seeds on all cores, and gives up once there are failures enough to work on.
func playAll(first, count uint64, play player) []failure {
	const enough = 40
	var (
		mu       sync.Mutex
		failures []failure
		taken    atomic.Uint64
		players  sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for n := taken.Add(1); n <= count; n = taken.Add(1) {
				if violation, _ := play(first+n-1, false); violation != "" {
					mu.Lock()
					failures = append(failures, failure{first + n - 1, violation})
					if len(failures) >= enough {
						taken.Store(count)
					}
					mu.Unlock()
				}
			}
		})
	}
	players.Wait()
	slices.SortFunc(failures, func(a, b failure) int { return int(a.seed) - int(b.seed) })
	return failures
}

// play runs one seed: first faults under the invariant checker, then calm until all is as it should be.
func play(seed uint64, told bool) (violation string, _ *story) {
	c := newChaos(seed, told)
	defer c.runner.Close()
	func() {
		defer func() {
			if cause := recover(); cause != nil {
				c.story.tell("%s", debug.Stack())
				c.checker.fail(carriesOn, "panic: %v", cause)
			}
		}()
		c.storm()
		if c.checker.violation == "" {
			c.calm()
			c.converge()
			c.checker.close()
		}
	}()
	return c.checker.violation, c.story
}

func TestOneSeedGivesOneStory(t *testing.T) {
	for seed := uint64(1); seed <= 14; seed++ {
		play := play
		if seed > 10 {
			play = playSiege
		}
		_, first := play(seed, true)
		_, second := play(seed, true)
		for i, line := range first.lines {
			if !strings.Contains(line, "goroutine") && (i >= len(second.lines) || line != second.lines[i]) {
				t.Fatalf("seed %d: the second story parts from the first at:\n%s", seed, line)
			}
		}
	}
}
