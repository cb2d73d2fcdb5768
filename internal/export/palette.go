package export

const (
	inkColor    = "#1f2937"
	faintColor  = "#5b6472"
	lineColor   = "#8b95a5"
	borderColor = "#c5ccd6"
	paperColor  = "#ffffff"
	groupColor  = "#f3f6fa"
)

// A look tells one kind from the others.
type look struct {
	color string
	// icon is an SVG path in a square of 16 units.
	icon string
}

func kindLook(kind string) look {
	switch kind {
	case "terraform":
		return look{"#7c3aed", "M8 1.5 14 5 8 8.5 2 5ZM2 8l6 3.5L14 8M2 11l6 3.5 6-3.5"}
	case "kops":
		return look{"#0e7490", "M2.5 2.5h11v4.5h-11ZM2.5 9h11v4.5h-11ZM5 4.75h.5M5 11.25h.5"}
	case "kudo-controller":
		return look{"#be185d", "M2 4.5h12M2 11.5h12M5.5 2v5M10.5 9v5"}
	case "kudo":
		return look{"#c2410c", "M8 1.5l5.5 3.25v6.5L8 14.5l-5.5-3.25v-6.5ZM2.5 4.75 8 8l5.5-3.25M8 8v6.5"}
	case "kubernetes":
		return look{"#2563eb", "M3.5 1.5h6l3 3v10h-9ZM6 8h4M6 11h4"}
	case "helm":
		return look{"#15803d", "M8 3.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM8 1v14M2 4.5l12 7M14 4.5l-12 7"}
	case "command":
		return look{"#374151", "M2.5 4l4 4-4 4M8.5 12.5h5"}
	case "export":
		return look{"#a16207", "M8 10.5v-8M5 5.5l3-3 3 3M2.5 9.5v4h11v-4"}
	case "import":
		return look{"#a16207", "M8 2.5v8M5 7.5l3 3 3-3M2.5 9.5v4h11v-4"}
	default:
		return look{faintColor, "M3 3h10v10H3Z"}
	}
}

// colors gives a node's fill and border, which show its mark.
func (n *node) colors() (fill, border string) {
	switch {
	case n.destructive, n.mark == "replace", n.mark == "delete", n.mark == "unhealthy":
		return "#fee2e2", "#b91c1c"
	case n.mark == "create", n.mark == "healthy":
		return "#dcfce7", "#15803d"
	case n.mark == "update", n.mark == "adopt":
		return "#fef3c7", "#b45309"
	case n.mark == "deferred":
		return "#e0f2fe", "#0369a1"
	case n.mark == "absent", n.mark == "forget":
		return "#e5e7eb", faintColor
	default:
		return paperColor, borderColor
	}
}
