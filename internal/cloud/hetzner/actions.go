package hetzner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"autoscaled/internal/fleet"
)

const (
	// actionsPerRequest is the most that the SDK itself asks for at once.
	actionsPerRequest = 25
	// patience is how long a create or a delete is followed.
	patience = time.Hour
	// listingLag is how long a listing may be at odds with a server's actions.
	listingLag = time.Minute
)

// job is the last create or delete of a server, with the actions that carry it out.
type job struct {
	server   fleet.Server
	deletes  bool
	userData fleet.Secret // to keep out of the fault
	started  time.Time
	advanced time.Time      // when an action was last seen to end
	seen     time.Time      // when the server was last in a reply
	running  map[int64]bool // by action ID
	fault    error
	listed   bool // a listing has shown the fault
	ran      bool // the server has been seen running
}

// follower keeps the jobs, so that no call has to wait for one.
type follower struct {
	mu   sync.Mutex
	jobs map[string]*job // by server ID
}

// follow makes j the server's job.
func (c *Cloud) follow(j *job, actions ...*hcloud.Action) {
	j.started, j.seen, j.running = time.Now(), time.Now(), map[int64]bool{}
	for _, action := range actions {
		c.advance(j, action)
	}
	c.actions.mu.Lock()
	defer c.actions.mu.Unlock()
	if c.actions.jobs == nil {
		c.actions.jobs = map[string]*job{}
	}
	c.actions.jobs[j.server.ID] = j
}

func (c *Cloud) advance(j *job, action *hcloud.Action) {
	if action.Status == hcloud.ActionStatusRunning {
		j.running[action.ID] = true
		return
	}
	delete(j.running, action.ID)
	j.advanced = time.Now()
	// Once a create has failed, so does its power-on; the cause is the more telling of the two.
	if err := action.Error(); err != nil && (j.fault == nil || fleet.KindOf(j.fault) == fleet.Unavailable && kindOf(err) != fleet.Unavailable) {
		doing := "creating " + j.server.Choice().String()
		if j.deletes {
			doing = "deleting server " + j.server.Name
		}
		j.fault = c.errorOf(kindOf(err), doing, err, j.userData)
	}
}

// briefly is for a read that a call can do without. If it hangs, it leaves time for the rest.
func briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/4)
	}
	return context.WithCancel(ctx)
}

// pollActions reads the running actions of one server, or with an empty ID of all, and
// returns how many requests that took. A failure only puts the update off until the next call.
func (c *Cloud) pollActions(ctx context.Context, serverID string) (requests int) {
	ctx, cancel := briefly(ctx)
	defer cancel()
	jobs := c.actions.running(serverID)
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(jobs)), actionsPerRequest) {
		requests++
		actions, _, err := c.api.Action.List(ctx, hcloud.ActionListOpts{ID: ids})
		if err != nil {
			break
		}
		c.actions.mu.Lock()
		for _, action := range actions {
			if j := jobs[action.ID]; j != nil && j.running[action.ID] {
				c.advance(j, action)
			}
		}
		c.actions.mu.Unlock()
	}
	return requests
}

// recoverActions takes up the creates of young servers that are off, when their
// replies went to another process or were lost. Every server is off for a moment
// before it first starts, and only its actions tell that from a failure.
func (c *Cloud) recoverActions(ctx context.Context, servers ...*hcloud.Server) (requests int) {
	ctx, cancel := briefly(ctx)
	defer cancel()
	for _, server := range servers {
		if server.Status != hcloud.ServerStatusOff || time.Since(server.Created) > patience || c.actions.knows(formatID(server.ID)) {
			continue
		}
		made, err := c.recoverCreate(ctx, server)
		requests += made
		if err != nil {
			break
		}
	}
	return requests
}

func (c *Cloud) recoverCreate(ctx context.Context, server *hcloud.Server) (requests int, err error) {
	actions, _, err := c.api.Server.Action.ListFor(ctx, server, hcloud.ActionListOpts{
		ListOpts: hcloud.ListOpts{PerPage: pageSize},
		Sort:     []string{"id:asc"},
	})
	if err != nil {
		return 1, err
	}
	actions = slices.DeleteFunc(actions, func(a *hcloud.Action) bool { return a.Command != "create_server" && a.Command != "start_server" })
	if !slices.ContainsFunc(actions, func(a *hcloud.Action) bool {
		return a.Command == "start_server" && a.Status == hcloud.ActionStatusSuccess
	}) {
		c.follow(&job{server: serverFrom(server)}, actions...)
		return 1, nil
	}
	// It has started, perhaps only since it was read.
	if fresh, err := c.read(ctx, serverFrom(server)); err == nil {
		server.Status = fresh.Status
		c.follow(&job{server: serverFrom(server), ran: true})
	}
	return 2, nil
}

// running returns the job of each action that is still worth asking about.
func (f *follower) running(serverID string) map[int64]*job {
	f.mu.Lock()
	defer f.mu.Unlock()
	jobs := map[int64]*job{}
	for _, j := range f.jobs {
		if serverID != "" && j.server.ID != serverID {
			continue
		}
		if j.ran || time.Since(j.started) > patience {
			clear(j.running)
		}
		if len(j.running) == 0 {
			j.userData = ""
		}
		for id := range j.running {
			jobs[id] = j
		}
	}
	return jobs
}

func (f *follower) knows(serverID string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.jobs[serverID] != nil
}

// classify corrects a server's status by what its job has come to.
func (f *follower) classify(server fleet.Server) fleet.Server {
	f.mu.Lock()
	defer f.mu.Unlock()
	j := f.jobs[server.ID]
	if j == nil {
		return server
	}
	server.Fault, j.seen = j.fault, time.Now()
	switch {
	case j.deletes:
		if j.fault == nil && time.Since(j.started) < patience {
			server.Status = fleet.Terminating
		}
	case server.Status == fleet.Running:
		// Whatever else failed, it may have work by now, and can never again count as a failed create.
		j.ran = true
	case j.ran:
	case j.fault != nil:
		server.Status = fleet.CreateFailed
	case server.Status == fleet.Off && (len(j.running) > 0 || time.Since(j.advanced) < listingLag):
		server.Status = fleet.Starting
	}
	return server
}

// unlisted forgets the jobs of servers that are gone. It returns those whose create
// has failed without a listing to show it and, for a short while, those whose create
// is still running: a server may vanish before its action tells why.
func (f *follower) unlisted(listed []fleet.Server) []fleet.Server {
	f.mu.Lock()
	defer f.mu.Unlock()
	absent := maps.Clone(f.jobs)
	for _, server := range listed {
		if j := f.jobs[server.ID]; j != nil {
			j.listed = server.Fault != nil
			delete(absent, server.ID)
		}
	}
	var unlisted []fleet.Server
	for _, id := range slices.Sorted(maps.Keys(absent)) {
		j := absent[id]
		server, ended := j.server, j.deletes || j.fault != nil || len(j.running) == 0 || time.Since(j.seen) > listingLag
		switch {
		case j.deletes || j.ran || j.listed:
		case j.fault != nil:
			server.Status, server.Fault = fleet.CreateFailed, j.fault
			unlisted = append(unlisted, server)
		case !ended:
			unlisted = append(unlisted, server)
		}
		if ended {
			delete(f.jobs, id)
		}
	}
	return unlisted
}
