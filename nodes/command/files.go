package command

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

var interpreter = regexp.MustCompile(`^(sh|bash|dash|zsh|python[\d.]*|node|ruby|perl)$`)

// inlineFlag gives an interpreter its program, or a module, in place of a script.
var inlineFlag = regexp.MustCompile(`^(sh|bash|dash|zsh) -[a-zA-Z]*c|^python\S* -[a-zA-Z]*[cm]|^(node|ruby|perl) -(-eval|-print|[a-zA-Z]*[eEp])`)

// scriptIndex returns which word of a command line is its script, or -1. After a flag, which may
// take a word itself as in `bash -o pipefail x.sh`, that is the first to look like a file's name.
func scriptIndex(words []string) int {
	if len(words) > 0 && strings.Contains(words[0], "/") && !filepath.IsAbs(words[0]) {
		return 0
	}
	for i := 1; i < len(words) && interpreter.MatchString(filepath.Base(words[0])); i++ {
		switch word := words[i]; {
		case word == "" || filepath.IsAbs(word) || inlineFlag.MatchString(filepath.Base(words[0])+" "+word):
			return -1
		case !strings.HasPrefix(word, "-") && (i == 1 || strings.ContainsAny(word, "./")):
			return i
		}
	}
	return -1
}

// files are a node's, as they are in one directory.
type files struct {
	// paths are absolute. tree holds what they lead to.
	paths []string
	tree  *filetree.Tree
	// watched and digest are as the memo's Watched and Recorded.
	watched map[string]string
	digest  string
}

// readFiles passes over the names that are not known yet.
func (n *node) readFiles(root string) (files, error) {
	f := files{tree: filetree.New(root, n.req.CacheDir)}
	var problems []error
	add := func(at nodes.Path, name string) {
		paths := expand(root, name)
		if filepath.IsAbs(name) && n.req.Root != "" {
			paths = expand(n.req.Root, "."+name)
		}
		if len(paths) == 0 {
			problems = append(problems, nodes.Refuse(at, "%s does not exist; a relative path starts at %s", name, n.req.Dir))
		}
		for _, path := range paths {
			if err := f.tree.Add(path); err != nil {
				problems = append(problems, nodes.Refuse(at, "%v", err))
			}
		}
		f.paths = append(f.paths, paths...)
	}
	addScript := func(field string) {
		if i := scriptIndex(n.line(field)); i >= 0 {
			add(nodes.Path{field, strconv.Itoa(i)}, n.line(field)[i])
		}
	}
	for i, name := range n.Files {
		if name != "" {
			add(nodes.Path{"files", strconv.Itoa(i)}, name)
		}
	}
	addScript(upField)
	f.watched = f.tree.Sums()
	addScript(downField)
	addScript(checkField)
	f.digest = data.Digest(f.tree.Sums())
	return f, errors.Join(problems...)
}

// expand returns what a name or a glob pattern stands for.
func expand(root, name string) []string {
	if path := localfs.Resolve(root, name); localfs.Exists(path) {
		return []string{path}
	}
	// The pattern starts after any "../", and root is no part of it whatever its name.
	if filepath.IsAbs(name) {
		root, name = "/", name[1:]
	}
	for name = filepath.Clean(name); strings.HasPrefix(name, "../"); name = name[len("../"):] {
		root = filepath.Dir(root)
	}
	matches, _ := fs.Glob(os.DirFS(root), name) // A malformed pattern matches nothing.
	for i, match := range matches {
		matches[i] = filepath.Join(root, match)
	}
	return slices.DeleteFunc(matches, func(path string) bool { return filetree.LeftOut(path) || filetree.IsSavedPlan(path) })
}

// isCurrent reports whether the files in the environment's directory are the recorded ones.
func (n *node) isCurrent() bool {
	today, err := n.readFiles(n.req.Dir)
	return err == nil && today.digest == n.memo.Recorded
}

// inCopy returns a command line in which the script, and each word that names one of `files`
// or something below one, leads to a copy of the files.
func (n *node) inCopy(words []string, root string) []string {
	copied, _ := n.readFiles(root) // What the copy lacks stays as it is.
	words = slices.Clone(words)
	for i, word := range words {
		path := localfs.Resolve(root, word)
		recorded := slices.ContainsFunc(copied.paths, func(top string) bool { return path == top || strings.HasPrefix(path, top+"/") })
		if recorded && word != "" && (i > 0 || strings.Contains(word, "/")) && localfs.Exists(path) {
			words[i] = path
		}
	}
	return words
}
