package operator

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
)

// clusters keeps a link running for each cluster in the configuration directory.
type clusters struct {
	*operator
	links   map[string]*link
	running sync.WaitGroup
	// complaints are what was last logged, by file.
	complaints map[string]string
}

// reload follows the files. Where one cannot be read, its last good content stays in force.
func (c *clusters) reload(ctx context.Context) {
	ids, err := rm.Clusters(c.options.ConfigDir)
	if c.complain(c.options.ConfigDir, err); err != nil {
		return
	}
	for id := range c.currentViews() {
		if !slices.Contains(ids, id) {
			c.stop(id)
			c.setView(id, nil)
		}
	}
	for _, id := range ids {
		config, err := rm.Load(c.options.ConfigDir, id)
		c.complain(rm.SiteFile(id), err)
		old := c.links[id]
		switch {
		case err != nil && old == nil:
			c.setView(id, &view{trouble: &status{unknownCluster, err.Error()}})
		case err == nil && (old == nil || !reflect.DeepEqual(config, old.config)):
			c.stop(id)
			c.start(ctx, id, config, old)
		}
	}
}

func (c *clusters) complain(file string, err error) {
	if err == nil {
		delete(c.complaints, file)
	} else if c.complaints[file] != err.Error() {
		c.complaints[file] = err.Error()
		c.log.Error("cannot use the configuration; the last good one stays in force", "error", err)
	}
	c.metrics.badFiles.Set(float64(len(c.complaints)))
}

func (c *clusters) start(ctx context.Context, id string, config rm.Config, old *link) {
	ctx, cancel := context.WithCancel(ctx)
	l := &link{
		operator: c.operator, log: c.log.With("cluster", rm.SiteFile(id)), id: id, config: config,
		client: rm.New(config, c.options.Client), lastGood: time.Now(), cancel: cancel, done: make(chan struct{}),
	}
	if old != nil {
		l.reports, l.sent, l.view = old.reports, old.sent, old.view
	}
	c.links[id] = l
	c.setView(id, &l.view)
	l.log.Info("following a cluster", "servers", config.Servers, "kerberos", config.Kerberos)
	c.running.Go(func() { l.run(ctx) })
}

func (c *clusters) stop(id string) {
	if l := c.links[id]; l != nil {
		l.cancel()
		<-l.done
		delete(c.links, id)
	}
}

// link is the operator's tie to one cluster. Each has its own goroutine, so that a slow one holds up no other.
type link struct {
	*operator
	log    *slog.Logger
	id     string
	config rm.Config
	client *rm.Client
	cancel context.CancelFunc
	done   chan struct{}

	reports  []rm.Node
	view     view
	sent     map[rm.NodeID]update
	lastGood time.Time
}

func (l *link) run(ctx context.Context) {
	defer close(l.done)
	defer l.client.Close()
	every(ctx, l.options.PollInterval, func() {
		err := l.round(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			l.failed(err)
		case l.view.trouble != nil:
			l.log.Info("the ResourceManager answers again")
			l.view.trouble = nil
			l.setView(l.id, &l.view)
			fallthrough
		default:
			l.lastGood = time.Now()
		}
	})
}

// round reads every node, and corrects those that need it in one call.
func (l *link) round(ctx context.Context) error {
	reports, err := l.client.Nodes(ctx)
	if l.metrics.called(l.id, "getClusterNodes", err); err != nil {
		l.assumeSent()
		return err
	}
	l.reports, l.view.byHost = reports, indexByHost(reports)
	l.setView(l.id, &l.view)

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
	if l.sent = sent; len(changes) == 0 {
		return nil
	}
	err = l.client.Resize(ctx, changes)
	l.metrics.called(l.id, "updateNodeResource", err)
	return err
}

// assumeSent takes each node to have the larger of the size last read and the size last sent, which may have arrived.
func (l *link) assumeSent() {
	if l.reports == nil {
		return
	}
	for i := range l.reports {
		size, sent := &l.reports[i].Size, l.sent[l.reports[i].ID].size
		*size = rm.Size{VCores: max(size.VCores, sent.VCores), Mebibytes: max(size.Mebibytes, sent.Mebibytes)}
	}
	l.view.byHost = indexByHost(l.reports)
}

// failed sits out a failover before it says so.
func (l *link) failed(err error) {
	if time.Since(l.lastGood) < l.options.SettleTime {
		return
	}
	if l.view.trouble == nil {
		l.log.Warn("cannot keep the ResourceManager up to date; still trying", "error", err)
	}
	l.view.trouble = &status{resourceManagerFailing, err.Error()}
	l.setView(l.id, &l.view)
}

// setView replaces a cluster's view, or with nil removes it, and has its nodes looked at.
func (o *operator) setView(cluster string, v *view) {
	o.mu.Lock()
	o.views = maps.Clone(o.views)
	if delete(o.views, cluster); v != nil {
		o.views[cluster] = *v
	}
	o.mu.Unlock()
	for _, name := range o.nodesOf(cluster) {
		o.queue.Add(name)
	}
}

func (o *operator) currentViews() map[string]view {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.views
}
