package feed

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"headroom.dev/headroom/internal/cluster"
)

func TestAWatchThatCannotResumeIsMadeGoodByAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := func(name string) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "2"}, Spec: corev1.PodSpec{NodeName: "node"}}
		}
		stored, watchers := []string{"a", "b", "c"}, make(chan *watch.RaceFreeFakeWatcher)
		store := cluster.NewStore()
		f := New(slog.New(slog.DiscardHandler), store, nil, nil).pods
		f.source = &cache.ListWatch{
			ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
				i, _ := strconv.Atoi(options.Continue)
				page := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: []corev1.Pod{*pod(stored[i])}}
				if i+1 < len(stored) {
					page.Continue = strconv.Itoa(i + 1)
				}
				return page, nil
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
				watcher := watch.NewRaceFreeFake()
				watchers <- watcher
				return watcher, nil
			},
		}
		holds := func(want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for _, pod := range store.PodsOn("node") {
				got = append(got, pod.Name)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("the store holds %v, want %v", got, want)
			}
		}
		go f.run(t.Context(), func() {})

		watcher := <-watchers
		holds("a", "b", "c")
		watcher.Add(pod("d"))
		watcher.Delete(pod("a"))
		holds("b", "c", "d")

		stored = []string{"c", "e"}
		watcher.Error(&metav1.Status{Status: metav1.StatusFailure, Code: http.StatusGone, Reason: metav1.StatusReasonExpired})
		<-watchers
		holds("c", "e")
	})
}

func TestAnExpiredWatchOfReportsKeepsItsCode(t *testing.T) {
	const event = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","message":"too old","reason":"Expired","code":410}}`
	kind, object, err := reportDecoder{decoder: json.NewDecoder(strings.NewReader(event))}.Decode()
	if status, ok := object.(*metav1.Status); err != nil || kind != watch.Error || !ok || status.Code != http.StatusGone {
		t.Errorf("got %v, %+v, %v", kind, object, err)
	}
}
