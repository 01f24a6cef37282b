package overcommit

import (
	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/internal/cluster"
)

// load is one pod that is not batch.
type load struct {
	pod           cluster.Key
	request, used amount
	zones         uint64
	prod          bool
}

func (l load) countedBy(policy sloconfig.CalculatePolicy) amount {
	switch policy {
	case sloconfig.ByRequest:
		return l.request
	case sloconfig.ByMaxUsageRequest:
		return l.request.Max(l.used)
	default:
		return l.used
	}
}

func loadsOf(pods []*cluster.Pod, report *cluster.Report) []load {
	measured := make(map[cluster.Key]*cluster.PodUsage, len(report.Pods))
	for i := range report.Pods {
		measured[report.Pods[i].Key] = &report.Pods[i]
	}
	loads := make([]load, 0, len(pods))
	for _, pod := range pods {
		usage := measured[pod.Key]
		delete(measured, pod.Key)
		if pod.IsBatch {
			continue
		}
		l := load{pod: pod.Key, request: pod.Request.Add(pod.Mid), zones: pod.Zones, prod: pod.Priority == extension.PriorityProd}
		switch {
		case usage == nil:
			l.used = l.request
		case usage.Complete:
			l.used = usage.Amount
		default:
			l.used = usage.Max(l.request)
		}
		if pod.Exclusive {
			l.used.MilliCPU = l.request.MilliCPU
		}
		loads = append(loads, l)
	}
	// These have ended since they were measured. Short jobs come again, so their use still counts.
	for _, usage := range measured {
		if !usage.IsBatch {
			loads = append(loads, load{pod: usage.Key, used: usage.Amount, prod: usage.Priority == extension.PriorityProd})
		}
	}
	return loads
}

// systemUsage falls back on what the node uses beyond its pods and applications.
func systemUsage(report *cluster.Report) amount {
	if report.System.Complete {
		return report.System.Amount
	}
	rest := report.Node.Amount
	for _, pod := range report.Pods {
		rest = less(rest, pod.Amount)
	}
	for _, app := range report.Applications {
		rest = less(rest, app.Amount)
	}
	return rest
}

// applications is what host applications keep from being lent.
type applications struct {
	// all is kept from batch work, and beforeMid from mid work too.
	all, beforeMid amount
	// reserved is their reservations alone.
	reserved amount
}

// applicationsOf counts each application at the larger of its reservation and its use. A BE one
// that reserves nothing is left out: like a batch pod, it runs on what is lent.
func applicationsOf(specs []slo.HostApplicationSpec, report *cluster.Report) (apps applications) {
	count := func(class extension.PriorityClass, batch bool, reserved, used amount) {
		if batch && reserved == (amount{}) {
			return
		}
		apps.reserved = apps.reserved.Add(reserved)
		apps.all = apps.all.Add(reserved.Max(used))
		if class == extension.PriorityProd {
			apps.beforeMid = apps.beforeMid.Add(reserved.Max(used))
		} else {
			apps.beforeMid = apps.beforeMid.Add(reserved)
		}
	}
	measured := make(map[string]cluster.ApplicationUsage, len(report.Applications))
	for _, app := range report.Applications {
		measured[app.Name] = app
	}
	for i := range specs {
		batch := extension.ParseQoSClass(string(specs[i].QoS)) == extension.QoSBE
		count(specs[i].PriorityClass(), batch, extension.Native(specs[i].Resources), measured[specs[i].Name].Amount)
		delete(measured, specs[i].Name)
	}
	for _, app := range measured {
		count(app.Priority, app.IsBatch, amount{}, app.Amount)
	}
	return apps
}
