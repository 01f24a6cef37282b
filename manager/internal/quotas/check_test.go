package quotas

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

func TestAQuotaCanBeEditedThoughItsTwinLiesBelowIt(t *testing.T) {
	under := func(namespace, name, parent string) sigs.ElasticQuota {
		return sigs.ElasticQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{
			extension.LabelQuotaParent: parent, extension.LabelQuotaIsParent: "true",
		}}}
	}
	all := []sigs.ElasticQuota{under("one", "x", extension.RootQuota), under("one", "c", "x"), under("two", "x", "c")}
	if err := Beside(&all[0], all).CheckWrite(&all[0], &all[0], nil); err != nil {
		t.Error(err)
	}
}
