package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Output is the value of -o. The zero value prints text.
type Output string

// The formats of -o.
const (
	Text Output = "text"
	JSON Output = "json"
	YAML Output = "yaml"
)

// AddFlag adds -o to cmd.
func (o *Output) AddFlag(cmd *cobra.Command) {
	*o = Text
	cmd.Flags().VarP(o, "output", "o", "output format: text, json or yaml")
	formats := []string{string(Text), string(JSON), string(YAML)}
	// Registration fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// Set implements pflag.Value.
func (o *Output) Set(value string) error {
	switch format := Output(strings.ToLower(value)); format {
	case Text, JSON, YAML:
		*o = format
		return nil
	}
	return errors.New("use text, json or yaml")
}

func (o *Output) String() string { return string(*o) }

// Type implements pflag.Value.
func (*Output) Type() string { return "format" }

// Print writes value as JSON or YAML, by its json tags, or calls text for people.
func (o Output) Print(w io.Writer, value any, text func(io.Writer) error) error {
	switch o {
	case JSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case YAML:
		data, err := yaml.Marshal(value)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	}
	return text(w)
}
