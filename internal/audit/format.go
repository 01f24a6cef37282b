// Package audit is the bounded log of what a koordlet has done to its node.
//
// It is three streams, so that what happens every second cannot push out what happens once. Each is two
// files of JSON lines, NAME.log and the older NAME.log.1. Every line carries the version and stands
// alone, so a file that is cut or damaged loses only those lines.
package audit

import (
	"encoding/json"
	"path/filepath"
	"strings"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
)

const (
	version = 1
	// maxFileBytes makes 12 MiB in all.
	maxFileBytes = 2 << 20
	// maxTextBytes cuts a record's long texts. Even if each of their bytes needs escaping, the line fits maxLineBytes.
	maxTextBytes = 512
	maxLineBytes = 64 << 10
)

type stream string

func streamOf(kind inspect.Kind) stream {
	switch kind {
	case inspect.KindSetting:
		return "settings"
	case inspect.KindAdjustment, inspect.KindReclaim:
		return "adjustments"
	default:
		return "actions"
	}
}

// files returns the stream's older file and the one that is written to.
func (s stream) files(stateDir string) (older, newer string) {
	newer = filepath.Join(stateDir, "audit", string(s)+".log")
	return newer + ".1", newer
}

type line struct {
	Version int `json:"v"`
	inspect.Record
}

func encode(r inspect.Record) []byte {
	for _, text := range []*string{&r.Task, &r.Item, &r.From, &r.To, &r.Reason, &r.Error} {
		if len(*text) > maxTextBytes {
			*text = strings.ToValidUTF8((*text)[:maxTextBytes], "") + "…"
		}
	}
	encoded, _ := json.Marshal(line{version, r}) // these types always encode
	return append(encoded, '\n')
}

func decode(text []byte) (inspect.Record, bool) {
	var l line
	err := json.Unmarshal(text, &l)
	return l.Record, err == nil && l.Version == version
}
