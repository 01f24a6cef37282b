package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Connections implements Host. A client's socket has no name, but its peer carries the listener's.
func (m Machine) Connections(pid int) ([]string, error) {
	proc, err := procfs.NewFS(m.Files().Path("/proc"))
	if err != nil {
		return nil, err
	}
	process, err := proc.Proc(pid)
	if err != nil {
		return nil, err
	}
	descriptors, err := process.FileDescriptorTargets()
	if err != nil {
		return nil, err
	}
	peers, err := socketPeers()
	if err != nil {
		return nil, fmt.Errorf("list Unix sockets (kernel option UNIX_DIAG): %w", err)
	}
	var paths []string
	for _, target := range descriptors {
		if path := peers[target]; path != "" {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Runtime implements Host.
func (m Machine) Runtime(ctx context.Context, endpoint string) (string, error) {
	conn, err := m.dial(endpoint)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	version, err := cri.NewRuntimeServiceClient(conn).Version(ctx, &cri.VersionRequest{})
	if err != nil {
		return "", callError(err)
	}
	if _, err := cri.NewImageServiceClient(conn).ImageFsInfo(ctx, &cri.ImageFsInfoRequest{}); err != nil {
		return "", fmt.Errorf("ImageFsInfo: %w", callError(err))
	}
	return version.RuntimeName + " " + version.RuntimeVersion, nil
}

// ServesGRPC implements Host. A server without the health service proves itself by saying so.
func (m Machine) ServesGRPC(ctx context.Context, endpoint string) error {
	conn, err := m.dial(endpoint)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if err == nil || status.Code(err) == codes.Unimplemented {
		return nil
	}
	return callError(err)
}

func (m Machine) dial(endpoint string) (*grpc.ClientConn, error) {
	path := SocketPath(endpoint)
	if path == "" {
		return nil, fmt.Errorf("%q is not a Unix socket's absolute path", endpoint)
	}
	return grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", m.Files().Path(path))
		}))
}

// callError drops the layers that gRPC wraps around a failed dial.
func callError(err error) error {
	message := status.Convert(err).Message()
	if _, cause, found := strings.Cut(message, "Error while dialing: "); found {
		message = strings.TrimSuffix(cause, `"`)
	}
	return errors.New(message)
}

// Healthy implements Host.
func (Machine) Healthy(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return fmt.Errorf("%s: %s: %s", url, response.Status, strings.Join(strings.Fields(string(body)), " "))
	}
	return nil
}

// HealthURL is where this machine reaches /healthz of a program that listens on this address and port.
func HealthURL(address, port string) string {
	if address == "" || net.ParseIP(address).IsUnspecified() {
		address = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(address, port) + "/healthz"
}
