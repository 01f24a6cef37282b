package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"headroom.dev/headroom/koordctl/internal/host"
)

// DefaultUnit is the kubelet's unit nearly everywhere.
const DefaultUnit = "kubelet.service"

// Kubelet is what could be learned of a node's kubelet.
type Kubelet struct {
	UnitName string
	Unit     host.Unit
	// PID is 0 when it is not running.
	PID int
	// Distribution is "k3s" or "rke2" where one of those starts the kubelet.
	Distribution string
	// Layout is nil when the configuration cannot be read.
	Layout *Layout
	// Manual says why koordctl will not edit this kubelet's files. It is nil when it will.
	Manual error
}

// Find looks for the kubelet under its unit, and then among the running processes.
func Find(ctx context.Context, h host.Host, unitName string) (Kubelet, error) {
	files := h.Files()
	unit, err := h.Unit(ctx, unitName)
	if err != nil {
		return Kubelet{}, err
	}
	k := Kubelet{UnitName: unitName, Unit: unit, PID: unit.PID}
	if unit.Loaded {
		k.Layout, k.Manual = LoadUnit(files, unit.Files)
	} else {
		k.Manual = fmt.Errorf("systemd has no unit %s (name another with --kubelet-unit)", unitName)
	}
	if !unit.Active() {
		if err := k.findDistribution(ctx, h); err != nil {
			return Kubelet{}, err
		}
	}
	if k.Manual == nil && k.PID != 0 {
		return k, nil
	}
	// A wrapper script may be the kubelet's parent, and the unit may be a leftover.
	if running := files.Processes("kubelet"); len(running) == 1 && (k.Manual != nil || unit.Stopped()) {
		k.PID = running[0].PID
		k.Layout, _ = LoadProcess(files, running[0])
		if k.Manual == nil {
			k.Manual = fmt.Errorf("it runs as process %d, outside %s", k.PID, unitName)
		}
	}
	return k, nil
}

func (k *Kubelet) findDistribution(ctx context.Context, h host.Host) error {
	for _, name := range []string{"k3s", "k3s-agent", "rke2-server", "rke2-agent"} {
		unit, err := h.Unit(ctx, name+".service")
		if err != nil {
			return err
		}
		if unit.Loaded && (unit.Enabled || !unit.Stopped()) {
			distribution, _, _ := strings.Cut(name, "-")
			*k = Kubelet{UnitName: name + ".service", Unit: unit, PID: unit.PID, Distribution: distribution,
				Manual: errors.New(distribution + " starts it and generates its configuration")}
			return nil
		}
	}
	return nil
}

// Found reports whether the node has a kubelet at all.
func (k Kubelet) Found() bool { return k.Unit.Loaded || k.PID != 0 }

// Kubeconfig returns the path of the kubelet's credentials, or "" if it has none or they are unknown.
func (k Kubelet) Kubeconfig() string {
	switch {
	case k.Layout != nil:
		return k.Layout.Kubeconfig
	case k.Distribution != "":
		return "/var/lib/rancher/" + k.Distribution + "/agent/kubelet.kubeconfig"
	}
	return ""
}

// Route is the way that a running kubelet reaches its runtime.
type Route string

// The routes.
const (
	RouteUnknown Route = "unknown"
	RouteProxy   Route = "proxy"
	// RouteOther means no connection to the proxy. That is also how a kubelet waiting for a dead proxy
	// looks, since cAdvisor is connected to containerd either way.
	RouteOther Route = "other"
)

// Route looks at the kubelet's open sockets. Files cannot tell: they may have changed since it started.
// For RouteUnknown it also returns the reason.
func (k Kubelet) Route(h host.Host) (Route, error) {
	connected, err := k.ConnectedTo(h, host.ProxySocket)
	switch {
	case err != nil:
		return RouteUnknown, err
	case connected:
		return RouteProxy, nil
	}
	return RouteOther, nil
}

// ConnectedTo reports whether the kubelet has a connection to endpoint.
func (k Kubelet) ConnectedTo(h host.Host, endpoint string) (bool, error) {
	if k.PID == 0 {
		return false, errors.New("the kubelet is not running")
	}
	sockets, err := h.Connections(k.PID)
	return slices.ContainsFunc(sockets, func(socket string) bool { return h.Files().SameSocket(socket, endpoint) }), err
}
