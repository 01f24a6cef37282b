package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// quotaStore is a client.Reader that has quotas and no pods, and counts its reads.
type quotaStore struct {
	quotas      map[string]sigs.ElasticQuota
	err         error
	gets, lists int
}

func (s *quotaStore) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	s.gets++
	quota, found := s.quotas[key.Name]
	if s.err == nil && !found {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	*into.(*sigs.ElasticQuota) = quota
	return s.err
}

func (s *quotaStore) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	if list, ok := into.(*sigs.ElasticQuotaList); ok {
		s.lists++
		list.Items = slices.Collect(maps.Values(s.quotas))
	}
	return s.err
}

// quotaEnv is a validator whose cache catches up only when told to.
type quotaEnv struct {
	ctx              context.Context
	validator        *quotaValidator
	cache, apiServer *quotaStore
	version          int
	now              time.Time
}

func quota(name, parent string, minCPU int64) sigs.ElasticQuota {
	return sigs.ElasticQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Labels: map[string]string{
			extension.LabelQuotaParent: parent, extension.LabelQuotaIsParent: "true",
		}},
		Spec: sigs.ElasticQuotaSpec{
			Min: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(minCPU, resource.DecimalSI)},
			Max: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100")},
		},
	}
}

func (e *quotaEnv) store(q sigs.ElasticQuota) {
	e.version++
	q.ResourceVersion = strconv.Itoa(e.version)
	e.apiServer.quotas[q.Name] = q
}

func (e *quotaEnv) syncCache() { e.cache.quotas = maps.Clone(e.apiServer.quotas) }

// admit validates a creation or an update.
func (e *quotaEnv) admit(q sigs.ElasticQuota) error {
	r := review[sigs.ElasticQuota]{object: &q}
	if old, exists := e.apiServer.quotas[q.Name]; exists {
		r.old = &old
	}
	_, err := e.validator.validate(e.ctx, r, e.now)
	return err
}

func (e *quotaEnv) apply(q sigs.ElasticQuota) error {
	err := e.admit(q)
	if err == nil {
		e.store(q)
	}
	return err
}

func (e *quotaEnv) delete(name string) error {
	old := e.apiServer.quotas[name]
	r := review[sigs.ElasticQuota]{old: &old, object: &old}
	r.Operation = admissionv1.Delete
	_, err := e.validator.validate(e.ctx, r, e.now)
	if err == nil {
		delete(e.apiServer.quotas, name)
	}
	return err
}

// Each case starts with the quotas org (min 10) and spare below the root, and team (min 4) below org, all in the cache.
func TestQuotaValidator(t *testing.T) {
	const root = extension.RootQuota
	for _, test := range []struct {
		name                string
		writes              func(*quotaEnv) error
		wantErr             string
		wantGets, wantLists int
	}{
		{
			name: "many writes read nothing from the API server while the cache keeps up",
			writes: func(e *quotaEnv) (err error) {
				for i := range 50 {
					name := fmt.Sprint("q", i)
					for _, write := range []func() error{
						func() error { return e.apply(quota(name, "org", 0)) },
						func() error { return e.apply(quota(name, "team", 0)) },
						func() error { return e.delete(name) },
					} {
						err = errors.Join(err, write())
						e.syncCache()
					}
				}
				return err
			},
		},
		{
			name: "a child follows its new parent",
			writes: func(e *quotaEnv) error {
				return errors.Join(e.apply(quota("parent", root, 1)), e.apply(quota("child", "parent", 1)))
			},
			wantGets: 1,
		},
		{
			name: "a child follows a parent that another replica allowed",
			writes: func(e *quotaEnv) error {
				e.store(quota("parent", root, 1))
				return e.apply(quota("child", "parent", 1))
			},
			wantLists: 1,
		},
		{
			name: "two new siblings exceed their parent's min",
			writes: func(e *quotaEnv) error {
				return errors.Join(e.apply(quota("a", "org", 4)), e.apply(quota("b", "org", 4)))
			},
			wantErr: "would add up to 12", wantGets: 1, wantLists: 1,
		},
		{
			name: "two updates make a cycle",
			writes: func(e *quotaEnv) error {
				return errors.Join(e.apply(quota("spare", "org", 0)), e.apply(quota("org", "spare", 0)))
			},
			wantErr: "cycle", wantGets: 1, wantLists: 1,
		},
		{
			name: "a parent is deleted just after it got a child",
			writes: func(e *quotaEnv) error {
				return errors.Join(e.apply(quota("child", "spare", 0)), e.delete("spare"))
			},
			wantErr: "has 1 children", wantGets: 1, wantLists: 1,
		},
		{
			name: "a child follows its parent's deletion",
			writes: func(e *quotaEnv) error {
				return errors.Join(e.delete("spare"), e.apply(quota("child", "spare", 0)))
			},
			wantErr: "there is no quota spare", wantGets: 1, wantLists: 1,
		},
		{
			name: "a write that was allowed and then failed counts for nothing",
			writes: func(e *quotaEnv) error {
				return errors.Join(e.admit(quota("a", "org", 4)), e.apply(quota("b", "org", 4)))
			},
			wantGets: 1,
		},
		{
			name: "and is forgotten in time",
			writes: func(e *quotaEnv) error {
				err := e.admit(quota("a", "org", 4))
				e.now = e.now.Add(2 * pendingTimeout)
				return errors.Join(err, e.apply(quota("b", "org", 4)))
			},
		},
		{
			name: "a cache that is far behind is not used",
			writes: func(e *quotaEnv) (err error) {
				for i := range maxPendingReads + 1 {
					err = errors.Join(err, e.apply(quota(fmt.Sprint("q", i), root, 0)))
				}
				e.apiServer.gets = 0
				return errors.Join(err, e.apply(quota("last", root, 0)))
			},
			wantLists: 1,
		},
		{
			name: "it fails open",
			writes: func(e *quotaEnv) error {
				e.apiServer.err = errors.New("unavailable")
				return e.apply(quota("orphan", "nobody", 0))
			},
			wantLists: 1,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := &quotaEnv{ctx: t.Context(), cache: &quotaStore{}, apiServer: &quotaStore{quotas: map[string]sigs.ElasticQuota{}}}
			e.validator = newQuotaValidator(e.cache, e.apiServer)
			e.store(quota("org", root, 10))
			e.store(quota("team", "org", 4))
			e.store(quota("spare", root, 0))
			e.syncCache()

			err := test.writes(e)
			if (err == nil) != (test.wantErr == "") || !strings.Contains(fmt.Sprint(err), test.wantErr) {
				t.Errorf("got the error %v, want %q", err, test.wantErr)
			}
			if got := e.apiServer; got.gets != test.wantGets || got.lists != test.wantLists {
				t.Errorf("got %d gets and %d lists, want %d and %d", got.gets, got.lists, test.wantGets, test.wantLists)
			}
		})
	}
}
