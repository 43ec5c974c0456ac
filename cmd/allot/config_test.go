package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/internal/security"
)

func TestFlagOverEnvironmentOverFile(t *testing.T) {
	read := func(file string) (*serverSettings, error) {
		path := filepath.Join(t.TempDir(), "allot.yaml")
		require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
		s, flags := new(serverSettings), pflag.NewFlagSet("", pflag.ContinueOnError)
		s.addFlags(flags)
		require.NoError(t, flags.Parse([]string{"--name", "flag"}))
		env := map[string]string{"ALLOT_CONFIG": path, "ALLOT_NAME": "env", "ALLOT_DATA_DIR": "env"}
		return s, configure(flags, func(name string) string { return env[name] })
	}
	s, err := read("\ufeffname: file\r\ndata-dir: file\r\nlog-level: off\r\npeers:\r\n- a:1\r\n- b:1\r\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"flag", "env", "off", "a:1", "b:1"}, append([]string{s.config.Name, s.config.DataDir, s.logLevel}, s.config.Peers...))
	for _, bad := range []string{"data_dir: d", "name: again", "tokens:", "insecure: maybe", "tokens: [a, b]", "config: other"} {
		_, err := read("name: n\n" + bad)
		assert.ErrorContains(t, err, "line 2", bad)
	}
}

func TestBeyondLoopbackNeedsTLSAndTokens(t *testing.T) {
	allowed := func(s serverSettings, address string) bool {
		_, err := s.resolve("raft-addr", address) // This binds nothing.
		return err == nil
	}
	assert.True(t, allowed(serverSettings{}, "[::1]:1"))
	for _, address := range []string{":1", "0.0.0.0:1", "[::]:1"} {
		assert.False(t, allowed(serverSettings{files: security.Files{Cert: "c"}}, address))
		assert.False(t, allowed(serverSettings{files: security.Files{Tokens: "t"}}, address))
		assert.True(t, allowed(serverSettings{files: security.Files{Cert: "c", Tokens: "t"}}, address))
		assert.True(t, allowed(serverSettings{insecure: true}, address))
	}
}
