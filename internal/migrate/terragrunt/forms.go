package terragrunt

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// translate returns a call as CUE has it, or nil.
func translate(name string, args []cty.Value) any {
	forms := mapped(args, formOf)
	switch name {
	case "concat":
		return migrate.Compute("list.Concat($0)", forms)
	case "merge":
		return mergeForm(forms)
	case "jsonencode":
		forms = mapped(forms, inOrder)
	case "tostring":
		forms = mapped(forms, asDecimal)
	case "flatten":
		forms = mapped(forms, withoutDefaults)
	case "format":
		return formatForm(args)
	case "replace":
		if old, ok := forms[min(1, len(forms)-1)].(string); !ok || isPattern(old) {
			return nil
		}
	}
	if form, ok := textForms()[overload{name, len(args)}]; ok {
		return migrate.Compute(form, mapped(args, func(v cty.Value) any { return formAs(v, cty.String) })...)
	}
	if form, ok := dataForms()[overload{name, len(args)}]; ok {
		for _, variable := range []string{"x", "i"} {
			if strings.Contains(form, "$"+variable) {
				form = strings.ReplaceAll(form, "$"+variable, fmt.Sprint("$", len(forms)))
				forms = append(forms, freshName(variable, migrate.Find[migrate.Bound](forms)))
			}
		}
		return migrate.Compute(form, forms...)
	}
	return nil
}

type overload struct {
	name  string
	arity int
}

// textForms are the functions whose arguments are strings.
func textForms() map[overload]string {
	return map[overload]string{
		{"lower", 1}: "strings.ToLower($0)", {"upper", 1}: "strings.ToUpper($0)",
		{"trim", 2}: "strings.Trim($0, $1)", {"trimspace", 1}: "strings.TrimSpace($0)", {"chomp", 1}: `strings.TrimRight($0, "\r\n")`,
		{"trimprefix", 2}: "strings.TrimPrefix($0, $1)", {"trimsuffix", 2}: "strings.TrimSuffix($0, $1)",
		{"startswith", 2}: "strings.HasPrefix($0, $1)", {"endswith", 2}: "strings.HasSuffix($0, $1)",
		{"strcontains", 2}: "strings.Contains($0, $1)", {"split", 2}: "strings.Split($1, $0)",
		{"replace", 3}:    "strings.Replace($0, $1, $2, -1)",
		{"jsondecode", 1}: "json.Unmarshal($0)", {"yamldecode", 1}: "yaml.Unmarshal($0)",
		{"base64encode", 1}: "base64.Encode(null, $0)", {"base64decode", 1}: `"\(base64.Decode(null, $0))"`,
		{"md5", 1}: "hex.Encode(md5.Sum($0))", {"sha1", 1}: "hex.Encode(sha1.Sum($0))", {"sha256", 1}: "hex.Encode(sha256.Sum256($0))",
	}
}

// setPrefix starts the form of toset, and no other.
const setPrefix = "list.Sort("

// isSet reports whether a symbol is known to be a set, which CUE holds as a list.
func isSet(sym *symbol) bool {
	formula, _ := sym.form.(migrate.Formula)
	return sym.sample.Type().IsSetType() || strings.HasPrefix(formula.Form, setPrefix)
}

// dataForms are the others. $x and $i are a loop's variables.
func dataForms() map[overload]string {
	return map[overload]string{
		{"tostring", 1}: `"\($0)"`, {"tonumber", 1}: `json.Unmarshal("\($0)")`, {"tobool", 1}: `strconv.ParseBool("\($0)")`,
		{"tolist", 1}: "$0", {"tomap", 1}: "$0", {"length", 1}: "len($0)",
		{"toset", 1}:      setPrefix + "[for $i, $x in $0 if !list.Contains(list.Take($0, $i), $x) {$x}], list.Ascending)",
		{"distinct", 1}:   "[for $i, $x in $0 if !list.Contains(list.Take($0, $i), $x) {$x}]",
		{"jsonencode", 1}: `"\(json.HTMLEscape(json.Marshal($0)))"`,
		{"join", 2}:       `strings.Join([for $x in $1 {"\($x)"}], $0)`,
		{"element", 2}:    "$0[mod($1, len($0))]", {"slice", 3}: "list.Slice($0, $1, $2)",
		{"contains", 2}: "list.Contains($0, $1)", {"flatten", 1}: "list.FlattenN($0, -1)",
		{"sort", 1}: `list.SortStrings([for $x in $0 {"\($x)"}])`, {"reverse", 1}: "list.Reverse($0)",
		{"keys", 1}:    "list.SortStrings([for $x, _ in $0 {$x}])",
		{"values", 1}:  "[for $x in list.SortStrings([for $x, _ in $0 {$x}]) {$0[$x]}]",
		{"compact", 1}: `[for $x in $0 if $x != null if $x != "" {"\($x)"}]`,
		{"one", 1}:     "[for $x in $0 & list.MaxItems(1) {$x}, null][0]",
		{"sum", 1}:     "list.Sum($0)",
	}
}

// mergeForm takes each field from the last of some structs that has it.
func mergeForm(forms []any) any {
	forms = slices.DeleteFunc(forms, func(form any) bool { return form == nil })
	taken := migrate.Find[migrate.Bound](forms)
	merged := forms[0]
	for _, form := range forms[1:] {
		k, v := freshName("k", taken), freshName("v", taken)
		if fields, written := form.(map[string]any); written {
			keys := migrate.List(slices.Sorted(maps.Keys(fields)))
			merged = migrate.Compute("{for $2, $3 in $0 if !list.Contains($4, $2) {($2): $3}, $1}", merged, form, k, v, keys)
		} else {
			merged = migrate.Compute("{for $2, $3 in $0 if $1[$2] == _|_ {($2): $3}, $1}", merged, form, k, v)
		}
	}
	return merged
}

// isComprehension also counts a struct with computed keys.
func isComprehension(f migrate.Formula) bool {
	return strings.HasPrefix(f.Form, "{for ") || strings.HasPrefix(f.Form, "{(")
}

// inOrder sorts the fields of each struct that a comprehension makes, for a use that shows
// their order. HCL's are always sorted, and CUE's are in the order in which they were made.
func inOrder(form any) any {
	switch form := form.(type) {
	case []any:
		return mapped(form, inOrder)
	case map[string]any:
		fields := map[string]any{}
		for name, field := range form {
			fields[name] = inOrder(field)
		}
		return fields
	case migrate.Formula:
		if isComprehension(form) {
			k := freshName("k", migrate.Find[migrate.Bound](form))
			return migrate.Compute("{for $1 in list.SortStrings([for $1, _ in $0 {$1}]) {($1): $0[$1]}}", form, k)
		}
		return migrate.Compute(form.Form, mapped(form.Args, inOrder)...)
	}
	return form
}

// withoutDefaults interpolates the tags in nested lists. CUE cannot loop over what
// list.FlattenN makes of a value that has a default.
func withoutDefaults(form any) any {
	if list, ok := form.([]any); ok {
		return mapped(list, withoutDefaults)
	}
	if tag, ok := form.(*migrate.Tag); ok && migrate.IsString(tag) {
		return migrate.Compute(`"\($0)"`, tag)
	}
	return form
}

var formatVerb = regexp.MustCompile(`%.?`)

// formatForm is for a format with only the verbs that an interpolation has too.
func formatForm(args []cty.Value) any {
	format, ok := formOf(args[0]).(string)
	if !ok {
		return nil
	}
	pieces, rest := formatVerb.Split(format, -1), args[1:]
	var parts []any
	for i, verb := range formatVerb.FindAllString(format, -1) {
		switch {
		case verb == "%%":
			parts = append(parts, pieces[i], "%")
		case len(rest) > 0 && (verb == "%s" || verb == "%d" || verb == "%v" && sampleOf(rest[0]).Type().IsPrimitiveType()):
			parts, rest = append(parts, pieces[i], formAs(rest[0], cty.String)), rest[1:]
		default:
			return nil
		}
	}
	return migrate.Join(append(parts, pieces[len(pieces)-1])...)
}

func coalesceForm(args []cty.Value) any {
	forms := mapped(args, formOf)
	return migrate.Compute(`[for $1 in $0 if $1 != null if $1 != "" {$1}][0]`, forms, freshName("x", migrate.Find[migrate.Bound](forms)))
}
