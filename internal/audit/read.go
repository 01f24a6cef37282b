package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
)

// Read returns the latest records that match, from the files under stateDir.
func Read(stateDir string, filter inspect.AuditFilter) (*inspect.AuditReport, error) {
	return read(stateDir, nil, filter)
}

func read(stateDir string, buffered map[stream][]byte, filter inspect.AuditFilter) (*inspect.AuditReport, error) {
	if filter.Limit < 1 || filter.Limit > inspect.MaxRecords {
		return nil, fmt.Errorf("limit: %d is not from 1 to %d", filter.Limit, inspect.MaxRecords)
	}
	if len(filter.Kinds) == 0 {
		filter.Kinds = inspect.Kinds()
	}
	streams := sets.New[stream]()
	for _, kind := range filter.Kinds {
		streams.Insert(streamOf(kind))
	}

	search := &search{filter: filter, AuditReport: inspect.AuditReport{Records: []inspect.Record{}}}
	for _, s := range sets.List(streams) {
		older, newer := s.files(stateDir)
		err := errors.Join(search.file(older), search.file(newer), search.lines(bytes.NewReader(buffered[s])))
		if err != nil {
			return nil, err
		}
	}
	search.keepLatest()
	return &search.AuditReport, nil
}

type search struct {
	inspect.AuditReport
	filter inspect.AuditFilter
}

func (s *search) file(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return s.lines(io.LimitReader(file, maxFileBytes))
}

func (s *search) lines(from io.Reader) error {
	reader := bufio.NewReaderSize(from, maxLineBytes)
	// Names need no escaping, so a line without the name is passed over unparsed.
	name := []byte(s.filter.Pod)
	for {
		text, err := reader.ReadSlice('\n')
		if len(text) > 1 && bytes.Contains(text, name) {
			s.consider(text)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (s *search) consider(text []byte) {
	r, ok := decode(text)
	if !ok {
		s.Unreadable++
		return
	}
	f := &s.filter
	is := func(wanted, got string) bool { return wanted == "" || wanted == got }
	if is(f.Namespace, r.Namespace) && is(f.Pod, r.Pod) && is(f.Cgroup, r.Cgroup) && slices.Contains(f.Kinds, r.Kind) &&
		!r.Time.Before(f.Since) && (f.Until == nil || r.Time.Before(f.Until)) {
		if s.Records = append(s.Records, r); len(s.Records) >= 2*int(f.Limit) {
			s.keepLatest()
		}
	}
}

func (s *search) keepLatest() {
	Sort(s.Records)
	if over := len(s.Records) - int(s.filter.Limit); over > 0 {
		s.Records, s.More = slices.Delete(s.Records, 0, over), true
	}
}

// Sort puts the oldest record first.
func Sort(records []inspect.Record) {
	slices.SortStableFunc(records, func(a, b inspect.Record) int { return a.Time.Compare(b.Time.Time) })
}
