package run

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

var clusters = []string{"blue", "green"}

// A declared is a node of the model's file. It needs only earlier ones.
type declared struct {
	name, movedFrom string
	// cluster is empty for the kind terraform. object and cluster make the key.
	cluster, object string
	former          [2]string
	// keys lists every object that the node has stood for.
	keys []string

	value, generation        int
	onDelete                 string
	needs                    []*declared
	grouped, protect, hidden bool
	// changedKind is set once an old object may have had to go before its successor.
	changedKind bool
}

func (d *declared) key() string { return d.cluster + "/" + d.object }

// want is the node's spec once everything has converged.
func (d *declared) want() spec {
	s := spec{Name: d.object, Value: d.value, Generation: d.generation, Hidden: d.hidden, Upstream: []string{}, Uses: []string{}}
	for _, need := range d.needs {
		s.Upstream, s.Uses = append(s.Upstream, need.want().version()), append(s.Uses, need.key())
	}
	return s
}

// A file is an environment that is edited at random. It begins with a node for
// each cluster, which no edit touches.
type file struct {
	rng   *rand.Rand
	nodes []*declared
	limit int
	names int
}

func newFile(seed uint64) *file {
	f := &file{rng: rand.New(rand.NewPCG(seed, 0)), limit: 1 + int(seed%2)}
	for _, cluster := range clusters {
		f.nodes = append(f.nodes, &declared{name: cluster, object: cluster})
	}
	return f
}

func (f *file) workloads() []*declared { return f.nodes[len(clusters):] }

func (f *file) oneIn(n int) bool { return f.rng.IntN(n) == 0 }

func pick[T any](f *file, from ...T) T { return from[f.rng.IntN(len(from))] }

func (f *file) name(prefix string) string {
	f.names++
	return fmt.Sprintf("%s%d", prefix, f.names)
}

func (f *file) add() *declared {
	d := &declared{
		name: f.name("n"), object: f.name("o"), cluster: pick(f, "", "blue", "blue", "green"),
		grouped: f.oneIn(3), hidden: f.oneIn(2), protect: f.oneIn(8), onDelete: pick(f, "", "", "keep", "destroy"),
	}
	f.nodes = append(f.nodes, d)
	f.chooseNeeds(d)
	return d
}

func (f *file) chooseNeeds(d *declared) {
	earlier := f.workloads()[:slices.Index(f.workloads(), d)]
	d.needs = slices.DeleteFunc(slices.Clone(earlier), func(*declared) bool { return f.rng.IntN(len(earlier)+1) > 1 })
}

func (f *file) remove(d *declared) {
	f.nodes = slices.DeleteFunc(f.nodes, func(other *declared) bool { return other == d })
	for _, other := range f.nodes {
		other.needs = slices.DeleteFunc(other.needs, func(need *declared) bool { return need == d })
	}
}

func (d *declared) become(cluster, object string) {
	d.changedKind = d.changedKind || (cluster == "") != (d.cluster == "")
	d.former, d.keys = [2]string{d.cluster, d.object}, append(d.keys, d.key())
	d.cluster, d.object = cluster, object
}

// edit makes one change to a node. Called twice for one node, it gives the edits
// that go wrong together, such as dropping `onDelete` while replacing it.
func (f *file) edit(d *declared) {
	switch f.rng.IntN(12) {
	case 0:
		f.chooseNeeds(d)
	case 1, 2:
		if d.movedFrom == "" {
			d.movedFrom, d.name = d.name, f.name("n")
		}
	case 3, 4:
		d.become(d.cluster, f.name("o"))
	case 5:
		// The file goes back to an object that may or may not be deleted yet.
		if d.former[1] != "" {
			d.become(d.former[0], d.former[1])
		}
	case 6:
		d.become(pick(f, "", "blue", "green", "green"), d.object)
	case 7, 8:
		d.onDelete = pick(f, "", "", "keep", "destroy")
	case 9:
		d.protect = !d.protect
	case 10:
		d.generation++
	default:
		d.value++
	}
}

func (f *file) String() string {
	var text strings.Builder
	var order []string
	text.WriteString("name: \"model\"\n")
	for _, d := range f.nodes {
		var versions, keys []string
		for _, need := range d.needs {
			versions = append(versions, "nodes."+need.name+".outputs.version")
			keys = append(keys, "nodes."+need.name+".outputs.key")
		}
		fields := `kind: "terraform", source: ".", vars`
		if d.cluster != "" {
			fields = fmt.Sprintf(`kind: "helm", chart: path: ".", cluster: {host: nodes.%s.outputs.host, `+
				`token: nodes.%[1]s.outputs.token}, values`, d.cluster)
		}
		fmt.Fprintf(&text, "nodes: %s: {%s: {name: %q, value: %d, generation: %d, hidden: %t, upstream: [%s], uses: [%s]}",
			d.name, fields, d.object, d.value, d.generation, d.hidden, strings.Join(versions, ", "), strings.Join(keys, ", "))
		fmt.Fprintf(&text, ", protect: %t", d.protect)
		if d.onDelete != "" {
			fmt.Fprintf(&text, ", onDelete: %q", d.onDelete)
		}
		if d.movedFrom != "" {
			fmt.Fprintf(&text, ", movedFrom: %q", d.movedFrom)
		}
		if d.grouped {
			text.WriteString(`, group: "g"`)
			order = append(order, d.name)
		}
		text.WriteString("}\n")
	}
	if len(order) > 0 {
		fmt.Fprintf(&text, "groups: g: {limit: %d, order: %s}\n", f.limit, data.Text(order))
	}
	return text.String()
}
