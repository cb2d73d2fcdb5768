package proc

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// ShellLine quotes words for a POSIX shell, for a command that a user may paste.
func ShellLine(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=./:,@"
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}

// Alias returns a PATH on which name runs program, by a script that it puts in dir.
// The program itself gets the given path, since it may be a wrapper that runs name.
func Alias(dir, name, program, path string) (string, error) {
	script := filepath.Join(dir, name)
	text := "#!/bin/sh\nexport PATH=" + ShellLine(path) + "\nexec " + ShellLine(program) + ` "$@"` + "\n"
	return dir + string(os.PathListSeparator) + path, errors.Join(localfs.Write(script, []byte(text)), os.Chmod(script, 0o700))
}
