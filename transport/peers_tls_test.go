package transport

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/security"
)

func TestPeersNeedEachOthersTrust(t *testing.T) {
	t.Parallel()
	issue := func() security.Files {
		pairs, err := security.Issue(t.TempDir(), []string{"n"}, nil)
		require.NoError(t, err)
		return security.Files{CA: pairs[0].Cert, Cert: pairs[1].Cert, Key: pairs[1].Key}
	}
	start := func(files security.Files) *Peers {
		credentials, err := security.Load(files)
		require.NoError(t, err)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		p := NewPeersWith(listener, credentials)
		t.Cleanup(func() { assert.NoError(t, p.Close()) })
		return p
	}
	greet := func(from, to *Peers) error {
		_, err := from.Probe(t.Context(), to.Addr().String())
		return err
	}
	trustAlso := func(files, other security.Files) {
		own, err := os.ReadFile(files.CA)
		require.NoError(t, err)
		added, err := os.ReadFile(other.CA)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(files.CA, append(own, added...), 0o600))
	}
	ours, theirs := issue(), issue()
	trustAlso(theirs, ours) // So any refusal is the member's.
	member, stranger, plain := start(ours), start(theirs), start(security.Files{})
	for _, other := range []*Peers{stranger, plain} {
		assert.Error(t, greet(member, other))
		assert.Error(t, greet(other, member))
	}
	trustAlso(ours, theirs)
	require.NoError(t, member.credentials.Reload())
	assert.NoError(t, greet(member, stranger))
	assert.NoError(t, greet(stranger, member))
}

func TestPeersRecognizeAnHTTPPort(t *testing.T) {
	t.Parallel()
	pairs, err := security.Issue(t.TempDir(), []string{"n"}, nil)
	require.NoError(t, err)
	secured, err := security.Load(security.Files{CA: pairs[0].Cert, Cert: pairs[1].Cert, Key: pairs[1].Key})
	require.NoError(t, err)
	plain, encrypted := httptest.NewServer(nil), httptest.NewUnstartedServer(nil)
	defer plain.Close()
	encrypted.Listener = tls.NewListener(encrypted.Listener, secured.ForClients())
	encrypted.Start()
	defer encrypted.Close()
	for credentials, servers := range map[*security.Credentials][]*httptest.Server{security.Open(): {plain}, secured: {plain, encrypted}} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		p := NewPeersWith(listener, credentials)
		for _, server := range servers {
			_, err := p.Probe(t.Context(), server.Listener.Addr().String())
			assert.ErrorIs(t, err, api.ErrHTTPPort)
		}
		assert.NoError(t, p.Close())
	}
}
