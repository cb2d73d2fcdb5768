package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
)

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestVariablesAndFilesAreReadAsSaved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("FULL", "value\n")
	t.Setenv("EMPTY", "")
	write(t, filepath.Join(dir, "two"), "value\n\n")
	write(t, filepath.Join(dir, "dos"), "value\r\n")
	write(t, filepath.Join(dir, "keytab"), "\x05\xff\r\n")
	write(t, filepath.Join(dir, "key"), "\x00\x01\n")
	write(t, filepath.Join(dir, "blank"), "\n")
	write(t, filepath.Join(dir, "huge"), strings.Repeat("x", maxSize+1))
	for secret, want := range map[graph.Secret]string{
		{Env: "FULL"}: "value\n", {File: "two"}: "value\n", {File: filepath.Join(dir, "dos")}: "value",
		{File: "keytab"}: "\x05\xff\r\n", {File: "key"}: "\x00\x01\n",
	} {
		if got, err := ReadLocal(dir, secret); got != want || err != nil {
			t.Errorf("%+v gave %q, %v", secret, got, err)
		}
	}
	for secret, want := range map[graph.Secret]string{
		{Env: "EMPTY"}: "EMPTY is empty", {Env: "NEVER_SET"}: "NEVER_SET is not set", {}: "either env or file",
		{File: "blank"}: "blank is empty", {File: "absent"}: "no such file", {File: "huge"}: "limit of 1 MiB",
	} {
		if _, err := ReadLocal(dir, secret); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave the error %v, want %q", secret, err, want)
		}
	}
}
