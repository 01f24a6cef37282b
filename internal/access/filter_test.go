package access

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	authentication "k8s.io/api/authentication/v1"
	authorization "k8s.io/api/authorization/v1"
	"k8s.io/client-go/util/flowcontrol"
)

// env is an authFilter before a stand-in API server, where "reader" may get /metrics. The lab suite uses the real one.
type env struct {
	*authFilter
	t             *testing.T
	clock         time.Time
	down, revoked atomic.Bool
	tokenReviews  atomic.Int32
}

func newEnv(t *testing.T) *env {
	b := &env{t: t}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /apis/authentication.k8s.io/v1/tokenreviews", func(w http.ResponseWriter, r *http.Request) {
		b.tokenReviews.Add(1)
		if b.down.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		var review authentication.TokenReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Status.User.Username = review.Spec.Token
		review.Status.Authenticated = review.Spec.Token == "reader" || review.Spec.Token == "other"
		_ = json.NewEncoder(w).Encode(review)
	})
	mux.HandleFunc("POST /apis/authorization.k8s.io/v1/subjectaccessreviews", func(w http.ResponseWriter, r *http.Request) {
		var review authorization.SubjectAccessReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Status.Allowed = review.Spec.User == "reader" && !b.revoked.Load() &&
			*review.Spec.NonResourceAttributes == authorization.NonResourceAttributes{Verb: "get", Path: "/metrics"}
		_ = json.NewEncoder(w).Encode(review)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	b.authFilter = newAuthFilter(API{address, server.Client()}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.now = func() time.Time { return b.clock }
	return b
}

func (b *env) expect(method, path, header string, want int) {
	b.t.Helper()
	request, response := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", header)
	b.ServeHTTP(response, request)
	if response.Code != want {
		b.t.Errorf("%s %s with %q: %d %s, want %d", method, path, header, response.Code, response.Body, want)
	}
}

func TestOnlyAnAllowedTokenGetsInAndOnlyToItsPath(t *testing.T) {
	b := newEnv(t)
	b.expect("GET", "/metrics", "bearer reader", 200)
	b.expect("GET", "/metrics", "", 401)
	b.expect("GET", "/metrics", "Basic reader", 401)
	b.expect("GET", "/metrics", "Bearer unknown", 401)
	b.expect("GET", "/metrics", "Bearer other", 403)
	b.expect("GET", "/more", "Bearer reader", 403)
	b.expect("POST", "/metrics", "Bearer reader", 403)
}

func TestTrustRunsOut(t *testing.T) {
	b := newEnv(t)
	b.expect("GET", "/metrics", "Bearer reader", 200)
	b.revoked.Store(true)
	b.expect("GET", "/metrics", "Bearer reader", 200)
	b.clock = b.clock.Add(cacheTTL)
	b.expect("GET", "/metrics", "Bearer reader", 403)
	b.down.Store(true)
	b.expect("GET", "/metrics", "Bearer reader", 503)
}

func TestAKnownCallerOutlastsAShortOutage(t *testing.T) {
	b := newEnv(t)
	b.expect("GET", "/metrics", "Bearer reader", 200)
	b.down.Store(true)
	b.clock = b.clock.Add(staleTTL - time.Second)
	b.expect("GET", "/metrics", "Bearer reader", 200)
	b.expect("GET", "/metrics", "Bearer other", 503)
	b.clock = b.clock.Add(time.Second)
	b.expect("GET", "/metrics", "Bearer reader", 503)
}

func TestBadTokensNeitherLoadTheServerNorLockOutAKnownCaller(t *testing.T) {
	b := newEnv(t)
	b.reviews = flowcontrol.NewTokenBucketPassiveRateLimiter(1e-6, 2)
	b.expect("GET", "/metrics", "Bearer reader", 200)
	b.expect("GET", "/metrics", "Bearer unknown", 401)
	for i := range 2 * maxCachedCallers {
		b.expect("GET", "/metrics", "Bearer "+strconv.Itoa(i), 503)
	}
	b.clock = b.clock.Add(cacheTTL)
	b.expect("GET", "/metrics", "Bearer reader", 200)
	if b.tokenReviews.Load() != 2 {
		t.Errorf("%d reviews, want 2", b.tokenReviews.Load())
	}
}
