package strictjson

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type order struct {
	Name  string             `json:"name"`
	Lines []line             `json:"lines,omitzero"`
	Gift  *line              `json:"gift,omitzero"`
	Rates map[string]float64 `json:"rates,omitzero"`
	Rush  bool               `json:"rush,omitzero"`
}

type line struct {
	Count uint64   `json:"count"`
	Tags  []string `json:"tags"`
}

func TestUnmarshal(t *testing.T) {
	got, err := Unmarshal[order]([]byte(`{"name": "", "gift": null, "lines": [{"count": 2, "tags": null}]}`))
	require.NoError(t, err)
	assert.Equal(t, order{Lines: []line{{Count: 2}}}, got)
}

func TestUnmarshalNamesTheField(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": "a", "Name": "b"}`: "Name: unknown field",
		`{"name": "a", "x\ny": 1}`:   `"x\ny": unknown field`,
		`{}`:                         "name: this field is required",
		`{"name": null}`:             "name: this field is required",
		`{"name": 1}`:                "name: want a string",
		`{"rush": "yes"}`:            "rush: want true or false",
		`{"lines": {}}`:              "lines: want an array",
		`{"gift": []}`:               "gift: want an object",
		`{"rates": {"eu": 1e999}}`:   "rates.eu: want a finite number",
		`{"gift": {"count": -1}}`:    "gift.count: want a whole number that is not negative",
		`{"gift": {"colour": 1}}`:    "gift.colour: unknown field",
		`{"name": "a"`:               "the JSON ends too soon",
		`[]`:                         "want an object",
		`null`:                       "want an object",

		`{"name": "a", "lines": [{"count": 1, "tags": []}, {"count": 1}]}`: "lines[1].tags: this field is required",
		`{"name": "a", "lines": [{"count": 1, "tags": []}, null]}`:         "lines[1]: want an object",
		`{"name": "a", "lines": [{"count": 1, "tags": ["x", 2]}]}`:         "lines[0].tags[1]: want a string",
	} {
		_, err := Unmarshal[order]([]byte(text))
		assert.EqualError(t, err, want, text)
	}
}

func TestUnmarshalPlacesBadSyntax(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": x}`:                "name: bad JSON at byte 10",
		`{"name": "a", "name": "b"}`: "name: bad JSON at byte 15",
		`{"name": "a"} {}`:           "bad JSON at byte 15",
	} {
		_, err := Unmarshal[order]([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestMember(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": {"op": 1}, "op": "x"}`: `"x"`,
		`{"op": 2, and so on`:         "2",
		`{"a": "op"}`:                 "",
	} {
		value, err := Member([]byte(text), "op")
		require.NoError(t, err, text)
		assert.Equal(t, want, string(value), text)
	}
	for text, want := range map[string]string{``: "the JSON ends too soon", `{"a":`: "the JSON ends too soon", `["op"]`: "want a JSON object"} {
		_, err := Member([]byte(text), "op")
		assert.EqualError(t, err, want, text)
	}
}
