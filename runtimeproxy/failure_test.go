package runtimeproxy

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

func wantRefusal(b *env, err error, hook string) {
	b.Helper()
	if status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), hook) {
		b.Errorf("got %v; want a refusal that names %s", err, hook)
	}
}

func failing(context.Context) error { return status.Error(codes.NotFound, "no such pod here") }

func TestFailurePolicies(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		behaviour
		down   bool
		result string
	}{
		"down":  {down: true, result: "error"},
		"error": {behaviour: behaviour{before: failing}, result: "error"},
		"hung":  {behaviour: behaviour{before: hang, timeout: "50ms"}, result: "timeout"},
		"bad reply": {
			behaviour: behaviour{
				container: replying(&containerReply{ContainerResources: &resources.Set{CpuShares: 2, CpusetCpus: "all"}}),
			}, result: "error",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newEnv(t)
			podID := b.runPod(podConfig())
			register := func(name string, policy hookapi.FailurePolicy) {
				fault.policy = policy
				hook := b.hook(name, fault.behaviour)
				if fault.down {
					hook.server.Stop()
				}
			}
			register("lenient", hookapi.PolicyIgnore)
			same(b, "under Ignore", b.runtime.container(b.create(createRequest(podID))), createRequest(podID))
			b.awaitMetric(`hook_calls_total{hook="lenient.json",result="` + fault.result + `",stage="PreCreateContainer"} 1`)

			register("strict", hookapi.PolicyFail)
			request := createRequest(podID)
			request.Config.Metadata.Name = "refused"
			_, err := b.cri.CreateContainer(b.ctx, request)
			wantRefusal(b, err, "strict.json")
			same(b, "the last container made",
				parsed[cri.CreateContainerRequest](b.runtime.last("CreateContainer")).Config.Metadata.Name, "app")
		})
	}
}

func TestFailRefusesAtEveryStageBeforeACall(t *testing.T) {
	b := newEnv(t)
	_, id := b.runContainer()
	b.hook("strict", behaviour{policy: hookapi.PolicyFail, before: failing})
	_, err := b.cri.RunPodSandbox(b.ctx, &cri.RunPodSandboxRequest{Config: podConfig()})
	for _, err := range []error{err, b.start(id), b.update(id, limits())} {
		wantRefusal(b, err, "strict.json")
	}
	same(b, "an ID that doesn't exist", status.Code(b.start("nothing")), codes.NotFound)

	b.runtime.refuse("ListContainers")
	wantRefusal(b, b.start("cannot-be-looked-up"), "strict.json")
}

func TestTheSkipLabelBypassesHooks(t *testing.T) {
	t.Parallel()
	for label, flags := range map[[2]string][]string{
		{hookapi.SkipHooksLabel, "true"}: nil,
		{"example.com/plain", "yes"}:     {"--runtime-hook-server-key=example.com/plain", "--runtime-hook-server-val=yes"},
	} {
		t.Run(label[0], func(t *testing.T) {
			b := newEnv(t, flags...)
			hook := b.hook("strict", behaviour{policy: hookapi.PolicyFail, before: failing})
			config := podConfig()
			config.Labels[label[0]] = label[1]
			podID := b.runPod(config)
			id := b.create(createRequest(podID))
			b.crashProxy(func() {}, flags...)
			must(t, b.start(id))
			must(t, b.update(id, limits()))
			b.stop(podID, id)
			b.awaitMetric(`hook_calls_total{hook="strict.json",result="skipped",stage="PostStopPodSandbox"} 1`)
			same(b, "calls", hook.stagesCalled(), nil)

			config.Labels[label[0]] = "false"
			_, err := b.cri.RunPodSandbox(b.ctx, &cri.RunPodSandboxRequest{Config: config})
			wantRefusal(b, err, "strict.json")
		})
	}
}

func TestNoHookBlocksAStop(t *testing.T) {
	b := newEnv(t)
	podID, id := b.runContainer()
	b.hook("1-broken", behaviour{policy: hookapi.PolicyFail, before: failing})
	calls := make(chan context.Context, 2)
	b.hook("2-hung", behaviour{policy: hookapi.PolicyFail, timeout: "1m", before: func(ctx context.Context) error {
		calls <- ctx
		return hang(ctx)
	}})
	b.stop(podID, id)
	for range 2 {
		if receive(b, calls).Err() != nil {
			t.Error("the stop waited for its hook to time out, or cancelled it")
		}
	}
}

func TestHookDeadlines(t *testing.T) {
	b := newEnv(t)
	left := make(chan time.Duration, 1)
	hook := b.hook("timed",
		behaviour{stages: []hookapi.Stage{hookapi.PreRunPodSandbox}, timeout: "1m", before: func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			left <- time.Until(deadline)
			return nil
		}})
	b.runPod(podConfig())
	if got := receive(b, left); got > testTimeout/2 {
		t.Errorf("the hook was given %v of the call's %v; want half at most", got, testTimeout)
	}

	b.register("timed.json", hookapi.Registration{RemoteEndpoint: hook.socket, RuntimeHooks: hook.stages})
	b.runPod(podConfig())
	if got := receive(b, left); got > 2*time.Second {
		t.Errorf("by default the hook was given %v; want 2s at most", got)
	}
}

func TestAHookServerIsUsedAsSoonAsItIsBack(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("strict", behaviour{policy: hookapi.PolicyFail})
	for range 3 {
		b.runPod(podConfig())
		hook.server.Stop()
		for range 3 {
			_, err := b.cri.RunPodSandbox(b.ctx, &cri.RunPodSandboxRequest{Config: podConfig()})
			wantRefusal(b, err, "strict.json")
		}
		hook.start()
	}
}
