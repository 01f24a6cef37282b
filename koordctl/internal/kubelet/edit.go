package kubelet

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/unitfile"
)

// Each candidate edit changes a few bytes of text. It is kept only if reading
// the whole layout again shows the wanted endpoint and no other difference.

const (
	dropInName   = "99-headroom.conf"
	dropInHeader = "# Written by koordctl enable, and removed by koordctl disable.\n" +
		"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

	// maxCandidates bounds the search in a file that repeats the endpoint many times.
	maxCandidates = 64
)

// Edit replaces the text Old at Offset of a file with New.
type Edit struct {
	Path string `json:"path"`
	// Created means that the file did not exist.
	Created bool   `json:"created,omitempty"`
	Offset  int    `json:"offset"`
	Old     string `json:"old"`
	New     string `json:"new"`
}

// PointAt plans the edits that make the kubelet use endpoint, now and after a kubeadm upgrade.
// It returns them, at most one a file, with the layout that results.
func (l *Layout) PointAt(endpoint string) (*Layout, []Edit, error) {
	var edits []Edit
	if !l.files.SameSocket(l.Endpoint(), endpoint) {
		next, edit, ok := l.try(l.endpointCandidates(endpoint), func(next *Layout) bool { return next.Endpoint() == endpoint })
		if !ok {
			return nil, nil, fmt.Errorf("its endpoint comes from %s, written in a way that cannot be changed safely", l.Deciding())
		}
		l, edits = next, append(edits, edit)
	}
	upgraded := l.AfterKubeadmUpgrade()
	if l.InstanceFile == "" || upgraded == "" || l.files.SameSocket(upgraded, endpoint) {
		return l, edits, nil
	}
	next, edit, ok := l.try(l.keyCandidates(Setting{File: l.InstanceFile}, endpoint),
		func(next *Layout) bool { return next.AfterKubeadmUpgrade() == endpoint })
	if !ok {
		return nil, nil, errors.New(l.InstanceFile + " is written in a way that cannot be changed safely")
	}
	return next, append(edits, edit), nil
}

// DecidingFile returns the file that holds the deciding setting, or "" if there is none or it cannot be told.
func (l *Layout) DecidingFile() string {
	deciding := l.Deciding()
	if deciding.Source != Flag {
		return deciding.File
	}
	const probe = "unix:///probe"
	_, edit, _ := l.try(l.flagCandidates(deciding, probe), func(next *Layout) bool { return next.Endpoint() == probe })
	return edit.Path
}

// endpointCandidates prefers the place that sets the endpoint now. A drop-in of our own comes before
// the config file, which provisioning tools tend to regenerate.
func (l *Layout) endpointCandidates(endpoint string) []Edit {
	switch deciding := l.Deciding(); {
	case deciding.Source == Flag:
		return l.flagCandidates(deciding, endpoint)
	case deciding.Source == DropIn:
		return l.keyCandidates(deciding, endpoint)
	case l.ConfigDir != "":
		path := filepath.Join(l.ConfigDir, dropInName)
		if l.files.Exists(path) {
			return l.keyCandidates(Setting{File: path}, endpoint)
		}
		return []Edit{{Path: path, Created: true, Offset: len(dropInHeader), New: runtimeKey + ": " + endpoint + "\n"}}
	case l.kubeadmFlagsFile() != "" && l.InstanceFile == "":
		// An upgrade would regenerate the config file, with nothing to put the endpoint back.
		return append(l.newFlagCandidates([]string{l.kubeadmFlagsFile()}, `KUBELET_KUBEADM_ARGS=["']`, "--"+runtimeFlag+"="+endpoint+" "),
			l.keyCandidates(Setting{File: l.ConfigFile}, endpoint)...)
	case l.ConfigFile != "":
		return l.keyCandidates(Setting{File: l.ConfigFile}, endpoint)
	}
	return l.newFlagCandidates(l.unitFiles, `ExecStart\s*=\s*\S+`, " --"+runtimeFlag+"="+endpoint)
}

// flagCandidates replaces the flag's value, or just its path, which a variable may hold.
func (l *Layout) flagCandidates(setting Setting, endpoint string) []Edit {
	var candidates []Edit
	for _, path := range slices.Backward(l.command.Files) {
		candidates = append(candidates, l.replacements(path, setting.Value, endpoint)...)
		candidates = append(candidates, l.replacements(path, strings.TrimPrefix(setting.Value, "unix://"), host.SocketPath(endpoint))...)
	}
	return candidates
}

func (l *Layout) newFlagCandidates(paths []string, after, text string) []Edit {
	var candidates []Edit
	for _, path := range slices.Backward(paths) {
		for _, match := range l.matches(path, after) {
			candidates = append(candidates, Edit{Path: path, Offset: match[1], New: text})
		}
	}
	return candidates
}

// keyCandidates sets a key in YAML or JSON: in place of its value, or else as a new entry.
func (l *Layout) keyCandidates(setting Setting, endpoint string) []Edit {
	path, key := setting.File, setting.key()
	data, _ := l.files.Read(path)
	text := string(data)
	var candidates []Edit
	addCandidate := func(start, end int, with string) {
		candidates = append(candidates, Edit{Path: path, Offset: start, Old: text[start:end], New: with})
	}
	index := slices.IndexFunc(l.Settings, func(s Setting) bool { return s.File == path && s.Image == setting.Image })
	if index >= 0 {
		candidates = l.replacements(path, l.Settings[index].Value, endpoint)
		for _, match := range l.matches(path, key+`["']?\s*:\s*("[^"\n]*"|'[^'\n]*'|~|null|Null|NULL|\*[\w-]+)`) {
			addCandidate(match[2], match[3], `"`+endpoint+`"`)
		}
		for _, match := range l.matches(path, key+`["']?[ \t]*:`) {
			addCandidate(match[1], match[1], " "+endpoint)
		}
		return candidates
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	for _, match := range l.matches(path, `(?m)^(?:\x{feff}|--- )?[ \t]*\{(\s*)`) {
		addCandidate(match[1], match[1], `"`+key+`": "`+endpoint+`",`+text[match[2]:match[3]])
		addCandidate(match[1], match[1], `"`+key+`": "`+endpoint+`"`)
	}
	for _, match := range l.matches(path, `(?m)^\x{feff}?( *)["']?kind["']?[ \t]*:[^\r\n]*`) {
		addCandidate(match[1], match[1], newline+text[match[2]:match[3]]+key+": "+endpoint)
	}
	addCandidate(len(text), len(text), newline+key+": "+endpoint+newline)
	return candidates
}

func (l *Layout) replacements(path, old, with string) []Edit {
	if old == "" {
		return nil
	}
	var candidates []Edit
	for _, match := range l.matches(path, regexp.QuoteMeta(old)) {
		candidates = append(candidates, Edit{Path: path, Offset: match[0], Old: old, New: with})
	}
	return candidates
}

// matches returns the submatch offsets of pattern in a file, outside whole-line comments.
func (l *Layout) matches(path, pattern string) [][]int {
	data, _ := l.files.Read(path)
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil // a value that is not UTF-8
	}
	text := string(data)
	return slices.DeleteFunc(compiled.FindAllStringSubmatchIndex(text, maxCandidates), func(match []int) bool {
		lineStart := strings.LastIndexAny(text[:match[0]+1], "\r\n") + 1
		return unitfile.IsComment(text[lineStart:])
	})
}

// try returns the first candidate that gives a wanted layout and changes nothing but endpoints.
func (l *Layout) try(candidates []Edit, wanted func(*Layout) bool) (*Layout, Edit, bool) {
	if l.unitFiles == nil {
		return nil, Edit{}, false
	}
	for _, edit := range candidates[:min(len(candidates), maxCandidates)] {
		data, err := l.files.Read(edit.Path)
		if edit.Created {
			data, err = []byte(dropInHeader), nil
		}
		if err != nil {
			continue
		}
		next, err := LoadUnit(l.files.With(edit.Path, splice(data, edit.Offset, len(edit.Old), edit.New)), l.unitFiles)
		if err != nil {
			continue
		}
		rest := maps.Clone(next.rest)
		if edit.Created {
			delete(rest, edit.Path)
		}
		if maps.Equal(rest, l.rest) && wanted(next) {
			return next, edit, true
		}
	}
	return nil, Edit{}, false
}

func splice(data []byte, offset, length int, with string) []byte {
	return append(append(append([]byte{}, data[:offset]...), with...), data[offset+length:]...)
}
