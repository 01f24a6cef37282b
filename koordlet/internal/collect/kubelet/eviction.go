package kubelet

import (
	"maps"
	"strconv"
	"strings"

	"headroom.dev/headroom/apis/strictjson"
)

// Signal is one of the kubelet's eviction signals.
type Signal string

const (
	SignalMemory        Signal = "memory.available"
	SignalNodeFS        Signal = "nodefs.available"
	SignalNodeFSInodes  Signal = "nodefs.inodesFree"
	SignalImageFS       Signal = "imagefs.available"
	SignalImageFSInodes Signal = "imagefs.inodesFree"
	SignalPIDs          Signal = "pid.available"
)

func defaultEvictionHard() map[string]string {
	return map[string]string{
		string(SignalMemory): "100Mi",
		string(SignalNodeFS): "10%", string(SignalNodeFSInodes): "5%",
		string(SignalImageFS): "15%", string(SignalImageFSInodes): "5%",
	}
}

// fillEvictionDefaults does what the kubelet does after its config file, and before drop-ins and flags.
func (c *Config) fillEvictionDefaults() {
	if c.EvictionHard == nil || c.MergeDefaultEvictionSettings {
		written := c.EvictionHard
		c.EvictionHard = defaultEvictionHard()
		maps.Copy(c.EvictionHard, written)
	}
}

// EvictionThreshold returns the available amount, in capacity's unit, under which the kubelet acts on a signal: the
// higher of the hard and the soft threshold, since a soft one taints the node at once. It is 0 for none.
func (c Config) EvictionThreshold(signal Signal, capacity int64) int64 {
	if c.EvictionHard == nil {
		c.fillEvictionDefaults()
	}
	return max(threshold(c.EvictionHard[string(signal)], capacity), threshold(c.EvictionSoft[string(signal)], capacity))
}

// threshold reads a quantity, or a percentage of capacity. The kubelet treats 100% as no threshold, and refuses to
// start with a malformed one.
func threshold(text string, capacity int64) int64 {
	if number, relative := strings.CutSuffix(text, "%"); relative {
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || percent >= 100 {
			return 0
		}
		return int64(float64(capacity) * percent / 100)
	}
	quantity, _ := strictjson.ParseQuantity(text)
	return quantity.Value()
}
