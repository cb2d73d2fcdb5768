package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/orchestrate/orchestrate/internal/event"
)

// WriteStatus shows each node's live health as a table.
func WriteStatus(w io.Writer, statuses []event.Status, t Terminal) error {
	if len(statuses) == 0 {
		_, err := io.WriteString(w, "No nodes.\n")
		return err
	}
	nameWidth, kindWidth, healthWidth := len("NODE"), len("KIND"), len("HEALTH")
	for _, status := range statuses {
		nameWidth = max(nameWidth, Width(Line(status.Name)))
		kindWidth = max(kindWidth, Width(Line(status.Kind)))
		healthWidth = max(healthWidth, len(status.Health))
	}
	var out strings.Builder
	out.WriteString(t.Paint(Dim, pad("NODE", nameWidth)+"  "+pad("KIND", kindWidth)+"  HEALTH") + "\n")
	indent := strings.Repeat(" ", nameWidth+kindWidth+healthWidth+6)
	for _, status := range statuses {
		message := hang(status.Message, indent)
		if status.Orphan {
			message = "(orphan: no longer in the file) " + message
		}
		line := fmt.Sprintf("%s  %s  %s  %s", pad(Line(status.Name), nameWidth), pad(Line(status.Kind), kindWidth),
			pad(t.Paint(healthStyle(status.Health), string(status.Health)), healthWidth), message)
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func healthStyle(health event.Health) Style {
	switch health {
	case event.IsHealthy:
		return Green
	case event.IsUnhealthy:
		return Alarm
	default:
		return Yellow
	}
}
