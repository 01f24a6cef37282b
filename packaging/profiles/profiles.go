// Package profiles holds the ready ClusterColocationProfiles.
package profiles

import (
	"embed"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the profiles in order.
func Names() (names []string) {
	entries, _ := files.ReadDir(".") // embedded, so it cannot fail
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Read returns a profile's YAML.
func Read(name string) ([]byte, error) { return files.ReadFile(name + ".yaml") }
