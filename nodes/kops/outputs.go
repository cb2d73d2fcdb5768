package kops

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func accessOutputs() []string { return []string{"cluster", "kubeconfig"} }

func idOutputs() []string {
	return []string{
		"vpc_id", "subnet_ids", "node_subnet_ids", "master_security_group_ids", "node_security_group_ids",
		"masters_role_arn", "masters_role_name", "nodes_role_arn", "nodes_role_name",
	}
}

func outputNames() []string { return slices.Concat(accessOutputs(), []string{"manifest"}, idOutputs()) }

// addressOutputs give way to an overlay's outputs of the same names.
func addressOutputs() []string { return []string{"api_server_url", "oidc_issuer_url"} }

// readIssuer returns the issuer that kops has worked out in its last update.
func (st store) readIssuer(ctx context.Context) (string, error) {
	out, err := st.run(ctx, "get cluster", "--full", "--output=yaml")
	if err != nil {
		return "", err
	}
	// A warning in comments of another language comes first.
	_, document, _ := strings.Cut(out, "\napiVersion:")
	m, err := parseManifest("apiVersion:" + document)
	if err != nil {
		return "", unrecognised("get cluster --full", err)
	}
	return text(m.cluster, "spec", "kubeAPIServer", "serviceAccountIssuer"), nil
}

// hasIDOutput reports whether an output names a kind of resource.
func hasIDOutput(kind string) bool {
	kinds := []string{"VPC", "Subnet", "SecurityGroup", "aws_vpc", "aws_subnet", "aws_security_group"}
	return slices.Contains(kinds, kind)
}

// cloudIDs are the names that AWS gave to what kops made.
type cloudIDs struct {
	Account string `json:"account,omitempty"`
	VPC     string `json:"vpc,omitempty"`
	// Subnets and SecurityGroups are by the names that kops gave them.
	Subnets        map[string]string `json:"subnets,omitempty"`
	SecurityGroups map[string]string `json:"securityGroups,omitempty"`
}

func (n *node) readIDs(ctx context.Context, m *manifest) (*cloudIDs, error) {
	if !m.onAWS() {
		return &cloudIDs{}, nil
	}
	out, err := n.store().run(ctx, "toolbox dump", "--output=json")
	if err != nil {
		return nil, err
	}
	ids, err := parseDump(out)
	return ids, unrecognised("toolbox dump", err)
}

func (m *manifest) onAWS() bool { return m.cloud() == "aws" }

// parseDump reads `kops toolbox dump --output=json`.
func parseDump(out string) (*cloudIDs, error) {
	var dump struct {
		VPC       struct{ ID string }
		Resources []struct {
			ID, Type string
			Raw      json.RawMessage
		}
	}
	if err := json.Unmarshal([]byte(out), &dump); err != nil {
		return nil, err
	}
	ids := &cloudIDs{VPC: dump.VPC.ID, Subnets: map[string]string{}, SecurityGroups: map[string]string{}}
	for _, resource := range dump.Resources {
		if resource.Type != "subnet" && resource.Type != "security-group" {
			continue
		}
		var raw struct {
			GroupName, OwnerID string
			Tags               []struct{ Key, Value string }
		}
		if err := json.Unmarshal(resource.Raw, &raw); err != nil {
			return nil, err
		}
		if resource.Type == "security-group" {
			ids.SecurityGroups[raw.GroupName], ids.Account = resource.ID, raw.OwnerID
			continue
		}
		for _, tag := range raw.Tags {
			if tag.Key == "Name" {
				ids.Subnets[tag.Value] = resource.ID
			}
		}
	}
	return ids, nil
}

// outputs derives the id outputs of an AWS cluster.
func (ids *cloudIDs) outputs(m *manifest) object {
	cluster := nameOf(m.cluster)
	out := object{"vpc_id": ids.VPC}
	if shared := text(m.cluster, "spec", "networkID"); shared != "" {
		out["vpc_id"] = shared
	}
	var all, workers []string
	for _, subnet := range m.subnets() {
		name, id := text(subnet, "name"), text(subnet, "id")
		if id == "" {
			id = ids.Subnets[name+"."+cluster]
		}
		all = append(all, id)
		for _, group := range m.groups {
			if roleOf(group) == worker && slices.Contains(texts(group, "spec", "subnets"), name) {
				workers = append(workers, id)
			}
		}
	}
	out["subnet_ids"], out["node_subnet_ids"] = idList(all...), idList(workers...)
	for r, word := range map[role]string{controlPlane: "master", worker: "node"} {
		name := word + "s." + cluster
		out[word+"_security_group_ids"] = idList(ids.SecurityGroups[name])
		// kops shortens a name of more than 64 characters in a way of its own.
		if len(name) <= 64 && ids.Account != "" && m.hasOwnRole(r) {
			out[word+"s_role_name"] = name
			out[word+"s_role_arn"] = "arn:" + m.partition() + ":iam::" + ids.Account + ":role/" + name
		}
	}
	return out
}

func idList(ids ...string) []any {
	return list(slices.DeleteFunc(data.Union(ids), func(id string) bool { return id == "" }))
}

// hasOwnRole reports whether kops makes an IAM role for the groups of a role.
func (m *manifest) hasOwnRole(r role) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.groups)), func(group object) bool {
		return roleOf(group) == r && at(group, "spec", "iam", "profile") == nil
	})
}

func (m *manifest) partition() string {
	for _, zone := range zonesOf(m) {
		for prefix, partition := range map[string]string{
			"cn-": "aws-cn", "us-gov-": "aws-us-gov", "us-iso-": "aws-iso", "us-isob-": "aws-iso-b",
		} {
			if strings.HasPrefix(zone, prefix) {
				return partition
			}
		}
	}
	return "aws"
}

// outputs returns the node's outputs for a manifest, with the overlay's.
func (n *node) outputs(m *manifest, overlay nodes.Values, issuer string) (nodes.Values, error) {
	exported, err := m.export()
	if err != nil {
		return nodes.Values{}, err
	}
	out := pick(overlay, func(string) bool { return true })
	out.Data["manifest"] = exported
	out.Data["kubeconfig"] = n.kubeconfig().path()
	out.Data["cluster"] = n.kubeconfig().connection()
	out.Volatile = []nodes.Path{{"cluster", "kubeconfig"}, {"kubeconfig"}}
	for name, url := range map[string]string{"api_server_url": n.kubeconfig().server(), "oidc_issuer_url": issuer} {
		if _, taken := out.Data[name]; !taken && out.IsKnown(name) && url != "" {
			out.Data[name] = url
			if slices.ContainsFunc(addressFields(), func(field string) bool { return n.req.Inputs.IsSecret("spec", field) }) {
				out.Secret = append(out.Secret, nodes.Path{name})
			}
		}
	}
	if n.memo.IDs != nil && m.onAWS() {
		maps.Copy(out.Data, n.memo.IDs.outputs(m))
	}
	if hasSecrets(n.req.Inputs) {
		out.Secret = append(out.Secret, nodes.Path{"manifest"})
	}
	for output, input := range map[string]string{
		"vpc_id": "networkID", "subnet_ids": "subnets", "node_subnet_ids": "subnets",
	} {
		if n.req.Inputs.IsSecret("spec", input) {
			out.Secret = append(out.Secret, nodes.Path{output})
		}
	}
	slices.SortFunc(out.Secret, slices.Compare)
	return out, nil
}

func (p *planner) planOutputs(ctx context.Context) (err error) {
	if p.plan.Action == nodes.Create {
		p.memo.IDs = nil
	}
	if p.plan.Action == nodes.None && p.memo.IDs == nil {
		if p.memo.IDs, err = p.readIDs(ctx, p.desired); err != nil {
			return err
		}
	}
	var unknown []string
	if p.movesAddresses() {
		unknown = slices.DeleteFunc(addressOutputs(), func(name string) bool { return slices.Contains(p.overlayNames, name) })
	} else if p.issuer, err = p.store().readIssuer(ctx); err != nil {
		return err
	}
	out, err := p.outputs(p.desired, p.overlayValues, p.issuer)
	if p.memo.IDs == nil {
		unknown = append(unknown, idOutputs()...)
	}
	if !p.hasCA || p.plan.Action == nodes.Create {
		unknown = append(unknown, accessOutputs()...)
	}
	p.plan.Outputs = withUnknown(out, unknown)
	return err
}

// addressFields are those of a cluster's spec from which kops derives the addressOutputs.
func addressFields() []string {
	return []string{
		"api", "dnsZone", "kubeAPIServer", "kubernetesApiAccess", "masterPublicName", "nonMasqueradeCIDR",
		"serviceAccountIssuerDiscovery", "topology",
	}
}

// movesAddresses reports whether the update may change the addressOutputs. After one
// that was cut short, the stored spec no longer shows what they were derived from.
func (p *planner) movesAddresses() bool {
	switch {
	case !p.update:
		return false
	case !p.hasCA || p.memo.Stage == creating || p.movesAPI || p.req.Prior == nil || p.req.Prior.Unfinished:
		return true
	}
	return slices.ContainsFunc(addressFields(), func(field string) bool {
		return !data.Equal(at(p.stored.cluster, "spec", field), at(p.desired.cluster, "spec", field))
	})
}

// pick returns a copy of the top-level values that keep accepts, with their marks.
func pick(values nodes.Values, keep func(name string) bool) nodes.Values {
	picked := nodes.Values{Data: object{}}
	for name, value := range values.Data {
		if keep(name) {
			picked.Data[name] = value
		}
	}
	marks := func(all []nodes.Path) []nodes.Path {
		return slices.DeleteFunc(slices.Clone(all),
			func(path nodes.Path) bool { return len(path) > 0 && !keep(path[0]) })
	}
	picked.Unknown, picked.Secret, picked.Volatile = marks(values.Unknown), marks(values.Secret), marks(values.Volatile)
	return picked
}

func withUnknown(values nodes.Values, names []string) nodes.Values {
	values.Data = maps.Clone(values.Data)
	for _, name := range names {
		delete(values.Data, name)
		values.Unknown = append(values.Unknown, nodes.Path{name})
	}
	return values
}
