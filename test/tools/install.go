package tools

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A cache is a directory of installations, each named after what went into it,
// so that a changed pin leads to a new one.
type cache struct {
	dir string
	log io.Writer
}

// once returns the directory called name, which fill has completed in this
// process or another. It is filled in place, because conda writes the prefix
// into what it installs, so a marker tells finished from interrupted.
func (c cache) once(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(c.dir, name)
	marker := filepath.Join(dir, ".complete")
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	err := c.locked(ctx, name, func() error {
		if _, err := os.Stat(marker); err == nil {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := fill(dir); err != nil {
			return err
		}
		return os.WriteFile(marker, nil, 0o644)
	})
	return dir, err
}

func (c cache) locked(ctx context.Context, name string, do func() error) error {
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(c.dir, name+".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Close() }()
	return do()
}

// install returns the prefix that holds the pinned tool.
func (c cache) install(ctx context.Context, tool Tool, p pin) (string, error) {
	if p.build != "" {
		return c.build(ctx, tool, p)
	}
	if p.debian != nil {
		return c.unpack(ctx, tool, p)
	}
	name := string(tool) + "-" + digest(append([]string{runtime.GOOS, runtime.GOARCH}, p.conda...)...)
	return c.once(ctx, name, func(prefix string) error {
		conda, err := findConda(p)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(c.log, "installing %s into %s\n", strings.Join(p.conda, " "), prefix)
		args := []string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
		// All installations share conda's package cache.
		err = c.locked(ctx, "conda", func() error {
			return run(exec.CommandContext(ctx, conda, append(args, p.conda...)...))
		})
		if err != nil || !p.mirror {
			return err
		}
		return mirrorForTofu(filepath.Join(prefix, "plugins"))
	})
}

func findConda(p pin) (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	advice := "install micromamba, mamba or conda, so that " + strings.Join(p.conda, " ") + " can be installed from conda-forge"
	if p.accept != "" {
		advice = fmt.Sprintf("put %s (version %s) on PATH, or %s", strings.Join(p.programs, ", "), p.accept, advice)
	}
	return "", fmt.Errorf("not found: %s", advice)
}

// mirrorForTofu offers each provider under OpenTofu's registry too. The links
// are hard because neither program follows a symbolic one in a mirror.
func mirrorForTofu(mirror string) error {
	from := filepath.Join(mirror, "registry.terraform.io")
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		to := filepath.Join(mirror, "registry.opentofu.org", path)
		if entry.IsDir() {
			return os.MkdirAll(to, 0o755)
		}
		return os.Link(filepath.Join(from, path), to)
	})
}

// build compiles a tool's module. Without optimisation that takes half the
// time, and none of these programs is busy enough for it to matter.
func (c cache) build(ctx context.Context, tool Tool, p pin) (string, error) {
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	module := filepath.Join(checkout, "test", "tools", string(cmp.Or(p.shares, tool)))
	args := []string{"build", "-tags=disable_grpc_modules,grpcnotrace", "-gcflags=all=-N -l -dwarf=false"}
	sources, err := readSources(module)
	if err != nil {
		return "", err
	}
	key := digest(runtime.GOOS, runtime.GOARCH, p.build, p.toolchain, fmt.Sprint(args), sources)
	return c.once(ctx, string(tool)+"-"+key, func(prefix string) error {
		_, _ = fmt.Fprintf(c.log, "building %s into %s (once; it can take minutes)\n", tool, prefix)
		cmd := exec.CommandContext(ctx, "go", append(args, "-o", filepath.Join(prefix, "bin", p.programs[0]), p.build)...)
		cmd.Dir = module
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS=", "GOARCH=")
		if p.toolchain != "" {
			cmd.Env = append(cmd.Env, "GOTOOLCHAIN="+p.toolchain)
		}
		return run(cmd)
	})
}

// readSources returns the text of everything that decides a module's build.
func readSources(module string) (string, error) {
	entries, err := os.ReadDir(module)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, entry := range entries {
		if name := entry.Name(); name == "go.mod" || filepath.Ext(name) == ".go" {
			content, err := os.ReadFile(filepath.Join(module, name))
			if err != nil {
				return "", err
			}
			text.Write(content)
		}
	}
	return text.String(), nil
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
