package localfs

import (
	"fmt"
	"io"
	"os"
)

// ReadFile is os.ReadFile with a limit in bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return ReadLimited(file, path, info.Size(), limit)
}

// ReadLimited refuses an oversized file, unread if its stated size shows it.
func ReadLimited(r io.Reader, name string, size, limit int64) (content []byte, err error) {
	if size <= limit {
		content, err = io.ReadAll(io.LimitReader(r, limit+1))
	}
	if max(size, int64(len(content))) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return content, err
}
