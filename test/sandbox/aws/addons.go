package aws

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// addonDelay stands for the minute between two looks of a real control plane. It is
// long enough that a roll which did not wait for the add-ons would miss their marks.
const addonDelay = 6 * time.Second

// An addon is an entry of the bootstrap channel that kops writes to the state store.
type addon struct{ Name, ID, ManifestHash, NeedsRollingUpdate string }

// addons is what a stand-in knows of its cluster's add-ons.
type addons struct {
	// applied is nil until the first ones are.
	applied map[string]addon
	// looked is when the store was last read, and due when a change in it is applied.
	looked, due time.Time
}

// syncAddons does what a control plane does about add-ons, short of installing them:
// it marks the Nodes that a changed one asks for, and then records its hash.
func (s *standIn) syncAddons(ctx context.Context) error {
	if time.Since(s.addons.looked) < 2*time.Second {
		return nil
	}
	s.addons.looked = time.Now()
	changed, err := s.changedAddons(ctx)
	switch {
	case err != nil || len(changed) == 0:
		s.addons.due = time.Time{}
		return err
	case s.addons.applied == nil:
		s.addons.applied = map[string]addon{}
	case s.addons.due.IsZero():
		s.addons.due = time.Now().Add(addonDelay)
		return nil
	case time.Now().Before(s.addons.due):
		return nil
	}
	for _, a := range changed {
		if err := s.applyAddon(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

func (s *standIn) changedAddons(ctx context.Context) (changed []addon, err error) {
	content, err := s.account.ReadState(ctx, s.name, "addons/bootstrap-channel.yaml")
	if err != nil {
		return nil, err
	}
	var channel struct{ Spec struct{ Addons []addon } }
	if err := yaml.Unmarshal(content, &channel); err != nil {
		return nil, err
	}
	for _, a := range channel.Spec.Addons {
		if s.addons.applied[a.Name] != a {
			changed = append(changed, a)
		}
	}
	return changed, nil
}

func (s *standIn) applyAddon(ctx context.Context, a addon) error {
	_, isUpdate := s.addons.applied[a.Name]
	// For "control-plane", kops selects by a label that its Nodes no longer have.
	if isUpdate && a.NeedsRollingUpdate == "all" {
		for id := range s.joined {
			_, err := s.client.CoreV1().Nodes().Patch(ctx, id, types.MergePatchType,
				annotation("kops.k8s.io/needs-update", ""), metav1.PatchOptions{})
			if err != nil {
				return err
			}
		}
	}
	version, _ := json.Marshal(map[string]any{"id": a.ID, "manifestHash": a.ManifestHash, "systemGeneration": 1}) // Plain data.
	_, err := s.client.CoreV1().Namespaces().Patch(ctx, metav1.NamespaceSystem, types.MergePatchType,
		annotation("addons.k8s.io/"+a.Name, string(version)), metav1.PatchOptions{})
	if err != nil {
		return err
	}
	if s.addons.applied[a.Name] = a; isUpdate {
		s.note("applied %s", a.Name)
	}
	return nil
}

func annotation(name, value string) []byte {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]string{name: value}}}) // Plain data.
	return patch
}
