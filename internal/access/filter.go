package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/lru"
)

const (
	// A caller that was let in is asked about again after cacheTTL. While the API server cannot be
	// asked, which is when metrics matter most, it keeps getting in for staleTTL.
	cacheTTL, staleTTL = time.Minute, 10 * time.Minute
	maxCachedCallers   = 64
	// Unauthenticated callers must not be able to load the API server through every node.
	reviewsPerSecond, reviewBurst = 2, 20
	reviewTimeout                 = 3 * time.Second
)

type authFilter struct {
	api     API
	next    http.Handler
	now     func() time.Time
	reviews flowcontrol.PassiveRateLimiter
	// allowed holds when each request, by its digest, was last allowed.
	allowed *lru.Cache
}

func newAuthFilter(api API, next http.Handler) *authFilter {
	return &authFilter{
		api, next, time.Now, flowcontrol.NewTokenBucketPassiveRateLimiter(reviewsPerSecond, reviewBurst), lru.New(maxCachedCallers),
	}
}

func (g *authFilter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if v := g.decide(r); v.status != http.StatusOK {
		http.Error(w, v.reason, v.status)
		return
	}
	g.next.ServeHTTP(w, r)
}

func (g *authFilter) decide(r *http.Request) decision {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return decision{http.StatusUnauthorized, "send a Kubernetes bearer token"}
	}
	digest := sha256.Sum256([]byte(r.Method + "\n" + token + "\n" + r.URL.Path))
	age := staleTTL
	if at, ok := g.allowed.Get(digest); ok {
		age = g.now().Sub(at.(time.Time))
	}
	if age < cacheTTL {
		return decision{status: http.StatusOK}
	}

	v, err := decision{}, errors.New("too many tokens have been tried lately")
	if g.reviews.TryAccept() {
		ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
		defer cancel()
		v, err = g.api.review(ctx, token, r.Method, r.URL.Path)
	}
	switch {
	case err != nil && age < staleTTL:
		return decision{status: http.StatusOK}
	case err != nil:
		return decision{http.StatusServiceUnavailable, "cannot check the token: " + err.Error()}
	case v.status == http.StatusOK:
		g.allowed.Add(digest, g.now())
	default:
		g.allowed.Remove(digest)
	}
	return v
}
