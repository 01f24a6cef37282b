package intercept

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
)

func TestAHooksCDIDevicesReplaceTheKubeletsOfTheirKind(t *testing.T) {
	const kubelets, hooks, nic = "vendor.com/gpu=0", "vendor.com/gpu=1", "vendor.com/gpu-link=0"
	config := &cri.ContainerConfig{
		CDIDevices:  []*cri.CDIDevice{{Name: kubelets}, {Name: nic}},
		Annotations: map[string]string{"cdi.k8s.io/a": kubelets, "cdi.k8s.io/b": kubelets + "," + nic, "other": kubelets},
	}
	shown := &hookapi.ContainerResourceHookRequest{ContainerAnnotations: maps.Clone(config.Annotations)}
	result := &hookapi.ContainerResourceHookRequest{ContainerAnnotations: maps.Clone(config.Annotations)}
	result.ContainerAnnotations[hookapi.CDIDevicesKey] = hooks
	want := &cri.ContainerConfig{
		CDIDevices:  []*cri.CDIDevice{{Name: nic}, {Name: hooks}},
		Annotations: map[string]string{"cdi.k8s.io/b": nic, "other": kubelets, hookapi.CDIDevicesKey: hooks},
	}
	edited := editContainer(config, shown, result)
	if diff := cmp.Diff(want, config, protocmp.Transform()); diff != "" || !edited {
		t.Errorf("edited %t: %s", edited, diff)
	}
}
