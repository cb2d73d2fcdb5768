package kops

import (
	"slices"
	"strings"
	"testing"
)

func TestADeletionListsTheSameWhileMachinesComeAndGo(t *testing.T) {
	stored, err := parseManifest(manifestSample)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"cluster a.k8s.local", "instanceGroups.main", "instanceGroups.nodes", "instanceGroups.nodes-masters",
		"volume/my data = volume/vol-1", "volume/vol-2",
	}
	rolled := strings.NewReplacer("i-1\n", "i-2\n", "nodes.a.k8s.local", "other").Replace(deletionSample)
	for _, preview := range []string{deletionSample, rolled} {
		resources, err := parseDeletion(preview)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, change := range deletionChanges(stored, resources) {
			got = append(got, strings.TrimSuffix(change.Path+" = "+change.Address, " = "))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
