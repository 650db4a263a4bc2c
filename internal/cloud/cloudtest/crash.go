package cloudtest

import (
	"fmt"
	"slices"
	"testing"

	"autoscaled/internal/fleet"
)

// Crash kills the real scaler after each write of a create and of a delete. The
// next process, with the state and without it, must leave one server and nothing else.
// It kills an exercise likewise.
func Crash(t *testing.T, start func(*testing.T) Wired) {
	t.Run("exercise", func(t *testing.T) {
		AfterEachWrite(t, func(t *testing.T, write int) bool { return crashExercise(t, start(t), write) })
	})
	for state, keep := range map[string]bool{"state lost": false, "state kept": true} {
		for name, story := range map[string]func(*Daemon, int, bool) bool{"create": crashCreate, "delete": crashDelete} {
			t.Run(name+", "+state, func(t *testing.T) {
				AfterEachWrite(t, func(t *testing.T, write int) bool {
					d := NewDaemon(t, start(t))
					crashed := story(d, write, keep)
					if billed := d.harness.Billed(); billed != 1 {
						t.Errorf("%d things are billed, want 1\n%s", billed, d)
					}
					return crashed
				})
			})
		}
	}
}

// AfterEachWrite runs a story with a crash after its first write, then its second, until it ends without one.
func AfterEachWrite(t *testing.T, story func(t *testing.T, write int) (crashed bool)) {
	for write, crashed := 1, true; crashed; write++ {
		crashed = false
		t.Run(fmt.Sprint("write ", write), func(t *testing.T) {
			crashed = story(t, write)
			if !crashed && write == 1 {
				t.Error("no write was seen")
			}
		})
	}
}

func crashCreate(d *Daemon, write int, keepState bool) bool {
	d.CrashAfter = write
	if d.Grow(1) != nil {
		return false
	}
	if !keepState {
		d.Saved = nil
	}
	d.Grow(1)
	return true
}

func crashDelete(d *Daemon, write int, keepState bool) bool {
	before := d.Grow(2)
	d.CrashAfter = write
	if d.Shrink(1) != nil {
		return false
	}
	if !keepState {
		d.Saved = nil
	}
	if left := d.Shrink(1)[0]; !slices.ContainsFunc(before, func(s fleet.Server) bool { return s.ID == left.ID }) {
		d.t.Errorf("both servers were deleted, and %s was bought\n%s", left.Name, d)
	}
	return true
}
