package eviction

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/apis/extension"
)

const (
	// writeTimeout is how long a stop waits for a disk, while memory is running out.
	writeTimeout = time.Second
	// The kubelet puts this on every container.
	annotationMessagePath = "io.kubernetes.container.terminationMessagePath"
)

// leaveMessage writes a container's termination message before it is stopped. The kubelet reports that with the
// exit, whenever the API server is back, and by it the manager keeps the stop from counting as a Job's failure.
func (e *Evictor) leaveMessage(ctx context.Context, container *cri.Container) error {
	path := container.GetAnnotations()[annotationMessagePath]
	if path == "" {
		return nil
	}
	// The stop needs the rest of its time.
	ctx, cancel := context.WithTimeout(ctx, stopTimeout/3)
	defer cancel()
	status, err := e.options.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: container.GetId(), Verbose: true})
	if err != nil {
		return err
	}
	var info struct {
		PID int `json:"pid"`
	}
	if err := json.Unmarshal([]byte(status.GetInfo()["info"]), &info); err != nil || info.PID <= 0 {
		return errors.New("the runtime does not give the container's process ID")
	}
	written := make(chan error, 1)
	go func() {
		written <- writeMessage(filepath.Join(e.options.ProcRoot, strconv.Itoa(info.PID), "root"), path)
	}()
	select {
	case err := <-written:
		return err
	case <-time.After(writeTimeout):
		return errors.New("the write timed out")
	}
}

// writeMessage goes through the container's root, since the kubelet's directory is read-only to the koordlet.
// The container controls that tree, so no link may lead out of it, and only a regular file that exists is written.
func writeMessage(containerRoot, path string) error {
	root, err := os.OpenRoot(containerRoot)
	if err != nil {
		return err
	}
	defer root.Close()
	name := strings.TrimPrefix(filepath.Join("/", path), "/")
	// Opening a device can act on it, so the kind of file is checked before as well as after.
	before, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if !before.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(before, opened) {
		return fmt.Errorf("%s was replaced", path)
	}
	_, err = file.WriteString(extension.StoppedMessage)
	return err
}
