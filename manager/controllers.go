package manager

import (
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/recommender"
)

// part is a controller that --controllers can switch off.
type part struct {
	name string
	add  func(*controller.Env) error
}

func controllers(options Options) []part {
	return []part{
		{"nodemetric", controller.AddNodeMetric},
		{"nodeslo", controller.AddNodeSLO},
		{"overcommit", controller.AddOvercommit},
		{"normalization", controller.AddNormalization},
		{"priorityclass", controller.AddPriorityClasses},
		{"devices", controller.AddDevices},
		{"quotaprofile", controller.AddQuotaProfiles},
		{"recommender", func(env *controller.Env) error { return recommender.Add(env, options.RecommendationWindow) }},
	}
}

func controllerNames() (names []string) {
	for _, c := range controllers(Options{}) {
		names = append(names, c.name)
	}
	return names
}
