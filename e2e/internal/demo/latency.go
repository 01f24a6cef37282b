package demo

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"headroom.dev/headroom/e2e/internal/tenancy"
	"headroom.dev/headroom/e2e/lab"
	"headroom.dev/headroom/internal/testbed"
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
	// allowance is batch's quota at the end, in microseconds of each 100 ms.
	allowance int64
}

func (d *demo) before(ctx context.Context) (err error) {
	d.say("3. First, without Headroom's help: the service alone, then beside a job that takes all the CPU it can get.")
	d.say("   The service gets %d requests a second when calm, and %d in a spike.\n", tenancy.BaseRate*runtime.NumCPU(), tenancy.StepRate*runtime.NumCPU())
	d.sayColumns()
	if d.alone, err = d.watch(ctx, "alone", calmThenSpike()); err != nil {
		return err
	}
	pods, err := d.tenants.Start(ctx, jobPod())
	if err != nil {
		return err
	}
	d.job = pods[0]
	if d.unprotected, err = d.watchBesideJob(ctx, "beside an ordinary pod", calmThenSpike()); err != nil {
		return err
	}
	return d.DeletePod(ctx, d.job)
}

func (d *demo) after(ctx context.Context) error {
	d.say("\n6. With protection on, the job fills what the service leaves, yields in the spike, and comes back.\n")
	err := errors.Join(d.configure(ctx, "resource-threshold-config", tenancy.RecommendedThreshold), d.configure(ctx, "resource-qos-config", tenancy.RecommendedQoS))
	if err != nil {
		return err
	}
	if err := testbed.Await(ctx, "an allowance for batch", func() error {
		allowance, err := d.allowance()
		if err == nil && allowance == lab.Unlimited {
			return errors.New("there is no quota")
		}
		return err
	}); err != nil {
		return err
	}
	// The koordlet learns what pressure is the service's own before the job starts, as it would on a real node.
	if _, err := d.tenants.Drive(ctx, d.service, tenancy.Load{Rate: tenancy.BaseRate, Seconds: periodSeconds}); err != nil {
		return err
	}
	d.sayColumns()
	protected, err := d.watchBesideJob(ctx, "beside batch", append(calmThenSpike(), phase{"recovering", tenancy.BaseRate}, phase{"calm again", tenancy.BaseRate}))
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

func (d *demo) watchBesideJob(ctx context.Context, title string, phases []phase) ([]period, error) {
	if err := d.tenants.Hog(ctx, d.job, "cpu", 2*runtime.NumCPU(), 0); err != nil {
		return nil, err
	}
	periods, err := d.watch(ctx, title, phases)
	return periods, errors.Join(err, d.tenants.Hog(ctx, d.job, "", 1, 0))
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
		if p.allowance != lab.Unlimited {
			allowance = fmt.Sprintf("%.2f", float64(p.allowance)/100_000)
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
	p.allowance, err = d.allowance()
	return p, err
}

type cpuReading struct {
	at   time.Time
	node tenancy.NodeCPU
	job  time.Duration
}

func (d *demo) readCPU() (r cpuReading, err error) {
	r.at = time.Now()
	if r.node, err = tenancy.ReadNodeCPU(); err == nil && d.job != nil {
		r.job, err = d.PodCgroup(d.job).CPUTime()
	}
	return r, err
}

func (d *demo) allowance() (int64, error) {
	return d.Cgroup("/kubepods/besteffort").Counter(lab.LimitFiles()[1], "")
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
