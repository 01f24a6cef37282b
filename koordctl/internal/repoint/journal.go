package repoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"headroom.dev/headroom/internal/statefile"
	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
	"headroom.dev/headroom/koordctl/internal/unitfile"
)

const (
	stateDir    = "/var/lib/koordctl"
	journalPath = stateDir + "/journal.json"
	// backupDir holds copies for people. Undoing needs only the journal.
	backupDir = stateDir + "/backup"
	// environmentPath is read by the proxy's and the koordlet's units.
	environmentPath = stateDir + "/node.env"

	journalVersion = 1
)

// Phase says how far a change has come.
type Phase string

// The phases. A node that is not enabled has no journal.
const (
	Enabling  Phase = "enabling"
	Enabled   Phase = "enabled"
	Disabling Phase = "disabling"
)

// Journal is written before each change that it describes, so a later run can finish or undo it.
type Journal struct {
	statefile.Header
	Phase       Phase  `json:"phase"`
	KubeletUnit string `json:"kubeletUnit"`
	// Runtime is the endpoint that the kubelet used before, and the proxy's backend.
	Runtime string `json:"runtime"`
	// Started and EnabledAtBoot list the units that were not so before.
	Started       []string         `json:"started,omitempty"`
	EnabledAtBoot []string         `json:"enabledAtBoot,omitempty"`
	Edits         []kubelet.Record `json:"edits,omitempty"`
	// RestartPending means that the kubelet's files may have changed since it was last seen healthy.
	RestartPending bool `json:"restartPending,omitempty"`
}

// ReadJournal returns the zero Journal on a node that is not enabled.
func ReadJournal(files host.Files) (Journal, error) {
	data, err := files.Read(journalPath)
	if errors.Is(err, fs.ErrNotExist) {
		return Journal{}, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return Journal{}, fmt.Errorf("%w: run this as root", err)
	}
	var journal Journal
	if err == nil {
		err = statefile.Decode(data, journalVersion, &journal)
	}
	if journal.Version > journalVersion {
		return Journal{}, fmt.Errorf("%s has version %d, which this koordctl is too old for: use the release that ran enable",
			journalPath, journal.Version)
	}
	if err == nil && !slices.Contains([]Phase{Enabling, Enabled, Disabling}, journal.Phase) {
		err = errors.New("unknown phase")
	}
	if err != nil {
		return Journal{}, fmt.Errorf("%s is damaged (%w): delete it and run koordctl disable, "+
			"which then works from the kubelet's files; the originals are in %s", journalPath, err, backupDir)
	}
	return journal, nil
}

// saveJournal indents the file, since a person may have to undo its edits by hand.
func (r *run) saveJournal() error {
	r.journal.Version = journalVersion
	data, err := json.MarshalIndent(r.journal, "", "  ")
	if err != nil {
		return err
	}
	return r.host.WriteFile(journalPath, append(data, '\n'))
}

// environment tells the services what the kubelet's layout says.
func environment(runtime string, layout *kubelet.Layout, nodeName string) []byte {
	var text strings.Builder
	text.WriteString("# Written by koordctl enable, format 1. Settings in /etc/headroom/*.env override these.\n")
	for _, variable := range [][2]string{
		{"RUNTIME_ENDPOINT", host.SocketPath(runtime)},
		{"NODE_NAME", nodeName},
		{"KUBELET_KUBECONFIG", layout.Kubeconfig},
		{"KUBELET_ROOT_DIR", layout.RootDir},
	} {
		if variable[1] != "" {
			fmt.Fprintf(&text, "%s=%s\n", variable[0], unitfile.QuoteEnvironment(variable[1]))
		}
	}
	return []byte(text.String())
}
