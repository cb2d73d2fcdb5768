// Three layers of Terraform nodes, each of which needs the whole layer above. The demo
// writes settings.cue, with the state, the runner and the ledger's address.
package env

import "list"

name: "runners"

_layers: [["a1", "a2"], ["b1", "b2", "b3"], ["c1", "c2"]]

for i, layer in _layers for node in layer {
	nodes: (node): {
		kind:   "terraform"
		source: "./unit"
		runner: _runner
		vars: {
			name:   node
			ledger: _ledger
			upstream: [for above in list.Concat([[[]], _layers])[i] {nodes[above].outputs.id}]
		}
	}
}
