// Package unitfile works out the command that systemd would run for a service, from its files alone.
// It follows systemd.syntax(7), systemd.service(5) and systemd.exec(5), and leaves specifiers such as %H as they are.
package unitfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"headroom.dev/headroom/koordctl/internal/host"
)

// Command is what a service runs.
type Command struct {
	Args []string
	Dir  string
	// Files are the unit's files and then the environment files that exist, weakest first.
	Files []string
}

type service struct {
	starts           []string
	dir              string
	environment      map[string]string
	environmentFiles []string
}

// Resolve reads a service's unit file and drop-ins, given weakest first, and its environment files.
func Resolve(files host.Files, unitFiles []string) (Command, error) {
	s := service{environment: map[string]string{}}
	for _, path := range unitFiles {
		data, err := files.Read(path)
		if err != nil {
			return Command{}, err
		}
		s.read(string(data))
	}
	if len(s.starts) != 1 {
		return Command{}, fmt.Errorf("the unit has %d ExecStart lines, not one", len(s.starts))
	}
	command := Command{Dir: s.dir, Files: slices.Clone(unitFiles)}
	for _, entry := range s.environmentFiles {
		pattern, optional := strings.CutPrefix(entry, "-")
		paths := []string{pattern}
		if strings.ContainsAny(pattern, "*?[") {
			paths = files.Glob(pattern)
		}
		for _, path := range paths {
			data, err := files.Read(path)
			if optional && errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return Command{}, err
			}
			maps.Copy(s.environment, ParseEnvironment(string(data)))
			command.Files = append(command.Files, path)
		}
	}
	var err error
	command.Args, err = s.expand(s.starts[0])
	return command, err
}

func (s *service) read(text string) {
	inService := false
	for _, line := range logicalLines(text) {
		if strings.HasPrefix(line, "[") {
			inService = line == "[Service]"
		}
		key, value, isSetting := strings.Cut(line, "=")
		if !inService || !isSetting {
			continue
		}
		value = strings.ReplaceAll(strings.Trim(value, blanks), "%%", "%")
		switch strings.Trim(key, blanks) {
		case "ExecStart":
			s.starts = appendOrReset(s.starts, value)
		case "EnvironmentFile":
			s.environmentFiles = appendOrReset(s.environmentFiles, value)
		case "WorkingDirectory":
			s.dir = strings.TrimPrefix(value, "-")
		case "Environment":
			if value == "" {
				clear(s.environment)
			}
			// systemd keeps the assignments that come before a syntax error.
			assignments, _ := splitWords(value, true)
			for _, assignment := range assignments {
				if name, value, ok := strings.Cut(assignment, "="); ok {
					s.environment[name] = value
				}
			}
		}
	}
}

func appendOrReset(list []string, value string) []string {
	if value == "" {
		return nil
	}
	return append(list, value)
}

// logicalLines drops comments and joins the lines that end in a backslash.
func logicalLines(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	var lines []string
	var joined strings.Builder
	for line := range strings.SplitSeq(text+"\n", "\n") {
		if IsComment(line) {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			joined.WriteString(line[:len(line)-1] + " ")
			continue
		}
		lines = append(lines, strings.Trim(joined.String()+line, blanks))
		joined.Reset()
	}
	return lines
}

// IsComment reports whether a line of a unit or environment file is a comment.
func IsComment(line string) bool {
	line = strings.TrimLeft(line, blanks)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";")
}

// expand turns an ExecStart line into arguments. $NAME as a word of its own is split; ${NAME} never is.
func (s *service) expand(line string) ([]string, error) {
	words, err := splitWords(line, true)
	if err != nil || len(words) == 0 {
		return nil, fmt.Errorf("ExecStart=%s has an unclosed quote or no program", line)
	}
	args := []string{strings.TrimLeft(words[0], "@-:+!")}
	prefixes := strings.TrimSuffix(words[0], args[0])
	words = words[1:]
	if strings.Contains(prefixes, "@") && len(words) > 0 {
		words = words[1:]
	}
	if strings.Contains(prefixes, ":") {
		return append(args, words...), nil
	}
	size := 0
	lookup := func(name string) string {
		size += len(s.environment[name])
		if size > host.MaxFileSize {
			return ""
		}
		return s.environment[name]
	}
	for _, word := range words {
		if name, ok := strings.CutPrefix(word, "$"); ok && !strings.HasPrefix(name, "{") && !strings.HasPrefix(name, "$") {
			// Here systemd lets the end of the value close a quote.
			split, _ := splitWords(lookup(name), false)
			args = append(args, split...)
			continue
		}
		args = append(args, substitute(word, lookup))
	}
	if size > host.MaxFileSize {
		return nil, errors.New("ExecStart expands to more than 1 MiB")
	}
	return args, nil
}

func substitute(word string, lookup func(string) string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(word, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if strings.HasPrefix(after, "{") {
			name, rest, closed := strings.Cut(after[1:], "}")
			if !closed {
				return out.String() + "$" + after
			}
			out.WriteString(lookup(name))
			word = rest
			continue
		}
		out.WriteByte('$')
		word = strings.TrimPrefix(after, "$")
	}
}
