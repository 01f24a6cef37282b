package programs

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	// KubernetesVariable names the environment variable that chooses the release of Kubernetes, such as 1.34.
	KubernetesVariable = "HEADROOM_KUBERNETES"
	// KubeletVariable chooses an older release for the kubelet alone, as in a cluster whose nodes lag.
	KubeletVariable = "HEADROOM_KUBELET"
)

// Release is a pinned version of Kubernetes.
type Release string

// The ends of the supported range. Only Oldest is on conda-forge.
const (
	Oldest Release = "1.34.3"
	Newest Release = "1.37.2"
)

// Releases lists one release of each supported minor version, the oldest first.
func Releases() []Release { return []Release{Oldest, "1.35.4", "1.36.3", Newest} }

// Minor returns the 37 of 1.37.2.
func (r Release) Minor() string { return strings.Split(string(r), ".")[1] }

// Chosen returns the release of a program that the environment asks for, or else r.
func (r Release) Chosen(program Program) (Release, error) {
	variable := KubernetesVariable
	if program == Kubelet && os.Getenv(KubeletVariable) != "" {
		variable = KubeletVariable
	}
	asked := strings.TrimPrefix(cmp.Or(os.Getenv(variable), string(r)), "v")
	i := slices.IndexFunc(Releases(), func(pinned Release) bool {
		return asked == string(pinned) || asked == "1."+pinned.Minor()
	})
	if i < 0 {
		return "", fmt.Errorf("%s: %q is not pinned; give one of %v, with or without its last number", variable, asked, Releases())
	}
	return Releases()[i], nil
}
