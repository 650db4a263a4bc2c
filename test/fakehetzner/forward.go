package fakehetzner

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"time"
)

// frontend really serves one service. It always goes round robin, and speaks
// neither TLS nor the proxy protocol. The API's lock guards it.
type frontend struct {
	service Service
	address string
	members []*member
	turn    int
	life    context.Context
	end     context.CancelFunc
}

type member struct {
	server Server
	health string
	streak int // of checks that disagree with health
	// life ends when its open connections are cut.
	life context.Context
	cut  context.CancelFunc
}

// oneShot makes a connection for each request, so that no backend is kept waiting for an idle one.
var oneShot = &http.Transport{DisableKeepAlives: true}

// Frontend returns the loopback host:port that stands for a balancer's listen
// port. It is empty without Settings.Backend, or until the service exists.
func (a *API) Frontend(balancer string, listenPort int) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if b := a.balancerNamed(balancer); b != nil && b.frontends[listenPort] != nil {
		return b.frontends[listenPort].address
	}
	return ""
}

// rewire brings the frontends in line with the balancers' services and members.
func (a *API) rewire() {
	if a.settings.Backend == nil || a.life.Err() != nil {
		return
	}
	for _, b := range a.balancers {
		for port, f := range b.frontends {
			if !slices.ContainsFunc(b.Services, func(s Service) bool { return s.ListenPort == port && s.Protocol == f.service.Protocol }) {
				f.end()
				delete(b.frontends, port)
			}
		}
		for _, service := range b.Services {
			if b.frontends[service.ListenPort] == nil {
				b.frontends[service.ListenPort] = a.open(service.Protocol)
			}
			f := b.frontends[service.ListenPort]
			f.service = service
			a.setMembers(f, a.members(&b.Balancer))
		}
	}
}

func (f *frontend) member(id int64) *member {
	return first(f.members, func(m *member) bool { return m.server.ID == id })
}

func (a *API) setMembers(f *frontend, servers []*Server) {
	members := each(servers, func(s *Server) *member {
		m := f.member(s.ID)
		if m == nil {
			m = &member{server: s.copy(), health: "unknown"}
			m.life, m.cut = context.WithCancel(f.life)
			a.work.Go(func() { a.watch(f, m) })
		}
		return m
	})
	for _, m := range f.members {
		if !slices.Contains(members, m) {
			time.AfterFunc(a.settings.Linger, m.cut)
		}
	}
	f.members = members
}

func (a *API) open(protocol string) *frontend {
	listener, err := listen()
	if err != nil {
		panic(err)
	}
	f := &frontend{address: listener.Addr().String()}
	f.life, f.end = context.WithCancel(a.life)
	if protocol == "tcp" {
		context.AfterFunc(f.life, func() { listener.Close() })
		a.work.Go(func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				a.work.Go(func() { a.splice(f, client.(*net.TCPConn)) })
			}
		})
		return f
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.proxy(f, w, r) })}
	context.AfterFunc(f.life, func() { server.Close() })
	a.work.Go(func() { _ = server.Serve(listener) })
	return f
}

// pick returns the next healthy member and its backend, or nil.
func (a *API) pick(f *frontend) (*member, string) {
	a.mu.Lock()
	healthy := only(f.members, func(m *member) bool { return m.health == "healthy" })
	f.turn++
	turn, port, backend := f.turn, f.service.DestinationPort, a.settings.Backend
	a.mu.Unlock()
	if len(healthy) == 0 {
		return nil, ""
	}
	m := healthy[turn%len(healthy)]
	return m, backend(m.server, port)
}

func (a *API) proxy(f *frontend, w http.ResponseWriter, r *http.Request) {
	m, address := a.pick(f)
	if m == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.Transport = oneShot
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

func (a *API) splice(f *frontend, client *net.TCPConn) {
	defer client.Close()
	m, address := a.pick(f)
	if m == nil {
		return
	}
	backend, err := new(net.Dialer).DialContext(m.life, "tcp", address)
	if err != nil {
		return
	}
	defer backend.Close()
	defer context.AfterFunc(m.life, func() { backend.Close() })()
	a.work.Go(func() {
		_, _ = io.Copy(backend, client)
		_ = backend.(*net.TCPConn).CloseWrite()
	})
	_, _ = io.Copy(client, backend)
}

// watch checks a member's health. The same number of checks takes it down and brings it up.
func (a *API) watch(f *frontend, m *member) {
	for m.life.Err() == nil {
		a.mu.Lock()
		check, settings := f.service.HealthCheck, a.settings
		a.mu.Unlock()
		verdict := "unhealthy"
		if passes(m.life, check, settings.Backend(m.server, check.Port)) {
			verdict = "healthy"
		}
		a.mu.Lock()
		m.streak++
		if verdict == m.health || m.streak >= check.Retries {
			m.health, m.streak = verdict, 0
		}
		a.mu.Unlock()
		select {
		case <-m.life.Done():
		case <-time.After(settings.CheckInterval):
		}
	}
}

func passes(ctx context.Context, check HealthCheck, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(check.Timeout)*time.Second)
	defer cancel()
	if address == "" {
		return false
	}
	if check.Protocol == "tcp" {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return err == nil && connection.Close() == nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+check.HTTP.Path, nil)
	if err != nil {
		return false
	}
	answer, err := oneShot.RoundTrip(request)
	if err != nil {
		return false
	}
	defer answer.Body.Close()
	return slices.ContainsFunc(check.HTTP.StatusCodes, func(pattern string) bool {
		matched, _ := path.Match(pattern, strconv.Itoa(answer.StatusCode))
		return matched
	})
}
