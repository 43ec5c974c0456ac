package resources

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func bagOf(t require.TestingT, resources ...Resource) Bag {
	bag, err := New(resources...)
	require.NoError(t, err)
	return bag
}

func disk(size Scalar, source *Source, role string) Resource {
	r := Resource{Kind: Kind{Name: "disk", Type: TypeScalar}, Scalar: size * Unit}
	if source != nil {
		r.Disk = &Disk{Source: source}
	}
	if role != "" {
		r.Reservations = []Reservation{{Type: Dynamic, Role: role}}
	}
	return r
}

func volume(id string, size Scalar, source *Source, shared bool) Resource {
	r := disk(size, nil, "db")
	r.Disk = &Disk{Source: source, Persistence: &Persistence{ID: id}, Volume: &Volume{ContainerPath: "data", Mode: "RW"}}
	r.Shared = shared
	return r
}

var mount = &Source{Type: SourceMount, Mount: &Directory{Root: new("/mnt/a")}}

// The expected values are those of Mesos's own parser.
func TestParseAgreesWithMesos(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("ALLOT_TRACES"), "testdata"), "resources.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, data)
	for line := range bytes.Lines(data) {
		var recorded struct {
			Input       string
			Expect      Bag
			ExpectError bool `json:"expect_error"`
		}
		require.NoError(t, json.Unmarshal(line, &recorded))
		got, err := Parse(recorded.Input)
		if recorded.ExpectError {
			assert.Error(t, err, "%q", recorded.Input)
		} else if assert.NoError(t, err, "%q", recorded.Input) {
			assert.True(t, got.Equal(recorded.Expect), "%q gave %v, want %v", recorded.Input, got, recorded.Expect)
		}
	}
}

func TestParseRefusesMesosAccidents(t *testing.T) {
	for _, text := range []string{
		"cpus::4", "cpus(a)x:4", "s:{a}{b}", "p:[[1-2]]", "p:[0x10-0x20]", "p:[1-20,10-5]", "p:[80,443]", "p:[-1-5]",
		"cpus:9e15;cpus:9e15", "cpus:9e15;cpus(a):9e15", "cpus:0x1p4",
	} {
		_, err := Parse(text)
		assert.Error(t, err, text)
	}
}

func TestTextForm(t *testing.T) {
	for input, want := range map[string]string{
		"mem:1e3;cpus:0.1;cpus:0.2":        "cpus:0.3;mem:1000",
		"cpus(a):1.2345;cpus:100":          "cpus:100;cpus(a):1.235",
		"ports:[3-4,1-2,9-9];s:{b,\r\na}":  "ports:[1-4,9-9];s:{a,b}",
		"ids:[0-18446744073709551615,5-6]": "ids:[0-18446744073709551615]",
	} {
		assert.Equal(t, want, MustParse(input).String())
	}
	assert.Equal(t, "disk(db)<dynamic MOUNT root=/mnt/a volume=v shared>:5", volume("v", 5, mount, true).String())
}

func TestFloatIsMesossFloat(t *testing.T) {
	thousandths := 1118.0
	assert.NotEqual(t, math.Float64bits(thousandths/1000), math.Float64bits(Scalar(1118).Float()))
	assert.InDelta(t, 1.118, Scalar(1118).Float(), 1e-15)
}

func TestIndivisibleDisksNeverFuseOrSplit(t *testing.T) {
	whole, part := bagOf(t, disk(100, mount, "")), bagOf(t, disk(40, mount, ""))
	assert.True(t, whole.Sub(part).Equal(whole))
	assert.False(t, whole.Contains(part))
	assert.False(t, whole.Contains(whole.Add(whole)))
	assert.Len(t, slices.Collect(whole.Add(whole).All()), 2)
	assert.Equal(t, 200*Unit, whole.Add(whole).Size("disk"))

	shared := bagOf(t, volume("v", 10, nil, true))
	assert.Equal(t, 10*Unit, shared.Add(shared).Quantities().Get("disk"))
	assert.True(t, shared.Add(shared).Sub(shared).Equal(shared))
}

func TestWhatMakesAKind(t *testing.T) {
	reserved := func(details string) Bag {
		var bag Bag
		text := `[{"name":"cpus","type":"SCALAR","scalar":{"value":1},"reservations":[{"type":"DYNAMIC","role":"a"%s}]}]`
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, text, details), &bag))
		return bag
	}
	assert.True(t, reserved(`,"labels":{"labels":[{"key":"x"},{"key":"y"}]}`).
		Equal(reserved(`,"labels":{"labels":[{"key":"y","value":""},{"key":"x"}]}`)))
	assert.True(t, reserved(``).Equal(reserved(`,"principal":null`)))
	assert.False(t, reserved(``).Equal(reserved(`,"principal":""`)))
	assert.False(t, reserved(``).Equal(reserved(`,"labels":{}`)))

	moved := volume("v", 1, nil, false)
	moved.Disk.Volume.ContainerPath, moved.Disk.Persistence.Principal = "elsewhere", new("bob")
	assert.True(t, bagOf(t, moved).Equal(bagOf(t, volume("v", 1, nil, false))))
}

func TestLegacyReservationFields(t *testing.T) {
	const dynamic, static = `"reservations":[{"type":"DYNAMIC","role":"a"}]`, `"reservations":[{"type":"STATIC","role":"a"}]`
	for fields, want := range map[string]string{
		`"role":"a","reservation":{"principal":"p"}`:            "cpus(a)<dynamic principal=p>:1",
		`"role":"a","reservation":{"principal":""},` + dynamic:  "cpus(a)<dynamic>:1",
		`"role":"*","reservation":{}`:                           "",
		`"reservation":{}`:                                      "",
		`"role":"a","reservation":{"type":"DYNAMIC"}`:           "",
		`"role":"a",` + dynamic:                                 "",
		`"reservation":{},` + dynamic:                           "",
		`"role":"a","reservation":{"principal":"p"},` + dynamic: "",
		`"role":"a","reservation":{},` + static:                 "",
		`"role":"b",` + static:                                  "",
	} {
		var r Resource
		err := json.Unmarshal([]byte(`{"name":"cpus","type":"SCALAR","scalar":{"value":1},`+fields+`}`), &r)
		if want == "" {
			assert.Error(t, err, fields)
		} else if assert.NoError(t, err, fields) {
			assert.Equal(t, want, r.String())
		}
	}
}

func TestCut(t *testing.T) {
	bag := MustParse("cpus:4;mem:512").Add(bagOf(t, disk(100, mount, "")))
	budget := map[string]float64{"cpus": 1, "disk": 50}
	quantities, err := NewQuantities(budget)
	require.NoError(t, err)
	limits, err := NewLimits(budget)
	require.NoError(t, err)
	assert.Equal(t, "cpus:1", bag.Cut(quantities).String())
	assert.Equal(t, "cpus:1;mem:512", bag.Limit(limits).String())
}

func TestAttributes(t *testing.T) {
	got, err := ParseAttributes("rack:r 1;level:10\nslots:[3-4,1-2];url:a:b;depth:-1")
	require.NoError(t, err)
	assert.Equal(t, Attributes{
		{Name: "rack", Type: TypeText, Text: "r1"},
		{Name: "level", Type: TypeScalar, Scalar: 10},
		{Name: "slots", Type: TypeRanges, Ranges: []Range{{1, 4}}},
		{Name: "url", Type: TypeText, Text: "a:b"},
		{Name: "depth", Type: TypeText, Text: "-1"},
	}, got)

	data, err := json.Marshal(got)
	require.NoError(t, err)
	var again Attributes
	require.NoError(t, json.Unmarshal(data, &again))
	slices.Reverse(again)
	assert.True(t, got.Equal(again))
	assert.False(t, got.Equal(append(again, again[0])))

	for _, text := range []string{"rack", ":r1", "rack:", "s:{a}", "r:a[1]", "r:(a"} {
		_, err := ParseAttributes(text)
		assert.Error(t, err, text)
	}
}

// atoms is a model of a bag: each thousandth, member or copy on its own.
func atoms(b Bag) map[string]int {
	model := map[string]int{}
	for r := range b.All() {
		name := fmt.Sprint(r.Name, r.Role(), r.notes())
		if r.splits() && r.Type == TypeScalar {
			model[name] += int(r.Scalar)
		} else if r.Type == TypeScalar {
			model[fmt.Sprint(name, r.Scalar)]++
		}
		for _, span := range r.Ranges {
			for n := span.Begin; n <= span.End; n++ {
				model[fmt.Sprint("member", name, n)] = 1
			}
		}
		for _, item := range r.Set {
			model["member"+name+item] = 1
		}
	}
	return model
}

func drawBag(t *rapid.T) Bag {
	var bag Bag
	for range rapid.IntRange(0, 8).Draw(t, "count") {
		n, m := rapid.IntRange(0, 12).Draw(t, "n"), rapid.IntRange(0, 4).Draw(t, "m")
		bag = bag.Add(rapid.SampledFrom([]Bag{
			MustParse(fmt.Sprintf("cpus:%d.%d", n, m)),
			MustParse(fmt.Sprintf("cpus(a):%d", n)),
			MustParse(fmt.Sprintf("ports:[%d-%d]", n, n+m)),
			MustParse(fmt.Sprintf("zones:{z%d}", m)),
			bagOf(t, disk(Scalar(m), mount, "")),
			bagOf(t, volume("v", Scalar(m), nil, true)),
		}).Draw(t, "piece"))
	}
	return bag
}

func TestArithmeticAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawBag(t), drawBag(t)
		sum, rest, contains := atoms(a), atoms(a), true
		for atom, n := range atoms(b) {
			contains = contains && rest[atom] >= n
			if sum[atom] += n; atom[:2] == "me" {
				sum[atom] = 1
			}
			if rest[atom] -= n; rest[atom] <= 0 {
				delete(rest, atom)
			}
		}
		require.Equal(t, sum, atoms(a.Add(b)))
		require.Equal(t, rest, atoms(a.Sub(b)))
		require.Equal(t, contains, a.Contains(b))
		require.True(t, a.Intersect(b).Equal(b.Intersect(a)))
	})
}

func TestAnEditorAgreesWithItsBag(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawBag(t)
		for i := range rapid.IntRange(0, fewItems+1).Draw(t, "padding") {
			padding, err := Parse(fmt.Sprintf("padding%d:1", i))
			require.NoError(t, err)
			want = want.Add(padding)
		}
		editor := want.Edit()
		for range 6 {
			other := drawBag(t)
			require.True(t, want.Intersect(other).Equal(editor.Among(other).Intersect(other)))
			if rapid.Bool().Draw(t, "add") {
				editor.Add(other)
				want = want.Add(other)
			} else {
				editor.Sub(other)
				want = want.Sub(other)
			}
			require.Equal(t, want.String(), editor.Bag().String())
			require.Equal(t, want.Empty(), editor.Empty())
		}
	})
}

func TestEncodingsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bag := drawBag(t)
		var fromJSON, fromBinary Bag
		data, err := json.Marshal(bag)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &fromJSON))
		require.Equal(t, bag.String(), fromJSON.String())

		data, err = bag.MarshalBinary()
		require.NoError(t, err)
		require.NoError(t, fromBinary.UnmarshalBinary(data))
		require.Equal(t, bag.String(), fromBinary.String())
		require.Error(t, fromBinary.UnmarshalBinary(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]))
	})
}

func TestPlainTextReadsAsTheSameBag(t *testing.T) {
	for text, want := range map[string]bool{
		"cpus:0.001;mem:9007199254740.993;disk:3;gpus:1;ports:[0-0,5-9]": true,
		"cpus:1;mem(ads):2": false,
		"tapes:1":           false,
		"cpus:[1-2]":        false,
		"":                  false,
	} {
		bag := MustParse(text)
		got, plain := bag.PlainText()
		if require.Equal(t, want, plain, text); plain {
			require.Equal(t, bag, MustParse(got))
		}
	}
}
