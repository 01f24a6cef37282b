// Package hadoopconf reads Hadoop's configuration files, such as yarn-site.xml.
package hadoopconf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	// A value may take as many substitutions as Hadoop allows.
	maxSubstitutions, maxValueBytes = 20, 64 << 10
)

// Properties are the settings of several files, a later one laid over an earlier. The zero value has none.
type Properties struct {
	byName map[string]property
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
	Final string `xml:"final"`
	// The short form has them as attributes.
	NameAttr  string `xml:"name,attr"`
	ValueAttr string `xml:"value,attr"`
	FinalAttr string `xml:"final,attr"`
}

// ReadFile adds a file's settings.
func (p *Properties) ReadFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := p.Read(file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Read adds settings. One that was marked final stays as it is.
func (p *Properties) Read(r io.Reader) error {
	limited := &io.LimitedReader{R: r, N: maxFileBytes}
	decoder := xml.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(label string, text io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return text, nil // its byte order mark has had it converted
		}
		return charset.NewReaderLabel(label, text)
	}
	var file struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
		Include    *struct{}  `xml:"include"`
	}
	switch err := decoder.Decode(&file); {
	case limited.N == 0:
		return fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	case errors.Is(err, io.EOF):
		return errors.New("it has no <configuration>")
	case err != nil:
		return err
	case file.Include != nil:
		return errors.New("XInclude is not supported; put the included properties in the file itself")
	}
	if p.byName == nil {
		p.byName = map[string]property{}
	}
	for _, setting := range file.Properties {
		setting.Value, setting.Final = cmp.Or(setting.Value, setting.ValueAttr), cmp.Or(setting.Final, setting.FinalAttr)
		if name := strings.TrimSpace(cmp.Or(setting.Name, setting.NameAttr)); !isTrue(p.byName[name].Final) {
			p.byName[name] = setting
		}
	}
	return nil
}

var reference = regexp.MustCompile(`\$\{([^${} ]+)\}`)

// Get returns a value, or "" if it is not set, with each ${property} and ${env.VARIABLE} replaced.
func (p *Properties) Get(name string) (string, error) {
	value := strings.TrimSpace(p.byName[name].Value)
	for range maxSubstitutions + 1 {
		found := reference.FindStringSubmatch(value)
		if found == nil {
			return value, nil
		}
		replacement := strings.TrimSpace(p.byName[found[1]].Value)
		if variable, ok := strings.CutPrefix(found[1], "env."); ok {
			variable, fallback, _ := strings.Cut(variable, ":-")
			replacement = cmp.Or(os.Getenv(variable), fallback)
		}
		if replacement == "" {
			return "", fmt.Errorf("%s refers to %s, which is not set", name, found[0])
		}
		value = strings.Replace(value, found[0], replacement, 1)
		if len(value) > maxValueBytes {
			break
		}
	}
	return "", fmt.Errorf("%s takes over %d substitutions or %d KiB; does it refer to itself?", name, maxSubstitutions, maxValueBytes>>10)
}

func isTrue(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "true") }
