// Package tools provides the programs that tests, demos and linters run.
//
// A suitable program on PATH is used as it is. Otherwise the pinned version is
// installed, from conda-forge, Debian or a Go module in a directory beside this
// file, into a cache outside the checkout: $ORCHESTRATE_TOOLS_DIR, or
// orchestrate-tools in the user's cache directory.
package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

// A Set is some tools, ready to run.
type Set struct {
	dir      string
	programs map[string]string
}

// Ensure finds or installs the tools, and tells log about slow work. It is safe
// to call from several processes at once.
func Ensure(ctx context.Context, log io.Writer, tools ...Tool) (*Set, error) {
	dir, err := CacheDir()
	if err != nil {
		return nil, err
	}
	c := cache{dir: dir, log: log}
	programs := map[string]string{}
	var mirrors []string
	var errs []error
	for _, tool := range slices.Compact(slices.Sorted(slices.Values(tools))) {
		p, ok := pins()[tool]
		if !ok {
			return nil, fmt.Errorf("unknown tool %q; the tools are %v", tool, All())
		}
		if found := p.onPath(ctx); found != nil {
			maps.Copy(programs, found)
			continue
		}
		prefix, err := c.install(ctx, tool, p)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", tool, err))
			continue
		}
		for _, name := range p.programs {
			// Of two releases of a program, the usual one sorts first.
			programs[name] = cmp.Or(programs[name], filepath.Join(prefix, cmp.Or(p.dir, "bin"), name))
		}
		if p.mirror {
			mirrors = append(mirrors, filepath.Join(prefix, "plugins"))
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return c.link(ctx, programs, mirrors)
}

// Path returns the absolute path of one of the set's programs, or "".
func (s *Set) Path(program string) string { return s.programs[program] }

// Bin returns a directory that holds the set's programs and nothing else.
func (s *Set) Bin() string { return filepath.Join(s.dir, "bin") }

// TerraformConfig returns a CLI configuration file under which Terraform and
// OpenTofu see the set's providers and no registry.
func (s *Set) TerraformConfig() string { return filepath.Join(s.dir, "terraformrc") }

// Env returns NAME=value pairs that put the set ahead of the current PATH and
// turn off the programs' calls to the outside.
func (s *Set) Env() []string {
	return append(Offline(),
		"PATH="+s.Bin()+string(os.PathListSeparator)+os.Getenv("PATH"),
		"TF_CLI_CONFIG_FILE="+s.TerraformConfig(),
	)
}

// Offline returns NAME=value pairs that turn off version checks and look-ups of
// instance metadata.
func Offline() []string {
	return []string{"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true"}
}

// CacheDir returns the directory that tools are installed into.
func CacheDir() (string, error) {
	if dir := os.Getenv("ORCHESTRATE_TOOLS_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set ORCHESTRATE_TOOLS_DIR", err)
	}
	return filepath.Join(dir, "orchestrate-tools"), nil
}

// Checkout returns the root of the repository.
func Checkout() (string, error) {
	_, source, _, _ := runtime.Caller(0)
	wd, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for _, dir := range []string{wd, source} {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, "test", "tools", "pins.go")); err == nil {
				return dir, nil
			}
		}
	}
	return "", errors.New("run this from a checkout of orchestrate")
}

// onPath returns the pin's programs if PATH has a suitable version of each.
func (p pin) onPath(ctx context.Context) map[string]string {
	if p.accept == "" {
		return nil
	}
	found := map[string]string{}
	for _, name := range p.programs {
		path, err := exec.LookPath(name)
		if err != nil || !p.suits(ctx, path) {
			return nil
		}
		// The link in another Set's directory must not lead to a chain of links.
		if target, err := os.Readlink(path); err == nil && filepath.IsAbs(target) && filepath.Base(target) == name {
			path = target
		}
		found[name] = path
	}
	return found
}

func (p pin) suits(ctx context.Context, path string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, p.versionArgs...)
	cmd.Env = append(os.Environ(), Offline()...)
	out, err := cmd.Output()
	if err != nil {
		return false
	}
	version, err := semver.NewVersion(regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(out)))
	if err != nil {
		return false
	}
	accepted, err := semver.NewConstraint(p.accept)
	return err == nil && accepted.Check(version)
}

// link makes the directory of a Set.
func (c cache) link(ctx context.Context, programs map[string]string, mirrors []string) (*Set, error) {
	dir, err := c.once(ctx, "set-"+digest(fmt.Sprint(programs, mirrors)), func(dir string) error {
		empty := filepath.Join(dir, "plugins")
		for _, sub := range []string{filepath.Join(dir, "bin"), empty} {
			if err := os.MkdirAll(sub, 0o755); err != nil {
				return err
			}
		}
		for name, path := range programs {
			if err := os.Symlink(path, filepath.Join(dir, "bin", name)); err != nil {
				return err
			}
		}
		var config strings.Builder
		config.WriteString("disable_checkpoint = true\nprovider_installation {\n")
		// With no method at all, the registry would be the default.
		for _, mirror := range append(mirrors, empty) {
			fmt.Fprintf(&config, "  filesystem_mirror {\n    path = %q\n  }\n", mirror)
		}
		config.WriteString("}\n")
		return os.WriteFile(filepath.Join(dir, "terraformrc"), []byte(config.String()), 0o644)
	})
	if err != nil {
		return nil, err
	}
	return &Set{dir: dir, programs: programs}, nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:6])
}
