package reservationaware

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestMain checks that the workers and the queue's timers end with the context.
func TestControllerWrites(t *testing.T) {
	finished := placedOn("n", fixture.Reservation("web", "cpu=1"))
	finished.Status.Phase = scheduling.ReservationSucceeded
	finished.CreationTimestamp = metav1.NewTime(time.Now().Add(-48 * time.Hour))

	for _, tc := range []struct {
		name        string
		reservation *scheduling.Reservation
		want        string
	}{
		{"one whose node is gone fails", placedOn("gone", fixture.Reservation("web", "cpu=1")), "PUT status Failed"},
		{"one that finished long ago is deleted", finished, "DELETE web "},
	} {
		t.Run(tc.name, func(t *testing.T) {
			requests := make(chan string, 1)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					http.NotFound(w, r) // kube-scheduler's Lease
					return
				}
				var body scheduling.Reservation
				_ = json.NewDecoder(r.Body).Decode(&body) // a DELETE has no Reservation
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(tc.reservation)
				select {
				case requests <- r.Method + " " + path.Base(r.URL.Path) + " " + string(body.Status.Phase):
				default:
				}
			}))
			t.Cleanup(server.Close)

			c := startPlugin(t, server.URL).controller
			c.apply("web", tc.reservation)
			c.queue.Add("web")
			select {
			case got := <-requests:
				if got != tc.want {
					t.Errorf("the controller sent %q, want %q", got, tc.want)
				}
			case <-time.After(2 * time.Minute):
				t.Fatalf("the controller sent nothing, want %q", tc.want)
			}
		})
	}
}
