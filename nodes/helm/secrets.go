package helm

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// A vocabulary is the words that a release has from anything but a secret: its chart,
// its name and its other values. It judges the name of an object that cannot be
// traced. "shop-settings" is public if the templates say "settings" and the release
// is called shop, whereas "shop-1f3a" may be a digest of a password.
//
// It is nil when no value is secret.
type vocabulary struct{ words func() map[string]bool }

func newVocabulary(rc *releaseClient, loaded *chart.Chart) *vocabulary {
	if !hasSecretValues(rc.req) {
		return nil
	}
	return &vocabulary{sync.OnceValue(func() map[string]bool {
		texts := append(chartTexts(loaded), rc.name, rc.namespace)
		values, _ := readLayers(rc.req) // A file that cannot be read makes no word public.
		values.mapped(func(at nodes.Path, leaf any) any {
			if !rc.req.Inputs.IsSecret(at...) {
				texts = append(texts, at.String(), fmt.Sprint(leaf))
			}
			return leaf
		})
		words := map[string]bool{}
		for _, word := range wordsOf(strings.Join(texts, " ")) {
			words[word] = true
		}
		return words
	})}
}

func chartTexts(c *chart.Chart) []string {
	texts := []string{data.Text(c.Metadata), data.Text(c.Values)}
	for _, file := range slices.Concat(c.Templates, c.Files) {
		texts = append(texts, file.Name, string(file.Data))
	}
	for _, dependency := range c.Dependencies() {
		texts = append(texts, chartTexts(dependency)...)
	}
	return texts
}

func wordsOf(text string) []string {
	separates := func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	return strings.FieldsFunc(strings.ToLower(text), separates)
}

// hiddenNames lists which of an object's name and namespace may derive from a secret.
func (v *vocabulary) hiddenNames(object *objects.Object) []nodes.Path {
	var hidden []nodes.Path
	unknown := func(word string) bool { return v != nil && !v.words()[word] }
	if slices.ContainsFunc(wordsOf(object.GetName()), unknown) {
		hidden = append(hidden, objects.NamePath())
	}
	if slices.ContainsFunc(wordsOf(object.GetNamespace()), unknown) {
		hidden = append(hidden, objects.NamespacePath())
	}
	return hidden
}

// untraced returns the secret fields of an object of which nothing more is known.
func (v *vocabulary) untraced(object *objects.Object) []nodes.Path {
	if v == nil {
		return nil
	}
	return append(v.hiddenNames(object), nodes.Path{})
}

// trace marks as secret the fields that differ in a rendering with other secrets.
func (v *vocabulary) trace(all, others []*objects.Object) {
	for i, other := range counterparts(all, others) {
		if other == nil {
			all[i].Secret = v.untraced(all[i])
		} else {
			all[i].Secret = objects.Differences(all[i].Unstructured, other.Unstructured)
		}
	}
}

// markSecrets carries the rendering's marks over to a stored revision's objects.
func (r *rendering) markSecrets(stored []*objects.Object) {
	for i, rendered := range counterparts(stored, r.objects) {
		if rendered == nil {
			stored[i].Secret = r.public.untraced(stored[i])
		} else {
			stored[i].Secret = rendered.Secret
		}
	}
}

// withOtherSecrets returns the values with each secret one changed throughout,
// but in the same shape.
func (all layers) withOtherSecrets(req *nodes.Request) map[string]any {
	return all.mapped(func(at nodes.Path, leaf any) any {
		if !req.Inputs.IsSecret(at...) {
			return leaf
		}
		switch leaf := leaf.(type) {
		case bool:
			return !leaf
		case int64:
			return leaf + 1
		case float64:
			return leaf + 1
		case string:
			if other := strings.Map(nextCharacter, leaf); other != leaf {
				return other
			}
			return leaf + "x"
		}
		return leaf
	})
}

func nextCharacter(c rune) rune {
	for _, span := range [][2]rune{{'a', 'z'}, {'A', 'Z'}, {'0', '9'}} {
		if span[0] <= c && c <= span[1] {
			return span[0] + (c-span[0]+1)%(span[1]-span[0]+1)
		}
	}
	return c
}
