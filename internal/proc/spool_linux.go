package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

// unnamedFile prefers memory, which costs far less than a file on disk and keeps a
// child's secrets off it. Some sandboxes forbid that.
func unnamedFile() (*os.File, error) {
	fd, err := unix.MemfdCreate(spoolName, unix.MFD_CLOEXEC)
	if err != nil {
		return unlinkedFile()
	}
	file := os.NewFile(uintptr(fd), spoolName)
	// The kernel does not order the writes of processes that share this kind of
	// file, unless they append.
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_APPEND); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
