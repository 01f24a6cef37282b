package runtimeproxy

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/hookregistry"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

// described is what a hook is told of the usual container.
func described(id string) *containerRequest {
	pod := podConfig()
	return &containerRequest{
		PodMeta:              &hookapi.PodSandboxMetadata{Name: "web", Namespace: "shop", Uid: "uid-1", Attempt: 1},
		PodLabels:            pod.Labels,
		PodAnnotations:       pod.Annotations,
		PodCgroupParent:      pod.Linux.CgroupParent,
		ContainerMeta:        &hookapi.ContainerMetadata{Name: "app", Attempt: 2, Id: id},
		ContainerAnnotations: map[string]string{"hash": "abc"},
		ContainerResources: &resources.Set{
			CpuPeriod: 100000, CpuQuota: 200000, CpuShares: 1024, MemoryLimitInBytes: 1 << 30, OomScoreAdj: 900, CpusetCpus: "0-3",
		},
		ContainerEnvs: map[string]string{"MODE": "fast"},
	}
}

func TestEveryHookPoint(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("all", behaviour{})
	podID, id := b.runContainer()
	must(t, b.start(id))
	hook.shown(hookapi.PostStartContainer)
	must(t, b.update(id, limits()))
	b.stop(podID, id)

	c := described(id)
	pod := &podRequest{
		PodMeta: c.PodMeta, RuntimeHandler: "runc", Labels: c.PodLabels, Annotations: c.PodAnnotations, CgroupParent: c.PodCgroupParent,
	}
	for stage, want := range map[hookapi.Stage]proto.Message{
		hookapi.PreRunPodSandbox:            pod,
		hookapi.PreCreateContainer:          described(""),
		hookapi.PreStartContainer:           c,
		hookapi.PostStartContainer:          c,
		hookapi.PreUpdateContainerResources: c,
		hookapi.PostStopContainer:           c,
		hookapi.PostStopPodSandbox:          pod,
	} {
		same(b, string(stage), hook.shown(stage), want)
	}
	same(b, "stages", hook.stagesCalled(), hookregistry.Stages())
}

func TestARepeatedStopIsAnnouncedOnce(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("stops", behaviour{stages: []hookapi.Stage{hookapi.PostStopContainer, hookapi.PostStopPodSandbox}})
	podID, id := b.runContainer()
	b.stop(podID, id)
	b.await("both stops on record", func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(b.savedState())),
			func(file string) bool { return !strings.Contains(file, `"stopped":true`) })
	})
	b.stop(podID, id)
	b.proxy.stop(syscall.SIGTERM)
	same(b, "calls", len(hook.stagesCalled()), 2)
}

func TestPostHooksRunOnlyAfterSuccess(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("post", behaviour{
		stages: []hookapi.Stage{hookapi.PostStartContainer, hookapi.PostStopContainer, hookapi.PostStopPodSandbox},
	})
	podID, id := b.runContainer()
	for _, method := range []string{"StartContainer", "StopContainer", "StopPodSandbox"} {
		b.runtime.refuse(method)
	}
	_, containerErr := b.cri.StopContainer(b.ctx, &cri.StopContainerRequest{ContainerId: id})
	_, podErr := b.cri.StopPodSandbox(b.ctx, &cri.StopPodSandboxRequest{PodSandboxId: podID})
	for _, err := range []error{b.start(id), containerErr, podErr} {
		same(b, "code", status.Code(err), codes.Aborted)
	}
	b.proxy.stop(syscall.SIGTERM)
	same(b, "calls", hook.stagesCalled(), nil)
}

func TestServersChainInFileNameOrder(t *testing.T) {
	b := newEnv(t)
	b.hook("30-add", behaviour{container: echoing(func(r *containerReply) { r.ContainerResources.CpuQuota += 7 })})
	b.hook("20-down", behaviour{}).server.Stop()
	b.hook("10-halve", behaviour{container: echoing(halveQuota)})
	_, id := b.runContainer()
	same(b, "quota", b.runtime.resources(id).CpuQuota, 200000/2+7)
}

func TestARewriteKeepsAllElse(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("edit", behaviour{container: echoing(func(r *containerReply) {
		halveQuota(r)
		r.ContainerAnnotations["added"] = "yes"
		r.ContainerEnvs["TWICE"], r.ContainerEnvs["NEW_B"], r.ContainerEnvs["NEW_A"] = "hooked", "b", "a"
	})})
	request := createRequest(b.runPod(podConfig()))
	request.Config.Linux.Resources.HugepageLimits = []*cri.HugepageLimit{{PageSize: "2MB", Limit: 4 << 20}}
	request.Config.Envs = nil
	for _, pair := range [][2]string{
		{"Z", "last"}, {"TWICE", "1"}, {"BINARY", "text"}, {"BINARY", "\xff\xfe"}, {"EMPTY", ""}, {"TWICE", "2"}, {"A", "1"}, {"A", "2"},
	} {
		request.Config.Envs = append(request.Config.Envs, &cri.KeyValue{Key: pair[0], Value: []byte(pair[1])})
	}
	must(t, protorange.Range(request.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			message.SetUnknown(futureField([]byte(path.Path.String())))
		}
		return nil
	}))
	id := b.create(request)

	same(b, "the environment shown", hook.shownContainer(hookapi.PreCreateContainer).ContainerEnvs,
		map[string]string{"Z": "last", "TWICE": "2", "EMPTY": "", "A": "2"})
	want := request.Config
	want.Linux.Resources.CpuQuota = 100000
	want.Annotations["added"] = "yes"
	want.Envs[5].Value = []byte("hooked")
	want.Envs = append(want.Envs, &cri.KeyValue{Key: "NEW_A", Value: []byte("a")}, &cri.KeyValue{Key: "NEW_B", Value: []byte("b")})
	same(b, "the runtime's request", b.runtime.container(id), request)
}

func TestAnUnchangedRequestKeepsItsBytes(t *testing.T) {
	b := newEnv(t)
	b.hook("echo", behaviour{container: echoing(func(*containerReply) {})})
	wire, err := proto.Marshal(createRequest(b.runPod(podConfig())))
	must(t, err)
	// Encoding it again would move this field to the end.
	wire = append(futureField([]byte("first")), wire...)
	must(t, b.conn.Invoke(b.ctx, cri.RuntimeService_CreateContainer_FullMethodName, raw(wire), raw(nil)))
	same(b, "the runtime's request", b.runtime.last("CreateContainer"), wire)
}

func TestAnUndecodableRequestPassesUnlessAHookIsRequired(t *testing.T) {
	b := newEnv(t)
	request := createRequest(b.runPod(podConfig()))
	request.Config.Args = []string{"BINARY"}
	wire, err := proto.Marshal(request)
	must(t, err)
	// Kubelets before 1.34 send strings that are not UTF-8.
	wire = bytes.Replace(wire, []byte("BINARY"), []byte("BINAR\xff"), 1)
	create := func() error {
		return b.conn.Invoke(b.ctx, cri.RuntimeService_CreateContainer_FullMethodName, raw(wire), raw(nil))
	}

	b.hook("optional", behaviour{})
	must(t, create())
	same(b, "the runtime's request", b.runtime.last("CreateContainer"), wire)
	b.awaitMetric(`hook_calls_total{hook="optional.json",result="skipped",stage="PreCreateContainer"} 1`)
	b.hook("required", behaviour{policy: hookapi.PolicyFail})
	wantRefusal(b, create(), "required.json")
}

func TestRequestsWithMissingSectionsPass(t *testing.T) {
	b := newEnv(t)
	b.hook("echo", behaviour{
		policy:    hookapi.PolicyFail,
		pod:       func(*podRequest) *podReply { return &podReply{Resources: &resources.Set{}} },
		container: replying(&containerReply{ContainerResources: &resources.Set{}}),
	})
	podID := b.runPod(&cri.PodSandboxConfig{})
	same(b, "the sandbox", b.runtime.pod(podID), &cri.PodSandboxConfig{})
	for _, request := range []*cri.CreateContainerRequest{
		{PodSandboxId: podID, Config: &cri.ContainerConfig{}},
		{PodSandboxId: podID, Config: &cri.ContainerConfig{Linux: &cri.LinuxContainerConfig{}}, SandboxConfig: &cri.PodSandboxConfig{}},
	} {
		id := b.create(request)
		same(b, "the container", b.runtime.container(id), request)
		must(t, b.start(id))
		must(t, b.update(id, nil))
		same(b, "the update", parsed[cri.UpdateContainerResourcesRequest](b.runtime.last("UpdateContainerResources")),
			&cri.UpdateContainerResourcesRequest{ContainerId: id})
	}
	b.create(&cri.CreateContainerRequest{})
	b.runPod(nil)

	b.hook("limit", behaviour{container: replying(&containerReply{ContainerResources: &resources.Set{CpuShares: 2}})})
	id := b.create(&cri.CreateContainerRequest{PodSandboxId: podID, Config: &cri.ContainerConfig{}})
	same(b, "resources that a hook added", b.runtime.resources(id), &cri.LinuxContainerResources{CpuShares: 2})
}

func TestContainersFollowTheirSandboxsHooks(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("move", behaviour{pod: func(*podRequest) *podReply {
		return &podReply{
			CgroupParent: "/elsewhere", Labels: map[string]string{"moved": "yes"}, Annotations: map[string]string{"team": "hooked"},
			Resources: &resources.Set{CpuShares: 512},
		}
	}})
	podID := b.runPod(podConfig())
	want := podConfig()
	want.Linux = &cri.LinuxPodSandboxConfig{CgroupParent: "/elsewhere", Resources: &cri.LinuxContainerResources{CpuShares: 512}}
	want.Labels["moved"], want.Annotations["team"] = "yes", "hooked"
	same(b, "the sandbox", b.runtime.pod(podID), want)

	request := createRequest(podID)
	request.SandboxConfig.Annotations["late"], want.Annotations["late"] = "added since", "added since"
	id := b.create(request)
	same(b, "the container's parent", b.runtime.container(id).SandboxConfig.Linux.CgroupParent, "/elsewhere")
	must(t, b.start(id))
	for _, stage := range []hookapi.Stage{hookapi.PreCreateContainer, hookapi.PreStartContainer} {
		shown := hook.shownContainer(stage)
		same(b, "labels", shown.PodLabels, want.Labels)
		same(b, "annotations", shown.PodAnnotations, want.Annotations)
		same(b, "parent", shown.PodCgroupParent, "/elsewhere")
	}
}

func TestAnEchoClearsTheCpusetAndASparseReplyDoesNot(t *testing.T) {
	b := newEnv(t)
	b.hook("sparse", behaviour{container: replying(&containerReply{ContainerResources: &resources.Set{CpuQuota: -1}})})
	_, id := b.runContainer()
	want := limits()
	want.CpuQuota = -1
	same(b, "after a sparse reply", b.runtime.resources(id), want)

	b.hook("unpin", behaviour{container: echoing(func(r *containerReply) { r.ContainerResources.CpusetCpus = "" })})
	_, id = b.runContainer()
	want.CpusetCpus = ""
	same(b, "after an echo", b.runtime.resources(id), want)
}

func TestRegistrationsReloadLive(t *testing.T) {
	b := newEnv(t)
	quota := func() int64 {
		_, id := b.runContainer()
		return b.runtime.resources(id).CpuQuota
	}
	same(b, "with no hook", quota(), 200000)
	b.hook("halve", behaviour{container: echoing(halveQuota)})
	same(b, "with a new hook", quota(), 100000)

	must(t, os.WriteFile(b.path("hooks", "a-half-written.json"), []byte(`{"remote-endpoint": "/ru`), 0o644))
	b.awaitLog("a-half-written.json")
	b.awaitMetric("broken_registrations 1")
	same(b, "beside a half-written file", quota(), 100000)

	must(t, os.Rename(b.path("hooks"), b.path("away")))
	same(b, "with no directory", quota(), 200000)
	must(t, os.Symlink(b.path("away"), b.path("hooks")))
	same(b, "with the directory replaced", quota(), 100000)
	must(t, os.Remove(b.path("hooks", "halve.json")))
	same(b, "with the hook removed", quota(), 200000)
}
