package descheduler

import (
	"errors"
	"io/fs"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"headroom.dev/headroom/descheduler/internal/config"
)

const (
	defaultFile = "/etc/headroom/koord-descheduler.yaml"
	rereadEvery = 2 * time.Second
)

// load reads the configuration. Only the default file may be missing.
func load(file string) (*config.Config, error) {
	c, err := config.Load(file)
	if file == defaultFile && errors.Is(err, fs.ErrNotExist) {
		return config.Default(), nil
	}
	return c, err
}

// reread follows the file. While it is wrong, the last good configuration stays in use.
func (l *loop) reread(now time.Time) {
	if now.Sub(l.lastRead) < rereadEvery {
		return
	}
	l.lastRead = now
	c, err := load(l.file)
	if err != nil {
		l.metrics.configValid.Set(0)
		if err.Error() != l.loadError {
			l.log.Error("keeping the last good configuration", "error", err)
		}
		l.loadError = err.Error()
		return
	}
	if l.loadError != "" || !reflect.DeepEqual(c, l.config) {
		l.adopt(c)
	}
}

func (l *loop) adopt(c *config.Config) {
	l.log.Info("configured", "file", l.file, "profiles", len(c.Profiles), "dryRun", c.DryRun)
	for _, notice := range c.Notices {
		l.log.Warn(notice)
	}
	if l.config != nil && (c.LeaderElection != l.config.LeaderElection || c.ClientConnection != l.config.ClientConnection) {
		l.log.Warn("leaderElection and clientConnection change only with a restart")
	}
	pace := rate.Limit(c.Migration.EvictionsPerSecond())
	if pace == 0 {
		pace = rate.Inf
	}
	l.config, l.loadError = c, ""
	l.evictions = rate.NewLimiter(pace, c.Migration.EvictBurst)
	l.metrics.configValid.Set(1)
}
