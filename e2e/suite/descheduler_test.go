package suite

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
)

func TestAMigrationJobEvictsARunningPod(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	pod := c.Run(lab.NewPod("leaving").Annotation(extension.AnnotationEvict, "true"))
	c.Must(c.Apply(t.Context(), fmt.Appendf(nil, `{apiVersion: scheduling.koordinator.sh/v1alpha1, kind: PodMigrationJob, metadata: {name: %[1]s},
spec: {mode: EvictDirectly, podRef: {namespace: %[1]s, name: %[2]s}, deleteOptions: {gracePeriodSeconds: 1}}}`, pod.Namespace, pod.Name)))
	c.Kubectl("wait", "pmj/"+pod.Namespace, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=3m")
	if _, err := c.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the job has succeeded, and getting its pod gives %v", err)
	}
}
