package tf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

var blamesProvider = regexp.MustCompile(`(?i)provider|lock file`)

// requirements is a digest of what decides the choice of providers.
func requirements(r *runner, c *config) string {
	binary := r.tool.path
	if info, err := os.Stat(binary); err == nil {
		binary = fmt.Sprint(binary, info.Size(), info.ModTime().Unix())
	}
	committed, _ := r.module.Source.File(lockFile)
	return data.Digest([]any{binary, c.requirements, committed, r.env["TF_CLI_CONFIG_FILE"], r.pins})
}

// withPluginCache runs init so that all nodes share one download of a provider.
//
// Terraform's plugin cache is not safe for concurrent writers, and it is passed
// over unless the lock file has a checksum for this platform. So the first init
// of a set of requirements runs alone and leaves its completed lock file in the
// cache. Those that start from that file only read, and run side by side. With
// direct, no provider gets a launcher.
func withPluginCache(ctx context.Context, r *runner, c *config, downloads, direct bool, runInit func() error) error {
	cache := filepath.Join(r.module.Request.CacheDir, "terraform")
	plugins := r.env["TF_PLUGIN_CACHE_DIR"]
	if plugins == "" {
		plugins = filepath.Join(cache, "plugins")
	}
	if err := os.MkdirAll(plugins, 0o700); err != nil {
		return err
	}
	r.env["TF_PLUGIN_CACHE_DIR"] = plugins
	committed, _ := r.module.Source.File(lockFile)
	if committed == nil {
		// There is no checksum of the user's for this to weaken.
		r.env["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
	}
	d := sharedDownload{
		run: r, runInit: runInit, committed: committed, direct: direct,
		launchers: launchers{dir: r.copy.dir, plugins: plugins, records: filepath.Join(cache, "verified")},
		mutex:     filepath.Join(cache, "plugins.lock"),
		completed: filepath.Join(cache, "locks", data.Digest([]string{plugins, requirements(r, c)})),
	}
	if !downloads {
		_, err := d.initFrom(committed)
		return err
	}
	return d.share(ctx)
}

// A sharedDownload is one init that may write to the plugin cache.
type sharedDownload struct {
	run     *runner
	runInit func() error
	// committed is the user's lock file, if any.
	committed []byte
	// mutex and completed are files in the cache.
	mutex, completed string
	launchers        launchers
	direct           bool
}

// initFrom runs init from a lock file, and returns that as init completed it.
func (d sharedDownload) initFrom(given []byte) (completed []byte, err error) {
	if err := removeLaunchers(d.run.copy.dir); err != nil {
		return nil, err
	}
	name := filepath.Join(d.run.copy.dir, lockFile)
	var own map[string][]string
	switch {
	case len(given) == 0:
		err = localfs.Remove(name)
	case d.direct:
		err = os.WriteFile(name, given, usualFileMode)
	default:
		own, err = d.launchers.install(given)
	}
	if err == nil {
		err = d.runInit()
	}
	if err != nil {
		return nil, err
	}
	// Without a provider there is no file.
	if completed, err = os.ReadFile(name); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if completed = withHashes(completed, own); err != nil || d.direct {
		return completed, err
	}
	if err := d.launchers.remember(completed, given); err != nil {
		return nil, err
	}
	_, err = d.launchers.install(completed)
	return completed, err
}

func (d sharedDownload) share(ctx context.Context) error {
	failed := false
	for {
		if lock, err := os.ReadFile(d.completed); err == nil && !failed {
			// What a remote child module or the state requires can outgrow the file.
			if _, err := d.initFrom(lock); err == nil || ctx.Err() != nil || !blamesProvider.MatchString(err.Error()) {
				return err
			}
			failed = true
		}
		held, err := proc.Acquire(ctx, d.mutex, func(string) { d.run.module.Request.Progress("waiting for providers") })
		if err != nil {
			return err
		}
		if failed || !localfs.Exists(d.completed) {
			defer held.Release()
			break
		}
		held.Release()
	}
	lock, err := d.initFrom(d.committed)
	if err != nil {
		return err
	}
	return localfs.Replace(d.completed, lock)
}
