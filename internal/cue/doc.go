// Package cue has no code. The packages below it read an environment for package graph:
//
//	source    parses the files, and refuses syntax that the analysis does not know
//	analysis  finds the outputs that each value is made from, and slices the program
//	eval      checks the nodes, has CUE evaluate their fields, and confirms them
//	convert   carries values between CUE and plain data
//	diag      gives positions and messages
//
// Start with the package comment of analysis, which has the glossary and an example.
// docs/cue.md lists the deliberate differences from plain CUE.
//
// # Upgrading CUE
//
// The analysis follows CUE's rules of scope, unification, comprehension and closedness,
// so a change to the language is a change to it. Until that is made, new syntax is
// refused, and TestAllowListIsForThisCUE fails. For a new version:
//
//  1. Read its release notes and internal/cueexperiment/file.go. An experiment that has
//     become stable needs no attribute, so nothing else shows that it is in use. One that
//     changes the meaning of old syntax, as explicitopen and shortcircuit do, is stopped
//     only by languageVersion in source/allow.go.
//  2. For each new type or field of package ast, operator or predeclared name, either
//     leave it off the lists in source/allow.go, or give it a case in analysis/expand.go,
//     comprehension.go, syntax.go and copy.go. Each of their switches refuses what it
//     does not know.
//  3. Put new builtins in the lists of analysis/syntax.go if they only constrain, pass
//     their arguments' members on, or fill in a template.
//  4. Check that the parser still sets Ident.Scope and Ident.Node as analysis/resolve.go
//     reads them, and that the messages which package diag recognises have not changed.
//     graph/testdata/refusals.txtar shows both.
//  5. Add each new form to the generator in graph's tests, and run
//     `go test ./graph -run GeneratedPrograms -seeds 10000 -timeout 1h`.
//     A listed difference that has gone fails its test; take it out of docs/cue.md.
//  6. Raise languageVersion, and the version in docs/cue.md. Run the scale rows of `make bench`.
package cue
