package manager

import "headroom.dev/headroom/manager/internal/controller"

// part is a controller that --controllers can switch off.
type part struct {
	name string
	add  func(*controller.Env) error
}

func controllers() []part {
	return []part{
		{"nodemetric", controller.AddNodeMetric},
		{"nodeslo", controller.AddNodeSLO},
		{"overcommit", controller.AddOvercommit},
		{"normalization", controller.AddNormalization},
	}
}

func controllerNames() (names []string) {
	for _, c := range controllers() {
		names = append(names, c.name)
	}
	return names
}
