package intercept

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/relay"
)

// call is one intercepted call.
type call struct{ *relay.BufferedCall }

// decode reads a call's Request or Response.
func decode(read func() ([]byte, error), into proto.Message) error {
	wire, err := read()
	if err == nil {
		err = proto.Unmarshal(wire, into)
	}
	if err != nil {
		return fmt.Errorf("decode %s: %w", into.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
}

// forwardEdited sends the decoded request if it has been edited, and otherwise the bytes that came.
func (c call) forwardEdited(ctx context.Context, request proto.Message, edited bool) error {
	if edited {
		wire, err := proto.Marshal(request)
		if err != nil {
			return status.Errorf(codes.Internal, "encode the changed request: %v", err)
		}
		c.Rewrite(wire)
	}
	return c.Forward(ctx)
}

// forwardWithout passes on a call whose hooks cannot be run, unless one of them is required.
func (c call) forwardWithout(ctx context.Context, hooks chain.Chain, cause error) error {
	if err := skipHooks(hooks, cause); err != nil {
		return err
	}
	return c.Forward(ctx)
}
