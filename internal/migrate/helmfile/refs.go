package helmfile

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// refPattern matches a reference of vals, such as ref+sops://file#/key. Inside a longer text
// it ends with a plus.
var refPattern = regexp.MustCompile(`(?:secret)?ref\+([a-z0-9]+)://([^+\n ]*)\+?`)

// resolveRefs returns a value with a secret, or a todo, for each reference.
func (r *reader) resolveRefs(at migrate.Position, dir string, value any) any {
	return migrate.MapStrings(value, func(text string) any {
		pieces := refPattern.Split(text, -1)
		var parts []any
		for i, match := range refPattern.FindAllStringSubmatch(text, -1) {
			parts = append(parts, pieces[i], r.resolveRef(at, dir, match[1], r.marks.insist(at, "this reference", match[2])))
		}
		if len(parts) == 0 {
			return text
		}
		if len(parts) == 2 && pieces[0]+pieces[1] == "" {
			return parts[1]
		}
		return migrate.Join(append(parts, pieces[len(pieces)-1])...)
	})
}

func (r *reader) resolveRef(at migrate.Position, dir, store, address string) any {
	rest, fragment, _ := strings.Cut(address, "#")
	name, rawQuery, _ := strings.Cut(rest, "?")
	query, err := url.ParseQuery(rawQuery)
	var key []any
	if fragment = strings.Trim(fragment, "/"); fragment != "" {
		key = migrate.List(strings.Split(fragment, "/"))
	}
	source := map[string]any{"name": name}
	for parameter, field := range map[string]string{"region": "region", "profile": "profile", "version_stage": "versionStage"} {
		if query.Has(parameter) {
			source[field] = query.Get(parameter)
			query.Del(parameter)
		}
	}
	switch {
	case err != nil || len(query) > 0:
	case store == "sops":
		return r.sopsValue(at, localfs.Resolve(dir, name), key)
	case store == "echo" && key == nil:
		return name
	case store == "awsssm" && key == nil:
		source["name"] = "/" + strings.TrimPrefix(name, "/")
		return r.draft.Secret(at, name, map[string]any{"ssm": source})
	case store == "awssecrets":
		if key != nil {
			source["key"] = key
		}
		return r.draft.Secret(at, name+" "+fragment, map[string]any{"secretsManager": source})
	}
	return r.draft.Todo(at, store+" "+name+" "+fragment, "the reference to %s://%s was not translated. The nearest equivalent "+
		"is a secret with `exec`, which may run `vals get`", store, strings.TrimSuffix(name+"#/"+fragment, "#/"))
}

// sopsValue keeps the type of the value at a key, if the file shows it.
func (r *reader) sopsValue(at migrate.Position, file string, key []any) any {
	outline, err := r.draft.Outline(at, file)
	var value any = outline
	for _, label := range key {
		fields, _ := value.(map[string]any)
		value = fields[label.(string)]
	}
	if err != nil || key == nil || value == nil {
		return r.draft.SOPS(at, "", file, key...)
	}
	return value
}
