//go:build tools

// Package deps keeps libraries in go.mod until the packages that use them exist.
package deps

import (
	_ "cuelang.org/go/cue/load"
	_ "filippo.io/age"
	_ "github.com/aws/aws-sdk-go-v2/config"
	_ "github.com/aws/aws-sdk-go-v2/service/s3"
	_ "github.com/dominikbraun/graph"
	_ "github.com/fluxcd/pkg/ssa"
	_ "github.com/gofrs/flock"
	_ "github.com/google/go-cmp/cmp"
	_ "github.com/hashicorp/hcl/v2/hclparse"
	_ "github.com/hashicorp/terraform-exec/tfexec"
	_ "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	_ "github.com/kudobuilder/kudo/pkg/kudoctl/packages"
	_ "github.com/rogpeppe/go-internal/testscript"
	_ "github.com/spf13/cobra"
	_ "golang.org/x/term"
	_ "helm.sh/helm/v4/pkg/action"
	_ "k8s.io/client-go/kubernetes"
	_ "sigs.k8s.io/controller-runtime/pkg/client"
	_ "sigs.k8s.io/kustomize/api/krusty"
)
