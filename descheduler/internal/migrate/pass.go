package migrate

import (
	"cmp"
	"slices"
	"time"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

// pass is a snapshot, indexed for its jobs.
type pass struct {
	config *config.Config
	now    time.Time
	nodes  map[string]*state.Node
	// jobs are sorted by name.
	jobs         []*job
	reservations map[string]*scheduling.Reservation
	reports      map[string]*state.Report
	workloads    map[state.Workload]*workload
	// gangs takes a pod to be leaving once its eviction has been asked for.
	gangs *state.Gangs
}

// workload is one whose pod some job names.
type workload struct {
	state.Workload
	replicas int
	pods     []*state.Pod
	// ready counts its pods that are ready and not evicted.
	ready int
	// running are its jobs that have passed arbitration and not finished, and recent counts those within its rate's period.
	running []*job
	recent  int
}

func newPass(c *config.Config, s *state.Snapshot) *pass {
	p := &pass{
		config: c, now: s.Now, gangs: s.Gangs(),
		nodes:        make(map[string]*state.Node, len(s.Nodes)),
		reservations: map[string]*scheduling.Reservation{},
		reports:      map[string]*state.Report{},
		workloads:    map[state.Workload]*workload{},
	}
	for _, node := range s.Nodes {
		p.nodes[node.Name] = node
	}
	for _, reservation := range s.Reservations {
		p.reservations[reservation.Name] = reservation
	}
	for _, report := range s.Reports {
		p.reports[report.Node] = report
	}
	jobPods, replicas, evicted := s.JobPods(), s.Replicas(), map[*state.Pod]bool{}
	for _, stored := range s.Jobs {
		j := &job{PodMigrationJob: stored, status: status{*stored.Status.DeepCopy(), s.Now}}
		key := state.WorkloadOf(stored)
		if named := jobPods[state.PodOf(stored)]; state.IsPodOf(stored, named) {
			j.pod = named
			evicted[named] = evicted[named] || stored.Status.Evicted()
			if stored.Status.Evicted() || (j.running() && stored.Status.Condition(scheduling.StepEviction).Type != "") {
				p.gangs.SetLeaving(named, true)
			}
			key = cmp.Or(key, named.Workload)
		}
		if p.workloads[key] == nil {
			p.workloads[key] = &workload{Workload: key, replicas: replicas(key)}
		}
		j.workload = p.workloads[key]
		p.jobs = append(p.jobs, j)
	}
	slices.SortFunc(p.jobs, func(a, b *job) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range s.Pods {
		if w := p.workloads[pod.Workload]; w != nil {
			w.pods = append(w.pods, pod)
			if pod.Ready && pod.Live() && !evicted[pod] {
				w.ready++
			}
		}
	}
	return p
}

func (p *pass) fresh(node string) bool { return p.reports[node].Fresh(p.now, p.config.Expiry()) }

func (p *pass) notReady(node string) bool { return p.nodes[node] != nil && !p.nodes[node].Ready }
