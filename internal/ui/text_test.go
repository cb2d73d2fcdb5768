package ui

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

func TestCleanShowsWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"plain → 日本語 é 👩‍💻":     "plain → 日本語 é 👩‍💻",
		"a\tb\r\nc":             "a\tb\nc",
		"\x1b[2Jgone\rover\a":   `\x1b[2Jgone\rover\a`,
		"\u009b31m \u202egpj.x": `\u009b31m \u202egpj.x`,
		"\u2066a\u2069\u2028":   `\u2066a\u2069\u2028`,
		"\xff\x00\x7f":          `\xff\x00\x7f`,
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLineLeavesNoControlCharacterInAnyBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		raw := make([]byte, random.IntN(24))
		for i := range raw {
			raw[i] = byte(random.UintN(256))
		}
		got := Line(string(raw))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || Line(got) != got {
			t.Fatalf("Line(%q) = %q", raw, got)
		}
	}
}

func TestSpanFitsItsColumn(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0.0s", 9990 * time.Millisecond: "9.9s", 59 * time.Second: "59s",
		187 * time.Second: "3m07s", 65 * time.Minute: "1h05m",
	} {
		if got := span(d); got != want {
			t.Errorf("span(%v) = %q, want %q", d, got, want)
		}
	}
}

func TestTheEnvironmentLimitsATerminal(t *testing.T) {
	for setting, want := range map[string]Terminal{
		"TERM=xterm": {IsTerminal: true, Live: true, Color: true},
		"CI=false":   {IsTerminal: true, Live: true, Color: true},
		"NO_COLOR=1": {IsTerminal: true, Live: true},
		"CI=true":    {IsTerminal: true, Color: true},
		"TERM=dumb":  {IsTerminal: true},
	} {
		name, value, _ := strings.Cut(setting, "=")
		if got := capabilities(func(key string) string { return map[string]string{name: value}[key] }); got != want {
			t.Errorf("with %s: got %+v, want %+v", setting, got, want)
		}
	}
}

func TestAFileIsNotATerminal(t *testing.T) {
	file, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if got := Detect(file); got != (Terminal{}) {
		t.Errorf("got %+v", got)
	}
}
