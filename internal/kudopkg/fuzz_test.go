package kudopkg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"testing"
)

// FuzzArchive mutates the tar stream, since few mutations of a .tgz get past gzip.
func FuzzArchive(f *testing.F) {
	good := operator("", "db", "1.0.0", needs("./child"))
	for _, seed := range [][]byte{
		tgz(f, good),
		tgz(f, operator("db/", "db", "1.0.0", "")),
		tgz(f, good, &tar.Header{Name: "../up"}),
		tgz(f, good, &tar.Header{Name: "link", Typeflag: tar.TypeLink, Linkname: "params.yaml"}),
		tgz(f, nil, &tar.Header{Name: "huge", Size: 1 << 62}),
		tgz(f, merge(good, map[string]string{"operator.yaml": "null"})),
		tgz(f, merge(good, map[string]string{"params.yaml": "parameters: [null, {name: A, enum: [null]}]"})),
	} {
		unzipped, err := gzip.NewReader(bytes.NewReader(seed))
		must(f, err)
		stream, err := io.ReadAll(unzipped)
		must(f, err)
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		var archive bytes.Buffer
		zipped, err := gzip.NewWriterLevel(&archive, gzip.NoCompression)
		must(t, err)
		_, err = zipped.Write(stream)
		must(t, err)
		must(t, zipped.Close())
		pkg, at, err := openArchive(archive.Bytes())
		for name := range at.archive {
			if !fs.ValidPath(name) {
				t.Errorf("%q escapes", name)
			}
		}
		if err == nil && (pkg.Name() == "" || pkg.Spec.Version == "") {
			t.Errorf("accepted %+v", pkg)
		}
	})
}

func FuzzIndex(f *testing.F) {
	for _, seed := range []string{
		"apiVersion: v1\nentries: {db: [{operatorVersion: 1.0.0, urls: [a]}, {operatorVersion: x, appVersion: 2, urls: [b]}]}",
		"apiVersion: v1\nentries: {db: [{operatorVersion: 2.0.0, urls: [a], removed: true}, {operatorVersion: 1.0.0}]}",
		"apiVersion: v1\nentries: {db: [null], other: null}",
		"a: &a [*a]", "<html>", "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		parsed, err := parseIndex(text)
		if err != nil {
			return
		}
		for name, releases := range parsed.Entries {
			newest, err := parsed.find(name, "", "")
			if err == nil && (newest.Removed || newest.Version == "" || len(newest.URLs) == 0) {
				t.Errorf("found the unusable %+v", newest)
			}
			for _, other := range releases {
				if CompareVersions(other.AppVersion, newest.AppVersion) > 0 {
					t.Errorf("%s is newer than %s", other, newest)
				}
			}
		}
	})
}
