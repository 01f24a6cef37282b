// Command path installs the named pinned programs and prints where they are, for make and scripts.
package main

import (
	"context"
	"fmt"
	"os"

	"headroom.dev/headroom/internal/testenv/programs"
)

func main() {
	for _, name := range os.Args[1:] {
		path, err := programs.Path(context.Background(), programs.Program(name))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
