package controller

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/apis/sloconfig"
)

// The format of the ConfigMap in which the last good configuration outlives the manager.
const (
	formatAnnotation = "headroom.dev/format"
	lastGoodFormat   = "1"
)

// Settings is the current configuration.
type Settings struct {
	loaded chan struct{}

	mu        sync.RWMutex
	config    *sloconfig.Config
	observers []func()
}

// NewSettings returns settings that block the controllers until AddSettings has loaded them.
func NewSettings() *Settings { return &Settings{loaded: make(chan struct{})} }

// Current returns nil until the configuration is loaded.
func (s *Settings) Current() *sloconfig.Config {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.config
}

func (s *Settings) observe(changed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observers = append(s.observers, changed)
}

// set reports whether the configuration changed.
func (s *Settings) set(config *sloconfig.Config) bool {
	s.mu.Lock()
	old, observers := s.config, slices.Clone(s.observers)
	s.config = config
	s.mu.Unlock()
	switch {
	case old == nil:
		close(s.loaded)
	case maps.Equal(old.Source(), config.Source()):
		return false
	default:
		for _, changed := range observers {
			changed()
		}
	}
	return true
}

type settingsLoader struct {
	*Env
	invalid *Warner
	valid   prometheus.Gauge
}

// AddSettings keeps env.Settings in step with slo-controller-config.
func AddSettings(env *Env) error {
	loader := &settingsLoader{Env: env, invalid: env.Warner("InvalidConfig"),
		valid: promauto.With(env.Metrics).NewGauge(prometheus.GaugeOpts{
			Name: "headroom_manager_config_valid",
			Help: "0 while the leader uses the last good value of some key of slo-controller-config.",
		})}
	loader.valid.Set(1)
	load := RequestFor(sloconfig.ConfigMapName)
	return builder.ControllerManagedBy(env.Manager).Named("config").
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
			if name := object.GetName(); name != sloconfig.ConfigMapName && name != sloconfig.LastGoodName {
				return nil
			}
			return []reconcile.Request{load}
		})).
		WatchesRawSource(Once(sloconfig.ConfigMapName)).
		Complete(loader)
}

func (l *settingsLoader) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	api := l.Manager.GetClient()
	var written, saved corev1.ConfigMap
	for name, into := range map[string]*corev1.ConfigMap{sloconfig.ConfigMapName: &written, sloconfig.LastGoodName: &saved} {
		if err := api.Get(ctx, client.ObjectKey{Namespace: l.Namespace, Name: name}, into); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	var lastGood map[string]string
	if current := l.Settings.Current(); current != nil {
		lastGood = current.Source()
	} else if saved.Annotations[formatAnnotation] == lastGoodFormat {
		lastGood = saved.Data
	}

	config, errs := sloconfig.ParseConfigMap(&written, lastGood)
	if len(errs) > 0 {
		l.valid.Set(0)
		l.invalid.Set(sloconfig.ConfigMapName, &written,
			"The last good value stays in force, or the default if there was none: "+sloconfig.Describe(errs))
	} else {
		l.valid.Set(1)
		l.invalid.Set(sloconfig.ConfigMapName, nil, "")
	}
	if l.Settings.set(config) {
		l.Log.Info("configuration in force", "keys", slices.Sorted(maps.Keys(config.Source())), "warnings", config.Warnings())
	}

	if maps.Equal(saved.Data, config.Source()) {
		return reconcile.Result{}, nil
	}
	saved.Namespace, saved.Name, saved.Data = l.Namespace, sloconfig.LastGoodName, maps.Clone(config.Source())
	metav1.SetMetaDataAnnotation(&saved.ObjectMeta, formatAnnotation, lastGoodFormat)
	if saved.ResourceVersion == "" {
		return RetryStale(api.Create(ctx, &saved))
	}
	return RetryStale(api.Update(ctx, &saved))
}
