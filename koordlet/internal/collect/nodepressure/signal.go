// Package nodepressure reads what the kubelet's node-pressure eviction goes by, apart from memory:
// disk space, inodes and PIDs. When one is running out, it also reads how much each batch pod holds.
package nodepressure

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
)

// Signal is one reading, in bytes, inodes or PIDs.
type Signal struct {
	Name      kubelet.Signal
	Available int64
	// Threshold is the kubelet's, and Margin how far above it batch has to go.
	Threshold, Margin int64
	// Fall is how much more will be taken, at the present rate, before an eviction could have its effect.
	Fall int64
	// Pods is what each batch pod holds. It is nil unless the signal is short.
	Pods map[types.UID]int64
}

// Short returns how much has to be freed, which is 0 or less if nothing does.
func (s Signal) Short() int64 { return s.Threshold + s.Margin + s.Fall - s.Available }

// Material is the least that a pod must hold for its eviction to be worth its lost work.
func (s Signal) Material() int64 { return max(s.Margin/10, 1) }

func (s Signal) String() string {
	if s.Name == kubelet.SignalMemory || s.Name == kubelet.SignalNodeFS || s.Name == kubelet.SignalImageFS {
		return fmt.Sprintf("%s is %d MiB, and the kubelet evicts under %d MiB", s.Name, s.Available>>20, s.Threshold>>20)
	}
	return fmt.Sprintf("%s is %d, and the kubelet evicts under %d", s.Name, s.Available, s.Threshold)
}
