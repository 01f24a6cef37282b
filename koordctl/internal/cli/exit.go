// Package cli holds what koordctl's commands share: exit statuses, the cluster connection and output formats.
package cli

import "errors"

// Exit statuses that mean the same for every command.
const (
	ExitFailure = 1
	ExitUsage   = 2
)

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// WithStatus makes koordctl exit with status when a command returns err.
func WithStatus(status int, err error) error { return statusError{err, status} }

// ExitStatus returns the status given to WithStatus, or ExitFailure.
func ExitStatus(err error) int {
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	return ExitFailure
}
