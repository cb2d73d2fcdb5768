// Command orchestrate brings an environment's clusters, infrastructure and
// workloads up in the order of their references.
package main

import "github.com/orchestrate/orchestrate/internal/cli"

func main() { cli.Main() }
