// Package state remembers the pods and containers that hooks will be asked
// about. A CRI call to start, update or stop one carries only its ID.
//
// Records are saved as calls pass through. One that is missing is rebuilt from
// the runtime when it is first needed.
package state

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// ErrUnknown means that the runtime has no such pod or container either.
var ErrUnknown = errors.New("unknown to the runtime")

// Store is the node's pods and containers.
type Store struct {
	Pods       *Table[Pod]
	Containers *Table[Container]
	runtime    cri.RuntimeServiceClient
}

// Open loads what is saved under dir. It calls failed for each write that fails, then or later.
func Open(dir string, runtime cri.RuntimeServiceClient, log *slog.Logger, failed func()) *Store {
	return &Store{
		Pods:       openTable[Pod](filepath.Join(dir, "pods"), log, failed),
		Containers: openTable[Container](filepath.Join(dir, "containers"), log, failed),
		runtime:    runtime,
	}
}

// Pod finds a sandbox by its ID, or by a prefix that the runtime resolves.
func (s *Store) Pod(ctx context.Context, id string) (Pod, error) {
	return s.Pods.getOrRebuild(ctx, s.runtime, id, rebuildPod)
}

// Container finds a container by its ID, or by a prefix that the runtime resolves.
func (s *Store) Container(ctx context.Context, id string) (Container, error) {
	return s.Containers.getOrRebuild(ctx, s.runtime, id, rebuildContainer)
}

// DeletePod drops a sandbox and its containers.
func (s *Store) DeletePod(id string) {
	for _, container := range s.Containers.All() {
		if container.PodID == id {
			s.Containers.Delete(container.ID)
		}
	}
	s.Pods.Delete(id)
}

// Sweep drops the records of what has been removed without the proxy's knowledge.
func (s *Store) Sweep(ctx context.Context) error {
	return errors.Join(
		sweep(s.Pods, func() ([]*cri.PodSandbox, error) {
			list, err := s.runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
			return list.GetItems(), err
		}),
		sweep(s.Containers, func() ([]*cri.Container, error) {
			list, err := s.runtime.ListContainers(ctx, &cri.ListContainersRequest{})
			return list.GetContainers(), err
		}))
}

func sweep[R record[R], L identified](table *Table[R], list func() ([]L, error)) error {
	// Taken first, so that a record made during the listing isn't mistaken for one that is gone.
	records := table.All()
	if len(records) == 0 {
		return nil
	}
	listed, err := list()
	if err != nil {
		return err
	}
	exists := make(map[string]bool, len(listed))
	for _, item := range listed {
		exists[item.GetId()] = true
	}
	for _, r := range records {
		if !exists[r.id()] {
			table.Delete(r.id())
		}
	}
	return nil
}

func (t *Table[R]) getOrRebuild(
	ctx context.Context, runtime cri.RuntimeServiceClient, id string,
	rebuild func(context.Context, cri.RuntimeServiceClient, string) (R, error),
) (R, error) {
	if r, ok := t.Get(id); ok {
		return r, nil
	}
	r, err := rebuild(ctx, runtime, id)
	if err != nil {
		return r, err
	}
	return t.adopt(r), nil
}
