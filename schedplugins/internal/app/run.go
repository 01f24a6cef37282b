package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/compatibility"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/config"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

func run(ctx context.Context, flags *upstream.Options, extra extraFlags) error {
	file, err := config.Load(flags.ConfigFile, declarations(), upstream.IsInTree)
	if err != nil {
		return err
	}
	file.ClientConnection.Kubeconfig = cmp.Or(extra.kubeconfig, file.ClientConnection.Kubeconfig)
	connection, err := clientcmd.BuildConfigFromFlags(flags.Master, file.ClientConnection.Kubeconfig)
	if err != nil {
		return fmt.Errorf("cannot find the API server: %w; outside a pod, pass --kubeconfig", err)
	}
	// Feature gates decide the configuration's defaults, and depend on the emulated Kubernetes version. So that version
	// is chosen first.
	if err := matchServer(ctx, connection, flags); err != nil {
		return err
	}
	gates := flags.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
	turnedOff, err := upstream.TurnOffPodGroupCycle(utilfeature.DefaultMutableFeatureGate)
	if err != nil {
		return err
	}
	if err := logsapi.ValidateAndApply(flags.Logs, gates); err != nil {
		return err
	}
	// kube-scheduler derives a named logger for every node that it filters, at about 5% of its CPU time.
	if flags.Logs.Verbosity == 0 {
		klog.EnableContextualLogging(false)
	}
	log := slog.New(logr.ToSlogHandler(klog.Background()))
	log.Info("starting koord-scheduler", "version", version.String(),
		"kubernetes", flags.ComponentGlobalsRegistry.EffectiveVersionFor(compatibility.DefaultKubeComponent).EmulationVersion().String())
	if len(turnedOff) > 0 {
		log.Warn("notice: these feature gates have no effect: Coscheduling schedules PodGroups of scheduling.k8s.io without them",
			"gates", turnedOff)
	}
	for _, notice := range file.Notices {
		log.Warn("notice: "+notice, "file", flags.ConfigFile)
	}

	encoded, err := file.JSON()
	if err != nil {
		return err
	}
	completed, err := upstream.Complete(ctx, flags, file.APIVersion, encoded)
	if err != nil {
		return err
	}
	clusterState, err := cluster.New(log, completed.KubeConfig, completed.InformerFactory)
	if err != nil {
		return err
	}
	clusterState.Namespace = completed.ComponentConfig.LeaderElection.ResourceNamespace
	clusterState.Scheduler, err = upstream.NewScheduler(ctx, completed, registry(clusterState), clusterState.Informers())
	if err != nil {
		return err
	}
	if err := clusterState.Scheduler.LogOrWriteConfig(ctx, flags.WriteConfigTo); err != nil {
		return err
	}
	if err := clusterState.CheckServed(completed.Client.Discovery()); err != nil {
		return err
	}

	alive := func() error {
		if completed.LeaderElection == nil {
			return nil
		}
		return completed.LeaderElection.WatchDog.Check(nil)
	}
	defer daemon.ServeMetricsAndHealth(ctx, log, extra.address, legacyregistry.Handler(), alive)()
	return clusterState.Scheduler.Run(ctx)
}
