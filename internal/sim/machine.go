package sim

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
)

// Machine is the truth about one server, and its entry in the ledger.
type Machine struct {
	fleet.Server
	// The times are zero until it has happened. Serving is when its node first was ready or, without
	// Nomad, when it ran. Leaving is when it got the leaving mark that it still has. Deleted is when
	// the cloud accepted its delete, and Gone when nothing was left of it.
	Serving, Leaving, Deleted, Gone time.Time
	// Crashed is when an allocation first crashed on it.
	Crashed time.Time
	// Breaks are the times in which it was leaving, until the removal was cancelled.
	Breaks []Span
	// Late says that its create landed after the scaler had heard it fail.
	Late bool
	// Node is nil until it has joined Nomad.
	Node *Node
	Flaws

	cloud *Cloud
	group *config.Group // as it was at the creation
	// since is when its Status last changed.
	since time.Time
	// past is what a listing that lags may still show, oldest first.
	past  []version
	seats map[string]seat // by balancer
}

// Span is a stretch of time.
type Span struct{ From, To time.Time }

// Flaws are what is wrong with a machine.
type Flaws struct {
	// HalfMade stops its create halfway, and CreateFails fails it after it was accepted.
	HalfMade, CreateFails bool
	NeverJoins            bool
	// NodeName is the name under which it joins, if not its own.
	NodeName string
	// JoinsIneligible, NoDocker, NoClass and NoVolumes are how its node registers, and ReservesMB the memory that it keeps, if not the usual.
	JoinsIneligible, NoDocker, NoClass, NoVolumes bool
	ReservesMB                                    int
	// TasksCrash fails every service allocation on it, and BatchFails every batch allocation.
	TasksCrash, BatchFails bool
	// DrainEndMissed keeps the drain of its node running until the deadline, or until it is sent again.
	DrainEndMissed bool
	// Sick fails its balancers' health checks.
	Sick bool
	// Unlisted hides it from listings.
	Unlisted bool
	// LeavesResources has its first delete leave a disk behind.
	LeavesResources bool
}

// version is how a server was until some time.
type version struct {
	until  time.Time
	server fleet.Server
}

// AddServer adds a server to a group, as if made age ago and serving ever since.
// An empty location is the group's first.
func (w *World) AddServer(group, location string, age time.Duration) *Machine {
	g := w.config.Group(group)
	cloud := w.Clouds[g.Cloud]
	request := cloud.workerRequest(g)
	if g.KubernetesCluster == "" {
		request = fleet.CreateRequest{
			Name:   group + "-" + strconv.Itoa(w.serial+1),
			Choice: fleet.Choice{Type: g.Server.Types[0], Location: cmp.Or(location, g.Server.Locations[0])},
			Labels: g.Server.Labels.With(fleet.LabelChange{Set: fleet.Labels{fleet.LabelOwner: w.config.Name, fleet.LabelGroup: group}}),
		}
	}
	m := cloud.add(g, w.now.Add(-age), request)
	m.Status, m.Serving = fleet.Running, m.Created
	if g.Nomad.Enabled {
		w.Nomad.join(m, m.Created)
	}
	return m
}

// AddFixedNode adds a node like those of a group, on a machine that no cloud lists.
func (w *World) AddFixedNode(like string) *Node {
	g := w.config.Group(like)
	w.serial++
	id, choice := strconv.Itoa(w.serial), choices(g)[0]
	m := &Machine{cloud: w.Clouds[g.Cloud], group: g, Server: fleet.Server{
		ID: id, Name: "fixed-" + id, Type: choice.Type, Location: choice.Location, Status: fleet.Running, Created: w.now.AddDate(0, -1, 0),
	}}
	w.Nomad.join(m, m.Created)
	return m.Node
}

func (c *Cloud) add(group *config.Group, created time.Time, request fleet.CreateRequest) *Machine {
	c.world.serial++
	n := c.world.serial
	m := &Machine{cloud: c, group: group, since: created, Server: fleet.Server{
		ID: strconv.Itoa(n), Name: request.Name, Type: request.Type, Location: request.Location, Image: image(group),
		Status: fleet.Unfinished, Created: created, Labels: request.Labels.With(fleet.LabelChange{}),
		Private: []netip.Addr{netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})},
	}}
	if group.Server.PublicIPv4 {
		m.PublicIPv4 = netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)})
	}
	c.ledger, c.listable, c.byID[m.ID], c.byName[m.Name] = append(c.ledger, m), append(c.listable, m), m, cmp.Or(c.byName[m.Name], m)
	m.followSelectors()
	return m
}

func (c *Cloud) build(request fleet.CreateRequest) *Machine {
	m := c.add(c.world.config.Group(request.Group), c.world.now, request)
	if c.OnCreate != nil {
		c.OnCreate(m)
	}
	if !m.HalfMade {
		m.boot()
	}
	return m
}

func (m *Machine) boot() {
	w := m.cloud.world
	m.setStatus(fleet.Starting)
	w.soon(m.cloud.Boot, func() {
		switch {
		case m.Status != fleet.Starting:
		case m.CreateFails:
			m.setStatus(fleet.CreateFailed)
			m.Fault = fleet.Errorf(fleet.OutOfStock, "no host had room for %s", m.Choice())
		case m.group.Nomad.Enabled:
			m.setStatus(fleet.Running)
			w.soon(w.Nomad.Join, m.startClient)
		default:
			m.setStatus(fleet.Running)
			m.Serving = w.now
		}
	})
}

func (m *Machine) startClient() {
	if w := m.cloud.world; m.Status == fleet.Running && !m.NeverJoins {
		m.Serving = w.now
		w.Nomad.join(m, w.now)
	}
}

// Exists reports whether anything is left of the server.
func (m *Machine) Exists() bool { return m.Gone.IsZero() }

// Namesakes returns the other existing servers of its name, the oldest first.
func (m *Machine) Namesakes() (others []*Machine) {
	if !m.cloud.SharedNames {
		return nil
	}
	for _, other := range m.cloud.listable {
		if other != m && other.Name == m.Name && other.Exists() {
			others = append(others, other)
		}
	}
	return others
}

// Works reports whether the server runs and takes new allocations.
func (m *Machine) Works() bool {
	if m.Status != fleet.Running || !m.Leaving.IsZero() {
		return false
	}
	return !m.group.Nomad.Enabled || m.Node != nil && m.Node.schedulable()
}

// remember keeps the server as it is for listings that lag. Call it before any change.
func (m *Machine) remember() {
	if lag, now := m.cloud.Lag, m.cloud.world.now; lag > 0 {
		m.past = slices.DeleteFunc(m.past, func(v version) bool { return now.Sub(v.until) > lag })
		m.past = append(m.past, version{now, m.Server})
	}
}

// asOf returns the server as it was at some time within the cloud's lag; nil if there was none.
func (m *Machine) asOf(t time.Time) *fleet.Server {
	if m.Created.After(t) || !m.Exists() && !m.Gone.After(t) {
		return nil
	}
	for i := range m.past {
		if m.past[i].until.After(t) {
			return &m.past[i].server
		}
	}
	return &m.Server
}

func (m *Machine) setStatus(status fleet.ServerStatus) {
	m.remember()
	wasRunning := m.Status == fleet.Running
	m.Status, m.since = status, m.cloud.world.now
	if wasRunning && m.Node != nil {
		m.Node.Silence()
	}
}

// Relabel changes the server's labels.
func (m *Machine) Relabel(change fleet.LabelChange) {
	m.remember()
	m.Labels = m.Labels.With(change)
	now := m.cloud.world.now
	if _, marked := m.Labels[fleet.LabelLeaving]; marked && m.Leaving.IsZero() {
		m.Leaving = now
	} else if !marked && !m.Leaving.IsZero() {
		m.Breaks, m.Leaving = append(m.Breaks, Span{m.Leaving, now}), time.Time{}
	}
	m.followSelectors()
}

// Lock turns the cloud's own delete protection on or off.
func (m *Machine) Lock(locked bool) {
	m.remember()
	m.DeleteProtected = locked
}

// PowerOff stops a running server. It is still billed.
func (m *Machine) PowerOff() {
	if m.Status == fleet.Running {
		m.setStatus(fleet.Off)
	}
}

// PowerOn starts a server that is off, and its client with it.
func (m *Machine) PowerOn() {
	if m.Status != fleet.Off {
		return
	}
	m.setStatus(fleet.Running)
	if m.Node != nil {
		m.cloud.world.soon(m.cloud.world.Nomad.Join, m.Node.Revive)
	}
}

// ShutDown is PowerOff by the operating system, which first lets the client drain its node.
func (m *Machine) ShutDown() { m.stopClient(m.PowerOff) }

// Reboot stops the client of a server with a node for some time. The cloud sees nothing of it.
func (m *Machine) Reboot(takes time.Duration) {
	m.stopClient(func() {
		m.Node.Silence()
		m.cloud.world.After(takes, m.Node.Revive)
	})
}

func (m *Machine) stopClient(then func()) {
	w := m.cloud.world
	if m.Node == nil || m.Node.silent || w.Nomad.ShutdownDrain == 0 {
		then()
		return
	}
	m.Node.drainOnShutdown()
	w.After(w.Nomad.ShutdownDrain, then)
}

// Vanish removes the server at once, as somebody with the cloud's console might.
func (m *Machine) Vanish() {
	if m.Exists() {
		m.setStatus(fleet.Terminating)
		m.Gone = m.cloud.world.now
		delete(m.cloud.byID, m.ID)
		delete(m.cloud.byName, m.Name)
		if others := m.Namesakes(); len(others) > 0 {
			m.cloud.byName[m.Name] = others[0]
		}
	}
}

func (m *Machine) tearDown() error {
	w := m.cloud.world
	switch {
	case m.DeleteProtected:
		return fleet.Errorf(fleet.Refused, "%s is protected from deletion", m.Name)
	case m.Status == fleet.Terminating:
		return nil
	case m.Deleted.IsZero():
		m.Deleted = w.now
	}
	m.setStatus(fleet.Terminating)
	w.soon(m.cloud.Teardown, func() {
		if m.LeavesResources && m.Exists() {
			m.LeavesResources = false
			m.setStatus(fleet.ResourcesLeft)
			return
		}
		m.Vanish()
	})
	return nil
}
