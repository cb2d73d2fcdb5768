package kudocontroller

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// work is what Plan leaves for Apply.
type work struct {
	planned kube.Identity
	// retire lists objects of ours that are no longer wanted.
	retire []ref
	write  []ref
	// content holds each wanted object.
	content map[ref]*unstructured.Unstructured
}

type planner struct {
	*node
	work
	in   installation
	plan *nodes.Plan
	// live holds the objects that exist.
	live map[ref]*unstructured.Unstructured
}

// Plan compares the installation with the live objects.
func (d *driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := decode(req)
	if err != nil {
		return nil, err
	}
	target, err := d.pool.Open(ctx, req, n.memo.Cluster)
	if err != nil {
		return nil, err
	}
	n.cluster = target.Cluster
	p := &planner{node: n, in: installationIn(n.inputs.Namespace), plan: &nodes.Plan{
		Outputs: kube.WithClusterOutput(nodes.Values{}, req),
		Claims:  []string{claim + " in cluster " + target.Identity.UID},
	}}
	if replacement := target.Replacement(n.memo.Cluster); replacement != nil {
		p.plan.Action, p.plan.Changes = nodes.Replace, replacement.Changes
		return p.plan, nil
	}
	if target.Relation == kube.Rebuilt {
		n.memo = memo{}
	}
	p.planned = target.Identity
	if p.live, err = n.read(ctx, append([]string{n.inputs.Namespace}, n.memo.Namespaces...)); err != nil {
		return nil, err
	}
	if err := p.checkCluster(ctx); err != nil {
		return nil, err
	}
	if err := p.compare(); err != nil {
		return nil, err
	}
	next := memo{Version: memoVersion, Cluster: target.Identity, Namespaces: []string{n.inputs.Namespace}}
	for _, r := range p.retire {
		if r.namespace != "" && !slices.Contains(next.Namespaces, r.namespace) {
			next.Namespaces = append(next.Namespaces, r.namespace)
		}
	}
	p.plan.Private = &p.work
	p.plan.Memo, err = json.Marshal(next)
	return p.plan, err
}

// refsIn lists the objects of installations in several namespaces, in the order
// in which they are made.
func refsIn(namespaces []string) []ref {
	var refs []ref
	for i := range installationIn("").refs() {
		for _, namespace := range namespaces {
			if r := installationIn(namespace).refs()[i]; !slices.Contains(refs, r) {
				refs = append(refs, r)
			}
		}
	}
	return refs
}

func (n *node) read(ctx context.Context, namespaces []string) (map[ref]*unstructured.Unstructured, error) {
	live := map[ref]*unstructured.Unstructured{}
	var group errgroup.Group
	var mu sync.Mutex
	for _, r := range refsIn(namespaces) {
		group.Go(func() error {
			object, err := n.get(ctx, r)
			mu.Lock()
			defer mu.Unlock()
			if object != nil {
				live[r] = object
			}
			return err
		})
	}
	return live, group.Wait()
}

// text returns a string field of a live object, or "".
func (p *planner) text(r ref, path ...string) string {
	if p.live[r] == nil {
		return ""
	}
	value, _ := nodes.Values{Data: p.live[r].Object}.Get(path...)
	text, _ := value.(string)
	return text
}

func (p *planner) decoded(r ref, path ...string) []byte {
	content, _ := base64.StdEncoding.DecodeString(p.text(r, path...))
	return content
}

// checkCluster refuses a cluster in which the installation cannot be this node's.
func (p *planner) checkCluster(ctx context.Context) error {
	for _, r := range slices.Backward(p.in.refs()) {
		if p.live[r] == nil {
			continue
		}
		if _, err := kube.OwnerOf(p.req).Owns(p.live[r], ""); err != nil {
			return p.refuseTaken(p.live[r])
		}
	}
	other := p.text(p.in.config, "webhooks", "0", "clientConfig", "service", "namespace")
	if other != "" && other != p.inputs.Namespace && !slices.Contains(p.memo.Namespaces, other) {
		manager, err := p.get(ctx, installationIn(other).manager)
		if err != nil {
			return err
		}
		if manager != nil {
			return nodes.Refuse(nodes.Path{"namespace"}, "KUDO already runs in namespace %s, and a cluster can have only one: set namespace: %[1]q to adopt it", other)
		}
	}
	if p.inputs.ServiceAccount == "" {
		return nil
	}
	account := ref{"v1", "ServiceAccount", p.inputs.Namespace, p.inputs.ServiceAccount}
	found, err := p.get(ctx, account)
	if found == nil && err == nil {
		return &nodes.Refusal{
			Field: nodes.Path{"serviceAccount"}, Provisional: true,
			Message: account.String() + " does not exist: depend on a node that makes it, or leave serviceAccount out",
		}
	}
	return err
}

// refuseTaken advises differently from other kinds, since KUDO can have no other name.
func (p *planner) refuseTaken(object *unstructured.Unstructured) error {
	other, _ := kube.MarkedOwner(object)
	if other.Environment == p.req.Environment {
		return nodes.Refuse(nil, "KUDO in this cluster belongs to node %q: if this is that node renamed, set movedFrom: %[1]q", other.Node)
	}
	return nodes.Refuse(nil, "KUDO in this cluster belongs to environment %q (node %q), and a cluster can have only one: "+
		"to share it, remove this node and give its `cluster` to the kudo nodes; to take it over, remove the label %s from its objects",
		other.Environment, other.Node, kube.NodeKey)
}

// certificate returns the one to use, and why it is new if it is. It returns nil
// where cert-manager keeps the certificate of an adopted installation.
func (p *planner) certificate() (cert *certificate, renewal, err error) {
	if config := p.live[p.in.config]; config != nil && p.live[p.in.secret] != nil {
		for key := range config.GetAnnotations() {
			if strings.HasSuffix(key, "/inject-ca-from") {
				return nil, nil, nil
			}
		}
	}
	cert = &certificate{p.decoded(p.in.secret, "data", "ca.crt"), p.decoded(p.in.secret, "data", "tls.crt"), p.decoded(p.in.secret, "data", "tls.key")}
	if len(cert.authorities) == 0 {
		cert.authorities = p.decoded(p.in.config, "webhooks", "0", "clientConfig", "caBundle")
	}
	host, now := webhookHost(p.inputs.Namespace), time.Now()
	if renewal = cert.check(host, now); renewal != nil {
		cert, err = cert.renewed(host, now)
	}
	return cert, renewal, err
}

func (p *planner) compare() error {
	cert, renewal, err := p.certificate()
	if err != nil {
		return err
	}
	recorded := p.memo.Version != 0
	if manager := p.live[p.in.manager]; manager != nil {
		p.plan.Adopt = !recorded
	}
	drift := recorded && !p.req.Prior.Unfinished && p.unedited()
	desired := p.desired(cert)
	p.content = map[ref]*unstructured.Unstructured{}
	for _, r := range p.in.refs() {
		if desired[r] == nil {
			continue
		}
		if err := p.compareObject(r, desired[r], drift, renewal); err != nil {
			return err
		}
	}
	p.findRetired(desired)
	switch {
	case len(p.plan.Changes) == 0:
		p.plan.Action = nodes.None
	case recorded || p.plan.Adopt:
		p.plan.Action = nodes.Update
	default:
		p.plan.Action = nodes.Create
	}
	return nil
}

func (p *planner) unedited() bool {
	var before inputs
	return p.req.Prior.Inputs.Decode(&before) == nil && before == p.inputs
}

func (p *planner) compareObject(r ref, content fields, drift bool, renewal error) error {
	wanted, err := data.Plain(content)
	if err != nil {
		return err
	}
	change := nodes.Change{Path: r.String(), Op: nodes.Add, Drift: drift}
	object := &unstructured.Unstructured{Object: maps.Clone(wanted)}
	if live := p.live[r]; live != nil {
		change.Op, change.Fields = nodes.Modify, missingFrom(nil, live.Object, wanted)
		marked := live.DeepCopy()
		kube.OwnerOf(p.req).Mark(marked)
		switch {
		case r == p.in.secret && renewal != nil:
			change.Detail, change.Drift = "a new certificate, since "+renewal.Error(), false
		case len(change.Fields) > 0:
			change.Drift = drift && renewal == nil
		case maps.Equal(marked.GetLabels(), live.GetLabels()) && maps.Equal(marked.GetAnnotations(), live.GetAnnotations()):
			return nil
		default:
			change.Detail, change.Drift = "mark it as this node's", false
		}
		if r.kind == crdKind && len(change.Fields) == 0 {
			// It has every field, and perhaps descriptions that ours would drop.
			object.Object["spec"] = live.Object["spec"]
		}
	}
	object.SetGroupVersionKind(r.groupVersionKind())
	object.SetName(r.name)
	object.SetNamespace(r.namespace)
	object.SetLabels(map[string]string{"app": "kudo-manager"})
	if r == p.in.manager || r == p.in.service {
		object.SetLabels(map[string]string{"app": "kudo-manager", "control-plane": "controller-manager"})
	}
	kube.OwnerOf(p.req).Mark(object)
	p.content[r], p.write, p.plan.Changes = object, append(p.write, r), append(p.plan.Changes, change)
	return nil
}

// findRetired finds what a change of namespace or serviceAccount leaves behind.
func (p *planner) findRetired(desired map[ref]fields) {
	for _, r := range slices.Backward(refsIn(p.memo.Namespaces)) {
		inUse := desired[r] != nil || r == p.in.secret || p.inputs.ServiceAccount == accountName && (r == p.in.account || r == p.in.binding)
		if !inUse && p.owns(p.live[r]) {
			p.retire = append(p.retire, r)
			p.plan.Changes = append(p.plan.Changes, nodes.Change{Path: r.String(), Op: nodes.Remove})
		}
	}
}

func (n *node) owns(object *unstructured.Unstructured) bool {
	if object == nil {
		return false
	}
	ours, _ := kube.OwnerOf(n.req).Owns(object, "")
	return ours
}

// missingFrom lists the wanted values that a live object lacks. What it has
// besides is the server's defaults, or somebody's additions, and is left alone.
func missingFrom(path nodes.Path, live, wanted any) []nodes.Change {
	var changes []nodes.Change
	liveFields, isStruct := live.(fields)
	liveList, _ := live.([]any)
	if wantedFields, ok := wanted.(fields); ok && isStruct {
		for _, key := range slices.Sorted(maps.Keys(wantedFields)) {
			changes = append(changes, missingFrom(data.Below(path, key), liveFields[key], wantedFields[key])...)
		}
		return changes
	}
	if wantedList, ok := wanted.([]any); ok && len(liveList) > 0 {
		if _, ofStructs := wantedList[0].(fields); ofStructs {
			for i, element := range wantedList {
				changes = append(changes, missingFrom(data.Below(path, strconv.Itoa(i)), counterpart(liveList, element), element)...)
			}
			return changes
		}
	}
	if data.Text(live) == data.Text(wanted) {
		return nil
	}
	change := nodes.Change{Path: path.String(), Op: nodes.Modify}
	// Certificates are random, and keys secret, so only plain settings are shown.
	_, nested := wanted.(fields)
	_, listed := wanted.([]any)
	if !nested && !listed && path[0] != "data" && !slices.Contains([]string{"caBundle", certificateKey}, path[len(path)-1]) {
		change.To = wanted
		if live != nil {
			_ = data.Unmarshal([]byte(data.Text(live)), &change.From)
		}
	}
	return []nodes.Change{change}
}

// counterpart finds the element of a live list that has the wanted one's name.
func counterpart(live []any, wanted any) any {
	name := wanted.(fields)["name"]
	for _, element := range live {
		if candidate, ok := element.(fields); ok && candidate["name"] == name {
			return element
		}
	}
	return nil
}
