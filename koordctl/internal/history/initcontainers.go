package history

import "github.com/prometheus/common/model"

type containerID struct {
	pod  podID
	name model.LabelValue
}

// fetchInitContainers adds the requests of sidecars to their pod's, which is then at least that of any other init container.
func (f *fetcher) fetchInitContainers() {
	type initContainer struct {
		id       containerID
		pod      *podSeries
		requests resourceValues
	}
	var found []initContainer
	var podNames []string
	f.byNode("node", f.coarsePoints, func(nodes string) string {
		return "max by (node,namespace,pod,uid,container,resource) (" + f.seen(initRequestsMetric, nodes) + ")"
	}, func(n *nodeSeries, s *model.SampleStream) {
		id := containerID{idOf(s.Metric), s.Metric["container"]}
		if pod := n.pods[id.pod]; pod != nil {
			requests := resourceValues{}
			requests.set(s)
			found = append(found, initContainer{id, pod, requests})
			podNames = append(podNames, id.pod.name)
		}
	})
	// This series has no label for the node.
	isSidecar := map[containerID]bool{}
	f.each("pod", sortedSet(podNames), f.coarsePoints, func(pods string) string {
		return "max by (namespace,pod,uid,container) (" + f.seen(initInfoMetric, pods, `restart_policy="Always"`) + ")"
	}, func(s *model.SampleStream) { isSidecar[containerID{idOf(s.Metric), s.Metric["container"]}] = true })

	for _, c := range found {
		for name, amount := range c.requests {
			if isSidecar[c.id] {
				c.pod.requests[name] += amount
			}
		}
	}
	for _, c := range found {
		for name, amount := range c.requests {
			c.pod.requests[name] = max(c.pod.requests[name], amount)
		}
	}
}
