package repoint

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/koordctl/internal/hosttest"
)

// A release wrote testdata/v1 by enabling these layouts. Never regenerate it: an upgrade has to read such files.
func TestAJournalOfVersion1(t *testing.T) {
	for _, layout := range []string{"kubeadm-both", "drop-in-new"} {
		t.Run(layout, func(t *testing.T) {
			sample, err := os.ReadFile(filepath.Join("testdata/v1", layout+".json"))
			if err != nil {
				t.Fatal(err)
			}
			n, original := enabledNode(t, layout)
			n.Write(hosttest.Tree{journalPath: string(sample)})

			// Saving it again shows that no field was lost.
			r := run{host: n}
			if r.journal, err = ReadJournal(n.Files()); err != nil {
				t.Fatal(err)
			}
			if err := r.saveJournal(); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(sample), n.Tree()[journalPath]); diff != "" {
				t.Errorf("(-sample +saved):\n%s", diff)
			}

			expect(t, n, Disable, 0, "Disabled")
			checkDisabled(t, n, original)
		})
	}
}
