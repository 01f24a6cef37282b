package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/manager/internal/certs"
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/gpus"
	"headroom.dev/headroom/manager/internal/profile"
	"headroom.dev/headroom/manager/internal/quotagate"
)

// registrar keeps the certificate fresh and the two webhook configurations in step with the profiles and quotas.
type registrar struct {
	*controller.Env
	options Options
	invalid *controller.Warner
	// sawPlaceholder means that koord-scheduler has held room since this manager began to lead.
	sawPlaceholder *atomic.Bool
}

func addRegistrar(env *controller.Env, options Options) error {
	sawPlaceholder := &atomic.Bool{}
	everything := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{controller.RequestFor(ConfigurationName)}
	})
	return quotagate.WatchLimits(env, builder.ControllerManagedBy(env.Manager).Named("webhooks"), everything).
		WatchesRawSource(controller.Once(ConfigurationName)).
		Watches(&corev1.Secret{}, everything).
		Watches(&config.ClusterColocationProfile{}, everything).
		Watches(&admissionv1.MutatingWebhookConfiguration{}, everything).
		Watches(&admissionv1.ValidatingWebhookConfiguration{}, everything).
		Watches(&corev1.Node{}, everything, builder.WithPredicates(predicate.Funcs{
			CreateFunc: func(e event.CreateEvent) bool { return needsBindingCheck(e.Object) },
			UpdateFunc: func(e event.UpdateEvent) bool {
				return needsBindingCheck(e.ObjectOld) != needsBindingCheck(e.ObjectNew)
			},
		})).
		Watches(&corev1.Pod{}, everything, builder.WithPredicates(firstPlaceholder(sawPlaceholder))).
		Complete(&registrar{env, options, env.Warner("InvalidProfile"), sawPlaceholder})
}

// needsBindingCheck reports whether a scheduler could overfill a node, or put two pods on one of its GPUs.
func needsBindingCheck(node client.Object) bool {
	return overcommits(node) || gpus.HasDevicePlugin(node.(*corev1.Node))
}

// overcommits reports whether a node's allocatable differs from its kubelet's: lent resources, or amplified ones.
func overcommits(node metav1.Object) bool {
	annotations := node.GetAnnotations()
	return annotations[extension.AnnotationLending] != "" || annotations[extension.AnnotationRawAllocatable] != ""
}

func (r *registrar) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	api := r.Manager.GetClient()
	now := time.Now()
	var due time.Time
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: SecretName}}
	var trustedBefore []byte
	_, err := controllerutil.CreateOrUpdate(ctx, api, secret, func() (err error) {
		trustedBefore = certs.Set(secret.Data).Trusted()
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotationLeaderAddress, r.options.PeerAddress)
		secret.Data, due, err = certs.Set(secret.Data).Renew(r.options.Endpoint.host(), r.options.CertificatePeriod, now)
		return err
	})
	if err != nil {
		return controller.RetryStale(fmt.Errorf("storing the certificate (the install manifest creates the empty Secret): %w", err))
	}
	if !bytes.Equal(trustedBefore, certs.Set(secret.Data).Trusted()) {
		r.Log.Info("renewed the webhook certificate", "next", due)
	}

	var profiles config.ClusterColocationProfileList
	var nodes corev1.NodeList
	if err := errors.Join(api.List(ctx, &profiles), api.List(ctx, &nodes, client.UnsafeDisableDeepCopy)); err != nil {
		return reconcile.Result{}, err
	}
	limits, err := quotagate.ReadLimits(ctx, r.Env)
	if err != nil {
		return reconcile.Result{}, err
	}
	wanted := registration{r.options, r.Namespace, certs.Set(secret.Data).Trusted(), keyOf(secret), limits}
	checkBindings := slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return needsBindingCheck(&n) })
	mutating, validating := &admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{}
	if err := errors.Join(
		register(ctx, api, mutating, &mutating.Webhooks, wanted.mutating(r.selecting(profiles.Items))),
		register(ctx, api, validating, &validating.Webhooks, wanted.validating(checkBindings || r.sawPlaceholder.Load())),
	); err != nil {
		return controller.RetryStale(err)
	}
	return reconcile.Result{RequeueAfter: due.Sub(now)}, nil
}

// selecting reports the profiles that are invalid, and returns in order those whose selectors the API server will take.
func (r *registrar) selecting(profiles []config.ClusterColocationProfile) []config.ClusterColocationProfile {
	for i := range profiles {
		r.invalid.Set(profiles[i].Name, &profiles[i], sloconfig.Describe(profile.Validate(&profiles[i])))
	}
	slices.SortFunc(profiles, func(a, b config.ClusterColocationProfile) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(profiles, func(p config.ClusterColocationProfile) bool { return len(profile.ValidateSelectors(&p)) > 0 })
}

// register sets *hooks, a field of configuration, to wanted and stores that.
func register[Hook admissionv1.MutatingWebhook | admissionv1.ValidatingWebhook](
	ctx context.Context, api client.Client, configuration client.Object, hooks *[]Hook, wanted []Hook,
) error {
	configuration.SetName(ConfigurationName)
	_, err := controllerutil.CreateOrUpdate(ctx, api, configuration, func() error {
		keepAKSRequirements(namespaceSelectors(wanted), namespaceSelectors(*hooks))
		*hooks = wanted
		return nil
	})
	if err != nil {
		return fmt.Errorf("registering webhooks (the install manifest creates the empty configurations): %w", err)
	}
	return nil
}
