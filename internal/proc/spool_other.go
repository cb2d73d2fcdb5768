//go:build !linux

package proc

import "os"

func unnamedFile() (*os.File, error) { return unlinkedFile() }
