package graph

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

// readIdentity reads what locates the state.
func (l *loader) readIdentity() {
	name := l.child(l.root, field("name"))
	if l.presence(name) == absent {
		l.reportf(l.root, `the environment has no name; add name: "staging" at the top level`)
	} else if l.setting(name, &l.env.Name) && strings.TrimSpace(l.env.Name) == "" {
		l.reportf(name, "name is empty")
	}
	state := l.child(l.root, field("state"))
	if !l.setting(state, &l.env.State) {
		return
	}
	encryption := l.env.State.Encryption
	for key, secret := range map[string]*Secret{"identity": encryption.Identity, "passphrase": encryption.Passphrase} {
		if secret != nil {
			l.checkSecret(state.nearest([]string{"encryption", key}), secret)
		}
	}
}

func (l *loader) readSettings() {
	l.setting(l.child(l.root, field("orchestrate")), &struct{}{})
	l.env.Groups = map[string]Group{}
	l.setting(l.child(l.root, field("groups")), &l.env.Groups)

	l.env.Secrets = map[string]Secret{}
	secrets := l.child(l.root, field("secrets"))
	if l.presence(secrets) == absent {
		return
	}
	members, ok := l.iterate(secrets)
	if !ok {
		l.report(secrets, l.explainShape(secrets, secrets.parts, "which secrets exist", "declare them always"))
	}
	for _, v := range members {
		l.readSecret(v)
	}
}

func (l *loader) readSecret(v *vertex) {
	var secret Secret
	l.force(v)
	if !l.hasFixedShape(v) {
		// Whatever is there may be the secret itself, so CUE's message is not shown.
		l.reportf(v, "%s must be {env: VARIABLE} or {file: PATH}", v.path(nil))
		return
	}
	before := len(l.errs)
	l.checkFields(v, l.members(v))
	if value := l.child(v, field("value")); slices.ContainsFunc(l.conjunctsOf(value), conjunct.isUsers) &&
		slices.ContainsFunc(l.partsOf(value), func(p conjunct) bool { return p.isDefinite() || p.isDefault() }) {
		l.reportf(value, "%s is read from env or file, and cannot be set", value.path(nil))
	}
	l.setting(l.child(v, field("env")), &secret.Env)
	l.setting(l.child(v, field("file")), &secret.File)
	if len(l.errs) == before {
		l.checkSecret(v, &secret)
	}
	l.env.Secrets[v.label.name] = secret
}

func (a *analysis) partsOf(v *vertex) []conjunct {
	a.expand(v)
	return v.parts
}

func (l *loader) checkSecret(v *vertex, secret *Secret) {
	secret.Pos = l.place(v)
	if (secret.Env == "") == (secret.File == "") {
		l.reportf(v, "%s needs exactly one of env and file", v.path(nil))
	}
}

// setting decodes a field that must be known from the start, and reports whether
// it is there and sound.
func (l *loader) setting(v *vertex, into any) bool {
	if l.presence(v) == absent {
		return false
	}
	before := len(l.errs)
	l.checkTree(v)
	found := l.deep(v, nil)
	for _, problem := range found.problems {
		l.report(v, problem)
	}
	if found.isDynamic() {
		l.report(v, l.errorf(found.uses[0].pos, "%s cannot use %s, since it is needed before anything runs", v.path(nil), found.uses[0]))
	}
	if len(l.errs) > before {
		return false
	}
	program := l.newLifter(nil)
	value, err := export(program.evaluate(program.reference(v)))
	if err != nil {
		at := v.nearest(liftedPath(err, v))
		l.reportf(at, "%s: %s", at.path(nil), cueMessage(err))
		return false
	}
	if err := json.Unmarshal([]byte(data.Text(value)), into); err != nil {
		l.reportf(v, "%s holds a number that is too large", v.path(nil))
		return false
	}
	return true
}

func (l *loader) checkTree(v *vertex) {
	members := l.members(v)
	l.checkFields(v, members)
	for _, member := range members {
		l.checkTree(member)
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
