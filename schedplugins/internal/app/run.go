package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-base/compatibility"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	stockapp "k8s.io/kubernetes/cmd/kube-scheduler/app"
	serverconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler"
	stockconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	stockplugins "k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/config"
)

func run(ctx context.Context, stock *options.Options, own settings) error {
	file, err := config.Load(stock.ConfigFile, declarations(), func(name string) bool { return stockplugins.NewInTreeRegistry()[name] != nil })
	if err != nil {
		return err
	}
	file.ClientConnection.Kubeconfig = cmp.Or(own.kubeconfig, file.ClientConnection.Kubeconfig)
	connection, err := clientcmd.BuildConfigFromFlags(stock.Master, file.ClientConnection.Kubeconfig)
	if err != nil {
		return fmt.Errorf("cannot find the API server: %w; outside a pod, pass --kubeconfig", err)
	}
	// Feature gates decide the defaults of the configuration, so the version is settled first.
	if err := matchServer(ctx, connection, stock); err != nil {
		return err
	}
	gates := stock.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
	// That gate's cycles add pods to a NodeInfo and keep its generation, on which cluster.Memo relies.
	if gates.Enabled(features.GenericWorkload) {
		return errors.New("--feature-gates: GenericWorkload is not supported, since pods of one group could be given the same CPUs; use a PodGroup of scheduling.sigs.k8s.io")
	}
	if err := logsapi.ValidateAndApply(stock.Logs, gates); err != nil {
		return err
	}
	// The stock code derives a named logger for every node that it filters, at about a twentieth of its CPU time.
	if stock.Logs.Verbosity == 0 {
		klog.EnableContextualLogging(false)
	}
	log := slog.New(logr.ToSlogHandler(klog.Background()))
	log.Info("starting koord-scheduler", "version", version.String(),
		"kubernetes", stock.ComponentGlobalsRegistry.EffectiveVersionFor(compatibility.DefaultKubeComponent).EmulationVersion().String())
	for _, notice := range file.Notices {
		log.Warn("notice: "+notice, "file", stock.ConfigFile)
	}

	completed, err := complete(ctx, stock, file)
	if err != nil {
		return err
	}
	shared, err := cluster.New(completed.KubeConfig, completed.InformerFactory)
	if err != nil {
		return err
	}
	shared.Namespace = completed.ComponentConfig.LeaderElection.ResourceNamespace
	completed.DynInformerFactory = shared.Factory(ctx)
	sched, err := newScheduler(ctx, stock, completed, shared)
	if err != nil {
		return err
	}
	if gates.Enabled(features.NominatedNodeNameForExpectation) {
		sched.FailureHandler = withdrawing(sched.FailureHandler)
	}
	sched.FailureHandler = inOrder(sched.FailureHandler)
	if err := shared.CheckServed(completed.Client.Discovery()); err != nil {
		return err
	}

	alive := func() error {
		if completed.LeaderElection == nil {
			return nil
		}
		return completed.LeaderElection.WatchDog.Check(nil)
	}
	defer daemon.ServeMetricsAndHealth(ctx, log, own.address, legacyregistry.Handler(), alive)()
	return stockapp.Run(ctx, completed, sched)
}

// complete does what the stock command does with a file, but starts from Headroom's defaults.
func complete(ctx context.Context, stock *options.Options, file *config.File) (*serverconfig.CompletedConfig, error) {
	encoded, err := file.JSON()
	if err != nil {
		return nil, err
	}
	defaulted := &stockconfig.KubeSchedulerConfiguration{}
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDecoder(), encoded, defaulted); err != nil {
		return nil, fmt.Errorf("%s: %w", stock.ConfigFile, err)
	}
	defaulted.APIVersion = file.APIVersion
	stock.ComponentConfig, stock.ConfigFile = defaulted, ""
	stock.ApplyDeprecated()
	stock.ApplyLeaderElectionTo(defaulted)
	if problems := stock.Validate(); len(problems) > 0 {
		return nil, fmt.Errorf("invalid configuration: %v", problems)
	}
	built, err := stock.Config(ctx)
	if err != nil {
		return nil, err
	}
	built.InformerFactory = cluster.NewInformerFactory(built.Client)
	completed := built.Complete()
	return &completed, nil
}

func newScheduler(ctx context.Context, stock *options.Options, c *serverconfig.CompletedConfig, shared *cluster.Cluster) (*scheduler.Scheduler, error) {
	registry := frameworkruntime.Registry{}
	for _, plugin := range plugins() {
		registry[plugin.Name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			return plugin.New(ctx, args, handle, shared)
		}
	}
	snapshot := schedulercache.NewEmptySnapshot()
	var profiles []stockconfig.KubeSchedulerProfile
	sched, err := scheduler.New(ctx, c.Client, c.InformerFactory, c.DynInformerFactory,
		func(name string) events.EventRecorderLogger { return c.EventBroadcaster.NewRecorder(name) },
		scheduler.WithComponentConfigVersion(c.ComponentConfig.APIVersion),
		scheduler.WithKubeConfig(c.KubeConfig),
		scheduler.WithProfiles(c.ComponentConfig.Profiles...),
		scheduler.WithPercentageOfNodesToScore(c.ComponentConfig.PercentageOfNodesToScore),
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithPodInitialBackoffSeconds(c.ComponentConfig.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(c.ComponentConfig.PodMaxBackoffSeconds),
		scheduler.WithPodMaxInUnschedulablePodsDuration(c.PodMaxInUnschedulablePodsDuration),
		scheduler.WithNodeInfoSnapshot(snapshot),
		scheduler.WithExtenders(c.ComponentConfig.Extenders...),
		scheduler.WithParallelism(c.ComponentConfig.Parallelism),
		scheduler.WithBuildFrameworkCapturer(func(profile stockconfig.KubeSchedulerProfile) { profiles = append(profiles, profile) }),
	)
	if err != nil {
		return nil, err
	}
	shared.Rehearse = rehearsal(sched, snapshot)
	return sched, options.LogOrWriteConfig(klog.FromContext(ctx), stock.WriteConfigTo, &c.ComponentConfig, profiles)
}
