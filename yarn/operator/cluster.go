package operator

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
)

// clusterSet keeps a clusterSyncer running for each cluster in the configuration directory.
type clusterSet struct {
	*operator
	syncers map[string]*clusterSyncer
	running sync.WaitGroup
	// configErrors are what was last logged, by file.
	configErrors map[string]string
}

// reload follows the files. Where one cannot be read, its last good content stays in force.
func (c *clusterSet) reload(ctx context.Context) {
	ids, err := rm.Clusters(c.options.ConfigDir)
	c.reportConfigError(c.options.ConfigDir, err)
	if err != nil {
		return
	}
	for id := range c.currentSnapshots() {
		if !slices.Contains(ids, id) {
			c.stop(id)
			c.setSnapshot(id, nil)
		}
	}
	for _, id := range ids {
		config, err := rm.Load(c.options.ConfigDir, id)
		c.reportConfigError(rm.SiteFile(id), err)
		old := c.syncers[id]
		switch {
		case err != nil && old == nil:
			c.setSnapshot(id, &clusterSnapshot{failure: &status{unknownCluster, err.Error()}})
		case err == nil && (old == nil || !reflect.DeepEqual(config, old.config)):
			c.stop(id)
			c.start(ctx, id, config, old)
		}
	}
}

func (c *clusterSet) reportConfigError(file string, err error) {
	if err == nil {
		delete(c.configErrors, file)
	} else if c.configErrors[file] != err.Error() {
		c.configErrors[file] = err.Error()
		c.log.Error("cannot use the configuration; the last good one stays in force", "error", err)
	}
	c.metrics.badFiles.Set(float64(len(c.configErrors)))
}

func (c *clusterSet) start(ctx context.Context, id string, config rm.Config, old *clusterSyncer) {
	ctx, cancel := context.WithCancel(ctx)
	l := &clusterSyncer{
		operator: c.operator, log: c.log.With("cluster", rm.SiteFile(id)), id: id, config: config,
		client: rm.New(config, c.options.Client), lastGood: time.Now(), cancel: cancel, done: make(chan struct{}),
	}
	if old != nil {
		l.reports, l.sent, l.snapshot = old.reports, old.sent, old.snapshot
	}
	l.snapshot.minimumAllocation = config.MinimumAllocation
	c.syncers[id] = l
	c.setSnapshot(id, &l.snapshot)
	l.log.Info("following a cluster", "servers", config.Servers, "kerberos", config.Kerberos)
	c.running.Go(func() { l.run(ctx) })
}

func (c *clusterSet) stop(id string) {
	if l := c.syncers[id]; l != nil {
		l.cancel()
		<-l.done
		delete(c.syncers, id)
	}
}

// clusterSyncer polls and resizes one cluster. Each has its own goroutine, so that a slow cluster delays no other.
type clusterSyncer struct {
	*operator
	log    *slog.Logger
	id     string
	config rm.Config
	client *rm.Client
	cancel context.CancelFunc
	done   chan struct{}

	reports  []rm.Node
	snapshot clusterSnapshot
	sent     map[rm.NodeID]update
	lastGood time.Time
}

func (l *clusterSyncer) run(ctx context.Context) {
	defer close(l.done)
	defer l.client.Close()
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := l.sync(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			l.failed(err)
		case l.snapshot.failure != nil:
			l.log.Info("the ResourceManager answers again")
			l.snapshot.failure = nil
			l.setSnapshot(l.id, &l.snapshot)
			fallthrough
		default:
			l.lastGood = time.Now()
		}
	}, l.options.PollInterval)
}

// sync reads every node, and corrects those that need it in one call.
func (l *clusterSyncer) sync(ctx context.Context) error {
	reports, err := l.client.Nodes(ctx)
	l.metrics.called(l.id, "getClusterNodes", err)
	if err != nil {
		l.assumeSent()
		return err
	}
	l.reports, l.snapshot.byHost = reports, indexByHost(reports)
	l.setSnapshot(l.id, &l.snapshot)

	now, sent := time.Now(), map[rm.NodeID]update{}
	var changes []rm.Change
	for _, name := range l.nodesOf(l.id) {
		_, plan := l.planFor(name)
		for _, t := range plan.targets {
			if _, twice := sent[t.report.ID]; twice || t.cluster != l.id {
				continue
			}
			last := l.sent[t.report.ID]
			if change, due := last.next(t, now, l.options); due {
				changes = append(changes, change)
				l.log.Debug("resizing", "node", name, "yarnNode", t.report.ID, "from", t.report.Size, "to", t.size)
			}
			sent[t.report.ID] = last
		}
	}
	l.sent = sent
	if len(changes) == 0 {
		return nil
	}
	err = l.client.Resize(ctx, changes)
	l.metrics.called(l.id, "updateNodeResource", err)
	return err
}

// assumeSent takes each node to have the larger of the size last read and the size last sent, which may have arrived.
func (l *clusterSyncer) assumeSent() {
	if l.reports == nil {
		return
	}
	for i := range l.reports {
		report := &l.reports[i]
		report.Size = report.Size.Max(l.sent[report.ID].size)
	}
	l.snapshot.byHost = indexByHost(l.reports)
}

// failed reports an error only after the settle time, so that a failover passes unremarked.
func (l *clusterSyncer) failed(err error) {
	if time.Since(l.lastGood) < l.options.SettleTime {
		return
	}
	if l.snapshot.failure == nil {
		l.log.Warn("cannot keep the ResourceManager up to date; still trying", "error", err)
	}
	l.snapshot.failure = &status{resourceManagerFailing, err.Error()}
	l.setSnapshot(l.id, &l.snapshot)
}

// setSnapshot replaces a cluster's snapshot, or with nil removes it, and has its nodes looked at.
func (o *operator) setSnapshot(cluster string, v *clusterSnapshot) {
	o.mu.Lock()
	o.snapshots = maps.Clone(o.snapshots)
	delete(o.snapshots, cluster)
	if v != nil {
		o.snapshots[cluster] = *v
	}
	o.mu.Unlock()
	for _, name := range o.nodesOf(cluster) {
		o.queue.Add(name)
	}
}

func (o *operator) currentSnapshots() map[string]clusterSnapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.snapshots
}
