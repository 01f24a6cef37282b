// Package chain calls the hook servers registered for a stage, one after
// another, and merges their replies.
package chain

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/hookregistry"
	"headroom.dev/headroom/runtimeproxy/internal/redial"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

// maxReply is the most that the kubelet would send a runtime in one request.
const maxReply = 16 << 20

// Result is how a call to a server ended.
type Result string

// The results.
const (
	OK      Result = "ok"
	Error   Result = "error"
	Timeout Result = "timeout"
	// Skipped means that the server wasn't called.
	Skipped Result = "skipped"
)

// Config sets up Hooks.
type Config struct {
	Registry *hookregistry.Registry
	// No hook is called for a pod with this label and value.
	SkipLabel, SkipValue string
	Observe              func(hook string, stage hookapi.Stage, result Result, took time.Duration)
	Log                  *slog.Logger
}

// Hooks holds the connections to the hook servers.
type Hooks struct {
	config Config

	mu    sync.Mutex
	conns map[string]*redial.Conn // by endpoint
}

// New returns Hooks with no connection yet.
func New(config Config) *Hooks {
	return &Hooks{config: config, conns: map[string]*redial.Conn{}}
}

// At returns the servers registered for a stage at this moment.
func (h *Hooks) At(stage hookapi.Stage) Chain {
	servers := h.config.Registry.Load().Servers
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closeAllExcept(servers)
	chain := Chain{config: &h.config, stage: stage}
	for _, server := range servers {
		if !slices.Contains(server.Stages, stage) {
			continue
		}
		if h.conns[server.Endpoint] == nil {
			h.conns[server.Endpoint] = redial.To(server.Endpoint)
		}
		chain.hooks = append(chain.hooks, hook{Server: server, conn: h.conns[server.Endpoint]})
	}
	return chain
}

// Close drops every connection.
func (h *Hooks) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closeAllExcept(nil)
}

func (h *Hooks) closeAllExcept(servers []hookregistry.Server) {
	for endpoint, conn := range h.conns {
		if !slices.ContainsFunc(servers, func(s hookregistry.Server) bool { return s.Endpoint == endpoint }) {
			conn.Close()
			delete(h.conns, endpoint)
		}
	}
}

// Chain is the servers of one stage, in order. Its errors are gRPC statuses for the CRI's client.
type Chain struct {
	config *Config
	stage  hookapi.Stage
	hooks  []hook
}

type hook struct {
	hookregistry.Server
	conn *redial.Conn
}

// Empty reports whether there is no server to call.
func (c Chain) Empty() bool { return len(c.hooks) == 0 }

// Sandbox runs the chain and returns the request as the servers left it.
func (c Chain) Sandbox(ctx context.Context, request *hookapi.PodSandboxHookRequest) (*hookapi.PodSandboxHookRequest, error) {
	err := c.run(ctx, request.PodMeta, request.Labels, func(call invoker) error {
		reply := &hookapi.PodSandboxHookResponse{}
		if err := call(request, reply); err != nil || !c.rewrites() {
			return redact(err, nil, request.Annotations[state.ManifestAnnotation])
		}
		merged, err := mergeSandbox(request, reply)
		if err != nil {
			return fmt.Errorf("bad reply: %w", err)
		}
		request = merged
		return nil
	})
	return request, err
}

// Container runs the chain and returns the request as the servers left it.
func (c Chain) Container(
	ctx context.Context, request *hookapi.ContainerResourceHookRequest,
) (*hookapi.ContainerResourceHookRequest, error) {
	err := c.run(ctx, request.PodMeta, request.PodLabels, func(call invoker) error {
		reply := &hookapi.ContainerResourceHookResponse{}
		if err := call(request, reply); err != nil || !c.rewrites() {
			return redact(err, request.ContainerEnvs, request.PodAnnotations[state.ManifestAnnotation])
		}
		merged, err := mergeContainer(request, reply)
		if err != nil {
			return fmt.Errorf("bad reply: %w", err)
		}
		request = merged
		return nil
	})
	return request, err
}

// Skip takes the place of running the chain when its request cannot be built. It fails if a server's policy is Fail.
func (c Chain) Skip(cause error) error {
	for _, h := range c.hooks {
		c.config.Observe(h.Name, c.stage, Skipped, 0)
		c.config.Log.Warn("cannot call a hook", "hook", h.Name, "stage", c.stage, "error", cause)
		if c.mustSucceed(h) {
			return c.failure(h, cause)
		}
	}
	return nil
}

// invoker calls one server.
type invoker func(request, reply any) error

func (c Chain) run(ctx context.Context, pod *hookapi.PodSandboxMetadata, labels map[string]string, exchange func(invoker) error) error {
	value, labelled := labels[c.config.SkipLabel]
	for _, h := range c.hooks {
		if labelled && value == c.config.SkipValue {
			c.config.Observe(h.Name, c.stage, Skipped, 0)
			continue
		}
		result, err := c.callServer(ctx, h, exchange)
		if err == nil {
			continue
		}
		c.config.Log.Warn("hook failed", "hook", h.Name, "stage", c.stage, "pod", pod.GetNamespace()+"/"+pod.GetName(),
			"result", result, "refused", c.mustSucceed(h), "error", err)
		if c.mustSucceed(h) {
			return c.failure(h, err)
		}
		if ctx.Err() != nil {
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	return nil
}

// callServer calls one server, within its deadline.
func (c Chain) callServer(ctx context.Context, h hook, exchange func(invoker) error) (Result, error) {
	// Leaving time for the runtime keeps a hung hook from failing a call with a short deadline.
	timeout := HalfOfRemaining(ctx, h.Timeout)
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := exchange(func(request, reply any) error {
		method := "/" + hookapi.RuntimeHookService_ServiceDesc.ServiceName + "/" + string(c.stage) + "Hook"
		return h.conn.Invoke(ctx, method, request, reply, grpc.MaxCallRecvMsgSize(maxReply))
	})
	result, took := OK, time.Since(began)
	if err != nil && took >= timeout {
		result, err = Timeout, fmt.Errorf("no answer within its deadline of %v", timeout.Round(time.Millisecond))
	} else if err != nil {
		result = Error
	}
	c.config.Observe(h.Name, c.stage, result, took)
	return result, err
}

// HalfOfRemaining returns limit, or half of the time that ctx has left if that is less.
func HalfOfRemaining(ctx context.Context, limit time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(limit, time.Until(deadline)/2)
	}
	return limit
}

func (c Chain) rewrites() bool {
	return c.stage == hookapi.PreRunPodSandbox || c.stage == hookapi.PreCreateContainer || c.stage == hookapi.PreUpdateContainerResources
}

// mustSucceed is never true after the fact: the runtime has acted, and its answer stands.
func (c Chain) mustSucceed(h hook) bool {
	return h.Policy == hookapi.PolicyFail && (c.rewrites() || c.stage == hookapi.PreStartContainer)
}

// failure doesn't carry the server's own code: the kubelet would take NotFound or Unimplemented for the runtime's word.
func (c Chain) failure(h hook, cause error) error {
	return status.Errorf(codes.FailedPrecondition, "hook %s (%s) failed at %s, and its failure-policy is Fail: %v",
		h.Name, h.Endpoint, c.stage, cause)
}
