// Package exercise proves an account: it takes one real server through create, list, label and delete.
package exercise

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"autoscaled/internal/config"
	"autoscaled/internal/fleet"
	"autoscaled/internal/plan/state"
	"autoscaled/internal/scaler"
)

// labelProbe is there only to be removed.
const labelProbe = fleet.LabelPrefix + "probe"

// Exercise is one group's exercise.
type Exercise struct {
	// Choices are tried in their order, until one is in stock.
	Choices []fleet.Choice
	Catalog fleet.Catalog
	// Tell is told of each step that has been done, and of each wait.
	Tell func(done bool, what string)
	// Poll is between reads. Lag is how long a new server may take to show, and Patience how long a removal may fail.
	Poll, Lag, Patience time.Duration
	// Now is the clock by which the cloud should date the server.
	Now func() time.Time

	owner   string
	group   *config.Group
	cloud   scaler.Cloud
	timeout time.Duration // of one call
	nomad   scaler.Nomad  // nil if there is none
	before  []*fleet.Node // the nodes that were there already
}

// Prepare changes nothing. It makes sure that the group can buy a server, and that a node of it could be drained.
func Prepare(ctx context.Context, cfg *config.Config, group *config.Group, systems scaler.Systems) (*Exercise, error) {
	e := &Exercise{
		Poll: min(cfg.Interval, 2*time.Second), Lag: state.CreationLag, Patience: state.ListingLag, Now: time.Now,
		owner: cfg.Name, group: group, cloud: systems.Clouds[group.Cloud], timeout: cfg.Cloud(group.Cloud).Patience(time.Minute), nomad: systems.Nomad,
	}
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	// A server whose create gets no answer is found only by a listing.
	listing, err := e.cloud.List(ctx)
	if most := cfg.Cloud(group.Cloud).MaxServers; err == nil && most != nil && len(listing.Servers) >= *most {
		err = fmt.Errorf("cloud.%s.max_servers is %d, and leaves no room for one more", group.Cloud, *most)
	}
	if err == nil {
		e.Catalog, err = e.cloud.Catalog(ctx)
	}
	if err == nil {
		e.before, err = e.nodes(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, kind := range group.Server.Types {
		for _, location := range group.Server.Locations {
			if choice := (fleet.Choice{Type: kind, Location: location}); e.Catalog.Groups[group.Name].Images[choice] != "" {
				e.Choices = append(e.Choices, choice)
			}
		}
	}
	if len(e.Choices) == 0 {
		return nil, fmt.Errorf("group %s has no type that can be bought", group.Name)
	}
	return e, nil
}

// Run returns once the server is gone, however it has fared. The end of ctx only cuts the way there short.
func (e *Exercise) Run(ctx context.Context) (err error) {
	for _, choice := range e.Choices {
		s := &subject{Exercise: e, name: "exercise-" + strings.ToLower(rand.Text()[:8]), removal: fleet.Stamp(time.Now())}
		if err = s.prove(ctx, choice); ctx.Err() != nil {
			err = errors.New("interrupted")
		} else if err != nil {
			e.Tell(false, "failed to "+err.Error())
		}
		if left := s.remove(context.WithoutCancel(ctx)); left != nil {
			return errors.Join(err, fmt.Errorf("%w\nServer %s may be left, and billed. While it has our labels, %s", left, s.name, fleet.ExerciseAdvice))
		}
		if err = cmp.Or(err, s.unanswered); fleet.KindOf(err) != fleet.OutOfStock {
			break
		}
	}
	return err
}

// subject is the server of one attempt.
type subject struct {
	*Exercise
	name, removal string
	// created is when the create returned; zero if it has made nothing.
	created time.Time
	// known has it as last seen, by ID. A cloud that repeats a request of its own accord may make two.
	known map[string]fleet.Server
	// seen says that a read has shown it, and deleting that a delete may have been accepted.
	seen, deleting bool
	unanswered     error           // why the last delete had no clear reply
	joined         map[string]bool // the IDs of its nodes
	told           string
}

func (s *subject) prove(ctx context.Context, choice fleet.Choice) error {
	const skew = 10 * time.Minute
	began := s.Now()
	if err := s.create(ctx, choice); err != nil {
		return err
	}
	server, err := s.awaitRunning(ctx)
	if err != nil {
		return during("list", err)
	}
	// Trials, paid hours and the search for a server's node all go by its age.
	if server.Created.Before(began.Add(-skew)) || server.Created.After(s.Now().Add(skew)) {
		return fmt.Errorf("list: %s was created at %s, but is listed with %s; check that time's zone, and both clocks",
			s.name, began.UTC().Format(time.RFC3339), server.Created.Format(time.RFC3339))
	}
	s.Tell(true, "list: "+s.name+" is listed as running")
	if err := s.label(ctx, server); err != nil {
		return during("label", err)
	}
	s.Tell(true, "label: one label was set and another removed")
	return nil
}

// during names the step that has failed, unless the error does.
func during(step string, err error) error {
	if strings.HasPrefix(err.Error(), step+": ") {
		return err
	}
	return fmt.Errorf("%s: %w", step, err)
}

// create is never repeated, since that could make a second server, nor cut short, since its reply is the surest way to find the first.
func (s *subject) create(ctx context.Context, choice fleet.Choice) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.Tell(false, fmt.Sprintf("asking for %s, a %s", s.name, choice))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout)
	defer cancel()
	// The group's own labels are left out too: balancers and monitoring select servers by them.
	server, err := s.cloud.Create(ctx, fleet.CreateRequest{Name: s.name, Group: s.group.Name, Choice: choice,
		Labels: fleet.MarksOf(s.owner, fleet.ExerciseGroup).With(fleet.LabelChange{Set: fleet.Labels{fleet.LabelFormat: fleet.MarksFormat, labelProbe: "true"}}),
	})
	s.known, s.joined = map[string]fleet.Server{}, map[string]bool{}
	if err == nil || fleet.KindOf(err) == fleet.Unknown {
		s.created = time.Now()
	}
	if server.ID != "" { // a script whose reply is faulty will have a faulty listing too
		s.known[server.ID] = server
	}
	if err != nil {
		return during("create", err)
	}
	s.Tell(true, "create: "+s.name+" has the ID "+server.ID)
	return nil
}

// list returns those of its name.
func (s *subject) list(ctx context.Context) ([]fleet.Server, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	listing, err := s.cloud.List(ctx)
	listed := slices.DeleteFunc(listing.Servers, func(l fleet.Server) bool { return l.Name != s.name || l.Group() != fleet.ExerciseGroup })
	for _, server := range listed {
		s.known[server.ID], s.seen = server, true
	}
	return listed, err
}

func (s *subject) awaitRunning(ctx context.Context) (fleet.Server, error) {
	for {
		listed, err := s.list(ctx)
		limit := min(s.Patience, s.group.JoinTimeout)
		switch {
		case fleet.KindOf(err) == fleet.Denied:
			return fleet.Server{}, err
		case err != nil:
		case len(listed) == 0:
			err = fmt.Errorf("%s is not listed with its labels", s.name)
		case len(s.known) > 1:
			return fleet.Server{}, fmt.Errorf("one create has led to %d servers named %s", len(s.known), s.name)
		case listed[0].Status == fleet.CreateFailed:
			return fleet.Server{}, fmt.Errorf("%s never started: %w", s.name, cmp.Or(listed[0].Fault, errors.New("the cloud gives no reason")))
		case listed[0].Status == fleet.Running:
			return listed[0], nil
		default:
			err, limit = fmt.Errorf("%s is %s, and not running", s.name, listed[0].Status), s.group.JoinTimeout
		}
		if time.Since(s.created) > limit || !s.wait(ctx, err) {
			return fleet.Server{}, err
		}
	}
}

// label sets the mark that the daemon sets before a delete, so that destroy can carry on with a drain of ours.
func (s *subject) label(ctx context.Context, server fleet.Server) error {
	ctx, cancel := context.WithTimeout(ctx, 2*s.timeout)
	defer cancel()
	change := fleet.LabelChange{Set: fleet.Labels{fleet.LabelLeaving: s.removal}, Remove: []string{labelProbe}}
	_, err := s.cloud.Label(ctx, server, change)
	if err == nil {
		server, err = s.cloud.Get(ctx, server)
	}
	if err == nil && (!maps.Equal(server.Labels, server.Labels.With(change)) || server.Group() != fleet.ExerciseGroup) {
		return fmt.Errorf("after setting %s and removing %s, %s has the labels %v", fleet.LabelLeaving, labelProbe, s.name, server.Labels)
	}
	return err
}

// wait lets one poll pass, and tells why if that is news. It returns false if ctx ends first.
func (s *subject) wait(ctx context.Context, why error) bool {
	if ctx.Err() == nil && why.Error() != s.told {
		s.told = why.Error()
		s.Tell(false, s.told)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(s.Poll):
		return true
	}
}
