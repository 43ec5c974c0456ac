package resources

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func operation(typ OperationType, resources ...Resource) Operation {
	return Operation{Type: typ, Resources: resources}
}

func pool(source Source) Resource {
	r := disk(10, &source, "")
	r.Provider = "p"
	return r
}

func TestOperationsInTurn(t *testing.T) {
	bag := MustParse("disk:100").Add(bagOf(t, pool(Source{Type: SourceRaw})))
	moved := volume("v", 15, nil, false)
	moved.Reservations = []Reservation{{Type: Dynamic, Role: "web"}}
	const raw = ";disk<RAW provider=p>:10"
	for _, step := range []struct {
		op   Operation
		want string
	}{
		{Reserve(MustParse("disk:100"), Reservation{Role: "db"}), "disk(db)<dynamic>:100"},
		{operation(OpCreate, volume("v", 10, nil, false)), "disk(db)<dynamic volume=v>:10;disk(db)<dynamic>:90"},
		{
			Operation{Type: OpGrowVolume, Resources: []Resource{volume("v", 10, nil, false)}, Addition: new(disk(90, nil, "db"))},
			"disk(db)<dynamic volume=v>:100",
		},
		{
			Operation{ID: "x", Type: OpShrinkVolume, Resources: []Resource{volume("v", 100, nil, false)}, Subtract: 85 * Unit},
			"disk(db)<dynamic volume=v>:15;disk(db)<dynamic>:85",
		},
		{Unreserve(bagOf(t, disk(85, nil, "db"))), "disk:85;disk(db)<dynamic volume=v>:15"},
		{
			Operation{Type: OpReserve, Source: []Resource{volume("v", 15, nil, false)}, Resources: []Resource{moved}},
			"disk:85;disk(web)<dynamic volume=v>:15",
		},
		{operation(OpDestroy, moved), "disk:85;disk(web)<dynamic>:15"},
	} {
		data, err := json.Marshal(step.op)
		require.NoError(t, err)
		var op Operation
		require.NoError(t, json.Unmarshal(data, &op))
		require.Equal(t, step.op, op)

		bag, err = op.Apply(bag)
		require.NoError(t, err, "%s", data)
		require.Equal(t, step.want, bag.Filter(func(k *Kind) bool { return k.Provider == "" }).String())
		require.Contains(t, ";"+bag.String(), raw)
	}
}

func TestDestroyLeavesNoCopy(t *testing.T) {
	shared := volume("v", 1, nil, true)
	_, err := operation(OpDestroy, shared).Apply(bagOf(t, shared, shared))
	assert.ErrorContains(t, err, "another copy")
}

func TestRulesOfTheMaster(t *testing.T) {
	readOnly, unreserved := volume("v", 1, nil, false), volume("v", 1, nil, false).unreserved()
	readOnly.Disk.Volume.Mode = "RO"
	revocable := disk(1, nil, "db")
	revocable.Revocable = true
	resize := func(typ OperationType, v, addition Resource, subtract Scalar) Operation {
		return Operation{Type: typ, Resources: []Resource{v}, Addition: &addition, Subtract: subtract}
	}
	createDisk := func(source Source, target SourceType) Operation {
		return Operation{Type: OpCreateDisk, Resources: []Resource{pool(source)}, TargetType: target}
	}
	for want, op := range map[string]Operation{
		"not an operation":           {Type: "LAUNCH"},
		"no resources":               operation(OpReserve, disk(0, nil, "db")),
		"whole number":               Reserve(MustParse("gpus:0.5"), Reservation{Role: "a"}),
		"cannot refine":              Reserve(MustParse("cpus(b):1"), Reservation{Role: "a"}),
		"must be DYNAMIC":            operation(OpReserve, disk(1, nil, "")),
		"cannot be dynamically":      operation(OpReserve, revocable),
		"different providers":        operation(OpReserve, disk(1, nil, "db"), pool(Source{Type: SourceRaw})),
		"differ only":                {Type: OpReserve, Source: []Resource{disk(1, nil, "a")}, Resources: []Resource{disk(2, nil, "b")}},
		"same reservations":          {Type: OpReserve, Source: []Resource{disk(1, nil, "a"), disk(1, nil, "c")}, Resources: []Resource{disk(2, nil, "b")}},
		"not dynamically reserved":   Unreserve(MustParse("cpus(a):1")),
		"destroy it first":           operation(OpUnreserve, volume("v", 1, nil, false)),
		"not a writable":             operation(OpCreate, readOnly),
		"must be reserved":           operation(OpCreate, unreserved),
		"slash":                      operation(OpCreate, volume("a/b", 1, nil, false)),
		"fills a whole disk":         resize(OpGrowVolume, volume("v", 1, mount, false), disk(1, mount, "db"), 0),
		"of the kind of disk":        resize(OpGrowVolume, volume("v", 1, nil, false), disk(1, nil, ""), 0),
		"below the volume's size":    resize(OpShrinkVolume, volume("v", 1, nil, false), Resource{}, Unit),
		"must be a RAW disk":         createDisk(Source{Type: SourceBlock}, SourceMount),
		"must be MOUNT or BLOCK":     createDisk(Source{Type: SourceRaw}, SourcePath),
		"exactly one":                createDisk(Source{Type: SourceRaw}, SourceMount),
		"disk with an id":            operation(OpDestroyDisk, pool(Source{Type: SourceBlock})),
		"one disk that has a provid": operation(OpDestroyDisk, disk(1, mount, "")),
	} {
		_, err := op.Steps()
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"type":"CREATE"}`), new(Operation)), `"create" is missing`)
}
