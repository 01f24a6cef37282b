package descheduler

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/migrate"
	"headroom.dev/headroom/descheduler/internal/plan"
	"headroom.dev/headroom/descheduler/internal/state"
	"headroom.dev/headroom/internal/kube"
)

// loop reads, decides and applies in one goroutine, so no two decisions ever count on the same room.
type loop struct {
	log     *slog.Logger
	cluster *state.Cluster
	api     api
	metrics *metrics

	config   *config.Config
	lastRead time.Time
	file     string
	// loadError is what was last wrong with the file.
	loadError string

	// eventClient has a rate limit of its own, so that events never delay an eviction.
	eventClient *kube.Client
	events      record.EventRecorder
	evictions   *rate.Limiter

	// The versions of the last writes. Nothing is decided until the caches show them.
	wroteJob, wroteReservation string
	// retryAt is when a job whose action was refused may try again.
	retryAt map[types.UID]time.Time
	history *plan.History
}

func newLoop(log *slog.Logger, file string, c *config.Config, restConfig *rest.Config) (*loop, error) {
	cluster, err := state.NewCluster(log, restConfig)
	if err != nil {
		return nil, err
	}
	eventClient, err := kube.New(log, restConfig, scheduling.AddToScheme)
	if err != nil {
		return nil, err
	}
	l := &loop{
		log:         log,
		cluster:     cluster,
		api:         newAPI(cluster.Client),
		metrics:     newMetrics(),
		file:        file,
		eventClient: eventClient,
		retryAt:     map[types.UID]time.Time{},
		history:     &plan.History{},
	}
	l.adopt(c)
	return l, nil
}

// run lists the cluster afresh, since a standby's copy could lack the last leader's writes, and works until ctx ends.
func (l *loop) run(ctx context.Context) {
	l.events = l.eventClient.Recorder(ctx, corev1.EventSource{Component: name})
	var caches sync.WaitGroup
	defer caches.Wait()
	caches.Go(func() { l.cluster.Follow(ctx) })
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
		if !l.cluster.Synced() || !l.cluster.Jobs.Synced(l.wroteJob) || !l.cluster.Reservations.Synced(l.wroteReservation) {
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
