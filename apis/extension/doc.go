// Package extension holds the labels, annotations and extended resources that
// Headroom reads, with one typed reader for each. Where a thing has an
// alias, its reader accepts both, so no caller has to know.
//
// A reader returns the zero value for a key that is absent, and an error that
// names the key and shows a good value for one that is malformed.
package extension
