package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/test/sandbox/aws"
	"github.com/orchestrate/orchestrate/test/tools"
)

// awsModule has the variables and the token of plainModule, with a real provider.
const awsModule = variables + `
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {}

resource "aws_ssm_parameter" "this" {
  name           = "/OWNER/${var.name}"
  type           = "String"
  description    = "note: ${var.note}"
  insecure_value = join(",", concat([var.name], var.upstream))
}

output "token" {
  value = sha1(join(",", concat([basename(aws_ssm_parameter.this.arn)], var.upstream)))
}
`

const lockFile = ".terraform.lock.hcl"

// providerRows give every contender the same lock file and the same warm plugin cache.
func (b *bench) providerRows(ctx context.Context) error {
	set, err := tools.Ensure(ctx, b.log, tools.Terraform, tools.AWSProvider)
	if err != nil {
		return err
	}
	account, err := aws.Start(ctx, filepath.Join(b.dir, "account"))
	if err != nil {
		return err
	}
	defer account.Stop()
	plugins, warm := filepath.Join(b.dir, "plugins"), filepath.Join(b.dir, "warm")
	b.env = append(account.Env(), "TF_CLI_CONFIG_FILE="+set.TerraformConfig(), "TF_PLUGIN_CACHE_DIR="+plugins)
	defer func() { b.env = nil }()

	if err := os.Mkdir(plugins, 0o700); err != nil {
		return err
	}
	if err := (files{"main.tf": awsModule}).write(warm); err != nil {
		return err
	}
	if err := b.command(ctx, warm, b.set.Path("terraform"), "init").run(); err != nil {
		return err
	}
	lock, err := os.ReadFile(filepath.Join(warm, lockFile))
	if err != nil {
		return err
	}
	w := workload{graph: newGraph("layered", b.aws), module: files{"main.tf": awsModule, lockFile: string(lock)}}
	first := fmt.Sprintf("AWS provider: first `up --yes`, %d layered nodes, %d at a time", b.aws, b.parallel)
	_, err = b.compete(ctx, "aws", w, []*race{
		firstUp(first),
		emptyPlan("AWS provider: `plan` with no changes, full refresh"),
		leafEdit("AWS provider: `up --refresh=false` after editing one leaf"),
	})
	return err
}
