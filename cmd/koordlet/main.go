// Command koordlet is Headroom's node agent.
package main

import (
	"os"

	"headroom.dev/headroom/koordlet"
)

func main() {
	if koordlet.Command().Execute() != nil {
		os.Exit(1)
	}
}
