package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// withoutSharedData names the environment variable by which a CI runner that cannot have the outside data says so.
const withoutSharedData = "HEADROOM_WITHOUT_SHARED_DATA"

// SharedPath locates outside data, which is kept beside the source tree. Without it the test is Unavailable.
func SharedPath(t testing.TB, name string) string {
	t.Helper()
	root, err := SourceRoot()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, "../shared", name)
	_, err = os.Stat(path)
	if err != nil && os.Getenv(withoutSharedData) == "true" {
		t.Skip(err)
	}
	if err != nil {
		Unavailable(t, err)
	}
	return path
}

// ReadShared reads a file that SharedPath locates.
func ReadShared(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(SharedPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// ReadManifest returns one of Koordinator's example manifests, after QuoteFlags.
func ReadManifest(t testing.TB, name string) string {
	t.Helper()
	return QuoteFlags(ReadShared(t, "data/manifests/"+name))
}

// QuoteFlags quotes the true and false that Koordinator's examples give to quota labels. A label
// is a string, so neither kubectl nor an API server takes them as they are.
func QuoteFlags(manifest string) string {
	return regexp.MustCompile(`(?m)^( +quota\.scheduling\.koordinator\.sh/[a-z-]+): (true|false)$`).ReplaceAllString(manifest, `$1: "$2"`)
}
