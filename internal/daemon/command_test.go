package daemon

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCommand(t *testing.T) {
	for _, test := range []struct {
		name, arguments, want, unwanted string
	}{
		{name: "logs at info by default", want: "msg=started", unwanted: "msg=detail"},
		{name: "logs at the level given", arguments: "--log-level=DEBUG", want: "msg=detail"},
		{name: "a subcommand has the flag too", arguments: "sub --log-level=debug", want: "msg=detail"},
		{name: "refuses an unknown level", arguments: "--log-level=loud", want: "debug, info, warn and error", unwanted: "msg="},
		{name: "refuses arguments", arguments: "extra", want: `unknown command "extra"`, unwanted: "msg="},
		{name: "prints its version", arguments: "--version", want: "program version dev", unwanted: "msg="},
	} {
		t.Run(test.name, func(t *testing.T) {
			action := func(_ context.Context, log *slog.Logger) error {
				log.Debug("detail")
				log.Info("started")
				return nil
			}
			command := Command(&cobra.Command{Use: "program"}, action)
			command.AddCommand(&cobra.Command{Use: "sub", RunE: RunE(action)})
			var output strings.Builder
			command.SetOut(&output)
			command.SetErr(&output)
			command.SetArgs(strings.Fields(test.arguments))
			_ = command.ExecuteContext(t.Context()) // cobra prints the error
			got := output.String()
			if !strings.Contains(got, test.want) || (test.unwanted != "" && strings.Contains(got, test.unwanted)) {
				t.Errorf("got %q, want %q and not %q", got, test.want, test.unwanted)
			}
		})
	}
}
