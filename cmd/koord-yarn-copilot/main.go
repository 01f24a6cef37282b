// Command koord-yarn-copilot puts a NodeManager's tasks under the koordlet's protection.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"headroom.dev/headroom/yarn/copilot"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if copilot.Command().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}
