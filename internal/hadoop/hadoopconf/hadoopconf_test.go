package hadoopconf

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const site = `<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<!-- a licence -->
<configuration>
  <property><name>host</name><value>rm.example</value><final>true</final></property>
  <property><name>host</name><value>ignored</value></property>
  <!-- <property><name>address</name><value>old</value></property> -->
  <property>
    <name> address </name>
    <value>
      ${host}:${env.HEADROOM_NO_SUCH_PORT:-8032}
    </value>
    <description>where</description>
  </property>
</configuration>
`

func get(text, name string) (string, error) {
	var p Properties
	if err := p.Read(strings.NewReader(text)); err != nil {
		return "", err
	}
	return p.Get(name)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(site, "UTF-8", "UTF-16", 1))
	for name, text := range map[string]string{
		"plain": site, "CRLF": strings.ReplaceAll(site, "\n", "\r\n"), "BOM": "\ufeff" + site, "UTF-16": wide,
		"Latin-1":    strings.NewReplacer("UTF-8", "ISO-8859-1", "where", "o\xf9").Replace(site),
		"attributes": `<configuration><property name="address" value="rm.example:8032"/></configuration>`,
	} {
		if got, err := get(text, "address"); got != "rm.example:8032" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	value := func(text string) string {
		return `<configuration><property><name>a</name><value>` + text + `</value></property></configuration>`
	}
	for want, text := range map[string]string{
		"no <configuration>": "", "line 5": site[:200], "expected element type <configuration>": "<html/>",
		"XInclude":        `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/></configuration>`,
		"${b}, which is":  value("${b}"),
		"refer to itself": value("${a}${a}"),
		"over 4 MiB":      value(strings.Repeat("x", maxFileBytes)),
	} {
		if got, err := get(text, "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.50q and %v, want an error with %q", got, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(site)
	f.Fuzz(func(t *testing.T, text string) {
		if value, err := get(text, "address"); err == nil && reference.MatchString(value) {
			t.Errorf("%q still holds a reference", value)
		}
	})
}
