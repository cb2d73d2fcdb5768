package migrate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// choices are what is known of the variables from one reading of the files to the next.
// They only grow, so the readings come to an end.
type choices struct {
	secret, plain map[string]bool
	// fixed has, for each tag that is, the first place that needed its value.
	fixed map[string]Position
	// ran has the outcome of each command.
	ran     map[string]outcome
	changed bool
}

func newChoices(options Options) (*choices, error) {
	c := &choices{secret: map[string]bool{}, plain: map[string]bool{}, fixed: map[string]Position{}, ran: map[string]outcome{}}
	for _, name := range options.Secrets {
		if slices.Contains(options.Tags, name) {
			return nil, fmt.Errorf("%s is given to both --as-secret and --as-tag; keep one", name)
		}
	}
	return c, nil
}

func (c *choices) mark(set map[string]bool, name string) {
	c.changed = c.changed || !set[name]
	set[name] = true
}

// Getenv returns the *Tag or the *Secret that an environment variable becomes. The fallback
// is what the files give if it is not set, or nil.
//
// A tag's default is the value that the other tool would see now, and so is written down.
// A variable therefore becomes a tag only on some sign that it is no secret.
func (d *Draft) Getenv(at Position, name string, fallback *string) any {
	value, set := os.LookupEnv(name)
	if !set && fallback != nil {
		value = *fallback
	}
	empty := value == "" && (set || fallback != nil)
	hasDefault := fallback != nil && *fallback != ""
	switch {
	case slices.Contains(d.Tags, name):
	case name == "PWD" && !slices.Contains(d.Secrets, name):
		// This is the working directory, although DB_PWD is a password.
	case empty && !slices.Contains(d.Secrets, name):
		// A secret cannot be empty, and there is nothing to give away.
		if NamesSecret(name) {
			d.Note(at, "$%s is empty now, so it became a tag. If it holds a secret elsewhere, import with --as-secret %s", name, name)
		}
	case slices.Contains(d.Secrets, name) || d.choices.secret[name] || NamesSecret(name) || LooksSecret(value):
		secret := d.SecretFromEnv(at, name, "")
		if hasDefault {
			secret.about = "has a default here, which was not copied"
		}
		return secret
	case !hasDefault && !namesSetting(name) && !d.choices.plain[name]:
		secret := d.SecretFromEnv(at, name, "may be a secret; if it is none, import with --as-tag "+name)
		secret.variable = name
		return secret
	}
	tag := Tag{Name: name, Value: value, Origin: "$" + name, At: at}
	if !set && fallback == nil {
		tag.Value = nil
	}
	return d.Tag(tag)
}

// Tag declares a tag, unless there is one of that name and default.
func (d *Draft) Tag(tag Tag) *Tag {
	key := fmt.Sprintf("%s=%#v", tag.Name, tag.Value)
	if d.tags[key] == nil {
		d.tags[key] = &tag
	}
	return d.tags[key]
}

// Conceal makes secrets of the environment variables and the files whose text is in a value
// that goes somewhere secret.
func (d *Draft) Conceal(value any) {
	for _, text := range Find[string](value) {
		for _, name := range d.copied[strings.TrimSpace(text)] {
			d.choices.mark(d.choices.secret, name)
		}
	}
	for _, secret := range Find[*Secret](value) {
		if secret.variable != "" {
			d.choices.mark(d.choices.secret, secret.variable)
		}
	}
	for _, tag := range Find[*Tag](value) {
		if _, whole := value.(*Tag); whole || !namesSetting(tag.Name) {
			d.choices.mark(d.choices.secret, tag.Name)
		}
	}
}

// ConcealLogin is Conceal for the user and the password in an address.
func (d *Draft) ConcealLogin(address any) {
	parts, _ := address.(Text)
	for i, part := range parts {
		if text, _ := part.(string); strings.Contains(text, "@") && !strings.Contains(text[:strings.Index(text, "@")], "/") {
			for _, before := range parts[:i] {
				d.Conceal(before)
			}
			return
		}
	}
}

// Reveal makes tags of the variables in a value that are secret only for want of a sign.
// It is for a value that goes where no secret would, such as the name of a bucket.
func (d *Draft) Reveal(value any) {
	for _, secret := range Find[*Secret](value) {
		if secret.variable != "" {
			d.choices.mark(d.choices.plain, secret.variable)
		}
	}
}

// Fix records that the import has gone by the present values of the tags in a value.
func (d *Draft) Fix(at Position, value any) {
	for _, tag := range Find[*Tag](value) {
		if _, fixed := d.choices.fixed[tag.Name]; !fixed {
			d.choices.fixed[tag.Name], d.choices.changed = at, true
		}
	}
}

// IsFixed reports whether all the tags in a value are.
func (d *Draft) IsFixed(value any) bool {
	return !slices.ContainsFunc(Find[*Tag](value), func(tag *Tag) bool {
		_, fixed := d.choices.fixed[tag.Name]
		return !fixed
	})
}

// Obstacle returns a todo for a value that is needed now and is not known. What says what
// needs it.
func (d *Draft) Obstacle(at Position, what string, value any) *Todo {
	d.Reveal(value)
	// It is a todo of its own, since what a person writes for the other is not this value.
	if todos := Find[*Todo](value); len(todos) > 0 {
		cause, where := todos[0], ""
		if cause.At != at {
			where = fmt.Sprintf(" without %s", Position{filepath.Base(cause.At.File), cause.At.Line}.from("."))
		}
		todo := d.TodoFor(value, at, what, "%s cannot be worked out%s: %s", what, where, cause.Text)
		todo.Failed = slices.ContainsFunc(todos, func(t *Todo) bool { return t.Failed })
		return todo
	}
	for _, tag := range Find[*Tag](value) {
		if tag.Value == nil {
			return d.Todo(at, tag.Name, "%s depends on %s, which has no value. Set the environment variable %s and import again",
				what, tag.Origin, tag.Name)
		}
	}
	if secrets := Find[*Secret](value); len(secrets) > 0 {
		remedy := "Write it in CUE"
		if variable, fromEnv := secrets[0].source["env"]; fromEnv {
			remedy += fmt.Sprintf(", or if that is no secret, import with --as-tag %s", variable)
		}
		return d.TodoFor(value, at, what, "%s depends on the secret %s, which an import does not read. %s", what, secrets[0].name, remedy)
	}
	return d.TodoFor(value, at, what, "%s depends on an output in a way that has no translation. Write it in CUE, or compute it in the module", what)
}
