package unitfile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"headroom.dev/headroom/koordctl/internal/host"
)

type example struct {
	service, environment string
	want                 []string
}

// commands is checked against systemd itself by TestVMAgreesWithSystemd. ENV stands for the environment file's path.
func commands() map[string]example {
	return map[string]example{
		"quotes and escapes": {
			`ExecStart=/p "a b" 'c"d' e\tf --x="y z" "" 100%%`, "", []string{"a b", `c"d`, "e\tf", "--x=y z", "", "100%"},
		},
		"an empty ExecStart resets":        {"ExecStart=/old\nExecStart=\nExecStart=/p a", "", []string{"a"}},
		"comments inside a continued line": {"ExecStart=/p a \\\n# b \\\n  ; c\n  d", "", []string{"a", "d"}},
		"CRLF":                             {"ExecStart=/p a \\\r\n b\r\n", "", []string{"a", "b"}},
		"other sections do not count":      {"ExecStart=/p a\n[X-Other]\nExecStart=/p b", "", []string{"a"}},
		"a word splits and braces do not": {
			"Environment=\"A=1 '2 3'\"\nExecStart=/p $A x${A} $B ${B} $$A x$A", "", []string{"1", "2 3", "x1 '2 3'", "", "$A", "x$A"},
		},
		"an empty Environment resets": {
			"Environment=A=1\nEnvironment=\nEnvironment=B=2 C=3\nExecStart=/p $A $B $C", "", []string{"2", "3"},
		},
		"the @ prefix names argv[0]":        {"ExecStart=-@/p name a", "", []string{"a"}},
		"the : prefix stops expansion":      {"Environment=A=1\nExecStart=:/p $A", "", []string{"$A"}},
		"a file beats a later Environment":  {"EnvironmentFile=ENV\nEnvironment=A=unit\nExecStart=/p $A", "A=file", []string{"file"}},
		"an optional file may be missing":   {"EnvironmentFile=-/missing\nExecStart=/p a", "", []string{"a"}},
		"the last assignment wins":          {"EnvironmentFile=ENV\nExecStart=/p $A", "A=1\r\n  A = 2 \r\n#A=3\n;A=4", []string{"2"}},
		"export is not understood":          {"EnvironmentFile=ENV\nExecStart=/p $A", "A=1\nexport A=2", []string{"1"}},
		"a BOM hides the first name":        {"EnvironmentFile=ENV\nExecStart=/p $A $B", "\ufeffA=1\nB=2", []string{"2"}},
		"a # after a value is in the value": {"EnvironmentFile=ENV\nExecStart=/p ${A}", "A=1 # one", []string{"1 # one"}},
		"values over several lines": {
			"EnvironmentFile=ENV\nExecStart=/p $A $B", "A=\"1\n2 \\\n3\"\nB=4 \\\n5", []string{"1", "2", "3", "4", "5"},
		},
		"quotes in a file": {
			"EnvironmentFile=ENV\nExecStart=/p ${A} ${B} $C", "A='a\\b' \"c\\\"\\d\"\nB=x\"y\"\nC=--l=\"a b\" c",
			[]string{`a\bc"\d`, `x"y"`, "--l=a b", "c"},
		},
	}
}

func resolve(service, environment string) (Command, error) {
	unit := "[Service]\n" + strings.ReplaceAll(service, "ENV", "/env")
	// Under a root that is a file, nothing else can be read.
	return Resolve(host.Files{Root: "/dev/null"}.With("/missing", nil).With("/unit", []byte(unit)).With("/env", []byte(environment+"\n")),
		[]string{"/unit"})
}

func TestResolve(t *testing.T) {
	for name, c := range commands() {
		t.Run(name, func(t *testing.T) {
			got, err := resolve(c.service, c.environment)
			if diff := cmp.Diff(append([]string{"/p"}, c.want...), got.Args); err != nil || diff != "" {
				t.Errorf("%v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestResolveRejects(t *testing.T) {
	for service, want := range map[string]string{
		"":                                       "0 ExecStart lines",
		"ExecStart=/a\nExecStart=/b":             "2 ExecStart lines",
		`ExecStart=/p "a`:                        "unclosed quote",
		"EnvironmentFile=/missing\nExecStart=/p": "/missing",
		"EnvironmentFile=ENV\nExecStart=/p " + strings.Repeat("${A}", 2000): "more than 1 MiB",
	} {
		if _, err := resolve(service, "A="+strings.Repeat("x", 1000)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", service, err, want)
		}
	}
}

func TestAQuotedValueReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("a/é \t\r\n\"'\\`$#;="))).Draw(t, "value")
		want := map[string]string{"A": value, "B": "next"}
		if diff := cmp.Diff(want, ParseEnvironment("A="+QuoteEnvironment(value)+"\nB=next\n")); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzResolve(f *testing.F) {
	for _, c := range commands() {
		f.Add(c.service, c.environment)
	}
	f.Fuzz(func(t *testing.T, service, environment string) {
		if command, err := resolve(service, environment); err == nil && len(command.Args) == 0 {
			t.Error("a command with no program")
		}
	})
}
