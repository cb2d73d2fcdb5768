// Package ui turns the engine's plans, events and statuses into text for people.
//
// A Terminal describes where the text goes. A Reporter follows one run. Names
// and messages may hold any character, so all of them pass through Clean.
package ui

import (
	"io"
	"os"

	"golang.org/x/term"
)

// A Terminal says what an output can do. The zero value is a file or a pipe.
type Terminal struct {
	// IsTerminal is set when the output is a terminal of any sort.
	IsTerminal bool
	// Live is set when someone is watching and lines can be redrawn.
	Live bool
	// Color is set when text may be coloured.
	Color bool

	fd int
}

// Detect examines an output. It honours NO_COLOR, TERM=dumb and CI, and sends
// the terminal no query.
func Detect(w io.Writer) Terminal {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return Terminal{}
	}
	t := capabilities(os.Getenv)
	t.fd = int(file.Fd())
	return t
}

func capabilities(getenv func(string) string) Terminal {
	smart := getenv("TERM") != "dumb"
	ci := getenv("CI")
	return Terminal{
		IsTerminal: true,
		Live:       smart && (ci == "" || ci == "false" || ci == "0"),
		Color:      smart && getenv("NO_COLOR") == "",
	}
}

// size is asked for every frame, which follows a resize without a signal handler.
func (t Terminal) size() (columns, rows int) {
	columns, rows, err := term.GetSize(t.fd)
	if err != nil || columns < 1 || rows < 1 {
		return 80, 24
	}
	return columns, rows
}

// A Style is a colour or a weight of text.
type Style string

// The styles use the terminal's own palette, so they suit any background.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
	Alarm  Style = "1;31"
)

// Paint styles text that is already clean, if the terminal has colour.
func (t Terminal) Paint(style Style, text string) string {
	if !t.Color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
