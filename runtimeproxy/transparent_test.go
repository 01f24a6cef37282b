package runtimeproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// eachPath runs a test on a method that is relayed, one that is intercepted, and one from a future CRI.
func eachPath(t *testing.T, test func(b *env, method, name string)) {
	t.Parallel()
	for _, method := range []string{
		cri.ImageService_PullImage_FullMethodName, cri.RuntimeService_CreateContainer_FullMethodName, "/runtime.v9.Future/Teleport",
	} {
		name := method[strings.LastIndex(method, "/")+1:]
		t.Run(name, func(t *testing.T) { test(newEnv(t), method, name) })
	}
}

// futureField encodes a field that no CRI has yet.
func futureField(value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, 9999, protowire.BytesType), value)
}

func echo(stream grpc.ServerStream) error {
	for {
		message := &emptypb.Empty{}
		if err := stream.RecvMsg(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(message); err != nil {
			return err
		}
	}
}

func TestMessagesPassWhole(t *testing.T) {
	eachPath(t, func(b *env, method, name string) {
		b.runtime.on(name, echo)
		for _, size := range []int{0, 1, 16384, 17 << 20} {
			sent, got := futureField(bytes.Repeat([]byte("\xff1234567"), size/8+1)[:size]), &emptypb.Empty{}
			must(b.T, b.conn.Invoke(b.ctx, method, raw(sent), got))
			if !bytes.Equal(bytesOf(got), sent) {
				b.Errorf("a message of %d bytes came back changed", size)
			}
		}
	})
}

func TestMetadataAndStatusPass(t *testing.T) {
	eachPath(t, func(b *env, method, name string) {
		want, err := status.New(codes.NotFound, "100% gone: ünïcode\n").WithDetails(&cri.ImageSpec{Image: "detail"})
		must(b.T, err)
		values := []string{"\x00\xff", "second", strings.Repeat("long", 10000)}
		b.runtime.on(name, func(stream grpc.ServerStream) error {
			got := metadata.MD{"trace-bin": metadata.ValueFromIncomingContext(stream.Context(), "trace-bin")}
			got["agent"] = metadata.ValueFromIncomingContext(stream.Context(), "user-agent")
			stream.SetTrailer(metadata.Join(got, metadata.Pairs("where", "trailer")))
			return cmp.Or(stream.SendHeader(metadata.Join(got, metadata.Pairs("where", "header"))), want.Err())
		})
		var header, trailer metadata.MD
		err = b.conn.Invoke(metadata.NewOutgoingContext(b.ctx, metadata.MD{"trace-bin": values}), method,
			&emptypb.Empty{}, &emptypb.Empty{}, grpc.Header(&header), grpc.Trailer(&trailer))
		same(b, "status", status.Convert(err).Proto(), want.Proto())
		same(b, "header", [][]string{header["where"], header["trace-bin"]}, [][]string{{"header"}, values})
		same(b, "user-agent", header["agent"], []string{"kubelet grpc-go/" + grpc.Version})
		same(b, "trailer", [][]string{trailer["where"], trailer["trace-bin"]}, [][]string{{"trailer"}, values})
	})
}

func TestDeadlineAndCancellationPass(t *testing.T) {
	eachPath(t, func(b *env, method, name string) {
		arrived, _ := b.runtime.block(name)
		for _, timeout := range []time.Duration{0, time.Hour} {
			ctx, cancel := context.WithCancel(b.Context())
			if timeout > 0 {
				var stop context.CancelFunc
				ctx, stop = context.WithTimeout(ctx, timeout)
				b.Cleanup(stop)
			}
			go func() { _ = b.conn.Invoke(ctx, method, &emptypb.Empty{}, &emptypb.Empty{}) }()
			seen := receive(b, arrived)
			deadline, has := seen.Deadline()
			if has != (timeout > 0) || has && (time.Until(deadline)-timeout).Abs() > testTimeout {
				b.Errorf("with a timeout of %v, the runtime's deadline is %v (%v)", timeout, deadline, has)
			}
			cancel()
			receive(b, seen.Done())
		}
	})
}

func TestAClientThatLeavesCancelsItsCalls(t *testing.T) {
	eachPath(t, func(b *env, method, name string) {
		arrived, _ := b.runtime.block(name)
		go func() { _ = b.conn.Invoke(b.Context(), method, &emptypb.Empty{}, &emptypb.Empty{}) }()
		seen := receive(b, arrived)
		must(b.T, b.conn.Close())
		receive(b, seen.Done())
	})
}

func TestStreamsPassMessageByMessage(t *testing.T) {
	b := newEnv(t)
	b.runtime.on("Chat", echo)
	stream, err := b.conn.NewStream(b.ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/runtime.v9.Future/Chat")
	must(t, err)
	for _, word := range []string{"one", "two", "three"} {
		got := &emptypb.Empty{}
		must(t, stream.SendMsg(raw(futureField([]byte(word)))))
		must(t, stream.RecvMsg(got))
		same(b, "the echo", bytesOf(got), futureField([]byte(word)))
	}
	must(t, stream.CloseSend())
	if err := stream.RecvMsg(&emptypb.Empty{}); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestTheRuntimeIsUsedAsSoonAsItIsUp(t *testing.T) {
	b := newEmptyEnv(t)
	b.startProxy()
	calls := func() []error {
		_, err := b.cri.RunPodSandbox(b.ctx, &cri.RunPodSandboxRequest{Config: podConfig()})
		return []error{b.version(), err}
	}
	for range 3 {
		// The first calls may find the old connection, and end with it.
		calls()
		for _, err := range calls() {
			if status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), b.path("runtime.sock")) {
				t.Fatalf("with the runtime down, got %v; want Unavailable, naming its socket", err)
			}
		}
		b.runtime.start()
		must(t, errors.Join(calls()...))
		b.runtime.server.Stop()
	}
}

func TestCallsInFlightFailWhenTheRuntimeDies(t *testing.T) {
	eachPath(t, func(b *env, method, name string) {
		arrived, _ := b.runtime.block(name)
		result := make(chan error)
		go func() { result <- b.conn.Invoke(b.ctx, method, &emptypb.Empty{}, &emptypb.Empty{}) }()
		receive(b, arrived)
		b.runtime.server.Stop()
		same(b, "code", status.Code(receive(b, result)), codes.Unavailable)
	})
}
