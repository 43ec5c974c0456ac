// Package dashboard has the web page that every node serves, and the sums that only it needs.
package dashboard

import (
	"embed"
	"net/http"
	"path"
)

//go:embed static
var files embed.FS

// policy lets the page load and ask for only what its own node serves. Trusted
// Types with no policy make the browser refuse any string that is set as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The host's own table may be wrong, and a browser runs no module of another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// File returns one of the page's files, if there is such a file, and sets the headers that go with it.
func File(name string, header http.Header) (content []byte, found bool) {
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return nil, false
	}
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	// A page that opened this one gets no handle with which to steer it.
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	return content, true
}
