// Package fakeapi holds what the fake cloud APIs have in common: the request log, faults and hooks.
package fakeapi

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sync"
	"time"
)

// Request is an entry of the request log.
type Request struct {
	At     time.Time
	Method string
	Path   string // without what all routes begin with
	Query  url.Values
	Body   string
}

func (r Request) String() string { return r.Method + " " + r.Path }

// InjectedHeader marks a reply that a Fault made, which need not be one that the API would give.
const InjectedHeader = "X-Injected-Fault"

// Fault spoils the requests that it matches. With none of Status, Drop and Hang it only calls Do.
type Fault struct {
	// Route is a method and a path, each part of which may be *: "POST /servers", "* /servers/*". Empty matches all.
	Route string
	// Times is how many requests it strikes; zero is all of them.
	Times int
	// After lets the request take effect first.
	After bool
	// Do is called first, and holds the request up until it returns.
	Do func(Request)

	// Status is sent with an API error if Code is set, else with Body as JSON, else with a proxy's page.
	Status        int
	Code, Message string
	Body          string
	// Drop closes the connection without a reply.
	Drop bool
	// Hang gives no reply until the sender gives up.
	Hang bool
}

// Front is the part of a fake that sees each request first. Its zero value is ready, and safe for concurrent use.
type Front struct {
	mu       sync.Mutex
	faults   []*Fault
	requests []Request
}

// Inject adds a fault and returns a function that removes it. Of several that match, the first added strikes.
func (f *Front) Inject(fault Fault) (remove func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = append(f.faults, &fault)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.faults = slices.DeleteFunc(f.faults, func(other *Fault) bool { return other == &fault })
	}
}

// Requests returns every request that has arrived, refused ones too.
func (f *Front) Requests() []Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// Writes returns the requests that are not reads.
func (f *Front) Writes() []Request {
	return slices.DeleteFunc(f.Requests(), func(r Request) bool { return r.Method == http.MethodGet })
}

// Arrive logs a request and, if the API has authorized it, returns the fault that is to strike it, or nil.
func (f *Front) Arrive(request Request, authorized bool) *Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, request)
	for i, fault := range f.faults {
		if matched, _ := path.Match(fault.Route, request.String()); authorized && (matched || fault.Route == "") {
			fault.Times--
			if fault.Times == 0 {
				f.faults = slices.Delete(f.faults, i, i+1)
			}
			return fault
		}
	}
	return nil
}

// Exchange is a request and the means to answer it.
type Exchange struct {
	Request
	// Handle carries the request out, and returns the reply's status and JSON.
	Handle func() (status int, body []byte)
	// Refusal returns an error in the API's form.
	Refusal func(code, message string) []byte
}

// Answer replies to the request, spoiled by the fault if there is one.
func (e Exchange) Answer(w http.ResponseWriter, r *http.Request, fault *Fault) {
	if fault != nil && !fault.After && e.strike(w, r, fault) {
		return
	}
	status, body := e.Handle()
	if fault == nil || !fault.After || !e.strike(w, r, fault) {
		send(w, status, body)
	}
}

// strike reports whether it has dealt with the request.
func (e Exchange) strike(w http.ResponseWriter, r *http.Request, f *Fault) bool {
	if f.Do != nil {
		f.Do(e.Request)
	}
	switch {
	case f.Hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case f.Drop:
		panic(http.ErrAbortHandler)
	case f.Status == 0:
		return false
	}
	w.Header().Set(InjectedHeader, "true")
	switch {
	case f.Code != "":
		send(w, f.Status, e.Refusal(f.Code, cmp.Or(f.Message, f.Code)))
	case f.Body != "":
		send(w, f.Status, []byte(f.Body))
	default:
		http.Error(w, http.StatusText(f.Status), f.Status)
	}
	return true
}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// Hooks calls one server's hooks in order, each on a goroutine of its own. Its owner's lock guards it.
type Hooks struct {
	last chan struct{} // closed once the last hook has returned
}

// Call adds a hook to those that work waits for.
func (h *Hooks) Call(work *sync.WaitGroup, hook func()) {
	earlier, done := h.last, make(chan struct{})
	h.last = done
	work.Go(func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		hook()
	})
}
