// Command koord-manager is Headroom's control plane.
package main

import (
	"os"

	"headroom.dev/headroom/manager"
)

func main() {
	if manager.Command().Execute() != nil {
		os.Exit(1)
	}
}
