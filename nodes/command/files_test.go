package command

import (
	"strings"
	"testing"
)

func TestTheScriptOfACommandLine(t *testing.T) {
	for line, want := range map[string]int{
		"./migrate --all": 0, "migrate x.sh": -1, "/bin/migrate x.sh": -1, "sh run": 1, "/bin/bash -euo pipefail x.sh": 3,
		"sh -c ./x.sh": -1, "bash -ec x.sh": -1, "python3.12 -u x.py": 2, "python3 -m pkg.main": -1, "node --eval x.y": -1,
		"node --enable-source-maps x.js": 2, "sh /opt/x.sh y.txt": -1, "sh": -1,
	} {
		if got := scriptIndex(strings.Fields(line)); got != want {
			t.Errorf("%s: got %d, want %d", line, got, want)
		}
	}
}
