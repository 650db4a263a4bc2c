package hetzner

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"autoscaled/internal/cloud/adapter"
	"autoscaled/internal/fleet"
	"autoscaled/internal/text"
)

// errEmptyReply stands for a success that lacks what was asked for, which the SDK reads as zero values.
var errEmptyReply = errors.New("the reply is not one of the Hetzner API; is the endpoint right?")

// Codes that the API gives, and that neither its document nor the SDK has.
const (
	codePlacementGroupFull hcloud.ErrorCode = "placement_group_member_limit_reached"
	codeTargetNotFound     hcloud.ErrorCode = "load_balancer_target_not_found"
)

// kinds sorts the API's codes. A status cannot: 403 and 423 each cover passing and lasting failures.
var kinds = map[hcloud.ErrorCode]fleet.ErrorKind{
	hcloud.ErrorCodeResourceUnavailable:   fleet.OutOfStock,
	hcloud.ErrorCodePlacementError:        fleet.OutOfStock,
	hcloud.ErrorCodeInvalidServerType:     fleet.OutOfStock,
	hcloud.ErrorCodeNoSpaceLeftInLocation: fleet.OutOfStock,
	codePlacementGroupFull:                fleet.OutOfStock,
	hcloud.ErrorCodeResourceLimitExceeded: fleet.OverQuota,
	hcloud.ErrorCodeRateLimitExceeded:     fleet.RateLimited,
	hcloud.ErrorCodeConflict:              fleet.Unavailable,
	hcloud.ErrorCodeLocked:                fleet.Unavailable,
	hcloud.ErrorCodeMaintenance:           fleet.Unavailable,
	"unavailable":                         fleet.Unavailable,
	hcloud.ErrorCodeUnauthorized:          fleet.Denied,
	hcloud.ErrorCodeForbidden:             fleet.Denied,
	"token_readonly":                      fleet.Denied,
	hcloud.ErrorCodeNotFound:              fleet.NotFound,
	codeTargetNotFound:                    fleet.Refused,
	hcloud.ErrorCodeProtected:             fleet.Refused,
	hcloud.ErrorCodeResourceLocked:        fleet.Refused,
	hcloud.ErrorCodeNoSubnetAvailable:     fleet.Refused,
	hcloud.ErrorCodeServerError:           fleet.Unknown,
	hcloud.ErrorCodeBadGateway:            fleet.Unknown,
	hcloud.ErrorCodeTimeout:               fleet.Unknown,
}

// readError is writeError for a request that changes nothing, and so leaves no doubt.
func (c *Cloud) readError(doing string, err error) error {
	return c.errorOf(adapter.OfRead(kindOf(err)), doing, err)
}

// writeError gives an SDK error its kind and a text that is safe to show.
func (c *Cloud) writeError(doing string, err error) error {
	return c.errorOf(kindOf(err), doing, err)
}

// errorOf keeps only the cause's text, since the cause itself holds the reply.
func (c *Cloud) errorOf(kind fleet.ErrorKind, doing string, cause error, secrets ...fleet.Secret) error {
	said := fleet.Redact(describe(cause), slices.Concat(c.secrets, secrets))
	if kind == fleet.Denied {
		said += "; the project's API token must be valid, with Read & Write permission"
	}
	full := fleet.IsFull(cause) || hcloud.IsError(cause, hcloud.ErrorCodeNoSubnetAvailable)
	return &fleet.Error{Kind: kind, Full: full, Err: fmt.Errorf("%s: %s", doing, text.Harmless(said))}
}

func kindOf(err error) fleet.ErrorKind {
	if failed, ok := errors.AsType[hcloud.ActionError](err); ok {
		if kind, known := kinds[hcloud.ErrorCode(failed.Code)]; known && kind != fleet.Unknown {
			return kind
		}
		return fleet.Unavailable
	}
	if refusal, ok := errors.AsType[hcloud.Error](err); ok {
		if kind, known := kinds[refusal.Code]; known {
			return kind
		}
		if strings.Contains(describe(err), "unsupported location") {
			return fleet.OutOfStock
		}
		return adapter.KindOfStatus(refusal.Response().StatusCode)
	}
	return adapter.KindOf(err)
}

// describe returns the error's text, with the field or the limit that it is about.
// It leaves out IDs of requests and actions, so that a failure that repeats reads the same.
func describe(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	if failed, ok := errors.AsType[hcloud.ActionError](err); ok {
		return failed.Message + " (" + failed.Code + ")"
	}
	refusal, ok := errors.AsType[hcloud.Error](err)
	if !ok {
		return err.Error()
	}
	parts := []string{hcloud.StabilizeError(refusal).Error()}
	if input, ok := refusal.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range input.Fields {
			parts = append(parts, field.Name+": "+strings.Join(field.Messages, ", "))
		}
	}
	for _, limit := range limitsReached(refusal) {
		parts = append(parts, "limit: "+limit)
	}
	return strings.Join(parts, "; ")
}

// limitsReached reads the details of a quota error, which the SDK drops.
func limitsReached(refusal hcloud.Error) []string {
	var body struct {
		Error struct {
			Details struct{ Limits []struct{ Name string } }
		}
	}
	reply := refusal.Response()
	if refusal.Code != hcloud.ErrorCodeResourceLimitExceeded || json.NewDecoder(reply.Body).Decode(&body) != nil {
		return nil
	}
	var names []string
	for _, limit := range body.Error.Details.Limits {
		names = append(names, limit.Name)
	}
	return names
}
