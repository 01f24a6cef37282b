package webhook

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/manager/internal/quotas"
)

const (
	// pendingTimeout is the API server's request timeout. A write that has not shown up by then has failed.
	pendingTimeout = time.Minute
	// maxPendingReads is how many quotas are read one by one, before a list is the cheaper way.
	maxPendingReads = 16
)

// quotaValidator checks a write of an ElasticQuota against the other quotas.
//
// It reads them from the informer's cache, which lags behind the API server. So that the lag lets nothing
// invalid in, it remembers the writes that it has allowed, and reads those quotas from the API server until
// the cache shows them. So that the lag refuses nothing valid, it confirms each refusal with a fresh list.
//
// It cannot see a write that another replica allowed a moment ago, or one that is still in flight.
// The scheduler validates the stored tree again, and reports in each quota's condition Valid.
type quotaValidator struct {
	cache, apiServer client.Reader

	mu      sync.Mutex
	pending map[types.NamespacedName]pendingWrite
}

// pendingWrite is a write that was allowed, and that the cache does not show yet.
type pendingWrite struct {
	uid types.UID
	// oldVersion is the resource version that it replaces, and empty for a creation.
	oldVersion string
	deletion   bool
	allowed    time.Time
}

// isIn reports whether the cached quota, nil if there is none, is at least as new as the write.
// If another write got in first, this one conflicts and is admitted again.
func (w pendingWrite) isIn(cached *sigs.ElasticQuota) bool {
	switch {
	case cached == nil:
		return w.deletion
	case w.deletion || cached.UID != w.uid:
		return false
	case w.oldVersion == "":
		return true
	}
	order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, w.oldVersion)
	return err == nil && order > 0
}

func newQuotaValidator(cache, apiServer client.Reader) *quotaValidator {
	return &quotaValidator{cache: cache, apiServer: apiServer, pending: map[types.NamespacedName]pendingWrite{}}
}

func (v *quotaValidator) validate(ctx context.Context, r review[sigs.ElasticQuota], now time.Time) (warnings []string, err error) {
	deletion := r.Operation == admissionv1.Delete
	findPod := sync.OnceValues(func() (string, error) { return v.findPod(ctx, r.object.Name) })
	check := func(all []sigs.ElasticQuota) error {
		tree := quotas.TreeWithout(r.object, all)
		if deletion {
			return tree.CheckDelete(r.object, findPod)
		}
		return tree.CheckWrite(r.old, r.object, findPod)
	}
	if !deletion {
		warnings = quotas.Warnings(r.object)
	}

	if all, ok := v.readThroughCache(ctx, now); !ok || check(all) != nil {
		var fresh sigs.ElasticQuotaList
		if err := v.apiServer.List(ctx, &fresh); err != nil {
			warnings = append(warnings, "this was not checked against the other quotas, which could not be listed: "+err.Error())
		} else if err := check(fresh.Items); err != nil {
			return warnings, err
		}
	}

	if !ptr.Deref(r.DryRun, false) {
		write := pendingWrite{uid: r.object.UID, deletion: deletion, allowed: now}
		if r.old != nil {
			write.oldVersion = r.old.ResourceVersion
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.pending[client.ObjectKeyFromObject(r.object)] = write
	}
	return warnings, nil
}

// readThroughCache returns the cached quotas, with a fresh copy of each that has a pending write.
// ok is false if they have to be listed instead.
func (v *quotaValidator) readThroughCache(ctx context.Context, now time.Time) (all []sigs.ElasticQuota, ok bool) {
	// The lock covers the list, so that no other request drops a write that this list is too old to show.
	v.mu.Lock()
	var cached sigs.ElasticQuotaList
	err := v.cache.List(ctx, &cached, client.UnsafeDisableDeepCopy)
	byKey := make(map[types.NamespacedName]*sigs.ElasticQuota, len(cached.Items))
	for i := range cached.Items {
		byKey[client.ObjectKeyFromObject(&cached.Items[i])] = &cached.Items[i]
	}
	maps.DeleteFunc(v.pending, func(key types.NamespacedName, write pendingWrite) bool {
		return now.Sub(write.allowed) > pendingTimeout || (err == nil && write.isIn(byKey[key]))
	})
	stale := slices.Collect(maps.Keys(v.pending))
	v.mu.Unlock()
	if err != nil || len(stale) > maxPendingReads {
		return nil, false
	}

	for _, key := range stale {
		byKey[key] = &sigs.ElasticQuota{}
		if err := v.apiServer.Get(ctx, key, byKey[key]); apierrors.IsNotFound(err) {
			delete(byKey, key)
		} else if err != nil {
			return nil, false
		}
	}
	for _, quota := range byKey {
		all = append(all, *quota)
	}
	return all, true
}

// findPod names a pod that has a quota in its label and has not ended, or returns "".
func (v *quotaValidator) findPod(ctx context.Context, quota string) (string, error) {
	if len(quota) > validation.LabelValueMaxLength {
		return "", nil
	}
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	err := v.apiServer.List(ctx, pods,
		client.MatchingLabels{extension.LabelQuotaName: quota},
		client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie(kube.PodsNotEnded)})
	if len(pods.Items) == 0 {
		return "", err
	}
	return pods.Items[0].Namespace + "/" + pods.Items[0].Name, nil
}
