package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

// releaseTemplate gives 20 objects, one of them a Deployment with a pod to wait for.
const releaseTemplate = `{{- range $i := until 5 }}
{{- $name := printf "%s-%d" $.Release.Name $i }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }} }, data: {greeting: {{ quote $.Values.greeting }} }}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ $name }} }, stringData: {token: {{ sha1sum $name | quote }} }}
---
{apiVersion: v1, kind: Service, metadata: {name: {{ $name }} }, spec: {clusterIP: None, selector: {app: {{ $name }} }, ports: [{port: 80}]}}
---
{{- if eq $i 0 }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }} }
spec:
  selector: {matchLabels: {app: {{ $name }} }}
  template:
    metadata: {labels: {app: {{ $name }} }}
    spec: {containers: [{name: app, image: app, envFrom: [{configMapRef: {name: {{ $name }} }}]}]}
{{- else }}
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ $name }} }}
{{- end }}
{{- end }}
`

func releaseFiles(g graph, namespace, kubeconfig string) files {
	var env, helmfile strings.Builder
	fmt.Fprintf(&env, "name: %q\nnodes: [string]: {kind: \"helm\", cluster: kubeconfig: %q, namespace: %[1]q, "+
		"chart: \"./chart\", valuesFiles: [\"values.yaml\"]}\n", namespace+"-ours", kubeconfig)
	helmfile.WriteString("helmDefaults: {wait: true}\nreleases:\n")
	for i := range g {
		fmt.Fprintf(&env, "nodes: n%d: dependsOn: [%s]\n", i, strings.Join(g.each(i, "\"n%d\""), ", "))
		fmt.Fprintf(&helmfile, "  - {name: n%d, namespace: %s, chart: ./chart, values: [values.yaml], needs: [%s]}\n",
			i, namespace, strings.Join(g.each(i, namespace+"/n%d"), ", "))
	}
	return files{
		"env.cue": env.String(), "helmfile.yaml": helmfile.String(), "values.yaml": "greeting: hello\n",
		"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}\n", "chart/templates/all.yaml": releaseTemplate,
	}
}

// helmRow gives each contender a new namespace for each round, in one cluster.
func (b *bench) helmRow(ctx context.Context) error {
	const objectsEach = 20
	set, err := tools.Ensure(ctx, b.log, tools.Helm, tools.Helmfile, tools.Kubectl)
	if err != nil {
		return err
	}
	cluster, err := sandbox.Start(ctx, sandbox.Options{Dir: filepath.Join(b.dir, "helm-sandbox"), Log: b.log})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	b.env = append(set.Env(), "KUBECONFIG="+cluster.Kubeconfig(), "HELMFILE_UPGRADE_NOTICE_DISABLED=true")
	defer func() { b.env = nil }()
	var ours, theirs sample
	for round := range b.repeats {
		namespace := fmt.Sprintf("round-%d", round)
		dir := filepath.Join(b.dir, "helm-"+namespace)
		if err := releaseFiles(newGraph("layered", b.releases), namespace, cluster.Kubeconfig()).write(dir); err != nil {
			return err
		}
		if err := ours.time(b.ours(ctx, dir, "up", "--yes").run); err != nil {
			return err
		}
		if err := theirs.time(b.command(ctx, dir, set.Path("helmfile"), "sync", "--concurrency", strconv.Itoa(b.parallel)).run); err != nil {
			return err
		}
		for _, where := range []string{namespace, namespace + "-ours"} {
			list := b.command(ctx, dir, set.Path("kubectl"), "get", "cm,secret,svc,sa,deploy", "-n", where, "-o", "name",
				"-l", "app.kubernetes.io/managed-by=Helm")
			if err := list.run(); err != nil {
				return err
			}
			if count := strings.Count(list.output.String(), "\n"); count != b.releases*objectsEach {
				return fmt.Errorf("the namespace %s has %d objects", where, count)
			}
		}
	}
	share := ratio(ours.median(), theirs.median())
	b.add(row{
		work: fmt.Sprintf("Helm: first `up --yes`, %d layered releases of %d objects, %d at a time", b.releases, objectsEach, b.parallel),
		ours: fmt.Sprintf("%s (%.3f×)", brief(ours.median()), share), rival: brief(theirs.median()),
	})
	return nil
}
