package elasticquota

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/podquota"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/quota"
)

const resource = "elasticquotas"

// objects is the ElasticQuotas as they were written. With the manager down, nothing has checked them.
type objects struct {
	// byName holds each name's objects by namespace. The oldest is in force.
	byName  map[string]map[string]*written
	changes uint64
}

type written struct {
	spec  quota.Spec
	twin  podquota.Twin
	fault string
}

func read(object *sigs.ElasticQuota) *written {
	terms, err := extension.ReadQuotaTerms(object.Labels, object.Annotations)
	w := &written{twin: podquota.Twin{Created: object.CreationTimestamp.Time, Namespace: object.Namespace}, spec: quota.Spec{
		Name: object.Name, Namespace: object.Namespace, Parent: terms.Parent, IsParent: terms.IsParent, Lends: terms.Lends,
		Min: extension.QuotaLimits(object.Spec.Min), Max: extension.QuotaLimits(object.Spec.Max), Weight: extension.QuotaLimits(terms.Weight),
		Namespaces: terms.Namespaces, Nodes: terms.Nodes, SharesNodes: terms.SharesNodes,
	}}
	if err = errors.Join(err, object.Spec.Check()); err != nil {
		w.fault = err.Error()
	}
	return w
}

// inForce returns nil if no object of this name counts.
func (l *ledger) inForce(name string) *written {
	rivals := l.objects.byName[name]
	if extension.BuiltInQuota(name) || len(rivals) == 0 {
		return rivals[l.args.Value.QuotaGroupNamespace]
	}
	return slices.MinFunc(slices.Collect(maps.Values(rivals)), func(a, b *written) int { return a.twin.Compare(b.twin) })
}

func (l *ledger) watchQuotas(shared *cluster.Cluster) error {
	store, err := cluster.Watch(shared, cluster.Source[*sigs.ElasticQuota, *sigs.ElasticQuota]{
		Resource: sigs.GroupVersion.WithResource(resource), AddToScheme: sigs.AddToScheme, Object: &sigs.ElasticQuota{},
		Keep:  func(object *sigs.ElasticQuota) *sigs.ElasticQuota { return object },
		Apply: l.apply,
	})
	if err != nil {
		return err
	}
	client, err := shared.RESTClient(sigs.GroupVersion, sigs.AddToScheme)
	if err != nil {
		return err
	}
	shared.WhenLeading((&cluster.Publisher[*sigs.ElasticQuota]{Client: client, Resource: resource, Store: store, Changes: l.changes, Wanted: l.statuses}).Run)
	shared.WhenLeading(func(ctx context.Context) {
		wait.UntilWithContext(ctx, func(ctx context.Context) { l.createBuiltIns(ctx, client, store) }, time.Minute)
	})
	return nil
}

func (l *ledger) apply(key string, object *sigs.ElasticQuota) {
	namespace, name, _ := cache.SplitMetaNamespaceKey(key)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.objects.changes++
	before, rivals := l.inForce(name), l.objects.byName[name]
	switch {
	case object != nil && rivals == nil:
		l.objects.byName[name] = map[string]*written{namespace: read(object)}
	case object != nil:
		rivals[namespace] = read(object)
	default:
		if delete(rivals, namespace); len(rivals) == 0 {
			delete(l.objects.byName, name)
		}
	}
	// Most updates are the scheduler's own, of the status.
	if !reflect.DeepEqual(before, l.inForce(name)) {
		l.settle(name)
	}
}

// settle gives the tree the quota that is in force under a name.
func (l *ledger) settle(name string) {
	switch w := l.inForce(name); {
	case w != nil:
		l.tree.SetQuota(w.spec)
	case extension.BuiltInQuota(name):
		l.tree.SetQuota(quota.Spec{Name: name, Max: extension.QuotaLimits(l.builtInMax(name))})
	default:
		l.tree.RemoveQuota(name)
	}
}

func (l *ledger) builtInMax(name string) corev1.ResourceList {
	return map[string]corev1.ResourceList{extension.DefaultQuota: l.args.Value.DefaultQuotaGroupMax, extension.SystemQuota: l.args.Value.SystemQuotaGroupMax}[name]
}

func (l *ledger) createBuiltIns(ctx context.Context, client rest.Interface, store cache.Store) {
	for _, name := range []string{extension.RootQuota, extension.DefaultQuota, extension.SystemQuota} {
		object := &sigs.ElasticQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: l.args.Value.QuotaGroupNamespace, Name: name, Labels: map[string]string{
				extension.LabelQuotaIsParent: fmt.Sprint(name == extension.RootQuota)}},
			Spec: sigs.ElasticQuotaSpec{Max: l.builtInMax(name)},
		}
		if _, exists, _ := store.Get(object); exists {
			continue
		}
		if err := client.Post().Namespace(object.Namespace).Resource(resource).Body(object).Do(ctx).Error(); err != nil && !apierrors.IsAlreadyExists(err) {
			klog.FromContext(ctx).Error(err, "Cannot create a built-in quota; it is in force all the same", "quota", klog.KObj(object))
		}
	}
}
