package app

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/compatibility"

	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// emulatedReleases is how many minor releases back Kubernetes' code can emulate.
const emulatedReleases = 3

// matchServer makes the scheduler behave as the API server's release, unless --emulated-version
// says otherwise. A newer scheduler would wait for ever to list kinds that the server lacks.
func matchServer(ctx context.Context, connection *rest.Config, flags *upstream.Options) error {
	registry := flags.ComponentGlobalsRegistry
	emulated := flags.Flags.FlagSet("feature gate").Lookup("emulated-version")
	if emulated.Changed {
		return registry.Set()
	}
	server, err := awaitServerVersion(ctx, connection)
	if err != nil {
		return err
	}
	built := registry.EffectiveVersionFor(compatibility.DefaultKubeComponent).BinaryVersion()
	newest := version.MajorMinor(built.Major(), built.Minor())
	oldest := newest.SubtractMinor(emulatedReleases)
	if server.LessThan(oldest) {
		return fmt.Errorf("the API server is Kubernetes %s, and this scheduler needs %s or later; upgrade the cluster",
			server, oldest)
	}
	if server.LessThan(newest) {
		if err := emulated.Value.Set(server.String()); err != nil {
			return err
		}
	}
	return registry.Set()
}

// awaitServerVersion returns the release that the API server behaves as, waiting for it to answer.
func awaitServerVersion(ctx context.Context, connection *rest.Config) (release *version.Version, err error) {
	connection = rest.CopyConfig(connection)
	connection.Timeout = 10 * time.Second
	client, err := discovery.NewDiscoveryClientForConfig(connection)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(context.Context) (bool, error) {
		info, err := client.ServerVersion()
		if err != nil {
			slog.Warn("waiting for the API server", "server", connection.Host, "error", err)
			return false, nil
		}
		// Managed clusters report minor versions such as "34+", which ParseMajorMinor accepts.
		if info.EmulationMinor != "" {
			info.Major, info.Minor = info.EmulationMajor, info.EmulationMinor
		}
		release, err = version.ParseMajorMinor(info.Major + "." + info.Minor)
		return true, err
	})
	return release, err
}
