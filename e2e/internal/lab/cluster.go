package lab

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

const (
	quickReports = `"metricReportIntervalSeconds": 5, "metricAggregateDurationSeconds": 15, "updateTimeThresholdSeconds": 5`

	// NoColocation lends nothing.
	NoColocation = `{` + quickReports + `}`
	// DefaultColocation lends by the default thresholds, from reports that come every few seconds.
	DefaultColocation = `{"enable": true, ` + quickReports + `}`
	// GenerousColocation lends more than the machine has. The node is the whole machine, so one that
	// is busy with other work would otherwise have nothing to lend.
	GenerousColocation = `{"enable": true, ` + quickReports + `, "cpuReclaimThresholdPercent": 400, "memoryReclaimThresholdPercent": 200}`

	// IgnoringLoad is a node's annotation, as kubectl takes it, under which koord-scheduler refuses no pod for load.
	IgnoringLoad = extension.AnnotationUsageThresholds + `={"usageThresholds": {"cpu": 0, "memory": 0}}`

	configMapName = "slo-controller-config"
)

// Apply applies a YAML stream.
func (l *Lab) Apply(ctx context.Context, stream []byte) error {
	return controlplane.Apply(ctx, l.Config, stream)
}

// SetConfig sets one key of slo-controller-config, or removes it if value is empty, and returns what it held.
func (l *Lab) SetConfig(ctx context.Context, key, value string) (previous string, err error) {
	configMaps := l.Client.CoreV1().ConfigMaps(manifest.Namespace)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		config, err := configMaps.Get(ctx, configMapName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			config, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: configMapName}}, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		if config.Data == nil {
			config.Data = map[string]string{}
		}
		previous, config.Data[key] = config.Data[key], value
		if value == "" {
			delete(config.Data, key)
		}
		_, err = configMaps.Update(ctx, config, metav1.UpdateOptions{})
		return err
	})
	return previous, err
}

// Node returns the lab's node.
func (l *Lab) Node(ctx context.Context) (*corev1.Node, error) {
	return l.Client.CoreV1().Nodes().Get(ctx, NodeName, metav1.GetOptions{})
}

// NodeMetric returns the node's NodeMetric.
func (l *Lab) NodeMetric(ctx context.Context) (*slo.NodeMetric, error) {
	object, err := l.Dynamic.Resource(slo.GroupVersion.WithResource("nodemetrics")).Get(ctx, NodeName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	metric := &slo.NodeMetric{}
	return metric, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, metric)
}

// AwaitLending waits until the koordlet has reported and the manager has published batch
// allocatable, and returns that. A busy machine's may be zero.
func (l *Lab) AwaitLending(ctx context.Context) (batch extension.Amount, err error) {
	err = testenv.Await(ctx, "batch allocatable", func() error {
		metric, err := l.NodeMetric(ctx)
		if err != nil {
			return err
		}
		if metric.Status.UpdateTime == nil {
			return errors.New("the koordlet has not reported")
		}
		node, err := l.Node(ctx)
		if err != nil {
			return err
		}
		if _, published := node.Status.Allocatable[extension.BatchCPU]; !published {
			return fmt.Errorf("the node has no %s", extension.BatchCPU)
		}
		batch = extension.Batch(node.Status.Allocatable)
		return nil
	})
	return batch, err
}
