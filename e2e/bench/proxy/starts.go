package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/e2e/internal/lab"
)

const starts = 60

// stopwatch stands just before containerd and times it. A start varies by far
// more than the proxy adds, so containerd's own time is taken out of each call.
type stopwatch struct {
	containerd *grpc.ClientConn
	last       atomic.Int64
}

func (s *stopwatch) pass(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	var request, reply emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	began := time.Now()
	if err := s.containerd.Invoke(stream.Context(), method, &request, &reply); err != nil {
		return err
	}
	s.last.Store(int64(time.Since(began)))
	return stream.SendMsg(&reply)
}

// timing is how long some calls spent in containerd, and on the way there and back.
type timing struct{ inside, around []time.Duration }

func (s *stopwatch) time(into *timing, call func() error) error {
	began := time.Now()
	err := call()
	took, inside := time.Since(began), time.Duration(s.last.Load())
	into.inside, into.around = append(into.inside, inside), append(into.around, took-inside)
	return err
}

// measureStarts returns what the proxy and the koordlet's hook add to CreateContainer and StartContainer together, in percent.
func measureStarts(ctx context.Context, l *lab.Lab, m *model) (float64, error) {
	log.Printf("... Starting %d containers each way", starts)
	containerd, err := l.DialCRI(lab.ContainerdSocket)
	if err != nil {
		return 0, err
	}
	defer containerd.Close()
	watch, socket := &stopwatch{containerd: containerd}, filepath.Join(l.Dir(), "stopwatch.sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return 0, err
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(watch.pass))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	if err := l.Restart(ctx, lab.Proxy, "--remote-runtime-service-endpoint="+socket); err != nil {
		return 0, err
	}
	directConn, directErr := l.DialCRI(socket)
	proxyConn, proxyErr := l.DialCRI(lab.ProxySocket)
	if err := errors.Join(directErr, proxyErr); err != nil {
		return 0, err
	}
	defer directConn.Close()
	defer proxyConn.Close()

	direct := starter{runtime: cri.NewRuntimeServiceClient(directConn)}
	proxied := starter{runtime: cri.NewRuntimeServiceClient(proxyConn), hookedIn: l}
	for range starts {
		if err := errors.Join(direct.startOne(ctx, watch, m.next()), proxied.startOne(ctx, watch, m.next())); err != nil {
			return 0, err
		}
	}
	whole := median(direct.create.inside) + median(direct.start.inside)
	createAdds := median(proxied.create.around) - median(direct.create.around)
	startAdds := median(proxied.start.around) - median(direct.start.around)
	fmt.Printf("containerd creates and starts a container in %v; "+
		"the proxy and the koordlet add %v to CreateContainer and %v to StartContainer\n",
		whole.Round(100*time.Microsecond), createAdds.Round(time.Microsecond), startAdds.Round(time.Microsecond))
	return 100 * float64(createAdds+startAdds) / float64(whole), nil
}

type starter struct {
	runtime       cri.RuntimeServiceClient
	create, start timing
	// hookedIn, if set, is the lab in whose cgroups each container must have got its lent limit.
	hookedIn *lab.Lab
}

func (s *starter) startOne(ctx context.Context, watch *stopwatch, request *cri.CreateContainerRequest) error {
	var id string
	if err := watch.time(&s.create, func() error {
		created, err := s.runtime.CreateContainer(ctx, request)
		id = created.GetContainerId()
		return err
	}); err != nil {
		return err
	}
	if err := watch.time(&s.start, func() error {
		_, err := s.runtime.StartContainer(ctx, &cri.StartContainerRequest{ContainerId: id})
		return err
	}); err != nil {
		return err
	}
	var err error
	if s.hookedIn != nil {
		err = checkHooked(s.hookedIn.Cgroup(request.GetSandboxConfig().GetLinux().GetCgroupParent() + "/" + id))
	}
	_, removeErr := s.runtime.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id})
	return errors.Join(err, removeErr)
}

func checkHooked(cgroup lab.Cgroup) error {
	limit, err := cgroup.Counter(lab.LimitFiles()[2], "")
	if err == nil && limit != hookedMemory {
		return fmt.Errorf("the container's memory limit is %d, not %d", limit, hookedMemory)
	}
	return err
}
