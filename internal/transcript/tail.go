package transcript

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// Tail returns the last limit bytes of the transcript at path, after an ellipsis if it has more. It is "" if there is no such file.
func Tail(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	size, err := file.Seek(0, io.SeekEnd)
	data, readErr := io.ReadAll(io.NewSectionReader(file, max(0, size-limit), limit))
	tail := string(data)
	if size > limit {
		tail = "…" + tail
	}
	return tail, errors.Join(err, readErr, file.Close())
}
