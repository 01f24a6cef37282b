package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
	"headroom.dev/headroom/koordctl/internal/repoint"
)

const enable = "koordctl enable"

func restartFix(unit string) string {
	return "systemctl restart " + unit + "; if it fails again, see journalctl -u " + unit
}

func (e *checker) nodeChecks(ctx context.Context) []Check {
	route, unknown := e.kubelet.Route(e.host)
	configured := e.kubelet.Layout != nil && e.kubelet.Layout.NeedsProxy()
	if e.journal.Phase == "" && !configured && route != kubelet.RouteProxy && (e.usesNRI() || e.proxy.PID == 0) {
		return []Check{e.checkKubelet(ctx), e.checkWithoutProxy(), e.checkKoordlet(ctx)}
	}
	proxy := e.checkProxy(ctx)
	checks := []Check{
		e.checkKubelet(ctx), proxy, e.checkRoute(route, unknown, proxy.Status == OK), e.checkConfiguration(route),
		e.checkBoot(ctx), e.checkKoordlet(ctx),
	}
	return append(checks, e.hookChecks(ctx)...)
}

func (e *checker) checkKubelet(ctx context.Context) Check {
	const name = "kubelet"
	k := e.kubelet
	switch {
	case !k.Found():
		return fail(name, "none is running, and systemd has no unit for one",
			"run this on a Kubernetes node, or name the unit with --kubelet-unit")
	case k.PID == 0:
		return fail(name, k.UnitName+" is "+k.Unit.State, restartFix(k.UnitName))
	case k.Layout == nil || k.Layout.HealthURL == "":
		return ok(name, fmt.Sprintf("running as process %d", k.PID))
	}
	if err := e.probe(ctx, e.host.Healthy, k.Layout.HealthURL); err != nil {
		return fail(name, "not healthy: "+err.Error(),
			"see journalctl -u "+k.UnitName+"; if the proxy is the cause, koordctl disable takes it out")
	}
	return ok(name, fmt.Sprintf("healthy, as process %d", k.PID))
}

func (e *checker) usesNRI() bool {
	if e.koordlet.PID == 0 {
		return false
	}
	sockets, _ := e.host.Connections(e.koordlet.PID)
	named, _ := e.koordlet.Flag("runtime-hooks-nri-socket-path")
	return slices.ContainsFunc(sockets, func(socket string) bool {
		return strings.HasSuffix(socket, "/nri.sock") || e.files.SameSocket(socket, named)
	})
}

func (e *checker) checkWithoutProxy() Check {
	const name = "route"
	switch {
	case e.usesNRI():
		return ok(name, "the koordlet is an NRI plugin of the runtime, so the proxy is not needed")
	case e.koordlet.PID != 0:
		check := warn(name, "the kubelet does not use the proxy, and the koordlet is not connected to NRI",
			enable+", or turn on NRI in the runtime")
		check.Cost = "a container gets its limits only after it has started"
		return check
	}
	return fail(name, "Headroom is not enabled on this node", enable)
}

func (e *checker) checkProxy(ctx context.Context) Check {
	const name = "proxy"
	runtimeAt := func(endpoint string) (string, error) {
		return withTimeout(ctx, e, func(ctx context.Context) (string, error) { return e.host.Runtime(ctx, endpoint) })
	}
	flag, _ := e.proxy.Flag(host.BackendFlag)
	backend := cmp.Or(flag, e.journal.Runtime, kubelet.DefaultEndpoint)
	answer, err := runtimeAt(host.ProxyEndpoint)
	if err == nil {
		return ok(name, "answers for "+answer+" at "+backend)
	}
	if _, backendErr := runtimeAt(backend); backendErr != nil {
		return fail(name, "the runtime behind it does not answer at "+backend+": "+backendErr.Error(),
			"start the runtime; if its socket is elsewhere, set RUNTIME_ENDPOINT in /etc/headroom/koord-runtime-proxy.env and restart "+
				host.ProxyServiceUnit)
	}
	return fail(name, "does not answer: "+err.Error(),
		"systemctl restart "+host.ProxySocketUnit+" "+host.ProxyServiceUnit+"; to do without it, koordctl disable")
}

func (e *checker) checkRoute(route kubelet.Route, unknown error, proxyAnswers bool) Check {
	const name = "route"
	switch {
	case route == kubelet.RouteProxy:
		return ok(name, "the kubelet is connected to the proxy")
	case route == kubelet.RouteUnknown:
		return skipped(name, "cannot see the kubelet's connections: "+unknown.Error())
	case !proxyAnswers:
		return fail(name, "the kubelet has no connection to the proxy",
			"put the proxy right; a kubelet that is set to use it reconnects by itself")
	case e.kubelet.Layout != nil && e.files.IsProxy(e.kubelet.Layout.Endpoint()):
		return fail(name, "drift: the kubelet's files name the proxy, but the running kubelet does not use it",
			enable+", which restarts it safely")
	}
	return fail(name, "the kubelet goes straight to its runtime, and the proxy calls no hook", enable)
}

// checkConfiguration is about the kubelet's next start.
func (e *checker) checkConfiguration(route kubelet.Route) Check {
	const name = "configuration"
	layout := e.kubelet.Layout
	switch {
	case layout == nil && e.journal.Phase == repoint.Enabled:
		return fail(name, fmt.Sprint("the kubelet's files cannot be read any more: ", e.kubelet.Manual),
			"put that right before the kubelet next starts")
	case layout == nil:
		return skipped(name, fmt.Sprint("the kubelet's files cannot be read: ", e.kubelet.Manual))
	}
	source := layout.Deciding().String()
	if file := layout.DecidingFile(); layout.Deciding().Source == kubelet.Flag && file != "" {
		source += " in " + file
	}
	named := layout.Endpoint() + " (" + source + ")"
	switch upgraded := layout.AfterKubeadmUpgrade(); {
	case !e.files.IsProxy(layout.Endpoint()) && route == kubelet.RouteProxy:
		return fail(name, "drift: the kubelet uses the proxy now, but its next start will use "+named, enable+", which needs no restart")
	case !e.files.IsProxy(layout.Endpoint()):
		return fail(name, "the kubelet's endpoint is "+named, enable)
	case upgraded != "" && !e.files.IsProxy(upgraded):
		fix := enable
		if layout.InstanceFile == "" {
			fix += " after each upgrade"
		}
		return warn(name, "the next kubeadm upgrade will set the endpoint to "+upgraded, fix)
	}
	return ok(name, "the kubelet's next start will use the proxy ("+source+")")
}

func (e *checker) checkBoot(ctx context.Context) Check {
	const name = "boot"
	unit := func(name string) host.Unit {
		unit, _ := withTimeout(ctx, e, func(ctx context.Context) (host.Unit, error) { return e.host.Unit(ctx, name) })
		return unit
	}
	socket, service, koordlet := unit(host.ProxySocketUnit), unit(host.ProxyServiceUnit), unit(host.KoordletUnit)
	switch {
	case !socket.Loaded && !service.Loaded && e.journal.Phase == "":
		return skipped(name, "systemd does not run the proxy")
	case !service.Loaded || !socket.Enabled && !service.Enabled:
		return fail(name, "the proxy will not start at boot, and a kubelet that is set to use it cannot start without it", enable)
	case koordlet.Active() && !koordlet.Enabled:
		return warn(name, "the koordlet will not start at boot", "systemctl enable "+host.KoordletUnit)
	}
	return ok(name, "the proxy starts at boot")
}

func (e *checker) checkKoordlet(ctx context.Context) Check {
	const name = "koordlet"
	if e.koordlet.PID == 0 {
		if e.journal.Phase == "" {
			return fail(name, "not running", enable+", or without the proxy: systemctl enable --now "+host.KoordletUnit)
		}
		return fail(name, "not running", restartFix(host.KoordletUnit))
	}
	running := fmt.Sprintf("running as process %d", e.koordlet.PID)
	address, given := e.koordlet.Flag("addr")
	if !given {
		address = "127.0.0.1:9316"
	}
	ip, port, err := net.SplitHostPort(address)
	if err != nil {
		return ok(name, running)
	}
	if err := e.probe(ctx, e.host.Healthy, host.HealthURL(ip, port)); err != nil {
		return fail(name, running+", but not healthy: "+err.Error(),
			"see journalctl -u "+host.KoordletUnit+"; if another program has its port, give it another --addr")
	}
	return ok(name, fmt.Sprintf("healthy, as process %d", e.koordlet.PID))
}
