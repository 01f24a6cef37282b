// Package manifest holds the static manifest: the Helm chart rendered with its default values.
package manifest

import (
	"bytes"
	"cmp"
	_ "embed"
	"regexp"
	"strings"
)

// Namespace is where the manifest puts the control plane.
const Namespace = "koordinator-system"

// DefaultImagePrefix starts the name of every image, in the manifest and in the image archives.
const DefaultImagePrefix = "localhost/headroom"

var (
	//go:embed headroom.yaml
	cluster []byte
	//go:embed koordlet.yaml
	koordlet []byte

	workload = regexp.MustCompile(`(?m)^kind: (Deployment|DaemonSet|Service|PodDisruptionBudget)$`)
	image    = regexp.MustCompile(`(?m)^( +image: ")` + DefaultImagePrefix + `(/[a-z-]+:)([^"]+)"$`)
)

// Options vary the manifest. The zero value gives headroom.yaml as it is.
type Options struct {
	// Koordlet adds the koordlet as a DaemonSet, with its rights.
	Koordlet bool
	// NoWorkloads leaves out everything that runs in a pod, for programs that systemd runs.
	NoWorkloads bool
	// ImagePrefix and ImageTag replace the defaults in each image's name, PREFIX/PROGRAM:TAG.
	// They must hold only what an image name may.
	ImagePrefix, ImageTag string
}

// Render returns a YAML stream for `kubectl apply --server-side -f -`.
func Render(options Options) []byte {
	const separator = "\n---\n"
	stream := cluster
	if options.Koordlet {
		stream = bytes.Join([][]byte{cluster, koordlet}, nil)
	}
	var kept []string
	for document := range strings.SplitSeq(string(stream), separator) {
		if !options.NoWorkloads || !workload.MatchString(document) {
			kept = append(kept, image.ReplaceAllStringFunc(document, options.rename))
		}
	}
	return []byte(strings.TrimRight(strings.Join(kept, separator), "\n") + "\n")
}

func (o Options) rename(line string) string {
	parts := image.FindStringSubmatch(line)
	key, program, tag := parts[1], parts[2], parts[3]
	return key + cmp.Or(o.ImagePrefix, DefaultImagePrefix) + program + strings.ReplaceAll(cmp.Or(o.ImageTag, tag), "+", "_") + `"`
}
