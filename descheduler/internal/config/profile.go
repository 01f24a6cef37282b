package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/strictjson"
)

// Profile is a set of policies for some nodes and hours. A policy that is nil is off.
type Profile struct {
	Name         string   `json:"name"`
	NodeSelector Selector `json:"nodeSelector,omitzero"`
	TimeWindows  Windows  `json:"timeWindows,omitempty"`

	LowNodeLoad     *LowNodeLoad     `json:"LowNodeLoad,omitempty"`
	PodLifeTime     *PodLifeTime     `json:"PodLifeTime,omitempty"`
	Antagonists     *Antagonists     `json:"RemoveAntagonists,omitempty"`
	FailedPods      *FailedPods      `json:"RemoveFailedPods,omitempty"`
	TooManyRestarts *TooManyRestarts `json:"RemovePodsHavingTooManyRestarts,omitempty"`
	NodeTaints      *NodeTaints      `json:"RemovePodsViolatingNodeTaints,omitempty"`
	NodeAffinity    *NodeAffinity    `json:"RemovePodsViolatingNodeAffinity,omitempty"`
}

// The plugins' names.
const (
	NameLowNodeLoad     = "LowNodeLoad"
	NamePodLifeTime     = "PodLifeTime"
	NameAntagonists     = "RemoveAntagonists"
	NameFailedPods      = "RemoveFailedPods"
	NameTooManyRestarts = "RemovePodsHavingTooManyRestarts"
	NameNodeTaints      = "RemovePodsViolatingNodeTaints"
	NameNodeAffinity    = "RemovePodsViolatingNodeAffinity"

	nameMigration = "MigrationController"
)

// ActsOnNotReadyNodes reports whether a policy judges a pod by its own state, which needs no report from its node.
// The policies for taints and affinity do not: Kubernetes taints a node that is not Ready, and evicts as its pods tolerate.
func ActsOnNotReadyNodes(policy string) bool {
	return policy == NamePodLifeTime || policy == NameFailedPods || policy == NameTooManyRestarts
}

// arguments are one plugin's. complete checks them and works out what follows from them.
type arguments interface {
	kind() string
	complete(*Config) error
}

// Meta lets arguments state their apiVersion and kind.
type Meta struct {
	metav1.TypeMeta `json:",inline"`
}

func (m *Meta) kind() string { return m.Kind }

// enable switches a policy on with its defaults, or returns nil if there is none of that name.
func (p *Profile) enable(name string) arguments {
	switch name {
	case NameLowNodeLoad:
		p.LowNodeLoad = defaultLowNodeLoad()
		return p.LowNodeLoad
	case NamePodLifeTime:
		p.PodLifeTime = &PodLifeTime{}
		return p.PodLifeTime
	case NameAntagonists:
		p.Antagonists = defaultAntagonists()
		return p.Antagonists
	case NameFailedPods:
		p.FailedPods = &FailedPods{MinPodLifetimeSeconds: 3600}
		return p.FailedPods
	case NameTooManyRestarts:
		p.TooManyRestarts = &TooManyRestarts{}
		return p.TooManyRestarts
	case NameNodeTaints:
		p.NodeTaints = &NodeTaints{}
		return p.NodeTaints
	case NameNodeAffinity:
		p.NodeAffinity = &NodeAffinity{}
		return p.NodeAffinity
	default:
		return nil
	}
}

func unsupported(name string) error {
	switch name {
	case "LowNodeUtilization":
		return fmt.Errorf("%s is not supported; %s does the same on measured use", name, NameLowNodeLoad)
	case "DefaultEvictor":
		return fmt.Errorf("%s is not supported; use %s, whose defaultJobMode can be EvictDirectly", name, nameMigration)
	case "HighNodeUtilization", "RemoveDuplicates",
		"RemovePodsViolatingInterPodAntiAffinity", "RemovePodsViolatingTopologySpreadConstraint":
		return fmt.Errorf("%s is not supported; run the Kubernetes descheduler for it", name)
	default:
		return fmt.Errorf("%.60q is not supported here; the policies are %s", name, strings.Join([]string{
			NameLowNodeLoad, NamePodLifeTime, NameAntagonists, NameFailedPods,
			NameTooManyRestarts, NameNodeTaints, NameNodeAffinity}, ", "))
	}
}

// canonical resolves LowNodeLoad's other name.
func canonical(name string) string {
	if name == "NodeUtilizationThreshold" {
		return NameLowNodeLoad
	}
	return name
}

type writtenProfile struct {
	Name         string   `json:"name"`
	NodeSelector Selector `json:"nodeSelector"`
	TimeWindows  Windows  `json:"timeWindows"`
	Plugins      struct {
		Deschedule pluginSet `json:"deschedule"`
		Balance    pluginSet `json:"balance"`
		Evict      pluginSet `json:"evict"`
		Filter     pluginSet `json:"filter"`
	} `json:"plugins"`
	PluginConfig []struct {
		Name string          `json:"name"`
		Args json.RawMessage `json:"args"`
	} `json:"pluginConfig"`
}

// pluginSet's Disabled is about plugins that are on by default, which only the MigrationController is.
type pluginSet struct {
	Enabled  []plugin `json:"enabled"`
	Disabled []plugin `json:"disabled"`
}

type plugin struct {
	Name string `json:"name"`
}

// checkMigration insists that the set comes to the MigrationController alone.
func (s pluginSet) checkMigration(point string) error {
	for _, enabled := range s.Enabled {
		if enabled.Name != nameMigration {
			return fmt.Errorf("plugins.%s.enabled: %w", point, unsupported(enabled.Name))
		}
	}
	off := slices.Contains(s.Disabled, plugin{"*"}) || slices.Contains(s.Disabled, plugin{nameMigration})
	return refuseIf(off && len(s.Enabled) == 0, "plugins.%s: %s cannot be switched off; to move nothing, set dryRun", point, nameMigration)
}

func (c *Config) addProfiles(written []writtenProfile) error {
	if len(written) > maxEntries {
		return fmt.Errorf("profiles: %d are over the limit of %d", len(written), maxEntries)
	}
	var migration *Migration
	for i := range written {
		own, err := c.addProfile(&written[i])
		if err == nil && own != nil && migration != nil && !reflect.DeepEqual(own, migration) {
			err = fmt.Errorf("pluginConfig: %s serves all profiles, so give its args once", nameMigration)
		}
		if err != nil {
			return fmt.Errorf("profiles[%d].%w", i, err)
		}
		migration = cmp.Or(own, migration)
	}
	c.Migration = *cmp.Or(migration, &c.Migration)
	c.DryRun = c.DryRun || c.Migration.DryRun
	return nil
}

// addProfile returns the arguments that the profile gives the MigrationController, if it gives any.
func (c *Config) addProfile(written *writtenProfile) (migration *Migration, err error) {
	p := Profile{Name: written.Name, NodeSelector: written.NodeSelector, TimeWindows: written.TimeWindows}
	plugins := &written.Plugins
	err = cmp.Or(p.NodeSelector.compile("nodeSelector"), p.TimeWindows.compile(),
		plugins.Evict.checkMigration("evict"), plugins.Filter.checkMigration("filter"))
	if err != nil {
		return nil, err
	}
	c.noticeWholeDays(p.TimeWindows)
	if len(p.TimeWindows) == 0 {
		p.TimeWindows = c.TimeWindows
	}
	var order []string
	on := map[string]arguments{}
	for _, enabled := range slices.Concat(plugins.Deschedule.Enabled, plugins.Balance.Enabled) {
		name := canonical(enabled.Name)
		if on[name] != nil {
			return nil, fmt.Errorf("plugins: %s is enabled twice", name)
		}
		on[name] = p.enable(name)
		order = append(order, name)
		if on[name] == nil {
			return nil, fmt.Errorf("plugins: %w", unsupported(name))
		}
	}
	given := map[string]bool{}
	for i, entry := range written.PluginConfig {
		name := canonical(entry.Name)
		if given[name] {
			return nil, fmt.Errorf("pluginConfig[%d]: %.60s is given twice", i, name)
		}
		given[name] = true
		if name == nameMigration {
			migration = new(defaultMigration())
			on[name] = migration
			order = append(order, name)
		}
		c.noticeIf(on[name] == nil, "profile %.60q has args for %.60q, which is not enabled", p.Name, name)
		if on[name] == nil || entry.Args == nil {
			continue
		}
		err := strictjson.Decode(entry.Args, on[name])
		stated := on[name].kind()
		wrongKind := stated != "" && canonical(strings.TrimSuffix(stated, "Args")) != name
		err = cmp.Or(err, refuseIf(wrongKind, "kind: %.60q is not %sArgs", stated, name))
		if err != nil {
			return nil, fmt.Errorf("pluginConfig[%d], args of %s: %w", i, name, err)
		}
	}
	for _, name := range order {
		if err := on[name].complete(c); err != nil {
			return nil, fmt.Errorf("pluginConfig, args of %s: %w", name, err)
		}
	}
	c.Profiles = append(c.Profiles, p)
	return migration, nil
}
