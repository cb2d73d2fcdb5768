package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// A row is one line of the table. Ratios in it are to the rival's time.
type row struct{ work, ours, rival, bare string }

type report struct {
	rows  []row
	notes []string
}

func (r *report) add(result row)   { r.rows = append(r.rows, result) }
func (r *report) note(text string) { r.notes = append(r.notes, text) }

func (r *report) markdown(conditions string) string {
	var text strings.Builder
	text.WriteString("| Work | orchestrate | Terragrunt or Helmfile | Bare Terraform |\n|---|---|---|---|\n")
	for _, row := range r.rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join([]string{row.work, row.ours, row.rival, row.bare}, " | "))
	}
	fmt.Fprintf(&text, "\n%s\n", strings.Join(append([]string{conditions}, r.notes...), "\n"))
	return text.String()
}

// conditions describes the machine and the programs.
func (b *bench) conditions(ctx context.Context) string {
	version := func(program string) string {
		c := b.command(context.WithoutCancel(ctx), b.dir, b.set.Path(program), "--version")
		_ = c.run() // The version is then left blank.
		// conda-forge's Terragrunt calls itself "latest", but its package is listed.
		listed, _ := filepath.Glob(filepath.Join(b.set.Path(program), "../../conda-meta", program+"-*.json"))
		for _, name := range listed {
			c.output.WriteString(" " + filepath.Base(name))
		}
		return regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(c.output.String())
	}
	machine := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	cpus, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has these.
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpus); model != nil {
		machine += " of " + string(model[1])
	}
	var kilobytes float64
	memory, _ := os.ReadFile("/proc/meminfo")
	if _, err := fmt.Sscanf(string(memory), "MemTotal: %f", &kilobytes); err == nil {
		machine += fmt.Sprintf(", %.0f GiB", kilobytes/(1<<20))
	}
	return fmt.Sprintf("Measured on %s, with Terraform %s and Terragrunt %s.\nTimes are medians of %d runs, and ratios are to the second column.",
		machine, version("terraform"), version("terragrunt"), b.repeats)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", ratio(d, time.Millisecond))
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
