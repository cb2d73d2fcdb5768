package ui

import (
	"fmt"
	"slices"
	"strings"
)

const (
	eraseRight, eraseBelow    = "\x1b[K", "\x1b[J"
	saveCursor, restoreCursor = "\x1b7", "\x1b8"
	wrapOff, wrapOn           = "\x1b[?7l", "\x1b[?7h"
	// nextLine, unlike a newline, never scrolls.
	nextLine = "\r\x1b[B"
)

func cursorUp(lines int) string { return fmt.Sprintf("\x1b[%dA", lines) }

// A screen remembers the view that a terminal shows.
//
// Between frames the cursor rests on a blank line above the view, and not below
// it. Terminals differ in how they wrap old lines after a resize, so the way up
// from the bottom is not known, whereas the way down needs no counting. Every mode
// is restored within a frame, so being killed leaves the terminal sound.
type screen struct {
	view          []string
	columns, rows int
}

// redraw returns the text that replaces the view with lines that stay, followed
// by the next view.
func (s *screen) redraw(permanent []string, next screen) string {
	last := *s
	*s = next
	// A terminal can shrink a moment before it reports its new size. A frame that
	// scrolled then would leave its top in the history, so only a new shape scrolls.
	sameShape := len(permanent) == 0 && len(next.view) == len(last.view) &&
		(len(next.view) == 0 || next.columns == last.columns && next.rows == last.rows)
	if sameShape && slices.Equal(next.view, last.view) {
		return ""
	}
	var out strings.Builder
	if !sameShape {
		// Erasing the whole screen from its first cell would make tmux save it.
		out.WriteString("\r " + eraseBelow + "\r")
		for _, line := range permanent {
			out.WriteString(line + "\n")
		}
		if len(next.view) == 0 {
			return out.String()
		}
		out.WriteString(strings.Repeat("\n", len(next.view)) + cursorUp(len(next.view)))
	}
	out.WriteString("\r" + eraseRight + saveCursor + wrapOff)
	for _, line := range next.view {
		out.WriteString(nextLine + line + eraseRight)
	}
	out.WriteString(eraseBelow + wrapOn + restoreCursor)
	return out.String()
}
