// Example is a hook server. It tells each Go program how many CPUs it may use.
package main

import (
	"context"
	"log"
	"net"
	"os"
	"strconv"

	"google.golang.org/grpc"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
)

type server struct {
	hookapi.UnimplementedRuntimeHookServiceServer
}

func (server) PreCreateContainerHook(
	_ context.Context, request *hookapi.ContainerResourceHookRequest,
) (*hookapi.ContainerResourceHookResponse, error) {
	quota, period := request.GetContainerResources().GetCpuQuota(), request.GetContainerResources().GetCpuPeriod()
	if _, set := request.ContainerEnvs["GOMAXPROCS"]; set || quota <= 0 || period <= 0 {
		return &hookapi.ContainerResourceHookResponse{}, nil // change nothing
	}
	cpus := (quota + period - 1) / period
	return &hookapi.ContainerResourceHookResponse{
		ContainerEnvs: map[string]string{"GOMAXPROCS": strconv.FormatInt(cpus, 10)},
	}, nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: example SOCKET")
	}
	if old, err := os.Lstat(os.Args[1]); err == nil && old.Mode().Type() == os.ModeSocket {
		_ = os.Remove(os.Args[1]) // left by the last run
	}
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	hooks := grpc.NewServer()
	hookapi.RegisterRuntimeHookServiceServer(hooks, server{})
	log.Fatal(hooks.Serve(listener))
}
