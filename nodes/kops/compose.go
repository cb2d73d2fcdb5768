package kops

import (
	"context"
	"maps"
	"slices"
)

// compose patches the intent into the stored manifest, or into kops's defaults.
// It sets the groups that are leaving, and the fields to record afterwards.
func (p *planner) compose(ctx context.Context) (*manifest, error) {
	m, err := p.base(ctx)
	if err != nil {
		return nil, err
	}
	m.cluster = patch(m.cluster, p.want.cluster, p.memo.Cluster)
	wanted := maps.Clone(p.want.groups)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if m.groups[name] == nil {
			if m.groups[name], err = p.newGroup(ctx, name, wanted[name], m.cluster); err != nil {
				return nil, err
			}
		}
	}
	p.groupFields = map[string]shape{}
	for _, name := range m.groupNames() {
		_, named := wanted[name]
		had, wasNamed := p.memo.Groups[name]
		if !named && wasNamed && p.stored != nil && !m.runsEtcd(name) {
			p.leaving = append(p.leaving, name)
			delete(m.groups, name)
			continue
		}
		if p.want.controlPlane != nil && m.runsEtcd(name) {
			wanted[name] = layOver(p.want.controlPlane, wanted[name])
		}
		if wanted[name] != nil {
			p.groupFields[name] = shapeOf(wanted[name])
		}
		m.groups[name] = patch(m.groups[name], wanted[name], had)
	}
	p.wanted = wanted
	if p.want.key != "" && !sameKeys(m.keys, []string{p.want.key}) {
		m.keys = []string{p.want.key}
	} else if p.want.key == "" && p.memo.Key {
		m.keys = nil
	}
	return m, nil
}

func (p *planner) base(ctx context.Context) (*manifest, error) {
	if p.stored == nil {
		return p.defaults(ctx)
	}
	m := p.stored.clone()
	if p.memo.Stage == creating {
		// kops stores the objects one by one, and may have been stopped between two.
		defaults, err := p.defaults(ctx)
		if err != nil {
			return nil, err
		}
		for name, group := range defaults.groups {
			if m.groups[name] == nil {
				m.groups[name] = group
			}
		}
	}
	return m, p.rezone(ctx, m)
}
