package trace

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	maxLine = 64 << 10
	// maxPreamble is how many titles, comments and blank lines may come before the header.
	maxPreamble = 100
	wantHeader  = "series,seconds,cpu_used,cpu_requested,memory_used,memory_requested"
)

// layout says where the columns are. An absent one is -1.
type layout struct {
	separator       rune
	names           []string
	series, seconds int
	resources       []resourceColumns
}

type resourceColumns struct {
	resource        Resource
	used, requested int
}

func (t *Trace) readCSV(text *bufio.Reader) error {
	columns, headerLine, err := findHeader(text)
	if err != nil {
		return err
	}
	rows := csv.NewReader(&shortLines{Reader: text})
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = columns.separator, -1, true
	rows.TrimLeadingSpace = columns.separator != '\t'
	for {
		row, err := rows.Read()
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", headerLine+parse.StartLine, parse.Err)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := t.addRow(columns, row); err != nil {
			line, _ := rows.FieldPos(0)
			return fmt.Errorf("line %d: %w", headerLine+line, err)
		}
	}
}

func findHeader(text *bufio.Reader) (layout, int, error) {
	for line := 1; line <= maxPreamble; line++ {
		content, err := text.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return layout{}, 0, err
		}
		if bytes.ContainsRune(bytes.TrimSpace(content), '\r') {
			return layout{}, 0, errors.New("lines end in a bare carriage return; save the file with LF or CRLF")
		}
		for _, separator := range ",;\t|" {
			fields := csv.NewReader(bytes.NewReader(content))
			fields.Comma, fields.TrimLeadingSpace = separator, separator != '\t'
			names, _ := fields.Read() // a line that does not parse is not the header
			if columns, ok := newLayout(names, separator); ok {
				return columns, line, columns.check()
			}
		}
	}
	return layout{}, 0, fmt.Errorf("found neither a Prometheus result nor the CSV header %q", wantHeader)
}

func newLayout(names []string, separator rune) (layout, bool) {
	for i, name := range names {
		names[i] = strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(strings.TrimSpace(name)))
	}
	l := layout{separator: separator, names: names, series: slices.Index(names, "series"), seconds: slices.Index(names, "seconds")}
	for _, resource := range []Resource{CPU, Memory} {
		if used := slices.Index(names, string(resource)+"_used"); used >= 0 {
			l.resources = append(l.resources, resourceColumns{resource, used, slices.Index(names, string(resource)+"_requested")})
		}
	}
	return l, l.series >= 0 && l.seconds >= 0
}

func (l layout) check() error {
	if len(l.resources) == 0 {
		return fmt.Errorf("the header has neither cpu_used nor memory_used; write %q", wantHeader)
	}
	for name := range strings.SplitSeq(wantHeader, ",") {
		if i := slices.Index(l.names, name); i >= 0 && slices.Contains(l.names[i+1:], name) {
			return fmt.Errorf("the header has %s twice; remove one", name)
		}
	}
	return nil
}

func (t *Trace) addRow(l layout, row []string) error {
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
	}
	for len(row) > 0 && row[len(row)-1] == "" {
		row = row[:len(row)-1]
	}
	name := cell(row, l.series)
	switch {
	case len(row) == 0, strings.HasPrefix(row[0], "#") && len(row) <= max(l.series, l.seconds):
		return nil
	case strings.EqualFold(cell(row, l.seconds), "seconds"):
		return nil // the header again: two files joined
	case len(row) > len(l.names):
		return fmt.Errorf("%d fields under a header of %d; write numbers without commas", len(row), len(l.names))
	case name == "" || cell(row, l.seconds) == "":
		return errors.New("series or seconds is empty; fill it in or remove the row")
	}
	seconds, err := l.number(row, l.seconds)
	if err != nil {
		return err
	}
	series, err := t.seriesNamed(name, "")
	if err != nil {
		return err
	}
	for _, c := range l.resources {
		if cell(row, c.used) == "" {
			continue
		}
		used, usedErr := l.number(row, c.used)
		requested, requestedErr := l.number(row, c.requested)
		if err := errors.Join(usedErr, requestedErr); err != nil {
			return err
		}
		if err := t.addSample(series.of(c.resource), seconds, used, requested); err != nil {
			return fmt.Errorf("%s: %w", c.resource, err)
		}
	}
	return nil
}

func cell(row []string, column int) string {
	if column < 0 || column >= len(row) {
		return ""
	}
	return row[column]
}

// number reads an empty cell as zero. It refuses commas, since 1,234 can mean two things.
func (l layout) number(row []string, column int) (float64, error) {
	text := cell(row, column)
	if text == "" {
		return 0, nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is %.40q; write a plain number such as 1234.5, with no unit or comma", l.names[column], text)
	}
	return value, nil
}

// shortLines stops csv.Reader from buffering a file without line ends.
type shortLines struct {
	io.Reader
	length int
}

func (s *shortLines) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.length += n
	if bytes.IndexByte(p[:n], '\n') >= 0 {
		s.length = n - 1 - bytes.LastIndexByte(p[:n], '\n')
	}
	if s.length > maxLine {
		return 0, fmt.Errorf("a line is longer than %d KiB", maxLine>>10)
	}
	return n, err
}
