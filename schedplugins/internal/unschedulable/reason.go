// Package unschedulable says why a pod does not fit a node, for the packages that decide that without the framework.
package unschedulable

import "fmt"

// Reason has a summary that is the same for many nodes, and the details of one node. The details
// are formatted only on request, since most are never shown.
type Reason struct {
	// Summary follows a count of nodes, as in "3 node(s) had too few free CPUs".
	Summary string
	// Unresolvable means that removing pods from the node would not help.
	Unresolvable bool

	format string
	values []any
}

// New returns a reason that preemption may resolve.
func New(summary, format string, values ...any) *Reason {
	return &Reason{Summary: summary, format: format, values: values}
}

// Unresolvable returns a reason that preemption cannot resolve.
func Unresolvable(summary, format string, values ...any) *Reason {
	return &Reason{Summary: summary, Unresolvable: true, format: format, values: values}
}

// Detail formats the details.
func (r *Reason) Detail() string { return fmt.Sprintf(r.format, r.values...) }

func (r *Reason) String() string { return r.Summary + ": " + r.Detail() }
