// Command tools finds or installs the named tools and prints a directory that
// holds them, for use on PATH. The name "all" stands for every tool.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/orchestrate/orchestrate/test/tools"
)

func main() {
	var wanted []tools.Tool
	for _, name := range os.Args[1:] {
		if name == "all" {
			wanted = append(wanted, tools.All()...)
		} else {
			wanted = append(wanted, tools.Tool(name))
		}
	}
	if len(wanted) == 0 {
		fmt.Fprintln(os.Stderr, "usage: tools all | NAME...\nnames:", tools.All())
		os.Exit(2)
	}
	set, err := tools.Ensure(context.Background(), os.Stderr, wanted...)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(set.Bin())
}
