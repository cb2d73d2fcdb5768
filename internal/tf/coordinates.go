package tf

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// A coordinate is a setting that decides where a backend keeps a state, spelt in
// one way.
type coordinate struct {
	name string
	setting
	required  bool
	byDefault string
}

func (c coordinate) spelt(normal func(string) string) coordinate {
	c.value = normal(c.value)
	return c
}

// coordinates follow each backend's own rules for environment variables and
// defaults. There are none for a kind that is new to us.
func (r resolvedSettings) coordinates(kind string) []coordinate {
	required := func(names ...string) coordinate {
		return coordinate{name: names[0], setting: r.get(names...), required: true}
	}
	optional := func(byDefault string, names ...string) coordinate {
		return coordinate{name: names[0], setting: r.get(names...), byDefault: byDefault}
	}
	trimmed := func(text string) string { return strings.Trim(text, "/") }
	keyPrefix := func(byDefault string) coordinate {
		if r.module.workspace() == defaultWorkspace {
			return coordinate{}
		}
		return optional(byDefault, "workspace_key_prefix")
	}
	switch kind {
	case "s3":
		endpoint := optional("", "endpoint", "endpoints.s3",
			"AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL")
		return []coordinate{required("bucket"), required("key"), keyPrefix("env:"), endpoint.spelt(normalURL)}
	case "gcs":
		return []coordinate{required("bucket"), optional("", "prefix").spelt(trimmed)}
	case "azurerm":
		return []coordinate{required("storage_account_name"), required("container_name"), required("key")}
	case "oss":
		return []coordinate{required("bucket"), optional("env:", "prefix"), optional(stateName, "key")}
	case "cos":
		return []coordinate{required("bucket"), optional("", "prefix").spelt(trimmed), optional(stateName, "key")}
	case "oci":
		return []coordinate{
			required("namespace"), required("bucket"), optional(stateName, "key"), keyPrefix("tf-state-env"),
		}
	case "http":
		return []coordinate{required("address", "TF_HTTP_ADDRESS").spelt(normalURL)}
	case "consul":
		address := optional("127.0.0.1:8500", "address", "CONSUL_HTTP_ADDR").spelt(hostAndPort)
		return []coordinate{address, required("path").spelt(trimmed), optional("", "datacenter")}
	case "pg":
		return append(r.postgres(),
			optional("terraform_remote_state", "schema_name", "PG_SCHEMA_NAME"),
			optional("states", "table_name", "PG_TABLE_NAME"))
	case "kubernetes":
		return []coordinate{
			r.apiServer(), optional("default", "namespace", "KUBE_NAMESPACE"), required("secret_suffix"),
		}
	case "remote", "cloud":
		// Without a name, the workspace is chosen by a prefix or by tags.
		return []coordinate{
			required("organization", "TF_CLOUD_ORGANIZATION"),
			optional("app.terraform.io", "hostname", "TF_CLOUD_HOSTNAME"),
			optional("", "workspaces.name"), optional("", "workspaces.prefix"),
		}
	}
	return nil
}

func normalHost(host string) string {
	if host = strings.ToLower(host); host == "localhost" {
		return "127.0.0.1"
	}
	return host
}

// normalURL drops who asks, and what may be left unsaid.
func normalURL(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return text
	}
	port := u.Port()
	if u.Scheme == "http" && port == "80" || u.Scheme == "https" && port == "443" {
		port = ""
	}
	u.User, u.Fragment, u.Path = nil, "", strings.TrimSuffix(u.Path, "/")
	u.Host = strings.TrimSuffix(normalHost(strings.TrimSuffix(u.Host, ":"+u.Port()))+":"+port, ":")
	return u.String()
}

func hostAndPort(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, port, _ := strings.Cut(strings.TrimSuffix(address, "/"), ":")
	return strings.TrimSuffix(normalHost(host)+":"+port, ":")
}

// connectionKeyword is one pair of a libpq connection string.
var connectionKeyword = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|(\S*))`)

// postgres names the database, whichever user and options reach it.
func (r resolvedSettings) postgres() []coordinate {
	connection := r.get("conn_str", "PG_CONN_STR")
	given := map[string]string{}
	if u, err := url.Parse(connection.value); err == nil && strings.HasPrefix(u.Scheme, "postgres") {
		given["host"], given["port"] = u.Hostname(), u.Port()
		given["user"], given["dbname"] = u.User.Username(), strings.TrimPrefix(u.Path, "/")
		for name := range u.Query() {
			given[name] = u.Query().Get(name)
		}
	} else {
		for _, pair := range connectionKeyword.FindAllStringSubmatch(connection.value, -1) {
			given[pair[1]] = pair[2] + pair[3]
		}
	}
	part := func(keyword, variable string) string {
		if given[keyword] != "" {
			return given[keyword]
		}
		found := r.get(variable)
		connection.unknown = connection.unknown || found.unknown
		return found.value
	}
	host, port := normalHost(cmp.Or(part("host", "PGHOST"), "localhost")), cmp.Or(part("port", "PGPORT"), "5432")
	database := part("dbname", "PGDATABASE")
	if database == "" {
		database = part("user", "PGUSER")
	}
	connection.value = strings.Join([]string{host, port, database, part("service", "PGSERVICE")}, " ")
	return []coordinate{{name: "conn_str", setting: connection}}
}

// apiServer is the cluster that the kubernetes backend uses. Kubeconfig files that
// cannot be read here stand for it by their names.
func (r resolvedSettings) apiServer() coordinate {
	host := coordinate{name: "host", setting: r.get("host", "KUBE_HOST")}
	if host.value != "" || host.unknown {
		return host.spelt(normalURL)
	}
	use := func(names ...string) string {
		found := r.get(names...)
		host.unknown = host.unknown || found.unknown
		return found.value
	}
	files := filepath.SplitList(use("config_path", "KUBE_CONFIG_PATH"))
	if len(files) == 0 {
		for i := 0; use("config_paths."+strconv.Itoa(i)) != ""; i++ {
			files = append(files, use("config_paths."+strconv.Itoa(i)))
		}
	}
	if len(files) == 0 {
		files = filepath.SplitList(use("KUBE_CONFIG_PATHS"))
	}
	for i, name := range files {
		files[i] = localfs.ResolveHome(cmp.Or(r.module.Dir, string(os.PathSeparator)), name)
	}
	context, cluster := use("config_context", "KUBE_CTX"), use("config_context_cluster", "KUBE_CTX_CLUSTER")
	host.value = strings.Join(strings.Fields(strings.Join(append(files, context, cluster), " ")), ",")
	if loaded, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load(); err == nil {
		if chosen := loaded.Contexts[cmp.Or(context, loaded.CurrentContext)]; chosen != nil {
			cluster = cmp.Or(cluster, chosen.Cluster)
		}
		if chosen := loaded.Clusters[cluster]; chosen != nil {
			host.value = normalURL(chosen.Server)
		}
	}
	return host
}
