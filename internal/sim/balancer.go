package sim

import (
	"context"
	"slices"
	"time"

	"autoscaled/internal/fleet"
)

// Balancer is a load balancer. A managed one holds the servers that bear the
// in-service label; an existing one holds those that were added one by one.
type Balancer struct {
	// Missing says that a managed balancer has not been created.
	Missing bool
	// Differences are how somebody has changed a managed balancer.
	Differences []string
	// Others are its members that are not ours.
	Others []fleet.Member
	// MaxMembers is how many it says that it holds.
	MaxMembers int
	// Service, if set, is the job that answers its checks, so that they pass only where that serves.
	Service string

	managed bool
}

// seat is a machine's place in a balancer, from the time at which its last change takes effect.
type seat struct {
	taken bool
	from  time.Time
}

// In reports whether the balancer sends the server traffic, or is about to.
func (m *Machine) In(balancer string) bool {
	s := m.seats[balancer]
	return m.Exists() && !m.cloud.Balancers[balancer].Missing && (s.taken || s.from.After(m.cloud.world.now))
}

func (m *Machine) sit(balancer string, taken bool) {
	if m.seats[balancer].taken == taken {
		return
	}
	if m.seats == nil {
		m.seats = map[string]seat{}
	}
	m.seats[balancer] = seat{taken, m.cloud.world.now.Add(m.cloud.Rewire)}
}

func (m *Machine) followSelectors() {
	for _, name := range m.group.Balancers {
		if m.cloud.Balancers[name].managed {
			m.sit(name, m.Labels[fleet.LabelInService] == "true")
		}
	}
}

func (m *Machine) health(balancer string) fleet.Health {
	switch {
	case m.cloud.world.now.Sub(m.seats[balancer].from) < m.cloud.Probe:
		return fleet.Untested
	case m.Sick || m.Status != fleet.Running || !m.answers(m.cloud.Balancers[balancer].Service):
		return fleet.Unhealthy
	}
	return fleet.Healthy
}

func (m *Machine) answers(service string) bool {
	return service == "" || m.Node != nil && slices.ContainsFunc(m.Node.allocs, func(a *alloc) bool { return a.job.Name == service && a.serves() })
}

// Balancer implements scaler.Balancing.
func (c *Cloud) Balancer(ctx context.Context, name string, servers []fleet.Server) (fleet.Balancer, error) {
	var read fleet.Balancer
	err := c.world.call(ctx, Call{Op: OpBalancer, Cloud: c, Balancer: name}, func() error {
		b := c.Balancers[name]
		read.Missing, read.MaxMembers = b.Missing, b.MaxMembers
		if b.Missing {
			return nil
		}
		read.Addresses, read.Differences, read.Members = []string{"203.0.113.10"}, b.Differences, slices.Clone(b.Others)
		for _, m := range c.listable {
			s := m.seats[name]
			read.Settling = read.Settling || s.from.After(c.world.now)
			if !s.taken || !m.Exists() {
				continue
			}
			member := fleet.Member{Name: m.Name, Health: m.health(name)}
			if slices.ContainsFunc(servers, func(ours fleet.Server) bool { return ours.ID == m.ID }) {
				member.ServerID = m.ID
			}
			read.Members = append(read.Members, member)
		}
		return nil
	})
	return only(read, err)
}

// Reconcile implements scaler.Balancing.
func (c *Cloud) Reconcile(ctx context.Context, name string) error {
	return c.world.call(ctx, Call{Op: OpReconcile, Cloud: c, Balancer: name}, func() error {
		c.Balancers[name].Missing, c.Balancers[name].Differences = false, nil
		return nil
	})
}

// Register implements scaler.Balancing.
func (c *Cloud) Register(ctx context.Context, name string, server fleet.Server) (fleet.Server, error) {
	return c.onMachine(ctx, Call{Op: OpRegister, Balancer: name}, server, func(m *Machine) error {
		if c.Balancers[name].managed {
			m.Relabel(fleet.LabelChange{Set: fleet.Labels{fleet.LabelInService: "true"}})
		}
		m.sit(name, true)
		return nil
	})
}

// Deregister implements scaler.Balancing.
func (c *Cloud) Deregister(ctx context.Context, name string, server fleet.Server) (fleet.Server, error) {
	return c.onMachine(ctx, Call{Op: OpDeregister, Balancer: name}, server, func(m *Machine) error {
		if c.Balancers[name].managed {
			m.Relabel(fleet.LabelChange{Remove: []string{fleet.LabelInService}})
		}
		m.sit(name, false)
		return nil
	})
}
