// Package version names the release that a program was built from.
package version

// release is set by the linker.
var release = "dev"

// String returns the release, or "dev" for a build that make did not stamp.
func String() string { return release }
