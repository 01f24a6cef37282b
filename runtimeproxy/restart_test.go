package runtimeproxy

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

func rewriteState(edit func(string) string) func(*env) {
	return func(b *env) {
		for path, content := range b.savedState() {
			must(b.T, os.WriteFile(path, []byte(edit(content)), 0o600))
		}
	}
}

func TestHooksKnowContainersAfterACrash(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*env){
		"state intact, runtime silent": func(b *env) {
			for _, method := range []string{"ListContainers", "ListPodSandbox"} {
				b.runtime.refuse(method)
			}
		},
		"state missing":              func(b *env) { must(b.T, os.RemoveAll(b.path("state"))) },
		"state truncated":            rewriteState(func(content string) string { return content[:len(content)/2] }),
		"state emptied":              rewriteState(func(string) string { return "{}" }),
		"state from a later release": rewriteState(strings.NewReplacer(`"version":1`, `"version":2`, "payments", "misread").Replace),
		"state cannot be written": func(b *env) {
			must(b.T, os.RemoveAll(b.path("state")))
			must(b.T, os.WriteFile(b.path("state"), nil, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newEnv(t)
			hook := b.hook("strict", behaviour{policy: hookapi.PolicyFail})
			_, id := b.runContainer()
			b.crashProxy(func() { damage(b) })
			must(t, b.start(id))
			want := described(id)
			want.ContainerEnvs = nil
			same(b, "shown", hook.shownContainer(hookapi.PreStartContainer), want)
		})
	}
}

func TestStateIsPrivateAndGoesWithItsPods(t *testing.T) {
	b := newEnv(t)
	podID, id := b.runContainer()
	b.create(createRequest(podID))
	bypassedPod, bypassed := b.runContainer()
	must(t, filepath.Walk(b.path("state"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	b.runtime.refuse("CreateContainer")
	_, _ = b.cri.CreateContainer(b.ctx, createRequest(podID))
	b.runtime.on("CreateContainer", nil)
	same(b, "files", len(b.savedState()), 5)

	_, err := b.cri.RemoveContainer(b.ctx, &cri.RemoveContainerRequest{ContainerId: id})
	must(t, err)
	same(b, "files after removing a container", len(b.savedState()), 4)
	_, err = b.cri.RemovePodSandbox(b.ctx, &cri.RemovePodSandboxRequest{PodSandboxId: podID})
	must(t, err)
	same(b, "files after removing its pod", len(b.savedState()), 2)

	_, kept := b.runContainer()
	b.crashProxy(func() { b.runtime.forget(bypassedPod, bypassed) })
	b.awaitMetric("containers 1")
	files := b.savedState()
	if len(files) != 2 || files[b.path("state", "containers", kept+".json")] == "" {
		t.Errorf("after a removal that bypassed the proxy, the state is %v", files)
	}
}

func TestSecretsReachNoLogOrFile(t *testing.T) {
	b := newEnv(t)
	const secret = "hunter2 \"quoted\"\nsecond line"
	config := podConfig()
	config.Annotations[state.ManifestAnnotation] = `{"env":[{"name":"PASSWORD","value":"hunter2"}]}`
	request := createRequest(b.runPod(config))
	request.SandboxConfig = config
	request.Config.Envs = []*cri.KeyValue{{Key: "PASSWORD", Value: []byte(secret)}}
	b.hook("1-adds", behaviour{container: echoing(func(r *containerReply) { r.ContainerEnvs["TOKEN"] = "hunter2-token" })})
	indiscreet := behaviour{before: func(context.Context) error {
		return status.Errorf(codes.Internal, "cannot handle %s or %q or hunter2-token in %s", secret, secret,
			config.Annotations[state.ManifestAnnotation])
	}, stages: []hookapi.Stage{hookapi.PreCreateContainer, hookapi.PreStartContainer}}
	b.hook("2-quotes", indiscreet)
	must(t, b.start(b.create(request)))
	b.hook("3-quotes", behaviour{policy: hookapi.PolicyFail, before: func(context.Context) error {
		return status.Error(codes.Internal, config.Annotations[state.ManifestAnnotation])
	}})
	_, createErr := b.cri.CreateContainer(b.ctx, request)
	wantRefusal(b, createErr, "3-quotes.json")
	_, runErr := b.cri.RunPodSandbox(b.ctx, &cri.RunPodSandboxRequest{Config: config})
	wantRefusal(b, runErr, "3-quotes.json")
	b.runtime.refuse("PullImage")
	_, _ = cri.NewImageServiceClient(b.conn).PullImage(b.ctx, &cri.PullImageRequest{Auth: &cri.AuthConfig{Password: "hunter2"}})
	b.awaitLog("PullImage")
	b.awaitLog("cannot handle")

	_, metrics := b.get("/metrics")
	for where, text := range map[string]string{
		"log": b.proxy.log(), "state": fmt.Sprint(b.savedState()), "metrics": metrics, "errors": fmt.Sprint(createErr, runErr),
	} {
		if strings.Contains(text, "hunter2") {
			t.Errorf("the secret is in the %s:\n%s", where, text)
		}
	}
}
