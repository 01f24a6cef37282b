package runtimeproxy

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The manual's server and its registration are run as they are printed there.
func TestTheManualsExample(t *testing.T) {
	manual, err := os.ReadFile("../docs/hook-server.md")
	must(t, err)
	source, err := os.ReadFile("example/main.go")
	must(t, err)
	if !bytes.Contains(manual, source) {
		t.Error("docs/hook-server.md no longer shows example/main.go as it is")
	}
	program := filepath.Join(t.TempDir(), "example")
	if said, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./example").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}

	b := newEnv(t)
	b.spawn(exec.Command(program, b.path("example.sock")))
	registration := regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(manual)[1]
	must(t, os.WriteFile(b.path("hooks", "50-example.json"), bytes.ReplaceAll(registration, []byte("/run/"), []byte(b.dir+"/")), 0o644))
	request := createRequest(b.runPod(podConfig()))
	request.Config.Linux.Resources.CpuQuota = 250000
	var got *cri.CreateContainerRequest
	b.await("the server to answer", func() bool {
		got = b.runtime.container(b.create(request))
		return len(got.Config.Envs) > 1
	})
	request.Config.Envs = append(request.Config.Envs, &cri.KeyValue{Key: "GOMAXPROCS", Value: []byte("3")})
	same(b, "the runtime's request", got, request)
}
