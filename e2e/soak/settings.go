package main

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/packaging/manifest"
)

// callTimeout outlasts a webhook's, and keeps a frozen API server from blocking anything for long.
const callTimeout = 15 * time.Second

// keys is the data of slo-controller-config. Colocation is on unless they say otherwise.
type keys map[string]string

// settings is a configuration under which every cgroup has one right value. Suppression has none, so it is off.
type settings struct {
	keys keys
	// ratio divides quotas.
	ratio       int64
	idle, burst bool
}

func controlsOff() settings {
	return settings{ratio: 1, keys: keys{sloconfig.KeyThreshold: lab.Unprotected}}
}

func controlsOn() settings {
	const class = `{"cpuQOS": {"enable": true}}`
	return settings{ratio: 2, idle: true, burst: true, keys: keys{
		sloconfig.KeyThreshold:     lab.Unprotected,
		sloconfig.KeyNormalization: `{"enable": true, "defaultRatio": 2}`,
		sloconfig.KeyQoS:           `{"clusterStrategy": {"lsClass": ` + class + `, "beClass": ` + class + `}}`,
		sloconfig.KeyCPUBurst:      `{"clusterStrategy": {"policy": "cpuBurstOnly"}}`,
	}}
}

func goodKeys() []keys {
	suppress := func(policy string) string {
		return `{"clusterStrategy": {"enable": true, "cpuSuppressThresholdPercent": 65, "cpuSuppressMinPercent": 15, "cpuSuppressPolicy": "` + policy + `"}}`
	}
	return []keys{
		{}, // the defaults, which protect
		controlsOff().keys,
		controlsOn().keys,
		{sloconfig.KeyThreshold: suppress("cfsQuota"), sloconfig.KeyNormalization: `{"enable": true, "defaultRatio": 1.25}`},
		{sloconfig.KeyThreshold: suppress("cpuset"), sloconfig.KeyCPUBurst: `{"clusterStrategy": {"policy": "auto"}}`},
	}
}

func badKeys() []keys {
	return []keys{
		{sloconfig.KeyColocation: `{"enable": tr`},
		{sloconfig.KeyNormalization: `{"enable": true, "defaultRatio": 0}`, sloconfig.KeyCPUBurst: `[]`},
		{sloconfig.KeyThreshold: `{"clusterStrategy": {"enable": true, "memoryEvictThresholdPercent": -1}}`},
		{"resource-qos-conifg": `{}`},
	}
}

// configure replaces the whole configuration in one write.
func (s *soak) configure(ctx context.Context, chosen keys) error {
	data := keys{sloconfig.KeyColocation: lab.GenerousColocation}
	maps.Copy(data, chosen)
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	patch := `[{"op": "replace", "path": "/data", "value": ` + string(encoded) + `}]`
	_, err = s.Client.CoreV1().ConfigMaps(manifest.Namespace).Patch(ctx, sloconfig.ConfigMapName, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	return err
}
