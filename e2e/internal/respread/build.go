// Package respread builds the product's binary, runs it, and reads its log.
package respread

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/respread/respread/e2e/internal/proc"
	"github.com/respread/respread/e2e/internal/tools"
)

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "e2e", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory is not inside a checkout of respread")
}

// built holds the name of each binary that this process has built.
var built sync.Map

// Build returns the path of the binary: $E2E_BINARY, or one that it builds from the checkout, once per process.
func Build(ctx context.Context) (string, error) {
	if path := os.Getenv("E2E_BINARY"); path != "" {
		return path, nil
	}
	return buildOnce(ctx, "respread", func(root, path string) error { return runIn(ctx, root, "go", "build", "-o", path, "./cmd/respread") })
}

// BuildRace is Build with the race detector, which needs a C compiler.
func BuildRace(ctx context.Context) (string, error) {
	return buildOnce(ctx, "respread-race", func(root, path string) error {
		return runIn(ctx, root, "env", "CGO_ENABLED=1", "go", "build", "-race", "-o", path, "./cmd/respread")
	})
}

// UnpackReleased puts the source of the last release, or of the commit $RELEASED, in dir. It needs git's history.
func UnpackReleased(ctx context.Context, dir string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	if err := runIn(ctx, root, "git", "archive", "-o", filepath.Join(dir, "tree.tar"), cmp.Or(os.Getenv("RELEASED"), "3f4faa0")); err != nil {
		return err
	}
	return runIn(ctx, dir, "tar", "-xf", "tree.tar")
}

// BuildReleased builds what UnpackReleased gives.
func BuildReleased(ctx context.Context) (string, error) {
	return buildOnce(ctx, "respread-released", func(_, path string) error {
		dir, err := os.MkdirTemp("", "respread-released-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := UnpackReleased(ctx, dir); err != nil {
			return err
		}
		return runIn(ctx, dir, "go", "build", "-o", path, "./cmd/respread")
	})
}

func buildOnce(ctx context.Context, name string, build func(root, path string) error) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "e2e", name)
	if _, done := built.Load(name); done {
		return path, nil
	}
	unlock, err := tools.Lock(ctx, path+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := build(root, path); err != nil {
		return "", err
	}
	built.Store(name, nil)
	return path, nil
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	_, err := proc.Output(ctx, cmd)
	return err
}
