// Package security reads a node's tokens and certificates, and makes certificates.
package security

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// Files names a node's secrets. The zero value is a node that is open to all.
type Files struct {
	Cert, Key, CA string // all or none
	Tokens        string
}

// Credentials are what a node's [Files] last held that was sound. They are safe for concurrent use.
type Credentials struct {
	files    Files
	identity atomic.Pointer[identity]
	grants   atomic.Pointer[grants]
}

// Open returns the credentials of a node without TLS or tokens.
func Open() *Credentials { return &Credentials{} }

// Load reads the files for the first time.
func Load(files Files) (*Credentials, error) {
	if (files.Cert == "") != (files.Key == "") || (files.Cert == "") != (files.CA == "") {
		return nil, errors.New("tls-cert, tls-key and tls-ca: give all three or none (ALLOT_TLS_CA counts as tls-ca)")
	}
	c := &Credentials{files: files}
	if err := c.Reload(); err != nil {
		return nil, err
	}
	return c, nil
}

// Reload reads the files again. Tokens and certificates succeed or fail apart,
// so that a bad certificate cannot hold up a revocation. What fails stays as it was.
func (c *Credentials) Reload() (failures error) {
	if c.HasTLS() {
		if id, err := readIdentity(c.files); err != nil {
			failures = err
		} else {
			c.identity.Store(id)
		}
	}
	if c.HasTokens() {
		if gs, err := readGrants(c.files.Tokens); err != nil {
			failures = errors.Join(failures, fmt.Errorf("tokens: %w", err))
		} else {
			c.grants.Store(&gs)
		}
	}
	return failures
}

// HasTLS reports whether both ports speak TLS. It never changes.
func (c *Credentials) HasTLS() bool { return c.files.Cert != "" }

// HasTokens reports whether requests need a token. It never changes.
func (c *Credentials) HasTokens() bool { return c.files.Tokens != "" }

// Identify returns a token's role, or none, and its name if it has one. On a node without tokens everyone has every role.
func (c *Credentials) Identify(token string) (roles Roles, name string) {
	if !c.HasTokens() {
		return AnyRole, ""
	}
	g := c.grants.Load().find(token)
	return g.role, g.name
}
