package suite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

// expectOf waits until a pod's entry in the NodeMetric passes check.
func expectOf(t *testing.T, c *labtest.Case, pod *corev1.Pod, what string, check func(slo.PodMetricInfo) error) {
	t.Helper()
	c.Eventually(pod.Name+"'s "+what, func() error {
		metric, err := c.NodeMetric(t.Context())
		if err != nil {
			return err
		}
		entries := metric.Status.PodsMetric
		i := slices.IndexFunc(entries, func(p slo.PodMetricInfo) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name })
		if i < 0 {
			return errors.New("it is not reported")
		}
		return check(entries[i])
	})
}

func within(t *testing.T, what string, got, want, tolerance float64) error {
	if !(math.Abs(got/want-1) <= tolerance) {
		return fmt.Errorf("%.4g is reported, for %.4g", got, want)
	}
	t.Logf("%s: %.4g is reported, for %.4g", what, got, want)
	return nil
}

func kubeletWorkingSet(ctx context.Context, c *labtest.Case, pod *corev1.Pod) (float64, error) {
	encoded, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", lab.NodeName, "proxy/stats/summary").DoRaw(ctx)
	var summary struct {
		Pods []struct {
			PodRef struct{ UID string }
			Memory struct{ WorkingSetBytes float64 }
		}
	}
	if err = errors.Join(err, json.Unmarshal(encoded, &summary)); err != nil {
		return 0, err
	}
	for _, entry := range summary.Pods {
		if entry.PodRef.UID == string(pod.UID) {
			return entry.Memory.WorkingSetBytes, nil
		}
	}
	return 0, errors.New("the kubelet has no figure for it")
}

func TestKnownLoadsAreReported(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	image, err := c.GoImage(t.Context(), "./e2e/internal/load")
	c.Must(err)
	burner := c.Create(lab.NewPod("burner").Image(image).CPU("200m", "").Command("load", "-cores=0.5", "-touch=64", "-cache=64", "-file=/tmp/cached"))
	starved := c.Create(lab.NewPod("starved").CPU("20m", "20m").Script("while :; do :; done"))
	talker := c.Create(lab.NewPod("talker").Command("ping", "-q", "-i", "0.1", "-s", "958", lab.NodeIP))

	expectOf(t, c, burner, "CPU", func(entry slo.PodMetricInfo) error {
		// A busy machine may not give it the 500m that it asks for, so it says what it has had.
		log, err := c.PodLog(t.Context(), burner, "main")
		rates := strings.Fields(log)
		if err != nil || len(rates) < 15 {
			return errors.Join(errors.New("it has not run for a whole window"), err)
		}
		had, _ := strconv.ParseFloat(rates[len(rates)-1], 64)
		return within(t, "cores", entry.PodUsage.Resources.Cpu().AsApproximateFloat64(), had, 0.05)
	})
	expectOf(t, c, burner, "working set", func(entry slo.PodMetricInfo) error {
		want, err := kubeletWorkingSet(t.Context(), c, burner)
		if err != nil || want < 64<<20 {
			return errors.Join(fmt.Errorf("the kubelet has %v", want), err)
		}
		return within(t, "working set", entry.Memory.WorkingSet.AsApproximateFloat64(), want, 0.03)
	})
	expectOf(t, c, talker, "traffic", func(entry slo.PodMetricInfo) error {
		if entry.Network == nil {
			return errors.New("it has none")
		}
		return within(t, "bytes sent a second", entry.Network.Transmit.AsApproximateFloat64(), 10_000, 0.3)
	})
	metric, err := c.NodeMetric(t.Context())
	c.Must(err)
	hasPressure := meta.IsStatusConditionTrue(metric.Status.Conditions, slo.ConditionPodPressure)
	expectOf(t, c, starved, "starvation", func(entry slo.PodMetricInfo) error {
		if entry.Throttled == nil || *entry.Throttled < 50 || (entry.Pressure != nil) != hasPressure || (hasPressure && *entry.Pressure.CPU < 50) {
			encoded, _ := json.Marshal(entry)
			return fmt.Errorf("got %s", encoded)
		}
		return nil
	})
	if metric.Status.NodeMetric.Network == nil {
		t.Errorf("the node has no traffic: %+v", meta.FindStatusCondition(metric.Status.Conditions, slo.ConditionNetwork))
	}
	header, _, _ := strings.Cut(c.Kubectl("get", "nodemetric", "-o", "wide"), "\n")
	if got := strings.Join(strings.Fields(header), " "); !strings.HasPrefix(got, "NAME CPU MEMORY CPU-PSI% MEM-PSI% IO-PSI% REPORTED COLD DISK-READ/S") {
		t.Errorf("the columns are %s", got)
	}

	metrics, err := c.PodMetrics(t.Context())
	c.Must(err)
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 || !strings.Contains(metrics, string(burner.UID)) {
		t.Errorf("/metrics: %v, %v, or no series for the burner", problems, err)
	}
	c.Must(c.DeletePod(t.Context(), burner))
	c.Eventually("the burner's series to go", func() error {
		metrics, err := c.PodMetrics(t.Context())
		if strings.Contains(metrics, string(burner.UID)) {
			return errors.New("they are there")
		}
		return err
	})
}
