package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// Clean makes text safe for a terminal. Control characters, those that reorder
// text and bytes that are not UTF-8 become visible escapes. Newlines and tabs stay.
func Clean(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

// Line is Clean for text that must stay on one line, such as a name.
func Line(text string) string { return escape(text, "") }

func escape(text, keep string) string {
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case isUnsafe(r) && !strings.ContainsRune(keep, r):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func isUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
}

// lines cleans a message and splits it.
func lines(text string) []string {
	return strings.Split(strings.TrimRight(Clean(text), "\n"), "\n")
}

// firstLine shortens a message to one clean line.
func firstLine(text string) string {
	return strings.ReplaceAll(lines(strings.TrimSpace(text))[0], "\t", " ")
}

// hang cleans a message and indents every line but the first.
func hang(text, indent string) string {
	return strings.Join(lines(text), "\n"+indent)
}

// Width measures clean text, which may be painted, in terminal cells.
func Width(text string) int { return displaywidth.Options{ControlSequences: true}.String(text) }

// Shorten cuts such text to a width, and ends it with an ellipsis if it does.
func Shorten(text string, width int) string {
	if width < 1 {
		return ""
	}
	return displaywidth.Options{ControlSequences: true}.TruncateString(text, width, "…")
}

// pad fills text with spaces to a width in terminal cells.
func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-Width(text)))
}

// nearby shortens a path that lies below the working directory.
func nearby(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}

// some lists the first few names, and counts the rest.
func some(names []string, limit int) string {
	var shown []string
	for _, name := range names[:min(limit, len(names))] {
		shown = append(shown, Line(name))
	}
	text := strings.Join(shown, ", ")
	if len(names) > limit {
		text += fmt.Sprintf(" and %d more", len(names)-limit)
	}
	return text
}

// span gives a duration as 0.4s, 12s, 3m07s or 1h05m.
func span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
}

// tally gives the counts that are not zero, in the order of labels.
func tally(counts map[string]int, labels ...string) string {
	var parts []string
	for _, label := range labels {
		if counts[label] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[label], label))
		}
	}
	return strings.Join(parts, ", ")
}
