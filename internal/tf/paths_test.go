package tf

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/orchestrate/orchestrate/internal/data"
)

func TestPathsAreToldFromProse(t *testing.T) {
	for text, want := range map[string]string{
		`x = file("../a.txt")`:                                          "../a.txt",
		`x = file("${path.module}/../with space.txt")`:                  "../with space.txt",
		`x = file("${path.module}/sub/../../a.txt")`:                    "../a.txt",
		`x = file("${path.module}/../files/${var.name}")`:               "../files",
		`x = fileset(path.module, "../files/*.json")`:                   "../files",
		`x = format("%s/../../a.txt", path.root)`:                       "../../a.txt",
		`x = "${path.module}/.."`:                                       "..",
		`x = dirname(dirname(abspath(path.module)))`:                    "../..",
		`x = "make -f ${path.module}/../Makefile all"`:                  "../Makefile",
		`command = "sh -c 'cat ../a.txt' --file=../b.txt"`:              "../b.txt",
		`command = "cd .. && make"`:                                     "..",
		`x = [{ commands = ["cp ../a.txt ."] }]`:                        "../a.txt",
		`b = "sh ../b.sh"; a = "${local.b} -x"; command = local.a`:      "../b.sh",
		`variable "v" { default = "sh ../v.sh" }; program = [var.v]`:    "../v.sh",
		`description = file("../about.txt")`:                            "../about.txt",
		`{"x": "${file(\"${path.module}/../a.txt\")}"}`:                 "../a.txt",
		`{"x": "${file(\"../a.txt\")}"}`:                                "../a.txt",
		`x = "from 1 .. 9, and so on..."`:                               "",
		`x = "${path.module}/sub/../a.txt"`:                             "",
		`x = dirname(var.file)`:                                         "",
		`description = "../"`:                                           "",
		`error_message = "${var.x}/../ is not allowed"`:                 "",
		`x = "Run from ../../ with make"`:                               "",
		`x = "The key is in ../deploy.key"`:                             "",
		`tags = { Source = "../.." }`:                                   "",
		`x = { description = "../" }`:                                   "",
		`condition = !startswith(var.x, "../")`:                         "",
		`variable "v" { default = "see ../README.md" }`:                 "",
		`{"variable": {"v": {"description": "../"}}, "x": "from ../ "}`: "",
	} {
		name := "main.tf"
		if text[0] == '{' {
			name += ".json"
		}
		parsed, problems := parseFile(name, []byte(strings.ReplaceAll(text, "; ", "\n")))
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		got := newPathFinder([]*hcl.File{parsed}).inFile(parsed)
		if want == "" && len(got) > 0 || want != "" && !slices.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestPathsInVariables(t *testing.T) {
	vars := map[string]any{
		"file": "../a.txt", "note": "see ../b.txt", "build": "sh ../c.sh", "post_command": "sh ../d.sh",
		"tags": map[string]any{"Path": "../"},
	}
	if got := data.Union(pathFinder{"build": true}.inData(vars)); !slices.Equal(got, []string{"../a.txt", "../c.sh", "../d.sh"}) {
		t.Errorf("got %q", got)
	}
}
