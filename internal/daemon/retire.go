package daemon

import (
	"context"
	"io"
	"net/http"
)

// retiring is a transport that keeps no connection open once inUse has ended. Calls that are under way
// still finish: to cut a create short would leave its outcome unknown.
type retiring struct {
	next  http.RoundTripper
	inUse context.Context
}

// retireWith goes right around an adapter's own transport, which must have CloseIdleConnections.
func retireWith(inUse context.Context, next http.RoundTripper) http.RoundTripper {
	r := retiring{next, inUse}
	context.AfterFunc(r.inUse, r.tidy)
	return r
}

func (r retiring) tidy() {
	if r.inUse.Err() != nil {
		(&http.Client{Transport: r.next}).CloseIdleConnections()
	}
}

func (r retiring) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := r.next.RoundTrip(request)
	r.tidy()
	if err == nil {
		reply.Body = tidyOnClose{reply.Body, r} // only then is an HTTP/2 connection idle
	}
	return reply, err
}

type tidyOnClose struct {
	io.ReadCloser
	transport retiring
}

func (b tidyOnClose) Close() error {
	defer b.transport.tidy()
	return b.ReadCloser.Close()
}
