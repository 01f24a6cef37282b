// Command koord-scheduler is the stock kube-scheduler with Headroom's plugins.
package main

import (
	"os"

	"headroom.dev/headroom/schedplugins/internal/app"
)

func main() { os.Exit(app.Main(os.Args[1:])) }
