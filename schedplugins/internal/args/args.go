// Package args decodes a plugin's arguments strictly, so that a mistake stops start-up and is named.
package args

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.dev/headroom/apis/strictjson"
)

// Meta is embedded in each plugin's arguments, which may state their apiVersion and kind.
type Meta struct {
	metav1.TypeMeta `json:",inline"`
}

func (m *Meta) kind() string { return m.Kind }

// Decode reads a plugin's arguments over the defaults already in into. The object is nil
// when the profile gives none. Leave default maps nil until afterwards: decoding merges maps.
func Decode(plugin string, object runtime.Object, into interface{ kind() string }) error {
	if object == nil {
		return nil
	}
	unknown, ok := object.(*runtime.Unknown)
	if !ok {
		return fmt.Errorf("kind: the arguments are a %T; write %sArgs or leave kind out", object, plugin)
	}
	if err := strictjson.Decode(unknown.Raw, into); err != nil {
		return err
	}
	if kind := into.kind(); kind != "" && kind != plugin+"Args" {
		return fmt.Errorf("kind: %q is not %sArgs", kind, plugin)
	}
	return nil
}
