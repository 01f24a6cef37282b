package fallback

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/manager/internal/controller"
)

const (
	// ConfigMapName holds the records, in the manager's namespace, where every replica's webhook reads them.
	ConfigMapName = "koord-manager-fallbacks"
	// Period is how long a workload's new pods stay ordinary. A Job may wait 10 minutes before it replaces a pod.
	Period = 15 * time.Minute
	// renewAfter spares a write for each pod of a workload that falls back.
	renewAfter = time.Minute
	// maxRecords keeps the ConfigMap well under 1 MiB.
	maxRecords = 10_000

	formatAnnotation, format = "headroom.dev/format", "1"
)

// Records has the time at which each workload last fell back. It is read-only.
type Records struct{ stored *corev1.ConfigMap }

// ReadRecords reads them from the cache.
func ReadRecords(ctx context.Context, env *controller.Env) (Records, error) {
	stored := &corev1.ConfigMap{}
	err := env.Manager.GetCache().Get(ctx, client.ObjectKey{Namespace: env.Namespace, Name: ConfigMapName}, stored, client.UnsafeDisableDeepCopy)
	return Records{stored}, client.IgnoreNotFound(err)
}

// keyOf names a pod's controller, or a pod without one, in a form that fits a ConfigMap's key.
func keyOf(pod *corev1.Pod) string {
	identity := "name/" + pod.Name
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		identity = "controller/" + string(ref.UID)
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(pod.Namespace+"/"+identity)))
}

// Since returns when a pod's workload fell back, and whether that is within the last Period.
func (r Records) Since(pod *corev1.Pod, now time.Time) (since time.Time, active bool) {
	return parseRecord(r.stored.Data[keyOf(pod)], now)
}

func parseRecord(text string, now time.Time) (since time.Time, active bool) {
	since, err := time.Parse(time.RFC3339, text)
	return since, err == nil && now.Sub(since) < Period
}

// covers reports whether the replacement of a pod that is evicted now will be left as it is.
func (r Records) covers(pod *corev1.Pod, now time.Time) bool {
	since, active := r.Since(pod, now)
	return active && now.Sub(since) < renewAfter
}

// with returns the ConfigMap with a record for each pod's workload, and without those that have expired.
func (r Records) with(pods []*corev1.Pod, namespace string, now time.Time) *corev1.ConfigMap {
	next := r.stored.DeepCopy()
	next.Namespace, next.Name = namespace, ConfigMapName
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, formatAnnotation, format)
	if next.Data == nil {
		next.Data = map[string]string{}
	}
	maps.DeleteFunc(next.Data, func(_, text string) bool {
		_, active := parseRecord(text, now)
		return !active
	})
	for _, pod := range pods {
		key := keyOf(pod)
		if _, recorded := next.Data[key]; recorded || len(next.Data) < maxRecords {
			next.Data[key] = now.UTC().Format(time.RFC3339)
		}
	}
	return next
}
