// Package crds embeds the CustomResourceDefinitions that `make generate` writes beside it.
package crds

import (
	"embed"
	"io/fs"
)

//go:embed *.yaml
var files embed.FS

// Files holds one CustomResourceDefinition per *.yaml file, at its root.
func Files() fs.FS { return files }
