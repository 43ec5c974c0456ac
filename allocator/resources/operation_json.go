package resources

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

// wireOperation is Mesos's v1 Offer.Operation. Only the body that Type names counts.
type wireOperation struct {
	Type         OperationType  `json:"type"`
	ID           *boxed[string] `json:"id,omitzero"`
	Reserve      *reserveBody   `json:"reserve,omitzero"`
	Unreserve    *reserveBody   `json:"unreserve,omitzero"`
	Create       *volumesBody   `json:"create,omitzero"`
	Destroy      *volumesBody   `json:"destroy,omitzero"`
	GrowVolume   *resizeBody    `json:"grow_volume,omitzero"`
	ShrinkVolume *resizeBody    `json:"shrink_volume,omitzero"`
	CreateDisk   *diskBody      `json:"create_disk,omitzero"`
	DestroyDisk  *diskBody      `json:"destroy_disk,omitzero"`
}

type reserveBody struct {
	Source    []Resource `json:"source,omitempty"`
	Resources []Resource `json:"resources"`
}

type volumesBody struct {
	Volumes []Resource `json:"volumes"`
}

type resizeBody struct {
	Volume   Resource       `json:"volume"`
	Addition *Resource      `json:"addition,omitzero"`
	Subtract *boxed[Scalar] `json:"subtract,omitzero"`
}

type diskBody struct {
	Source        Resource   `json:"source"`
	TargetType    SourceType `json:"target_type,omitzero"`
	TargetProfile *string    `json:"target_profile,omitzero"`
}

// MarshalJSON writes Mesos's v1 Offer.Operation. It fails where [Operation.Steps] does.
func (op Operation) MarshalJSON() ([]byte, error) {
	if _, err := op.Steps(); err != nil {
		return nil, err
	}
	w := wireOperation{Type: op.Type}
	if op.ID != "" {
		w.ID = &boxed[string]{&op.ID}
	}
	switch first := op.Resources[0]; op.Type {
	case OpReserve:
		w.Reserve = &reserveBody{Source: op.Source, Resources: op.Resources}
	case OpUnreserve:
		w.Unreserve = &reserveBody{Resources: op.Resources}
	case OpCreate:
		w.Create = &volumesBody{op.Resources}
	case OpDestroy:
		w.Destroy = &volumesBody{op.Resources}
	case OpGrowVolume:
		w.GrowVolume = &resizeBody{Volume: first, Addition: op.Addition}
	case OpShrinkVolume:
		w.ShrinkVolume = &resizeBody{Volume: first, Subtract: &boxed[Scalar]{&op.Subtract}}
	case OpCreateDisk:
		w.CreateDisk = &diskBody{first, op.TargetType, op.TargetProfile}
	case OpDestroyDisk:
		w.DestroyDisk = &diskBody{Source: first}
	}
	return json.Marshal(w)
}

// UnmarshalJSON reads Mesos's v1 Offer.Operation. It fails where [Operation.Steps] does.
func (op *Operation) UnmarshalJSON(data []byte) error {
	var w wireOperation
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	*op = Operation{Type: w.Type}
	if op.ID, _ = w.ID.get(); w.ID != nil && op.ID == "" {
		return errors.New("id has no value")
	}
	switch {
	case w.Type == OpReserve && w.Reserve != nil:
		op.Resources, op.Source = w.Reserve.Resources, w.Reserve.Source
	case w.Type == OpUnreserve && w.Unreserve != nil:
		op.Resources = w.Unreserve.Resources
	case w.Type == OpCreate && w.Create != nil:
		op.Resources = w.Create.Volumes
	case w.Type == OpDestroy && w.Destroy != nil:
		op.Resources = w.Destroy.Volumes
	case w.Type == OpGrowVolume && w.GrowVolume != nil:
		op.Resources, op.Addition = []Resource{w.GrowVolume.Volume}, w.GrowVolume.Addition
	case w.Type == OpShrinkVolume && w.ShrinkVolume != nil:
		op.Resources = []Resource{w.ShrinkVolume.Volume}
		op.Subtract, _ = w.ShrinkVolume.Subtract.get()
	case w.Type == OpCreateDisk && w.CreateDisk != nil:
		op.Resources = []Resource{w.CreateDisk.Source}
		op.TargetType, op.TargetProfile = w.CreateDisk.TargetType, w.CreateDisk.TargetProfile
	case w.Type == OpDestroyDisk && w.DestroyDisk != nil:
		op.Resources = []Resource{w.DestroyDisk.Source}
	case op.planner() != nil:
		return fmt.Errorf("%s: the field %q is missing", w.Type, strings.ToLower(string(w.Type)))
	}
	_, err := op.Steps()
	return err
}
