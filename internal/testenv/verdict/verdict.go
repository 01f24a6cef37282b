// Package verdict ends a benchmark: one line of its figures beside their targets, and an exit status that says if all were met.
package verdict

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// Line collects figures. The zero value is ready for use.
type Line struct {
	figures []string
	missed  bool
}

// Add records a figure, whose text should state its target.
func (l *Line) Add(met bool, format string, args ...any) {
	figure := fmt.Sprintf(format, args...)
	if !met {
		figure, l.missed = figure+" MISSED", true
	}
	l.figures = append(l.figures, figure)
}

// Exit prints the line and ends the program, with status 0 if every target was met and 1 if one was missed.
// If the benchmark failed with err, or measured nothing, it says that instead, with status 2.
func (l *Line) Exit(name string, err error) {
	os.Exit(l.write(os.Stdout, os.Stderr, name, err))
}

func (l *Line) write(stdout, stderr io.Writer, name string, err error) (status int) {
	switch {
	case err != nil:
		fmt.Fprintf(stderr, "%s: %v\n", name, err)
		return 2
	case len(l.figures) == 0:
		fmt.Fprintf(stderr, "%s: nothing was measured; check the flags\n", name)
		return 2
	}
	fmt.Fprintf(stdout, "%s: %s\n", name, strings.Join(l.figures, "; "))
	if l.missed {
		return 1
	}
	return 0
}
