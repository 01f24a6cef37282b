package bands

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/forecast"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

// result is the bands of both resources, in millicores and bytes.
type result struct {
	node        string
	cpu, memory resourceBands
	risk        forecast.Risk
	history     time.Duration
}

// resourceBands is the bands of one resource.
type resourceBands struct {
	limit, usage        float64
	shortPeak, longPeak float64
	// systemPeak is the long-term peak of what runs outside pods.
	systemPeak, allocatable float64
}

func (f resourceBands) shortReservation() float64 { return max(f.limit-f.shortPeak, 0) }
func (f resourceBands) longReservation() float64  { return max(f.limit-f.longPeak, 0) }

// prodPeak includes the system, as in Koordinator.
func (f resourceBands) prodPeak() float64 { return f.longPeak + f.systemPeak }

// reclaimable is what is forecast to stay unused in the long term, capped by what the node really has: with resource
// amplification the requests add up to more than that.
func (f resourceBands) reclaimable() float64 {
	return max(min(f.longReservation(), f.allocatable-f.prodPeak()), 0)
}

// group gathers the prod pods, for one resource.
type group struct {
	resourceBands
	members []forecast.Member
}

func (g *group) add(request int64, usage float64, history *forecast.History) {
	g.limit += float64(request)
	g.usage += usage
	g.members = append(g.members, forecast.Member{History: history, Request: float64(request)})
}

func (g *group) forecast(system *forecast.History, allocatable int64, now time.Time, risk forecast.Risk) resourceBands {
	peaks := forecast.Fit(g.members, now).Peaks(risk)
	f := g.resourceBands
	// A surge takes minutes to show fully in the history's last step.
	f.shortPeak, f.longPeak = math.Ceil(max(peaks.ShortTerm, f.usage)), math.Ceil(max(peaks.LongTerm, f.usage))
	f.systemPeak = math.Ceil(forecast.Fit([]forecast.Member{{History: system}}, now).Peaks(risk).LongTerm)
	f.allocatable = float64(allocatable)
	return f
}

func decide(snapshot *inventory.Snapshot, pods map[types.UID]*podHistory, now time.Time, risk forecast.Risk) *result {
	historyOf := func(uid types.UID) *podHistory {
		if tr := pods[uid]; tr != nil {
			return tr
		}
		return &podHistory{history: &forecast.Usage{}}
	}
	r := &result{node: snapshot.Node.Name, risk: risk}
	var cpu, memory group
	for _, pod := range snapshot.Pods {
		if extension.Ended(pod.Pod) || extension.Priority(pod.Pod) != extension.PriorityProd {
			continue
		}
		request, tr := extension.PodRequest(pod.Pod, extension.Native), historyOf(pod.Info.UID)
		cpuHistory := &tr.history.CPU
		if extension.ExplicitQoS(pod.Pod) == extension.QoSLSE {
			cpuHistory = nil // nobody else may run on its CPUs, however idle
		}
		cpu.add(request.MilliCPU, tr.milliCPU, cpuHistory)
		memory.add(request.Memory, tr.memory, &tr.history.Memory)
		r.history = max(r.history, tr.history.Memory.Length())
	}
	system := historyOf(systemKey).history
	allocatable, err := extension.KubeletAllocatable(snapshot.Node)
	if err != nil {
		allocatable = extension.Amount{} // and so nothing is reclaimable
	}
	r.cpu = cpu.forecast(&system.CPU, allocatable.MilliCPU, now, risk)
	r.memory = memory.forecast(&system.Memory, allocatable.Memory, now, risk)
	return r
}

func (r *result) list(of func(resourceBands) float64) corev1.ResourceList {
	whole := func(f resourceBands) int64 { return int64(min(math.Round(of(f)), 1<<62)) }
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(whole(r.cpu), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(whole(r.memory), resource.BinarySI),
	}
}

func (r *result) writeTo(status *slo.NodeMetricStatus) {
	status.Bands = &slo.Bands{
		Limit: r.list(func(f resourceBands) float64 { return f.limit }),
		Usage: r.list(func(f resourceBands) float64 { return f.usage }),
		ShortTerm: slo.Reservation{
			HorizonSeconds: int64(forecast.ShortTerm / time.Second),
			Peak:           r.list(func(f resourceBands) float64 { return f.shortPeak }),
			Reservation:    r.list(resourceBands.shortReservation),
		},
		LongTerm: slo.Reservation{
			HorizonSeconds: int64(forecast.LongTerm / time.Second),
			Peak:           r.list(func(f resourceBands) float64 { return f.longPeak }),
			Reservation:    r.list(resourceBands.longReservation),
		},
		RiskPercent:    float64(r.risk),
		HistorySeconds: int64(r.history / time.Second),
	}
	status.ProdPeakMetric = &slo.PredictedMetric{Resource: slo.ResourceMap{Resources: r.list(resourceBands.prodPeak)}}
	status.ProdReclaimableMetric = &slo.PredictedMetric{
		Resource: slo.ResourceMap{Resources: r.list(resourceBands.reclaimable)},
	}
}
