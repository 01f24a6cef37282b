package quotas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
)

func parse[T any](t *testing.T, text string) T {
	t.Helper()
	return *testenv.Decode[T](t, strings.ReplaceAll(text, "Q/", "quota.scheduling.koordinator.sh/"))
}

func TestAResourceQuotasScopesChooseItsPods(t *testing.T) {
	class := func(operator, values string) string {
		return "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: " + operator + ", values: [" + values + "]}]}"
	}
	const elsewhere = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {namespaces: [b]}}]}}"
	for _, test := range []struct{ name, scopes, inside, outside string }{
		{"Terminating", "scopes: [Terminating]", "activeDeadlineSeconds: 1", ""},
		{"NotTerminating", "scopes: [NotTerminating]", "", "activeDeadlineSeconds: 1"},
		{"BestEffort", "scopes: [BestEffort]", "", "resources: {requests: {cpu: 1}}"},
		{"NotBestEffort", "scopes: [NotBestEffort]", "resources: {requests: {cpu: 1}}", ""},
		{"CrossNamespacePodAffinity", "scopes: [CrossNamespacePodAffinity]", elsewhere, "affinity: {podAffinity: {}}"},
		{"any class", "scopes: [PriorityClass]", "priorityClassName: a", ""},
		{"In", class("In", "a"), "priorityClassName: a", "priorityClassName: b"},
		{"NotIn", class("NotIn", "a"), "", "priorityClassName: a"},
		{"DoesNotExist", class("DoesNotExist", ""), "", "priorityClassName: a"},
		{"all of several", "scopes: [Terminating], " + class("In", "a"), "priorityClassName: a, activeDeadlineSeconds: 1", "priorityClassName: a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			limits := NewLimits(parse[[]corev1.ResourceQuota](t, "[{spec: {hard: {kubernetes.io/batch-cpu: 1, cpu: 1}, "+test.scopes+"}}]"), nil)
			for want, spec := range []string{test.outside, test.inside} {
				object := parse[*corev1.Pod](t, "{spec: {containers: [{resources: {requests: {kubernetes.io/batch-cpu: 1}}}], "+spec+"}}")
				if claims := limits.Claims(new(ReadPod(object, extension.PodRequests(object)))); len(claims) != want {
					t.Errorf("a pod with %q has %d claims, want %d", spec, len(claims), want)
				}
			}
		})
	}
}

func TestOnlyPodsThatALimitConcernsAreSelected(t *testing.T) {
	limits := NewLimits(parse[[]corev1.ResourceQuota](t, `
- {metadata: {namespace: ordinary}, spec: {hard: {requests.cpu: 1, requests.nvidia.com/gpu: 1}}}
- {metadata: {namespace: a}, spec: {hard: {requests.cpu: 1, requests.kubernetes.io/mid-cpu: 1}}}
- {metadata: {namespace: b}, spec: {hard: {limits.kubernetes.io/mid-cpu: 1}}}`), parse[[]sigs.ElasticQuota](t, `
- {metadata: {name: koordinator-default-quota, namespace: system}, spec: {max: {cpu: 1}}}
- {metadata: {name: unlimited, namespace: unlimited}}
- {metadata: {name: org, namespace: admin, labels: {Q/is-parent: "true"}}, spec: {max: {cpu: 1}}}
- {metadata: {name: child, namespace: admin, labels: {Q/parent: org}, annotations: {Q/namespaces: '["c"]', headroom.dev/allowed-namespaces: '["guest"]'}}}
- {metadata: {name: lent, namespace: lent}, spec: {max: {kubernetes.io/batch-cpu: 1}}}
- {metadata: {name: nics, namespace: nics}, spec: {max: {koordinator.sh/rdma: 1}}}`))
	type selections struct {
		ResourceQuotas, ElasticQuotas []Selection
		Namespaces                    []string
	}
	want := selections{
		[]Selection{{[]string{"a", "b"}, []corev1.ResourceName{extension.MidCPU}, false}},
		[]Selection{
			{[]string{"c"}, nil, false},
			{[]string{"lent"}, []corev1.ResourceName{extension.BatchCPU}, false},
			{[]string{"nics"}, []corev1.ResourceName{"koordinator.sh/rdma", "kubernetes.io/rdma"}, false},
		},
		[]string{"admin", "c", "guest", "lent", "nics"},
	}
	if diff := cmp.Diff(want, selections{limits.UnderResourceQuotas(), limits.UnderElasticQuotas(), limits.ElasticQuotaNamespaces()}); diff != "" {
		t.Error(diff)
	}
}

func TestAPodNamesOnlyQuotasThatItsNamespaceMayUse(t *testing.T) {
	named := parse[[]sigs.ElasticQuota](t, `
- metadata: {name: team, namespace: home, creationTimestamp: "2020-01-01T00:00:00Z",
    annotations: {Q/namespaces: '["listed"]', headroom.dev/allowed-namespaces: '["guest"]'}}
- metadata: {name: team, namespace: squatter, creationTimestamp: "2021-01-01T00:00:00Z"}
- metadata: {name: org, namespace: home, labels: {Q/is-parent: "true"}}`)
	for _, test := range []struct{ name, namespace, quota, want string }{
		{"one that is in it", "home", "team", "<nil>"},
		{"one that takes its pods", "listed", "team", "<nil>"},
		{"one that allows it", "guest", "team", "<nil>"},
		{"another's", "stranger", "team", "namespace stranger may not use quota team"},
		{"another's, by a newer one of that name", "squatter", "team", "may not use"},
		{"a parent", "home", "org", "takes no pods"},
		{"one that is yet to come", "home", "later", "there is no quota later"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := fmt.Sprint(CheckName(test.namespace, test.quota, named)); !strings.Contains(got, test.want) {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
