package fleet

import (
	"errors"
	"fmt"
)

// ErrorKind sorts the failures of outside calls by what the caller does next.
type ErrorKind string

// The kinds of error.
const (
	// Unknown: the write may or may not have happened. Look before repeating it.
	Unknown ErrorKind = "unknown"
	// Unavailable: nothing happened; try again shortly.
	Unavailable ErrorKind = "unavailable"
	// RateLimited: nothing happened; slow down.
	RateLimited ErrorKind = "rate_limited"
	// OutOfStock: try another type or location.
	OutOfStock ErrorKind = "stock"
	// OverQuota: the account's limit is reached; another type may have room.
	OverQuota ErrorKind = "quota"
	// Denied: the credentials are wrong or lack a right.
	Denied ErrorKind = "denied"
	// Refused: the request will not succeed until somebody changes something.
	Refused ErrorKind = "refused"
	// NotFound: the thing is gone.
	NotFound ErrorKind = "not_found"
)

// Error is a failure of a known kind. Its text never holds a secret.
type Error struct {
	Kind ErrorKind
	Err  error
	// Full says that a create lacks a place among our own servers, which a delete would free.
	Full bool
}

// IsFull reports whether err is an Error that is Full.
func IsFull(err error) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Full
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Errorf is fmt.Errorf for an error of the given kind.
func Errorf(kind ErrorKind, format string, args ...any) error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}

// KindOf returns the kind of err: empty for nil, and Unknown, the careful
// reading, for an error that nobody has classified.
func KindOf(err error) ErrorKind {
	if err == nil {
		return ""
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return Unknown
}
