// Package engine walks an environment's graph. It knows no kind, and it emits
// events and never prints.
package engine
