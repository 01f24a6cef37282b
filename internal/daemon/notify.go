package daemon

import (
	"context"
	"log/slog"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// NotifySystemd tells systemd that the program is ready, then feeds its watchdog for as
// long as alive returns nil, until ctx ends. Outside systemd it only waits.
//
// systemd restarts a program that fails alive, so it should report only faults
// that a restart would cure, never a peer that is down.
func NotifySystemd(ctx context.Context, log *slog.Logger, alive func() error) {
	notify := func(state string) {
		if _, err := systemd.SdNotify(false, state); err != nil {
			log.Warn("cannot notify systemd", "state", state, "error", err)
		}
	}
	notify(systemd.SdNotifyReady)
	defer notify(systemd.SdNotifyStopping)

	var tick <-chan time.Time
	if timeout, err := systemd.SdWatchdogEnabled(false); err == nil && timeout > 0 {
		tick = time.Tick(timeout / 3)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if err := alive(); err != nil {
				log.Error("not feeding the watchdog", "error", err)
				continue
			}
			notify(systemd.SdNotifyWatchdog)
		}
	}
}
