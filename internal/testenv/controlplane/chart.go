package controlplane

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
)

// RenderChart returns what the chart makes of some values: all of it, or only the named templates.
func RenderChart(t testing.TB, values string, templates ...string) ([]byte, error) {
	t.Helper()
	helm, err := programs.Path(t.Context(), programs.Helm)
	if err != nil {
		testenv.Unavailable(t, err)
	}
	root, err := testenv.SourceRoot()
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(t.Context(), helm, "template", "headroom", filepath.Join(root, "packaging/chart"), "--namespace=koordinator-system", "--values=-")
	for _, template := range templates {
		command.Args = append(command.Args, "--show-only=templates/"+template)
	}
	var complaints bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(values), &complaints
	stream, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("helm: %w: %s", err, &complaints)
	}
	return stream, nil
}
