// Package config reads a KubeSchedulerConfiguration and adds Headroom's defaults to it.
// kube-scheduler's own defaults and checks come afterwards.
package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/strictjson"
	"headroom.dev/headroom/internal/yamlfile"
)

const (
	// SchedulerName names the default profile and the lease.
	SchedulerName = "koord-scheduler"
	// Namespace is the default namespace of the leader election Lease.
	Namespace = "koordinator-system"

	kind      = "KubeSchedulerConfiguration"
	versionV1 = "kubescheduler.config.k8s.io/v1"
)

// File is a configuration with Headroom's defaults.
type File struct {
	configv1.KubeSchedulerConfiguration
	// Notices tell the operator which parts of the file were ignored or changed.
	Notices []string
}

// Load reads a file, or with no path gives the defaults. isInTree recognises Kubernetes' own plugins.
func Load(path string, plugins []Plugin, isInTree func(name string) bool) (*File, error) {
	text := fmt.Appendf(nil, "{apiVersion: %s, kind: %s}", versionV1, kind)
	if path != "" {
		var err error
		if text, err = yamlfile.Read(path); err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
	}
	file, err := parse(text, plugins, isInTree)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// parse is Load for a file's text, in YAML or JSON.
func parse(text []byte, plugins []Plugin, isInTree func(name string) bool) (*File, error) {
	file := &File{}
	if err := file.decode(text); err != nil {
		return nil, err
	}
	file.LeaderElection.ResourceName = cmp.Or(file.LeaderElection.ResourceName, SchedulerName)
	file.LeaderElection.ResourceNamespace = cmp.Or(file.LeaderElection.ResourceNamespace, Namespace)
	// A new leader must list the pods afresh: a standby's copy may lack the last leader's bindings.
	file.DelayCacheUntilActive = true
	// kube-scheduler starts its default of 16 goroutines several times for each pod, which is waste on a machine with
	// fewer cores.
	file.Parallelism = cmp.Or(file.Parallelism, new(int32(min(max(runtime.GOMAXPROCS(0), 2), 16))))
	if len(file.Profiles) == 0 {
		file.Profiles = []configv1.KubeSchedulerProfile{{}}
	}
	if len(file.Profiles) == 1 && file.Profiles[0].SchedulerName == nil {
		file.Profiles[0].SchedulerName = ptr.To(SchedulerName)
	}
	for i := range file.Profiles {
		if err := file.completeProfile(&file.Profiles[i], plugins, isInTree); err != nil {
			return nil, fmt.Errorf("profiles[%d].%w", i, err)
		}
	}
	for i, extender := range file.Extenders {
		if extender.BindVerb != "" {
			file.notice("extenders[%d] binds pods itself, so those pods are given no CPU set and no devices", i)
		}
	}
	return file, nil
}

func (f *File) decode(text []byte) error {
	encoded, err := yamlfile.ToJSON(text)
	if err != nil {
		return err
	}
	var given struct {
		configv1.KubeSchedulerConfiguration
		// Only v1beta2 had these two fields, and it ignored them.
		HealthzBindAddress string `json:"healthzBindAddress"`
		MetricsBindAddress string `json:"metricsBindAddress"`
	}
	if err := strictjson.Decode(encoded, &given); err != nil {
		return err
	}
	f.KubeSchedulerConfiguration = given.KubeSchedulerConfiguration
	if given.HealthzBindAddress+given.MetricsBindAddress != "" {
		f.notice("healthzBindAddress and metricsBindAddress have no effect; use --addr")
	}
	switch {
	case f.Kind != kind:
		return fmt.Errorf("kind: %q is not %s", f.Kind, kind)
	case isRemovedAPIVersion(f.APIVersion):
		f.notice("%s is no longer part of Kubernetes and is read as v1; change apiVersion to %s", f.APIVersion, versionV1)
		f.APIVersion = versionV1
	case f.APIVersion != versionV1:
		return fmt.Errorf("apiVersion: %q is not supported; write %s", f.APIVersion, versionV1)
	}
	return nil
}

func isRemovedAPIVersion(apiVersion string) bool {
	return apiVersion == versionV1+"beta2" || apiVersion == versionV1+"beta3"
}

func (f *File) notice(format string, values ...any) {
	f.Notices = append(f.Notices, fmt.Sprintf(format, values...))
}

// JSON returns the configuration for kube-scheduler's decoder.
func (f *File) JSON() ([]byte, error) { return json.Marshal(&f.KubeSchedulerConfiguration) }
