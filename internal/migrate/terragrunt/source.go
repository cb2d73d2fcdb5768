package terragrunt

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A source is the directory of a module's own files.
type source struct {
	dir string
	// files has the text of those that Terraform reads by itself.
	files map[string]string
}

// sources reads each module once.
type sources struct {
	// offline says why nothing more is downloaded.
	offline string
	read    map[string]*source
	fetched map[string]download
	bodies  map[[2]string]hcl.Body
	scratch []string
}

type download struct {
	dir string
	err error
}

func newSources(offline bool) *sources {
	s := &sources{read: map[string]*source{}, fetched: map[string]download{}, bodies: map[[2]string]hcl.Body{}}
	if offline {
		s.offline = "--offline was given"
	}
	return s
}

func (s *sources) close() {
	for _, dir := range s.scratch {
		_ = os.RemoveAll(dir)
	}
}

func (s *sources) at(dir string) *source {
	if s.read[dir] == nil {
		found := &source{dir: dir, files: map[string]string{}}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); isConfigFile(name) || isAutoVarFile(name) {
				// What cannot be read is for validate to report.
				text, _ := migrate.ReadText(filepath.Join(dir, name))
				found.files[name] = string(text)
			}
		}
		s.read[dir] = found
	}
	return s.read[dir]
}

var (
	remoteAddress = regexp.MustCompile(`::|://|^[\w.-]+@|^[\w-]+(\.[\w-]+)+(:\d+)?/`)
	installedIn   = regexp.MustCompile(`(?m)^- module in (.+)$`)
)

// setSource returns the unit's module, which is nil if it cannot be had.
func (u *unit) setSource() (found *source, local bool) {
	terraform := u.merged().terraform
	s := u.site()
	if a := terraform.attributes["source"]; a != nil {
		s = a.site
	}
	s.draft.ConcealLogin(formOf(terraform.get("source")))
	address, todo := terraform.text("source")
	if form := formOf(terraform.get("source")); todo != nil {
		if u.fields["source"] = todo; len(migrate.Find[*migrate.Secret](form)) > 0 {
			u.fields["source"] = form
			s.noteUnread("its address holds a secret")
		}
		return nil, false
	}
	address = strings.TrimPrefix(address, "file://")
	if remoteAddress.MatchString(address) && !strings.HasPrefix(address, ".") && !filepath.IsAbs(address) {
		return u.setRemoteSource(s, address), false
	}
	address, _, _ = strings.Cut(address, "?")
	dir := filepath.Clean(localfs.Resolve(u.dir, cmp.Or(address, ".")))
	if !migrate.IsDir(dir) {
		u.fields["source"] = formOf(s.fail("there is no directory %s", s.draft.Path(dir)))
		return nil, false
	}
	u.fields["source"] = s.draft.Path(dir)
	return u.tree.sources.at(dir), true
}

func (u *unit) setRemoteSource(s site, address string) *source {
	version := ""
	if parsed, err := url.Parse(address); err == nil && parsed.Scheme == "tfr" {
		address, version = strings.TrimPrefix(parsed.Host+parsed.Path, "/"), parsed.Query().Get("version")
	}
	// Terragrunt asks for "//" or "//." where the module is the whole repository.
	repository, subdir := splitSubdir(address)
	if subdir == "" || subdir == "." {
		address = repository
	}
	if u.fields["source"] = s.draft.WithoutPassword(s.at, address, "MODULE_TOKEN"); version != "" {
		u.fields["version"] = version
	}
	if reason := u.tree.sources.offline; reason != "" && u.tree.sources.fetched[caller(repository, version)].dir == "" {
		s.noteUnread(reason)
		return nil
	}
	binary, _ := u.fields["binary"].(string)
	fetched := u.tree.sources.fetch(u.tree, binary, caller(repository, version))
	if fetched.err != nil {
		s.noteUnread(fetched.err.Error())
		return nil
	}
	dir := filepath.Join(fetched.dir, subdir)
	if !filepath.IsLocal(cmp.Or(subdir, ".")) || !migrate.IsDir(dir) {
		s.noteUnread("the download has no directory " + subdir)
		return nil
	}
	return u.tree.sources.at(dir)
}

func (s site) noteUnread(reason string) {
	s.draft.Note(s.at, "this module was not read, since %s. So its inputs are TF_VAR_ variables in `env`, "+
		"as Terragrunt passes them, and not `vars`, which refuses any that is not declared", reason)
}

// splitSubdir splits "git::https://host/repo//dir?ref=v1" into "git::https://host/repo?ref=v1" and "dir".
func splitSubdir(address string) (repository, subdir string) {
	path, query, hasQuery := strings.Cut(address, "?")
	start := 0
	if i := strings.Index(path, "://"); i >= 0 {
		start = i + len("://")
	}
	if i := strings.Index(path[start:], "//"); i >= 0 {
		path, subdir = path[:start+i], strings.Trim(path[start+i:], "/")
	}
	if hasQuery {
		path += "?" + query
	}
	return path, subdir
}

// caller returns a module that only calls another.
func caller(address, version string) string {
	call := map[string]string{"source": address}
	if version != "" {
		call["version"] = version
	}
	return data.Text(map[string]any{"module": map[string]any{"module": call}})
}

// fetch has Terraform download a caller's module into a temporary directory. That runs none
// of the module's code.
func (s *sources) fetch(t *tree, binary, caller string) download {
	if _, tried := s.fetched[caller]; !tried {
		dir, err := s.get(t, binary, caller)
		s.fetched[caller] = download{dir, err}
	}
	return s.fetched[caller]
}

func (s *sources) get(t *tree, binary, caller string) (string, error) {
	const patience = 2 * time.Minute
	// A program that the tree names is one of its commands, so only these two are run.
	programs := []string{"terraform", "tofu"}
	if binary == "tofu" {
		programs = []string{"tofu", "terraform"}
	}
	program, err := exec.LookPath(programs[0])
	if err != nil {
		if program, err = exec.LookPath(programs[1]); err != nil {
			return "", errors.New("neither terraform nor tofu is installed to download it")
		}
	}
	dir, err := os.MkdirTemp("", "orchestrate-import-")
	if err != nil {
		return "", err
	}
	s.scratch = append(s.scratch, dir)
	if err := localfs.Write(filepath.Join(dir, "main.tf.json"), []byte(caller)); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	// The call lacks the module's variables, so the tool may fail after a whole download.
	printed, _ := t.draft.Run(ctx, migrate.Invocation{
		Dir: dir, Command: []string{program, "get", "-no-color"},
		Env: map[string]string{"CHECKPOINT_DISABLE": "1", "GIT_TERMINAL_PROMPT": "0", "TF_DATA_DIR": ".terraform", "TF_CLI_ARGS": ""},
	})
	if where := installedIn.FindStringSubmatch(printed); where != nil {
		return filepath.Join(dir, where[1]), nil
	}
	if ctx.Err() != nil {
		s.offline = "a download timed out"
	}
	return "", errors.New("it could not be downloaded")
}
