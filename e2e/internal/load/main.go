// Command load uses a known amount of CPU, memory and disk.
package main

import (
	"log"
	"os"

	"headroom.dev/headroom/internal/testenv/load"
)

func main() { log.Fatal(load.Main(os.Args[1:])) }
