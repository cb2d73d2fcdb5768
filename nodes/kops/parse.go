package kops

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// parseReason returns the error with which kops's log ends.
func parseReason(log, fallback string) string {
	const limit = 2000
	log = "\n" + strings.TrimSpace(log)
	for _, mark := range []string{"\npanic: ", "\nError: ", "\n"} {
		if i := strings.LastIndex(log, mark); i >= 0 {
			reason := strings.TrimPrefix(log[i+1:], "Error: ")
			reason, _, _ = strings.Cut(reason, "\n\ngoroutine ")
			return cmp.Or(strings.ToValidUTF8(reason[:min(len(reason), limit)], ""), fallback)
		}
	}
	return fallback
}

// A cloudChange is one resource in the preview of `kops update cluster`.
type cloudChange struct {
	op         nodes.Op
	kind, name string
	// fields names what differs. The values may be secret, and are not kept.
	fields []string
	// deferred is set for a deletion that waits for --prune.
	deferred bool
}

var (
	previewResource = regexp.MustCompile(`^  ([A-Z]\w*)/(.+)$`)
	previewDeletion = regexp.MustCompile(`^  ([\w-]+) +(.*)$`)
	previewField    = regexp.MustCompile(`^  \t(\w+)`)
	previewHeading  = regexp.MustCompile(`(?m)^(Will|Items) .*:$`)
	// adviceBox is a text between two lines of stars.
	adviceBox = regexp.MustCompile(`(?ms)^\*{20,}\n(.*?)^\*{20,}$`)
)

// parseAdvice returns, a line each, what `kops update cluster` says before its work:
// that a version is out of date, or a setting unsafe.
func parseAdvice(out string) []string {
	if heading := previewHeading.FindStringIndex(out); heading != nil {
		out = out[:heading[0]]
	}
	var advice []string
	for _, box := range adviceBox.FindAllStringSubmatch(out, -1) {
		lines := strings.FieldsFunc(box[1], func(r rune) bool { return r == '\n' })
		advice = append(advice, strings.Join(lines, " "))
	}
	return advice
}

// parsePreview reads a dry run of `kops update cluster`, which has no JSON form
// and exits with 0 whether or not there are changes.
func parsePreview(out string) ([]cloudChange, error) {
	sections := map[string]cloudChange{
		"Will create resources:":                                         {op: nodes.Add},
		"Will modify resources:":                                         {op: nodes.Modify},
		"Items will be deleted during update:":                           {op: nodes.Remove},
		"Items will be deleted only when the --prune flag is specified:": {op: nodes.Remove, deferred: true},
	}
	lines := strings.Split(strings.TrimRight(out, "\n"), "\n")
	var p previewParser
	for _, line := range lines[:len(lines)-1] {
		if next, ok := sections[line]; ok {
			p.section, p.freeText = next, false
		} else if !p.read(line) {
			return nil, fmt.Errorf("unexpected line %.40q", line)
		}
	}
	changes := p.changes
	switch verdict := lines[len(lines)-1]; {
	case verdict == "No changes need to be applied" && len(changes) == 0:
	case verdict == "Must specify --yes to apply changes" && len(changes) > 0:
	default:
		return nil, fmt.Errorf("it lists %d changes and ends with %.80q", len(changes), verdict)
	}
	slices.SortStableFunc(changes, func(a, b cloudChange) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
	})
	return changes, nil
}

type previewParser struct {
	changes []cloudChange
	// section has the op of the heading above. It has none among the advice that comes first.
	section cloudChange
	// freeText is set where kops prints values as they are, line breaks included: in a
	// new resource, and in one that differs although it cannot say in which field.
	freeText bool
}

// read reports whether a line is one that kops can print there.
func (p *previewParser) read(line string) bool {
	pattern := previewResource
	if p.section.op == nodes.Remove {
		pattern = previewDeletion
	}
	switch resource, field := pattern.FindStringSubmatch(line), previewField.FindStringSubmatch(line); {
	case previewHeading.MatchString(line):
		return false
	case p.section.op == "" || line == "":
	case resource != nil:
		change := p.section
		change.kind, change.name = resource[1], resource[2]
		p.changes, p.freeText = append(p.changes, change), change.op == nodes.Add
	case p.freeText:
	case p.section.op != nodes.Modify || len(p.changes) == 0:
		return false
	case line == "   internal consistency error!":
		p.freeText = true
	case field != nil:
		last := &p.changes[len(p.changes)-1]
		last.fields = append(last.fields, field[1])
	default:
		return strings.HasPrefix(line, "  \t")
	}
	return true
}

// parseRoll reads a dry run of `kops rolling-update cluster`, and returns how
// many machines are out of date in each group that has any.
func parseRoll(out string) (map[string]int, error) {
	lines := strings.Split(strings.TrimSpace(out), "\n")
	stale := map[string]int{}
	for i, line := range lines[:len(lines)-1] {
		cells := strings.Fields(line)
		switch {
		case len(cells) == 0:
		case i == 0 && len(cells) >= 3 && slices.Equal(cells[:3], []string{"NAME", "STATUS", "NEEDUPDATE"}):
		case i == 0 || len(cells) < 3:
			return nil, fmt.Errorf("unexpected line %.80q", line)
		default:
			count, err := strconv.Atoi(cells[2])
			if err != nil || count < 0 || cells[1] != "Ready" && cells[1] != "NeedsUpdate" {
				return nil, fmt.Errorf("unexpected line %.80q", line)
			}
			if count > 0 {
				stale[cells[0]] = count
			}
		}
	}
	switch verdict := lines[len(lines)-1]; {
	case verdict == "No rolling-update required." && len(stale) == 0:
	case verdict == "Must specify --yes to rolling-update." && len(stale) > 0:
	default:
		return nil, fmt.Errorf("it lists %d groups to roll and ends with %.80q", len(stale), verdict)
	}
	return stale, nil
}

// A cloudResource is one row in the preview of `kops delete cluster`. It may lack a name.
type cloudResource struct{ kind, name, id string }

// parseDeletion reads a dry run of `kops delete cluster`, in which runs of tabs
// divide the columns.
func parseDeletion(out string) ([]cloudResource, error) {
	if strings.HasPrefix(out, "No cloud resources to delete\n") {
		return nil, nil
	}
	table, complete := strings.CutSuffix(out, "\n\nMust specify --yes to delete cluster\n")
	rows := strings.Split(table, "\n")
	if !complete || len(rows) < 2 || !slices.Equal(strings.Fields(rows[0]), []string{"TYPE", "NAME", "ID"}) {
		return nil, errors.New("it neither lists resources nor says that there are none")
	}
	var found []cloudResource
	for _, row := range rows[1:] {
		switch cells := strings.FieldsFunc(row, func(r rune) bool { return r == '\t' }); len(cells) {
		case 2:
			found = append(found, cloudResource{kind: cells[0], id: cells[1]})
		case 3:
			found = append(found, cloudResource{kind: cells[0], name: cells[1], id: cells[2]})
		default:
			return nil, fmt.Errorf("unexpected line %.80q", row)
		}
	}
	return found, nil
}

// A problem is one reason why a cluster does not validate.
type problem struct {
	// Type is "Machine", "Node", "Pod", "InstanceGroup" or "dns". A pod's Name has its namespace.
	Type, Name, Message string
	InstanceGroup       struct{ Metadata struct{ Name string } }
}

// parseValidation reads `kops validate cluster --output=json`.
func parseValidation(out string) ([]problem, error) {
	var result struct {
		Failures []problem
		Nodes    []struct{}
	}
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		return nil, err
	}
	if len(result.Failures) == 0 && len(result.Nodes) == 0 {
		return nil, errors.New("it lists neither nodes nor failures")
	}
	return result.Failures, nil
}

// parseSSHKeys reads `kops get sshpublickeys --output=json`.
func parseSSHKeys(out string) ([]string, error) {
	var items []struct{ PublicKey string }
	if err := json.Unmarshal([]byte(out), &items); err != nil {
		return nil, err
	}
	var keys []string
	for _, item := range items {
		if item.PublicKey == "" {
			return nil, errors.New("an entry has no publicKey")
		}
		keys = append(keys, strings.TrimSpace(item.PublicKey))
	}
	slices.Sort(keys)
	return keys, nil
}

// parseAddons reads a dry run of `kops toolbox addons apply`, and returns the add-ons
// whose stored manifest is not the one that the cluster has applied.
func parseAddons(out string) ([]string, error) {
	if out == "No update required\n" {
		return nil, nil
	}
	table, complete := strings.CutSuffix(out, "\n\nMust specify --yes to update\n")
	rows := strings.Split(table, "\n")
	if !complete || !slices.Equal(strings.Fields(rows[0]), []string{"NAME", "CURRENT", "UPDATE", "PKI"}) {
		return nil, errors.New("it neither lists add-ons nor says that there are none")
	}
	var names []string
	for _, row := range rows[1:] {
		// An installed hash may be empty, so the columns count from the right.
		switch cells := strings.Fields(row); {
		case len(cells) < 3:
			return nil, fmt.Errorf("unexpected line %.80q", row)
		case cells[len(cells)-2] != "-":
			names = append(names, cells[0])
		}
	}
	slices.Sort(names)
	return names, nil
}

// A machine is one entry of `kops get instances --output=json`. InstanceGroup
// is the cloud's name for the group.
type machine struct{ ID, NodeName, InstanceGroup string }

func parseMachines(out string) ([]machine, error) {
	var machines []machine
	if err := json.Unmarshal([]byte(out), &machines); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(machines, func(m machine) bool { return m.ID == "" }) {
		return nil, errors.New("an entry has no id")
	}
	return machines, nil
}
