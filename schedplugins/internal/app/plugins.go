package app

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/config"
	"headroom.dev/headroom/schedplugins/internal/plugins/allocate"
	"headroom.dev/headroom/schedplugins/internal/plugins/batchfit"
	"headroom.dev/headroom/schedplugins/internal/plugins/binder"
	"headroom.dev/headroom/schedplugins/internal/plugins/coscheduling"
	"headroom.dev/headroom/schedplugins/internal/plugins/deallocate"
	"headroom.dev/headroom/schedplugins/internal/plugins/elasticquota"
	"headroom.dev/headroom/schedplugins/internal/plugins/interferenceaware"
	"headroom.dev/headroom/schedplugins/internal/plugins/loadaware"
	"headroom.dev/headroom/schedplugins/internal/plugins/placeholders"
	"headroom.dev/headroom/schedplugins/internal/plugins/reservationaware"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// plugins lists Headroom's plugins in the order in which they run, which is after the in-tree ones except where
// RunsFirst says otherwise. Every profile has them all unless it disables some.
//
// Coscheduling runs first at PreFilter because it lists the pods of a gang (pods that must start together) in
// cycle.CommonState, and ElasticQuota checks that list.
func plugins() []plugin {
	return []plugin{
		declare(deallocate.New, config.Plugin{Name: deallocate.Name, RunsFirst: []config.Point{config.PostFilter}}),
		declare(reservationaware.New, config.Plugin{Name: reservationaware.Name}),
		declare(coscheduling.New,
			config.Plugin{Name: coscheduling.Name, RunsFirst: []config.Point{config.PreFilter, config.PostFilter}}),
		declare(elasticquota.New, config.Plugin{Name: elasticquota.Name, RunsFirst: []config.Point{config.PostFilter}}),
		declare(batchfit.New, config.Plugin{Name: batchfit.Name}),
		declare(loadaware.New, config.Plugin{Name: loadaware.Name}),
		declare(interferenceaware.New, config.Plugin{Name: interferenceaware.Name, Weight: 2}),
		declare(allocate.NewNUMA, config.Plugin{Name: allocate.NUMAName}),
		declare(allocate.NewDevices, config.Plugin{Name: allocate.DevicesName, FitsResources: extension.DeviceResources()}),
		declare(placeholders.New, config.Plugin{Name: placeholders.Name, Required: true}),
		declare(binder.New, config.Plugin{Name: binder.Name, RunsFirst: []config.Point{config.Bind}, Required: true}),
	}
}

type plugin struct {
	config.Plugin
	New func(context.Context, runtime.Object, fwk.Handle, *cluster.Cluster) (fwk.Plugin, error)
}

// declare pairs a plugin's constructor with its entry for the configuration. The extension points at which the plugin
// can run follow from the interfaces that the constructor's result implements.
func declare[P fwk.Plugin](
	build func(context.Context, runtime.Object, fwk.Handle, *cluster.Cluster) (P, error), declared config.Plugin,
) plugin {
	var none P
	declared.Type = none
	return plugin{declared, func(ctx context.Context, args runtime.Object, handle fwk.Handle,
		clusterState *cluster.Cluster) (fwk.Plugin, error) {
		return build(ctx, args, handle, clusterState)
	}}
}

func declarations() (declared []config.Plugin) {
	for _, plugin := range plugins() {
		declared = append(declared, plugin.Plugin)
	}
	return declared
}

func registry(clusterState *cluster.Cluster) upstream.Registry {
	registry := upstream.Registry{}
	for _, plugin := range plugins() {
		registry[plugin.Name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			return plugin.New(ctx, args, handle, clusterState)
		}
	}
	return registry
}
