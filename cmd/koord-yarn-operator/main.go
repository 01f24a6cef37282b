// Command koord-yarn-operator shares each node's batch capacity between pods and Hadoop YARN.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"headroom.dev/headroom/yarn/operator"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if operator.Command().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}
