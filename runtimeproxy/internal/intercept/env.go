package intercept

import (
	"maps"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
)

// maxKeptEnv bounds the environment kept for a container's later hooks. In a
// namespace with many services, each container has hundreds of kilobytes of it.
const maxKeptEnv = 32 << 10

// visibleEnv returns the variables that the hook protocol can carry. Of two with one name the last counts, as in the container.
func visibleEnv(env []*cri.KeyValue) map[string]string {
	visible := make(map[string]string, len(env))
	for _, variable := range env {
		if utf8.Valid(variable.GetValue()) {
			visible[variable.GetKey()] = string(variable.GetValue())
		} else {
			delete(visible, variable.GetKey())
		}
	}
	return visible
}

// setEnv changes each variable in the place where it counts, and appends the new ones in order of name.
func setEnv(env []*cri.KeyValue, changed map[string]string) []*cri.KeyValue {
	pending := maps.Clone(changed)
	for _, variable := range slices.Backward(env) {
		if value, ok := pending[variable.GetKey()]; ok {
			variable.Value = []byte(value)
			delete(pending, variable.GetKey())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		env = append(env, &cri.KeyValue{Key: name, Value: []byte(pending[name])})
	}
	return env
}

// packEnv stores an environment in a fraction of a map's memory, or not at all if it is too large.
func packEnv(env map[string]string) []byte {
	packed, err := proto.Marshal(&hookapi.ContainerResourceHookRequest{ContainerEnvs: env})
	if err != nil || len(packed) > maxKeptEnv {
		return nil
	}
	return packed
}

func unpackEnv(packed []byte) map[string]string {
	var unpacked hookapi.ContainerResourceHookRequest
	_ = proto.Unmarshal(packed, &unpacked) // packEnv wrote it
	return unpacked.ContainerEnvs
}
