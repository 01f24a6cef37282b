package quotas

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/podquota"
)

// Limits is the limits of all quotas. It never changes once made.
type Limits struct {
	// resourceQuotas is by namespace.
	resourceQuotas map[string][]resourceQuota
	elasticQuotas  index
	// listing is the ElasticQuotas that list each namespace.
	listing map[string][]string
	// claims is what each ElasticQuota's pods are under, without units.
	claims map[string][]Claim
	// extendedNames is that of the DeviceClasses.
	extendedNames podquota.ExtendedResourceNames
}

// NewLimits reads the quotas.
func NewLimits(resourceQuotas []corev1.ResourceQuota, elasticQuotas []sigs.ElasticQuota, classes ...resourcev1.DeviceClass) *Limits {
	l := &Limits{
		resourceQuotas: map[string][]resourceQuota{},
		elasticQuotas:  index{},
		listing:        map[string][]string{},
		claims:         map[string][]Claim{},
		extendedNames:  podquota.ExtendedResourceNames{},
	}
	for i := range classes {
		if name := classes[i].Spec.ExtendedResourceName; name != nil {
			l.extendedNames[classes[i].Name] = corev1.ResourceName(*name)
		}
	}
	for i := range resourceQuotas {
		object := &resourceQuotas[i]
		if q := readResourceQuota(object); len(q.limits) > 0 {
			l.resourceQuotas[object.Namespace] = append(l.resourceQuotas[object.Namespace], q)
		}
	}
	for i := range elasticQuotas {
		if elasticQuotas[i].Name != extension.RootQuota {
			l.elasticQuotas.add(&elasticQuotas[i])
		}
	}
	for name, q := range l.elasticQuotas {
		for _, namespace := range q.Namespaces {
			l.listing[namespace] = append(l.listing[namespace], name)
		}
		if claims := l.claimsOn(l.elasticQuotas.branch(name)); len(claims) > 0 {
			l.claims[name] = claims
		}
	}
	return l
}

// claimsOn lists the limits of a quota, which is first in its branch, and of its ancestors.
func (l *Limits) claimsOn(branch []*quota) (claims []Claim) {
	own, top := branch[0], branch[len(branch)-1]
	resources := extension.Amounts{}
	for _, q := range branch {
		maps.Copy(resources, q.max)
	}
	for _, r := range slices.Sorted(maps.Keys(resources)) {
		devices := len(l.extendedNames.RequestNames(r)) > 0
		limit := func(kind LimitKind, q *quota, amount int64) *Limit {
			return &Limit{LimitID: LimitID{kind, q.Namespace, q.Name, r}, Amount: amount, Min: q.min[r], Devices: devices, charged: r}
		}
		_, limitedAtTop := top.max[r]
		shared := limitedAtTop && !extension.BuiltInQuota(own.Name)
		var ownMax *Limit
		for i, q := range branch {
			if amount, limited := maxOf(branch[i:], r); limited {
				maximum := limit(Max, q, amount)
				if i == 0 {
					ownMax = maximum
				}
				claims = append(claims, Claim{Limit: maximum, OwnMax: ownMax})
			}
			if weight, has := extension.QuotaLimits(q.Weight)[r]; shared && has && weight == 0 {
				claims = append(claims, Claim{Limit: limit(Min, q, q.min[r])})
			}
		}
		if shared {
			claims = append(claims, Claim{Limit: limit(NonPreemptibleMin, own, own.min[r])})
		}
	}
	return claims
}

// maxOf returns the max of the first quota of a branch. One that leaves a resource out has its parent's.
func maxOf(branch []*quota, r corev1.ResourceName) (amount int64, limited bool) {
	for _, q := range branch {
		if amount, has := q.max[r]; has {
			return amount, true
		}
	}
	return 0, false
}

// Empty reports whether no pod is under any limit.
func (l *Limits) Empty() bool { return len(l.resourceQuotas)+len(l.claims) == 0 }

// Claims returns what a pod takes of each limit that it is under, if it is charged for these ResourceClaims.
func (l *Limits) Claims(p *Pod, resourceClaims ...*resourcev1.ResourceClaim) (claims []Claim) {
	add := func(claim Claim) {
		charge := p.chargeOf(claim.charged)
		if claim.Devices {
			charge.units = l.withDevices(p, resourceClaims, claim.charged)
		}
		claim.Units, claim.Unlimited = charge.units, charge.unlimited
		if claim.Units > 0 || claim.Unlimited {
			claims = append(claims, claim)
		}
	}
	for _, q := range l.resourceQuotas[p.Namespace] {
		if p.scope.Matches(q.scopes) {
			for _, limit := range q.limits {
				add(Claim{Limit: limit})
			}
		}
	}
	for _, claim := range l.claims[l.QuotaOf(p)] {
		if claim.Kind != NonPreemptibleMin || p.nonPreemptible {
			add(claim)
		}
	}
	return claims
}

// QuotaOf names a pod's ElasticQuota.
func (l *Limits) QuotaOf(p *Pod) string { return podquota.Name(l, p.Namespace, p.quotaLabel) }

// MissingQuota returns the name in a pod's label if there is no such quota, and otherwise "".
func (l *Limits) MissingQuota(p *Pod) string {
	if l.elasticQuotas[p.quotaLabel] != nil {
		return ""
	}
	return p.quotaLabel
}

// NamespaceOf implements podquota.Quotas.
func (l *Limits) NamespaceOf(name string) (string, bool) {
	if q := l.elasticQuotas[name]; q != nil {
		return q.Namespace, true
	}
	return "", false
}

// Listing implements podquota.Quotas.
func (l *Limits) Listing(namespace string) []string { return l.listing[namespace] }
