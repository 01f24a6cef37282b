package strictjson

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type Limits struct {
	Size *resource.Quantity `json:"size"`
}

type settings struct {
	Limits
	On     bool              `json:"on"`
	Count  *int32            `json:"count"`
	Share  float64           `json:"share"`
	Wait   metav1.Duration   `json:"wait"`
	Labels map[string]string `json:"labels"`
	Pools  []settings        `json:"pools"`
}

func TestAMistakeIsNamedInTheDocumentsTerms(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"a quoted boolean", `{"on":"true"}`, `on: it is written as a string, and must be true or false`},
		{"a percentage", `{"count":"80%"}`, `count: it is written as a string, and must be a whole number`},
		{"a fraction", `{"count":0.8}`, `count: it is written as 0.8, and must be a whole number`},
		{"an overflow", `{"count":9999999999}`, `count: it is written as 9999999999, and must be a whole number in the field's range`},
		{"a boolean for a number", `{"share":true}`, `share: it is written as a boolean, and must be a number`},
		{"a duration with no unit", `{"wait":60}`, `wait: it is written as a number, and must be a duration such as "90s"`},
		{"a duration in days", `{"pools":[{},{"wait":"1d"}]}`, `pools[1].wait: it is written as "1d", and must be a duration`},
		{"a quantity with a wrong unit", `{"size":"1GB"}`, `size: it is written as "1GB", and must be a quantity`},
		{"a huge exponent", `{"pools":[{"size":"1e-999999999"}]}`, `pools[0].size: a quantity has an exponent`},
		{"a value in a map", `{"labels":{"app":1}}`, `labels[app]: it is written as a number, and must be a string`},
		{"a list for a map", `{"labels":["app"]}`, `labels: it is written as a list, and must be a map`},
		{"a map for a list", `{"pools":{"on":true}}`, `pools: it is written as a map, and must be a list`},
		{"the second of two mistakes", `{"share":"x","on":1}`, "\non: it is written as a number"},
		{"a misspelt field", `{"pools":[{"of":true}]}`, `unknown field "pools[0].of"; did you mean "on"?`},
		{"another letter case", `{"On":true}`, `unknown field "On"; did you mean "on"?`},
		{"a field like no other", `{"somethingElse":1}`, `known here are [on count share wait labels pools size]`},
		{"a duplicate field", `{"on":true,"on":false}`, `duplicate field "on"`},
		{"a duplicate key", `{"labels":{"a":"1","a":"2"}}`, `duplicate field "labels[a]"`},
		{"a list for the document", `[]`, `it is written as a list, and must be a map`},
		{"a trailing comma", "{\n\"on\":true,\n}", `not JSON at line 3`},
		{"no document", ``, `not JSON at line 1`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if err := Decode([]byte(test.text), &settings{}); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %s", err, test.want)
			}
		})
	}
}

func TestWhatIsAcceptedIsLaidOverTheDefaults(t *testing.T) {
	for _, test := range []struct {
		name, text string
		options    Options
		want       settings
	}{
		{"a plain document", `{"on":true}`, Options{}, settings{On: true, Share: 1}},
		{"a name like an exponent", `{"labels":{"a":"1e999"}}`, Options{}, settings{Share: 1, Labels: map[string]string{"a": "1e999"}}},
		{"any letter case", `{"ON":true}`, Options{IgnoreCase: true}, settings{On: true, Share: 1}},
		{"an unknown field", `{"new":1,"on":true}`, Options{AllowUnknown: true}, settings{On: true, Share: 1}},
		{"the last duplicate", `{"share":2,"share":3}`, Options{AllowDuplicates: true}, settings{Share: 3}},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := settings{Share: 1}
			if errs := test.options.Decode([]byte(test.text), nil, &got); len(errs) > 0 {
				t.Fatal(errs)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
