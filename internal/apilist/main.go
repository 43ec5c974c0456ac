// Apilist prints the Go names that Allot promises to keep, with their types, for the module in
// a directory. Each line is one fact that a program may rely on, so a later version
// is compatible if it prints every line of an earlier one. .ci/apidiff makes that comparison.
//
// A type is printed under its public name, even if that is an alias of an internal type.
// The tool golang.org/x/exp/cmd/apidiff would report such a move as a break.
package main

import (
	"errors"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const module = "github.com/allot/allot/"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: apilist DIR")
	}
	// A release lacks the packages that came after it.
	present := slices.DeleteFunc(slices.Clone(wholePackages), func(path string) bool {
		_, err := os.Stat(filepath.Join(os.Args[1], path))
		return errors.Is(err, fs.ErrNotExist)
	})
	packages, err := load(os.Args[1], append([]string{"allocator"}, present...))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Join(promised(packages[0], packages[1:]), "\n"))
}

// load compiles packages of the module in a directory, and reads their types.
func load(dir string, paths []string) ([]*types.Package, error) {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	for _, path := range paths {
		list.Args = append(list.Args, module+path)
	}
	list.Dir, list.Stderr = dir, os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	packages := make([]*types.Package, len(paths))
	for i, path := range paths {
		if packages[i], err = compiled.Import(module + path); err != nil {
			return nil, err
		}
	}
	return packages, nil
}
