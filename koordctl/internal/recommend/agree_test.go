package recommend

import (
	"strings"
	"testing"
)

func TestAManifestAgreesWithItsNamespace(t *testing.T) {
	const (
		limitRange = "apiVersion: v1\nkind: LimitRange\nmetadata: {name: usual}\nspec: {limits: [{%}]}"
		quota      = "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: team}\nspec: {%}"
		autoscaler = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: busy}\n" +
			"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, %}"
		large = "requests: {cpu: 2, memory: 1Gi}"
		small = "requests: {cpu: 50m, memory: 1Gi}"
	)
	for name, c := range map[string]struct{ kind, spec, resources, want, note string }{
		"minimum": {limitRange, "type: Container, min: {cpu: 500m}", large, "cpu: 500m\n", ""},
		"ratio": {
			limitRange, "type: Container, default: {cpu: 4}, maxLimitRequestRatio: {cpu: 2}", large, "",
			"maxLimitRequestRatio of cpu per Container of LimitRange usual",
		},
		"pod-minimum":   {limitRange, "type: Pod, min: {memory: 512Mi}", large, "", "min memory per Pod"},
		"default-limit": {limitRange, "type: Container, default: {cpu: 100m}", small, "", "more cpu than a LimitRange's default limit"},
		"quota":         {quota, "hard: {requests.cpu: 399m}", small, "", "exceed requests.cpu of ResourceQuota team"},
		"quota-fits":    {quota, "hard: {cpu: 400m}", small, "cpu: 250m\n", ""},
		"quota-scope":   {quota, "hard: {cpu: 0}, scopes: [Terminating]", small, "cpu: 250m\n", ""},
		"autoscaler":    {autoscaler, "name: web}", large, `cpu: "2"`, "keeps its cpu, since HorizontalPodAutoscaler busy"},
		"autoscaler-value": {
			autoscaler, "name: web}, metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 1}}}]",
			large, "cpu: 250m\n", "",
		},
		"autoscaler-other": {autoscaler, "name: api}", large, "cpu: 250m\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t, name)
			s.kubectl(strings.Replace(c.kind, "%", c.spec, 1)+"\n---\n"+deployment("web", c.resources), "create", "-f", "-")
			s.recommendation("web", workload("Deployment", "web"), 100)
			manifests, notes, err := s.recommend("-o", "yaml")
			if err != nil || !strings.Contains(manifests, c.want) || (manifests == "") != (c.want == "") {
				t.Errorf("%v: want %q in:\n%s", err, c.want, manifests)
			}
			if !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
				t.Errorf("want %q in the notes: %s", c.note, notes)
			}
		})
	}
	t.Run("2 workloads share a quota", func(t *testing.T) {
		s := newShell(t, "shared-quota")
		objects := []string{strings.Replace(quota, "%", "hard: {cpu: 500m}", 1), deployment("api", small), deployment("web", small)}
		s.kubectl(strings.Join(objects, "\n---\n"), "create", "-f", "-")
		s.recommendation("api", workload("Deployment", "api"), 100)
		s.recommendation("web", workload("Deployment", "web"), 100)
		manifests, notes, err := s.recommend("-o", "yaml")
		if err != nil || strings.Count(manifests, "---\n") != 1 || !strings.Contains(notes, "deployment/web: left out") {
			t.Errorf("%v: %s\n%s", err, notes, manifests)
		}
	})
}

func deployment(name, resources string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + name + "}\nspec: {replicas: 2, selector: {matchLabels: {app: web}}, " +
		"template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: x, resources: {" + resources + "}}]}}}"
}
