// Package nodepressure reads the kubelet's eviction signals other than memory: disk space, inodes and PIDs. It also
// reads each batch pod's PIDs and, when a disk is running out, how much of it the pod uses.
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
	// Threshold is the kubelet's eviction threshold. Batch pods (QoS class BE) are evicted earlier, from Margin above
	// it.
	Threshold, Margin int64
	// ExpectedDrop is how much more will be used, at the present rate, before an eviction could take effect.
	ExpectedDrop int64
	// Pods is each batch pod's usage. For a disk it is nil unless there is a deficit.
	Pods map[types.UID]int64
	// HostApps is the PIDs of each batch host application that is under the pids controller, by name.
	HostApps map[string]int64
}

// Deficit returns how much has to be freed, which is 0 or less if nothing does.
func (s Signal) Deficit() int64 { return s.Threshold + s.Margin + s.ExpectedDrop - s.Available }

// MinVictimUsage is the least that a pod must use for its eviction to be worth its lost work: a tenth of the margin.
func (s Signal) MinVictimUsage() int64 { return max(s.Margin/10, 1) }

func (s Signal) String() string {
	if s.Name == kubelet.SignalMemory || s.Name == kubelet.SignalNodeFS || s.Name == kubelet.SignalImageFS {
		return fmt.Sprintf("%s is %d MiB, and the kubelet evicts under %d MiB", s.Name, s.Available>>20, s.Threshold>>20)
	}
	return fmt.Sprintf("%s is %d, and the kubelet evicts under %d", s.Name, s.Available, s.Threshold)
}
