package manager_test

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	threshold = "resource-threshold-config"
	suppress  = "{.spec.resourceUsedThresholdWithBE.enable} {.spec.resourceUsedThresholdWithBE.cpuSuppressThresholdPercent}"
	interval  = "{.spec.metricCollectPolicy.reportIntervalSeconds}"
)

func TestEachNodeHasItsOwnNodeSLOAndNodeMetric(t *testing.T) {
	c := newCluster(t)
	c.create("NodeSLO", "metadata: {name: gone}")
	c.create("NodeMetric", "metadata: {name: gone}")
	c.start()
	c.addNode("a")
	c.addNode("b")
	c.await("NodeSLO", "a", suppress, "false 65")
	c.await("NodeMetric", "a", interval, "60")

	const forB = `"nodeSelector": {"matchLabels": {"pool": "b"}}`
	c.configure(
		threshold, `{"clusterStrategy": {"enable": true}, "nodeStrategies": [{`+forB+`, "cpuSuppressThresholdPercent": 40}]}`,
		colocation, `{"forecastRiskPercent": 2.5, "nodeConfigs": [{`+forB+`, "metricReportIntervalSeconds": 10}]}`,
		"resource-qos-config", `{"clusterStrategy": {"beClass": {"networkQOS": {"enable": true}}}}`,
		"host-application-config", `{"nodeConfigs": [{`+forB+`, "applications": [{"name": "db", "qos": "ls", "systemdUnit": "db.service"}]}]}`)
	c.patch("Node", "b", "metadata: {labels: {pool: b}}")
	c.await("NodeSLO", "a", suppress+" {.spec.hostApplications}", "true 65")
	c.await("NodeSLO", "b", suppress+" {.spec.hostApplications}", `true 40 [{"name":"db","priority":"koord-prod","qos":"LS","systemdUnit":"db.service"}]`)
	c.await("NodeMetric", "b", interval+" {.spec.metricCollectPolicy.forecastRiskPercent}", "10 2.5")

	c.patch("Node", "a", "metadata: {annotations: {node.koordinator.sh/network-bandwidth: 10G}}")
	c.await("NodeSLO", "a", "{.spec.systemStrategy.totalNetworkBandwidth}", "10G")
	c.patch("Node", "a", "metadata: {labels: {node.koordinator.sh/cpu-reclaim-ratio: most}}")
	c.awaitEvent("a", "InvalidOverride", "cpu-reclaim-ratio")

	c.patch("NodeSLO", "b", "spec: {resourceUsedThresholdWithBE: {enable: false}, extensions: {other: agent}}")
	c.await("NodeSLO", "b", suppress+" {.spec.extensions.other}", "true 40 agent")
	c.patch("NodeMetric", "b", "spec: {metricCollectPolicy: {reportIntervalSeconds: 99}}")
	c.await("NodeMetric", "b", interval, "10")

	c.Must(c.api.Delete(t.Context(), c.object("Node", "b")))
	for _, kind := range []string{"NodeSLO", "NodeMetric"} {
		c.Must(c.api.Delete(t.Context(), c.object(kind, "a")))
		c.await(kind, "a", "{.metadata.name}", "a")
		for _, name := range []string{"b", "gone"} {
			c.refused("not found", func() error { return c.api.Delete(t.Context(), c.object(kind, name), client.DryRunAll) })
		}
	}
}

func TestABadConfigIsRefusedAndTheLastGoodOneOutlivesTheManager(t *testing.T) {
	const good, bad = `{"clusterStrategy": {"enable": true, "cpuSuppressThresholdPercent": 50}}`, `{"clusterStrategy": {"cpuSuppressThresholdPercent": 500}}`
	const reason = "resource-threshold-config.clusterStrategy.cpuSuppressThresholdPercent: Invalid value: 500: must be from 0 to 100"
	c := newCluster(t)
	first := c.start()
	c.configure(threshold, good)
	c.refused(reason, func() error { return c.api.Update(t.Context(), configMap(threshold, bad), client.DryRunAll) })
	elsewhere := configMap(threshold, bad)
	elsewhere.Namespace = c.namespace
	c.Must(c.api.Create(t.Context(), elsewhere))
	c.await("ConfigMap", "slo-controller-config-last-good", "{.data."+threshold+"}", good)

	first.stop()
	c.configure(threshold, bad, "cpu-burst-config", `{"clusterStrategy": {"policy": "auto"}}`)
	c.start()
	c.addNode("new")
	c.await("NodeSLO", "new", suppress+" {.spec.cpuBurstStrategy.policy}", "true 50 auto")
	c.awaitEvent("slo-controller-config", "InvalidConfig", reason)

	c.Must(c.api.Delete(t.Context(), configMap()))
	c.await("NodeSLO", "new", suppress, "false 65")
}
