package runtimeproxy

import (
	"os"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"pgregory.net/rapid"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

func pinTo(cpus string) *cri.LinuxContainerResources {
	return &cri.LinuxContainerResources{CpusetCpus: cpus}
}

func TestAHalvedQuotaStaysHalved(t *testing.T) {
	b := newEnv(t)
	b.hook("halve", behaviour{container: echoing(halveQuota)})
	podID := b.runPod(podConfig())
	for seed := range 4 {
		id, asked := b.create(createRequest(podID)), limits().CpuQuota
		steps := rapid.SliceOfN(rapid.SampledFrom([]string{
			"pin", "pin", "pin", "resize", "resize", "repeat", "refused", "crash", "lose state",
		}), 10, 10).Example(seed)
		for i, step := range steps {
			switch step {
			case "pin":
				must(t, b.update(id, pinTo("1")))
			case "resize":
				asked += 10000
				must(t, b.update(id, &cri.LinuxContainerResources{CpuQuota: asked}))
			case "repeat":
				must(t, b.update(id, &cri.LinuxContainerResources{CpuPeriod: 100000, CpuQuota: asked}))
			case "refused":
				b.runtime.refuse("UpdateContainerResources")
				same(b, "code", status.Code(b.update(id, &cri.LinuxContainerResources{CpuQuota: 7000})), codes.Aborted)
				b.runtime.on("UpdateContainerResources", nil)
			case "crash":
				b.crashProxy(func() {})
			case "lose state":
				b.crashProxy(func() { must(t, os.RemoveAll(b.path("state"))) })
			}
			must(t, b.update(id, pinTo("2")))
			if got := b.runtime.resources(id).CpuQuota; got != asked/2 {
				t.Fatalf("after %v the quota is %d; want half of %d", steps[:i+1], got, asked)
			}
		}
	}
}

func TestAnUpdateShowsTheKubeletsOwnValues(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("halve", behaviour{container: echoing(halveQuota)})
	_, id := b.runContainer()
	must(t, b.update(id, &cri.LinuxContainerResources{MemoryLimitInBytes: 2 << 30}))
	must(t, b.update(id, pinTo("5")))

	want := described(id).ContainerResources
	want.MemoryLimitInBytes, want.CpusetCpus = 2<<30, "5"
	same(b, "shown", hook.shownContainer(hookapi.PreUpdateContainerResources).ContainerResources, want)
	same(b, "sent", parsed[cri.UpdateContainerResourcesRequest](b.runtime.last("UpdateContainerResources")).Linux,
		&cri.LinuxContainerResources{CpusetCpus: "5", CpuQuota: 100000})

	must(t, b.start(id))
	want.CpuQuota = 100000
	same(b, "shown to a hook that cannot rewrite", hook.shownContainer(hookapi.PreStartContainer).ContainerResources, want)
}

func TestAPartialUpdateKeepsTheWorkOfAHookThatIsDown(t *testing.T) {
	b := newEnv(t)
	halver := b.hook("1-halve", behaviour{container: echoing(halveQuota)})
	b.hook("2-shares", behaviour{container: echoing(func(r *containerReply) { r.ContainerResources.CpuShares = 2 })})
	_, id := b.runContainer()
	halver.server.Stop()
	must(t, b.update(id, pinTo("1")))
	want := limits()
	want.CpuQuota, want.CpuShares, want.CpusetCpus = 100000, 2, "1"
	same(b, "resources", b.runtime.resources(id), want)
}

func TestAnUpdateTakesAnnotationsAndAShortID(t *testing.T) {
	b := newEnv(t)
	_, id := b.runContainer()
	hook := b.hook("note", behaviour{container: echoing(func(r *containerReply) { r.ContainerAnnotations["hook"] = "was here" })})
	_, err := b.cri.UpdateContainerResources(b.ctx, &cri.UpdateContainerResourcesRequest{
		ContainerId: id[:13], Linux: pinTo("0-3"), Annotations: map[string]string{"own": "1"},
	})
	must(t, err)
	want := described(id)
	want.ContainerAnnotations["own"] = "1"
	same(b, "shown", hook.shownContainer(hookapi.PreUpdateContainerResources), want)
	same(b, "sent", parsed[cri.UpdateContainerResourcesRequest](b.runtime.last("UpdateContainerResources")).Annotations,
		map[string]string{"own": "1", "hook": "was here"})
}

func TestAResizeIsRememberedIfTheProxyDiesDuringIt(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("halve", behaviour{container: echoing(halveQuota)})
	_, id := b.runContainer()
	arrived, _ := b.runtime.block("UpdateContainerResources")
	result := make(chan error)
	go func() { result <- b.update(id, &cri.LinuxContainerResources{CpuQuota: 50000}) }()
	receive(b, arrived)
	b.crashProxy(func() { _ = receive(b, result) })
	b.runtime.on("UpdateContainerResources", nil)
	must(t, b.update(id, pinTo("1")))
	same(b, "quota shown", hook.shownContainer(hookapi.PreUpdateContainerResources).ContainerResources.CpuQuota, 50000)
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	b := newEnv(t)
	hook := b.hook("halve", behaviour{container: echoing(halveQuota)})
	podID := b.runPod(podConfig())
	for range 10 {
		id := b.create(createRequest(podID))
		updates := []*cri.LinuxContainerResources{pinTo("1"), {CpuQuota: 50000}, {CpuShares: 8}, {MemoryLimitInBytes: 1 << 20}}
		results := make(chan error)
		for _, update := range updates {
			go func() { results <- b.update(id, update) }()
		}
		for range updates {
			must(t, receive(b, results))
		}
		same(b, "quota", b.runtime.resources(id).CpuQuota, 25000)
		same(b, "shown last", hook.shownContainer(hookapi.PreUpdateContainerResources).ContainerResources,
			&resources.Set{
				CpuPeriod: 100000, CpuQuota: 50000, CpuShares: 8, MemoryLimitInBytes: 1 << 20, OomScoreAdj: 900, CpusetCpus: "1",
			})
	}
}

func TestAnAnnotationIsNotRewrittenTwice(t *testing.T) {
	b := newEnv(t)
	b.hook("append", behaviour{container: echoing(func(r *containerReply) { r.ContainerAnnotations["list"] += ",x" })})
	request := createRequest(b.runPod(podConfig()))
	request.Config.Annotations = map[string]string{"list": "a"}
	must(t, b.update(b.create(request), pinTo("1")))
	same(b, "sent", parsed[cri.UpdateContainerResourcesRequest](b.runtime.last("UpdateContainerResources")).Annotations["list"], "a,x")
}
