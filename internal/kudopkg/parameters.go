package kudopkg

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	"sigs.k8s.io/yaml"
)

// Encode gives a value as `kubectl kudo` sends it: a scalar as it is typed after
// -p, and a list or a map as the YAML that a parameter file becomes.
func Encode(value any) (string, error) {
	switch value := value.(type) {
	case nil:
		return "", errors.New("cannot be null; leave it out to get its default")
	case string:
		return value, nil
	case json.Number:
		return value.String(), nil
	case bool:
		return strconv.FormatBool(value), nil
	}
	text, err := yaml.Marshal(value)
	return string(text), err
}

// Declared returns a parameter's declaration, or nil.
func Declared(spec *kudoapi.OperatorVersionSpec, name string) *kudoapi.Parameter {
	i := slices.IndexFunc(spec.Parameters, func(p kudoapi.Parameter) bool { return p.Name == name })
	if i < 0 {
		return nil
	}
	return &spec.Parameters[i]
}

// CheckValue applies KUDO's rules to a value. Unlike KUDO's, its error does not
// repeat the value, which may be secret.
func CheckValue(param *kudoapi.Parameter, value string) error {
	switch {
	case param.ValidateValue(value) == nil:
		return nil
	case value == "":
		return errors.New("is required and has no default")
	case kudoapi.ValidateParameterValueForType(param.Type, value) != nil:
		return fmt.Errorf("must be of type %s", param.Type)
	}
	return fmt.Errorf("must be one of %s", strings.Join(param.EnumValues(), ", "))
}

// Effective returns the declared parameters' values, with defaults merged in.
func Effective(spec *kudoapi.OperatorVersionSpec, given map[string]string) map[string]string {
	values := map[string]string{}
	for _, param := range spec.Parameters {
		if value, ok := given[param.Name]; ok {
			values[param.Name] = value
		} else if param.Default != nil {
			values[param.Name] = *param.Default
		}
	}
	return values
}
