package nodemanager

import (
	"regexp"
	"strings"
)

// ContainerID is container_[eEPOCH_]CLUSTERTIME_APPLICATION_ATTEMPT_SEQUENCE. It also names the task's cgroup.
type ContainerID string

var containerID = regexp.MustCompile(`^container_(?:e\d{1,19}_)?(\d{1,19}_\d{1,10})_\d{1,10}_(\d{1,19})$`)

// Valid reports whether it has that form, and so is safe in a path.
func (id ContainerID) Valid() bool { return containerID.MatchString(string(id)) }

// Application returns the ID of a valid container's application.
func (id ContainerID) Application() string {
	return containerID.ReplaceAllString(string(id), "application_$1")
}

// Master reports whether it is an attempt's first container. That is the application master,
// unless the scheduler reserved room elsewhere first; the NodeManager does not say.
func (id ContainerID) Master() bool {
	return strings.TrimLeft(containerID.ReplaceAllString(string(id), "$2"), "0") == "1"
}
