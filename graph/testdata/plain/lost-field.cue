import ("list", "strings")
name: "generated"
_used: [strings.ToUpper(""), list.Concat([])]
nodes: [string]: {kind: "terraform", source: "./unit", outputs: {...}}
nodes: n0: {vars: {fixed: "f", s: "s0", m: {k: "k0"}}, outputs: d: "d-\(outputs.uri)"}
#F: {in: string, suffix: *"!" | string, out: "\(in)\(suffix)"}
#Peer: {of: string, uri: nodes[of].outputs.uri}
#Extra: {e: "e"}
#Wrap: {up: _, host: up.outputs.hosts[0]}
nodes: n1: {
	vars: {fixed: "f", s: _h1.outputs.tags.t, l: [for x2 in [L4.vars.s, nodes["n\(-1+1)"].outputs.tags.t] {"\(len([nodes.n0.outputs.d, _h5.outputs.d]))"}], m: {(nodes.n0.outputs.tags & {k: nodes.n0.vars.s}), f6: nodes.n0.vars.m.k}, f7: {[string]: extra: (*nodes.n0.outputs.uri | "fallback"), one: {}}}
	outputs: d: "d-\(outputs.uri)-\((*nodes.n0.vars.fixed | "fallback"))"
}
nodes: n2: {
	vars: {fixed: "f", s: (#Peer & {of: "n0"}).uri, l: list.Concat([[nodes.n1.outputs.hosts[0], nodes.n1.outputs.uri], [for key, value in _h8 {"\(key)=\(value)"}]]), m: (L12.outputs.tags & {k: nodes["n\(-1+1)"].outputs.uri}), _f13: {k: "hidden", for i, x15 in [nodes["n\(-1+1)"].vars.m.k, nodes["n\(-1+1)"].outputs.d] {"f14-\(i)": nodes.n0.vars.m.k}}, f13: *_f13.k | "fallback"}
	outputs: d: "d-\(outputs.uri)-\("v")"
}
nodes: n3: {
	vars: {fixed: "f", s: (*_h16.k | "fallback"), l: list.Concat([[for x20 in nodes.n1.outputs.hosts {L22.vars.s}], [for x23 in _h24.outputs.hosts {x23}]]), m: {(_h25.outputs.tags & {k: nodes.n1.outputs.d}), if len(nodes.n1.outputs.hosts) > 1 {f26: "t27"}}, f28: {[string]: extra: strings.Join(nodes.n1.outputs.hosts, ","), one: {}}}
	outputs: d: "d-\(outputs.uri)-\(nodes.n2.vars.m.k)"
	if len(nodes.n0.outputs.hosts) > 1 {vars: outer: (#Wrap & {up: nodes["n\(1+1)"]}).host}
}
nodes: n4: {
	vars: {fixed: "f", s: "t29", l: [for x30 in [for x31 in [nodes.n1.outputs.d, "t32"] {nodes.n2.vars.m.k}] {nodes["n\(0+1)"].outputs.uri}], m: _h33, f38: (#Wrap & {up: nodes.n1}).host}
	outputs: d: "d-\(outputs.uri)-\(_h39)"
}
nodes: n5: {
	vars: {fixed: "f", s: (*nodes.n0.outputs.d | "fallback"), l: [if nodes.n4.outputs.tags.extra != _|_ {[if nodes["n\(0+1)"].outputs.tls {nodes.n3.vars.m.k}, _h40.outputs.hosts[0]][0]}, _h41.k], m: {L44, for i, x46 in ["t47", nodes.n0.outputs.uri] {"f45-\(i)": x46}}, f48: {[string]: extra: nodes["n\(-1+1)"].vars.m.k, one: {}}}
	outputs: d: "d-\(outputs.uri)-\("\("t49")/\(nodes.n2.outputs.uri)")"
}
_h1: nodes.n0
let L4 = nodes.n0
_h5: nodes.n0
let L10 = nodes.n1
_h8: {("m"): "m", z: L10.outputs.d, if true {y: "y"}, #Extra, {a: "a"}, for q in ["q", "b"] {(q): q}}
let L12 = nodes.n1
_h19: (nodes.n1.outputs.tags & {k: "v"})
_h18: _h19
_h17: _h18
_h16: _h17
let L22 = nodes.n0
_h24: nodes.n2
_h25: nodes.n0
_h33: {k: "t34", f35: "t36", f37: nodes.n0.outputs.tags.t}
_h39: nodes.n3.outputs.hosts[0]
_h40: nodes.n0
_h41: (nodes.n2.outputs.tags & {k: "t42"})
let L44 = (nodes.n4.outputs.tags & {k: "v"})
