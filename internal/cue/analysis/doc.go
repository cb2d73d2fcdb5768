// Package analysis finds the outputs that each value of a CUE program is made from,
// and writes small programs that compute one value. It computes none itself.
//
// CUE's API cannot say where a value came from, so this package follows the structure
// of the program as CUE's evaluator does: fields, references, templates, patterns and
// comprehensions. Where the structure hangs on a value, as under `if size > 3`, it asks CUE.
//
// # Glossary
//
//   - A vertex is a field, a list element, or the value of an expression.
//   - A conjunct is one contribution to a vertex. `a: int` and `a: b & >0` give a two.
//   - To expand a vertex is to follow its references, `&` and `|`. A reference copies the
//     conjuncts of its target, as in CUE, so the names in a template bind late. What
//     remains are its parts (int, >0, and those of b) and its children.
//   - A member is a child that is data: a regular field or a list element.
//   - A closure is an expression with the frames, or scopes, in which it stands.
//   - A provided value has no syntax. It is an output of a node's kind, or a secret.
//   - A derived output is one to which the file gives a value. Other nodes refer to its
//     proxy, which is provided, so that they do not follow the expression behind it.
//   - A value is static if it uses nothing that is provided, and otherwise dynamic.
//   - A decision is the value of a static condition, label or index.
//   - A guard is a condition, loop, label or disjunction that is not decided. A conjunct
//     behind one may or may not apply. A guard is pending in the vertex that holds it.
//   - An opaque part is a call, or a dynamic index, whose members only CUE can tell.
//   - A use is a provided value that a vertex is made from.
//   - A crossing is a reference into another node. Crossings are the edges.
//   - A demand is a reference that is an error if the output is missing.
//   - A vertex is placed if it lies outside the nodes, and one node is a copy of it.
//   - A slice is a program that holds some vertices and what they refer to, and no more.
//   - A blocker keeps plain CUE from giving a value while some output is missing.
//
// # An example
//
//	#Client: {db: _, url: "pg://\(db.outputs.host)", port: *80 | int}
//	_web: #Client & {db: nodes.db, if nodes.lb.outputs.tls {port: 443}}
//	nodes: app: vars: {url: _web.url, port: _web.port}
//
// Expanding _web copies the struct of #Client into it, so that in _web.url the name db
// means _web.db, which is a copy of nodes.db. The `if` uses an output, so it becomes a
// guard, and _web.port has two conjuncts: `*80 | int`, and 443 behind that guard.
//
// [Uses] of vars.url finds db.outputs.host and a crossing into db. For vars.port it
// finds lb.outputs.tls, through the guard, and a crossing into lb. So app needs both,
// and port is unknown until lb has outputs, although CUE would be content with 80.
//
// Once lb has them, the [Slice] for vars.port is, but for details,
//
//	Ω3: true                          // nodes.lb.outputs.tls
//	Ω2: {port: *80 | int}             // _web.port
//	Ω2: {if Ω3 {port: 443}}
//	Ω1: Ω2["port"]                    // nodes.app.vars.port
//
// and CUE gives 443. Its cost is that of these values, however many nodes there are.
//
// # Laziness
//
// A vertex is expanded when something first looks at it, so even reading changes a
// [Program], and callers hold its lock. A vertex may gain a conjunct after a decision
// has read it. The program's generation then rises, which discards what was remembered,
// and [Unstable] reports the decisions that no longer hold.
package analysis
