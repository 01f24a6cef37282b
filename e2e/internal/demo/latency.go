package demo

import (
	"context"
	"fmt"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/tenancy"
)

const (
	periodSeconds = 4
	// busyShare is twice what the calm service and the cluster take of a machine.
	busyShare     = 0.6
	periodColumns = "  %-22s %-12s %9s %10s %14s %12s"
)

type phase struct {
	name string
	rate int
}

func calmThenSpike() []phase {
	return []phase{{"calm", tenancy.BaseRate}, {"spike", tenancy.StepRate}}
}

// period is what was measured during one phase.
type period struct {
	nodeShare, jobCores float64
	p99                 time.Duration
	// allowance is the cores that batch may use at the end.
	allowance float64
}

func (d *demo) before(ctx context.Context) (err error) {
	d.say("5. For comparison: the service alone, then beside the same job as an ordinary pod, which takes all the CPU it can get.")
	d.say("   The service gets %d requests a second when calm, and %d in a spike.\n", tenancy.BaseRate*runtime.NumCPU(), tenancy.StepRate*runtime.NumCPU())
	d.sayColumns()
	if d.alone, err = d.watch(ctx, "alone", calmThenSpike()); err != nil {
		return err
	}
	ordinary := jobPod().Label("app", "ordinary")
	ordinary.Name = "ordinary"
	pods, err := d.tenants.Start(ctx, ordinary)
	if err != nil {
		return err
	}
	if err := d.hog(ctx, pods[0]); err != nil {
		return err
	}
	if d.unprotected, err = d.watch(ctx, "beside an ordinary pod", calmThenSpike()); err != nil {
		return err
	}
	return d.DeletePod(ctx, pods[0])
}

func (d *demo) after(ctx context.Context) error {
	d.say("7. The job fills the CPU that the services leave idle. A rollout goes through beside it.\n")
	if err := d.hog(ctx, d.job); err != nil {
		return err
	}
	if err := d.rollOut(ctx); err != nil {
		return err
	}
	d.say("8. The job yields to a spike, and comes back.\n")
	// The rollout's own work has had batch throttled.
	if _, err := d.tenants.Drive(ctx, d.service, tenancy.Load{Rate: tenancy.BaseRate, Seconds: 2 * periodSeconds}); err != nil {
		return err
	}
	d.sayColumns()
	protected, err := d.watch(ctx, "beside batch", append(calmThenSpike(), phase{"recovering", tenancy.BaseRate}, phase{"calm again", tenancy.BaseRate}))
	if err != nil {
		return err
	}
	d.say("")
	for i, p := range calmThenSpike() {
		d.say("  p99, %-6s %s alone, %s beside the ordinary pod, %s with Headroom.", p.name+":",
			milliseconds(d.alone[i].p99), milliseconds(d.unprotected[i].p99), milliseconds(protected[i].p99))
	}
	d.say("  Each is only %d seconds; make bench-colocation measures with care.", periodSeconds)
	if share := d.alone[0].nodeShare; share > busyShare {
		d.say("  They mean little here: other work had this machine at %.0f%% before the job started. Try again when it is quiet.", share*100)
	}
	return nil
}

// hog has a pod take all the CPU that it can get, for as long as it runs.
func (d *demo) hog(ctx context.Context, pod *corev1.Pod) error {
	d.watched = pod
	return d.tenants.Hog(ctx, pod, "cpu", 2*runtime.NumCPU(), 0)
}

func (d *demo) sayColumns() {
	d.say(periodColumns, "the service", "load", "node CPU", "job's CPU", "batch may use", "service p99")
}

// watch loads the service through each phase, and prints a line as each ends.
func (d *demo) watch(ctx context.Context, title string, phases []phase) (periods []period, err error) {
	for _, phase := range phases {
		p, err := d.load(ctx, phase.rate)
		if err != nil {
			return nil, err
		}
		allowance := "-"
		if d.watched == d.job {
			allowance = fmt.Sprintf("%.2f", p.allowance)
		}
		d.say(periodColumns, title, phase.name, fmt.Sprintf("%.0f%%", p.nodeShare*100), fmt.Sprintf("%.2f", p.jobCores), allowance, milliseconds(p.p99))
		periods, title = append(periods, p), ""
	}
	return periods, nil
}

func (d *demo) load(ctx context.Context, rate int) (p period, err error) {
	before, err := d.readCPU()
	if err != nil {
		return p, err
	}
	latencies, err := d.tenants.Drive(ctx, d.service, tenancy.Load{Rate: rate, Seconds: periodSeconds})
	if err != nil {
		return p, err
	}
	now, err := d.readCPU()
	if err != nil {
		return p, err
	}
	p = period{nodeShare: now.node.Since(before.node), jobCores: (now.job - before.job).Seconds() / now.at.Sub(before.at).Seconds(), p99: tenancy.Percentile(latencies, 0.99)}
	p.allowance, err = d.Allowance(ctx)
	return p, err
}

type cpuReading struct {
	at   time.Time
	node tenancy.NodeCPU
	job  time.Duration
}

func (d *demo) readCPU() (r cpuReading, err error) {
	r.at = time.Now()
	if r.node, err = tenancy.ReadNodeCPU(); err == nil && d.watched != nil {
		r.job, err = d.PodCgroup(d.watched).CPUTime()
	}
	return r, err
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
