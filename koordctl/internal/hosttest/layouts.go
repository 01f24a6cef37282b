package hosttest

import (
	"embed"
	"io/fs"
	"strings"
)

// Each layout is a line about it and then files, each under a "-- PATH --" line.
// Under "-- enabled PATH --" is what koordctl enable must make of that file.
//
//go:embed layouts
var layouts embed.FS

// Tree is files by absolute path.
type Tree map[string]string

// Layouts names the layouts that koordctl edits by itself.
func Layouts() []string {
	entries, _ := fs.ReadDir(layouts, "layouts")
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "manual-") {
			names = append(names, strings.TrimSuffix(entry.Name(), ".txt"))
		}
	}
	return names
}

// Layout returns a layout's files, and those that enable changes as they are afterwards.
func Layout(name string) (files, enabled Tree) {
	data, err := layouts.ReadFile("layouts/" + name + ".txt")
	if err != nil {
		panic(err)
	}
	files, enabled = Tree{}, Tree{}
	tree, path := Tree{}, ""
	for line := range strings.Lines(string(data)) {
		switch words := strings.Fields(line); {
		case strings.HasPrefix(line, "-- enabled /"):
			tree, path = enabled, words[2]
		case strings.HasPrefix(line, "-- /"):
			tree, path = files, words[1]
		case strings.HasSuffix(path, "/cmdline"):
			tree[path] = strings.Join(words, "\x00")
		default:
			tree[path] += line
		}
	}
	return files, enabled
}
