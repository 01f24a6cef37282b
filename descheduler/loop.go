package descheduler

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/migrate"
	"headroom.dev/headroom/descheduler/internal/plan"
	"headroom.dev/headroom/descheduler/internal/state"
)

// loop reads, decides and applies in one goroutine, so no two decisions ever count on the same room.
type loop struct {
	log     *slog.Logger
	cluster *state.Cluster
	metrics *metrics

	config   *config.Config
	lastRead time.Time
	// complaint is what was last wrong with the file.
	file, complaint string

	eventClient coreclient.CoreV1Interface
	events      record.EventRecorder
	evictions   *rate.Limiter

	// The versions of the last writes. Nothing is decided until the mirrors show them.
	wroteJob, wroteReservation string
	// retryAt holds when a job whose action was refused may try again.
	retryAt map[types.UID]time.Time
	memory  *plan.Memory
}

func newLoop(log *slog.Logger, file string, c *config.Config, api *rest.Config) (*loop, error) {
	cluster, clusterErr := state.NewCluster(log, api)
	eventClient, eventErr := coreclient.NewForConfig(api)
	l := &loop{log: log, file: file, cluster: cluster, metrics: newMetrics(), eventClient: eventClient, retryAt: map[types.UID]time.Time{}, memory: &plan.Memory{}}
	l.adopt(c)
	return l, errors.Join(clusterErr, eventErr)
}

// run lists the cluster afresh, since a standby's copy could lack the last leader's writes, and works until ctx ends.
func (l *loop) run(ctx context.Context) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: l.eventClient.Events("")})
	l.events = broadcaster.NewRecorder(l.cluster.Scheme, corev1.EventSource{Component: name})
	var mirrors sync.WaitGroup
	defer mirrors.Wait()
	mirrors.Go(func() { l.cluster.Follow(ctx) })
	l.log.Info("leading")
	l.metrics.leader.Set(1)

	var lastRound time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.config.Migration.ArbitrationArgs.Interval.Duration):
		}
		l.reread(time.Now())
		if !l.cluster.Current() || !l.cluster.Jobs.Current(l.wroteJob) || !l.cluster.Reservations.Current(l.wroteReservation) {
			continue
		}
		now, interval, jobs := time.Now(), l.config.Interval.Duration, l.cluster.Jobs.Records()
		l.metrics.observePass(jobs)
		if migrate.Due(l.config, jobs, l.cluster.Reservations.Records(), now) {
			// A round need not see these writes: it counts a job alike before and after each step.
			l.advance(ctx, migrate.Decide(l.config, l.cluster.Snapshot(now)))
		}
		if len(l.config.Profiles) > 0 && (lastRound.IsZero() || (interval > 0 && now.Sub(lastRound) >= interval)) {
			lastRound = now
			l.round(ctx)
		}
	}
}
