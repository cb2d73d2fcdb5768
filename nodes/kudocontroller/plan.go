package kudocontroller

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// work is what Plan leaves for Apply and Await.
type work struct {
	target  *kind.Target[memo]
	objects *objects.Plan
	// retained are in the inventory, and in use, but are no longer ours to write.
	retained []objects.Entry
}

type planner struct {
	req    *nodes.Request
	target *kind.Target[memo]
	inputs inputs
	in     installation
	// live holds those of the installation's objects that exist.
	live map[kube.Ref]*unstructured.Unstructured
}

// Plan compares the installation with the live objects.
func (d *driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	target, err := d.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{
		Outputs: kube.WithClusterOutput(nodes.Values{}, req),
		Claims:  []string{claim + " in cluster " + target.Header.Cluster.UID},
	}
	if replacement := target.Replacement(); replacement != nil {
		plan.Action, plan.Changes = nodes.Replace, replacement.Changes
		return plan, nil
	}
	p := &planner{req: req, target: target}
	if p.inputs, err = decode(req.Inputs); err != nil {
		return nil, err
	}
	p.in = installationIn(p.inputs.Namespace)
	if err := p.read(ctx); err != nil {
		return nil, err
	}
	if err := p.checkCluster(ctx); err != nil {
		return nil, err
	}
	return p.compare(ctx, plan)
}

func (p *planner) read(ctx context.Context) error {
	p.live = map[kube.Ref]*unstructured.Unstructured{}
	var group errgroup.Group
	var mu sync.Mutex
	for _, ref := range p.in.refs() {
		group.Go(func() error {
			object, err := p.target.Cluster.Get(ctx, ref)
			mu.Lock()
			defer mu.Unlock()
			p.live[ref] = object
			return err
		})
	}
	return group.Wait()
}

// text returns a string field of a live object, or "".
func (p *planner) text(r kube.Ref, path ...string) string {
	if p.live[r] == nil {
		return ""
	}
	value, _ := nodes.Values{Data: p.live[r].Object}.Get(path...)
	text, _ := value.(string)
	return text
}

func (p *planner) decoded(r kube.Ref, path ...string) []byte {
	content, _ := base64.StdEncoding.DecodeString(p.text(r, path...))
	return content
}

// checkCluster refuses a cluster in which the installation cannot be this node's.
func (p *planner) checkCluster(ctx context.Context) error {
	cluster := p.target.Cluster
	for _, ref := range slices.Backward(p.in.refs()) {
		if p.live[ref] == nil {
			continue
		}
		if _, err := newSet(cluster, p.req).Owns(p.live[ref]); err != nil {
			return err
		}
	}
	other := installationIn(p.text(p.in.config, "webhooks", "0", "clientConfig", "service", "namespace")).manager
	if other.Namespace != "" && other != p.in.manager && !lists(p.target.Recorded.inventory(), other) {
		if manager, err := cluster.Get(ctx, other); err != nil {
			return err
		} else if manager != nil {
			return nodes.Refuse(nodes.Path{"namespace"}, "KUDO already runs in namespace %s, and a cluster can have "+
				"only one: set namespace: %[1]q to adopt it", other.Namespace)
		}
	}
	if p.inputs.ServiceAccount == "" {
		return nil
	}
	account := p.in.account
	account.Name = p.inputs.ServiceAccount
	found, err := cluster.Get(ctx, account)
	if found == nil && err == nil {
		return &nodes.Refusal{
			Field: nodes.Path{"serviceAccount"}, Provisional: true,
			Message: account.String() + " does not exist: depend on a node that makes it, or leave serviceAccount out",
		}
	}
	return err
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
	stored := func(key string) []byte { return p.decoded(p.in.secret, "data", key) }
	cert = &certificate{stored("ca.crt"), stored("tls.crt"), stored("tls.key")}
	if len(cert.authorities) == 0 {
		cert.authorities = p.decoded(p.in.config, "webhooks", "0", "clientConfig", "caBundle")
	}
	host, now := webhookHost(p.inputs.Namespace), time.Now()
	if renewal = cert.check(host, now); renewal != nil {
		cert, err = cert.renewed(host, now)
	}
	return cert, renewal, err
}

func (p *planner) compare(ctx context.Context, plan *nodes.Plan) (*nodes.Plan, error) {
	cert, renewal, err := p.certificate()
	if err != nil {
		return nil, err
	}
	wanted, err := p.wanted(ctx, cert)
	if err != nil {
		return nil, err
	}
	set := newSet(p.target.Cluster, p.req)
	plan.Adopt = !p.target.IsRecorded() && p.live[p.in.manager] != nil
	if plan.AdoptsEach = !plan.Adopt; plan.AdoptsEach {
		set.Adopts = func(ref kube.Ref) bool { return ref.IsCRD() || ref == p.in.account || ref == p.in.binding }
	}
	w, inventory := &work{target: p.target}, p.target.Recorded.inventory()
	w.retained = slices.DeleteFunc(objects.Without(inventory, wanted), func(entry objects.Entry) bool {
		ownAccount := p.inputs.ServiceAccount == accountName && (entry.Ref == p.in.account || entry.Ref == p.in.binding)
		return entry.Ref != p.in.secret && !ownAccount
	})
	inventory = slices.DeleteFunc(slices.Clone(inventory), func(entry objects.Entry) bool {
		return lists(w.retained, entry.Ref)
	})
	if w.objects, err = set.Plan(ctx, wanted, inventory, nil); err != nil {
		return nil, err
	}
	plan.Changes, plan.Private = p.describe(w.objects.Changes(), renewal), w
	return p.target.Finish(plan, w.memo(w.objects.Before()))
}

func (w *work) memo(inventory []objects.Entry) memo {
	return memo{Header: w.target.Header, Objects: slices.Concat(inventory, w.retained)}
}

func (p *planner) wanted(ctx context.Context, cert *certificate) ([]*objects.Object, error) {
	kubernetes, err := p.target.Cluster.Version(ctx)
	if err != nil {
		return nil, err
	}
	var all []*objects.Object
	desired := p.inputs.desired(cert, kubernetes)
	for _, ref := range p.in.refs() {
		content := desired[ref]
		if content == nil {
			continue
		}
		labels := fields{"app": "kudo-manager"}
		if ref == p.in.manager || ref == p.in.service {
			labels = managerLabels()
		}
		content["apiVersion"], content["kind"] = ref.APIVersion, ref.Kind
		content["metadata"] = fields{"name": ref.Name, "labels": labels}
		found, err := objects.FromJSON([]byte(data.Text(content)))
		if err != nil {
			return nil, err
		}
		object := &objects.Object{Unstructured: found[0]}
		object.SetNamespace(ref.Namespace)
		kube.OwnerOf(p.req).Mark(object)
		if ref.IsCRD() && p.live[ref] != nil {
			keepDescriptions(object.Unstructured, p.live[ref])
		}
		all = append(all, object)
	}
	return all, nil
}

// keepDescriptions takes a live CRD's schema if that has every field of ours, as those
// of KUDO's own installer do. Ours would drop their descriptions.
func keepDescriptions(wanted, live *unstructured.Unstructured) {
	ours, _, _ := unstructured.NestedFieldNoCopy(wanted.Object, "spec", "versions")
	theirs, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "versions")
	if equality.Semantic.DeepDerivative(ours, theirs) {
		wanted.Object = data.With(wanted.Object, nodes.Path{"spec", "versions"}, theirs)
	}
}
