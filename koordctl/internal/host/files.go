package host

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// MaxFileSize bounds what is read of any one file. A kubelet's configuration is a few KiB.
const MaxFileSize = 1 << 20

// Files reads a machine's files by their absolute paths, as they are or as they would be after some edits.
type Files struct {
	// Root is where the machine's / is. Empty means /.
	Root   string
	edited map[string][]byte
}

// With returns a view in which path holds data. Nil data means that it is removed.
func (f Files) With(path string, data []byte) Files {
	edited := map[string][]byte{}
	maps.Copy(edited, f.edited)
	edited[path] = data
	return Files{Root: f.Root, edited: edited}
}

// Edited lists the paths given to With.
func (f Files) Edited() []string { return slices.Sorted(maps.Keys(f.edited)) }

// Path returns where path is for this process.
func (f Files) Path(path string) string { return filepath.Join(f.Root, path) }

// Read returns a file's content, which is not nil even when the file is empty.
func (f Files) Read(path string) ([]byte, error) {
	if data, ok := f.edited[path]; ok {
		if data == nil {
			return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
		}
		return data, nil
	}
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	file, err := os.OpenFile(f.Path(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil, fmt.Errorf("%s is a pipe, not a file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return data, err
}

// Exists reports whether there is anything at path.
func (f Files) Exists(path string) bool {
	if data, ok := f.edited[path]; ok {
		return data != nil
	}
	_, err := os.Stat(f.Path(path))
	return err == nil
}

// Glob lists the paths on disk that match pattern, in order.
func (f Files) Glob(pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(f.Path("/")), strings.TrimPrefix(filepath.Clean(pattern), "/"))
	for i := range matches {
		matches[i] = "/" + matches[i]
	}
	return matches
}

// Walk lists the files under dir whose names end in suffix, in the order of filepath.WalkDir.
func (f Files) Walk(dir, suffix string) ([]string, error) {
	found := map[string]bool{}
	top := f.Path(dir)
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[filepath.Join(dir, strings.TrimPrefix(path, top))] = true
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for path, data := range f.edited {
		found[path] = data != nil
	}
	maps.DeleteFunc(found, func(path string, exists bool) bool {
		return !exists || !strings.HasSuffix(path, suffix) || !strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	})
	return slices.SortedFunc(maps.Keys(found), func(a, b string) int {
		return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
	}), nil
}
