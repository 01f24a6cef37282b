package strictjson

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type settings struct {
	On     bool              `json:"on"`
	Count  *int32            `json:"count"`
	Share  float64           `json:"share"`
	Wait   metav1.Duration   `json:"wait"`
	Labels map[string]string `json:"labels"`
	Pools  []settings        `json:"pools"`
}

func TestAMistakeIsNamedInTheFilesTerms(t *testing.T) {
	for text, want := range map[string]string{
		`{"on":"true"}`:                `on: it is written as a string, and must be true or false`,
		`{"count":"80%"}`:              `count: it is written as a string, and must be a whole number`,
		`{"count":0.8}`:                `count: it is written as 0.8, and must be a whole number`,
		`{"count":9999999999}`:         `count: it is written as 9999999999, and must be a whole number in the field's range`,
		`{"share":true}`:               `share: it is written as a boolean, and must be a number`,
		`{"wait":60}`:                  `wait: it is written as a number, and must be a duration such as "90s"`,
		`{"pools":[{},{"wait":"1d"}]}`: `pools[1].wait: time: unknown unit "d" in duration "1d"`,
		`{"labels":{"app":1}}`:         `labels.app: it is written as a number, and must be a string`,
		`{"labels":["app"]}`:           `labels: it is written as a list, and must be a map`,
		`{"pools":{"on":true}}`:        `pools: it is written as a map, and must be a list`,
		`{"share":"x","on":1}`:         `on: it is written as a number, and must be true or false`,
		`{"pools":[{"of":true}]}`:      `unknown field "pools[0].of"`,
		`[]`:                           `it is written as a list, and must be a map`,
	} {
		if err := Decode([]byte(text), &settings{}); err == nil || err.Error() != want {
			t.Errorf("%s gave %v, want %s", text, err, want)
		}
	}
}
