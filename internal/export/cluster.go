package export

import (
	"net/url"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
)

// A cluster holds the nodes that the file puts on one Kubernetes cluster.
type cluster struct {
	index   int
	name    string
	members []*node
}

// findClusters follows each node's cluster field upstream, to the node that
// provides the cluster or to the place where it is written out.
func (g *Graph) findClusters() {
	byKey := map[string]*cluster{}
	join := func(n *node, key, name string) {
		if byKey[key] == nil {
			byKey[key] = &cluster{index: len(g.clusters), name: name}
			g.clusters = append(g.clusters, byKey[key])
		}
		n.cluster = byKey[key]
	}
	g.clusters = nil
	for _, n := range g.nodes {
		from, source := clusterSource(n)
		switch {
		case n.declared == nil || n.kind == "terraform":
		case n.kind == "kops":
			join(n, "node "+n.name, n.name)
		case from != nil && from.cluster != nil:
			n.cluster = from.cluster
		case from != nil && len(source) > 1 && source[1] != "cluster":
			name := from.name + "." + source[1:].String()
			join(n, "output "+name, name)
		case from != nil:
			join(n, "node "+from.name, from.name)
		default:
			if key, name := g.writtenCluster(n); name != "" {
				join(n, key, name)
			}
		}
	}
	for _, n := range g.nodes {
		if n.cluster != nil {
			n.cluster.members = append(n.cluster.members, n)
		}
	}
}

// clusterSource finds the node that says where n's cluster is, if one does. The
// path is that of the value, where it is the cluster as a whole.
func clusterSource(n *node) (*node, nodes.Path) {
	for _, e := range n.needs {
		for _, flow := range e.flows {
			switch flow.Field.String() {
			case "cluster":
				return e.from, flow.Source
			case "cluster.host", "cluster.kubeconfig", "cluster.context":
				return e.from, nil
			}
		}
	}
	return nil, nil
}

// writtenCluster names a cluster that the file spells out, without credentials.
func (g *Graph) writtenCluster(n *node) (key, name string) {
	inputs, err := g.env.Inputs(n.name, graph.Known{})
	if err != nil {
		return "", "" // Reporting that is the job of validate.
	}
	field := func(name string) string {
		value, _ := inputs.Get("cluster", name)
		text, _ := value.(string)
		if inputs.IsSecret("cluster", name) {
			return ""
		}
		return text
	}
	context, kubeconfig, host := field("context"), field("kubeconfig"), field("host")
	key = strings.Join([]string{"written", context, kubeconfig, host}, "\x00")
	switch current, _ := inputs.Get("cluster", "current"); {
	case context != "":
		return key, context
	case kubeconfig != "" && !strings.Contains(kubeconfig, "\n"):
		return key, kubeconfig
	case current == true:
		return key, "current context"
	}
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	if address, err := url.Parse(host); err == nil {
		return key, address.Host
	}
	return "", ""
}
