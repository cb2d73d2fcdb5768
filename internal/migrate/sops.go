package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SOPS declares a secret for a file that sops decrypts, or for the value at a key in it,
// which then names it.
func (d *Draft) SOPS(at Position, name, file string, key ...any) *Secret {
	source := map[string]any{"file": d.Path(file)}
	if name = cmp.Or(name, stem(file)); len(key) > 0 {
		source["key"], name = key, fmt.Sprintln(key...)
	}
	if len(key) == 1 {
		if label, _ := key[0].(string); label != "" && !strings.Contains(label, ".") {
			source["key"] = label
		}
	}
	return d.Secret(at, name, map[string]any{"sops": source})
}

// Outline returns the data in a YAML or JSON file that sops has encrypted, with a secret in
// the place of each value. Nothing is decrypted: sops leaves keys and types readable.
func (d *Draft) Outline(at Position, file string) (map[string]any, error) {
	text, err := ReadText(file)
	if err != nil {
		return nil, Cause(err)
	}
	var document map[string]any
	if yaml.Unmarshal(text, &document) != nil || document["sops"] == nil {
		return nil, errors.New("it is not YAML or JSON that sops has encrypted")
	}
	delete(document, "sops")
	return d.outline(at, file, nil, document).(map[string]any), nil
}

func (d *Draft) outline(at Position, file string, key []any, value any) any {
	below := func(label any) []any { return append(slices.Clone(key), label) }
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		fields := map[string]any{}
		for label, field := range value {
			fields[label] = d.outline(at, file, below(label), field)
		}
		return fields
	case []any:
		list := []any{}
		for _, element := range value {
			// An encrypted comment in a list is stored as an element.
			if text, _ := element.(string); !strings.HasSuffix(text, ",type:comment]") {
				list = append(list, d.outline(at, file, below(json.Number(strconv.Itoa(len(list)))), element))
			}
		}
		return list
	case string:
		if value == "" {
			return ""
		}
		if !strings.HasPrefix(value, "ENC[") || strings.HasSuffix(value, ",type:str]") || strings.HasSuffix(value, ",type:time]") {
			return d.SOPS(at, "", file, key...)
		}
	}
	return Compute("json.Unmarshal($0)", d.SOPS(at, "", file, key...))
}
