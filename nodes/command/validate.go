package command

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/internal/awsenv"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// Validate checks the command lines and reads the files.
func (driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	n, err := newNode(req)
	if err != nil {
		return nodes.Declaration{Reruns: true}, err
	}
	found, err := n.readFiles(req.SourceRoot())
	problems := []error{err, awsenv.CheckProfile(req.Inputs, nodes.Path{"env"})}
	for _, field := range []string{upField, downField, checkField} {
		problems = append(problems, n.checkLine(field))
	}
	for _, name := range data.Fields(req.Inputs, "env") {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(n.Env[name], 0) {
			problems = append(problems, nodes.Refuse(nodes.Path{"env", name}, "env.%q cannot be an environment variable; pass it in inputs", name))
		}
	}
	if slices.ContainsFunc(req.Rerun, func(what string) bool { return what != "" }) {
		problems = append(problems, nodes.Refuse(nil, "a command is run again as a whole; write --rerun %s", req.Node))
	}
	return nodes.Declaration{Digest: found.digest, Files: found.paths, Reruns: true}, errors.Join(problems...)
}

func (n *node) checkLine(field string) error {
	words := n.line(field)
	for i, word := range words {
		switch at := (nodes.Path{field, strconv.Itoa(i)}); {
		case n.req.Inputs.IsSecret(at...):
			return nodes.Refuse(at, "%s is secret, and any process can read a command line; pass it in env or inputs", at)
		case strings.ContainsRune(word, 0), i == 0 && word == "" && n.req.Inputs.IsKnown(at...):
			return nodes.Refuse(at, "%s is empty or holds a NUL, which a command line cannot", at)
		}
	}
	if i := scriptIndex(words); i >= 0 {
		return checkScript(localfs.Resolve(n.req.SourceRoot(), words[i]), words[i], nodes.Path{field, strconv.Itoa(i)})
	}
	return nil
}

// checkScript explains what the kernel would only call "not found" or "permission denied".
func checkScript(path, name string, at nodes.Path) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // Reading the files reports it.
	}
	text, _ := os.ReadFile(path)
	first, _, _ := bytes.Cut(text, []byte("\n"))
	switch isProgram := at[1] == "0"; {
	case !isProgram:
	case info.IsDir():
		return nodes.Refuse(at, "%s is a directory; name a program", name)
	case info.Mode()&0o111 == 0:
		return nodes.Refuse(at, "%s is not executable; run `chmod +x` on it, or put its interpreter first", name)
	case bytes.HasPrefix(first, []byte("\ufeff#!")):
		return nodes.Refuse(at, "%s begins with a byte order mark, which hides its #! line; save it without one", name)
	case bytes.HasPrefix(first, []byte("#!")) && bytes.HasSuffix(first, []byte("\r")):
		return nodes.Refuse(at, "%s has CRLF line endings, which break its #! line; save it with LF", name)
	}
	return nil
}

// Preflight refuses a program that is not on PATH.
func (driver) Preflight(_ context.Context, req *nodes.Request) error {
	n, err := newNode(req)
	if err != nil || req.Recorded || !req.Inputs.IsKnown("env", "PATH") {
		return err
	}
	return n.findPrograms()
}

// findPrograms looks for those of `up` and `check`. That of `down` may be installed when its time comes.
func (n *node) findPrograms() error {
	var problems []error
	for _, field := range []string{upField, checkField} {
		if words := n.line(field); len(words) > 0 && words[0] != "" && scriptIndex(words) != 0 {
			_, err := n.findProgram(field, words[0], n.req.Dir, proc.Environ(n.Env))
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

func (n *node) findProgram(field, name, dir string, env []string) (string, error) {
	if program, found := proc.Find(name, dir, env); found {
		return program, nil
	}
	advice := "install it, or give its path"
	if strings.ContainsAny(name, " \t") {
		advice = `there is no shell, so give each word as a string of its own, or write ["sh", "-c", "…"]`
	} else if localfs.Exists(localfs.Resolve(dir, name)) {
		advice = "for the file of that name, write ./" + name
	} else if n.req.Root != "" {
		advice = "put it in the runner's image"
	}
	return "", nodes.Refuse(nodes.Path{field, "0"}, "there is no program %q; %s", name, advice)
}
