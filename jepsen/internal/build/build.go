// Package build makes the programs that the fault tests run. It edits copies of
// source files and hands them to "go build -overlay", so the product's own
// source has no crash point, planted bug or switch for either.
package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

const module = "github.com/allot/allot"

// An edit replaces text that must occur exactly once, so one that a change has outdated fails the build.
type edit struct {
	file     string // in the module or, after "std/", in the standard library
	old, new string
}

// after adds a statement, or several, on the line of some text.
func after(file, anchor, code string) edit { return edit{file, anchor, anchor + " " + code + ";"} }

func before(file, anchor, code string) edit { return edit{file, anchor, code + "; " + anchor} }

// Server builds the instrumented server in an empty directory. It needs the module's source around the working directory.
func Server(ctx context.Context, dir string) (binary string, err error) {
	return build(ctx, dir, "./cmd/allot")
}

// Simulator is like [Server], for the program that runs whole clusters.
func Simulator(ctx context.Context, dir string) (binary string, err error) {
	return build(ctx, dir, "./jepsen/internal/simulator")
}

// building has builds take turns. Side by side, each would compile the whole standard library.
var building sync.Mutex

// build makes the same edits for both programs, so that they share their compiled packages.
func build(ctx context.Context, dir, program string) (binary string, err error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("the chaos tests need Linux")
	}
	building.Lock()
	defer building.Unlock()
	goroot, root, err := locate(ctx)
	if err != nil {
		return "", err
	}
	// Go takes no overlay within the module cache, which is where it keeps a toolchain that it has downloaded.
	link := filepath.Join(dir, "goroot")
	if err := os.Symlink(goroot, link); err != nil {
		return "", err
	}
	files, err := edited(link, root, allEdits())
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range files {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		err = errors.Join(err, os.WriteFile(overlay.Replace[path], []byte(text), 0o600))
	}
	data, encodeErr := json.Marshal(overlay)
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, filepath.Base(program))
	if err = errors.Join(err, encodeErr, os.WriteFile(list, data, 0o600)); err != nil {
		return "", err
	}
	compile := exec.CommandContext(ctx, filepath.Join(link, "bin", "go"), "build", "-trimpath", "-buildvcs=false", "-ldflags=-w -checklinkname=0", "-overlay", list, "-o", binary, program)
	compile.Dir, compile.Env = root, append(os.Environ(), "GOROOT="+link, "GOTOOLCHAIN=local", "CGO_ENABLED=0")
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", program, err, output)
	}
	return binary, nil
}

func locate(ctx context.Context) (goroot, root string, err error) {
	output, err := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMOD").Output()
	if err != nil {
		return "", "", fmt.Errorf("go env: %w", err)
	}
	goroot, gomod, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	return goroot, filepath.Dir(gomod), nil
}

var packageClause = regexp.MustCompile(`(?m)^package \w+`)

func allEdits() []edit {
	edits := slices.Concat(standardHooks, seededRuntime, crashPoints, witnessCalls, sizes)
	for _, m := range Mutants {
		for _, e := range m.edits {
			edits = append(edits, edit{e.file, e.old, strings.ReplaceAll(e.new, "BUG", fmt.Sprintf("(chaos.Bug == %q)", m.Name))})
		}
	}
	return edits
}

var usesChaos = regexp.MustCompile(`\bchaos\.[A-Z]`)

// edited returns the new text of each file. The module's lines keep their numbers.
func edited(goroot, root string, edits []edit) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range edits {
		path := filepath.Join(root, e.file)
		if name, standard := strings.CutPrefix(e.file, "std/"); standard {
			path = filepath.Join(goroot, "src", name)
		}
		if files[path] == "" {
			data, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files[path] = string(data)
		}
		if n := strings.Count(files[path], e.old); n != 1 {
			return nil, fmt.Errorf("%s has %q %d times, and an edit in jepsen/internal/build needs it once", e.file, e.old, n)
		}
		files[path] = strings.Replace(files[path], e.old, e.new, 1)
	}
	for path, text := range files {
		if usesChaos.MatchString(text) && !strings.Contains(text, `/jepsen/chaos"`) {
			files[path] = packageClause.ReplaceAllString(text, `$0; import "`+module+`/jepsen/chaos"`)
		}
	}
	return files, nil
}
