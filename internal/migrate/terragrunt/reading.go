package terragrunt

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// fileFunctions are those that give a constant for files. A relative path starts at dir.
func fileFunctions(dir string) map[string]function.Function {
	digest := func(encode func([]byte) string, sum func([]byte) []byte) function.Function {
		return builtin(func(args []cty.Value) (cty.Value, error) {
			content, err := localfs.ReadFile(localfs.ResolveHome(dir, args[0].AsString()), migrate.MaxFileSize)
			return cty.StringVal(encode(sum(content))), migrate.Cause(err)
		}, cty.String)
	}
	sum256 := func(content []byte) []byte { return new(sha256.Sum256(content))[:] }
	return map[string]function.Function{
		"fileexists": filesystem.MakeFileExistsFunc(dir), "fileset": filesystem.MakeFileSetFunc(dir),
		"filemd5":          digest(hex.EncodeToString, func(content []byte) []byte { return new(md5.Sum(content))[:] }),
		"filesha1":         digest(hex.EncodeToString, func(content []byte) []byte { return new(sha1.Sum(content))[:] }),
		"filesha256":       digest(hex.EncodeToString, sum256),
		"filebase64sha256": digest(base64.StdEncoding.EncodeToString, sum256),
		"base64sha256": builtin(func(args []cty.Value) (cty.Value, error) {
			return cty.StringVal(base64.StdEncoding.EncodeToString(sum256([]byte(args[0].AsString())))), nil
		}, cty.String),
	}
}

// beside resolves the path of a function of Terraform's. In an included file it starts at
// that file, whereas those of Terragrunt's own functions start at the unit.
func (e evaluator) beside(name string) string {
	return localfs.ResolveHome(filepath.Dir(e.file.name), name)
}

func (s site) noteCopy() {
	s.draft.Note(s.at, "what this reads was copied, so later edits to the file have no effect")
}

func (e evaluator) readFile(s site, names []string, _ []cty.Value) cty.Value {
	name := e.beside(names[0])
	content, err := localfs.ReadFile(name, migrate.MaxFileSize)
	switch {
	case err != nil:
		return s.fail("%s cannot be read: %v", filepath.Base(name), migrate.Cause(err))
	case !utf8.Valid(content):
		return s.fail("%s is not UTF-8 text", filepath.Base(name))
	}
	form := s.draft.FileText(s.at, name, string(content))
	e.tree.read[name] = true
	if _, copied := form.(string); copied {
		s.noteCopy()
	} else {
		e.tree.secretTexts[migrate.Identity(form)] = string(content)
	}
	return valueOf(form)
}

func (e evaluator) readBase64(s site, names []string, _ []cty.Value) cty.Value {
	name := e.beside(names[0])
	content, err := localfs.ReadFile(name, migrate.MaxFileSize)
	if err != nil {
		return s.fail("%s cannot be read: %v", filepath.Base(name), migrate.Cause(err))
	}
	if !utf8.Valid(content) {
		// It may be a key store, and nothing in it would tell.
		secret := s.draft.Secret(s.at, filepath.Base(name), map[string]any{"file": s.draft.Path(name)})
		return symbolic(migrate.Compute("base64.Encode(null, $0)", secret), cty.UnknownVal(cty.String))
	}
	return s.callLibrary("base64encode", e.tree.library["base64encode"], []cty.Value{e.readFile(s, names, nil)})
}

func (e evaluator) template(s site, names []string, rest []cty.Value) cty.Value {
	const deepest = 16
	name, variables := e.beside(names[0]), s.open(rest[0])
	text, err := localfs.ReadFile(name, migrate.MaxFileSize)
	switch {
	case err != nil:
		return s.fail("%s cannot be read: %v", filepath.Base(name), migrate.Cause(err))
	case symbolOf(variables) != nil:
		return valueOf(s.draft.Obstacle(s.at, "this template's variables", formOf(variables)))
	case !isObject(variables):
		return s.fail("templatefile takes its variables as an object")
	case e.templates == deepest:
		return s.fail("this template includes itself")
	}
	parsed, problems := hclsyntax.ParseTemplate(text, name, hcl.InitialPos)
	if problems.HasErrors() {
		return s.fail("%v", syntaxError(name, problems))
	}
	s.noteCopy()
	e.tree.read[name] = true
	e.variables, e.templates = variables.AsValueMap(), e.templates+1
	return e.eval(parsed)
}

func (e evaluator) readConfig(s site, names []string, rest []cty.Value) cty.Value {
	name := localfs.Resolve(e.dir, names[0])
	if migrate.IsDir(name) {
		name = filepath.Join(name, configName)
	}
	switch {
	case !localfs.Exists(name) && len(rest) == 1:
		return rest[0]
	case slices.Contains(e.readers, name):
		return s.fail("%s is read in a cycle", filepath.Base(name))
	case filepath.Base(name) == valuesName:
		return e.values(filepath.Dir(name))
	case filepath.Base(name) == stackName:
		return s.todo("stack", "what is read from a stack's file has no translation. Write the value here")
	}
	other, err := e.tree.load(name, e.unitDir, append(slices.Clone(e.readers), name))
	if err != nil {
		return s.fail("%v", err)
	}
	return other.merged().value(other.own)
}

func (e evaluator) readVarFile(s site, names []string, _ []cty.Value) cty.Value {
	name := localfs.Resolve(e.dir, names[0])
	values, err := readVariables(name)
	if err != nil {
		return s.fail("%v", err)
	}
	if s.draft.IsPrivate(name) {
		return s.todo("var_file", "%s seems to hold secrets, so it was not copied. Name it in varFiles", filepath.Base(name))
	}
	text, err := json.Marshal(formOf(cty.ObjectVal(values)))
	if err != nil {
		return s.fail("%v", err)
	}
	s.noteCopy()
	return cty.StringVal(string(text))
}

func (e evaluator) decrypt(s site, names []string, _ []cty.Value) cty.Value {
	name := localfs.Resolve(e.dir, names[0])
	if !migrate.IsFile(name) {
		return s.fail("there is no file %s", filepath.Base(name))
	}
	secret := s.draft.SOPS(s.at, "", name)
	e.tree.encrypted[secret], e.tree.read[name] = name, true
	return valueOf(secret)
}

// secretData returns the data in a text that is a whole file of secrets, with a symbol for
// each value. So it can be merged into inputs, and no value is decrypted or written.
func (t *tree) secretData(s site, decoder string, text cty.Value) (cty.Value, bool) {
	form := formOf(text)
	if secret, _ := form.(*migrate.Secret); t.encrypted[secret] != "" {
		outline, err := s.draft.Outline(s.at, t.encrypted[secret])
		return valueOf(outline), err == nil
	}
	content, ok := t.secretTexts[migrate.Identity(form)]
	if !ok {
		return cty.NilVal, false
	}
	data, err := t.library[decoder].Call([]cty.Value{cty.StringVal(content)})
	if err != nil {
		return cty.NilVal, false
	}
	return selections(translate(decoder, []cty.Value{text}), data), true
}

// selections has the fields of data, each as a selection from a form.
func selections(form any, data cty.Value) cty.Value {
	if !isObject(data) {
		return symbolic(form, cty.UnknownVal(data.Type()))
	}
	fields := map[string]cty.Value{}
	for name, field := range data.AsValueMap() {
		fields[name] = selections(migrate.Select{From: form, Key: name}, field)
	}
	return cty.ObjectVal(fields)
}
