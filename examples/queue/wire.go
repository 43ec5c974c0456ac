package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/allot/allot/client"
)

// Masters and agents post JSON to each other. Nothing is authenticated, so they listen only on loopback.

// An order has an agent start a task or, if that is evicted, stop it.
type order struct {
	Task    client.Task `json:"task"`
	Command string      `json:"command"`
}

type message interface{ order | client.AgentReport }

// addressOf finds an agent by its hostname and its attribute "port".
func addressOf(agent client.AgentInfo) string {
	port, _ := agent.Attributes.Get("port")
	return net.JoinHostPort(agent.Hostname, port)
}

func post[M message](ctx context.Context, address string, m M) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %q", address, bytes.TrimSpace(text))
	}
	return err
}

// receive refuses what a web page sends, which could otherwise reach a loopback port.
func receive[M message](take func(M) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.Header.Get("Origin") != "" {
			http.Error(w, "want a POST, and not from a browser", http.StatusForbidden)
			return
		}
		var m M
		err := json.NewDecoder(r.Body).Decode(&m)
		if err == nil {
			err = take(m)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
}
