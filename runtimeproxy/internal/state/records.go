package state

import (
	"maps"

	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

// ManifestAnnotation is where kubectl keeps a copy of the pod's manifest, environment values and all.
const ManifestAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

// Pod is what hooks are told of a sandbox. Its maps and resources are shared, and never changed.
type Pod struct {
	ID             string            `json:"-"`
	Name           string            `json:"name"`
	Namespace      string            `json:"namespace"`
	UID            string            `json:"uid"`
	Attempt        uint32            `json:"attempt,omitempty"`
	RuntimeHandler string            `json:"runtimeHandler,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	Annotations    map[string]string `json:"annotations,omitempty"`
	CgroupParent   string            `json:"cgroupParent,omitempty"`
	Overhead       *resources.Set    `json:"overhead,omitempty"`
	Resources      *resources.Set    `json:"resources,omitempty"`

	// The kubelet repeats its own idea of the sandbox with each container. These say where hooks overrode it.
	HookLabels            map[string]string `json:"hookLabels,omitempty"`
	HookAnnotations       map[string]string `json:"hookAnnotations,omitempty"`
	RequestedCgroupParent string            `json:"requestedCgroupParent,omitempty"`

	Stopped bool `json:"stopped,omitempty"`
}

func (p Pod) id() string { return p.ID }

func (p Pod) withID(id string) Pod {
	p.ID = id
	return p
}

func (p Pod) withoutSecrets() Pod {
	if _, ok := p.Annotations[ManifestAnnotation]; ok {
		p.Annotations = maps.Clone(p.Annotations)
		delete(p.Annotations, ManifestAnnotation)
	}
	return p
}

// Container is what hooks are told of a container. Its maps and resources are shared, and never changed.
type Container struct {
	ID          string            `json:"-"`
	PodID       string            `json:"podID"`
	Name        string            `json:"name"`
	Attempt     uint32            `json:"attempt,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// RequestedAnnotations holds the kubelet's values of the annotations that hooks changed.
	RequestedAnnotations map[string]string `json:"requestedAnnotations,omitempty"`
	// CgroupParent is empty unless a hook gave the container another than its pod's.
	CgroupParent string `json:"cgroupParent,omitempty"`

	// Requested is what the kubelet has asked for, before any hook. A runtime
	// cannot tell that, so a rebuilt record has only what was asked for since.
	Requested *resources.Set `json:"requested,omitempty"`
	// Applied is what the runtime was given.
	Applied *resources.Set `json:"applied,omitempty"`

	// Env is the packed environment. It lives only in memory.
	Env []byte `json:"-"`

	Stopped bool `json:"stopped,omitempty"`
}

func (c Container) id() string { return c.ID }

func (c Container) withID(id string) Container {
	c.ID = id
	return c
}

func (c Container) withoutSecrets() Container { return c }
