package elasticquota

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/quota"
)

func (l *ledger) changes() uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.tree.Changes() + l.objects.changes
}

// statuses is a cluster.Publisher's Wanted.
func (l *ledger) statuses() func(*sigs.ElasticQuota) *sigs.ElasticQuota {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	report, inForce := l.tree.Report(), make(map[string]*written, len(l.objects.byName))
	for name := range l.objects.byName {
		inForce[name] = l.inForce(name)
	}
	return func(object *sigs.ElasticQuota) *sigs.ElasticQuota {
		switch w, known := inForce[object.Name]; {
		case !known:
			return object
		case w == nil:
			return withStatus(object, "", quota.Figures{Fault: "it is ignored: the built-in quotas are in namespace " + l.args.Value.QuotaGroupNamespace})
		case w.spec.Namespace != object.Namespace:
			return withStatus(object, "", quota.Figures{Fault: fmt.Sprintf("it is ignored: namespace %s has an older quota of this name", w.spec.Namespace)})
		default:
			figures, parent := report[object.Name], w.spec.Parent
			if figures.Fault = cmp.Or(figures.Fault, w.fault); object.Name == extension.RootQuota {
				parent = ""
			}
			return withStatus(object, parent, figures)
		}
	}
}

func withStatus(object *sigs.ElasticQuota, parent string, figures quota.Figures) *sigs.ElasticQuota {
	next := *object
	next.Status = sigs.ElasticQuotaStatus{
		Parent: parent, Used: figures.Used.List(), Request: figures.Request.List(), Runtime: figures.Runtime.List(),
		Lent: figures.Lent.List(), Borrowed: figures.Borrowed.List(), Conditions: slices.Clone(object.Status.Conditions),
	}
	valid := metav1.Condition{Type: sigs.QuotaValid, Status: metav1.ConditionTrue, Reason: "InForce"}
	if figures.Fault != "" {
		valid.Status, valid.Reason, valid.Message = metav1.ConditionFalse, "Invalid", fmt.Sprintf("%.1000s", figures.Fault)
	}
	meta.SetStatusCondition(&next.Status.Conditions, valid)

	next.Annotations = maps.Clone(object.Annotations)
	for key, amounts := range map[string]quota.Amounts{
		extension.AnnotationQuotaRuntime: figures.Runtime, extension.AnnotationQuotaRequest: figures.Request,
		extension.AnnotationQuotaNonPreemptibleRequest: figures.FirmRequest, extension.AnnotationQuotaNonPreemptibleUsed: figures.FirmUsed,
	} {
		// An empty one is kept: a merge patch that removed the last annotation would remove any just added.
		text := []byte("{}")
		if len(amounts) > 0 {
			text, _ = json.Marshal(amounts.List())
		}
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, string(text))
	}
	return &next
}
