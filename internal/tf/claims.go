package tf

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

const claimPrefix = "the Terraform state in "

// locationClaims name the state's location, unless that is the node's own, and
// any state file to be adopted. saved are the settings that init resolved, if it ran.
//
// Two nodes get the same claim however they name one location: in the block, in
// backendConfig, through a variable, through the environment or by default.
func locationClaims(s scope, where location, saved map[string]any) []string {
	m := s.module
	switch {
	case where.inStore && m.Record.Lineage == "":
		if found, _ := findUserState(m, where); found != nil {
			return []string{claimPrefix + found.path}
		}
		return nil
	case where.inStore:
		return nil
	case where.file != "":
		return []string{claimPrefix + realPath(where.file)}
	}
	if name, ok := resolveSettings(s, saved).location(s.config.backend.kind); ok {
		return []string{claimPrefix + name + inWorkspace(m)}
	}
	return nil
}

// claims are those of a plan. The lineage finds a shared state where the location
// has two names that nothing offline can match, such as a host's aliases.
func (o *operation) claims(saved map[string]any, state *State) []string {
	claims := locationClaims(o.scope, o.backend.location, saved)
	// The records of orphans may have the claim only in this form.
	if asWritten := claimPrefix + o.backend.name; o.backend.explicit && !slices.Contains(claims, asWritten) {
		claims = append(claims, asWritten)
	}
	return append(claims, lineageClaims(state)...)
}

func lineageClaims(state *State) []string {
	if state.empty() || state.lineage == "" {
		return nil
	}
	return []string{"the Terraform state with lineage " + state.lineage}
}

// realPath follows links in as much of a path as exists.
func realPath(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil || filepath.Dir(name) == name {
		return cmp.Or(resolved, name)
	}
	return filepath.Join(realPath(filepath.Dir(name)), filepath.Base(name))
}

// A setting is one string of a backend's configuration.
type setting struct {
	value           string
	secret, unknown bool
}

// resolvedSettings are a backend's, by their dotted names, as the tool will see them.
type resolvedSettings struct {
	module *Module
	env    map[string]string
	given  map[string]setting
}

func resolveSettings(s scope, saved map[string]any) resolvedSettings {
	m := s.module
	r := resolvedSettings{module: m, env: environment(m), given: map[string]setting{}}
	add := func(name string, value any, secret bool) {
		data.Leaves(nodes.Path{name}, value, func(path nodes.Path, leaf any) {
			r.given[strings.Join(path, ".")] = setting{value: leafText(leaf), secret: secret}
		})
	}
	if saved != nil {
		secrets := secretSettings(s)
		for name, value := range saved {
			add(name, value, secrets.has(name))
		}
		return r
	}
	for name, expression := range s.config.backend.expressions {
		top, _, _ := strings.Cut(name, ".")
		if _, overridden := m.backendSettings()[top]; overridden {
			continue
		}
		if value, known := s.evaluate(expression); known {
			add(name, value, slices.ContainsFunc(expression.Variables(), s.isSecret))
		} else {
			r.given[name] = setting{unknown: true}
		}
	}
	for name, value := range m.backendSettings() {
		add(name, value, m.secret(m.backendField(name)...))
	}
	return r
}

// get returns the first that is set of some settings and environment variables,
// which are told apart by their case.
func (r resolvedSettings) get(names ...string) setting {
	for _, name := range names {
		top, _, _ := strings.Cut(name, ".")
		found := r.given[name]
		found.unknown = found.unknown || r.given[top].unknown || !r.module.known(r.module.backendField(top)...)
		if name == strings.ToUpper(name) {
			m := r.module
			found = setting{value: r.env[name], secret: m.secret("env", name), unknown: !m.known("env", name)}
		}
		if found.value != "" || found.unknown {
			return found
		}
	}
	return setting{}
}

// location names where the state is, if every setting that decides it is known.
func (r resolvedSettings) location(kind string) (string, bool) {
	parts := []string{"the " + kind + " backend"}
	coordinates := r.coordinates(kind)
	for _, c := range coordinates {
		if c.unknown || c.required && c.value == "" {
			return "", false
		}
		if c.value != "" && c.value != c.byDefault {
			parts = append(parts, settingText(c.name, c.value, c.secret))
		}
	}
	return strings.Join(parts, " "), len(coordinates) > 0
}
