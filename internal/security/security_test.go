package security

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadTokenFileNamesItsLineAndKeepsTheOldTokens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	require.NoError(t, os.WriteFile(path, []byte("\ufeffreader r # Prometheus\r\n\r\n# Operators\r\nadmin\ta"), 0o600))
	c, err := Load(Files{Tokens: path})
	require.NoError(t, err)
	roleOf := func(token string) Roles {
		role, _ := c.Identify(token)
		return role
	}
	for _, bad := range []string{
		"\nsecret", "\nsecret admin", "\nadmin secret secret", "admin secret\nreader secret", "\nadmin \"secret\"",
		"\nadmin name=al secret", "\nadmin name=al", "\nadmin secret name=", "\nadmin secret name=a b", "\nadmin secret name=a\x1b[2J", "\nadmin secret name=(master)",
	} {
		require.NoError(t, os.WriteFile(path, []byte(bad), 0o600))
		err := c.Reload()
		require.ErrorContains(t, err, "line 2")
		assert.NotContains(t, err.Error(), "secret")
		assert.Equal(t, []Roles{Reader, Admin, 0, 0}, []Roles{roleOf("r"), roleOf("a"), roleOf("secret"), roleOf("")})
	}
}

func TestTokensMayHaveNames(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	require.NoError(t, os.WriteFile(path, []byte("\ufeffadmin old name=zoë@example.org # until May\r\n\r\nadmin new\tname=zoë@example.org\r\nadmin plain\r\n"), 0o600))
	c, err := Load(Files{Tokens: path})
	require.NoError(t, err)
	for token, want := range map[string]string{"old": "zoë@example.org", "new": "zoë@example.org", "plain": ""} {
		role, name := c.Identify(token)
		assert.Equal(t, Admin, role)
		assert.Equal(t, want, name)
	}
}

func TestIssuingAgainKeepsWhatIsThere(t *testing.T) {
	dir := t.TempDir()
	_, err := Issue(dir, []string{"n1"}, nil)
	require.NoError(t, err)
	pairs, err := Issue(dir, []string{"n1", "n2"}, []string{"n1"})
	require.NoError(t, err)
	assert.Equal(t, []bool{true, true, false}, []bool{pairs[0].Kept, pairs[1].Kept, pairs[2].Kept})
	assert.NoError(t, pairs[2].serves(pairs[0].Cert, []string{"n1", "n2", "localhost", "127.0.0.1", "::1"}))
	info, err := os.Stat(pairs[2].Key)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())

	_, err = Issue(dir, []string{"n1"}, []string{"new.example"})
	assert.ErrorContains(t, err, "will not do")
	for _, name := range []string{"ca", "n1-key", "../n3", ""} {
		_, err = Issue(dir, []string{name}, nil)
		assert.ErrorContains(t, err, "node: ")
	}
	_, err = Load(Files{Cert: pairs[1].Cert, Key: pairs[1].Key})
	assert.ErrorContains(t, err, "all three or none")
}
