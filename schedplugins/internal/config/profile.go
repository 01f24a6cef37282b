package config

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// Plugin declares one of Headroom's plugins.
type Plugin struct {
	Name string
	// Type is a nil pointer of the plugin's type. The interfaces that it implements say at which points it can run.
	Type fwk.Plugin
	// Weight multiplies its score; 0 means 1.
	Weight int32
	// RunsFirst lists the extension points at which it runs before the in-tree plugins.
	RunsFirst []Point
	// Required means that no profile can disable it.
	Required bool
	// FitsResources lists extended resources that it checks by itself, so that NodeResourcesFit must not.
	FitsResources []corev1.ResourceName
}

// Point is an extension point, named as in a KubeSchedulerConfiguration.
type Point string

// The points at which a plugin can run first.
const (
	QueueSort  Point = "queueSort"
	PreFilter  Point = "preFilter"
	PostFilter Point = "postFilter"
	Bind       Point = "bind"
)

const filterPoint Point = "filter"

// needs reports whether a plugin that is enabled at all must run at a point. Its other points read what its PreFilter
// stored, and only its Filter checks the resources that NodeResourcesFit is told to ignore.
func (p *Plugin) needs(point Point) bool {
	return point == PreFilter || point == filterPoint && len(p.FitsResources) > 0
}

// koordinatorPreBind is the plugin with which Koordinator (the project whose APIs and configuration files Headroom
// accepts) patches annotations onto a pod. Headroom sends them with the Binding.
const koordinatorPreBind = "DefaultPreBind"

const inTreeSort = "PrioritySort"

type extensionPoint struct {
	name        Point
	set         *configv1.PluginSet
	implemented func(fwk.Plugin) bool
}

func is[T fwk.Plugin](plugin fwk.Plugin) bool {
	_, ok := plugin.(T)
	return ok
}

func extensionPoints(p *configv1.Plugins) []extensionPoint {
	return []extensionPoint{
		{"multiPoint", &p.MultiPoint, is[fwk.Plugin]},
		{"preEnqueue", &p.PreEnqueue, is[fwk.PreEnqueuePlugin]},
		{QueueSort, &p.QueueSort, is[fwk.QueueSortPlugin]},
		{PreFilter, &p.PreFilter, is[fwk.PreFilterPlugin]},
		{filterPoint, &p.Filter, is[fwk.FilterPlugin]},
		{PostFilter, &p.PostFilter, is[fwk.PostFilterPlugin]},
		{"preScore", &p.PreScore, is[fwk.PreScorePlugin]},
		{"score", &p.Score, is[fwk.ScorePlugin]},
		{"reserve", &p.Reserve, is[fwk.ReservePlugin]},
		{"permit", &p.Permit, is[fwk.PermitPlugin]},
		{"preBind", &p.PreBind, is[fwk.PreBindPlugin]},
		{Bind, &p.Bind, is[fwk.BindPlugin]},
		{"postBind", &p.PostBind, is[fwk.PostBindPlugin]},
	}
}

func has(list []configv1.Plugin, name string) bool {
	return slices.ContainsFunc(list, func(p configv1.Plugin) bool { return p.Name == name })
}

func remove(list *[]configv1.Plugin, name string) bool {
	before := len(*list)
	*list = slices.DeleteFunc(*list, func(p configv1.Plugin) bool { return p.Name == name })
	return len(*list) < before
}

func disables(set *configv1.PluginSet, name string) bool {
	return has(set.Disabled, name) || has(set.Disabled, "*")
}

func (f *File) completeProfile(profile *configv1.KubeSchedulerProfile, plugins []Plugin, isInTree func(string) bool) error {
	if profile.Plugins == nil {
		profile.Plugins = &configv1.Plugins{}
	}
	known := func(name string) bool {
		return isInTree(name) || slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Name == name })
	}
	points := extensionPoints(profile.Plugins)
	for _, point := range points {
		if remove(&point.set.Enabled, koordinatorPreBind) {
			f.notice("%s is not needed: allocations are written with the binding", koordinatorPreBind)
		}
		for _, listed := range slices.Concat(point.set.Enabled, point.set.Disabled) {
			if listed.Name != "*" && listed.Name != koordinatorPreBind && !known(listed.Name) {
				return fmt.Errorf("plugins.%s: there is no plugin %q; check its spelling", point.name, listed.Name)
			}
		}
	}
	for i := range profile.PluginConfig {
		entry := &profile.PluginConfig[i]
		if !known(entry.Name) {
			return fmt.Errorf("pluginConfig[%d].name: there is no plugin %q; check its spelling", i, entry.Name)
		}
		if err := editArgs(entry, upgradeArgs); err != nil {
			return fmt.Errorf("pluginConfig[%d].args: %w", i, err)
		}
	}

	var ignoredByNodeResourcesFit []corev1.ResourceName
	inFront := map[Point]int{}
	for _, plugin := range plugins {
		if f.enable(plugin, points, inFront) {
			ignoredByNodeResourcesFit = append(ignoredByNodeResourcesFit, plugin.FitsResources...)
		}
	}
	// Koordinator's configurations disable PrioritySort for Coscheduling's QueueSort. Our Coscheduling has none.
	if sorting, multi := &profile.Plugins.QueueSort, &profile.Plugins.MultiPoint; len(sorting.Enabled) == 0 {
		*sorting = (configv1.PluginSet{})
		if disables(multi, inTreeSort) && !has(multi.Enabled, inTreeSort) {
			multi.Enabled = append(multi.Enabled, configv1.Plugin{Name: inTreeSort})
		}
	}
	return ignoreInFit(profile, ignoredByNodeResourcesFit)
}

// enable puts a plugin at every point that it implements, and returns false if the profile turns it off. inFront counts
// the plugins already put at the start of each point's list.
func (f *File) enable(plugin Plugin, points []extensionPoint, inFront map[Point]int) bool {
	multi, listed := points[0].set, false
	for _, point := range points {
		listed = listed || has(point.set.Enabled, plugin.Name)
		// Koordinator's plugins of the same names run at other points than ours.
		if !point.implemented(plugin.Type) && remove(&point.set.Enabled, plugin.Name) {
			f.notice("%s has nothing to do at %s", plugin.Name, point.name)
		}
		if plugin.Required && remove(&point.set.Disabled, plugin.Name) {
			f.notice("%s cannot be disabled", plugin.Name)
		}
	}
	if !listed && !plugin.Required && disables(multi, plugin.Name) {
		return false
	}
	if !has(multi.Enabled, plugin.Name) {
		multi.Enabled = append(multi.Enabled, configv1.Plugin{Name: plugin.Name, Weight: ptr.To(max(plugin.Weight, 1))})
	}
	for _, point := range points {
		if plugin.needs(point.name) && point.implemented(plugin.Type) && disables(point.set, plugin.Name) &&
			!has(point.set.Enabled, plugin.Name) {
			point.set.Enabled = append(point.set.Enabled, configv1.Plugin{Name: plugin.Name})
			f.notice("%s stays on at %s; to turn it off, disable it under multiPoint", plugin.Name, point.name)
		}
		// The framework runs first what is listed both at a point and under multiPoint.
		wanted := plugin.Required || !disables(point.set, plugin.Name)
		if wanted && slices.Contains(plugin.RunsFirst, point.name) && !has(point.set.Enabled, plugin.Name) {
			point.set.Enabled = slices.Insert(point.set.Enabled, inFront[point.name], configv1.Plugin{Name: plugin.Name})
			inFront[point.name]++
		}
	}
	return true
}

// fields is a plugin's arguments, by field name.
type fields map[string]json.RawMessage

func editArgs(entry *configv1.PluginConfig, edit func(fields) error) error {
	args := fields{}
	if len(entry.Args.Raw) > 0 {
		if err := json.Unmarshal(entry.Args.Raw, &args); err != nil {
			return fmt.Errorf("%.40s is not a map of fields", entry.Args.Raw)
		}
	}
	if err := edit(args); err != nil {
		return err
	}
	raw, err := json.Marshal(args)
	entry.Args = runtime.RawExtension{Raw: raw}
	return err
}

// upgradeArgs replaces a removed apiVersion with v1.
func upgradeArgs(args fields) error {
	var apiVersion string
	if json.Unmarshal(args["apiVersion"], &apiVersion) == nil && isRemovedAPIVersion(apiVersion) {
		args["apiVersion"] = json.RawMessage(`"` + versionV1 + `"`)
	}
	return nil
}

// ignoreInFit adds resources to the ignoredResources of NodeResourcesFit.
func ignoreInFit(profile *configv1.KubeSchedulerProfile, resources []corev1.ResourceName) error {
	const fit, field = "NodeResourcesFit", "ignoredResources"
	if len(resources) == 0 {
		return nil
	}
	i := slices.IndexFunc(profile.PluginConfig, func(c configv1.PluginConfig) bool { return c.Name == fit })
	if i < 0 {
		i = len(profile.PluginConfig)
		profile.PluginConfig = append(profile.PluginConfig, configv1.PluginConfig{Name: fit})
	}
	return editArgs(&profile.PluginConfig[i], func(args fields) (err error) {
		var ignored []corev1.ResourceName
		if given, ok := args[field]; ok && json.Unmarshal(given, &ignored) != nil {
			return fmt.Errorf("pluginConfig[%d].args.%s: %.40s is not a list of names", i, field, given)
		}
		ignored = append(ignored, resources...)
		slices.Sort(ignored)
		args[field], err = json.Marshal(slices.Compact(ignored))
		return err
	})
}
