package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/e2e/internal/lab"
)

const byteRelay lab.Component = "byte-relay"

const (
	relaySocket = "/run/byte-relay.sock"

	containers = 220
	rounds     = 7
)

// relayBytes is the baseline: the least that a process between two sockets can do.
func relayBytes() error {
	listener, err := net.Listen("unix", relaySocket)
	if err != nil {
		return err
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		runtime, err := net.Dial("unix", lab.ContainerdSocket)
		if err != nil {
			return err
		}
		for _, ends := range [][2]net.Conn{{client, runtime}, {runtime, client}} {
			go func() {
				_, _ = io.Copy(ends[0], ends[1])
				_ = ends[0].Close()
			}()
		}
	}
}

// route is one of the three ways to containerd.
type route struct {
	name, socket string
	through      lab.Component
	runtime      cri.RuntimeServiceClient
}

// measureForwarding returns the proxy's CPU for a call, as a multiple of the byte relay's.
func measureForwarding(ctx context.Context, l *lab.Lab, m *model) (version, list float64, err error) {
	self, err := os.Executable()
	if err := errors.Join(err, l.Define(byteRelay, self, string(byteRelay)), l.Launch(byteRelay)); err != nil {
		return 0, 0, err
	}
	routes := []route{
		{name: "direct", socket: lab.ContainerdSocket}, {"byte relay", relaySocket, byteRelay, nil},
		{"proxy", lab.ProxySocket, lab.Proxy, nil},
	}
	for i := range routes {
		conn, err := l.DialCRI(routes[i].socket)
		if err != nil {
			return 0, 0, err
		}
		defer conn.Close()
		routes[i].runtime = cri.NewRuntimeServiceClient(conn)
		if _, err := routes[i].runtime.Version(ctx, &cri.VersionRequest{}, grpc.WaitForReady(true)); err != nil {
			return 0, 0, err
		}
	}
	if err := fillNode(ctx, routes[2].runtime, m); err != nil {
		return 0, 0, err
	}
	if version, err = compare(l, routes, "Version", 2000, func(runtime cri.RuntimeServiceClient) error {
		_, err := runtime.Version(ctx, &cri.VersionRequest{})
		return err
	}); err != nil {
		return 0, 0, err
	}
	list, err = compare(l, routes, "ListContainers", 150, func(runtime cri.RuntimeServiceClient) error {
		_, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{})
		return err
	})
	return version, list, err
}

func fillNode(ctx context.Context, runtime cri.RuntimeServiceClient, m *model) error {
	log.Printf("... Creating %d containers", containers)
	for {
		list, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{})
		if err != nil {
			return err
		}
		if len(list.Containers) >= containers {
			log.Printf("the list of %d containers has %d KiB", len(list.Containers), proto.Size(list)>>10)
			return nil
		}
		if _, err := runtime.CreateContainer(ctx, m.next()); err != nil {
			return err
		}
	}
}

// compare takes the ways in turn, round after round, so that a busy period affects them alike.
func compare(l *lab.Lab, routes []route, method string, calls int, call func(cri.RuntimeServiceClient) error) (float64, error) {
	latencies, costs := make([][]time.Duration, len(routes)), make([][]time.Duration, len(routes))
	for range rounds {
		for i, w := range routes {
			before, beforeErr := cpuTime(l, w.through)
			for range calls {
				began := time.Now()
				if err := call(w.runtime); err != nil {
					return 0, err
				}
				latencies[i] = append(latencies[i], time.Since(began))
			}
			after, afterErr := cpuTime(l, w.through)
			if err := errors.Join(beforeErr, afterErr); err != nil {
				return 0, err
			}
			costs[i] = append(costs[i], (after-before)/time.Duration(calls))
		}
	}
	for i, w := range routes {
		fmt.Printf("%-15s %-10s  latency %8v   CPU in between %8v\n", method, w.name,
			median(latencies[i]).Round(time.Microsecond), median(costs[i]).Round(time.Microsecond))
	}
	return float64(median(costs[2])) / float64(median(costs[1])), nil
}

// cpuTime is nothing for a call that goes through no component.
func cpuTime(l *lab.Lab, c lab.Component) (time.Duration, error) {
	if c == "" {
		return 0, nil
	}
	process, err := l.Process(c)
	if err != nil {
		return 0, err
	}
	return process.ExactCPU()
}

// peakResidentMiB is the most that the proxy has had in memory, once it has also been scraped and probed.
func peakResidentMiB(ctx context.Context, l *lab.Lab) (float64, error) {
	for range 20 {
		for _, page := range []string{"/metrics", "/healthz"} {
			if _, err := l.Get(ctx, lab.ProxyURL+page); err != nil {
				return 0, err
			}
		}
	}
	used, err := l.Usage(lab.Proxy)
	fmt.Printf("resident now: %.1f MiB anonymous, %.1f MiB of the binary\n", used.AnonymousMiB, used.ResidentMiB-used.AnonymousMiB)
	return used.PeakMiB, err
}
