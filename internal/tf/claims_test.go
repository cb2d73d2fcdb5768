package tf

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// moduleOf returns a module with some text, and inputs given as JSON.
func moduleOf(t *testing.T, text, inputs string) *Module {
	t.Helper()
	m := &Module{
		Source:  (*Source)(nil).Edit(map[string][]byte{"main.tf": []byte(text)}),
		Request: &nodes.Request{Dir: t.TempDir()},
	}
	if err := data.Unmarshal([]byte("{"+inputs+"}"), &m.Request.Inputs.Data); err != nil {
		t.Fatal(err)
	}
	if err := m.Request.Inputs.Decode(&m.Settings); err != nil {
		t.Fatal(err)
	}
	m.Binary = "tofu"
	return m
}

func backendModule(t *testing.T, kind, block, inputs string) *Module {
	t.Helper()
	return moduleOf(t, fmt.Sprintf(`
		variable "name" { default = "usual" }
		locals { key = "states/${var.name}" }
		terraform {
		  backend %q {
		    %s
		  }
		}`, kind, strings.ReplaceAll(block, ";", "\n")), inputs)
}

func claimsOf(t *testing.T, m *Module) []string {
	t.Helper()
	declared, err := m.Validate()
	if err != nil {
		t.Fatal(err)
	}
	return declared.Claims
}

func TestOneLocationHasOneClaim(t *testing.T) {
	kubeconfig := func(server string) string {
		return filepath.Join(writeTree(t, map[string]string{"config": `{"current-context": "c",
			"contexts": [{"name": "c", "context": {"cluster": "k"}}],
			"clusters": [{"name": "k", "cluster": {"server": "` + server + `"}}]}`}), "config")
	}
	for _, name := range []string{"KUBE_NAMESPACE", "KUBE_HOST", "CONSUL_HTTP_ADDR", "PGPORT", "PG_SCHEMA_NAME"} {
		t.Setenv(name, "")
	}
	type naming struct{ block, inputs string }
	// In each, the last is another location than all before it.
	for kind, namings := range map[string][]naming{
		"s3": {
			{`bucket = "b"; key = "states/usual"`, ``},
			{`bucket = "b"; key = local.key`, ``},
			{`bucket = "b"; key = "states/${var.name}"`, `"vars": {"name": "usual"}, "env": {"TF_VAR_name": "x"}`},
			{`key = "x"`, `"backendConfig": {"bucket": "b", "key": "states/usual", "region": "any"}`},
			{`bucket = "b"; key = local.key`, `"env": {"TF_VAR_name": "other"}`},
		},
		"http": {
			{`address = "https://host/state"`, ``},
			{``, `"env": {"TF_HTTP_ADDRESS": "https://user:password@HOST:443/state/"}`},
			{``, `"env": {"TF_HTTP_ADDRESS": "https://host/other"}`},
		},
		"consul": {
			{`path = "p"`, ``},
			{`path = "p"`, `"env": {"CONSUL_HTTP_ADDR": "http://localhost:8500"}`},
			{`path = "p"; address = "elsewhere:8500"`, ``},
		},
		"pg": {
			{`conn_str = "postgres://one:password@host/db?sslmode=disable"`, ``},
			{`schema_name = "terraform_remote_state"`, `"env": {"PG_CONN_STR": "host=host user=two dbname='db'"}`},
			{``, `"env": {"PGHOST": "host", "PGDATABASE": "db"}`},
			{``, `"env": {"PG_CONN_STR": "postgres://host/db", "PG_SCHEMA_NAME": "other"}`},
		},
		"kubernetes": {
			{`secret_suffix = "s"; host = "https://blue"; namespace = "default"`, ``},
			{`secret_suffix = "s"; config_path = "` + kubeconfig("https://blue") + `"`, ``},
			{`secret_suffix = "s"`, `"env": {"KUBE_CONFIG_PATH": "` + kubeconfig("https://blue:443") + `"}`},
			{`secret_suffix = "s"; config_paths = ["` + kubeconfig("https://green") + `"]`, ``},
		},
	} {
		first := claimsOf(t, backendModule(t, kind, namings[0].block, namings[0].inputs))
		for i, n := range namings {
			got := claimsOf(t, backendModule(t, kind, n.block, n.inputs))
			same := i < len(namings)-1
			if len(got) != 1 || slices.Equal(got, first) != same || strings.Contains(got[0], "password") {
				t.Errorf("%s %v: got %q, and the first has %q", kind, n, got, first)
			}
		}
	}
}

func TestLocationThatIsNotKnownIsNotClaimed(t *testing.T) {
	unknownVariable := backendModule(t, "s3", `bucket = "b"; key = local.key`, ``)
	unknownVariable.Request.Inputs.Unknown = []nodes.Path{{"vars", "name"}}
	unknownEnv := backendModule(t, "consul", `path = "p"`, ``)
	unknownEnv.Request.Inputs.Unknown = []nodes.Path{{"env", "CONSUL_HTTP_ADDR"}}
	unknownSetting := backendModule(t, "gcs", `bucket = "b"`, ``)
	unknownSetting.Request.Inputs.Unknown = []nodes.Path{{"backendConfig", "prefix"}}
	for name, m := range map[string]*Module{
		"variable": unknownVariable, "env": unknownEnv, "setting": unknownSetting,
		"function": backendModule(t, "gcs", `bucket = "b"; prefix = lower(var.name)`, ``),
	} {
		if got := claimsOf(t, m); got != nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestClaimRevealsNoSecret(t *testing.T) {
	m := backendModule(t, "s3", `bucket = "b"; key = local.key`, `"vars": {"name": "hunter2"}`)
	m.Request.Inputs.Secret = []nodes.Path{{"vars", "name"}}
	m.Request.Inputs.Unknown = []nodes.Path{{"backendConfig", "secret_key"}}
	if got := claimsOf(t, m); len(got) != 1 || strings.Contains(got[0], "hunter2") {
		t.Errorf("got %q", got)
	}
}
