package kubelet

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"headroom.dev/headroom/koordctl/internal/host"
)

// Record is an edit that was made, with what it takes to tell whether the file has changed since.
type Record struct {
	Edit
	// SHA256 is of the file as the edit left it.
	SHA256 string `json:"sha256"`
}

// Record notes an edit that led to this layout.
func (l *Layout) Record(edit Edit) Record {
	data, _ := l.files.Read(edit.Path)
	return Record{Edit: edit, SHA256: digest(data)}
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Restore puts back, byte for byte, each file that is still as its edit left it.
// It parses nothing, so it works on a node whose kubelet is broken or gone.
func Restore(files host.Files, records []Record) host.Files {
	for _, r := range slices.Backward(records) {
		data, err := files.Read(r.Path)
		switch {
		case err != nil || digest(data) != r.SHA256 || r.Offset < 0 || r.Offset+len(r.New) > len(data):
		case r.Created:
			files = files.With(r.Path, nil)
		default:
			files = files.With(r.Path, splice(data, r.Offset, len(r.New), r.Old))
		}
	}
	return files
}

// LeaveProxy takes the proxy out of files that have changed since they were edited, keeping those changes.
// It reverses each edit whose text is still there. Any other setting that names the proxy, such as
// one that kubeadm has copied to another file, is set to runtime.
func (l *Layout) LeaveProxy(records []Record, runtime string) (*Layout, error) {
	fewer := func(next *Layout) bool { return len(next.proxySettings()) < len(l.proxySettings()) }
	for _, r := range slices.Backward(records) {
		if next, _, ok := l.try(l.replacements(r.Path, r.New, r.Old), fewer); ok {
			l = next
		}
	}
	for len(l.proxySettings()) > 0 {
		setting := l.proxySettings()[0]
		candidates := l.keyCandidates
		if setting.Source == Flag {
			candidates = l.flagCandidates
		}
		next, _, ok := l.try(candidates(setting, runtime), fewer)
		if !ok {
			return nil, fmt.Errorf("%s names the proxy in a way that cannot be changed safely", setting)
		}
		l = next
	}
	return l, nil
}

func (l *Layout) proxySettings() []Setting {
	return slices.DeleteFunc(slices.Clone(l.Settings), func(s Setting) bool { return !l.files.IsProxy(s.Value) })
}
