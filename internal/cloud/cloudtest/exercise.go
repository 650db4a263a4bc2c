package cloudtest

import (
	"context"
	"maps"
	"testing"
	"time"

	"autoscaled/internal/exercise"
	"autoscaled/internal/fleet"
	"autoscaled/internal/scaler"
)

// settling is a cloud in which all that is under way has finished by the next listing.
type settling struct {
	scaler.Cloud
	s *suite
	// creating is called before each create.
	creating func(fleet.CreateRequest)
}

func (c settling) List(ctx context.Context) (fleet.Listing, error) {
	c.s.Settle()
	listing, err := c.Cloud.List(ctx)
	for _, server := range listing.Servers {
		if _, marked := server.Labels[fleet.LabelGroup]; marked && server.Name != "bystander" {
			c.s.Errorf("%s is listed with a group mark: %v", server.Name, server.Labels)
		}
	}
	return listing, err
}

func (c settling) Create(ctx context.Context, request fleet.CreateRequest) (fleet.Server, error) {
	c.creating(request)
	return c.Cloud.Create(ctx, request)
}

func (s *suite) exercise(ctx context.Context, creating func(fleet.CreateRequest)) error {
	s.Helper()
	group := *s.group
	group.JoinTimeout = time.Minute
	e, err := exercise.Prepare(ctx, s.Config(), &group, scaler.Systems{Clouds: map[string]scaler.Cloud{group.Cloud: settling{s.cloud, s, creating}}})
	s.must(err)
	e.Poll, e.Tell = time.Millisecond, func(_ bool, what string) { s.Log(what) }
	if simulated, ok := s.Harness.(interface{ Now() time.Time }); ok {
		e.Now = simulated.Now
	}
	return e.Run(ctx)
}

func exerciseLeavesNothing(s *suite) {
	bystander := s.plant("bystander", s.marks())
	s.SellOut(s.choice(0))
	var tried []fleet.Choice
	s.must(s.exercise(s.ctx, func(request fleet.CreateRequest) {
		tried = append(tried, request.Choice)
		if request.UserData != "" {
			s.Error("it was given user data")
		}
	}))
	if len(tried) != 2 {
		s.Errorf("it tried %v, want the one that is sold out and the next", tried)
	}
	s.wantBilled(1)
	s.wantListed(bystander, fleet.Running)
}

func exerciseFindsItsLostServer(s *suite) {
	creates := 0
	s.LoseReply()
	if err := s.exercise(s.ctx, func(fleet.CreateRequest) { creates++ }); err != nil {
		s.wantKind(err, fleet.Unknown)
	}
	s.wantBilled(0)
	if creates != 1 {
		s.Errorf("it sent %d creates", creates)
	}
}

func interruptedExerciseLeavesNothing(s *suite) {
	ctx, interrupt := context.WithCancel(s.ctx)
	defer interrupt()
	if err := s.exercise(ctx, func(fleet.CreateRequest) { interrupt() }); err == nil || err.Error() != "interrupted" {
		s.Errorf("it ended with %v", err)
	}
	s.wantBilled(0)
}

// crashExercise wants all that a killed exercise leaves to be listed as an exercise's, and to go like any server.
func crashExercise(t *testing.T, harness Wired, write int) bool {
	wire := &fuse{isWrite: harness.IsWrite, blowsAt: int64(write)}
	s := &suite{T: t, Harness: harness, ctx: t.Context(), group: harness.Config().Groups[0], cloud: harness.ConnectThrough(wire.wrap)}
	s.cloud = dying{s.cloud, wire}
	err := s.exercise(s.ctx, func(fleet.CreateRequest) {})
	if !wire.blown() {
		s.must(err)
	}
	s.restart()
	s.Settle()
	for _, left := range s.list() {
		if want := fleet.MarksOf(s.Config().Name, fleet.ExerciseGroup); !maps.Equal(left.Labels, left.Labels.With(fleet.LabelChange{Set: want})) {
			t.Errorf("%s is left with the labels %v", left.Name, left.Labels)
		}
		s.remove(left)
	}
	s.wantBilled(0)
	return wire.blown()
}

// dying lets the exercise end at once when the fuse has blown, since it waits out any failure but this.
type dying struct {
	scaler.Cloud
	wire *fuse
}

func (c dying) List(ctx context.Context) (fleet.Listing, error) {
	if c.wire.blown() {
		return fleet.Listing{}, &fleet.Error{Kind: fleet.Denied, Err: errCrashed}
	}
	return c.Cloud.List(ctx)
}

func (c dying) Delete(ctx context.Context, server fleet.Server) error {
	if c.wire.blown() {
		return &fleet.Error{Kind: fleet.Denied, Err: errCrashed}
	}
	return c.Cloud.Delete(ctx, server)
}
