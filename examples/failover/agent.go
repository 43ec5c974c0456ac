package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/allot/allot/client"
)

// An agent keeps its state in a file, and nothing in memory: it may die at any step.
type agent struct{ id, file string }

func (a agent) load() (state client.AgentState, err error) {
	data, err := os.ReadFile(a.file)
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	return state, err
}

// store is atomic, so that the version never parts from the total.
func (a agent) store(state client.AgentState) error {
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	file, err := os.Create(a.file + ".new")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), a.file); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(a.file))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// handle answers a message from the master. The answer may be sent only if the state was stored.
func (a agent) handle(message client.ToAgent) (client.FromAgent, error) {
	state, err := a.load()
	if err != nil {
		return client.FromAgent{}, err
	}
	answer := state.Handle(message, nil) // In place of nil: make or delete a volume's directory.
	return answer, a.store(state)
}
