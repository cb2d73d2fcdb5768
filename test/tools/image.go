package tools

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	godigest "github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// An Image is a container image of one layer, which is built here and never pulled.
type Image struct {
	// Name is what pods call it, such as "zookeeper:3.9.4". Aliases are further names.
	Name    string
	Aliases []string
	// Packages are Debian's, and bring all that they depend on. Their maintainer
	// scripts do not run, so Files must supply users and alternatives.
	Packages []string
	// Bare are further packages, which bring nothing.
	Bare []string
	// Files come after the packages' files, and win over them.
	Files  []File
	Config oci.ImageConfig
}

// A File is a directory if Mode says so, a symbolic link if it has a Target, and
// otherwise a regular file.
type File struct {
	Path    string
	Mode    fs.FileMode
	Owner   int
	Target  string
	Content []byte
}

// Build returns the path of the image's archive, in the form of "docker save".
// It is kept in the cache until the description changes.
func (i Image) Build(ctx context.Context, log io.Writer) (string, error) {
	root, err := CacheDir()
	if err != nil {
		return "", err
	}
	description := sha256.New()
	if err := json.NewEncoder(description).Encode(i); err != nil {
		return "", err
	}
	const archive = "image.tar"
	name := "image-" + digest(runtime.GOARCH, string(description.Sum(nil)))
	dir, err := cache{dir: root, log: log}.once(ctx, name, func(dir string) error {
		_, _ = fmt.Fprintf(log, "building the image %s into %s\n", i.Name, dir)
		scratch := filepath.Join(dir, "scratch")
		if err := os.MkdirAll(scratch, 0o755); err != nil {
			return err
		}
		if err := i.writeParts(ctx, scratch); err != nil {
			return err
		}
		err := writeTar(filepath.Join(dir, archive), func(w *tar.Writer) error { return w.AddFS(os.DirFS(scratch)) })
		return errors.Join(err, os.RemoveAll(scratch))
	})
	if err != nil {
		return "", fmt.Errorf("image %s: %w", i.Name, err)
	}
	return filepath.Join(dir, archive), nil
}

// writeParts leaves in dir the members of the image's archive.
func (i Image) writeParts(ctx context.Context, dir string) error {
	const layer, config = "layer.tar", "config.json"
	err := writeTar(filepath.Join(dir, layer), func(w *tar.Writer) error {
		if err := i.addPackages(ctx, w, filepath.Join(dir, "downloads")); err != nil {
			return err
		}
		return i.addFiles(w)
	})
	if err != nil {
		return err
	}
	written, err := os.Open(filepath.Join(dir, layer))
	if err != nil {
		return err
	}
	defer func() { _ = written.Close() }()
	id, err := godigest.FromReader(written)
	if err != nil {
		return err
	}
	return errors.Join(
		writeJSON(filepath.Join(dir, config), oci.Image{
			Platform: oci.Platform{OS: "linux", Architecture: runtime.GOARCH},
			Config:   i.Config,
			RootFS:   oci.RootFS{Type: "layers", DiffIDs: []godigest.Digest{id}},
		}),
		writeJSON(filepath.Join(dir, "manifest.json"), []map[string]any{
			{"Config": config, "RepoTags": append([]string{i.Name}, i.Aliases...), "Layers": []string{layer}},
		}),
	)
}

func (i Image) addPackages(ctx context.Context, w *tar.Writer, downloads string) error {
	if len(i.Packages)+len(i.Bare) == 0 {
		return nil
	}
	if err := downloadBare(ctx, downloads, i.Bare); err != nil {
		return err
	}
	// With an empty status file, apt believes that nothing is installed.
	files, err := download(ctx, downloads, slices.Concat([]string{"--option=Dir::State::status=" + os.DevNull}, i.Packages))
	if err != nil {
		return err
	}
	for _, file := range files {
		cmd := exec.CommandContext(ctx, "dpkg-deb", "--fsys-tarfile", file)
		contents, err := cmd.StdoutPipe()
		if err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		err = copyEntries(w, tar.NewReader(contents))
		_, _ = io.Copy(io.Discard, contents) // dpkg-deb cannot end before its padding is read.
		if err := errors.Join(err, cmd.Wait()); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return os.RemoveAll(downloads)
}

// copyEntries leaves out manuals and translations, since every start of a
// machine unpacks each image again.
func copyEntries(to *tar.Writer, from *tar.Reader) error {
	unread := regexp.MustCompile(`^usr/share/(doc|man|info|locale|i18n)/`)
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if unread.MatchString(path.Clean(header.Name)) {
			continue
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}

func (i Image) addFiles(w *tar.Writer) error {
	for _, file := range i.Files {
		header := &tar.Header{
			Name: "." + file.Path, Mode: int64(file.Mode.Perm()), Uid: file.Owner, Gid: file.Owner,
			Linkname: file.Target, Size: int64(len(file.Content)),
		}
		switch {
		case file.Mode.IsDir():
			header.Typeflag = tar.TypeDir
		case file.Target != "":
			header.Typeflag = tar.TypeSymlink
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(file.Content); err != nil {
			return err
		}
	}
	return nil
}

func writeTar(name string, fill func(*tar.Writer) error) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	w := tar.NewWriter(file)
	return errors.Join(fill(w), w.Close(), file.Close())
}

func writeJSON(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(name, text, 0o644)
}
