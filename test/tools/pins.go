package tools

import (
	"maps"
	"slices"
)

// A Tool is one or more programs that are installed together.
type Tool string

// The tools. Unless a comment says otherwise, each is the program of its name.
const (
	Cue  Tool = "cue"
	Etcd Tool = "etcd"
	// Kubernetes is kube-apiserver, kube-controller-manager and kube-scheduler.
	Kubernetes   Tool = "kubernetes"
	Kubectl      Tool = "kubectl"
	Kwok         Tool = "kwok"
	KUDOManager  Tool = "kudo-manager"
	Kops         Tool = "kops"
	Helm         Tool = "helm"
	Helmfile     Tool = "helmfile"
	Terraform    Tool = "terraform"
	Tofu         Tool = "tofu"
	Terragrunt   Tool = "terragrunt"
	SOPS         Tool = "sops"
	SQLite       Tool = "sqlite"
	GolangciLint Tool = "golangci-lint"
	// OldestTerraform and OldestTofu are the oldest releases that are supported.
	OldestTerraform Tool = "terraform-oldest"
	OldestTofu      Tool = "tofu-oldest"
	// Helm3 is a program called helm too.
	Helm3 Tool = "helm3"
	// Providers is a mirror of the archive, random, local and tls providers.
	Providers Tool = "providers"
	// AWSProvider is a mirror of the aws provider, which takes 1.3 GB.
	AWSProvider Tool = "aws-provider"
	// Moto is moto_server, and a python and python3 that can import moto.
	Moto Tool = "moto"
	Mypy Tool = "mypy"
	Ruff Tool = "ruff"
)

// The tools of a machine that runs real containers.
const (
	// CNI is the bridge, host-local and loopback plugins.
	CNI Tool = "cni"
	// Containerd is containerd, its shim and ctr.
	Containerd Tool = "containerd"
	CoreDNS    Tool = "coredns"
	// Kubelet is kubelet and kube-proxy.
	Kubelet Tool = "kubelet"
	// KUDOUpstream is KUDO's own main, a program called manager.
	KUDOUpstream Tool = "kudo-upstream"
	// Nftables is nft, which needs Set.Libraries.
	Nftables Tool = "nftables"
	Runc     Tool = "runc"
)

// All returns, by name, every tool that "make test" and "make lint" use.
func All() []Tool {
	all := pins()
	maps.DeleteFunc(all, func(_ Tool, p pin) bool { return p.onDemand })
	return slices.Sorted(maps.Keys(all))
}

// A pin says what a tool consists of and where it comes from.
type pin struct {
	programs []string
	// dir is where an installation has the programs, if not in bin.
	dir string
	// onDemand keeps the tool out of All.
	onDemand bool

	// accept is the range of versions taken from PATH, where versionArgs make a
	// program print its own. If it is empty, only the pinned build will do.
	accept      string
	versionArgs []string

	// conda lists conda-forge packages. With mirror, they are Terraform providers.
	conda  []string
	mirror bool

	// debian lists Debian packages. They have no versions, because Debian serves
	// only the newest.
	debian []string

	// build is a main package of the module in the directory named after the tool,
	// or after the one whose module it shares.
	build  string
	shares Tool
	// toolchain is the Go release for build, if the project's own is too old.
	toolchain string
}

func pins() map[Tool]pin {
	word, flag := []string{"version"}, []string{"--version"}
	return map[Tool]pin{
		Cue: {
			programs: []string{"cue"}, accept: "~0.17.1", versionArgs: word,
			build: "cuelang.org/go/cmd/cue",
		},
		Etcd: {
			programs: []string{"etcd"}, accept: "^3.4.16", versionArgs: flag,
			conda: []string{"etcd=3.4.16"},
		},
		Kubernetes: {
			programs: []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"},
			accept:   "~1.34", versionArgs: flag,
			conda: []string{"kubernetes-server=1.34.3"},
		},
		Kubectl: {
			programs: []string{"kubectl"}, accept: "~1.34", versionArgs: []string{"version", "--client"},
			conda: []string{"kubernetes-client=1.34.3"},
		},
		Kwok: {
			programs: []string{"kwok"}, accept: "~0.8", versionArgs: flag,
			build: "sigs.k8s.io/kwok/cmd/kwok",
		},
		KUDOManager: {programs: []string{"kudo-manager"}, build: "."},
		Kops: {
			programs: []string{"kops"}, accept: "1.37.0", versionArgs: []string{"version", "--short"},
			build: "k8s.io/kops/cmd/kops", toolchain: "go1.27.3",
		},
		Helm: {
			programs: []string{"helm"}, accept: "^4", versionArgs: []string{"version", "--short"},
			conda: []string{"kubernetes-helm=4.2.0"},
		},
		Helm3: {programs: []string{"helm"}, conda: []string{"kubernetes-helm=3.19.0"}},
		Helmfile: {
			programs: []string{"helmfile"}, accept: "~1.5.2", versionArgs: flag,
			conda: []string{"helmfile=1.5.2"},
		},
		Terraform: {
			programs: []string{"terraform"}, accept: "^1.15", versionArgs: word,
			conda: []string{"terraform=1.15.5"},
		},
		Tofu: {
			programs: []string{"tofu"}, accept: "^1.11", versionArgs: word,
			conda: []string{"opentofu=1.11.5"},
		},
		OldestTerraform: {programs: []string{"terraform"}, conda: []string{"terraform=1.5.7"}},
		OldestTofu:      {programs: []string{"tofu"}, conda: []string{"opentofu=1.9.1"}},
		Terragrunt: {
			programs: []string{"terragrunt"}, accept: "~1.0.6", versionArgs: flag,
			conda: []string{"terragrunt=1.0.6"},
		},
		SQLite: {programs: []string{"sqlite3"}, conda: []string{"sqlite=3.53.4"}},
		SOPS:   {programs: []string{"sops"}, conda: []string{"go-sops=3.13.1"}},
		GolangciLint: {
			programs: []string{"golangci-lint"}, accept: "~2.12", versionArgs: word,
			conda: []string{"golangci-lint=2.12.2"},
		},
		Providers: {
			mirror: true,
			conda: []string{
				"terraform-provider-archive=2.8.0", "terraform-provider-local=2.9.0",
				"terraform-provider-random=3.9.0", "terraform-provider-tls=4.3.0",
			},
		},
		AWSProvider: {mirror: true, conda: []string{"terraform-provider-aws=6.46.0"}},
		Moto: {
			programs: []string{"moto_server", "python", "python3"},
			conda:    []string{"moto=5.1.22", "flask=3.1.3", "flask-cors=6.0.2", "python=3.14"},
		},
		Mypy: {programs: []string{"mypy"}, conda: []string{"mypy=2.3.0"}},
		Ruff: {
			programs: []string{"ruff"}, accept: "~0.16", versionArgs: flag,
			conda: []string{"ruff=0.16.9"},
		},

		CNI: {
			programs: []string{"bridge", "host-local", "loopback"}, dir: "lib/cni", onDemand: true,
			conda: []string{"cni-plugins=1.3.0"},
		},
		Containerd: {
			programs: []string{"containerd", "containerd-shim-runc-v2", "ctr"}, dir: "usr/bin", onDemand: true,
			debian: []string{"containerd"},
		},
		CoreDNS: {programs: []string{"coredns"}, onDemand: true, conda: []string{"coredns=1.8.4"}},
		Kubelet: {programs: []string{"kubelet", "kube-proxy"}, onDemand: true, conda: []string{"kubernetes-node=1.34.3"}},
		KUDOUpstream: {
			programs: []string{"manager"}, onDemand: true,
			build: "github.com/kudobuilder/kudo/cmd/manager", shares: KUDOManager,
		},
		Nftables: {programs: []string{"nft"}, dir: "usr/sbin", onDemand: true, debian: []string{"nftables"}},
		Runc:     {programs: []string{"runc"}, onDemand: true, conda: []string{"runc=1.4.1"}},
	}
}
