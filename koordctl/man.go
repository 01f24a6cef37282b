package koordctl

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"headroom.dev/headroom/internal/version"
)

func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "man DIRECTORY",
		Short: "Write a man page for each command",
		Long: "Writes a section 1 man page for each command. The pages are dated SOURCE_DATE_EPOCH, or 1970 without it, " +
			"so that two runs give the same bytes.",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			epoch := os.Getenv("SOURCE_DATE_EPOCH")
			seconds, err := strconv.ParseInt(cmp.Or(epoch, "0"), 10, 64)
			if err != nil {
				return fmt.Errorf("SOURCE_DATE_EPOCH is %q: set it to seconds since 1970", epoch)
			}
			date := time.Unix(seconds, 0).UTC() // cobra's own reading of the variable is in local time
			header := &doc.GenManHeader{Section: "1", Date: &date, Source: "Headroom " + version.String(), Manual: "Headroom Manual"}
			return doc.GenManTree(cmd.Root(), header, args[0])
		},
	}
}
