// Package mesos turns the replies of a Mesos master into commands.
//
// Each [Reply] is read into the same records, whichever API it came from. [Import] keeps
// the fullest record of each thing, and checks what it makes of them against Mesos's own sums.
package mesos

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/allot/allot/internal/strictjson"
)

// A Reply is what one file says.
type Reply struct {
	file  string
	notes notes

	agents     []*agent
	frameworks []*framework
	holders    []*holder
	quotas     []*quota
	weights    []*weight
	roleSums   []*roleSum
	region     string
	// covers are the topics that it speaks of, if only to say that there are none.
	covers map[topic]bool
}

// A topic is a part of a cluster's state, which one reply has and another lacks.
type topic struct{ name, source string }

var (
	ofAgents     = topic{"agents", "/state, /slaves, GET_STATE and GET_AGENTS have them"}
	ofFrameworks = topic{"frameworks", "/state and GET_STATE have them"}
	ofTasks      = topic{"tasks", "/state and GET_STATE have them"}
	ofQuota      = topic{"quota", "GET_QUOTA and /quota have it, and so does /roles since Mesos 1.9"}
	ofWeights    = topic{"weights", "/roles and GET_WEIGHTS have them"}
	ofExecutors  = topic{name: "executors"}
	ofMaster     = topic{name: "the master"}
)

func (r *Reply) note(remark, subject string) { r.notes.add(r.file, remark, subject) }

// document has the members of every reply. They do not clash, and not all replies say what they are.
type document struct {
	Endpoint endpointReply `json:",embed"`
	Operator operatorReply `json:",embed"`
	Type     string        `json:"type"`
	// Subscribed is the first event of a stream.
	Subscribed *operatorReply `json:"subscribed"`
}

const laterEvents = "events after SUBSCRIBED are not applied; GET_STATE has the state since"

var errNotAReply = errors.New("it is not a Mesos master's reply to /state, /slaves, /roles, GET_STATE, GET_AGENTS, GET_QUOTA, GET_WEIGHTS or SUBSCRIBE")

// Read reads one reply, or several in a row. The name of the file is for notes.
func Read(file string, in io.Reader) (*Reply, error) {
	r := &Reply{file: file, covers: map[topic]bool{}}
	// Mesos repeats the names of attributes, and copies any bytes into fields such as an executor's data.
	dec := jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for streaming := false; ; {
		var doc document
		var err error
		switch dec.PeekKind() {
		case '{':
			err = json.UnmarshalDecode(dec, &doc)
		case '[':
			err = json.UnmarshalDecode(dec, &doc.Endpoint.weights)
		default:
			// The length that RecordIO puts before each event reads as a number.
			var token jsontext.Token
			if token, err = dec.ReadToken(); err == nil && token.Kind() == '0' {
				continue
			}
		}
		switch {
		case errors.Is(err, io.EOF) && len(r.covers) == 0:
			return nil, errors.New("it is empty; a master that is not the leader only redirects, which curl follows with -L")
		case errors.Is(err, io.EOF):
			return r, nil
		case streaming && errors.Is(err, io.ErrUnexpectedEOF):
			// A stream has no end, so whatever saved it may have stopped within an event.
			r.note(laterEvents, "one that is cut short")
			return r, nil
		case err != nil:
			return nil, strictjson.Explain(err)
		case streaming && doc.Type != "" && doc.Type != "SUBSCRIBED" && !strings.HasPrefix(doc.Type, "GET_"):
			if doc.Type != "HEARTBEAT" {
				r.note(laterEvents, doc.Type)
			}
		default:
			streaming = doc.Subscribed != nil
			if err := r.add(&doc); err != nil {
				return nil, err
			}
		}
	}
}

func (r *Reply) add(doc *document) error {
	earlier := r.covers
	r.covers = map[topic]bool{}
	if err := cmp.Or(r.addEndpoint(&doc.Endpoint), r.addOperator(cmp.Or(doc.Subscribed, &doc.Operator))); err != nil {
		return err
	}
	switch {
	case len(r.covers) == 0 && doc.Type != "":
		return fmt.Errorf("%w (its type is %.64q)", errNotAReply, doc.Type)
	case len(r.covers) == 0:
		return errNotAReply
	}
	for t := range earlier {
		r.covers[t] = true
	}
	return nil
}

func (r *Reply) cover(t topic, given bool) {
	if given {
		r.covers[t] = true
	}
}
