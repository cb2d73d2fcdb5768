package helmfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v3"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// functions are Sprig's and helmfile's, each guarded against the tokens that it is given.
func (r *renderer) functions() template.FuncMap {
	all := sprig.TxtFuncMap()
	all["sprigGet"] = all["get"]
	byDefault := all["default"].(func(any, ...any) any)
	maps.Copy(all, template.FuncMap{
		"env": r.env, "requiredEnv": r.requiredEnv, "expandenv": func(text string) string { return os.Expand(text, r.env) },
		"default": func(fallback any, given ...any) any {
			return r.envDefault(fallback, given, byDefault(fallback, given...))
		},
		"exec": func(program string, args []any, input ...string) (string, error) {
			return r.exec(nil, program, args, input...)
		},
		"envExec":  r.exec,
		"readFile": r.readFile, "readDir": r.readDir,
		"readDirEntries": func(name string) ([]fs.DirEntry, error) { return os.ReadDir(localfs.Resolve(r.dir, name)) },
		"isFile":         func(name string) bool { return migrate.IsFile(localfs.Resolve(r.dir, name)) },
		"isDir":          func(name string) bool { return migrate.IsDir(localfs.Resolve(r.dir, name)) },
		"toYaml":         toYAML, "fromYaml": fromYAML, "setValueAtPath": setValueAtPath, "required": required,
		"get": get, "getOrNil": func(path string, from any) (any, error) { return get(path, nil, from) },
		"tpl": r.tpl, "include": r.include, "printf": fmt.Sprintf,
		"fetchSecretValue": func(ref string) any { return r.marks.embed(r.resolveRefs(r.at, r.dir, ref)) },
		"expandSecretRefs": func(values map[string]any) any { return r.marks.embed(r.resolveRefs(r.at, r.dir, values)) },
	})
	for _, name := range strings.Fields(unrepeatable) {
		all[name] = func(...any) string {
			todo := r.draft.TodoFor(len(r.marks.all), r.at, name,
				"%s gives another value each time, so it has no translation. Write the value that is installed here", name)
			r.draft.Require(todo)
			return r.marks.add(mark{text: todo})
		}
	}
	for name, f := range all {
		all[name] = r.guard(name, reflect.ValueOf(f))
	}
	maps.Copy(all, template.FuncMap{"_step": r.step, "_settle": r.settle, "_test": r.test, "_printedEnv": r.printedEnv})
	return all
}

// unrepeatable are the functions that ask the clock, the network or chance.
const unrepeatable = "now getHostByName uuidv4 randAlpha randAlphaNum randAscii randNumeric randBytes randInt shuffle " +
	"bcrypt htpasswd encryptAES genPrivateKey"

// variable returns a token for an environment variable.
func (r *renderer) variable(name string, fallback *string) string {
	one := mark{text: r.draft.Getenv(r.at, name, fallback), sample: os.Getenv(name)}
	if tag, ok := one.text.(*migrate.Tag); ok {
		one.sample, one.known = tag.Value.(string)
	}
	if token := r.marks.add(one); !one.known || !strings.Contains(one.sample, "\n") {
		return token
	}
	r.draft.Note(r.at, "$%s has several lines, so its present value was written down", name)
	return one.sample
}

// env gives no token for an empty variable, since a template may test it.
func (r *renderer) env(name string) string {
	r.lastEnv.name, r.lastEnv.result = name, ""
	if os.Getenv(name) != "" {
		r.lastEnv.result = r.variable(name, nil)
	} else {
		r.emptyVariables[name] = r.at
	}
	return r.lastEnv.result
}

func (r *renderer) printedEnv(name string) string {
	if _, set := os.LookupEnv(name); !set && !migrate.NamesSecret(name) {
		return r.variable(name, new(""))
	}
	return r.variable(name, nil)
}

func (r *renderer) requiredEnv(name string) (string, error) {
	if value, set := os.LookupEnv(name); set && value == "" {
		return "", fmt.Errorf("$%s is empty; set it", name)
	}
	return r.variable(name, nil), nil
}

// envDefault makes one tag of `env "NAME" | default "value"`.
func (r *renderer) envDefault(fallback any, given []any, result any) any {
	name := r.lastEnv.name
	if text, ok := append(given, nil)[0].(string); !ok || name == "" || text != r.lastEnv.result {
		return result
	}
	value, set := os.LookupEnv(name)
	switch fallback.(type) {
	case string, int, float64:
		if text := fmt.Sprint(fallback); text != "" && !tokenPattern.MatchString(text) && (!set || value != "") {
			if r.lastEnv.name = ""; r.emptyVariables[name] == r.at {
				delete(r.emptyVariables, name)
			}
			return r.variable(name, &text)
		}
	}
	return result
}

// exec gives a secret that runs the command, since nothing says that its output is none.
func (r *renderer) exec(env map[string]any, program string, args []any, input ...string) (string, error) {
	if !r.draft.AllowCommands || len(input) > 0 {
		advice := "Import with --allow-commands, or write"
		if len(input) > 0 {
			advice = "It takes input, so write"
		}
		todo := r.draft.TodoFor(fmt.Sprint(program, args), r.at, "exec", "exec was not run. %s its output here. The nearest equivalent is a secret with `exec`", advice)
		r.draft.Require(todo)
		return r.marks.add(mark{text: todo}), nil
	}
	command := append([]string{program}, each(args, func(arg any) string { return fmt.Sprint(arg) })...)
	if len(env) > 0 {
		pairs := each(slices.Sorted(maps.Keys(env)), func(name string) string { return fmt.Sprint(name, "=", env[name]) })
		command = append(append([]string{"env"}, pairs...), command...)
	}
	output, err := r.draft.Run(r.ctx, migrate.Invocation{Dir: r.dir, Command: command})
	line := strings.TrimSuffix(output, "\n")
	if err != nil || line == "" {
		return output, err
	}
	r.draft.Note(r.at, "exec became a secret with `exec`, which runs for the nodes that use it. "+
		"Where its output decided a name, a condition or a function's result, that was written down")
	one := mark{text: r.draft.Command(r.at, r.dir, command), sample: line, known: !migrate.LooksSecret(line)}
	return r.marks.add(one) + output[len(line):], nil
}

func (r *renderer) readFile(name string) (string, error) {
	full := localfs.Resolve(r.dir, name)
	content, err := localfs.ReadFile(full, migrate.MaxFileSize)
	if err != nil {
		return "", fmt.Errorf("%s cannot be read: %w", name, migrate.Cause(err))
	}
	text := r.draft.FileText(r.at, full, string(content))
	if _, copied := text.(string); copied {
		r.draft.Note(r.at, "what this reads was copied, so later edits to the file have no effect")
	}
	return r.marks.embed(text).(string), nil
}

func (r *renderer) readDir(name string) (files []string, err error) {
	entries, err := os.ReadDir(localfs.Resolve(r.dir, name))
	for _, entry := range entries {
		if !entry.IsDir() {
			files = append(files, filepath.Join(name, entry.Name()))
		}
	}
	return files, migrate.Cause(err)
}

func (r *renderer) tpl(text string, data any) (string, error) {
	rendered, err := (&renderer{reader: r.reader, dir: r.dir, depth: r.depth + 1}).run(r.at, text, data)
	return rendered.text, innermost(err)
}

func (r *renderer) include(name string, data any) (string, error) {
	if r.depth > deepest {
		return "", errEndless
	}
	at, origins := r.at, len(r.origins)
	r.depth++
	var text strings.Builder
	err := r.template.ExecuteTemplate(&text, name, data)
	r.depth--
	r.at, r.origins = at, r.origins[:origins]
	return text.String(), innermost(err)
}

// deepest is how far calls of tpl and include may nest.
const deepest = 100

var errEndless = errors.New("it calls itself without end")

// innermost keeps an endless template's error from naming each of its calls.
func innermost(err error) error {
	if err != nil && strings.HasSuffix(err.Error(), errEndless.Error()) {
		return errEndless
	}
	return err
}

func toYAML(value any) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.String(), err
}

func fromYAML(text string) (any, error) {
	var value any
	if yaml.Unmarshal([]byte(text), &value) != nil {
		return nil, errors.New("it is not given YAML")
	}
	return value, nil
}

func required(message string, value any) (any, error) {
	if value == nil || value == any("") {
		return nil, errors.New(message)
	}
	return value, nil
}

func setValueAtPath(path string, value any, values map[string]any) (map[string]any, error) {
	keys, at := strings.Split(path, "."), values
	for _, key := range keys[:len(keys)-1] {
		at, _ = at[key].(map[string]any)
	}
	if at == nil {
		return nil, fmt.Errorf("there is nothing to hold %s", path)
	}
	at[keys[len(keys)-1]] = value
	return values, nil
}

// get takes a dotted path, perhaps a default, and what to look in.
func get(path string, args ...any) (any, error) {
	if len(args) != 1 && len(args) != 2 {
		return nil, errors.New("it takes a path, perhaps a default, and a value")
	}
	from := args[len(args)-1]
	for key := range strings.SplitSeq(path, ".") {
		var found reflect.Value
		switch v := reflect.Indirect(reflect.ValueOf(from)); {
		case path == "":
			return from, nil
		case v.Kind() == reflect.Map:
			found = v.MapIndex(reflect.ValueOf(key))
		case v.Kind() == reflect.Struct:
			found = v.FieldByName(key)
		default:
			return nil, fmt.Errorf("what should hold %q is not a mapping", key)
		}
		if !found.IsValid() && len(args) == 2 {
			return args[0], nil
		} else if !found.IsValid() {
			return nil, fmt.Errorf("there is no value for %q", key)
		}
		from = found.Interface()
	}
	return from, nil
}
