// The revision travels root → first → second → leaf, and root → side.
// An "extra" branch comes and goes, so that there is something to prune.

name: string @tag(name)

_world:      string @tag(world)
_kubeconfig: string @tag(kubeconfig)
_revision:   int    @tag(revision,type=int)
_url:        *"" | string @tag(url)

if _url != "" {
	state: url: _url
}

let thing = {kind: "terraform", source: "./thing", vars: world: _world}
let note = {kind: "kudo", namespace: name, cluster: {kubeconfig: _kubeconfig}, operator: path: "./note"}

nodes: {
	root: thing & {vars: {name: "root", input: "r\(_revision)"}}
	side: thing & {vars: {name: "side", input: root.outputs.value}}
	first: note & {name: "first", parameters: VALUE: root.outputs.value}
	second: note & {name: "second", parameters: VALUE: "\(first.outputs.parameters.VALUE)/first"}
	leaf: thing & {vars: {name: "leaf", input: "\(second.outputs.parameters.VALUE)/second"}}
}

if mod(_revision, 2) == 1 {
	nodes: {
		extra: thing & {vars: {name: "extra", input: nodes.root.outputs.value}}
		third: note & {name: "third", parameters: VALUE: extra.outputs.value}
	}
}
