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
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/podquota"
	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/podstate"
	"headroom.dev/headroom/schedplugins/internal/quota"
)

// controller passes ElasticQuotas and nodes to the quota.Tree, and writes the quotas' status. All profiles share one.
type controller struct {
	pods *podstate.Cache
	args args.Once[Args]

	// objects is the ElasticQuotas by name, then by namespace. Names should be unique, but the webhook that checks that
	// fails open. This field and the next are used only inside pods.WithQuotas, whose lock guards them.
	objects map[string]map[string]*parsedQuota
	// objectChanges counts the informer's events for ElasticQuotas.
	objectChanges uint64
}

// parsedQuota is an ElasticQuota without its status.
type parsedQuota struct {
	spec quota.Spec
	// precedence decides between quotas of one name.
	precedence podquota.Precedence
	invalid    string // why the object is invalid, or ""
}

func parse(object *sigs.ElasticQuota) *parsedQuota {
	settings, err := extension.ReadQuotaSettings(object.Labels, object.Annotations)
	parsed := &parsedQuota{
		precedence: podquota.Precedence{Created: object.CreationTimestamp.Time, Namespace: object.Namespace},
		spec: quota.Spec{
			Name:        object.Name,
			Namespace:   object.Namespace,
			Parent:      settings.Parent,
			IsParent:    settings.IsParent,
			Lends:       settings.Lends,
			Min:         extension.QuotaLimits(object.Spec.Min),
			Max:         extension.QuotaLimits(object.Spec.Max),
			Weight:      extension.QuotaLimits(settings.Weight),
			Namespaces:  settings.Namespaces,
			Nodes:       settings.Nodes,
			SharesNodes: settings.SharesNodes,
		},
	}
	if err = errors.Join(err, object.Spec.Check()); err != nil {
		parsed.invalid = err.Error()
	}
	return parsed
}

func newController(handle fwk.Handle, clusterState *cluster.Cluster) (*controller, error) {
	pods, err := podstate.Singleton(clusterState, handle)
	if err != nil {
		return nil, err
	}
	c := &controller{pods: pods, objects: map[string]map[string]*parsedQuota{}}
	resource := sigs.GroupVersion.WithResource("elasticquotas")
	watched, err := cluster.Watch(clusterState, resource, cluster.Unchanged[*sigs.ElasticQuota], c.setQuota)
	if err != nil {
		return nil, err
	}
	status := &cluster.StatusWriter[*sigs.ElasticQuota]{Watched: watched, Changes: c.changes, Desired: c.statuses}
	clusterState.WhenLeading(status.Run)
	clusterState.WhenLeading(func(ctx context.Context) {
		wait.UntilWithContext(ctx, func(ctx context.Context) { c.createBuiltIns(ctx, watched) }, time.Minute)
	})
	nodes := handle.SharedInformerFactory().Core().V1().Nodes().Informer()
	return c, cluster.OnChange(clusterState, nodes, c.setNode, c.removeNode)
}

func (c *controller) applyArgs(tree *quota.Tree) {
	a := c.args.Value
	tree.Options = quota.Options{
		MaxOnly:             !a.EnableRuntimeQuota,
		KeepMins:            !a.EnableMinQuotaScale,
		ProtectDefaultQuota: a.DisableDefaultQuotaPreemption,
	}
	c.updateTree(tree, extension.DefaultQuota)
	c.updateTree(tree, extension.SystemQuota)
}

func (c *controller) setNode(node *corev1.Node) {
	allocatable := extension.QuotaOffer(node.Status.Allocatable)
	c.pods.WithQuotas(func(tree *quota.Tree) { tree.SetNode(node.Name, node.Labels, allocatable) })
}

func (c *controller) removeNode(node *corev1.Node) {
	c.pods.WithQuotas(func(tree *quota.Tree) { tree.RemoveNode(node.Name) })
}

// effective returns the quota that is in force among those of one name, or nil. That is the oldest or, for the name of
// a built-in quota (root, default or system), the one in quotaGroupNamespace.
func (c *controller) effective(name string) *parsedQuota {
	sameName := c.objects[name]
	if extension.BuiltInQuota(name) || len(sameName) == 0 {
		return sameName[c.args.Value.QuotaGroupNamespace]
	}
	return slices.MinFunc(slices.Collect(maps.Values(sameName)), func(a, b *parsedQuota) int {
		return a.precedence.Compare(b.precedence)
	})
}

// setQuota is given nil for a quota that has been deleted.
func (c *controller) setQuota(key string, object *sigs.ElasticQuota) {
	namespace, name, _ := cache.SplitMetaNamespaceKey(key)
	c.pods.WithQuotas(func(tree *quota.Tree) {
		c.objectChanges++
		before, sameName := c.effective(name), c.objects[name]
		switch {
		case object != nil && sameName == nil:
			c.objects[name] = map[string]*parsedQuota{namespace: parse(object)}
		case object != nil:
			sameName[namespace] = parse(object)
		default:
			delete(sameName, namespace)
			if len(sameName) == 0 {
				delete(c.objects, name)
			}
		}
		// Most updates are the scheduler's own, of the status.
		if !reflect.DeepEqual(before, c.effective(name)) {
			c.updateTree(tree, name)
		}
	})
}

// updateTree gives the tree the effective quota of a name.
func (c *controller) updateTree(tree *quota.Tree, name string) {
	switch parsed := c.effective(name); {
	case parsed != nil:
		tree.SetQuota(parsed.spec)
	case extension.BuiltInQuota(name):
		tree.SetQuota(quota.Spec{Name: name, Max: extension.QuotaLimits(c.builtInMax(name))})
	default:
		tree.RemoveQuota(name)
	}
}

func (c *controller) builtInMax(name string) corev1.ResourceList {
	switch name {
	case extension.DefaultQuota:
		return c.args.Value.DefaultQuotaGroupMax
	case extension.SystemQuota:
		return c.args.Value.SystemQuotaGroupMax
	default:
		return nil
	}
}

// createBuiltIns creates the objects of the root, default and system quotas, so that their status can be read.
func (c *controller) createBuiltIns(ctx context.Context, quotas *cluster.Watched[*sigs.ElasticQuota]) {
	for _, name := range []string{extension.RootQuota, extension.DefaultQuota, extension.SystemQuota} {
		object := &sigs.ElasticQuota{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: c.args.Value.QuotaGroupNamespace,
				Name:      name,
				Labels:    map[string]string{extension.LabelQuotaIsParent: fmt.Sprint(name == extension.RootQuota)},
			},
			Spec: sigs.ElasticQuotaSpec{Max: c.builtInMax(name)},
		}
		if _, exists, _ := quotas.Store.Get(object); exists {
			continue
		}
		_, err := quotas.Client.In(object.Namespace).Create(ctx, object, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			klog.FromContext(ctx).Error(err, "Cannot create a built-in quota; it is in force all the same", "quota",
				klog.KObj(object))
		}
	}
}
