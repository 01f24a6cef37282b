// Package refusal says why a pod cannot go on a node.
package refusal

import "fmt"

// Refusal has a reason that is the same for many nodes, and this node's figures. The figures
// are formatted only on request, since most refusals are never shown.
type Refusal struct {
	// Reason follows a count of nodes, as in "3 node(s) had too few free CPUs".
	Reason string
	// Final means that removing pods from the node would not help.
	Final bool

	format string
	values []any
}

// ForNow returns a refusal that preemption may cure.
func ForNow(reason, format string, values ...any) *Refusal {
	return &Refusal{Reason: reason, format: format, values: values}
}

// Final returns a refusal that preemption cannot cure.
func Final(reason, format string, values ...any) *Refusal {
	return &Refusal{Reason: reason, Final: true, format: format, values: values}
}

// Detail gives the figures.
func (r *Refusal) Detail() string { return fmt.Sprintf(r.format, r.values...) }

func (r *Refusal) String() string { return r.Reason + ": " + r.Detail() }
