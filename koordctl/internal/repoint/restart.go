package repoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"headroom.dev/headroom/koordctl/internal/kubelet"
	"headroom.dev/headroom/koordctl/internal/localnode"
	"headroom.dev/headroom/koordctl/internal/readmit"
)

var errUnhealthy = errors.New("the kubelet did not become healthy")

// victims returns an error that names the pods a restart would kill, and another if that cannot be told.
func (r *run) victims(ctx context.Context) (killed, unknown error) {
	client, err := r.Connect(ctx, r.host.Files(), r.kubelet)
	if errors.Is(err, localnode.ErrStandalone) {
		return nil, nil
	}
	var victims []readmit.Victim
	if err == nil {
		victims, err = readmit.Check(ctx, client)
	}
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w (give its name with --node-name)", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether running pods would survive a kubelet restart: %w", err)
	}
	node, err := client.Node(ctx, client.NodeName)
	r.client, r.wasReady = client, err == nil && localnode.NotReady(node) == nil
	if len(victims) == 0 {
		return nil, nil
	}
	return errors.New(readmit.Describe(victims)), nil
}

func victimAdvice(command string) string {
	return "Move those pods or drain the node, or wait until they fit again. To accept their loss, run: koordctl " + command + " --force"
}

// reload has systemd read the kubelet's unit again if an edit was to one of its own files.
func (r *run) reload(ctx context.Context) error {
	if unit, err := r.unit(ctx, r.KubeletUnit); err != nil || !unit.Stale {
		return err
	}
	return r.systemctl(ctx, "daemon-reload")
}

func (r *run) restartKubelet(ctx context.Context) error {
	r.printf("Restarting %s", r.KubeletUnit)
	// A kubelet that has been failing may have used up its start limit. If this fails, so will the restart.
	_ = r.systemctl(ctx, "reset-failed", r.KubeletUnit)
	return r.systemctl(ctx, "restart", r.KubeletUnit)
}

// awaitKubelet waits until one kubelet process has been healthy, on the wanted route, for the settling time.
// One look is not enough: a kubelet answers /healthz before it has set up its cgroups, and may exit then.
func (r *run) awaitKubelet(ctx context.Context, want kubelet.Route) error {
	r.printf("Waiting for the kubelet to be healthy for %s", r.Settle)
	var pid int
	var since time.Time
	err := r.await(ctx, r.Timeout+r.Settle, func(ctx context.Context) error {
		now, err := r.kubeletHealth(ctx, want)
		if err != nil {
			pid = 0
			return err
		}
		looked := time.Now()
		if now != pid {
			pid, since = now, looked
		}
		if looked.Sub(since) < r.Settle {
			return errors.New("it does not stay up")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w (see journalctl -u %s)", errUnhealthy, err, r.KubeletUnit)
	}
	return nil
}

// kubeletHealth takes one look, and returns the healthy process.
func (r *run) kubeletHealth(whole context.Context, want kubelet.Route) (pid int, err error) {
	ctx, cancel := context.WithTimeout(whole, r.Cluster.RequestTimeout)
	defer cancel()
	k := r.kubelet
	unit, err := r.host.Unit(ctx, r.KubeletUnit)
	if err != nil {
		return 0, err
	}
	k.PID = unit.PID
	if !unit.Active() {
		return 0, fmt.Errorf("%s is %s", r.KubeletUnit, unit.State)
	}
	if k.Layout != nil && k.Layout.HealthURL != "" {
		if err := r.host.Healthy(ctx, k.Layout.HealthURL); err != nil {
			return 0, err
		}
	}
	switch route, _ := k.Route(r.host); {
	case want == kubelet.RouteProxy && route == kubelet.RouteOther:
		return 0, errors.New("it has not connected to the proxy")
	case want == kubelet.RouteOther && route == kubelet.RouteProxy:
		return 0, errors.New("it still uses the proxy")
	}
	if r.wasReady {
		// An API server that has gone away says nothing about this kubelet, and must not use up the wait.
		ctx, cancel := context.WithTimeout(ctx, r.Timeout/4)
		defer cancel()
		if node, err := r.client.Node(ctx, r.client.NodeName); err == nil {
			return k.PID, localnode.NotReady(node)
		}
		return k.PID, whole.Err()
	}
	return k.PID, nil
}

// await repeats check until it succeeds. At the deadline it returns the last real error.
func (r *run) await(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last error
	for {
		err := check(bounded)
		if err == nil {
			return nil
		}
		if last == nil || bounded.Err() == nil {
			last = err
		}
		select {
		case <-bounded.Done():
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			return last
		case <-time.After(min(time.Second, timeout/20)):
		}
	}
}
