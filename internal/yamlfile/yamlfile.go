// Package yamlfile reads a configuration file of one YAML or JSON document, as people save them.
package yamlfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 1 << 20

// Read returns a file's text in UTF-8, without a byte order mark.
func Read(path string) ([]byte, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(opened, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", path, MaxBytes)
	}
	return text, err
}

// ToJSON converts a file to JSON. The YAML library would drop a second document in silence.
func ToJSON(text []byte) (only []byte, err error) {
	reader := yamlstream.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w%s", err, likelyCause(text))
		case string(document) == "null":
		case only != nil:
			return nil, errors.New("the file holds more than one YAML document; merge them")
		default:
			only = document
		}
	}
	if only == nil {
		return nil, errors.New("the file is empty; leave out --config to run with the defaults")
	}
	return only, nil
}

// likelyCause names what pasting leaves in a file, which YAML's own errors do not.
func likelyCause(text []byte) string {
	switch {
	case bytes.Contains(text, []byte("```")):
		return "; remove the Markdown fence"
	case bytes.ContainsRune(text, '\u00a0'):
		return "; replace the non-breaking spaces with plain ones"
	case bytes.ContainsRune(text, '\t'):
		return "; indent with spaces, not tabs"
	default:
		return ""
	}
}
