//go:build real && linux

package real_test

import (
	"context"
	_ "embed"
	"io/fs"
	"os"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/orchestrate/orchestrate/test/tools"
)

var (
	//go:embed testdata/zookeeper-image/zkEnv.sh
	zkEnv []byte
	//go:embed testdata/zookeeper-image/docker-entrypoint.sh
	zkEntrypoint []byte
)

func images(ctx context.Context) ([]tools.Image, error) {
	set, err := tools.Ensure(ctx, os.Stderr, tools.KUDOUpstream, tools.Kubectl)
	if err != nil {
		return nil, err
	}
	manager, err := os.ReadFile(set.Path("manager"))
	if err != nil {
		return nil, err
	}
	return []tools.Image{kudoImage(manager), zookeeperImage(), patroniImage()}, nil
}

// kudoImage follows KUDO's Dockerfile, which starts from scratch and names no
// user. /root is there only because WORKDIR makes it, with mode 0755.
func kudoImage(manager []byte) tools.Image {
	return tools.Image{
		Name: "kudobuilder/controller:v0.19.0",
		Files: []tools.File{
			{Path: "/root", Mode: fs.ModeDir | 0o755},
			{Path: "/root/manager", Mode: 0o755, Content: manager},
		},
		Config: oci.ImageConfig{WorkingDir: "/root/", Entrypoint: []string{"./manager"}},
	}
}

// zookeeperImage is Debian's ZooKeeper, whatever its version, under the official
// image's name and with its user and directories.
func zookeeperImage() tools.Image {
	const user, scripts = 1000, "/usr/share/zookeeper/bin"
	return tools.Image{
		Name: "zookeeper:3.9.4",
		// Version 0.1.0 of the operator asks for this.
		Aliases: []string{"zookeeper:3.9.3"},
		Packages: []string{
			"base-files", "bash", "coreutils", "dash", "grep", "libc-bin", "netcat-openbsd", "sed",
			"libzookeeper-java", "openjdk-17-jre-headless",
		},
		// This has the scripts, and depends on a Java with a desktop.
		Bare: []string{"zookeeper"},
		Files: []tools.File{
			{Path: "/bin/nc", Target: "nc.openbsd"},
			{Path: scripts + "/zkEnv.sh", Mode: 0o644, Content: zkEnv},
			{Path: "/docker-entrypoint.sh", Mode: 0o755, Content: zkEntrypoint},
			{Path: "/conf", Mode: fs.ModeDir | 0o755, Owner: user},
			{Path: "/data", Mode: fs.ModeDir | 0o755, Owner: user},
			{Path: "/datalog", Mode: fs.ModeDir | 0o755, Owner: user},
			{Path: "/logs", Mode: fs.ModeDir | 0o755, Owner: user},
		},
		Config: oci.ImageConfig{Env: []string{"PATH=/usr/bin:/bin:" + scripts}},
	}
}

func patroniImage() tools.Image {
	return tools.Image{
		Name:     "sandbox/patroni:3",
		Packages: []string{"base-files", "coreutils", "dash", "libc-bin", "patroni", "postgresql-15", "python3-kazoo"},
		Files:    []tools.File{{Path: "/etc/passwd", Mode: 0o644, Content: []byte("postgres:x:999:999::/volume:/bin/sh\n")}},
		Config:   oci.ImageConfig{Env: []string{"PATH=/usr/lib/postgresql/15/bin:/usr/bin:/bin"}},
	}
}
