package crds

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// What the API server stores, every client of that kind has to decode.
func TestNoSchemaAdmitsAQuantityThatWouldStopItsReaders(t *testing.T) {
	files, _ := filepath.Glob("*.yaml")
	found := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`pattern: (.*KMGTPE.*)`).FindAllSubmatch(text, -1) {
			found++
			pattern := regexp.MustCompile(string(match[1]))
			for quantity, want := range map[string]bool{
				"1.5Gi": true, "500m": true, "12e6": true, "1E": true, "1e1.5": false, "1e-999999999": false,
			} {
				if pattern.MatchString(quantity) != want {
					t.Fatalf("%s: %s matches %s: %t", file, pattern, quantity, !want)
				}
			}
		}
	}
	if found == 0 {
		t.Error("no quantity was found")
	}
}
