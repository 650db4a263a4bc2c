package fakehetzner

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
)

// changeBalancer starts an action. The change shows only once that has finished.
func (a *API) changeBalancer(c call, b *balancer) reply {
	if a.busy(b.ID) {
		return refuse(http.StatusLocked, "locked", "load balancer is locked by another action")
	}
	var request changeRequest
	if err := json.Unmarshal([]byte(c.Body), &request); err != nil {
		return badJSON(err)
	}
	request.command, request.body = path.Base(c.Path), c.Body
	if refusal := a.change(new(b.copy()), request); refusal.status != 0 {
		return refusal
	}
	x := a.act(b, request.command, func() {
		if changed := b.copy(); a.change(&changed, request).status == 0 {
			b.Balancer = changed
		}
	})
	return reply{http.StatusCreated, object{"action": actionJSON(x)}}
}

// changeRequest has the fields of every action but those of a service.
type changeRequest struct {
	Type          string
	BalancerType  reference `json:"load_balancer_type"`
	Network       reference
	ListenPort    int `json:"listen_port"`
	Server        struct{ ID int64 }
	LabelSelector struct{ Selector string } `json:"label_selector"`
	Private       bool                      `json:"use_private_ip"`

	command, body string
}

// change edits b, and returns a refusal or the zero reply.
func (a *API) change(b *Balancer, request changeRequest) reply {
	target := Target{Server: request.Server.ID, Selector: request.LabelSelector.Selector, Private: request.Private}
	switch request.command {
	case "change_algorithm":
		b.Algorithm = request.Type
	case "change_type":
		t := balancerTypeOf(request.BalancerType)
		if t.name == "" || len(b.Services) > t.services || len(a.members(b)) > t.targets {
			return unprocessable("invalid_load_balancer_type")
		}
		b.Type = t.name
	case "attach_to_network":
		if b.Network != "" {
			return unprocessable("load_balancer_already_attached")
		}
		b.Network = request.Network.among(a.settings.Networks)
		if b.Network == "" {
			return notFound("network")
		}
	case "add_service", "update_service", "delete_service":
		return a.changeService(b, request)
	case "add_target":
		return a.addTarget(b, target)
	case "remove_target":
		if !slices.ContainsFunc(b.Targets, target.same) {
			return unprocessable("load_balancer_target_not_found")
		}
		b.Targets = slices.DeleteFunc(b.Targets, target.same)
	default:
		return notFound("route")
	}
	return reply{}
}

func unprocessable(code string) reply {
	return refuse(http.StatusUnprocessableEntity, code, "the change is not possible")
}

func (t Target) same(other Target) bool {
	other.Private = t.Private
	return t == other
}

func (a *API) addTarget(b *Balancer, t Target) reply {
	s := a.serverWithID(t.Server)
	switch {
	case !legalSelector(t.Selector):
		return invalid("label_selector", "cannot be parsed")
	case t.Selector == "" && s == nil:
		return notFound("server")
	case slices.ContainsFunc(b.Targets, t.same):
		return unprocessable("target_already_defined")
	case t.Private && b.Network == "":
		return unprocessable("load_balancer_not_attached_to_network")
	case s != nil && t.Private && !b.reaches(s, true):
		return unprocessable("resolve_cloud_private_targets_error")
	case s != nil && !b.reaches(s, t.Private):
		return unprocessable("resolve_cloud_public_targets_error")
	case s != nil && len(a.members(b)) >= balancerTypeOf(reference(b.Type)).targets:
		return overLimit("load_balancer_target_limit")
	}
	b.Targets = append(b.Targets, t)
	return reply{}
}

func (a *API) changeService(b *Balancer, request changeRequest) reply {
	i := slices.IndexFunc(b.Services, func(s Service) bool { return s.ListenPort == request.ListenPort })
	switch adding := request.command == "add_service"; {
	case adding && i >= 0:
		return unprocessable("source_port_already_used")
	case adding && len(b.Services) >= balancerTypeOf(reference(b.Type)).services:
		return overLimit("load_balancer_service_limit")
	case adding:
		i, b.Services = len(b.Services), append(b.Services, Service{})
	case i < 0:
		return notFound("service")
	case request.command == "delete_service":
		b.Services = slices.Delete(b.Services, i, i+1)
		return reply{}
	}

	// Decoding over the service changes only the fields that were sent.
	s := completed(b.Services[i])
	if request.command == "add_service" {
		s = Service{}
	}
	if err := json.Unmarshal([]byte(request.body), &s); err != nil {
		return badJSON(err)
	}
	s = completed(s)
	check := s.HealthCheck
	switch {
	case s.ListenPort == 0:
		return invalid("listen_port", "is required")
	case check.Interval < 3 || check.Interval > 60 || check.Timeout > 60 || check.Retries > 5:
		return invalid("health_check", "is out of range")
	case s.Protocol != "https" && (s.HTTP.RedirectHTTP || len(s.HTTP.Certificates) > 0):
		return invalid("http", "redirects and certificates need https")
	case slices.ContainsFunc(s.HTTP.Certificates, func(id int64) bool { return !slices.Contains(each(a.settings.Certificates, IDOf), id) }):
		return notFound("certificate")
	}
	b.Services[i] = s
	return reply{}
}

// completed fills in a service's defaults and drops what its protocols do not have. It shares no slice with s.
func completed(s Service) Service {
	s.Protocol = cmp.Or(s.Protocol, "tcp")
	s.DestinationPort = cmp.Or(s.DestinationPort, s.ListenPort)
	web := &s.HTTP
	web.CookieName, web.CookieLifetime = cmp.Or(web.CookieName, "HCLBSTICKY"), cmp.Or(web.CookieLifetime, 300)
	web.TimeoutIdle, web.Certificates = cmp.Or(web.TimeoutIdle, 50), append([]int64{}, web.Certificates...)
	if s.Protocol == "tcp" {
		*web = ServiceHTTP{}
	}

	check := &s.HealthCheck
	check.Protocol, check.Port = cmp.Or(check.Protocol, "tcp"), cmp.Or(check.Port, s.DestinationPort)
	check.Interval, check.Timeout, check.Retries = cmp.Or(check.Interval, 15), cmp.Or(check.Timeout, 10), cmp.Or(check.Retries, 3)
	check.HTTP.Path, check.HTTP.StatusCodes = cmp.Or(check.HTTP.Path, "/"), slices.Clone(check.HTTP.StatusCodes)
	if len(check.HTTP.StatusCodes) == 0 {
		check.HTTP.StatusCodes = []string{"2??", "3??"}
	}
	if check.Protocol == "tcp" {
		check.HTTP = CheckHTTP{}
	}
	return s
}
