package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/forecast"
	"headroom.dev/headroom/internal/topology/topologytest"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/contention"
)

const (
	nodeCores, nodeBytes = 32, 128 << 30
	step, warmUp         = 10 * time.Second, 24 * time.Hour
	// reportLag is the time from a change in the services to YARN's new size.
	reportLag, overCommitTimeout = time.Minute, 10 * time.Minute
)

// tally is in core-seconds and counts. Only the work of tasks that finish is useful.
type tally struct {
	capacity, services, useful, lost                      float64
	started, evicted, overCommitted, masters, outOfMemory int
}

type task struct {
	tasks.Task
	allocated amount
	// It runs until it has had work CPU seconds, at wants cores if it may.
	wants, work float64
}

// newTask draws a task of one vcore and 2 or 4 GiB, whose length is log-normal around 3 minutes. One in 50 is a master.
func newTask(random *rand.Rand, id int) *task {
	t := &task{
		Task:      tasks.Task{ID: strconv.Itoa(id), RequestMilliCPU: 1000},
		allocated: amount{1, float64(int64(2<<30) << random.IntN(2))},
	}
	t.UsedMemoryBytes, t.wants = int64(t.allocated.memory*(0.5+0.45*random.Float64())), 0.6+0.4*random.Float64()
	seconds := 180 * math.Exp(1.2*random.NormFloat64())
	if random.IntN(50) == 0 {
		t.Priority, t.wants, seconds = new(int32(5999)), 0.1, 10*seconds
	}
	t.work = t.wants * seconds
	return t
}

type node struct {
	tally
	settings
	random     *rand.Rand
	snapshot   *inventory.Snapshot
	controller contention.Controller
	batchLimit float64

	// running is oldest first, and next is the head of the queue.
	running []*task
	next    *task
	size    amount
	overFor time.Duration
}

func replay(services []service, s settings, span time.Duration, seed uint64) tally {
	spec := slo.NodeSLOSpec{ResourceUsedThresholdWithBE: &slo.ResourceThresholdStrategy{
		Enable: new(true), CPUSuppressPolicy: slo.CPUSuppressByCFSQuota, CPUSuppressThresholdPercent: &s.suppressAt,
		MemoryEvictThresholdPercent: &s.evictMemory,
	}}
	n := &node{settings: s, random: rand.New(rand.NewPCG(seed, 1)),
		snapshot: &inventory.Snapshot{
			SLO: spec.WithDefaults(), Machine: inventory.Machine{Topology: topologytest.New(1, nodeCores, 1)},
		}}
	n.next = newTask(n.random, 0)
	histories := make([]forecast.Usage, len(services))
	var used amount
	for elapsed := time.Duration(0); elapsed < span; elapsed += step {
		now := time.Unix(0, 0).Add(elapsed)
		if elapsed%forecast.Step == 0 {
			used = amount{}
			for i, service := range services {
				own := service.at(elapsed)
				histories[i].Observe(now, own.cpu, own.memory)
				used = used.plus(own)
			}
		}
		if elapsed < warmUp {
			continue
		}
		if elapsed%forecast.Step == reportLag {
			n.lend(services, histories, used, now)
		}
		n.schedule()
		n.run(used, now)
	}
	return n.tally
}

// lend restates the manager's formula for a node with only prod pods.
func (n *node) lend(services []service, histories []forecast.Usage, used amount, now time.Time) {
	var cpu, memory []forecast.Member
	for i, service := range services {
		cpu = append(cpu, forecast.Member{History: &histories[i].CPU, Request: service.request.cpu})
		memory = append(memory, forecast.Member{History: &histories[i].Memory, Request: service.request.memory})
	}
	spare := func(capacity float64, percent int64, used float64, members []forecast.Member) float64 {
		return math.Floor(max(capacity*float64(percent)/100-max(used,
			forecast.Fit(members, now).Peaks(forecast.DefaultRisk).ShortTerm), 0))
	}
	n.size = amount{spare(nodeCores, n.lendCPU, used.cpu, cpu), spare(nodeBytes, n.lendMemory, used.memory, memory)}
}

// schedule is the ResourceManager: it fills the node, and at the over-commit timeout kills the newest, masters last.
func (n *node) schedule() {
	allocated := func() (sum amount) {
		for _, t := range n.running {
			sum = sum.plus(t.allocated)
		}
		return sum
	}
	for allocated().plus(n.next.allocated).fits(n.size) {
		n.started++
		n.running, n.next = append(n.running, n.next), newTask(n.random, n.started)
	}
	for n.overFor += step; n.overFor > overCommitTimeout && !allocated().fits(n.size); n.overCommitted++ {
		victim := n.running[len(n.running)-1]
		for _, t := range n.running {
			if t.Priority == nil {
				victim = t
			}
		}
		n.kill(victim.ID)
	}
	if allocated().fits(n.size) {
		n.overFor = 0
	}
}

func (n *node) kill(id string) {
	i := slices.IndexFunc(n.running, func(t *task) bool { return t.ID == id })
	n.lost += n.running[i].CPUSeconds
	if n.running[i].Priority != nil {
		n.masters++
	}
	n.running = slices.Delete(n.running, i, i+1)
}

// run lets a step pass, and then asks the koordlet's policy.
func (n *node) run(services amount, now time.Time) {
	services.cpu = min(services.cpu, nodeCores)
	var wanted amount
	for _, t := range n.running {
		wanted = wanted.plus(amount{t.wants, float64(t.UsedMemoryBytes)})
	}
	batch := min(wanted.cpu, n.batchLimit, nodeCores-services.cpu)
	var listed []tasks.Task
	n.running = slices.DeleteFunc(n.running, func(t *task) bool {
		cores := t.wants * batch / wanted.cpu
		t.UsedMilliCPU, t.CPUSeconds = int64(cores*1000), t.CPUSeconds+cores*step.Seconds()
		if t.CPUSeconds >= t.work {
			n.useful += t.work
			return true
		}
		listed = append(listed, t.Task)
		return false
	})
	n.capacity, n.services = n.capacity+nodeCores*step.Seconds(), n.services+services.cpu*step.Seconds()
	if services.memory+wanted.memory > nodeBytes {
		n.outOfMemory++
	}

	decision := n.controller.Decide(policy.Input{Now: now, Snapshot: n.snapshot, Sample: &sample.Sample{
		At: now, CPUs: nodeCores, MemoryBytes: nodeBytes, BestEffort: sample.Usage{CPU: &sample.CPU{Cores: batch}},
		Node: sample.Usage{
			CPU:    &sample.CPU{Cores: services.cpu + batch},
			Memory: &sample.Memory{WithoutCache: int64(services.memory + wanted.memory)},
		},
	}, PluginTasks: map[string][]tasks.Task{"yarn": listed}})
	n.batchLimit, n.evicted = decision.Suppression.Cores, n.evicted+len(decision.Evictions)
	for _, eviction := range decision.Evictions {
		n.kill(eviction.ID)
	}
}
