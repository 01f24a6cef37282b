package writer

import (
	"errors"

	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// ErrUnsupported means that this kernel lacks a control.
var ErrUnsupported = errors.New("not supported by this kernel")

// Knob reads and writes one control. Values are the kernel's own text.
type Knob struct {
	// Read fails with an error that cgroup.Gone accepts when the target has vanished.
	Read func(setting.Key) (string, error)
	// Write takes what Read or Encode returned, and must be safe to repeat.
	Write func(key setting.Key, text string) error
	// Encode returns each text that means value, the one to write first. nil means the value itself.
	Encode func(key setting.Key, value string) ([]string, error)
	// Stage places a change among the others. nil means StageMain.
	Stage func(from, to string) Stage
	// Sole says that nobody else writes this control. Any text but the original is then a part of
	// our own work, and is restored; otherwise a text that we did not write is left to its writer.
	Sole bool
}

// Knobs holds a Knob for each control that a node has.
type Knobs map[setting.Control]Knob

// Stage orders writes so that each is valid when it is made.
type Stage int

const (
	// StageUnlock removes what would make a later write fail.
	StageUnlock Stage = iota - 2
	// StageLoosen raises limits, parents first.
	StageLoosen
	// StageMain is for what has no order, and for taking CPUs away.
	StageMain
	// StageTighten lowers limits, children first.
	StageTighten
	// StageGrant hands out what StageMain took away.
	StageGrant
	// StageLock adds what needs the values before it.
	StageLock
)

func (k Knob) encode(key setting.Key, value string) ([]string, error) {
	if k.Encode == nil {
		return []string{value}, nil
	}
	return k.Encode(key, value)
}

func (k Knob) stage(from, to string) Stage {
	if k.Stage == nil {
		return StageMain
	}
	return k.Stage(from, to)
}
