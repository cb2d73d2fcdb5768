package suggest_test

import (
	"testing"

	"github.com/orchestrate/orchestrate/internal/suggest"
)

func TestOnlyNearNamesAreSuggested(t *testing.T) {
	names := []string{"helm", "terraform", "é"}
	for name, want := range map[string]string{
		"terrafrom": ` (did you mean "terraform"?)`,
		"HELM":      ` (did you mean "helm"?)`,
		"ansible":   "",
		"ｔｅｒｒａｆｏｒｍ": "",
		"x":         "",
	} {
		if got := suggest.DidYouMean(name, names); got != want {
			t.Errorf("for %q: got %q, want %q", name, got, want)
		}
	}
}
