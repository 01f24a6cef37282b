package trace

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	plainCSV = wantHeader + "\nweb,0,1.5,4,100,\nweb,300,2,4,,\ndb,0,3,,200,400\n"
	matrix   = `{"status":"success","data":{"resultType":"matrix","result":[`
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	want := []*Series{
		{Name: "web", CPU: []Sample{{0, 1.5, 4}, {300, 2, 4}}, Memory: []Sample{{0, 100, 0}}},
		{Name: "db", CPU: []Sample{{0, 3, 0}}, Memory: []Sample{{0, 200, 400}}},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainCSV)
	for name, text := range map[string]string{
		"plain":                   plainCSV,
		"gzip":                    gzipped(plainCSV),
		"BOM and CRLF":            "\ufeff" + strings.ReplaceAll(plainCSV, "\n", "\r\n"),
		"UTF-16":                  utf16,
		"semicolons":              strings.ReplaceAll(plainCSV, ",", ";"),
		"tabs":                    strings.ReplaceAll(plainCSV, ",", "\t"),
		"spaces":                  strings.ReplaceAll(plainCSV, ",", " , "),
		"title, blanks, comments": "Usage, March\n\n" + strings.Replace(plainCSV, "db", ",,,,,\n# databases\ndb", 1),
		"two files joined":        strings.Replace(plainCSV, "db", wantHeader+"\ndb", 1),
		"other order and case":    "Seconds,Note,Memory Used,SERIES,cpu_used,cpu_requested,memory_requested\n300,,,web,2,4,\n0,x,200,db,3,,400\n0,,1e2,\"web\",1.5,4",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Read(strings.NewReader(text), "")
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got.Series); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPrometheus(t *testing.T) {
	small := `{"metric":{"pod":"a","node":"n1"},"values":[[300.5,"0.25"],[600,"NaN"]]}`
	samples := []Sample{{300, 0.25, 0}}
	for _, c := range []struct {
		name, results string
		flag          Resource
		want          Series
		notes         int
	}{
		{"small values are CPU", small, "", Series{`{"node"="n1","pod"="a"}`, "n1", samples, nil}, 1},
		{"the flag wins", small, Memory, Series{`{"node"="n1","pod"="a"}`, "n1", nil, samples}, 0},
		{"large values are memory", `{"metric":{},"values":[[0,"2e9"]]}`, "", Series{"{}", "", nil, []Sample{{0, 2e9, 0}}}, 1},
		{"labels pair the resources", `{"metric":{"pod":"a","resource":"cpu"},"values":[[300,"0.25"]]},
			{"metric":{"pod":"a","__name__":"container_memory_rss"},"values":[[300,"0.25"]]}`, "",
			Series{`{"pod"="a"}`, "", samples, samples}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := Read(strings.NewReader("\n "+matrix+c.results+"]}}"), c.flag)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([]*Series{&c.want}, got.Series); diff != "" || len(got.Notes) != c.notes {
				t.Error(diff, got.Notes)
			}
		})
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	row := func(text string) string { return plainCSV + text + "\n" }
	for _, c := range []struct{ text, want string }{
		{"", "found neither"},
		{wantHeader, "no samples"},
		{"series,seconds,cpu\na,0,1", "neither cpu_used nor memory_used"},
		{"series,seconds,cpu_used,cpu_used\na,0,1,2", "cpu_used twice"},
		{strings.ReplaceAll(plainCSV, "\n", "\r"), "carriage return"},
		{row("db,300,100m,,1,"), `line 5: cpu_used is "100m"`},
		{row(`db,300,"1,5",,1,`), "no unit or comma"},
		{row("db,300,1,5,1,1,1"), "line 5: 7 fields"},
		{row("db,300,-1,,1,"), "line 5: cpu: value -1"},
		{row("db,300,1,,NaN,"), "line 5: memory: value NaN"},
		{row("db,1767225600000,1,,1,"), "not milliseconds"},
		{row(",300,1,,1,"), "line 5: series or seconds is empty"},
		{row(`"db,300`), "line 5: extraneous or missing"},
		{row(strings.Repeat("x", 3*maxLine)), "longer than 64 KiB"},
		{strings.TrimSuffix(gzipped(plainCSV), "\x00\x00"), "cut short"},
		{`{"status":"error","error":"too many points"}`, "too many points"},
		{`{"data":{"resultType":"vector","result":[]}}`, "query_range"},
		{matrix + "]}}", "no samples"},
		{matrix + "]}}{}", "a file of its own"},
		{matrix, "not the JSON"},
		{matrix + `{"values":[[1,"x"]]}]}}`, "is not [seconds"},
		{matrix + `{"values":[[1,"+Inf"]]}]}}`, "value +Inf"},
		{matrix + `{"metric":{"__name__":"container_cpu_usage_seconds_total"},"values":[[1,"1"]]}]}}`, "rate("},
	} {
		if _, err := Read(strings.NewReader(c.text), ""); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(plainCSV)
	f.Add(matrix + `{"metric":{"pod":"a"},"values":[[300,"1"]]}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := Read(strings.NewReader(text), "")
		if err != nil {
			return
		}
		for _, series := range trace.Series {
			for i, s := range series.CPU {
				if !(s.Used >= 0) || s.Seconds < series.CPU[max(i-1, 0)].Seconds {
					t.Fatalf("samples %v", series.CPU)
				}
			}
		}
	})
}
