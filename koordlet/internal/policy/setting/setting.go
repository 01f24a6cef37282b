// Package setting describes desired kernel values. Policies return settings, and the writer applies them.
package setting

import (
	"strconv"

	"headroom.dev/headroom/internal/cgroup"
)

// Control names something that can be set, the same way on cgroup v1 and v2. The names are stored in the writer's
// journal (the file of the original values that the koordlet has overwritten), so they never change.
type Control string

// Key names one value in the kernel.
type Key struct {
	Control Control     `json:"control"`
	Cgroup  cgroup.Path `json:"cgroup,omitempty"`
	// Item tells apart the values of one control, such as one for each disk.
	Item string `json:"item,omitempty"`
}

func (k Key) String() string {
	text := string(k.Control)
	if k.Item != "" {
		text += " " + k.Item
	}
	if k.Cgroup != "" {
		text += " of " + string(k.Cgroup)
	}
	return text
}

// Feature names what a setting is part of. It is the type of that feature's condition on NodeMetric.
type Feature string

// Setting is one desired value.
type Setting struct {
	Key
	Value string
	// RestoreTo is the value that Kubernetes alone would give, if the policy knows it. Otherwise the writer restores
	// the value that it first found, which is wrong if a hook had set that.
	RestoreTo string

	Feature Feature
	Reason  string

	// Transient marks a value that is safe only while the koordlet runs, and is restored when it stops.
	Transient bool
	// ChangesOften marks a value that can move every second, so that its writes are logged at debug level.
	ChangesOften bool
	// MustExist makes a missing cgroup a failure. By default it is not one, since pods come and go.
	MustExist bool
}

// Max is the value of a limit that is off.
const Max = "max"

// Number formats a value.
func Number[T ~int | ~int64 | ~uint64](n T) string { return strconv.FormatInt(int64(n), 10) }

// Limit formats a limit, which is Max when n is negative.
func Limit(n int64) string {
	if n < 0 {
		return Max
	}
	return Number(n)
}
