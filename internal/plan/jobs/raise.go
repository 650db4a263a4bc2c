package jobs

import (
	"fmt"
	"time"

	"autoscaled/internal/status"
)

// raise has the servers for a higher count bought, and holds that to what can be placed.
func (p *pass) raise(j *Job) {
	p.plan(j, j.To-j.Count) // nothing is bought for allocations that have crashed
	p.limitRaise(j)
}

// A deployment that finds no room locks the job, up and down, until it times out.
func (p *pass) limitRaise(j *Job) {
	need := j.To - j.has()
	if p.raising && !j.Dry {
		// Nomad may place two raises in another order than ours, so a second needs room twice over, or goes alone a moment later.
		if _, held := p.allowed(j, 2*need); held != "" {
			j.stop(status.LimitNoFit, held+", so jobs scale out one at a time", p.Now.Add(time.Second))
		}
		return
	}
	if placed, held := p.allowed(j, need); held != "" {
		j.To = max(j.Count, j.has()+placed)
		j.Block(status.LimitNoFit, fmt.Sprintf("%s, so there is capacity for only %d", held, j.Placed+j.crashed()+placed), time.Time{})
	}
}

// allowed returns how many more allocations may be asked for now and, if that is not all, why.
func (p *pass) allowed(j *Job, count int) (int, string) {
	// A gap, such as a failed reading makes, does not start the wait again.
	const longestBoot, gap = 10 * time.Minute, 2 * time.Minute
	g := p.room.claim(j, count)
	switch {
	case g.held != "":
		return min(g.placed, g.harmless), g.held
	case g.harmless == count:
		return count, ""
	}
	if j.Memory.Watch.Yielding.Extend(p.Now, max(gap, 2*p.Config.Interval)) >= longestBoot {
		return count, ""
	}
	return g.harmless, "moved or crashed allocations come first"
}
