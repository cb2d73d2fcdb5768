package terragrunt

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

const benchRoot = `
locals { region = read_terragrunt_config(find_in_parent_folders("region.hcl")).locals.region }
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { bucket = "states-${get_env("STAGE", "dev")}", key = "${path_relative_to_include()}/tf.state", region = local.region }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite"
  contents  = "provider \"aws\" {\n  region = \"${local.region}\"\n}\n"
}
inputs = { region = local.region, team = "platform" }
`

// BenchmarkImport reads and writes 200 units, in ten chains of twenty.
func BenchmarkImport(b *testing.B) {
	dir := b.TempDir()
	files := map[string]string{"live/root.hcl": benchRoot}
	for i := range 200 {
		region, step := i/20, i%20
		unit := fmt.Sprintf("include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\nterraform { source = \"../../../modules/m%d\" }\n", step)
		if step > 0 {
			unit += fmt.Sprintf("dependency \"up\" { config_path = \"../u%d\" }\ninputs = { from = dependency.up.outputs.id }\n", step-1)
		}
		files[fmt.Sprintf("live/r%d/u%d/terragrunt.hcl", region, step)] = unit
		files[fmt.Sprintf("live/r%d/region.hcl", region)] = fmt.Sprintf("locals { region = \"r%d\" }\n", region)
		files[fmt.Sprintf("modules/m%d/main.tf", step)] = "variable \"region\" {}\nvariable \"from\" { default = \"\" }\noutput \"id\" { value = \"${var.from}x\" }\n"
	}
	for name, text := range files {
		if err := localfs.Write(filepath.Join(dir, name), []byte(text)); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		draft, err := Import(b.Context(), Options{Options: migrate.Options{Out: b.TempDir()}, Dir: filepath.Join(dir, "live")})
		if err != nil {
			b.Fatal(err)
		}
		if report, err := draft.Write(); err != nil || report.Nodes != 200 || len(report.Todos) > 0 {
			b.Fatal(report, err)
		}
	}
}
