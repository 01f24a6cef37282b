package writer

import (
	"errors"

	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// ErrUnsupported means that this kernel lacks a control.
var ErrUnsupported = errors.New("not supported by this kernel")

// Accessor reads and writes one control: a kind of kernel value, such as a cgroup interface file. A "text" is a value
// in the kernel's own format, and a "value" is one in the format of setting.Setting.
type Accessor struct {
	// Read fails with an error that cgroup.Gone accepts when the target has vanished.
	Read func(setting.Key) (string, error)
	// Write takes what Read or Encode returned, and must be safe to repeat.
	Write func(key setting.Key, text string) error
	// Encode returns every text that is equivalent to value, the one to write first. If it is nil, the text is the
	// value.
	Encode func(key setting.Key, value string) ([]string, error)
	// Stage says when a change is written relative to the others. nil means StageMain.
	Stage func(from, to string) Stage
	// SoleWriter says that only the koordlet writes this control, so its original is restored whatever its current text.
	// Otherwise a text that the koordlet did not write is somebody else's, and is left alone.
	SoleWriter bool
}

// Accessors has an Accessor for each control that the node has.
type Accessors map[setting.Control]Accessor

// Stage orders writes so that each is valid when it is made.
type Stage int

const (
	// StageFirst removes what would make a later write fail, such as cpu.idle or a CFS burst.
	StageFirst Stage = iota - 2
	// StageLoosen raises limits, parents first.
	StageLoosen
	// StageMain is for changes whose order does not matter, and for shrinking cpusets.
	StageMain
	// StageTighten lowers limits, children first.
	StageTighten
	// StageGrowCPUSets grows cpusets, once StageMain has freed their CPUs.
	StageGrowCPUSets
	// StageLast sets what depends on the other values.
	StageLast
)

func (a Accessor) encode(key setting.Key, value string) ([]string, error) {
	if a.Encode == nil {
		return []string{value}, nil
	}
	return a.Encode(key, value)
}

func (a Accessor) stage(from, to string) Stage {
	if a.Stage == nil {
		return StageMain
	}
	return a.Stage(from, to)
}
